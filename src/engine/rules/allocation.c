/*
 * allocation.c
 *	  The priorities least-allocated and most-allocated.
 *
 * A host's score, a block's scores and a block's bound come from the same operations in the same order. IEEE
 * arithmetic is monotone, so a bound is never too low, and is exact where a block's hosts are alike.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "engine/rules/allocation.h"

/* Relative, and far above the error of rounding a sum of shares to a float. */
#define ROUNDING_SLACK 1e-6

#define MERIT_LANES (BLOCK_HOSTS / 4)

/* The requests that bounds start from, as shares of the size of a block's hosts. */
static const double anchor_shares[] = {0, 0.125};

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

/*
 * A host's merit is the sum of the shares that a request leaves free, negated if fuller is better. An anchor
 * has the merits for one supposed request. Another request changes them by the difference in need over the
 * host's size, of which a block knows only the range. So the nearer the anchor, the tighter the bound.
 */
typedef struct Anchor
{
	double *needs; /* by resource, and then by block; any amounts give a true bound */
	float *merits; /* by host, rounded up; -FLT_MAX if it has none of some resource free */
	double *best;  /* by block */
} Anchor;

typedef struct ShareSums
{
	Derived derived;
	bool packing;
	List *columns;
	Anchor anchors[lengthof(anchor_shares)];
} ShareSums;

#define AnchorNeeds(anchor, fleet, resource) ((anchor)->needs + (Size) (resource) *BlockOf((fleet)->capacity))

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

static float
MeritOf(const ShareSums *sums, const Anchor *anchor, const Fleet *fleet, int slot)
{
	double sum = 0;
	ListCell *cell;

	foreach (cell, sums->columns)
	{
		const ResourceColumn *column = lfirst(cell);
		double need = AnchorNeeds(anchor, fleet, foreach_current_index(cell))[BlockOf(slot)];

		if (column->free[slot] == 0)
			return -FLT_MAX;
		sum += (column->free[slot] - need) / column->allocatable[slot];
	}
	return (float) ((sums->packing ? -sum : sum) + ROUNDING_SLACK * (fabs(sum) + 1));
}

static void
PrefetchMerits(Derived *derived, Fleet *fleet, int slot)
{
	ShareSums *sums = (ShareSums *) derived;
	int first = BlockOf(slot) * BLOCK_HOSTS;

	for (Anchor *anchor = sums->anchors; anchor < sums->anchors + lengthof(anchor_shares); anchor++)
	{
		for (int i = 0; i < list_length(sums->columns); i++)
			__builtin_prefetch(&AnchorNeeds(anchor, fleet, i)[BlockOf(slot)]);
		for (int i = 0; i < BLOCK_HOSTS; i += LINE_BYTES / sizeof(float))
			__builtin_prefetch(&anchor->merits[first + i]);
	}
}

static void
UpdateMerits(Derived *derived, Fleet *fleet, int slot)
{
	ShareSums *sums = (ShareSums *) derived;

	for (Anchor *anchor = sums->anchors; anchor < sums->anchors + lengthof(anchor_shares); anchor++)
		anchor->merits[slot] = MeritOf(sums, anchor, fleet, slot);
}

/* Compilers vectorise the maxima of two arrays, but not the maximum of one. */
VECTORIZED static float
BestMerit(const float *restrict merits)
{
	float lanes[MERIT_LANES];
	float best = -FLT_MAX;

	for (int i = 0; i < MERIT_LANES; i++)
	{
		float left = Max(merits[i], merits[i + MERIT_LANES]);
		float right = Max(merits[i + 2 * MERIT_LANES], merits[i + 3 * MERIT_LANES]);

		lanes[i] = Max(left, right);
	}
	for (int i = 0; i < MERIT_LANES; i++)
		best = Max(best, lanes[i]);
	return best;
}

static void
UpdateBestMerits(Derived *derived, Fleet *fleet, int block)
{
	ShareSums *sums = (ShareSums *) derived;

	for (Anchor *anchor = sums->anchors; anchor < sums->anchors + lengthof(anchor_shares); anchor++)
		anchor->best[block] = BestMerit(anchor->merits + (Size) block * BLOCK_HOSTS);
}

typedef struct SumsWanted
{
	const Demand *demand;
	bool packing;
} SumsWanted;

