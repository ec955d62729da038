/*
 * resize.c
 *	  Changing a job's amounts or its count, where it is.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/mistakes.h"
#include "miscadmin.h"
#include "verbs/verbs.h"
#include "store/placements.h"

static List *
PlanInPlace(Claim *claim, Decision *decision, const HostFilter *filter)
{
	List *resized = NIL;
	ListCell *cell;

	claim->refused = (Objection){0};
	foreach (cell, claim->replaced)
	{
		Placement *before = lfirst(cell);

		if (filter && !filter->allows(filter->arg, FleetRequire(decision->fleet, before->host)))
			return NIL;

		/* Work that was adopted has never had to pass its own filters. */
		Placement *after = PlanResize(decision, before, !claim->job->forced, &claim->refused);

		if (!after)
		{
			claim->refused_host = before->host;
			return NIL;
		}
		resized = lappend(resized, after);
		CHECK_FOR_INTERRUPTS();
	}
	return resized;
}

static void
ResizeAmounts(Job *job, const Resources *resources)
{
	List *placements = JobPlacements(job, 0);
	int count = list_length(placements);
	ListCell *cell;

	if (InstanceCount(placements) != count)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("cannot resize job \"%s\" while an instance is moving", job->name),
		        errhint("Confirm or revert the move first."));
	WarnOfFewBytes(resources, FEW_BYTES_FOR_INSTANCE, (Subject){"job", job->name});
	JobSetResources(job, resources);

	Claim claim = {job, JobRequest(job), count, count, PlanInPlace, placements, true};

	/* No instance changes its domain or leaves the host that it was given. */
	claim.request->group_names = NIL;
	claim.request->skips_default_tags |= job->skips_default_tags;
	if (count > 0 && !ClaimRun(&claim))
		RefusalRaise(&claim.refusal);
	foreach (cell, claim.placed)
	{
		CHECK_FOR_INTERRUPTS();
		PlacementStore(lfirst(cell));
	}
}

/* Pending instances go first, and then those with the highest numbers. */
static void
Shrink(Job *job, int32 count)
{
	List *surplus = NIL;
	int seen = 0;
	ListCell *cell;

	foreach (cell, JobPlacements(job, 0))
	{
		seen += ((Placement *) lfirst(cell))->state != PLACEMENT_ARRIVING;
		if (seen > count)
			surplus = lappend(surplus, lfirst(cell));
	}
	job->count = count;
	ReleaseInstances(job, surplus, true);
}

/* A job that is still waiting waits for the new instances too. */
static void
Grow(Job *job, int32 count)
{
	if (JobPending(job) == 0)
	{
		Claim claim = {job, JobRequest(job), count - job->count, count - job->count, .explains = true};

		if (!ClaimRun(&claim))
			RefusalRaise(&claim.refusal);
		StoreInstances(job, claim.placed);
	}
	if (job->placed == 0 && job->min_count == job->count)
		job->min_count = count;
	job->count = count;
}

void
Resize(Job *job, const Resources *resources, int32 count)
{
	if (count > 0 && count < job->count)
		Shrink(job, count);
	if (resources)
		ResizeAmounts(job, resources);
	if (count > job->count)
		Grow(job, count);
	JobStore(job);
	CommandCounterIncrement();
}
