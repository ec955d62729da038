"""A throwaway etcd, kube-apiserver and kube-scheduler on loopback, with their default scheduling settings.

All nodes and pods exist before the scheduler starts.
"""

import base64
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any

from bench.database import TIMEOUT_SECONDS, BenchError

Json = dict[str, Any]
Size = list[int]  # thousandths of a cpu, MiB, GPUs
PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler")
HOST = "127.0.0.1"
GPU = "example.com/gpu"
PODS = "/api/v1/namespaces/default/pods"
WRITERS = 8
POLL_SECONDS = 0.5  # each poll costs the scheduler several milliseconds of CPU
ALGORITHM = "scheduler_scheduling_algorithm_duration_seconds"
BOUND = 'scheduler_schedule_attempts_total{profile="default-scheduler",result="scheduled"}'
PARKED = 'scheduler_pending_pods{queue="unschedulable"}'


@dataclass
class Endpoint:
    """An HTTPS server on loopback, trusted through the certificate it generated."""

    port: int
    certificate: Path
    token: str = ""

    def connect(self) -> HTTPSConnection:
        context = ssl.create_default_context(cafile=self.certificate)
        return HTTPSConnection(HOST, self.port, timeout=60, context=context)

    def call(self, connection: HTTPSConnection, path: str, body: Json | None = None) -> str:
        headers = {"Content-Type": "application/json"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        payload = json.dumps(body).encode() if body else None
        connection.request("POST" if body else "GET", path, payload, headers)
        response = connection.getresponse()
        text = response.read().decode()
        if response.status >= 300:
            raise HTTPException(f"{path}: {response.status} {text[:300]}")
        return text

    def get(self, path: str) -> str:
        with closing(self.connect()) as connection:
            return self.call(connection, path)

    def create(self, path: str, objects: list[Json]) -> None:
        def write(offset: int) -> None:
            with closing(self.connect()) as connection:
                for body in objects[offset::WRITERS]:
                    self.call(connection, path, body)

        pool = ThreadPoolExecutor(WRITERS)
        try:
            list(pool.map(write, range(WRITERS)))
        finally:
            pool.shutdown(wait=False)  # on failure, writers end when the server does


class Program:
    """A child process with an empty environment, killed when `stack` unwinds."""

    def __init__(self, stack: ExitStack, binary: Path, work: Path, flags: Json) -> None:
        self.log = work / f"{binary.name}.log"
        argv = [str(binary), *(f"--{name}={value}" for name, value in flags.items())]
        environment: dict[str, str] = {}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(argv, cwd=work, env=environment, stdout=log, stderr=log)
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)

    def wait_for(self, probe: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                probe()
                return
            except (OSError, HTTPException):
                time.sleep(0.02)
        raise BenchError(f"{self.log.stem} did not start:\n{self.log.read_text()[-2000:]}")


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        ports = [listener.getsockname()[1] for listener in held]
    return ports


def signing_key() -> str:
    """A random P-256 key in SEC 1 form: the API server will not start without one."""
    der = bytes.fromhex(f"3031020101042001{secrets.token_hex(31)}a00a06082a8648ce3d030107")
    body = base64.b64encode(der).decode()
    return f"-----BEGIN EC PRIVATE KEY-----\n{body}\n-----END EC PRIVATE KEY-----\n"


def amounts(cpu: int, mem: int, gpu: int) -> Json:
    return {"cpu": f"{cpu}m", "memory": f"{mem}Mi"} | ({GPU: str(gpu)} if gpu else {})


def node(index: int, size: Size) -> Json:
    capacity = amounts(*size) | {"pods": "1000"}
    status = {"capacity": capacity, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": {"name": f"node-{index:06}"}, "status": status}


def pod(index: int, size: Size) -> Json:
    wanted = amounts(*size)
    container = {"name": "task", "image": "none", "resources": {"requests": wanted, "limits": wanted}}
    return {"metadata": {"name": f"pod-{index:06}"}, "spec": {"containers": [container]}}


def scheduler_config(work: Path, api: Endpoint) -> Path:
    cluster = {"server": f"https://{HOST}:{api.port}", "certificate-authority": str(api.certificate)}
    kubeconfig, config = work / "kubeconfig.json", work / "scheduler.json"
    kubeconfig.write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "bench",
        "clusters": [{"name": "bench", "cluster": cluster}],
        "users": [{"name": "bench", "user": {"token": api.token}}],
        "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}],
    }))
    config.write_text(json.dumps({
        "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 100_000, "burst": 100_000},
        "leaderElection": {"leaderElect": False},
        "enableProfiling": False, "enableContentionProfiling": False,
    }))
    return config


