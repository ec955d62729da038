#!/usr/bin/env python3
"""Check that each link between the Markdown pages leads to a file, and to a heading if it names one."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FENCE = re.compile(r"^ *```.*?^ *``` *$", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^#+ (.*)$", re.MULTILINE)
LOCAL_LINK = re.compile(r"\]\((?![a-z]+:)(?P<file>[^)#]*)#?(?P<anchor>[^)]*)\)")


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """As GitHub derives them from the headings."""
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in HEADING.findall(prose(page))}


def dead_links(page: Path) -> list[str]:
    dead = []
    for link in LOCAL_LINK.finditer(prose(page)):
        target = page.parent / link["file"] if link["file"] else page
        if not target.exists() or (link["anchor"] and link["anchor"] not in anchors(target)):
            dead.append(f"{page.relative_to(ROOT)}: dead link {link[0][1:]}")
    return dead


if __name__ == "__main__":
    pages = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    sys.exit("\n".join(line for page in pages for line in dead_links(page)) or None)
