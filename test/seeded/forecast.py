"""A forecast must come true when cycles are played under schedpg.clock.

Each case is a small fleet with queues, quotas, gangs, arrays, windows and stopping work. After the forecast,
the test reports each instance done when its duration is over. It runs cycles at every tick.
"""
from random import Random

from support.scene import submit
from support.session import SEED, Session, Tally, fresh_database

CASES = 40
TICK = 10  # seconds; every time in a case is a multiple
QUEUES = ['root.a', 'root.b', 'root.c']

SCHEMA = f'''
SET statement_timeout = '30s';
SET schedpg.stop_grace = '{2 * TICK}s';
CREATE FUNCTION moment(second integer) RETURNS timestamptz
RETURN timestamptz '2030-01-01 00:00Z' + second * interval '1 s';
CREATE FUNCTION clock(second integer) RETURNS text
RETURN set_config('schedpg.clock', moment(second)::text, true);

-- Tells when each job first gains an instance. It goes on while anything is to end.
CREATE FUNCTION play(second integer) RETURNS TABLE (name text, at timestamptz) LANGUAGE plpgsql AS $$
DECLARE
    event record;
    is_quiet boolean;
BEGIN
    at := moment(second);
    LOOP
        PERFORM set_config('schedpg.clock', at::text, true);
        PERFORM sched_report(id, 'done') FROM sched_placement_rows WHERE ends_at <= at AND state = 'active';
        FOR round IN 1..8 LOOP
            is_quiet := true;
            FOR event IN SELECT * FROM sched_run() LOOP
                is_quiet := false;
                name := event.job;
                IF event.action = 'placed' THEN
                    RETURN NEXT;
                END IF;
            END LOOP;
            EXIT WHEN is_quiet;
        END LOOP;
        EXIT WHEN NOT EXISTS (SELECT FROM sched_placement_rows WHERE ends_at IS NOT NULL)
              AND NOT EXISTS (SELECT FROM sched_windows WHERE upper(during) > at);
        -- Just after a tick, a job ceases to end in time for a window.
        second := second + CASE WHEN at > moment(second) THEN {TICK} ELSE 0 END;
        at := CASE WHEN at = moment(second) THEN at + interval '1 microsecond' ELSE moment(second) END;
    END LOOP;
END $$'''

COMPARE = '''
CREATE TEMP TABLE foreseen AS SELECT * FROM sched_forecast();
SELECT 'wrong', f.job, 'alone it has', alone FROM foreseen f, sched_forecast(f.job) alone
WHERE f.rank <= 2 AND alone::text <> f::text;
SELECT CASE WHEN expected_start IS DISTINCT FROM at THEN 'wrong' WHEN at IS NULL THEN 'never'
            WHEN at = moment({now}) THEN 'at once' ELSE 'after ' || coalesce(blocked_by, 'others') END,
       job, expected_start, at
FROM foreseen LEFT JOIN (SELECT name, min(at) AS at FROM play({now}) GROUP BY name) played ON name = job'''


def fleet(random: Random, has_queues: bool) -> list[str]:
    hosts = [f'h{number}' for number in range(random.randint(1, 4))]
    script = [f"INSERT INTO sched_hosts (name, capacity) VALUES ('{host}', 'cpu={random.choice([4, 4, 8])}')"
              for host in hosts]
    script.append("INSERT INTO sched_devices (host, name, resource)"
                  " VALUES ('h0', 'g0', 'gpu'), ('h0', 'g1', 'gpu')")
    script.append("INSERT INTO sched_placement_groups (name, policy) VALUES ('apart', 'apart')")
    if has_queues:
        # Not slowdown, under which the order changes between ends too.
        policy = random.choice(['fifo', 'fair', 'owner'])
        script.append(f'''INSERT INTO sched_queues (path, submit_acl, max, max_jobs, properties) VALUES
            ('root', '*', NULL, NULL, '{{"application.sort.policy": "{policy}"}}'),
            ('root.a', '*', 'cpu=6', NULL, NULL), ('root.b', '*', NULL, 2, NULL),
            ('root.c', '*', NULL, NULL, NULL)''')
    for number in range(random.choice([0, 1, 1, 2])):
        begins = TICK * random.randint(0, 12)
        closed = ','.join(random.sample(hosts, random.randint(1, len(hosts))))
        script.append(f'''INSERT INTO sched_windows VALUES ('w{number}',
            tstzrange(moment({begins}), moment({begins + TICK * random.randint(1, 8)})),
            '{TICK * random.randint(0, 5)} s', '{{{closed}}}', NULL,
            {random.choice(['NULL', "'root.c'"])})''')
    return script


def jobs(random: Random, prefix: str, how_many: int, has_queues: bool) -> list[str]:
    script = []
    for number in range(how_many):
        name = f'{prefix}{number}'
        terms: dict[str, object] = {
            'mode': 'batch', 'priority': random.choice([0, 0, 0, 5]),
            'owner': random.choice(['ann', 'bob']),
            'queue': random.choice(QUEUES) if has_queues else None}
        size = random.choice([1, 1, 1, 1, 1, 2])
        if size > 1:
            terms |= {'gang': name, 'gang_size': size}
        for member in range(size):
            count = random.choice([1, 1, 1, 2, 3])
            script.append(submit(
                f'{name}-{member}', **terms, count=count, min_count=random.choice([1, count]),
                resources=f'cpu={random.choice([1, 1, 2, 3, 4])}'
                + random.choice([''] * 7 + [', gpu=0.5', ', gpu=2']),
                placement_groups=['apart'] if random.random() < 0.1 else None,
                duration=None if random.random() < 0.06 else f'{TICK * random.randint(1, 9)} s'))
    return script


def run_case(session: Session, tally: Tally, number: int) -> None:
    random = Random(f'{SEED}/{number}')
    has_queues = random.random() < 0.6
    script = ['BEGIN', 'SELECT clock(0)',
              f"SET LOCAL schedpg.reservation_timeout = '{random.choice([3600, 3600, 3 * TICK])}s'",
              f"SET LOCAL schedpg.reservation_min_wait = '{random.choice([0, 0, 0, 2 * TICK])}s'",
              *fleet(random, has_queues)]
    calls = [*jobs(random, 'old', random.randint(0, 6), has_queues), 'SELECT * FROM sched_run()',
             *(["SELECT sched_requeue('old0-0')"] if random.random() < 0.3 else []),
             f'SELECT clock({TICK})', *jobs(random, 'new', random.randint(2, 8), has_queues)]
    session.run(';\n'.join(script))
    script += [call for call in calls if session.attempt(call).state == 'ok']
    script.append(COMPARE.format(now=TICK))
    for line in session.run(script[-1]):
        kind, _, rest = line.partition('|')
        tally.seen[kind] += 1
        if kind == 'wrong':
            tally.fail(f'case {number}: job|expected|started: {rest}', ';\n'.join(script) + ';')
    session.run('ROLLBACK')


def main() -> None:
    tally = Tally()
    with fresh_database('forecast') as session:
        session.run(SCHEMA)
        for number in range(CASES):
            run_case(session, tally, number)
    tally.finish({'at once': 20, 'never': 10, 'after capacity': 50, 'after quota': 5, 'after window': 5})


if __name__ == '__main__':
    main()
