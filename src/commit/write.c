/*
 * write.c
 *	  Writing a plan whose guards are held: accounts, totals, history, placements, jobs, attached rows and
 *	  records.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/ranges.h"
#include "commit/commit.h"
#include "miscadmin.h"
#include "store/attachments.h"
#include "store/copy/changes.h"
#include "store/cycle.h"
#include "store/gangs.h"
#include "store/history.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "store/queues.h"
#include "store/wake.h"
#include "utils/memutils.h"

/* A plan that writes more rows than this gives back the memory of each. */
#define FEW_ROWS 16

typedef struct Writer
{
	Commit *commit;
	TimestampTz now;
	MemoryContext scratch; /* NULL for a small plan */
	List *convoys;         /* the ids that the plan's new convoys have been given */
} Writer;

static void
RowIsDone(const Writer *writer)
{
	CHECK_FOR_INTERRUPTS();
	if (writer->scratch)
		MemoryContextReset(writer->scratch);
}

static void
WriteGuards(const Writer *writer)
{
	foreach_ptr (Guard, guard, writer->commit->guards[GUARD_ACCOUNT])
		if (guard->is_changed)
		{
			guard->account->used = BudgetUse(guard->budget);
			AccountStore(guard->account);
			RowIsDone(writer);
		}
	foreach_ptr (Guard, guard, writer->commit->guards[GUARD_HOST])
		if (guard->is_changed)
		{
			TotalsReplace(&guard->totals, guard->totals.tally);
			RowIsDone(writer);
		}
	foreach_ptr (Guard, guard, writer->commit->guards[GUARD_POOL])
		if (guard->is_changed)
		{
			guard->stripes->promises += guard->has_promise;
			PoolAccountStore(guard->stripes);
			RowIsDone(writer);
		}
}

static void
EndPeriod(const Writer *writer, const Job *job, const Placement *placement)
{
	/* The instance is counted at its old end until a move is confirmed. The clock may have been set back. */
	if (placement->state != PLACEMENT_ARRIVING && placement->outcome != OUTCOME_VOID)
		HistoryAdd(job, placement, Max(writer->now, placement->began_at));
	RowIsDone(writer);
}

static bool
HoldsTheSame(const Placement *a, const Placement *b)
{
	return ResourcesCompare(a->resources, b->resources) == 0 &&
	       (a->devices == b->devices || NamesEqual(PlacementDeviceNames(a), PlacementDeviceNames(b)));
}

/* A job that claims anew may have to wait, as for the rest of a new gang. */
static Outcome
OutcomeOfPredecessor(const JobEdit *edit)
{
	if (edit->after == NIL)
		return OUTCOME_RELEASED;
	return strcmp(((Placement *) linitial(edit->after))->host, edit->job.predecessor->host) == 0
	           ? OUTCOME_CHANGED
	           : OUTCOME_MOVED;
}

/* Ends the periods of the placements that go or change, and begins the next ones at the same moment. */
static void
WriteHistory(const Writer *writer, const JobEdit *edit)
{
	int next = 0;

	if (edit->job.predecessor && !JobIsStored(&edit->job))
		EndPeriod(writer, edit->job.former_job,
		          PlacementWithOutcome(edit->job.predecessor, OutcomeOfPredecessor(edit), NULL));
	foreach_ptr (Placement, placement, edit->removed)
		EndPeriod(writer, edit->stored, placement);
	foreach_ptr (Placement, after, edit->after)
	{
		if (after->id == 0)
			continue;
		while (((Placement *) list_nth(edit->before, next))->id != after->id)
			next++;

		const Placement *before = list_nth(edit->before, next);

		if (before->state == PLACEMENT_ARRIVING && after->state != PLACEMENT_ARRIVING)
			after->began_at = writer->now;
		else if (EditChangesQueue(edit) || !HoldsTheSame(before, after))
		{
			EndPeriod(writer, edit->stored, PlacementWithOutcome(before, OUTCOME_CHANGED, NULL));
			after->began_at = Max(writer->now, before->began_at);
			after->period++;
		}
	}
}

