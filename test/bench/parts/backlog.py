"""A cycle that places one job, and a submit under `wait`, beside a hundred times the jobs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median

from bench import fleet
from bench.database import Database, Step, one_core, scratch_database
from bench.measure import ROUNDS, interleaved, progress
from bench.report import Budget, Cost, Result

FEW, MANY = 500, 50_000
MOST_TIMES = 5
MEMORY_LIMIT_MB = 128
SUBMITS = 200

# By the label of its step: a case and its target.
CYCLES = {"after a submit": ("a cycle that places a new job", MOST_TIMES),
          "after a release": ("a cycle that fills the room of a released job", MOST_TIMES),
          "first": ("a backend's first cycle", None)}


@contextmanager
def load(jobs: int, provider: str = "default") -> Iterator[Database]:
    progress(f"submitting {jobs:,} jobs that run and {jobs:,} that wait")
    with scratch_database(f"backlog_{jobs}") as database:
        database.run_script("backlog/load", jobs=jobs, provider=provider)
        yield database
        fleet.audit(database)


def time_cycles(database: Database, jobs: int) -> dict[str, Step]:
    with one_core():
        steps = database.time_steps("backlog/cycles", jobs)
    progress(f"{jobs:,} of each: " + ", ".join(f"{label} {steps[label].millis:,.2f} ms" for label in steps))
    return steps


def run() -> Iterator[Result]:
    many = fleet.scaled(MANY)
    with load(FEW) as small, load(many) as large:
        few_rounds, many_rounds = zip(*((time_cycles(small, FEW), time_cycles(large, many))
                                        for _ in range(ROUNDS)))
        micros = interleaved({mode: partial(large.latency_of, "backlog/submit", SUBMITS, mode=mode)
                              for mode in ("now", "wait")})
    for label, (case, target) in CYCLES.items():
        yield Cost(f"{case}, {many:,} of each against {FEW}",
                   median(steps[label].millis for steps in many_rounds),
                   median(steps[label].millis for steps in few_rounds), target, "ms")
    peak = max(step.megabytes for steps in many_rounds for step in steps.values())
    yield Budget("the most memory that these cycles took", peak, MEMORY_LIMIT_MB, "MB")
    yield Cost(f"a submit under `wait` against `now`, {many:,} of each", micros["wait"], micros["now"],
               MOST_TIMES)
