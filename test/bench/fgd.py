"""Fragmentation gradient descent as Weng et al. (USENIX ATC 2023) define it: the baseline on other traces.

cpu and GPUs are in thousandths, and memory is in MiB.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from math import exp, floor
from typing import NamedTuple

TYPICAL_SHARE = 0.95


class Node(NamedTuple):
    """What is free on a node."""

    cpu: int
    memory: int
    devices: tuple[int, ...]
    model: str


class Pod(NamedTuple):
    """It needs `share` of each of `gpus` devices, of one of the `models` if it names any."""

    cpu: int
    memory: int
    gpus: int
    share: int
    models: tuple[str, ...]


def fits(pod: Pod, node: Node) -> bool:
    return (pod.cpu <= node.cpu and pod.memory <= node.memory and node.model in (pod.models or (node.model,))
            and sum(free >= pod.share for free in node.devices) >= pod.gpus)


def typical(pods: Sequence[Pod]) -> dict[Pod, float]:
    """The commonest shapes that cover most pods, with their shares. Memory is no part of a shape."""
    counts: dict[Pod, int] = {}
    for shape, count in Counter(pod._replace(memory=0) for pod in pods).most_common():
        if sum(counts.values()) >= TYPICAL_SHARE * len(pods):
            break
        counts[shape] = count
    return {shape: count / sum(counts.values()) for shape, count in counts.items()}


def waste(shape: Pod, node: Node) -> int:
    if shape.gpus and fits(shape, node):
        return sum(free for free in node.devices if free < shape.share)
    return sum(node.devices)


def outcomes(pod: Pod, node: Node) -> Iterator[Node]:
    """The node after each way to place a pod that fits."""
    roomy = [number for number, free in enumerate(node.devices) if free >= pod.share]
    for taken in ([number] for number in roomy) if pod.gpus == 1 else [roomy[:pod.gpus]]:
        devices = tuple(free - pod.share * (number in taken) for number, free in enumerate(node.devices))
        yield Node(node.cpu - pod.cpu, node.memory - pod.memory, devices, node.model)


def replay(empty_nodes: Sequence[Node], workload: Sequence[Pod], arrivals: Sequence[Pod]) -> list[bool]:
    """Whether each arrival is placed. The workload is known in advance, and ties go to the first node."""
    shapes = typical(workload)
    nodes = list(empty_nodes)

    @cache
    def fragmentation(cpu: int, devices: tuple[int, ...], model: str) -> float:
        node = Node(cpu, 0, devices, model)
        return sum(weight * waste(shape, node) for shape, weight in shapes.items())

    def score(before: Node, after: Node) -> int:
        was, becomes = (fragmentation(node.cpu, tuple(sorted(node.devices)), node.model)
                        for node in (before, after))
        return floor(100 / (1 + exp((becomes - was) / 1000)))

    @cache
    def offer(pod: Pod, node: Node) -> tuple[int, Node]:
        if not fits(pod, node):
            return -1, node
        return max(((score(node, after), after) for after in outcomes(pod, node)), key=lambda each: each[0])

    placed = []
    for pod in arrivals:
        scores = [offer(pod, node)[0] for node in nodes]
        best = scores.index(max(scores))
        nodes[best] = offer(pod, nodes[best])[1]
        placed.append(scores[best] >= 0)
    return placed
