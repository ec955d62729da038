"""Databases of the throwaway cluster, driven by psql and pgbench."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

SQL = Path(__file__).resolve().parent / "sql"
TIMEOUT_SECONDS = 600


class BenchError(Exception):
    """A program failed or an answer was wrong, so the figures would mean nothing."""


def run_program(*argv: str, cwd: Path | None = None) -> str:
    done = subprocess.run(argv, cwd=cwd, text=True, capture_output=True, timeout=TIMEOUT_SECONDS)
    if done.returncode:
        raise BenchError(f"{argv[0]} failed:\n{done.stderr}")
    return done.stdout.strip()


@dataclass(frozen=True)
class Database:
    name: str

    def query(self, *statements: str) -> str:
        """Run the statements in one session and return their rows."""
        return self._psql(*(f"--command={statement}" for statement in statements))

    def run_script(self, script: str, cwd: Path | None = None, **variables: object) -> str:
        """Run sql/<script>.sql and return its rows."""
        settings = (f"--set={name}={value}" for name, value in variables.items())
        return self._psql(*settings, f"--file={SQL / script}.sql", cwd=cwd)

    def latency(self, script: str, seconds: int = 2, clients: int = 1, **variables: object) -> float:
        """Mean microseconds a transaction of sql/<script>.sql takes, prepared, round trip included.

        Each client's first transaction is left out: it fills the new backend's caches.
        """
        with tempfile.TemporaryDirectory() as logs:
            run_program("pgbench", "--no-vacuum", "--protocol=prepared", "--random-seed=1",
                        f"--time={seconds}", f"--client={clients}", f"--file={SQL / script}.sql",
                        "--log", f"--log-prefix={logs}/log",
                        *(f"--define={name}={value}" for name, value in variables.items()), self.name)
            lines = [line.split() for log in Path(logs).iterdir() for line in log.read_text().splitlines()]
        warm = [int(micros) for _client, number, micros, *_ in lines if int(number) > 1]
        if not warm:
            raise BenchError(f"{script} did not finish two transactions in {seconds} s")
        return fmean(warm)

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
