/*
 * placement.c
 *	  An instance on a host, and putting one there on trial.
 */
#include "postgres.h"

#include "engine/rules/census.h"
#include "engine/rules/groups.h"
#include "engine/kept.h"
#include "engine/placement.h"
#include "engine/rules/reserved.h"
#include "engine/rules/shapes.h"
#include "miscadmin.h"

const char *const placement_state_names[] = {"active", "held", "leaving", "arriving", "stopping", NULL};
const char *const outcome_names[] = {"moved",    "changed",   "released",  "expired",     "void",
                                     "done",     "failed",    "timed-out", "interrupted", "lost",
                                     "requeued", "preempted", NULL};

Tally *
PlacementTally(Fleet *keys, const Placement *placement)
{
	const Resources *resources = placement->resources;
	Tally *tally = TallyCreate(resources->count + list_length(placement->devices) +
	                           2 * list_length(placement->shares) + 2 * list_length(placement->groups) + 5);
	ListCell *cell;

	tally->instances = 1;
	for (int i = 0; i < resources->count; i++)
		TallyAdd(tally, FleetKey(keys, KEY_RESOURCE, ResourceName(resources, i)),
		         (int64) ResourceAmount(resources, i));
	foreach (cell, placement->devices)
	{
		const DeviceShare *share = lfirst(cell);

		TallyAdd(tally, FleetKey(keys, KEY_DEVICE, share->name), share->amount);
	}
	foreach_ptr (Share, share, placement->shares)
		if (share->pool)
			TallyAdd(tally, FleetKey(keys, KEY_POOL, share->pool), share->amount - share->credit);
	foreach_ptr (Share, share, placement->shares)
		if (share->pool)
			TallyAdd(tally, FleetKey(keys, KEY_DRAWN, share->resource), share->amount);
	if (placement->devices)
	{
		const char *shape = ShapeName(resources, placement->condition);

		if (shape)
			TallyAdd(tally, FleetKey(keys, KEY_SHAPE, shape), 1);
	}
	foreach (cell, placement->groups)
		TallyAdd(tally, FleetKey(keys, KEY_GROUP, lfirst(cell)), 1);
	if (placement->state == PLACEMENT_ARRIVING && placement->from)
		foreach (cell, placement->groups)
			TallyAdd(tally, FleetKey(keys, KEY_MOVE, MoveName(lfirst(cell), placement->from)), 1);
	if (placement->project)
		TallyAdd(tally, FleetKey(keys, KEY_PROJECT, placement->project), 1);
	if (placement->state == PLACEMENT_HELD)
		TallyAdd(tally, FleetKey(keys, KEY_STATE, STATE_HELD), 1);
	if (placement->exclusive)
		TallyAdd(tally, FleetKey(keys, KEY_STATE, STATE_EXCLUSIVE), 1);
	if (placement->is_chosen)
		TallyAdd(tally, KeptTakenKey(keys, placement->job, placement->instance), 1);
	return tally;
}

Tally *
PlacementsTally(Fleet *keys, const List *placements)
{
	Tally *sum = TallyCreate(0);
	ListCell *cell;

	foreach (cell, placements)
	{
		Tally *before = sum;

		sum = TallyCombine(before, PlacementTally(keys, lfirst(cell)), 1);
		pfree(before);
	}
	return sum;
}

List *
PlacementDeviceNames(const Placement *placement)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, placement->devices)
		names = lappend(names, unconstify(char *, ((DeviceShare *) lfirst(cell))->name));
	return names;
}

void
PlacementSetShares(Placement *placement, List *shares)
{
	SharesSort(shares);
	placement->devices = SharesOfDevices(shares);
	placement->shares = NIL;
	foreach_ptr (Share, share, shares)
		if (share->part != 0 || share->pool)
			placement->shares = shares;
}

List *
PlacementShares(const Placement *placement, const Devices *devices)
{
	return placement->shares ? placement->shares : SharesFromDevices(devices, placement->devices);
}

int
PlacementsCompare(const Placement *a, const Placement *b)
{
	int order = strcmp(a->job, b->job);

	return order != 0 ? order : a->instance - b->instance;
}

static int
CompareCells(const ListCell *a, const ListCell *b)
{
	return PlacementsCompare(lfirst(a), lfirst(b));
}

void
PlacementsSort(List *placements)
{
	list_sort(placements, CompareCells);
}

int
InstanceCount(const List *placements)
{
	int count = 0;

	foreach_ptr (Placement, placement, placements)
		count += placement->state != PLACEMENT_ARRIVING;
	return count;
}

int
StoppingAmong(const List *placements)
{
	int count = 0;

	foreach_ptr (Placement, placement, placements)
		count += placement->state == PLACEMENT_STOPPING;
	return count;
}

List *
NextInstance(const List *placements, int *next)
{
	Placement *first = list_nth(placements, (*next)++);

	CHECK_FOR_INTERRUPTS();
	if (first->state != PLACEMENT_LEAVING || *next == list_length(placements))
		return list_make1(first);

	Placement *second = list_nth(placements, (*next)++);

	return list_make2(first, second);
}

