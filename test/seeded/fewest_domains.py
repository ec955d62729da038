"""Soft "together" groups use the fewest domains, in the order given, by brute force."""
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from random import Random

from support.session import SEED, Session, Tally, fresh_database, literal

CASES = 400
WAYS = ('submit', 'listed', 'cycle', 'offers', 'gang', 'batch gang', 'elastic gang', 'elastic batch gang',
        'grow', 'drain', 'lost')
tally = Tally()


@dataclass(frozen=True)
class Host:
    name: str
    cpu: int
    zone: int
    block: int
    rack: int

    def domain(self, topology: str | None) -> object:
        return getattr(self, topology or 'name')


@dataclass
class Case:
    hosts: list[Host]
    topologies: list[str | None]
    in_one_zone: bool
    sizes: list[int]  # of the instances to place
    members: list[Host]  # where others are already

    def cost(self, hosts: list[Host]) -> list[int]:
        return [len({host.domain(topology) for host in hosts + self.members}) for topology in self.topologies]

    def solutions(self) -> Iterator[list[Host]]:
        for count in range(1, len(self.hosts) + 1):
            for chosen in combinations(self.hosts, count):
                room = [host.cpu - self.members.count(host) * self.sizes[0] for host in chosen]
                zones = {host.zone for host in [*chosen, *self.members]}
                if (len(zones) == 1 or not self.in_one_zone) and holds(room, self.sizes):
                    yield list(chosen)


def holds(room: list[int], sizes: list[int]) -> bool:
    if len(set(sizes)) == 1:
        return sum(free // sizes[0] for free in room) >= len(sizes)
    return any(free >= sizes[0] and holds(room[:at] + [free - sizes[0]] + room[at + 1:], sizes[1:])
               for at, free in enumerate(room) if free not in room[:at]) and sum(room) >= sum(sizes)


def random_case(dice: Random, way: str) -> Case:
    is_nested = dice.random() < 0.7
    hosts = []
    for number in range(dice.randint(4, 8)):
        block = dice.randrange(4)
        rack = 2 * block + dice.randrange(2) if is_nested else dice.randrange(4)
        hosts.append(Host(f'h{number}', dice.randint(1, 8), block % 2, block, rack))
    topologies: list[str | None] = dice.sample(['block', 'rack', None], dice.randint(1, 3))
    count = dice.randint(2, 8)
    is_mixed = way in ('gang', 'batch gang')
    sizes = [dice.randint(1, 4) for _ in range(count)] if is_mixed else [dice.randint(1, 3)] * count
    return Case(hosts, topologies, way != 'listed' and dice.random() < 0.25, sizes, [])


def submit(case: Case, job: str, size: int, rest: str) -> str:
    groups: list[dict[str, object]] = [{'policy': 'together', 'topology': topology, 'strict': False}
                                       for topology in case.topologies]
    groups += [{'policy': 'together', 'topology': 'zone'}] * case.in_one_zone
    options = literal({'groups': groups})
    return f"SELECT FROM sched_submit('{job}', 'cpu={size}', options => {options}, {rest})"


def statements(case: Case, way: str, dice: Random) -> list[str]:
    """All but the last must succeed. Those that place members beforehand note them in the case."""
    size, count = case.sizes[0], len(case.sizes)
    if way == 'submit':
        return [submit(case, 'job', size, f'count => {count}')]
    if way == 'listed':
        names = [f'by-{topology}' for topology in case.topologies]
        rows = ', '.join(f"('{name}', 'together', {literal(topology)}, false)"
                         for name, topology in zip(names, case.topologies))
        return [f'INSERT INTO sched_placement_groups VALUES {rows}',
                f"SELECT FROM sched_submit('job', 'cpu={size}', count => {count},"
                f" placement_groups => {literal(names)})"]
    if way in ('cycle', 'offers'):
        policy = 'score' if way == 'cycle' else dice.choice(('first-fit', 'bin-packing'))
        return [submit(case, 'job', size, f"count => {count}, mode => 'batch'"),
                f"SELECT FROM sched_run(policy => '{policy}')"]
    mode, cycles = ('batch', ['SELECT FROM sched_run()']) if 'batch' in way else ('now', [])
    if way in ('gang', 'batch gang'):
        return [submit(case, f'job{number}', each, f"gang => 'gang', gang_size => {count}, mode => '{mode}'")
                for number, each in enumerate(case.sizes)] + cycles
    if 'elastic' in way:
        return [submit(case, f'job{number}', size, f"count => {most}, min_count => 1, mode => '{mode}',"
                       " gang => 'gang', gang_size => 2")
                for number, most in enumerate((count // 2, count - count // 2))] + cycles
    if way == 'grow':
        return [submit(case, 'job', size, "count => 1, mode => 'try'"),
                f"SELECT FROM sched_resize('job', count => {count + 1})"]
    return ["""INSERT INTO sched_hosts (name, capacity, attributes)
               VALUES ('old', 'cpu=99', '{"zone": 9, "block": 9, "rack": 9}')""",
            "UPDATE sched_hosts SET enabled = name = 'old'",
            submit(case, 'job', size, f'count => {count}'),
            'UPDATE sched_hosts SET enabled = true',
            f"SELECT FROM sched_drain('old', lost => {way == 'lost'})"]


def hosts_in_use(session: Session, case: Case) -> list[Host]:
    names = session.run('SELECT host FROM sched_placements')
    return [host for name, host in product(names, case.hosts) if host.name == name]


def check(session: Session, dice: Random, way: str) -> None:
    case = random_case(dice, way)
    rows = ', '.join(f"('{host.name}', 'cpu={host.cpu}', {literal(vars(host))})" for host in case.hosts)
    script = [f'INSERT INTO sched_hosts (name, capacity, attributes) VALUES {rows}',
              *statements(case, way, dice)]
    session.run(';\n'.join(['BEGIN', *script[:-1]]))
    case.members = hosts_in_use(session, case)
    outcome = session.attempt(script[-1])
    used = hosts_in_use(session, case)
    findings = session.run('SELECT * FROM sched_check(); ROLLBACK')
    fewest = min(map(case.cost, case.solutions()), default=None)
    if fewest is None:
        tally.seen['no room'] += 1
    elif len(used) != len(case.sizes) + len(case.members) or case.cost(used) != fewest or findings:
        tally.fail(f'{way}: {len(used)} instances in {case.cost(used)} domains, and {fewest} would do'
                   f' {outcome.message} {findings}', ';\n'.join(script))
    else:
        tally.seen[way] += 1
        tally.seen['several domains' if fewest[0] > 1 else 'one domain'] += 1


with fresh_database('fewest_domains') as backend:
    for number in range(CASES):
        check(backend, Random(f'{SEED} {number}'), WAYS[number % len(WAYS)])
tally.finish({'one domain': 50, 'several domains': 50} | dict.fromkeys(WAYS, 15))
