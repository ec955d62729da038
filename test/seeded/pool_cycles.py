"""Parts and pools, mixed with overrides, quotas, gangs, groups, windows and the policies of the cycle.

Each scenario holds the product to one of its promises. After every cycle, the test's own sums must be within
each pool, device and quota, and the events must add up to the reservations.
"""
import json
from collections import Counter
from random import Random
from typing import Any, NamedTuple

from forecast import COMPARE, SCHEMA, TICK
from support.scene import submit
from support.session import SCALE, SEED, Session, Tally, fresh_database, literal
from support.supply import (Amounts, Request, Use, amounts_text, charge, placements, random_fleet,
                            random_request)

CASES = int(6 * SCALE)
QUOTAS: dict[str, Amounts] = {'root.a': {'watts': 6}, 'root.b': {'disk': 20, 'ip': 3}, 'root.c': {}}
POLICIES = ('score', 'first-fit', 'bin-packing', 'max-min', 'max-greedymins')
TOGETHER: dict[str, object] = {'policy': 'together', 'topology': 'rack'}
GROUPS = (TOGETHER, TOGETHER | {'strict': False}, {'policy': 'apart'})
RELEASE_WAITING = "SELECT sched_release(name) FROM sched_jobs WHERE state <> 'placed'"

Rows = list[dict[str, Any]]


class Mismatch(Exception):
    pass


class Job(NamedTuple):
    """`override` applies on the hosts that are tagged "big". `terms` are the arguments of sched_submit."""
    request: Request
    override: Amounts
    terms: dict[str, Any]


class Case:
    def __init__(self, session: Session, tally: Tally, dice: Random) -> None:
        self.session = session
        self.seen = tally.seen
        self.dice = dice
        self.script: list[str] = []
        self.jobs: dict[str, Job] = {}
        self.reserved: set[tuple[str, str | None]] = set()
        self.fleet = random_fleet(dice, dice.randint(2, 5), room=dice.randint(1, 3))
        self.big = [host.name for host in self.fleet.hosts if dice.random() < 0.5]
        self.has_queues = dice.random() < 0.5
        self.run(';\n'.join(['BEGIN', 'SELECT clock(0)', *self.fleet.script()]))
        self.run(f"UPDATE sched_hosts SET tags = '{{big}}' WHERE name = ANY ({literal(self.big)})")
        self.run(f'SET LOCAL schedpg.fleet_copy = {dice.random() < 0.8}')
        if self.has_queues:
            self.run('INSERT INTO sched_queues (path, submit_acl, max) VALUES ' + ', '.join(
                f"('{path}', '*', {literal(amounts_text(most) or None)})" for path, most in QUOTAS.items()))

    def run(self, statement: str) -> list[str]:
        self.script.append(statement)
        return self.session.run(statement)

    def attempt(self, statement: str) -> Rows:
        self.script.append(statement)
        outcome = self.session.attempt(statement)
        if outcome.state != 'ok' and not outcome.state.startswith('SP'):
            raise Mismatch(f'{outcome.state} ({outcome.message})')
        return outcome.rows

    def random_job(self) -> Job:
        dice = self.dice
        request = random_request(dice, dice.choice((0, 0, 1, 1, 2)))
        request.amounts['cpu'] = dice.randint(1, 3)
        if dice.random() < 0.5:
            request.amounts['watts'] = dice.randint(1, 5)
        options = request.options()
        override = {}
        if dice.random() < 0.3:
            override = {dice.choice(('watts', 'watts', 'disk', 'cpu')): dice.randint(0, 5)}
            options['overrides'] = {'big': amounts_text(override)}
        return Job(request, override, {'resources': amounts_text(request.amounts), 'options': options})

    def add(self, how_many: int, priorities: tuple[int, ...] = (0, 0, 0, 5), mode: str = 'batch') -> None:
        """Submits so many jobs or gangs."""
        dice = self.dice
        for _ in range(how_many):
            name = f'j{len(self.jobs)}'
            size = dice.choice((1, 1, 1, 1, 2))
            shared: dict[str, Any] = {'priority': dice.choice(priorities), 'mode': mode,
                                      'queue': dice.choice(list(QUOTAS)) if self.has_queues else None}
            if size > 1:
                shared |= {'gang': name, 'gang_size': size}
            for member in range(size):
                job = self.jobs[f'{name}-{member}'] = self.random_job()
                count = dice.choice((1, 1, 1, 2, 3))
                job.terms.update(shared, count=count, min_count=dice.choice((1, count)),
                                 duration=f'{TICK * dice.randint(1, 9)} s')
                if dice.random() < 0.25:
                    job.terms['options']['groups'] = [dice.choice(GROUPS)]
                self.attempt(submit(f'{name}-{member}', **job.terms))

    def probe(self, terms: dict[str, Any]) -> list[str]:
        """The hosts that such a job would get now."""
        self.run('SAVEPOINT probe')
        rows = self.attempt(submit('probe', **terms | {'mode': 'try'}))
        self.run('ROLLBACK TO probe')
        return [row['host'] for row in rows]

    def settle(self, policy: str = 'score') -> list[str]:
        """Runs cycles until one does nothing, and returns the job of each instance that they placed."""
        placed: list[str] = []
        for _ in range(12):
            events = self.attempt(f"SELECT * FROM sched_run('{policy}')")
            self.audit_events(events)
            if not events:
                self.audit_use()
                return placed
            placed += [event['job'] for event in events if event['action'] == 'placed']
        raise Mismatch('the cycles do not settle')

    def audit_events(self, events: Rows) -> None:
        for event in events:
            if event['action'] == 'reserved':
                self.reserved.add((event['job'], event['host']))
            elif event['action'] == 'unreserved':
                self.reserved.discard((event['job'], event['host']))
        shown = self.session.run('SELECT json_build_array(job, host) FROM sched_reservations')
        if self.reserved != {tuple(json.loads(line)) for line in shown}:
            raise Mismatch(f'the events leave {self.reserved} reserved, and the view has {shown}')

    def audit_use(self) -> None:
        use: Use = Counter()
        of_queue: dict[str, Counter[str]] = {path: Counter() for path in QUOTAS}
        for placement in placements(self.session, self.fleet):
            request, override, terms = self.jobs[placement.job]
            if placement.host.name in self.big:
                request = Request(dict(+Counter(request.amounts | override)), request.parts)
            if +Counter(placement.total) != request.total():
                raise Mismatch(f'{placement.job} holds {placement.total}')
            of_queue[terms['queue'] or 'root.c'] += request.total()
            for number, part in enumerate(request.numbered()):
                for resource, amount in part.amounts.items():
                    sources = placement.taken.get((number, resource), [])
                    if bool(sources) != bool(self.fleet.reached(placement.host, resource)):
                        raise Mismatch(f'part {number} of {placement.job} has its {resource} from {sources}')
                    use += charge(sources, amount)
        problems = [f'{source} has {use[source]}' for source in self.fleet.sources
                    if use[source] > source.capacity]
        problems += [f'{path} has {of_queue[path]}' for path, quota in QUOTAS.items()
                     if any(of_queue[path][resource] > most for resource, most in quota.items())]
        problems += self.session.run('SELECT * FROM sched_check()')
        if problems:
            raise Mismatch(' '.join(problems))


