"""The 99th percentile of a claim, a release and a host update beside a busy worker, against no worker."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median, quantiles

from bench import fleet
from bench.database import SQL, TIMEOUT_SECONDS, BenchError, Database
from bench.measure import ROUNDS, progress
from bench.parts import backlog
from bench.report import Cost, Figure, Result

MOST_TIMES = 5
SECONDS = 4
CLIENTS = 4
CALLS_A_SECOND = 600
WARM_UP_CALLS = 30
WAITING_JOBS = 1_000
SCRIPTS = {"claim": "a claim", "release": "a release", "update": "a host update"}


def last_event_id(database: Database) -> int:
    return int(database.query("SELECT coalesce(max(id), 0) FROM sched_events"))


def count_started(database: Database, after_event: int) -> int:
    return int(database.query("SELECT count(*) FROM sched_events"
                              f" WHERE action = 'placed' AND id > {after_event}"))


@contextmanager
def worker(database: Database) -> Iterator[None]:
    database.query("SELECT sched_start_worker()")
    yield
    database.query("SELECT sched_stop_worker()")
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while database.query("SELECT pid FROM pg_stat_activity WHERE backend_type = 'schedpg worker'"):
        if time.monotonic() > deadline:
            raise BenchError("the worker did not stop")
        time.sleep(0.05)


def percentiles(database: Database) -> list[float]:
    """Microseconds for each script. Calls arrive on a schedule, so a stall counts for all that it delays."""
    first, *others = (f"worker/{script}" for script in SCRIPTS)
    logs = database.transactions(first, *(f"--file={SQL / script}.sql" for script in others),
                                 f"--client={CLIENTS}", f"--rate={CALLS_A_SECOND}",
                                 f"--transactions={WARM_UP_CALLS + SECONDS * CALLS_A_SECOND // CLIENTS}")
    calls = [call for log in logs for call in log[WARM_UP_CALLS:]]
    return [quantiles((call.micros for call in calls if call.script == number), n=100)[-1]
            for number in range(len(SCRIPTS))]


def run() -> Iterator[Result]:
    jobs = fleet.scaled(backlog.MANY)
    off, on, starts = [], [], []
    with backlog.load(jobs, "thrifty") as database:
        database.run_script("worker/prepare")
        for _ in range(ROUNDS):
            database.run_script("worker/feed", waiting=fleet.scaled(WAITING_JOBS),
                                releases=SECONDS * CALLS_A_SECOND)
            off.append(percentiles(database))
            last_event, began = last_event_id(database), time.monotonic()
            with worker(database):
                on.append(percentiles(database))
            starts.append(count_started(database, last_event) / (time.monotonic() - began))
            progress(f"off {off[-1]}, on {on[-1]}, {starts[-1]:.0f} starts a second")
    if not any(starts):
        raise BenchError("the worker started no job, so it was not at work")
    for number, case in enumerate(SCRIPTS.values()):
        yield Cost(f"{case}, 99th percentile, against the worker off", median(each[number] for each in on),
                   median(each[number] for each in off), MOST_TIMES)
    yield Figure("jobs with the plugin that the worker started meanwhile", median(starts), "a second")
