/*
 * tables.h
 *	  Reading and writing the extension's own tables, without SQL.
 *
 * Nothing here checks rights or fires the extension's own triggers. Writes honour what users have added.
 */
#ifndef SCHEDPG_TABLES_H
#define SCHEDPG_TABLES_H

#include "access/genam.h"
#include "base/resources.h"
#include "base/user_function.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/snapmgr.h"

#define TABLE_MAX_COLUMNS 64
#define TABLE_MAX_INDEXES 8
#define TABLE_MAX_ADDED 16
#define NO_COLUMN (-1)

/*
 * Each module declares its tables with the first three members. "columns" has a letter for the type of each
 * column that the extension made, which is checked before any is read:
 *
 *	b boolean	i integer	l bigint	L bigint[]	f float8	n numeric	z timestamptz	v interval
 *	t text		T text[]	y bytea		j jsonb		c regclass	R sched_resources	I integer[]
 *	r tstzrange
 *
 * "indexes" are those that the extension made, the primary key first. A partial one must be
 * WHERE <its first column> IS NOT NULL.
 *
 * "added" are the columns that an update script appends. A user's column may precede them, so they are found
 * by name, and a database that has not been updated lacks them.
 */
typedef struct Table
{
	const char *name;
	const char *columns;
	const char *indexes[TABLE_MAX_INDEXES];
	struct
	{
		const char *name;
		char type;
		int column; /* or NO_COLUMN; good once the table has been opened */
	} added[TABLE_MAX_ADDED];

	bool current;
	Oid oid;
	Oid index_oids[TABLE_MAX_INDEXES];
	uint64 identity; /* of its file and its triggers */
	List *alterations;
	bool triggers_off; /* or not firing in the sessions that they should */

	bool inspected;     /* whether the rest is known */
	bool customized;    /* it has something that only the executor can honour */
	List *own_triggers; /* their oids */
	struct
	{
		Oid oid;
		int column;
	} partial_indexes[TABLE_MAX_INDEXES]; /* in the places of "indexes"; the oid is invalid for any other */
} Table;

/* tables.c */
extern void TablesInit(void);
extern Oid ExtensionSchema(void); /* InvalidOid where the extension is not installed */
extern Oid ExtensionRelation(const char *name);
extern char *ExtensionName(const char *name);    /* qualified and quoted */
extern Sandbox ExtensionSandboxEnter(Oid owner); /* for what users have added to our tables */
extern Oid ResourcesType(void);
extern Oid TypeOfLetter(char letter);
extern bool TableExists(Table *table); /* one that came after 0.1.0 does not until the update */
extern Oid TableOid(Table *table);
extern Oid TableIndexOid(Table *table, int index);
extern Relation TableOpen(Table *table, LOCKMODE mode);

/* Keeps the table from being dropped, truncated or rewritten, as a query on it would. */
extern void TableHold(Table *table);

/* Changes whenever a table that has been used is replaced or has its triggers altered. */
extern uint64 TablesEpoch(void);

/*
 * Whether the triggers of all those tables are on, and the snapshot sees how tables and triggers were last
 * altered.
 */
extern bool TablesAreTracked(Snapshot snapshot);

/* rows.c. Columns count from 0. */
typedef struct Row
{
	ItemPointerData tid;
	Datum values[TABLE_MAX_COLUMNS];
	bool nulls[TABLE_MAX_COLUMNS];
} Row;

/* Its row points into a buffer, and lasts until the next step. */
typedef struct RowScan
{
	Relation relation;
	SysScanDesc descriptor;
	Row row;
} RowScan;

extern void ScanAll(RowScan *scan, Table *table, Snapshot snapshot);
extern void ScanIndex(RowScan *scan, Table *table, int index, Snapshot snapshot, int count, ScanKey keys);
extern void ScanName(RowScan *scan, Table *table, int index, int column, Snapshot snapshot, const char *name);
extern bool ScanNext(RowScan *scan); /* ends the scan when it returns false */
extern void ScanEnd(RowScan *scan);  /* to stop early */

/* Copies the version at the tid, which the snapshot must see. */
extern void RowFetch(Table *table, ItemPointer tid, Snapshot snapshot, Row *row);

extern void KeyText(ScanKey key, int column, const char *value);
extern void KeyInteger(ScanKey key, int column, int32 value);
extern void KeyBigint(ScanKey key, int column, StrategyNumber strategy, int64 value);

/* These copy, and give NULL or NIL for a null. */
extern char *RowText(const Row *row, int column);
extern void *RowVarlena(const Row *row, int column);
extern List *RowNames(const Row *row, int column); /* sorted */
extern List *RowNamesInOrder(const Row *row, int column);
extern List *RowIntegers(const Row *row, int column);
extern const Interval *RowInterval(const Row *row, int column);
extern TimestampTz RowTime(const Row *row, int column, TimestampTz otherwise);

/* These store a null for NULL or NIL. */
extern void RowClear(Row *row);
extern void RowSet(Row *row, int column, Datum value);
extern void RowSetText(Row *row, int column, const char *value);
extern void RowSetVarlena(Row *row, int column, const void *value);
extern void RowSetNames(Row *row, int column, const List *names);
extern void RowSetIntegers(Row *row, int column, const List *integers);
extern void RowSetTime(Row *row, int column, TimestampTz time, TimestampTz as_null);

extern void RowFromTuple(Row *row, Table *table, Relation relation, HeapTuple tuple);

/*
 * A snapshot that sees our writes so far and, at READ COMMITTED, all that has committed. The caller pops it.
 */
extern Snapshot SnapshotPushFresh(void);
extern Snapshot SnapshotPushLatest(void); /* sees all that has committed, at any level */

/*
 * writes.c. The caller gives the extension's columns. Those that users have added get their defaults in a new
 * row, and keep their values in a replaced one. Users' triggers may advance the command counter.
 *
 * Replacing keeps the primary key. It and deleting need the row locked, or some lock that stands for it.
 */
extern bool TableIsCustomized(Table *table); /* locks it for writing */
extern void RowInsert(Table *table, Row *row);
extern void RowReplace(Table *table, Row *row);
extern void RowDelete(Table *table, ItemPointer tid);

/* Replaces a row by one with another primary key. */
extern void RowRename(Table *table, Row *row);

/* Replaces the latest row that has the same primary key, or inserts. The caller keeps other writers out. */
extern void RowUpsert(Table *table, Row *row);

/*
 * Deletes the row and returns NULL, or returns the error with which a user's foreign key or trigger keeps it.
 * Without "wait", a lock on the row keeps it too. Such triggers may call verbs, so no plan may be under way.
 */
extern ErrorData *RowTryDelete(Table *table, ItemPointer tid, bool wait);

/* executor.c. Raises 0A000 in users' code that one of those writes has set off, other than RowTryDelete. */
extern void PreventInsideRowWrite(const char *verb, const char *object);

#endif
