/*
 * allocate.c
 *	  The action that places pending work, and reserves room for what still waits.
 *
 * It goes through the line in passes. A pass is one batch, and ends when the line does or the batch is full.
 *
 * As in EASY backfilling, jobs start in order until one cannot. The reservations are made then, and only
 * after that may later jobs start.
 */
#include "postgres.h"

#include "cycle/allocate.h"
#include "cycle/blame.h"
#include "engine/rules/registry.h"
#include "engine/rules/reserved.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* Bounds the memory of a pass. */
#define PASS_JOBS 5000

/* When a host comes free between passes, the line begins again unless more jobs would be tried twice. */
#define MOST_TRIED_AGAIN 1000

/* How long a background pass goes on once it holds locks. Elektron's policies lose their place when it ends.
 */
#define HOLD_USECS 500
#define OFFERS_HOLD_USECS 20000

/* A step of more instances is not planned while a background pass holds locks. */
#define FEW_INSTANCES 16

/* When retries have not helped, a background cycle queues for what a job keeps losing. These limit that. */
#define MOST_QUEUED_RETRIES 3
#define MOST_CONTESTED 32
#define PATIENCE_MS 20

/*
 * A pass is redone when a host changed under it. Bound the redoing, since under steady claims some host
 * always has.
 */
#define MOST_RETRIES 2

/* The election after a sweep may let in jobs that it held off. Past this they are left to the next cycle. */
#define MOST_SWEEPS 4

typedef struct Allocation
{
	Cycle *cycle;
	bool takes_freed; /* the next pass may begin the line again for hosts that have come free */
	bool is_in_order; /* no job has been left waiting since the reservations were last due */
	int hopeless;     /* the jobs that it has found to be, on its way to that one */
	List *contested;  /* the Guards to queue for */

	/* The jobs that an earlier pass has dealt with, by arrival. */
	MemoryContext tried_context;
	ByteMap *tried;
	int64 tried_count;

	ByteMap *served; /* under max_jobs */
	int32 served_count;

	/* What the last pass found. */
	MemoryContext findings;
	Pass pass;
	List *closed;    /* the arrivals of the jobs that it dealt with */
	List *obstacles; /* of the first job that they kept from starting */
	bool begins_again;
	bool met_changes; /* in any pass since the last retry */
} Allocation;

static void
ForgetTried(Allocation *allocation)
{
	MemoryContextReset(allocation->tried_context);
	allocation->tried = ByteMapCreate(allocation->tried_context);
	allocation->tried_count = 0;
}

static bool
PassesOver(void *arg, const PendingJob *job)
{
	const Allocation *allocation = arg;

	return (allocation->tried_count > 0 && ByteMapGet(allocation->tried, &job->arrival, sizeof(int64))) ||
	       (allocation->cycle->set_aside_names && CycleSetsAside(allocation->cycle, job->name));
}

static bool
IsServed(const Pass *pass, const Waiting *waiting)
{
	return waiting->gained > 0 || NameMapGet(pass->allocation->served, waiting->job->name);
}

bool
PassMayServe(Pass *pass, const Waiting *waiting)
{
	int32 most = pass->batch->cycle->options.max_jobs;
	bool may = most == 0 || pass->allocation->served_count + list_length(pass->served) < most ||
	           IsServed(pass, waiting);

	pass->is_cut_short |= !may;
	return may;
}

static bool
MayPlanSlowly(const Waiting *waiting)
{
	const char *provider = waiting->job->request.provider;

	return waiting->gang || WaitingLeft(waiting) > FEW_INSTANCES ||
	       (waiting->class ? waiting->class->runs_plugins : provider && !BuiltinProviderFind(provider));
}

void
PassEndIfDue(Pass *pass, const Waiting *next)
{
	const Batch *batch = pass->batch;

	/* A job that has lost its hosts is planned again at once, or the next pass would choose the same. */
	if (batch->locked_at == 0 || next->obstacles)
		return;

	int64 held = GetCurrentTimestamp() - batch->locked_at;

	/* Those policies line every job up, and a pass much shorter than that would do little else. */
	if (batch->cycle->options.policy != POLICY_SCORE)
		pass->is_full |=
		    pass->line->placed > 0 && held > Max(OFFERS_HOLD_USECS, batch->locked_at - batch->began_at);
	else
		pass->is_full |= held > HOLD_USECS || MayPlanSlowly(next);
}

