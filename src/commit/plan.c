/*
 * plan.c
 *	  A plan: a list of edits to any number of jobs, as a value.
 */
#include "postgres.h"

#include "base/ranges.h"
#include "commit/plan.h"
#include "miscadmin.h"
#include "store/pools.h"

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

JobEdit *
PlanFind(const SchedPlan *plan, const char *job)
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
	const JobEdit *edit = plan ? PlanFind(plan, job->name) : NULL;

	return edit ? &edit->job : plan ? PlanPeek(plan->base, job) : job;
}

JobEdit *
PlanJob(SchedPlan *plan, Job *job)
{
	JobEdit *edit = PlanFind(plan, job->name);

	if (edit)
		return edit;

	MemoryContext caller = MemoryContextSwitchTo(plan->context);

	edit = palloc(sizeof(JobEdit));
	*edit = (JobEdit){.stored = job, .job = *PlanPeek(plan->base, job)};
	edit->placed_before = edit->job.placed;
	edit->kept_before = JobIsStored(job) ? JobKept(&edit->job) : NIL;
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
	edit->job.stopping += StoppingAmong(after) - StoppingAmong(before);
	return edit;
}

JobEdit *
PlanAdd(SchedPlan *plan, Job *job, const Request *request, const List *placements)
{
	const List *kept = PlanPeek(plan, job)->kept;
	List *added = NIL;

	/* They take over what the job has kept for them. The planner's own go on standing beside that, on trial.
	 */
	foreach_ptr (Placement, placement, placements)
		added = lappend(added, kept || placement->is_chosen ? PlacementInState(placement, placement->state)
		                                                    : placement);

	JobEdit *edit = PlanChange(plan, job, NIL, added);

	if (kept)
		edit->job.kept = KeptWithout(kept, added);

	/* What has been confirmed is not held again. */
	for (int i = 0; i < list_length(placements) && edit->job.confirmed > 0; i++, edit->job.confirmed--)
		((Placement *) list_nth(added, i))->state = PLACEMENT_ACTIVE;
	if (placements)
		PlanRelyOnGroups(plan, request);
	return edit;
}

JobEdit *
PlanRelease(SchedPlan *plan, Job *job, const List *placements, Outcome outcome, const char *detail)
{
	List *ended = NIL;
	List *numbers = NIL;
	List *kept = NIL;
	int32 confirmed = 0;

	foreach_ptr (Placement, placement, placements)
	{
		ended = lappend(ended, PlacementWithOutcome(placement, outcome, detail));
		if (placement->state == PLACEMENT_ARRIVING)
			continue;

		Kept *sticky = WaitsAgain(job, outcome) ? KeptOf(placement, PoolIsSticky) : NULL;

		if (sticky)
			kept = lappend(kept, sticky);
		else
			numbers = lappend_int(numbers, placement->instance);
		confirmed += job->hold && placement->held_until == NEVER;
	}

	JobEdit *edit = PlanChange(plan, job, ended, NIL);
	Job *changed = &edit->job;

	/* A migration that is cut short leaves no old size to go back to. */
	if (changed->placed == 0)
		changed->former_options = NULL;
	if (WaitsAgain(job, outcome))
	{
		changed->confirmed += confirmed;
		changed->returning = RangesAdd(changed->returning, numbers);
		if (kept)
			changed->kept = KeptAdd(changed->kept, kept);
		changed->reason = NEXT_CYCLE_REASON;
		return edit;
	}
	changed->count -= list_length(numbers);
	if (!OutcomeEndsWork(outcome))
	{
		changed->needed = Min(changed->needed, changed->count);
		return edit;
	}
	changed->needed = Max(JobNeeded(changed) - (outcome == OUTCOME_DONE ? list_length(numbers) : 0), 0);
	changed->retired = RangesAdd(changed->retired, numbers);
	edit->is_done = changed->count == 0 && changed->needed == 0;
	return edit;
}

bool
MayBeEvacuated(const Job *job, const Placement *placement)
{
	return FlagOr(job->request.evacuate, !job->attachment && !KeptOf(placement, PoolIsSticky));
}

