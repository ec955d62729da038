/*
 * device_triggers.c
 *	  The triggers of sched_devices and sched_shapes, and the one by which devices follow their host.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "api/calls.h"
#include "store/devices.h"
#include "store/hosts.h"
#include "store/access/restore.h"
#include "store/shapes.h"
#include "store/access/statements.h"
#include "store/traits.h"
#include "utils/builtins.h"
#include "utils/rel.h"

PG_FUNCTION_INFO_V1(sched_device_check_trigger);
Datum
sched_device_check_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	HeapTuple tuple = TriggerNewRow(trigger);
	Row row;

	if (!tuple)
	{
		DevicesCheckTruncate();
		return PointerGetDatum(NULL);
	}
	RowFromTuple(&row, &devices_table, trigger->tg_relation, tuple);

	/* The table's constraints come next, and will say which column is missing. */
	for (int column = DEVICE_HOST; column <= DEVICE_CAPACITY; column++)
		if (row.nulls[column])
			return PointerGetDatum(tuple);
	RowSetText(&row, DEVICE_RESOURCE, DeviceCheck(&row));
	return PointerGetDatum(heap_form_tuple(RelationGetDescr(trigger->tg_relation), row.values, row.nulls));
}

static bool
IsSameDevice(const Row *a, const Row *b)
{
	for (int column = DEVICE_HOST; column <= DEVICE_RESOURCE; column++)
		if (strcmp(RowText(a, column), RowText(b, column)) != 0)
			return false;
	return true;
}

static Row *
DeviceOfWork(const RowWork *work)
{
	Relation relation = TableOpen(&devices_table, AccessShareLock);
	Row *row = palloc(sizeof(Row));

	RowFromTuple(row, &devices_table, relation, work->tuple);
	table_close(relation, NoLock);
	return row;
}

static void
GuardHost(const RowWork *work)
{
	DevicesChanged(work->host, work->replayed);
}

static void
CheckDeleted(const RowWork *work)
{
	const Row *row = DeviceOfWork(work);

	DeviceCheckDeparture(row, true);
	TraitsFollow(RowText(row, DEVICE_HOST), RowText(row, DEVICE_NAME), NULL, NULL);
}

/* The work has the row before the update, and the names after it. */
static void
TakeTraitsAlong(const RowWork *work)
{
	const Row *row = DeviceOfWork(work);
	const char *host = RowText(row, DEVICE_HOST);
	const char *device = RowText(row, DEVICE_NAME);

	if (strcmp(host, work->host) != 0 || strcmp(device, work->new_name) != 0)
		TraitsFollow(host, device, work->host, work->new_name);
}

/* For the row before, and the row after, an update that made it another device. */
static void
CheckRenamed(const RowWork *work)
{
	DeviceCheckDeparture(DeviceOfWork(work), false);
}

static void
CheckArrived(const RowWork *work)
{
	DeviceCheckArrival(DeviceOfWork(work));
}

PG_FUNCTION_INFO_V1(sched_devices_trigger);
Datum
sched_devices_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	HeapTuple tuples[] = {TriggerOldRow(trigger), TriggerNewRow(trigger)};
	bool replayed = WriteIsReplayed(trigger->tg_event);
	Row rows[lengthof(tuples)];

	for (int i = 0; i < (int) lengthof(tuples); i++)
		if (tuples[i])
		{
			RowFromTuple(&rows[i], &devices_table, trigger->tg_relation, tuples[i]);

			/* An upsert may both insert, unchecked, and update the devices of one host. */
			if (IsFirstInStatement(fcinfo, RowText(&rows[i], DEVICE_HOST), replayed ? " " : ""))
				StatementPostpone((RowWork){GuardHost, RowText(&rows[i], DEVICE_HOST), .replayed = replayed});
		}
	if (replayed || (tuples[0] && tuples[1] && IsSameDevice(&rows[0], &rows[1])))
		return PointerGetDatum(NULL);
	if (tuples[0])
		StatementPostpone((RowWork){tuples[1] ? CheckRenamed : CheckDeleted, .tuple = tuples[0]});
	if (tuples[0] && tuples[1])
	{
		StatementPostpone((RowWork){CheckRenamed, .tuple = tuples[1]});
		StatementPostpone((RowWork){TakeTraitsAlong, RowText(&rows[1], DEVICE_HOST),
		                            RowText(&rows[1], DEVICE_NAME), tuples[0]});
	}
	if (tuples[1] &&
	    IsFirstInStatement(fcinfo, RowText(&rows[1], DEVICE_HOST), RowText(&rows[1], DEVICE_RESOURCE)))
		StatementPostpone((RowWork){CheckArrived, .tuple = tuples[1]});
	return PointerGetDatum(NULL);
}

static const char *
HostIn(const TriggerData *trigger, HeapTuple tuple)
{
	Row row;

	if (!tuple)
		return NULL;
	RowFromTuple(&row, &hosts_table, trigger->tg_relation, tuple);
	return RowText(&row, HOST_NAME);
}

static void
FollowHost(const RowWork *work)
{
	DevicesFollowHost(work->host, work->new_name, work->replayed);
}

PG_FUNCTION_INFO_V1(sched_host_devices_trigger);
Datum
sched_host_devices_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);

	if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		DevicesRemoveAll();
	else if (HostUpdateOf(trigger->tg_relation, TriggerOldRow(trigger), TriggerNewRow(trigger)) ==
	         UPDATE_OF_GUARDED)
		StatementPostpone((RowWork){FollowHost, HostIn(trigger, TriggerOldRow(trigger)),
		                            HostIn(trigger, TriggerNewRow(trigger)),
		                            .replayed = WriteIsReplayed(trigger->tg_event)});
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(sched_shapes_trigger);
Datum
sched_shapes_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	Row row;

	if (TriggerNewRow(trigger))
	{
		RowFromTuple(&row, &shapes_table, trigger->tg_relation, TriggerNewRow(trigger));
		ShapeCheck(&row);
	}
	return PointerGetDatum(NULL);
}
