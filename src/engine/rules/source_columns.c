/*
 * source_columns.c
 *	  Columns over the hosts that tell how much room their devices and pools have for a part.
 *
 * One claim changes a pool's room for thousands of hosts, so no column has that amount for each. A bitmap
 * says only whether it covers some amount, and changes only when a domain's answer does.
 */
#include "postgres.h"

#include "engine/fleet/topology.h"
#include "engine/rules/room.h"
#include "engine/rules/source_columns.h"
#include "miscadmin.h"

/* In place of an amount: any pool will do, even a disabled one. */
#define ANY_POOL 0

typedef enum Answer
{
	ANSWER_UNKNOWN,
	ANSWER_NO,
	ANSWER_YES
} Answer;

/* The hosts that get an amount from the pools of one tier, or from those that reach every host. */
typedef struct PoolBitmap
{
	Bitmap bitmap;
	const ResourcePools *pools;
	const PoolTier *tier; /* NULL stands for a tier with one domain, which has every host */
	Part filter;
	int64 amount;
	const Topology *topology;
	uint8 *answers; /* Answer, by domain */
	int answer_count;
	uint64 seen; /* of the journal of pools */
} PoolBitmap;

static void
AddNamesToKey(StringInfo key, const List *names)
{
	foreach_ptr (char, name, names)
		DerivedKeyAdd(key, name);
	DerivedKeyAdd(key, "");
}

static void
AddFilterToKey(StringInfo key, const Part *filter)
{
	AddNamesToKey(key, filter->tags[STRATEGY_REQUIRE]);
	AddNamesToKey(key, filter->tags[STRATEGY_EXCLUDE]);
	AddNamesToKey(key, filter->names);
}

static List *
CopyNames(const List *names)
{
	List *copy = NIL;

	foreach_ptr (char, name, names)
		copy = lappend(copy, pstrdup(name));
	return copy;
}

static Part
CopyFilter(const Part *filter)
{
	return (Part){.tags = {[STRATEGY_REQUIRE] = CopyNames(filter->tags[STRATEGY_REQUIRE]),
	                       [STRATEGY_EXCLUDE] = CopyNames(filter->tags[STRATEGY_EXCLUDE])},
	              .names = CopyNames(filter->names)};
}

static bool
FilterAllows(const Part *filter, const Key *key, Traits traits)
{
	return PartAllowsSource(filter, &(Source){.key = key, .traits = traits}, &(Verdict){0});
}

static void
UpdateDeviceRoom(Derived *derived, Fleet *fleet, int slot)
{
	DeviceColumn *column = (DeviceColumn *) derived;
	const Devices *devices = fleet->hosts[slot].devices;
	const Device *device = devices ? devices->items : NULL;
	DeviceSet set;
	bool is_supplied = devices && DeviceSetLoad(&set, fleet, slot, column->resource);
	int64 on_one = 0;
	int64 idle = 0;

	for (const DeviceRoom *room = set.items; is_supplied && room < set.items + set.count; room++)
	{
		while (device->key != room->key)
			device++;
		if (!FilterAllows(&column->filter, device->key, device->traits))
			continue;
		on_one = Max(on_one, room->free);
		idle += DeviceIsIdle(room) ? room->capacity : 0;
	}
	BitAssign(column->supplied, slot, is_supplied);
	column->reach[slot] = (double) Max(on_one, idle);
	column->on_one[slot] = is_supplied ? (double) Min(on_one, set.free) : 0;
}

static Derived *
MakeDeviceColumn(Fleet *fleet, const void *arg)
{
	static const DerivedKind kind = {.update_host = UpdateDeviceRoom};
	const DeviceColumn *wanted = arg;
	DeviceColumn *column = palloc(sizeof(DeviceColumn));

	*column = (DeviceColumn){.derived.kind = &kind,
	                         .resource = wanted->resource,
	                         .filter = CopyFilter(&wanted->filter),
	                         .supplied = palloc0(sizeof(uint64) * BlockOf(fleet->capacity)),
	                         .reach = palloc0(sizeof(double) * fleet->capacity),
	                         .on_one = palloc0(sizeof(double) * fleet->capacity)};
	return &column->derived;
}