void
PlanEnd(SchedPlan *plan, Job *job, const List *placements, Outcome outcome)
{
	PlanRelease(plan, job, placements, outcome, NULL)->job.count = 0;
}

void
PlanEndHolds(SchedPlan *plan, Job *job, const List *held, Outcome outcome)
{
	JobEdit *edit = PlanRelease(plan, job, held, outcome, NULL);

	if (edit->job.placed == 0)
		edit->job.count = edit->job.confirmed;
}

List *
LapsedAmong(const List *placements, TimestampTz now)
{
	List *lapsed = NIL;

	foreach_ptr (Placement, placement, placements)
		if (HoldHasLapsed(placement, now))
			lapsed = lappend(lapsed, placement);
	return lapsed;
}

void
PlanRelyOnGroups(SchedPlan *plan, const Request *request)
{
	foreach_ptr (PlacementGroup, group, request->groups)
		if (ItemPointerIsValid(&group->guard))
			plan->groups = lappend(plan->groups, group);
}

void
PlanRelyOnHost(SchedPlan *plan, const Host *host)
{
	HostVersion *version = palloc(sizeof(HostVersion));

	*version = (HostVersion){.name = pstrdup(host->name), .guard = host->row};
	plan->hosts = lappend(plan->hosts, version);
}

void
PlanPromise(SchedPlan *plan, const Job *job, const List *placements, TimestampTz starts_at)
{
	Reservation promise = {.job = job->name,
	                       .gang = job->gang,
	                       .arrival = job->arrival,
	                       .since = ClockNow(),
	                       .starts_at = starts_at,
	                       .first_predicted = starts_at,
	                       .is_promise = true,
	                       .rooms = ReservedRoomsOf(placements)};
	StoredReservation *stored = palloc(sizeof(StoredReservation));

	*stored = (StoredReservation){.reservation = promise, .timed_out_at = NEVER};
	plan->reservations = lappend(plan->reservations, stored);
	foreach_ptr (Placement, placement, placements)
		PlanRelyOnHost(plan, &(Host){.name = placement->host, .row = placement->guard});
}

void
PlanNote(SchedPlan *plan, const Problem *problem)
{
	plan->depends |= problem->depends;
	plan->met_quota |= problem->met_quota;
}

static List *
CopyPlacements(const List *placements, const char *job)
{
	List *copies = NIL;

	foreach_ptr (Placement, placement, placements)
	{
		Placement *copy = palloc(sizeof(Placement));

		CHECK_FOR_INTERRUPTS();
		PlacementCopy(copy, placement);
		copy->job = job;
		copies = lappend(copies, copy);
	}
	return copies;
}

void
PlanAbsorb(SchedPlan *plan, const SchedPlan *step)
{
	MemoryContext caller = MemoryContextSwitchTo(plan->context);

	Assert(step->base == plan);
	foreach_ptr (JobEdit, added, step->edits)
	{
		JobEdit *edit = PlanJob(plan, added->stored);
		Job earlier = edit->job;
		Job *job = &edit->job;

		*job = added->job;
		if (job->reason && job->reason != earlier.reason)
			job->reason = pstrdup(job->reason);
		if (job->blocked_by && job->blocked_by != earlier.blocked_by)
			job->blocked_by = pstrdup(job->blocked_by);
		if (job->retired != earlier.retired)
			job->retired = list_copy(job->retired);
		if (job->returning != earlier.returning)
			job->returning = list_copy(job->returning);
		if (job->kept != earlier.kept)
			job->kept = KeptCopy(job->kept);
		edit->is_done |= added->is_done;
		edit->before = list_concat(edit->before, CopyPlacements(added->before, job->name));
		edit->removed = list_concat(edit->removed, CopyPlacements(added->removed, job->name));
		edit->after = list_concat(edit->after, CopyPlacements(added->after, job->name));
	}
	foreach_ptr (StoredReservation, stored, step->reservations)
		plan->reservations = lappend(plan->reservations, ReservationCopy(stored));
	MemoryContextSwitchTo(caller);
}
