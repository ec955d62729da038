/*
 * group_triggers.c
 *	  The trigger of sched_placement_groups.
 */
#include "postgres.h"

#include "api/calls.h"
#include "store/copy/copy.h"
#include "store/groups.h"

static const PlacementGroup *
GroupIn(const TriggerData *trigger, HeapTuple tuple)
{
	Row row;

	if (!tuple)
		return NULL;
	RowFromTuple(&row, &groups_table, trigger->tg_relation, tuple);
	return GroupFromRow(&row);
}

PG_FUNCTION_INFO_V1(sched_groups_trigger);
Datum
sched_groups_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	const PlacementGroup *before = GroupIn(trigger, TriggerOldRow(trigger));
	const PlacementGroup *after = GroupIn(trigger, TriggerNewRow(trigger));

	CopyCheckWrite(trigger->tg_relation);
	if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		GroupsCheckTruncate();
	else if (before)
		GroupCheckChange(before, after);
	return PointerGetDatum(NULL);
}
