/*
 * landing.c
 *	  Choosing a host for one instance, and the instances that it ejects there.
 */
#include "postgres.h"

#include <math.h>

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "rebalance/relocation.h"

/* A large fleet is searched in stretches of so many hosts, each step beginning with another. */
#define STRETCH_HOSTS 1024

/* Ejections are worked out on so many of the hosts that lack least. */
#define EJECTION_HOSTS 12

/* Amounts do not show which devices are in the way, so up to so many more instances are ejected on trial. */
#define MOST_DEVICE_EJECTIONS 8

/* Above any cost that amounts can give. */
#define LAST_RESORT 1e9

typedef double (*Price)(Relocation *relocation, Mover *mover, int host);

/* The hosts that an instance might go to, cheapest first within each stretch. */
typedef struct Shortlist
{
	Relocation *relocation;
	Mover *mover;
	Price price; /* infinite for a host that will not do */
	uint64 *slots;
	int stretches_left;
	int stretch;
	binaryheap *heap; /* of places in the stretch */
	double prices[STRETCH_HOSTS];
} Shortlist;

typedef struct Ejection
{
	int host;
	double cost;
	List *movers;
} Ejection;

static int
ComparePrices(Datum left, Datum right, void *prices)
{
	double a = ((double *) prices)[DatumGetInt32(left)];
	double b = ((double *) prices)[DatumGetInt32(right)];

	return a != b ? (a < b) - (a > b) : DatumGetInt32(right) - DatumGetInt32(left);
}

#define StretchCount(draft) (((draft)->host_count + STRETCH_HOSTS - 1) / STRETCH_HOSTS)

static Shortlist *
ShortlistBegin(Relocation *relocation, Mover *mover, int depends, Price price)
{
	Decision *decision = TransitDecision(relocation, mover);
	Size bytes = sizeof(uint64) * FleetBlocks(decision->fleet);
	Shortlist *list = palloc(sizeof(Shortlist));

	list->relocation = relocation;
	list->mover = mover;
	list->price = price;
	list->slots = memcpy(palloc(bytes), decision->fleet->present, bytes);
	list->stretches_left = StretchCount(relocation->draft);
	list->stretch = (int) (relocation->step % list->stretches_left);
	list->heap = binaryheap_allocate(STRETCH_HOSTS, ComparePrices, list->prices);
	DecisionNarrow(decision, depends, list->slots);
	return list;
}

static void
PriceNextStretch(Shortlist *list)
{
	const Draft *draft = list->relocation->draft;

	list->stretch = (list->stretch + 1) % StretchCount(draft);
	list->stretches_left--;

	int first = list->stretch * STRETCH_HOSTS;
	int count = Min(STRETCH_HOSTS, draft->host_count - first);

	for (int i = 0; i < count; i++)
	{
		const DraftHost *host = &draft->hosts[first + i];

		if (host->is_closed || !BitIsSet(list->slots, host->slot))
			continue;
		list->prices[i] = list->price(list->relocation, list->mover, first + i);
		if (!isinf(list->prices[i]))
			binaryheap_add_unordered(list->heap, Int32GetDatum(i));
	}
	list->relocation->effort += 6 * count + (20 + 2 * draft->resource_count) * list->heap->bh_size;
	binaryheap_build(list->heap);
}

static int
ShortlistNext(Shortlist *list)
{
	CHECK_FOR_INTERRUPTS();
	while (binaryheap_empty(list->heap) && list->stretches_left > 0)
		PriceNextStretch(list);
	if (binaryheap_empty(list->heap))
		return NOWHERE;
	list->relocation->effort += 60;
	return list->stretch * STRETCH_HOSTS + DatumGetInt32(binaryheap_remove_first(list->heap));
}

static void
ShortlistEnd(Shortlist *list)
{
	binaryheap_free(list->heap);
	pfree(list->slots);
	pfree(list);
}

/*
 * Room is of most use where the resources are free in proportion. So this is the skew that the instance adds
 * between those that the host has and, among equals, the room that it leaves.
 */
