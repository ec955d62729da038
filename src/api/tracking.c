/*
 * tracking.c
 *	  The triggers on our own tables: they check rows, keep what is derived, and report changes.
 */
#include "postgres.h"

#include "api/calls.h"
#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "store/access/additions.h"
#include "store/config.h"
#include "store/copy/copy.h"
#include "store/hosts.h"
#include "store/ledger.h"
#include "store/placements.h"
#include "store/queues.h"
#include "store/queues_accounts.h"
#include "store/access/statements.h"
#include "store/totals.h"
#include "store/access/triggers.h"
#include "store/copy/backlog.h"
#include "store/leases.h"
#include "store/reach.h"
#include "store/reach_lock.h"
#include "store/access/restore.h"
#include "access/table.h"

PG_FUNCTION_INFO_V1(sched_statement_trigger);
Datum
sched_statement_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	TriggerEvent event = trigger->tg_event;

	CopyCheckWrite(trigger->tg_relation);
	if (TRIGGER_FIRED_BY_TRUNCATE(event))
		ChangeNote(CHANGE_ALL, "", NULL);
	else if (TRIGGER_FIRED_BEFORE(event))
		StatementBegins();
	else
		StatementEnds();
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(sched_section_trigger);
Datum
sched_section_trigger(PG_FUNCTION_ARGS)
{
	const Trigger *trigger = TriggerCall(fcinfo)->tg_trigger;

	for (int i = 0; i < trigger->tgnargs; i++)
		ChangeNote(CHANGE_SECTION, trigger->tgargs[i], NULL);
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(sched_config_trigger);
Datum
sched_config_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);

	if (TriggerNewRow(trigger))
		ConfigCheckRow(trigger->tg_relation, TriggerNewRow(trigger));
	return PointerGetDatum(NULL);
}

static char *
NameIn(const TriggerData *trigger, Table *table, HeapTuple tuple, Row *row)
{
	if (!tuple)
		return NULL;
	RowFromTuple(row, table, trigger->tg_relation, tuple);
	return RowText(row, 0);
}

static void
GuardHost(const RowWork *work)
{
	if (!work->new_name)
	{
		LedgerRemoveHost(work->host);
		return;
	}
	if (work->host && strcmp(work->host, work->new_name) != 0)
		LedgerRenameHost(work->host, work->new_name);
	TotalsTouch(work->new_name);
}

/* The work has the host's row before its update. */
static void
CheckReach(const RowWork *work)
{
	Relation relation = TableOpen(&hosts_table, AccessShareLock);
	Row row;

	RowFromTuple(&row, &hosts_table, relation, work->tuple);
	table_close(relation, NoLock);
	ReachCheckHost(work->host, RowVarlena(&row, HOST_ATTRIBUTES));
}

PG_FUNCTION_INFO_V1(sched_hosts_trigger);
Datum
sched_hosts_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	Row row;

	if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
	{
		LedgerRemoveAllHosts();
		return PointerGetDatum(NULL);
	}

	Row old_row;
	const char *old_name = NameIn(trigger, &hosts_table, TriggerOldRow(trigger), &old_row);
	const char *new_name = NameIn(trigger, &hosts_table, TriggerNewRow(trigger), &row);

	if (new_name)
	{
		HostCheck(&row);
		HostWarn(&row, old_name ? &old_row : NULL);
	}

	HostUpdate update = HostUpdateOf(trigger->tg_relation, TriggerOldRow(trigger), TriggerNewRow(trigger));

	if (update == UPDATE_OF_GUARDED)
		StatementPostpone((RowWork){GuardHost, old_name, new_name});
	else if (update == UPDATE_OF_ATTRIBUTES)
		ChangeNote(CHANGE_ATTRIBUTES, new_name, NULL);
	if (!new_name || update == UPDATE_OF_NOTHING || SessionIsReplica() ||
	    !ReachDependsOn(&row, old_name ? &old_row : NULL))
		return PointerGetDatum(NULL);

	/* The statement has written all its rows by now. */
	if (IsFirstInStatement(fcinfo, "", ""))
		ReachAwaitPools();
	if (old_name && ReachDiffers(RowVarlena(&old_row, HOST_ATTRIBUTES), RowVarlena(&row, HOST_ATTRIBUTES)))
		StatementPostpone((RowWork){CheckReach, new_name, .tuple = TriggerOldRow(trigger)});
	return PointerGetDatum(NULL);
}

/* Only a repair by hand writes totals through SQL. */
PG_FUNCTION_INFO_V1(sched_totals_trigger);
Datum
sched_totals_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	HeapTuple tuples[] = {TriggerOldRow(trigger), TriggerNewRow(trigger)};
	Row row;

	for (int i = 0; i < (int) lengthof(tuples); i++)
		if (tuples[i])
			ChangeNote(CHANGE_HOST, NameIn(trigger, &totals_table, tuples[i], &row), NULL);
	return PointerGetDatum(NULL);
}

/* Placements are written through SQL when they are restored or replicated. */
PG_FUNCTION_INFO_V1(sched_placements_trigger);
Datum
sched_placements_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	HeapTuple tuples[] = {TriggerOldRow(trigger), TriggerNewRow(trigger)};
	const Placement *placements[] = {NULL, NULL};
	Row row;

	CopyCheckWrite(trigger->tg_relation);
	LedgerTakeTurnToRestore();
	if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		LedgerRebuild();
	for (int i = 0; i < (int) lengthof(tuples); i++)
		if (tuples[i])
		{
			RowFromTuple(&row, &placements_table, trigger->tg_relation, tuples[i]);
			placements[i] = PlacementFromRow(&row);
		}
	ChangeNote(CHANGE_SECTION, JOBS_SECTION, NULL);
	LedgerFollow(placements[0], placements[1]);
	return PointerGetDatum(NULL);
}

/* And so are leases. */
PG_FUNCTION_INFO_V1(sched_heartbeats_trigger);
Datum
sched_heartbeats_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);

	LeaseFollowRow(trigger->tg_relation, TriggerOldRow(trigger), TriggerNewRow(trigger));
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(sched_discard_trigger);
Datum
sched_discard_trigger(PG_FUNCTION_ARGS)
{
	return PointerGetDatum(NULL);
}

static bool
EnablesTriggers(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->cmds)
	{
		AlterTableType action = lfirst_node(AlterTableCmd, cell)->subtype;

		if (action == AT_EnableTrig || action == AT_EnableTrigAll || action == AT_EnableTrigUser)
			return true;
	}
	return false;
}

static const Node *
StatementOfEvent(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
		        errmsg("this function can only be called as an event trigger"));
	return ((EventTriggerData *) fcinfo->context)->parsetree;
}

PG_FUNCTION_INFO_V1(sched_addition_trigger);
Datum
sched_addition_trigger(PG_FUNCTION_ARGS)
{
	AdditionsWarn(StatementOfEvent(fcinfo));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(sched_enable_trigger);
Datum
sched_enable_trigger(PG_FUNCTION_ARGS)
{
	const AlterTableStmt *statement = (const AlterTableStmt *) StatementOfEvent(fcinfo);

	if (IsA(statement, AlterTableStmt) && EnablesTriggers(statement))
		TriggersRestoreFiring(RangeVarGetRelid(statement->relation, NoLock, true));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(sched_rebuild);
Datum
sched_rebuild(PG_FUNCTION_ARGS)
{
	VerbBegin("sched_rebuild()");
	TriggersRestoreAll();
	QueuesLockToChange(true);
	AccountsRebuild();
	LedgerRebuild();
	PG_RETURN_VOID();
}
