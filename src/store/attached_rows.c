/*
 * attached_rows.c
 *	  Reading the rows of an attached table, and writing their hosts back.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "base/names.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "store/attachments.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

typedef struct Writing
{
	Oid relation;
	const char *key;
} Writing;

static const Writing *writing;

static Form_pg_attribute
Column(const AttachedTable *table, AttrNumber column)
{
	return TupleDescAttr(RelationGetDescr(table->relation), column - 1);
}

static char *
ColumnText(const AttachedTable *table, HeapTuple tuple, AttrNumber column)
{
	return SPI_getvalue(tuple, RelationGetDescr(table->relation), column);
}

static Datum
ColumnValue(const AttachedTable *table, AttrNumber column, const char *text)
{
	Oid input;
	Oid parameter;

	getTypeInputInfo(Column(table, column)->atttypid, &input, &parameter);
	return OidInputFunctionCall(input, unconstify(char *, text), parameter, Column(table, column)->atttypmod);
}

char *
AttachedKey(const AttachedTable *table, HeapTuple tuple)
{
	return ColumnText(table, tuple, table->key_column);
}

char *
AttachedHost(const AttachedTable *table, HeapTuple tuple)
{
	char *host = ColumnText(table, tuple, table->host_column);

	return host && getBaseType(Column(table, table->host_column)->atttypid) == BPCHAROID ? TrimBlanks(host)
	                                                                                     : host;
}

bool
AttachedHostIsRequired(const AttachedTable *table)
{
	return Column(table, table->host_column)->attnotnull;
}

/* A domain's checks are its owner's code, which must not run as whoever writes to the table through a verb.
 */
static Sandbox
BecomeOwner(const AttachedTable *table)
{
	Sandbox sandbox = SandboxEnter(table->relation->rd_rel->relowner, table->attachment->search_path);
	Oid owner;
	int context;

	GetUserIdAndSecContext(&owner, &context);
	SetUserIdAndSecContext(owner, context | SECURITY_NOFORCE_RLS);
	return sandbox;
}

HeapTuple
AttachedWithHost(const AttachedTable *table, HeapTuple tuple, const char *host)
{
	int column = table->host_column;
	Datum value = ColumnValue(table, table->host_column, host);
	bool is_null = host == NULL;

	return heap_modify_tuple_by_cols(tuple, RelationGetDescr(table->relation), 1, &column, &value, &is_null);
}

/* The key as a value of its base type, which runs no check of a domain. */
static Datum
KeyValue(const AttachedTable *table, const char *key, Oid *type)
{
	Oid input;
	Oid parameter;

	*type = getBaseType(Column(table, table->key_column)->atttypid);
	getTypeInputInfo(*type, &input, &parameter);
	return OidInputFunctionCall(input, unconstify(char *, key), parameter, -1);
}

HeapTuple
AttachedFetch(const AttachedTable *table, const char *key, Snapshot snapshot)
{
	Relation index = index_open(table->key_index, AccessShareLock);
	Oid equals = get_opfamily_member(index->rd_opfamily[0], index->rd_opcintype[0], index->rd_opcintype[0],
	                                 BTEqualStrategyNumber);
	ScanKeyData scan_key;
	Oid type;

	ScanKeyEntryInitialize(&scan_key, 0, table->key_column, BTEqualStrategyNumber, InvalidOid,
	                       index->rd_indcollation[0], get_opcode(equals), KeyValue(table, key, &type));
	index_close(index, NoLock);

	SysScanDesc scan = systable_beginscan(table->relation, table->key_index, true, snapshot, 1, &scan_key);
	HeapTuple tuple = heap_copytuple(systable_getnext(scan));

	systable_endscan(scan);
	return tuple;
}

List *
AttachedKeys(const AttachedTable *table, bool with_host)
{
	SysScanDesc scan = systable_beginscan(table->relation, table->key_index, true, SnapshotSelf, 0, NULL);
	List *keys = NIL;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)))
	{
		CHECK_FOR_INTERRUPTS();
		if (heap_attisnull(tuple, table->host_column, RelationGetDescr(table->relation)) != with_host)
			keys = lappend(keys, AttachedKey(table, tuple));
	}
	systable_endscan(scan);
	return keys;
}

