"""On a changing fleet, requests with pools and parts get the same answers with shortcuts as without."""
from random import Random

from support.both_paths import ANSWER, compare, spelled
from support.session import SEED, Session, Tally, fresh_database, literal

ROUNDS = 20
QUESTIONS = 25
HOSTS = 260
RACKS = 16
ZONES = 3
TAGS = ('fast', 'cheap')
CHANCES = {'prefer_tags': 0.4, 'avoid_tags': 0.05}


def place_of(dice: Random) -> dict[str, object]:
    rack = dice.randrange(RACKS)
    found = {'rack': rack, 'zone': f'z{rack % ZONES}'}
    return {key: value for key, value in found.items() if dice.random() < 0.95}


def add_host(dice: Random, name: str) -> str:
    """Some hosts have a limit of their own on power, some plain volume, and some an address as a device."""
    capacity = f'cpu={dice.randint(4, 16)}' + dice.choice(('', '', ', power=6', ', power=0', ', volume=9'))
    script = [f"INSERT INTO sched_hosts (name, capacity, attributes) "
              f"VALUES ('{name}', '{capacity}', {literal(place_of(dice))})"]
    for number, resource in enumerate(['disk'] * dice.randint(0, 3) + ['ip'] * (dice.random() < 0.1)):
        script += [f"INSERT INTO sched_devices (host, name, resource, capacity) "
                   f"VALUES ('{name}', 'd{number}', '{resource}', {dice.choice((4, 10))})",
                   f"INSERT INTO sched_device_traits (host, device, tags, attributes) "
                   f"VALUES ('{name}', 'd{number}', {literal(some_tags(dice))}, "
                   f"{literal({'numa': dice.randrange(2)})})"]
    return ';\n'.join(script)


def some_tags(dice: Random) -> list[str]:
    return [tag for tag in TAGS if dice.random() < 0.4]


def add_pools(dice: Random) -> str:
    """The last racks have none."""
    racks = [("'rack'", f"'{rack}'") for rack in range(RACKS - 2)]
    zones = [("'zone'", f"'z{zone}'") for zone in range(ZONES)]
    reaches = {'power': (racks, 60), 'ip': (racks + racks[:4], 8), 'volume': (zones * 2 + racks[:3], 50),
               'licence': ([('NULL', 'NULL')] * 2, 12)}
    rows = [f"('{resource}{number}', '{resource}', {dice.randint(1, most)}, {topology}, {domain}, "
            f"{literal(some_tags(dice))}, {resource == 'volume'})"
            for resource, (domains, most) in reaches.items()
            for number, (topology, domain) in enumerate(domains)]
    return ('INSERT INTO sched_pools (name, resource, capacity, topology, domain, tags, sticky) VALUES '
            + ', '.join(rows))


def part(dice: Random) -> dict[str, object]:
    resource, most = dice.choice((('disk', 11), ('disk', 4), ('volume', 25), ('ip', 2), ('licence', 3)))
    extras: dict[str, object] = {
        dice.choice(('require_tags', 'exclude_tags')): [dice.choice(TAGS)],
        'prefer_tags': dice.choice(([TAGS[0]], [TAGS[1]], list(TAGS))),
        'avoid_tags': [dice.choice(TAGS)],
        'condition': dice.choice(('device.free > 5', 'device.numa == 1')),
        'count': 2}
    found = {key: extra for key, extra in extras.items()
             if dice.random() < CHANCES.get(key, 0.15)}
    if 'avoid_tags' in found:
        found.pop('prefer_tags', None)
    if 'count' in found:
        found['distinct'] = dice.random() < 0.5
    return {'resources': f'{resource}={dice.randint(1, most)}', **found}


def request(dice: Random) -> str:
    resources = f'cpu={dice.randint(1, 5)}'
    resources += dice.choice(('', f', power={dice.randint(1, 8)}',
                              f', power={dice.randint(1, 60)}', ', ip=1'))
    options: dict[str, object] = {'parts': [part(dice) for _ in range(dice.randint(0, 3))]}
    arguments: dict[str, object] = {'options': options}
    if dice.random() < 0.2:
        arguments['provider'] = 'pack'
    return f"'{resources}', {spelled(arguments)}"


def change(session: Session, dice: Random, number: int) -> None:
    """Every other round leaves the pools alone, so that what is known of them has to follow the work."""
    session.run(add_host(dice, f'new{number}'))
    session.run(f"UPDATE sched_hosts SET attributes = {literal(place_of(dice))} "
                f"WHERE name IN ('h{dice.randrange(HOSTS)}', 'h{dice.randrange(HOSTS)}') "
                f"AND name NOT IN (SELECT host FROM sched_placements)")
    if number % 2 == 0:
        session.run(f"UPDATE sched_pools SET enabled = NOT enabled WHERE name = 'ip{dice.randrange(RACKS)}';"
                    "UPDATE sched_pools SET capacity = capacity + 9 "
                    f"WHERE name = 'power{dice.randrange(RACKS)}'")
    for job in range(6):
        session.run(f"SELECT sched_submit('work{number}/{job}', {request(dice)}, "
                    f"count => {dice.randint(1, 4)}, mode => 'try')")
    session.run("SELECT sched_release(name) FROM sched_jobs "
                f"WHERE name LIKE 'work{dice.randrange(ROUNDS)}/%'")


def question(dice: Random) -> str:
    if dice.random() < 0.6:
        return f'SELECT * FROM sched_place({request(dice)}, top => {dice.choice((1, 10, 200))})'
    return f"SELECT * FROM sched_submit('job', {request(dice)}, count => {dice.choice((1, 1, 3))})"


def main() -> None:
    tally = Tally()
    dice = Random(SEED)
    with fresh_database('pool_shortcuts') as session:
        hosts = [add_host(dice, f'h{number}') for number in range(HOSTS)]
        session.run(';\n'.join([ANSWER, *hosts, add_pools(dice)]))
        for number in range(ROUNDS):
            change(session, dice, number)
            compare(session, tally, [question(dice) for _ in range(QUESTIONS)], number)
    tally.finish({'some': 150, 'none': 10, 'SP001': 5, 'SP002': 5})


if __name__ == '__main__':
    main()
