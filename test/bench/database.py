"""Databases of the throwaway cluster, driven by psql and pgbench."""

import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import IO, NamedTuple

SQL = Path(__file__).resolve().parent / "sql"
TIMEOUT_SECONDS = 600
STEP_LIMIT_SECONDS = 20


class BenchError(Exception):
    """A program failed or an answer was wrong, so the figures would mean nothing."""


class StepTooSlow(BenchError):
    """A statement ran into its time limit."""


def run_program(*argv: str, cwd: Path | None = None) -> str:
    done = subprocess.run(argv, cwd=cwd, text=True, capture_output=True, timeout=TIMEOUT_SECONDS)
    if done.returncode:
        kind = StepTooSlow if "due to statement timeout" in done.stderr else BenchError
        raise kind(f"{argv[0]} failed:\n{done.stderr}")
    return done.stdout.strip()


@contextmanager
def one_core() -> Iterator[None]:
    """Put the clients and backends that start in this block on one core.

    A lone client and its backend otherwise take turns to wake an idle core. On a virtual machine that costs
    more than a quick query does, and makes the query look faster when something else keeps the cores busy.
    """
    postmaster = int(Path(os.environ["SCHEDPG_WORK"], "data", "postmaster.pid").read_text().split()[0])
    cores = os.sched_getaffinity(0)
    try:
        for pid in (0, postmaster):
            os.sched_setaffinity(pid, {max(cores)})
        yield
    finally:
        for pid in (0, postmaster):
            os.sched_setaffinity(pid, cores)


class Transaction(NamedTuple):
    micros: int
    ended: float
    script: int


class Step(NamedTuple):
    """The mean time of a step, and the most private memory that its backend had taken when it ended."""

    millis: float
    megabytes: float


@dataclass(frozen=True)
class Database:
    name: str

    def query(self, *statements: str) -> str:
        """Run the statements in one session and return their rows."""
        return self._psql(*(f"--command={statement}" for statement in statements))

    def run_script(self, script: str, /, cwd: Path | None = None, **variables: object) -> str:
        """Run sql/<script>.sql and return its rows."""
        settings = (f"--set={name}={value}" for name, value in variables.items())
        return self._psql(*settings, f"--file={SQL / script}.sql", cwd=cwd)

    def time_steps(self, script: str, size: int) -> dict[str, Step]:
        """Run sql/<script>.sql with the helpers of sql/steps.sql, and return its steps by their labels."""
        rows = self.run_script("steps", timed=f"{SQL / script}.sql", size=size,
                               step_limit=f"{STEP_LIMIT_SECONDS}s").splitlines()
        return {label: Step(float(millis), float(megabytes))
                for label, millis, megabytes in (row.split("|") for row in rows)}

    def commit_without_waiting(self) -> None:
        """For comparisons in which waiting for the disk would hide the difference."""
        self.query(f"ALTER DATABASE {self.name} SET synchronous_commit = off")

    def pgbench_command(self, script: str, *options: str, **variables: object) -> list[str]:
        return ["pgbench", "--no-vacuum", "--protocol=prepared", "--random-seed=1",
                f"--file={SQL / script}.sql", *options,
                *(f"--define={name}={value}" for name, value in variables.items()), self.name]

    def transactions(self, script: str, *options: str, **variables: object) -> list[list[Transaction]]:
        """Run sql/<script>.sql under pgbench, and return each client's transactions in order."""
        clients: dict[int, list[Transaction]] = defaultdict(list)
        with tempfile.TemporaryDirectory() as logs:
            run_program(*self.pgbench_command(script, "--log", f"--log-prefix={logs}/log", *options,
                                              **variables))
            for log in Path(logs).iterdir():
                for line in log.read_text().splitlines():
                    client, _number, micros, file, second, fraction = map(int, line.split()[:6])
                    clients[client].append(Transaction(micros, second + fraction / 1e6, file))
        return list(clients.values())

    def latency(self, script: str, seconds: int = 1, **variables: object) -> float:
        """Mean microseconds a transaction of sql/<script>.sql takes, prepared, round trip included.

        The first transaction is left out: it fills the new backend's caches. If it takes most of the time,
        the run is repeated for longer.
        """
        with one_core():
            first, *rest = self.transactions(script, f"--time={seconds}", **variables)[0]
        if (warm_up := first.micros / 1e6) > seconds / 2:
            return self.latency(script, ceil(3 * warm_up), **variables)
        return fmean(transaction.micros for transaction in rest)

    def latency_of(self, script: str, calls: int, **variables: object) -> float:
        """As `latency`, over a fixed number of calls. This is for a script that uses up room."""
        with one_core():
            _first, *rest = self.transactions(script, f"--transactions={calls + 1}", **variables)[0]
        return fmean(transaction.micros for transaction in rest)

    def first_latency(self, script: str, **variables: object) -> float:
        """Microseconds that the first transaction of a new backend takes, once it is connected."""
        with one_core():
            return self.transactions(script, "--transactions=1", **variables)[0][0].micros

    @contextmanager
    def background(self, script: str, *options: str, **variables: object) -> Iterator[IO[str]]:
        """Keep pgbench running for the block's duration. Yields what it writes to standard error."""
        with subprocess.Popen(self.pgbench_command(script, *options, **variables), text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            assert process.stderr
            try:
                yield process.stderr
                if process.poll() is not None:
                    raise BenchError(f"{script} ended early:\n{process.stderr.read()}")
            finally:
                process.terminate()

    def _psql(self, *argv: str, cwd: Path | None = None) -> str:
        return run_program("psql", "-XAtq", "--set=ON_ERROR_STOP=1", f"--dbname={self.name}", *argv, cwd=cwd)


@contextmanager
def scratch_database(name: str, template: str = "template0") -> Iterator[Database]:
    """A database for the block's duration. A trial that writes starts from a template each round."""
    run_program("createdb", f"--template={template}", name)
    try:
        yield Database(name)
    finally:
        run_program("dropdb", "--force", name)
