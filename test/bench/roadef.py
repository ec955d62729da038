"""Google's fleets from the ROADEF/EURO 2012 challenge on machine reassignment.

Only the capacities, the demands, the services and the start are read. The contest's costs do not map.
"""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from bench.database import BenchError
from bench.layout import Instance, Layout


def directory() -> Path:
    return Path(os.environ["SCHEDPG_DATA"], "roadef2012")


def names() -> list[str]:
    return sorted(path.stem.removeprefix("model_") for path in directory().glob("model_*.txt"))


class Numbers:
    """A file of whole numbers, read from the front."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.words: Iterator[str] = iter(path.read_text(encoding="utf-8-sig", errors="replace").split())

    def take(self, count: int) -> tuple[int, ...]:
        words = list(islice(self.words, count))
        if len(words) < count:
            raise BenchError(f"{self.path} ends too soon")
        if wrong := next((word for word in words if not word.isdecimal()), None):
            raise BenchError(f"{self.path} has {wrong[:20]!r} where a whole number must be")
        return tuple(map(int, words))

    def one(self) -> int:
        return self.take(1)[0]


def read(model_file: Path, assignment_file: Path) -> Layout:
    model = Numbers(model_file)
    resources = model.one()
    model.take(2 * resources)

    # A machine is two places, its capacities, their safe parts, and the cost of a move to each machine.
    machines = model.one()
    capacities = [model.take(2 + 2 * resources + machines)[2:2 + resources] for _ in range(machines)]

    for _service in range(model.one()):
        _least_spread, dependencies = model.take(2)
        model.take(dependencies)

    # A process is its service, its demands and the cost of moving it.
    processes = [model.take(resources + 2) for _ in range(model.one())]
    hosts = Numbers(assignment_file).take(len(processes))
    if max(hosts, default=0) >= machines:
        raise BenchError(f"{assignment_file} names machine {max(hosts)}, and there are only {machines}")
    return Layout(capacities, [Instance(process[1:-1], process[0]) for process in processes], hosts)


def fleet(name: str) -> Layout:
    return read(directory() / f"model_{name}.txt", directory() / f"assignment_{name}.txt")
