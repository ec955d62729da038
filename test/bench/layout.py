"""A fleet with its work as plain numbers, which judges plans of moves without asking schedpg."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import sqrt
from operator import add, gt, sub
from statistics import fmean, pvariance
from typing import NamedTuple

from bench.database import BenchError

Amounts = tuple[int, ...]


class Instance(NamedTuple):
    """No two instances of a service may share a host."""

    demand: Amounts
    service: int


class Move(NamedTuple):
    wave: int
    instance: int
    source: int
    target: int


@dataclass(frozen=True)
class Layout:
    """Hosts and instances are known by their positions. `hosts` has the host of each instance."""

    capacities: Sequence[Amounts]
    instances: Sequence[Instance]
    hosts: Sequence[int]

    def used(self) -> list[list[int]]:
        demands: list[list[Amounts]] = [[(0,) * len(capacity)] for capacity in self.capacities]
        for instance, host in zip(self.instances, self.hosts):
            demands[host].append(instance.demand)
        return [[sum(amounts) for amounts in zip(*each)] for each in demands]

    def hosts_in_use(self) -> int:
        return len(set(self.hosts))

    def deviation(self) -> float:
        """The standard deviation of the hosts' use in percent, as a root mean square over the resources."""
        shares = ([amount / limit for amount, limit in zip(amounts, limits) if limit]
                  for amounts, limits in zip(zip(*self.used()), zip(*self.capacities)))
        return 100 * sqrt(fmean(map(pvariance, shares)))

    def after(self, plan: Sequence[Move]) -> "Layout":
        """Carry out the plan, and raise if it is wrong. A wave holds both ends of its moves until it ends."""
        if len({move.instance for move in plan}) < len(plan):
            raise BenchError("a plan moves an instance twice")
        hosts, used = list(self.hosts), self.used()
        members = {(instance.service, host) for instance, host in zip(self.instances, hosts)}
        for number, moves in groupby(sorted(plan), lambda move: move.wave):
            wave = [(move, self.instances[move.instance]) for move in moves]
            if max(Counter(instance.service for _, instance in wave).values()) > 1:
                raise BenchError(f"wave {number} moves two members of a group")
            for move, (demand, service) in wave:
                used[move.target] = list(map(add, used[move.target], demand))
                if hosts[move.instance] != move.source:
                    raise BenchError(f"{move} starts from the wrong host")
                if (service, move.target) in members:
                    raise BenchError(f"{move} joins a member of its group")
                if any(map(gt, used[move.target], self.capacities[move.target])):
                    raise BenchError(f"{move} overfills its host")
                members.add((service, move.target))
            for move, (demand, service) in wave:
                used[move.source] = list(map(sub, used[move.source], demand))
                members.discard((service, move.source))
                hosts[move.instance] = move.target
        return replace(self, hosts=hosts)
