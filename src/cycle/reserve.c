/*
 * reserve.c
 *	  The life of a reservation: the election of its target, its growth, and its end.
 */
#include "postgres.h"

#include "base/names.h"
#include "cycle/actions.h"
#include "cycle/line.h"
#include "miscadmin.h"
#include "store/groups.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "strategy/backfill.h"
#include "utils/timestamp.h"

/* An election that has examined so many jobs in vain is left to the next cycle. */
#define MOST_CANDIDATES 256

#define FIRST_ENDS 128

int reservation_min_wait = 0;
int reservation_timeout = 60 * 60 * 1000;
double reservation_max_share = 1;

/* What a reservation should be after this cycle. */
typedef struct Revision
{
	const Reservation *reservation;
	bool grows;  /* may take one more host */
	List *slots; /* in the line's context */
	bool wants_more;
	TimestampTz starts_at;
} Revision;

/* The hosts to drain, on the view that whatever else is on the emptied fleet will stay. */
typedef struct Drainage
{
	List *wanted;
	TimestampTz earliest_start;
} Drainage;

static StoredReservation *
InForce(const List *all)
{
	ListCell *cell;

	foreach (cell, all)
		if (((StoredReservation *) lfirst(cell))->timed_out_at == NEVER &&
		    !((StoredReservation *) lfirst(cell))->reservation.is_promise)
			return lfirst(cell);
	return NULL;
}

static List *
ReadAll(const Batch *batch)
{
	return ReservationsRead(FleetSnapshot(batch->view->fleet));
}

static List *
HostsOf(const Reservation *reservation)
{
	List *hosts = NIL;

	foreach_ptr (ReservedRoom, room, reservation->rooms)
		hosts = lappend(hosts, unconstify(char *, room->needed.host));
	return hosts;
}

/* A target that held no host is told of too. */
static void
RecordReleases(Batch *batch, const Reservation *reservation)
{
	foreach_ptr (char, host,
	             HostsOf(reservation) ? NamesSort(list_copy(HostsOf(reservation))) : list_make1(NULL))
		BatchRecord(batch, (Event){.action = ACTION_UNRESERVED, .job = reservation->job, .host = host});
}

static void
End(Batch *batch, StoredReservation *stored)
{
	batch->plan->ended_reservations = lappend(batch->plan->ended_reservations, stored);
}

static void
Store(Batch *batch, StoredReservation *stored)
{
	batch->plan->reservations = lappend(batch->plan->reservations, stored);
}

static bool
HasLasted(const Fleet *fleet, TimestampTz since, int milliseconds)
{
	return TimestampDifferenceExceeds(since, fleet->now, milliseconds);
}

