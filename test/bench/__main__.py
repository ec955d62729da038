"""Run the benchmark's parts, print a Markdown table for each, and put it into docs/performance.md."""

import argparse
import importlib
import os
import pkgutil
import platform
import re
import sys
from pathlib import Path

from bench import fleet, page, parts, report
from bench.database import BenchError, Database

# These take minutes each or need other programs, so they run only when named.
OPTIONAL = ("kube", "million", "soak")


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    version = Database("postgres").query("SHOW server_version").split()[0]
    return (f"PostgreSQL {version}, {os.cpu_count()} CPUs ({model[1] if model else platform.machine()})"
            f" shared with the clients. Fleet: {fleet.describe()}.")


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(parts.__path__)]
    parser = argparse.ArgumentParser(prog="make bench", usage="%(prog)s [B=part]", description=__doc__)
    parser.add_argument("parts", nargs="*", default=[name for name in known if name not in OPTIONAL])
    chosen = parser.parse_args().parts
    if unknown := set(chosen) - {*known, "all"}:
        parser.error(f"no part is named {', '.join(sorted(unknown))}; there are: all, {', '.join(known)}")
    if "SCHEDPG_WORK" not in os.environ:
        parser.error("this creates and drops databases, so it runs only in a throwaway cluster")

    machine = describe_machine()
    print(machine, flush=True)
    for name in known if "all" in chosen else chosen:
        print(f"\n### {name}\n", flush=True)
        results = list(importlib.import_module(f"{parts.__name__}.{name}").run())
        if not results:
            continue
        print(report.table(results), flush=True)
        if not os.environ.get(fleet.SMOKE):
            page.write_section("machine", machine)
            page.write_section(name, report.table(results))
            if name == "place":
                page.write_chart(results)


try:
    main()
except BenchError as error:
    sys.exit(f"bench: {error}")
except KeyboardInterrupt:
    sys.exit(130)