/* An instance that claims anew goes on from the placement that it has just given up. */
static void
Succeed(Placement *placement, const Placement *predecessor)
{
	placement->since = predecessor->since;
	placement->began_at = Max(placement->began_at, predecessor->began_at);
	if (strcmp(predecessor->host, placement->host) != 0)
		return;
	placement->id = predecessor->id;
	placement->placed_at = predecessor->placed_at;
	placement->started_at = predecessor->started_at;
	placement->period = predecessor->period + 1;
}

/* Instances that wait again have their own numbers. Any other gets the lowest that is free. */
static void
NumberInstances(JobEdit *edit)
{
	Job *job = &edit->job;
	List *taken = NIL;
	List *fresh = NIL;
	int32 number = 0;

	List *resumed = NIL;

	foreach_ptr (Placement, placement, edit->after)
		if (placement->instance != 0)
			resumed = lappend_int(resumed, placement->instance);
		else if (!fresh && (number = RangesNextMember(job->returning, number)) != 0)
			taken = lappend_int(taken, placement->instance = number);
		else
			fresh = lappend(fresh, placement);
	if (taken)
		job->returning = RangesSlice(job->returning, list_length(taken), PG_INT32_MAX);
	if (fresh == NIL)
		return;
	foreach_ptr (Placement, placement, edit->placed_before > 0 ? JobPlacements(edit->stored, 0) : NIL)
		taken = lappend_int(taken, placement->instance);

	const List *used =
	    RangesAdd(job->retired, list_concat(list_concat(taken, resumed), KeptNumbers(job->kept)));

	number = 0;
	foreach_ptr (Placement, placement, fresh)
		placement->instance = number = RangesNextGap(used, number);
}

/* Starts a new placement's period and, unless it goes on from another, its hold, duration and time limit. */
static void
StartClocks(const Writer *writer, const Job *job, Placement *placement)
{
	placement->placed_at = placement->began_at = writer->now;
	if (placement->since != NEVER)
		return;
	placement->since = writer->now;
	if (placement->state == PLACEMENT_HELD && placement->held_until == NEVER)
		placement->held_until = TimeAfter(writer->now, job->hold);
	if (job->predecessor)
		Succeed(placement, job->predecessor);
	JobSetTimes(job, placement);
}

/* New totals tell the worker of a host's placements. Any other change to them needs a note of its own. */
static void
Announce(const Writer *writer, const Placement *placement)
{
	Guard *guard = NameMapGet(writer->commit->by_name[GUARD_HOST], placement->host);

	if (!guard->is_changed && !guard->is_announced)
		ChangeNote(CHANGE_PLACEMENTS, guard->name, NULL);
	guard->is_announced = true;
	WorkerSendNewsAtCommit();
}

static int64
ConvoyId(Writer *writer, int64 convoy)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->commit->context);

	while (list_length(writer->convoys) < -convoy)
		writer->convoys = lappend(writer->convoys, palloc0(sizeof(int64)));
	MemoryContextSwitchTo(caller);

	int64 *id = list_nth(writer->convoys, (int) (-convoy - 1));

	if (*id == 0)
		*id = NextId();
	return *id;
}

static void
WriteJob(Writer *writer, JobEdit *edit)
{
	Job *job = &edit->job;
	MemoryContext caller = MemoryContextSwitchTo(writer->commit->context);

	job->kept = JobKept(job);
	NumberInstances(edit);
	job->returning = RangesSlice(job->returning, 0, JobPending(job) - list_length(job->kept));
	MemoryContextSwitchTo(caller);
	if (!KeptEqual(edit->kept_before, job->kept) || (job->kept && EditChangesQueue(edit)))
		ChangeNote(CHANGE_KEPT, job->name, NULL);
	WriteHistory(writer, edit);
	foreach_ptr (Placement, placement, edit->removed)
	{
		PlacementRemove(placement);
		Announce(writer, placement);
		RowIsDone(writer);
	}
	foreach_ptr (Placement, placement, edit->after)
	{
		if (placement->id == 0)
			StartClocks(writer, job, placement);
		if (placement->convoy < 0)
			placement->convoy = ConvoyId(writer, placement->convoy);
		PlacementStore(placement);
		Announce(writer, placement);
		RowIsDone(writer);
	}
	if (!JobIsStored(job) || EditChangesQueue(edit))
		QueuesStoreDynamic(job->new_queues);
	if (job->gang && !JobIsStored(job) && !GangHasJobs(job->gang))
		GangForget(job->gang);
	JobStore(job);
	if (job->gang && job->count == 0 && !GangHasJobs(job->gang))
		GangForget(job->gang);
	else if (job->gang && edit->is_done)
		GangNoteDone(job);
	job->is_locked = true;
	*edit->stored = *job;
	RowIsDone(writer);
}

