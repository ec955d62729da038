/*
 * plan.c
 *	  Giving instances their hosts, on trial.
 */
#include "postgres.h"

#include "engine/rules/census.h"
#include "engine/rules/groups.h"
#include "engine/plan.h"
#include "engine/rules/shapes.h"
#include "miscadmin.h"

const char *const placement_state_names[] = {"active", "held", "leaving", "arriving", NULL};

Tally *
PlacementTally(Fleet *keys, const Placement *placement)
{
	const Resources *resources = placement->resources;
	Tally *tally = TallyCreate(resources->count + list_length(placement->devices) +
	                           2 * list_length(placement->groups) + 4);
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
	if (placement->devices)
	{
		const char *shape = ShapeName(resources, placement->condition);

		if (shape)
			TallyAdd(tally, FleetKey(keys, KEY_SHAPE, shape), 1);
	}
	foreach (cell, placement->groups)
		TallyAdd(tally, FleetKey(keys, KEY_GROUP, lfirst(cell)), 1);
	foreach (cell, placement->state == PLACEMENT_ARRIVING && placement->from ? placement->groups : NIL)
		TallyAdd(tally, FleetKey(keys, KEY_MOVE, MoveName(lfirst(cell), placement->from)), 1);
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
PlacementCopy(Placement *copy, const Placement *placement)
{
	ListCell *cell;

	*copy = *placement;
	copy->host = pstrdup(placement->host);
	copy->resources = ResourcesCopy(placement->resources);
	copy->project = placement->project ? pstrdup(placement->project) : NULL;
	copy->condition = placement->condition ? pstrdup(placement->condition) : NULL;
	copy->from = placement->from ? pstrdup(placement->from) : NULL;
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
PlanTry(Fleet *fleet, Placement *placement, int sign)
{
	Tally *tally = PlacementTally(fleet, placement);

	placement->slot = FleetRequire(fleet, placement->host);
	FleetTry(fleet, placement->slot, tally, sign);
	pfree(tally);
}

/* An instance whose condition is too long to name a shape counts as if it had none. */
static const char *
ShapeCondition(const Placement *placement, const Request *request)
{
	const char *condition = request->condition;

	if (!placement->devices || !condition)
		return NULL;
	return ShapeName(placement->resources, condition) ? condition : NULL;
}

Placement *
PlanOn(Decision *decision, int slot)
{
	const Request *request = decision->request;
	Placement *placement = palloc(sizeof(Placement));

	*placement = (Placement){
	    .job = request->job,
	    .host = pstrdup(decision->fleet->hosts[slot].name),
	    .devices = DevicesChoose(decision, slot),
	    .resources = DecisionDemand(decision, slot)->resources,
	    .state = request->leaving ? PLACEMENT_ARRIVING
	             : request->held  ? PLACEMENT_HELD
	                              : PLACEMENT_ACTIVE,
	    .held_until = NEVER,
	    .ends_at = NEVER,
	    .groups = request->group_names,
	    .project = RequestAttribute(request, "project"),
	    .exclusive = decision->exclusive,
	    .from = request->leaving,
	    .balanced_in = GroupsBalancedIn(decision, slot),
	};
	placement->condition = ShapeCondition(placement, request);
	PlanTry(decision->fleet, placement, 1);
	return placement;
}

static List *
Fill(Decision *decision, Ranking *ranking, int most, const HostFilter *filter)
{
	List *placements = NIL;
	Candidate best;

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

/* Each attempt begins at the best host that is left, which settles the domain. */
static List *
FillBestDomain(Decision *decision, Ranking *ranking, int most, const HostFilter *filter)
{
	Fleet *fleet = decision->fleet;
	Size size = sizeof(uint64) * FleetBlocks(fleet);
	uint64 *untried = memcpy(palloc(size), fleet->present, size);
	uint64 *before = palloc(size);
	uint64 *best = palloc0(size); /* the hosts that were left for the best attempt */
	int best_count = 0;
	int mark = FleetMark(fleet);
	List *placements;

	while ((placements = Fill(decision, ranking, most, filter)) != NIL)
	{
		if (list_length(placements) == most)
			return placements;
		FleetUndo(fleet, mark);
		DecisionSync(decision);
		memcpy(before, untried, size);
		if (list_length(placements) > best_count)
		{
			best_count = list_length(placements);
			memcpy(best, untried, size);
			GroupsDropSmallDomains(decision, best_count + 1, untried);
		}

		int first = ((Placement *) linitial(placements))->slot;

		GroupsDropDomain(decision, first, untried);
		for (int block = 0; block < FleetBlocks(fleet); block++)
			foreach_bit (bit, before[block] & ~untried[block])
				RankingDrop(ranking, block * BLOCK_HOSTS + bit);
		RankingChanged(ranking, first);
		list_free_deep(placements);
	}
	return Fill(decision, RankingBegin(decision, best), most, filter);
}

List *
PlanInstances(Decision *decision, int most, const HostFilter *filter)
{
	DecisionSync(decision);

	Ranking *ranking = RankingBegin(decision, NULL);

	return most > 1 && GroupsAwaitDomain(decision) ? FillBestDomain(decision, ranking, most, filter)
	                                               : Fill(decision, ranking, most, filter);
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

/*
 * Only what grows must fit: a host whose capacity was lowered can still give up one resource and gain
 * another.
 */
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

	Verdict verdict = {.wants_reason = true};

	if (!DevicesResize(fleet, before->slot, before->resources, after->resources, &after->devices, &verdict))
	{
		*objection = (Objection){"devices", verdict.reason};
		return NULL;
	}
	after->condition = ShapeCondition(after, decision->request);
	PlanTry(fleet, after, 1);
	return after;
}

Objection
PlanFilterObjection(Fleet *fleet, const Request *request, Placement *placement)
{
	int mark = FleetMark(fleet);
	Objection objection = {0};

	PlanTry(fleet, placement, -1);
	Objects(DecisionCreate(fleet, request), placement->slot, false, &objection);
	FleetUndo(fleet, mark);
	return objection;
}
