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
#include "lifecycle/lifecycle.h"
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
	return PlacementsOfConvoy(convoy, SnapshotSelf);
}

/* Takes an instance out of its convoy, at one end or the other. */
static void
PlanDisband(SchedPlan *plan, Job *job, const List *ends, PlacementState kept_end)
{
	if (list_length(ends) == 1 && kept_end == PLACEMENT_LEAVING)
	{
		PlanRelease(plan, job, ends, OUTCOME_LOST, NULL);
		return;
	}

	Placement *kept = PlanSettle(plan, job, ends, kept_end);

	kept->convoy = 0;
	kept->has_arrived = false;
}

static void
Disband(int64 convoy, const List *members, Job *own, PlacementState kept_end)
{
	SchedPlan *plan = PlanCreate();
	List *names = NIL;

	foreach_ptr (Placement, member, members)
		names = lappend(names, unconstify(char *, member->job));
	foreach_ptr (char, name, NamesSort(names))
	{
		Job *job = own && JobIsStored(own) && strcmp(name, own->name) == 0 ? own : LockJob(name);

		/* They are read again, now that they cannot change. */
		foreach_ptr (Placement, placement, job ? JobPlacements(job, 0) : NIL)
			if (placement->convoy == convoy)
				PlanDisband(plan, job, JobPlacements(job, placement->instance), kept_end);
	}
	PlanCommit(plan);
}

void
ConvoyFinishIfArrived(int64 convoy, Job *own)
{
	List *members = LockMembers(convoy);

	foreach_ptr (Placement, member, members)
		if (!member->has_arrived)
			return;
	Disband(convoy, members, own, PLACEMENT_ARRIVING);
}

void
ConvoyRevert(int64 convoy, Job *own)
{
	Disband(convoy, LockMembers(convoy), own, PLACEMENT_LEAVING);
}

void
ReleaseCommit(SchedPlan *plan)
{
	List *convoys = NIL;

	PlanCommit(plan);
	foreach_ptr (JobEdit, edit, plan->edits)
		foreach_ptr (Placement, placement, edit->removed)
			convoys = ConvoysAdd(convoys, placement);
	foreach_ptr (int64, convoy, convoys)
		ConvoyFinishIfArrived(*convoy, ((JobEdit *) linitial(plan->edits))->stored);
}
