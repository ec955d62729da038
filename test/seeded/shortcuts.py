"""On a changing fleet, conditions, plugins and refusals give the same answers with shortcuts as without."""
from random import Random

from support.both_paths import ANSWER, compare, spelled
from support.session import SEED, Session, Tally, fresh_database, literal

ROUNDS = 30
QUESTIONS = 30
HOSTS = 330
HUGE = 10 * 2 ** 40  # in thousandths, more than a double holds exactly

# Neighbours that round to one float, or to one double, among values of every other type.
NUMBERS = [0, 1, 2, 3, -1, 2.5, 0.1, 16777216, 16777217, 2 ** 53, 2 ** 53 + 1, float(2 ** 53), 1e300]
STRINGS = ['a', 'b', 'ab', '', 'x' * 300]
ODDITIES: list[object] = [None, True, False, [], [1, 2], ['a', 'b'], [True], [False, True], {'n': 1}]
TERMS = {
    'number': ['host.n', 'host.m', 'host["n"]', 'host.n % 2', 'host.n % 3', 'host.n + host.m', 'host.deep.n',
               'host.free.cpu', 'host.instances', 'host.s.len()', 'host.n / 0.0'],
    'string': ['host.s', 'host.t', 'host.tags', 'host.s + "b"'],
    'boolean': ['host.b', 'host.c', 'host.s.startswith("a")', 'host.s.startswith("b")',
                'host.tags.contains("red")', 'server.b', 'true', 'host.n < host.m', 'host.n + server.n > 2']}

SETUP = '''
CREATE FUNCTION picky(host jsonb, server jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN hashtext(host ->> 'name') % 3 = 0 AND (host ->> 'instances')::integer < 3;
SELECT sched_register_predicate('picky', 'picky');
SELECT sched_register_provider('picky', '{picky}', '{least-allocated}');
INSERT INTO sched_placement_groups (name, policy, topology)
VALUES ('apart', 'apart', 't'), ('even', 'balanced', 't')
'''


def value(dice: Random, kind: str) -> object:
    if dice.random() < 0.12:
        return dice.choice([*NUMBERS, *STRINGS, *ODDITIES, *ODDITIES])
    if kind == 'boolean':
        return dice.random() < 0.5
    return dice.choice(NUMBERS) if kind == 'number' else dice.choice(STRINGS)


def attributes(dice: Random) -> dict[str, object]:
    kinds = {'n': 'number', 'm': 'number', 's': 'string', 't': 'string', 'b': 'boolean', 'c': 'boolean'}
    found = {key: value(dice, kind) for key, kind in kinds.items()}
    found |= {'deep': {'n': value(dice, 'number')}, 'hypervisor': dice.choice(('kvm', 'xen'))}
    return {key: item for key, item in found.items() if dice.random() < 0.93}


def fixed(dice: Random, kind: str) -> str:
    if dice.random() < 0.3:
        return 'server.' + kind[0]
    if kind == 'boolean':
        return dice.choice(('true', 'false'))
    return repr(dice.choice(NUMBERS)) if kind == 'number' else f'"{dice.choice(STRINGS)}"'


def condition(dice: Random, depth: int) -> str:
    if depth > 0 and dice.random() < 0.75:
        joined = f'({condition(dice, depth - 1)} {dice.choice(("&&", "||"))} {condition(dice, depth - 1)})'
        return dice.choice(('', '', '!')) + joined
    kind = dice.choice(('number', 'number', 'string', 'boolean'))
    term = f'({dice.choice(TERMS[kind])})'
    if kind == 'boolean' and dice.random() < 0.7:
        return dice.choice(('', '!')) + term
    if kind == 'string' and dice.random() < 0.4:
        return f'{term}.in({", ".join(fixed(dice, kind) for _ in range(dice.randint(1, 3)))})'
    orders = kind == 'number' or dice.random() < 0.1
    operator = dice.choice(('==', '!=', '<', '<=', '>', '>=') if orders else ('==', '!='))
    sides = [term, fixed(dice, kind if dice.random() < 0.95 else dice.choice(list(TERMS)))]
    dice.shuffle(sides)
    return f'({sides[0]} {operator} {sides[1]})'


