/*
 * columns.c
 *	  The derived columns that come straight from a host's fields: amounts, tags and attributes.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "engine/derived.h"

static void
UpdateAmounts(Derived *derived, Fleet *fleet, int slot)
{
	ResourceColumn *column = (ResourceColumn *) derived;
	const Resources *map = fleet->hosts[slot].allocatable;

	if (map != column->last_map)
	{
		column->last_amount = map ? (int64) ResourcesGet(map, column->key->name) : 0;
		column->last_map = map;
	}
	column->free[slot] = (double) HostFree(fleet, slot, column->key, column->last_amount);
	column->allocatable[slot] = (double) Max(column->last_amount, 1);
}

/* A host with nothing free takes no request for the resource, so it need not widen the range. */
VECTORIZED static void
RangeWhereFree(const double *restrict values, const double *restrict free, double *least, double *most)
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

	RangeWhereFree(free, free, &column->least_free[block], &column->most_free[block]);
	RangeWhereFree(column->allocatable + first, free, &column->least_allocatable[block],
	               &column->most_allocatable[block]);
	column->most_allocatable[block] = Max(column->most_allocatable[block], 1);
}

static Derived *
MakeResourceColumn(Fleet *fleet, const void *resource)
{
	static const DerivedKind kind = {.update_host = UpdateAmounts, .update_block = UpdateAmountRanges};
	ResourceColumn *column = palloc0(sizeof(ResourceColumn));
	Size blocks = BlockOf(fleet->capacity);

	column->derived.kind = &kind;
	column->key = FleetKey(fleet, KEY_RESOURCE, resource);
	column->free = palloc0(sizeof(double) * fleet->capacity);
	column->allocatable = palloc0(sizeof(double) * fleet->capacity);
	column->most_free = palloc(sizeof(double) * blocks);
	column->least_free = palloc(sizeof(double) * blocks);
	column->most_allocatable = palloc(sizeof(double) * blocks);
	column->least_allocatable = palloc(sizeof(double) * blocks);
	return &column->derived;
}

ResourceColumn *
ResourceColumnGet(Fleet *fleet, const char *resource)
{
	StringInfo key = DerivedKeyStart('r');

	DerivedKeyAdd(key, resource);
	return DerivedGet(fleet, key, true, MakeResourceColumn, resource);
}

void
BitmapInit(Bitmap *bitmap, const DerivedKind *kind, const Fleet *fleet)
{
	bitmap->derived.kind = kind;
	bitmap->words = palloc0(sizeof(uint64) * BlockOf(fleet->capacity));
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
AttributeAgrees(const Jsonb *attributes, const char *name, const char *wanted)
{
	JsonbValue value;

	if (!JsonGet(attributes, name, &value))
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
		column->last_result = field && (column->value ? AttributeAgrees(field, column->name, column->value)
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
