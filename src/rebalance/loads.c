/*
 * loads.c
 *	  How unevenly the hosts are used, and where an instance adds least to that.
 *
 * For one resource the unevenness is the sum of used^2 / capacity over the hosts, less the same of the whole
 * fleet, in units of the mean capacity.
 *
 * The hosts are the leaves of a binary tree, in which those with like loads are neighbours. An inner node is
 * an imagined host that is as good as the best below it in every respect. Its burden is thus a bound on
 * theirs, and a search passes over most of the fleet.
 */
#include "postgres.h"

#include <math.h>

#include "engine/fleet/pools.h"
#include "miscadmin.h"
#include "rebalance/loads.h"

#define ROOT 1

/* A search keeps at most one node for each level of the tree, and one more. */
#define MOST_LEVELS 33

/* Loads are quotients, so two that are equal can differ by a rounding error. */
#define ROUNDING 1e-9

/* How far another host's load may be below this one. A fleet that is little used can be uneven too. */
#define ToleratedGap(load) Min(0.025, (load) / 20)

/* One resource of a node. */
typedef struct Cell
{
	double load;
	double per_unit; /* the load of one unit */
	double room;
} Cell;

/* One resource of all the hosts that have it. */
typedef struct Total
{
	double used;
	double capacity;
	double weight; /* one over the mean capacity */
} Total;

struct Loads
{
	const Draft *draft;
	int width; /* the number of resources */
	Total totals[DRAFT_MAX_RESOURCES];
	double peak;
	double *used; /* by host and resource */

	/* The children of node n are 2n and 2n + 1. The leaves begin at leaf_count. */
	int leaf_count;
	int *leaves; /* by host */
	int *first;  /* by node: the first host below it by name */
	Cell *cells; /* by node and resource */
};

typedef struct Leaf
{
	uint64 order;
	int host;
} Leaf;

/* A node, with the least burden that a host below it can have. */
typedef struct Branch
{
	double burden;
	int node;
} Branch;

#define CellsOf(loads, node) (&(loads)->cells[(Size) (node) * (loads)->width])
#define UsedOn(loads, host) (&(loads)->used[(Size) (host) * (loads)->width])

static void
MeasureHost(Loads *loads, int host)
{
	const Draft *draft = loads->draft;
	const double *capacity = draft->hosts[host].capacity;
	double *used = UsedOn(loads, host);

	for (int i = 0; i < loads->width; i++)
	{
		used[i] = (double) HostUsed(draft->view->fleet, draft->hosts[host].slot, draft->resources[i]);
		if (capacity[i] <= 0)
			continue;
		loads->totals[i].used += used[i];
		loads->totals[i].capacity += capacity[i];
		loads->totals[i].weight++;
		loads->peak = Max(loads->peak, used[i] / capacity[i]);
	}
}

/* Interleaves the binary digits of the host's loads (Z-order). What it lacks counts as full. */
static uint64
OrderOf(const Loads *loads, int host)
{
	const double *capacity = loads->draft->hosts[host].capacity;
	int digits = Min(64 / Max(loads->width, 1), 8);
	uint32 steps[DRAFT_MAX_RESOURCES];
	uint64 order = 0;

	for (int i = 0; i < loads->width; i++)
	{
		double load = capacity[i] > 0 ? UsedOn(loads, host)[i] / capacity[i] : 1;

		steps[i] = (uint32) (Min(load, 1) * ((1 << digits) - 1));
	}
	while (digits-- > 0)
		for (int i = 0; i < loads->width; i++)
			order = order << 1 | (steps[i] >> digits & 1);
	return order;
}

/* Among hosts with equal loads, such as all the idle ones, the capacity decides the burden. */
static int
CompareLeaves(const void *left, const void *right, void *arg)
{
	const Loads *loads = arg;
	const Leaf *a = left;
	const Leaf *b = right;
	const DraftHost *hosts = loads->draft->hosts;

	if (a->order != b->order)
		return a->order > b->order ? 1 : -1;
	for (int i = 0; i < loads->width; i++)
		if (hosts[a->host].capacity[i] != hosts[b->host].capacity[i])
			return hosts[a->host].capacity[i] > hosts[b->host].capacity[i] ? 1 : -1;
	return a->host - b->host;
}

static void
FillLeaf(Loads *loads, int host)
{
	const DraftHost *measured = &loads->draft->hosts[host];
	const double *used = UsedOn(loads, host);
	Cell *cells = CellsOf(loads, loads->leaves[host]);

	for (int i = 0; i < loads->width; i++)
	{
		double capacity = measured->capacity[i];
		double below_peak = loads->peak * (1 + ROUNDING) * capacity - used[i];
		double room = measured->is_barred ? 0 : Min(measured->free[i], below_peak);

		cells[i] =
		    capacity > 0 ? (Cell){used[i] / capacity, 1 / capacity, room} : (Cell){INFINITY, INFINITY, 0};
	}
}

