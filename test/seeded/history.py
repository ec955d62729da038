"""After a random mix of every verb, sched_history must equal a record that the test keeps by itself.

The record knows nothing of periods as schedpg stores them. After each step it looks at who holds what, and
notes the step in which each holding appeared and went. Most cases set schedpg.clock, and their times must
agree to the second. A clock that stands still would hide a gap between two writes of one statement, so the
other cases run in real time.
"""
import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from random import Random
from typing import NamedTuple

from support.scene import submit
from support.session import SEED, Session, Tally, fresh_database, literal

CASES = 8
STEPS = 220
HOSTS = [f'h{number}' for number in range(6)]
QUEUES = ['root.a', 'root.b', 'root.abrupt']
TABLES = ['at_once', 'patient']
MICROS = 1_000_000
GOES_ON = ('moved', 'changed')  # the outcomes after which the next period begins at once
REFUSALS = ('SP', '22023', '42704', '42710')

SCHEMA = '''
SET TimeZone = 'UTC';
SET synchronous_commit = off;
SET schedpg.evacuate_after = '1min';
SET schedpg.evacuate_max_share = 1;
INSERT INTO sched_queues (path, max, properties) VALUES
    ('root', NULL, NULL), ('root.a', NULL, NULL), ('root.b', 'cpu=20', NULL),
    ('root.abrupt', NULL, '{"stop.grace": "0s"}');
UPDATE sched_queues SET submit_acl = '*';
CREATE FUNCTION micros(timestamptz) RETURNS bigint RETURN extract(epoch FROM $1) * 1000000;
''' + ''.join(f'''
CREATE TABLE {table} (id integer PRIMARY KEY, host text, request jsonb);
CREATE FUNCTION request_of_{table}(r {table}) RETURNS jsonb LANGUAGE sql STABLE AS 'SELECT r.request';
SELECT sched_attach('{table}', request => 'request_of_{table}', mode => '{mode}');
''' for table, mode in zip(TABLES, ('now', 'wait'))) + '''
INSERT INTO sched_placement_groups (name, policy, topology) VALUES ('near', 'together', 'zone');

-- Rows that kept their hosts would be adopted even where they overbook, which sched_check lists.
CREATE FUNCTION reattach() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sched_detach('patient');
    UPDATE patient SET host = NULL;
    PERFORM sched_attach('patient', request => 'request_of_patient', mode => 'wait');
END $$'''

FLEET = f'''
INSERT INTO sched_hosts (name, capacity, attributes)
SELECT 'h' || n, 'cpu=12', jsonb_build_object('zone', n % 3) FROM generate_series(0, {len(HOSTS) - 1}) n;
INSERT INTO sched_devices (host, name, resource)
SELECT name, 'gpu' || n, 'gpu' FROM sched_hosts, generate_series(0, 2) n'''

EMPTY = f'TRUNCATE {", ".join(TABLES)}; SELECT sched_release(name) FROM sched_jobs'

LOOK = '''
PREPARE look AS SELECT json_build_array(
    micros(clock_timestamp()),
    (SELECT coalesce(json_agg(json_build_array(p.state, p.id, p.job, p.instance, p.host, p.devices::text,
                                               p.resources::text, j.queue, j.owner) ORDER BY p.id), '[]')
     FROM sched_placements p JOIN sched_jobs j ON j.name = p.job),
    ARRAY(SELECT name FROM sched_jobs ORDER BY name),
    ARRAY(SELECT job FROM sched_requests WHERE gang = 'rows'),
    ARRAY(SELECT c::text FROM sched_check() c))'''

HISTORY = '''
SELECT json_build_array(micros(began_at), micros(ended_at), outcome, detail, micros(submitted_at),
                        placement, job, instance, host, devices::text, resources::text, queue, owner)
FROM sched_history ORDER BY began_at, ended_at'''


class Holding(NamedTuple):
    placement: int
    job: str
    instance: int
    host: str
    devices: str
    resources: str
    queue: str
    owner: str


