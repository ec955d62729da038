/*
 * plan.c
 *	  A plan: a list of edits to any number of jobs, as a value.
 */
#include "postgres.h"

#include "commit/plan.h"
#include "miscadmin.h"

SchedPlan *
PlanCreate(void)
{
	SchedPlan *plan = palloc0(sizeof(SchedPlan));

	plan->context = CurrentMemoryContext;
	plan->policy = POLICY_NONE;
	return plan;
}

SchedPlan *
PlanCreateOn(const SchedPlan *base)
{
	SchedPlan *plan = PlanCreate();

	plan->base = base;
	return plan;
}

static JobEdit *
FindEdit(const SchedPlan *plan, const char *job)
{
	if (plan->by_job)
		return NameMapGet(plan->by_job, job);
	return plan->edits && strcmp(((JobEdit *) linitial(plan->edits))->job.name, job) == 0
	           ? linitial(plan->edits)
	           : NULL;
}

const Job *
PlanPeek(const SchedPlan *plan, const Job *job)
{
	const JobEdit *edit = plan ? FindEdit(plan, job->name) : NULL;

	return edit ? &edit->job : plan ? PlanPeek(plan->base, job) : job;
}

JobEdit *
PlanJob(SchedPlan *plan, Job *job)
{
	JobEdit *edit = FindEdit(plan, job->name);

	if (edit)
		return edit;

	MemoryContext caller = MemoryContextSwitchTo(plan->context);

	edit = palloc(sizeof(JobEdit));
	*edit = (JobEdit){.stored = job, .job = *PlanPeek(plan->base, job)};
	edit->placed_before = edit->job.placed;
	plan->edits = lappend(plan->edits, edit);

	/* Most plans have one job, and need no map. */
	if (list_length(plan->edits) == 2)
	{
		plan->by_job = ByteMapCreate(plan->context);
		NameMapEnter(plan->by_job, ((JobEdit *) linitial(plan->edits))->job.name)->value =
		    linitial(plan->edits);
	}
	if (plan->by_job)
		NameMapEnter(plan->by_job, job->name)->value = edit;
	MemoryContextSwitchTo(caller);
	return edit;
}

JobEdit *
PlanChange(SchedPlan *plan, Job *job, const List *before, const List *after)
{
	JobEdit *edit = PlanJob(plan, job);
	int next = 0;

	foreach_ptr (Placement, placement, before)
	{
		while (next < list_length(after) && ((Placement *) list_nth(after, next))->id == 0)
			next++;
		if (next < list_length(after) && ((Placement *) list_nth(after, next))->id == placement->id)
			next++;
		else
			edit->removed = lappend(edit->removed, placement);
	}
	edit->before = list_concat(edit->before, before);
	edit->after = list_concat(edit->after, after);
	edit->job.placed += InstanceCount(after) - InstanceCount(before);
	return edit;
}

JobEdit *
PlanAdd(SchedPlan *plan, Job *job, const Request *request, const List *placements)
{
	JobEdit *edit = PlanChange(plan, job, NIL, placements);

	/* What has been confirmed is not held again. */
	for (int i = 0; i < list_length(placements) && edit->job.confirmed > 0; i++, edit->job.confirmed--)
		((Placement *) list_nth(placements, i))->state = PLACEMENT_ACTIVE;
	if (placements)
		PlanRelyOnGroups(plan, request);
	return edit;
}

JobEdit *
PlanRelease(SchedPlan *plan, Job *job, const List *placements, bool wait_again)
{
	JobEdit *edit = PlanChange(plan, job, placements, NIL);

	foreach_ptr (Placement, placement, placements)
		if (placement->state != PLACEMENT_ARRIVING)
		{
			edit->job.count -= !wait_again;
			edit->job.confirmed += wait_again && job->hold && placement->held_until == NEVER;
		}
	return edit;
}

void
PlanEnd(SchedPlan *plan, Job *job, const List *placements)
{
	JobEdit *edit = PlanRelease(plan, job, placements, false);

	edit->job.count = 0;
}

void
PlanEndHolds(SchedPlan *plan, Job *job, const List *held)
{
	JobEdit *edit = PlanRelease(plan, job, held, false);

	if (edit->job.placed == 0)
		edit->job.count = edit->job.confirmed;
}

List *
LapsedAmong(const List *placements, TimestampTz now)
{
	List *lapsed = NIL;

	foreach_ptr (Placement, placement, placements)
		if (placement->held_until <= now)
			lapsed = lappend(lapsed, placement);
	return lapsed;
}

void
PlanRelyOnGroups(SchedPlan *plan, const Request *request)
{
	plan->groups = list_concat(plan->groups, request->groups);
}

void
PlanRelyOnHost(SchedPlan *plan, const Host *host)
{
	HostVersion *version = palloc(sizeof(HostVersion));

	*version = (HostVersion){.name = pstrdup(host->name), .guard = host->row};
	plan->hosts = lappend(plan->hosts, version);
}

void
PlanNote(SchedPlan *plan, const Problem *problem)
{
	plan->depends |= problem->depends;
	plan->met_quota |= problem->met_quota;
}

void
PlanAbsorb(SchedPlan *plan, const SchedPlan *step)
{
	MemoryContext caller = MemoryContextSwitchTo(plan->context);

	Assert(step->base == plan);
	foreach_ptr (JobEdit, added, step->edits)
	{
		JobEdit *edit = PlanJob(plan, added->stored);
		const char *reason = edit->job.reason;

		edit->job = added->job;
		if (added->job.reason && added->job.reason != reason)
			edit->job.reason = pstrdup(added->job.reason);
		edit->before = list_concat(edit->before, added->before);
		edit->removed = list_concat(edit->removed, added->removed);
		foreach_ptr (Placement, placement, added->after)
		{
			Placement *copy = palloc(sizeof(Placement));

			CHECK_FOR_INTERRUPTS();
			PlacementCopy(copy, placement);
			copy->job = edit->job.name;
			edit->after = lappend(edit->after, copy);
		}
	}
	MemoryContextSwitchTo(caller);
}
