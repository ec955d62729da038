/*
 * tracking.c
 *	  The triggers on our own tables: they check rows, keep what is derived, and report changes.
 */
#include "postgres.h"

#include "api/calls.h"
#include "store/config.h"
#include "store/hosts.h"
#include "store/ledger.h"
#include "store/placements.h"
#include "store/queues.h"
#include "store/queues_accounts.h"
#include "store/totals.h"

PG_FUNCTION_INFO_V1(sched_statement_trigger);
Datum
sched_statement_trigger(PG_FUNCTION_ARGS)
{
	TriggerEvent event = TriggerCall(fcinfo)->tg_event;

	if (TRIGGER_FIRED_BY_TRUNCATE(event))
		ChangeNote(CHANGE_ALL, "", NULL);
	else if (TRIGGER_FIRED_BEFORE(event))
		ChangesStatementBegins();
	else
		ChangesStatementEnds();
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

	const char *old_name = NameIn(trigger, &hosts_table, TriggerOldRow(trigger), &row);
	const char *new_name = NameIn(trigger, &hosts_table, TriggerNewRow(trigger), &row);

	LedgerTakeTurnToRestore();
	if (old_name && (!new_name || strcmp(old_name, new_name) != 0))
		LedgerRemoveHost(old_name);
	if (new_name)
	{
		HostCheck(&row);
		TotalsTouch(new_name);
	}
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
	List *placements[] = {NIL, NIL};
	Row row;

	LedgerTakeTurnToRestore();
	if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		LedgerRebuild();
	for (int i = 0; i < (int) lengthof(tuples); i++)
		if (tuples[i])
		{
			RowFromTuple(&row, &placements_table, trigger->tg_relation, tuples[i]);
			placements[i] = list_make1(PlacementFromRow(&row));
		}
	LedgerFollow(placements[0], placements[1]);
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(sched_discard_trigger);
Datum
sched_discard_trigger(PG_FUNCTION_ARGS)
{
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(sched_rebuild);
Datum
sched_rebuild(PG_FUNCTION_ARGS)
{
	VerbBegin("sched_rebuild()");
	QueuesLockToChange(true);
	AccountsRebuild();
	LedgerRebuild();
	PG_RETURN_VOID();
}