class Period(NamedTuple):
    """From one step to another. One that is still open has no end."""
    holding: Holding
    began: int
    ended: int | None


class Step(NamedTuple):
    statement: str
    outcomes: set[str]  # with which it may end a period
    detail: str | None = None


class Mismatch(Exception):
    pass


class Mix:
    """Draws steps that mostly make sense for the work that there is."""

    def __init__(self, dice: Random) -> None:
        self.dice = dice
        self.jobs: list[str] = []
        self.ends: list[tuple[str, Holding]] = []  # each with its state
        self.serial = 0

    def draw(self) -> Step:
        kinds = {self.submit: 12, self.gang: 4, self.release: 4, self.resize: 5, self.move: 6,
                 self.confirm: 6, self.revert: 3, self.drain: 2, self.enable: 4, self.report: 10,
                 self.requeue: 3, self.alter: 5, self.heartbeat: 3, self.cycle: 10, self.insert: 6,
                 self.update: 9, self.delete: 1, self.reattach: 0.3}
        return self.dice.choices(list(kinds), list(kinds.values()))[0]()

    def maybe(self, chance: float, value: object) -> object:
        return value if self.dice.random() < chance else None

    def end(self, *states: str) -> Holding:
        """Rare states are preferred. Now and then it is a placement that does not exist."""
        wanted = [end for end in self.ends if end[0] in states and self.dice.random() < 0.8]
        nothing = ('active', Holding(0, 'nothing', 1, *[''] * 5))
        return self.dice.choice(wanted or self.ends + [nothing])[1]

    def job(self) -> str:
        return literal(self.dice.choice(self.jobs + ['nothing']))

    def target(self, *states: str) -> str:
        end = self.end(*states)
        return f'{literal(end.job)}, {literal(self.maybe(0.5, end.instance))}'

    def amounts(self) -> str:
        return f'cpu={self.dice.randint(1, 5)}' + self.dice.choice(['', '', '', ', gpu=0.5', ', gpu=1'])

    def span(self, least: int = 60, most: int = 600) -> str:
        return f'{self.dice.randint(least, most)} seconds'

    def request(self, **options: object) -> dict[str, object]:
        options.update(time_limit=self.maybe(0.25, self.span()), restart=self.maybe(0.15, False),
                       gated=self.maybe(0.04, True))
        given = {'resources': self.amounts(), 'queue': self.dice.choice(QUEUES),
                 'owner': self.dice.choice(['ann', 'bob']), 'hold': self.maybe(0.25, self.span(20, 200)),
                 'placement_groups': self.maybe(0.15, ['near']),
                 'options': {key: value for key, value in options.items() if value is not None}}
        return {key: value for key, value in given.items() if value}

    def submit(self) -> Step:
        count = self.dice.choice([1, 1, 2, 3])
        return Step(submit(f'j{self.dice.randrange(30)}', **self.request(), count=count,
                           min_count=self.dice.randint(1, count),
                           mode=self.dice.choice(['now', 'try', 'wait', 'batch'])), {'expired'})

    def gang(self) -> Step:
        self.serial += 1
        mode = self.dice.choice(['wait', 'batch'])
        members = (submit(f'g{self.serial}-{member}', **dict(self.request(), queue='root.a', owner='ann'),
                          mode=mode, gang=f'g{self.serial}', gang_size=2) for member in range(2))
        return Step(' UNION ALL '.join(members), {'expired'})

    def release(self) -> Step:
        return Step(f'SELECT sched_release({self.target()})', {'released'})

    def resize(self) -> Step:
        return Step(f'SELECT sched_resize({self.job()}, {literal(self.maybe(0.7, self.amounts()))},'
                    f' {literal(self.maybe(0.5, self.dice.randint(1, 4)))})',
                    {'changed', 'released', 'expired'})

    def move(self) -> Step:
        end = self.end()
        return Step(f'SELECT sched_move({literal(end.job)}, {end.instance},'
                    f' resources => {literal(self.maybe(0.3, self.amounts()))})', {'expired'})

    def confirm(self) -> Step:
        return Step(f'SELECT sched_confirm({self.target("arriving", "held")})', {'moved'})

    def revert(self) -> Step:
        return Step(f'SELECT sched_revert({self.target("arriving", "held")})', {'released'})

    def drain(self) -> Step:
        lost = self.dice.random() < 0.5
        return Step(f'SELECT sched_drain({literal(self.dice.choice(HOSTS))}, lost => {lost})',
                    {'lost', 'expired'} if lost else {'expired'})

    def enable(self) -> Step:
        return Step('UPDATE sched_hosts SET enabled = true WHERE NOT enabled RETURNING name', set())

    def report(self) -> Step:
        status = self.dice.choice(['running', 'confirmed', 'done', 'failed', 'interrupted'])
        end = self.end('arriving', 'leaving', 'stopping') if self.dice.random() < 0.5 else self.end()
        self.serial += 1
        detail = f'exit {self.serial}'
        outcomes: dict[str, set[str]] = {'running': set(), 'confirmed': {'moved'}}
        return Step(f"SELECT sched_report({end.placement}, '{status}', '{detail}')",
                    outcomes.get(status, {status}), detail)

    def requeue(self) -> Step:
        return Step(f'SELECT sched_requeue({self.job()})', {'requeued'})

    def alter(self) -> Step:
        change = self.dice.choice([f'queue => {literal(queue)}' for queue in QUEUES * 2] + [
            f"{name} => '{self.span()}'" for name in ('time_limit', 'duration', 'renew_hold')] + [
            'priority => 1', 'gated => false'])
        return Step(f'SELECT sched_alter({self.job()}, {change})', {'changed', 'expired'})

    def heartbeat(self) -> Step:
        ttl = self.dice.choice(['0', '0', '1 minute'])
        return Step(f"SELECT sched_heartbeat(name, CASE name WHEN '{self.dice.choice(HOSTS)}' THEN '1 minute'"
                    f" WHEN '{self.dice.choice(HOSTS)}' THEN '{ttl}' ELSE interval '1 day' END)"
                    ' FROM sched_hosts', set())

    def cycle(self) -> Step:
        return Step('SELECT sched_run()', {'expired', 'timed-out', 'lost', 'requeued'})

    def row_request(self) -> str:
        request = self.request(migrate=self.maybe(0.5, True), evacuate=self.maybe(0.5, True))
        if self.dice.random() < 0.1:
            request.update(gang='rows', gang_size=2, queue='root.a', owner='ann')
        return literal(request)

    def insert(self) -> Step:
        rows = ', '.join(f'({key}, {literal(self.maybe(0.2, self.dice.choice(HOSTS)))}, {self.row_request()})'
                         for key in self.dice.sample(range(5), self.dice.randint(1, 2)))
        conflict = self.dice.choice(['NOTHING', 'UPDATE SET request = excluded.request'])
        return Step(f'INSERT INTO {self.dice.choice(TABLES)} VALUES {rows} ON CONFLICT (id) DO {conflict}'
                    ' RETURNING id', {'changed', 'expired'})

    def update(self) -> Step:
        host = f'host = {literal(self.dice.choice(HOSTS))}'
        size, queue, owner = (f'request = request || {literal(part)}' for part in (
            {'resources': self.dice.choice([self.amounts(), 'cpu=8'])}, {'queue': self.dice.choice(QUEUES)},
            {'owner': self.dice.choice(['ann', 'bob'])}))
        change = self.dice.choice([host, size, size, queue, owner, f'{host}, {size}', f'{host}, {queue}',
                                   'request = NULL', f'request = {self.row_request()}'])
        return Step(f'UPDATE {self.dice.choice(TABLES)} SET {change} WHERE {self.rows()} RETURNING id',
                    {'released'} if 'NULL' in change else {'changed', 'moved', 'expired'})

    def rows(self) -> str:
        return f'id IN ({self.dice.randrange(5)}, {self.dice.randrange(5)})'

    def delete(self) -> Step:
        return Step(f'DELETE FROM {self.dice.choice(TABLES)} WHERE {self.rows()} RETURNING id', {'released'})

    def reattach(self) -> Step:
        return Step('SELECT reattach()', {'released', 'expired'})