static double
AddedSkew(Relocation *relocation, Mover *mover, int host)
{
	Draft *draft = relocation->draft;
	const DraftHost *target = &draft->hosts[host];
	double sums[2] = {0};
	double squares[2] = {0};
	int count = 0;

	if (!mover->request->overrides && !SizeFits(draft, mover->size, target->free))
		return INFINITY;
	for (int i = 0; i < draft->resource_count; i++)
		if (target->capacity[i] > 0)
		{
			double before = relocation->weights[i] * target->free[i];
			double after = before - relocation->weights[i] * mover->size[i];

			sums[0] += before;
			sums[1] += after;
			squares[0] += before * before;
			squares[1] += after * after;
			count++;
		}

	double skew = sqrt(Max(count * squares[1] - sums[1] * sums[1], 0)) -
	              sqrt(Max(count * squares[0] - sums[0] * sums[0], 0));
	bool harms = mover->must_leave && MoveWorsensSoftGroup(MoverDecision(draft, mover), target->slot);

	return skew + 0.02 * sums[1] + LAST_RESORT * (relocation->is_last_resort[host] + 2 * harms);
}

bool
LandInFreeRoom(Relocation *relocation, Mover *mover)
{
	Shortlist *list = ShortlistBegin(relocation, mover, ON_ANYTHING, AddedSkew);
	int host;

	do
		host = ShortlistNext(list);
	while (host != NOWHERE &&
	       !(TransitHasRoom(relocation, mover, host) && TransitAdmits(relocation, mover, host)));
	ShortlistEnd(list);
	if (host != NOWHERE)
		TransitShift(relocation, mover, host);
	return host != NOWHERE;
}

/* What the host lacks for the instance, blurred so that the search does not go round in circles. */
static double
Shortage(Relocation *relocation, Mover *mover, int host)
{
	const Draft *draft = relocation->draft;
	const DraftHost *target = &draft->hosts[host];
	double lack = 0.01;

	if (!SizeFits(draft, mover->size, target->capacity) || (host == mover->home && IsEvacuee(mover)))
		return INFINITY;
	for (int i = 0; i < draft->resource_count; i++)
		lack += relocation->weights[i] * Max(mover->size[i] - target->free[i], 0);
	return lack * (1 + 0.5 * pg_prng_double(&relocation->noise));
}

/* Whether ejecting others from the host could be enough. */
static bool
CouldMakeWay(Relocation *relocation, Mover *mover, int host)
{
	Draft *draft = relocation->draft;
	Decision *decision = MoverDecision(draft, mover);
	int slot = draft->hosts[host].slot;

	if (host == mover->home)
		return true;
	if (!TransitHasRoom(relocation, mover, host))
		return false;
	relocation->effort += 200;
	return DraftAllows(draft, mover, host) && GroupsAdmitDomains(decision, slot) &&
	       (mover->must_leave || !MoveWorsensSoftGroup(decision, slot));
}

static double
EjectionCost(const Relocation *relocation, const Mover *mover)
{
	return Difficulty(relocation, mover) + (mover->at == mover->home ? relocation->push_cost : 0);
}

static int
MovesToSpare(const Relocation *relocation)
{
	return DraftMovesLeft(relocation->draft) - relocation->waiting_at_home;
}

/* The instances on the host that may be ejected now. */
static List *
Ejectable(Relocation *relocation, int host)
{
	Draft *draft = relocation->draft;
	const DraftHost *target = &draft->hosts[host];
	List *movers = NIL;

	if (MovesToSpare(relocation) > 0)
	{
		relocation->effort += target->knows_residents ? 0 : 2000 * target->instances;
		foreach_ptr (Mover, mover, DraftResidents(draft, host))
			if (mover->at == host && !IsEvacuee(mover) && MoverMayMove(draft, mover) &&
			    !(mover->transit && mover->transit->stays_until > relocation->step))
				movers = lappend(movers, mover);
	}
	foreach_ptr (Mover, mover, target->arrivals)
		if (TransitMayLift(relocation, mover) && mover->transit->stays_until <= relocation->step)
			movers = lappend(movers, mover);
	relocation->effort += 200 + 10 * list_length(movers);
	return movers;
}

