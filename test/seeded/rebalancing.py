"""Plans of every goal are carried out on random fleets: no move is refused, and the goal's measure improves.

Each plan is followed in two ways: whole, with sched_move; and by applying its first wave and planning again.
The second way is also taken while other sessions claim and release.
"""
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby, product
from random import Random
from typing import Any, NamedTuple

from support.both_paths import spelled
from support.decay import Decayed, Instance, State, Work
from support.session import SCALE, SEED, Session, Tally, fresh_database

DATABASE = 'rebalancing'
GOALS = ('pack', 'spread', 'fit', 'repair')
FLEETS = int(10 * SCALE)
RACES = int(SCALE)
RIVAL_STEPS = 60
MOST_ROUNDS = 300
RETRIES = ('40001', '40P01')

CONFIRM_ALL = "SELECT FROM sched_placements p, sched_confirm(p.job, p.instance) WHERE p.state = 'arriving'"
CLEAR = ('SELECT sched_release(name) FROM sched_jobs; DELETE FROM sched_windows; DELETE FROM sched_pools;'
         'DELETE FROM sched_device_traits; DELETE FROM sched_devices; DELETE FROM sched_hosts;'
         'DELETE FROM sched_placement_groups')


class Move(NamedTuple):
    wave: int
    instance: Instance
    source: str
    target: str


def open_moves(state: State) -> list[Move]:
    return [Move(1, instance, source, state.ends[instance].host) for instance, source in state.open.items()]


def first_wave(plan: list[Move]) -> set[Move]:
    return {move for move in plan if move.wave == 1}


class Mismatch(Exception):
    pass


def expect(holds: object, problem: str) -> None:
    if not holds:
        raise Mismatch(problem)


