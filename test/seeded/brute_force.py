"""Small random jobs, gangs and drains get the answer that trying every assignment gives."""
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from random import Random

from support.oracle import Ledger, Want, together_groups, way_to_drain, way_to_start, worth
from support.scene import (Amounts, Group, Host, Job, Placement, Scene, random_job, random_residents,
                           random_scene)
from support.session import SEED, Outcome, Session, Tally, fresh_database

# The planner is exhaustive up to this size.
MOST_INSTANCES = 12
MOST_HOSTS = 8

# The oracle judges the groups.
AUDIT = "SELECT * FROM sched_check() WHERE problem <> 'group'"


class Case:
    """One transaction, which is rolled back. Its script repeats it in psql."""

    def __init__(self, session: Session, tally: Tally, name: str) -> None:
        self.session = session
        self.tally = tally
        self.dice = Random(f'{SEED} {name}')
        self.script: list[str] = []

    def run(self, statements: list[str]) -> None:
        self.script += statements
        self.session.run(';\n'.join(statements))

    def attempt(self, statement: str) -> Outcome:
        self.script.append(statement)
        return self.session.attempt(statement)


def fair_refusals(scene: Scene, residents: list[Placement], jobs: list[Job], least: int) -> set[str]:
    """The SQLSTATEs that are right for work that cannot start."""
    unlimited = replace(scene, quotas={})
    if scene.quotas and way_to_start(unlimited, residents, jobs, least):
        return {'SP003'}

    # Work that lacks both room and quota may be told either.
    ledger = Ledger(scene, residents)
    over_quota = any(left < sum(job.min_count * max(job.needs(host).cpu for host in scene.hosts)
                                for job in jobs if path in ledger.quotas_over(job))
                     for path, left in ledger.quota.items())

    # A disabled host may come back. That can also hurt, since its domain then counts for a balance.
    fits = []
    for states in product(*([True] if host.enabled else [False, True] for host in scene.hosts)):
        hosts = [replace(host, enabled=enabled, devices=[True] * len(host.devices))
                 for host, enabled in zip(scene.hosts, states)]
        fits.append(way_to_start(replace(unlimited, hosts=hosts), [], jobs, least))
    room = {'SP001'} if fits[0] or fits[-1] else {'SP001', 'SP002'} if any(fits) else {'SP002'}
    return room | {'SP003'} if over_quota else room


def judge_start(case: Case, kind: str, scene: Scene, jobs: list[Job]) -> str | None:
    """Submits one job or a gang, at once or through a cycle."""
    residents = scene.placements(case.session)
    gang = {'gang': 'gang', 'gang_size': len(jobs)} if len(jobs) > 1 else {}
    in_cycle = case.dice.random() < 0.3
    case.run([job.submit(mode='batch', **gang) for job in (jobs if in_cycle else jobs[:-1])])
    outcome = case.attempt('SELECT * FROM sched_run()' if in_cycle else jobs[-1].submit(**gang))
    after = scene.placements(case.session)
    placed = [placement for placement in after if placement.job in jobs]
    least = sum(job.min_count for job in jobs)
    case.tally.seen[f'{kind} {"placed" if placed else "pending" if in_cycle else outcome.state}'] += 1

    if [placement for placement in after if placement.job not in jobs] != residents:
        return 'other work has changed'
    if 0 < len(placed) < least:
        return f'only {len(placed)} instances were placed'
    ledger = Ledger(scene, residents)
    if problem := ledger.accept([(Want(placement.job), placement) for placement in placed]):
        return problem
    if any(len(ledger.occupied(group)) > 1 for group in together_groups(jobs)):
        return 'a together group is split'
    if better := way_to_start(scene, residents, jobs, max(least, len(placed) + 1)):
        return f'{len(placed)} were placed ({outcome.state}), but there is {better}'
    fair = {'ok'} if placed or in_cycle else fair_refusals(scene, residents, jobs, least)
    if outcome.state not in fair:
        return f'{outcome.state} ({outcome.message}) instead of {" or ".join(sorted(fair))}'
    return None


def small_job(case: Case) -> str | None:
    dice = case.dice
    scene = random_scene(dice, dice.randint(2, 6))
    case.run(scene.script() + random_residents(dice, scene, scene.hosts))
    job = random_job(dice, scene, 'job', dice.randint(2, 7))
    job.min_count = dice.choice((job.count, dice.randint(1, job.count)))
    return judge_start(case, 'job', scene, [job])


