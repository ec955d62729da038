"""What a part reports, and its Markdown table."""

from collections.abc import Iterable
from dataclasses import dataclass

HEADINGS = ("Case", "schedpg", "Baseline", "Ratio", "Target", "Result")
MET, MISSED = "met", "**missed**"


def verdict(met: bool) -> str:
    return MET if met else MISSED


def number(value: float) -> str:
    """Small figures, other than counts, keep enough digits for their ratio to be checked."""
    return f"{value:,.{0 if isinstance(value, int) or value >= 20 else 1 if value >= 2 else 2}f}"


@dataclass(frozen=True)
class Speedup:
    """Two times for the same work. The target, if any, is the least ratio of the baseline's to ours."""

    case: str
    ours: float
    baseline: float
    target: float | None = None
    unit: str = "µs"

    def ratio(self) -> float:
        return self.baseline / self.ours

    def goal(self, target: float) -> tuple[str, str]:
        return f"at least {target:g}x", verdict(self.ratio() >= target)

    def cells(self) -> tuple[str, ...]:
        figures = (f"{number(figure)} {self.unit}" for figure in (self.ours, self.baseline))
        goal = ("", "") if self.target is None else self.goal(self.target)
        return (self.case, *figures, f"{self.ratio():.2f}x" if self.baseline else "", *goal)


class Rate(Speedup):
    """Two rates. The target is the least ratio of ours to the baseline's."""

    def ratio(self) -> float:
        return self.ours / self.baseline


class Cost(Rate):
    """Two costs. The target is the greatest ratio of ours to the baseline's."""

    def goal(self, target: float) -> tuple[str, str]:
        return f"at most {target:g}x", verdict(self.ratio() <= target)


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


@dataclass(frozen=True)
class Outcome(Budget):
    """A figure that has a limit of its own, beside the baseline's."""

    baseline: float

    def cells(self) -> tuple[str, ...]:
        figures = (f"{figure:,.0f} {self.unit}" if self.unit else f"{figure:.2f}"
                   for figure in (self.value, self.baseline))
        return (self.case, *figures, f"{self.value / self.baseline:.2f}x",
                f"at most {self.limit:,g} {self.unit}".strip(), verdict(self.value <= self.limit))


@dataclass(frozen=True)
class Figure:
    """An outcome that is shown and not judged."""

    case: str
    value: float
    unit: str

    def cells(self) -> tuple[str, ...]:
        return (self.case, f"{self.value:,.1f} {self.unit}", "", "", "", "")


Result = Speedup | Budget | Figure


def table(results: Iterable[Result]) -> str:
    rows = [HEADINGS, ("---", "--:", "--:", "--:", "--:", "---"), *(result.cells() for result in results)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
