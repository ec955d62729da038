"""How the time and memory of sched_place grow from 100,000 hosts to a million."""

from collections.abc import Callable, Iterator

from bench import fleet
from bench.database import Database
from bench.measure import interleaved
from bench.parts.place import any_request, check_answers, copy_megabytes
from bench.report import Cost, Result

GROWTH_LIMIT = 12
MEASURES: dict[str, Callable[..., float]] = {"a call": Database.latency,
                                             "a backend's first call": Database.first_latency}


def run() -> Iterator[Result]:
    fewer, more = fleet.scaled(100_000), fleet.scaled(1_000_000)
    sizes = f"{more:,} hosts, against {fewer:,}"
    with fleet.load(fewer) as small, fleet.load(more) as large:
        check_answers(large, sample=4)
        for case, measure in MEASURES.items():
            micros = interleaved({database.name: any_request(measure, database, "place/schedpg")
                                  for database in (small, large)})
            yield Cost(f"{case}, {sizes}", micros[large.name], micros[small.name], GROWTH_LIMIT)
        yield Cost(f"memory of the copy, {sizes}", copy_megabytes(large), copy_megabytes(small), GROWTH_LIMIT,
                   "MB")
