"""Put results into the manual, between marker comments, and draw its chart."""

import re
from collections.abc import Iterable
from html import escape
from pathlib import Path

from bench.report import Result, Speedup

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGES = (DOCS / "performance.md", DOCS / "quality.md")
CHART = DOCS / "performance.svg"
WIDTH, MARGIN, LONGEST_BAR, HEADER_HEIGHT, PAIR_HEIGHT = 720, 16, 480, 44, 66
TITLE = "Time to get the best ten hosts. Shorter is better; each pair has its own scale."
OURS, BASELINE, INK = "#336791", "#b4bcc4", "#1f2328"


def write_section(name: str, text: str) -> None:
    """A part that has no markers leaves the pages as they are."""
    begin, end = f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"
    for path in PAGES:
        page = path.read_text(encoding="utf-8")
        page = re.sub(f"{begin}.*?{end}", lambda _: f"{begin}\n{text}\n{end}", page, flags=re.DOTALL)
        path.write_text(page, encoding="utf-8")


def label(x: float, y: int, text: str, weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y}" font-weight="{weight}">{escape(text)}</text>'


def pair_of_bars(result: Speedup, top: int) -> Iterable[str]:
    yield label(MARGIN, top + 12, result.case)
    for y, name, time, colour in ((top + 19, "schedpg", result.ours, OURS),
                                  (top + 37, "plain SQL", result.baseline, BASELINE)):
        length = max(1, LONGEST_BAR * time / max(result.ours, result.baseline))
        yield f'<rect x="{MARGIN}" y="{y}" width="{length:.1f}" height="15" fill="{colour}"/>'
        yield label(MARGIN + length + 6, y + 12, f"{name}: {time:,.0f} {result.unit}")


def write_chart(results: Iterable[Result]) -> None:
    """The comparisons with hand-written SQL, each pair on a linear scale of its own."""
    pairs = [result for result in results if type(result) is Speedup]
    height = HEADER_HEIGHT + PAIR_HEIGHT * len(pairs)
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" fill="{INK}"'
             ' font-family="sans-serif" font-size="13">',
             '<rect width="100%" height="100%" fill="white"/>',
             label(MARGIN, 26, TITLE, "bold")]
    for number, result in enumerate(pairs):
        lines += pair_of_bars(result, HEADER_HEIGHT + PAIR_HEIGHT * number)
    CHART.write_text("\n".join([*lines, "</svg>\n"]), encoding="utf-8")
