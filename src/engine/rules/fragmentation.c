/*
 * fragmentation.c
 *	  The priority least-fragmentation: place work where it takes least from the work that will follow.
 *
 * This starts from fragmentation gradient descent (Weng et al., USENIX ATC 2023). A host is worth, to each
 * typical shape, the device capacity that the shape could use there, and a placement costs the worth that it
 * destroys. The paper looks one instance ahead: a shape that fits once can use every device with room for it.
 * That misses a host whose CPU or memory will run out first, so here it is half of the worth, and the other
 * half is what the shape would take if it came until the host was full. shapes.c weighs the shapes.
 */
#include "postgres.h"

#include "engine/rules/devices.h"
#include "engine/rules/fragmentation.h"
#include "engine/rules/shapes.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* Of hosts that lose about the same, the one with fewer free devices wins, which keeps large hosts whole. */
#define COST_OF_FREE_DEVICE (1.0 / 256)

/* Hosts in the same situation get the same score, so it is worked out for one of them. */
typedef struct Situation
{
	uint64 scored_for; /* the number of a Packer */
	const Demand *demand;
	double score;
} Situation;

typedef struct SituationColumn
{
	Derived derived;
	int host_set_count;
	Bitmap **host_sets;
	ByteMap *known;
	Situation **situations; /* by slot; NULL until asked for */
} SituationColumn;

/* What a host has for one portion. */
typedef struct Offer
{
	double usable;
	double filled; /* by as many portions as fit */
	double amount;
} Offer;

typedef struct Packer
{
	uint64 number;
	const Mix *mix;
	SituationColumn *column;

	/* The host being scored, by the numbers of the mix. */
	double *free;
	DevicePool **pools; /* NULL where no device supplies the resource */
	bool *in_host_set;
	Offer *offers;
	int demand_count; /* those that the host could serve before */
	const DeviceDemand **demands;
} Packer;

static void
SyncHostSets(Derived *derived, Fleet *fleet)
{
	SituationColumn *column = (SituationColumn *) derived;

	for (int i = 0; i < column->host_set_count; i++)
		DerivedSync(fleet, &column->host_sets[i]->derived);
}

static void
ForgetSituation(Derived *derived, Fleet *fleet, int slot)
{
	((SituationColumn *) derived)->situations[slot] = NULL;
}

static int
CompareAddresses(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(void *));
}

static Derived *
MakeSituationColumn(Fleet *fleet, const void *arg)
{
	static const DerivedKind kind = {.sync_inputs = SyncHostSets, .update_host = ForgetSituation};
	SituationColumn *column = memcpy(palloc(sizeof(SituationColumn)), arg, sizeof(SituationColumn));
	Size size = sizeof(Bitmap *) * column->host_set_count;

	column->derived.kind = &kind;
	column->host_sets = (Bitmap **) memcpy(palloc(size), (const void *) column->host_sets, size);
	column->known = ByteMapCreate(CurrentMemoryContext);
	column->situations = (Situation **) palloc0(sizeof(Situation *) * fleet->capacity);
	return &column->derived;
}

/* Columns are forgotten all at once, so their addresses can stand for them in a key. */
static SituationColumn *
SituationColumnGet(Fleet *fleet, const Mix *mix)
{
	SituationColumn wanted = {.host_sets = (Bitmap **) palloc(sizeof(Bitmap *) * mix->host_set_count)};
	StringInfo key = DerivedKeyStart('f');

	for (int i = 0; i < mix->host_set_count; i++)
		if (mix->host_sets[i])
			wanted.host_sets[wanted.host_set_count++] = mix->host_sets[i];
	qsort((void *) wanted.host_sets, wanted.host_set_count, sizeof(Bitmap *), CompareAddresses);
	appendBinaryStringInfo(key, (const char *) wanted.host_sets,
	                       (int) sizeof(Bitmap *) * wanted.host_set_count);
	return DerivedGet(fleet, key, true, MakeSituationColumn, &wanted);
}

static int
CompareEntries(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(TallyEntry));
}

