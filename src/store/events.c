/*
 * events.c
 *	  The record of cycles and of what they did.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "store/events.h"
#include "store/access/locks.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#define CYCLE_HISTORY 1000

enum
{
	RECORD_ID,
	RECORD_TIME,
	EVENT_ACTION,
	CYCLE_DURATION = EVENT_ACTION,
	CYCLE_POLICY,
	CYCLE_DISTRIBUTION,
	CYCLE_PLACED,
	CYCLE_PENDING
};

int event_history = 100000;

static Table events_table = {"sched_event_rows", "lzttit", {"sched_event_rows_pkey"}};
static Table cycles_table = {"sched_cycle_rows", "lzvtfll", {"sched_cycle_rows_pkey"}};

/* 0 if no id is that high. */
static int64
LastIdFrom(Table *table, Snapshot snapshot, int64 least)
{
	ScanKeyData key;

	KeyBigint(&key, RECORD_ID, BTGreaterEqualStrategyNumber, least);

	Relation relation = TableOpen(table, AccessShareLock);
	Relation index = index_open(TableIndexOid(table, 0), AccessShareLock);
	SysScanDesc scan = systable_beginscan_ordered(relation, index, snapshot, 1, &key);
	HeapTuple tuple = systable_getnext_ordered(scan, BackwardScanDirection);
	bool is_null;
	int64 id =
	    tuple ? DatumGetInt64(heap_getattr(tuple, RECORD_ID + 1, RelationGetDescr(relation), &is_null)) : 0;

	systable_endscan_ordered(scan);
	index_close(index, NoLock);
	table_close(relation, NoLock);
	return id;
}

/* An index scan reads all the entries of a page that match, so this looks first at those since the last call.
 */
static int64
LastId(Table *table, Snapshot snapshot)
{
	static int64 last_event;
	static int64 last_cycle;
	int64 *last = table == &events_table ? &last_event : &last_cycle;

	*last = LastIdFrom(table, snapshot, *last);
	if (*last == 0)
		*last = LastIdFrom(table, snapshot, PG_INT64_MIN);
	return *last;
}

void
CycleLock(void)
{
	NameLock(&cycles_table, "cycle", ExclusiveLock, true);
	if (!IsolationUsesXactSnapshot())
		return;
	if (LastId(&cycles_table, SnapshotPushFresh()) != LastId(&cycles_table, SnapshotSelf))
		RetryOrFail();
	PopActiveSnapshot();
}

List *
EventAppend(List *events, Event event)
{
	return lappend(events, memcpy(palloc(sizeof(Event)), &event, sizeof(Event)));
}

void
EventToRow(const Event *event, Row *row, int first)
{
	static const char *const action_names[] = {"placed",    "expired", "reserved", "unreserved",
	                                           "timed-out", "lost",    "preempted"};

	RowSetText(row, first, action_names[event->action]);
	RowSetText(row, first + 1, event->job);
	RowSet(row, first + 2, Int32GetDatum(EventInstance(event)));
	row->nulls[first + 2] = EventInstance(event) == 0;
	RowSetText(row, first + 3, event->host);
}

static void
FillEvent(const void *event, Row *row)
{
	RowSet(row, RECORD_TIME, TimestampTzGetDatum(ClockNow()));
	EventToRow(event, row, EVENT_ACTION);
}

static void
FillCycle(const void *item, Row *row)
{
	const CycleRecord *record = item;
	Interval *duration = palloc0(sizeof(Interval));

	duration->time = record->ended_at - record->started_at;
	RowSet(row, RECORD_TIME, TimestampTzGetDatum(record->started_at));
	RowSet(row, CYCLE_DURATION, IntervalPGetDatum(duration));
	RowSetText(row, CYCLE_POLICY, record->policy);
	if (record->distribution > 0)
		RowSet(row, CYCLE_DISTRIBUTION, Float8GetDatum(record->distribution));
	RowSet(row, CYCLE_PLACED, Int64GetDatum(record->placed));
	RowSet(row, CYCLE_PENDING, Int64GetDatum(record->pending));
}

/* Numbers the items on from the table's last id, and leaves the last "history" rows. */
static int64
Append(Table *table, const List *items, void (*fill)(const void *item, Row *row), int history)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	Snapshot snapshot = SnapshotPushFresh();
	int64 first = LastId(table, snapshot) + 1;
	int64 last = first + list_length(items) - 1;
	ScanKeyData key;
	RowScan scan;
	Row row;

	KeyBigint(&key, RECORD_ID, BTLessEqualStrategyNumber, last - history);
	for (ScanIndex(&scan, table, 0, snapshot, 1, &key); ScanNext(&scan);)
		RowDelete(table, &scan.row.tid);
	PopActiveSnapshot();

	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (int i = Max(list_length(items) - history, 0); i < list_length(items); i++)
	{
		CHECK_FOR_INTERRUPTS();
		RowClear(&row);
		RowSet(&row, RECORD_ID, Int64GetDatum(first + i));
		fill(list_nth(items, i), &row);
		RowInsert(table, &row);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return last;
}

int64
EventsStore(const List *events)
{
	return events ? Append(&events_table, events, FillEvent, event_history) : 0;
}

void
CyclesStore(const List *records)
{
	Append(&cycles_table, records, FillCycle, CYCLE_HISTORY);
}
