"""Repeat measurements so that a noisy machine affects all contenders alike."""

import sys
from collections.abc import Callable, Mapping
from statistics import median

ROUNDS = 3


def progress(message: str) -> None:
    print(f"  {message}", file=sys.stderr, flush=True)


def interleaved(trials: Mapping[str, Callable[[], float]], rounds: int = ROUNDS) -> dict[str, float]:
    """Run every trial once a round, and return the median of each."""
    samples: dict[str, list[float]] = {name: [] for name in trials}
    for number in range(1, rounds + 1):
        for name, trial in trials.items():
            samples[name].append(trial())
            progress(f"round {number} of {rounds}, {name}: {samples[name][-1]:,.1f}")
    return {name: median(values) for name, values in samples.items()}