/* All that a score depends on: what the host has, what is in use, and which shapes it may serve. */
static Situation *
SituationOf(SituationColumn *column, const Fleet *fleet, int slot)
{
	const Tally *tally = fleet->usage->tallies[slot];
	const void *equipment[] = {fleet->hosts[slot].allocatable, fleet->hosts[slot].devices};
	StringInfoData key;

	initStringInfo(&key);
	for (int i = 0; tally && i < tally->count; i++)
		if (tally->entries[i].key->kind == KEY_RESOURCE || tally->entries[i].key->kind == KEY_DEVICE)
			appendBinaryStringInfo(&key, (const char *) &tally->entries[i], sizeof(TallyEntry));
	qsort(key.data, key.len / sizeof(TallyEntry), sizeof(TallyEntry), CompareEntries);
	appendBinaryStringInfo(&key, (const char *) equipment, sizeof(equipment));
	for (int i = 0; i < column->host_set_count; i++)
		appendStringInfoChar(&key, BitIsSet(column->host_sets[i]->words, slot));

	ByteMapEntry *entry = ByteMapEnter(column->known, key.data, key.len);

	if (!entry->value)
		entry->value = MemoryContextAllocZero(GetMemoryChunkContext(column), sizeof(Situation));
	pfree(key.data);
	return entry->value;
}

static void
UpdateOffers(Packer *packer, int resource)
{
	const Mix *mix = packer->mix;

	for (int i = 0; i < mix->portion_count; i++)
		if (mix->portions[i].resource == resource)
		{
			const DevicePool *pool = packer->pools[resource];
			int64 amount = mix->portions[i].amount;
			int64 usable = PoolUsable(pool, amount);

			packer->offers[i] =
			    (Offer){(double) usable, usable > 0 ? (double) (PoolFits(pool, amount) * amount) : 0,
			            (double) amount};
		}
}

/* Twice the device capacity that the shape could use. */
static inline double
WorthTo(const Packer *packer, const DeviceDemand *demand)
{
	const Offer *offer = &packer->offers[demand->portion];
	const Requirement *requirements = packer->mix->requirements + demand->first_requirement;
	double filled = offer->filled;

	if (offer->usable == 0)
		return 0;
	for (int i = 0; i < demand->requirement_count; i++)
	{
		double free = packer->free[requirements[i].resource];

		if (free < requirements[i].amount)
			return 0;

		double allowed = free / requirements[i].amount * offer->amount;

		filled = Min(filled, allowed);
	}
	return offer->usable + filled;
}

static double
Worth(const Packer *packer)
{
	double worth = 0;

	for (int i = 0; i < packer->demand_count; i++)
		worth += packer->demands[i]->weight * WorthTo(packer, packer->demands[i]);
	return worth / 2;
}

/* Returns the host's worth as it is. */
static double
LoadHost(Packer *packer, const Fleet *fleet, int slot)
{
	const Mix *mix = packer->mix;
	double worth = 0;

	for (int i = 0; i < mix->resource_count; i++)
	{
		const Key *key = mix->resources[i].key;

		if (packer->pools[i] && PoolLoad(packer->pools[i], fleet, slot, key))
			packer->free[i] = (double) packer->pools[i]->free;
		else
			packer->free[i] = (double) HostFree(
			    fleet, slot, key, (int64) ResourcesGet(fleet->hosts[slot].allocatable, key->name));
		if (packer->pools[i])
			UpdateOffers(packer, i);
	}
	for (int i = 0; i < mix->host_set_count; i++)
		packer->in_host_set[i] = !mix->host_sets[i] || BitIsSet(mix->host_sets[i]->words, slot);

	packer->demand_count = 0;
	for (const DeviceDemand *demand = mix->demands; demand < mix->demands + mix->demand_count; demand++)
	{
		double part = packer->in_host_set[demand->host_set] ? WorthTo(packer, demand) : 0;

		if (part > 0)
		{
			packer->demands[packer->demand_count++] = demand;
			worth += demand->weight * part;
		}
	}
	return worth / 2;
}

static int
NumberInMix(const Mix *mix, const Need *need)
{
	for (int i = 0; i < mix->resource_count; i++)
		if (mix->resources[i].key == need->column->key)
			return i;
	return -1;
}

static bool
RepeatsEarlierDevice(const DevicePool *pool, int device)
{
	for (int i = 0; i < device; i++)
		if (pool->items[i].free == pool->items[device].free &&
		    pool->items[i].capacity == pool->items[device].capacity)
			return true;
	return false;
}

