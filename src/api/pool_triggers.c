/*
 * pool_triggers.c
 *	  The triggers of sched_pools and sched_device_traits.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "api/calls.h"
#include "store/access/restore.h"
#include "store/access/statements.h"
#include "store/devices.h"
#include "store/pools.h"
#include "store/traits.h"
#include "utils/rel.h"

PG_FUNCTION_INFO_V1(sched_pool_check_trigger);
Datum
sched_pool_check_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	HeapTuple tuple = TriggerNewRow(trigger);
	Row row;

	if (!tuple)
		return PointerGetDatum(NULL);
	RowFromTuple(&row, &pools_table, trigger->tg_relation, tuple);

	/* The table's constraints come next, and will say which column is missing. */
	for (int column = POOL_NAME; column <= POOL_CAPACITY; column++)
		if (row.nulls[column])
			return PointerGetDatum(tuple);
	RowSetText(&row, POOL_RESOURCE, PoolFromRow(FleetCreate(CurrentMemoryContext), &row)->resource->name);
	return PointerGetDatum(heap_form_tuple(RelationGetDescr(trigger->tg_relation), row.values, row.nulls));
}

static void
GuardHostOfTraits(const RowWork *work)
{
	DevicesChanged(work->host, true);
}

PG_FUNCTION_INFO_V1(sched_traits_trigger);
Datum
sched_traits_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	HeapTuple tuples[] = {TriggerOldRow(trigger), TriggerNewRow(trigger)};
	Row row;

	for (int i = 0; i < (int) lengthof(tuples); i++)
		if (tuples[i])
		{
			RowFromTuple(&row, &traits_table, trigger->tg_relation, tuples[i]);
			TraitsFromRow(FleetCreate(CurrentMemoryContext), &row, TRAITS_TAGS, "device");
			StatementPostpone((RowWork){GuardHostOfTraits, RowText(&row, TRAITS_HOST)});
		}
	return PointerGetDatum(NULL);
}
