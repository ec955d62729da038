"""Ten minutes of claims and releases from 8 clients, with autovacuum on. It needs Linux's /proc."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from bench import fleet
from bench.database import BenchError, Database
from bench.measure import progress
from bench.report import Cost, Rate, Result

MINUTES = 10
CLIENTS = 8
LEAST_SHARE_OF_RATE = 0.8
MOST_GROWTH = 1.2


class Minute(NamedTuple):
    rate: float
    control_rate: float
    memory_mb: float
    tables_mb: float


@contextmanager
def autovacuum(database: Database) -> Iterator[None]:
    database.query("ALTER SYSTEM SET autovacuum = on", "SELECT pg_reload_conf()")
    try:
        yield
    finally:
        database.query("ALTER SYSTEM RESET autovacuum", "SELECT pg_reload_conf()")


def next_rate(reports: IO[str]) -> float:
    line = reports.readline()
    while "random seed" in line:
        line = reports.readline()
    if not (rate := re.search(r"([\d.]+) tps", line)):
        raise BenchError(f"pgbench failed: {line}")
    return float(rate[1])


def churn(database: Database, hosts: int) -> Iterator[Minute]:
    seconds = fleet.scaled(60)
    timing = (f"--progress={seconds}", f"--time={seconds * MINUTES + 60}")
    with (database.background("soak/churn", f"--client={CLIENTS}", *timing, n=0, clients=CLIENTS,
                              kept=hosts // 20, requests=fleet.count_requests(database)) as claims,
          database.background("soak/control", *timing, hosts=hosts) as control):
        for number in range(1, MINUTES + 1):
            minute = Minute(next_rate(claims), next_rate(control),
                            *map(float, database.run_script("soak/sample").split("|")))
            progress(f"minute {number}: {minute}")
            yield minute


def run() -> Iterator[Result]:
    hosts = fleet.scaled(5_000)
    with fleet.load(hosts) as database, autovacuum(database):
        minutes = list(churn(database, hosts))
        fleet.audit(database)
    rates = [minute.rate for minute in minutes]
    yield Rate("claims with their releases in the slowest minute, against minute 1", min(rates), rates[0],
               LEAST_SHARE_OF_RATE, "a second")
    yield Rate("the same in the last minute", rates[-1], rates[0], LEAST_SHARE_OF_RATE, "a second")
    yield Rate("the control in its slowest minute, against minute 1",
               min(minute.control_rate for minute in minutes), minutes[0].control_rate, None, "a second")
    yield Cost("a backend's private memory at the end, against minute 1", minutes[-1].memory_mb,
               minutes[0].memory_mb, MOST_GROWTH, "MB")
    # Tables grow until autovacuum has been round a few times.
    yield Cost("tables and indexes at the end, against half-way", minutes[-1].tables_mb,
               minutes[MINUTES // 2 - 1].tables_mb, MOST_GROWTH, "MB")
