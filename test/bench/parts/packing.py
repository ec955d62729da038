"""The experiment of Weng et al. (USENIX ATC 2023) through sched_submit, on their trace and on another."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from bench import fgd, fleet, unseen
from bench.database import BenchError, scratch_database
from bench.measure import progress
from bench.report import Budget, Result, verdict

SEEDS = range(42, 43 if os.environ.get(fleet.SMOKE) else 47)
LOADS = (100, 130)

# Percent of the GPUs that fragmentation gradient descent allocates at each load.
PUBLISHED = {"default": (95.23, 95.39), "gpuspec33": (87.84, 94.55)}
UNSEEN = {"default": "any model", "gpuspec33": "a third of the users name models"}


class Share(Budget):
    """A percentage that must lie above that of fragmentation gradient descent."""

    def cells(self) -> tuple[str, ...]:
        return (self.case, f"{self.value:.2f}%", f"{self.limit:.2f}%", f"{self.value / self.limit:.3f}x",
                "above 1x", verdict(self.value > self.limit))


class Arrival(NamedTuple):
    pod: int
    load: int
    percent: float
    placed: bool


@dataclass(frozen=True)
class Replay:
    nodes: list[fgd.Node]
    pods: list[fgd.Pod]
    arrivals: list[Arrival]

    def allocated(self, placed: Sequence[bool]) -> list[float]:
        """Percent of the GPUs, averaged over the arrivals at which the load rounds to each of LOADS."""
        totals = list(accumulate(arrival.percent * each for arrival, each in zip(self.arrivals, placed)))
        return [fmean(total for arrival, total in zip(self.arrivals, totals) if arrival.load == load)
                for load in LOADS]

    def by_schedpg(self) -> list[float]:
        return self.allocated([arrival.placed for arrival in self.arrivals])

    def by_fgd(self) -> list[float]:
        return self.allocated(fgd.replay(self.nodes, self.pods,
                                         [self.pods[arrival.pod - 1] for arrival in self.arrivals]))


def replay(trace: Path, workload: str, declared: bool, seed: int) -> Replay:
    with scratch_database(f"packing_{seed}") as database:
        database.query("CREATE EXTENSION schedpg")
        database.run_script("packing/load", cwd=trace, seed=seed, declared=declared,
                            constrained=workload == "gpuspec33")
        database.query("SET synchronous_commit = off", "CALL replay()", "ANALYZE")
        if (faults := database.run_script("packing/audit")) != "0":
            raise BenchError(f"{faults} hosts or devices are overbooked or hold a pod that they must not")
        nodes, pods, arrivals = json.loads(database.run_script("packing/outcome"))
    return Replay([fgd.Node(cpu, memory, (1000,) * gpus, model) for cpu, memory, gpus, model in nodes],
                  [fgd.Pod(cpu, memory, gpus, share, tuple(models))
                   for cpu, memory, gpus, share, models in pods],
                  [Arrival(*arrival) for arrival in arrivals])


def replays(trace: Path, workload: str, declared: bool) -> list[Replay]:
    """Nothing here is timed, so the shuffles run side by side."""
    progress(f"replaying {workload} {len(SEEDS)} times")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(partial(replay, trace, workload, declared), SEEDS))


def shares(case: str, ours: list[Replay], baselines: Sequence[Sequence[float]]) -> Iterator[Result]:
    for i, load in enumerate(LOADS):
        yield Share(f"{case}, {load}% load", fmean(each.by_schedpg()[i] for each in ours),
                    fmean(each[i] for each in baselines), "%")


def run() -> Iterator[Result]:
    if trace := fleet.find_trace():
        for declared in (True, False):
            for workload, published in PUBLISHED.items():
                yield from shares(f"Alibaba, {workload}, shapes {'declared' if declared else 'learned'}",
                                  replays(trace, workload, declared), [published])
    else:
        progress("Alibaba's trace is skipped, since SCHEDPG_DATA lacks it")

    if log := unseen.find_log():
        with tempfile.TemporaryDirectory() as directory:
            unseen.write_trace(log, Path(directory))
            for workload, case in UNSEEN.items():
                ours = replays(Path(directory), workload, declared=False)
                yield from shares(f"KTH, {case}, shapes learned", ours, [each.by_fgd() for each in ours])
    else:
        progress("KTH's log is skipped, since SCHEDPG_DATA lacks it")
