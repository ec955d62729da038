"""One fleet, loaded both into schedpg and into the tables of the hand-written SQL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.database import Database, scratch_database
from bench.measure import progress

TRACE_FILES = ("openb_node_list_all_node.csv", "openb_pod_list_default.csv")


def find_trace() -> Path | None:
    directory = Path(os.environ["SCHEDPG_DATA"], "alibaba-gpu-2023")
    return directory if all((directory / name).is_file() for name in TRACE_FILES) else None


def describe() -> str:
    if find_trace():
        return "Alibaba's 2023 GPU trace, repeated to size"
    return "generated, since SCHEDPG_DATA has no alibaba-gpu-2023"


@contextmanager
def load(hosts: int) -> Iterator[Database]:
    """A database with that many partly used hosts, and a table of requests numbered from 1."""
    progress(f"loading {hosts:,} hosts")
    with scratch_database(f"fleet_{hosts}") as database:
        database.query("CREATE EXTENSION schedpg")
        database.run_script("fleet/schema")
        trace = find_trace()
        database.run_script("fleet/read-trace" if trace else "fleet/generate", cwd=trace)
        database.run_script("fleet/fill", hosts=hosts)
        database.run_script("fleet/usage")
        database.query("VACUUM (FREEZE, ANALYZE)", "CHECKPOINT")
        yield database
