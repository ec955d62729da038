"""One cycle that places a long queue on 5,000 idle hosts, under several policies."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from bench.database import BenchError, scratch_database
from bench.measure import interleaved, progress
from bench.report import Budget, Cost, Figure, Result, Speedup

MEMORY_LIMIT_MB = 256
GROWTH_LIMIT = 12


@dataclass(frozen=True)
class Backlog:
    jobs: int
    instances: int

    @property
    def database(self) -> str:
        return f"backlog_{self.jobs}_{self.instances}"


SMALL, LARGE, SINGLES = Backlog(100, 100), Backlog(1_000, 100), Backlog(20_000, 1)


def time_cycle(backlog: Backlog, policy: str, peaks: list[float]) -> float:
    with scratch_database("cycle", template=backlog.database) as database:
        placed, millis, megabytes = database.run_script("cycle/run", policy=policy).split("|")
        problems = database.query("SELECT count(*) FROM sched_check()")
    if int(placed) != backlog.jobs * backlog.instances or int(problems):
        raise BenchError(f"{policy} placed {placed} of {backlog}, with {problems} problems")
    peaks.append(float(megabytes))
    return float(millis)


def run() -> Iterator[Result]:
    peaks: list[float] = []
    with ExitStack() as stack:
        for backlog in (SMALL, LARGE, SINGLES):
            progress(f"submitting {backlog.jobs:,} jobs of {backlog.instances}")
            database = stack.enter_context(scratch_database(backlog.database))
            database.run_script("cycle/fill", jobs=backlog.jobs, instances=backlog.instances)
        millis = interleaved({
            "10,000": partial(time_cycle, SMALL, "score", peaks),
            "100,000": partial(time_cycle, LARGE, "score", peaks),
            "singles": partial(time_cycle, SINGLES, "score", peaks),
            "first-fit": partial(time_cycle, LARGE, "first-fit", peaks),
            "max-min": partial(time_cycle, LARGE, "max-min", peaks)})
    yield Cost("100,000 instances of 1,000 jobs, against 10,000", millis["100,000"], millis["10,000"],
               GROWTH_LIMIT, "ms")
    for policy in ("first-fit", "max-min"):
        yield Speedup(f"the same under {policy}, against score", millis[policy], millis["100,000"], unit="ms")
    yield Budget("the most memory that any of these cycles took", max(peaks), MEMORY_LIMIT_MB, "MB")
    yield Figure("20,000 one-instance jobs", millis["singles"], "ms")
