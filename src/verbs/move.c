/*
 * move.c
 *	  Moves and holds: starting a move, and keeping or undoing either.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/errors.h"
#include "base/names.h"
#include "miscadmin.h"
#include "ops/queues.h"
#include "verbs/verbs.h"
#include "store/copy/copy.h"
#include "store/ledger.h"
#include "store/placements.h"
#include "store/rights.h"
#include "utils/timestamp.h"

static List *
RequirePlacements(const Job *job, int32 instance)
{
	List *placements = JobPlacements(job, instance);

	if (placements == NIL && instance != 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("job \"%s\" has no placed instance %d", job->name, instance));
	return placements;
}

static Placement *
InState(const Placement *placement, PlacementState state)
{
	Placement *changed = palloc(sizeof(Placement));

	*changed = *placement;
	changed->state = state;
	return changed;
}

/*
 * The instance's own amounts, which an earlier move may have changed, without what its host's tag overrode.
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

		foreach (cell, request->overrides)
			if (ResourcesFind(((Override *) lfirst(cell))->replacements, item.name) >= 0)
				item.amount = ResourcesGet(request->resources, item.name);
		if (item.amount > 0)
			items[count++] = item;
	}
	return ResourcesBuild(items, count);
}

/* The job's own request may name hosts that have gone, but the caller may not. */
static void
CheckHostsExist(const Move *move)
{
	Fleet *fleet = CopyAcquireFresh();
	ListCell *cell;

	if (move->host)
		FleetRequire(fleet, move->host);
	foreach (cell, move->exclude_hosts)
		FleetRequire(fleet, lfirst(cell));
	CopyRelease(fleet);
}

static Request *
RequestOfMove(const Job *job, const Move *move, const Placement *from)
{
	Request *request = JobRequest(job);

	if (move->host || move->exclude_hosts)
		CheckHostsExist(move);
	if (move->host)
	{
		RequestKeepToHost(request, move->host);
		request->skips_default_tags |= CallerHas(LEVEL_OPERATE);
	}
	request->resources = move->resources ? move->resources : AmountsToMove(request, from);
	ResourcesCheckHostRange(request->resources, "a request");
	request->exclude_hosts = NamesSort(
	    lappend(list_concat(request->exclude_hosts, move->exclude_hosts), unconstify(char *, from->host)));
	request->leaving = from->host;
	request->held = false;
	return request;
}

Placement *
MoveStart(Job *job, Move *move)
{
	List *placements = RequirePlacements(job, move->instance);
	Placement *from = linitial(placements);

	if (list_length(placements) > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("instance %d of job \"%s\" is already moving", move->instance, job->name),
		        errhint("Confirm or revert that move first."));
	if (NameEquals(move->host, from->host))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("instance %d of job \"%s\" is already on host \"%s\"", move->instance, job->name,
		               from->host));

	Claim claim = {job, RequestOfMove(job, move, from), 1, 1, .explains = true, .moving = from};

	claim.changes_old_end = !move->stays_open || from->state == PLACEMENT_HELD;
	if (!ClaimRun(&claim))
	{
		move->refusal = claim.refusal;
		return NULL;
	}

	Placement *to = linitial(claim.placed);
	Placement *leaving = InState(from, PLACEMENT_LEAVING);

	to->instance = from->instance;
	to->state = PLACEMENT_ARRIVING;
	to->placed_at = GetCurrentTimestamp();
	to->held_until = from->held_until;
	to->ends_at = from->ends_at;
	PlacementStore(to);

	/* Only the mark of a hold makes the state matter to the totals. */
	if (from->state == PLACEMENT_HELD)
		LedgerChange(NIL, placements, list_make1(leaving));
	else
		PlacementStore(leaving);
	JobStore(job);
	CommandCounterIncrement();
	return to;
}

/* A job of one instance takes on the amounts that it moved with. */
static void
AdoptAmounts(Job *job, const Placement *arrived)
{
	if (job->count == 1)
		JobSetResources(job, AmountsToMove(JobRequest(job), arrived));
}

/* Ends every move at "kept_end", and with "ends_holds" makes what is held active. */
static void
Settle(Job *job, const List *placements, PlacementState kept_end, bool ends_holds)
{
	List *untouched = NIL;
	List *removed = NIL;
	List *before = NIL;
	List *after = NIL;
	ListCell *cell;

	foreach (cell, placements)
	{
		Placement *placement = lfirst(cell);
		bool is_moving = placement->state == PLACEMENT_LEAVING || placement->state == PLACEMENT_ARRIVING;

		CHECK_FOR_INTERRUPTS();
		if (is_moving && placement->state != kept_end)
			removed = lappend(removed, placement);
		else if (is_moving || (ends_holds && placement->state == PLACEMENT_HELD))
		{
			Placement *kept = InState(
			    placement, ends_holds || placement->held_until == NEVER ? PLACEMENT_ACTIVE : PLACEMENT_HELD);

			if (ends_holds)
				kept->held_until = NEVER;
			if (placement->state == PLACEMENT_ARRIVING)
				AdoptAmounts(job, kept);
			before = lappend(before, placement);
			after = lappend(after, kept);
		}
		else
			untouched = lappend(untouched, placement);
	}
	if (after == NIL)
		return;
	QuotaRefund(job, placements, list_concat_copy(untouched, after), false);
	LedgerChange(removed, before, after);
	JobStore(job);
	CommandCounterIncrement();
}

void
MoveFinish(Job *job, int32 instance, PlacementState kept_end)
{
	Settle(job, JobPlacements(job, instance), kept_end, false);
}

void
Confirm(Job *job, int32 instance)
{
	List *placements = RequirePlacements(job, instance);
	List *lapsed = LapsedAmong(placements, GetCurrentTimestamp());

	if (lapsed)
		ereport(ERROR, errcode(ERRCODE_SCHED_HOLD_LAPSED),
		        errmsg("hold on instance %d of job \"%s\" has lapsed",
		               ((Placement *) linitial(lapsed))->instance, job->name),
		        errhint("Submit the job again."));
	Settle(job, placements, PLACEMENT_ARRIVING, true);
}

void
Revert(Job *job, int32 instance)
{
	List *placements = RequirePlacements(job, instance);
	List *held = NIL;
	ListCell *cell;

	foreach (cell, placements)
		if (((Placement *) lfirst(cell))->state == PLACEMENT_HELD)
			held = lappend(held, lfirst(cell));
	Settle(job, placements, PLACEMENT_LEAVING, false);
	if (held && instance == 0 && list_length(held) == job->placed)
		job->count = job->placed + job->confirmed;
	if (held)
		ReleaseInstances(job, held, false);
}
