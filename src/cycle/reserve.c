/*
 * reserve.c
 *	  The life of a reservation: the election of its target, and its end.
 *
 * An election goes down the line, and gives a reservation to each job that cannot start, unless enough of its
 * rivals have one. A job that waits for hosts reserves room and quota, and its rivals are those that could
 * use one of the same hosts. A job that waits for a quota reserves only that, since hosts would stand idle.
 */
#include "postgres.h"

#include "base/names.h"
#include "cycle/actions.h"
#include "cycle/target.h"
#include "store/placements.h"
#include "store/reserved_quota.h"
#include "utils/timestamp.h"

/* An election ends when it has examined so many jobs in vain. */
#define MOST_CANDIDATES 256

/* After so many have been outvoted, each that is speaks for all its cohort. */
#define MOST_OUTVOTED 16

/* Of hosts, and under any one quota. Each is planned around the others, so the cost grows with the square. */
#define MOST_RESERVATIONS 256

int reservation_depth = 1;
int reservation_min_wait = 0;
int reservation_timeout = 60 * 60 * 1000;
double reservation_max_share = 1;

typedef enum Standing
{
	STANDING_NONE,
	STANDING_FITS,
	STANDING_HOPELESS,
	STANDING_OUTVOTED,
	STANDING_OUTVOTED_FOR_QUOTA,
	STANDING_ELECTED
} Standing;

/* Stored reservations, by what they are for. Each value is a List. */
typedef struct Roll
{
	ByteMap *by_arrival;
	ByteMap *by_gang;
} Roll;

typedef struct Election
{
	Batch *batch;
	Line *line;
	Roll stored;
	Roll confirmed; /* those of them that go on, and the new ones */

	/* Of the jobs that have been elected so far. */
	int32 *rivals;        /* by slot: how many could use the host */
	uint64 *covered;      /* the hosts that have all the rivals that they may */
	ByteMap *under_quota; /* by the key of a quota: a List with an item for each that is under it */
	List *taken;          /* their rooms and the promised ones, for TargetPlanStart */
	uint64 *reserved;     /* their hosts */
	int of_hosts;         /* how many wait for hosts */
	int hosts_left;       /* that may still be reserved */

	int outvoted;

	/* Of the candidate in hand. */
	StoredReservation *own;
	Standing standing;
	FutureStart start;
} Election;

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
	return NamesSort(hosts);
}

/* A reservation that has no host is told of too. */
static void
Record(Batch *batch, Action action, const Reservation *reservation)
{
	foreach_ptr (char, host, reservation->rooms ? HostsOf(reservation) : list_make1(NULL))
		BatchRecord(batch, (Event){.action = action, .job = reservation->job, .host = host});
}

/* Tells of the hosts that the reservation has, and the other lacks. */
static void
RecordDifference(Batch *batch, Action action, const Reservation *reservation, const Reservation *other)
{
	const List *others = HostsOf(other);

	if (!reservation->rooms && other->rooms)
		Record(batch, action, reservation);
	foreach_ptr (char, host, HostsOf(reservation))
		if (!NamesContain(others, host))
			BatchRecord(batch, (Event){.action = action, .job = reservation->job, .host = host});
}

void
ReservationNotePromise(Batch *batch, const Reservation *promise)
{
	const Reservation *replaced = ReservationFind(batch->view->fleet, promise->job, NULL);

	if (replaced)
		RecordDifference(batch, ACTION_UNRESERVED, replaced, promise);
	Record(batch, ACTION_RESERVED, promise);
}

static void
Remove(Batch *batch, StoredReservation *stored)
{
	batch->plan->ended_reservations = lappend(batch->plan->ended_reservations, stored);
}

static void
Store(Batch *batch, StoredReservation *stored)
{
	batch->plan->reservations = lappend(batch->plan->reservations, stored);
}

static void
End(Batch *batch, StoredReservation *stored)
{
	Record(batch, ACTION_UNRESERVED, &stored->reservation);
	Remove(batch, stored);
}

static void
AppendTo(ByteMapEntry *entry, void *item)
{
	entry->value = lappend(entry->value, item);
}

static void
RollAdd(Roll *roll, StoredReservation *stored)
{
	AppendTo(ByteMapEnter(roll->by_arrival, &stored->reservation.arrival, sizeof(int64)), stored);
	if (stored->reservation.gang)
		AppendTo(NameMapEnter(roll->by_gang, stored->reservation.gang), stored);
}

