"""The time that each goal of sched_rebalance takes to plan 100 moves on a large fleet."""

from collections.abc import Callable, Iterator
from operator import floordiv, sub
from statistics import median

from bench import fleet, generated, replica
from bench.database import BenchError, one_core
from bench.layout import Layout
from bench.measure import ROUNDS, progress
from bench.replica import Plan, Replica
from bench.report import Cost, Result

GOALS = ("pack", "spread", "fit", "repair")
HOSTS = 5_000
MOVES = 100
CLAIMS = 1_000
DISABLED = range(3)

# It needs a little more cpu than any host has free, so that each of its instances takes a move.
PENDING_DEMAND = (generated.MOST_FREE[0] + 1, generated.MOST_FREE[1] // 4)


def room_for_pending(layout: Layout) -> int:
    return sum(min(map(floordiv, map(sub, capacity, used), PENDING_DEMAND))
               for capacity, used in zip(layout.capacities, layout.used()))


def leaves_disabled(plan: Plan) -> bool:
    return (any(move.source in DISABLED for move in plan.moves)
            and not any(move.target in DISABLED for move in plan.moves))


def claims_millis(loaded: Replica) -> float:
    micros = loaded.database.latency_of("rebalancing/claim", CLAIMS, n=0)
    loaded.database.query("SELECT count(sched_release('claim-' || n))"
                          f" FROM generate_series(1, {CLAIMS + 1}) n")
    return micros * CLAIMS / 1000


def measure(loaded: Replica, goal: str, serves_goal: Callable[[Plan], bool]) -> Iterator[Result]:
    if not serves_goal(plan := loaded.plan(goal, MOVES)):
        raise BenchError(f"the plan for {goal}, of {len(plan.moves)} moves, does not serve its goal")
    firsts, laters, claims = [], [], []
    for _ in range(ROUNDS):
        with one_core():
            first, later = loaded.database.transactions("rebalancing/timed-plan", "--transactions=2",
                                                        goal=goal, max_moves=MOVES)[0]
        firsts.append(first.micros / 1000)
        laters.append(later.micros / 1000)
        claims.append(claims_millis(loaded))
    yield Cost(f"`{goal}`, {len(plan.moves)} moves, against {CLAIMS:,} claims", median(laters),
               median(claims), 1, "ms")
    yield Cost("the same as a backend's first call", median(firsts), median(claims), 1, "ms")


def run(only: str = "") -> Iterator[Result]:
    """`B=moves:fit,repair` times only those goals."""
    goals = only.lower().replace(",", " ").split() or GOALS
    if unknown := set(goals) - set(GOALS):
        raise BenchError(f"no goal is named {', '.join(sorted(unknown))}; there are: {', '.join(GOALS)}")
    layout = generated.unlike(fleet.scaled(HOSTS))
    progress(f"loading {len(layout.capacities):,} hosts with {len(layout.instances):,} instances")
    with replica.load(layout) as loaded:
        if "pack" in goals:
            yield from measure(loaded, "pack", lambda plan: plan.emptied > 0)
        if "spread" in goals:
            yield from measure(loaded, "spread", lambda plan: plan.outcome.deviation() < layout.deviation())
        if "fit" in goals:
            count = fleet.scaled(MOVES)
            loaded.database.query(f"SELECT sched_submit('pending', '{replica.as_resources(PENDING_DEMAND)}',"
                                  f" count => {count}, mode => 'batch')")
            yield from measure(loaded, "fit", lambda plan: room_for_pending(plan.outcome) >= count)
            loaded.database.query("SELECT sched_release('pending')")
        if "repair" in goals:
            disabled = ", ".join(f"'h{host}'" for host in DISABLED)
            loaded.database.query(f"UPDATE sched_hosts SET enabled = false WHERE name IN ({disabled})")
            yield from measure(loaded, "repair", leaves_disabled)
