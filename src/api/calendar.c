/*
 * calendar.c
 *	  The trigger of sched_windows.
 */
#include "postgres.h"

#include "api/calls.h"
#include "store/windows.h"

PG_FUNCTION_INFO_V1(sched_windows_trigger);
Datum
sched_windows_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);

	if (TriggerNewRow(trigger))
		WindowCheckRow(trigger->tg_relation, TriggerNewRow(trigger));
	return PointerGetDatum(NULL);
}