/* Takes the amount from the device that leaves the host worth most; of equals, from the fullest. */
static int
TakeShare(Packer *packer, int resource, int64 amount, double *worth)
{
	DevicePool *pool = packer->pools[resource];
	int best = -1;

	for (int i = 0; i < pool->count; i++)
	{
		if (pool->items[i].free < amount || RepeatsEarlierDevice(pool, i))
			continue;
		CHECK_FOR_INTERRUPTS();
		pool->items[i].free -= amount;
		UpdateOffers(packer, resource);
		pool->items[i].free += amount;

		double left = Worth(packer);

		if (best < 0 || left > *worth || (left == *worth && pool->items[i].free < pool->items[best].free))
		{
			best = i;
			*worth = left;
		}
	}
	if (best >= 0)
		pool->items[best].free -= amount;
	return best;
}

/*
 * The cost of an instance on the host, in devices. Notes the device that it shares for each need, if asked.
 */
static double
InstanceCost(Packer *packer, Decision *decision, int slot, int *devices)
{
	const Mix *mix = packer->mix;
	const Demand *demand = DecisionDemand(decision, slot);
	double before = LoadHost(packer, decision->fleet, slot);
	double after = -1;
	double free_devices = 0;
	int stale = -1; /* a resource whose offers are out of date */

	for (int i = 0; i < mix->resource_count; i++)
		free_devices += packer->pools[i] ? packer->free[i] / mix->resources[i].device_size : 0;
	for (int i = 0; i < demand->count; i++)
	{
		int resource = NumberInMix(mix, &demand->needs[i]);

		if (resource >= 0)
			packer->free[resource] -= (double) demand->needs[i].amount;
	}
	for (int i = 0; i < demand->count; i++)
	{
		int resource = NumberInMix(mix, &demand->needs[i]);
		int64 amount = demand->needs[i].amount;

		if (resource < 0 || !packer->pools[resource])
			continue;
		if (stale >= 0)
			UpdateOffers(packer, stale);
		stale = resource;
		after = -1;
		if (PoolShares(packer->pools[resource], amount))
		{
			int device = TakeShare(packer, resource, amount, &after);

			if (devices)
				devices[i] = device;
		}
		else
			PoolTakeWhole(packer->pools[resource], amount, NULL);
	}
	if (after < 0)
	{
		if (stale >= 0)
			UpdateOffers(packer, stale);
		after = Worth(packer);
	}
	return Max(before - after, 0) + COST_OF_FREE_DEVICE * free_devices;
}

static int
ChooseDevice(Decision *decision, int slot, int need)
{
	int devices[RESOURCES_MAX_COUNT];

	devices[need] = -1;
	InstanceCost(decision->device_chooser, decision, slot, devices);
	return devices[need];
}

void *
FragmentationPrepare(Decision *decision)
{
	static uint64 packers;
	const Mix *mix = MixCreate(decision->fleet, decision->request);

	if (!mix)
		return NULL;

	Packer *packer = palloc0(sizeof(Packer));

	packer->number = ++packers;
	packer->mix = mix;
	packer->column = SituationColumnGet(decision->fleet, mix);
	packer->free = palloc(sizeof(double) * mix->resource_count);
	packer->pools = (DevicePool **) palloc0(sizeof(DevicePool *) * mix->resource_count);
	for (int i = 0; i < mix->resource_count; i++)
		if (mix->resources[i].device_size > 0)
			packer->pools[i] = palloc(sizeof(DevicePool));
	packer->in_host_set = palloc(sizeof(bool) * mix->host_set_count);
	packer->offers = palloc(sizeof(Offer) * mix->portion_count);
	packer->demands = (const DeviceDemand **) palloc(sizeof(DeviceDemand *) * mix->demand_count);
	DecisionFollow(decision, &packer->column->derived);
	decision->choose_device = ChooseDevice;
	decision->device_chooser = packer;
	return packer;
}

double
FragmentationScore(Decision *decision, void *state, int slot)
{
	Packer *packer = state;
	SituationColumn *column = packer->column;
	const Demand *demand = DecisionDemand(decision, slot);

	if (decision->fleet->plain)
		return TOP_SCORE / (1 + InstanceCost(packer, decision, slot, NULL));
	if (!column->situations[slot])
		column->situations[slot] = SituationOf(column, decision->fleet, slot);

	Situation *situation = column->situations[slot];

	if (situation->scored_for != packer->number || situation->demand != demand)
		*situation =
		    (Situation){packer->number, demand, TOP_SCORE / (1 + InstanceCost(packer, decision, slot, NULL))};
	return situation->score;
}
