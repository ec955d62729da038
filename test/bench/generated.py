"""Seeded fleets for the plans of sched_rebalance."""

from operator import add, le
from random import Random

from bench.layout import Amounts, Instance, Layout

INSTANCES_A_HOST = 40
MEMBERS_A_HOST = 4
MEMBERS_A_SERVICE = 5

# Thousandths of a cpu, and megabytes.
LARGEST_INSTANCE = (3_500, 14_000)
MOST_FREE = (40_000, 160_000)


def lopsided(host_count: int) -> Layout:
    """Like hosts, each full of one of three resources and with about a quarter of the others in use.

    Hardly any instance fits another host as it is, though half of the hosts could hold all the work.
    """
    random = Random(1)
    capacity = (1000, 1000, 1000)
    instances: list[Instance] = []
    hosts = []
    for host in range(host_count):
        used: Amounts = (0, 0, 0)
        for _attempt in range(50):
            demand = tuple(random.randint(40, 120) if resource == host % 3 else random.randint(10, 30)
                           for resource in range(3))
            if all(map(le, with_it := tuple(map(add, used, demand)), capacity)):
                used = with_it
                instances.append(Instance(demand, service=len(instances)))
                hosts.append(host)
    return Layout([capacity] * host_count, instances, hosts)


def unlike(host_count: int) -> Layout:
    """Hosts that all differ, with 20 to 60 instances each, of which a tenth belong to services."""
    random = Random(1)

    def up_to(most: Amounts, divisor: int) -> Amounts:
        return tuple(random.randint(amount // divisor, amount) for amount in most)

    capacities = []
    instances: list[Instance] = []
    hosts = []
    services = MEMBERS_A_HOST * host_count // MEMBERS_A_SERVICE
    for host in range(host_count):
        # Neighbours differ from the mean by the same number, so that the total is exact.
        count = INSTANCES_A_HOST + (-1) ** host * (host // 2 % 21)
        residents = [Instance(up_to(LARGEST_INSTANCE, 7), (MEMBERS_A_HOST * host + member) % services)
                     for member in range(MEMBERS_A_HOST)]
        while len(residents) < count:
            demand = up_to(LARGEST_INSTANCE, 7)
            for _ in range(min(random.randint(1, 12), count - len(residents))):
                residents.append(Instance(demand, services + len(instances) + len(residents)))
        demands = [resident.demand for resident in residents]
        capacities.append(tuple(map(sum, zip(up_to(MOST_FREE, 4), *demands))))
        instances += residents
        hosts += [host] * count
    return Layout(capacities, instances, hosts)
