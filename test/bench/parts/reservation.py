"""A stream of small jobs with a few large ones: the large jobs' wait, and how much of the fleet is used."""

from collections.abc import Iterator

from bench.database import BenchError, scratch_database
from bench.measure import progress
from bench.report import Figure, Result

# The least wait before a job is elected, and whether jobs declare their duration.
SETUPS = {"no reservation": ("1d", False), "reservation": ("0", False), "backfill": ("0", True)}


def run() -> Iterator[Result]:
    for name, (min_wait, declares) in SETUPS.items():
        progress(f"replaying 240 ticks with {name}")
        with scratch_database("replay") as database:
            outcome = database.run_script("reservation/replay", min_wait=min_wait, declares=declares)
        started, large, wait, use, problems = outcome.split("|")
        if int(problems):
            raise BenchError(f"sched_check found {problems} problems with {name}")
        yield Figure(f"{name}: mean wait of a large job ({started} of {large} started)", float(wait), "ticks")
        yield Figure(f"{name}: cpu in use", float(use), "%")
