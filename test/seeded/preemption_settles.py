"""In random worlds with gangs, quotas and grace, preemption comes to an end.

On the way no job or gang is cut below its minimum, and whoever evicts starts once its victims have stopped.
SCHEDPG_SCALE multiplies the number of worlds.
"""
import json
from random import Random

from support.scene import Amounts, Host, Job, Scene
from support.session import SCALE, SEED, Tally, fresh_database
from support.tree import Queue, Tree, random_tree

WORLDS = 2000
MOST_CYCLES = 100
GRACES = (0, 30, 90)  # in seconds

# Cycles are 30 seconds apart, which is also the delay.
SCHEMA = f'''
SET schedpg.preemption = on;
SET schedpg.preemption_delay = '30s';
SET schedpg.clock = '2030-01-01';

-- Counts the instances that were stopping, placed or preempted. Some stop before their grace is over.
CREATE FUNCTION cycle(policy text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    changes integer;
BEGIN
    PERFORM set_config('schedpg.clock', (current_setting('schedpg.clock')::timestamptz + '30s')::text, true);
    changes := (SELECT count(*) FROM sched_placements WHERE state = 'stopping');
    IF changes > 0 THEN
        PERFORM sched_report(id, 'interrupted') FROM sched_placements
        WHERE state = 'stopping' AND (job LIKE 'j1-%' OR instance = 2);
    END IF;
    changes := changes + (SELECT count(*) FROM sched_run(policy) WHERE action IN ('placed', 'preempted'));
    IF changes > 0 AND EXISTS (
        SELECT FROM sched_job_rows j,
            LATERAL (SELECT count(*) FROM sched_placements WHERE job = j.name AND state = 'active') p (active)
        GROUP BY coalesce(gang, name) HAVING bool_or(active > 0) AND bool_or(active < min_count))
    THEN
        PERFORM set_config('test.cut', 'a job or gang ran below its minimum', true);
    END IF;
    RETURN changes;
END $$;

-- One cycle without a change is not yet the end: a delay may be running.
CREATE FUNCTION settle(policy text) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    quiet integer := 0;
BEGIN
    FOR round IN 1 .. {MOST_CYCLES} LOOP
        quiet := CASE cycle(policy) WHEN 0 THEN quiet + 1 ELSE 0 END;
        EXIT WHEN quiet = 2;
    END LOOP;
    RETURN json_build_array(
        ARRAY(SELECT job FROM sched_history WHERE outcome = 'preempted'),
        ARRAY(SELECT 'it does not settle' WHERE quiet < 2
              UNION ALL SELECT current_setting('test.cut') WHERE current_setting('test.cut', true) <> ''
              UNION ALL SELECT detail || ' evicted and did not start' FROM sched_history victim
                  WHERE outcome = 'preempted' AND NOT EXISTS (
                      SELECT FROM sched_history WHERE job = victim.detail
                          AND abs(extract(epoch FROM began_at - victim.ended_at)) <= {max(GRACES)})
              UNION ALL SELECT problem::text FROM sched_check() problem));
END $$'''


def random_world(dice: Random) -> list[str]:
    """Work that arrives one piece at a time, with some cycles in between."""
    scene = Scene([Host(f'h{index}', dice.randint(3, 6), dice.randint(3, 6))
                   for index in range(dice.choice((1, 1, 2, 2, 3)))])
    tree = random_tree(dice, 3, ['cpu', 'memory'])
    for queue in tree.queues:
        queue.grace = f'{dice.choice(GRACES)}s' if dice.random() < 0.3 else None
    statements = scene.script() + tree.script()
    statements.append(f"SET LOCAL schedpg.stop_grace = '{dice.choice(GRACES)}s'")
    for index in range(dice.randint(4, 7)):
        members = dice.choice((1, 1, 1, 2))
        gang = {'gang': f'j{index}', 'gang_size': members} if members > 1 else {}
        leaf = dice.choice(tree.leaves())
        for member in range(members):
            count = dice.choice((1, 1, 1, 2, 3))
            most = 4 if count * members == 1 else 2
            job = Job(f'j{index}-{member}', Amounts(dice.randint(1, most), dice.randint(0, most)), count,
                      dice.randint(1, count), priority=dice.randint(0, 2),
                      queue=leaf if dice.random() < 0.85 else dice.choice(tree.leaves()))
            statements.append(job.submit(mode='wait', **gang))
        if dice.random() < 0.2:
            statements.append("SELECT FROM cycle('score')")
    return statements


def two_guarantees_on_one_host(dice: Random) -> list[str]:
    """The four jobs would evict each other in turn for ever, if priority always won inside a leaf."""
    tree = Tree([Queue(f'root.{name}', {'cpu': 2}, priority_fence=True) for name in 'ab'])
    jobs = [Job(f'{name}{size}', Amounts(size), priority=size, queue=f'root.{name}')
            for name in 'ab' for size in (2, 3)]
    dice.shuffle(jobs)
    return (Scene([Host('h', 3, 1)]).script() + tree.script()
            + [f"SET LOCAL schedpg.stop_grace = '{dice.choice(GRACES)}s'"]
            + [job.submit(mode='wait') for job in jobs])


def main() -> None:
    tally = Tally()
    worlds = round(WORLDS * SCALE)
    with fresh_database('preemption_settles') as session:
        session.run(SCHEMA)
        for number in range(worlds):
            dice = Random(f'{SEED} {number}')
            world = two_guarantees_on_one_host if number % 100 == 0 else random_world
            policy = dice.choice(('score', 'score', 'first-fit', 'bin-packing', 'max-min'))
            script = ';\n'.join(['BEGIN'] + world(dice) + [f"SELECT settle('{policy}')", 'ROLLBACK'])
            victims, problems = json.loads(session.run(script)[-1])
            if problems:
                tally.fail(f'world {number}: {problems[0]}', script + ';')
            tally.seen['with evictions' if victims else 'without evictions'] += 1
            tally.seen['with a gang evicted'] += any(job.endswith('-1') for job in victims)
            if number % 100 == 99:
                session.run('VACUUM')
    tally.finish({'with evictions': worlds // 6, 'with a gang evicted': worlds // 100})


if __name__ == '__main__':
    main()
