/*
 * greedy.c
 *	  The greedy answer: ask after ask, each instance on the best host that is left.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/domain_ranking.h"
#include "engine/rules/assignment.h"
#include "engine/rules/groups.h"
#include "miscadmin.h"
#include "planner/headroom.h"
#include "planner/problem.h"
#include "utils/memutils.h"

static uint64 *
CopyHosts(const Fleet *fleet, const uint64 *hosts)
{
	Size size = sizeof(uint64) * FleetBlocks(fleet);

	return memcpy(palloc(size), hosts ? hosts : fleet->present, size);
}

/*
 * Puts an instance on a host that admits it, unless the host is not to be had or is too dear. It is too dear
 * if the quota could not pay as much for each instance that is still needed; mixing prices is left to the
 * search.
 */
static Placement *
Take(Problem *problem, const Ask *ask, Decision *decision, int slot, int32 placed)
{
	if (!ProblemAffords(problem, ask, DecisionDemand(decision, slot)->resources,
	                    Max(ask->least - placed, 1)) ||
	    !ProblemAllowsHost(problem, slot))
		return NULL;
	if (ask->most > 1 && !problem->has_uneven_devices)
		problem->has_uneven_devices = !AssignmentsAreEven(decision, slot);

	Placement *placement = PlacementCreate(decision, slot, AssignmentChoose(decision, slot));

	return ProblemAffordsPlacement(problem, ask, placement) ? ProblemPlace(problem, ask, placement) : NULL;
}

/* Whether the quota has room for another instance on some host. */
static bool
AffordsAny(Problem *problem, const Ask *ask, const Decision *decision)
{
	for (int i = 0; i < decision->demand_count; i++)
		if (ProblemAffords(problem, ask, decision->demands[i].resources, 1))
			return true;
	return false;
}

static List *
FillByRank(Problem *problem, const Ask *ask, Decision *decision, Ranking *ranking, int32 most)
{
	List *placements = NIL;
	Candidate best;

	while (list_length(placements) < most && AffordsAny(problem, ask, decision) &&
	       RankingBest(ranking, &best))
	{
		Placement *placement = Take(problem, ask, decision, best.slot, list_length(placements));

		CHECK_FOR_INTERRUPTS();
		if (!placement)
		{
			RankingDrop(ranking, best.slot);
			continue;
		}
		placements = lappend(placements, placement);
		if (list_length(placements) < most)
			RankingChanged(ranking, best.slot);
	}
	return placements;
}

static List *
FillByDomain(Problem *problem, const Ask *ask, Decision *decision, DomainRanking *ranking, int32 most)
{
	List *placements = NIL;
	int slot;

	while (list_length(placements) < most && AffordsAny(problem, ask, decision) &&
	       (slot = DomainRankingBest(ranking)) != NO_SLOT)
	{
		Placement *placement = Take(problem, ask, decision, slot, list_length(placements));

		if (placement)
			placements = lappend(placements, placement);
		DomainRankingGoOn(ranking, placement != NULL);
	}
	return placements;
}

/*
 * For instances that must stay together: the first domain that takes them all, or else the one that takes
 * most. Each attempt begins at the best host that is left, which settles the domain.
 */
static List *
FillBestDomain(Problem *problem, const Ask *ask, Decision *decision, const uint64 *allowed, int32 most)
{
	Fleet *fleet = problem->fleet;
	Size size = sizeof(uint64) * FleetBlocks(fleet);
	Ranking *ranking = RankingBegin(decision, allowed);
	uint64 *untried = CopyHosts(fleet, allowed);
	uint64 *before = palloc(size);
	uint64 *best = palloc0(size); /* the hosts that were left for the best attempt */
	int best_count = 0;
	int mark = FleetMark(fleet);
	List *placements;

	while ((placements = FillByRank(problem, ask, decision, ranking, most)) != NIL)
	{
		int first = ((Placement *) linitial(placements))->slot;

		if (list_length(placements) == most)
			return placements;
		ProblemUndo(problem, mark);
		DecisionSync(decision);
		memcpy(before, untried, size);
		if (list_length(placements) > best_count)
		{
			best_count = list_length(placements);
			memcpy(best, untried, size);
			GroupsDropSmallDomains(decision, best_count + 1, untried);
		}
		GroupsDropDomain(decision, first, untried);
		for (int block = 0; block < FleetBlocks(fleet); block++)
			foreach_bit (bit, before[block] & ~untried[block])
				RankingDrop(ranking, block * BLOCK_HOSTS + bit);
		RankingChanged(ranking, first);
		list_free_deep(placements);
	}
	return FillByRank(problem, ask, decision, RankingBegin(decision, best), most);
}

