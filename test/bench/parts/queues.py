"""What a three-level tree of 1,000 leaf queues adds to a submit."""

from collections.abc import Iterator
from functools import partial

from bench.database import BenchError, scratch_database
from bench.measure import interleaved
from bench.report import Budget, Result

HOSTS = 5_000
MOST_TIMES_NO_QUEUES = 1.5
BASELINE = "no queues"

# Whether there is a tree, and whether it has limits.
CASES = {BASELINE: (False, False), "no limits": (True, False), "a max at all three levels": (True, True)}


def submit(tree: bool, limits: bool) -> float:
    with scratch_database("queues") as database:
        database.run_script("queues/load", hosts=HOSTS, tree=tree, limits=limits)
        # Waiting for the disk would hide the difference.
        database.query("VACUUM (FREEZE, ANALYZE)", "ALTER DATABASE queues SET synchronous_commit = off")
        micros = database.latency("queues/submit")
        wrong = database.query(f"SELECT name FROM sched_jobs WHERE (queue IS NOT NULL) <> {tree} LIMIT 1",
                               "SELECT * FROM sched_check()")
    if wrong:
        raise BenchError(f"jobs or accounts are wrong after the run: {wrong}")
    return micros


def run() -> Iterator[Result]:
    micros = interleaved({name: partial(submit, *case) for name, case in CASES.items()}, rounds=5)
    baseline = micros.pop(BASELINE)
    for name, ours in micros.items():
        yield Budget(f"1,000 queues with {name}: {ours:,.0f} µs, against {baseline:,.0f} µs with none",
                     ours / baseline, MOST_TIMES_NO_QUEUES, "times")