const Resources *
NextInstanceAmounts(const List *placements, int *next)
{
	const Placement *placement = list_nth(placements, (*next)++);

	CHECK_FOR_INTERRUPTS();
	if (placement->state != PLACEMENT_LEAVING || *next == list_length(placements))
		return placement->resources;
	return ResourcesMax(placement->resources,
	                    ((const Placement *) list_nth(placements, (*next)++))->resources);
}

const char *
PlacementsHost(const List *placements)
{
	/* The old end of a move has the lower id, and so comes first. */
	if (list_length(placements) > 1 && ((Placement *) lsecond(placements))->has_arrived)
		return ((Placement *) lsecond(placements))->host;
	return placements ? ((Placement *) linitial(placements))->host : NULL;
}

Placement *
PlacementInState(const Placement *placement, PlacementState state)
{
	Placement *changed = palloc(sizeof(Placement));

	*changed = *placement;
	changed->state = state;
	changed->is_chosen = false;
	foreach_ptr (Share, share, state == PLACEMENT_ARRIVING ? NIL : placement->shares)
		if (share->credit > 0)
		{
			if (changed->shares == placement->shares)
				changed->shares = SharesCopy(placement->shares);
			((Share *) list_nth(changed->shares, foreach_current_index(share)))->credit = 0;
		}
	return changed;
}

Placement *
PlacementWithOutcome(const Placement *placement, Outcome outcome, const char *detail)
{
	Placement *changed = PlacementInState(placement, placement->state);

	changed->outcome = outcome;
	changed->detail = detail;
	return changed;
}

void
PlacementCopy(Placement *copy, const Placement *placement)
{
	ListCell *cell;

	*copy = *placement;
	copy->host = pstrdup(placement->host);
	copy->resources = ResourcesCopy(placement->resources);
	copy->project = placement->project ? pstrdup(placement->project) : NULL;
	copy->condition = placement->condition ? pstrdup(placement->condition) : NULL;
	copy->from = placement->from ? pstrdup(placement->from) : NULL;
	copy->detail = placement->detail ? pstrdup(placement->detail) : NULL;
	copy->shares = SharesCopy(placement->shares);
	copy->devices = copy->groups = copy->balanced_in = NIL;
	foreach (cell, placement->balanced_in)
		copy->balanced_in = lappend(copy->balanced_in, pstrdup(lfirst(cell)));
	foreach (cell, placement->groups)
		copy->groups = lappend(copy->groups, pstrdup(lfirst(cell)));
	foreach (cell, placement->devices)
	{
		DeviceShare *share = memcpy(palloc(sizeof(DeviceShare)), lfirst(cell), sizeof(DeviceShare));

		share->name = pstrdup(share->name);
		copy->devices = lappend(copy->devices, share);
	}
}

void
PlacementTry(Fleet *fleet, Placement *placement, int sign)
{
	Tally *tally = PlacementTally(fleet, placement);

	placement->slot = FleetRequire(fleet, placement->host);
	if (fleet->reservations)
		tally = ReservedNoteLeaving(fleet, placement, tally);
	FleetTry(fleet, placement->slot, tally, sign);
	pfree(tally);
}

/* An instance whose condition is too long to name a shape counts as if it had none. */
const char *
ShapeCondition(const Placement *placement, const Request *request)
{
	const char *condition = request->condition;

	if (!placement->devices || !condition)
		return NULL;
	return ShapeName(placement->resources, condition) ? condition : NULL;
}

Placement *
PlacementCreate(Decision *decision, int slot, List *shares)
{
	const Request *request = decision->request;
	Placement *placement = palloc(sizeof(Placement));

	*placement = (Placement){
	    .job = request->job,
	    .host = pstrdup(decision->fleet->hosts[slot].name),
	    .slot = slot,
	    .takes_room = true,
	    .guard = decision->fleet->hosts[slot].row,
	    .resources = DecisionDemand(decision, slot)->resources,
	    .state = request->leaving ? PLACEMENT_ARRIVING
	             : request->held  ? PLACEMENT_HELD
	                              : PLACEMENT_ACTIVE,
	    .held_until = NEVER,
	    .ends_at = decision->fleet->reservations ? RequestEnd(request, decision->fleet->now) : NEVER,
	    .since = NEVER,
	    .started_at = NEVER,
	    .deadline = NEVER,
	    .groups = request->group_names,
	    .project = RequestAttribute(request, "project"),
	    .exclusive = decision->exclusive,
	    .from = request->leaving,
	    .balanced_in = GroupsBalancedIn(decision, slot),
	};
	if (shares)
		PlacementSetShares(placement, shares);
	placement->condition = ShapeCondition(placement, request);
	if (request->kept)
		KeptResume(decision->fleet, request, placement);
	return placement;
}