/* The state of working out one ejection. */
typedef struct Clearing
{
	Relocation *relocation;
	List *others;  /* that can still be ejected */
	double *costs; /* of those */
	int moves_left;
	double free[DRAFT_MAX_RESOURCES];
	Ejection *ejection;
} Clearing;

static void
Count(Clearing *clearing, const Mover *mover, int sign)
{
	for (int i = 0; i < clearing->relocation->draft->resource_count; i++)
		clearing->free[i] += sign * mover->size[i];
	clearing->moves_left -= mover->at == mover->home ? sign : 0;
	clearing->ejection->cost += sign * EjectionCost(clearing->relocation, mover);
}

/*
 * Ejects the instance that does most for its cost: as a member of the group if there is one, and otherwise
 * towards room of that size.
 */
static bool
EjectOne(Clearing *clearing, const Key *group, const double *size)
{
	Relocation *relocation = clearing->relocation;
	int short_of[DRAFT_MAX_RESOURCES];
	int short_count = 0;
	int best = -1;
	double best_worth = 0;

	for (int i = 0; !group && i < relocation->draft->resource_count; i++)
		if (size[i] > clearing->free[i] && size[i] > 0)
			short_of[short_count++] = i;
	foreach_ptr (Mover, other, clearing->others)
	{
		int place = foreach_current_index(other);
		double gain = group && MoverIsIn(other, group);

		for (const int *i = short_of; i < short_of + short_count; i++)
			gain += relocation->weights[*i] * Min(other->size[*i], size[*i] - clearing->free[*i]);
		if (gain > best_worth * clearing->costs[place] && (clearing->moves_left > 0 || other->arrival))
		{
			best = place;
			best_worth = gain / clearing->costs[place];
		}
	}
	relocation->effort += 50 + (int64) (4 + short_count) * list_length(clearing->others);
	if (best < 0)
		return false;
	clearing->ejection->movers = lappend(clearing->ejection->movers, list_nth(clearing->others, best));
	Count(clearing, list_nth(clearing->others, best), 1);
	clearing->costs[best] = clearing->costs[list_length(clearing->others) - 1];
	lfirst(list_nth_cell(clearing->others, best)) = llast(clearing->others);
	clearing->others = list_delete_last(clearing->others);
	return true;
}

/* Ejects the members of the instance's groups that the host would have too many of. */
static bool
EjectPeers(Clearing *clearing, const Mover *mover)
{
	const Draft *draft = clearing->relocation->draft;
	Fleet *fleet = draft->view->fleet;
	int host = clearing->ejection->host;

	foreach_ptr (PlacementGroup, group, mover->request->groups)
	{
		if (!GroupLimitsEachHost(group))
			continue;

		/* While it is judged, the fleet has the instance at its home. */
		const Key *key = FleetKey(fleet, KEY_GROUP, group->name);
		int64 members = HostUsed(fleet, draft->hosts[host].slot, key) + (host != mover->home);

		foreach_ptr (Mover, ejected, clearing->ejection->movers)
			members -= MoverIsIn(ejected, key);
		for (; members > group->max_per_domain; members--)
			if (!EjectOne(clearing, key, NULL))
				return false;
	}
	return true;
}

/* A cheap set of instances whose going makes room. Returns NULL if there is none that costs less than
 * "limit". */
static Ejection *
PlanEjection(Relocation *relocation, const Mover *mover, int host, double limit)
{
	const Draft *draft = relocation->draft;
	Clearing clearing = {.relocation = relocation,
	                     .others = Ejectable(relocation, host),
	                     .moves_left = MovesToSpare(relocation),
	                     .ejection = palloc0(sizeof(Ejection))};
	Ejection *ejection = clearing.ejection;

	ejection->host = host;
	memcpy(clearing.free, draft->hosts[host].free, sizeof(double) * draft->resource_count);
	clearing.costs = palloc(sizeof(double) * list_length(clearing.others));
	foreach_ptr (Mover, other, clearing.others)
		clearing.costs[foreach_current_index(other)] = EjectionCost(relocation, other);
	relocation->effort += (int64) draft->resource_count * list_length(clearing.others);
	if (!EjectPeers(&clearing, mover))
		return NULL;

	int peers = list_length(ejection->movers);

	while (!SizeFits(draft, mover->size, clearing.free))
	{
		CHECK_FOR_INTERRUPTS();
		if (ejection->cost > limit || !EjectOne(&clearing, NULL, mover->size))
			return NULL;
	}

	/* The later ones may have made an earlier one needless. */
	for (int i = list_length(ejection->movers) - 2; i >= peers; i--)
	{
		Count(&clearing, list_nth(ejection->movers, i), -1);
		if (SizeFits(draft, mover->size, clearing.free))
			ejection->movers = list_delete_nth_cell(ejection->movers, i);
		else
			Count(&clearing, list_nth(ejection->movers, i), 1);
	}
	return ejection;
}

