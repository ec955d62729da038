"""Read a log in the Standard Workload Format of the Parallel Workloads Archive."""

import gzip
import re
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from replay import ReplayError

FIELDS = 18
NUMBERS = {2: "submit time", 3: "wait", 4: "run time", 5: "processors given", 8: "processors asked for",
           9: "estimate"}
USER_FIELD = 12
LARGEST = 10**10
GZIP_MAGIC = b"\x1f\x8b"
HEADER = re.compile(r"[;#]+\s*(maxprocs|maxnodes)\s*:\s*([1-9]\d{0,9})\s*(?:$|[(;#])", re.IGNORECASE)


class Record(NamedTuple):
    """A line of the log. Times are seconds, and a negative number is unknown."""

    submit: int
    wait: int
    run: int
    given: int
    asked: int
    estimate: int
    user: str


class Job(NamedTuple):
    submit: int
    run: int
    size: int
    estimate: int
    user: str = ""
    logged_wait: int = -1


@dataclass(frozen=True)
class Log:
    """The jobs in order of submission, and notes on what had to be assumed or left out."""

    jobs: list[Job]
    processors: int
    notes: list[str]


def read_lines(path: Path) -> list[str]:
    try:
        content = path.read_bytes()
        if content.startswith(GZIP_MAGIC):
            content = gzip.decompress(content)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ReplayError(f'"{path}" is a damaged gzip file: {error}') from error
    except OSError as error:
        raise ReplayError(f'cannot read "{path}": {error.strerror}') from error
    # The mark that some systems leave at the end of a text file is no part of a line.
    content = content.rstrip(b"\0\x1a")
    if b"\0" in content:
        raise ReplayError(f'"{path}" is not plain text or gzip; unpack it, or save it as UTF-8')
    return [line.decode("utf-8-sig", errors="replace").strip() for line in content.splitlines()]


def parse_record(line: str, where: str) -> Record:
    fields = line.split()
    if len(fields) < FIELDS:
        raise ReplayError(f'{where}: a job has {FIELDS} fields between blanks, but "{line[:60]}" has'
                          f' {len(fields)}. A comment starts with ";"')
    numbers = []
    for position, name in NUMBERS.items():
        text = fields[position - 1]
        try:
            numbers.append(round(float(text)))
        except (ValueError, OverflowError):
            raise ReplayError(f'{where}: field {position} ({name}) must be a number, not "{text}"') from None
        if numbers[-1] >= LARGEST:
            raise ReplayError(f'{where}: field {position} ({name}) must be under {LARGEST:,}, not "{text}".'
                              " Times are in seconds")
    submit, wait, run, given, asked, estimate = numbers
    return Record(submit, wait, run, given, asked, estimate, fields[USER_FIELD - 1])


def read_records(path: Path) -> tuple[list[Record], int | None]:
    """Every job's line, and the machine's size if the header gives it."""
    records, header = [], {}
    for number, line in enumerate(read_lines(path), 1):
        if size := HEADER.match(line):
            header[size[1].lower()] = int(size[2])
        elif line and line[0] not in ";#":
            records.append(parse_record(line, f"{path}, line {number}"))
    return records, header.get("maxprocs", header.get("maxnodes"))


def size_of(record: Record) -> int:
    return record.asked if record.asked > 0 else record.given


def unusable(record: Record, processors: int) -> str | None:
    if record.submit < 0:
        return "no submit time"
    if record.run <= 0:
        return "no run time"
    if size_of(record) <= 0:
        return "no processors"
    if max(record.asked, record.given) > processors:
        return f"more than {processors:,} processors"
    return None


def read(path: Path, processors: int | None = None, most_jobs: int | None = None) -> Log:
    records, declared = read_records(path)
    if not records:
        raise ReplayError(f'"{path}" lists no jobs')
    notes = []
    processors = processors or declared
    if not processors:
        processors = max(1, *(max(record.asked, record.given) for record in records))
        notes.append("the header has no MaxProcs, so the widest job sizes the machine; PROCS overrides that")

    jobs: list[Job] = []
    changes: Counter[str] = Counter()
    for record in sorted(records, key=lambda record: record.submit):
        if len(jobs) == most_jobs:
            break
        if cause := unusable(record, processors):
            changes[f"left out, with {cause}"] += 1
            continue
        estimate = record.estimate
        if estimate <= 0:
            estimate = record.run
            changes["with no estimate, for which the run time stands in"] += 1
        elif record.run > estimate:
            changes["ended early, at the estimate"] += 1
        jobs.append(Job(record.submit, min(record.run, estimate), size_of(record), estimate, record.user,
                        record.wait))
    notes += (f"{count:,} job{'s' * (count != 1)} {change}" for change, count in sorted(changes.items()))
    if not jobs:
        raise ReplayError(f'"{path}" has no job to replay: {"; ".join(notes)}')
    return Log(jobs, processors, notes)