static Derived *
MakeShareSums(Fleet *fleet, const void *arg)
{
	static const DerivedKind kind = {.sync_inputs = SyncColumns,
	                                 .prefetch_host = PrefetchMerits,
	                                 .update_host = UpdateMerits,
	                                 .update_block = UpdateBestMerits};
	const SumsWanted *wanted = arg;
	const Demand *demand = wanted->demand;
	ShareSums *sums = palloc0(sizeof(ShareSums));
	Size blocks_size = sizeof(double) * BlockOf(fleet->capacity);

	sums->derived.kind = &kind;
	sums->packing = wanted->packing;
	for (int i = 0; i < demand->count; i++)
		sums->columns = lappend(sums->columns, demand->needs[i].column);
	for (int a = 0; a < (int) lengthof(anchor_shares); a++)
	{
		Anchor *anchor = &sums->anchors[a];

		*anchor = (Anchor){PallocLines0(blocks_size * demand->count),
		                   PallocLines(sizeof(float) * fleet->capacity), PallocLines(blocks_size)};
		for (int slot = fleet->slots; slot < fleet->capacity; slot++)
			anchor->merits[slot] = -FLT_MAX;
		for (int i = 0; i < demand->count; i++)
			for (int block = 0; block < FleetBlocks(fleet); block++)
				AnchorNeeds(anchor, fleet, i)[block] =
				    anchor_shares[a] * demand->needs[i].column->most_allocatable[block];
	}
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

	StringInfo key = DerivedKeyStart(packing ? '-' : '+');

	for (int i = 0; i < demand->count; i++)
		DerivedKeyAdd(key, demand->needs[i].column->key->name);
	allocation->sums = DerivedGet(decision->fleet, key, true, MakeShareSums, &(SumsWanted){demand, packing});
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
 * Adds the most that a block's merits can gain on the way from the anchor's need to this one. The merits'
 * slack covers the rounding of the reciprocals.
 */
VECTORIZED static void
MoveMerits(double *restrict merits, const double *restrict anchor_needs, const double *restrict per_least,
           const double *restrict per_most, double need, double sign, int count)
{
	for (int i = 0; i < count; i++)
	{
		double gain = sign * (anchor_needs[i] - need);
		double highest = per_least[i];
		double lowest = per_most[i];

		merits[i] += gain * (gain > 0 ? highest : lowest);
	}
}

VECTORIZED static void
KeepTighter(double *restrict sums, const double *restrict merits, bool packing, double resources, int count)
{
	if (packing)
		for (int i = 0; i < count; i++)
		{
			double low = -merits[i] < resources ? -merits[i] : resources;

			sums[i] = low > sums[i] ? low : sums[i];
		}
	else
		for (int i = 0; i < count; i++)
		{
			double high = merits[i] > 0 ? merits[i] : 0;

			sums[i] = high < sums[i] ? high : sums[i];
		}
}

/*
 * The first bound takes each resource's extreme by itself. It is exact where hosts are alike, and elsewhere
 * the extremes come from different hosts, and the anchors' bounds are far tighter.
 */
bool
BoundAllocation(Decision *decision, void *state, int first, int count, double *bounds)
{
	const ShareSums *sums = ((Allocation *) state)->sums;
	const Demand *demand = decision->demands;

	/* With its disabled devices a host may have more free than it has allocatable, which its score cuts off.
	 */
	if (!sums || decision->fleet->usage->all_in_service)
		return false;

	bool packing = sums->packing;
	Size size = sizeof(double) * count;
	double *merits = palloc(size);

	memset(bounds, 0, size);
	for (int i = 0; i < demand->count; i++)
	{
		const ResourceColumn *column = demand->needs[i].column;

		AddShares(bounds, (packing ? column->least_free : column->most_free) + first,
		          (packing ? column->most_allocatable : column->least_allocatable) + first,
		          (double) demand->needs[i].amount, count);
	}
	for (const Anchor *anchor = sums->anchors; anchor < sums->anchors + lengthof(anchor_shares); anchor++)
	{
		memcpy(merits, anchor->best + first, size);
		for (int i = 0; i < demand->count; i++)
		{
			const ResourceColumn *column = demand->needs[i].column;

			MoveMerits(merits, AnchorNeeds(anchor, decision->fleet, i) + first,
			           column->per_least_allocatable + first, column->per_most_allocatable + first,
			           (double) demand->needs[i].amount, packing ? -1 : 1, count);
		}
		KeepTighter(bounds, merits, packing, demand->count, count);
	}
	ScoreShares(bounds, count, demand->count, packing);
	pfree(merits);
	return true;
}