/* Whether reservations are made between the passes. Elektron's policies have no first job to stop at. */
static bool
ElectsInTurn(const Cycle *cycle)
{
	return cycle->options.policy == POLICY_SCORE && !cycle->options.places_only && reservation_depth > 0;
}

/* Notes if the step has taken room or quota that a later job's reservation may have counted on. */
static void
NoteOvertaking(Pass *pass, const Ask *ask)
{
	Fleet *fleet = pass->batch->view->fleet;
	Cycle *cycle = pass->batch->cycle;

	foreach_ptr (Reservation, reservation,
	             ask->request->precedes && !cycle->has_overtaken ? fleet->reservations : NIL)
	{
		if (!bms_is_member(reservation->number, ask->request->precedes) ||
		    bms_is_member(reservation->number, pass->spent) ||
		    reservation == ReservationOf(fleet, ((Waiting *) ask->owner)->job))
			continue;

		const uint64 *hosts = ReservedHosts(fleet, reservation);

		cycle->has_overtaken |= reservation->rooms == NIL && ask->budgets;
		foreach_ptr (Placement, placement, ask->placements)
			cycle->has_overtaken |= BitIsSet(hosts, placement->slot);
	}
	cycle->has_elected &= !cycle->has_overtaken;
}

/*
 * Ends the job's reservation, if it has one. While jobs start in order, one of quota alone has held nobody
 * off, and no election is due before a job is left waiting. So the pass goes on, and the line never gets past
 * it.
 */
static void
NoteStart(Pass *pass, Waiting *waiting)
{
	const Reservation *reservation = ReservationOf(pass->batch->view->fleet, waiting->job);

	if (!reservation || bms_is_member(reservation->number, pass->spent) ||
	    !ReservationNoteStart(pass->batch, waiting->job))
		return;
	pass->frees_turn |= !reservation->is_promise;
	if (pass->allocation->is_in_order && waiting->reservation && !reservation->is_promise &&
	    !reservation->rooms && !reservation->gang)
	{
		pass->spent = bms_add_member(pass->spent, reservation->number);
		waiting->reservation = NULL;
	}
	else
		pass->target_started = true;
}

/* Puts an accepted step on trial for good, in the line's memory. */
static void
Keep(Pass *pass, Problem *step)
{
	Batch *batch = pass->batch;

	ProblemKeep(step);
	for (Ask *ask = step->asks; ask < step->asks + step->count; ask++)
	{
		Waiting *waiting = ask->owner;
		const List *placed = PlanJob(batch->plan, waiting->job)->after;

		if (batch->cycle->options.max_jobs > 0 && !IsServed(pass, waiting))
			pass->served = lappend(pass->served, MemoryContextStrdup(pass->findings, waiting->job->name));
		for (int i = waiting->gained; i < list_length(placed); i++)
		{
			const Placement *placement = list_nth(placed, i);

			/* If this is rolled back, the jobs that are parked for lack of this room must be offered it. */
			BitAssign(pass->line->backlog->taken, placement->slot, true);
			BatchRecord(batch, (Event){.action = ACTION_PLACED,
			                           .job = waiting->job->name,
			                           .host = placement->host,
			                           .placement = placement});
		}
		NoteOvertaking(pass, ask);
		LineCharge(pass->line, waiting, ask->placements);
		waiting->task.waiting = WaitingLeft(waiting);
	}
	for (Ask *ask = step->asks; ask < step->asks + step->count; ask++)
		NoteStart(pass, ask->owner);
}

