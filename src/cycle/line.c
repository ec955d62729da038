/*
 * line.c
 *	  The line: the pending jobs that are worth trying, in the one order of the queues.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/names.h"
#include "cycle/line.h"
#include "engine/rules/reserved.h"
#include "miscadmin.h"
#include "store/gangs.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "store/precedence.h"
#include "store/queues_usage.h"
#include "store/reserved_quota.h"
#include "utils/float.h"
#include "utils/memutils.h"

/*
 * How many jobs of a lane are in the order at a time. A queue's priority counts only those, which is exact
 * unless the queue ignores priorities and has more.
 */
#define LOOKAHEAD 128

typedef struct LaneState
{
	LaneCursor cursor;
	const Queue *queue;
	List *budgets;
	List *with_reserved;       /* those, with what the reservations that have been passed will take */
	const Bitmapset *precedes; /* as Line.precedes was when that was found */
	int in_order;
} LaneState;

char *
ReasonOfShortGang(const char *gang, int jobs, int size)
{
	return psprintf("gang \"%s\" has %d of %d jobs", gang, jobs, size);
}

Line *
LineCreate(View *view)
{
	static uint64 lines;
	Line *line = palloc(sizeof(Line));

	*line =
	    (Line){.view = view,
	           .backlog = BacklogOf(view->fleet),
	           .sieve = {.ceiling = FootprintUnbounded()},
	           .context = CurrentMemoryContext,
	           .scratch = AllocSetContextCreate(CurrentMemoryContext, "schedpg step", ALLOCSET_DEFAULT_SIZES),
	           .number = ++lines,
	           .last_start = -get_float8_infinity(),
	           .order = QueueOrderCreate(view->fleet),
	           .classes = ByteMapCreate(CurrentMemoryContext),
	           .gangs = ByteMapCreate(CurrentMemoryContext),
	           .remarks = ByteMapCreate(CurrentMemoryContext)};
	LineNoteChanges(line);
	return line;
}

static Waiting *
WaitingOf(Line *line, PendingJob *entry)
{
	if (entry->visit != line->number)
	{
		entry->visit = line->number;
		entry->visitor = MemoryContextAllocZero(line->context, sizeof(Waiting));
		((Waiting *) entry->visitor)->entry = entry;
	}
	return entry->visitor;
}

static void
AddToOrder(Line *line, Waiting *waiting, const Queue *queue, const char *owner)
{
	const PendingJob *entry = waiting->entry;
	OrderedJob ordered = {.queue = queue,
	                      .priority = entry->priority,
	                      .submitted_at = entry->submitted_at,
	                      .duration = entry->duration,
	                      .arrival = entry->arrival,
	                      .payload = waiting};

	if (queue && queue->sort_policy == SORT_FAIR)
	{
		ordered.used = ResourceSumCreate();
		if (entry->has_started)
			PlacementsAddUp(ordered.used, PlacementsOfJob(entry->name, 0, FleetSnapshot(line->view->fleet)));
	}
	waiting->ordered = QueueOrderAdd(line->order, ordered, owner);
}

/* Rounded up, since the sieve must not pass over work that would end in time. */
static double
SecondsToStart(const Fleet *fleet, const Reservation *reservation)
{
	return ((double) reservation->starts_at - (double) fleet->now) / USECS_PER_SEC + 1;
}

List *
LineHeldBy(const Line *line, double *seconds)
{
	const Fleet *fleet = line->view->fleet;
	List *held_by = NIL;

	*seconds = -get_float8_infinity();
	foreach_ptr (Reservation, reservation, ReservationsOfHosts(fleet))
		if (!bms_is_member(reservation->number, line->precedes))
		{
			held_by = lappend(held_by, reservation);
			if (!reservation->is_promise)
				*seconds = Max(*seconds, SecondsToStart(fleet, reservation));
		}
	return held_by;
}

