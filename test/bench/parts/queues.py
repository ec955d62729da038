"""What a three-level tree of 1,000 leaf queues adds to a submit."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from bench.database import BenchError, Database, scratch_database
from bench.measure import interleaved
from bench.report import Cost, Result

HOSTS = 5_000
ROUNDS = 15
MOST_TIMES_NO_QUEUES = 1.5
BASELINE = "no queues"

# Whether there is a tree, and whether it has limits.
CASES = {BASELINE: (False, False), "no limits": (True, False), "a max at all three levels": (True, True)}


@contextmanager
def load(tree: bool, limits: bool) -> Iterator[Database]:
    with scratch_database(f"queues_{tree:d}{limits:d}") as database:
        database.run_script("queues/load", hosts=HOSTS, tree=tree, limits=limits)
        database.query("VACUUM (FREEZE, ANALYZE)")
        database.commit_without_waiting()
        yield database
        wrong = database.query(f"SELECT name FROM sched_jobs WHERE (queue IS NOT NULL) <> {tree} LIMIT 1",
                               "SELECT * FROM sched_check()")
    if wrong:
        raise BenchError(f"jobs or accounts are wrong after the run: {wrong}")


def run() -> Iterator[Result]:
    with ExitStack() as stack:
        databases = {name: stack.enter_context(load(*case)) for name, case in CASES.items()}
        micros = interleaved({name: partial(database.latency, "queues/submit", seconds=1)
                              for name, database in databases.items()}, rounds=ROUNDS)
    baseline = micros.pop(BASELINE)
    for name, ours in micros.items():
        yield Cost(f"1,000 queues with {name}, against none", ours, baseline, MOST_TIMES_NO_QUEUES)
