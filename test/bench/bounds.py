"""What no plan can beat. The hosts that stay must hold the total demand and the largest service.

That ignores how the instances divide among those hosts, so a bound need not be reachable.
"""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from bench.database import BenchError, run_program
from bench.layout import Layout


def weighted(weights: Iterable[float]) -> str:
    """A sum over the hosts in use, where x is 1 if the host is emptied."""
    return "\n".join(f" + {weight} x{number}" for number, weight in enumerate(weights))


class Bounds:
    """Each bound is the optimum of an integer program, which GLPK solves."""

    def __init__(self, layout: Layout) -> None:
        residents = Counter(layout.hosts)
        capacities = [layout.capacities[host] for host in residents]
        largest_service = max(Counter(instance.service for instance in layout.instances).values())
        self.variables = " ".join(f"x{number}" for number in range(len(residents)))
        self.hosts = weighted(1 for _ in residents)
        self.moves = weighted(residents.values())
        self.rules = [f"{self.hosts} <= {len(residents) - largest_service}"]
        for limits, amounts in zip(zip(*capacities), zip(*layout.used())):
            # In units of the largest host, since the solver's tolerances suit numbers near 1.
            unit = max(limits) or 1
            spare = sum(limits) - sum(amounts)
            self.rules.append(f"{weighted(limit / unit for limit in limits)} <= {spare / unit}")

    def most_hosts(self, max_moves: int) -> int:
        return self.solve(f"Maximize {self.hosts}", f"{self.moves} <= {max_moves}")

    def least_moves(self, emptied: int) -> int:
        return self.solve(f"Minimize {self.moves}", f"{self.hosts} >= {emptied}")

    def solve(self, objective: str, rule: str) -> int:
        with tempfile.TemporaryDirectory() as directory:
            program, solution = Path(directory, "program"), Path(directory, "solution")
            program.write_text("\n".join([objective, "Subject To", *self.rules, rule,
                                          "Binary", self.variables, "End\n"]))
            log = run_program("glpsol", "--lp", str(program), "--pcost", "--write", str(solution))
            optimum = re.search(r"^s mip \d+ \d+ o (\S+)", solution.read_text(), re.MULTILINE)
        if not optimum:
            raise BenchError(f"glpsol found no optimum:\n{log}")
        return round(float(optimum[1]))
