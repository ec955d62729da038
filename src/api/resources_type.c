/*
 * resources_type.c
 *	  Input, output and casts of the type sched_resources.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/resources.h"
#include "libpq/pqformat.h"
#include "utils/builtins.h"

static Datum
ParseInput(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(ResourcesParse(PG_GETARG_CSTRING(0)));
}

PG_FUNCTION_INFO_V1(sched_resources_in);
Datum
sched_resources_in(PG_FUNCTION_ARGS)
{
	return CallInputParser(ParseInput, fcinfo);
}

PG_FUNCTION_INFO_V1(sched_resources_out);
Datum
sched_resources_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(ResourcesToText(PG_GETARG_RESOURCES(0)));
}

/* A 16-bit count, then for each resource its name with a terminator and its thousandths in 96 bits. */
PG_FUNCTION_INFO_V1(sched_resources_send);
Datum
sched_resources_send(PG_FUNCTION_ARGS)
{
	Resources *map = PG_GETARG_RESOURCES(0);
	StringInfoData out;

	pq_begintypsend(&out);
	pq_sendint16(&out, map->count);
	for (int i = 0; i < map->count; i++)
	{
		pq_sendstring(&out, ResourceName(map, i));
		pq_sendint32(&out, map->entries[i].high);
		pq_sendint64(&out, map->entries[i].low);
	}
	PG_RETURN_BYTEA_P(pq_endtypsend(&out));
}

PG_FUNCTION_INFO_V1(sched_resources_recv);
Datum
sched_resources_recv(PG_FUNCTION_ARGS)
{
	StringInfo in = (StringInfo) PG_GETARG_POINTER(0);
	int count = pq_getmsgint(in, 2);

	ResourcesCheckCount(count);

	ResourceItem *items = palloc(count * sizeof(ResourceItem));

	for (int i = 0; i < count; i++)
	{
		items[i].name = ResourceNameNormalize(pq_getmsgstring(in));
		items[i].amount = (Amount) pq_getmsgint(in, 4) << 64;
		items[i].amount |= (uint64) pq_getmsgint64(in);
	}
	PG_RETURN_POINTER(ResourcesBuild(items, count));
}

PG_FUNCTION_INFO_V1(sched_resources_of_one);
Datum
sched_resources_of_one(PG_FUNCTION_ARGS)
{
	ResourceItem item;

	item.name = ResourceNameNormalize(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	item.amount = AmountFromNumeric(item.name, PG_GETARG_NUMERIC(1));
	PG_RETURN_POINTER(ResourcesBuild(&item, 1));
}

PG_FUNCTION_INFO_V1(sched_resources_from_jsonb);
Datum
sched_resources_from_jsonb(PG_FUNCTION_ARGS)
{
	JsonbValue value;

	JsonbToJsonbValue(PG_GETARG_JSONB_P(0), &value);
	PG_RETURN_POINTER(ResourcesFromJson(&value));
}

PG_FUNCTION_INFO_V1(sched_resources_to_jsonb);
Datum
sched_resources_to_jsonb(PG_FUNCTION_ARGS)
{
	PG_RETURN_JSONB_P(ResourcesToJsonb(PG_GETARG_RESOURCES(0)));
}