class Case:
    def __init__(self, session: Session, tally: Tally, number: int) -> None:
        self.session, self.tally = session, tally
        self.mix = Mix(Random(f'{SEED} {number}'))
        self.sets_clock = number % 4 != 3
        self.script: list[str] = []
        self.steps: list[Step] = []
        self.times: list[int] = []  # when each step ran or, in real time, a moment after it
        self.open: dict[Holding, int] = {}  # the step in which each holding appeared
        self.closed: list[Period] = []
        self.rows_in_gang: set[tuple[str, int | None]] = set()  # each with a step after which it was
        self.entered: dict[tuple[int, str], int] = {}  # the step in which a placement got each state

    def run(self, statement: str) -> list[str]:
        self.script.append(statement)
        return self.session.run(statement)

    def take(self, step: Step) -> None:
        number = len(self.steps)
        now = (self.times or [1_700_000_000 * MICROS])[-1] + self.mix.dice.randint(1, 15) * MICROS
        clock = datetime.fromtimestamp(now // MICROS, timezone.utc) if self.sets_clock else ''
        answer, seen = self.run(f"SET schedpg.clock = '{clock}';"
                                f' SELECT attempt({literal(step.statement)}); EXECUTE look')
        _rows, state, *_, message = json.loads(answer)
        real_time, ends, self.mix.jobs, rows_in_gang, problems = json.loads(seen)
        self.rows_in_gang.update((job, number) for job in rows_in_gang)
        if state != 'ok' and not state.startswith(REFUSALS):
            raise Mismatch(f'{state}: {message}')
        if problems:
            raise Mismatch(f'sched_check finds {problems}')
        self.tally.seen['steps' if state == 'ok' else 'refused steps'] += 1
        self.steps.append(step)
        self.times.append(now if self.sets_clock else real_time)
        known = {(holding.placement, state) for state, holding in self.mix.ends}
        self.mix.ends = [(state, Holding(*holding)) for state, *holding in ends]

        # An instance that is moving counts at its old end.
        held = {holding for state, holding in self.mix.ends if state != 'arriving'}
        self.closed += [Period(holding, began, number) for holding, began in self.open.items()
                        if holding not in held]
        self.open = {holding: self.open.get(holding, number) for holding in held}
        for state, holding in self.mix.ends:
            if (holding.placement, state) not in known:
                self.entered[holding.placement, state] = number

    @contextmanager
    def block(self, begin: str, keep: str, undo: str) -> Iterator[None]:
        """Steps that are kept or rolled back together."""
        before = dict(self.open), list(self.closed), dict(self.entered), self.mix.ends, self.mix.jobs
        self.run(begin)
        yield
        if self.mix.dice.random() < 0.5:
            self.run(keep)
        else:
            self.run(undo)
            self.tally.seen['rollbacks'] += 1
            self.open, self.closed, self.entered, self.mix.ends, self.mix.jobs = before

    def play(self) -> None:
        self.run(FLEET)
        while len(self.steps) < STEPS:
            if self.mix.dice.random() < 0.9:
                self.take(self.mix.draw())
                continue
            with self.block('BEGIN', 'COMMIT', 'ROLLBACK'):
                self.take(self.mix.draw())
                with self.block('SAVEPOINT s', 'RELEASE s', 'ROLLBACK TO s'):
                    self.take(self.mix.draw())
                self.take(self.mix.draw())
        self.compare()

    def step_at(self, time: int) -> int:
        number = bisect_left(self.times, time)
        if self.sets_clock and self.times[number:number + 1] != [time]:
            raise Mismatch(f'no step ran at {time}')
        return number

    def check_outcome(self, period: Period, step: Step, outcome: str, detail: str | None) -> None:
        allowed = set(step.outcomes)
        causes = {state: self.steps[number] for state in ('active', 'held', 'leaving', 'stopping')
                  if (number := self.entered.get((period.holding.placement, state))) is not None}
        if 'stopping' in causes:
            # The stop has decided the outcome, unless the work itself ends or is given up first.
            allowed = allowed - {'failed', 'interrupted'} | causes['stopping'].outcomes
            allowed |= {'timed-out', 'failed'} if detail and 'gang' in detail else set()
        if any('lost' in cause.outcomes for cause in causes.values()):
            # It may be in a convoy from a lost host. Whatever turns that back leaves it with no host.
            allowed.add('lost')
        if 'leaving' in causes and re.search('sched_(drain|run)', causes['leaving'].statement):
            # It may be in a convoy, which arrives when the last member that it waits for ends.
            allowed.add('moved')
        if 'changed' in allowed and (period.holding.job, period.ended) in self.rows_in_gang:
            # A row that claims anew waits for its gang.
            allowed.add('released')
        if outcome not in allowed:
            raise Mismatch(f'{period} is {outcome} by {step.statement}')
        if outcome in ('done', 'interrupted') and detail != step.detail:
            raise Mismatch(f'{period} has the detail {detail}, and was reported with {step.detail}')
        self.tally.seen[outcome] += 1

    def compare(self) -> None:
        by_instance: dict[tuple[str, int], list[Period]] = defaultdict(list)
        last: dict[tuple[str, int], tuple[int | None, str | None]] = {}  # the end and the outcome
        for line in self.session.run(HISTORY):
            began, ended, outcome, detail, submitted, *fields = json.loads(line)
            holding = Holding(*fields)
            instance = holding.job, holding.instance
            period = Period(holding, self.step_at(began), ended and self.step_at(ended))
            if not submitted <= began <= (ended or began) or (ended is None) != (outcome is None):
                raise Mismatch(f'this row contradicts itself: {line}')
            if instance in last:
                last_ended, last_outcome = last[instance]
                if last_ended is None or last_ended > began:
                    raise Mismatch(f'an overlap before {line}')
                if last_outcome in GOES_ON and last_ended != began:
                    raise Mismatch(f'a gap before {line}')
            last[instance] = ended, outcome
            if period.ended is not None:
                self.check_outcome(period, self.steps[period.ended], outcome, detail)

            # Between two looks, the record cannot see a holding come and go, or be claimed anew.
            periods = by_instance[instance]
            if period.began == period.ended:
                self.tally.seen['periods within a step'] += 1
            elif periods and periods[-1].holding == holding and periods[-1].ended == period.began:
                periods[-1] = periods[-1]._replace(ended=period.ended)
            else:
                periods.append(period)
        if cut_short := [instance for instance, (_, outcome) in last.items() if outcome in GOES_ON]:
            raise Mismatch(f'nothing follows the last period of {cut_short}')

        history = {period for periods in by_instance.values() for period in periods}
        record = {*self.closed, *(Period(holding, began, None) for holding, began in self.open.items())}
        if history != record:
            raise Mismatch(f'only the history has {history - record}, and only the record {record - history}')
        self.tally.seen['periods'] += len(record)


def main() -> None:
    tally = Tally()
    with fresh_database('history') as session:
        session.run(f'{SCHEMA}; {LOOK}')
        for number in range(CASES):
            case = Case(session, tally, number)
            try:
                case.play()
            except Mismatch as mismatch:
                tally.fail(f'case {number}: {mismatch}', ';\n'.join(case.script) + ';')
            session.run(f'ROLLBACK; {EMPTY}; DELETE FROM sched_devices; DELETE FROM sched_hosts;'
                        ' DELETE FROM sched_history_rows; VACUUM')
    tally.finish({'periods': 300, 'rollbacks': 50, **dict.fromkeys(
        ['released', 'done', 'failed', 'interrupted', 'moved', 'changed', 'expired', 'lost', 'requeued',
         'timed-out'], 3)})


if __name__ == '__main__':
    main()
