/*
 * writes.c
 *	  Inserting, replacing and deleting rows of the extension's tables.
 *
 * Setting up the executor costs more than writing a row, and a claim writes several. So a table that is as
 * the extension made it is written with the heap and index functions, as PostgreSQL writes its catalogs. A
 * table with anything more goes through the executor (executor.c).
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "store/access/executor.h"
#include "store/access/locks.h"
#include "store/access/triggers.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/*
 * Whether the index is one that the extension made, and so one that AddToIndex can keep. If it is also
 * partial, that is noted in the table.
 */
static bool
InspectIndex(Table *table, Oid oid)
{
	Relation index = index_open(oid, AccessShareLock);
	int place = -1;

	for (int i = 0; i < TABLE_MAX_INDEXES && table->indexes[i]; i++)
		if (strcmp(RelationGetRelationName(index), table->indexes[i]) == 0)
			place = i;

	bool own = place >= 0 && index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indimmediate &&
	           !index->rd_index->indisexclusion &&
	           heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL);

	if (own && !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
	{
		table->partial_indexes[place].oid = oid;
		table->partial_indexes[place].column = index->rd_index->indkey.values[0] - 1;
	}
	index_close(index, AccessShareLock);
	return own;
}

/*
 * Finds out what has been added to the table. Foreign keys, in either direction, show as triggers. Any later
 * addition invalidates the relation, whereupon TableOid asks for another look.
 */
static void
Inspect(Table *table, Relation relation)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	const TriggerDesc *triggers = CopyTriggerDesc(relation->trigdesc);
	bool customized =
	    relation->rd_rel->relispartition || (descriptor->constr && descriptor->constr->num_check > 0);
	List *own_triggers = NIL;
	ListCell *cell;

	for (int i = 0; i < descriptor->natts; i++)
		customized |= !IsOwnColumn(table, i) && !TupleDescAttr(descriptor, i)->attisdropped;
	for (int i = 0; triggers && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (TriggerProperFiring(relation, trigger->tgname, trigger->tgfoid))
			own_triggers = lappend_oid(own_triggers, trigger->tgoid);
		else
			customized = true;
	}
	memset(table->partial_indexes, 0, sizeof(table->partial_indexes));
	foreach (cell, RelationGetIndexList(relation))
		customized |= !InspectIndex(table, lfirst_oid(cell));

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	List *earlier = table->own_triggers;

	table->own_triggers = list_copy(own_triggers);
	MemoryContextSwitchTo(caller);
	list_free(earlier);
	table->customized = customized;
	table->inspected = true;
}

/* Opens the table, and makes sure that "customized" is current. */
static Relation
OpenToWrite(Table *table)
{
	Relation relation = TableOpen(table, RowExclusiveLock);

	if (!table->inspected)
		Inspect(table, relation);
	return relation;
}

bool
TableIsCustomized(Table *table)
{
	table_close(OpenToWrite(table), NoLock);
	return table->customized;
}

/* Whether the row has a null in a column that a user has made NOT NULL. */
static bool
BreaksNotNull(const Row *row, TupleDesc descriptor)
{
	for (int i = 0; i < descriptor->natts; i++)
		if (row->nulls[i] && TupleDescAttr(descriptor, i)->attnotnull)
			return true;
	return false;
}

