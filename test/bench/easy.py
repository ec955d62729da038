"""EASY backfilling (Lifka, 1995) on one pool of processors: the baseline for waiting times."""

from collections.abc import Sequence
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple

from replay.swf import Job, Log


class Running(NamedTuple):
    ends: int
    expected_end: int
    size: int


def reservation(size: int, free: int, running: Sequence[Running]) -> tuple[int, int]:
    """When the estimates make room for a job, and how many processors it then leaves over."""
    start = 0
    for job in sorted(running, key=lambda job: job.expected_end):
        if free >= size and job.expected_end > start:
            break
        start, free = job.expected_end, free + job.size
    return start, free - size


def expansion(job: Job, now: int) -> tuple[float, int]:
    return (job.submit - now) / job.estimate, job.estimate


def waits(log: Log, by_slowdown: bool = False) -> list[int]:
    """The first job that does not fit is reserved for, and others pass it only if they cannot delay it."""
    jobs, free, arrived = log.jobs, log.processors, 0
    result = [0] * len(jobs)
    waiting: list[int] = []
    running: list[Running] = []
    while arrived < len(jobs) or waiting:
        now = int(min(running[0].ends if running else inf,
                      jobs[arrived].submit if arrived < len(jobs) else inf))
        while running and running[0].ends == now:
            free += heappop(running).size
        while arrived < len(jobs) and jobs[arrived].submit == now:
            waiting.append(arrived)
            arrived += 1

        reserved_start, spare = None, 0
        for number in sorted(waiting, key=lambda n: expansion(jobs[n], now)) if by_slowdown else waiting[:]:
            job = jobs[number]
            if job.size > free:
                if reserved_start is None:
                    reserved_start, spare = reservation(job.size, free, running)
                continue
            if reserved_start is not None and now + job.estimate > reserved_start:
                if job.size > spare:
                    continue
                spare -= job.size
            waiting.remove(number)
            result[number] = now - job.submit
            free -= job.size
            heappush(running, Running(now + job.run, now + job.estimate, job.size))
    return result
