/*
 * backfill.c
 *	  Where a waiting job or gang can start soonest, and when.
 *
 * The hosts are those of a plan on the fleet as it will be. So they are usable and enough, under every filter
 * and group.
 */
#include "postgres.h"

#include "engine/kept.h"
#include "engine/rules/windows.h"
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

/* Fills those slots in turn. The placements come in the same order, and are NIL if the step does not fit. */
static List *
PlaceInOrder(Fleet *fleet, const Problem *step, const List *slots)
{
	Problem problem = ProblemRelaxed(step, fleet);
	int32 *order = palloc(sizeof(int32) * list_length(slots));
	List *placements = NIL;

	foreach_int (slot, slots)
		order[problem.order.length++] = slot;
	problem.order.slots = order;
	problem.allowed = WordsOfSlots(fleet, slots);
	if (slots == NIL || !ProblemSolve(&problem))
		return NIL;

	List **by_slot = (List **) palloc0(sizeof(List *) * fleet->slots);

	for (int i = 0; i < problem.count; i++)
		foreach_ptr (Placement, placement, problem.asks[i].placements)
			by_slot[placement->slot] = lappend(by_slot[placement->slot], placement);
	foreach_int (slot, slots)
		placements = list_concat(placements, by_slot[slot]);
	return placements;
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
		PlacementTry(fleet, PlacementAtItsEnd(fleet, placement), -1);
		DecisionSync(decision);
		if (DecisionAdmits(decision, prospect->slot))
			prospect->ready_at = placement->ends_at;
	}
	FleetUndo(fleet, mark);
	return prospects;
}

static int
BestSlot(const Prospect *prospects, int count)
{
	const Prospect *best = prospects;

	for (int i = 1; i < count; i++)
		if (CompareProspects(&prospects[i], best) < 0)
			best = &prospects[i];
	return best->slot;
}

/* All the slots: those in "first", and then the others from the most promising down. */
static List *
SlotsByProspect(const Fleet *fleet, Prospect *prospects, const List *first)
{
	const uint64 *is_first = WordsOfSlots(fleet, first);
	List *order = list_copy(first);

	qsort(prospects, fleet->count, sizeof(Prospect), CompareProspects);
	for (int i = 0; i < fleet->count; i++)
		if (!BitIsSet(is_first, prospects[i].slot))
			order = lappend_int(order, prospects[i].slot);
	return order;
}

/* Takes the running placements in that range off on trial, and sets the clock of "then" to the last end. */
static void
EndOnTrial(Fleet *then, const List *running, int from, int to, TimestampTz now)
{
	for (int i = from; i < to; i++)
	{
		CHECK_FOR_INTERRUPTS();
		PlacementTry(then, PlacementAtItsEnd(then, list_nth(running, i)), -1);
	}
	then->now = to > 0 ? Max(now, ((Placement *) list_nth(running, to - 1))->ends_at) : now;
}

/* How many ends are enough, or -1. Ending more work never hurts, so this halves its way to the fewest. */
static int
FewestEnds(Fleet *fleet, const Problem *step, const List *running, const uint64 *allowed)
{
	Fleet then = *fleet;
	int mark = FleetMark(fleet);
	int too_few = 0; /* these stay ended on trial */
	int enough = list_length(running) + 1;

	if (StepFits(fleet, step, allowed))
		return 0;

	/* All of them are tried first, since most often they are too few. */
	for (int ends = enough - 1; too_few + 1 < enough; ends = too_few + (enough - too_few) / 2)
	{
		EndOnTrial(&then, running, too_few, ends, fleet->now);
		if (StepFits(&then, step, allowed))
		{
			enough = ends;
			FleetUndo(fleet, mark + too_few);
		}
		else
			too_few = ends;
	}
	FleetUndo(fleet, mark);
	return enough > list_length(running) ? -1 : enough;
}

/* The same windows must be in the way at each of the ends. */
static FutureStart
StartInPeriod(Fleet *fleet, const Problem *step, const List *running, const List *slots, const List *first)
{
	int ends = FewestEnds(fleet, step, running, slots ? WordsOfSlots(fleet, slots) : NULL);

	if (ends < 0)
		return (FutureStart){.at = NEVER};

	FutureStart start = {.at = ends > 0 ? ((Placement *) list_nth(running, ends - 1))->ends_at : DT_NOBEGIN};

	/* What ends at the same moment gives more choice. */
	while (ends < list_length(running) && ((Placement *) list_nth(running, ends))->ends_at == start.at)
		ends++;

	const List *order =
	    slots ? slots
	          : SlotsByProspect(fleet, Survey(fleet, step->asks->request, list_copy_head(running, ends)),
	                            first);
	Fleet then = *fleet;
	int mark = FleetMark(fleet);

	EndOnTrial(&then, running, 0, ends, fleet->now);
	start.placements = PlaceInOrder(&then, step, order);
	FleetUndo(fleet, mark);
	return start.placements ? start : (FutureStart){.at = NEVER};
}

/* A later start may run into a window, so the periods in which the same ones are in the way go one by one. */
FutureStart
StartAfterEnds(Fleet *fleet, const Problem *step, const List *running, const List *slots, const List *first)
{
	Fleet from = *fleet;

	for (int ends = 0;;)
	{
		TimestampTz until = NEVER;

		for (int i = 0; i < step->count; i++)
			until = Min(until, WindowsNextTurn(&from, step->asks[i].request));
		while (ends < list_length(running) && ((Placement *) list_nth(running, ends))->ends_at < until)
			ends++;

		FutureStart start = StartInPeriod(&from, step, list_copy_head(running, ends), slots, first);

		if (start.placements && from.now > fleet->now)
			start.at = Max(start.at, from.now);
		if (start.placements || until == NEVER)
			return start;
		from.now = until;
	}
}

/* The fewest of the first slots that are enough, so that a group gets the domain whose worst host is best. */
static List *
ShortestPrefix(Fleet *emptied, const Problem *step, List *order)
{
	int too_few = 0;
	int enough = list_length(order);

	while (too_few + 1 < enough)
	{
		int length = too_few + (enough - too_few) / 2;

		if (StepFits(emptied, step, WordsOfSlots(emptied, list_copy_head(order, length))))
			enough = length;
		else
			too_few = length;
	}
	return list_truncate(order, enough);
}

FutureStart
StartOnceDrained(Fleet *fleet, Fleet *emptied, const Problem *step, const List *running, const List *first)
{
	List *placements = PlaceInOrder(emptied, step, first);

	if (placements || !StepFits(emptied, step, NULL))
		return (FutureStart){placements, NEVER};

	Prospect *prospects = Survey(fleet, step->asks->request, running);

	/* One instance most often fits the best host, and the others then need no sorting. */
	if (step->count == 1 && step->asks->most == 1)
		placements = PlaceInOrder(emptied, step, list_make1_int(BestSlot(prospects, fleet->count)));
	if (placements)
		return (FutureStart){placements, NEVER};

	List *order = SlotsByProspect(fleet, prospects, first);

	if (step->asks->request->groups)
		order = ShortestPrefix(emptied, step, order);
	return (FutureStart){PlaceInOrder(emptied, step, order), NEVER};
}
