"""Small fleets with devices and pools, requests with parts, and every way to serve the one from the other."""
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, product
from random import Random
from typing import Any, NamedTuple

from support.session import Session, literal

Amounts = dict[str, int]
TAGS = ('fast', 'safe')


def amounts_text(amounts: Amounts) -> str:
    return ', '.join(f'{resource}={amount}' for resource, amount in amounts.items())


@dataclass(eq=False)
class Source:
    """A device if it has a host, and otherwise a pool."""
    name: str
    resource: str
    capacity: int
    host: str | None = None
    rack: str | None = None
    tags: list[str] = field(default_factory=list)
    attributes: dict[str, int] = field(default_factory=dict)
    enabled: bool = True
    sticky: bool = False

    def script(self) -> list[str]:
        def insert(table: str, **row: object) -> str:
            return f'INSERT INTO {table} ({", ".join(row)}) VALUES ({", ".join(map(literal, row.values()))})'

        size = {'name': self.name, 'resource': self.resource, 'capacity': self.capacity}
        traits = {'tags': self.tags, 'attributes': self.attributes}
        if self.host is None:
            return [insert('sched_pools', **size, **traits, topology=self.rack and 'rack', domain=self.rack,
                           sticky=self.sticky)]
        return [insert('sched_devices', **size, host=self.host),
                insert('sched_device_traits', **traits, host=self.host, device=self.name)]

    def switch(self) -> str:
        self.enabled = not self.enabled
        table, where = ('sched_devices', f" AND host = '{self.host}'") if self.host else ('sched_pools', '')
        return f"UPDATE {table} SET enabled = {self.enabled} WHERE name = '{self.name}'{where}"


@dataclass(eq=False)
class Host:
    name: str
    rack: str
    capacity: Amounts


@dataclass
class Fleet:
    hosts: list[Host]
    sources: list[Source]

    def script(self) -> list[str]:
        rows = ', '.join(f"('{host.name}', '{amounts_text(host.capacity)}', {literal({'rack': host.rack})})"
                         for host in self.hosts)
        return ([f'INSERT INTO sched_hosts (name, capacity, attributes) VALUES {rows}']
                + [line for source in self.sources for line in source.script()])

    def reached(self, host: Host, resource: str) -> list[Source]:
        return [source for source in self.sources if source.resource == resource
                and (source.host == host.name if source.host else source.rack in (None, host.rack))]


@dataclass(eq=False)
class Part:
    amounts: Amounts
    keys: dict[str, Any] = field(default_factory=dict)

    def allows(self, source: Source) -> bool:
        keys = self.keys
        return (set(keys.get('require_tags', ())) <= set(source.tags)
                and not set(keys.get('exclude_tags', ())) & set(source.tags)
                and source.name in keys.get('names', [source.name])
                and ('condition' not in keys or source.attributes.get('numa') == 1)
                and ('align' not in keys or 'numa' in source.attributes))


@dataclass
class Request:
    amounts: Amounts
    parts: list[Part]

    def numbered(self) -> list[Part]:
        """Part 0, and then each copy."""
        return [Part(self.amounts)] + [part for part in self.parts for _ in range(part.keys.get('count', 1))]

    def total(self) -> Counter[str]:
        return sum((Counter(part.amounts) for part in self.numbered()), Counter())

    def options(self) -> dict[str, Any]:
        parts = [{'resources': amounts_text(part.amounts)} | part.keys for part in self.parts]
        return {'parts': parts} if parts else {}

    def arguments(self) -> str:
        return f"'{amounts_text(self.amounts)}', options => {literal(self.options())}"


class Placement(NamedTuple):
    """`taken` has the sources of each resource of each part."""
    job: str
    instance: int
    state: str
    host: Host
    total: Amounts
    taken: dict[tuple[int, str], list[Source]]


PLACEMENTS = '''
SELECT json_build_array(job, instance, state, host, resources::jsonb,
    ARRAY(SELECT json_build_array(part, resource, device, pool) FROM sched_parts WHERE placement = id
          ORDER BY part, resource, device))
FROM sched_placements ORDER BY id'''


def placements(session: Session, fleet: Fleet) -> list[Placement]:
    hosts = {host.name: host for host in fleet.hosts}
    sources = {(source.host, source.name): source for source in fleet.sources}
    found = []
    for job, instance, state, host, total, shares in map(json.loads, session.run(PLACEMENTS)):
        taken: dict[tuple[int, str], list[Source]] = {}
        for part, resource, device, pool in shares:
            if device or pool:
                source = sources[host, device] if device else sources[None, pool]
                taken.setdefault((part, resource), []).append(source)
        found.append(Placement(job, instance, state, hosts[host], total, taken))
    return found


# What is in use: of a source, or of a resource on a host.
Use = Counter[Source | tuple[Host, str]]


def charge(sources: list[Source], amount: int) -> Use:
    """Several devices are each taken whole."""
    return Counter({source: amount if len(sources) == 1 else source.capacity for source in sources})


