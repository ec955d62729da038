/*
 * sites.c
 *	  The hosts on which evictions could make room for one instance, from the most promising down.
 *
 * This is a tournament. Each host enters with a rough bound on the harm, which is made tighter only when it
 * wins. So the work on most hosts is never looked at.
 */
#include "postgres.h"

#include <math.h>

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "strategy/asker.h"
#include "strategy/sites.h"

/* What a host's bound has been worked out from. */
typedef enum Stage
{
	STAGE_NOTHING,
	STAGE_WEAKEST, /* its weakest prey */
	STAGE_PREY,    /* all its prey, as if each instance could go alone */
	STAGE_UNITS,
	STAGE_HOPELESS
} Stage;

typedef struct Site
{
	Harm bound;
	const Lodging *lodging; /* NULL if nothing runs there */
	Stage stage;
	bool lacks_room;
} Site;

/* The last amount that was looked up for one of a shortage's resources. Neighbours are mostly alike. */
typedef struct Lookup
{
	const Resources *map;
	const char *resource;
	double amount;
} Lookup;

struct Sites
{
	Asker *asker;
	Decision *decision;
	const Harm *floor;
	int32 least_depth; /* of any prey's rank */
	uint64 *hosts;
	Site *by_slot;
	binaryheap *heap; /* of slots */
	Lookup lookups[MOST_SHORT];
};

static double
Look(Lookup *last, const Resources *map, const char *resource)
{
	if (last->map != map || last->resource != resource)
		*last = (Lookup){map, resource, (double) ResourcesGet(map, resource)};
	return last->amount;
}

/* What is free of a need, to which each eviction adds no more than it held. */
static double
FreeFor(const Fleet *fleet, int slot, const Need *need)
{
	const ResourceColumn *column = need->column;

	/* An instance that leaves a device also frees the part of it that nobody could use. */
	if (fleet->hosts[slot].devices)
		return Max(column->free[slot],
		           column->allocatable[slot] - (double) HostUsed(fleet, slot, column->key));
	return column->free[slot];
}

Shortage
SitesShortage(Sites *sites, int slot)
{
	const Fleet *fleet = sites->decision->fleet;
	const Demand *demand = DecisionDemand(sites->decision, slot);
	Shortage shortage = {0};

	for (const Need *need = demand->needs; need < demand->needs + demand->count; need++)
		ShortageAdd(&shortage, need->column->key->name, (double) need->amount, FreeFor(fleet, slot, need));
	return shortage;
}

/* No more instances than this would fit the host without any of its prey. */
static double
MostOn(Sites *sites, int slot)
{
	const Demand *demand = DecisionDemand(sites->decision, slot);
	const Lodging *lodging = sites->by_slot[slot].lodging;
	double most = PG_INT32_MAX;

	for (int r = 0; r < Min(demand->count, MOST_SHORT) && most > 0; r++)
	{
		const Need *need = &demand->needs[r];
		double room = FreeFor(sites->decision->fleet, slot, need);

		for (int i = 0; lodging && i < lodging->count; i++)
			if (LodgerIsPrey(sites->asker, &lodging->lodgers[i]))
				room += Look(&sites->lookups[r], lodging->lodgers[i].resources, need->column->key->name);
		most = Min(most, floor(room * (1 + ROUNDING) / (double) need->amount));
	}
	return most;
}

bool
SitesFallShort(Sites *sites, int32 instances)
{
	double missing = instances;

	DecisionSync(sites->decision);
	for (int block = 0; missing > 0 && block < FleetBlocks(sites->decision->fleet); block++)
		foreach_bit (bit, sites->hosts[block])
			missing -= MostOn(sites, block * BLOCK_HOSTS + bit);
	return missing > 0;
}

Target *
TargetsOf(const List *units, const Shortage *shortage, const char *host)
{
	Target *targets = palloc0(sizeof(Target) * list_length(units));
	Target *target = targets;
	Lookup lookups[MOST_SHORT] = {0};

	foreach_ptr (Unit, unit, units)
	{
		target->unit = unit;
		target->harm = HarmOfUnit(unit);
		foreach_ptr (Instance, instance, unit->instances)
			if (!host || strcmp(instance->lodging->host, host) == 0)
				for (int r = 0; r < shortage->count; r++)
					target->frees[r] += Look(&lookups[r], instance->resources, shortage->resources[r]);
		target++;
	}
	return targets;
}