static Footprint
HeadroomOf(const Line *line, const List *budgets)
{
	Footprint headroom = FootprintUnbounded();

	for (int i = 0; i < line->backlog->resource_count; i++)
		headroom.amounts[i] = (double) BudgetsHeadroom(budgets, line->backlog->resources[i]);
	headroom.amounts[FOOTPRINT_EXTRA] = (double) BudgetsJobsLeft(budgets);
	return headroom;
}

static void
MeasureHeadroom(const Line *line, LaneState *lane)
{
	if (lane->budgets == NIL)
		return;
	lane->cursor.headroom = HeadroomOf(line, lane->budgets);
	lane->cursor.unreserved = HeadroomOf(line, lane->with_reserved);
}

static void
NoteReservedQuota(const Line *line, LaneState *lane)
{
	lane->precedes = line->precedes;
	if (lane->budgets == NIL)
		return;
	lane->with_reserved =
	    BudgetsWithReserved(line->view, lane->budgets, &(Request){.precedes = line->precedes});
	lane->cursor.reserved_after = line->last_start;
	MeasureHeadroom(line, lane);
}

/* A lane learns of the reservations that the line has got past only when it is next looked at. */
static LaneCursor *
CursorOf(const Line *line, LaneState *lane)
{
	if (lane->precedes != line->precedes)
		NoteReservedQuota(line, lane);
	return &lane->cursor;
}

void
LineNoteQuotaReserved(const Waiting *waiting)
{
	if (waiting->lane)
		waiting->lane->cursor.is_outvoted = true;
}

static void
Refill(Line *line, LaneState *lane)
{
	PendingJob *entry;

	while (lane->in_order < LOOKAHEAD && (entry = LaneNext(CursorOf(line, lane), &line->sieve)))
	{
		if (entry->visit == line->number)
			continue;

		Waiting *waiting = WaitingOf(line, entry);

		/* In a fair queue a job that runs comes later than its place in the lane says. */
		CHECK_FOR_INTERRUPTS();
		waiting->lane = lane;
		lane->in_order += !entry->has_started;
		AddToOrder(line, waiting, lane->queue, lane->cursor.lane->owner);
	}
}

/* NULL if the sieve takes none of the lane's jobs, which is found out before its quotas are read. */
static LaneState *
OpenLane(Line *line, Lane *lane)
{
	LaneCursor start = LaneBegin(lane);
	LaneCursor probe = start;

	if (!LaneNext(&probe, &line->sieve))
		return NULL;

	LaneState *state = palloc(sizeof(LaneState));

	*state = (LaneState){.cursor = start, .queue = ViewQueue(line->view, lane->queue)};
	LaneSetOrder(line->backlog, lane,
	             state->queue && !state->queue->sorts_by_priority && state->queue->sort_policy != SORT_FAIR);
	if (state->queue && state->queue->sort_policy == SORT_SLOWDOWN)
		LaneRank(&state->cursor, state->queue, line->view->fleet->now);
	if (!line->ignores_quotas)
		state->budgets =
		    ViewBudgets(line->view, ViewAllowances(line->view, lane->queue, lane->owner, lane->owner_groups));
	NoteReservedQuota(line, state);
	Refill(line, state);
	return state;
}

/* A job with a reservation is in every line, taken or not, so that the line knows which jobs come after it.
 */
static const Queue *
AddReserved(Line *line, const Reservation *reservation)
{
	PendingJob *entry = BacklogFind(line->backlog, reservation->job);

	if (!entry || entry->visit == line->number)
		return NULL;

	const Lane *lane = LaneOfJob(entry);
	const Queue *queue = ViewQueue(line->view, lane->queue);
	Waiting *waiting = WaitingOf(line, entry);

	waiting->reservation = reservation;
	AddToOrder(line, waiting, queue, lane->owner);
	OrderCountOwner(line->order, line->view, queue, lane->owner);
	if (!reservation->is_promise)
		line->precedes = bms_add_member(unconstify(Bitmapset *, line->precedes), reservation->number);
	return queue;
}