def metrics(endpoint: Endpoint) -> Callable[[str], float]:
    values = dict(line.rsplit(" ", 1) for line in endpoint.get("/metrics").splitlines())
    return lambda name: float(values.get(name, 0))


def find_programs() -> dict[str, Path] | None:
    """From the directory KUBE_BIN, or else from PATH."""
    found = {name: shutil.which(name, path=os.environ.get("KUBE_BIN")) for name in PROGRAMS}
    programs = {name: Path(path).absolute() for name, path in found.items() if path}
    return programs if len(programs) == len(PROGRAMS) else None


def start_api_server(stack: ExitStack, programs: dict[str, Path], work: Path) -> Endpoint:
    client_port, peer_port, api_port = free_ports(3)
    client_url, peer_url = f"http://{HOST}:{client_port}", f"http://{HOST}:{peer_port}"
    api = Endpoint(api_port, work / "apiserver.crt", secrets.token_hex(16))
    (work / "tokens.csv").write_text(f"{api.token},bench,bench,system:masters\n")
    (work / "signing.key").write_text(signing_key())

    etcd = Program(stack, programs["etcd"], work, {
        "data-dir": "etcd", "initial-cluster": f"default={peer_url}",
        "listen-client-urls": client_url, "advertise-client-urls": client_url,
        "listen-peer-urls": peer_url, "initial-advertise-peer-urls": peer_url,
    })
    etcd.wait_for(lambda: socket.create_connection((HOST, client_port), 1).close())
    server = Program(stack, programs["kube-apiserver"], work, {
        "bind-address": HOST, "advertise-address": HOST, "external-hostname": HOST,
        "secure-port": api_port, "cert-dir": work, "etcd-servers": client_url,
        "endpoint-reconciler-type": "none", "service-cluster-ip-range": "127.1.0.0/24",
        "token-auth-file": "tokens.csv", "anonymous-auth": "false",
        "service-account-issuer": f"https://{HOST}:{api_port}",
        "service-account-key-file": "signing.key", "service-account-signing-key-file": "signing.key",
        # No controller runs to create service accounts or to lift the not-ready taint.
        "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
        "enable-priority-and-fairness": "false",
        "max-requests-inflight": 0, "max-mutating-requests-inflight": 0,
    })
    server.wait_for(lambda: (api.get("/readyz"), api.get("/api/v1/namespaces/default")))
    return api


def bind_all(stack: ExitStack, program: Path, work: Path, api: Endpoint, pods: int) -> float:
    """Seconds from the scheduler's first attempt until every pod is bound or parked as unschedulable."""
    exporter = Endpoint(free_ports(1)[0], work / "kube-scheduler.crt")
    Program(stack, program, work, {
        "config": scheduler_config(work, api),
        "bind-address": HOST, "secure-port": exporter.port, "cert-dir": work,
        "authorization-always-allow-paths": "/metrics",
    }).wait_for(lambda: metrics(exporter))

    began = time.monotonic()
    deadline = began + TIMEOUT_SECONDS
    while (metric := metrics(exporter))(BOUND) + metric(PARKED) < pods:
        if time.monotonic() > deadline:
            raise BenchError(f"kube-scheduler did not finish in {TIMEOUT_SECONDS} s")
        if metric(f"{ALGORITHM}_count"):
            time.sleep(POLL_SECONDS)
        else:  # still loading its caches
            began = time.monotonic()
            time.sleep(0.05)
    return time.monotonic() - began


def pods_a_second(programs: dict[str, Path], nodes: list[Size], pods: list[Size]) -> tuple[str, float]:
    """The version of Kubernetes, and the rate at which it binds these pods."""
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kube-bench-")))
        api = start_api_server(stack, programs, work)
        api.create("/api/v1/nodes", [node(*item) for item in enumerate(nodes)])
        api.create(PODS, [pod(*item) for item in enumerate(pods)])
        seconds = bind_all(stack, programs["kube-scheduler"], work, api, len(pods))
        bound = sum("nodeName" in item["spec"] for item in json.loads(api.get(PODS))["items"])
        version = json.loads(api.get("/version"))["gitVersion"]
    return version, bound / seconds