static Mover *
CheapestOnDevices(Relocation *relocation, int host)
{
	Mover *cheapest = NULL;
	double least = INFINITY;

	foreach_ptr (Mover, other, Ejectable(relocation, host))
	{
		double cost = EjectionCost(relocation, other) * (1 + pg_prng_double(&relocation->noise));

		if ((other->arrival ? other->arrival : other->placement)->devices && cost < least)
		{
			cheapest = other;
			least = cost;
		}
	}
	return cheapest;
}

static bool
Land(Relocation *relocation, Mover *mover, int host)
{
	if (host == mover->home)
		return TransitReturn(relocation, mover);
	if (!TransitHasRoom(relocation, mover, host) || !TransitAdmits(relocation, mover, host))
		return false;
	TransitShift(relocation, mover, host);
	return true;
}

static bool
TryEjection(Relocation *relocation, Mover *mover, Ejection *ejection)
{
	int mark = DraftMark(relocation->draft);

	foreach_ptr (Mover, other, ejection->movers)
		TransitShift(relocation, other, NOWHERE);
	for (int more = 0; !Land(relocation, mover, ejection->host); more++)
	{
		Mover *other = mover->placement->devices && more < MOST_DEVICE_EJECTIONS
		                   ? CheapestOnDevices(relocation, ejection->host)
		                   : NULL;

		if (!other)
		{
			TransitUndo(relocation, mark);
			return false;
		}
		TransitShift(relocation, other, NOWHERE);
		ejection->movers = lappend(ejection->movers, other);
	}
	return true;
}

static int
CompareEjections(const ListCell *left, const ListCell *right)
{
	const Ejection *a = lfirst(left);
	const Ejection *b = lfirst(right);

	return a->cost != b->cost ? (a->cost > b->cost) - (a->cost < b->cost) : a->host - b->host;
}

bool
LandByEjecting(Relocation *relocation, Mover *mover, List **ejected)
{
	Shortlist *list = ShortlistBegin(relocation, mover, ON_HOST | ON_SERVICE, Shortage);
	List *ejections = NIL;
	double least = INFINITY;

	for (int host, tried = 0; tried < EJECTION_HOSTS && (host = ShortlistNext(list)) != NOWHERE;)
	{
		if (!CouldMakeWay(relocation, mover, host))
			continue;

		Ejection *ejection = PlanEjection(relocation, mover, host, 2 * least);

		/* With no amount and no peer in the way, something else has refused the instance. */
		if (ejection && !ejection->movers && !mover->placement->devices)
			continue;
		tried++;
		if (!ejection)
			continue;
		if (!ejection->movers)
			ejection->cost = Difficulty(relocation, mover) * (0.5 + pg_prng_double(&relocation->noise));
		ejections = lappend(ejections, ejection);
		least = Min(least, ejection->cost);
	}
	list_sort(ejections, CompareEjections);
	foreach_ptr (Ejection, ejection, ejections)
		if (TryEjection(relocation, mover, ejection))
		{
			*ejected = ejection->movers;
			return true;
		}
	return false;
}

bool
HasSomewhereToLand(Relocation *relocation, Mover *mover)
{
	Shortlist *list = ShortlistBegin(relocation, mover, ON_HOST | ON_SERVICE, Shortage);
	int host;

	do
		host = ShortlistNext(list);
	while (host != NOWHERE && !CouldMakeWay(relocation, mover, host));
	return host != NOWHERE;
}