static bool
BoundByWeakest(Sites *sites, const Lodging *lodging, const Shortage *shortage, Harm *bound)
{
	int at = lodging->count - 1;
	int64 instances = 1;

	while (at >= 0 && !LodgerIsPrey(sites->asker, &lodging->lodgers[at]))
		at--;
	if (at < 0)
		return false;
	for (int r = 0; r < shortage->count; r++)
	{
		double largest = Look(&sites->lookups[r], lodging->largest, shortage->resources[r]);

		if (largest * (at + 1) < shortage->amounts[r])
			return false;
		if (largest * (double) instances < shortage->amounts[r])
			instances = (int64) ceil(shortage->amounts[r] / largest);
	}

	/* No set of so many is weaker than the weakest so many. */
	const Piece *piece = &lodging->lodgers[at].piece;
	int64 priorities = piece->priority;

	for (int64 counted = 1; counted < instances;)
	{
		if (--at < 0)
			return false;
		if (!LodgerIsPrey(sites->asker, &lodging->lodgers[at]))
			continue;
		piece = &lodging->lodgers[at].piece;
		priorities += piece->priority;
		counted++;
	}
	*bound = (Harm){.top = {sites->least_depth, piece->priority},
	                .instances = instances,
	                .priorities = priorities,
	                .senior = {lodging->spares > 0, piece->since, piece->id}};
	return true;
}

static int
CompareTargets(const void *a, const void *b)
{
	return HarmCompareStandings(&((const Target *) a)->harm, &((const Target *) b)->harm);
}

static bool
BoundByPrey(Sites *sites, const Lodging *lodging, const Shortage *shortage, Harm *bound)
{
	Target *targets = palloc(sizeof(Target) * lodging->count);
	int count = 0;

	for (int at = lodging->count - 1; at >= 0; at--)
	{
		const Lodger *lodger = &lodging->lodgers[at];
		const Piece *piece = &lodger->piece;

		if (!LodgerIsPrey(sites->asker, lodger))
			continue;
		targets[count].harm = (Harm){.top = CoverRank(sites->asker->cover, lodger->pile, piece),
		                             .instances = 1,
		                             .priorities = piece->priority,
		                             .senior = {lodger->may_be_spare, piece->since, piece->id}};
		for (int r = 0; r < shortage->count; r++)
			targets[count].frees[r] = Look(&sites->lookups[r], lodger->resources, shortage->resources[r]);
		count++;
	}
	qsort(targets, count, sizeof(Target), CompareTargets);

	bool is_possible = HarmBound(targets, count, shortage, bound);

	pfree(targets);
	return is_possible;
}

static bool
BoundByUnits(Sites *sites, int slot, const Shortage *shortage, Harm *bound)
{
	List *units = UnitsOnHost(sites->asker, slot);
	Target *targets = TargetsOf(units, shortage, sites->by_slot[slot].lodging->host);
	bool is_possible = HarmBound(targets, list_length(units), shortage, bound);

	pfree(targets);
	list_free(units);
	return is_possible;
}

/* Takes the host's bound to the next stage. Returns false if no plan can use the host. */
static bool
Refine(Sites *sites, int slot)
{
	Site *site = &sites->by_slot[slot];
	Shortage shortage = SitesShortage(sites, slot);
	bool is_possible = true;

	site->stage++;
	site->lacks_room = shortage.count > 0;
	if (site->stage == STAGE_UNITS &&
	    DecisionRefuserWithin(DecisionWhenEmpty(sites->decision), ON_MONOTONE, slot, &(Verdict){0}))
		is_possible = false;
	else if (sites->floor && !site->lacks_room)
		site->bound = *sites->floor;
	else if (!site->lodging)
		is_possible = false;
	else if (site->stage == STAGE_WEAKEST)
		is_possible = BoundByWeakest(sites, site->lodging, &shortage, &site->bound);
	else if (site->stage == STAGE_PREY)
		is_possible = BoundByPrey(sites, site->lodging, &shortage, &site->bound);
	else
		is_possible = BoundByUnits(sites, slot, &shortage, &site->bound);

	if (!is_possible)
		site->stage = STAGE_HOPELESS;
	else if (sites->floor && HarmCompare(&site->bound, sites->floor) < 0)
		site->bound = *sites->floor;
	return is_possible;
}

