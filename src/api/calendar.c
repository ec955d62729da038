/*
 * calendar.c
 *	  The trigger of sched_windows, and sched_forecast.
 */
#include "postgres.h"

#include "api/calls.h"
#include "cycle/cycle.h"
#include "store/rights.h"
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

PG_FUNCTION_INFO_V1(sched_forecast);
Datum
sched_forecast(PG_FUNCTION_ARGS)
{
	Row row;

	CallerNeeds(LEVEL_READ, "read the queue");
	ResultsBegin(fcinfo);
	foreach_ptr (Prediction, prediction, Forecast(OptionalText(fcinfo, 0), GetActiveSnapshot()))
	{
		RowClear(&row);
		RowSetText(&row, 0, prediction->job);
		if (prediction->rank > 0)
			RowSet(&row, 1, Int32GetDatum(prediction->rank));
		RowSetTime(&row, 2, prediction->starts_at, NEVER);
		RowSetText(&row, 3, prediction->blocked_by);
		ResultsAdd(fcinfo, &row);
	}
	return 0;
}
