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
#include "base/names.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "store/copy/copy.h"
#include "store/pool_accounts.h"
#include "store/reach.h"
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

	const Pool *pool = PoolFromRow(FleetCreate(CurrentMemoryContext), &row);

	/* A subscriber fires no statement triggers, which would keep the account. */
	if (SessionIsReplica())
		PoolAccountForget(pool->key->name);
	TraitsWarn(&pool->traits, (Subject){"pool", pool->key->name});
	RowSetText(&row, POOL_RESOURCE, pool->resource->name);
	return PointerGetDatum(heap_form_tuple(RelationGetDescr(trigger->tg_relation), row.values, row.nulls));
}

static List *
PoolsIn(const TriggerData *trigger, Tuplestorestate *rows)
{
	if (!rows)
		return NIL;

	Fleet *keys = FleetCreate(CurrentMemoryContext);
	TupleTableSlot *slot =
	    MakeSingleTupleTableSlot(RelationGetDescr(trigger->tg_relation), &TTSOpsMinimalTuple);
	List *pools = NIL;
	Row row;

	/* A read pointer of our own, since a user's trigger may read the same rows. */
	tuplestore_select_read_pointer(rows, tuplestore_alloc_read_pointer(rows, EXEC_FLAG_REWIND));
	tuplestore_rescan(rows);
	while (tuplestore_gettupleslot(rows, true, false, slot))
	{
		CHECK_FOR_INTERRUPTS();
		RowFromTuple(&row, &pools_table, trigger->tg_relation, ExecCopySlotHeapTuple(slot));
		pools = lappend(pools, PoolFromRow(keys, &row));
	}
	ExecDropSingleTupleTableSlot(slot);
	return pools;
}

/* Once for each statement, since it goes through all the hosts. */
PG_FUNCTION_INFO_V1(sched_pools_trigger);
Datum
sched_pools_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	bool is_checked = !WriteIsReplayed(trigger->tg_event);

	if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
	{
		CopyCheckWrite(trigger->tg_relation);
		if (is_checked)
			ReachCheckTruncate();
		PoolAccountsForget();
		return PointerGetDatum(NULL);
	}
	if (is_checked && trigger->tg_newtable)
		PoolsCheckCount((int) Min(tuplestore_tuple_count(trigger->tg_newtable), PG_INT32_MAX));

	List *before = PoolsIn(trigger, trigger->tg_oldtable);
	List *after = PoolsIn(trigger, trigger->tg_newtable);

	/* Hosts come before pools in the order of locks. */
	bool may_be_in_use = !is_checked || ReachCheckPools(before, after);

	PoolAccountsFollowPools(list_concat_copy(before, after), before == NIL && !may_be_in_use);
	return PointerGetDatum(NULL);
}

static void
GuardHostOfTraits(const RowWork *work)
{
	DevicesChanged(work->host, true);
}

static void
CheckDeviceOfTraits(const RowWork *work)
{
	TraitsCheckDevice(work->host, work->new_name);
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
			NameCheck(RowText(&row, TRAITS_HOST), "host");
			if (IsFirstInStatement(fcinfo, RowText(&row, TRAITS_HOST), ""))
				StatementPostpone((RowWork){GuardHostOfTraits, RowText(&row, TRAITS_HOST)});
		}
	if (!tuples[1])
		return PointerGetDatum(NULL);

	const char *device = RowText(&row, TRAITS_DEVICE);
	Traits traits = TraitsFromRow(FleetCreate(CurrentMemoryContext), &row, TRAITS_TAGS, "device");

	NameCheck(device, "device");
	TraitsWarn(&traits, (Subject){"device", device});
	if (!WriteIsReplayed(trigger->tg_event))
		StatementPostpone((RowWork){CheckDeviceOfTraits, RowText(&row, TRAITS_HOST), device});
	return PointerGetDatum(NULL);
}