static Roll
RollOf(const List *reservations)
{
	Roll roll = {ByteMapCreate(CurrentMemoryContext), ByteMapCreate(CurrentMemoryContext)};

	foreach_ptr (StoredReservation, stored, reservations)
		RollAdd(&roll, stored);
	return roll;
}

/* Those for the job, and then those for its gang. */
static List *
RollFind(const Roll *roll, const Job *job)
{
	return list_concat_copy(ByteMapGet(roll->by_arrival, &job->arrival, sizeof(int64)),
	                        job->gang ? NameMapGet(roll->by_gang, job->gang) : NIL);
}

bool
ReservationNoteStart(Batch *batch, const Job *job)
{
	if (!ReservationFind(batch->view->fleet, job->name, NULL))
		return false;
	if (!batch->stored_reservations)
	{
		MemoryContext caller = MemoryContextSwitchTo(batch->view->context);

		batch->stored_reservations = palloc(sizeof(Roll));
		*batch->stored_reservations = RollOf(ReadAll(batch));
		MemoryContextSwitchTo(caller);
	}
	foreach_ptr (StoredReservation, stored,
	             ByteMapGet(batch->stored_reservations->by_arrival, &job->arrival, sizeof(int64)))
		End(batch, stored);
	return true;
}

static TimestampTz
TimeOutAfter(TimestampTz time)
{
	return reservation_timeout == 0 ? NEVER : TimestampTzPlusMilliseconds(time, (int64) reservation_timeout);
}

static TimestampTz
TimeOutOf(const Reservation *reservation)
{
	if (reservation->is_promise)
		return NEVER;
	return TimeOutAfter(reservation->first_predicted != NEVER ? reservation->first_predicted
	                                                          : reservation->since);
}

static bool
IsOver(const StoredReservation *stored, TimestampTz now, Snapshot snapshot)
{
	if (!ReservationJob(&stored->reservation, snapshot))
		return true;
	if (stored->timed_out_at != NEVER)
		return reservation_timeout == 0 || TimeOutAfter(stored->timed_out_at) <= now;
	return TimeOutOf(&stored->reservation) <= now;
}

static void
MakeUnreserveBatch(Batch *batch, void *arg)
{
	const Fleet *fleet = batch->view->fleet;

	foreach_ptr (StoredReservation, stored, ReadAll(batch))
	{
		if (!IsOver(stored, fleet->now, FleetSnapshot(fleet)))
			continue;
		if (stored->timed_out_at != NEVER)
			Remove(batch, stored);
		else if (!ReservationJob(&stored->reservation, FleetSnapshot(fleet)))
			End(batch, stored);
		else
		{
			/* The row stays, so that the job sits out. */
			Record(batch, ACTION_UNRESERVED, &stored->reservation);
			stored->timed_out_at = fleet->now;
			stored->reservation.rooms = NIL;
			Store(batch, stored);
		}
	}
}

/* The action that ends the reservations whose jobs have gone or whose time is up. */
void
Unreserve(Cycle *cycle)
{
	Snapshot snapshot = SnapshotPushFresh();
	bool any = false;

	foreach_ptr (StoredReservation, stored, ReservationsRead(snapshot))
	{
		any |= IsOver(stored, ClockNow(), snapshot);
		cycle->has_reservations |= stored->timed_out_at == NEVER && !stored->reservation.is_promise;
	}
	PopActiveSnapshot();
	if (any)
		BatchRun(cycle, MakeUnreserveBatch, NULL);
}

void
SieveSetElectable(Sieve *sieve, const Fleet *fleet)
{
	sieve->least_epoch = InventoryEpoch(fleet);
	sieve->submitted_by = reservation_min_wait == 0
	                          ? NEVER
	                          : TimestampTzPlusMilliseconds(fleet->now, -(int64) reservation_min_wait);
}

/* The hosts that some instance of the step could use if they were empty. */
static uint64 *
UsableHosts(const Problem *step)
{
	Fleet *fleet = step->fleet;
	uint64 *usable = palloc0(sizeof(uint64) * FleetBlocks(fleet));

	for (const Ask *ask = step->asks; ask < step->asks + step->count; ask++)
	{
		if (ask > step->asks && RequestsCompare(ask[-1].request, ask->request) == 0)
			continue;

		const uint64 *admitted =
		    DecisionAdmittedHosts(DecisionWhenEmpty(&(Decision){.fleet = fleet, .request = ask->request}));

		for (int block = 0; block < FleetBlocks(fleet); block++)
			usable[block] |= admitted[block];
	}
	return usable;
}

