"""How good the plans of sched_rebalance are, and how long they take.

`B=rebalancing:a1_2,b` runs only the fleets whose names begin with one of those words.
"""

from collections.abc import Iterator
from typing import NamedTuple

from bench import replica, roadef
from bench.bounds import Bounds
from bench.measure import progress
from bench.report import Budget, Cost, Rate, Result

BUDGET_PERCENT = 5

# By set and percent of the instances that may move: the least share of the bound to be emptied.
LEAST_OF_BOUND = {("A", 100): 0.82, ("A", BUDGET_PERCENT): 0.85,
                  ("B", 100): 0.95, ("B", BUDGET_PERCENT): 0.97}
MOST_TIMES_LEAST_MOVES = 1.15
MOST_SECONDS = 2


class Packing(NamedTuple):
    emptied: int
    bound: int
    moves: int
    least_moves: int
    seconds: float


def pack(name: str, loaded: replica.Replica, percent: int) -> Packing:
    max_moves = len(loaded.layout.instances) * percent // 100
    plan, bounds = loaded.plan("pack", max_moves), Bounds(loaded.layout)
    packing = Packing(plan.emptied, bounds.most_hosts(max_moves), len(plan.moves),
                      bounds.least_moves(plan.emptied), plan.seconds)
    progress(f"{name:5} pack {percent:3}%: empties {packing.emptied:3} of {packing.bound:3},"
             f" {packing.moves:4} moves (least {packing.least_moves:4}), {plan.waves():2} waves,"
             f" {plan.cpu_seconds:.2f} s of cpu")
    return packing


def totals(packings: dict[tuple[str, int], list[Packing]]) -> Iterator[Result]:
    for (letter, percent), each in packings.items():
        case = f"set {letter}" + (f", moving {percent}%" if percent < 100 else "")
        emptied, bound, moves, least_moves, _ = map(sum, zip(*each))
        if bound:
            yield Rate(f"{case}, hosts emptied, against the bound", emptied, bound,
                       LEAST_OF_BOUND[letter, percent], "hosts")
        if least_moves and letter == "B":
            yield Cost(f"{case}, moves, against the least", moves, least_moves, MOST_TIMES_LEAST_MOVES,
                       "moves")
    if packings:
        slowest = max(packing.seconds for each in packings.values() for packing in each)
        yield Budget("the slowest of those plans", slowest, MOST_SECONDS, "s")


def run(only: str = "") -> Iterator[Result]:
    if not roadef.names():
        progress("ROADEF's fleets are skipped, since SCHEDPG_DATA lacks them")
    packings: dict[tuple[str, int], list[Packing]] = {}
    for name in roadef.names():
        if name.startswith(tuple(only.split(","))):
            with replica.load(roadef.fleet(name)) as loaded:
                for percent in (100, BUDGET_PERCENT):
                    packings.setdefault((name[0].upper(), percent), []).append(pack(name, loaded, percent))
    yield from totals(packings)
