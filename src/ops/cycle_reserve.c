/*
 * cycle_reserve.c
 *	  The life of a reservation: election, growth, and its end.
 */
#include "postgres.h"

#include "base/names.h"
#include "strategy/backfill.h"
#include "miscadmin.h"
#include "ops/cycle_pass.h"
#include "store/placements.h"
#include "store/reservations.h"
#include "utils/timestamp.h"

int reservation_min_wait = 0;
int reservation_timeout = 60 * 60 * 1000;
double reservation_max_share = 1;

/* What a reservation should be after this cycle. */
typedef struct Outlook
{
	const Reservation *reservation;
	bool grows;  /* may take one more host */
	List *slots; /* in the pass's context */
	bool wants_more;
	TimestampTz starts_at;
} Outlook;

static StoredReservation *
InForce(const List *all)
{
	ListCell *cell;

	foreach (cell, all)
		if (((StoredReservation *) lfirst(cell))->timed_out_at == NEVER)
			return lfirst(cell);
	return NULL;
}

static List *
ReadFresh(void)
{
	List *all = ReservationsRead(SnapshotPushFresh());

	PopActiveSnapshot();
	return all;
}

/* A target that held no host is told of too. */
static List *
AppendReleases(List *events, const Reservation *reservation)
{
	const char *job = pstrdup(reservation->job);
	ListCell *cell;

	foreach (cell, NamesSort(list_copy(reservation->hosts)))
		events = EventAppend(events, (Event){ACTION_UNRESERVED, 0, job, pstrdup(lfirst(cell))});
	return reservation->hosts ? events : EventAppend(events, (Event){ACTION_UNRESERVED, 0, job});
}

static bool
HasLasted(TimestampTz since, int milliseconds)
{
	return TimestampDifferenceExceeds(since, GetCurrentTimestamp(), milliseconds);
}

static bool
StillWaits(const Reservation *reservation)
{
	const Job *job = JobRead(reservation->job, SnapshotPushFresh());

	PopActiveSnapshot();
	return job && job->arrival == reservation->arrival && job->placed < job->min_count;
}

void
ReservationEndIfOver(CycleResult *result)
{
	ListCell *cell;

	foreach (cell, ReadFresh())
	{
		StoredReservation *stored = lfirst(cell);
		bool waits = StillWaits(&stored->reservation);

		if (stored->timed_out_at != NEVER)
		{
			if (!waits || HasLasted(stored->timed_out_at, reservation_timeout))
				ReservationRemove(stored);
			continue;
		}
		if (waits && (reservation_timeout == 0 || !HasLasted(stored->reservation.since, reservation_timeout)))
			continue;
		result->events = AppendReleases(result->events, &stored->reservation);
		result->ended_reservation = true;
		stored->timed_out_at = GetCurrentTimestamp();
		stored->reservation.hosts = NIL;
		(waits ? ReservationStore : ReservationRemove)(stored);
	}
}

void
ReservationNoteStart(Pass *pass, const Waiting *waiting)
{
	const Reservation *reservation = pass->fleet->reservation;

	if (!reservation || pass->keeps_reservation || waiting->job->arrival != reservation->arrival)
		return;
	pass->events = AppendReleases(pass->events, reservation);
	pass->fleet->reservation = NULL;
	pass->target_started = pass->sweep_again = true;
}

void
ReservationEndStarted(void)
{
	StoredReservation *stored = InForce(ReadFresh());

	/* Someone may have deleted the row since the pass read it. */
	if (stored)
		ReservationRemove(stored);
}

static List *
SlotsOf(const Fleet *fleet, const List *hosts)
{
	List *slots = NIL;
	ListCell *cell;

	foreach (cell, hosts)
		if (FleetFind(fleet, lfirst(cell)) != NO_SLOT)
			slots = lappend_int(slots, FleetFind(fleet, lfirst(cell)));
	return slots;
}

static int
CompareEnds(const ListCell *a, const ListCell *b)
{
	return timestamp_cmp_internal(((Placement *) lfirst(a))->ends_at, ((Placement *) lfirst(b))->ends_at);
}

/* On those hosts, or on all for NIL. */
static List *
RunningWithEnds(const Fleet *fleet, const List *slots)
{
	List *running = slots ? NIL : PlacementsThatEnd(NULL, GetActiveSnapshot());
	ListCell *cell;

	foreach (cell, slots)
		running =
		    list_concat(running, PlacementsThatEnd(fleet->hosts[lfirst_int(cell)].name, GetActiveSnapshot()));
	list_sort(running, CompareEnds);
	return running;
}

/*
 * Work with no known end may still end at any moment. So where it is in the way, others are let in only for
 * as long as the reservation can last.
 */
static TimestampTz
BackfillLimit(const Reservation *reservation, TimestampTz earliest_start)
{
	if (earliest_start != NEVER || reservation_timeout == 0)
		return earliest_start;
	return TimestampTzPlusMilliseconds(reservation->since, (int64) reservation_timeout);
}

