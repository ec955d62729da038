/*
 * columns.c
 *	  The derived columns that come straight from a host's fields: amounts, tags and attributes.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "engine/fleet/attributes.h"
#include "engine/rules/devices.h"
#include "utils/memutils.h"

/*
 * Adds "reach", the most that one instance can get of a host, to the column. It starts as all that is free.
 */
static void
StartReach(ResourceColumn *column, const Fleet *fleet)
{
	MemoryContext context = GetMemoryChunkContext(column);
	Size hosts_size = sizeof(double) * fleet->capacity;
	Size blocks_size = sizeof(double) * BlockOf(fleet->capacity);

	column->most_reach = memcpy(MemoryContextAlloc(context, blocks_size), column->most_free, blocks_size);
	column->reach = memcpy(MemoryContextAlloc(context, hosts_size), column->free, hosts_size);
}

/* The extremes of a block that have to be found again. */
#define STALE_FREE 1
#define STALE_ALLOCATABLE 2

/* Most changes leave the extremes as they are or go beyond them, and the block need not be read for that. */
static void
SetAmounts(ResourceColumn *column, int slot, double free, double allocatable)
{
	int block = BlockOf(slot);
	double before = column->free[slot];

	if (allocatable != column->allocatable[slot] || (free == 0) != (before == 0))
		column->stale[block] |= STALE_FREE | STALE_ALLOCATABLE;
	else if (free == before)
		return;
	else if (before == (free < before ? column->most_free : column->least_free)[block])
		column->stale[block] |= STALE_FREE;
	else
	{
		column->least_free[block] = Min(column->least_free[block], free);
		column->most_free[block] = Max(column->most_free[block], free);
	}
	column->free[slot] = free;
	column->allocatable[slot] = allocatable;
}

static void
PrefetchAmounts(Derived *derived, Fleet *fleet, int slot)
{
	const ResourceColumn *column = (ResourceColumn *) derived;

	__builtin_prefetch(&column->free[slot]);
	__builtin_prefetch(&column->allocatable[slot]);
	__builtin_prefetch(&column->least_free[BlockOf(slot)]);
	__builtin_prefetch(&column->most_free[BlockOf(slot)]);
}

static void
UpdateAmounts(Derived *derived, Fleet *fleet, int slot)
{
	ResourceColumn *column = (ResourceColumn *) derived;
	const Resources *map = fleet->hosts[slot].allocatable;
	DeviceSet set;
	bool on_devices = fleet->hosts[slot].devices && DeviceSetLoad(&set, fleet, slot, column->key);

	if (map != column->last_map)
	{
		column->last_amount = map ? (int64) ResourcesGet(map, column->key->name) : 0;
		column->last_map = map;
	}
	SetAmounts(column, slot,
	           (double) (on_devices ? set.free : HostFree(fleet, slot, column->key, column->last_amount)),
	           (double) Max(column->last_amount, 1));
	if (on_devices && !column->reach)
		StartReach(column, fleet);
	if (column->reach)
		column->reach[slot] = on_devices ? (double) DeviceSetReach(&set) : column->free[slot];
}

/* The least and the most of a block's values. Hosts with nothing free take no request, and are left out. */
VECTORIZED static void
Range(const double *restrict values, const double *restrict free, double *least, double *most)
{
	int64 low = DoubleToBits((double) AMOUNT_HOST_MAX);
	int64 high = 0;

	for (int i = 0; i < BLOCK_HOSTS; i++)
	{
		int64 counts = -(int64) (DoubleToBits(free[i]) != 0);
		int64 for_high = DoubleToBits(values[i]) & counts;
		int64 for_low = for_high | (~counts & PG_INT64_MAX);

		low = Min(low, for_low);
		high = Max(high, for_high);
	}
	*least = BitsToDouble(low);
	*most = BitsToDouble(high);
}

