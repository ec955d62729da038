"""A job or gang that finds a small fleet full evicts what trying every set of victims says it should.

Every plan must be sound and irredundant. For one instance, a plan must be found if there is one, and be the
best. SCHEDPG_SCALE multiplies the number of cases.
"""
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random

from support.eviction import Contest, Victims
from support.oracle import Ledger, Want, together_groups
from support.scene import Job, Placement, Scene, random_job, random_scene
from support.session import SCALE, SEED, Session, Tally, fresh_database
from support.tree import Tree, random_tree

CASES = 800
MOST_RESIDENTS = 10  # instances

SETTINGS = "SET schedpg.preemption = on; SET schedpg.preemption_delay = '30s'"

DROP_PENDING = '''SELECT sched_release(name) FROM sched_jobs WHERE state = 'pending';
SELECT sched_resize(name, count => placed) FROM sched_jobs WHERE placed < count'''

# The oracle judges the groups.
AUDIT = "SELECT * FROM sched_check() WHERE problem <> 'group'"


@dataclass
class Case:
    """One transaction, which is rolled back. Its script repeats it in psql."""
    session: Session
    dice: Random
    script: list[str] = field(default_factory=list)
    seconds: int = 0

    def run(self, statements: list[str]) -> None:
        self.script += statements
        self.session.run(';\n'.join(statements))

    def later(self, seconds: int) -> str:
        self.seconds += seconds
        return f"SET LOCAL schedpg.clock = '2030-01-01 00:{self.seconds // 60:02}:{self.seconds % 60:02}'"


def random_work(dice: Random, scene: Scene, tree: Tree, name: str, shape: str, priority: int) -> list[Job]:
    """One instance, a job of several, or a gang. What is evicted ends, and so takes no other room."""
    queue = dice.choice(tree.leaves()) if tree.queues else None
    jobs = []
    for member in ('a', 'b') if shape == 'gang' else ('',):
        count = {'one': 1, 'several': dice.randint(2, 3), 'gang': dice.choice((1, 1, 2))}[shape]
        job = random_job(dice, scene, name + member, count)
        job.min_count = dice.randint(1, count)
        job.queue = queue
        job.priority = priority + (member == 'b' and dice.random() < 0.3)
        job.groups = [group for group in job.groups if dice.random() < 0.5]
        job.options = {'restart': False}
        jobs.append(job)
    return jobs


def submits(jobs: list[Job], mode: str) -> list[str]:
    """The last member of a gang decides how all start."""
    gang = {'gang': jobs[0].name, 'gang_size': len(jobs)} if len(jobs) > 1 else {}
    return [job.submit(mode=mode if job is jobs[-1] else 'batch', **gang) for job in jobs]


def crowd(case: Case) -> Callable[[str], Contest]:
    """Fills a fleet. What it returns draws an asker of the given shape."""
    dice = case.dice
    scene = replace(random_scene(dice, dice.choice((1, 2, 2, 3))), quotas={})
    with_devices = any(host.devices for host in scene.hosts)
    tree = Tree([])
    if dice.random() < 0.7:
        tree = random_tree(dice, 7, ['cpu', 'memory'] + ['gpu'] * with_devices)
    statements = scene.script() + tree.script()
    shapes = dice.choice((['one'], ['one', 'one', 'several', 'gang']))
    work: list[list[Job]] = []
    while sum(job.count for job in scene.jobs) < MOST_RESIDENTS:
        jobs = random_work(dice, scene, tree, f'r{len(work)}', dice.choice(shapes), dice.randint(0, 2))
        if dice.random() < 0.05:
            jobs[0].options['preemptible'] = False
        statements += [case.later(1)] + submits(jobs, 'try')
        work.append(jobs)
    case.run(statements + [DROP_PENDING])
    running = sorted(scene.placements(case.session), key=lambda placement: placement.id)

    def contest(shape: str) -> Contest:
        askers = random_work(dice, scene, tree, 'asker', shape, dice.randint(1, 3))
        for job in askers:
            job.min_count = job.count  # each instance above it would be a plan of its own
        return Contest(replace(scene, quotas=tree.quotas()), tree, running, work, askers)
    return contest


def preempt(case: Case, contest: Contest) -> tuple[Victims, list[Placement]]:
    """The asker tries in a submit, or in a cycle with or without grace. Tells who left and what came."""
    way = case.dice.choice(('submit', 'cycle', 'grace'))
    if way == 'submit':
        for job in contest.askers:
            job.options['evict_others'] = True
        case.run([case.later(1)] + submits(contest.askers, 'try'))
    else:
        cycles = [[case.later(30), 'SELECT FROM sched_run()'] for _ in range(2 if way == 'grace' else 1)]
        case.run([f"SET LOCAL schedpg.stop_grace = '{30 if way == 'grace' else 0}s'"]
                 + submits(contest.askers, 'batch') + sum(cycles, []))
    after = contest.scene.placements(case.session)
    return (frozenset(contest.running).difference(after),
            [placement for placement in after if placement.job in contest.askers])


