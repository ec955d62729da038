"""How good the plans of sched_rebalance are.

`B=rebalancing:a1_2,b,lopsided` runs only the fleets whose names begin with one of those words.
It then makes only the first plans of `pack`, unless `follow` or `spread` is among the words.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from bench import fleet, generated, replica, roadef
from bench.bounds import Bounds
from bench.measure import progress
from bench.replica import Replica
from bench.report import Budget, Cost, Outcome, Rate, Result

# The percent of the instances that a plan may move.
ALL, FEW = 100, 5

LEAST_OF_BOUND = {("A", ALL): 0.82, ("A", FEW): 0.85, ("B", ALL): 0.95, ("B", FEW): 0.97}
MOST_TIMES_LEAST_MOVES = 1.15
MOST_SECONDS = 2
FOLLOWED = ("a1_2", "a2_4", "b_01")
LEAST_OF_FIRST_PLAN = 0.95
MOST_DEVIATION = {"a2_2": 14.6, "b_01": 3.0, "b_04": 1.8}
LOPSIDED_HOSTS = 300


class Packing(NamedTuple):
    emptied: int
    bound: int
    moves: int
    least_moves: int
    seconds: float


class Following(NamedTuple):
    emptied: int
    planned_emptied: int
    moves: int
    planned_moves: int


def share(loaded: Replica, percent: int) -> int:
    return len(loaded.layout.instances) * percent // 100


def pack(name: str, loaded: Replica, percent: int) -> Packing:
    plan, bounds = loaded.plan("pack", share(loaded, percent)), Bounds(loaded.layout)
    packing = Packing(plan.emptied, bounds.most_hosts(share(loaded, percent)), len(plan.moves),
                      bounds.least_moves(plan.emptied), plan.seconds)
    progress(f"{name:5} pack {percent:3}%: empties {packing.emptied:3} of {packing.bound:3},"
             f" {packing.moves:4} moves (least {packing.least_moves:4}), {plan.waves():2} waves,"
             f" {plan.cpu_seconds:.2f} s of cpu")
    return packing


def follow(name: str, loaded: Replica, first: Packing) -> Following:
    in_use = loaded.layout.hosts_in_use()
    waves = loaded.follow("pack", share(loaded, ALL))
    emptied, moves = in_use - loaded.layout.hosts_in_use(), sum(map(len, waves))
    progress(f"{name:5} followed:  empties {emptied:3}, {moves} moves, {len(waves)} rounds")
    return Following(emptied, first.emptied, moves, first.moves)


def spread(name: str, loaded: Replica) -> Result:
    plan = loaded.plan("spread", share(loaded, FEW))
    before, after = loaded.layout.deviation(), plan.outcome.deviation()
    progress(f"{name:5} spread {FEW}%: deviation from {before:.2f} to {after:.2f}, {len(plan.moves)} moves,"
             f" {plan.waves()} waves, {plan.cpu_seconds:.2f} s of cpu")
    return Outcome(f"`spread` on {name}, moving {FEW}%, the deviation against that before", after,
                   MOST_DEVIATION[name], "", before)


def packing_totals(packings: dict[tuple[str, int], list[Packing]]) -> Iterator[Result]:
    for (letter, percent), each in packings.items():
        case = f"`pack` on set {letter}" + (f", moving {percent}%" if percent < ALL else "")
        emptied, bound, moves, least_moves, _ = map(sum, zip(*each))
        if bound:
            yield Rate(f"{case}, against the bound", emptied, bound, LEAST_OF_BOUND[letter, percent], "hosts")
        if least_moves and letter == "B":
            yield Cost("its moves, against the least", moves, least_moves, MOST_TIMES_LEAST_MOVES, "moves")
    if packings:
        slowest = max(packing.seconds for each in packings.values() for packing in each)
        yield Budget("the slowest of those plans", slowest, MOST_SECONDS, "s")


def following_totals(followings: list[Following]) -> Iterator[Result]:
    if any(each.planned_emptied for each in followings):
        emptied, planned_emptied, moves, planned_moves = map(sum, zip(*followings))
        yield Rate("`pack`, planned again after each wave, against the first plan", emptied, planned_emptied,
                   LEAST_OF_FIRST_PLAN, "hosts")
        yield Cost("its moves, against the first plan's", moves, planned_moves, unit="moves")


def on_roadef(names: list[str], extras: set[str]) -> Iterator[Result]:
    packings: dict[tuple[str, int], list[Packing]] = defaultdict(list)
    followings, spreads = [], []
    for name in names:
        letter = name[0].upper()
        with replica.load(roadef.fleet(name)) as loaded:
            for percent in (ALL, FEW):
                packings[letter, percent].append(pack(name, loaded, percent))
            if "spread" in extras and name in MOST_DEVIATION:
                spreads.append(spread(name, loaded))
            if "follow" in extras and name in FOLLOWED:
                followings.append(follow(name, loaded, packings[letter, ALL][-1]))
    yield from packing_totals(packings)
    yield from following_totals(followings)
    yield from spreads


def on_lopsided() -> Iterator[Result]:
    hosts = fleet.scaled(LOPSIDED_HOSTS)
    with replica.load(generated.lopsided(hosts)) as loaded:
        packing = pack("lopsided", loaded, ALL)
        loaded.drain_in_turn()
        drained = hosts - loaded.layout.hosts_in_use()
    yield Rate(f"`pack` on {hosts} lopsided hosts, against the bound", packing.emptied, packing.bound,
               unit="hosts")
    yield Rate("the same, against draining each in turn", packing.emptied, drained, unit="hosts")


def run(only: str = "") -> Iterator[Result]:
    words = tuple(only.lower().replace(",", " ").split()) or ("",)
    if not (names := roadef.names()):
        progress("ROADEF's fleets are skipped, since SCHEDPG_DATA lacks them")
    if os.environ.get(fleet.SMOKE):
        names = [name for name in names if name.startswith("a")]
    yield from on_roadef([name for name in names if name.startswith(words)],
                         set(words) if only else {"follow", "spread"})
    if "lopsided".startswith(words):
        yield from on_lopsided()
