"""The experiment of Weng et al. (USENIX ATC 2023), through sched_submit, against their published figures."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from bench import fleet
from bench.database import BenchError, scratch_database
from bench.measure import progress
from bench.report import Budget, Result, verdict

SEEDS = range(42, 47)
LOADS = (100, 130)
REPLAY_LIMIT_SECONDS = 20

# Percent of the GPUs that fragmentation gradient descent allocates at each load.
PUBLISHED = {"default": (95.23, 95.39), "gpuspec33": (87.84, 94.55)}


class Share(Budget):
    """A percentage that must lie above the published one."""

    def cells(self) -> tuple[str, ...]:
        return (self.case, f"{self.value:.2f}%", f"{self.limit:.2f}%", "", "above the baseline",
                verdict(self.value > self.limit))


@dataclass(frozen=True)
class Replay:
    allocated: tuple[float, ...]
    seconds: float


def replay(trace: Path, workload: str, declared: bool, seed: int) -> Replay:
    with scratch_database("packing") as database:
        database.query("CREATE EXTENSION schedpg")
        database.run_script("packing/load", cwd=trace, seed=seed, declared=declared,
                            constrained=workload == "gpuspec33")
        start = time.monotonic()
        database.query("SET synchronous_commit = off", "CALL replay()")
        seconds = time.monotonic() - start
        database.query("ANALYZE")
        if (faults := database.run_script("packing/audit")) != "0":
            raise BenchError(f"{faults} hosts or devices are overbooked or hold a pod that they must not")
        allocated = tuple(float(figure) for figure in database.run_script("packing/measure").split("|"))
    progress(f"{workload}, seed {seed}: {allocated[0]:.2f}% and {allocated[1]:.2f}% in {seconds:.1f} s")
    return Replay(allocated, seconds)


def run() -> Iterator[Result]:
    trace = fleet.find_trace()
    if not trace:
        progress("packing is skipped: it needs Alibaba's trace")
        return
    slowest = 0.0
    for declared in (True, False):
        shapes = "shapes declared" if declared else "sched_shapes empty"
        progress(shapes)
        for workload, published in PUBLISHED.items():
            replays = [replay(trace, workload, declared, seed) for seed in SEEDS]
            slowest = max(slowest, *(each.seconds for each in replays))
            for i, load in enumerate(LOADS):
                yield Share(f"{workload} at {load}% load, {shapes}",
                            fmean(each.allocated[i] for each in replays), published[i], "%")
    yield Budget("the slowest replay", slowest, REPLAY_LIMIT_SECONDS, "s")
