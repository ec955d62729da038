"""Backfill never delays a reserved job, and on one host it starts what EASY backfilling starts."""
from collections.abc import Callable
from random import Random

from replay import swf
from replay.simulation import parse_policies, simulate
from support.session import SEED, Session, Tally, fresh_database

PROCESSORS = 20
CASES = 6
MINUTES = 120
tally = Tally()

ORDERS: dict[str, Callable[[swf.Job, int], float]] = {
    'fifo': lambda job, now: job.submit,
    'slowdown': lambda job, now: (job.submit - now) / job.estimate,
}


def easy(jobs: list[swf.Job], rank: Callable[[swf.Job, int], float]) -> list[int]:
    """The wait of each job. No two of them may arrive in the same second."""
    starts: dict[swf.Job, int] = {}
    now = 0
    while len(starts) < len(jobs):
        running = [job for job, start in starts.items() if start + job.run > now]
        free = PROCESSORS - sum(job.size for job in running)
        head_start, spare = None, 0
        waiting = [job for job in jobs if job.submit <= now and job not in starts]
        for job in sorted(waiting, key=lambda job: rank(job, now)):
            stays = head_start is not None and now + job.estimate > head_start
            if job.size <= free and (not stays or job.size <= spare):
                starts[job] = now
                running.append(job)
                free -= job.size
                spare -= job.size if stays else 0
                tally.seen['in order' if head_start is None else 'beside' if stays else 'in time'] += 1
            elif head_start is None:
                ends = {other: starts[other] + other.estimate for other in running}
                room = {at: free + sum(other.size for other in running if ends[other] <= at)
                        for at in ends.values()}
                head_start = min(at for at in room if room[at] >= job.size)
                spare = room[head_start] - job.size
        events = [job.submit for job in jobs] + [starts[job] + job.run for job in running]
        now = min(at for at in events if at > now)
    return [starts[job] - job.submit for job in jobs]


def check_one_host(random: Random) -> None:
    jobs = []
    for submit in sorted(random.sample(range(400_000), 250)):
        run = random.randrange(1, random.choice((600, 6000, 30_000)))
        size = random.choice((1, 1, 2, 3, 5, 8, 13, 20))
        jobs.append(swf.Job(submit, run, size, run + random.randrange(3 * run)))
    for policy in parse_policies(' '.join(ORDERS)):
        found, wanted = simulate(swf.Log(jobs, PROCESSORS, []), policy), easy(jobs, ORDERS[policy.label])
        differing = [(job, wait, other) for job, wait, other in zip(jobs, found, wanted) if wait != other]
        if differing:
            tally.fail(f'{policy.label}: {len(differing)} waits are not those of EASY', str(differing[:3]))


def submission(random: Random, name: str) -> str:
    gpu = random.choice((0, 0, 0, 0.5, 1, 2, 3))
    mode = random.choice(('batch', 'wait', 'try', 'try'))
    return (f"SELECT FROM sched_submit('{name}', 'cpu={random.choice((1, 1, 2, 3, 7))}, gpu={gpu}',"
            f" mode => '{mode}', count => {random.choice((1, 1, 1, 2, 3))},"
            f" duration => '{random.choice((1, 2, 5, 9, 25))} min')")


def check_fleet(session: Session, random: Random) -> None:
    """Work ends on time or early, and claims come between the cycles. No predicted start may slip."""
    script = ['''BEGIN;
        INSERT INTO sched_hosts (name, capacity) SELECT 'h' || n, 'cpu=8' FROM generate_series(1, 4) n;
        INSERT INTO sched_devices (host, name, resource)
        SELECT 'h' || n, 'card' || card, 'gpu' FROM generate_series(2, 4) n, generate_series(1, 4) card''']
    session.run(script[0])
    due: dict[str, int] = {}
    for minute in range(MINUTES):
        script.append(f'''SET LOCAL schedpg.clock = '2030-01-01 {minute // 60}:{minute % 60}+00';
            SELECT FROM (SELECT DISTINCT job FROM sched_placement_rows
                         WHERE ends_at <= current_setting('schedpg.clock')::timestamptz
                            OR job = 'j{random.randrange(2 * minute + 1)}' ORDER BY 1) ended,
                        sched_release(job);
            SELECT FROM sched_run();
            {submission(random, f'j{2 * minute}')}; {submission(random, f'j{2 * minute + 1}')};
            SELECT DISTINCT job, (extract(epoch FROM backfill_until - '2030-01-01 00:00+00') / 60)::integer
            FROM sched_reservations''')
        for job, start in (line.split('|') for line in session.run(script[-1]) if line):
            tally.seen['still reserved' if job in due else 'reserved'] += 1
            if int(start) > due.get(job, int(start)) or int(start) <= minute:
                tally.fail(f'at minute {minute}, {job} is delayed from {due.get(job)} to {start}',
                           ';\n'.join(script))
            due[job] = int(start)
    session.run('ROLLBACK')


check_one_host(Random(SEED))
with fresh_database('backfill') as backend:
    for case in range(CASES):
        check_fleet(backend, Random(f'{SEED} {case}'))
tally.finish({'beside': 10, 'in time': 50, 'reserved': 50, 'still reserved': 100})
