/*
 * moves.c
 *	  The edits that open a move and that close one.
 */
#include "postgres.h"

#include "commit/moves.h"
#include "store/pools.h"

/*
 * The instance's own amounts, which an earlier move may have changed, without its parts and without what its
 * host's tag overrode.
 */
static const Resources *
AmountsToMove(const Request *request, const Placement *placement)
{
	ResourceItem *items = palloc(sizeof(ResourceItem) * (placement->resources->count + 1));
	int count = 0;
	ListCell *cell;

	for (int i = 0; i < placement->resources->count; i++)
	{
		ResourceItem item = {ResourceName(placement->resources, i), ResourceAmount(placement->resources, i)};

		if (request->part_resources)
			item.amount -= ResourcesGet(request->part_resources, item.name);
		foreach (cell, request->overrides)
			if (ResourcesFind(((Override *) lfirst(cell))->replacements, item.name) >= 0)
				item.amount = ResourcesGet(request->resources, item.name);
		if (item.amount > 0)
			items[count++] = item;
	}
	return ResourcesBuild(items, count);
}

Request *
MoveRequest(const Job *job, const Placement *from, const Resources *resources)
{
	Request *request = JobRequest(job);

	request->resources = resources ? resources : AmountsToMove(request, from);
	ResourcesCheckHostRange(request->resources, "a request");
	request->avoided = list_make1(unconstify(char *, from->host));
	request->leaving = from->host;
	request->ends_at = &from->ends_at;
	request->held = false;

	Kept *kept = KeptOf(from, PoolIsSticky);

	request->kept = kept ? list_make1(kept) : NIL;
	request->unkept = 0;
	return request;
}

/* A job of one instance takes on the amounts that it moved with. */
static void
AdoptAmounts(JobEdit *edit, const Placement *arrived)
{
	if (edit->job.count == 1)
		JobSetResources(&edit->job, AmountsToMove(&edit->job.request, arrived));
}

PlacementState
StateAtRest(const Placement *placement)
{
	return placement->held_until == NEVER ? PLACEMENT_ACTIVE : PLACEMENT_HELD;
}

void
PlanMove(SchedPlan *plan, Job *job, const List *ends, Placement *to, bool finishes)
{
	const Placement *from = linitial(ends);

	to->instance = from->instance;
	to->held_until = from->held_until;

	/* Work that is lost starts from the beginning. */
	if (from->outcome != OUTCOME_LOST)
	{
		to->since = from->since;
		to->ends_at = from->ends_at;
		to->deadline = from->deadline;
	}
	to = PlacementInState(to, finishes ? StateAtRest(to) : PLACEMENT_ARRIVING);
	if (finishes)
		AdoptAmounts(PlanChange(plan, job, ends, list_make1(to)), to);
	else
		PlanChange(plan, job, ends, list_make2(PlacementInState(from, PLACEMENT_LEAVING), to));
}

Placement *
PlanSettle(SchedPlan *plan, Job *job, const List *ends, PlacementState kept_end)
{
	const Placement *end = kept_end == PLACEMENT_LEAVING ? linitial(ends) : llast(ends);
	Placement *kept = PlacementInState(end, StateAtRest(end));
	JobEdit *edit = PlanChange(plan, job, ends, list_make1(kept));

	/* The job of a row that migrates has had its new size since the move began. */
	const Jsonb *former = edit->job.former_options;

	edit->job.former_options = NULL;
	if (former && end->state != PLACEMENT_ARRIVING)
		JobSetSize(&edit->job, (JobSizing){JobResources(&edit->job), former});
	if (end->state == PLACEMENT_ARRIVING || former ||
	    (job->attachment && ResourcesCompare(end->resources, ((Placement *) llast(ends))->resources) != 0))
		AdoptAmounts(edit, kept);
	return kept;
}