static void
FillInnerNode(Loads *loads, int node)
{
	const Cell *left = CellsOf(loads, 2 * node);
	const Cell *right = left + loads->width;
	const int *first = &loads->first[(Size) 2 * node];

	for (int i = 0; i < loads->width; i++)
		CellsOf(loads, node)[i] =
		    (Cell){Min(left[i].load, right[i].load), Min(left[i].per_unit, right[i].per_unit),
		           Max(left[i].room, right[i].room)};
	loads->first[node] = Min(first[0], first[1]);
}

static void
BuildTree(Loads *loads, Leaf *leaves)
{
	Size nodes = (Size) 2 * loads->leaf_count;

	loads->first = palloc(sizeof(int) * nodes);
	loads->cells = palloc_extended(sizeof(Cell) * nodes * loads->width, MCXT_ALLOC_HUGE);
	qsort_arg(leaves, loads->leaf_count, sizeof(Leaf), CompareLeaves, loads);
	for (int i = 0; i < loads->leaf_count; i++)
	{
		loads->leaves[leaves[i].host] = loads->leaf_count + i;
		loads->first[loads->leaf_count + i] = leaves[i].host;
		FillLeaf(loads, leaves[i].host);
	}
	for (int node = loads->leaf_count - 1; node >= ROOT; node--)
		FillInnerNode(loads, node);
}

Loads *
LoadsCreate(const Draft *draft)
{
	Loads *loads = palloc(sizeof(Loads));
	Leaf *leaves = palloc(sizeof(Leaf) * draft->host_count);

	*loads = (Loads){.draft = draft,
	                 .width = draft->resource_count,
	                 .used = palloc(sizeof(double) * draft->host_count * draft->resource_count),
	                 .leaves = palloc(sizeof(int) * draft->host_count)};
	for (int host = 0; host < draft->host_count; host++)
	{
		CHECK_FOR_INTERRUPTS();
		if (draft->hosts[host].is_closed)
			continue;
		MeasureHost(loads, host);
		leaves[loads->leaf_count++] = (Leaf){OrderOf(loads, host), host};
	}
	for (int i = 0; i < loads->width; i++)
		loads->totals[i].weight /= Max(loads->totals[i].capacity, 1);
	BuildTree(loads, leaves);
	pfree(leaves);
	return loads;
}

/* By how much used^2 / capacity rises when "amount", which may be negative, is added. */
static inline double
Rise(double load, double per_unit, double amount)
{
	return amount * (2 * load + amount * per_unit);
}

static double
RiseOfFleet(const Total *total, double amount)
{
	return Rise(total->used / total->capacity, 1 / total->capacity, amount);
}

double
LoadsChange(Loads *loads, int host, const double *size, int sign)
{
	const Cell *cells = CellsOf(loads, loads->leaves[host]);
	double rise = 0;

	for (int i = 0; i < loads->width; i++)
	{
		Total *total = &loads->totals[i];
		double amount = sign * size[i];

		if (isinf(cells[i].load))
			continue;
		rise += total->weight * (Rise(cells[i].load, cells[i].per_unit, amount) - RiseOfFleet(total, amount));
		total->used += amount;
		UsedOn(loads, host)[i] += amount;
	}
	FillLeaf(loads, host);
	for (int node = loads->leaves[host] / 2; node >= ROOT; node /= 2)
		FillInnerNode(loads, node);
	return rise;
}

double
LoadsExcess(const Loads *loads, int host)
{
	const Cell *cells = CellsOf(loads, loads->leaves[host]);
	double excess = -INFINITY;

	for (int i = 0; i < loads->width; i++)
		if (!isinf(cells[i].load))
			excess = fmax(excess, cells[i].load - loads->totals[i].used / loads->totals[i].capacity);
	return excess;
}

bool
LoadsHaveLighter(const Loads *loads, int host, double gaps)
{
	const Cell *cells = CellsOf(loads, loads->leaves[host]);

	for (int i = 0; i < loads->width; i++)
		if (!isinf(cells[i].load) && CellsOf(loads, ROOT)[i].room > 0 &&
		    CellsOf(loads, ROOT)[i].load < cells[i].load - gaps * ToleratedGap(cells[i].load))
			return true;
	return false;
}

double
LoadsRelief(const Loads *loads, int host, const double *size)
{
	const Cell *cells = CellsOf(loads, loads->leaves[host]);
	double relief = 0;

	for (int i = 0; i < loads->width; i++)
		if (!isinf(cells[i].load))
			relief -= loads->totals[i].weight * Rise(cells[i].load, cells[i].per_unit, -size[i]);
	return relief;
}