def small_gang(case: Case) -> str | None:
    dice = case.dice
    scene = random_scene(dice, dice.randint(2, 5))
    case.run(scene.script() + random_residents(dice, scene, scene.hosts))
    jobs = [random_job(dice, scene, f'job{index}', dice.choice((1, 1, 2, 3)))
            for index in range(dice.randint(2, 3))]
    return judge_start(case, 'gang', scene, jobs)


def full_job(case: Case) -> str | None:
    dice = case.dice
    scene = random_scene(dice, MOST_HOSTS)
    case.run(scene.script() + random_residents(dice, scene, scene.hosts))
    job = random_job(dice, scene, 'job', MOST_INSTANCES)
    job.min_count = dice.choice((1, MOST_INSTANCES))
    return judge_start(case, 'full job', scene, [job])


def tight_fit(dice: Random) -> Scene:
    """Jobs, and hosts cut to hold exactly them. Where the jobs are few, a cpu may be on the wrong host."""
    kinds = dice.choice((2, 3, 4, 6, 12))
    count = MOST_INSTANCES // kinds
    scene = Scene([Host(f'h{index}', 0, 0, attributes={'zone': 'x'}) for index in range(MOST_HOSTS)])
    scene.jobs = [Job(f'job{index}', Amounts(dice.randint(2, 9), dice.randint(1, 9)), count, count)
                  for index in range(kinds)]
    homes = scene.hosts + dice.choices(scene.hosts, k=MOST_INSTANCES - MOST_HOSTS)
    dice.shuffle(homes)
    for job, host in zip(scene.jobs * count, homes):
        host.cpu += job.amounts.cpu
        host.memory += job.amounts.memory
    if kinds <= 4 and dice.random() < 0.5:
        scene.hosts[0].cpu -= 1
        scene.hosts[1].cpu += 1
    return scene


def full_gang(case: Case) -> str | None:
    scene = tight_fit(case.dice)
    case.run(scene.script())
    return judge_start(case, 'full gang', scene, scene.jobs)


def judge_drain(case: Case, kind: str, scene: Scene, source: Host) -> str | None:
    before = scene.placements(case.session)
    lost = case.dice.random() < 0.5
    outcome = case.attempt(f"SELECT * FROM sched_drain('{source.name}', lost => {lost})")
    if outcome.state != 'ok':
        return f'{outcome.state} ({outcome.message})'
    source.enabled = False
    after = scene.placements(case.session)
    old = {(placement.job.name, placement.instance): placement for placement in before}
    old_ids = {placement.id for placement in before}
    new = {(placement.job.name, placement.instance): placement
           for placement in after if placement.id not in old_ids}
    evicted = {key for key, placement in old.items() if placement.host is source}
    gone = evicted if lost else set()
    case.tally.seen[f'{kind} {"complete" if evicted <= new.keys() else "incomplete"}'] += 1
    case.tally.seen['moves from other hosts'] += bool(new.keys() - evicted)

    reported = sorted((row['job'], row['instance'], row['to_host'], bool(row['to_host'] or row['reason']))
                      for row in outcome.rows)
    if reported != sorted((*key, new[key].host.name if key in new else None, True)
                          for key in evicted | new.keys()):
        return f'the rows disagree with the placements: {outcome.rows}'
    kept = [placement._replace(state='leaving' if key in new else 'active')
            for key, placement in old.items() if key not in gone]
    if ([placement for placement in after if placement.id in old_ids] != kept
            or any(new[key].state != ('active' if key in gone else 'arriving') for key in new)):
        return 'the ends of the moves are wrong'
    if problem := Ledger(scene, kept).accept([(Want(new[key].job, old_end=None if key in gone else old[key]),
                                               new[key]) for key in new]):
        return problem

    followers = set()
    for group in together_groups([old[key].job for key in evicted]):
        members = {key for key in old if group in old[key].job.groups}
        domains = {group.domain(new[key].host) for key in members if key in new}
        if domains - {group.domain(source)}:
            if len(domains) > 1 or not members <= new.keys():
                return f'{group.name} is split'
            followers |= members
    if new.keys() - evicted - followers:
        return 'work on another host was moved for no reason'

    score = sum(worth(new[key].job) for key in new if key in evicted)
    if better := way_to_drain(scene, before, source, lost, score):
        moved = ' '.join(f'{end.job.name}@{end.host.name}' for end in new.values())
        return f'moved {moved}, but there is {better}'
    return None