bool
ReservationNoteStart(Batch *batch, const Job *job)
{
	const Reservation *reservation = ReservationFind(batch->view->fleet, job->name, NULL);

	foreach_ptr (StoredReservation, ended, batch->plan->ended_reservations)
		if (ended->reservation.arrival == job->arrival)
			return false;
	foreach_ptr (StoredReservation, stored, reservation ? ReadAll(batch) : NIL)
		if (stored->reservation.arrival == job->arrival)
		{
			RecordReleases(batch, &stored->reservation);
			End(batch, stored);
		}
	return reservation != NULL;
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

static List *
RunningWithEnds(const Fleet *fleet, const List *slots)
{
	List *running = NIL;

	foreach_int (slot, slots)
		running = list_concat(running, PlacementsThatEnd(fleet->hosts[slot].name, FleetSnapshot(fleet)));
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

/* The instances of other jobs that are in the target's placement groups, or in its gang. */
static List *
PeersOf(Fleet *fleet, const Waiting *target, const Problem *step)
{
	const Job *job = target->job;
	ByteMap *seen = ByteMapCreate(CurrentMemoryContext);
	List *groups = NIL;
	List *related = NIL;
	List *peers = NIL;

	for (int i = 0; i < step->count; i++)
		groups = list_concat(groups, step->asks[i].request->group_names);
	foreach_ptr (char, group, NamesSort(groups))
		related = list_concat(related, GroupMembers(fleet, group));
	foreach_ptr (Job, mate, job->gang && !target->gang ? JobsOfGang(job->gang, FleetSnapshot(fleet)) : NIL)
		related = list_concat(related, PlacementsOfJob(mate->name, 0, FleetSnapshot(fleet)));
	foreach_ptr (Placement, placement, related)
	{
		ByteMapEntry *entry = ByteMapEnter(seen, &placement->id, sizeof(int64));

		if (!entry->value && strcmp(placement->job, job->name) != 0)
			peers = lappend(peers, placement);
		entry->value = placement;
	}
	return peers;
}

/* Chooses among all hosts. It reads running work, soonest end first, only until later ends could not matter.
 */
static Drainage
ChooseHosts(Fleet *fleet, Fleet *emptied, Problem *step, const List *reserved)
{
	for (int count = FIRST_ENDS;; count *= 8)
	{
		TimestampTz horizon;
		List *running = PlacementsEndingFirst(count, FleetSnapshot(fleet), &horizon);
		bool all_get_ready;

		list_sort(running, CompareEnds);

		Drainage drainage = {.wanted =
		                         ReservationWanted(fleet, emptied, step, reserved, running, &all_get_ready),
		                     .earliest_start = ReservationEarliestStart(fleet, step, NIL, running)};

		if (horizon == NEVER || !drainage.wanted || (all_get_ready && drainage.earliest_start != NEVER))
			return drainage;
	}
}

static Drainage
PlanDrainage(Fleet *fleet, Problem *step, const List *reserved, const List *staying)
{
	Fleet *emptied = FleetEmptied(fleet, false);

	foreach_ptr (Placement, placement, staying)
	{
		CHECK_FOR_INTERRUPTS();
		PlacementTry(emptied, placement, 1);
	}

	Drainage drainage = {.wanted = ReservationSuffices(emptied, step, reserved)};

	if (drainage.wanted)
		drainage.earliest_start =
		    ReservationEarliestStart(fleet, step, drainage.wanted, RunningWithEnds(fleet, drainage.wanted));
	else
		drainage = ChooseHosts(fleet, emptied, step, reserved);
	FleetUndo(emptied, 0);
	return drainage;
}

/*
 * Peers decide which domains are open to the target. It waits for them to end only if nothing else would do.
 */
static Drainage
PlanDrainageAroundPeers(Line *line, const Waiting *target, Problem *step, const List *reserved)
{
	List *own = StepStaying(line, target);
	List *peers = PeersOf(step->fleet, target, step);
	Drainage drainage = PlanDrainage(step->fleet, step, reserved, list_concat_copy(own, peers));

	return drainage.wanted || !peers ? drainage : PlanDrainage(step->fleet, step, reserved, own);
}

/* False if the target could not start even on the empty fleet. */
static bool
Revise(Line *line, Waiting *target, Problem *step, void *arg)
{
	Revision *revision = arg;
	List *reserved = SlotsOf(step->fleet, HostsOf(revision->reservation));
	Drainage drainage = PlanDrainageAroundPeers(line, target, step, reserved);
	int most = ReservationMostHosts(step->fleet, reservation_max_share);
	int kept = 0;

	/* Those that are reserved already come first. */
	while (kept < list_length(drainage.wanted) &&
	       list_member_int(reserved, list_nth_int(drainage.wanted, kept)))
		kept++;
	revision->starts_at = BackfillLimit(revision->reservation, drainage.earliest_start);

	MemoryContext caller = MemoryContextSwitchTo(line->context);

	revision->slots = list_truncate(list_copy(drainage.wanted), Min(kept + revision->grows, most));
	revision->wants_more = list_length(revision->slots) < Min(list_length(drainage.wanted), most);
	MemoryContextSwitchTo(caller);
	return drainage.wanted != NIL;
}

/* Work may have ended early since the last cycle, and backfill must go by what is known now. */
static void
RefreshStart(Batch *batch, StoredReservation *stored)
{
	Line *line = LineCreate(batch->view);
	Waiting *target = LineFind(line, stored->reservation.job);
	Revision revision = {.reservation = &stored->reservation};

	if (target && line->backlog->with_duration > (JobDuration(target->job) != NULL) &&
	    StepTry(line, target, &(Problem){0}, Revise, &revision) &&
	    revision.starts_at != stored->reservation.starts_at)
	{
		stored->reservation.starts_at = revision.starts_at;
		Store(batch, stored);
	}
}

static void
MakeUnreserveBatch(Batch *batch, void *arg)
{
	const Fleet *fleet = batch->view->fleet;

	foreach_ptr (StoredReservation, stored, ReadAll(batch))
	{
		bool waits = ReservationJob(&stored->reservation, FleetSnapshot(fleet)) != NULL;

		if (waits && stored->reservation.is_promise)
			continue;
		if (stored->timed_out_at != NEVER)
		{
			if (!waits || HasLasted(fleet, stored->timed_out_at, reservation_timeout))
				End(batch, stored);
		}
		else if (waits && (reservation_timeout == 0 ||
		                   !HasLasted(fleet, stored->reservation.since, reservation_timeout)))
			RefreshStart(batch, stored);
		else
		{
			RecordReleases(batch, &stored->reservation);
			batch->cycle->ended_reservation = true;
			stored->timed_out_at = fleet->now;
			stored->reservation.rooms = NIL;
			(waits ? Store : End)(batch, stored);
		}
	}
}

/* The action that ends a reservation whose job has gone or whose time is up. */
void
Unreserve(Cycle *cycle)
{
	bool any = ReservationsRead(SnapshotPushFresh()) != NIL;

	PopActiveSnapshot();
	if (any)
		BatchRun(cycle, MakeUnreserveBatch, NULL);
}

static bool
SitsOut(const List *all, const Job *job)
{
	ListCell *cell;

	foreach (cell, all)
	{
		const StoredReservation *stored = lfirst(cell);

		if ((stored->timed_out_at != NEVER || stored->reservation.is_promise) &&
		    (stored->reservation.arrival == job->arrival ||
		     (job->gang && NameEquals(stored->reservation.gang, job->gang))))
			return true;
	}
	return false;
}

static bool
CannotStand(void *arg, const PendingJob *job)
{
	const Batch *batch = arg;

	return CycleSetsAside(batch->cycle, job->name) ||
	       !HasLasted(batch->view->fleet, job->submitted_at, reservation_min_wait);
}

/*
 * The first job in the line that only lacks room for its minimum. Only a higher priority challenges a target.
 */
static Waiting *
Elect(Batch *batch, Line *line, const List *all, const Waiting *target)
{
	Waiting *candidate;

	line->sieve.takes_parked = line->sieve.only_electable = true;
	line->sieve.least_priority = target ? (int64) target->job->priority + 1 : PG_INT32_MIN;
	line->sieve.least_epoch = InventoryEpoch(line->view->fleet);
	line->sieve.passes_over = CannotStand;
	line->sieve.arg = batch;
	LineStart(line, NULL);
	for (int examined = 0; examined < MOST_CANDIDATES && (candidate = LineNext(line)); examined++)
	{
		if (candidate->job->priority >= line->sieve.least_priority && !CannotStand(batch, candidate->entry) &&
		    !(target && target->gang && candidate->gang == target->gang) && !SitsOut(all, candidate->job))
		{
			StepExplain(line, candidate);
			if (candidate->awaits_room)
				return candidate;
		}

		/* Where hosts keep changing, old verdicts must stand, or no election would get past those jobs. */
		if (examined == MOST_CANDIDATES / 2)
			line->sieve.least_epoch = 1;
		LineDrop(line, candidate);
	}
	return NULL;
}

/* Replacing a new host's guard makes claims that were planned before the reservation plan again. */
static bool
TakeHost(Batch *batch, int slot)
{
	SchedPlan *step = PlanCreateOn(batch->plan);

	PlanRelyOnHost(step, &batch->view->fleet->hosts[slot]);
	if (BatchOffer(batch, step) == STEP_ACCEPTED)
		return true;
	batch->cycle->result.met_locks = true;
	return false;
}

static List *
TakeHosts(Batch *batch, const Reservation *reservation, const List *slots)
{
	List *hosts = NIL;
	List *taken = NIL;

	foreach_int (slot, slots)
	{
		char *host = pstrdup(batch->view->fleet->hosts[slot].name);

		if (NamesContain(HostsOf(reservation), host))
			hosts = lappend(hosts, host);
		else if (TakeHost(batch, slot))
			taken = lappend(taken, host);
	}
	foreach_ptr (char, host, HostsOf(reservation))
		if (!NamesContain(hosts, host))
			BatchRecord(batch, (Event){.action = ACTION_UNRESERVED, .job = reservation->job, .host = host});
	foreach_ptr (char, host, taken)
		BatchRecord(batch, (Event){.action = ACTION_RESERVED, .job = reservation->job, .host = host});
	return list_concat(hosts, taken);
}

static void
Grow(Batch *batch, Line *line, StoredReservation *stored, Waiting *target)
{
	Reservation *reservation = &stored->reservation;
	Revision revision = {.reservation = reservation, .grows = true};

	if (!StepTry(line, target, &(Problem){0}, Revise, &revision))
		return;
	List *hosts = TakeHosts(batch, reservation, revision.slots);

	reservation->rooms = NIL;
	foreach_ptr (char, host, hosts)
		reservation->rooms =
		    list_concat(reservation->rooms,
		                ReservedRoomsOf(list_make1(
		                    (&(Placement){.host = host, .resources = ResourcesEmpty(), .exclusive = true}))));
	batch->cycle->result.reserving = revision.wants_more;
	if (!ItemPointerIsValid(&stored->row) || batch->plan->events ||
	    reservation->starts_at != revision.starts_at)
	{
		reservation->starts_at = revision.starts_at;
		Store(batch, stored);
	}
}

/* Sets *has_ended if it only ended the reservation, so that another batch must elect without it. */
static void
MakeReserveBatch(Batch *batch, void *has_ended)
{
	Line *line = LineCreate(batch->view);
	List *all = ReadAll(batch);
	StoredReservation *stored = InForce(all);
	Waiting *target = stored ? LineFind(line, stored->reservation.job) : NULL;

	/* A target that fits has only met a lock, or max_jobs, and keeps its hosts. */
	if (target)
		StepExplain(line, target);
	if (target &&
	    ((target->reason && !target->awaits_room) || target->job->arrival != stored->reservation.arrival))
		target = NULL;

	Waiting *elected = stored && !target ? NULL : Elect(batch, line, all, target);

	*(bool *) has_ended = stored && (!target || elected);
	if (*(bool *) has_ended)
	{
		RecordReleases(batch, &stored->reservation);
		End(batch, stored);
		batch->cycle->result.unfinished = true;
	}
	else if (target)
		Grow(batch, line, stored, target);
	else if (elected)
	{
		stored = palloc(sizeof(StoredReservation));
		*stored = (StoredReservation){.reservation = {.job = elected->job->name,
		                                              .gang = elected->job->gang,
		                                              .arrival = elected->job->arrival,
		                                              .since = batch->view->fleet->now,
		                                              .first_predicted = NEVER},
		                              .timed_out_at = NEVER};
		Grow(batch, line, stored, elected);
	}
}

/* The action that reserves hosts for the first job that waits for room. */
void
Reserve(Cycle *cycle)
{
	bool has_ended = false;

	if (cycle->options.places_only || cycle->ended_reservation || cycle->result.pending == 0)
		return;
	BatchRun(cycle, MakeReserveBatch, &has_ended);
	if (has_ended)
		BatchRun(cycle, MakeReserveBatch, &has_ended);
}
