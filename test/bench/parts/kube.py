"""Claims against kube-scheduler binding the same requests on the same hosts."""

import json
from collections.abc import Iterator
from functools import partial

from bench import fleet, kubernetes
from bench.database import scratch_database
from bench.measure import interleaved, progress
from bench.parts.claims import claims_a_second
from bench.parts.cycle import SINGLES, time_cycle
from bench.report import Rate, Result

CLAIMS_TARGET = 20
CYCLE_TARGET = 100


def run() -> Iterator[Result]:
    programs = kubernetes.find_programs()
    if not programs:
        progress(f"kube is skipped: it needs {', '.join(kubernetes.PROGRAMS)} in KUBE_BIN or on PATH")
        return
    hosts = fleet.scaled(5_000)
    sizes = "SELECT json_agg(ARRAY[cpu, mem, gpu] ORDER BY id) FROM {} WHERE id BETWEEN 1 AND {}"
    with fleet.load(hosts) as database:
        nodes, pods = (json.loads(database.query(sizes.format(table, hosts)))
                       for table in ("hosts", "requests"))
    progress(f"binding {len(pods):,} pods on {len(nodes):,} nodes")
    version, theirs = kubernetes.pods_a_second(programs, nodes, pods)
    with scratch_database(SINGLES.database) as backlog:
        backlog.run_script("cycle/fill", jobs=SINGLES.jobs, instances=SINGLES.instances)
        ours = interleaved({"claims": partial(claims_a_second, "schedpg", hosts, 8),
                            "cycle": lambda: 1000 * SINGLES.jobs / time_cycle(SINGLES, "score", [])})
    yield Rate(f"{hosts:,} hosts, durable claims from 8 clients, against kube-scheduler {version}",
               ours["claims"], theirs, CLAIMS_TARGET, "a second")
    yield Rate(f"one cycle over {SINGLES.jobs:,} one-instance jobs, against the same", ours["cycle"], theirs,
               CYCLE_TARGET, "a second")