DeviceColumn *
DeviceColumnGet(Fleet *fleet, const Key *resource, const Part *part)
{
	DeviceColumn wanted = {.resource = resource, .filter = *part};
	StringInfo key = DerivedKeyStart('D');

	/* Each request may name other devices, and a column takes a pass over the fleet. */
	wanted.filter.names = NIL;
	DerivedKeyAdd(key, resource->name);
	AddFilterToKey(key, &wanted.filter);
	return DerivedGetBrief(fleet, key, true, MakeDeviceColumn, &wanted);
}

typedef struct PlainBitmap
{
	Bitmap bitmap;
	const Key *resource;
} PlainBitmap;

static void
UpdatePlainBit(Derived *derived, Fleet *fleet, int slot)
{
	PlainBitmap *column = (PlainBitmap *) derived;
	const Host *host = &fleet->hosts[slot];

	BitAssign(column->bitmap.words, slot, host->name && HostHasPlainCapacity(host, column->resource));
}

static Derived *
MakePlainBitmap(Fleet *fleet, const void *resource)
{
	static const DerivedKind kind = {.update_host = UpdatePlainBit};
	PlainBitmap *column = palloc0(sizeof(PlainBitmap));

	BitmapInit(&column->bitmap, &kind, fleet);
	column->resource = resource;
	return &column->bitmap.derived;
}

Bitmap *
PlainCapacityBitmap(Fleet *fleet, const Key *resource)
{
	StringInfo key = DerivedKeyStart('C');

	DerivedKeyAdd(key, resource->name);
	return DerivedGet(fleet, key, false, MakePlainBitmap, resource);
}

static int
DomainCount(const PoolBitmap *column)
{
	return column->tier ? list_length(column->topology->names) : 1;
}

static Answer
FindAnswer(const PoolBitmap *column, const Fleet *fleet, int domain)
{
	const List *pools = column->tier
	                        ? NameMapGet(column->tier->by_domain, list_nth(column->topology->names, domain))
	                        : column->pools->everywhere;

	foreach_ptr (Pool, pool, pools)
		if (column->amount == ANY_POOL || ((pool->enabled || fleet->usage->all_in_service) &&
		                                   pool->capacity - PoolUsed(fleet, pool) >= column->amount &&
		                                   FilterAllows(&column->filter, pool->key, pool->traits)))
			return ANSWER_YES;
	return ANSWER_NO;
}

static void
AssignDomain(PoolBitmap *column, Fleet *fleet, int domain, bool value)
{
	if (column->tier)
		DomainAssign(column->bitmap.words, TopologyGet(fleet, column->tier->topology), domain, value);
	else
		memset(column->bitmap.words, value ? 0xFF : 0, sizeof(uint64) * BlockOf(fleet->capacity));
}

static void
ReviseDomain(PoolBitmap *column, Fleet *fleet, int domain)
{
	Answer answer = FindAnswer(column, fleet, domain);

	if (answer != column->answers[domain])
		AssignDomain(column, fleet, domain, answer == ANSWER_YES);
	column->answers[domain] = answer;
}

/* NO_DOMAIN if the pool is not one of the column's, or reaches no host. */
static int
DomainOfPool(const PoolBitmap *column, const Pool *pool)
{
	if (!pool || pool->resource != column->pools->resource || !pool->topology != !column->tier)
		return NO_DOMAIN;
	if (!column->tier)
		return 0;
	return strcmp(pool->topology, column->tier->topology) == 0 ? DomainFind(column->topology, pool->domain)
	                                                           : NO_DOMAIN;
}

/* The hosts' own journal will not do, since work may hold a pool that no longer reaches its host. */
static void
FollowPools(Derived *derived, Fleet *fleet)
{
	PoolBitmap *column = (PoolBitmap *) derived;
	const Journal *journal = &fleet->usage->pool_changes;

	if (column->tier)
		DerivedSync(fleet, unconstify(Derived *, &column->topology->derived));
	if (column->answer_count < DomainCount(column))
	{
		column->answers = repalloc(column->answers, DomainCount(column));
		memset(column->answers + column->answer_count, ANSWER_UNKNOWN,
		       DomainCount(column) - column->answer_count);
		column->answer_count = DomainCount(column);
	}
	if (!derived->follows_usage)
		return;
	if (journal->length - column->seen > journal->mask)
		derived->built = false;
	for (; derived->built && column->seen < journal->length; column->seen++)
	{
		int domain = DomainOfPool(column, PoolOfKey(fleet, journal->slots[column->seen & journal->mask]));

		if (domain != NO_DOMAIN)
			ReviseDomain(column, fleet, domain);
	}
}

