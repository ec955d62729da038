"""Ten times the size must cost at most twelve times as much, in every step of each workload."""

from collections.abc import Iterator
from statistics import median

from bench import fleet
from bench.database import STEP_LIMIT_SECONDS, BenchError, Step, StepTooSlow, scratch_database
from bench.measure import progress
from bench.report import Budget, Cost, Result, number

GROWTH_LIMIT = 12
MEMORY_LIMIT_MB = 128

# By its script in sql/scaling: the larger size of a workload, and what that counts.
WORKLOADS = {
    "attached_wait": (10_000, "attached rows"),
    "backlog": (30_000, "pending jobs"),
    "bigjob": (50_000, "instances of one job"),
    "cycle_memory": (2_000, "unlike jobs"),
    "drain_zone": (10_000, "hosts"),
    "gpu_hosts": (5_000, "hosts"),
    "gpu_shapes": (1_000, "shapes"),
    "groups": (10_000, "groups"),
    "heartbeat": (20_000, "hosts"),
    "lapsed": (20_000, "lapsed holds"),
    "nearly_fit": (10_000, "jobs of a gang"),
    "plugin_backlog": (10_000, "pending jobs"),
    "queues": (5_000, "queues"),
    "reload_stall": (20_000, "pending jobs"),
    "reserve_rate": (20_000, "pending jobs"),
    "starve_backlog": (20_000, "pending jobs"),
    "worker_blocks": (100, "jobs"),
}


def time_steps(workload: str, size: int) -> dict[str, Step]:
    with scratch_database("scaling") as database:
        return database.time_steps(f"scaling/{workload}", size)


def growth(workload: str) -> Iterator[Result]:
    """The step that grows most. The small size runs before and after the large one."""
    full_size, unit = WORKLOADS[workload]
    size = fleet.scaled(full_size)
    try:
        before, large, after = (time_steps(workload, each) for each in (size // 10, size, size // 10))
    except StepTooSlow as error:
        progress(str(error))
        yield Budget(f"`{workload}`, up to {size:,} {unit}: a step was cut off", STEP_LIMIT_SECONDS,
                     STEP_LIMIT_SECONDS, "s")
        return
    costs = [Cost(f"`{workload}`, {size:,} {unit}: {label}", step.millis,
                  median((before[label].millis, after[label].millis)), GROWTH_LIMIT, "ms")
             for label, step in large.items()]
    for cost in costs:
        progress(f"{cost.case}: {number(cost.baseline)} to {number(cost.ours)} ms, {cost.ratio():.1f}x")
    yield max(costs, key=Cost.ratio)
    if workload == "cycle_memory":
        yield Budget("the most memory that those cycles took", max(step.megabytes for step in large.values()),
                     MEMORY_LIMIT_MB, "MB")


def run(*chosen: str) -> Iterator[Result]:
    if unknown := set(chosen) - set(WORKLOADS):
        raise BenchError(f"no workload is named {', '.join(sorted(unknown))};"
                         f" there are: {', '.join(WORKLOADS)}")
    for workload in chosen or WORKLOADS:
        yield from growth(workload)
