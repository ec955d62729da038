/*
 * rebalance.c
 *	  sched_rebalance.
 */
#include "postgres.h"

#include "api/calls.h"
#include "base/names.h"
#include "rebalance/rebalance.h"
#include "store/rights.h"
#include "utils/jsonb.h"

#define DEFAULT_MAX_MOVES 50

PG_FUNCTION_INFO_V1(sched_rebalance);
Datum
sched_rebalance(PG_FUNCTION_ARGS)
{
	bool applies = OptionalFlag(fcinfo, 4);
	Rebalancing asked = {.max_moves = OptionalInteger(fcinfo, 1, DEFAULT_MAX_MOVES),
	                     .names_hosts = !PG_ARGISNULL(2),
	                     .hosts = PG_ARGISNULL(2) ? NIL : NamesFromArray(PG_GETARG_DATUM(2), "host"),
	                     .job = OptionalText(fcinfo, 3)};

	if (applies)
		VerbBegin("sched_rebalance()");
	CallerNeeds(LEVEL_OPERATE, "rebalance");
	CheckAtLeast(asked.max_moves, 0, "max_moves");
	RebalancingParse(&asked, RequiredText(fcinfo, 0, "goal"), PG_ARGISNULL(5) ? NULL : PG_GETARG_JSONB_P(5));
	ResultsBegin(fcinfo);
	foreach_ptr (PlannedMove, move, applies ? RebalanceApply(&asked) : RebalancePlan(&asked))
	{
		Row row;

		RowClear(&row);
		RowSet(&row, 0, Int32GetDatum(move->wave));
		RowSetText(&row, 1, move->job);
		RowSet(&row, 2, Int32GetDatum(move->instance));
		RowSetText(&row, 3, move->from);
		RowSetText(&row, 4, move->to);
		RowSetText(&row, 5, move->reason);
		ResultsAdd(fcinfo, &row);
	}
	return 0;
}