/* "before" and "after" surround the table's name and the test of its key, which is $1. The host is $2. */
static uint64
ExecuteOnRow(const AttachedTable *table, const char *before, const char *between, const char *after,
             const char *key, const char *host)
{
	Sandbox sandbox = BecomeOwner(table);
	Oid types[] = {InvalidOid, Column(table, table->host_column)->atttypid};
	Datum values[] = {KeyValue(table, key, &types[0]),
	                  host ? ColumnValue(table, table->host_column, host) : 0};
	const char *command =
	    psprintf("%s ONLY %s %s WHERE %s OPERATOR(pg_catalog.=) $1 %s", before,
	             quote_qualified_identifier(get_namespace_name(RelationGetNamespace(table->relation)),
	                                        RelationGetRelationName(table->relation)),
	             between, quote_identifier(NameStr(Column(table, table->key_column)->attname)), after);

	SPI_connect();
	SPI_execute_with_args(command, 2, types, values, host ? "  " : " n", false, 0);

	uint64 rows = SPI_processed;

	SPI_finish();
	SandboxLeave(sandbox);
	return rows;
}

void
AttachedWriteHost(const AttachedTable *table, const char *key, const char *host)
{
	HeapTuple tuple = AttachedFetch(table, key, SnapshotSelf);
	const Writing *outer = writing;
	Writing ours = {RelationGetRelid(table->relation), key};

	if (!tuple || NameEquals(AttachedHost(table, tuple), host) || (!host && AttachedHostIsRequired(table)))
		return;
	writing = &ours;
	PG_TRY();
	{
		ExecuteOnRow(
		    table, "UPDATE",
		    psprintf("SET %s = $2", quote_identifier(NameStr(Column(table, table->host_column)->attname))),
		    "", key, host);
	}
	PG_FINALLY();
	{
		writing = outer;
	}
	PG_END_TRY();
}

bool
AttachedIsWritingHost(const AttachedTable *table, const char *key)
{
	return writing && writing->relation == RelationGetRelid(table->relation) &&
	       strcmp(writing->key, key) == 0;
}

/* NULL if the table has gone. The caller closes its relation. */
static AttachedTable *
OpenTableOf(const Job *job, LOCKMODE mode, const char **key)
{
	const Attachment *attachment = AttachmentOfPrefix(job->attachment);
	Relation relation = attachment ? try_table_open(attachment->relation, mode) : NULL;

	*key = job->name + Min(strlen(job->attachment) + 1, strlen(job->name));
	return relation ? AttachedTableDescribe(attachment, relation) : NULL;
}

bool
AttachedRowLock(const Job *job, bool wait)
{
	const char *key;
	AttachedTable *table = OpenTableOf(job, RowExclusiveLock, &key);

	if (!table)
		return true;

	bool locked = ExecuteOnRow(table, "SELECT FROM", "",
	                           wait ? "FOR NO KEY UPDATE" : "FOR NO KEY UPDATE SKIP LOCKED", key, NULL) > 0 ||
	              wait || !AttachedFetch(table, key, SnapshotSelf);

	table_close(table->relation, NoLock);
	return locked;
}

void
AttachedRowSetHost(const Job *job, const char *host)
{
	const char *key;
	AttachedTable *table = OpenTableOf(job, RowExclusiveLock, &key);

	if (!table)
		return;
	AttachedWriteHost(table, key, host);
	table_close(table->relation, NoLock);
}

bool
AttachedRowExists(const Job *job, Snapshot snapshot)
{
	const char *key;
	AttachedTable *table = OpenTableOf(job, AccessShareLock, &key);
	bool exists = table && AttachedFetch(table, key, snapshot);

	if (table)
		table_close(table->relation, NoLock);
	return exists;
}