static void
UpdateAmountRanges(Derived *derived, Fleet *fleet, int block)
{
	ResourceColumn *column = (ResourceColumn *) derived;
	Size first = (Size) block * BLOCK_HOSTS;
	const double *free = column->free + first;

	if (column->stale[block] & STALE_FREE)
		Range(free, free, &column->least_free[block], &column->most_free[block]);
	if (column->stale[block] & STALE_ALLOCATABLE)
	{
		Range(column->allocatable + first, free, &column->least_allocatable[block],
		      &column->most_allocatable[block]);
		column->most_allocatable[block] = Max(column->most_allocatable[block], 1);
		column->per_most_allocatable[block] = 1 / column->most_allocatable[block];
		column->per_least_allocatable[block] = 1 / column->least_allocatable[block];
	}
	column->stale[block] = 0;
	if (column->reach)
		Range(column->reach + first, free, &(double){0}, &column->most_reach[block]);
}

static Derived *
MakeResourceColumn(Fleet *fleet, const void *resource)
{
	static const DerivedKind kind = {
	    .prefetch_host = PrefetchAmounts, .update_host = UpdateAmounts, .update_block = UpdateAmountRanges};
	ResourceColumn *column = palloc0(sizeof(ResourceColumn));
	Size blocks = BlockOf(fleet->capacity);

	column->derived.kind = &kind;
	column->key = FleetKey(fleet, KEY_RESOURCE, resource);
	column->free = PallocLines0(sizeof(double) * fleet->capacity);
	column->allocatable = PallocLines0(sizeof(double) * fleet->capacity);
	column->most_free = PallocLines0(sizeof(double) * blocks);
	column->stale = palloc0(blocks);
	column->least_free = PallocLines0(sizeof(double) * blocks);
	column->most_allocatable = PallocLines(sizeof(double) * blocks);
	column->least_allocatable = PallocLines(sizeof(double) * blocks);
	column->per_most_allocatable = PallocLines(sizeof(double) * blocks);
	column->per_least_allocatable = PallocLines(sizeof(double) * blocks);
	return &column->derived;
}

ResourceColumn *
ResourceColumnGet(Fleet *fleet, const char *resource)
{
	StringInfo key = DerivedKeyStart('r');

	DerivedKeyAdd(key, resource);
	return DerivedGet(fleet, key, true, MakeResourceColumn, resource);
}

/*
 * Clears the blocks whose most_free is below the need. Doubles round monotonically, so they never lose a host
 * that the integers would admit.
 */
VECTORIZED static void
KeepBlocks(uint64 *restrict hosts, const double *restrict most_free, double need, int blocks)
{
	for (int i = 0; i < blocks; i++)
		hosts[i] &= -(uint64) (DoubleToBits(most_free[i]) >= DoubleToBits(need));
}

VECTORIZED static uint64
HostsReaching(const double *restrict free, double need)
{
	uint64 word = 0;

	for (uint64 i = 0; i < BLOCK_HOSTS; i++)
		word |= (uint64) (DoubleToBits(free[i]) >= DoubleToBits(need)) << i;
	return word;
}

void
KeepBlocksWithRoom(uint64 *hosts, const double *most_free, double need, int blocks)
{
	/* Doubles are compared by their bits, which orders only those that are not negative. */
	Assert(DoubleToBits(need) >= 0);

	KeepBlocks(hosts, most_free, need, blocks);
}

uint64
HostsWithRoom(const double *free, double need)
{
	Assert(DoubleToBits(need) >= 0);

	return HostsReaching(free, need);
}

void
BitmapInit(Bitmap *bitmap, const DerivedKind *kind, const Fleet *fleet)
{
	bitmap->derived.kind = kind;
	bitmap->words = PallocLines0(sizeof(uint64) * BlockOf(fleet->capacity));
}

/* The hosts that have a tag or, where there is a value, whose attribute does not contradict it. */
typedef struct FieldBitmap
{
	Bitmap bitmap;
	const char *name;
	const char *value;
	const void *last_field; /* neighbours are mostly alike */
	bool last_result;
} FieldBitmap;

static bool
AttributeAgrees(const Fleet *fleet, int slot, const char *name, const char *wanted)
{
	JsonbValue value;

	if (!HostAttribute(fleet, slot, name, &value))
		return true;

	char *text = JsonToText(&value);
	bool agrees = strcmp(text, wanted) == 0;

	pfree(text);
	return agrees;
}

