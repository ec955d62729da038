"""What a backend remembers between cycles changes no placement.

Two databases get the same statements. One has schedpg.fleet_copy on, and the other reads everything anew.
"""
from collections.abc import Callable
from contextlib import closing
from itertools import count
from random import Random

from support.scene import submit
from support.session import SEED, Session, Tally, fresh_database, literal

HOSTS = 24
BACKLOG = 2500
ROUNDS = 40
QUEUES = ('root.eng.ml', 'root.eng.web', 'root.lab', 'root.misc')
TAGS = ('ssd', 'fast', 'rare')
CYCLE = 'SELECT * FROM sched_run()'

CONFIGURATION = '''
INSERT INTO sched_queues (path, submit_acl, guaranteed, max, max_jobs, properties) VALUES
    ('root', '*', NULL, NULL, NULL, '{}'),
    ('root.eng', NULL, 'cpu=120', 'cpu=200', NULL, '{}'),
    ('root.eng.ml', NULL, 'cpu=60', 'cpu=120', NULL, '{}'),
    ('root.eng.web', NULL, 'cpu=40', NULL, NULL, '{"application.sort.policy": "fair"}'),
    ('root.lab', NULL, 'cpu=60', 'cpu=70', 12, '{}'),
    ('root.misc', NULL, 'cpu=80', NULL, NULL, '{}');
INSERT INTO sched_placement_groups (name, policy, topology) VALUES
    ('apart', 'apart', NULL), ('even', 'balanced', 'rack'), ('near', 'together', 'rack')
'''


class Difference(Exception):
    pass


class Twins:
    """A session in each database."""

    def __init__(self, with_copy: Session, without: Session, label: str, log: list[str]) -> None:
        self.sessions = (with_copy, without)
        self.label = label
        self.log = log
        without.run('SET schedpg.fleet_copy = off')

    def run(self, statement: str) -> list[str]:
        self.log.append(f'/* {self.label} */ {statement[:300]};')
        on, off = (session.run(statement) for session in self.sessions)
        if on != off:
            same = next((i for i, (one, other) in enumerate(zip(on, off)) if one != other),
                        min(len(on), len(off)))
            raise Difference(f'after {on[:same][-3:]}, with the copy: {on[same:][:5]}; '
                             f'without: {off[same:][:5]}')
        return on

    def submit(self, statement: str) -> bool:
        """Whether the job was placed. A refusal counts by its SQLSTATE, since a reason may lag."""
        rows, = self.run(f'SELECT outcome -> 0, outcome ->> 1 FROM attempt({literal(statement)}) AS outcome')
        if not rows.endswith(('|ok', '|SP002')):
            raise Difference(f'unexpected error: {rows}')
        return not rows.startswith('[]')