double
LoadsFloor(const Loads *loads, int host, const double *size)
{
	const Cell *cells = CellsOf(loads, loads->leaves[host]);
	double least = 0;

	for (int i = 0; i < loads->width; i++)
		if (!isinf(cells[i].load))
			least += loads->totals[i].weight * 2 * size[i] * ToleratedGap(cells[i].load);
	return least;
}

static inline Branch
BranchOf(const Loads *loads, int node, const double *size)
{
	const Cell *cells = CellsOf(loads, node);
	double burden = 0;

	for (int i = 0; i < loads->width; i++)
	{
		if (size[i] <= 0)
			continue;
		if (size[i] > cells[i].room)
			return (Branch){INFINITY, node};
		burden += loads->totals[i].weight * Rise(cells[i].load, cells[i].per_unit, size[i]);
	}
	return (Branch){burden, node};
}

double
LoadsBurdenOfSize(const Loads *loads, int host, const double *size)
{
	return BranchOf(loads, loads->leaves[host], size).burden;
}

/* The draft leaves out a resource that nothing uses. The next plan would see it, and might move back. */
static bool
TakesUnusedResource(const Draft *draft, const Mover *mover, const Resources *amounts)
{
	Fleet *fleet = draft->view->fleet;

	for (int i = 0; i < amounts->count; i++)
	{
		const char *name = ResourceName(amounts, i);
		bool is_known = ResourceAmount(amounts, i) == 0 || PoolsOfResource(fleet, name) ||
		                ResourcesGet(mover->placement->resources, name) > 0;

		for (int known = 0; known < draft->resource_count && !is_known; known++)
			is_known = strcmp(draft->resources[known]->name, name) == 0;
		if (!is_known)
			return true;
	}
	return false;
}

double
LoadsBurden(const Loads *loads, const Mover *mover, int host)
{
	if (!mover->request->overrides)
		return LoadsBurdenOfSize(loads, host, mover->size);

	const Draft *draft = loads->draft;
	const Resources *amounts = DecisionDemand(draft->decision, draft->hosts[host].slot)->resources;
	double size[DRAFT_MAX_RESOURCES];

	Assert(draft->judged == mover);
	if (TakesUnusedResource(draft, mover, amounts))
		return INFINITY;
	DraftMeasure(draft, amounts, size);

	double burden = LoadsBurdenOfSize(loads, host, size);

	/* An instance that changes its size shifts the fleet's load, from which the distances are taken. */
	for (int i = 0; i < loads->width; i++)
		if (loads->totals[i].capacity > 0)
			burden -= loads->totals[i].weight * RiseOfFleet(&loads->totals[i], size[i] - mover->size[i]);
	return burden;
}

double
LoadsGainOfSwap(const Loads *loads, const Mover *a, const Mover *b)
{
	const Cell *from = CellsOf(loads, loads->leaves[a->home]);
	const Cell *to = CellsOf(loads, loads->leaves[b->home]);
	double gain = 0;

	for (int i = 0; i < loads->width; i++)
	{
		double net = a->size[i] - b->size[i];

		if (net == 0)
			continue;
		if (isinf(from[i].load) || isinf(to[i].load) || fabs(net) > (net > 0 ? to : from)[i].room)
			return 0;
		gain -= loads->totals[i].weight *
		        (Rise(from[i].load, from[i].per_unit, -net) + Rise(to[i].load, to[i].per_unit, net));
	}
	return gain;
}

double
LoadsBoundBurden(const Loads *loads, const double *size)
{
	return BranchOf(loads, ROOT, size).burden;
}

static inline bool
IsBetter(const Loads *loads, Branch a, Branch b)
{
	return a.burden != b.burden ? a.burden < b.burden : loads->first[a.node] < loads->first[b.node];
}

int
LoadsLightestHost(const Loads *loads, const double *size, double limit)
{
	Branch stack[MOST_LEVELS];
	int depth = 0;

	/* No host comes before the root's first by name, so one that only equals the limit loses to it. */
	Branch best = {limit, ROOT};

	stack[depth++] = BranchOf(loads, ROOT, size);
	while (depth > 0)
	{
		Branch branch = stack[--depth];

		if (!IsBetter(loads, branch, best))
			continue;
		if (branch.node >= loads->leaf_count)
		{
			best = branch;
			continue;
		}

		Branch left = BranchOf(loads, 2 * branch.node, size);
		Branch right = BranchOf(loads, 2 * branch.node + 1, size);
		bool left_first = IsBetter(loads, left, right);

		stack[depth++] = left_first ? right : left;
		stack[depth++] = left_first ? left : right;
	}
	return best.burden < limit ? loads->first[best.node] : NOWHERE;
}