static void
WriteRecords(SchedPlan *plan)
{
	foreach_ptr (StoredReservation, reservation, plan->ended_reservations)
		ReservationRemove(reservation);
	foreach_ptr (StoredReservation, reservation, plan->reservations)
	{
		/* A job that is new has got its arrival only now. */
		if (reservation->reservation.arrival == 0)
			reservation->reservation.arrival = PlanFind(plan, reservation->reservation.job)->job.arrival;
		ReservationStore(reservation);
	}
	if (plan->policy != POLICY_NONE)
		RingSetCurrent(plan->policy);
	plan->last_event = EventsStore(plan->events);
	if (plan->cycles)
		CyclesStore(plan->cycles);
}

bool
CommitRow(const Job *job, bool wait)
{
	/*
	 * A row comes before its job in the order of locks. So a verb has locked it, and the cycle can only try.
	 */
	if (!wait && !AttachedRowLock(job, false))
		return false;
	AttachedRowSetHost(job, PlacementsHost(JobPlacements(job, 0)));
	return true;
}

void
CommitStaleRow(const AttachedTable *table, const char *key, const char *stale, const char *host)
{
	HeapTuple stored = AttachedFetch(table, key, SnapshotSelf);

	if (stored && NameEquals(AttachedHost(table, stored), stale))
		AttachedWriteHost(table, key, host);
}

static void
Hold(const Commit *commit, const char *job)
{
	if (commit->in_hand)
		*commit->in_hand = job;
}

void
CommitWrite(Commit *commit, SchedPlan *plan)
{
	Writer writer = {.commit = commit, .now = ClockNow()};
	MemoryContext caller = CurrentMemoryContext;
	int rows = 0;

	foreach_ptr (JobEdit, edit, plan->edits)
		rows += 1 + list_length(edit->after) + list_length(edit->removed);
	if (rows > FEW_ROWS)
		MemoryContextSwitchTo(writer.scratch =
		                          AllocSetContextCreate(caller, "schedpg row", ALLOCSET_DEFAULT_SIZES));
	Hold(commit, NULL);
	WriteGuards(&writer);
	foreach_ptr (JobEdit, edit, plan->edits)
	{
		Hold(commit, edit->job.name);
		WriteJob(&writer, edit);
	}
	Hold(commit, NULL);
	MemoryContextSwitchTo(caller);
	WriteRecords(plan);
	CommandCounterIncrement();

	/* Last, since the tables' own triggers may call verbs. */
	foreach_ptr (JobEdit, edit, plan->edits)
	{
		if (!edit->job.attachment || edit->job.row_is_changing ||
		    !(edit->before || edit->after || edit->job.count == 0))
			continue;
		if (!commit->waits)
		{
			commit->rows = lappend(commit->rows, edit->stored);
			continue;
		}
		Hold(commit, edit->job.name);
		MemoryContextSwitchTo(writer.scratch ? writer.scratch : caller);
		CommitRow(edit->stored, true);
		MemoryContextSwitchTo(caller);
		RowIsDone(&writer);
	}
	Hold(commit, NULL);
	if (writer.scratch)
		MemoryContextDelete(writer.scratch);
}

void
PlanCommit(SchedPlan *plan)
{
	Commit *commit = CommitBegin(true);

	if (!CommitSecure(commit, plan))
		elog(ERROR, "could not secure a plan that takes no room");
	CommitWrite(commit, plan);
}
