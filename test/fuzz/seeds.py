#!/usr/bin/env python3
"""Write the inputs that a fuzz target starts from, one a file."""

import hashlib
import json
import struct
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent

AMOUNTS = [
    "cpu=500m, memory=1.5Gi",
    "CPU = 4 ; disk = 200 GB\r\nnvidia.com/gpu=0.25",
    "\ufeffwatts=1e3,\u00a0a=1E, b=8Pi, c=3KiB, d=12 bytes, e=1000000000000000000000000",
    '{"cpu": 0.5, "memory": "1.5Gi", "caf\\u00e9": 1e-3}',
]


def binary(**thousandths: int) -> bytes:
    entries = (name.encode() + b"\0" + amount.to_bytes(12, "big") for name, amount in thousandths.items())
    return struct.pack(">H", len(thousandths)) + b"".join(entries)


def cases(name: str) -> list[Any]:
    lines = (HERE.parent / "cases" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def seeds(target: str) -> list[bytes]:
    if target == "amounts-text":
        return [text.encode() for text in AMOUNTS]
    if target == "amounts-binary":
        return [binary(), binary(cpu=500, memory=1000 << 30), binary(disk=10**27, gpu=0, watts=1)]
    if target == "conditions":
        return [f"{case['condition']}\t{json.dumps(case['input'])}".encode() for case in cases("conditions")]
    if target == "queues":
        files = sorted((HERE / "seeds").glob("*.yaml"))
        return [case["config"].encode() for case in cases("rules")] + [file.read_bytes() for file in files]
    sys.exit(f'No fuzz target is named "{target}".')


if __name__ == "__main__":
    for seed in seeds(sys.argv[1]):
        Path(sys.argv[2], hashlib.sha1(seed).hexdigest()).write_bytes(seed)
