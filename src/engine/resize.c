/*
 * resize.c
 *	  Holding a placement against a changed request, where it is.
 */
#include "postgres.h"

#include "engine/kept.h"
#include "engine/rules/assignment.h"

/* Asks the predicates about room and service, or else all the others. Returns whether one objects. */
static bool
Objects(Decision *decision, int slot, bool about_room, Objection *objection)
{
	DecisionSync(decision);
	for (int i = 0; i < decision->predicate_count; i++)
	{
		const ActivePredicate *active = &decision->predicates[i];
		Verdict verdict = {.wants_reason = true, .fits = UNBOUNDED};

		if (((active->predicate->depends & ~(ON_ROOM | ON_POOL | ON_SERVICE)) == 0) == about_room &&
		    !active->predicate->admits(decision, active->state, slot, &verdict))
		{
			*objection = (Objection){active->name, verdict.reason, verdict.resource};
			return true;
		}
	}
	return false;
}

/* The new amounts of the resources that grow. */
static Resources *
Growth(const Resources *before, const Resources *after)
{
	ResourceItem *items = palloc(sizeof(ResourceItem) * after->count);
	int count = 0;

	for (int i = 0; i < after->count; i++)
		if (ResourceAmount(after, i) > ResourcesGet(before, ResourceName(after, i)))
			items[count++] = (ResourceItem){ResourceName(after, i), ResourceAmount(after, i)};
	return ResourcesBuild(items, count);
}

/* Those of the amounts whose resources "names" has. */
static Resources *
AmountsAmong(const Resources *amounts, const Resources *names)
{
	ResourceItem *items = palloc(sizeof(ResourceItem) * amounts->count);
	int count = 0;

	for (int i = 0; i < amounts->count; i++)
		if (ResourcesFind(names, ResourceName(amounts, i)) >= 0)
			items[count++] = (ResourceItem){ResourceName(amounts, i), ResourceAmount(amounts, i)};
	return ResourcesBuild(items, count);
}

/* A request for only some resources of an instance with parts or pools, which stays on what it has. */
static Request
PinnedRequest(const Decision *decision, const Placement *before, const Resources *names)
{
	const Request *request = decision->request;
	Placement whole = *before;

	whole.shares = PlacementShares(before, decision->fleet->hosts[before->slot].devices);

	Request pinned = {.resources = AmountsAmong(DecisionDemand(decision, before->slot)->own, names),
	                  .attributes = request->attributes,
	                  .job = request->job,
	                  .owner = request->owner,
	                  .queue = request->queue,
	                  .stored = true,
	                  .kept = list_make1(KeptInPlace(&whole)),
	                  .stays = true};

	foreach_ptr (Part, part, request->parts)
	{
		Part *some = memcpy(palloc(sizeof(Part)), part, sizeof(Part));

		some->resources = AmountsAmong(part->resources, names);
		pinned.parts = lappend(pinned.parts, some);
	}
	pinned.part_resources = request->parts ? AmountsAmong(request->part_resources, names) : NULL;
	return pinned;
}

/* Each part keeps the devices and pools that it has. Only a piece that is new is assigned freely. */
static bool
ResizeShares(Decision *decision, const Placement *before, Placement *after, Objection *objection)
{
	Verdict verdict = {.wants_reason = true, .fits = UNBOUNDED};
	const char *refuser = "devices";

	if (DecisionIsSimple(decision) && before->shares == NIL)
	{
		if (DevicesResize(decision->fleet, before->slot, before->resources, after->resources, &after->devices,
		                  &verdict))
			return true;
	}
	else
	{
		Request request = PinnedRequest(decision, before, after->resources);
		Decision *pinned = DecisionCreateUnranked(decision->fleet, &request);

		if (!PoolsAdmit(pinned, pinned, before->slot, &verdict))
			refuser = "pools";
		else if (DevicesAdmit(pinned, pinned, before->slot, &verdict))
		{
			PlacementSetShares(after, AssignmentChoose(pinned, before->slot));
			return true;
		}
	}
	*objection = (Objection){refuser, verdict.reason, verdict.resource};
	return false;
}

/*
 * Only what grows must fit: a host whose capacity was lowered can still give up one resource and gain
 * another.
 */
Placement *
PlacementResize(Decision *decision, Placement *before, bool checks_filters, Objection *objection)
{
	Fleet *fleet = decision->fleet;
	Placement *after = palloc(sizeof(Placement));

	PlacementTry(fleet, before, -1);
	*after = *before;
	after->takes_room = true;
	after->guard = fleet->hosts[before->slot].row;
	after->resources = DecisionDemand(decision, before->slot)->resources;

	Request growth = {.resources = Growth(before->resources, after->resources), .stored = true};
	bool grows = growth.resources->count > 0;

	if (!DecisionIsSimple(decision))
		growth = PinnedRequest(decision, before, growth.resources);
	if (grows && (Objects(DecisionCreate(fleet, &growth), before->slot, true, objection) ||
	              (checks_filters && Objects(decision, before->slot, false, objection))))
		return NULL;
	if (!ResizeShares(decision, before, after, objection))
		return NULL;
	after->condition = ShapeCondition(after, decision->request);
	PlacementTry(fleet, after, 1);
	return after;
}

Objection
PlacementObjection(Fleet *fleet, const Request *request, Placement *placement)
{
	int mark = FleetMark(fleet);
	Objection objection = {0};

	PlacementTry(fleet, placement, -1);
	Objects(DecisionCreate(fleet, request), placement->slot, false, &objection);
	FleetUndo(fleet, mark);
	return objection;
}
