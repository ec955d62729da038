"""The 99th percentile of a claim, a release and a host update beside a busy worker, against no worker."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median, quantiles

from bench import fleet
from bench.database import SQL, BenchError, Database
from bench.measure import ROUNDS, progress
from bench.parts import backlog
from bench.report import Cost, Figure, Result

MOST_TIMES = 5
SECONDS = 4
CLIENTS = 8
CALLS_A_SECOND = 600
WARM_UP_CALLS = 50
PATIENCE_SECONDS = 60
WAITING_JOBS = 1_000
SCRIPTS = {"claim": "a claim", "release": "a release", "update": "a host update"}

# Above this the clients cannot keep their schedule even with no worker, and any ratio would look good.
OVERLOADED_MICROS = 50_000


def count_started(database: Database) -> int:
    return int(database.query("SELECT count(*) FROM sched_events WHERE action = 'placed'"))


def wait_until(holds: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise BenchError(f"the worker did not {what} in {PATIENCE_SECONDS} s")
        time.sleep(0.05)


@contextmanager
def busy_worker(database: Database) -> Iterator[None]:
    """A new worker reads the backlog first. The block begins once it is starting jobs."""
    started = count_started(database)
    database.query("SELECT sched_start_worker()")
    wait_until(lambda: count_started(database) > started, "start a job")
    yield
    database.query("SELECT sched_stop_worker()")
    wait_until(lambda: not database.query("SELECT pid FROM pg_stat_activity"
                                          " WHERE datname = current_database()"
                                          " AND backend_type = 'schedpg worker'"), "stop")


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
            with busy_worker(database):
                started, began = count_started(database), time.monotonic()
                on.append(percentiles(database))
                starts.append((count_started(database) - started) / (time.monotonic() - began))
            progress(f"off {off[-1]}, on {on[-1]}, {starts[-1]:.0f} starts a second")
    for number, case in enumerate(SCRIPTS.values()):
        ours, baseline = (median(each[number] for each in rounds) for rounds in (on, off))
        if baseline < OVERLOADED_MICROS:
            yield Cost(f"{case}, 99th percentile, against the worker off", ours, baseline, MOST_TIMES)
        else:
            yield Cost(f"{case}, 99th percentile: not judged, as the machine fell behind", ours, baseline)
    yield Figure("jobs with the plugin that the worker started meanwhile", median(starts), "a second")
