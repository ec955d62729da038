/*
 * convoy.c
 *	  Convoys: the members of a "together" group that move to another domain as a whole.
 *
 * The new end of each member carries the convoy's number. The old ends are freed when the last member has
 * arrived, so that until then all can turn back. A member from a lost host has no old end, and has arrived
 * from the start.
 */
#include "postgres.h"

#include "base/names.h"
#include "commit/moves.h"
#include "store/jobs.h"
#include "store/placements.h"

List *
ConvoysAdd(List *convoys, const Placement *placement)
{
	if (placement->convoy == 0)
		return convoys;
	foreach_ptr (int64, convoy, convoys)
		if (*convoy == placement->convoy)
			return convoys;
	return lappend(convoys, memcpy(palloc(sizeof(int64)), &placement->convoy, sizeof(int64)));
}

/* Members that are confirmed at the same time take turns here, so that one of them sees all as arrived. */
static List *
LockMembers(int64 convoy)
{
	LockConvoy(convoy);

	List *members = PlacementsOfConvoy(convoy, SnapshotPushLatest());

	PopActiveSnapshot();
	return members;
}

List *
ConvoysAddLeft(List *convoys, const SchedPlan *plan)
{
	foreach_ptr (JobEdit, edit, plan->edits)
		foreach_ptr (Placement, placement, edit->removed)
			convoys = ConvoysAdd(convoys, placement);
	return convoys;
}

bool
ConvoyHasArrived(const List *members)
{
	foreach_ptr (Placement, member, members)
		if (!member->has_arrived)
			return false;
	return true;
}

void
PlanDisband(SchedPlan *plan, Job *job, const List *placements, int64 convoy, PlacementState kept_end)
{
	for (int i = 0; i < list_length(placements);)
	{
		List *ends = NextInstance(placements, &i);

		if (((Placement *) llast(ends))->convoy != convoy)
			continue;
		if (list_length(ends) == 1 && kept_end == PLACEMENT_LEAVING)
		{
			PlanRelease(plan, job, ends, OUTCOME_LOST, NULL);
			continue;
		}

		Placement *kept = PlanSettle(plan, job, ends, kept_end);

		kept->convoy = 0;
		kept->has_arrived = false;
	}
}

static Job *
LockUnlessOwn(const char *name, const List *own)
{
	foreach_ptr (Job, job, own)
		if (JobIsStored(job) && strcmp(name, job->name) == 0)
			return job;
	return LockJob(name);
}

static void
Disband(int64 convoy, const List *members, const List *own, PlacementState kept_end)
{
	SchedPlan *plan = PlanCreate();
	List *names = NIL;

	foreach_ptr (Placement, member, members)
		names = lappend(names, unconstify(char *, member->job));
	foreach_ptr (char, name, NamesSort(names))
	{
		Job *job = LockUnlessOwn(name, own);

		/* They are read again, now that they cannot change. */
		if (job)
			PlanDisband(plan, job, JobPlacements(job, 0), convoy, kept_end);
	}
	PlanCommit(plan);
}

void
ConvoyFinishIfArrived(int64 convoy, const List *own)
{
	List *members = LockMembers(convoy);

	if (ConvoyHasArrived(members))
		Disband(convoy, members, own, PLACEMENT_ARRIVING);
}

void
ConvoyRevert(int64 convoy, const List *own)
{
	Disband(convoy, LockMembers(convoy), own, PLACEMENT_LEAVING);
}

void
ReleaseCommit(SchedPlan *plan)
{
	PlanCommit(plan);
	foreach_ptr (int64, convoy, ConvoysAddLeft(NIL, plan))
		ConvoyFinishIfArrived(*convoy, list_make1(((JobEdit *) linitial(plan->edits))->stored));
}