class Rebalancing:
    """One goal with random options, on a fleet that gives it something to do."""

    def __init__(self, fleet: Decayed, goal: str, tally: Tally) -> None:
        dice = fleet.dice
        self.fleet = fleet
        self.session = fleet.session
        self.goal = goal
        self.seen = tally.seen
        self.closed: set[str] = set()
        self.options: dict[str, Any] = {name: value for chance, name, value in (
            (0.2, 'movable', '!server.precious'), (0.15, 'destination', 'host.rack == source.rack'),
            (0.3, 'max_per_host', dice.randint(1, 3)), (0.2, 'max_per_group', 2)) if dice.random() < chance}
        self.arguments: dict[str, Any] = {'goal': goal, 'max_moves': dice.choice((3, 8, 50, 1000, 1000)),
                                          'options': self.options}
        if goal == 'repair':
            self.damage()
        if dice.random() < 0.3:
            instances = sorted(State(self.session).ends)
            for job, number in dice.sample(instances, min(len(instances), 2)):
                fleet.run(f"SELECT attempt($$SELECT sched_move('{job}', {number})$$)")
        if goal == 'fit':
            self.add_large_job()
        self.start = State(self.session)
        self.problems = self.audit()

    def damage(self) -> None:
        fleet, dice = self.fleet, self.fleet.dice
        disabled, closed, forced = dice.sample(list(fleet.hosts), 3)
        if dice.random() < 0.6:
            self.closed.add(disabled)
            fleet.run(f"UPDATE sched_hosts SET enabled = false WHERE name = '{disabled}'")
        if dice.random() < 0.3:
            self.closed.add(closed)
            fleet.run(f"INSERT INTO sched_windows (name, during, hosts) VALUES ('w', '(,)', '{{{closed}}}')")
        for number in range(dice.randint(0, 4)):
            group = dice.choice(fleet.groups)
            fleet.work[f'forced{number}'] = Work([group], is_precious=False)
            fleet.run(f"SELECT FROM sched_submit('forced{number}', 'cpu=3, ram=2', hosts => '{{{forced}}}', "
                      f"placement_groups => '{{{group.name}}}', force => true)")

    def add_large_job(self) -> None:
        fleet, dice = self.fleet, self.fleet.dice
        used = State(self.session).used()
        sizes = {name: host.capacity['cpu'] for name, host in fleet.hosts.items()}
        most_free = max(size - used[name, 'cpu'] for name, size in sizes.items())
        cpu = min(max(most_free + dice.randint(-2, 3), 1), max(sizes.values()))
        self.arguments['job'] = 'large'
        fleet.work['large'] = Work([], is_precious=False)
        fleet.run(f"SELECT FROM sched_submit('large', 'cpu={cpu}, ram=7', count => {dice.randint(1, 3)}, "
                  "mode => 'batch')")

    @contextmanager
    def undone(self) -> Iterator[None]:
        length = len(self.fleet.script)
        self.session.run('SAVEPOINT undone')
        yield
        self.session.run('ROLLBACK TO undone; RELEASE undone')
        del self.fleet.script[length:]

    def call(self, statement: str, tolerated: tuple[str, ...] = ()) -> list[dict[str, Any]] | None:
        self.fleet.script.append(statement)
        outcome = self.session.attempt(statement)
        expect(outcome.state == 'ok' or outcome.state in tolerated, f'{outcome.state} ({outcome.message})')
        return outcome.rows if outcome.state == 'ok' else None

    def plan(self, apply: bool = False, tolerated: tuple[str, ...] = ()) -> list[Move]:
        arguments = spelled(self.arguments | {'apply': apply})
        rows = self.call(f'SELECT * FROM sched_rebalance({arguments})', tolerated)
        expect(all(row['reason'] for row in rows or ()), 'a move has no reason')
        return [Move(row['wave'], Instance(row['job'], row['instance']), row['from_host'], row['to_host'])
                for row in rows or ()]

    def audit(self) -> set[str]:
        return set(self.session.run('SELECT problem, object FROM sched_check()'))

    def expect_no_new_problem(self) -> None:
        expect(self.audit() <= self.problems, f'sched_check has {self.audit() - self.problems}')

    def check_rules(self, plan: list[Move], state: State) -> None:
        """Holds a plan against its arguments, and against the placements that it was made on."""
        hosts = self.fleet.hosts
        expect(len(plan) <= self.arguments['max_moves'], 'the plan is too long')
        moved = {move.instance for move in plan}
        staying = {end.host for instance, end in state.ends.items() if instance not in moved}
        expect(len(moved) == len(plan), 'an instance moves twice')
        for move in plan:
            expect(state.ends[move.instance][:2] == (move.source, 'active'), f'{move} was not at rest there')
            expect('movable' not in self.options or not self.fleet.work[move.instance.job].is_precious,
                   f'{move} is not movable')
            expect('destination' not in self.options or hosts[move.source].rack == hosts[move.target].rack,
                   f'{move} leaves its rack')
            expect(self.goal != 'pack' or move.target in staying, f'{move} goes where nothing stays')
        self.check_waves(plan, state)

    def check_waves(self, plan: list[Move], state: State) -> None:
        waves = [wave for wave, _ in groupby(move.wave for move in plan)]
        first = 2 if state.open and waves[:1] == [2] else 1
        expect(waves == list(range(first, first + len(waves))), f'the waves are {waves}')
        loads: Counter[tuple[int, object]] = Counter()
        for move in open_moves(state) + plan:
            limits: dict[object, int] = dict.fromkeys((move.source, move.target),
                                                      self.options.get('max_per_host', len(state.ends)))
            limits |= {group: self.options.get('max_per_group', 1)
                       for group in self.fleet.work[move.instance.job].groups if group.policy != 'together'}
            for what, limit in limits.items():
                loads[move.wave, what] += 1
                expect(move not in plan or loads[move.wave, what] <= limit, f'{move} is too much for {what}')

    def large_job_starts(self) -> bool:
        with self.undone():
            rows = self.call("SELECT FROM sched_run() WHERE action = 'placed'")
        return bool(rows)

    def breaches(self, state: State) -> list[int]:
        """The work on closed hosts, the overbooking, and then each group."""
        return ([sum(end.host in self.closed for end in state.ends.values()), self.fleet.overbooking(state)]
                + [self.fleet.disorder(state, group) for group in self.fleet.groups])

    def expect_improvement(self) -> None:
        fleet, before, after = self.fleet, self.start, State(self.session)
        if self.goal == 'pack':
            expect(after.hosts() < before.hosts(), 'no host was emptied')
        elif self.goal == 'spread':
            expect(fleet.unevenness(after) < fleet.unevenness(before), 'the fleet is no more even')
        elif self.goal == 'fit':
            expect(self.large_job_starts(), 'the job does not start')
        else:
            was, now = self.breaches(before), self.breaches(after)
            expect(now[0] <= was[0] and now[1] <= was[1] and any(new < old for new, old in zip(now, was)),
                   f'the breaches went from {was} to {now}')
        self.expect_no_worse_soft_group(before, after)

    def expect_no_worse_soft_group(self, before: State, after: State) -> None:
        for group in self.fleet.groups if self.goal != 'repair' else ():
            expect(group.strict or self.fleet.disorder(after, group) <= self.fleet.disorder(before, group),
                   f'{group} is worse')

    def follow_whole(self, plan: list[Move]) -> int:
        """Returns how many hosts were emptied."""
        for wave in range(1, plan[-1].wave + 1):
            before = State(self.session)
            for _, (job, number), _, target in (move for move in plan if move.wave == wave):
                self.call(f"SELECT FROM sched_move('{job}', {number}, '{target}')")
            self.expect_no_new_problem()
            self.expect_no_worse_soft_group(before, State(self.session))
            self.call(CONFIRM_ALL)
        self.expect_no_new_problem()
        self.expect_improvement()
        return len(self.start.hosts() - State(self.session).hosts())

    def apply_until_done(self) -> None:
        for _ in range(MOST_ROUNDS):
            before = State(self.session)
            plan = self.plan(apply=True)
            after = State(self.session)
            self.check_rules(plan, before)
            expect(set(open_moves(after)) - set(open_moves(before)) == first_wave(plan),
                   'what has started is not the first wave')
            self.call(CONFIRM_ALL)
            self.expect_no_new_problem()
            if not plan:
                return
            self.seen['rounds'] += 1
        raise Mismatch('planning again does not end')

    def try_alone(self) -> None:
        plan = self.plan()
        self.session.run('SET LOCAL schedpg.fleet_copy = off')
        expect(self.plan() == plan, 'the plan depends on the fleet copy')
        self.session.run('SET LOCAL schedpg.fleet_copy = on')
        expect(State(self.session).ends == self.start.ends, 'planning has changed the placements')
        self.check_rules(plan, self.start)
        if not plan:
            return
        self.seen.update({self.goal: 1, 'several waves': int(plan[-1].wave > 1),
                          'open moves': int(bool(self.start.open))})
        for move in plan:
            self.seen.update(f'moves of {resource}' for resource in self.start.ends[move.instance].amounts)
            self.seen['moves in groups'] += bool(self.fleet.work[move.instance.job].groups)
        with self.undone():
            emptied = self.follow_whole(plan)
        self.apply_until_done()
        self.expect_improvement()
        if self.goal == 'pack':
            gained = len(self.start.hosts() - State(self.session).hosts())
            expect(gained >= 0.95 * emptied, f'planning again empties {gained} hosts of {emptied}')

    def try_in_race(self) -> None:
        """Rivals keep each transaction open for a moment, so that waves wait for them and go stale."""
        if not self.plan():
            return
        self.seen[f'races of {self.goal}'] += 1
        fleet, dice = self.fleet, self.fleet.dice
        jobs = [job for job in fleet.work if job != 'large']
        scripts = [[fleet.submit(f'rival{rival}-{step}') if dice.random() < 0.5
                    else f"SELECT sched_release('{dice.choice(jobs)}')"
                    for step in range(RIVAL_STEPS)] for rival in range(2)]
        with ThreadPoolExecutor() as pool:
            rivals = [pool.submit(compete, script) for script in scripts]
            while not all(rival.done() for rival in rivals):
                self.call(CONFIRM_ALL, RETRIES + ('42704',))
                self.session.run('BEGIN')
                before = set(open_moves(State(self.session)))
                first = first_wave(self.plan(True, RETRIES))
                started = set(open_moves(State(self.session))) - before
                self.session.run('COMMIT')
                expect(started == first, f'{started} started, and the first wave is {first}')
                self.expect_no_new_problem()
                self.seen['waves in races'] += bool(first)
        for rival in rivals:
            rival.result()
        self.apply_until_done()


