"""The best ten hosts for a request that requires a GPU, excludes P100 and prefers T4."""

from collections.abc import Iterator
from functools import partial

from bench import fleet
from bench.database import BenchError, Database
from bench.measure import interleaved, progress
from bench.report import Budget, Result, Speedup

TARGET_BY_HOSTS = {5_000: 10, 100_000: 100}
MEMORY_LIMIT_MB = 32
CHECKED_REQUESTS = 40


def check_answers(database: Database) -> None:
    progress(f"comparing the answers to {CHECKED_REQUESTS} requests")
    compared, wrong = database.run_script("place/agree", sample=CHECKED_REQUESTS).split("|")
    if wrong or not int(compared):
        raise BenchError(f"sched_place and plain SQL disagree ({compared} rows compared; requests: {wrong})")


def copy_megabytes(database: Database) -> float:
    total = database.query(
        "DO $$ BEGIN PERFORM sched_place('cpu=1', require_tags => '{gpu}'); END $$",
        "SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name LIKE 'schedpg%'")
    if not total:
        raise BenchError("no memory context is named schedpg*")
    return int(total) / 2**20


def run() -> Iterator[Result]:
    for hosts, target in TARGET_BY_HOSTS.items():
        with fleet.load(hosts) as database:
            database.run_script("place/index")
            check_answers(database)
            requests = database.query("SELECT count(*) FROM requests")
            micros = interleaved({name: partial(database.latency, f"place/{name}", requests=requests)
                                  for name in ("schedpg", "scan", "load-index")})
            ours = micros["schedpg"]
            yield Speedup(f"{hosts:,} hosts, against a scan", ours, micros["scan"], target)
            yield Speedup(f"{hosts:,} hosts, against an index on current load", ours, micros["load-index"])
            if hosts == max(TARGET_BY_HOSTS):
                yield Budget(f"{hosts:,} hosts, memory of a backend's copy", copy_megabytes(database),
                             MEMORY_LIMIT_MB, "MB")