def names(victims: Victims) -> str:
    return ' '.join(sorted(f'{victim.job.name}.{victim.instance}@{victim.host.name}' for victim in victims))


def unsound(contest: Contest, victims: Victims, placed: list[Placement]) -> str | None:
    if not placed:
        return 'the asker did not start' if victims else None
    if any(sum(placement.job is job for placement in placed) < job.min_count for job in contest.askers):
        return 'the asker is below its minimum'
    for victim in victims:
        if protection := contest.protection(victim):
            return f'{victim.job.name}.{victim.instance} must stay: {protection}'
    ledger = Ledger(contest.scene, [placement for placement in contest.running if placement not in victims])
    if problem := contest.objection(victims) or ledger.accept([(Want(new.job), new) for new in placed]):
        return problem
    if any(len(ledger.occupied(group)) > 1 for group in together_groups(contest.askers)):
        return 'a together group is split'
    return None


def features(contest: Contest, victims: Victims, placed: list[Placement]) -> list[str]:
    """What made this plan more than one victim of the same leaf."""
    lost = {victim.job for victim in victims}
    found = {'several victims': len(lost) > 1,
             'reclaim': any(job.queue != contest.askers[0].queue for job in lost),
             'devices': any(new.devices for new in placed),
             'groups': any(set(job.groups) & set(contest.askers[0].groups) for job in lost),
             'quota': contest.has_room(frozenset(), replace(contest.scene, quotas={})),
             'gang evicted': any(len(gang) > 1 and gang[0] in lost for gang in contest.gangs),
             'job shrunk': contest.has_spare(victims)}
    return [feature for feature, present in found.items() if present]


def judge(case: Case, tally: Tally) -> str | None:
    shape = case.dice.choice(('one', 'one', 'one', 'several', 'gang'))
    draw = crowd(case)

    # Most askers fit at once or have no plan, so a few are drawn in search of one that must evict.
    for _ in range(case.dice.choice((1, 6, 6))):
        contest = draw(shape)
        plans = list(contest.irredundant_plans(contest.running))
        if any(plans):
            break
    victims, placed = preempt(case, contest)
    if problem := unsound(contest, victims, placed):
        return f'unsound: {problem}; evicted: {names(victims)}'
    if not placed:
        tally.seen[f'{shape} {"missed" if plans else "has no plan"}'] += 1
        if plans and (shape == 'one' or not plans[0]):
            return f'incomplete: there is a plan that evicts {names(plans[0]) or "nobody"}'
        return None
    if smaller := [plan for plan in plans if plan < victims]:
        return f'redundant: evicted {names(victims)}, but {names(smaller[0]) or "nobody"} would do'
    if not victims:
        return None

    tally.seen.update([f'{shape} evicts'] + features(contest, victims, placed))
    if shape != 'one':
        return None
    best = min(plans, key=lambda plan: (contest.cost(plan), contest.seniority(plan)))
    if contest.cost(best) < contest.cost(victims):
        flaw = 'not gentlest' if contest.cost(best)[0] < contest.cost(victims)[0] else 'not best'
        return f'{flaw}: evicted {names(victims)}, but {names(best)} would do'
    # An instance above its job's minimum goes before a younger job.
    if contest.seniority(best) < contest.seniority(victims) and not contest.has_spare(victims):
        return f'not youngest: evicted {names(victims)}, but {names(best)} would do'
    return None


def main() -> None:
    tally = Tally()
    with fresh_database('preemption_plans') as session:
        session.run(SETTINGS)
        for number in range(round(CASES * SCALE)):
            case = Case(session, Random(f'{SEED} {number}'))
            session.run('VACUUM; BEGIN' if number % 200 == 199 else 'BEGIN')
            if problem := judge(case, tally) or ' '.join(session.run(AUDIT)):
                tally.fail(f'case {number}: {problem}', ';\n'.join([SETTINGS, 'BEGIN'] + case.script) + ';')
            session.run('ROLLBACK')
    tally.finish({kind: int(3 * SCALE) for kind in (
        'one evicts', 'several evicts', 'gang evicts', 'one has no plan', 'several victims', 'reclaim',
        'devices', 'groups', 'quota', 'gang evicted', 'job shrunk')})


if __name__ == '__main__':
    main()