class Workload:
    """Draws the jobs, and the changes between cycles."""

    def __init__(self, tally: Tally) -> None:
        self.dice = Random(SEED)
        self.numbers = count()
        self.tally = tally

    def new_host(self, name: str) -> str:
        dice = self.dice
        tags = [tag for tag in TAGS[:2] if dice.random() < 0.4]
        return f'''INSERT INTO sched_hosts (name, capacity, tags, attributes)
                   VALUES ('{name}', 'cpu={dice.choice((12, 16, 24))}, memory=64Gi', {literal(tags)},
                           '{{"rack": {dice.randrange(4)}}}')'''

    def new_jobs(self, mode: str) -> list[str]:
        """One job, or a gang. Hardly any two jobs ask for the same amounts."""
        dice = self.dice
        common: dict[str, object] = {'mode': mode, 'queue': dice.choice(QUEUES),
                                     'priority': dice.choice((0, 0, 0, 1, 2))}
        size = dice.choice((2, 3)) if dice.random() < 0.08 else 1
        if size > 1:
            common |= {'gang': f'gang{next(self.numbers)}', 'gang_size': size}
        statements = []
        for _ in range(size):
            instances = dice.choice((1, 1, 1, 2, 4))
            extras: tuple[dict[str, object], ...] = (
                {'require_tags': [dice.choice(TAGS)]}, {'exclude_tags': [dice.choice(TAGS)]},
                {'prefer_tags': [dice.choice(TAGS)]}, {'hosts': [self.host()]},
                {'placement_groups': [dice.choice(('apart', 'even', 'near'))]},
                {'condition': dice.choice(('host.rack == 1', 'host.instances > 2', 'host.instances < 2'))},
                {'options': {'overrides': {'ssd': 'cpu=2'}}}, {}, {}, {}, {})
            cpu = dice.randint(20, 140) / 10 if mode == 'batch' else dice.randint(1, 40) / 10
            statements.append(submit(
                f'job{next(self.numbers)}', resources=f'cpu={cpu}, memory={dice.randint(500, 30000)}Mi',
                count=instances, min_count=dice.choice((1, instances)),
                # Whole steps of 17 minutes keep backfill from depending on how fast the test runs.
                duration=f'{17 * dice.randint(1, 8)} min' if dice.random() < 0.7 else None,
                **common, **dice.choice(extras)))
        return statements

    def host(self) -> str:
        return f'h{self.dice.randrange(HOSTS)}'

    def some_jobs(self, where: str, most: int) -> str:
        order = f'md5(name || {self.dice.random()})'
        return f'SELECT name FROM sched_jobs WHERE {where} ORDER BY {order} LIMIT {most}'

    def release(self, twins: Twins) -> None:
        jobs = self.some_jobs('placed > 0', self.dice.randint(1, 8))
        twins.run(f'SELECT name, sched_release(name) FROM ({jobs}) AS chosen')

    def cancel(self, twins: Twins) -> None:
        which = self.dice.choice(('placed = 0', 'name IN (SELECT job FROM sched_reservations)'))
        jobs = self.some_jobs(which, 20)
        twins.run(f'SELECT name, sched_release(name) FROM ({jobs}) AS chosen')

    def shrink(self, twins: Twins) -> None:
        for name in twins.run(self.some_jobs(self.dice.choice(('placed = 0', 'placed > 0')), 2)):
            resize = f"SELECT * FROM sched_resize('{name}', 'cpu=0.5, memory=1Gi')"
            twins.run(f'SELECT outcome -> 0, outcome -> 1 FROM attempt({literal(resize)}) AS outcome')

    def change_host(self, twins: Twins) -> None:
        dice = self.dice
        change = dice.choice(('enabled = NOT enabled', "capacity = capacity + 'cpu=6, memory=8Gi'",
                              f'tags = {literal(dice.sample(TAGS, dice.randrange(3)))}',
                              f"attributes = '{{\"rack\": {dice.randrange(4)}}}'"))
        twins.run(f"UPDATE sched_hosts SET {change} WHERE name = '{self.host()}'")

    def add_host(self, twins: Twins) -> None:
        twins.run(self.new_host(f'added{next(self.numbers)}'))

    def lose_host(self, twins: Twins) -> None:
        host = self.host()
        twins.run(f"""SELECT job, instance, to_host FROM sched_drain('{host}', lost => true);
                      UPDATE sched_hosts SET enabled = true WHERE name = '{host}'""")

    def change_rules(self, twins: Twins) -> None:
        dice = self.dice
        twins.run(dice.choice((
            f"UPDATE sched_queues SET max = 'cpu={dice.randint(60, 180)}' WHERE path = 'root.eng.ml'",
            f"UPDATE sched_queues SET max_jobs = {dice.randint(6, 24)} WHERE path = 'root.lab'",
            "UPDATE sched_placement_groups SET max_per_domain = max_per_domain + 1 WHERE name = 'apart'",
            f"""DELETE FROM sched_dynamic_tags; INSERT INTO sched_dynamic_tags (name, tag, condition)
                VALUES ('rule', 'rare', 'host.rack == {dice.randrange(4)}')""")))

    def submit_batch(self, twins: Twins, jobs: int = 10) -> None:
        twins.run(';'.join(statement for _ in range(jobs) for statement in self.new_jobs('batch')))

    def submit_wait(self, twins: Twins) -> None:
        for statement in self.new_jobs('wait'):
            self.tally.seen['wait placed' if twins.submit(statement) else 'wait not placed'] += 1

    def cycle(self, twins: Twins) -> None:
        statement = self.dice.choice((CYCLE, CYCLE, CYCLE, 'SELECT * FROM sched_run(max_jobs => 2)'))
        self.tally.seen.update(row.split('|')[0] for row in twins.run(statement))

    def change(self, twins: Twins) -> None:
        changes: dict[Callable[[Twins], None], int] = {
            self.release: 8, self.submit_wait: 6, self.change_host: 4, self.cancel: 2, self.submit_batch: 2,
            self.change_rules: 2, self.shrink: 2, self.add_host: 1, self.lose_host: 1}
        self.dice.choices(list(changes), list(changes.values()))[0](twins)

    def round(self, first: Twins, second: Twins) -> None:
        dice = self.dice
        for _ in range(dice.randint(1, 4)):
            self.change(dice.choice((first, second)))
        if dice.random() < 0.3:
            first.run('BEGIN')
            self.change(first)
            first.run('SAVEPOINT undone')
            self.change(first)
            self.cycle(first)
            first.run('ROLLBACK TO undone')
            self.submit_wait(first)
            self.cycle(first)
            first.run(dice.choice(('COMMIT', 'ROLLBACK')))
        self.cycle(second if dice.random() < 0.2 else first)
        self.submit_wait(first)


def main() -> None:
    tally = Tally()
    workload = Workload(tally)
    log: list[str] = []
    with (fresh_database('copy_on') as on, fresh_database('copy_off') as off,
          closing(Session('copy_on')) as second_on, closing(Session('copy_off')) as second_off):
        first = Twins(on, off, 'first', log)
        second = Twins(second_on, second_off, 'second', log)
        try:
            first.run(CONFIGURATION)
            first.run(';'.join(workload.new_host(f'h{index}') for index in range(HOSTS)))
            workload.submit_batch(first, BACKLOG)
            for _ in range(ROUNDS):
                workload.round(first, second)
            first.run('SELECT job, instance, host, resources FROM sched_placements ORDER BY job, instance')
            pending = first.run('SELECT name FROM sched_jobs WHERE placed = 0 ORDER BY name')
            tally.seen['left pending'] = len(pending)
            for problem in first.run("SELECT * FROM sched_check() WHERE problem NOT IN ('group', 'quota')"):
                tally.fail(problem, '')
        except Difference as difference:
            tally.fail(f'statement {len(log)}: {difference}', '\n'.join(log[-15:]))
    tally.finish({'placed': 200, 'reserved': 5, 'wait placed': 3, 'wait not placed': 10,
                  'left pending': 1500})


if __name__ == '__main__':
    main()
