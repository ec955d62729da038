"""Replay a log in the Standard Workload Format through schedpg. See docs/replay.md."""


class ReplayError(Exception):
    """A fault in the log or in a policy, in words for the user."""
