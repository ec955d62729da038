"""Waiting times on the log of KTH's SP2, through the command `make replay`, against EASY backfilling."""

import time
from collections.abc import Iterator

from bench import easy, fleet, unseen
from bench.measure import progress
from bench.report import Budget, Outcome, Result
from replay import swf
from replay.report import summarize
from replay.simulation import parse_policies, simulate

# The most that the mean bounded slowdown and the longest wait may be.
TARGETS = {"fifo": (94, 265_000), "slowdown": (52, 360_000)}
MOST_SECONDS = 60


def run() -> Iterator[Result]:
    if not (path := unseen.find_log()):
        progress("KTH's log is skipped, since SCHEDPG_DATA lacks it")
        return
    log = swf.read(path)
    log = swf.Log(log.jobs[:fleet.scaled(len(log.jobs))], log.processors, log.notes)
    for policy in parse_policies(" ".join(TARGETS)):
        name = policy.label
        progress(f"replaying {len(log.jobs):,} jobs under {name}")
        began = time.monotonic()
        ours = summarize(log.jobs, simulate(log, policy))
        seconds = time.monotonic() - began
        model = summarize(log.jobs, easy.waits(log, by_slowdown=name == "slowdown"))
        slowdown, longest = TARGETS[name]
        yield Outcome(f"`{name}`, mean bounded slowdown", ours.slowdown, slowdown, "", model.slowdown)
        yield Outcome(f"`{name}`, longest wait", ours.longest_wait, longest, "s", model.longest_wait)
        yield Budget(f"`{name}`, time to replay {len(log.jobs):,} jobs", seconds, MOST_SECONDS, "s")
