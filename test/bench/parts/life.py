"""What a fleet's heartbeats cost its claims, and what history adds to a claim with its release."""

from collections.abc import Iterator
from functools import partial

from bench import fleet
from bench.database import BenchError, Database
from bench.measure import interleaved
from bench.report import Budget, Cost, Rate, Result

HOSTS = 20_000
SECONDS_BETWEEN_BEATS = 10
AGENTS = 16
CLIENTS = 8
CLAIMS = 4_000
BEAT_ROUNDS = 5
LEAST_SHARE_OF_CLAIMS = 0.8
PAIRS = 1_500
HISTORY_ROUNDS = 7
MOST_TIMES_NO_HISTORY = 1.25

# Agents that fall further behind than this do not put the load on the server that the table says.
LEAST_SHARE_OF_BEATS = 0.9

# The agents' scripts, and where each leaves its mark.
MARKS = {"heartbeat": "sched_heartbeats", "update": "last_seen"}


def count_granted(granted: int, asked: int) -> int:
    """A few of the requests fit nowhere."""
    if granted < 0.9 * asked:
        raise BenchError(f"only {granted} of {asked} requests were placed")
    return granted


def beside_heartbeats(database: Database, hosts: int) -> Iterator[Result]:
    rate, each = hosts // SECONDS_BETWEEN_BEATS, fleet.scaled(CLAIMS) // CLIENTS
    requests = fleet.count_requests(database)
    kept_pace: dict[str, list[bool]] = {script: [] for script in MARKS}

    def claims_a_second(script: str) -> float:
        with database.background(f"life/{script}", f"--client={AGENTS}", f"--rate={rate}", "--time=120",
                                 n=0, agents=AGENTS, hosts=hosts):
            logs = database.transactions("life/claim", f"--client={CLIENTS}", f"--transactions={each + 1}",
                                         n=0, last=each, clients=CLIENTS, requests=requests)
        began, ended = min(log[0].ended for log in logs), max(log[-1].ended for log in logs)
        beats = int(database.query(f"SELECT count(*) FROM {MARKS[script]}"
                                   f" WHERE seen_at BETWEEN to_timestamp({began}) AND to_timestamp({ended})"))
        kept_pace[script].append(beats >= LEAST_SHARE_OF_BEATS * rate * (ended - began))
        return count_granted(int(database.run_script("life/reset")), each * CLIENTS) / (ended - began)

    database.run_script("claims/prepare")
    database.run_script("life/prepare")
    claims = interleaved({script: partial(claims_a_second, script) for script in MARKS}, BEAT_ROUNDS)
    case = f"claims beside {hosts:,} hosts that beat every {SECONDS_BETWEEN_BEATS} s"
    if all(sum(rounds) > BEAT_ROUNDS / 2 for rounds in kept_pace.values()):
        yield Rate(f"{case}, against plain updates", claims["heartbeat"], claims["update"],
                   LEAST_SHARE_OF_CLAIMS, "a second")
    else:
        yield Rate(f"{case}: not judged, as the agents fell behind", claims["heartbeat"], claims["update"],
                   unit="a second")
    yield Budget("copies that were reloaded meanwhile",
                 int(database.query("SELECT sum(reloads) FROM copies")), 1, "times")


def history(database: Database) -> Result:
    pairs, requests = fleet.scaled(PAIRS), fleet.count_requests(database)

    def micros_a_pair(keeps: bool) -> float:
        count = "SELECT count(*) FROM sched_history WHERE job LIKE 'brief-%'"
        before = int(database.query(f"ALTER DATABASE {database.name} SET schedpg.history_keep"
                                    f" TO {'DEFAULT' if keeps else -1}", count))
        micros = database.latency_of("life/claim-and-release", pairs, n=0, first=before, requests=requests)
        written = int(database.query(count)) - before
        if keeps:
            count_granted(written, pairs)
        elif written > 0:
            raise BenchError(f"{written} rows of history were written with none to be kept")
        return micros

    database.commit_without_waiting()
    micros = interleaved({"history": partial(micros_a_pair, True), "none": partial(micros_a_pair, False)},
                         HISTORY_ROUNDS)
    return Cost("a claim with its release, against no history", micros["history"], micros["none"],
                MOST_TIMES_NO_HISTORY)


def run() -> Iterator[Result]:
    hosts = fleet.scaled(HOSTS)
    with fleet.load(hosts) as database:
        yield from beside_heartbeats(database, hosts)
        yield history(database)
        fleet.audit(database)