void
LineStart(Line *line, const Job *newcomer)
{
	const Queue *first = newcomer ? ViewQueue(line->view, newcomer->queue) : NULL;
	bool spans_queues = false;

	if (newcomer)
	{
		Waiting *waiting = palloc0(sizeof(Waiting));
		const Resources *each = JobTotal(newcomer);
		ResourceSum *pending = ResourceSumCreate();

		waiting->entry = &(PendingJob){.priority = newcomer->priority,
		                               .submitted_at = newcomer->submitted_at,
		                               .duration = IntervalSeconds(JobDuration(newcomer)),
		                               .arrival = PG_INT64_MAX};
		for (int i = 0; i < each->count; i++)
			ResourceSumAddOne(pending, ResourceName(each, i), ResourceAmount(each, i) * newcomer->count);
		QueueOrderAddPending(line->order, first, pending);
		AddToOrder(line, waiting, first, newcomer->owner);
		OrderCountOwner(line->order, line->view, first, newcomer->owner);
		waiting->entry = NULL;
	}
	foreach_ptr (Reservation, reservation, line->view->fleet->reservations)
	{
		const Queue *queue = AddReserved(line, reservation);

		if (!reservation->is_promise && !bms_is_member(reservation->number, line->precedes))
			line->last_start = Max(line->last_start, SecondsToStart(line->view->fleet, reservation));
		first = first ? first : queue;
		spans_queues |= queue && strcmp(queue->path, first->path) != 0;
	}
	if (line->precedes && line->sieve.offers)
		LineMeasureOffers(line);
	foreach_ptr (Lane, lane, line->backlog->lanes)
	{
		LaneState *state = OpenLane(line, lane);

		if (!state)
			continue;
		line->lanes = lappend(line->lanes, state);
		OrderCountOwner(line->order, line->view, state->queue, lane->owner);
		first = first ? first : state->queue;
		spans_queues |= state->queue && strcmp(state->queue->path, first->path) != 0;
	}

	/* Shares matter only between queues, and the first look at them reads every running job. */
	if (!spans_queues)
		return;
	foreach_ptr (Lane, lane, line->backlog->lanes)
		if (lane->chunks)
			QueueOrderAddPending(line->order, ViewQueue(line->view, lane->queue), lane->pending);
	OrderCountQueues(line->order, line->view);
}

static void
TakeJob(Line *line, Waiting *waiting, Job *job)
{
	waiting->job = job;
	line->read = lappend(line->read, waiting);
}

/* Once any job of a gang runs, those that lose their hosts or come late wait for no other. */
static void
ReadGang(Line *line, Waiting *first)
{
	const char *name = first->job->gang;
	List *jobs = JobsOfGang(name, FleetSnapshot(line->view->fleet));
	Gang *gang = NameMapEnter(line->gangs, name)->value = palloc0(sizeof(Gang));
	bool is_stopping = false;
	int32 size = 0;

	foreach_ptr (Job, job, jobs)
		if (JobRunning(job) > 0)
			return;
	gang->fitted_beside = -1;
	foreach_ptr (Job, job, jobs)
	{
		is_stopping |= job->stopping > 0;
		if (JobIsHeldBack(job))
			continue;

		PendingJob *entry = BacklogFind(line->backlog, job->name);
		bool is_met = entry->visit == line->number;
		Waiting *member = WaitingOf(line, entry);

		if (!member->job)
			TakeJob(line, member, job);
		if (!is_met)
			AddToOrder(line, member, ViewQueue(line->view, job->queue), job->owner);
		member->gang = gang;
		gang->members = lappend(gang->members, member);
		size = Max(size, job->gang_size);
	}

	int count = list_length(gang->members) + GangDoneCount(name, FleetSnapshot(line->view->fleet));

	if (count >= size && !is_stopping)
		return;
	LineClose(line, first,
	          is_stopping ? psprintf("waiting for the rest of gang \"%s\" to stop", name)
	                      : ReasonOfShortGang(name, count, size));

	/* The job that completes the gang is new, and so brings the others up again. The last to stop may not. */
	foreach_ptr (Waiting, member, gang->members)
	{
		member->entry->is_parked = !is_stopping;
		BacklogTouch(member->entry);
	}
}