Acceptance
PassAccept(Pass *pass, Waiting *waiting, Problem *step)
{
	MemoryContext caller = MemoryContextSwitchTo(pass->line->scratch);
	SchedPlan *plan = PlanCreateOn(pass->batch->plan);
	bool is_set_aside = false;

	/* A gang's jobs are written in their own order, and not in the planner's. */
	foreach_ptr (Waiting, member, waiting->gang ? waiting->gang->members : NIL)
		PlanJob(plan, member->job);
	for (Ask *ask = step->asks; ask < step->asks + step->count; ask++)
	{
		Waiting *member = ask->owner;

		PlanAdd(plan, member->job, ask->request, ask->placements)->job.reason = NEXT_CYCLE_REASON;
		is_set_aside |= CycleSetsAside(pass->batch->cycle, member->job->name);
		member->entry->is_parked = false;
		BacklogTouch(member->entry);
	}

	Acceptance acceptance = is_set_aside ? STEP_LOCKED_OUT : BatchOffer(pass->batch, plan);

	MemoryContextSwitchTo(pass->line->context);
	waiting->obstacles = acceptance == STEP_ACCEPTED || is_set_aside
	                         ? NIL
	                         : list_concat(waiting->obstacles, pass->batch->commit->obstacles);
	if (acceptance == STEP_ACCEPTED)
		Keep(pass, step);
	else if (acceptance == STEP_LOCKED_OUT)
	{
		LineClose(pass->line, waiting, NULL);
		for (int i = 0; i < step->count; i++)
			((Waiting *) step->asks[i].owner)->is_locked_out = true;
	}
	MemoryContextSwitchTo(caller);
	return acceptance;
}

/*
 * In a queue each instance changes the shares, and so whose turn it is. But a group has to see all the
 * instances to choose a domain, and plugins are too dear to run again for each.
 */
static bool
PlanTurn(Line *line, Waiting *waiting, Problem *step, void *arg)
{
	if (step->count == 1 &&
	    (!waiting->ordered->queue || waiting->request->group_names || waiting->class->runs_plugins))
		step->asks->most = WaitingLeft(waiting);
	return StepPlace(line, waiting, step);
}

/* Whether the job is the first that could not start, and might get a reservation. */
static bool
IsFirstLeftWaiting(Pass *pass, Waiting *waiting)
{
	const Sieve *sieve = &pass->line->sieve;

	if (!pass->allocation->is_in_order || !waiting->is_closed || WaitingShortfall(waiting) == 0 ||
	    waiting->entry->hopeless_in >= sieve->least_epoch ||
	    waiting->entry->submitted_at > sieve->submitted_by)
		return false;
	if (waiting->reason || waiting->is_locked_out)
		return true;
	return !StepTry(pass->line, waiting, &(Problem){0}, StepIsHopeless, NULL) ||
	       ++pass->allocation->hopeless >= MOST_HOPELESS / 8;
}

/* The policy "score": jobs take turns, and each one's provider picks its hosts. */
static void
TakeTurns(Pass *pass)
{
	Line *line = pass->line;
	const Bitmapset *last_place = line->precedes;
	Waiting *waiting;

	while (!PassIsOver(pass) && (waiting = LineNext(line)))
	{
		Problem step;

		PassEndIfDue(pass, waiting);

		/* A reservation that has been overtaken is revised before it lets any later job in. */
		pass->needs_election = line->precedes != last_place && !pass->allocation->is_in_order &&
		                       pass->batch->cycle->has_overtaken && ElectsInTurn(pass->batch->cycle);
		last_place = line->precedes;
		if (PassIsOver(pass))
			break;
		if (WaitingIsOpen(waiting) && PassMayServe(pass, waiting) && !StepSurelyFails(line, waiting) &&
		    StepTry(line, waiting, &step, PlanTurn, NULL))
		{
			PassAccept(pass, waiting, &step);
			if (WaitingIsOpen(waiting))
				continue;
		}
		else if (line->measured_at != line->placed)
			LineMeasure(line);
		pass->needs_election = IsFirstLeftWaiting(pass, waiting);
		LineDrop(line, waiting);
		pass->is_full = list_length(line->read) >= PASS_JOBS && !LineIsEmpty(line);
	}
}