def compete(script: list[str]) -> None:
    session = Session(DATABASE)
    for statement in script:
        session.run('BEGIN')
        outcome = session.attempt(statement)
        session.run('SELECT pg_sleep(0.003); COMMIT')
        expect(outcome.state in ('ok',) + RETRIES, f'a rival got {outcome.state} ({outcome.message})')
    session.close()


@contextmanager
def reported(tally: Tally, case: str, fleet: Decayed) -> Iterator[None]:
    try:
        yield
    except Mismatch as mismatch:
        tally.fail(f'{case}: {mismatch}', ';\n'.join(fleet.script) + ';')
    except RuntimeError:
        print(f'-- {case}: the session has ended', *fleet.script, sep=';\n')
        raise


def main() -> None:
    tally = Tally()
    with fresh_database(DATABASE) as session:
        session.run("SET synchronous_commit = off; SET statement_timeout = '60s'")
        for number in range(FLEETS):
            dice = Random(f'{SEED} {number}')
            session.run('BEGIN')
            fleet = Decayed(session, dice, dice.choice((4, 6, 9, 12, 20)))
            session.run('SAVEPOINT decayed')
            length = len(fleet.script)
            for goal in GOALS:
                with reported(tally, f'fleet {number}, {goal}', fleet):
                    Rebalancing(fleet, goal, tally).try_alone()
                session.run('ROLLBACK TO decayed')
                del fleet.script[length:]
            session.run('ROLLBACK')
        for goal, number in product(GOALS, range(10 * RACES)):
            if tally.seen[f'races of {goal}'] < RACES:
                fleet = Decayed(session, Random(f'{SEED} race {number}'), 12)
                with reported(tally, f'race {number}, {goal}', fleet):
                    Rebalancing(fleet, goal, tally).try_in_race()
                session.run('ROLLBACK;' + CLEAR)
    tally.finish(dict.fromkeys(GOALS + ('several waves', 'open moves'), 3)
                 | {f'moves {kind}': 5 for kind in ('of gpu', 'of disk', 'of ip', 'of watts', 'in groups')}
                 | {f'races of {goal}': RACES for goal in GOALS})


if __name__ == '__main__':
    main()