/* Adds a row to one of our own indexes, which have the form that tables.h describes. */
static void
AddToIndex(Relation relation, Relation index, Row *row, bool is_new)
{
	const FormData_pg_index *form = index->rd_index;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	if (row->nulls[form->indkey.values[0] - 1] &&
	    !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return;
	for (int i = 0; i < form->indnatts; i++)
	{
		values[i] = row->values[form->indkey.values[i] - 1];
		nulls[i] = row->nulls[form->indkey.values[i] - 1];
	}

	/* Checking a key that has not changed would walk every version of a much-updated row. */
	index_insert(index, values, nulls, &row->tid, relation,
	             form->indisunique && is_new ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, !is_new,
	             &(IndexInfo){.type = T_IndexInfo, .ii_Context = CurrentMemoryContext});
}

/*
 * Whether the index is known to be a partial one that leaves the row out. Most are, and opening them all
 * would take more locks than a backend can keep out of the shared lock table.
 */
static bool
LeavesOut(const Table *table, Oid index, const Row *row)
{
	for (int i = 0; i < TABLE_MAX_INDEXES; i++)
		if (table->partial_indexes[i].oid == index)
			return row->nulls[table->partial_indexes[i].column];
	return false;
}

/*
 * Adds the row to every index that is ready. An index that was begun concurrently after Inspect looked cannot
 * become ready while we hold our lock.
 */
static void
AddToIndexes(const Table *table, Relation relation, Row *row, bool is_new)
{
	List *indexes = RelationGetIndexList(relation);
	ListCell *cell;

	foreach (cell, indexes)
	{
		if (LeavesOut(table, lfirst_oid(cell), row))
			continue;

		Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

		if (index->rd_index->indisready)
			AddToIndex(relation, index, row, is_new);
		index_close(index, NoLock);
	}
	list_free(indexes);
}

/* Writes to a table that has nothing but our own columns, B-trees and triggers. */
static void
WriteDirectly(const RowWrite *write, Relation relation)
{
	CheckCmdReplicaIdentity(relation, write->command);
	if (!write->row)
	{
		simple_heap_delete(relation, write->tid);
		return;
	}

	HeapTuple tuple = heap_form_tuple(RelationGetDescr(relation), write->row->values, write->row->nulls);

	if (write->command == CMD_INSERT)
		simple_heap_insert(relation, tuple);
	else
		HeapUpdateCompat(relation, write->tid, tuple);
	*write->tid = tuple->t_self;
	if (!HeapTupleIsHeapOnly(tuple))
		AddToIndexes(write->table, relation, write->row, write->command == CMD_INSERT);
	heap_freetuple(tuple);
}

/* Takes the cheapest way that is right for the table and the row. */
static void
Write(const RowWrite *write)
{
	/* The heap needs a snapshot to keep toasted values from being vacuumed, and at commit there is none. */
	bool lacks_snapshot = !ActiveSnapshotSet();

	if (lacks_snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());

	Relation relation = OpenToWrite(write->table);

	if (write->table->customized || write->rekeys ||
	    (write->row && BreaksNotNull(write->row, RelationGetDescr(relation))))
		ExecuteRowWrite(write, relation);
	else
		WriteDirectly(write, relation);
	table_close(relation, NoLock);
	if (lacks_snapshot)
		PopActiveSnapshot();
}

void
RowInsert(Table *table, Row *row)
{
	Write(&(RowWrite){.table = table, .command = CMD_INSERT, .tid = &row->tid, .row = row});
}

void
RowReplace(Table *table, Row *row)
{
	Write(&(RowWrite){.table = table, .command = CMD_UPDATE, .tid = &row->tid, .row = row});
}

void
RowRename(Table *table, Row *row)
{
	Write(&(RowWrite){.table = table, .command = CMD_UPDATE, .tid = &row->tid, .row = row, .rekeys = true});
}

void
RowDelete(Table *table, ItemPointer tid)
{
	Write(&(RowWrite){.table = table, .command = CMD_DELETE, .tid = tid});
}

void
RowUpsert(Table *table, Row *row)
{
	TableHold(table);

	Relation index = index_open(TableIndexOid(table, 0), AccessShareLock);
	int count = IndexRelationGetNumberOfKeyAttributes(index);
	ScanKeyData keys[INDEX_MAX_KEYS];
	RowScan scan;

	for (int i = 0; i < count; i++)
	{
		AttrNumber column = index->rd_index->indkey.values[i];
		Oid type = index->rd_opcintype[i];
		Oid equals = get_opfamily_member(index->rd_opfamily[i], type, type, BTEqualStrategyNumber);

		ScanKeyInit(&keys[i], column, BTEqualStrategyNumber, get_opcode(equals), row->values[column - 1]);
	}
	index_close(index, NoLock);
	CommandCounterIncrement();
	ScanIndex(&scan, table, 0, SnapshotSelf, count, keys);
	if (!ScanNext(&scan))
	{
		RowInsert(table, row);
		return;
	}
	row->tid = scan.row.tid;
	ScanEnd(&scan);
	RowReplace(table, row);
}

/* Write, in the form that AllOrError takes. */
static bool
Attempt(void *write)
{
	Write(write);
	return true;
}

ErrorData *
RowTryDelete(Table *table, ItemPointer tid, bool wait)
{
	RowWrite write = {.table = table, .command = CMD_DELETE, .tid = tid, .tentative = true, .nowait = !wait};

	if (!TableIsCustomized(table))
	{
		Write(&write);
		return NULL;
	}

	ErrorData *error = AllOrError(Attempt, &write);

	if (error &&
	    (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ? wait : ErrorIsCircumstantial(error->sqlerrcode)))
		ReThrowError(error);
	return error;
}
