"""Claims against kube-scheduler binding the same requests on the same hosts."""

import json
from collections.abc import Iterator
from functools import partial

from bench import fleet, kubernetes
from bench.measure import interleaved, progress
from bench.parts.claims import claims_a_second
from bench.report import Rate, Result

CLAIMS_TARGET = 20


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
    ours = interleaved({"claims": partial(claims_a_second, "schedpg", hosts, 8)})
    yield Rate(f"{hosts:,} hosts, durable claims from 8 clients, against kube-scheduler {version}",
               ours["claims"], theirs, CLAIMS_TARGET, "a second")
