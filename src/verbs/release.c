/*
 * release.c
 *	  Giving room back.
 */
#include "postgres.h"

#include "store/placements.h"
#include "verbs/verbs.h"

int
Release(Job *job, int32 instance)
{
	List *placements = JobPlacements(job, instance);
	SchedPlan *plan = PlanCreate();

	if (instance == 0)
		PlanEnd(plan, job, placements, OUTCOME_RELEASED);
	else if (placements)
		PlanRelease(plan, job, placements, OUTCOME_RELEASED, NULL);
	ReleaseCommit(plan);
	return InstanceCount(placements);
}
