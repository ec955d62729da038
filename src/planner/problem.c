/*
 * problem.c
 *	  Solving a problem: the greedy answer first, and then the search.
 */
#include "postgres.h"

#include "engine/kept.h"
#include "engine/rules/assignment.h"
#include "engine/rules/groups.h"
#include "miscadmin.h"
#include "planner/headroom.h"
#include "planner/search.h"
#include "utils/memutils.h"

/* A charge that is on trial. */
typedef struct TrialCharge
{
	int mark; /* of the fleet, when it was made */
	const List *budgets;
	Charge charge;
} TrialCharge;

typedef struct SizedAsk
{
	Ask ask;
	double share;
	int position;
} SizedAsk;

static int
CompareSizes(const void *left, const void *right)
{
	const SizedAsk *a = left;
	const SizedAsk *b = right;

	if (a->ask.priority != b->ask.priority)
		return a->ask.priority > b->ask.priority ? -1 : 1;
	if (a->share != b->share)
		return a->share > b->share ? -1 : 1;
	return a->position - b->position;
}

void
ProblemSort(Problem *problem)
{
	if (problem->count < 2)
		return;

	SizedAsk *sized = palloc(sizeof(SizedAsk) * problem->count);

	for (int i = 0; i < problem->count; i++)
	{
		const Resources *need = RequestTotal(problem->asks[i].request);

		sized[i] = (SizedAsk){.ask = problem->asks[i], .position = i};
		for (int j = 0; j < need->count; j++)
		{
			Amount capacity = FleetCapacity(problem->fleet, ResourceName(need, j));

			sized[i].share =
			    Max(sized[i].share, (double) ResourceAmount(need, j) / (double) Max(capacity, 1));
		}
	}
	qsort(sized, problem->count, sizeof(SizedAsk), CompareSizes);
	for (int i = 0; i < problem->count; i++)
		problem->asks[i] = sized[i].ask;
	pfree(sized);
}

const Resources *
RequestLeastNeed(const Request *request)
{
	const Resources *least = request->resources;

	/* Taking away what exceeds an override leaves the smaller of the two. */
	foreach_ptr (Override, override, request->overrides)
		least = ResourcesSubtract(least,
		                          ResourcesSubtract(least, ResourcesOverride(least, override->replacements)));
	return RequestWithParts(request, least);
}

Decision *
ProblemDecide(Problem *problem, const Ask *ask, bool ranks)
{
	if (problem->in_hand)
		*problem->in_hand = ask->request->job;

	Decision *decision = (ranks ? DecisionCreate : DecisionCreateUnranked)(problem->fleet, ask->request);

	problem->depends |= decision->depends;
	return decision;
}

Charge
ChargeLessKept(const List *kept, const Resources *each, int32 instances, bool starts_job)
{
	if (kept == NIL || instances == 0)
		return (Charge){each, NULL, instances, starts_job};

	/* Their credits may differ, so they are charged as one. */
	return (Charge){instances > 1 ? ResourcesTimes(each, instances) : each, KeptCredit(kept, each, instances),
	                1, starts_job};
}

#define AskUsesKept(ask) ((ask)->budgets && !(ask)->credit && (ask)->request->kept)

static Charge
AskCharge(const Ask *ask, const Resources *each, int32 instances, bool starts_job)
{
	return AskUsesKept(ask) ? ChargeLessKept(ask->request->kept, each, instances, starts_job)
	                        : (Charge){each, ask->credit, instances, starts_job};
}

Charge
AskLeastCharge(const Ask *ask)
{
	return AskCharge(ask, RequestLeastNeed(ask->request), ask->least, ask->starts_job);
}

Charge
PlacementCharge(const Ask *ask, const Placement *placement, int sign)
{
	return (Charge){placement->resources, AskUsesKept(ask) ? PlacementCredit(placement) : ask->credit, sign};
}

static bool
Affords(Problem *problem, const Ask *ask, Charge charge)
{
	bool affords = BudgetsAfford(ask->budgets, charge);

	/* A search asks at every step. */
	if (charge.credit != ask->credit)
		pfree(unconstify(Resources *, charge.credit));
	problem->met_quota |= !affords;
	return affords;
}

bool
ProblemAffords(Problem *problem, const Ask *ask, const Resources *resources, int32 instances)
{
	return Affords(problem, ask, AskCharge(ask, resources, instances, false));
}

/* For one that has passed ProblemAffords, which had to suppose that it is the instance that keeps most. */
bool
ProblemAffordsPlacement(Problem *problem, const Ask *ask, const Placement *placement)
{
	return !AskUsesKept(ask) || Affords(problem, ask, PlacementCharge(ask, placement, 1));
}

bool
ProblemAllowsHost(const Problem *problem, int slot)
{
	return (!problem->allowed || BitIsSet(problem->allowed, slot)) &&
	       (!problem->filter.allows || problem->filter.allows(problem->filter.arg, slot));
}