def small_drain(case: Case) -> str | None:
    """Keeps to what the manual says plainly: a balance is by host, and is not mixed with `together`."""
    dice = case.dice
    scene = random_scene(dice, dice.randint(3, 6))
    source, neighbour = scene.hosts[:2]
    source.cpu, source.memory, source.enabled = 20, 20, True
    for index, group in enumerate(scene.groups):
        if group.policy == 'together' and index > 0:
            group.policy = 'apart'
        if group.policy == 'balanced':
            group.policy = 'apart' if scene.groups[0].policy == 'together' else 'balanced'
            group.topology = None
        group.name = f'{group.policy}{index}'

    # The work is placed while the rest of the fleet is out of service.
    later = [host.name for host in scene.hosts[1:] if host.enabled]
    if neighbour.enabled and dice.random() < 0.5:
        later.remove(neighbour.name)
        neighbour.attributes = dict(source.attributes)
    switch = f"UPDATE sched_hosts SET enabled = NOT enabled WHERE name = ANY ('{{{','.join(later)}}}')"
    jobs = [random_job(dice, scene, f'job{index}', dice.choice((1, 1, 2)))
            for index in range(dice.randint(2, 4))]
    for job in jobs:
        job.priority = dice.choice((0, 0, 1, 2))
        job.provider = None
    case.run(scene.script() + [switch] + [job.submit(mode='try') for job in jobs] + [switch]
             + random_residents(dice, scene, scene.hosts[1:]))
    return judge_drain(case, 'drain', scene, source)


def crowded_drain(case: Case) -> str | None:
    """A `together` group all but fills the two hosts of its zone."""
    dice = case.dice
    scene = random_scene(dice, dice.randint(4, 7))
    near = Group('near', 'together', 'zone')
    scene.groups = [near] + [group for group in scene.groups if group.policy == 'apart']
    for index, host in enumerate(scene.hosts):
        host.attributes['zone'] = 'x' if index < 2 else dice.choice('yz')
        host.enabled = index < 2
    jobs = [random_job(dice, scene, f'job{index}', dice.choice((1, 1, 2))) for index in range(4)]
    for job in jobs:
        job.priority = dice.choice((0, 0, 1))
    case.run(scene.script() + [job.submit(mode='try') for job in jobs]
             + ['UPDATE sched_hosts SET enabled = true'])
    for host in scene.hosts:
        host.enabled = True
    return judge_drain(case, 'drain', scene, scene.hosts[0])


def full_drain(case: Case) -> str | None:
    scene = tight_fit(case.dice)
    source = Host('source', 200, 200, attributes={'zone': 'x'})
    for job in scene.jobs:
        job.priority = case.dice.randrange(2)
    case.run(Scene([source]).script() + [job.submit() for job in scene.jobs] + scene.script())
    scene.hosts.append(source)
    return judge_drain(case, 'full drain', scene, source)


CASES: dict[Callable[[Case], str | None], int] = {
    small_job: 700, small_gang: 900, small_drain: 600, crowded_drain: 200,
    full_job: 30, full_gang: 100, full_drain: 50}


def main() -> None:
    tally = Tally()
    with fresh_database('brute_force') as session:
        for judge, count in CASES.items():
            for number in range(count):
                name = f'{judge.__name__} {number}'
                case = Case(session, tally, name)
                session.run('VACUUM; BEGIN' if number % 200 == 199 else 'BEGIN')
                if problem := judge(case) or ' '.join(session.run(AUDIT)):
                    tally.fail(f'{name}: {problem}', ';\n'.join(case.script) + ';')
                session.run('ROLLBACK')
    tally.finish({f'{kind} {end}': 10 for kind in ('job', 'gang')
                  for end in ('placed', 'pending', 'SP001', 'SP002', 'SP003')}
                 | {'drain complete': 100, 'drain incomplete': 100, 'moves from other hosts': 3,
                    'full job placed': 10, 'full gang placed': 10, 'full drain complete': 5})


if __name__ == '__main__':
    main()
