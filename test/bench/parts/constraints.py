"""What a placement group or a share of a GPU adds to a request under the default provider."""

from collections.abc import Iterator
from functools import partial

from bench.database import BenchError, scratch_database
from bench.measure import interleaved, progress
from bench.report import Cost, Result

HOSTS = 5_000
MOST_TIMES_PLAIN = 3
PLAIN = "cpu=4,memory=16Gi"

# The resources and the groups of each request.
CASES = {
    "half a GPU": (f"{PLAIN},gpu=0.5", "{}"),
    "four whole GPUs": (f"{PLAIN},gpu=4", "{}"),
    "apart over hosts": (PLAIN, "{apart-hosts}"),
    "apart over racks": (PLAIN, "{apart-racks}"),
    "together in a zone": (PLAIN, "{together-zone}"),
    "balanced over zones": (PLAIN, "{balanced-zones}"),
    "softly apart over racks": (PLAIN, "{soft-racks}"),
}


def run() -> Iterator[Result]:
    progress(f"loading {HOSTS:,} hosts")
    with scratch_database("constraints") as database:
        database.query("CREATE EXTENSION schedpg")
        database.run_script("constraints/load", hosts=HOSTS)
        database.query("VACUUM (FREEZE, ANALYZE)")
        requests = {"plain": (PLAIN, "{}"), **CASES}
        for name, (resources, groups) in requests.items():
            question = f"SELECT * FROM sched_place('{resources}', placement_groups => '{groups}')"
            answer = database.query(question)
            if not answer or answer != database.query("SET schedpg.fleet_copy = off", question):
                raise BenchError(f"the fast and the plain path disagree on: {name}")
        latency = partial(database.latency, "constraints/place")
        micros = interleaved({name: partial(latency, resources=resources, groups=groups)
                              for name, (resources, groups) in requests.items()})
    for name in CASES:
        yield Cost(f"{name}, against a plain request", micros[name], micros["plain"], MOST_TIMES_PLAIN)
