"""On small fleets, "fit" and "repair" find a plan whenever some sequence of up to three moves will do.

Brute force tries every sequence, by the manual's rules. Each plan is then carried out wave by wave, and the
database says whether it has reached its goal.
"""
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from random import Random
from typing import Any

from support.oracle import Ledger, Want, domain_choices, together_groups
from support.scene import Amounts, Group, Host, Job, Placement, Scene, insert
from support.session import SCALE, SEED, Session, Tally, fresh_database, literal

MOST_MOVES = 3
CASES = int(20 * SCALE)  # for each goal and each number of moves, and as many that have no way
POLICIES = ('apart', 'together', 'balanced')
FEATURES = (*POLICIES, 'devices', 'pools', 'tags')

Residents = tuple[Placement, ...]


@dataclass(eq=False)
class PoweredJob(Job):
    power: int = 0

    def request(self) -> dict[str, Any]:
        power = f', power={self.power}' if self.power else ''
        return super().request() | {'resources': self.amounts.text() + power}


@dataclass
class Fleet(Scene):
    power: dict[str, int] = field(default_factory=dict)  # each rack's pool
    features: list[str] = field(default_factory=list)

    def script(self) -> list[str]:
        pools: list[tuple[object, ...]] = [(rack, 'power', capacity, 'rack', rack)
                                           for rack, capacity in self.power.items()]
        table = 'sched_pools (name, resource, capacity, topology, domain)'
        return super().script() + ([insert(table, pools)] if pools else [])


def power_of(job: Job) -> int:
    return job.power if isinstance(job, PoweredJob) else 0


def is_misfit(placement: Placement) -> bool:
    return not (placement.host.enabled and placement.job.allows(placement.host))


