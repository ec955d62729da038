/*
 * stop.c
 *	  Stopping instances, and the rest of a gang that has lost its minimum.
 *
 * An instance that is stopping keeps its room for a grace, and carries the outcome with which it will end.
 */
#include "postgres.h"

#include "lifecycle/lifecycle.h"
#include "store/gangs.h"
#include "store/placements.h"
#include "utils/timestamp.h"

int stop_grace = 30 * 1000;

static TimestampTz
EndOfGrace(View *view, const Job *job)
{
	QueueTree *tree = job->queue ? ViewQueues(view) : NULL;
	MemoryContext caller = MemoryContextSwitchTo(view->context);
	const Queue *queue = tree ? QueueReach(tree, job->queue) : NULL;

	MemoryContextSwitchTo(caller);
	if (queue && queue->stop_grace)
		return TimeAfter(view->fleet->now, queue->stop_grace);
	return TimestampTzPlusMilliseconds(view->fleet->now, (int64) stop_grace);
}

List *
PlanStop(View *view, SchedPlan *plan, Job *job, const List *placements, Outcome outcome, const char *detail)
{
	TimestampTz stop_by = EndOfGrace(view, job);
	List *before = NIL;
	List *after = NIL;
	List *stopped = NIL;

	RequireUpdatedDatabase();
	ViewBudgetsOfJob(view, job);
	for (int i = 0; i < list_length(placements);)
	{
		List *ends = NextInstance(placements, &i);

		/* An open move is given up, at the end where the work is not known to run. */
		const Placement *running = ((Placement *) llast(ends))->has_arrived ? llast(ends) : linitial(ends);
		Placement *stopping =
		    PlacementWithOutcome(PlacementInState(running, PLACEMENT_STOPPING), outcome, detail);

		if (running->state == PLACEMENT_STOPPING)
		{
			/* It keeps its grace, and ends if either stop would end it. */
			if (WaitsAgain(job, running->outcome) && !WaitsAgain(job, outcome))
				PlanChange(plan, job, ends, list_make1(stopping));
			continue;
		}
		stopping->deadline = stopping->ends_at = stop_by;
		stopping->convoy = 0;
		stopping->has_arrived = false;
		before = list_concat(before, ends);
		after = lappend(after, stopping);
		stopped = lappend(stopped, stopping);
	}
	if (before && stop_by <= view->fleet->now)
		PlanRelease(plan, job, before, outcome, detail);
	else if (before)
		PlanChange(plan, job, before, after);
	return stopped;
}

void
PlanStopped(SchedPlan *plan, Job *job, Placement *placement, const char *detail)
{
	Assert(placement->state == PLACEMENT_STOPPING);
	PlanRelease(plan, job, list_make1(placement), placement->outcome,
	            placement->detail ? placement->detail : detail);
}

/* A member of a gang, as a plan leaves it. */
typedef struct Member
{
	Job *job;
	List *untouched; /* its placements that the plan does not change */
	bool is_whole;
} Member;

static int
CountDoomed(const Job *job, const List *placements)
{
	int count = 0;

	foreach_ptr (Placement, placement, placements)
		count += placement->state == PLACEMENT_STOPPING && !WaitsAgain(job, placement->outcome);
	return count;
}

static Member *
MemberOf(View *view, const SchedPlan *plan, Job *job, bool counts_pending)
{
	const JobEdit *edit = PlanFind(plan, job->name);
	const Job *planned = PlanPeek(plan, job);
	ByteMap *touched = ByteMapCreate(CurrentMemoryContext);
	Member *member = palloc0(sizeof(Member));

	member->job = job;
	foreach_ptr (Placement, placement, edit ? edit->before : NIL)
		ByteMapEnter(touched, &placement->id, sizeof(int64))->value = placement;
	foreach_ptr (Placement, placement, PlacementsOfJob(job->name, 0, FleetSnapshot(view->fleet)))
		if (!ByteMapGet(touched, &placement->id, sizeof(int64)))
			member->untouched = lappend(member->untouched, placement);

	int doomed = CountDoomed(job, member->untouched) + CountDoomed(job, edit ? edit->after : NIL);

	member->is_whole = (counts_pending ? planned->count - doomed : JobRunning(planned)) >= JobNeeded(planned);
	return member;
}

List *
PlanGangFallout(View *view, SchedPlan *plan, const List *jobs, const List *struck, Outcome outcome)
{
	const Job *first = linitial(jobs);
	bool ends_them = !OutcomeInterrupts(outcome);
	bool is_harmed = false;
	List *members = NIL;
	List *stopped = NIL;

	if (!first->gang)
		return NIL;

	int whole = GangDoneCount(first->gang, FleetSnapshot(view->fleet));

	foreach_ptr (Job, job, jobs)
	{
		Member *member = MemberOf(view, plan, job, ends_them);

		members = lappend(members, member);
		whole += member->is_whole;
		is_harmed |= !member->is_whole && list_member_ptr(struck, job);
	}
	if (!is_harmed || whole >= first->gang_size)
		return NIL;

	const char *detail = psprintf("gang \"%s\" fell below its minimum", first->gang);

	foreach_ptr (Member, member, members)
	{
		stopped = list_concat(stopped, PlanStop(view, plan, member->job, member->untouched, outcome, detail));

		Job *planned = &PlanJob(plan, member->job)->job;

		if (ends_them)
			planned->count = planned->placed;
	}
	return stopped;
}
