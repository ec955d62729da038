"""A Layout loaded into schedpg. Host 7 is named h7, and instance 7 is the job j7."""

import csv
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.database import BenchError, Database, scratch_database
from bench.layout import Amounts, Layout, Move


@dataclass(frozen=True)
class Plan:
    """A plan that has been checked, and where it leads."""

    moves: list[Move]
    outcome: Layout
    emptied: int
    seconds: float
    cpu_seconds: float

    def waves(self) -> int:
        return max((move.wave for move in self.moves), default=0)


@dataclass(frozen=True)
class Replica:
    layout: Layout
    database: Database

    def plan(self, goal: str, max_moves: int) -> Plan:
        answer = self.database.run_script("rebalancing/plan", goal=goal, max_moves=max_moves)
        times, *rows = answer.splitlines()
        moves = [Move(*map(int, row.split("|"))) for row in rows]
        if len(moves) > max_moves:
            raise BenchError(f"a plan has {len(moves)} moves, and max_moves is {max_moves}")
        outcome = self.layout.after(moves)
        if goal == "pack" and not {move.target for move in moves} <= set(self.layout.hosts):
            raise BenchError("a plan to pack gives work to an idle host")
        return Plan(moves, outcome, self.layout.hosts_in_use() - outcome.hosts_in_use(),
                    *map(float, times.split("|")))


def as_resources(amounts: Amounts) -> str:
    return " ".join(f"r{number}={amount}" for number, amount in enumerate(amounts))


def write_files(layout: Layout, directory: Path) -> None:
    """A service of one instance needs no group."""
    sizes = Counter(instance.service for instance in layout.instances)
    with (directory / "hosts.csv").open("w", newline="") as file:
        csv.writer(file).writerows((f"h{host}", as_resources(capacity))
                                   for host, capacity in enumerate(layout.capacities))
    with (directory / "instances.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            (f"j{number}", as_resources(demand), f"h{host}", f"s{service}" if sizes[service] > 1 else None)
            for number, ((demand, service), host) in enumerate(zip(layout.instances, layout.hosts)))


@contextmanager
def load(layout: Layout) -> Iterator[Replica]:
    with scratch_database("rebalancing") as database, tempfile.TemporaryDirectory() as directory:
        write_files(layout, Path(directory))
        database.run_script("rebalancing/load", cwd=Path(directory))
        yield Replica(layout, database)
