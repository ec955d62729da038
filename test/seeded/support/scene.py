"""Small fleets and requests: as values, as SQL, and drawn at random."""
import json
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

from .session import Session, literal


class Amounts(NamedTuple):
    cpu: int
    memory: int = 0  # in Gi
    gpu: int = 0  # in tenths

    def text(self) -> str:
        return f'cpu={self.cpu}, memory={self.memory}Gi' + (f', gpu={self.gpu / 10}' if self.gpu else '')


@dataclass(eq=False)
class Host:
    name: str
    cpu: int
    memory: int
    tags: list[str] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    enabled: bool = True
    devices: list[bool] = field(default_factory=list)  # whether each is enabled
    device_size: int = 10


@dataclass(eq=False)
class Group:
    name: str
    policy: str
    topology: str | None
    limit: int = 1  # max_per_domain or max_skew

    def domain(self, host: Host) -> str | None:
        return host.name if self.topology is None else host.attributes.get(self.topology)


@dataclass(eq=False)
class Job:
    name: str
    amounts: Amounts
    count: int = 1
    min_count: int = 1
    priority: int = 0
    queue: str | None = None
    groups: list[Group] = field(default_factory=list)
    require_tags: list[str] = field(default_factory=list)
    exclude_tags: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    exclude_hosts: list[str] = field(default_factory=list)
    avoided_zone: str | None = None
    cpu_on_ssd: int | None = None
    provider: str | None = None
    options: dict[str, object] = field(default_factory=dict)

    def needs(self, host: Host) -> Amounts:
        if self.cpu_on_ssd and 'ssd' in host.tags:
            return self.amounts._replace(cpu=self.cpu_on_ssd)
        return self.amounts

    def allows(self, host: Host) -> bool:
        """Whether the host passes the request's hosts, tags and condition."""
        return ((not self.hosts or host.name in self.hosts) and host.name not in self.exclude_hosts
                and all(tag in host.tags for tag in self.require_tags)
                and not any(tag in host.tags for tag in self.exclude_tags)
                and host.attributes['zone'] != self.avoided_zone)

    def request(self) -> dict[str, Any]:
        """The arguments of sched_submit that an attached row can give too."""
        overrides = {'overrides': {'ssd': f'cpu={self.cpu_on_ssd}'}} if self.cpu_on_ssd else {}
        given = {
            'resources': self.amounts.text(), 'priority': self.priority, 'queue': self.queue,
            'placement_groups': [group.name for group in self.groups], 'provider': self.provider,
            'require_tags': self.require_tags, 'exclude_tags': self.exclude_tags,
            'hosts': self.hosts, 'exclude_hosts': self.exclude_hosts,
            'condition': self.avoided_zone and f'host.zone != "{self.avoided_zone}"',
            'options': {**self.options, **overrides}}
        return {key: value for key, value in given.items() if value}

    def submit(self, **more: object) -> str:
        counts = {'count': self.count, 'min_count': self.min_count} if self.count > 1 else {}
        return submit(self.name, **self.request(), **counts, **more)


def submit(name: str, **arguments: object) -> str:
    named = ', '.join(f'{key} => {literal(value)}' for key, value in arguments.items())
    return f'SELECT * FROM sched_submit({literal(name)}, {named})'


def insert(table: str, rows: list[tuple[object, ...]]) -> str:
    return f'INSERT INTO {table} VALUES ' + ', '.join(f'({", ".join(map(literal, row))})' for row in rows)


class Placement(NamedTuple):
    job: Job
    instance: int
    host: Host
    devices: tuple[int, ...]
    amounts: Amounts
    state: str
    id: int


