"""Durable claims, one a transaction, against SQL that writes to a random host without choosing."""

from collections.abc import Iterator
from functools import partial

from bench import fleet
from bench.database import BenchError
from bench.measure import interleaved
from bench.report import Rate, Result

TARGET_BY_HOSTS = {5_000: 0.5, 100_000: 0.35}
CROWD_TARGET = 0.7
MOST_CLAIMS = 12_800
COUNT_CLAIMS = {"schedpg": "SELECT count(*) FROM sched_placements WHERE job LIKE 'claim-%'",
                "random": "SELECT count(*) FROM allocations"}


def claims_a_second(script: str, hosts: int, clients: int) -> float:
    """From a fresh fleet, with at most one claim a host so that it never fills. Refusals do not count."""
    each = min(hosts, MOST_CLAIMS) // clients
    with fleet.load(hosts) as database:
        database.run_script("claims/prepare")
        logs = database.transactions(f"claims/{script}", f"--client={clients}", f"--transactions={each + 1}",
                                     n=0, clients=clients, hosts=hosts,
                                     requests=fleet.count_requests(database))
        claims = int(database.query(COUNT_CLAIMS[script]))
        if script == "schedpg":
            fleet.audit(database)
    if claims < 0.9 * each * clients:
        raise BenchError(f"only {claims} of {each * clients} requests were placed")
    return claims / (max(log[-1].ended for log in logs) - min(log[0].ended for log in logs))


def run() -> Iterator[Result]:
    for full_size, target in TARGET_BY_HOSTS.items():
        hosts = fleet.scaled(full_size)
        rate = interleaved({f"{script}, {clients}": partial(claims_a_second, script, hosts, clients)
                            for clients in (8, 32) for script in COUNT_CLAIMS})
        for case, ours, baseline, least in (
                ("8 clients, against random writes", "schedpg, 8", "random, 8", target),
                ("32 clients, against random writes", "schedpg, 32", "random, 32", None),
                ("32 clients, against our own 8", "schedpg, 32", "schedpg, 8", CROWD_TARGET)):
            yield Rate(f"{hosts:,} hosts, {case}", rate[ours], rate[baseline], least, "a second")