static bool
IsInAny(const Placement *placement, const List *groups)
{
	ListCell *cell;

	foreach (cell, placement->groups)
		if (NamesContain(groups, lfirst(cell)))
			return true;
	return false;
}

/* The instances of other jobs that are in the target's placement groups, or in its gang. */
static List *
PeersOf(Fleet *fleet, const Waiting *target, const Gang *step)
{
	const Job *job = target->job;
	uint64 *seen = palloc0(sizeof(uint64) * FleetBlocks(fleet));
	List *groups = NIL;
	List *peers = NIL;
	ListCell *each;
	ListCell *cell;

	for (int i = 0; i < step->size; i++)
		groups = list_concat(groups, step->members[i].request->group_names);
	groups = NamesSort(groups);
	foreach (each, groups)
	{
		const Holders *holders = FleetHolders(fleet, FleetKey(fleet, KEY_GROUP, lfirst(each)));

		for (int i = 0; i < holders->count; i++)
			BitAssign(seen, holders->slots[i], true);
	}
	for (int block = 0; block < FleetBlocks(fleet); block++)
		foreach_bit (bit, seen[block])
			foreach (cell,
			         PlacementsOnHost(fleet->hosts[block * BLOCK_HOSTS + bit].name, GetActiveSnapshot()))
				if (IsInAny(lfirst(cell), groups) &&
				    !NameEquals(((Placement *) lfirst(cell))->job, job->name))
					peers = lappend(peers, lfirst(cell));
	foreach (each, job->gang && !target->party ? JobsOfGang(job->gang, GetActiveSnapshot()) : NIL)
	{
		const Job *mate = lfirst(each);

		foreach (cell,
		         mate->arrival != job->arrival ? PlacementsOfJob(mate->name, 0, GetActiveSnapshot()) : NIL)
			if (!IsInAny(lfirst(cell), groups))
				peers = lappend(peers, lfirst(cell));
	}
	return peers;
}

/* The hosts to drain, on the view that whatever "drained" holds will stay. */
typedef struct Draining
{
	List *enough; /* those of the reserved hosts that would do, if any would */
	List *running;
	List *wanted;
} Draining;

static Draining
PlanDraining(Fleet *fleet, Fleet *drained, Gang *step, const List *reserved)
{
	List *enough = ReservationSuffices(drained, step, reserved);
	List *running = RunningWithEnds(fleet, enough);

	return (Draining){enough, running,
	                  enough ? enough : ReservationWanted(fleet, drained, step, reserved, running)};
}

/*
 * Peers decide which domains are open to the target. It waits for them to end only if nothing else would do.
 */
static Draining
PlanDrainingAroundPeers(Pass *pass, const Waiting *target, Gang *step, const List *reserved)
{
	Fleet *drained = PassEmptiedFor(pass, step);
	List *peers = PeersOf(pass->fleet, target, step);
	int mark = FleetMark(drained);
	ListCell *cell;

	foreach (cell, peers)
	{
		CHECK_FOR_INTERRUPTS();
		PlanTry(drained, lfirst(cell), 1);
	}

	Draining draining = PlanDraining(pass->fleet, drained, step, reserved);

	FleetUndo(drained, mark);
	return draining.wanted || !peers ? draining : PlanDraining(pass->fleet, drained, step, reserved);
}

/* False if the target could not start even on the empty fleet. */
static bool
PlanOutlook(Pass *pass, Waiting *target, Gang *step, void *arg)
{
	Outlook *outlook = arg;
	Fleet *fleet = pass->fleet;
	List *reserved = SlotsOf(fleet, outlook->reservation->hosts);
	Draining draining = PlanDrainingAroundPeers(pass, target, step, reserved);
	List *wanted = draining.wanted;
	int most = ReservationMostHosts(fleet, reservation_max_share);
	int kept = 0;

	/* Those that are reserved already come first. */
	while (kept < list_length(wanted) && list_member_int(reserved, list_nth_int(wanted, kept)))
		kept++;
	outlook->starts_at = BackfillLimit(
	    outlook->reservation, ReservationEarliestStart(fleet, step, draining.enough, draining.running));

	MemoryContext caller = MemoryContextSwitchTo(pass->context);

	outlook->slots = list_truncate(list_copy(wanted), Min(kept + outlook->grows, most));
	outlook->wants_more = list_length(outlook->slots) < Min(list_length(wanted), most);
	MemoryContextSwitchTo(caller);
	return wanted != NIL;
}

static Waiting *
FindTarget(const List *waiting, const Reservation *reservation)
{
	ListCell *cell;

	foreach (cell, waiting)
		if (((Waiting *) lfirst(cell))->job->arrival == reservation->arrival)
			return lfirst(cell);
	return NULL;
}

