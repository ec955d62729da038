"""Fleets that have decayed, with groups, devices, parts and pools, and the test's own measures of them."""
import json
from collections import Counter
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from support.both_paths import spelled
from support.session import Session, literal
from support.supply import Request, amounts_text, random_fleet, random_request

ZONES = 'xyz'


class Group(NamedTuple):
    name: str
    policy: str
    topology: str | None
    strict: bool = True


GROUPS = (Group('apart', 'apart', None), Group('zoned', 'apart', 'zone'), Group('even', 'balanced', 'zone'),
          Group('near', 'together', 'rack'), Group('rather-apart', 'apart', None, False),
          Group('rather-near', 'together', 'rack', False))


class Instance(NamedTuple):
    job: str
    number: int


class End(NamedTuple):
    """A placement."""
    host: str
    state: str
    amounts: dict[str, int]


@dataclass
class Work:
    groups: list[Group]
    is_precious: bool


class State:
    """The placements at one time. Open moves count as done."""

    def __init__(self, session: Session) -> None:
        self.ends: dict[Instance, End] = {}
        self.open: dict[Instance, str] = {}  # the old hosts
        query = 'SELECT json_build_array(job, instance, host, state, resources::jsonb) FROM sched_placements'
        for job, number, host, state, amounts in map(json.loads, session.run(query)):
            if state == 'leaving':
                self.open[Instance(job, number)] = host
            else:
                self.ends[Instance(job, number)] = End(host, state, amounts)

    def hosts(self) -> set[str]:
        return {end.host for end in self.ends.values()}

    def used(self) -> Counter[tuple[str, str]]:
        used: Counter[tuple[str, str]] = Counter()
        for end in self.ends.values():
            used.update({(end.host, resource): amount for resource, amount in end.amounts.items()})
        return used


class Decayed:
    """A fleet that was filled, and has then lost some of its work. `script` makes it again."""

    def __init__(self, session: Session, dice: Random, hosts: int) -> None:
        self.session = session
        self.dice = dice
        self.script: list[str] = []
        self.work: dict[str, Work] = {}
        self.fleet = random_fleet(dice, hosts, room=2)
        for source in self.fleet.sources:
            source.capacity *= 1 if source.host else hosts // 3
        for host in self.fleet.hosts:
            host.capacity['ram'] = dice.choice((8, 12, 16))
        self.hosts = {host.name: host for host in self.fleet.hosts}
        self.zones = {name: ZONES[number % len(ZONES)] for number, name in enumerate(self.hosts)}
        self.run(*self.fleet.script(), *(
            f"UPDATE sched_hosts SET attributes = attributes || {literal({'zone': zone})}, "
            f"tags = {literal(['ssd'] if dice.random() < 0.6 else [])} WHERE name = '{name}'"
            for name, zone in self.zones.items()))

        # Each group has few members, so that a large fleet has many groups.
        self.groups = [group._replace(name=f'{group.name}{number}')
                       for group in GROUPS for number in range(1 + hosts // 10)]
        self.run(*(f'INSERT INTO sched_placement_groups (name, policy, topology, strict) '
                   f'VALUES ({", ".join(map(literal, group))})' for group in self.groups))
        self.run(*(self.submit(f'j{number}') for number in range(hosts * 6)))
        share = dice.uniform(0.2, 0.6)
        self.run(*(f"SELECT sched_release('{job}')" for job in self.work if dice.random() < share))

    def run(self, *statements: str) -> None:
        self.script += statements
        self.session.run(';\n'.join(statements))

    def submit(self, job: str) -> str:
        """A statement that places a random job if it fits."""
        dice = self.dice
        request = random_request(dice, dice.randint(0, 1)) if dice.random() < 0.5 else Request({}, [])
        request.amounts |= {'cpu': dice.choice((1, 1, 2, 3, 5)), 'ram': dice.choice((1, 1, 2, 3, 6))}
        groups = dice.sample(self.groups, dice.choice((0, 0, 0, 1, 1, 2)))
        work = self.work[job] = Work(groups, is_precious=dice.random() < 0.15)
        options = request.options()
        arguments: dict[str, Any] = {
            'resources': amounts_text(request.amounts), 'count': dice.choice((1, 1, 1, 2)), 'mode': 'try',
            'placement_groups': [group.name for group in groups], 'options': options,
            'attributes': {'precious': work.is_precious}, 'provider': dice.choice(('default', 'pack', 'gpu'))}
        for chance, name, value in ((0.08, 'require_tags', ['ssd']), (0.05, 'condition', 'host.zone != "x"'),
                                    (0.02, 'hold', '1 day'), (0.2, 'duration', '1 day')):
            if dice.random() < chance:
                arguments[name] = value
        if dice.random() < 0.05:
            options['overrides'] = {'ssd': 'cpu=2'}
        return f"SELECT FROM sched_submit('{job}', {spelled(arguments)})"

    def domain(self, group: Group, host: str) -> str:
        return {None: host, 'zone': self.zones[host], 'rack': self.hosts[host].rack}[group.topology]

    def census(self, state: State, group: Group) -> Counter[str]:
        return Counter(self.domain(group, end.host) for instance, end in state.ends.items()
                       if group in self.work[instance.job].groups)

    def disorder(self, state: State, group: Group) -> int:
        """Falls as the group comes closer to its rule."""
        members = self.census(state, group).values()
        if group.policy == 'balanced':
            return sum(count * count for count in members)
        return sum(members) - (len(members) if group.policy == 'apart' else max(members, default=0))

    def overbooking(self, state: State) -> int:
        used = state.used()
        return sum(max(used[host.name, resource] - most, 0)
                   for host in self.fleet.hosts for resource, most in host.capacity.items())

    def unevenness(self, state: State) -> float:
        """The variance of the hosts' loads, by capacity, summed over the resources that have no pools."""
        used = state.used()
        total = 0.0
        pooled = {source.resource for source in self.fleet.sources if not source.host}
        for resource in sorted({resource for _, resource in used} - pooled):
            sizes = +Counter({host.name: host.capacity.get(resource, 0)
                              + sum(device.capacity for device in self.fleet.reached(host, resource))
                              for host in self.fleet.hosts})
            whole = max(sizes.total(), 1)
            mean = sum(used[host, resource] for host in sizes) / whole
            total += sum(size * (used[host, resource] / size - mean) ** 2
                         for host, size in sizes.items()) * len(sizes) / whole
        return total