/* Whether a job has failed that may fit beside what was placed after it. */
static bool
PlacingMayHaveHelped(const Line *line)
{
	foreach_ptr (Waiting, waiting, line->read)
		if (waiting->is_closed && !waiting->reason && !waiting->is_locked_out && !waiting->entry->is_parked &&
		    waiting->class && !IsMonotone(waiting->class->depends))
			return true;
	return false;
}

/* Whether the pass is done with a job that still waits. In a full pass, others have their turn in the next.
 */
static bool
HasHadItsTurn(const Pass *pass, const Waiting *waiting)
{
	return WaitingLeft(waiting) > 0 && (waiting->is_closed || !waiting->ordered) &&
	       !PassesOver(pass->allocation, waiting->entry);
}

/* Stores the reasons that came to light on the way: errors, and gangs that are short of jobs. */
static void
StoreReasons(Pass *pass)
{
	foreach_ptr (Waiting, waiting, pass->line->read)
		if (waiting->reason && HasHadItsTurn(pass, waiting))
			BatchExplain(pass->batch, waiting->job, waiting->reason, waiting->blocked_by);
}

/* Keeps what stood in the way of the first job that might otherwise have started. */
static void
NoteObstacles(Allocation *allocation)
{
	MemoryContext caller = MemoryContextSwitchTo(allocation->cycle->context);

	foreach_ptr (Waiting, waiting, allocation->pass.line->read)
		foreach_ptr (Guard, guard,
		             allocation->obstacles ? NIL : list_truncate(waiting->obstacles, MOST_CONTESTED))
		{
			Guard *copy = palloc(sizeof(Guard));

			*copy = (Guard){.kind = guard->kind, .name = pstrdup(guard->name)};
			allocation->obstacles = lappend(allocation->obstacles, copy);
		}
	MemoryContextSwitchTo(caller);
}

/* Copies what the next pass needs to know out of the batch's memory. */
static void
NoteFindings(Allocation *allocation)
{
	Pass *pass = &allocation->pass;
	Line *line = pass->line;
	MemoryContext caller = MemoryContextSwitchTo(allocation->findings);
	bool is_complete = !PassIsOver(pass) && !pass->is_cut_short;

	foreach_ptr (Waiting, waiting, pass->is_full ? line->read : NIL)
		if (HasHadItsTurn(pass, waiting))
			allocation->closed = lappend(
			    allocation->closed, memcpy(palloc(sizeof(int64)), &waiting->entry->arrival, sizeof(int64)));
	pass->served = list_copy(pass->served);
	pass->windows = list_copy(pass->windows);
	MemoryContextSwitchTo(caller);
	NoteObstacles(allocation);
	allocation->met_changes |= pass->batch->met_changes;
	allocation->takes_freed = line->placed > 0 || !pass->is_full;
	allocation->cycle->result.pending = line->backlog->instances - line->placed;
	LineNoteThrottled(line, is_complete && allocation->tried_count == 0);
	if (is_complete)
		LineEndOffers(line);
}

static void
MakePass(Batch *batch, void *arg)
{
	Allocation *allocation = arg;
	const CycleOptions *options = &batch->cycle->options;
	Line *line = LineCreate(batch->view);
	Pass *pass = &allocation->pass;

	MemoryContextReset(allocation->findings);
	allocation->closed = NIL;
	*pass = (Pass){.batch = batch, .line = line, .allocation = allocation, .findings = allocation->findings};
	if (allocation->takes_freed && allocation->tried_count <= MOST_TRIED_AGAIN && LineTakeFreed(line) &&
	    allocation->tried_count > 0)
		ForgetTried(allocation);

	line->available = batch->available;
	line->sieve.passes_over = PassesOver;
	line->sieve.arg = allocation;
	line->sieve.takes_electable = allocation->is_in_order;
	SieveSetElectable(&line->sieve, batch->view->fleet);
	LineMeasure(line);
	LineStart(line, NULL);
	(options->policy == POLICY_SCORE ? TakeTurns : OfferHosts)(pass);

	allocation->begins_again =
	    pass->target_started || pass->frees_turn || pass->needs_election ||
	    (!pass->is_full && line->placed > 0 && (pass->left_what_fits || PlacingMayHaveHelped(line)));
	StoreReasons(pass);
	NoteFindings(allocation);
}