class Books(Ledger):
    """With the pools, and the rules for a move."""

    def __init__(self, fleet: Fleet, residents: Residents) -> None:
        self.power = Counter(fleet.power)
        self.residents = list(residents)
        super().__init__(fleet, self.residents)

    def put(self, index: int, placement: Placement) -> None:
        for each, sign in (self.residents[index], -1), (placement, 1):
            self.charge(Want(each.job), each.host, each.devices, sign)
        self.residents[index] = placement

    def charge(self, want: Want, host: Host, devices: tuple[int, ...], sign: int) -> None:
        super().charge(want, host, devices, sign)
        self.power[host.attributes['rack']] -= sign * power_of(want.job)

    def objection(self, want: Want, host: Host) -> str | None:
        is_short = power_of(want.job) > max(self.power[host.attributes['rack']], 0)
        return 'pools' if is_short else super().objection(want, host)

    def fullest_devices(self, job: Job, host: Host) -> tuple[int, ...] | None:
        """Those that a claim takes."""
        choices = self.device_choices(job, host)
        use = self.device_use[host]
        return max(choices, key=lambda devices: [use[device] for device in devices]) if choices else None

    def group_allows(self, group: Group, mover: Placement, host: Host) -> bool:
        origin, target = group.domain(mover.host), group.domain(host)
        others = self.members[group] - Counter([origin])
        if origin == target or group.policy == 'apart':
            return True
        if group.policy == 'together':
            return not others or others[target] > 0
        counted = {group.domain(other) for other in self.scene.hosts
                   if other.enabled and mover.job.allows(other)}
        rest = sorted(others[domain] for domain in counted - {origin})
        has_company = len(rest) > 1 and rest[0] <= others[origin]
        if origin in counted and not has_company and rest[-1] - others[origin] > group.limit:
            return False
        return all(others[target] + 1 - others[domain] <= group.limit for domain in counted - {target})

    def moves(self, mover: Placement, hosts: list[Host]) -> Iterator[Placement]:
        want = Want(mover.job, old_end=mover)
        for host in hosts:
            if (host is not mover.host and not self.objection(want, host)
                    and (devices := self.fullest_devices(mover.job, host)) is not None
                    and all(self.group_allows(group, mover, host) for group in mover.job.groups)):
                yield mover._replace(host=host, devices=devices, state='moved')

    def can_start(self, jobs: list[Job]) -> bool:
        if any(sum(max(cpu, 0) // job.amounts.cpu for cpu in self.cpu.values()) < job.count for job in jobs):
            return False
        wants = [Want(job) for job in jobs for _ in range(job.count)]
        return any(all(self.occupied(group) <= {domain} for group, domain in domains.items())
                   and self.find(wants, domains, len(wants) - 1)
                   for domains in domain_choices(self.scene, together_groups(jobs)))

    def group_holds(self, group: Group) -> bool:
        members = self.members[group]
        if group.policy == 'apart':
            return max(members.values(), default=0) <= group.limit
        if group.policy == 'together':
            return len(self.occupied(group)) <= 1
        counts = [members[group.domain(host)] for host in self.scene.hosts if host.enabled]
        return max(counts) - min(counts) <= group.limit

    def is_sound(self) -> bool:
        return (min(*self.cpu.values(), *self.memory.values(), *self.power.values()) >= 0
                and not any(map(is_misfit, self.residents))
                and all(map(self.group_holds, self.scene.groups)))


def reaches(books: Books, goal: Callable[[Books], bool], moves: int, hosts: list[Host],
            seen: set[Residents]) -> bool:
    """Whether exactly so many more moves reach the goal. Only those hosts take work."""
    if moves == 0:
        return goal(books)
    for index, mover in enumerate(books.residents):
        for moved in list(books.moves(mover, hosts)) if mover.state != 'moved' else []:
            state = (*books.residents[:index], moved, *books.residents[index + 1:])
            if state in seen:
                continue
            seen.add(state)
            books.put(index, moved)
            found = reaches(books, goal, moves - 1, hosts, seen)
            books.put(index, mover)
            if found:
                return True
    return False


def draw_fleet(dice: Random) -> Fleet:
    features = [feature for feature in FEATURES if dice.random() < 0.35]
    fleet = Fleet([], features=features)
    for index in range(dice.randint(3, 5)):
        fleet.hosts.append(Host(f'h{index}', dice.randint(5, 9), dice.randint(6, 10),
                                tags=['ssd'] if dice.random() < 0.6 else [],
                                attributes={'zone': 'x', 'rack': 'rst'[index % dice.randint(2, 3)]},
                                devices=[True] * dice.randint(1, 2) if 'devices' in features else []))
    for policy in (feature for feature in features if feature in POLICIES):
        topology = 'rack' if policy == 'together' or dice.random() < 0.5 else None
        fleet.groups.append(Group(policy, policy, topology))
    if 'pools' in features:
        fleet.power = {host.attributes['rack']: dice.randint(4, 8) for host in fleet.hosts}
    return fleet


def draw_job(dice: Random, fleet: Fleet, name: str, sizes: tuple[int, ...]) -> PoweredJob:
    gpu = dice.choice((0, 0, 3, 4, 6, 10)) if 'devices' in fleet.features else 0
    job = PoweredJob(name, Amounts(dice.choice(sizes), dice.randint(1, max(sizes) - 1), gpu),
                     groups=[group for group in fleet.groups if dice.random() < 0.4],
                     require_tags=['ssd'] if 'tags' in fleet.features and dice.random() < 0.35 else [],
                     power=dice.choice((0, *sizes[:3])) if fleet.power else 0)
    fleet.jobs.append(job)
    return job


def draw_residents(dice: Random, fleet: Fleet, sloppiness: float) -> Residents:
    """Some are put where a rule would keep them out, though never on a device that is full."""
    residents: Residents = ()
    for index in range(len(fleet.hosts) * 3):
        job = draw_job(dice, fleet, f'r{index}', (1, 1, 2, 2, 3, 4))
        host = dice.choice(fleet.hosts)
        books = Books(fleet, residents)
        devices = books.fullest_devices(job, host)
        placement = Placement(job, 1, host, devices or (), job.amounts, 'active', index)
        keeps_rules = not books.objection(Want(job), host) and all(
            Books(fleet, (*residents, placement)).group_holds(group) for group in job.groups)
        if devices is not None and (keeps_rules or dice.random() < sloppiness):
            residents += (placement,)
    return residents


def draw_pending(dice: Random, fleet: Fleet) -> list[Job]:
    """One job, or a gang of two."""
    if dice.random() < 0.5:
        return [draw_job(dice, fleet, 'big', (5, 6, 7, 8))]
    names = ('big', 'mate')[:dice.randint(1, 2)]
    jobs: list[Job] = [draw_job(dice, fleet, name, (3, 4, 5)) for name in names]
    jobs[0].count = jobs[0].min_count = dice.randint(1, 3)
    return jobs


@dataclass
class Case:
    goal: str
    fleet: Fleet
    residents: Residents
    pending: list[Job]

    def fewest_moves(self, reserved: list[str]) -> int | None:
        hosts = [host for host in self.fleet.hosts if host.name not in reserved]
        goal = (lambda books: books.can_start(self.pending)) if self.pending else Books.is_sound
        books = Books(self.fleet, self.residents)
        return next((moves for moves in range(MOST_MOVES + 1) if reaches(books, goal, moves, hosts, set())),
                    None)

    def is_plausible(self) -> bool:
        """Most draws have no way, which takes brute force the longest to find out."""
        books = Books(self.fleet, self.residents)
        hosts = [host for host in self.fleet.hosts if host.enabled]
        if not self.pending:
            roomy = {host for host in hosts if min(books.cpu[host], books.memory[host]) >= 0}
            return sum(map(is_misfit, self.residents)) + len(hosts) - len(roomy) <= MOST_MOVES
        need = sum(job.amounts.cpu * job.count for job in self.pending)
        return (need < sum(books.cpu[host] for host in hosts)
                and Books(self.fleet, ()).can_start(self.pending))

    def script(self) -> list[str]:
        gang = {'gang': 'gang', 'gang_size': 2} if len(self.pending) > 1 else {}
        return [*self.fleet.script(),
                *(each.job.submit(hosts=[each.host.name], force='true') for each in self.residents),
                *(job.submit(mode='batch', **gang) for job in self.pending)]


def draw_case(dice: Random, goal: str) -> Case:
    fleet = draw_fleet(dice)
    residents = draw_residents(dice, fleet, 0.15 if goal == 'repair' else 0.02)
    if dice.random() < (0.4 if goal == 'repair' else 0.1):
        dice.choice(fleet.hosts).enabled = False
    return Case(goal, fleet, residents, draw_pending(dice, fleet) if goal == 'fit' else [])


def carry_out(session: Session, plan: list[dict[str, Any]]) -> str | None:
    """Returns the first refusal."""
    for _, rows in groupby(plan, key=lambda row: int(row['wave'])):
        wave = list(rows)
        for row in wave:
            moved = session.attempt(f"SELECT * FROM sched_move('{row['job']}', host => '{row['to_host']}')")
            if moved.state != 'ok':
                return moved.message
        session.run(';'.join(f"SELECT FROM sched_confirm('{row['job']}')" for row in wave))
    return None


def breaches(session: Session, fleet: Fleet) -> list[str]:
    misfits = [f'misfit {each.job.name}' for each in fleet.placements(session) if is_misfit(each)]
    return misfits + session.run("SELECT problem || ' ' || object FROM sched_check()")


def has_started(session: Session, case: Case) -> bool:
    session.run('SELECT FROM sched_run()')
    placed = session.run("SELECT count(*) FROM sched_placements WHERE job IN ('big', 'mate')")
    return int(placed[0]) == sum(job.count for job in case.pending)


def judge(session: Session, case: Case, fewest: int | None, max_moves: int) -> str | None:
    """What is wrong with the plan."""
    before = breaches(session, case.fleet)
    job = literal('big' if case.pending else None)
    planned = session.attempt(f"SELECT * FROM sched_rebalance('{case.goal}', {max_moves}, job => {job})")
    plan = planned.rows
    if refusal := planned.message or carry_out(session, plan):
        return refusal
    after = breaches(session, case.fleet)
    if len(plan) > max_moves or len({row['job'] for row in plan}) < len(plan):
        return f'{plan} has too many moves'
    if new := [breach for breach in after if breach not in before and breach != 'group balanced']:
        return f'{plan} brings about {new}'
    if case.goal == 'repair':
        return f'{plan} leaves {after}, which {fewest} moves mend' if fewest and after else None
    if fewest and not 0 < len(plan) <= fewest:
        return f'{plan} is the plan, where {fewest} moves will do'
    return f'{plan} does not start the job' if plan and not has_started(session, case) else None


def play(session: Session, dice: Random, case: Case, fewest: int | None, tally: Tally) -> None:
    script = case.script()
    session.run('BEGIN;' + ';'.join(script))

    # Brute force keeps off reserved hosts altogether, and knows no reserved pools.
    if case.pending and not case.fleet.power and dice.random() < 0.5:
        script.append('SELECT FROM sched_run()')
        reserved = session.run(f'{script[-1]}; SELECT host FROM sched_reservations')
        fewest = case.fewest_moves(reserved)
        tally.seen['reserved'] += bool(reserved and fewest)
    if problem := judge(session, case, fewest, dice.choice((fewest or MOST_MOVES, 50))):
        tally.fail(f'{case.goal}: {problem}', ';\n'.join(script) + ';')
    session.run('ROLLBACK')


def main() -> None:
    tally = Tally()
    with fresh_database('few_moves') as session:
        for goal in 'fit', 'repair':
            kind = {fewest: f"{goal} in {fewest or 'more'}" for fewest in (1, 2, 3, None)}
            dice = Random(f'{SEED} {goal}')
            while any(tally.seen[name] < CASES for name in kind.values()):
                case = draw_case(dice, goal)
                fewest = case.fewest_moves([]) if case.is_plausible() else 0
                if fewest != 0 and tally.seen[kind[fewest]] < CASES:
                    tally.seen[kind[fewest]] += 1
                    tally.seen.update(case.fleet.features if fewest and fewest > 1 else [])
                    play(session, dice, case, fewest, tally)
    tally.finish({name: CASES // 4 for name in (*FEATURES, 'reserved')})


if __name__ == '__main__':
    main()
