/*
 * batch.c
 *	  Running one batch of an action: securing its steps, writing them, and undoing it if a job cannot be
 *	  written.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/user_code.h"
#include "cycle/actions.h"
#include "cycle/blame.h"
#include "miscadmin.h"
#include "store/placements.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

typedef struct BatchCall
{
	Batch batch;
	void (*make)(Batch *batch, void *arg);
	void *arg;
	const char *in_hand; /* the job that is being written */
	bool is_undone;
} BatchCall;

/* The attached rows that are to be shown their hosts. */
typedef struct Rows
{
	const List *jobs;
	const Job *in_hand;
	bool is_busy;
	MemoryContext scratch;
} Rows;

/* Limits can be relied on only under the lock on the queues, which is put off until a step needs it. */
static bool
HoldQueues(Batch *batch)
{
	if (!batch->holds_queues)
		batch->holds_queues = !ViewQueues(batch->view) || LockQueuesAsOf(FleetSnapshot(batch->view->fleet));
	return batch->holds_queues;
}

static Acceptance
NoteObstacles(Batch *batch)
{
	Acceptance acceptance = STEP_LOCKED_OUT;
	Fleet *fleet = batch->view->fleet;

	foreach_ptr (Guard, guard, batch->commit->obstacles)
	{
		/* Under a kept snapshot a changed row stays out of sight, however often we look. */
		if (guard->state == ROW_STALE && guard->kind != GUARD_GROUP && ItemPointerIsValid(&guard->version))
			RetryOrFail();
		batch->met_changes |= guard->state == ROW_STALE;
		batch->cycle->result.met_locks |= guard->state == ROW_BUSY;
		if (guard->kind != GUARD_HOST)
			continue;

		int slot = FleetRequire(fleet, guard->name);

		/* Jobs will now be found not to fit for lack of this host, so the next cycle must offer it again. */
		BitAssign(batch->available, slot, false);
		BitAssign(fleet->freed, slot, true);
		acceptance = STEP_LOST_HOSTS;
	}
	return acceptance;
}

/*
 * No account is charged for promised quota. So a step that makes a promise, or places work beside one, may
 * fit a later version of an account and still break the promise.
 */
static bool
ReliesOnPromisedQuota(const Fleet *fleet, const SchedPlan *step)
{
	bool places = false;

	foreach_ptr (JobEdit, edit, step->edits)
	{
		if (edit->relies_on_quota)
			return true;
		places |= edit->job.queue && edit->job.placed > edit->placed_before;
	}
	return places && FleetHasPromises(fleet);
}

static bool
Secure(Batch *batch, const SchedPlan *step)
{
	const Fleet *fleet = batch->view->fleet;

	batch->commit->accounts_as_of = ReliesOnPromisedQuota(fleet, step) ? FleetSnapshot(fleet) : NULL;
	return CommitSecure(batch->commit, step);
}

Acceptance
BatchOffer(Batch *batch, const SchedPlan *step)
{
	if (batch->locked_at == 0 && CycleIsBackground(batch->cycle))
		batch->locked_at = GetCurrentTimestamp();
	if (!batch->cycle->future && !HoldQueues(batch))
	{
		batch->met_changes = true;
		return STEP_LOCKED_OUT;
	}
	if (!batch->cycle->future && !Secure(batch, step))
		return NoteObstacles(batch);
	PlanAbsorb(batch->plan, step);
	return STEP_ACCEPTED;
}

void
BatchExplain(Batch *batch, Job *job, const char *reason, const char *blocked_by)
{
	const Job *current = PlanPeek(batch->plan, job);

	if (NameEquals(current->reason, reason) &&
	    (NameEquals(current->blocked_by, blocked_by) || !DatabaseIsUpdated()))
		return;

	SchedPlan *step = PlanCreateOn(batch->plan);

	CHECK_FOR_INTERRUPTS();
	PlanJob(step, job)->job.reason = reason;
	PlanJob(step, job)->job.blocked_by = blocked_by;
	BatchOffer(batch, step);
}

void
BatchRecord(Batch *batch, Event event)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->plan->context);

	batch->plan->events = EventAppend(batch->plan->events, event);
	MemoryContextSwitchTo(caller);
}

static void
SetAside(Cycle *cycle, const char *job, const char *error)
{
	MemoryContext caller = MemoryContextSwitchTo(cycle->context);
	ByteMapEntry *entry = NameMapEnter(cycle->set_aside, job);

	/* If even its reason cannot be written, it goes without. */
	if (!entry->value)
		cycle->set_aside_names = lappend(cycle->set_aside_names, pstrdup(job));
	else
		error = "";
	entry->value = pstrdup(error);
	cycle->result.met_locks |= error[0] == '\0';
	MemoryContextSwitchTo(caller);
}

static void
ShowHost(void *arg)
{
	Rows *rows = arg;

	rows->is_busy = !CommitRow(rows->in_hand, false);
}

