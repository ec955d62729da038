"""A Layout loaded into schedpg.

Host 7 is named h7, and resource 0 is r0. A run of like instances on one host is a job, named after the first.
"""

import csv
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from bench import fleet
from bench.database import BenchError, Database, scratch_database
from bench.layout import Amounts, Layout, Move

MOST_ROUNDS = 200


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


@dataclass
class Replica:
    layout: Layout
    database: Database

    def plan(self, goal: str, max_moves: int, apply: bool = False) -> Plan:
        """The goal `fit` is for the job named "pending"."""
        answer = self.database.run_script("rebalancing/plan", goal=goal, max_moves=max_moves, apply=apply)
        *rows, times = answer.splitlines()
        moves = [Move(*map(int, row.split("|"))) for row in rows]
        if len(moves) > max_moves:
            raise BenchError(f"a plan has {len(moves)} moves, and max_moves is {max_moves}")
        outcome = self.layout.after(moves)
        if goal == "pack" and not {move.target for move in moves} <= set(self.layout.hosts):
            raise BenchError("a plan to pack gives work to an idle host")
        return Plan(moves, outcome, self.layout.hosts_in_use() - outcome.hosts_in_use(),
                    *map(float, times.split("|")))

    def follow(self, goal: str, max_moves: int) -> list[list[Move]]:
        """Start the first wave, confirm it and plan again, until there is no plan. Returns those waves."""
        waves: list[list[Move]] = []
        while moves := self.plan(goal, max_moves, apply=True).moves:
            waves.append([move for move in moves if move.wave == 1])
            if len(waves) > MOST_ROUNDS:
                raise BenchError(f"{goal} still has a plan after {MOST_ROUNDS} rounds")
            self.layout = self.layout.after(waves[-1])
            self.database.query("SELECT FROM (SELECT DISTINCT job FROM sched_placements"
                                " WHERE state = 'arriving') moving, sched_confirm(job)")
        if self.hosts() != list(self.layout.hosts):
            raise BenchError("the instances are not where the plans have sent them")
        fleet.audit(self.database)
        return waves

    def drain_in_turn(self) -> None:
        self.database.run_script("rebalancing/drain")
        fleet.audit(self.database)
        self.layout = Layout(self.layout.capacities, self.layout.instances, self.hosts())

    def hosts(self) -> list[int]:
        rows = self.database.query("SELECT substr(host, 2) FROM sched_placements"
                                   " ORDER BY substr(job, 2)::integer, instance")
        return list(map(int, rows.split()))


def as_resources(amounts: Amounts) -> str:
    return " ".join(f"r{number}={amount}" for number, amount in enumerate(amounts))


def jobs(layout: Layout) -> Iterator[tuple[str, str, int, str, str | None]]:
    """A service of one instance needs no group."""
    sizes = Counter(instance.service for instance in layout.instances)
    first = 0
    for (demand, host, group), run in groupby((demand, host, f"s{service}" if sizes[service] > 1 else None)
                                              for (demand, service), host
                                              in zip(layout.instances, layout.hosts)):
        count = len(list(run))
        yield f"j{first}", as_resources(demand), count, f"h{host}", group
        first += count


@contextmanager
def load(layout: Layout) -> Iterator[Replica]:
    hosts = ((f"h{host}", as_resources(capacity)) for host, capacity in enumerate(layout.capacities))
    with scratch_database("rebalancing") as database, tempfile.TemporaryDirectory() as directory:
        for name, rows in (("hosts.csv", hosts), ("jobs.csv", jobs(layout))):
            with Path(directory, name).open("w", newline="") as file:
                csv.writer(file).writerows(rows)
        database.commit_without_waiting()
        database.run_script("rebalancing/load", cwd=Path(directory))
        yield Replica(layout, database)
