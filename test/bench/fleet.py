"""One fleet, loaded both into schedpg and into the tables of the hand-written SQL."""

import os
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from bench.database import BenchError, Database, run_program, scratch_database
from bench.measure import progress

TRACE_FILES = ("openb_node_list_all_node.csv", "openb_pod_list_default.csv")
SMOKE = "SCHEDPG_BENCH_SMOKE"


def find_trace() -> Path | None:
    directory = Path(os.environ["SCHEDPG_DATA"], "alibaba-gpu-2023")
    return directory if all((directory / name).is_file() for name in TRACE_FILES) else None


def describe() -> str:
    if find_trace():
        return "Alibaba's 2023 GPU trace, repeated to size and varied"
    return "generated, since SCHEDPG_DATA has no alibaba-gpu-2023"


def scaled(count: int) -> int:
    """A full-size count, or a tenth of it in a smoke test."""
    return count // 10 if os.environ.get(SMOKE) else count


@cache
def template(hosts: int) -> str:
    """Load a fleet once for all parts. The database goes with the cluster."""
    progress(f"loading {hosts:,} hosts")
    database = Database(f"template_{hosts}")
    run_program("createdb", database.name, "--template=template0")
    database.query("CREATE EXTENSION schedpg")
    database.run_script("fleet/schema")
    trace = find_trace()
    database.run_script("fleet/read-trace" if trace else "fleet/generate", cwd=trace)
    database.run_script("fleet/fill", hosts=hosts)
    database.run_script("fleet/usage")
    database.query("VACUUM (FREEZE, ANALYZE)")
    return database.name


def load(hosts: int, name: str = "fleet") -> AbstractContextManager[Database]:
    """A fresh database with that many unlike, partly used hosts, and a table of requests numbered from 1."""
    return scratch_database(f"{name}_{hosts}", template(hosts))


def count_requests(database: Database) -> int:
    return int(database.query("SELECT count(*) FROM requests"))


def audit(database: Database) -> None:
    if problems := database.query("SELECT * FROM sched_check() LIMIT 5"):
        raise BenchError(f"sched_check found:\n{problems}")
