/*
 * allocation.c
 *	  The priorities least-allocated and most-allocated.
 *
 * A host's score, a block's scores and a block's bound come from the same operations in the same order. IEEE
 * arithmetic is monotone, so a bound is never too low, and is exact where a block's hosts are alike.
 */
#include "postgres.h"

#include "engine/rules/allocation.h"

/* Far above the rounding error of a sum of RESOURCES_MAX_COUNT shares. */
#define ROUNDING_SLACK 1e-10

static inline double
ShareLeft(double free, double allocatable, double need)
{
	double share = (free - need) / allocatable;

	/* No host that fits passes these limits; they keep the other lanes and the bounds in range. */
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

/* For some resources, the extremes in each block of the sum of a host's free shares. */
typedef struct ShareSums
{
	Derived derived;
	List *columns;
	double *least;
	double *most;
} ShareSums;

typedef struct Allocation
{
	bool packing; /* fuller is better */
	ShareSums *sums;
} Allocation;

static void
SyncColumns(Derived *derived, Fleet *fleet)
{
	ListCell *cell;

	foreach (cell, ((ShareSums *) derived)->columns)
		DerivedSync(fleet, lfirst(cell));
}

static void
UpdateShareSums(Derived *derived, Fleet *fleet, int block)
{
	ShareSums *sums = (ShareSums *) derived;
	Size first = (Size) block * BLOCK_HOSTS;
	double shares[BLOCK_HOSTS] = {0};
	ListCell *cell;

	foreach (cell, sums->columns)
	{
		const ResourceColumn *column = lfirst(cell);

		AddShares(shares, column->free + first, column->allocatable + first, 0, BLOCK_HOSTS);
	}
	RangeWhereFree(shares, ((ResourceColumn *) linitial(sums->columns))->free + first, &sums->least[block],
	               &sums->most[block]);
	sums->least[block] = Min(sums->least[block], sums->most[block]);
}

static Derived *
MakeShareSums(Fleet *fleet, const void *arg)
{
	static const DerivedKind kind = {.sync_inputs = SyncColumns, .update_block = UpdateShareSums};
	const Demand *demand = arg;
	ShareSums *sums = palloc0(sizeof(ShareSums));

	sums->derived.kind = &kind;
	for (int i = 0; i < demand->count; i++)
		sums->columns = lappend(sums->columns, demand->needs[i].column);
	sums->least = palloc(sizeof(double) * BlockOf(fleet->capacity));
	sums->most = palloc(sizeof(double) * BlockOf(fleet->capacity));
	return &sums->derived;
}

static Allocation *
PrepareAllocation(Decision *decision, bool packing)
{
	Allocation *allocation = palloc0(sizeof(Allocation));
	const Demand *demand = decision->demands;

	allocation->packing = packing;
	if (decision->demand_count > 1 || demand->count == 0)
		return allocation;

	StringInfo key = DerivedKeyStart('+');

	for (int i = 0; i < demand->count; i++)
		DerivedKeyAdd(key, demand->needs[i].column->key->name);
	allocation->sums = DerivedGet(decision->fleet, key, true, MakeShareSums, demand);
	DecisionFollow(decision, &allocation->sums->derived);
	return allocation;
}

void *
PrepareSpreading(Decision *decision)
{
	return PrepareAllocation(decision, false);
}

void *
PreparePacking(Decision *decision)
{
	return PrepareAllocation(decision, true);
}

double
ScoreAllocation(Decision *decision, void *state, int slot)
{
	const Demand *demand = DecisionDemand(decision, slot);
	double sum = 0;

	if (demand->count == 0)
		return ScoreOfShares(1, 1, ((Allocation *) state)->packing);
	for (int i = 0; i < demand->count; i++)
	{
		const Need *need = &demand->needs[i];

		sum += ShareLeft(need->column->free[slot], need->column->allocatable[slot], (double) need->amount);
	}
	return ScoreOfShares(sum, demand->count, ((Allocation *) state)->packing);
}

bool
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
	ScoreShares(scores, BLOCK_HOSTS, demand->count, ((Allocation *) state)->packing);
	return true;
}

/*
 * Each resource's extreme may come from another host. The sum of the free shares, less the shares that are
 * needed, is far tighter then, but it is rounded in another way and so needs slack.
 */
VECTORIZED static void
AddBothBounds(double *restrict separate, double *restrict summed, const double *restrict free,
              const double *restrict divisors, const double *restrict other_divisors, double need, int count)
{
	for (int i = 0; i < count; i++)
	{
		separate[i] += ShareLeft(free[i], divisors[i], need);
		summed[i] -= need / other_divisors[i];
	}
}

VECTORIZED static void
KeepTighter(double *restrict separate, const double *restrict summed, bool packing, int count)
{
	if (packing)
		for (int i = 0; i < count; i++)
		{
			double low = summed[i] - ROUNDING_SLACK;

			separate[i] = low > separate[i] ? low : separate[i];
		}
	else
		for (int i = 0; i < count; i++)
		{
			double high = summed[i] + ROUNDING_SLACK;

			high = high > 0 ? high : 0;
			separate[i] = high < separate[i] ? high : separate[i];
		}
}

bool
BoundAllocation(Decision *decision, void *state, double *bounds)
{
	const Allocation *allocation = state;
	const Demand *demand = decision->demands;
	int blocks = FleetBlocks(decision->fleet);
	bool packing = allocation->packing;

	/* With its disabled devices a host may have more free than it has allocatable, which the sums cut off. */
	if (!allocation->sums || decision->fleet->usage->all_in_service)
		return false;

	double *summed = palloc(sizeof(double) * blocks);

	memcpy(summed, packing ? allocation->sums->least : allocation->sums->most, sizeof(double) * blocks);
	memset(bounds, 0, sizeof(double) * blocks);
	for (int i = 0; i < demand->count; i++)
	{
		const ResourceColumn *column = demand->needs[i].column;

		AddBothBounds(bounds, summed, packing ? column->least_free : column->most_free,
		              packing ? column->most_allocatable : column->least_allocatable,
		              packing ? column->least_allocatable : column->most_allocatable,
		              (double) demand->needs[i].amount, blocks);
	}
	KeepTighter(bounds, summed, packing, blocks);
	ScoreShares(bounds, blocks, demand->count, packing);
	pfree(summed);
	return true;
}
