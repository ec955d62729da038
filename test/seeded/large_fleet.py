"""On many blocks of unlike hosts, ranking by bounds gives the same answers as scoring every host."""
from random import Random

from support.session import SEED, Session, Tally, fresh_database, literal

ROUNDS = 4
QUESTIONS = 15

# More than two regions of blocks. Hosts with one set of tags lie together, so preferences differ by region.
SETUP = '''
INSERT INTO sched_hosts (name, capacity, tags, attributes)
SELECT 'h' || n,
       format('cpu=%sm, memory=%sMi', CASE WHEN n % 500 = 7 THEN 2000 ELSE 8000 END + n * 7919 % 8009,
              16000 + n * 104729::bigint % 16001)::sched_resources,
       ARRAY[CASE WHEN n % 500 = 7 THEN 'small' WHEN n % 1500 = 8 THEN 'few' ELSE 't' || n % 3 END],
       jsonb_build_object('rack', n % 40, 'serial', n)
FROM generate_series(1, 9000) n;
INSERT INTO sched_placement_groups (name, policy, topology, strict)
VALUES ('apart', 'apart', 'rack', false), ('together', 'together', 'rack', false)
'''


def request(dice: Random) -> str:
    extras: dict[str, object] = {
        'provider': 'pack',
        'placement_groups': [dice.choice(('apart', 'together'))],
        'condition': f'host.serial % {dice.choice((3, 200))} == 1'}
    arguments = {name: extra for name, extra in extras.items() if dice.random() < 0.35}
    arguments['prefer_tags'] = [dice.choice(('t0', 't1', 't2', 'small', 'few'))]
    resources = f'cpu={dice.randint(1, 14000)}m, memory={dice.randint(1, 12000)}Mi'
    named = [f'{name} => {literal(argument)}' for name, argument in arguments.items()]
    return ', '.join([literal(resources), *named])


def question(dice: Random) -> tuple[str, str]:
    if dice.random() < 0.7:
        return 'place', f'SELECT * FROM sched_place({request(dice)})'
    return 'submit', f"SELECT host FROM sched_submit('job', {request(dice)}, count => 4, mode => 'try')"


def answer(session: Session, statement: str, shortcuts: str) -> list[str]:
    return session.run(f'BEGIN; SET LOCAL schedpg.fleet_copy = {shortcuts}; {statement}; ROLLBACK')


def main() -> None:
    tally = Tally()
    dice = Random(SEED)
    with fresh_database('large_fleet') as session:
        session.run(SETUP)
        for number in range(ROUNDS):
            session.run(f"SELECT sched_release('j{number - 2}-' || n) FROM generate_series(0, 4) n")
            for job in range(5):
                session.run(f"SELECT sched_submit('j{number}-{job}', {request(dice)},"
                            " count => 20, mode => 'try')")
            for kind, statement in [question(dice) for _ in range(QUESTIONS)]:
                got, expected = (answer(session, statement, shortcuts) for shortcuts in ('on', 'off'))
                tally.seen[kind if expected else 'none'] += 1
                if got != expected:
                    tally.fail(f'round {number}: {got}, and without shortcuts {expected}', statement)
    tally.finish({'place': 20, 'submit': 5})


if __name__ == '__main__':
    main()
