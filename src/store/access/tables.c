/*
 * tables.c
 *	  Finding the extension's tables, and noticing when one is replaced or altered.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "executor/spi.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "store/access/tables.h"
#include "store/access/triggers.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

/* The command that wrote a row of a catalog. */
typedef struct Alteration
{
	TransactionId xid;
	CommandId command; /* known only while the transaction is ours */
} Alteration;

static List *used_tables;
static bool any_stale;
static uint64 epoch;
static Oid schema;

static void
ForgetRelation(Datum arg, Oid relation)
{
	ListCell *cell;

	if (used_tables == NIL)
		schema = InvalidOid;
	foreach (cell, used_tables)
	{
		Table *table = lfirst(cell);

		if (!OidIsValid(relation) || relation == table->oid)
		{
			table->current = false;
			any_stale = true;
			schema = InvalidOid;
		}
	}
}

void
TablesInit(void)
{
	CacheRegisterRelcacheCallback(ForgetRelation, 0);
}

/* Reads our row of pg_extension. Returns its schema, or InvalidOid if there is no row. */
static Oid
ReadExtension(char **version)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	HeapTuple tuple;
	Oid found = InvalidOid;

	while ((tuple = systable_getnext(scan)))
		if (namestrcmp(&((Form_pg_extension) GETSTRUCT(tuple))->extname, "schedpg") == 0)
		{
			found = ((Form_pg_extension) GETSTRUCT(tuple))->extnamespace;
			*version = SPI_getvalue(tuple, RelationGetDescr(catalog), Anum_pg_extension_extversion);
		}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

Oid
ExtensionSchema(void)
{
	if (!OidIsValid(schema))
		schema = ReadExtension(&(char *){NULL});
	return schema;
}

/*
 * A database of an earlier version is served for as long as its tables have what a call needs. So this is
 * called only when something is missing, to name the likely cause.
 */
static void
RefuseIfNotUpdated(const char *relation)
{
	char *version = NULL;

	if (OidIsValid(ReadExtension(&version)) && strcmp(version, SCHEDPG_VERSION) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("extension \"schedpg\" has version %s, and its library has version %s", version,
		               SCHEDPG_VERSION),
		        errdetail("Relation \"%s\" is not as the library needs it.", relation),
		        errhint("Run ALTER EXTENSION schedpg UPDATE, and reconnect."));
}

Oid
ExtensionRelation(const char *name)
{
	Oid relation = get_relname_relid(name, ExtensionSchema());

	if (OidIsValid(relation))
		return relation;
	RefuseIfNotUpdated(name);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
	        errmsg("relation \"%s\" of extension \"schedpg\" does not exist", name));
}

char *
ExtensionName(const char *name)
{
	return quote_qualified_identifier(get_namespace_name(ExtensionSchema()), name);
}

Sandbox
ExtensionSandboxEnter(Oid owner)
{
	return SandboxEnter(owner,
	                    psprintf("%s, pg_temp", quote_identifier(get_namespace_name(ExtensionSchema()))));
}

Oid
ResourcesType(void)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("sched_resources"),
	                       ObjectIdGetDatum(ExtensionSchema()));
}

Oid
TypeOfLetter(char letter)
{
	static const char letters[] = "bilLfnzvtTyjcIr";
	static const Oid types[] = {BOOLOID,    INT4OID,        INT8OID,     INT8ARRAYOID, FLOAT8OID,
	                            NUMERICOID, TIMESTAMPTZOID, INTERVALOID, TEXTOID,      TEXTARRAYOID,
	                            BYTEAOID,   JSONBOID,       REGCLASSOID, INT4ARRAYOID, TSTZRANGEOID};

	return letter == 'R' ? ResourcesType() : types[strchr(letters, letter) - letters];
}

/* A table is named by a sched_relation, or by a regclass in a database of version 0.1.0. */
static bool
HasType(Form_pg_attribute column, char letter)
{
	return column->atttypid == TypeOfLetter(letter) ||
	       (letter == 'c' && !column->attisdropped && IsBinaryCoercible(column->atttypid, REGCLASSOID));
}

static void
CheckShape(Table *table, Relation relation)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	bool intact = relation->rd_tableam == GetHeapamTableAmRoutine() && descriptor->natts <= TABLE_MAX_COLUMNS;

	for (int i = 0; intact && table->columns[i]; i++)
		intact = i < descriptor->natts && HasType(TupleDescAttr(descriptor, i), table->columns[i]);
	for (int i = 0; intact && i < TABLE_MAX_ADDED && table->added[i].name; i++)
	{
		int number = SPI_fnumber(descriptor, table->added[i].name);

		table->added[i].column = number > 0 ? number - 1 : NO_COLUMN;
		intact = number <= 0 || SPI_gettypeid(descriptor, number) == TypeOfLetter(table->added[i].type);
	}
	if (intact)
		return;
	RefuseIfNotUpdated(table->name);
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
	        errmsg("table \"%s\" is not as extension \"schedpg\" made it", table->name),
	        errdetail("Its columns may not be dropped or given another type."));
}