/* Work may have ended early since the last cycle, and backfill must go by what is known now. */
void
ReservationRefreshStart(Pass *pass)
{
	const Reservation *stored = pass->fleet->reservation;
	Waiting *target = stored ? FindTarget(pass->waiting, stored) : NULL;
	bool any_could_backfill = false;
	ListCell *cell;

	foreach (cell, target ? pass->waiting : NIL)
		any_could_backfill |= lfirst(cell) != target && ((Waiting *) lfirst(cell))->job->duration;
	if (!any_could_backfill)
		return;

	Outlook outlook = {stored};
	Gang step = NextStep(target);

	if (!TryPlanner(pass, target, &step, PlanOutlook, &outlook))
		return;
	pass->fleet->reservation = palloc(sizeof(Reservation));
	*pass->fleet->reservation = (Reservation){stored->job,   stored->gang,      stored->arrival,
	                                          stored->since, outlook.starts_at, stored->hosts};
}

static bool
SitsOut(const List *all, const Job *job)
{
	ListCell *cell;

	foreach (cell, all)
	{
		const StoredReservation *stored = lfirst(cell);

		if (stored->timed_out_at != NEVER && (stored->reservation.arrival == job->arrival ||
		                                      (job->gang && NameEquals(stored->reservation.gang, job->gang))))
			return true;
	}
	return false;
}

/* The list is in order of arrival, which settles ties. */
static Waiting *
Elect(const List *waiting, const List *all)
{
	Waiting *best = NULL;
	ListCell *cell;

	foreach (cell, waiting)
	{
		Waiting *candidate = lfirst(cell);
		const Job *job = candidate->job;

		if (candidate->hindrance == HELD_BY_ROOM && WaitingShortfall(candidate) > 0 &&
		    (!best || job->priority > best->job->priority ||
		     (job->priority == best->job->priority && job->submitted_at < best->job->submitted_at)) &&
		    HasLasted(job->submitted_at, reservation_min_wait) && !SitsOut(all, job))
			best = candidate;
	}
	return best;
}

/* A target that only met a lock, or that max_jobs cut off, keeps its hosts. */
static bool
StaysTarget(const Waiting *target, const Waiting *challenger)
{
	return target &&
	       (target->hindrance == HELD_BY_ROOM || target->hindrance == HELD_BY_NOTHING ||
	        target->hindrance == HELD_BY_LOCK) &&
	       (!challenger || challenger->job->priority <= target->job->priority);
}

/* Writing the new host's totals makes claims that were planned before the reservation plan again. */
static List *
TakeHosts(Pass *pass, const Reservation *reservation, const List *slots, CycleResult *result)
{
	List *hosts = NIL;
	List *taken = NIL;
	ListCell *cell;

	foreach (cell, slots)
	{
		char *host = pstrdup(pass->fleet->hosts[lfirst_int(cell)].name);

		if (NamesContain(reservation->hosts, host))
			hosts = lappend(hosts, host);
		else if (LockHost(pass, lfirst_int(cell)))
			taken = lappend(taken, host);
		else
			result->met_locks = true;
	}
	foreach (cell, reservation->hosts)
		if (!NamesContain(hosts, lfirst(cell)))
			result->events =
			    EventAppend(result->events, (Event){ACTION_UNRESERVED, 0, reservation->job, lfirst(cell)});
	foreach (cell, taken)
		result->events =
		    EventAppend(result->events, (Event){ACTION_RESERVED, 0, reservation->job, lfirst(cell)});
	WriteHosts(pass);
	return list_concat(hosts, taken);
}

static void
Update(StoredReservation *stored, Waiting *target, CycleResult *result)
{
	Reservation *reservation = &stored->reservation;
	Pass *pass = PassCreate((CycleOptions){0}, CopyAcquireFresh());
	bool is_new = !ItemPointerIsValid(&stored->row);
	int events = list_length(result->events);
	Outlook outlook = {reservation, true};
	Gang step = NextStep(target);

	if (TryPlanner(pass, target, &step, PlanOutlook, &outlook))
	{
		reservation->hosts = TakeHosts(pass, reservation, outlook.slots, result);
		result->reserving = outlook.wants_more;
		if (is_new || list_length(result->events) > events || reservation->starts_at != outlook.starts_at)
		{
			reservation->starts_at = outlook.starts_at;
			ReservationStore(stored);
		}
	}
	CopyRelease(pass->fleet);
}

void
ReservationAdvance(const List *waiting, CycleResult *result)
{
	List *all = ReadFresh();
	StoredReservation *stored = InForce(all);
	Waiting *target = stored ? FindTarget(waiting, &stored->reservation) : NULL;
	Waiting *elected = Elect(waiting, all);

	if (stored && !StaysTarget(target, elected))
	{
		result->events = AppendReleases(result->events, &stored->reservation);
		result->unfinished = true;
		ReservationRemove(stored);
		stored = NULL;
	}
	if (stored)
		Update(stored, target, result);
	else if (elected)
		Update(&(StoredReservation){{elected->job->name, elected->job->gang, elected->job->arrival,
		                             GetCurrentTimestamp()},
		                            .timed_out_at = NEVER},
		       elected, result);
}
