/*
 * resources_operators.c
 *	  Arithmetic, comparison and hashing of the type sched_resources.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/resources.h"
#include "common/hashfn.h"
#include "utils/builtins.h"

static Resources *
Scale(const Resources *map, Numeric factor)
{
	ResourceItem *items = palloc(map->count * sizeof(ResourceItem));

	AmountCheckFactor(factor);
	for (int i = 0; i < map->count; i++)
	{
		items[i].name = ResourceName(map, i);
		items[i].amount = AmountScale(items[i].name, ResourceAmount(map, i), factor);
	}
	return ResourcesBuild(items, map->count);
}

/* Sorts and indexes call this many times in one memory context, so it frees what it unpacks. */
static int
CompareArguments(FunctionCallInfo fcinfo)
{
	Resources *a = PG_GETARG_RESOURCES(0);
	Resources *b = PG_GETARG_RESOURCES(1);
	int order = ResourcesCompare(a, b);

	PG_FREE_IF_COPY(a, 0);
	PG_FREE_IF_COPY(b, 1);
	return order;
}

/* Amounts of zero are left out, since they equal absent ones. */
static uint64
HashArgument(FunctionCallInfo fcinfo, uint64 seed)
{
	Resources *map = PG_GETARG_RESOURCES(0);
	uint64 hash = seed;

	for (int i = 0; i < map->count; i++)
	{
		const ResourceEntry *entry = &map->entries[i];
		uint32 amount[] = {entry->high, (uint32) (entry->low >> 32), (uint32) entry->low};

		if (ResourceAmount(map, i) == 0)
			continue;
		hash = hash_bytes_extended((const unsigned char *) ResourceName(map, i), entry->name_length, hash);
		hash = hash_bytes_extended((const unsigned char *) amount, sizeof(amount), hash);
	}
	PG_FREE_IF_COPY(map, 0);
	return hash;
}

PG_FUNCTION_INFO_V1(sched_resources_get);
Datum
sched_resources_get(PG_FUNCTION_ARGS)
{
	char *name = ResourceNameNormalize(text_to_cstring(PG_GETARG_TEXT_PP(1)));

	PG_RETURN_NUMERIC(AmountToNumeric(ResourcesGet(PG_GETARG_RESOURCES(0), name)));
}

PG_FUNCTION_INFO_V1(sched_resources_add);
Datum
sched_resources_add(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(ResourcesAdd(PG_GETARG_RESOURCES(0), PG_GETARG_RESOURCES(1)));
}

PG_FUNCTION_INFO_V1(sched_resources_subtract);
Datum
sched_resources_subtract(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(ResourcesSubtract(PG_GETARG_RESOURCES(0), PG_GETARG_RESOURCES(1)));
}

PG_FUNCTION_INFO_V1(sched_resources_multiply);
Datum
sched_resources_multiply(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(Scale(PG_GETARG_RESOURCES(0), PG_GETARG_NUMERIC(1)));
}

PG_FUNCTION_INFO_V1(sched_resources_multiply_left);
Datum
sched_resources_multiply_left(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(Scale(PG_GETARG_RESOURCES(1), PG_GETARG_NUMERIC(0)));
}

PG_FUNCTION_INFO_V1(sched_resources_fit_in);
Datum
sched_resources_fit_in(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(ResourcesFitIn(PG_GETARG_RESOURCES(0), PG_GETARG_RESOURCES(1)));
}

PG_FUNCTION_INFO_V1(sched_resources_hold);
Datum
sched_resources_hold(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(ResourcesFitIn(PG_GETARG_RESOURCES(1), PG_GETARG_RESOURCES(0)));
}

PG_FUNCTION_INFO_V1(sched_resources_eq);
Datum
sched_resources_eq(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(CompareArguments(fcinfo) == 0);
}

PG_FUNCTION_INFO_V1(sched_resources_ne);
Datum
sched_resources_ne(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(CompareArguments(fcinfo) != 0);
}

PG_FUNCTION_INFO_V1(sched_resources_lt);
Datum
sched_resources_lt(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(CompareArguments(fcinfo) < 0);
}

PG_FUNCTION_INFO_V1(sched_resources_le);
Datum
sched_resources_le(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(CompareArguments(fcinfo) <= 0);
}

PG_FUNCTION_INFO_V1(sched_resources_gt);
Datum
sched_resources_gt(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(CompareArguments(fcinfo) > 0);
}

PG_FUNCTION_INFO_V1(sched_resources_ge);
Datum
sched_resources_ge(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(CompareArguments(fcinfo) >= 0);
}

PG_FUNCTION_INFO_V1(sched_resources_cmp);
Datum
sched_resources_cmp(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(CompareArguments(fcinfo));
}

PG_FUNCTION_INFO_V1(sched_resources_hash);
Datum
sched_resources_hash(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT32((uint32) HashArgument(fcinfo, 0));
}

PG_FUNCTION_INFO_V1(sched_resources_hash_extended);
Datum
sched_resources_hash_extended(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT64(HashArgument(fcinfo, PG_GETARG_INT64(1)));
}
