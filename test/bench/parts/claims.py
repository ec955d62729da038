"""Durable claims, one a transaction, against SQL on an index that has the policy built in; and refusals."""

from collections.abc import Iterator
from functools import partial

from bench import fleet
from bench.database import BenchError
from bench.measure import interleaved
from bench.report import Cost, Rate, Result

CROWD_TARGET = 0.8
MOST_TIMES_A_CLAIM = 10
MOST_CLAIMS = 12_800
# Clients contend most on a small fleet, and the audit of a large one takes as long as its trial.
MOST_AUDITED_HOSTS = 10_000
COUNT_CLAIMS = {"schedpg": "SELECT count(*) FROM sched_placements WHERE job LIKE 'claim-%'",
                "policy-index": "SELECT count(*) FROM allocations"}


def claims_a_second(script: str, hosts: int, clients: int) -> float:
    """From a fresh fleet, with at most one claim a host so that it never fills. Refusals do not count."""
    each = min(hosts, MOST_CLAIMS) // clients
    with fleet.load(hosts) as database:
        database.run_script("claims/prepare")
        if script == "policy-index":
            database.run_script("fleet/policy-index", table="hosts")
        logs = database.transactions(f"claims/{script}", f"--client={clients}", f"--transactions={each + 1}",
                                     n=0, clients=clients, requests=fleet.count_requests(database))
        claims = int(database.query(COUNT_CLAIMS[script]))
        if script == "schedpg" and hosts <= MOST_AUDITED_HOSTS:
            fleet.audit(database)
    if claims < 0.9 * each * clients:
        raise BenchError(f"only {claims} of {each * clients} requests were placed")
    return claims / (max(log[-1].ended for log in logs) - min(log[0].ended for log in logs))


def refusals(hosts: int) -> Result:
    with fleet.load(hosts) as database:
        database.run_script("claims/prepare-attempts")
        database.commit_without_waiting()
        attempts = partial(database.latency_of, "claims/attempt", requests=fleet.count_requests(database))
        micros = interleaved({"granted": partial(attempts, hosts // 50, fits=True),
                              "refused": partial(attempts, hosts // 500, fits=False)})
    return Cost(f"{hosts:,} hosts, one client, a refused submit against a granted one", micros["refused"],
                micros["granted"], MOST_TIMES_A_CLAIM)


def run() -> Iterator[Result]:
    for hosts in map(fleet.scaled, (5_000, 100_000)):
        rate = interleaved({f"{script}, {clients}": partial(claims_a_second, script, hosts, clients)
                            for clients in (8, 32) for script in COUNT_CLAIMS})
        for case, ours, baseline, least in (
                ("8 clients, against the policy's index", "schedpg, 8", "policy-index, 8", 1),
                ("32 clients, against the policy's index", "schedpg, 32", "policy-index, 32", None),
                ("32 clients, against our own 8", "schedpg, 32", "schedpg, 8", CROWD_TARGET)):
            yield Rate(f"{hosts:,} hosts, {case}", rate[ours], rate[baseline], least, "a second")
    yield refusals(fleet.scaled(100_000))
