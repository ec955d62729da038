"""The manual's rules for room, devices, groups and quotas, and a search that tries every assignment."""
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from .scene import Group, Host, Job, Placement, Scene


@dataclass(eq=False)
class Want:
    """An instance that needs a host."""
    job: Job
    worth: int = 1
    required: bool = False
    old_end: Placement | None = None  # what it goes on holding while it moves


class Ledger:
    """What is in use."""

    def __init__(self, scene: Scene, placements: list[Placement]) -> None:
        self.scene = scene
        self.cpu = {host: host.cpu for host in scene.hosts}
        self.memory = {host: host.memory for host in scene.hosts}
        self.device_use = {host: [0] * len(host.devices) for host in scene.hosts}
        self.quota = dict(scene.quotas)
        self.members: dict[Group, Counter[str | None]] = {group: Counter() for group in scene.groups}
        self.added: list[tuple[Job, Host]] = []
        for placement in placements:
            self.charge(Want(placement.job), placement.host, placement.devices, 1)

    def quotas_over(self, job: Job) -> list[str]:
        return [path for path in self.quota if job.queue and job.queue.startswith(path)]

    @staticmethod
    def quota_cost(want: Want, host: Host) -> int:
        """An instance that is moving counts once, as its larger end."""
        return max(0, want.job.needs(host).cpu - (want.old_end.amounts.cpu if want.old_end else 0))

    @staticmethod
    def domains_entered(want: Want, host: Host) -> list[tuple[Group, str | None]]:
        """A member that moves within a domain is not in its own way."""
        return [(group, group.domain(host)) for group in want.job.groups
                if not want.old_end or group.domain(want.old_end.host) != group.domain(host)]

    def charge(self, want: Want, host: Host, devices: tuple[int, ...], sign: int) -> None:
        needs = want.job.needs(host)
        self.cpu[host] -= sign * needs.cpu
        self.memory[host] -= sign * needs.memory
        for device in devices:
            self.device_use[host][device] += sign * min(needs.gpu, host.device_size)
        for path in self.quotas_over(want.job):
            self.quota[path] -= sign * self.quota_cost(want, host)
        for group, domain in self.domains_entered(want, host):
            self.members[group][domain] += sign

    def add(self, want: Want, host: Host, devices: tuple[int, ...]) -> None:
        self.charge(want, host, devices, 1)
        self.added.append((want.job, host))

    def remove(self, want: Want, host: Host, devices: tuple[int, ...]) -> None:
        self.charge(want, host, devices, -1)
        self.added.pop()

    def objection(self, want: Want, host: Host) -> str | None:
        """What keeps the instance off the host, of the rules that more instances can only make worse."""
        needs = want.job.needs(host)
        if needs.cpu > self.cpu[host] or needs.memory > self.memory[host]:
            return 'capacity'
        if not host.enabled or not want.job.allows(host):
            return 'filters'
        if any(self.quota_cost(want, host) > self.quota[path] for path in self.quotas_over(want.job)):
            return 'quota'
        for group, domain in self.domains_entered(want, host):
            if domain is None or group.policy == 'apart' and self.members[group][domain] >= group.limit:
                return group.name
        return None

    def devices_with_room(self, job: Job, host: Host) -> tuple[int, list[int]]:
        """How many devices an instance takes, and those that it could take."""
        each = min(job.amounts.gpu, host.device_size)
        return (-(-job.amounts.gpu // host.device_size),
                [device for device, used in enumerate(self.device_use[host])
                 if host.devices[device] and used + each <= host.device_size])

    def device_choices(self, job: Job, host: Host) -> list[tuple[int, ...]]:
        """A host's devices are of one size, so those that are equally full are alike."""
        count, usable = self.devices_with_room(job, host)
        if count == 1:
            return list({self.device_use[host][device]: (device,) for device in usable}.values())
        return [tuple(usable[:count])] if len(usable) >= count else []

    def shortfall(self, job: Job, host: Host) -> int:
        """How many members other domains lack for this host's to be within max_skew of the fewest."""
        most = 0
        for group in job.groups:
            if group.policy == 'balanced':
                members = self.members[group]
                floor = members[group.domain(host)] - group.limit
                domains = {group.domain(other) for other in self.scene.hosts
                           if other.enabled and job.allows(other)} - {None}
                most = max(most, sum(max(0, floor - members[domain]) for domain in domains))
        return most

    def can_balance(self, to_come: int) -> bool:
        return all(self.shortfall(job, host) <= to_come for job, host in self.added)

    def balanced_in_turn(self, additions: list[tuple[Want, Placement]]) -> bool:
        """Whether the additions could have come one by one, as separate claims.

        That allows more than the final counts do only where a group's jobs count different domains.
        """
        for index, (want, placement) in enumerate(additions):
            if self.shortfall(want.job, placement.host) == 0:
                self.charge(want, placement.host, placement.devices, -1)
                possible = self.balanced_in_turn(additions[:index] + additions[index + 1:])
                self.charge(want, placement.host, placement.devices, 1)
                if possible:
                    return True
        return not additions

    def accept(self, additions: list[tuple[Want, Placement]]) -> str | None:
        """Adds what the planner chose, and tells what is wrong with it. The caller checks `together`."""
        for want, placement in additions:
            host = placement.host
            count, usable = self.devices_with_room(want.job, host)
            objection = self.objection(want, host)
            if placement.amounts != want.job.needs(host):
                objection = 'its amounts'
            if len(placement.devices) != count or len(set(placement.devices) & set(usable)) != count:
                objection = 'devices'
            if objection:
                return f'{want.job.name} on {host.name} breaks {objection}'
            self.add(want, host, placement.devices)
        balanced = self.can_balance(0) or self.balanced_in_turn(additions)
        return None if balanced else 'a balanced group is skewed'

    def occupied(self, group: Group) -> set[str | None]:
        return {domain for domain, members in self.members[group].items() if members}

    def find(self, wants: list[Want], domains: dict[Group, str | None], beat: int) -> str | None:
        """An assignment worth more than `beat` that keeps each `together` group in the given domain."""
        wants = sorted(wants, key=lambda want: (-want.worth, -want.job.amounts.cpu - want.job.amounts.memory,
                                                want.job.name))
        hosts = [[host for host in self.scene.hosts if not self.objection(want, host)
                  and all(group.domain(host) == domains[group]
                          for group in want.job.groups if group in domains)]
                 for want in wants]
        # Like instances take hosts in order, since swapping two of them changes nothing.
        likeness = [(want.job, want.required, want.old_end and want.old_end.host) for want in wants]

        def extend(index: int, first: int, slack: int) -> str | None:
            if slack <= 0 or not self.can_balance(len(wants) - index):
                return None
            if index == len(wants):
                return ' '.join(f'{job.name}@{host.name}' for job, host in self.added)
            want = wants[index]
            if index > 0 and likeness[index] != likeness[index - 1]:
                first = 0
            for position, host in enumerate(hosts[index][first:], first):
                if self.objection(want, host):
                    continue
                for devices in self.device_choices(want.job, host):
                    self.add(want, host, devices)
                    found = extend(index + 1, position, slack)
                    self.remove(want, host, devices)
                    if found:
                        return found
            return None if want.required else extend(index + 1, len(hosts[index]), slack - want.worth)

        return extend(0, 0, sum(want.worth for want in wants) - beat)


def together_groups(jobs: list[Job]) -> list[Group]:
    return list(dict.fromkeys(group for job in jobs for group in job.groups if group.policy == 'together'))


def domain_choices(scene: Scene, groups: list[Group]) -> Iterator[dict[Group, str | None]]:
    domains = [sorted(filter(None, {group.domain(host) for host in scene.hosts})) for group in groups]
    for choice in product(*domains):
        yield dict(zip(groups, choice))


def way_to_start(scene: Scene, residents: list[Placement], jobs: list[Job], least: int) -> str | None:
    """Hosts for at least so many instances of these jobs, if there are any."""
    ledger = Ledger(scene, residents)
    wants = [Want(job) for job in jobs for _ in range(job.count)]
    for domains in domain_choices(scene, together_groups(jobs)):
        if all(ledger.occupied(group) <= {domain} for group, domain in domains.items()):
            if found := ledger.find(wants, domains, least - 1):
                return found
    return None


def worth(job: Job) -> int:
    """One instance outweighs all those of lower priority."""
    return int(100 ** job.priority)


def way_to_drain(scene: Scene, before: list[Placement], source: Host, lost: bool, beat: int) -> str | None:
    """Moves off the source that are worth more than `beat`, if there are any."""
    ledger = Ledger(scene, [placement for placement in before if not lost or placement.host is not source])
    groups = together_groups([placement.job for placement in before if placement.host is source])
    for domains in domain_choices(scene, groups):
        moving_whole = {group for group, domain in domains.items() if domain != group.domain(source)}
        wants = []
        for placement in before:
            required = not moving_whole.isdisjoint(placement.job.groups)
            if placement.host is source:
                wants.append(Want(placement.job, worth(placement.job), required, None if lost else placement))
            elif required:
                wants.append(Want(placement.job, 0, required, placement))
        if found := ledger.find(wants, domains, beat):
            return found
    return None