/*
 * An ask goes on from where its like ended, so that a gang of many small jobs takes one lap and not one each.
 */
static int
FirstInOrder(const Problem *problem, const Ask *ask)
{
	return ask > problem->asks && RequestsCompare(ask[-1].request, ask->request) == 0 ? ask[-1].ended_at
	                                                                                  : problem->order.first;
}

/* The allowed hosts that the cheap shortcuts of the predicates within "depends" let through. */
static uint64 *
PromisingHosts(Decision *decision, const uint64 *allowed, int depends)
{
	uint64 *hosts = CopyHosts(decision->fleet, allowed);

	DecisionNarrow(decision, depends, hosts);
	for (int block = 0; block < FleetBlocks(decision->fleet); block++)
		hosts[block] = DecisionNarrowBlock(decision, depends & ~ON_HOST, block, hosts[block]);
	return hosts;
}

static List *
FillInOrder(Problem *problem, Ask *ask, Decision *decision, const uint64 *allowed, int32 most)
{
	const HostOrder *order = &problem->order;
	List *placements = NIL;
	int at = FirstInOrder(problem, ask);
	uint64 *promising = NULL;

	/* A whole lap without a placement ends it. */
	for (int passed = 0; list_length(placements) < most && passed < order->length;)
	{
		/* Sifting all the blocks costs about as much as asking one host of each. */
		if (passed > FleetBlocks(problem->fleet) && !promising && !problem->fleet->plain)
			allowed = promising = PromisingHosts(decision, allowed, most == 1 ? ON_ANYTHING : ON_MONOTONE);

		int slot = order->slots[at];
		bool admits = (!allowed || BitIsSet(allowed, slot)) && DecisionAdmits(decision, slot);
		Placement *placement = admits ? Take(problem, ask, decision, slot, list_length(placements)) : NULL;

		CHECK_FOR_INTERRUPTS();
		if (placement)
		{
			placements = lappend(placements, placement);
			DecisionSync(decision);
		}
		passed = placement ? 0 : passed + 1;
		if (!placement || order->spreads)
			at = (at + 1) % order->length;
	}
	ask->ended_at = at;
	if (promising)
		pfree(promising);
	return placements;
}

/* Only the search moves a convoy, so here its members keep to their home. */
static const uint64 *
KeepToHome(const Problem *problem, const Ask *ask, const uint64 *allowed)
{
	foreach_ptr (Convoy, convoy, problem->convoys)
		if (NamesContain(ask->request->group_names, convoy->group->name))
		{
			const Topology *topology = TopologyGet(problem->fleet, convoy->group->topology);
			uint64 *home = palloc0(sizeof(uint64) * FleetBlocks(problem->fleet));

			DomainAssign(home, topology, DomainOf(topology, convoy->home), true);
			for (int block = 0; allowed && block < FleetBlocks(problem->fleet); block++)
				home[block] &= allowed[block];
			allowed = home;
		}
	return allowed;
}

static List *
Fill(Problem *problem, Ask *ask, Decision *decision, const uint64 *allowed, int32 most)
{
	DecisionSync(decision);
	allowed = KeepToHome(problem, ask, allowed);
	if (problem->order.slots)
		return FillInOrder(problem, ask, decision, allowed, most);
	if (most > 1 && GroupsAwaitDomain(decision))
		return FillBestDomain(problem, ask, decision, allowed, most);

	/* A ranking lasts as long as its decision, and the placements outlast both. */
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(decision));
	DomainRanking *by_domain = DomainRankingBegin(decision, allowed, most);
	Ranking *ranking = by_domain ? NULL : RankingBegin(decision, allowed);

	MemoryContextSwitchTo(caller);
	return by_domain ? FillByDomain(problem, ask, decision, by_domain, most)
	                 : FillByRank(problem, ask, decision, ranking, most);
}