void
ProblemCharge(Problem *problem, const Ask *ask, Charge charge)
{
	if (ask->budgets == NIL)
		return;

	TrialCharge *trial = palloc(sizeof(TrialCharge));

	/* A job's start comes before its instances, and must outlast undoing them. */
	*trial = (TrialCharge){FleetMark(problem->fleet) - (charge.instances == 0), ask->budgets, charge};
	problem->charges = lappend(problem->charges, trial);
	BudgetsCharge(ask->budgets, charge);
}

Placement *
ProblemPlace(Problem *problem, const Ask *ask, Placement *placement)
{
	ProblemCharge(problem, ask, PlacementCharge(ask, placement, 1));
	PlacementTry(problem->fleet, placement, 1);
	return placement;
}

/* Gives back the charges that were made at that mark or later. */
static void
Refund(Problem *problem, int mark)
{
	while (problem->charges && ((TrialCharge *) llast(problem->charges))->mark >= mark)
	{
		TrialCharge *trial = llast(problem->charges);

		trial->charge.instances *= -1;
		trial->charge.jobs *= -1;
		BudgetsCharge(trial->budgets, trial->charge);
		problem->charges = list_delete_last(problem->charges);
		pfree(trial);
	}
}

void
ProblemUndo(Problem *problem, int mark)
{
	Refund(problem, mark);
	FleetUndo(problem->fleet, mark);
}

void
ProblemAbandon(Problem *problem, int mark)
{
	Refund(problem, PG_INT32_MIN);
	FleetUndo(problem->fleet, mark);
}

/*
 * Whether the budgets could cover every ask's least on the cheapest hosts. If so, the jobs' starts are
 * charged.
 */
static bool
ChargeStarts(Problem *problem)
{
	int mark = FleetMark(problem->fleet);
	bool affords = true;

	for (Ask *ask = problem->asks; affords && ask < problem->asks + problem->count; ask++)
		if (ask->budgets)
		{
			Charge least = AskLeastCharge(ask);

			affords = BudgetsAfford(ask->budgets, least);
			ProblemCharge(problem, ask, least);
		}
	ProblemAbandon(problem, mark);
	problem->met_quota |= !affords;
	for (Ask *ask = problem->asks; affords && ask < problem->asks + problem->count; ask++)
		if (ask->starts_job)
			ProblemCharge(problem, ask, (Charge){.jobs = 1});
	return affords;
}

int64
ProblemPlaced(const Problem *problem)
{
	int64 placed = 0;

	for (int i = 0; i < problem->count; i++)
		placed += list_length(problem->asks[i].placements);
	return placed;
}