def forecast_comes_true(case: Case) -> None:
    dice = case.dice
    if dice.random() < 0.5:
        begins = TICK * dice.randint(0, 12)
        ends = begins + TICK * dice.randint(1, 8)
        case.run('INSERT INTO sched_windows (name, during, condition) '
                 f"""VALUES ('w', tstzrange(moment({begins}), moment({ends})), 'host.rack == "a"')""")
    case.run(f'SET LOCAL schedpg.reservation_depth = {dice.choice((0, 1, 1, 3))}')
    case.add(dice.randint(2, 8))
    case.settle()
    if dice.random() < 0.3:
        case.run('SELECT sched_requeue(job) FROM (SELECT job FROM sched_placements ORDER BY id LIMIT 1) p')
    case.run(f'SELECT clock({TICK})')
    case.add(dice.randint(2, 8))
    for line in case.run(COMPARE.format(now=TICK)):
        kind, _, rest = line.partition('|')
        case.seen['foreseen'] += kind.startswith('after')
        if kind == 'wrong':
            raise Mismatch(f'job|expected|started: {rest}')


def nothing_waits_that_fits(case: Case) -> None:
    policy = case.dice.choice(POLICIES)
    case.run('SET LOCAL schedpg.reservation_depth = 0')
    for _ in range(3):
        case.add(5)
        case.settle(policy)
        for name, state in (line.split('|') for line in case.run('SELECT name, state FROM sched_jobs')):
            if state == 'pending' and 'gang' not in case.jobs[name].terms:
                case.seen['waits'] += 1
                if case.probe(case.jobs[name].terms):
                    raise Mismatch(f'{name} waits under {policy}, and fits')
        for name in case.run('SELECT DISTINCT job FROM sched_placements ORDER BY job'):
            if case.dice.random() < 0.4:
                case.run(f"SELECT sched_release('{name}')")


