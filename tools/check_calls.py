"""Check two rules of the design against the call graph, which is read from the compiler's assembly.

The makers of plans reach a lock or a write only through src/commit, and the engine never reaches the store.
Usage: check_calls.py DIRECTORY/src/FOLDER/FILE.s...
"""

import re
import sys
from collections import deque
from pathlib import Path
from typing import Callable, NamedTuple

MAKERS = ("planner", "strategy", "lifecycle", "cycle", "rebalance", "verbs", "attach")
ENGINE = ("condition", "engine", "queue", "planner", "strategy")

# Every lock on a row or a name, and every write, ends in one of these.
LOCKS_AND_WRITES = frozenset("""
    RowTryLock RowLockByName RowShareByName RowLockOrReserve RowsGather RowQueueFor RowAwait RowsAwaitAny
    NameLock RowInsert RowReplace RowRename RowDelete RowUpsert RowTryDelete AttachedWriteHost
""".split())

LABEL = re.compile(r"([A-Za-z_][\w.]*):")
WORD = re.compile(r"[A-Za-z_][\w.]*")


class Symbol(NamedTuple):
    """A function or a variable. Variables count, since a table of methods leads to its functions."""

    file: Path
    name: str

    @property
    def folder(self) -> str:
        parts = self.file.parts
        return parts[len(parts) - parts[::-1].index("src")]


Graph = dict[Symbol, list[Symbol]]


def read_graph(files: list[Path]) -> Graph:
    mentions: dict[Symbol, set[str]] = {}
    exported: dict[str, Symbol] = {}
    for file in files:
        words: set[str] = set()
        for line in file.read_text(errors="replace").splitlines():
            directive, _, operands = line.strip().replace("\t", " ").partition(" ")
            if label := LABEL.match(line):
                words = mentions.setdefault(Symbol(file, label[1]), set())
            elif directive in (".globl", ".global"):
                exported[operands] = Symbol(file, operands)
            elif directive == ".section" and ".debug" in operands:
                words = set()
            elif not directive.startswith(".") or directive in (".quad", ".xword"):
                words.update(WORD.findall(operands))
    return {
        symbol: [Symbol(symbol.file, word) if Symbol(symbol.file, word) in mentions else exported[word]
                 for word in sorted(words) if Symbol(symbol.file, word) in mentions or word in exported]
        for symbol, words in mentions.items()
    }


def find_paths(graph: Graph, folders: tuple[str, ...], is_forbidden: Callable[[Symbol], bool]) -> list[str]:
    """A shortest chain of calls from those folders to each forbidden symbol that avoids src/commit."""
    paths = {symbol: f"{symbol.file.stem}.c: {symbol.name}" for symbol in graph if symbol.folder in folders}
    queue = deque(paths)
    while queue:
        caller = queue.popleft()
        for callee in graph.get(caller, []):
            if callee not in paths and callee.folder != "commit":
                paths[callee] = f"{paths[caller]} -> {callee.name}"
                if not is_forbidden(callee):
                    queue.append(callee)
    return [path for symbol, path in paths.items() if is_forbidden(symbol)]


def main() -> int:
    graph = read_graph([Path(argument) for argument in sys.argv[1:]])
    problems = [f"{name} is listed as a lock or a write, and does not exist"
                for name in sorted(LOCKS_AND_WRITES - {symbol.name for symbol in graph})]
    problems += [f"a maker of plans locks or writes without src/commit: {path}"
                 for path in find_paths(graph, MAKERS, lambda symbol: symbol.name in LOCKS_AND_WRITES)]
    problems += [f"the engine calls the store: {path}"
                 for path in find_paths(graph, ENGINE, lambda symbol: symbol.folder == "store")]
    for problem in problems:
        print(problem)
    return 1 if problems else 0


sys.exit(main())