static bool
IsOutvoted(const Election *election, const uint64 *usable)
{
	for (int block = 0; block < FleetBlocks(election->line->view->fleet); block++)
		if (usable[block] & election->covered[block])
			return true;
	return false;
}

/* Whether one of the budgets has so many elected jobs under it. */
static bool
HasElected(const Election *election, const List *budgets, int count)
{
	foreach_ptr (Budget, budget, budgets)
		if (list_length(NameMapGet(election->under_quota, budget->allowance->key)) >= count)
			return true;
	return false;
}

static void
CountAsRival(Election *election, const uint64 *usable)
{
	const Fleet *fleet = election->line->view->fleet;
	Sieve *sieve = &election->line->sieve;

	if (++election->of_hosts == MOST_RESERVATIONS)
		memset(election->covered, 0xFF, sizeof(uint64) * FleetBlocks(fleet));
	sieve->all_are_outvoted = true;
	for (int block = 0; block < FleetBlocks(fleet); block++)
	{
		foreach_bit (bit, usable[block])
			if (++election->rivals[block * BLOCK_HOSTS + bit] >= reservation_depth)
				election->covered[block] |= BitOf(bit);
		sieve->all_are_outvoted &= (fleet->enabled[block] & ~election->covered[block]) == 0;
	}
}

static void
CountUnderQuotas(Election *election, const Problem *step)
{
	MemoryContext caller = MemoryContextSwitchTo(election->line->context);
	List *keys = NIL;

	for (const Ask *ask = step->asks; ask < step->asks + step->count; ask++)
		foreach_ptr (Budget, budget, ask->budgets)
			keys = lappend(keys, unconstify(char *, budget->allowance->key));
	foreach_ptr (char, key, NamesSort(keys))
		AppendTo(NameMapEnter(election->under_quota, key), election);
	MemoryContextSwitchTo(caller);
}

static List *
HeldSlots(const Fleet *fleet, const StoredReservation *stored)
{
	List *slots = NIL;

	foreach_ptr (ReservedRoom, room, stored ? stored->reservation.rooms : NIL)
		if (FleetFind(fleet, room->needed.host) != NO_SLOT)
			slots = lappend_int(slots, FleetFind(fleet, room->needed.host));
	return slots;
}

static Standing
JudgeForQuota(Election *election, Problem *step, const List *short_ones)
{
	if (HasElected(election, short_ones, reservation_depth) ||
	    HasElected(election, step->asks[0].budgets, MOST_RESERVATIONS))
		return STANDING_OUTVOTED_FOR_QUOTA;
	if (QuotaIsShortWhenIdle(election->line->view, step))
		return STANDING_NONE;
	election->start = (FutureStart){.at = QuotaEarliestStart(election->line->view, step)};
	return STANDING_ELECTED;
}

/* A target that fits has only met a lock, or max_jobs, and keeps its room. */
static Standing
JudgeForHosts(Election *election, const Waiting *candidate, Problem *step)
{
	const uint64 *usable = UsableHosts(step);

	if (IsOutvoted(election, usable))
		return STANDING_OUTVOTED;
	if (!election->own && ProblemHasSolution(step))
		return STANDING_FITS;
	election->start = TargetPlanStart(election->line, candidate, step, HeldSlots(step->fleet, election->own),
	                                  election->taken);
	if (election->start.placements == NIL)
		return STANDING_NONE;
	CountAsRival(election, usable);
	return STANDING_ELECTED;
}

static bool
Judge(Line *line, Waiting *candidate, Problem *step, void *arg)
{
	Election *election = arg;

	if (StepIsHopeless(line, candidate, step, NULL))
	{
		election->standing = STANDING_HOPELESS;
		return true;
	}

	const List *short_ones = BudgetsShortOf(step);

	election->standing =
	    short_ones ? JudgeForQuota(election, step, short_ones) : JudgeForHosts(election, candidate, step);
	if (election->standing == STANDING_ELECTED)
		CountUnderQuotas(election, step);
	return true;
}

/* Replacing a new host's guard makes claims that were planned before the reservation plan again. */
static bool
GuardHost(Batch *batch, int slot)
{
	SchedPlan *step = PlanCreateOn(batch->plan);

	PlanRelyOnHost(step, &batch->view->fleet->hosts[slot]);
	if (BatchOffer(batch, step) == STEP_ACCEPTED)
		return true;
	batch->cycle->result.met_locks = true;
	return false;
}

