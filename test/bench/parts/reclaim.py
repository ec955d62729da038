"""Five teams on Alibaba's trace: how soon each gets its guarantee back, and what the evictions cost."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench import fleet
from bench.database import scratch_database
from bench.measure import progress
from bench.report import Figure, Outcome, Rate, Result

DELAY = GRACE = 30
TICK, HOURS = 10, 6
# One node in this many takes part.
STRIDE = 1200 // fleet.scaled(150)


class Replay(NamedTuple):
    shortfall_of_narrow_pods: float
    shortfall: float
    least_percent_of_guarantee: float
    percent_lost: float
    percent_held: float
    evictions: float
    pods: float


def replay(trace: Path, preemption: str) -> Replay:
    progress(f"replaying {HOURS} hours with preemption {preemption}")
    with scratch_database("reclaim") as database:
        row = database.run_script("reclaim/replay", cwd=trace, preemption=preemption, delay=DELAY,
                                  grace=GRACE, tick=TICK, hours=HOURS, stride=STRIDE)
        fleet.audit(database)
    return Replay(*map(float, row.splitlines()[-1].split("|")))


def run() -> Iterator[Result]:
    if not (trace := fleet.find_trace()):
        progress("Alibaba's trace is skipped, since SCHEDPG_DATA lacks it")
        return
    on, off = replay(trace, "on"), replay(trace, "off")
    yield Outcome("the longest that a team is short, for a pod of up to one GPU",
                  on.shortfall_of_narrow_pods, DELAY + GRACE, "s", off.shortfall_of_narrow_pods)
    yield Outcome("the same, for a pod of any size", on.shortfall, DELAY + GRACE, "s", off.shortfall)
    yield Rate("the least that a team with waiting pods holds of its guarantee",
               on.least_percent_of_guarantee, off.least_percent_of_guarantee, unit="%")
    yield Figure(f"GPU time lost to {on.evictions:,.0f} evictions among {on.pods:,.0f} pods",
                 on.percent_lost, "%")
    yield Figure("GPUs held, with preemption", on.percent_held, "%")
    yield Figure("GPUs held, without", off.percent_held, "%")
