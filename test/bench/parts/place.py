"""The best ten hosts for a request that requires a GPU, excludes P100 and prefers T4."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from bench import fleet
from bench.database import BenchError, Database
from bench.measure import interleaved, progress
from bench.report import Budget, Cost, Result, Speedup

# By hosts: how many times as fast as a scan.
SCAN_TARGETS = {5_000: 10, 100_000: 100}
MEMORY_LIMIT_MB = 32
CHECKED_REQUESTS = 10
UPDATES_A_SECOND = 1000


def check_answers(database: Database, sample: int = CHECKED_REQUESTS) -> None:
    progress(f"comparing the answers to {sample} requests")
    compared, wrong = database.run_script("place/agree", sample=sample).split("|")
    if wrong or not int(compared):
        raise BenchError(f"sched_place and plain SQL disagree ({compared} rows compared; requests: {wrong})")


def copy_megabytes(database: Database) -> float:
    total = database.query(
        "DO $$ BEGIN PERFORM sched_place('cpu=1', require_tags => '{gpu}'); END $$",
        "SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name LIKE 'schedpg%'")
    if not total:
        raise BenchError("no memory context is named schedpg*")
    return int(total) / 2**20


def any_request(measure: Callable[..., float], database: Database, script: str,
                **variables: object) -> Callable[[], float]:
    """A trial that applies a method of Database to requests drawn from the whole table."""
    return partial(measure, database, script, requests=fleet.count_requests(database), **variables)


def while_updating(database: Database, hosts: int, trial: Callable[[], float], rates: list[float]) -> float:
    """The trial's result while hosts change. Appends the updates a second that were reached."""
    with database.background("place/update", "--client=4", f"--rate={UPDATES_A_SECOND}", "--time=60",
                             hosts=hosts):
        first, began = int(database.query("SELECT nextval('updates')")), time.monotonic()
        result = trial()
        rates.append((int(database.query("SELECT nextval('updates')")) - first) / (time.monotonic() - began))
    return result


def against_sql(database: Database, size: str, scan_target: int) -> Iterator[Result]:
    database.run_script("place/prepare")
    trials = {name: any_request(Database.latency, database, f"place/{name}")
              for name in ("schedpg", "policy-index", "scan")}
    micros = interleaved({**trials, "first": any_request(Database.first_latency, database, "place/schedpg")})
    yield Speedup(f"{size}, against the policy's index", micros["schedpg"], micros["policy-index"], 1)
    yield Speedup(f"{size}, against a scan", micros["schedpg"], micros["scan"], scan_target)
    yield Cost(f"{size}, a backend's first call, against a scan", micros["first"], micros["scan"], 3)


def beside_updates(database: Database, size: str, hosts: int) -> Result:
    plain = any_request(Database.latency, database, "place/schedpg")
    rates: list[float] = []
    micros = interleaved({"plain": plain, "updates": partial(while_updating, database, hosts, plain, rates)})
    return Cost(f"{size}, {min(rates):,.0f} host updates a second, against none", micros["updates"],
                micros["plain"], 2)


def run() -> Iterator[Result]:
    for full_size, scan_target in SCAN_TARGETS.items():
        hosts = fleet.scaled(full_size)
        size = f"{hosts:,} hosts"
        with fleet.load(hosts) as database:
            check_answers(database)
            yield from against_sql(database, size, scan_target)
            if full_size == max(SCAN_TARGETS):
                yield Budget(f"{size}, memory of a backend's copy", copy_megabytes(database), MEMORY_LIMIT_MB,
                             "MB")
                yield beside_updates(database, size, hosts)