/* Those of the planned placements whose hosts can be had, within the share that may be reserved. */
static List *
TakeHosts(Election *election, const List *held)
{
	const Fleet *fleet = election->line->view->fleet;
	List *placements = NIL;
	int slot = NO_SLOT;
	bool is_taken = false;

	foreach_ptr (Placement, placement, election->start.placements)
	{
		if (placement->slot != slot)
		{
			slot = placement->slot;

			bool is_new = !BitIsSet(election->reserved, slot);

			is_taken = (!is_new || election->hosts_left > 0) &&
			           (NamesContain(held, fleet->hosts[slot].name) || GuardHost(election->batch, slot));
			election->hosts_left -= is_taken && is_new;
			BitAssign(election->reserved, slot, is_taken || !is_new);
		}
		if (is_taken)
			placements = lappend(placements, placement);
	}
	return placements;
}

/* Later targets are planned as if this room were in use from now until its job ends. */
static void
NoteTaken(Election *election, const List *rooms, TimestampTz ends_at)
{
	foreach_ptr (ReservedRoom, room, rooms)
		if (FleetFind(election->line->view->fleet, room->needed.host) != NO_SLOT)
		{
			Placement *taken = PlacementInState(&room->needed, PLACEMENT_ACTIVE);

			taken->ends_at = ends_at;
			election->taken = lappend(election->taken, taken);
		}
}

/*
 * Work with no known end may still end at any moment. So where it is in the way, others are let in only for
 * as long as the reservation can last. A start that earlier work has put off is predicted afresh, as it would
 * be if the job had lost its reservation to that work.
 */
static void
SetStart(Reservation *reservation, TimestampTz at, TimestampTz now, bool was_overtaken)
{
	if (at != NEVER &&
	    (reservation->first_predicted == NEVER || (was_overtaken && at > reservation->first_predicted)))
		reservation->first_predicted = Max(at, now);
	reservation->starts_at = at != NEVER ? at : TimeOutOf(reservation);
}

/* Makes or revises the reservation of the candidate that has just been elected. */
static void
Grant(Election *election, const Job *job)
{
	Batch *batch = election->batch;
	TimestampTz now = batch->view->fleet->now;
	StoredReservation *stored = election->own;
	const List *held = stored ? HostsOf(&stored->reservation) : NIL;
	List *rooms = ReservedRoomsOf(TakeHosts(election, held));

	if (election->start.placements && !rooms)
		return;
	if (!stored)
	{
		stored = palloc(sizeof(StoredReservation));
		*stored = (StoredReservation){.reservation = {.job = job->name,
		                                              .gang = job->gang,
		                                              .arrival = job->arrival,
		                                              .since = now,
		                                              .first_predicted = NEVER},
		                              .timed_out_at = NEVER};
	}

	Reservation *reservation = &stored->reservation;
	Reservation before = *reservation;

	reservation->rooms = rooms;
	SetStart(reservation, election->start.at, now, batch->cycle->has_overtaken);
	if (!election->own || ReservationHash(&before) != ReservationHash(reservation) ||
	    (before.first_predicted != reservation->first_predicted && DatabaseIsUpdated()))
	{
		Store(batch, stored);
		batch->cycle->has_revised |= election->own != NULL;
	}
	if (election->own)
	{
		RecordDifference(batch, ACTION_UNRESERVED, &before, reservation);
		RecordDifference(batch, ACTION_RESERVED, reservation, &before);
	}
	else
		Record(batch, ACTION_RESERVED, reservation);
	RollAdd(&election->confirmed, stored);
	NoteTaken(election, rooms,
	          election->start.at == NEVER ? NEVER
	                                      : TimeAfter(Max(election->start.at, now), JobDuration(job)));
}

/* Finds the candidate's reservation. False if it sits out, has a promise, or has been elected with its gang.
 */
static bool
MayStand(Election *election, const Waiting *candidate)
{
	election->own = NULL;
	if (RollFind(&election->confirmed, candidate->job))
		return false;
	foreach_ptr (StoredReservation, stored, RollFind(&election->stored, candidate->job))
	{
		if (stored->timed_out_at != NEVER || stored->reservation.is_promise)
			return false;
		election->own = stored;
	}
	return WaitingIsOpen(candidate) && WaitingShortfall(candidate) > 0 &&
	       (election->own || !CycleSetsAside(election->batch->cycle, candidate->job->name));
}

