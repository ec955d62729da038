"""Run one task for agent.py, and record how it ended.

A keeper needs neither the agent nor the database. It kills its task at a time that each heartbeat puts off.
So the work stops before it can be started elsewhere, whether the agent is cut off, hangs or is dead.
"""

import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

TICK = 0.1


def now() -> float:
    """A clock that all processes share, that nobody can set, and that counts a suspension."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


@contextmanager
def lock(directory: Path) -> Iterator[int]:
    """Unlike a process id in a file, a lock cannot outlast its holders, even through a reboot."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(directory: Path) -> bool:
    try:
        with lock(directory):
            return False
    except BlockingIOError:
        return True


class Orders(NamedTuple):
    stop: bool
    kill_at: float


class Task:
    """The directory through which the agent and a keeper talk. It is locked while the keeper lives."""

    def __init__(self, path: Path) -> None:
        self.path, self.script = path, path / "script"

    def is_running(self) -> bool:
        return is_locked(self.path)

    def give(self, orders: Orders) -> None:
        (self.path / "orders.new").write_text(json.dumps(orders))
        (self.path / "orders.new").replace(self.path / "orders")

    def orders(self) -> Orders:
        return Orders(*json.loads((self.path / "orders").read_text()))

    def record(self, status: str, detail: str) -> None:
        (self.path / "result").write_text(json.dumps([status, detail]))

    def result(self) -> tuple[str, str]:
        try:
            status, detail = json.loads((self.path / "result").read_text())
            return status, detail
        except (FileNotFoundError, ValueError):
            return "interrupted", "its keeper died"


def run(task: Task) -> tuple[str, str]:
    shutdown = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: shutdown.set())
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if now() >= task.orders().kill_at:
        return "interrupted", "too late to start"

    # The guard kills the task's whole process group when its pipe closes, so also if the keeper is killed.
    with subprocess.Popen(["sh", "-c", "trap '' TERM; read _; kill -KILL 0"], stdin=subprocess.PIPE,
                          process_group=0) as guard:
        process = subprocess.Popen(["sh", task.script], process_group=guard.pid)
        stopped = False
        while process.poll() is None:
            orders = task.orders()
            if now() >= orders.kill_at:
                os.killpg(guard.pid, signal.SIGKILL)
                process.wait()
                return "interrupted", "killed" if orders.stop else "no heartbeat"
            if (orders.stop or shutdown.is_set()) and not stopped:
                os.killpg(guard.pid, signal.SIGTERM)
                stopped = True
            time.sleep(TICK)
    # A task that was told to stop may exit with 0 and yet have work left.
    if stopped or shutdown.is_set():
        return "interrupted", "stopped"
    code = process.returncode
    return "failed" if code else "done", f"signal {-code}" if code < 0 else f"exit {code}"


if __name__ == "__main__":
    kept = Task(Path(sys.argv[1]))
    kept.record(*run(kept))
