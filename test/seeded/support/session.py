"""A connection through psql, and the way that a seeded test is run."""
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

SEED = os.environ.get('SCHEDPG_SEED', '1')
SCALE = float(os.environ.get('SCHEDPG_SCALE', '1'))
END = '-- end of the answer'
FAILURES_SHOWN = 5

ATTEMPT = '''
CREATE FUNCTION attempt(statement text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    found record;
    rows jsonb := '[]';
    predicate text;
    resource text;
BEGIN
    FOR found IN EXECUTE statement LOOP
        rows := rows || to_jsonb(found);
    END LOOP;
    RETURN jsonb_build_array(rows, 'ok', '', '', '');
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS predicate = CONSTRAINT_NAME, resource = COLUMN_NAME;
    RETURN jsonb_build_array('[]'::jsonb, SQLSTATE, predicate, resource, SQLERRM);
END $$;
'''


@dataclass
class Outcome:
    """The rows of a statement, or the fields of its error."""
    rows: list[dict[str, Any]]
    state: str
    constraint: str
    column: str
    message: str


def literal(value: object) -> str:
    if value is None:
        return 'NULL'
    if isinstance(value, (int, float)):
        return str(value)
    if isinstance(value, (list, tuple)):
        value = '{' + ','.join(value) + '}'
    elif isinstance(value, dict):
        value = json.dumps(value)
    return "'" + str(value).replace("'", "''") + "'"


class Session:
    """One backend. An error outside attempt() ends the test."""

    def __init__(self, database: str) -> None:
        self.psql = subprocess.Popen(['psql', '-XAtq', '--set=ON_ERROR_STOP=1', database],
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.run('SET client_min_messages = error')

    def run(self, script: str) -> list[str]:
        assert self.psql.stdin and self.psql.stdout
        self.psql.stdin.write(f'{script};\n\\echo {END}\n')
        self.psql.stdin.flush()
        lines: list[str] = []
        for line in self.psql.stdout:
            if line == END + '\n':
                return lines
            lines.append(line.rstrip('\n'))
        raise RuntimeError(f'psql ended in:\n{script}')

    def attempt(self, statement: str) -> Outcome:
        return Outcome(*json.loads(self.run(f'SELECT attempt({literal(statement)})')[0]))

    def close(self) -> None:
        self.psql.communicate()


@contextmanager
def fresh_database(name: str) -> Iterator[Session]:
    subprocess.run(['createdb', name], check=True)
    session = Session(name)
    try:
        session.run('CREATE EXTENSION schedpg;' + ATTEMPT)
        yield session
    finally:
        session.close()
        subprocess.run(['dropdb', '--force', name], check=True)


class Tally:
    """Counts the failures, and the kinds of case that came up."""

    def __init__(self) -> None:
        self.seen: Counter[str] = Counter()
        self.failures: list[tuple[str, str]] = []

    def fail(self, problem: str, script: str) -> None:
        self.failures.append((problem, script))

    def finish(self, least: dict[str, int]) -> None:
        """Exits. A run in which some kind of case was rare proves too little, and fails too."""
        print(', '.join(f'{kind}: {count}' for kind, count in sorted(self.seen.items())))
        for kind, count in least.items():
            if self.seen[kind] < count:
                self.fail(f'only {self.seen[kind]} cases were "{kind}", of {count} wanted', '')
        self.failures.sort(key=lambda failure: len(failure[1]))
        for index, (problem, script) in enumerate(self.failures):
            print(f'-- {problem}' + (f'\n{script}\n' if index < FAILURES_SHOWN else ''))
        sys.exit(f'{len(self.failures)} failures with SCHEDPG_SEED={SEED}' if self.failures else 0)
