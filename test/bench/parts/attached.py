"""One INSERT of many rows into an attached table: its time must grow in line with the rows."""

from collections.abc import Iterator
from functools import partial

from bench import fleet
from bench.database import BenchError
from bench.measure import interleaved
from bench.report import Cost, Result

GROWTH_LIMIT = 12


def insert_millis(hosts: int, rows: int) -> float:
    with fleet.load(hosts) as database:
        placed, millis = database.run_script("attached/insert", rows=rows).split("|")
        fleet.audit(database)
    if int(placed) != rows:
        raise BenchError(f"{placed} of {rows} inserted rows have a claim on their host")
    return float(millis)


def run() -> Iterator[Result]:
    hosts, few, many = map(fleet.scaled, (5_000, 10_000, 100_000))
    millis = interleaved({f"{rows:,} rows": partial(insert_millis, hosts, rows) for rows in (few, many)})
    yield Cost(f"{many:,} rows on {hosts:,} hosts, against {few:,} rows", millis[f"{many:,} rows"],
               millis[f"{few:,} rows"], GROWTH_LIMIT, "ms")
