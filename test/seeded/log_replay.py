"""`make replay`: waits against a worked example and a model, logs as people save them, and its messages."""
import gzip
import os
import subprocess
import sys
from pathlib import Path
from random import Random

from bench import easy
from replay import swf
from replay.simulation import parse_policies, simulate
from support.session import SEED, Tally

FILE = Path(os.environ['SCHEDPG_WORK'], 'a log.swf')
tally = Tally()


def line(submit: int, run: int, size: int, estimate: int, user: int = 1) -> str:
    return f'1 {submit} 7 {run} {size} -1 -1 {size} {estimate} -1 1 {user} 1 -1 -1 -1 -1 -1\n'


# The second job needs the whole machine. The third ends before that can start, and the fourth would not.
SMALL = ('; MaxProcs: 4\n' + line(0, 1000, 3, 1000) + line(10, 100, 4, 100) + line(20, 50, 1, 500)
         + line(100, 1000, 1, 2000))


def expect(what: str, found: object, wanted: object) -> None:
    tally.seen['checks'] += 1
    if found != wanted:
        tally.fail(what, f'found {found}, and wanted {wanted}')


def read(content: bytes) -> swf.Log:
    FILE.write_bytes(content)
    return swf.read(FILE)


def says(content: str | bytes, status: int, *phrases: str, **variables: str) -> None:
    FILE.write_bytes(content.encode() if isinstance(content, str) else content)
    unset = dict.fromkeys(('POLICIES', 'PROCS', 'JOBS'), '')
    done = subprocess.run([sys.executable, '-B', '-m', 'replay'], text=True, capture_output=True,
                          env={**os.environ, **unset, 'LOG': str(FILE), **variables})
    output = ' '.join((done.stdout + done.stderr).split())
    missing = [phrase for phrase in phrases if phrase not in output]
    expect(f'in "{output}"', (done.returncode, missing, 'Traceback' in output), (status, [], False))


def check_reading() -> None:
    clean = read(SMALL.encode())
    expect('the first job', (clean.jobs[0], clean.processors), (swf.Job(0, 1000, 3, 1000, '1', 7), 4))
    header, *jobs = SMALL.splitlines(keepends=True)
    for name, content in {
        'gzip': gzip.compress(SMALL.encode()),
        'Windows': SMALL.replace('\n', '\r\n').encode('utf-8-sig'),
        'tabs and empty lines': SMALL.replace(' ', '\t').replace('\n', ' \n\n').encode(),
        'Latin-1': f'; Malmö\n{SMALL}'.encode('latin-1'),
        'decimals': SMALL.replace(' 1000 ', ' 1000.00 ').encode(),
        'out of order, with the header last': ''.join([*reversed(jobs), header.upper()]).encode(),
        'nodes and processors': f'{SMALL};MaxNodes:2'.encode(),
    }.items():
        expect(name, read(content), clean)

    odd = read((line(0, 90, 2, 60) + line(1, 30, 1, -1) + line(2, -1, 1, 60) + line(3, 5, -1, 60)).encode())
    expect('odd jobs', ([job[:4] for job in odd.jobs], odd.processors, len(odd.notes)),
           ([(0, 60, 2, 60), (1, 30, 1, 30)], 2, 5))


def check_command() -> None:
    # The waits are 0, 990, 0 and 1000 seconds, and the slowdowns 1, 10.9, 1 and 2.
    says(SMALL, 0, '4 jobs over 0.0 days, on 4 processors', 'replayed 4 of 4 jobs',
         'fifo 498 1,000 1,000 3.73', f'to 1 h {"#" * 25}{"." * 25} 50.0% 2', 'as logged 7 7 7',
         POLICIES='FIFO')
    says(SMALL, 0, '2 jobs', 'fifo 0 0 0 1.00', POLICIES='fifo', PROCS='7', JOBS='2')
    says(SMALL, 1, 'name a log', LOG='')
    says(SMALL, 1, 'cannot read', LOG=f'{FILE}.missing')
    says(SMALL, 1, 'no policy is named "fastest"', POLICIES='fifo fastest')
    says(SMALL, 1, 'PROCS must be a whole number', PROCS='many')
    says(SMALL, 1, 'schedpg.nonsense', POLICIES='fifo,schedpg.nonsense=1')
    says(SMALL, 1, 'usage.halflife', 'soon', POLICIES='fairshare,usage.halflife=soon')
    says(SMALL, 1, '"usage.halflif" is not', POLICIES='fairshare,usage.halflif=1d')
    says(SMALL[:-20], 1, 'line 5', '18 fields')
    says(SMALL.replace(' 50 ', ' 0:50 '), 1, 'line 4', 'run time', '0:50')
    says('; MaxProcs: 4\n', 1, 'lists no jobs')
    says('; MaxProcs: 4\n' + line(0, 5, 8, 5), 1, 'more than 4 processors')
    says(gzip.compress(SMALL.encode())[:-9], 1, 'damaged gzip')
    says(SMALL.encode('utf-16'), 1, 'UTF-8')


def check_generated_log() -> None:
    """It has more jobs than one step of the replay, and many that arrive or end in the same second."""
    random = Random(SEED)
    runs = [60 * random.choice((1, 2, 10, 30, 120)) for _ in range(300)]
    log = read(''.join(line(600 * random.randrange(450), run, random.choice((1, 1, 2, 3, 8, 11, 16)),
                            run * random.choice((1, 2, 5)), random.randrange(5)) for run in runs).encode())
    outcomes = {policy.label: simulate(log, policy)
                for policy in parse_policies('fifo slowdown owner fairshare')}
    expect('fifo is EASY backfilling', outcomes['fifo'], easy.waits(log))
    expect('so is slowdown, in its order', outcomes['slowdown'], easy.waits(log, by_slowdown=True))
    expect('different outcomes', len({tuple(waits) for waits in outcomes.values()}), len(outcomes))
    for label, waits in outcomes.items():
        spans = [(job.submit + wait, job.submit + wait + job.run, job.size)
                 for job, wait in zip(log.jobs, waits)]
        peak = max(sum(size for start, end, size in spans if start <= now < end) for now, _, _ in spans)
        expect(f'{label}: the least wait, and the most in use', (min(waits), peak), (0, 16))


check_reading()
check_command()
check_generated_log()
tally.finish({})