def backfill_delays_nothing(case: Case) -> None:
    case.add(6, (9,))
    case.settle()
    for _ in range(8):
        case.run(RELEASE_WAITING)
        case.add(1, (5,))
        case.settle()
        for line in case.run('SELECT job, extract(epoch FROM backfill_until - moment(0))::integer '
                             'FROM sched_reservations WHERE host IS NOT NULL'):
            job, start = line.split('|')
            case.add(10, (0,), case.dice.choice(('batch', 'batch', 'wait')))
            case.seen['backfilled'] += len(case.settle(case.dice.choice(POLICIES)))
            for second in range(TICK, int(start) + 1, TICK):
                case.run(f"SELECT clock({second}); SELECT sched_report(id, 'done') FROM sched_placement_rows "
                         f'WHERE ends_at <= moment({second})')
                if job in case.settle():
                    return
            raise Mismatch(f'{job} does not start by second {start}')


def nobody_is_evicted_in_vain(case: Case) -> None:
    case.add(10, (0, 1, 2))
    case.settle()
    case.run(f'SET LOCAL schedpg.preemption = on; SET LOCAL schedpg.preemption_delay = 0; {RELEASE_WAITING}')
    for priority in (5, 6, 7):
        earlier = set(case.jobs)
        case.add(1, (priority,))
        askers = set(case.jobs) - earlier
        started = case.settle(case.dice.choice(POLICIES))
        case.add(2, (0,))
        for _ in range(3):
            case.run("SELECT sched_report(id, 'interrupted') FROM sched_placements WHERE state = 'stopping'")
            started += case.settle()
        evicting = askers & set(case.run("SELECT detail FROM sched_history WHERE outcome = 'preempted'"))
        case.seen['evicts'] += len(evicting)
        if evicting - set(started):
            raise Mismatch(f'{evicting} evicted work, and did not start')


def figures_are_what_a_submit_gets(case: Case) -> None:
    case.run('SET LOCAL schedpg.reservation_depth = 0')
    case.add(4)
    case.settle()
    case.run(RELEASE_WAITING)
    for _ in range(3):
        terms = case.random_job().terms | {'queue': 'root.c' if case.has_queues else None}
        request = f"{literal(terms['resources'])}, options => {literal(terms['options'])}"
        fits = {row['host']: row['fits'] for row in case.attempt(f'SELECT * FROM sched_place({request})')}
        for row in case.attempt(f'SELECT * FROM sched_explain({request})'):
            taken = len(case.probe(terms | {'hosts': [row['host']], 'count': 30, 'min_count': 1}))
            case.seen['fits'] += taken > 0
            if (row['predicate'] is None) != (taken > 0) or min(fits.get(row['host'], 0), 30) != taken:
                raise Mismatch(f'{row["host"]} takes {taken}, with the fits {fits} and the verdict {row}')


def together_takes_one_rack_if_any_will_do(case: Case) -> None:
    racks = {host.name: host.rack for host in case.fleet.hosts}
    for _ in range(4):
        terms = case.random_job().terms
        terms.update(queue='root.c' if case.has_queues else None, count=case.dice.randint(2, 5))
        in_one = any(case.probe(terms | {'hosts': [name for name in racks if racks[name] == rack]})
                     for rack in sorted(set(racks.values())))
        fewest = 1 if in_one else 2 if case.probe(terms) else 0
        case.seen['together'] += fewest > 0
        for strict, expected in ((False, fewest), (True, int(in_one))):
            terms['options']['groups'] = [TOGETHER | {'strict': strict}]
            if len({racks[host] for host in case.probe(terms)}) != expected:
                raise Mismatch(f'the last job does not take {expected} racks')


SCENARIOS = (forecast_comes_true, nothing_waits_that_fits, backfill_delays_nothing, nobody_is_evicted_in_vain,
             figures_are_what_a_submit_gets, together_takes_one_rack_if_any_will_do)


def main() -> None:
    tally = Tally()
    with fresh_database('pool_cycles') as session:
        session.run(SCHEMA)
        for number in range(CASES):
            for scenario in SCENARIOS:
                case = Case(session, tally, Random(f'{SEED} {scenario.__name__} {number}'))
                try:
                    scenario(case)
                except Mismatch as mismatch:
                    tally.fail(f'{scenario.__name__} {number}: {mismatch}', ';\n'.join(case.script) + ';')
                session.run('ROLLBACK')
            session.run('VACUUM')
    tally.finish({'foreseen': 3, 'waits': 10, 'backfilled': 2, 'evicts': 2, 'fits': 10, 'together': 3})


if __name__ == '__main__':
    main()
