/*
 * backfill.c
 *	  Which hosts to drain for a waiting step, and when it can start.
 *
 * The hosts are those of a plan on the empty fleet. So they are usable and enough, under every filter and
 * group.
 */
#include "postgres.h"

#include "strategy/backfill.h"
#include "miscadmin.h"

/* How promising a host is, for one instance of the step's largest ask. */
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

/* Whether the step has a solution on those hosts, or on any for NULL. */
static bool
StepFits(Fleet *fleet, const Problem *step, const uint64 *allowed)
{
	Problem problem = ProblemRelaxed(step, fleet);

	problem.allowed = allowed;
	return ProblemHasSolution(&problem);
}

List *
ReservationSuffices(Fleet *emptied, Problem *step, const List *slots)
{
	Problem problem = ProblemRelaxed(step, emptied);
	int32 *order = palloc(sizeof(int32) * list_length(slots));
	uint64 *used = WordsOfSlots(emptied, NIL);
	List *kept = NIL;

	foreach_int (slot, slots)
		order[problem.order.length++] = slot;
	problem.order.slots = order;
	problem.allowed = WordsOfSlots(emptied, slots);
	if (slots == NIL || !ProblemSolve(&problem))
		return NIL;
	for (int i = 0; i < problem.count; i++)
		foreach_ptr (Placement, placement, problem.asks[i].placements)
			BitAssign(used, placement->slot, true);
	foreach_int (slot, slots)
		if (BitIsSet(used, slot))
			kept = lappend_int(kept, slot);
	return kept;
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

/* For each host, in order of rank, when it would admit the request if the running work ends as expected. */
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
		PlacementTry(fleet, placement, -1);
		DecisionSync(decision);
		if (DecisionAdmits(decision, prospect->slot))
			prospect->ready_at = placement->ends_at;
	}
	FleetUndo(fleet, mark);
	return prospects;
}

List *
ReservationWanted(Fleet *fleet, Fleet *emptied, Problem *step, const List *reserved, const List *running,
                  bool *all_get_ready)
{
	Prospect *prospects = Survey(fleet, step->asks[0].request, running);
	const uint64 *is_reserved = WordsOfSlots(fleet, reserved);
	List *order = list_copy(reserved);

	qsort(prospects, fleet->count, sizeof(Prospect), CompareProspects);
	for (int i = 0; i < fleet->count; i++)
		if (!BitIsSet(is_reserved, prospects[i].slot))
			order = lappend_int(order, prospects[i].slot);

	List *wanted = ReservationSuffices(emptied, step, order);
	const uint64 *is_wanted = WordsOfSlots(fleet, wanted);

	*all_get_ready = true;
	for (int i = 0; i < fleet->count; i++)
		if (prospects[i].ready_at == NEVER && BitIsSet(is_wanted, prospects[i].slot) &&
		    !BitIsSet(is_reserved, prospects[i].slot))
			*all_get_ready = false;
	return wanted;
}

/* Ending more work never hurts, so this halves its way to the fewest ends that are enough. */
TimestampTz
ReservationEarliestStart(Fleet *fleet, Problem *step, const List *slots, const List *running)
{
	const uint64 *allowed = slots ? WordsOfSlots(fleet, slots) : NULL;
	int mark = FleetMark(fleet);
	int too_few = 0; /* these stay ended on trial */
	int enough = list_length(running) + 1;

	if (StepFits(fleet, step, allowed))
		return DT_NOBEGIN;
	while (too_few + 1 < enough)
	{
		int ends = too_few + (enough - too_few) / 2;

		for (int i = too_few; i < ends; i++)
		{
			CHECK_FOR_INTERRUPTS();
			PlacementTry(fleet, list_nth(running, i), -1);
		}
		if (StepFits(fleet, step, allowed))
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
