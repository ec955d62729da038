/*
 * priorities.c
 *	  The built-in priorities. The table at the end gives the order in which they are added up.
 *
 * A host's score, a block's scores and a block's bound come from the same operations in the same order. IEEE
 * arithmetic is monotone, so a bound is never too low, and is exact where a block's hosts are alike.
 */
#include "postgres.h"

#include "engine/fragmentation.h"
#include "engine/groups.h"
#include "engine/registry.h"

static void *
PrepareAlways(Decision *decision)
{
	return decision;
}

static inline double
ShareLeft(double free, double allocatable, double need)
{
	double share = (free - need) / allocatable;

	/* Neither limit is ever reached by a host that fits; they keep the other lanes and the bounds in range.
	 */
	share = share > 0 ? share : 0;
	return share < 1 ? share : 1;
}

static inline double
ScoreOfShares(double sum, double count, bool packing)
{
	double left = sum * TOP_SCORE / count;

	return packing ? TOP_SCORE - left : left;
}

VECTORIZED static void
AddShares(double *restrict sums, const double *restrict free, const double *restrict allocatable, double need,
          int count)
{
	for (int i = 0; i < count; i++)
		sums[i] += ShareLeft(free[i], allocatable[i], need);
}

VECTORIZED static void
ScoreShares(double *restrict sums, int count, double resources, bool packing)
{
	if (packing)
		for (int i = 0; i < count; i++)
			sums[i] = ScoreOfShares(sums[i], resources, true);
	else
		for (int i = 0; i < count; i++)
			sums[i] = ScoreOfShares(sums[i], resources, false);
}

/* The state of least-allocated and most-allocated: whether fuller is better. */
static void *
PrepareSpreading(Decision *decision)
{
	static bool packing = false;

	return &packing;
}

static void *
PreparePacking(Decision *decision)
{
	static bool packing = true;

	return &packing;
}

static double
ScoreAllocation(Decision *decision, void *state, int slot)
{
	const Demand *demand = DecisionDemand(decision, slot);
	double sum = 0;

	if (demand->count == 0)
		return ScoreOfShares(1, 1, *(bool *) state);
	for (int i = 0; i < demand->count; i++)
	{
		const Need *need = &demand->needs[i];

		sum += ShareLeft(need->column->free[slot], need->column->allocatable[slot], (double) need->amount);
	}
	return ScoreOfShares(sum, demand->count, *(bool *) state);
}

static bool
ScoreAllocationOfBlock(Decision *decision, void *state, int block, double *scores)
{
	const Demand *demand = decision->demands;
	Size first = (Size) block * BLOCK_HOSTS;

	if (decision->demand_count > 1 || demand->count == 0)
		return false;
	memset(scores, 0, sizeof(double) * BLOCK_HOSTS);
	for (int i = 0; i < demand->count; i++)
	{
		const Need *need = &demand->needs[i];

		AddShares(scores, need->column->free + first, need->column->allocatable + first,
		          (double) need->amount, BLOCK_HOSTS);
	}
	ScoreShares(scores, BLOCK_HOSTS, demand->count, *(bool *) state);
	return true;
}

static bool
BoundAllocation(Decision *decision, void *state, double *bounds)
{
	const Demand *demand = decision->demands;
	int blocks = FleetBlocks(decision->fleet);
	bool packing = *(bool *) state;

	if (decision->demand_count > 1 || demand->count == 0)
		return false;
	memset(bounds, 0, sizeof(double) * blocks);
	for (int i = 0; i < demand->count; i++)
	{
		const ResourceColumn *column = demand->needs[i].column;

		AddShares(bounds, packing ? column->least_free : column->most_free,
		          packing ? column->most_allocatable : column->least_allocatable,
		          (double) demand->needs[i].amount, blocks);
	}
	ScoreShares(bounds, blocks, demand->count, packing);
	return true;
}

/* Where no shape wants a device, there is nothing to fragment but the hosts themselves. */
static void *
PrepareFragmentation(Decision *decision)
{
	void *packer = FragmentationPrepare(decision);

	return packer ? packer : PreparePacking(decision);
}

static double
ScoreFragmentation(Decision *decision, void *state, int slot)
{
	return decision->device_chooser ? FragmentationScore(decision, state, slot)
	                                : ScoreAllocation(decision, state, slot);
}

static void *
PrepareSameProject(Decision *decision)
{
	const char *project = RequestAttribute(decision->request, "project");

	return project ? unconstify(Key *, FleetKey(decision->fleet, KEY_PROJECT, project)) : NULL;
}

static void *
PrepareCreating(Decision *decision)
{
	const Key *held = FleetKey(decision->fleet, KEY_STATE, STATE_HELD);

	return decision->request->held || FleetHolders(decision->fleet, held)->count > 0 ? unconstify(Key *, held)
	                                                                                 : NULL;
}

/* Falls with the host's own count alone, so that placing on one host leaves the others' scores as they are.
 */
static double
ScoreFewer(Decision *decision, void *state, int slot)
{
	return TOP_SCORE / (double) (1 + Max(HostUsed(decision->fleet, slot, state), 0));
}

static double
ScoreCapacity(Decision *decision, void *state, int slot)
{
	Verdict verdict = {0};

	if (DecisionRefuser(decision, slot, &verdict))
		return 0;
	return TOP_SCORE * ((double) verdict.fits / ((double) verdict.fits + 1));
}

static double
LoadOf(Decision *decision, int slot, const char *resource)
{
	Amount allocatable = ResourcesGet(decision->fleet->hosts[slot].allocatable, resource);
	int64 used = HostUsed(decision->fleet, slot, FleetKey(decision->fleet, KEY_RESOURCE, resource));

	return allocatable > 0 ? (double) used / (double) allocatable : 0;
}

static double
ScoreLowLoad(Decision *decision, void *state, int slot)
{
	double cpu = LoadOf(decision, slot, "cpu");
	double memory = LoadOf(decision, slot, "memory");
	double idle_tenths = 10 * (1 - cpu - memory);

	if (cpu >= 0.5 || memory >= 0.5 || idle_tenths < 1)
		return 0;
	return idle_tenths < 5 ? TOP_SCORE / 2 : TOP_SCORE;
}

const Priority builtin_priorities[] = {
    {"avoid-same-host", "fewer instances of the request's project are better", false, PrepareSameProject,
     NULL, ScoreFewer},
    {"capacity", "room for more such instances is better", false, PrepareAlways, NULL, ScoreCapacity},
    {"creating", "fewer unconfirmed holds are better", false, PrepareCreating, NULL, ScoreFewer},
    {"least-allocated", "a larger share left free is better", false, PrepareSpreading, NULL, ScoreAllocation,
     ScoreAllocationOfBlock, BoundAllocation},
    {"least-fragmentation", "taking less device capacity from typical requests is better", false,
     PrepareFragmentation, NULL, ScoreFragmentation},
    {"low-load", "under half of cpu and memory in use is better", false, PrepareAlways, NULL, ScoreLowLoad},
    {"most-allocated", "a smaller share left free is better", false, PreparePacking, NULL, ScoreAllocation,
     ScoreAllocationOfBlock, BoundAllocation},
    {"soft-groups", "keeping the rules of placement groups that are not strict is better", true,
     GroupsPrepareSoft, NULL, GroupsScore, NULL, GroupsBoundBlocks, SOFT_GROUP_WEIGHT},
    {0},
};
