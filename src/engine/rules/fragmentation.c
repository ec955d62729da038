/*
 * fragmentation.c
 *	  The priority least-fragmentation: place work where it takes least from the work that will follow.
 *
 * This starts from fragmentation gradient descent (Weng et al., USENIX ATC 2023). A host is worth, to each
 * typical shape, the device capacity that the shape could use there, and a placement costs the worth that it
 * destroys. The paper looks one instance ahead: a shape that fits once can use every device with room for it.
 * That misses a host whose CPU or memory will run out first, so here it is half of the worth, and the other
 * half is what the shape would take if it came until the host was full. shapes.c weighs the shapes.
 *
 * A score takes a pass over the shapes, so hosts are ranked by a bound (tangent.c), and only those whose
 * bound wins are scored.
 */
#include "postgres.h"

#include "engine/rules/devices.h"
#include "engine/rules/fragmentation.h"
#include "engine/rules/shapes.h"
#include "engine/rules/tangent.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* Of hosts that lose about the same, the one with fewer free devices wins, which keeps large hosts whole. */
#define COST_OF_FREE_DEVICE (1.0 / 256)

/* What the situations and their tangents may take of the memory for columns. */
#define BYTES_PER_HOST 2048

/* A tangent is closest for the request that it was drawn for, so there is one for up to 0.5, 1, 2 and more
 * devices. */
#define SIZES 4

/* Far above the relative rounding error of a few operations. */
#define ROUNDING 1e-12

/*
 * Hosts in the same situation get the same score, so it is worked out for one of them. Hosts that have so
 * much of everything else that only their devices count are in the same situation if those are.
 */
typedef struct Situation
{
	uint64 judged_for;          /* the number of a Packer */
	struct Situation *stand_in; /* for its request: this one, or "of_devices" */
	uint64 scored_for;
	const Demand *demand;
	double score;
	bool is_bound;                      /* the score may be lower */
	Tangent *tangents[SIZES];           /* each is NULL until it is drawn */
	struct Situation *of_devices;       /* NULL if this is such a situation itself */
	double free[FLEXIBLE_ARRAY_MEMBER]; /* by resource */
} Situation;

typedef struct SituationColumn
{
	Derived derived;
	int host_set_count;
	Bitmap **host_sets;
	int resource_count;
	Drift *drift;
	uint64 drifted_to; /* the number of the Packer whose mix the drift has followed last */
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
	int64 *amounts;    /* of the request, by resource */
	int size;          /* which of the tangents is for it */
	double *appetites; /* by resource: the most that any shape needs of it to fill a device */

	/* The host being scored, by the numbers of the mix. */
	double *free;
	DeviceSet **sets; /* NULL where no device supplies the resource */
	bool *in_host_set;
	Offer *offers;
	int demand_count; /* those that the host could serve before */
	const DeviceDemand **demands;
	Gradient gradient;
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
	column->drift = DriftCreate(column->resource_count);
	column->known = ByteMapCreate(CurrentMemoryContext);
	column->situations = (Situation **) palloc0(sizeof(Situation *) * fleet->capacity);
	return &column->derived;
}

/* Columns are forgotten all at once, so their addresses can stand for them in a key. */
static SituationColumn *
SituationColumnGet(Fleet *fleet, const Mix *mix)
{
	SituationColumn wanted = {.host_sets = (Bitmap **) palloc(sizeof(Bitmap *) * mix->host_set_count),
	                          .resource_count = mix->resource_count};
	StringInfo key = DerivedKeyStart('f');

	/* A tangent knows the resources by their numbers in the mix. */
	for (int i = 0; i < mix->resource_count; i++)
	{
		DerivedKeyAdd(key, mix->resources[i].key->name);
		appendStringInfoChar(key, mix->resources[i].device_size > 0 ? 'd' : 'r');
	}
	DerivedKeyAdd(key, "");
	for (int i = 0; i < mix->host_set_count; i++)
		if (mix->host_sets[i])
			wanted.host_sets[wanted.host_set_count++] = mix->host_sets[i];
	qsort((void *) wanted.host_sets, wanted.host_set_count, sizeof(Bitmap *), CompareAddresses);
	appendBinaryStringInfo(key, (const char *) wanted.host_sets,
	                       (int) sizeof(Bitmap *) * wanted.host_set_count);
	DerivedAllow(fleet, BYTES_PER_HOST);
	return DerivedGet(fleet, key, true, MakeSituationColumn, &wanted);
}

