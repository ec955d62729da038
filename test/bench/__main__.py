"""Run the benchmark's parts and print a Markdown table for each."""

import argparse
import importlib
import os
import pkgutil
import sys

from bench import fleet, parts, report
from bench.database import BenchError, Database


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(parts.__path__)]
    parser = argparse.ArgumentParser(prog="make bench", usage="%(prog)s [B=part]", description=__doc__)
    parser.add_argument("parts", nargs="*", default=known)
    chosen = parser.parse_args().parts
    if unknown := set(chosen) - set(known):
        parser.error(f"no part is named {', '.join(sorted(unknown))}; there are: {', '.join(known)}")
    if "SCHEDPG_WORK" not in os.environ:
        parser.error("this creates and drops databases, so it runs only in a throwaway cluster")

    version = Database("postgres").query("SHOW server_version")
    print(f"PostgreSQL {version}, {os.cpu_count()} CPUs. Fleet: {fleet.describe()}.", flush=True)
    for name in chosen:
        results = list(importlib.import_module(f"{parts.__name__}.{name}").run())
        print(f"\n### {name}\n\n{report.table(results)}", flush=True)


try:
    main()
except BenchError as error:
    sys.exit(f"bench: {error}")
except KeyboardInterrupt:
    sys.exit(130)
