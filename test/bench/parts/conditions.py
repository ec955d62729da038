"""What a condition adds to the request of `place`, when every call has a value that no cache has seen."""

from collections.abc import Iterator

from bench import fleet
from bench.database import BenchError, Database
from bench.measure import interleaved
from bench.parts.place import any_request
from bench.report import Cost, Result

MOST_TIMES_PLAIN = 5
MOST_WITH_DYNAMIC_TAGS = 1.5

# The script, and the least and the greatest share of the hosts that pass.
CASES = {
    "a new value in an attribute; 30% to 100% of hosts pass": ("attribute", 0.3, 1),
    "a new value in the text; 30% to 100% pass": ("text", 0.3, 1),
    "a new value in an attribute; 0.1% to 0.2% pass": ("attribute", 0.001, 0.002),
}


def run() -> Iterator[Result]:
    hosts = fleet.scaled(100_000)
    with fleet.load(hosts) as database, fleet.load(hosts, "tagged") as tagged:
        compared, wrong = map(int, database.run_script("conditions/agree").split("|"))
        if wrong or not compared:
            raise BenchError(f"conditions and plain SQL disagree in {wrong} of {compared} rows")
        tagged.run_script("conditions/dynamic-tags")
        micros = interleaved({
            "plain": any_request(Database.latency, database, "place/schedpg"),
            "dynamic tags": any_request(Database.latency, tagged, "place/schedpg"),
            **{case: any_request(Database.latency, database, f"conditions/{script}",
                                 low=round(low * 1e9), high=round(high * 1e9))
               for case, (script, low, high) in CASES.items()}})
    for case in CASES:
        yield Cost(f"{hosts:,} hosts, {case}", micros[case], micros["plain"], MOST_TIMES_PLAIN)
    yield Cost(f"{hosts:,} hosts, 20 dynamic tags", micros["dynamic tags"], micros["plain"],
               MOST_WITH_DYNAMIC_TAGS)