static void
NoteAlteration(Table *table, HeapTuple tuple)
{
	Alteration alteration = {HeapTupleHeaderGetXmin(tuple->t_data), FirstCommandId};
	ListCell *cell;

	if (!TransactionIdIsNormal(alteration.xid))
		return;
	if (TransactionIdIsCurrentTransactionId(alteration.xid))
		alteration.command = HeapTupleHeaderGetCmin(tuple->t_data);
	foreach (cell, table->alterations)
		if (memcmp(lfirst(cell), &alteration, sizeof(Alteration)) == 0)
			return;

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	table->alterations =
	    lappend(table->alterations, memcpy(palloc(sizeof(Alteration)), &alteration, sizeof(Alteration)));
	MemoryContextSwitchTo(caller);
}

/*
 * A snapshot from before a rewrite may find the new file empty, and has yet to read notes that point into the
 * old one. VACUUM and ANALYZE write this row in place, and so leave its xmin alone.
 */
static void
NoteLastRewrite(Table *table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table->oid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", table->oid);
	NoteAlteration(table, tuple);
	ReleaseSysCache(tuple);
}

/*
 * Fingerprints the table's storage and triggers, and starts a new epoch if they have changed. Rows that were
 * written while a trigger was off are not in the change log, so any alteration counts.
 */
static void
Identify(Table *table, Relation relation)
{
	uint64 identity = hash_combine64(RelationGetRelid(relation), RelationFileNumber(relation));
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	ScanKeyData key;
	HeapTuple tuple;

	list_free_deep(table->alterations);
	table->alterations = NIL;
	NoteLastRewrite(table);
	table->triggers_off = false;
	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table->oid));

	SysScanDesc scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);

	while ((tuple = systable_getnext(scan)))
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);
		char proper = TriggerProperFiring(relation, NameStr(trigger->tgname), trigger->tgfoid);

		if (!proper)
			continue;
		NoteAlteration(table, tuple);
		identity = hash_combine64(identity, HeapTupleHeaderGetRawXmin(tuple->t_data));
		identity = hash_combine64(identity, ItemPointerGetOffsetNumber(&tuple->t_self));
		table->triggers_off |= trigger->tgenabled != proper;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	if (table->identity != 0 && table->identity != identity)
		epoch++;
	table->identity = identity;
}

bool
TableExists(Table *table)
{
	return table->current || OidIsValid(get_relname_relid(table->name, ExtensionSchema()));
}

Oid
TableOid(Table *table)
{
	while (!table->current)
	{
		Relation relation = try_table_open(ExtensionRelation(table->name), AccessShareLock);

		if (!relation)
			continue; /* dropped while we waited */

		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		used_tables = list_append_unique_ptr(used_tables, table);
		MemoryContextSwitchTo(caller);
		table->oid = RelationGetRelid(relation);
		memset(table->index_oids, 0, sizeof(table->index_oids));
		table->inspected = false;
		CheckShape(table, relation);

		/* Set first, so that an invalidation that arrives meanwhile sends us round again. */
		table->current = true;
		PG_TRY();
		{
			Identify(table, relation);
		}
		PG_CATCH();
		{
			table->current = false;
			PG_RE_THROW();
		}
		PG_END_TRY();
		table_close(relation, NoLock);
	}
	return table->oid;
}

Oid
TableIndexOid(Table *table, int index)
{
	TableOid(table);
	if (!OidIsValid(table->index_oids[index]))
		table->index_oids[index] = ExtensionRelation(table->indexes[index]);
	return table->index_oids[index];
}

Relation
TableOpen(Table *table, LOCKMODE mode)
{
	/* Waiting for the lock may bring news that the table has been altered or dropped. */
	do
		LockRelationOid(TableOid(table), mode);
	while (!table->current);
	return table_open(table->oid, NoLock);
}

void
TableHold(Table *table)
{
	do
		LockRelationOid(TableOid(table), AccessShareLock);
	while (!table->current);
}

uint64
TablesEpoch(void)
{
	for (int i = 0; any_stale && i < list_length(used_tables);)
		if (TableExists(list_nth(used_tables, i)))
			TableOid(list_nth(used_tables, i++));
		else
		{
			/* The extension has been dropped, and made again in a version without that table. */
			used_tables = list_delete_nth_cell(used_tables, i);
			epoch++;
		}

	any_stale = false;
	for (int i = 0; i < list_length(used_tables); i++)
		any_stale |= !((Table *) list_nth(used_tables, i))->current;
	return epoch;
}

static bool
IsVisible(const Alteration *alteration, Snapshot snapshot)
{
	if (TransactionIdIsCurrentTransactionId(alteration->xid))
		return alteration->command < snapshot->curcid;
	return !XidInMVCCSnapshot(alteration->xid, snapshot);
}

bool
TablesAreTracked(Snapshot snapshot)
{
	ListCell *cell;
	ListCell *alteration;

	foreach (cell, used_tables)
	{
		const Table *table = lfirst(cell);

		if (table->triggers_off)
			return false;
		foreach (alteration, table->alterations)
			if (!IsVisible(lfirst(alteration), snapshot))
				return false;
	}
	return true;
}
