"""An instance gets devices and pools whenever trying every assignment finds one, and breaks no rule."""
from collections import Counter
from functools import cache
from random import Random

from support.session import SCALE, SEED, Session, Tally, fresh_database
from support.supply import (Fleet, Host, Part, Request, Use, assignments, placements, random_fleet,
                            random_request, ways_to_serve)

FLEETS = int(80 * SCALE)
REQUESTS = 8
FITS_CHECKED = 2  # brute force counts a host's room up to this many instances


class Mismatch(Exception):
    pass


def most_instances(fleet: Fleet, hosts: list[Host], request: Request, use: Use, limit: int) -> int:
    @cache
    def most(first: int, frozen: frozenset[tuple[object, int]], left: int) -> int:
        use: Use = Counter(dict(frozen))  # type: ignore[arg-type]
        best = 0
        for index in range(first, len(hosts) if left else 0):
            for after in assignments(fleet, hosts[index], request, use):
                best = max(best, 1 + most(index, frozenset(after.items()), left - 1))
                if best == left:
                    return best
        return best

    return most(0, frozenset(use.items()), limit)


class Case:
    """A fleet that fills up with the requests that are judged on it."""

    def __init__(self, session: Session, tally: Tally, dice: Random) -> None:
        self.session = session
        self.seen = tally.seen
        self.dice = dice
        self.fleet = random_fleet(dice, dice.randint(1, 3))
        self.use: Use = Counter()
        self.script: list[str] = []
        self.run(*self.fleet.script())

    def run(self, *statements: str) -> list[str]:
        self.script += statements
        return self.session.run(';\n'.join(statements))

    def judge_ranking(self, request: Request) -> None:
        room = {host.name: most_instances(self.fleet, [host], request, self.use, FITS_CHECKED)
                for host in self.fleet.hosts}
        usable = [name for name in room if room[name]]
        question = (f'SELECT * FROM sched_place({request.arguments()});\n'
                    f'SELECT host FROM sched_explain({request.arguments()}) WHERE ok ORDER BY host')
        answer = self.run(question)
        fits = {row[1]: int(row[4]) for row in (line.split('|') for line in answer if '|' in line)}
        ranked = sorted(fits)
        explained = [line for line in answer if '|' not in line]
        if ranked != usable or explained != usable:
            raise Mismatch(f'{usable} have room, but {ranked} are ranked and {explained} explained as ok')
        if any(min(fits[name], FITS_CHECKED) != room[name] for name in usable):
            raise Mismatch(f'fits is {fits}, and there is room for {room}')
        if self.run('SET schedpg.fleet_copy = off', question, 'RESET schedpg.fleet_copy') != answer:
            raise Mismatch('the answer differs without the fleet copy')
        del self.script[-4:]
        self.seen['hosts with room'] += len(usable)
        self.seen['hosts without'] += len(self.fleet.hosts) - len(usable)

    def judge_submit(self, job: str, request: Request, count: int) -> None:
        least = self.dice.choice((1, count))
        possible = most_instances(self.fleet, self.fleet.hosts, request, self.use, count)
        self.script.append(f"SELECT * FROM sched_submit('{job}', {request.arguments()}, "
                           f'count => {count}, min_count => {least})')
        self.session.run('SAVEPOINT before; SET schedpg.fleet_copy = off')
        without_copy = self.session.attempt(self.script[-1]), placements(self.session, self.fleet)
        self.session.run('ROLLBACK TO before')
        outcome, everything = self.session.attempt(self.script[-1]), placements(self.session, self.fleet)
        if (outcome, everything) != without_copy:
            raise Mismatch('the claim differs without the fleet copy')
        placed = [placement for placement in everything if placement.job == job]
        if len(placed) != (possible if possible >= least else 0):
            raise Mismatch(f'{len(placed)} instances were placed ({outcome.message}), and {possible} fit')
        if not placed and outcome.state not in self.fair_refusals(request, least):
            raise Mismatch(f'refused with {outcome.state} ({outcome.message})')
        self.seen[outcome.state if not placed else 'several placed' if len(placed) > 1 else 'one placed'] += 1

        for placement in placed:
            after = next(assignments(self.fleet, placement.host, request, self.use, placement), None)
            if after is None or placement.total != request.total():
                raise Mismatch(f'instance {placement.instance} breaks a rule')
            if count == 1 and not request.parts:
                for (_, resource), sources in placement.taken.items():
                    ways = ways_to_serve(self.fleet, placement.host, Part(request.amounts), resource,
                                         self.use)
                    if not sources[0].host and any(way[0].host for way in ways):
                        raise Mismatch(f'{resource} came from a pool, though a device had room')
            self.use = after

    def fair_refusals(self, request: Request, least: int) -> set[str]:
        """Enabling a device changes which amounts take whole ones, so either state may be the one to fit."""
        disabled = [source for source in self.fleet.sources if not source.enabled]
        fits = set()
        for enabled in (True, False):
            for source in disabled:
                source.enabled = enabled
            fits.add(most_instances(self.fleet, self.fleet.hosts, request, Counter(), least) == least)
        return {'SP001' if fit else 'SP002' for fit in fits}

    def step(self, number: int) -> None:
        dice = self.dice
        if dice.random() < 0.15:
            self.run(dice.choice(self.fleet.sources).switch())
        count = dice.choice((1, 1, 2, 3))
        request = random_request(dice, dice.randint(0, 4 if count == 1 else 2))
        if request.parts and dice.random() < 0.1:
            part = request.parts[0]
            names = sorted({source.name for source in self.fleet.sources if source.resource in part.amounts})
            if len(names) > 2 and len(part.amounts) == 1:
                part.keys['names'] = dice.sample(names, len(names) - 1)
        self.judge_ranking(request)
        self.judge_submit(f'job{number}', request, count)


def main() -> None:
    tally = Tally()
    with fresh_database('parts') as session:
        for number in range(FLEETS):
            session.run('BEGIN')
            case = Case(session, tally, Random(f'{SEED} {number}'))
            try:
                for step in range(REQUESTS):
                    case.step(step)
                if problems := case.run('SELECT * FROM sched_check()'):
                    raise Mismatch(' '.join(problems))
            except Mismatch as mismatch:
                tally.fail(f'fleet {number}: {mismatch}', ';\n'.join(case.script) + ';')
            session.run('ROLLBACK')
    tally.finish({'hosts with room': 300, 'hosts without': 300, 'one placed': 100, 'several placed': 30,
                  'SP001': 50, 'SP002': 50})


if __name__ == '__main__':
    main()
