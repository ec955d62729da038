#!/usr/bin/env python3
"""Run the work that schedpg places on one host. The PG* variables name the database.

A job's attribute "command" is a shell script. Each runs under a keeper (keeper.py), which outlives the agent.
All state is in DIRECTORY, so an agent that is started again goes on where the last one stopped.
"""

import argparse
import logging
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from psycopg.rows import class_row

import keeper
from keeper import Orders, Task, now

GRACE = 2.0  # seconds from SIGTERM to SIGKILL, for work whose room has already been freed
MARGIN = 0.5  # work is killed so many seconds before stop_by

HEARTBEAT = """
    SELECT placement, job, instance, state, devices, attributes ->> 'command' AS command,
           started_at IS NOT NULL AS started, extract(epoch FROM stop_by - now())::float8 AS seconds_left
    FROM sched_heartbeat(%s, make_interval(secs => %s))
    WHERE attributes ->> 'command' IS NOT NULL"""


class Duty(NamedTuple):
    placement: int
    job: str
    instance: int
    state: str
    devices: list[str]
    command: str
    started: bool
    seconds_left: float | None


class Agent:
    def __init__(self, connection: psycopg.Connection[Any], host: str, directory: Path, ttl: float) -> None:
        self.connection, self.host, self.directory, self.ttl = connection, host, directory, ttl
        self.next_beat = 0.0

    def tasks(self) -> dict[int, Task]:
        return {int(path.stem): Task(path) for path in self.directory.glob("[0-9]*.placement")}

    def report(self, duty: Duty, status: str, detail: str | None = None) -> None:
        logging.info("%s/%d: %s", duty.job, duty.instance, status)
        self.connection.execute("SELECT sched_report(%s, %s, %s)", (duty.placement, status, detail))

    def start(self, duty: Duty, orders: Orders) -> Task:
        task = Task(self.directory / f"{duty.placement}.placement")
        task.path.mkdir()
        task.script.write_text(duty.command, encoding="utf-8")
        task.give(orders)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        environment.update(SCHEDPG_HOST=self.host, SCHEDPG_JOB=duty.job, SCHEDPG_INSTANCE=str(duty.instance),
                           SCHEDPG_DEVICES=",".join(duty.devices))
        # The keeper inherits the lock, so there is no moment at which it runs without it.
        with keeper.lock(task.path) as lock:
            subprocess.Popen([sys.executable, keeper.__file__, task.path], env=environment, pass_fds=[lock],
                             stdin=subprocess.DEVNULL, start_new_session=True)
        return task

    def orders_for(self, duty: Duty, sent_at: float) -> Orders:
        """Times count from before the heartbeat was sent, so they pass here before they do on the server."""
        if duty.seconds_left is None:
            return Orders(stop=False, kill_at=sent_at + self.ttl)
        return Orders(stop=True, kill_at=sent_at + min(self.ttl, duty.seconds_left - MARGIN))

    def beat(self) -> None:
        sent_at = now()
        self.next_beat = sent_at + self.ttl / 6
        cursor = self.connection.cursor(row_factory=class_row(Duty))
        duties = {duty.placement: duty for duty in cursor.execute(HEARTBEAT, (self.host, self.ttl))}
        tasks = self.tasks()

        # First stop. New work waits for what is unlisted, since it may have been given the same room.
        may_start = True
        for placement, known in tasks.items():
            if placement in duties:
                known.give(self.orders_for(duties[placement], sent_at))
            elif known.is_running():
                known.give(Orders(stop=True, kill_at=min(known.orders().kill_at, sent_at + GRACE)))
                may_start = False
            else:
                shutil.rmtree(known.path)

        for duty in duties.values():
            task = tasks.get(duty.placement)
            if not task and may_start and not duty.started and duty.state in ("active", "arriving"):
                task = self.start(duty, self.orders_for(duty, sent_at))
            if task and task.is_running():
                if not duty.started:
                    self.report(duty, "running")
                # A move is a new start here. Confirming it makes the other host stop its copy.
                if duty.state == "arriving":
                    self.report(duty, "confirmed")
            elif task:
                self.report(duty, *task.result())
            elif duty.started or duty.state == "stopping":
                self.report(duty, "interrupted", "no process")

    def notice(self, notification: psycopg.Notify) -> None:
        if notification.payload == self.host:
            self.next_beat = 0.0

    def serve(self) -> None:
        self.connection.add_notify_handler(self.notice)
        self.connection.execute("LISTEN schedpg_hosts")
        while True:
            if now() >= self.next_beat or not all(task.is_running() for task in self.tasks().values()):
                self.beat()
            if select.select([self.connection], [], [], keeper.TICK)[0]:
                self.connection.execute("")  # delivers the notifications


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host", metavar="HOST")
    parser.add_argument("directory", metavar="DIRECTORY", type=Path)
    parser.add_argument("--ttl", type=int, default=60,
                        help="seconds without a heartbeat until the host is down and its work is killed")
    arguments = parser.parse_args()
    if arguments.ttl < 1:
        parser.error("--ttl must be at least 1")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # keepers leave no zombies
    arguments.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if keeper.is_locked(arguments.directory):
        sys.exit(f"another agent uses {arguments.directory}")
    with keeper.lock(arguments.directory):
        while True:
            try:
                with psycopg.connect(autocommit=True, connect_timeout=10, tcp_user_timeout=10_000,
                                     keepalives_idle=5, keepalives_interval=1) as connection:
                    Agent(connection, arguments.host, arguments.directory, arguments.ttl).serve()
            except psycopg.ProgrammingError as error:  # such as an unknown or forbidden host
                sys.exit(str(error))
            except psycopg.Error as error:
                logging.warning("connecting again: %s", error)
                time.sleep(1)


if __name__ == "__main__":
    main()