@dataclass
class Scene:
    hosts: list[Host]
    groups: list[Group] = field(default_factory=list)
    quotas: dict[str, int] = field(default_factory=dict)  # the most cpus of each queue that has a limit
    jobs: list[Job] = field(default_factory=list)  # all that may be submitted

    def script(self) -> list[str]:
        rows: dict[str, list[tuple[object, ...]]] = {
            'sched_hosts (name, capacity, tags, attributes, enabled)': [
                (host.name, Amounts(host.cpu, host.memory).text(), host.tags, host.attributes, host.enabled)
                for host in self.hosts],
            'sched_devices (host, name, resource, capacity, enabled)': [
                (host.name, f'd{index}', 'gpu', host.device_size / 10, enabled)
                for host in self.hosts for index, enabled in enumerate(host.devices)],
            'sched_placement_groups (name, policy, topology, max_per_domain, max_skew)': [
                (group.name, group.policy, group.topology, group.limit if group.policy == 'apart' else 1,
                 group.limit if group.policy == 'balanced' else 1) for group in self.groups],
            'sched_queues (path, submit_acl, max)': [
                (path, '*', f'cpu={self.quotas[path]}' if path in self.quotas else None)
                for path in ('root.p', 'root.p.a', 'root.p.b') if self.quotas]}
        return [insert(table, values) for table, values in rows.items() if values]

    def placements(self, session: Session) -> list[Placement]:
        jobs = {job.name: job for job in self.jobs}
        hosts = {host.name: host for host in self.hosts}
        rows = session.run('''
            SELECT json_build_array(job, instance, host, devices, state, id, (resources -> 'cpu')::int,
                                    (coalesce(resources -> 'memory', 0) / 2 ^ 30)::int,
                                    (coalesce(resources -> 'gpu', 0) * 10)::int)
            FROM sched_placements ORDER BY job, instance, id''')
        return [Placement(jobs[job], instance, hosts[host], tuple(int(name[1:]) for name in devices),
                          Amounts(*amounts), state, id)
                for job, instance, host, devices, state, id, *amounts in map(json.loads, rows)]


def random_scene(dice: Random, host_count: int) -> Scene:
    with_devices = dice.random() < 0.35
    hosts = []
    for index in range(host_count):
        zone = dice.choice('xxyyz')
        host = Host(f'h{index}', dice.randint(3, 12), dice.randint(3, 12), attributes={'zone': zone},
                    tags=[tag for tag in ('ssd', 'old') if dice.random() < 0.4], enabled=dice.random() < 0.93)
        if dice.random() < 0.92:
            host.attributes['rack'] = dice.choice('rst')
        if with_devices:
            host.devices = [dice.random() < 0.93 for _ in range(dice.choice((0, 1, 2, 2, 3, 4)))]
            host.device_size = dice.choice((10, 10, 10, 20))
        hosts.append(host)

    scene = Scene(hosts)
    for index in range(dice.choice((0, 0, 1, 1, 2, 2, 3))):
        policy = dice.choice(('apart', 'together', 'balanced', 'balanced'))
        limit = dice.choice({'apart': (1, 2, 3), 'together': (1,), 'balanced': (1, 1, 2)}[policy])
        scene.groups.append(Group(f'{policy}{index}', policy, dice.choice((None, 'zone', 'rack')), limit))
    if dice.random() < 0.3:
        scene.quotas['root.p'] = dice.randint(6, 24)
        if dice.random() < 0.5:
            scene.quotas['root.p.a'] = dice.randint(3, scene.quotas['root.p'])
    return scene


def random_job(dice: Random, scene: Scene, name: str, count: int) -> Job:
    """Draws a request, and adds it to the scene."""
    wants_gpu = any(host.devices for host in scene.hosts) and dice.random() < 0.75
    gpu = dice.choice((2, 3, 3, 4, 4, 5, 6, 7, 10, 15, 20)) if wants_gpu else 0
    job = Job(name, Amounts(dice.randint(1, 2 if gpu else 5), dice.randint(0, 2 if gpu else 5), gpu),
              count, count, groups=[group for group in scene.groups if dice.random() < 0.7],
              provider=dice.choice((None, None, 'pack', 'gpu')))
    if scene.quotas:
        job.queue = dice.choice(('root.p.a', 'root.p.b'))
    if dice.random() < (0.5 if scene.quotas else 0.15):
        job.cpu_on_ssd = dice.randint(1, 6)
    match dice.randrange(14):
        case 0:
            job.require_tags = ['ssd']
        case 1:
            job.exclude_tags = ['old']
        case 2:
            job.exclude_hosts = [dice.choice(scene.hosts).name]
        case 3:
            job.avoided_zone = dice.choice('xyz')
    scene.jobs.append(job)
    return job


def random_residents(dice: Random, scene: Scene, hosts: list[Host], **more: object) -> list[str]:
    """Statements that put some work on these hosts, as far as it fits."""
    statements = []
    for index in range(dice.choice((0, 1, 2, 3))):
        job = random_job(dice, scene, f'resident{index}', 1)
        job.hosts = [dice.choice(hosts).name]
        job.exclude_hosts = []
        job.groups = [group for group in job.groups if dice.random() < 0.5]
        statements.append(job.submit(mode='try', **more))
    return statements