static void
UpdateFieldBit(Derived *derived, Fleet *fleet, int slot)
{
	FieldBitmap *column = (FieldBitmap *) derived;
	const Host *host = &fleet->hosts[slot];
	const void *field = column->value ? (const void *) host->attributes : (const void *) host->tags;

	if (field != column->last_field)
	{
		column->last_result =
		    field && (column->value ? AttributeAgrees(fleet, slot, column->name, column->value)
		                            : ArrayHasName(field, column->name));
		column->last_field = field;
	}
	BitAssign(column->bitmap.words, slot, column->last_result);
}

static Derived *
MakeFieldBitmap(Fleet *fleet, const void *arg)
{
	static const DerivedKind kind = {.update_host = UpdateFieldBit};
	const FieldBitmap *wanted = arg;
	FieldBitmap *column = palloc0(sizeof(FieldBitmap));

	BitmapInit(&column->bitmap, &kind, fleet);
	column->name = pstrdup(wanted->name);
	column->value = wanted->value ? pstrdup(wanted->value) : NULL;
	return &column->bitmap.derived;
}

Bitmap *
StaticTagBitmap(Fleet *fleet, const char *tag)
{
	StringInfo key = DerivedKeyStart('t');

	DerivedKeyAdd(key, tag);
	return DerivedGet(fleet, key, false, MakeFieldBitmap, &(FieldBitmap){.name = tag});
}

Bitmap *
AttributeAgreesBitmap(Fleet *fleet, const char *attribute, const char *value)
{
	StringInfo key = DerivedKeyStart('a');

	DerivedKeyAdd(key, attribute);
	DerivedKeyAdd(key, value);
	return DerivedGet(fleet, key, false, MakeFieldBitmap, &(FieldBitmap){.name = attribute, .value = value});
}

/* What the enabled hosts of each block can give of a resource. */
typedef struct CapacityColumn
{
	Derived derived;
	const char *resource;
	Amount *blocks;
	Amount total;
	int32 *listed; /* by block: how many of them name the resource, if only with an amount of 0 */
	int32 total_listed;
} CapacityColumn;

static void
UpdateCapacity(Derived *derived, Fleet *fleet, int block)
{
	CapacityColumn *column = (CapacityColumn *) derived;

	column->total -= column->blocks[block];
	column->total_listed -= column->listed[block];
	column->blocks[block] = column->listed[block] = 0;
	foreach_bit (bit, fleet->enabled[block])
	{
		const Resources *has = fleet->hosts[block * BLOCK_HOSTS + bit].allocatable;
		int i = ResourcesFind(has, column->resource);

		column->blocks[block] += i >= 0 ? ResourceAmount(has, i) : 0;
		column->listed[block] += i >= 0;
	}
	column->total += column->blocks[block];
	column->total_listed += column->listed[block];
}

static Derived *
MakeCapacityColumn(Fleet *fleet, const void *resource)
{
	static const DerivedKind kind = {.update_block = UpdateCapacity};
	CapacityColumn *column = palloc0(sizeof(CapacityColumn));

	column->derived.kind = &kind;
	column->resource = pstrdup(resource);
	column->blocks = palloc0(sizeof(Amount) * BlockOf(fleet->capacity));
	column->listed = palloc0(sizeof(int32) * BlockOf(fleet->capacity));
	return &column->derived;
}

Amount
FleetCapacity(Fleet *fleet, const char *resource)
{
	StringInfo key = DerivedKeyStart('=');

	DerivedKeyAdd(key, resource);

	const CapacityColumn *column = DerivedGet(fleet, key, false, MakeCapacityColumn, resource);
	const ResourcePools *pools = PoolsOfResource(fleet, resource);
	Amount in_pools = 0;

	if (!pools)
		return column->total_listed > 0 ? column->total : -1;
	foreach_ptr (Pool, pool, pools->all)
		in_pools += pool->enabled ? pool->capacity : 0;

	/* Pools add to what devices have, but plain capacity is charged beside them. */
	if (column->total == 0 || ResourceColumnGet(fleet, resource)->reach)
		return column->total + in_pools;
	return Max(column->total, in_pools);
}
