/*
 * attached_rows.c
 *	  Reading the rows of an attached table, and writing their hosts back.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "base/names.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "store/attachments.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

typedef struct Writing
{
	Oid relation;
	const char *key;
} Writing;

static const Writing *writing;

void (*attached_defer_host)(const AttachedTable *table, const char *key);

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

bool
AttachedHasOtherKeys(const AttachedTable *table)
{
	List *indexes = RelationGetIndexList(table->relation);
	ListCell *cell;

	foreach (cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		bool is_key = index->rd_index->indisunique || index->rd_index->indisexclusion;

		index_close(index, AccessShareLock);
		if (is_key && lfirst_oid(cell) != table->key_index)
			return true;
	}
	return false;
}

/*
 * A domain's checks are its owner's code, which must not run as whoever writes to the table through a verb.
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

	HeapTuple changed =
	    heap_modify_tuple_by_cols(tuple, RelationGetDescr(table->relation), 1, &column, &value, &is_null);

	if (!NameEquals(AttachedHost(table, changed), host))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("column \"%s\" cannot hold the host name \"%s\"",
		               NameStr(Column(table, table->host_column)->attname), host),
		        errdetail("Its type reads that as \"%s\".", AttachedHost(table, changed)));
	return changed;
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

/*
 * PostgreSQL lets no trigger be deferred past the end of a sandbox, so the table's deferred constraints are
 * checked at once while we write to it.
 */
static void
SetDeferredConstraints(const AttachedTable *table, bool deferred)
{
	const TriggerDesc *triggers = table->relation->trigdesc;
	ConstraintsSetStmt statement = {.type = T_ConstraintsSetStmt, .deferred = deferred};

	for (int i = 0; triggers && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];
		HeapTuple tuple = trigger->tginitdeferred && TRIGGER_FOR_UPDATE(trigger->tgtype) &&
		                          RI_FKey_trigger_type(trigger->tgfoid) != RI_TRIGGER_PK
		                      ? SearchSysCache1(CONSTROID, ObjectIdGetDatum(trigger->tgconstraint))
		                      : NULL;

		if (!tuple)
			continue;

		Form_pg_constraint constraint = (Form_pg_constraint) GETSTRUCT(tuple);

		statement.constraints =
		    lappend(statement.constraints, makeRangeVar(get_namespace_name(constraint->connamespace),
		                                                pstrdup(NameStr(constraint->conname)), -1));
		ReleaseSysCache(tuple);
	}
	if (statement.constraints)
		AfterTriggerSetState(&statement);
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

	bool writes = *between != '\0';

	if (writes)
		SetDeferredConstraints(table, false);
	SPI_connect();
	SPI_execute_with_args(command, 2, types, values, host ? "  " : " n", false, 0);

	uint64 rows = SPI_processed;

	SPI_finish();
	if (writes)
		SetDeferredConstraints(table, true);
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
		const char *column = quote_identifier(NameStr(Column(table, table->host_column)->attname));

		if (ExecuteOnRow(table, "UPDATE", psprintf("SET %s = $2", column), "", key, host) == 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			        errmsg("could not write the host of row \"%s\" in table \"%s\"", key,
			               RelationGetRelationName(table->relation)),
			        errdetail("A trigger or a rule of the table skipped the update."));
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
AttachedRowsNeedHosts(const char *prefix)
{
	const char *key;
	AttachedTable *table = OpenTableOf(&(Job){.name = prefix, .attachment = prefix}, AccessShareLock, &key);

	if (!table)
		return false;

	bool need = table->fault || AttachedHostIsRequired(table);

	table_close(table->relation, NoLock);
	return need;
}

bool
AttachedRowLock(const Job *job, bool wait)
{
	const char *key;
	AttachedTable *table = OpenTableOf(job, RowExclusiveLock, &key);

	if (!table)
		return true;

	bool locked = table->fault ||
	              ExecuteOnRow(table, "SELECT FROM", "",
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
	if (!table->fault && attached_defer_host)
		attached_defer_host(table, key);
	else if (!table->fault)
		AttachedWriteHost(table, key, host);
	table_close(table->relation, NoLock);
}

const char *
AttachedRowProblem(const Job *job, const char *host, Snapshot snapshot)
{
	const char *key;
	AttachedTable *table = OpenTableOf(job, AccessShareLock, &key);

	if (!table)
		return "has lost its attached table";

	HeapTuple tuple = table->fault ? NULL : AttachedFetch(table, key, snapshot);
	const char *shown = tuple ? AttachedHost(table, tuple) : NULL;
	const char *problem = NULL;

	if (table->fault)
		problem = psprintf("is of a table that %s", table->fault);
	else if (!tuple)
		problem = "has no row in its attached table";
	else if (!NameEquals(shown, host) && (host || !AttachedHostIsRequired(table)))
		problem = psprintf("is on %s, and its row says %s", host ? host : "no host", shown ? shown : "none");
	table_close(table->relation, NoLock);
	return problem;
}
