"""The figures of a replay, as a table and as charts for the terminal."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from statistics import fmean
from typing import NamedTuple

from replay.swf import Job

# Shorter jobs count as this long in a slowdown, or they would decide the mean alone.
SLOWDOWN_BOUND = 10
MINUTE, HOUR, DAY = 60, 3600, 86400
BANDS = {"none": 0, "to 10 min": 10 * MINUTE, "to 1 h": HOUR, "to 6 h": 6 * HOUR, "to 1 day": DAY,
         "to 3 days": 3 * DAY, "longer": float("inf")}
BAR = 50
HEADINGS = ("policy", "mean wait, s", "95th percentile, s", "longest, s", "mean slowdown")


class Summary(NamedTuple):
    mean_wait: float
    percentile_95: int
    longest_wait: int
    slowdown: float


def summarize(jobs: Sequence[Job], waits: Sequence[int]) -> Summary:
    slowdowns = (max(1, (wait + job.run) / max(job.run, SLOWDOWN_BOUND)) for job, wait in zip(jobs, waits))
    return Summary(fmean(waits), sorted(waits)[ceil(0.95 * len(waits)) - 1], max(waits), fmean(slowdowns))


def table(jobs: Sequence[Job], outcomes: Mapping[str, Sequence[int]]) -> Iterator[str]:
    rows: list[Sequence[str]] = [HEADINGS]
    for label, waits in outcomes.items():
        *seconds, slowdown = summarize(jobs, waits)
        rows.append((label, *(f"{figure:,.0f}" for figure in seconds), f"{slowdown:,.2f}"))
    widths = [max(map(len, column)) for column in zip(*rows)]
    for label, *figures in rows:
        yield "  ".join([label.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])


def chart(label: str, waits: Sequence[int]) -> Iterator[str]:
    """A band that has any job gets a mark, so that a few starved jobs show."""
    limits = list(BANDS.values())
    counts = Counter(bisect_left(limits, wait) for wait in waits)
    yield f"{label}: jobs by their wait"
    for band, name in enumerate(BANDS):
        share = counts[band] / len(waits)
        yield f"  {name:<9} {'#' * ceil(BAR * share):.<{BAR}} {share:6.1%} {counts[band]:>8,}"
