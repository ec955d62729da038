"""Run the benchmark's parts, print a Markdown table for each, and put it into the manual."""

import argparse
import importlib
import os
import pkgutil
import platform
import re
import sys
import time
from pathlib import Path

from bench import fleet, page, parts, report
from bench.database import BenchError, Database
from bench.measure import progress
from replay import ReplayError

# The other parts run only when named, which keeps a run to about ten minutes.
DEFAULT = ("place", "conditions", "claims", "gpu", "pools", "packing", "waits", "reclaim", "backlog",
           "worker", "life", "preemption", "rebalancing", "moves", "scaling")
WITH_ROWS = ("moves:", "rebalancing:", "scaling:")


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    version = Database("postgres").query("SHOW server_version").split()[0]
    return (f"PostgreSQL {version}, {os.cpu_count()} CPUs ({model[1] if model else platform.machine()})"
            f" shared with the clients. Fleet: {fleet.describe()}.")


def run_part(choice: str) -> list[report.Result]:
    """A choice is a part's name, or `name:row` where the part can run one row by itself."""
    name, *row = choice.split(":")
    print(f"\n### {choice}\n", flush=True)
    began = time.monotonic()
    results = list(importlib.import_module(f"{parts.__name__}.{name}").run(*row))
    progress(f"{choice} took {time.monotonic() - began:.0f} s")
    if results:
        print(report.table(results), flush=True)
    return results


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(parts.__path__)]
    parser = argparse.ArgumentParser(prog="make bench", usage="%(prog)s [B=part]", description=__doc__)
    parser.add_argument("parts", nargs="*", default=DEFAULT)
    chosen = parser.parse_args().parts
    if unknown := {choice for choice in chosen if not choice.startswith(WITH_ROWS)} - {*known, "all"}:
        parser.error(f"no part is named {', '.join(sorted(unknown))}; there are: all, {', '.join(known)}")
    if "SCHEDPG_WORK" not in os.environ:
        parser.error("this creates and drops databases, so it runs only in a throwaway cluster")

    machine = describe_machine()
    print(machine, flush=True)
    verdicts = []
    for choice in known if "all" in chosen else chosen:
        results = run_part(choice)
        verdicts += [result.cells()[-1] for result in results]
        if results and choice in known and not os.environ.get(fleet.SMOKE):
            page.write_section("machine", machine)
            page.write_section(choice, report.table(results))
            if choice == "place":
                page.write_chart(results)
    print(f"\nTargets: {verdicts.count(report.MET)} met, {verdicts.count(report.MISSED)} missed.")


try:
    main()
except (BenchError, ReplayError) as error:
    sys.exit(f"bench: {error}")
except KeyboardInterrupt:
    sys.exit(130)