/* The heap has its greatest on top. Of equal bounds, that of a host with room is the likelier to be reached.
 */
static int
ComparePromise(Datum left, Datum right, void *arg)
{
	const Sites *sites = arg;
	const Site *a = &sites->by_slot[DatumGetInt32(left)];
	const Site *b = &sites->by_slot[DatumGetInt32(right)];
	const int32 *ranks = sites->decision->fleet->ranks;
	int order = HarmCompare(&b->bound, &a->bound);

	if (order == 0)
		order = b->lacks_room - a->lacks_room;
	return order != 0 ? order : ranks[DatumGetInt32(right)] - ranks[DatumGetInt32(left)];
}

static int32
LeastDepthOfPrey(const Asker *asker)
{
	int32 least = PG_INT32_MAX;

	foreach_ptr (Pile, pile, asker->residents->piles)
		if (asker->prospects[pile->number].first_prey)
			least = Min(least, CoverRank(asker->cover, pile, &pile->pieces[pile->count - 1]).depth);
	return least;
}

Sites *
SitesBegin(Asker *asker, Decision *decision, const uint64 *allowed, const Harm *floor)
{
	Fleet *fleet = decision->fleet;
	Sites *sites = palloc(sizeof(Sites));
	Size size = sizeof(uint64) * FleetBlocks(fleet);

	*sites = (Sites){.asker = asker,
	                 .decision = decision,
	                 .floor = floor,
	                 .least_depth = LeastDepthOfPrey(asker),
	                 .hosts = memcpy(palloc(size), allowed ? allowed : fleet->present, size),
	                 .by_slot = palloc0(sizeof(Site) * fleet->slots),
	                 .heap = binaryheap_allocate(fleet->slots, ComparePromise, sites)};
	FleetRank(fleet);
	DecisionNarrow(decision, ON_HOST | ON_SERVICE, sites->hosts);
	foreach_ptr (Lodging, lodging, asker->residents->lodgings)
	{
		int slot = LodgingSlot(lodging, fleet);

		if (slot != NO_SLOT)
			sites->by_slot[slot].lodging = lodging;
	}
	return sites;
}

void
SitesTouch(Sites *sites, int slot)
{
	sites->by_slot[slot].stage = STAGE_NOTHING;
}

/* A pass over every host would otherwise spend most of its time waiting for memory. */
#define HOSTS_AHEAD 8
#define LODGERS_AHEAD 4

static inline void
PrefetchWeakest(const Sites *sites, int slot)
{
	const Lodging *lodging = slot < sites->decision->fleet->slots ? sites->by_slot[slot].lodging : NULL;

	for (int i = 1; lodging && i <= Min(lodging->count, LODGERS_AHEAD); i++)
		__builtin_prefetch(&lodging->lodgers[lodging->count - i]);
}

void
SitesRewind(Sites *sites)
{
	DecisionSync(sites->decision);
	binaryheap_reset(sites->heap);
	for (int block = 0; block < FleetBlocks(sites->decision->fleet); block++)
		foreach_bit (bit, sites->hosts[block])
		{
			int slot = block * BLOCK_HOSTS + bit;
			Stage stage = sites->by_slot[slot].stage;

			PrefetchWeakest(sites, slot + HOSTS_AHEAD);
			if (stage == STAGE_NOTHING ? Refine(sites, slot) : stage != STAGE_HOPELESS)
				binaryheap_add_unordered(sites->heap, Int32GetDatum(slot));
		}
	binaryheap_build(sites->heap);
}

int
SitesNext(Sites *sites, const Harm *most, Harm *bound)
{
	DecisionSync(sites->decision);
	while (!binaryheap_empty(sites->heap))
	{
		int slot = DatumGetInt32(binaryheap_first(sites->heap));
		const Site *site = &sites->by_slot[slot];

		CHECK_FOR_INTERRUPTS();
		if (most && HarmCompare(&site->bound, most) > 0)
			break;
		if (site->stage == STAGE_UNITS)
		{
			*bound = site->bound;
			return DatumGetInt32(binaryheap_remove_first(sites->heap));
		}
		if (Refine(sites, slot))
			binaryheap_replace_first(sites->heap, Int32GetDatum(slot));
		else
			(void) binaryheap_remove_first(sites->heap);
	}
	return NO_SLOT;
}
