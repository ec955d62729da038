"""Among hundreds of changing jobs, the guarantees cover exactly those that a plain walk says they do.

Each job has a host to itself. A probe that needs that host starts only if the job is not covered below the
fork of their queues. Half of the changes are another session's, and come through the change log.
"""
from collections import Counter
from dataclasses import dataclass
from random import Random

from support.session import SEED, Session, Tally, fresh_database

WORLDS = 4
HOSTS = 300
ROUNDS = 3
CHANGES = 25
LEAVES = ('root.a.b.c', 'root.a.b.d', 'root.a.e', 'root.f')
GUARANTEED = ('root.a.b.c', 'root.a.b', 'root.a.e', 'root.a', 'root.f')  # each before its ancestors
PROBES = {'root.probe': 1, 'root.a.probe': 2, 'root.a.b.probe': 3}  # and the depth of cover that stops each

PROBE = '''
CREATE FUNCTION yields(host text, queue text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    started boolean;
BEGIN
    started := EXISTS (SELECT FROM sched_submit('probe', 'slots=1', hosts => ARRAY[host], queue => queue,
                                                priority => 9, mode => 'try',
                                                options => '{"evict_others": true}'));
    RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
    RETURN started;
END $$'''


@dataclass
class Job:
    host: str  # and its name
    queue: str
    priority: int
    size: dict[str, int]


def amounts(size: dict[str, int]) -> str:
    return ', '.join(f'{name}={amount}' for name, amount in size.items())


def cover(jobs: list[Job], guarantees: dict[str, Counter[str]]) -> dict[str, int]:
    """The depth of the queue that covers each job. They are given oldest first."""
    depths: dict[str, int] = {}
    for queue in GUARANTEED:
        below = [job for job in jobs if f'{job.queue}.'.startswith(f'{queue}.')]
        room = Counter(guarantees[queue])
        for job in sorted(below, key=lambda job: (job.host not in depths, -job.priority)):
            if job.host in depths or all(amount <= room[name] for name, amount in job.size.items()):
                depths.setdefault(job.host, queue.count('.'))
                room.subtract(job.size)
    return depths


def draw_guarantees(dice: Random) -> dict[str, Counter[str]]:
    """Every queue lists every resource, and has room for all the probes and jobs in "slots"."""
    guarantees: dict[str, Counter[str]] = {queue: Counter(slots=1) for queue in PROBES}
    for queue in GUARANTEED:
        own = Counter(cpu=dice.randint(20, 120), disks=dice.randint(5, 60), slots=HOSTS)
        guarantees[queue] = sum((size for child, size in guarantees.items()
                                 if child.rpartition('.')[0] == queue), own)
    return guarantees


def play(prober: Session, other: Session, dice: Random, tally: Tally) -> None:
    guarantees = draw_guarantees(dice)
    sizes = [{'cpu': dice.randint(1, 5), 'disks': dice.choice((0, 0, 1, 3))}
             for _ in range(dice.choice((2, 4, 12)))]
    jobs: list[Job] = []

    def submit(host: str) -> str:
        size = {name: amount for name, amount in dice.choice(sizes).items() if amount} | {'slots': 1}
        job = Job(host, dice.choice(LEAVES), dice.randint(0, 2), size)
        jobs.append(job)
        return (f"SELECT FROM sched_submit('{host}', '{amounts(size)}', hosts => '{{{host}}}',"
                f" queue => '{job.queue}', priority => {job.priority})")

    def change() -> str:
        job = dice.choice(jobs)
        if dice.random() < 0.5:
            job.priority = dice.randint(0, 2)
            return f"SELECT FROM sched_alter('{job.host}', priority => {job.priority})"
        jobs.remove(job)
        return f"SELECT FROM sched_release('{job.host}'); {submit(job.host)}"

    rows = [f"('{queue}', '*', '{amounts(size)}')" for queue, size in guarantees.items()]
    prober.run(f"INSERT INTO sched_queues (path, submit_acl, guaranteed) VALUES {', '.join(rows)},"
               " ('root.a.b.d', '*', NULL);"
               "INSERT INTO sched_hosts (name, capacity)"
               f" SELECT 'h' || n, 'cpu=5, disks=3, slots=1' FROM generate_series(1, {HOSTS}) n;"
               + ';'.join(submit(f'h{n + 1}') for n in range(HOSTS)))
    for number in range(ROUNDS):
        depths = cover(jobs, guarantees)
        tally.seen.update(f'depth {depths.get(job.host, 0)}' for job in jobs)
        for probe, stopped_by in PROBES.items():
            fork = probe.rpartition('.')[0]
            cousins = [job.host for job in jobs if job.queue.startswith(f'{fork}.')]
            yielding = prober.run(f"SELECT host FROM unnest('{{{','.join(cousins)}}}'::text[]) host"
                                  f" WHERE yields(host, '{probe}')")
            if wrong := set(yielding) ^ {host for host in cousins if depths.get(host, 0) < stopped_by}:
                tally.fail(f'round {number}: {probe} is wrong about {sorted(wrong)}', '')
        for session in prober, other:
            session.run(';'.join(change() for _ in range(CHANGES)))


def main() -> None:
    tally = Tally()
    for world in range(WORLDS):
        with fresh_database('cover') as prober:
            other = Session('cover')
            for session in prober, other:
                session.run('SET synchronous_commit = off')
            prober.run(f'SET schedpg.preemption = on; {PROBE}')
            play(prober, other, Random(f'{SEED} {world}'), tally)
            other.close()
    tally.finish({f'depth {depth}': 50 for depth in range(4)})


if __name__ == '__main__':
    main()
