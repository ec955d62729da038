"""A workload that the `gpu` provider's constants were not chosen on, in the files of Alibaba's trace.

The jobs are those of KTH's SP2, from the Parallel Workloads Archive. Eight processors count as one GPU.
The log has no cpu, memory or models, so those follow from the job's user.
"""

import csv
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from replay import swf

PROCESSORS_A_GPU = 8
LOAD = 0.98
STRIDE = 17

# cpu in thousandths, memory in MiB, GPUs and their model.
NODES = [(48_000, 262_144, 4, "A"), (96_000, 786_432, 8, "B"), (32_000, 131_072, 2, "C"),
         (64_000, 524_288, 8, "A")] * 50
NEEDED_MODELS = ("A", "B", "A|C", *[""] * 6)


def find_log() -> Path | None:
    log = Path(os.environ["SCHEDPG_DATA"], "parallel-workloads", "KTH-SP2.swf")
    return log if log.is_file() else None


def write_file(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """The loader skips the first line, so that need not name the columns."""
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("header",), *rows])


def write_trace(log: Path, directory: Path) -> None:
    """Jobs from across the log, until they ask for as much of the GPUs as Alibaba's pods do."""
    jobs = swf.read_records(log)[0]
    room = LOAD * 1000 * sum(node[2] for node in NODES)
    pods = []
    for number, job in enumerate(jobs[::STRIDE]):
        processors, user = job.asked, int(job.user)
        gpus = min(8, max(1, processors // PROCESSORS_A_GPU))
        share = min(1000, 1000 * processors // PROCESSORS_A_GPU)
        if (room := room - gpus * share) < 0:
            break
        cpu = gpus * share * (4, 6, 8, 12)[user % 4]
        pods.append((number, cpu, 4 * cpu, gpus, share, NEEDED_MODELS[user % len(NEEDED_MODELS)]))

    unused = ("",) * 5
    write_file(directory / "openb_node_list_gpu_node.csv", ((name, *node) for name, node in enumerate(NODES)))
    write_file(directory / "openb_pod_list_default.csv", ((*pod[:-1], "", *unused) for pod in pods))
    write_file(directory / "openb_pod_list_gpuspec33.csv", ((*pod, *unused) for pod in pods))