def add_host(dice: Random, name: str) -> str:
    disk = HUGE + dice.randint(0, 3)
    capacity = f'cpu={dice.randint(2, 12)}, memory={dice.randint(1, 16)}Gi, disk={disk}'
    tags = dice.sample(('red', 'green', 'a'), dice.randint(0, 2))
    script = (f'INSERT INTO sched_hosts (name, capacity, tags, attributes, enabled) VALUES '
              f"('{name}', '{capacity}', {literal(tags)}, {literal(attributes(dice))}, "
              f'{dice.random() < 0.95})')
    if dice.random() < 0.2:
        script += (f"; INSERT INTO sched_devices (host, name, resource, capacity) "
                   f"VALUES ('{name}', 'gpu0', 'gpu', 1), ('{name}', 'gpu1', 'gpu', 1)")
    return script


def change(session: Session, dice: Random, number: int) -> None:
    session.run(add_host(dice, f'new{number}'))
    session.run(f"DELETE FROM sched_hosts WHERE name = 'h{dice.randrange(HOSTS)}' "
                f"AND name NOT IN (SELECT host FROM sched_placements)")
    for _ in range(5):
        session.run(f'UPDATE sched_hosts SET attributes = {literal(attributes(dice))} '
                    f"WHERE name = 'h{dice.randrange(HOSTS)}'")
    session.run(f'''
        SELECT sched_submit('work{number}', 'cpu=2, memory=1Gi', count => 12, mode => 'try');
        SELECT sched_submit('share{number}', 'gpu=600m', count => 4, mode => 'try');
        SELECT sched_submit('metal{number}', 'cpu={dice.randint(2, 12)}, memory=4Gi', provider => 'baremetal',
                            mode => 'try');
        DELETE FROM sched_dynamic_tags;
        INSERT INTO sched_dynamic_tags (name, tag, condition)
        VALUES ('rule', 'ruled', {literal(condition(dice, 1))})
    ''')


def question(dice: Random, conditions: list[str]) -> str:
    arguments: dict[str, object] = {'condition': dice.choice(conditions), 'attributes': attributes(dice)}
    if dice.random() < 0.4:
        return f"SELECT host FROM sched_place(top => {dice.choice((0, 200))}, {spelled(arguments)})"

    resources = f'cpu={dice.randint(1, 13)}, memory={dice.choice((1, 4, 15, 16, 17))}Gi'
    resources += dice.choice(('', '', '', ', gpu=700m', ', gpu=2', f', disk={HUGE + 2}.001'))
    extras: dict[str, object] = {
        dice.choice(('require_tags', 'exclude_tags', 'prefer_tags')): [dice.choice(('ruled', 'red'))],
        'exclude_hosts': ['new0'],
        'placement_groups': [dice.choice(('apart', 'even'))],
        'provider': dice.choice(('pack', 'picky', 'picky', 'baremetal')),
        'options': {'overrides': {dice.choice(('ruled', 'green')): {'cpu': dice.randint(1, 14)}}}}
    arguments |= {name: extra for name, extra in extras.items() if dice.random() < 0.25}
    if dice.random() < 0.3:
        return f"SELECT * FROM sched_place('{resources}', {spelled(arguments)})"
    count = dice.choice((1, 1, 1, 5))
    return f"SELECT host FROM sched_submit('job', '{resources}', count => {count}, {spelled(arguments)})"


def main() -> None:
    tally = Tally()
    dice = Random(SEED)
    with fresh_database('shortcuts') as session:
        session.run(';\n'.join([ANSWER, SETUP] + [add_host(dice, f'h{number}') for number in range(HOSTS)]))
        conditions = ['']
        for number in range(ROUNDS):
            change(session, dice, number)
            # Some stay for several rounds, so that what is known of them has to follow the changes.
            conditions = [''] + conditions[-6:] + [condition(dice, dice.randint(0, 2)) for _ in range(4)]
            statements = [question(dice, conditions if dice.random() < 0.5 else [condition(dice, 2)])
                          for _ in range(QUESTIONS)]
            compare(session, tally, statements, number)
    tally.finish({'some': 200, 'none': 20, 'SP001': 10, 'SP002': 50})


if __name__ == '__main__':
    main()
