"""After each step of a random mix, the use of pools, devices, hosts and queues equals the test's own sum.

The amounts come from the requests that the test made. Only where each part lies is read from schedpg.
The test remembers the sticky pools of each instance, which it must keep until it ends.
"""
import json
from collections import Counter
from copy import deepcopy
from random import Random

from support.session import SCALE, SEED, Session, Tally, fresh_database, literal
from support.supply import (Placement, Request, Source, Use, amounts_text, charge, placements, random_fleet,
                            random_request)

CASES = int(8 * SCALE)
STEPS = 150
WEIGHTS = {'add': 7, 'end': 3, 'move': 4, 'settle': 3, 'resize': 2, 'requeue': 1, 'row': 3, 'drain': 2,
           'cycle': 3, 'switch': 1, 'alter': 1}
REFUSALS = ('SP', '22023', '42704')

# Work begins in the first, since priority evicts only within a queue.
QUEUES = ('root.a', 'root.b')

SCHEMA = '''
SET synchronous_commit = off;
SET schedpg.preemption = on;
SET schedpg.preemption_delay = 0;
INSERT INTO sched_queues (path, submit_acl) VALUES ('root', '*'), ('root.a', NULL), ('root.b', NULL);
CREATE TABLE vms (id integer PRIMARY KEY, host text, request jsonb);
CREATE FUNCTION vm_request(vm vms) RETURNS jsonb LANGUAGE sql STABLE AS 'SELECT vm.request';
SELECT sched_attach('vms', request => 'vm_request', mode => 'wait')'''

RELEASE_ALL = 'TRUNCATE vms; SELECT sched_release(name) FROM sched_jobs'
PREEMPTED = "SELECT count(*) FROM sched_history WHERE outcome = 'preempted'"

BOOKS = '''
SELECT json_build_array(
    ARRAY(SELECT name FROM sched_jobs),
    ARRAY(SELECT json_build_array(NULL, pool, used) FROM sched_pool_usage
          UNION ALL SELECT json_build_array(host, device, used) FROM sched_device_usage),
    (SELECT json_object_agg(host, used::jsonb) FROM sched_host_usage),
    (SELECT json_object_agg(path, used::jsonb) FROM sched_queue_usage),
    ARRAY(SELECT c::text FROM sched_check() c))'''

# The job, the instance, the part and the resource.
Piece = tuple[str, int, int, str]


class Mismatch(Exception):
    pass


