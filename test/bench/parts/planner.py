"""Refusing a large job or gang that just does not fit, against placing one that just does."""

from collections.abc import Iterator
from functools import partial

from bench import fleet
from bench.database import Database, scratch_database
from bench.measure import interleaved, progress
from bench.report import Cost, Result

MOST_TIMES_PLACING = 10
FORMS = {"job": "a job of {:,} instances", "like": "a gang of {:,} like jobs",
         "unlike": "a gang of {:,} unlike jobs"}
GROUPS = {"none": "no group", "apart": "`apart` by host", "racks": "`apart` by rack",
          "balanced": "`balanced`", "together": "`together`"}


def time_start(database: Database, form: str, group: str, instances: int, fits: bool) -> float:
    """The first call of a session loads the fleet, so the second counts."""
    call = f"SELECT time_start('{form}', '{group}', {instances}, {fits})"
    return float(database.query(call, call).splitlines()[-1])


def cost(database: Database, form: str, group: str, instances: int) -> Cost:
    case = f"refusing {FORMS[form].format(instances)} against placing it, {GROUPS[group]}"
    progress(case)
    millis = interleaved({"placed": partial(time_start, database, form, group, instances, True),
                          "refused": partial(time_start, database, form, group, instances + 2, False)})
    return Cost(case, millis["refused"], millis["placed"], MOST_TIMES_PLACING, "ms")


def run() -> Iterator[Result]:
    """For each form of work, the group under which a refusal is dearest."""
    hosts = fleet.scaled(5_000)
    with scratch_database("planner") as database:
        database.query("CREATE EXTENSION schedpg")
        database.run_script("planner/load", hosts=hosts)
        for form in FORMS:
            yield max((cost(database, form, group, hosts // 5) for group in GROUPS), key=Cost.ratio)
        fleet.audit(database)
