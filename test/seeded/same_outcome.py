"""The same work gets the same outcome, whichever way it comes in."""
from dataclasses import replace
from random import Random
from typing import NamedTuple

from support.scene import Job, random_job, random_residents, random_scene
from support.session import SEED, Session, Tally, fresh_database, literal

CASES = 500
CYCLE = 'SELECT * FROM sched_run()'

TABLES = '''
CREATE TABLE now_rows (id integer PRIMARY KEY, request jsonb, host text);
CREATE TABLE wait_rows (LIKE now_rows INCLUDING ALL);
CREATE FUNCTION now_request(given now_rows) RETURNS jsonb LANGUAGE sql STABLE RETURN (given).request;
CREATE FUNCTION wait_request(given wait_rows) RETURNS jsonb LANGUAGE sql STABLE RETURN (given).request;
SELECT sched_attach('now_rows', request => 'now_request');
SELECT sched_attach('wait_rows', request => 'wait_request', mode => 'wait')
'''


class Result(NamedTuple):
    placements: list[str]
    refusal: tuple[str, str, str] | None


def insert(table: str, requests: list[dict[str, object]]) -> str:
    rows = ', '.join(f'({key}, {literal(request)})' for key, request in enumerate(requests))
    return f'INSERT INTO {table} VALUES {rows} RETURNING id'


def ways_in(job: Job) -> dict[str, list[str]]:
    """The statements of each way. A job that is cut into pieces is a gang of one job for each instance."""
    ways = {
        'now': [job.submit()],
        'try': [job.submit(mode='try')],
        'wait': [job.submit(mode='wait')],
        'batch': [job.submit(mode='batch'), CYCLE],
        'gang': [job.submit(gang='gang', gang_size=1)],
        'batch gang': [job.submit(gang='gang', gang_size=1, mode='batch'), CYCLE]}
    if job.count == 1:
        ways['row'] = [insert('now_rows', [job.request()])]
        ways['waiting row'] = [insert('wait_rows', [job.request()])]
    elif job.count == job.min_count:
        gang = {'gang': 'gang', 'gang_size': job.count}
        pieces = [replace(job, name=f'piece{index}', count=1) for index in range(job.count)]
        ways['pieces'] = [piece.submit(**gang) for piece in pieces]
        ways['batch pieces'] = [piece.submit(**gang, mode='batch') for piece in pieces] + [CYCLE]
        ways['pieces as rows'] = [insert('wait_rows', [job.request() | gang] * job.count), CYCLE]
    return ways


def result_of(session: Session, statements: list[str]) -> Result:
    session.run('SAVEPOINT way')
    refusal = None
    for statement in statements:
        outcome = session.attempt(statement)
        if outcome.state != 'ok':
            refusal = (outcome.state, outcome.constraint, outcome.column)
            break
    return Result(session.run('''
        SELECT host, devices, resources FROM sched_placements WHERE job NOT LIKE 'resident%'
        ORDER BY host, devices, resources::text;
        ROLLBACK TO way'''), refusal)


def agrees(way: str, result: Result, now: Result, lapsed_holds: bool) -> bool:
    if way in ('gang', 'row', 'pieces') and result.refusal != now.refusal:
        return False
    if result.refusal and not (now.refusal and result.refusal[0].startswith('SP')):
        return False
    # A cycle ends every lapsed hold, and a claim only those that it needs, so their hosts may differ.
    if lapsed_holds:
        return bool(result.placements) == bool(now.placements)
    if 'pieces' in way:
        return len(result.placements) == len(now.placements)
    return result.placements == now.placements


def main() -> None:
    tally = Tally()
    with fresh_database('same_outcome') as session:
        session.run(TABLES)
        for number in range(CASES):
            dice = Random(f'{SEED} {number}')
            scene = random_scene(dice, dice.randint(1, 5))
            lapsed_holds = dice.random() < 0.25
            if lapsed_holds:
                # A lapsed member can help a balance, and only a cycle is sure to end it.
                scene.groups = [group for group in scene.groups if group.policy != 'balanced']
            setup = scene.script() + random_residents(dice, scene, scene.hosts,
                                                      hold='1 microsecond' if lapsed_holds else None)
            job = random_job(dice, scene, 'job', dice.choice((1, 1, 2, 3, 4, 5)))
            job.min_count = dice.choice((job.count, dice.randint(1, job.count)))

            session.run(';\n'.join(['VACUUM; BEGIN' if number % 100 == 99 else 'BEGIN'] + setup))
            ways = ways_in(job)
            results = {way: result_of(session, statements) for way, statements in ways.items()}
            session.run('ROLLBACK')

            now = results['now']
            tally.seen[now.refusal[0] if now.refusal else 'placed'] += 1
            for way, result in results.items():
                if not agrees(way, result, now, lapsed_holds):
                    tally.fail(f'case {number}: now gives {now}, and {way} gives {result}',
                               ';\n'.join(setup + ways[way]) + ';')
    tally.finish({'placed': 100, 'SP001': 5, 'SP002': 5, 'SP003': 5})


if __name__ == '__main__':
    main()