static void
Read(Line *line, Waiting *waiting)
{
	if (waiting->job)
		return;
	TakeJob(line, waiting, JobFetch(waiting->entry->row, FleetSnapshot(line->view->fleet)));
	if (waiting->job->gang && !NameMapGet(line->gangs, waiting->job->gang))
		ReadGang(line, waiting);
}

/* What has been placed since the job was put in the order may have left no room for it. */
static bool
IsStillWorthTrying(Line *line, Waiting *waiting)
{
	if (waiting->reservation && !waiting->job && !line->sieve.only_electable)
	{
		LaneCursor cursor = LaneBegin(LaneOfJob(waiting->entry));

		return SieveTakes(&line->sieve, &cursor, waiting->entry);
	}
	return waiting->job || !waiting->lane ||
	       SieveTakes(&line->sieve, CursorOf(line, waiting->lane), waiting->entry);
}

Waiting *
LineNext(Line *line)
{
	MemoryContext caller = MemoryContextSwitchTo(line->context);
	OrderedJob *next;

	while ((next = QueueOrderNext(line->order)) && !IsStillWorthTrying(line, next->payload))
		LineDrop(line, next->payload);

	Waiting *waiting = next ? next->payload : NULL;

	CHECK_FOR_INTERRUPTS();
	if (waiting && waiting->entry)
		Read(line, waiting);
	if (waiting)
		WaitingSetPlace(waiting, line->precedes);
	MemoryContextSwitchTo(caller);
	return waiting;
}

/* From here on the reservation holds jobs off, so the sieve need not stop at those that need its room. */
static void
GetPast(Line *line, const Reservation *reservation)
{
	if (reservation->is_promise)
		return;
	line->precedes = bms_del_member(bms_copy(line->precedes), reservation->number);
	line->last_start = Max(line->last_start, SecondsToStart(line->view->fleet, reservation));
	if (reservation->rooms && line->sieve.offers)
		LineMeasureOffers(line);
}

void
LineDrop(Line *line, Waiting *waiting)
{
	MemoryContext caller = MemoryContextSwitchTo(line->context);

	if (waiting->reservation)
		GetPast(line, waiting->reservation);
	waiting->reservation = NULL;

	/* The lane is filled first, so that its queue does not leave the order in between. */
	if (waiting->lane)
	{
		waiting->lane->in_order -= !waiting->entry->has_started;
		Refill(line, waiting->lane);
	}
	QueueOrderDrop(line->order, waiting->ordered);
	waiting->ordered = NULL;
	MemoryContextSwitchTo(caller);
}

bool
LineIsEmpty(Line *line)
{
	return QueueOrderNext(line->order) == NULL;
}

Waiting *
LineFind(Line *line, const char *job)
{
	PendingJob *entry = BacklogFind(line->backlog, job);
	Waiting *waiting = entry && !entry->is_held_back ? WaitingOf(line, entry) : NULL;

	if (waiting)
		Read(line, waiting);
	return waiting;
}

void
LineCharge(Line *line, Waiting *waiting, const List *placements)
{
	waiting->gained += list_length(placements);
	waiting->gang = NULL;
	line->placed += list_length(placements);
	foreach_ptr (Placement, placement, waiting->ordered && waiting->ordered->queue ? placements : NIL)
		QueueOrderCharge(line->order, waiting->ordered, placement->resources);
	if (waiting->lane)
		MeasureHeadroom(line, waiting->lane);
}

void
LineClose(Line *line, Waiting *waiting, const char *reason)
{
	waiting->is_closed = true;
	waiting->reason = reason ? MemoryContextStrdup(line->context, reason) : NULL;
	foreach_ptr (Waiting, member, waiting->gang ? waiting->gang->members : NIL)
	{
		member->is_closed = true;
		member->reason = waiting->reason;
	}
}

void
LineNoteThrottled(Line *line, bool is_complete)
{
	foreach_ptr (LaneState, state, line->lanes)
	{
		Lane *lane = state->cursor.lane;

		lane->is_throttled = state->cursor.met_quota || (lane->is_throttled && !is_complete);
	}
}