static bool
ShowHosts(void *arg)
{
	Rows *rows = arg;
	MemoryContext caller = MemoryContextSwitchTo(rows->scratch);

	for (int i = 0; i < list_length(rows->jobs) && !rows->is_busy; i++)
	{
		rows->in_hand = list_nth(rows->jobs, i);
		UserCodeRun(ShowHost, rows);
		MemoryContextReset(rows->scratch);
	}
	MemoryContextSwitchTo(caller);
	return !rows->is_busy;
}

/* All at once, and only if that fails one by one, to learn which rows refuse. Returns whether none did. */
static bool
WriteRows(Cycle *cycle, const List *jobs)
{
	Rows all = {.jobs = jobs,
	            .scratch =
	                AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES)};
	const char *first_error = ErrorOf(ShowHosts, &all);

	if (!first_error && !all.is_busy)
		return true;
	BackOffIfTimedOut(all.in_hand, CULPRIT_TABLE, first_error);
	foreach_ptr (Job, job, jobs)
	{
		Rows one = {.jobs = list_make1(job), .scratch = all.scratch};
		const char *error = ErrorOfJob(job, CULPRIT_TABLE, ShowHosts, &one);

		if (error || one.is_busy)
			SetAside(cycle, job->name, error ? error : "");
	}

	/* Whatever the second try showed, the next batch must differ from this one. */
	if (!CycleSetsAside(cycle, all.in_hand->name))
		SetAside(cycle, all.in_hand->name, first_error ? first_error : "");
	return false;
}

static void
Begin(Batch *batch, View *view)
{
	Size size = sizeof(uint64) * FleetBlocks(view->fleet);

	batch->began_at = CycleIsBackground(batch->cycle) ? GetCurrentTimestamp() : 0;
	batch->view = view;
	batch->plan = PlanCreate();
	batch->available = memcpy(palloc(size), view->fleet->present, size);
}

/* The batch of a forecast locks and writes nothing. */
static bool
PlayBatch(void *arg)
{
	BatchCall *call = arg;
	Batch *batch = &call->batch;

	Begin(batch, FutureView(batch->cycle->future));
	call->make(batch, call->arg);
	FutureApply(batch->cycle->future, batch->plan);
	return true;
}

static bool
TryBatch(void *arg)
{
	BatchCall *call = arg;
	Batch *batch = &call->batch;

	Begin(batch, ViewOpen(CopyAcquireFresh()));
	batch->commit = CommitBegin(false);
	batch->commit->in_hand = &call->in_hand;
	call->make(batch, call->arg);
	ViewClose(batch->view);
	CommitWrite(batch->commit, batch->plan);
	call->is_undone = batch->commit->rows && !WriteRows(batch->cycle, batch->commit->rows);
	return !call->is_undone;
}

/* Copies the events of a plan that stands out of its memory. */
static void
KeepEvents(Cycle *cycle, const SchedPlan *plan)
{
	cycle->result.last_event = Max(cycle->result.last_event, plan->last_event);
	foreach_ptr (Event, event, plan->events)
	{
		cycle->result.placed += event->action == ACTION_PLACED;
		if (!CycleIsBackground(cycle))
			cycle->result.events =
			    EventAppend(cycle->result.events, (Event){.action = event->action,
			                                              .instance = EventInstance(event),
			                                              .job = pstrdup(event->job),
			                                              .host = event->host ? pstrdup(event->host) : NULL});
	}
}

void
CycleRecordEvents(Cycle *cycle, List *events)
{
	SchedPlan *plan = PlanCreate();

	plan->events = events;
	PlanCommit(plan);
	MemoryContextSwitchTo(cycle->context);
	KeepEvents(cycle, plan);
	CycleLetGo(cycle, plan->last_event);
}

void
CycleLetGo(Cycle *cycle, int64 last_event)
{
	if (!CycleIsBackground(cycle) || !TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	cycle->is_stopped = !cycle->options.commit(last_event);
	MemoryContextSwitchTo(cycle->context);
	LockCycle();
}

void
BatchRun(Cycle *cycle, void (*make)(Batch *batch, void *arg), void *arg)
{
	MemoryContext context = AllocSetContextCreate(cycle->context, "schedpg batch", ALLOCSET_DEFAULT_SIZES);

	/* Each batch that is undone sets a job aside, so this ends. */
	for (bool stands = false; !stands && !cycle->is_stopped; MemoryContextReset(context))
	{
		BatchCall call = {.batch = {.cycle = cycle}, .make = make, .arg = arg};

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(context);

		ErrorData *error = AllOrError(cycle->future ? PlayBatch : TryBatch, &call);

		MemoryContextSwitchTo(cycle->context);
		if (error && (!call.in_hand || ErrorIsCircumstantial(error->sqlerrcode)))
			ReThrowError(error);
		if (error)
			SetAside(cycle, call.in_hand, psprintf(ERROR_REASON_PREFIX "%s", error->message));
		stands = !error && !call.is_undone;
		if (stands)
			KeepEvents(cycle, call.batch.plan);
		CycleLetGo(cycle, stands ? call.batch.plan->last_event : 0);
	}
	MemoryContextDelete(context);
}