static void
UpdateOffers(Packer *packer, int resource)
{
	const Mix *mix = packer->mix;

	for (int i = 0; i < mix->portion_count; i++)
		if (mix->portions[i].resource == resource)
		{
			const DeviceSet *set = packer->sets[resource];
			int64 amount = mix->portions[i].amount;
			int64 usable = DeviceSetUsable(set, amount);

			packer->offers[i] =
			    (Offer){(double) usable, usable > 0 ? (double) (DeviceSetFits(set, amount) * amount) : 0,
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

static void
LoadAmounts(Packer *packer, const Fleet *fleet, int slot)
{
	for (int i = 0; i < packer->mix->resource_count; i++)
	{
		const Key *key = packer->mix->resources[i].key;

		if (packer->sets[i] && DeviceSetLoad(packer->sets[i], fleet, slot, key))
			packer->free[i] = (double) packer->sets[i]->free;
		else
			packer->free[i] = (double) HostFree(
			    fleet, slot, key, (int64) ResourcesGet(fleet->hosts[slot].allocatable, key->name));
	}
}

/* Returns the host's worth as it is. */
static double
LoadHost(Packer *packer, const Fleet *fleet, int slot)
{
	const Mix *mix = packer->mix;
	double worth = 0;

	LoadAmounts(packer, fleet, slot);
	for (int i = 0; i < mix->resource_count; i++)
		if (packer->sets[i])
			UpdateOffers(packer, i);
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

/* Notes what would hold each shape back after the request, on the host that has been loaded. */
static void
FindGradient(Packer *packer, double worth, bool only_devices)
{
	const Mix *mix = packer->mix;
	Gradient *gradient = &packer->gradient;
	double supposed = 0;

	memset(gradient->free, 0, sizeof(double) * mix->resource_count);
	memset(gradient->usable, 0, sizeof(double) * mix->portion_count);
	memset(gradient->filled, 0, sizeof(double) * mix->portion_count);
	for (int i = 0; i < packer->demand_count; i++)
	{
		const DeviceDemand *demand = packer->demands[i];
		const Offer *offer = &packer->offers[demand->portion];
		const Requirement *requirements = mix->requirements + demand->first_requirement;
		const Requirement *scarcest = NULL;
		int own = mix->portions[demand->portion].resource;
		double fits = (offer->filled - (double) packer->amounts[own]) / offer->amount;
		double weight = demand->weight / 2;

		for (const Requirement *needed = requirements; needed < requirements + demand->requirement_count;
		     needed++)
		{
			double left = packer->free[needed->resource] - (double) packer->amounts[needed->resource];

			if (!only_devices && !packer->sets[needed->resource] && left >= 0 && left < fits * needed->amount)
			{
				scarcest = needed;
				fits = left / needed->amount;
			}
		}

		double slope = scarcest ? weight * offer->amount / scarcest->amount : 0;

		gradient->usable[demand->portion] += weight;
		if (scarcest)
			gradient->free[scarcest->resource] += slope;
		else
			gradient->filled[demand->portion] += weight;
		supposed += weight * offer->usable +
		            (scarcest ? slope * packer->free[scarcest->resource] : weight * offer->filled);
	}
	gradient->worth = supposed;
	gradient->excess = supposed - worth;
}

/* Several decisions may be open at once, each with weights of its own. */
static const Drift *
DriftOf(const Packer *packer)
{
	SituationColumn *column = packer->column;

	if (column->drifted_to != packer->number)
	{
		column->drifted_to = 0;
		DriftFollow(column->drift, packer->mix);
		column->drifted_to = packer->number;
	}
	return column->drift;
}

/* For the host that has been loaded, and is worth that much. */
static void
DrawTangent(Packer *packer, Situation *situation, double worth)
{
	FindGradient(packer, worth, !situation->of_devices);
	situation->tangents[packer->size] = TangentDraw(situation->tangents[packer->size], DriftOf(packer),
	                                                packer->mix, packer->sets, &packer->gradient);
}

static inline double
FreeDevices(const Packer *packer, const double *free)
{
	double devices = 0;

	for (int i = 0; i < packer->mix->resource_count; i++)
		if (packer->sets[i])
			devices += free[i] / packer->mix->resources[i].device_size;
	return devices;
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
RepeatsEarlierDevice(const DeviceSet *set, int device)
{
	for (int i = 0; i < device; i++)
		if (set->items[i].free == set->items[device].free &&
		    set->items[i].capacity == set->items[device].capacity)
			return true;
	return false;
}

/* Takes the amount from the device that leaves the host worth most; of equals, from the fullest. */
static int
TakeShare(Packer *packer, int resource, int64 amount, double *worth)
{
	DeviceSet *set = packer->sets[resource];
	int best = -1;

	for (int i = 0; i < set->count; i++)
	{
		if (set->items[i].free < amount || RepeatsEarlierDevice(set, i))
			continue;
		CHECK_FOR_INTERRUPTS();
		set->items[i].free -= amount;
		UpdateOffers(packer, resource);
		set->items[i].free += amount;

		double left = Worth(packer);

		if (best < 0 || left > *worth || (left == *worth && set->items[i].free < set->items[best].free))
		{
			best = i;
			*worth = left;
		}
	}
	if (best >= 0)
		set->items[best].free -= amount;
	return best;
}

/*
 * The cost of an instance, in devices, on the host that has been loaded and was worth "before". Notes the
 * device that it shares for each need, if asked.
 */
static double
InstanceCost(Packer *packer, const Demand *demand, double before, int *devices)
{
	const Mix *mix = packer->mix;
	double after = -1;
	double for_free_devices = COST_OF_FREE_DEVICE * FreeDevices(packer, packer->free);
	int stale = -1; /* a resource whose offers are out of date */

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

		if (resource < 0 || !packer->sets[resource])
			continue;
		if (stale >= 0)
			UpdateOffers(packer, stale);
		stale = resource;
		after = -1;
		if (DeviceSetShares(packer->sets[resource], amount))
		{
			int device = TakeShare(packer, resource, amount, &after);

			if (devices)
				devices[i] = device;
		}
		else
			DeviceSetTakeWhole(packer->sets[resource], amount, NULL);
	}
	if (after < 0)
	{
		if (stale >= 0)
			UpdateOffers(packer, stale);
		after = Worth(packer);
	}
	return Max(before - after, 0) + for_free_devices;
}

static int
ChooseDevice(Decision *decision, int slot, int need)
{
	Packer *packer = decision->device_chooser;
	int devices[RESOURCES_MAX_COUNT];

	devices[need] = -1;
	InstanceCost(packer, DecisionDemand(decision, slot), LoadHost(packer, decision->fleet, slot), devices);
	return devices[need];
}

static double *
Appetites(const Mix *mix)
{
	double *appetites = palloc0(sizeof(double) * mix->resource_count);

	for (const DeviceDemand *demand = mix->demands; demand < mix->demands + mix->demand_count; demand++)
	{
		const Portion *portion = &mix->portions[demand->portion];
		double per_device = mix->resources[portion->resource].device_size / (double) portion->amount;

		for (int i = 0; i < demand->requirement_count; i++)
		{
			const Requirement *needed = &mix->requirements[demand->first_requirement + i];

			appetites[needed->resource] =
			    Max(appetites[needed->resource], needed->amount * per_device * (1 + ROUNDING));
		}
	}
	return appetites;
}

/* The cost of an instance is worked out for one amount of each resource on devices. */
static bool
TakesDevicesAtOnce(const Decision *decision)
{
	for (const Demand *demand = decision->demands; demand < decision->demands + decision->demand_count;
	     demand++)
		for (const Need *need = demand->needs; need < demand->needs + demand->count; need++)
			if (need->column->reach && need->largest < need->amount)
				return false;
	return !decision->parts_read_use;
}

void *
FragmentationPrepare(Decision *decision)
{
	static uint64 packers;
	const Mix *mix = MixCreate(decision->fleet, decision->request);

	if (!mix || !TakesDevicesAtOnce(decision))
		return NULL;

	Packer *packer = palloc0(sizeof(Packer));

	packer->number = ++packers;
	packer->mix = mix;
	packer->column = SituationColumnGet(decision->fleet, mix);
	packer->free = palloc(sizeof(double) * mix->resource_count);
	packer->sets = (DeviceSet **) palloc0(sizeof(DeviceSet *) * mix->resource_count);
	for (int i = 0; i < mix->resource_count; i++)
		if (mix->resources[i].device_size > 0)
			packer->sets[i] = palloc(sizeof(DeviceSet));
	packer->in_host_set = palloc(sizeof(bool) * mix->host_set_count);
	packer->offers = palloc(sizeof(Offer) * mix->portion_count);
	packer->demands = (const DeviceDemand **) palloc(sizeof(DeviceDemand *) * mix->demand_count);
	packer->gradient = (Gradient){.free = palloc(sizeof(double) * mix->resource_count),
	                              .usable = palloc(sizeof(double) * mix->portion_count),
	                              .filled = palloc(sizeof(double) * mix->portion_count)};
	packer->amounts = palloc(sizeof(int64) * mix->resource_count);
	for (int i = 0; i < mix->resource_count; i++)
		packer->amounts[i] =
		    PoolsOfResource(decision->fleet, mix->resources[i].key->name)
		        ? 0
		        : (int64) ResourcesGet(decision->demands[decision->demand_count - 1].resources,
		                               mix->resources[i].key->name);
	for (int i = 0; i < mix->resource_count; i++)
		while (packer->sets[i] && packer->size < SIZES - 1 &&
		       2 * (double) packer->amounts[i] > (1 << packer->size) * mix->resources[i].device_size)
			packer->size++;
	packer->appetites = Appetites(mix);
	decision->scores_lazily = true;
	DecisionFollow(decision, &packer->column->derived);
	decision->choose_device = ChooseDevice;
	decision->device_chooser = packer;
	return packer;
}

static int
CompareFreeAmounts(const void *a, const void *b)
{
	int64 left = ((const DeviceRoom *) a)->free;
	int64 right = ((const DeviceRoom *) b)->free;

	return (left > right) - (left < right);
}

/* Devices of one size count by what they have free, and not by name. */
static void
AddPoolToKey(StringInfo key, DeviceSet *set)
{
	if (DeviceSetIsEven(set))
		qsort(set->items, set->count, sizeof(DeviceRoom), CompareFreeAmounts);
	appendBinaryStringInfo(key, (const char *) &set->count, sizeof(set->count));
	for (int i = 0; i < set->count; i++)
		appendBinaryStringInfo(key, (const char *) (int64[]){set->items[i].capacity, set->items[i].free},
		                       2 * sizeof(int64));
}

/* For the host whose amounts have been loaded. */
static Situation *
EnterSituation(const Packer *packer, const StringInfoData *key, Situation *of_devices)
{
	SituationColumn *column = packer->column;
	ByteMapEntry *entry = ByteMapEnter(column->known, key->data, key->len);
	Size size = sizeof(double) * column->resource_count;

	if (!entry->value)
	{
		Situation *situation =
		    MemoryContextAllocZero(GetMemoryChunkContext(column), offsetof(Situation, free) + size);

		situation->of_devices = of_devices;
		memcpy(situation->free, packer->free, size);
		entry->value = situation;
	}
	return entry->value;
}

/* All that a score depends on: which shapes the host may serve, its devices, and what it has free. */
static Situation *
FindSituation(Packer *packer, const Fleet *fleet, int slot)
{
	SituationColumn *column = packer->column;
	StringInfo key = DerivedKeyStart('d');

	LoadAmounts(packer, fleet, slot);
	for (int i = 0; i < column->host_set_count; i++)
		appendStringInfoChar(key, BitIsSet(column->host_sets[i]->words, slot));
	for (int i = 0; i < column->resource_count; i++)
		if (packer->sets[i])
		{
			AddPoolToKey(key, packer->sets[i]);
			appendBinaryStringInfo(key, (const char *) &packer->free[i], sizeof(double));
		}

	Situation *of_devices = EnterSituation(packer, key, NULL);

	key = DerivedKeyStart('h');
	appendBinaryStringInfo(key, (const char *) &of_devices, sizeof(Situation *));
	appendBinaryStringInfo(key, (const char *) packer->free, (int) sizeof(double) * column->resource_count);
	return EnterSituation(packer, key, of_devices);
}

/* Whether even after the request, no shape would run out of anything else before the devices are full. */
static inline bool
OnlyDevicesCount(const Packer *packer, const Situation *situation)
{
	double devices = FreeDevices(packer, situation->free);

	for (int i = 0; i < packer->mix->resource_count; i++)
		if (!packer->sets[i] &&
		    situation->free[i] - (double) packer->amounts[i] < devices * packer->appetites[i])
			return false;
	return true;
}

static inline Situation *
SituationAt(Packer *packer, const Decision *decision, int slot)
{
	Situation **situation = &packer->column->situations[slot];

	if (!*situation)
		*situation = FindSituation(packer, decision->fleet, slot);
	if ((*situation)->judged_for != packer->number)
	{
		(*situation)->judged_for = packer->number;
		(*situation)->stand_in = decision->demand_count == 1 && OnlyDevicesCount(packer, *situation)
		                             ? (*situation)->of_devices
		                             : *situation;
	}
	return (*situation)->stand_in;
}

/* The one for the request's size, or else any, or else NULL. */
static inline const Tangent *
BestTangent(const Packer *packer, const Situation *situation)
{
	const Tangent *tangent = situation->tangents[packer->size];

	for (int size = 0; !tangent && size < SIZES; size++)
		tangent = situation->tangents[size];
	return tangent;
}

static inline void
NoteCost(Situation *situation, const Packer *packer, const Demand *demand, double cost, bool is_bound)
{
	situation->scored_for = packer->number;
	situation->demand = demand;
	situation->score = TOP_SCORE / (1 + cost);
	situation->is_bound = is_bound;
}

double
FragmentationScore(Decision *decision, void *state, int slot)
{
	Packer *packer = state;
	const Demand *demand = DecisionDemand(decision, slot);
	Situation *situation = decision->fleet->plain ? &(Situation){0} : SituationAt(packer, decision, slot);

	if (situation->scored_for == packer->number && situation->demand == demand && !situation->is_bound)
		return situation->score;

	double worth = LoadHost(packer, decision->fleet, slot);

	/* A loose bound may be why the host has come this far. */
	if (situation->scored_for == packer->number && situation->is_bound &&
	    (!situation->tangents[packer->size] ||
	     TangentIsStale(situation->tangents[packer->size], DriftOf(packer))))
		DrawTangent(packer, situation, worth);
	NoteCost(situation, packer, demand, InstanceCost(packer, demand, worth, NULL), false);
	return situation->score;
}

bool
FragmentationBoundHosts(Decision *decision, void *state, int block, double *scores)
{
	Packer *packer = state;
	const Fleet *fleet = decision->fleet;

	/* A situation remembers its score for one demand only. */
	if (decision->demand_count > 1)
		return false;

	const Drift *drift = DriftOf(packer);
	uint64 hosts = DecisionNarrowBlock(decision, ON_ROOM, block, fleet->present[block]);
	Situation *situations[BLOCK_HOSTS];
	uint64 unknown = 0;

	/* The time goes in waiting for memory, so each step is asked for on all the hosts before it is needed. */
	foreach_bit (bit, hosts)
		__builtin_prefetch(packer->column->situations[block * BLOCK_HOSTS + bit]);
	foreach_bit (bit, hosts)
		situations[bit] = SituationAt(packer, decision, block * BLOCK_HOSTS + bit);
	foreach_bit (bit, hosts)
		if (situations[bit]->scored_for != packer->number)
		{
			if (!BestTangent(packer, situations[bit]))
				DrawTangent(packer, situations[bit], LoadHost(packer, fleet, block * BLOCK_HOSTS + bit));
			TangentPrefetch(BestTangent(packer, situations[bit]));
			unknown |= BitOf(bit);
		}
	foreach_bit (bit, unknown)
		if (situations[bit]->scored_for != packer->number)
			NoteCost(situations[bit], packer, decision->demands,
			         TangentLoss(BestTangent(packer, situations[bit]), drift, packer->amounts) +
			             COST_OF_FREE_DEVICE * FreeDevices(packer, situations[bit]->free),
			         true);
	memset(scores, 0, sizeof(double) * BLOCK_HOSTS);
	foreach_bit (bit, hosts)
		scores[bit] = situations[bit]->score;
	return true;
}
