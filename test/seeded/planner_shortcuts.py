"""Bounds on scores, rankings by domain and counts of room give the answers that the plain path gives."""
from collections.abc import Callable
from random import Random

from support.scene import submit
from support.session import SEED, Outcome, Session, Tally, fresh_database, literal

Request = dict[str, object]

GROUPS = [(f'{policy}-{topology}-{strict}', policy, topology, strict)
          for policy in ('apart', 'balanced', 'together') for topology in (None, 'zone', 'rack')
          for strict in ('true', 'false')]

REASON_FOR = '''
CREATE FUNCTION reason_for(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    EXECUTE statement;
    RAISE 'placed, and taken back';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RETURN detail || hint;
END $$
'''


def insert(table: str, rows: list[tuple[object, ...]]) -> str:
    return f'INSERT INTO {table} VALUES ' + ', '.join(f'({", ".join(map(literal, row))})' for row in rows)


def enabled(dice: Random) -> str:
    return str(dice.random() < 0.95)


def fleet(dice: Random, count: int, with_devices: bool) -> list[str]:
    hosts: list[tuple[object, ...]] = []
    devices: list[tuple[object, ...]] = []
    for index in range(count):
        attributes = {'zone': dice.choice('xxyz'), 'rack': f'r{dice.randrange(9)}'}
        if dice.random() < 0.05:
            del attributes[dice.choice(('zone', 'rack'))]
        capacity = f'cpu={dice.choice((8, 12, 24, 96))}, memory={dice.choice((24, 60, 384))}Gi'
        hosts.append((f'h{index}', capacity, ['ssd'] * dice.randrange(2), attributes, enabled(dice)))
        sizes = dice.choice(((1,), (1,), (1,), (2,), (1, 2)))
        for resource, most in (('gpu', 12), ('nic', 2)) if with_devices else ():
            devices += [(f'h{index}', f'{resource}{number}', resource, dice.choice(sizes), enabled(dice))
                        for number in range(dice.randint(0, most))]
    return ([insert('sched_hosts (name, capacity, tags, attributes, enabled)', hosts)]
            + [insert('sched_devices (host, name, resource, capacity, enabled)', devices)] * with_devices
            + [insert('sched_placement_groups (name, policy, topology, strict, max_per_domain, max_skew)',
                      [(*group, dice.choice((1, 2, 30)) if group[1] == 'apart' else 1,
                        dice.choice((1, 3)) if group[1] == 'balanced' else 1) for group in GROUPS]),
               "SELECT sched_register_provider('roomy', '{}', '{capacity, least-allocated}')"])


def shape(dice: Random) -> str:
    gpu = dice.choice((0, 0.01, 0.25, 0.5, 1, 1, 2, 3, 9, *[dice.randint(1, 999) / 1000] * 2))
    return (f'cpu={dice.randint(1, 8)}, memory={dice.randint(0, 24)}Gi, gpu={gpu}, '
            f'nic={dice.choice((0, 0, 0, 0.3, 1))}')


def for_devices(dice: Random, shapes: list[str]) -> Request:
    return {'resources': dice.choice(shapes) if dice.random() < 0.8 else shape(dice), 'provider': 'gpu',
            'count': dice.choice((1, 1, 1, 3, 12)),
            'condition': dice.choice((None, None, None, 'host.zone != "x"'))}


def for_groups(dice: Random, shapes: list[str]) -> Request:
    count = dice.choice((3, 8, 20, 60))
    return {'resources': f'cpu={dice.choice((0.1, 1, 3))}, memory={dice.randint(0, 3)}Gi', 'count': count,
            'min_count': dice.choice((1, count)), 'provider': dice.choice((None, None, 'pack', 'roomy')),
            'placement_groups': [group[0] for group in dice.sample(GROUPS, dice.choice((1, 1, 2, 3)))],
            'attributes': dice.choice((None, {'project': 'p'})),
            'require_tags': dice.choice((None, None, ['ssd']))}


def for_room(dice: Random, shapes: list[str]) -> Request:
    return {'resources': dice.choice(shapes), 'count': dice.choice((16, 25, 40, 80, 400)),
            'provider': dice.choice((None, 'gpu')),
            'placement_groups': dice.choice(([], [], [dice.choice(GROUPS)[0]])),
            'options': dice.choice((None, None, {'overrides': {'ssd': 'cpu=5'}}))}


def disturbance(dice: Random, shapes: list[str], step: int) -> str:
    """Something that moves the weights of the shapes, or what the groups count."""
    return dice.choice((
        f"SELECT sched_release('j{dice.randint(0, step)}')",
        f"SELECT sched_release('j{dice.randint(0, step)}')",
        f"SELECT sched_move('j{dice.randint(0, step)}', 1)",
        f"UPDATE sched_hosts SET enabled = NOT enabled WHERE name = 'h{dice.randrange(20)}' RETURNING name",
        insert('sched_shapes (resources, weight)', [(dice.choice(shapes), dice.choice((0.1, 1, 9)))
                                                    for _ in range(6)]) + ' RETURNING weight',
        'DELETE FROM sched_shapes RETURNING weight'))


def answer(session: Session, statement: str) -> Outcome:
    outcome = session.attempt(statement)
    outcome.rows = [{key: row.get(key) for key in ('instance', 'host', 'devices', 'score', 'reason_for')}
                    for row in outcome.rows]
    return outcome


def run_case(session: Session, tally: Tally, dice: Random, draw: Callable[[Random, list[str]], Request],
             hosts: int, steps: int) -> None:
    script = fleet(dice, hosts, draw is not for_groups)
    shapes = [shape(dice) for _ in range(dice.choice((3, 40)))]
    session.run(';\n'.join(['BEGIN'] + script))
    for step in range(steps):
        request = {key: value for key, value in draw(dice, shapes).items() if value}
        script.append(submit(f'j{step}', **request))
        top = f"SELECT * FROM sched_place({literal(request['resources'])}, provider => 'gpu', top => 20)"
        reason = f'SELECT reason_for({literal(script[-1])})'
        statements = [top] * (draw is for_devices) + [reason] * (draw is for_room) + [script[-1]]

        session.run('SAVEPOINT plain; SET LOCAL schedpg.fleet_copy = off')
        plain = [answer(session, statement) for statement in statements]
        session.run('ROLLBACK TO plain; RELEASE plain')
        fast = [answer(session, statement) for statement in statements]

        tally.seen[f'{draw.__name__} {fast[-1].state}'] += 1
        if fast != plain:
            tally.fail(f'{draw.__name__}: the copy gives {fast}, and the plain path {plain}',
                       ';\n'.join(script))
            break
        if dice.random() < 0.4:
            script.append(disturbance(dice, shapes, step))
            session.attempt(script[-1])
    session.run('ROLLBACK; VACUUM')


# How requests are drawn, in how many cases, on how many hosts, and how many of them.
KINDS = ((for_devices, 5, 90, 90), (for_groups, 25, 70, 12), (for_room, 25, 20, 8))


def main() -> None:
    tally = Tally()
    with fresh_database('planner_shortcuts') as session:
        session.run(REASON_FOR)
        for draw, cases, hosts, steps in KINDS:
            for number in range(cases):
                run_case(session, tally, Random(f'{SEED} {draw.__name__} {number}'), draw, hosts, steps)
    tally.finish({'for_devices ok': 200, 'for_groups ok': 100, 'for_groups SP002': 5, 'for_room ok': 10,
                  'for_room SP001': 5, 'for_room SP002': 20})


if __name__ == '__main__':
    main()
