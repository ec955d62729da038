"""Trees of queues with guarantees, limits, offsets and fences: as values, as SQL, and drawn at random."""
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from .scene import insert

UNITS = {'cpu': '', 'memory': 'Gi', 'gpu': '00m'}  # as Amounts counts them


@dataclass(eq=False)
class Queue:
    path: str
    guaranteed: dict[str, int] = field(default_factory=dict)
    max_cpu: int | None = None
    offset: int = 0
    priority_fence: bool = False
    policy: str | None = None  # of preemption
    grace: str | None = None

    @property
    def depth(self) -> int:
        return self.path.count('.')

    @property
    def parent(self) -> str:
        return self.path.rpartition('.')[0]

    def holds(self, leaf: str | None) -> bool:
        return f'{leaf}.'.startswith(f'{self.path}.')

    def row(self) -> tuple[object, ...]:
        guaranteed = ', '.join(f'{name}={amount}{UNITS[name]}' for name, amount in self.guaranteed.items())
        properties = {'priority.offset': self.offset, 'priority.policy': self.priority_fence and 'fence',
                      'preemption.policy': self.policy, 'stop.grace': self.grace}
        return (self.path, '*', guaranteed or None, self.max_cpu and f'cpu={self.max_cpu}',
                {key: str(value) for key, value in properties.items() if value})


@dataclass
class Tree:
    queues: list[Queue]  # without the root, and children before their parents

    def script(self) -> list[str]:
        table = 'sched_queues (path, submit_acl, guaranteed, max, properties)'
        return [insert(table, [queue.row() for queue in self.queues])] if self.queues else []

    def leaves(self) -> list[str]:
        parents = {queue.parent for queue in self.queues}
        return [queue.path for queue in self.queues if queue.path not in parents]

    def quotas(self) -> dict[str, int]:
        return {queue.path: queue.max_cpu for queue in self.queues if queue.max_cpu}

    def above(self, leaf: str | None) -> list[Queue]:
        """From the leaf upwards."""
        return [queue for queue in self.queues if queue.holds(leaf)]

    def guarantee(self, queue: Queue) -> dict[str, int]:
        """What only a sibling's guarantee lists is guaranteed 0."""
        return {name: queue.guaranteed.get(name, 0) for other in self.queues
                if queue.guaranteed and other.parent == queue.parent for name in other.guaranteed}


def random_tree(dice: Random, size: int, resources: list[str]) -> Tree:
    """Up to three levels. A queue's guarantee and max exceed what lies below it by up to `size`."""
    tree = Tree([])
    fence_chance = dice.choice((0, 0.5, 1))
    max_chance = dice.choice((0, 0.3, 0.6))

    def grow(path: str, levels: int, shielded: bool) -> tuple[Counter[str], int]:
        """Tells what is guaranteed in the subtree, and the least max that a queue above it can have."""
        policy = None if shielded else dice.choices((None, 'fence', 'disabled'), (22, 1, 1))[0]
        queue = Queue(path, offset=dice.choice((0, 0, 0, 0, 1, -1)), policy=policy,
                      priority_fence=dice.random() < fence_chance)
        owed: Counter[str] = Counter()
        least_max = 0
        for name in 'ab' if levels and dice.random() < 0.35 else '':
            below, limit = grow(f'{path}.{name}', levels - 1, shielded or policy == 'disabled')
            owed += below
            least_max = max(least_max, limit)
        if dice.random() < 0.8:
            listed = [name for name in resources if dice.random() < (0.9 if name == 'cpu' else 0.3)]
            owed.update({name: dice.randint(1, size) * (5 if name == 'gpu' else 1) for name in listed})
            queue.guaranteed = dict(owed)
        if dice.random() < max_chance:
            queue.max_cpu = least_max = max(least_max, owed['cpu'], 1) + dice.randint(0, size)
        tree.queues.append(queue)
        return owed, least_max

    for name in dice.choice(('ab', 'ab', 'abc')):
        grow(f'root.{name}', 2, False)
    return tree
