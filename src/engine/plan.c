/*
 * plan.c
 *	  Giving instances their hosts, on trial.
 */
#include "postgres.h"

#include "engine/plan.h"
#include "miscadmin.h"

const char *const placement_state_names[] = {"active", "held", "leaving", "arriving", NULL};

Tally *
PlacementTally(Fleet *keys, const Placement *placement)
{
	const Resources *resources = placement->resources;
	Tally *tally =
	    TallyCreate(resources->count + list_length(placement->devices) + list_length(placement->groups) + 3);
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
	foreach (cell, placement->groups)
		TallyAdd(tally, FleetKey(keys, KEY_GROUP, lfirst(cell)), 1);
	if (placement->project)
		TallyAdd(tally, FleetKey(keys, KEY_PROJECT, placement->project), 1);
	if (placement->state == PLACEMENT_HELD)
		TallyAdd(tally, FleetKey(keys, KEY_STATE, STATE_HELD), 1);
	if (placement->exclusive)
		TallyAdd(tally, FleetKey(keys, KEY_STATE, STATE_EXCLUSIVE), 1);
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
PlanTry(Fleet *fleet, Placement *placement, int sign)
{
	Tally *tally = PlacementTally(fleet, placement);

	placement->slot = FleetRequire(fleet, placement->host);
	FleetTry(fleet, placement->slot, tally, sign);
	pfree(tally);
}

Placement *
PlanOn(Decision *decision, int slot)
{
	const Request *request = decision->request;
	Placement *placement = palloc(sizeof(Placement));

	*placement = (Placement){
	    .job = request->job,
	    .host = pstrdup(decision->fleet->hosts[slot].name),
	    .resources = DecisionDemand(decision, slot)->resources,
	    .state = request->held ? PLACEMENT_HELD : PLACEMENT_ACTIVE,
	    .held_until = NEVER,
	    .ends_at = NEVER,
	    .groups = request->group_names,
	    .project = RequestAttribute(request, "project"),
	    .exclusive = decision->exclusive,
	};
	PlanTry(decision->fleet, placement, 1);
	return placement;
}

List *
PlanInstances(Decision *decision, int most, const HostFilter *filter)
{
	List *placements = NIL;
	Candidate best;

	DecisionSync(decision);

	Ranking *ranking = RankingBegin(decision, NULL);

	while (list_length(placements) < most && RankingBest(ranking, &best))
	{
		CHECK_FOR_INTERRUPTS();
		if (filter && !filter->allows(filter->arg, best.slot))
		{
			RankingDrop(ranking, best.slot);
			continue;
		}
		placements = lappend(placements, PlanOn(decision, best.slot));
		if (list_length(placements) < most)
			RankingChanged(ranking, best.slot);
	}
	return placements;
}

static bool
IsAboutRoom(const ActivePredicate *active)
{
	return active->predicate->always &&
	       (strcmp(active->name, "capacity") == 0 || strcmp(active->name, "devices") == 0 ||
	        strcmp(active->name, "enabled") == 0);
}

static bool
Objects(Decision *decision, int slot, bool about_room, Objection *objection)
{
	DecisionSync(decision);
	for (int i = 0; i < decision->predicate_count; i++)
	{
		const ActivePredicate *active = &decision->predicates[i];
		Verdict verdict = {.wants_reason = true, .fits = UNBOUNDED};

		if (IsAboutRoom(active) == about_room &&
		    !active->predicate->admits(decision, active->state, slot, &verdict))
		{
			*objection = (Objection){active->name, verdict.reason};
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

/* Only what grows must fit: a host whose capacity was lowered can still give up one resource and gain
 * another. */
Placement *
PlanResize(Decision *decision, Placement *before, bool checks_filters, Objection *objection)
{
	Fleet *fleet = decision->fleet;
	Placement *after = palloc(sizeof(Placement));

	PlanTry(fleet, before, -1);
	*after = *before;
	after->resources = DecisionDemand(decision, before->slot)->resources;

	Request growth = {.resources = Growth(before->resources, after->resources), .stored = true};

	if (growth.resources->count > 0 &&
	    (Objects(DecisionCreate(fleet, &growth), before->slot, true, objection) ||
	     (checks_filters && Objects(decision, before->slot, false, objection))))
		return NULL;
	PlanTry(fleet, after, 1);
	return after;
}
