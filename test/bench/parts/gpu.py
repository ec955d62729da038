"""A claim under the provider `gpu` against one under `default`, on hosts that run work of many shapes."""

from collections.abc import Iterator
from functools import partial

from bench import fleet
from bench.database import scratch_database
from bench.measure import interleaved, progress
from bench.report import Cost, Result

SHAPES = 100
MOST_TIMES_DEFAULT = 10
PROVIDERS = ("default", "gpu")


def run() -> Iterator[Result]:
    hosts = fleet.scaled(5_000)
    progress(f"loading {hosts:,} hosts")
    with scratch_database("gpu") as database:
        database.query("CREATE EXTENSION schedpg")
        database.run_script("gpu/load", hosts=hosts, shapes=SHAPES)
        database.commit_without_waiting()
        micros = interleaved({name: partial(database.latency_of, "gpu/claim", hosts // 10, provider=name)
                              for name in PROVIDERS})
        fleet.audit(database)
    yield Cost(f"{hosts:,} hosts, {SHAPES} shapes, a claim under `gpu` against `default`", micros["gpu"],
               micros["default"], MOST_TIMES_DEFAULT)
