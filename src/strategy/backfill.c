/*
 * backfill.c
 *	  Which hosts to drain for a waiting gang, and when it can start.
 *
 * The hosts are those of a plan on the empty fleet. So they are usable and enough, under every filter and
 * group.
 */
#include "postgres.h"

#include "strategy/backfill.h"
#include "miscadmin.h"

/* How promising a host is, for one instance of the gang's largest member. */
typedef struct Prospect
{
	int slot;
	int rank;
	TimestampTz ready_at;
	double scarcest; /* of free / needed, over the resources that it needs */
	double total;
	int32 instances;
} Prospect;

static uint64 *
WordsOfSlots(const Fleet *fleet, const List *slots)
{
	uint64 *words = palloc0(sizeof(uint64) * FleetBlocks(fleet));
	ListCell *cell;

	foreach (cell, slots)
		BitAssign(words, lfirst_int(cell), true);
	return words;
}

static List *
SlotsUsed(Fleet *emptied, Gang *gang, const List *slots, bool by_score)
{
	int32 *order = palloc(sizeof(int32) * list_length(slots));
	uint64 *used = WordsOfSlots(emptied, NIL);
	int mark = FleetMark(emptied);
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, slots)
		order[foreach_current_index(cell)] = lfirst_int(cell);
	if (!GangPlan(emptied, gang,
	              (Steering){WordsOfSlots(emptied, slots), by_score ? NULL : order, list_length(slots)}))
		return NIL;
	FleetUndo(emptied, mark);
	for (int i = 0; i < gang->size; i++)
		foreach (cell, gang->members[i].placements)
			BitAssign(used, ((Placement *) lfirst(cell))->slot, true);
	foreach (cell, slots)
		if (BitIsSet(used, lfirst_int(cell)))
			kept = lappend_int(kept, lfirst_int(cell));
	return kept;
}

List *
ReservationSuffices(Fleet *emptied, Gang *gang, const List *slots)
{
	List *used = slots ? SlotsUsed(emptied, gang, slots, false) : NIL;

	/* Members of different sizes can fit in one order and not in another. */
	return used || !slots || gang->size == 1 ? used : SlotsUsed(emptied, gang, slots, true);
}

static Prospect
ProspectOf(Decision *decision, int slot)
{
	const Demand *demand = DecisionDemand(decision, slot);
	Prospect prospect = {.slot = slot,
	                     .rank = decision->fleet->ranks[slot],
	                     .ready_at = DecisionAdmits(decision, slot) ? DT_NOBEGIN : NEVER,
	                     .instances = HostInstances(decision->fleet, slot)};

	for (int i = 0; i < demand->count; i++)
	{
		double covered = demand->needs[i].column->free[slot] / (double) demand->needs[i].amount;

		prospect.scarcest = i == 0 ? covered : Min(prospect.scarcest, covered);
		prospect.total += covered;
	}
	return prospect;
}

/*
 * A total order, in which a host that is more idle in every resource comes first unless it is known to be
 * later.
 */
static int
CompareProspects(const void *left, const void *right)
{
	const Prospect *a = left;
	const Prospect *b = right;

	if (a->ready_at != b->ready_at)
		return a->ready_at < b->ready_at ? -1 : 1;
	if (a->scarcest != b->scarcest)
		return a->scarcest > b->scarcest ? -1 : 1;
	if (a->total != b->total)
		return a->total > b->total ? -1 : 1;
	return a->instances != b->instances ? a->instances - b->instances : a->rank - b->rank;
}

/* In order of rank. */
static Prospect *
Survey(Fleet *fleet, const Request *request, const List *running)
{
	Decision *decision = DecisionCreate(fleet, request);
	Prospect *prospects = MemoryContextAllocHuge(CurrentMemoryContext, sizeof(Prospect) * (fleet->count + 1));
	int mark = FleetMark(fleet);
	ListCell *cell;

	for (int rank = 0; rank < fleet->count; rank++)
	{
		CHECK_FOR_INTERRUPTS();
		prospects[rank] = ProspectOf(decision, fleet->by_name[rank]);
	}
	foreach (cell, running)
	{
		Placement *placement = lfirst(cell);
		Prospect *prospect = &prospects[fleet->ranks[FleetRequire(fleet, placement->host)]];

		CHECK_FOR_INTERRUPTS();
		if (prospect->ready_at != NEVER)
			continue;
		PlanTry(fleet, placement, -1);
		DecisionSync(decision);
		if (DecisionAdmits(decision, prospect->slot))
			prospect->ready_at = placement->ends_at;
	}
	FleetUndo(fleet, mark);
	return prospects;
}

List *
ReservationWanted(Fleet *fleet, Fleet *emptied, Gang *gang, const List *reserved, const List *running)
{
	Prospect *prospects = Survey(fleet, gang->members[0].request, running);
	const uint64 *is_reserved = WordsOfSlots(fleet, reserved);
	List *order = list_copy(reserved);

	qsort(prospects, fleet->count, sizeof(Prospect), CompareProspects);
	for (int i = 0; i < fleet->count; i++)
		if (!BitIsSet(is_reserved, prospects[i].slot))
			order = lappend_int(order, prospects[i].slot);
	return ReservationSuffices(emptied, gang, order);
}

/* Ending more work never hurts, so this halves its way to the fewest ends that are enough. */
TimestampTz
ReservationEarliestStart(Fleet *fleet, Gang *gang, const List *slots, const List *running)
{
	const uint64 *allowed = slots ? WordsOfSlots(fleet, slots) : NULL;
	int mark = FleetMark(fleet);
	int too_few = 0; /* these stay ended on trial */
	int enough = list_length(running) + 1;

	if (GangFits(fleet, gang, allowed))
		return DT_NOBEGIN;
	while (too_few + 1 < enough)
	{
		int ends = too_few + (enough - too_few) / 2;

		for (int i = too_few; i < ends; i++)
		{
			CHECK_FOR_INTERRUPTS();
			PlanTry(fleet, list_nth(running, i), -1);
		}
		if (GangFits(fleet, gang, allowed))
		{
			enough = ends;
			FleetUndo(fleet, mark + too_few);
		}
		else
			too_few = ends;
	}
	FleetUndo(fleet, mark);
	return enough > list_length(running) ? NEVER : ((Placement *) list_nth(running, enough - 1))->ends_at;
}

int
ReservationMostHosts(const Fleet *fleet, double share)
{
	uint64 enabled = pg_popcount((const char *) fleet->enabled, (int) sizeof(uint64) * FleetBlocks(fleet));

	/* The nudge keeps 0.29 of 100 from rounding down to 28. */
	return Max((int) (share * (double) enabled + 1e-6), 1);
}
