"""What two disks, a volume, an address and rack power add to a request."""

from collections.abc import Iterator
from functools import partial

from bench import fleet
from bench.database import BenchError, Database, scratch_database
from bench.measure import interleaved, progress
from bench.report import Cost, Rate, Result

SIZES = (5_000, 100_000)
CLAIMS = 500
MOST_TIMES_PLAIN = 3
CLIENTS = 8
CLAIMS_OF_A_CLIENT = 400
LEAST_OF_PLAIN_RATE = 0.5
KINDS = ("plain", "pools")


def check_answers(database: Database) -> None:
    question = ("SELECT placed.* FROM requests r, sched_place(r.resources, options => r.options) placed"
                " WHERE r.kind = 'pools' AND r.size = 16")
    answer = database.query(question)
    if not answer or answer != database.query("SET schedpg.fleet_copy = off", question):
        raise BenchError("the fast and the plain path disagree on a request with parts")


def measure(hosts: int) -> Iterator[Result]:
    progress(f"loading {hosts:,} hosts")
    with scratch_database("pools") as database:
        database.query("CREATE EXTENSION schedpg")
        database.run_script("pools/load", hosts=hosts)
        database.commit_without_waiting()
        check_answers(database)
        calls = {"the best ten hosts": partial(database.latency, "pools/place"),
                 "a claim": partial(database.latency_of, "pools/claim", fleet.scaled(CLAIMS))}
        for name, call in calls.items():
            micros = interleaved({kind: partial(call, kind=kind) for kind in KINDS})
            yield Cost(f"{hosts:,} hosts, {name}, against a plain request", micros["pools"], micros["plain"],
                       MOST_TIMES_PLAIN)
        fleet.audit(database)


def claims_a_second(database: Database, kind: str) -> float:
    logs = database.transactions("pools/claim", f"--client={CLIENTS}",
                                 f"--transactions={fleet.scaled(CLAIMS_OF_A_CLIENT) + 1}", kind=kind)
    database.query("SELECT count(sched_release(name)) FROM sched_jobs", "VACUUM")
    seconds = max(log[-1].ended for log in logs) - min(log[0].ended for log in logs)
    return sum(len(log) - 1 for log in logs) / seconds


def contend(hosts: int) -> Result:
    """Durable claims, since it is the wait for the disk that would make clients queue for a pool."""
    with scratch_database("pools") as database:
        database.query("CREATE EXTENSION schedpg")
        database.run_script("pools/one-pool", hosts=hosts)
        rate = interleaved({kind: partial(claims_a_second, database, kind) for kind in KINDS})
        fleet.audit(database)
    return Rate(f"{hosts:,} hosts, {CLIENTS} clients that draw on one pool, against plain claims",
                rate["pools"], rate["plain"], LEAST_OF_PLAIN_RATE, "a second")


def run() -> Iterator[Result]:
    for hosts in SIZES:
        yield from measure(fleet.scaled(hosts))
    yield contend(fleet.scaled(SIZES[0]))
