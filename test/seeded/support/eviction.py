"""The manual's rules for preemption, and a search that tries every set of victims."""
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from .oracle import way_to_start
from .scene import Amounts, Job, Placement, Scene
from .tree import Queue, Tree

Rank = tuple[int, int]  # the depth of the covering queue, and the priority
Piece = tuple[Job, Amounts]  # a job's minimum, or one instance above it
Victims = frozenset[Placement]


def piece(job: Job, instances: int) -> Piece:
    """Guarantees count what a job asks for, without overrides, so that no rank depends on a host."""
    return job, Amounts(*(amount * instances for amount in job.amounts))


def total(pieces: Iterable[Piece]) -> Counter[str]:
    used: Counter[str] = Counter()
    for _, amounts in pieces:
        used.update(amounts._asdict())
    return used


def held_below(queue: Queue, placements: list[Placement]) -> Counter[str]:
    return total(piece(each.job, 1) for each in placements if queue.holds(each.job.queue))


def within(guarantee: dict[str, int], used: Counter[str], more: Counter[str]) -> bool:
    counted = [name for name in guarantee if more[name]]
    return bool(counted) and all(used[name] + more[name] <= guarantee[name] for name in counted)


def ranks(tree: Tree, pieces: list[Piece]) -> list[Rank]:
    """The pieces come oldest first."""
    depths = [0] * len(pieces)
    by_priority = sorted(range(len(pieces)), key=lambda index: -pieces[index][0].priority)
    for queue in tree.queues:
        guarantee = tree.guarantee(queue)
        here = [index for index in by_priority if queue.holds(pieces[index][0].queue)]
        used = total(pieces[index] for index in here if depths[index])
        for index in here:
            if not depths[index] and within(guarantee, used, more := total([pieces[index]])):
                depths[index] = queue.depth
                used += more
    return [(depth, job.priority) for depth, (job, _) in zip(depths, pieces)]


@dataclass
class Contest:
    """A job or gang that has never run, against the work that runs."""
    scene: Scene
    tree: Tree
    running: list[Placement]  # oldest first
    gangs: list[list[Job]]  # those that run
    askers: list[Job]  # of one leaf

    @cached_property
    def minimums(self) -> dict[Job, list[Placement]]:
        """A job's minimum is its oldest instances."""
        return {job: [placement for placement in self.running if placement.job is job][:job.min_count]
                for job in {placement.job for placement in self.running}}

    @cached_property
    def parts(self) -> list[list[Placement]]:
        """The instances of each running piece."""
        return [minimum if placement == minimum[0] else [placement] for placement in self.running
                if placement not in (minimum := self.minimums[placement.job])[1:]]

    @cached_property
    def residents(self) -> list[Piece]:
        return [piece(part[0].job, len(part)) for part in self.parts]

    @cached_property
    def wanted(self) -> list[Piece]:
        return [piece(job, job.min_count) for job in self.askers]

    @cached_property
    def rank(self) -> dict[Placement, Rank]:
        return {placement: rank for part, rank in zip(self.parts, ranks(self.tree, self.residents))
                for placement in part}

    @cached_property
    def asker_rank(self) -> Rank:
        return min(ranks(self.tree, self.residents + self.wanted)[len(self.residents):])

    def below_fork(self, job: Job, other: Job) -> list[Queue]:
        return [queue for queue in self.tree.above(job.queue) if not queue.holds(other.queue)]

    def priority_at_fork(self, job: Job, other: Job) -> int:
        priority = job.priority
        for queue in self.below_fork(job, other):
            priority = queue.offset + (0 if queue.priority_fence else priority)
        return priority

    def protection(self, victim: Placement) -> str | None:
        """What keeps this instance from being evicted, whoever else is."""
        job = victim.job
        asker = min(self.askers, key=lambda member: member.priority)
        if job.options.get('preemptible') is False:
            return 'it is not preemptible'
        if any(queue.policy == 'disabled' for queue in self.tree.above(job.queue)):
            return 'its queue is shielded'
        if job.queue == asker.queue:
            return 'its priority is not lower' if job.priority >= asker.priority else None
        own_side = self.below_fork(asker, job)
        if any(queue.policy == 'fence' for queue in own_side):
            return 'it is outside the fence'
        if self.priority_at_fork(job, asker) > self.priority_at_fork(asker, job):
            return 'its priority is higher at the fork'
        if self.rank[victim][0] >= own_side[-1].depth:
            return 'it is covered'
        return 'the asker is not covered' if self.asker_rank[0] < own_side[-1].depth else None

    def objection(self, victims: Victims) -> str | None:
        """What is wrong with evicting these together, if each of them may go."""
        left = [placement for placement in self.running if placement not in victims]
        counts = Counter(placement.job for placement in left)
        asker = self.askers[0]
        for job in {victim.job for victim in victims}:
            members = next((gang for gang in self.gangs if job in gang), [job])
            if counts[job] < job.min_count and any(counts[member] for member in members):
                return f'{job.name} falls below its minimum, and it or its gang runs on'
            if counts[job] and not victims.isdisjoint(self.minimums[job]):
                successor = [placement for placement in self.running if placement.job is job][job.min_count]
                if self.protection(successor):
                    return f'{job.name} shrinks, but what it has above its minimum must stay'
            if job.queue != asker.queue and not any(
                    within(self.tree.guarantee(queue), held_below(queue, left), total(self.wanted))
                    for queue in self.below_fork(asker, job)):
                return f'{job.name} is reclaimed from, but the asker ends above its guarantee'
        return None

    def has_room(self, victims: Victims, scene: Scene | None = None) -> bool:
        left = [placement for placement in self.running if placement not in victims]
        jobs = [replace(job, count=job.min_count) for job in self.askers]
        return way_to_start(scene or self.scene, left, jobs, sum(job.count for job in jobs)) is not None

    def irredundant_plans(self, among: Iterable[Placement]) -> Iterator[Victims]:
        """Smallest first. If there is room already, the only one is the empty set."""
        candidates = [placement for placement in among if not self.protection(placement)]
        found: list[Victims] = []
        for size in range(len(candidates) + 1):
            for victims in (frozenset(chosen) for chosen in combinations(candidates, size)):
                if (not any(smaller < victims for smaller in found)
                        and not self.objection(victims) and self.has_room(victims)):
                    found.append(victims)
                    yield victims

    def has_spare(self, victims: Victims) -> bool:
        """Whether some victim's job runs on."""
        left = {placement.job for placement in self.running if placement not in victims}
        return any(victim.job in left for victim in victims)

    def cost(self, victims: Victims) -> tuple[Rank, int, int]:
        return (max(self.rank[victim] for victim in victims), len(victims),
                sum(victim.job.priority for victim in victims))

    def seniority(self, victims: Victims) -> tuple[list[int], list[int]]:
        """Least for the youngest victims. Those of the top rank count first, and of them the oldest."""
        top = self.cost(victims)[0]
        ids = sorted(victim.id for victim in victims)
        of_top = sorted(victim.id for victim in victims if self.rank[victim] == top)
        return [-id for id in of_top], [-id for id in ids]
