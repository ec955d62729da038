/*
 * rows.c
 *	  Scanning, inserting, replacing and deleting rows of the extension's tables.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "base/names.h"
#include "catalog/index.h"
#include "catalog/pg_collation.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "store/tables.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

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
RowFromTuple(Row *row, Table *table, Relation relation, HeapTuple tuple)
{
	if (RelationGetRelid(relation) != TableOid(table))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
		        errmsg("this trigger function is only for table \"%s\"", table->name));
	Deform(row, relation, tuple);
}

/* Whether an index has only columns and, if it is partial, is one of ours. */
static bool
IsSimple(const Table *table, Relation index, bool partial)
{
	bool simple = !partial;

	for (int i = 0; !simple && i < TABLE_MAX_INDEXES && table->indexes[i]; i++)
		simple = strcmp(RelationGetRelationName(index), table->indexes[i]) == 0;
	return simple && heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL);
}

/* Its expressions run as the table's owner, as they do when the index is built. */
static void
AddToComputedIndex(Relation relation, Relation index, HeapTuple tuple, IndexUniqueCheck check)
{
	Sandbox sandbox = ExtensionSandboxEnter(relation->rd_rel->relowner);
	EState *state = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(state->es_query_cxt);
	ExprContext *context = GetPerTupleExprContext(state);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsHeapTuple);
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	PushActiveSnapshot(GetTransactionSnapshot());

	IndexInfo *info = BuildIndexInfo(index);

	context->ecxt_scantuple = ExecStoreHeapTuple(tuple, slot, false);
	if (ExecQual(ExecPrepareQual(info->ii_Predicate, state), context))
	{
		FormIndexDatum(info, slot, state, values, nulls);
		index_insert(index, values, nulls, &tuple->t_self, relation, check, false, info);
	}
	PopActiveSnapshot();
	ExecDropSingleTupleTableSlot(slot);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(state);
	SandboxLeave(sandbox);
}

static void
AddToSimpleIndex(Relation relation, Relation index, Row *row, bool partial, bool is_new)
{
	const FormData_pg_index *form = index->rd_index;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	for (int i = 0; i < form->indnatts; i++)
	{
		values[i] = row->values[form->indkey.values[i] - 1];
		nulls[i] = row->nulls[form->indkey.values[i] - 1];
	}

	/* Checking a key that has not changed would walk every version of a much-updated row. */
	if (!(partial && form->indnatts > 0 && nulls[0]))
		index_insert(index, values, nulls, &row->tid, relation,
		             form->indisunique && is_new ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, !is_new,
		             &(IndexInfo){.type = T_IndexInfo, .ii_Context = CurrentMemoryContext});
}

static void
AddToIndex(Table *table, Relation relation, Oid oid, Row *row, HeapTuple tuple, bool is_new)
{
	Relation index = index_open(oid, RowExclusiveLock);
	const FormData_pg_index *form = index->rd_index;
	bool partial = !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL);

	if (form->indisready && IsSimple(table, index, partial))
		AddToSimpleIndex(relation, index, row, partial, is_new);
	else if (form->indisready)
		AddToComputedIndex(relation, index, tuple, form->indisunique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO);
	index_close(index, NoLock);
}

static void
Write(Table *table, Row *row, bool is_new)
{
	Relation relation = TableOpen(table, RowExclusiveLock);
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(relation), row->values, row->nulls);
	ListCell *cell;

	if (is_new)
		simple_heap_insert(relation, tuple);
	else
		HeapUpdateCompat(relation, &row->tid, tuple);
	row->tid = tuple->t_self;
	if (!HeapTupleIsHeapOnly(tuple))
		foreach (cell, RelationGetIndexList(relation))
			AddToIndex(table, relation, lfirst_oid(cell), row, tuple, is_new);
	heap_freetuple(tuple);
	table_close(relation, NoLock);
}

void
RowInsert(Table *table, Row *row)
{
	Write(table, row, true);
}

void
RowReplace(Table *table, Row *row)
{
	Write(table, row, false);
}

void
RowDelete(Table *table, ItemPointer tid)
{
	Relation relation = TableOpen(table, RowExclusiveLock);

	simple_heap_delete(relation, tid);
	table_close(relation, NoLock);
}

Snapshot
SnapshotPushFresh(void)
{
	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	return GetActiveSnapshot();
}
