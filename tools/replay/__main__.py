"""`make replay`: the waits that each policy gives on a log. Its arguments are variables of make."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from replay import ReplayError, report, swf
from replay.simulation import PROPERTIES, Policy, parse_policies, simulate

USAGE = 'make replay LOG=file.swf [POLICIES="fifo slowdown"] [PROCS=number] [JOBS=number]'
DEFAULT_POLICIES = "fifo slowdown"


class Progress:
    """One line for all policies. It is redrawn on a terminal, and elsewhere printed at each tenth."""

    def __init__(self, policies: int, jobs: int) -> None:
        self.played = [0] * policies
        self.total = policies * jobs
        self.tenths = 0

    def update(self, policy: int, played: int) -> None:
        self.played[policy] = played
        done = sum(self.played)
        line = f"replayed {done:,} of {self.total:,} jobs ({100 * done // self.total}%)"
        if sys.stderr.isatty():
            sys.stderr.write(f"\r{line}\033[K" if done < self.total else "\r\033[K")
        elif (tenths := 10 * done // self.total) > self.tenths:
            self.tenths = tenths
            sys.stderr.write(f"{line}\n")
        sys.stderr.flush()


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def count_variable(name: str) -> int | None:
    if not (text := variable(name)):
        return None
    if not text.isdecimal() or not 0 < int(text) < swf.LARGEST:
        raise ReplayError(f'{name} must be a whole number from 1 to {swf.LARGEST - 1}, not "{text}"')
    return int(text)


def simulate_all(log: swf.Log, policies: list[Policy]) -> dict[str, list[int]]:
    progress = Progress(len(policies), len(log.jobs))
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        runs = {policy.label: pool.submit(simulate, log, policy, partial(progress.update, number))
                for number, policy in enumerate(policies)}
        return {label: run.result() for label, run in runs.items()}
    finally:
        pool.shutdown(cancel_futures=True)


def main() -> None:
    if not variable("LOG"):
        raise ReplayError(f"name a log in the Standard Workload Format:\n  {USAGE}")
    if "SCHEDPG_WORK" not in os.environ:
        raise ReplayError(f"this creates and drops databases, so it needs a throwaway cluster:\n  {USAGE}")
    policies = parse_policies(variable("POLICIES") or DEFAULT_POLICIES)
    log = swf.read(Path(os.path.expanduser(variable("LOG"))), count_variable("PROCS"), count_variable("JOBS"))
    days = (log.jobs[-1].submit - log.jobs[0].submit) / report.DAY
    print(f"{len(log.jobs):,} jobs over {days:,.1f} days, on {log.processors:,} processors", *log.notes,
          sep="\n  ", flush=True)

    # A bad setting in the last policy should not cost the time of the others.
    for policy in policies:
        if policy.label not in PROPERTIES:
            simulate(swf.Log(log.jobs[:1], log.processors, []), policy)
    outcomes = simulate_all(log, policies)
    for label, waits in outcomes.items():
        print("", *report.chart(label, waits), sep="\n")
    if all(job.logged_wait >= 0 for job in log.jobs):
        outcomes["as logged"] = [job.logged_wait for job in log.jobs]
    print("", *report.table(log.jobs, outcomes), sep="\n")


try:
    main()
except ReplayError as error:
    sys.exit(f"replay: {error}")
except KeyboardInterrupt:
    sys.exit(130)