bool
ProblemIsComplete(const Problem *problem)
{
	for (const Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
		if (!ask->is_escort && list_length(ask->placements) < ask->most)
			return false;
	return true;
}

/* Whether the resource has one pool for all hosts, or at most one in each domain of the topology. */
static bool
PoolsAreDisjoint(const ResourcePools *pools, const char **topology)
{
	if (pools->tiers == NIL)
		return list_length(pools->all) == 1;

	const PoolTier *tier = linitial(pools->tiers);

	if (pools->everywhere || list_length(pools->tiers) > 1 ||
	    (*topology && strcmp(*topology, tier->topology) != 0))
		return false;
	*topology = tier->topology;
	foreach_ptr (Pool, pool, pools->all)
		if (list_length(NameMapGet(tier->by_domain, pool->domain)) > 1)
			return false;
	return true;
}

/*
 * Whether every instance in a pool's reach takes the same from it, and the reaches of two pools never cross.
 * Then it does not matter which hosts get a pool's room.
 */
static bool
PoolsAreNested(Fleet *fleet, const Request *request)
{
	const Resources *total = RequestTotal(request);
	const char *topology = NULL;

	for (int i = 0; i < total->count; i++)
	{
		const ResourcePools *pools = PoolsOfResource(fleet, ResourceName(total, i));

		if (pools &&
		    (!PoolsAreDisjoint(pools, &topology) || ResourceColumnGet(fleet, pools->resource->name)->reach))
			return false;
	}
	return request->overrides == NIL;
}

/*
 * Whether no search could place more. That is so for one instance, and where like instances fill each host
 * independently of the others.
 */
static bool
GreedyIsBest(const Problem *problem)
{
	const Ask *ask = problem->asks;

	if (problem->count > 1 || problem->convoys)
		return false;
	if (ask->most == 1)
		return true;
	if ((problem->depends & ON_PEERS) || (problem->met_quota && ask->request->overrides))
		return false;
	if ((problem->depends & ON_POOL) && !PoolsAreNested(problem->fleet, ask->request))
		return false;
	return !problem->has_uneven_devices;
}

static bool
TryGreedy(Problem *problem, int *stopped_at)
{
	int mark = FleetMark(problem->fleet);
	bool solved = GreedySolve(problem, stopped_at);

	ProblemUndo(problem, mark);
	for (int i = 0; !solved && i < problem->count; i++)
		problem->asks[i].placements = NIL;
	return solved;
}

/*
 * Spreading the larger asks can leave no host with room for a later one, where filling hosts in turn would.
 */
static bool
TryPacking(Problem *problem, int stopped_at)
{
	HostOrder order = problem->order;

	if (stopped_at == 0 || (order.slots && !order.spreads))
		return false;
	problem->order = (HostOrder){.slots = problem->fleet->by_name, .length = problem->fleet->count};

	bool solved = TryGreedy(problem, &stopped_at);

	problem->order = order;
	return solved;
}

/*
 * The greedy answer tries a gang that stays together in one domain after another. For a large gang, even one
 * of those tries costs more than the bounds do.
 */
static bool
BoundsComeFirst(const Problem *problem)
{
	if (problem->count <= EXHAUSTIVE_INSTANCES + FleetBlocks(problem->fleet))
		return false;
	foreach_ptr (PlacementGroup, group, problem->asks->request->groups)
		if (group->strict && group->policy == GROUP_TOGETHER)
			return true;
	return false;
}

static bool
BoundsRefuse(Problem *problem)
{
	Search *search = SearchBegin(problem);
	bool refuse = !SearchMayFind(search);

	SearchEnd(search);
	return refuse;
}

bool
ProblemSolve(Problem *problem)
{
	int mark = FleetMark(problem->fleet);
	uint64 give_ups = problem->fleet->usage->give_ups;
	int stopped_at;

	if (!ChargeStarts(problem))
		return false;
	if (BoundsComeFirst(problem) && BoundsRefuse(problem))
	{
		ProblemAbandon(problem, mark);
		return false;
	}

	bool solved = TryGreedy(problem, &stopped_at);

	if (!(solved && ProblemIsComplete(problem)) && !GreedyIsBest(problem))
	{
		Search *search = SearchBegin(problem);

		if (solved || SearchMayFind(search))
		{
			solved = solved || TryPacking(problem, stopped_at);
			if (!solved || !ProblemIsComplete(problem))
				solved = SearchRun(search, solved);
		}
		SearchEnd(search);
	}
	problem->gave_up |=
	    problem->fleet->usage->give_ups != give_ups && !(solved && ProblemIsComplete(problem));
	ProblemAbandon(problem, mark);
	return solved;
}

void
ProblemImprove(Problem *problem)
{
	if (ProblemIsComplete(problem) || problem->count < 2)
		return;

	Search *search = SearchBegin(problem);

	SearchRun(search, true);
	SearchEnd(search);
}

Problem
ProblemCopy(const Problem *problem)
{
	Problem copy = {.fleet = problem->fleet,
	                .asks = palloc(sizeof(Ask) * problem->count),
	                .count = problem->count,
	                .convoys = problem->convoys,
	                .allowed = problem->allowed,
	                .filter = problem->filter,
	                .order = problem->order,
	                .in_hand = problem->in_hand};

	for (int i = 0; i < problem->count; i++)
	{
		copy.asks[i] = problem->asks[i];
		copy.asks[i].placements = NIL;
	}
	return copy;
}

Problem
ProblemRelaxed(const Problem *problem, Fleet *fleet)
{
	Problem relaxed = ProblemCopy(problem);

	relaxed.fleet = fleet;
	relaxed.allowed = NULL;
	relaxed.filter = (HostFilter){0};
	relaxed.order = (HostOrder){0};
	for (int i = 0; i < relaxed.count; i++)
		relaxed.asks[i].budgets = NIL;
	return relaxed;
}

static bool
CountingFindsRoom(Problem *problem)
{
	const Ask *ask = problem->asks;

	return problem->count == 1 && ask->least > 1 && ask->budgets == NIL && !problem->allowed &&
	       !problem->filter.allows && HeadroomSuffices(ProblemDecide(problem, ask, false), ask->least);
}

bool
ProblemHasSolution(Problem *problem)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg trial", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool solved = CountingFindsRoom(problem) || ProblemSolve(problem);

	for (int i = 0; i < problem->count; i++)
		problem->asks[i].placements = NIL;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return solved;
}

static void
ChargeSolution(Problem *problem, int sign)
{
	for (Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
	{
		BudgetsCharge(ask->budgets, (Charge){.jobs = ask->starts_job && ask->placements ? sign : 0});
		foreach_ptr (Placement, placement, ask->placements)
			BudgetsCharge(ask->budgets, PlacementCharge(ask, placement, sign));
	}
}

static void
TrySolution(Problem *problem, int sign)
{
	ChargeSolution(problem, sign);
	for (Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
		foreach_ptr (Placement, placement, ask->placements)
		{
			CHECK_FOR_INTERRUPTS();
			PlacementTry(problem->fleet, placement, sign);
		}
}

void
ProblemKeep(Problem *problem)
{
	TrySolution(problem, 1);
}

void
ProblemWithdraw(Problem *problem)
{
	TrySolution(problem, -1);
}

void
ProblemTakeBack(Problem *problem, int mark)
{
	ChargeSolution(problem, -1);
	FleetUndo(problem->fleet, mark);
}
