/*
 * triggers.c
 *	  Keeping the triggers on the extension's tables firing as they were made to.
 *
 * ENABLE TRIGGER, with which pg_restore --disable-triggers ends, does not undo DISABLE TRIGGER. It leaves a
 * trigger that fires only outside the replica role.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "base/names.h"
#include "catalog/dependency.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "store/access/tables.h"
#include "store/access/triggers.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

bool
IsExtensionMember(Oid catalog, Oid object)
{
	Oid extension = getExtensionOfObject(catalog, object);

	return OidIsValid(extension) && extension == get_extension_oid("schedpg", true);
}

char
TriggerProperFiring(Relation relation, const char *name, Oid function)
{
	if (!IsExtensionMember(ProcedureRelationId, function))
		return '\0';
	if (strcmp(name, "sched_discard") == 0)
		return TRIGGER_FIRES_ON_REPLICA;

	/* It writes other rows of its table, and a publisher sends those as well. */
	if (strcmp(name, "sched_change") == 0 && strcmp(RelationGetRelationName(relation), "sched_policies") == 0)
		return TRIGGER_FIRES_ON_ORIGIN;
	return TRIGGER_FIRES_ALWAYS;
}

/* The action of ALTER TABLE that the trigger needs, or NULL. */
static char *
Remedy(Relation relation, const Trigger *trigger)
{
	char proper = TriggerProperFiring(relation, trigger->tgname, trigger->tgfoid);
	const char *mode = proper == TRIGGER_FIRES_ALWAYS       ? "ALWAYS "
	                   : proper == TRIGGER_FIRES_ON_REPLICA ? "REPLICA "
	                                                        : "";

	if (!proper || trigger->tgenabled == proper)
		return NULL;
	return psprintf("ENABLE %sTRIGGER %s", mode, quote_identifier(trigger->tgname));
}

void
TriggersRestoreFiring(Oid table)
{
	if (!IsExtensionMember(RelationRelationId, table))
		return;

	Relation relation = table_open(table, AccessShareLock);
	const char *name = ExtensionName(RelationGetRelationName(relation));
	Oid owner = relation->rd_rel->relowner;
	List *actions = NIL;

	for (int i = 0; relation->trigdesc && i < relation->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &relation->trigdesc->triggers[i];
		char *action = Remedy(relation, trigger);

		if (action && trigger->tgenabled != TRIGGER_DISABLED)
			actions = lappend(actions, action);
	}
	table_close(relation, NoLock);
	if (actions == NIL)
		return;

	Sandbox sandbox = ExtensionSandboxEnter(owner);

	SPI_connect();
	if (SPI_execute(psprintf("ALTER TABLE %s %s", name, NamesJoin(actions, ", ")), false, 0) !=
	    SPI_OK_UTILITY)
		elog(ERROR, "could not alter the triggers of %s", name);
	SPI_finish();
	SandboxLeave(sandbox);
}

/* The oids of the extension's tables, in ascending order. */
static List *
OurTables(void)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	List *tables = NIL;
	ScanKeyData keys[2];
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(ExtensionRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(get_extension_oid("schedpg", false)));

	SysScanDesc scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);

	while ((tuple = systable_getnext(scan)))
	{
		Form_pg_depend member = (Form_pg_depend) GETSTRUCT(tuple);

		if (member->deptype == DEPENDENCY_EXTENSION && member->classid == RelationRelationId &&
		    get_rel_relkind(member->objid) == RELKIND_RELATION)
			tables = lappend_oid(tables, member->objid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_sort(tables, list_oid_cmp);
	return tables;
}

void
TriggersRestoreAll(void)
{
	ListCell *cell;

	foreach (cell, OurTables())
		TriggersRestoreFiring(lfirst_oid(cell));
}

void
TriggersAudit(FindingReporter report, void *arg)
{
	ListCell *cell;

	foreach (cell, OurTables())
	{
		Relation relation = table_open(lfirst_oid(cell), AccessShareLock);

		for (int i = 0; relation->trigdesc && i < relation->trigdesc->numtriggers; i++)
		{
			const char *action = Remedy(relation, &relation->trigdesc->triggers[i]);

			if (action)
				report("trigger", RelationGetRelationName(relation), psprintf("needs %s", action), arg);
		}
		table_close(relation, NoLock);
	}
}