static void
Examine(Election *election, Waiting *candidate)
{
	election->standing = STANDING_NONE;
	if (!MayStand(election, candidate) || !StepTry(election->line, candidate, &(Problem){0}, Judge, election))
		return;
	switch (election->standing)
	{
		case STANDING_ELECTED:
			Grant(election, candidate->job);
			break;
		case STANDING_OUTVOTED:
			if (++election->outvoted > MOST_OUTVOTED)
				SieveOutvote(&election->line->sieve, candidate->entry->cohort);
			break;
		case STANDING_OUTVOTED_FOR_QUOTA:
			LineNoteQuotaReserved(candidate);
			break;
		case STANDING_FITS:
			election->batch->cycle->has_elected = false;
			break;
		case STANDING_HOPELESS:
		case STANDING_NONE:
			break;
	}
}

static void
Elect(Election *election, bool only_revises)
{
	Line *line = election->line;
	int in_vain = 0;
	int hopeless = 0;

	SieveSetElectable(&line->sieve, line->view->fleet);
	if (only_revises)
		line->sieve.submitted_by = DT_NOBEGIN;
	line->sieve.only_electable = true;
	LineStart(line, NULL);
	for (Waiting *candidate; (candidate = LineNext(line)); LineDrop(line, candidate))
	{
		Examine(election, candidate);
		hopeless += election->standing == STANDING_HOPELESS;
		in_vain += election->standing != STANDING_ELECTED && election->standing != STANDING_HOPELESS;

		/* Where hosts keep changing, old verdicts must stand, or no election would get past those jobs. */
		if (hopeless == MOST_HOPELESS / 2)
			line->sieve.least_epoch = 1;

		/* The jobs that have reservations still get their turns. */
		if (in_vain >= MOST_CANDIDATES || hopeless >= MOST_HOPELESS)
			line->sieve.submitted_by = DT_NOBEGIN;
	}
}

static int
MostReservedHosts(const Fleet *fleet)
{
	uint64 enabled = pg_popcount((const char *) fleet->enabled, (int) sizeof(uint64) * FleetBlocks(fleet));

	/* The nudge keeps 0.29 of 100 from rounding down to 28. */
	return Max((int) (reservation_max_share * (double) enabled + 1e-6), 1);
}

static void
MakeReserveBatch(Batch *batch, void *only_revises)
{
	const Fleet *fleet = batch->view->fleet;
	const List *all = ReadAll(batch);
	Election election = {.batch = batch,
	                     .line = LineCreate(batch->view),
	                     .stored = RollOf(all),
	                     .confirmed = RollOf(NIL),
	                     .under_quota = ByteMapCreate(CurrentMemoryContext),
	                     .rivals = palloc0(sizeof(int32) * fleet->capacity),
	                     .covered = palloc0(sizeof(uint64) * FleetBlocks(fleet)),
	                     .reserved = palloc0(sizeof(uint64) * FleetBlocks(fleet)),
	                     .hosts_left = MostReservedHosts(fleet)};

	/* Only work of known length goes by the predicted starts. */
	if (*(bool *) only_revises && election.line->backlog->with_duration == 0)
		return;
	batch->cycle->has_elected = !*(bool *) only_revises;
	foreach_ptr (Reservation, promise, fleet->reservations)
		if (promise->is_promise)
			NoteTaken(&election, promise->rooms, promise->ends_at);
	if (reservation_depth > 0)
		Elect(&election, *(bool *) only_revises);

	/* What has ended is told of first. */
	List *granted = batch->plan->events;

	batch->plan->events = NIL;
	foreach_ptr (StoredReservation, stored, all)
		if (stored->timed_out_at == NEVER && !stored->reservation.is_promise &&
		    !ByteMapGet(election.confirmed.by_arrival, &stored->reservation.arrival, sizeof(int64)))
		{
			End(batch, stored);
			batch->cycle->has_revised = true;
		}
	batch->plan->events = list_concat(batch->plan->events, granted);
}

void
Reserve(Cycle *cycle)
{
	if (cycle->options.places_only || cycle->has_elected || cycle->result.pending == 0)
		return;
	BatchRun(cycle, MakeReserveBatch, &(bool){false});
	cycle->has_overtaken = false;
}

void
Revise(Cycle *cycle)
{
	BatchRun(cycle, MakeReserveBatch, &(bool){true});
}
