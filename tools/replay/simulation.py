"""Play a log's jobs through schedpg, in a scratch database of the throwaway cluster."""

import json
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from replay import ReplayError
from replay.swf import Log

SCRIPT = Path(__file__).with_suffix(".sql")
JOBS_A_STEP = 250
END_OF_TIME = 2**62
ORDER, HALF_LIFE = "application.sort.policy", "usage.halflife"
QUEUE_PER_USER = "fairshare"
PROPERTIES: dict[str, dict[str, str]] = {
    "fifo": {},
    "slowdown": {ORDER: "slowdown"},
    "owner": {ORDER: "owner"},
    QUEUE_PER_USER: {HALF_LIFE: "7d"},
}


@dataclass(frozen=True)
class Policy:
    label: str
    queue_per_user: bool
    properties: dict[str, str]
    settings: dict[str, str]


def parse_policies(text: str) -> list[Policy]:
    """Each name begins a policy, and each KEY=VALUE changes the one before it."""
    groups: list[list[str]] = []
    for word in re.findall(r"[^\s,]+", re.sub(r"\s*=\s*", "=", text.lower())):
        if word in PROPERTIES:
            groups.append([word])
        elif "=" not in word:
            raise ReplayError(f'no policy is named "{word}"; there are: {", ".join(PROPERTIES)}')
        elif not groups:
            raise ReplayError(f'"{word}" must follow the name of a policy, as in "fifo,{word}"')
        else:
            groups[-1].append(word)
    if not groups:
        raise ReplayError(f'POLICIES names no policy; there are: {", ".join(PROPERTIES)}')

    policies = []
    for name, *changes in groups:
        properties, settings = dict(PROPERTIES[name]), dict[str, str]()
        for key, _, value in (change.partition("=") for change in changes):
            if key.startswith("schedpg."):
                settings[key] = value
            elif key in (ORDER, HALF_LIFE):
                properties[key] = value
            else:
                raise ReplayError(f'"{key}" is not {ORDER}, {HALF_LIFE} or a setting "schedpg.NAME"')
        policies.append(Policy(",".join([name, *changes]), name == QUEUE_PER_USER, properties, settings))
    return policies


def script(log: Log, policy: Policy) -> Iterator[str]:
    """For psql. It prints the number of jobs played after each step, and at the end each job's start."""
    users = {user: number for number, user in enumerate(sorted({job.user for job in log.jobs}), 1)}
    yield f"\\set users {len(users)}"
    yield SCRIPT.read_text(encoding="utf-8")
    yield "COPY jobs FROM STDIN (FORMAT csv);"
    for number, job in enumerate(log.jobs):
        owner = f"u{users[job.user]}"
        queue = owner if policy.queue_per_user else "default"
        yield f"{number},{job.submit},{job.run},{job.size},{job.estimate},{owner},root.{queue}"
    yield "\\."
    since = 0
    for played in range(0, len(log.jobs), JOBS_A_STEP):
        until = log.jobs[played].submit
        yield f"CALL play({since}, {until}); :vacuum;\n\\echo {played}"
        since = until
    yield f"CALL play({since}, {END_OF_TIME});\n\\echo {len(log.jobs)}"
    yield "SELECT coalesce(json_agg(at ORDER BY id), '[]') FROM starts;"


def simulate(log: Log, policy: Policy, on_progress: Callable[[int], None] = lambda played: None) -> list[int]:
    """The wait of each job, in seconds. A warning is an error, since it says that a property is ignored."""
    database = f"replay_{uuid4().hex}"
    variables = {"ON_ERROR_STOP": 1, "SHOW_CONTEXT": "never", "processors": log.processors,
                 "queue_per_user": policy.queue_per_user, "properties": json.dumps(policy.properties),
                 "settings": json.dumps(policy.settings)}
    options = [f"--set={name}={value}" for name, value in variables.items()]
    starts: list[int] = []
    complaints: list[str] = []
    subprocess.run(["createdb", "--template=template0", database], check=True)
    try:
        with tempfile.TemporaryFile("w+", encoding="utf-8") as commands:
            commands.writelines(f"{line}\n" for line in script(log, policy))
            commands.seek(0)
            with subprocess.Popen(["psql", "-XAtq", *options, database], text=True, stdin=commands,
                                  stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as psql:
                assert psql.stdout
                for line in map(str.strip, psql.stdout):
                    if line.startswith("["):
                        starts = json.loads(line)
                    elif not line.isdigit():
                        complaints.append(line)
                    elif complaints:
                        psql.terminate()
                        break
                    else:
                        on_progress(int(line))
    finally:
        subprocess.run(["dropdb", "--force", database], check=False)
    if complaints:
        raise ReplayError("\n".join([f'under the policy "{policy.label}":', *complaints]))
    if len(starts) != len(log.jobs):
        raise ReplayError(f'under the policy "{policy.label}", only {len(starts):,} jobs ever started')
    return [start - job.submit for start, job in zip(starts, log.jobs)]
