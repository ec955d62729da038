"""What a part reports, and its Markdown table."""

from collections.abc import Iterable
from dataclasses import dataclass

HEADINGS = ("Case", "schedpg", "Baseline", "Ratio", "Target", "Result")


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


@dataclass(frozen=True)
class Speedup:
    """Two times for the same work. The target, if any, is the least ratio of the baseline's to ours."""

    case: str
    ours: float
    baseline: float
    target: float | None = None
    unit: str = "µs"

    def cells(self) -> tuple[str, ...]:
        ratio = self.baseline / self.ours
        goal = ("", "") if self.target is None else (f"{self.target:g}x", verdict(ratio >= self.target))
        times = (f"{time:,.0f} {self.unit}" for time in (self.ours, self.baseline))
        return (self.case, *times, f"{ratio:.2f}x", *goal)


@dataclass(frozen=True)
class Budget:
    """A figure that has no baseline and must stay under a limit."""

    case: str
    value: float
    limit: float
    unit: str

    def cells(self) -> tuple[str, ...]:
        return (self.case, f"{self.value:,.1f} {self.unit}", "", "", f"under {self.limit:g} {self.unit}",
                verdict(self.value < self.limit))


Result = Speedup | Budget


def table(results: Iterable[Result]) -> str:
    rows = [HEADINGS, ("---", "--:", "--:", "--:", "--:", "---"), *(result.cells() for result in results)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