class Mix:
    def __init__(self, session: Session, tally: Tally, dice: Random) -> None:
        self.session = session
        self.seen = tally.seen
        self.dice = dice
        self.fleet = random_fleet(dice, 5, room=dice.randint(1, 3))
        self.requests: dict[str, Request] = {}
        self.sticky: dict[Piece, Source] = {}
        self.sticky_amounts: dict[Piece, int] = {}
        self.queues: dict[str, str] = {}
        self.limits = {queue: {'disk': dice.randint(40, 120), 'ip': dice.randint(3, 9)}
                       for queue in QUEUES}
        self.placed: list[Placement] = []
        self.script: list[str] = []
        self.run(';\n'.join(self.fleet.script()))
        for queue, most in self.limits.items():
            self.run(f"UPDATE sched_queues SET max = '{amounts_text(most)}' WHERE path = '{queue}'")

    def run(self, statement: str) -> None:
        self.script.append(statement)
        self.session.run(statement)

    def attempt(self, kind: str, statement: str) -> bool:
        """Whether the statement had an effect."""
        self.script.append(statement)
        outcome = self.session.attempt(statement)
        if outcome.state != 'ok' and not outcome.state.startswith(REFUSALS):
            raise Mismatch(f'{outcome.state} ({outcome.message})')
        self.seen['over quota'] += outcome.state == 'SP003'
        self.seen[kind] += bool(outcome.rows)
        return bool(outcome.rows)

    def write_row(self, kind: str, statement: str, job: str, request: Request) -> None:
        queue = self.queues.get(job, QUEUES[0])
        value = literal({'resources': amounts_text(request.amounts), 'options': request.options(),
                         'queue': queue})
        if self.attempt(kind, statement.replace('$request', value) + ' RETURNING id'):
            self.requests[job], self.queues[job] = request, queue

    def add_work(self) -> None:
        dice = self.dice
        request = random_request(dice, dice.randint(1, 2))
        number = len(self.script)
        if dice.random() < 0.4:
            self.write_row('insert', f'INSERT INTO vms (id, request) VALUES ({number}, $request)',
                           f'vms/{number}', request)
        else:
            self.requests[f'job{number}'] = request
            self.queues[f'job{number}'] = QUEUES[0]
            mode = dice.choice(('now', 'wait'))
            self.attempt('submit', f"SELECT * FROM sched_submit('job{number}', {request.arguments()}, "
                         f"count => {dice.randint(1, 2)}, min_count => 1, mode => '{mode}', "
                         f"priority => {dice.randrange(3)}, queue => '{QUEUES[0]}')")

    def change_row(self, job: str) -> None:
        where = f'WHERE id = {job.removeprefix("vms/")}'
        if self.dice.random() < 0.3:
            self.attempt('row move', f"UPDATE vms SET host = '{self.dice.choice(self.fleet.hosts).name}' "
                         f'{where} RETURNING id')
            return
        request = deepcopy(self.requests[job])
        for part in request.parts:
            if 'disk' in part.amounts:
                part.amounts['disk'] = max(1, part.amounts['disk'] + self.dice.randint(-2, 2))
        self.write_row('row resize', f'UPDATE vms SET request = $request {where}', job, request)

    def resize(self, job: str) -> None:
        """Changes, adds or drops the job's watts."""
        request = deepcopy(self.requests[job])
        request.amounts['watts'] = self.dice.randint(0, 4)
        request.amounts = dict(+Counter(request.amounts))
        if self.attempt('resize', f"SELECT FROM sched_resize('{job}', '{amounts_text(request.amounts)}')"):
            self.requests[job] = request

    def change_queue(self, job: str) -> None:
        queue = self.dice.choice(QUEUES)
        if not job.startswith('vms/') and self.attempt(
                'alter', f"SELECT 1 FROM sched_alter('{job}', queue => '{queue}')"):
            self.queues[job] = queue

    def end_work(self, job: str, instance: int) -> None:
        if job.startswith('vms/'):
            self.attempt('delete', f'DELETE FROM vms WHERE id = {job.removeprefix("vms/")} RETURNING id')
        elif not any(placement[:2] == (job, instance) for placement in self.placed):
            self.attempt('release', f"SELECT sched_release('{job}')")
        elif self.attempt('release', f"SELECT sched_release('{job}', {instance})"):
            self.sticky = {piece: pool for piece, pool in self.sticky.items() if piece[:2] != (job, instance)}

    def act(self) -> None:
        dice = self.dice
        kind = dice.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
        host = dice.choice(self.fleet.hosts).name
        moving = [placement for placement in self.placed if placement.state == 'arriving']
        stopping = {placement.job for placement in self.placed if placement.state == 'stopping'}
        rows = [job for job in self.requests if job.startswith('vms/') and job not in stopping]
        instances = [(placement.job, placement.instance) for placement in self.placed]
        if kind == 'add' or not instances:
            return self.add_work()
        job, instance = dice.choice(instances)
        if kind == 'end':
            self.end_work(*dice.choice(instances + [piece[:2] for piece in self.sticky]))
        elif kind == 'alter':
            self.change_queue(dice.choice([job] + [piece[0] for piece in self.sticky]))
        elif kind == 'move':
            self.attempt(kind, f"SELECT * FROM sched_move('{job}', {instance})")
        elif kind == 'settle' and moving:
            verb = dice.choice(('confirm', 'confirm', 'revert'))
            self.attempt(verb, f"SELECT * FROM sched_{verb}('{dice.choice(moving).job}')")
        elif kind == 'resize' and job not in stopping:
            self.resize(job)
        elif kind == 'requeue':
            self.run(f'SET schedpg.stop_grace = {dice.choice((0, 3600))}')
            self.attempt(kind, f"SELECT sched_requeue('{job}')")
        elif kind == 'row' and rows:
            self.change_row(dice.choice(rows))
        elif kind == 'drain':
            lost = dice.random() < 0.6
            self.attempt('lost' if lost else kind, f"SELECT * FROM sched_drain('{host}', lost => {lost})")
        elif kind == 'switch':
            self.run(f'SET schedpg.fleet_copy = {dice.random() < 0.7}')
        else:
            self.run("UPDATE sched_hosts SET enabled = true WHERE NOT enabled;\n"
                     "SELECT sched_report(id, 'interrupted') FROM sched_placements WHERE state = 'stopping'")
            self.attempt('cycle', 'SELECT * FROM sched_run()')

    def expected_use(self) -> Use:
        use: Use = Counter()
        for placement in self.placed:
            request = self.requests[placement.job]
            name = f'{placement.job} {placement.instance}'
            if placement.total != request.total():
                raise Mismatch(f'{name}, which is {placement.state}, holds {placement.total}')
            use.update({(placement.host, resource): amount for resource, amount in request.total().items()})
            for number, part in enumerate(request.numbered()):
                for resource, amount in part.amounts.items():
                    piece = (placement.job, placement.instance, number, resource)
                    sources = placement.taken.get((number, resource), [])
                    reached = self.fleet.reached(placement.host, resource)
                    if (bool(sources) != bool(reached)
                            or not all(source in reached and part.allows(source) for source in sources)):
                        raise Mismatch(f'part {number} of {name} has its {resource} from {sources}')
                    if sources and sources[0].sticky and placement.state != 'arriving':
                        self.sticky.setdefault(piece, sources[0])
                    if piece not in self.sticky:
                        use += charge(sources, amount)
                    elif sources != [self.sticky[piece]]:
                        raise Mismatch(f'part {number} of {name} has left {self.sticky[piece].name}')
        ends = Counter((placement.job, placement.instance) for placement in self.placed)
        for piece, pool in self.sticky.items():
            job, instance, number, resource = piece
            amount = self.requests[job].numbered()[number].amounts[resource]

            # A part that grows while its instance waits gets the rest when that is placed.
            if not ends[job, instance]:
                amount = min(amount, self.sticky_amounts[piece])
            self.sticky_amounts[piece] = amount
            use[pool] += amount
            self.seen[('sticky waits', 'sticky runs', 'sticky moves')[ends[job, instance]]] += 1
        return use

    def audit_queues(self, shown: dict[str, dict[str, int]]) -> None:
        """A placed instance counts once, and one that waits counts for what it keeps."""
        instances = {(placement.job, placement.instance) for placement in self.placed}
        use: dict[str, Counter[str]] = {queue: Counter() for queue in QUEUES}
        for job, _ in instances:
            use[self.queues[job]].update(self.requests[job].total())
        for piece in self.sticky:
            if piece[:2] not in instances:
                use[self.queues[piece[0]]][piece[3]] += self.sticky_amounts[piece]
        for queue, most in self.limits.items():
            if use[queue] != Counter(shown[queue]) or any(use[queue][name] > most[name] for name in most):
                raise Mismatch(f'{queue} may have {most}, shows {shown[queue]}, and has {use[queue]}')

    def audit(self) -> None:
        jobs, sources, hosts, queues, problems = json.loads(''.join(self.session.run(BOOKS)))
        self.placed = placements(self.session, self.fleet)
        self.requests = {job: request for job, request in self.requests.items() if job in jobs}
        self.sticky = {piece: pool for piece, pool in self.sticky.items() if piece[0] in jobs}
        use = self.expected_use()
        shown = {(host, name): used for host, name, used in sources}
        for source in self.fleet.sources:
            if not use[source] == shown[source.host, source.name] <= source.capacity:
                raise Mismatch(f'{source} shows {shown[source.host, source.name]}, and has {use[source]}')
        for host in self.fleet.hosts:
            for resource, most in host.capacity.items():
                if not use[host, resource] == hosts[host.name].get(resource, 0) <= most:
                    raise Mismatch(f'{host.name} shows {hosts[host.name]}, and has {use[host, resource]}')
        self.audit_queues(queues)
        if problems:
            raise Mismatch(' '.join(problems))

    def step(self) -> None:
        if self.dice.random() < 0.9:
            self.act()
        else:
            before = dict(self.requests), dict(self.sticky), dict(self.sticky_amounts), dict(self.queues)
            self.run('BEGIN')
            for _ in range(self.dice.randint(1, 3)):
                self.act()
                self.audit()
            self.run('ROLLBACK')
            self.requests, self.sticky, self.sticky_amounts, self.queues = before
            self.seen['rollback'] += 1
        self.audit()


def main() -> None:
    tally = Tally()
    with fresh_database('pool_balance') as session:
        session.run(SCHEMA)
        for number in range(CASES):
            mix = Mix(session, tally, Random(f'{SEED} {number}'))
            try:
                for _ in range(STEPS):
                    mix.step()
                mix.run('SELECT sched_rebuild()')
                mix.audit()
                mix.run(RELEASE_ALL)
                mix.audit()
            except Mismatch as mismatch:
                tally.fail(f'case {number}: {mismatch}', ';\n'.join([SCHEMA] + mix.script) + ';')
            session.run(f'ROLLBACK; {RELEASE_ALL}; DELETE FROM sched_pools; DELETE FROM sched_device_traits;'
                        'DELETE FROM sched_devices; DELETE FROM sched_hosts')
        tally.seen['preempted'] = int(session.run(PREEMPTED)[0])
    tally.finish(dict.fromkeys(('submit', 'insert', 'release', 'delete', 'move', 'confirm', 'revert',
                                'requeue', 'row move', 'row resize', 'resize', 'drain', 'lost', 'cycle',
                                'rollback', 'preempted', 'alter', 'over quota'), 2)
                 | {'sticky waits': 50, 'sticky moves': 50})


if __name__ == '__main__':
    main()
