#!/usr/bin/env python3
"""Claim room for a job with psycopg 3, and print its hosts. The PG* variables name the database.

    submit.py JOB RESOURCES [COUNT]
"""

import random
import sys
import time
from typing import Any

import psycopg

ATTEMPTS = 20
RETRY = {"40001", "40P01"}  # serialization failure, deadlock
REFUSALS = {"SP001": "no room now", "SP002": "fits nowhere", "SP003": "over quota", "SP004": "rejected"}


def submit(connection: psycopg.Connection[Any], job: str, resources: str, count: int) -> list[str]:
    attempt = 1
    while True:
        try:
            with connection.transaction():
                # Write your own rows here too: they commit or roll back with the claim.
                rows = connection.execute(
                    "SELECT host FROM sched_submit(%s, %s::sched_resources, count => %s)",
                    (job, resources, count),
                )
                return [host for (host,) in rows]
        except psycopg.Error as error:
            if error.sqlstate not in RETRY or attempt == ATTEMPTS:
                raise
            print(f"retrying after {error.sqlstate}", file=sys.stderr)
            time.sleep(random.uniform(0, min(0.005 * 2**attempt, 1)))
            attempt += 1


def main(job: str, resources: str, count: str = "1") -> None:
    # PgBouncer before 1.21 cannot carry prepared statements from one transaction to the next.
    with psycopg.connect(autocommit=True, prepare_threshold=None) as connection:
        try:
            print(*submit(connection, job, resources, int(count)))
        except psycopg.Error as error:
            if error.sqlstate not in REFUSALS:
                raise
            sys.exit(f"{REFUSALS[error.sqlstate]}: {error.diag.message_detail}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