def ways_to_serve(fleet: Fleet, host: Host, part: Part, resource: str, use: Use) -> list[list[Source]]:
    amount = part.amounts[resource]
    reached = fleet.reached(host, resource)
    if not reached:
        return [[]] if resource in host.capacity else []
    allowed = [source for source in reached if source.enabled and part.allows(source)]
    ways = [[source] for source in allowed if use[source] + amount <= source.capacity]
    devices = [source for source in allowed if source.host]
    if all(amount > device.capacity for device in devices):
        idle = [device for device in devices if not use[device]]
        ways += [list(chosen) for count in range(2, len(idle) + 1) for chosen in combinations(idle, count)
                 if 0 <= sum(device.capacity for device in chosen) - amount < min(d.capacity for d in chosen)]
    return ways


def assignments(fleet: Fleet, host: Host, request: Request, use: Use,
                only: Placement | None = None) -> Iterator[Use]:
    """The use after each way to put one instance on the host; with `only`, after that placement's way."""
    parts = request.numbered()

    def extend(number: int, use: Use, siblings: set[Source]) -> Iterator[Use]:
        if number == len(parts):
            yield use
            return
        part = parts[number]
        if part is not parts[number - 1] or not part.keys.get('distinct'):
            siblings = set()
        for ways in product(*(ways_to_serve(fleet, host, part, resource, use) for resource in part.amounts)):
            chosen = {source for way in ways for source in way}
            if only and any(set(way) != set(only.taken.get((number, resource), ()))
                            for resource, way in zip(part.amounts, ways)):
                continue
            if chosen & siblings or 'align' in part.keys and len({s.attributes['numa'] for s in chosen}) > 1:
                continue
            after = sum(map(charge, ways, part.amounts.values()), use)
            yield from extend(number + 1, after, siblings | chosen)

    plain: Use = Counter({(host, resource): amount for resource, amount in request.total().items()
                          if resource in host.capacity})
    if all(use[host, resource] + plain[host, resource] <= most for resource, most in host.capacity.items()):
        yield from extend(0, use + plain, set())


def random_fleet(dice: Random, hosts: int, room: int = 1) -> Fleet:
    """Disks are devices or pools, gpus and nics devices, addresses pools, and watts pools or a host's own."""
    def source(name: str, resource: str, capacity: int, **where: Any) -> Source:
        return Source(name, resource, capacity, tags=[tag for tag in TAGS if dice.random() < 0.6],
                      attributes={'numa': dice.randrange(2)} if dice.random() < 0.9 else {}, **where)

    fleet = Fleet([Host(f'h{number}', dice.choice('ab'), {'cpu': dice.randint(3, 8) * room})
                   for number in range(hosts)], [])
    for host in fleet.hosts:
        if dice.random() < 0.4:
            host.capacity['watts'] = dice.randint(3, 9) * room
        for resource, sizes, counts in (('disk', range(4, 11), (0, 2, 2, 3, 3)),
                                        ('gpu', [2], (0, 2, 3, 4, 4)), ('nic', [2], (1, 2))):
            fleet.sources += [source(f'{resource}{number}', resource, dice.choice(sizes), host=host.name)
                              for number in range(dice.choice(counts))]
    for resource, sizes, counts in (('disk', range(4, 15), (0, 1, 2)), ('ip', range(1, 4), (1, 2, 3)),
                                    ('watts', range(4, 14), (1, 2))):
        fleet.sources += [source(f'{resource}-pool{number}', resource, dice.choice(sizes) * room,
                                 rack=dice.choice((None, 'a', 'b')),
                                 sticky=resource != 'watts' and dice.random() < 0.6)
                          for number in range(dice.choice(counts))]
    return fleet


def random_part(dice: Random) -> Part:
    part = Part(dice.choice([{'disk': dice.randint(1, 7)}] * 5 + [
        {'disk': dice.randint(8, 14)}, {'ip': 1}, {'ip': 1, 'disk': 2}, {'gpu': dice.choice((1, 2, 3, 4))},
        {'gpu': dice.choice((1, 2, 4)), 'nic': 1}]))
    if 'gpu' in part.amounts and dice.random() < 0.7:
        part.keys['align'] = 'numa'
    for key, chance in (('require_tags', 0.25), ('exclude_tags', 0.08), ('prefer_tags', 0.15),
                        ('avoid_tags', 0.1)):
        if dice.random() < chance:
            part.keys[key] = [dice.choice(TAGS)]
            break
    if dice.random() < 0.08:
        part.keys['condition'] = 'device.numa == 1'
    if dice.random() < 0.25:
        part.keys |= {'count': 2, 'distinct': dice.random() < 0.6}
    return part


def random_request(dice: Random, parts: int) -> Request:
    amounts = {'cpu': 1}
    for resource, most, chance in (('watts', 4, 0.3), ('disk', 5, 0.2), ('ip', 1, 0.1), ('gpu', 2, 0.1)):
        if dice.random() < chance:
            amounts[resource] = dice.randint(1, most)
    return Request(amounts, [random_part(dice) for _ in range(parts)])
