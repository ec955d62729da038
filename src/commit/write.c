/*
 * write.c
 *	  Writing a plan whose guards are held: accounts, totals, placements, jobs, attached rows and records.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commit/commit.h"
#include "miscadmin.h"
#include "store/attachments.h"
#include "store/cycle.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "store/queues.h"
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
}

/* Gives each new instance the lowest free number, and starts its hold and its duration. */
static void
NumberInstances(const Writer *writer, const JobEdit *edit)
{
	const Placement *predecessor = edit->job.predecessor;
	List *taken = NIL;
	int32 number = 0;
	int next = 0;

	foreach_ptr (Placement, placement, edit->after)
	{
		if (placement->instance != 0)
			continue;
		if (number++ == 0 && edit->placed_before > 0)
			taken = JobPlacements(edit->stored, 0);
		for (; next < list_length(taken) && ((Placement *) list_nth(taken, next))->instance <= number; next++)
			number += ((Placement *) list_nth(taken, next))->instance == number;
		placement->instance = number;
		placement->held_until =
		    placement->state == PLACEMENT_HELD ? TimeAfter(writer->now, edit->job.hold) : NEVER;
		placement->ends_at = TimeAfter(writer->now, edit->job.duration);
		if (predecessor && number == 1 && strcmp(predecessor->host, placement->host) == 0)
		{
			placement->id = predecessor->id;
			placement->placed_at = predecessor->placed_at;
		}
	}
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
	NumberInstances(writer, edit);
	foreach_ptr (Placement, placement, edit->removed)
	{
		PlacementRemove(placement);
		RowIsDone(writer);
	}
	foreach_ptr (Placement, placement, edit->after)
	{
		if (placement->id == 0)
			placement->placed_at = writer->now;
		if (placement->convoy < 0)
			placement->convoy = ConvoyId(writer, placement->convoy);
		PlacementStore(placement);
		RowIsDone(writer);
	}
	if (!JobIsStored(&edit->job))
		QueuesStoreDynamic(edit->job.new_queues);
	JobStore(&edit->job);
	edit->job.is_locked = true;
	*edit->stored = edit->job;
	RowIsDone(writer);
}

static void
WriteRecords(Commit *commit, const SchedPlan *plan)
{
	foreach_ptr (StoredReservation, reservation, plan->ended_reservations)
		ReservationRemove(reservation);
	foreach_ptr (StoredReservation, reservation, plan->reservations)
		ReservationStore(reservation);
	if (plan->policy != POLICY_NONE)
		RingSetCurrent(plan->policy);
	commit->last_event = EventsStore(plan->events);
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

static void
Hold(const Commit *commit, const char *job)
{
	if (commit->in_hand)
		*commit->in_hand = job;
}

void
CommitWrite(Commit *commit, const SchedPlan *plan)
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
	WriteRecords(commit, plan);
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
PlanCommit(const SchedPlan *plan)
{
	Commit *commit = CommitBegin(true);

	if (!CommitSecure(commit, plan))
		elog(ERROR, "could not secure a plan that takes no room");
	CommitWrite(commit, plan);
}