/* Takes in the findings of a pass that has stood. */
static void
CountPass(Allocation *allocation)
{
	Cycle *cycle = allocation->cycle;

	foreach_ptr (char, job, allocation->pass.served)
		NameMapEnter(allocation->served, job)->value = allocation;
	allocation->served_count += list_length(allocation->pass.served);
	foreach_ptr (int64, arrival, allocation->closed)
		ByteMapEnter(allocation->tried, arrival, sizeof(int64))->value = allocation;
	allocation->tried_count += list_length(allocation->closed);
	foreach_ptr (CycleRecord, window, allocation->pass.windows)
		cycle->windows =
		    lappend(cycle->windows, memcpy(palloc(sizeof(CycleRecord)), window, sizeof(CycleRecord)));
}

/* The next job may be due the reservation of one that has started, once those before it have started too. */
static void
RenewReservations(Allocation *allocation)
{
	Cycle *cycle = allocation->cycle;

	if (allocation->pass.frees_turn)
	{
		cycle->has_elected = false;
		allocation->is_in_order = ElectsInTurn(cycle);
	}
	else if (allocation->pass.needs_election)
	{
		Reserve(cycle);
		allocation->is_in_order = false;
	}
}

/*
 * Whether to go through the line again because of what other transactions did. A lock that is only ever tried
 * can be lost for ever to a stream of claims, so in the end a background cycle takes its turn among them.
 */
static bool
PrepareRetry(Allocation *allocation, int retries)
{
	bool is_contested = allocation->obstacles && CycleIsBackground(allocation->cycle);

	if (retries < MOST_RETRIES)
		return allocation->met_changes || is_contested;
	if (!is_contested || retries == MOST_RETRIES + MOST_QUEUED_RETRIES)
		return false;
	allocation->contested = list_concat(allocation->contested, allocation->obstacles);
	if (GuardsQueueFor(allocation->contested, PATIENCE_MS))
		return true;
	CycleLetGo(allocation->cycle, 0);
	return false;
}

/* Gives every job that is worth it a turn. */
static void
Sweep(Allocation *allocation)
{
	Cycle *cycle = allocation->cycle;
	const Pass *pass = &allocation->pass;
	int retries = 0;

	ForgetTried(allocation);
	allocation->takes_freed = true;
	while (!cycle->is_stopped)
	{
		BatchRun(cycle, MakePass, allocation);
		CountPass(allocation);
		RenewReservations(allocation);
		if (cycle->result.pending == 0 || (pass->is_cut_short && !allocation->begins_again))
			break;
		if (pass->is_full && !allocation->begins_again)
			continue;
		if (!allocation->begins_again && !PrepareRetry(allocation, retries++))
			break;
		allocation->met_changes = false;
		allocation->obstacles = NIL;
		ForgetTried(allocation);
	}
	cycle->result.unfinished |= pass->is_cut_short && cycle->result.pending > 0;
	cycle->result.met_locks |= allocation->met_changes && cycle->result.pending > 0;
}

void
Allocate(Cycle *cycle)
{
	Allocation allocation = {
	    .cycle = cycle,
	    .is_in_order = ElectsInTurn(cycle),
	    .tried_context = AllocSetContextCreate(cycle->context, "schedpg tried jobs", ALLOCSET_DEFAULT_SIZES),
	    .served = ByteMapCreate(cycle->context),
	    .findings = AllocSetContextCreate(cycle->context, "schedpg findings", ALLOCSET_DEFAULT_SIZES)};

	/* Work may have ended early since the last cycle, and backfill must go by what is known now. */
	if (!allocation.is_in_order && cycle->has_reservations)
		Revise(cycle);
	for (int sweeps = 0; sweeps == 0 || (cycle->has_revised && sweeps < MOST_SWEEPS); sweeps++)
	{
		Sweep(&allocation);
		cycle->has_revised = false;
		Reserve(cycle);
	}
	cycle->result.unfinished |= cycle->has_revised;
	cycle->served = allocation.served_count;
	MemoryContextDelete(allocation.tried_context);
	MemoryContextDelete(allocation.findings);
}