/*
 * The decision for one ask after another. Each takes the place of the last in *scratch, which starts as NULL
 * and goes with the current memory context.
 */
Decision *
GreedyDecide(Problem *problem, const Ask *ask, MemoryContext *scratch)
{
	/* A placement points to the amounts that an override or the parts have made. */
	if (problem->count == 1 || ask->request->overrides || ask->request->parts)
		return ProblemDecide(problem, ask, true);
	if (*scratch)
		MemoryContextReset(*scratch);
	else
		*scratch = AllocSetContextCreate(CurrentMemoryContext, "schedpg decision", ALLOCSET_DEFAULT_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(*scratch);
	Decision *decision = ProblemDecide(problem, ask, true);

	MemoryContextSwitchTo(caller);
	return decision;
}

int32
GreedyCount(Problem *problem, Ask *ask, Decision *decision, int32 most)
{
	Assert(!problem->allowed && !problem->filter.allows && ask->budgets == NIL);

	int32 fitted = HeadroomFill(decision, most);

	return fitted >= 0 ? fitted : list_length(Fill(problem, ask, decision, NULL, most));
}

typedef struct Greedy
{
	Problem *problem;
	int stopped_at; /* the furthest ask that has lacked its least */
} Greedy;

static bool
PlaceAsk(Greedy *greedy, int index, Decision *decision, const uint64 *allowed)
{
	Ask *ask = &greedy->problem->asks[index];

	ask->placements = HeadroomFallsShort(decision, allowed, ask->least)
	                      ? NIL
	                      : Fill(greedy->problem, ask, decision, allowed, ask->most);
	if (list_length(ask->placements) >= ask->least)
		return true;
	greedy->stopped_at = Max(greedy->stopped_at, index);
	return false;
}

static bool PlaceFrom(Greedy *greedy, int first, bool backtracks);

/* The ask's first instance picks a domain that later asks may be tied to, so their failure tries the next. */
static bool
PlaceInEachDomain(Greedy *greedy, int index, Decision *decision, bool backtracks)
{
	Problem *problem = greedy->problem;
	Ask *ask = &problem->asks[index];
	uint64 *left = CopyHosts(problem->fleet, problem->allowed);
	int mark = FleetMark(problem->fleet);

	GroupsDropSmallDomains(decision, ask->least, left);
	for (;;)
	{
		if (PlaceAsk(greedy, index, decision, left) && (!backtracks || PlaceFrom(greedy, index + 1, false)))
			return true;
		ProblemUndo(problem, mark);
		if (ask->placements == NIL)
			return false;
		DecisionSync(decision);
		GroupsDropDomain(decision, ((Placement *) linitial(ask->placements))->slot, left);
	}
}

/* Only one ask backtracks. Anything more is left to the search. */
static bool
PlaceFrom(Greedy *greedy, int first, bool backtracks)
{
	Problem *problem = greedy->problem;
	MemoryContext scratch = NULL;

	for (int i = first; i < problem->count; i++)
	{
		if (problem->asks[i].is_escort)
			continue;

		Decision *decision = GreedyDecide(problem, &problem->asks[i], &scratch);

		if ((problem->count == 1 && !problem->order.slots) || !GroupsAwaitDomain(decision))
		{
			if (!PlaceAsk(greedy, i, decision, problem->allowed))
				return false;
		}
		else if (!PlaceInEachDomain(greedy, i, decision, backtracks))
			return false;
		else if (backtracks)
			break;
	}
	return true;
}

bool
GreedySolve(Problem *problem, int *stopped_at)
{
	Greedy greedy = {.problem = problem};
	bool solved = PlaceFrom(&greedy, 0, true);

	*stopped_at = greedy.stopped_at;
	return solved;
}
