/*
 * release.c
 *	  Giving room back.
 */
#include "postgres.h"

#include "store/placements.h"
#include "verbs/verbs.h"

void
ReleaseCommit(const SchedPlan *plan)
{
	List *convoys = NIL;

	PlanCommit(plan);

	/* The rest of a convoy may have been waiting for just these. */
	foreach_ptr (JobEdit, edit, plan->edits)
		foreach_ptr (Placement, placement, edit->removed)
			convoys = ConvoysAdd(convoys, placement);
	foreach_ptr (int64, convoy, convoys)
		ConvoyFinishIfArrived(*convoy, ((JobEdit *) linitial(plan->edits))->stored);
}

int
Release(Job *job, int32 instance)
{
	List *placements = JobPlacements(job, instance);
	SchedPlan *plan = PlanCreate();

	if (instance == 0)
		PlanEnd(plan, job, placements);
	else if (placements)
		PlanRelease(plan, job, placements, false);
	ReleaseCommit(plan);
	return InstanceCount(placements);
}