/* Starts from the answer that most domains give, so that only the hosts of the others have to be found. */
static void
BuildPoolBitmap(Derived *derived, Fleet *fleet)
{
	PoolBitmap *column = (PoolBitmap *) derived;
	Size size = sizeof(uint64) * BlockOf(fleet->capacity);
	int with_room = 0;

	for (int domain = 0; domain < column->answer_count; domain++)
	{
		CHECK_FOR_INTERRUPTS();
		column->answers[domain] = FindAnswer(column, fleet, domain);
		with_room += column->answers[domain] == ANSWER_YES;
	}

	bool is_usual = column->tier && 2 * with_room > column->answer_count;

	if (is_usual)
		memcpy(column->bitmap.words, column->topology->within, size);
	else
		memset(column->bitmap.words, 0, size);
	for (int domain = 0; domain < column->answer_count; domain++)
		if ((column->answers[domain] == ANSWER_YES) != is_usual)
			AssignDomain(column, fleet, domain, !is_usual);
	column->seen = fleet->usage->pool_changes.length;
}

static void
UpdatePoolBit(Derived *derived, Fleet *fleet, int slot)
{
	PoolBitmap *column = (PoolBitmap *) derived;
	int domain = column->tier ? DomainOf(column->topology, slot) : 0;

	if (domain != NO_DOMAIN && column->answers[domain] == ANSWER_UNKNOWN)
		column->answers[domain] = FindAnswer(column, fleet, domain);
	BitAssign(column->bitmap.words, slot, domain != NO_DOMAIN && column->answers[domain] == ANSWER_YES);
}

static Derived *
MakePoolBitmap(Fleet *fleet, const void *arg)
{
	static const DerivedKind kind = {
	    .sync_inputs = FollowPools, .build = BuildPoolBitmap, .update_host = UpdatePoolBit};
	PoolBitmap *column = memcpy(palloc(sizeof(PoolBitmap)), arg, sizeof(PoolBitmap));

	BitmapInit(&column->bitmap, &kind, fleet);
	column->filter = CopyFilter(&column->filter);
	column->topology = column->tier ? TopologyGet(fleet, column->tier->topology) : NULL;
	column->answers = palloc(1);
	return &column->bitmap.derived;
}

static Bitmap *
PoolBitmapGet(Fleet *fleet, PoolBitmap *wanted, const PoolTier *tier)
{
	StringInfo key = DerivedKeyStart('P');

	wanted->tier = tier;
	appendBinaryStringInfo(key, (const char *) &fleet->config->generation, sizeof(uint64));
	appendBinaryStringInfo(key, (const char *) &wanted->amount, sizeof(int64));
	DerivedKeyAdd(key, wanted->pools->resource->name);
	AddFilterToKey(key, &wanted->filter);
	if (tier)
		DerivedKeyAdd(key, tier->topology);

	PoolBitmap *column = DerivedGetBrief(fleet, key, wanted->amount != ANY_POOL, MakePoolBitmap, wanted);

	/* Between calls, a pool's use can change while that of no host does. */
	if (wanted->amount != ANY_POOL && column->seen != fleet->usage->pool_changes.length)
		DerivedCatchUp(fleet, &column->bitmap.derived);
	return &column->bitmap;
}

List *
PoolRoomBitmaps(Fleet *fleet, const ResourcePools *pools, const Part *part, int64 amount)
{
	PoolBitmap wanted = {.pools = pools, .filter = *part, .amount = amount};
	List *bitmaps = pools->everywhere ? list_make1(PoolBitmapGet(fleet, &wanted, NULL)) : NIL;

	foreach_ptr (PoolTier, tier, pools->tiers)
		bitmaps = lappend(bitmaps, PoolBitmapGet(fleet, &wanted, tier));
	return bitmaps;
}

List *
PoolReachBitmaps(Fleet *fleet, const ResourcePools *pools)
{
	return PoolRoomBitmaps(fleet, pools, &(Part){0}, ANY_POOL);
}

List *
PoolBitmapTopologies(const List *bitmaps)
{
	List *topologies = NIL;

	foreach_ptr (PoolBitmap, column, bitmaps)
		if (column->topology)
			topologies = lappend(topologies, unconstify(Topology *, column->topology));
	return topologies;
}
