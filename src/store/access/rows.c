/*
 * rows.c
 *	  Scanning the extension's tables, and reading and filling in their rows.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "base/names.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "store/access/tables.h"
#include "store/supposed.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#define PREFETCH_BYTES 512

static void
ScanBegin(RowScan *scan, Table *table, int index, Snapshot snapshot, int count, ScanKey keys)
{
	scan->relation = TableOpen(table, AccessShareLock);
	scan->descriptor =
	    systable_beginscan(scan->relation, index < 0 ? InvalidOid : TableIndexOid(table, index), index >= 0,
	                       snapshot, count, keys);
}

void
ScanAll(RowScan *scan, Table *table, Snapshot snapshot)
{
	ScanBegin(scan, table, -1, snapshot, 0, NULL);
}

void
ScanIndex(RowScan *scan, Table *table, int index, Snapshot snapshot, int count, ScanKey keys)
{
	ScanBegin(scan, table, index, snapshot, count, keys);
}

void
ScanName(RowScan *scan, Table *table, int index, int column, Snapshot snapshot, const char *name)
{
	ScanKeyData key;

	KeyText(&key, column, name);
	ScanBegin(scan, table, index, snapshot, 1, &key);
}

static void
Deform(Row *row, Relation relation, HeapTuple tuple)
{
	row->tid = tuple->t_self;
	heap_deform_tuple(tuple, RelationGetDescr(relation), row->values, row->nulls);
}

bool
ScanNext(RowScan *scan)
{
	CHECK_FOR_INTERRUPTS();

	HeapTuple tuple = systable_getnext(scan->descriptor);

	if (!tuple)
	{
		ScanEnd(scan);
		return false;
	}

	/* A page fills from its end, which the processor's own prefetching follows poorly. */
	__builtin_prefetch((const char *) tuple->t_data - PREFETCH_BYTES);
	__builtin_prefetch((const char *) tuple->t_data - PREFETCH_BYTES - PG_CACHE_LINE_SIZE / 2);
	Deform(&scan->row, scan->relation, tuple);
	return true;
}

void
ScanEnd(RowScan *scan)
{
	systable_endscan(scan->descriptor);
	table_close(scan->relation, NoLock);
}

void
RowFetch(Table *table, ItemPointer tid, Snapshot snapshot, Row *row)
{
	Relation relation = TableOpen(table, AccessShareLock);
	HeapTupleData tuple = {.t_self = *tid};
	Buffer buffer;

	if (!heap_fetch(relation, snapshot, &tuple, &buffer, false))
		elog(ERROR, "could not fetch a row of \"%s\"", table->name);
	Deform(row, relation, heap_copytuple(&tuple));
	ReleaseBuffer(buffer);
	table_close(relation, NoLock);
}

void
KeyText(ScanKey key, int column, const char *value)
{
	ScanKeyInit(key, (AttrNumber) (column + 1), BTEqualStrategyNumber, F_TEXTEQ, CStringGetTextDatum(value));
}

void
KeyInteger(ScanKey key, int column, int32 value)
{
	ScanKeyInit(key, (AttrNumber) (column + 1), BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(value));
}

void
KeyBigint(ScanKey key, int column, StrategyNumber strategy, int64 value)
{
	static const RegProcedure by_strategy[] = {InvalidOid, F_INT8LT, F_INT8LE, F_INT8EQ, F_INT8GE, F_INT8GT};

	ScanKeyInit(key, (AttrNumber) (column + 1), strategy, by_strategy[strategy], Int64GetDatum(value));
}

char *
RowText(const Row *row, int column)
{
	return row->nulls[column] ? NULL : TextDatumGetCString(row->values[column]);
}

void *
RowVarlena(const Row *row, int column)
{
	return row->nulls[column] ? NULL : PG_DETOAST_DATUM_COPY(row->values[column]);
}

List *
RowNames(const Row *row, int column)
{
	return row->nulls[column] ? NIL : NamesFromArray(row->values[column], "stored");
}

List *
RowNamesInOrder(const Row *row, int column)
{
	return row->nulls[column] ? NIL : NamesInOrder(row->values[column], "stored");
}

List *
RowIntegers(const Row *row, int column)
{
	List *integers = NIL;
	Datum *elements;
	int count = 0;

	if (!row->nulls[column])
		deconstruct_array(DatumGetArrayTypeP(row->values[column]), INT4OID, sizeof(int32), true, TYPALIGN_INT,
		                  &elements, NULL, &count);
	for (int i = 0; i < count; i++)
		integers = lappend_int(integers, DatumGetInt32(elements[i]));
	return integers;
}

const Interval *
RowInterval(const Row *row, int column)
{
	return row->nulls[column] ? NULL
	                          : DatumGetIntervalP(datumCopy(row->values[column], false, sizeof(Interval)));
}

TimestampTz
RowTime(const Row *row, int column, TimestampTz otherwise)
{
	return row->nulls[column] ? otherwise : DatumGetTimestampTz(row->values[column]);
}

void
RowClear(Row *row)
{
	memset(row->values, 0, sizeof(row->values));
	memset(row->nulls, true, sizeof(row->nulls));
}

void
RowSet(Row *row, int column, Datum value)
{
	row->values[column] = value;
	row->nulls[column] = false;
}

void
RowSetVarlena(Row *row, int column, const void *value)
{
	row->values[column] = PointerGetDatum(value);
	row->nulls[column] = value == NULL;
}

void
RowSetText(Row *row, int column, const char *value)
{
	RowSetVarlena(row, column, value ? cstring_to_text(value) : NULL);
}

void
RowSetNames(Row *row, int column, const List *names)
{
	RowSetVarlena(row, column, names ? DatumGetPointer(NamesToArray(names)) : NULL);
}

void
RowSetIntegers(Row *row, int column, const List *integers)
{
	int count = list_length(integers);
	Datum *elements = count > 0 ? palloc(sizeof(Datum) * count) : NULL;

	for (int i = 0; i < count; i++)
		elements[i] = Int32GetDatum(list_nth_int(integers, i));
	RowSetVarlena(row, column,
	              count > 0 ? construct_array(elements, count, INT4OID, sizeof(int32), true, TYPALIGN_INT)
	                        : NULL);
}

void
RowSetTime(Row *row, int column, TimestampTz time, TimestampTz as_null)
{
	row->values[column] = TimestampTzGetDatum(time);
	row->nulls[column] = time == as_null;
}

void
RowFromTuple(Row *row, Table *table, Relation relation, HeapTuple tuple)
{
	if (RelationGetRelid(relation) != TableOid(table))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
		        errmsg("this trigger function is only for table \"%s\"", table->name));
	Deform(row, relation, tuple);
}

Snapshot
SnapshotPushFresh(void)
{
	/* A forecast sees its own changes, and nobody else's. */
	if (unlikely(supposing_snapshot))
	{
		PushActiveSnapshot(supposing_snapshot);
		return supposing_snapshot;
	}
	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	return GetActiveSnapshot();
}

Snapshot
SnapshotPushLatest(void)
{
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	return GetActiveSnapshot();
}
