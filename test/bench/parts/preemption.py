"""What a start that must evict costs on a full fleet, against a start that finds room."""

from collections.abc import Iterator
from statistics import median

from bench import fleet
from bench.database import scratch_database
from bench.measure import progress
from bench.report import Cost, Figure, Result

HOSTS = 5_000
JOBS_A_HOST = 20
MOST_TIMES_A_PLAIN_START = 20

CASES = {"priority": "a preemption by priority", "max": "the same at a queue's `max`",
         "reclaim": "a reclaim", "wide": "a reclaim with four victims"}


def run() -> Iterator[Result]:
    hosts = fleet.scaled(HOSTS)
    progress(f"filling {hosts:,} hosts with {JOBS_A_HOST * hosts:,} jobs")
    with scratch_database("preemption") as database:
        steps = database.time_steps("preemption/starts", hosts)

    def micros(case: str) -> float:
        return 1000 * median(step.millis for label, step in steps.items() if label.split()[0] == case)

    for case, words in CASES.items():
        yield Cost(f"{words}, against a plain start", micros(case), micros("plain"), MOST_TIMES_A_PLAIN_START)
    askers = hosts // 10
    yield Cost(f"one of {askers:,} preemptions with a grace in one cycle, against a plain start",
               1000 * steps["promises"].millis / askers, micros("plain"), MOST_TIMES_A_PLAIN_START)
    yield Figure("a backend's first preemption", steps["first"].millis, "ms")
