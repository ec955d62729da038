#!/usr/bin/env python3
"""Turn a Markdown page's SQL examples into a psql script, and check the output that the page shows."""

import argparse
import re
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

FENCE = re.compile(r"^ *```(?P<language>\S*) *\n(?P<body>.*?)^ *``` *$", re.MULTILINE | re.DOTALL)
MARKER = "-- Example"


@dataclass
class Example:
    line: int
    sql: str
    shown: str = ""


def read_examples(page: Path) -> list[Example]:
    text = page.read_text(encoding="utf-8")
    examples: list[Example] = []
    sql_end = None
    for block in FENCE.finditer(text):
        body = textwrap.dedent(block["body"])
        if block["language"] == "sql":
            examples.append(Example(text.count("\n", 0, block.start()) + 1, body))
            sql_end = block.end()
        elif block["language"] == "text" and sql_end and not text[sql_end:block.start()].strip():
            examples[-1].shown = body
    return examples


def trimmed(output: str) -> str:
    """Whole lines, without the outer blanks and empty lines that psql prints and editors remove."""
    return "\n" + "".join(line.strip() + "\n" for line in output.splitlines() if line.strip())


def check(page: Path, output: str) -> bool:
    actuals = re.split(rf"^{MARKER}\n", output, flags=re.MULTILINE)[1:]
    ok = True
    for example, actual in zip(read_examples(page), actuals, strict=True):
        if trimmed(example.shown) not in trimmed(actual):
            print(f"{page}:{example.line}: the page shows\n{example.shown}\nbut the example gives\n{actual}")
            ok = False
    return ok


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("extract").add_argument("page", type=Path)
    checker = commands.add_parser("check")
    checker.add_argument("page", type=Path)
    checker.add_argument("output", type=Path, help="what pg_regress made of the extracted script")
    args = parser.parse_args()

    if args.command == "extract":
        for example in read_examples(args.page):
            print(f"{MARKER}\n{example.sql}")
    elif not check(args.page, args.output.read_text(encoding="utf-8")):
        sys.exit(1)


if __name__ == "__main__":
    main()
