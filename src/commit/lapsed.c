/*
 * lapsed.c
 *	  Lapsed holds, which any claim may end if it needs their room.
 */
#include "postgres.h"

#include "base/names.h"
#include "commit/claim.h"
#include "miscadmin.h"
#include "store/jobs.h"
#include "store/placements.h"

SchedPlan *
EndLapsedHolds(const List *names)
{
	SchedPlan *plan = PlanCreate();

	foreach_ptr (char, name, names)
	{
		Job *job = LockJob(name);
		List *lapsed = job ? LapsedAmong(JobPlacements(job, 0), ClockNow()) : NIL;

		if (lapsed)
			PlanEndHolds(plan, job, lapsed, OUTCOME_EXPIRED);
	}
	if (plan->edits)
		PlanCommit(plan);
	return plan->edits ? plan : NULL;
}

/* Gives back what a job's lapsed holds are charged. Returns whether any of the view's accounts has it. */
static bool
Refund(View *view, const char *name, const List *lapsed)
{
	const Job *job = JobRead(name, FleetSnapshot(view->fleet));
	List *shared = NIL;

	if (!job)
		return false;
	foreach_ptr (Allowance, allowance, ViewAllowances(view, job->queue, job->owner, job->owner_groups))
		foreach_ptr (Account, account, view->accounts)
			if (strcmp(account->allowance->key, allowance->key) == 0)
				shared = lappend(shared, allowance);

	List *budgets = ViewBudgets(view, shared);

	BudgetsCharge(budgets, (Charge){.jobs = -(InstanceCount(lapsed) == job->placed)});
	foreach_ptr (Placement, placement, lapsed)
		BudgetsCharge(budgets, (Charge){.each = placement->resources, .instances = -1});
	return budgets != NIL;
}

List *
SupposeHoldsEnded(View *view, const List *spared, List **charged)
{
	ByteMap *by_job = ByteMapCreate(CurrentMemoryContext);
	ByteMap *is_spared = ByteMapCreate(CurrentMemoryContext);
	List *lapsed = NIL;
	List *names = NIL;

	foreach_ptr (Job, job, spared)
		NameMapEnter(is_spared, job->name)->value = job;
	foreach_ptr (Placement, placement, PlacementsLapsed(view->fleet->now, FleetSnapshot(view->fleet)))
	{
		CHECK_FOR_INTERRUPTS();
		if (NameMapGet(is_spared, placement->job))
			continue;

		ByteMapEntry *entry = NameMapEnter(by_job, placement->job);

		if (!entry->value)
			names = lappend(names, unconstify(char *, placement->job));
		entry->value = lappend(entry->value, placement);
		lapsed = lappend(lapsed, placement);
		PlacementTry(view->fleet, placement, -1);
	}
	foreach_ptr (char, name, names)
		if (view->accounts && Refund(view, name, NameMapGet(by_job, name)))
			*charged = lappend(*charged, name);
	return lapsed;
}
