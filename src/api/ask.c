/*
 * ask.c
 *	  The functions that ask and change nothing: where work could go, why, and what hosts have in use.
 */
#include "postgres.h"

#include "api/calls.h"
#include "base/names.h"
#include "engine/explain.h"
#include "engine/own_groups.h"
#include "engine/rules/groups.h"
#include "miscadmin.h"
#include "store/copy/copy.h"
#include "store/hosts.h"
#include "store/jobs.h"
#include "store/rights.h"
#include "verbs/verbs.h"

#define DEFAULT_TOP 10

static Fleet *
AcquireToRead(void)
{
	CallerNeeds(LEVEL_READ, "read the fleet");
	return CopyAcquire(GetActiveSnapshot());
}

static Request *
RequestOfCall(FunctionCallInfo fcinfo)
{
	Request *request = palloc(sizeof(Request));

	RequestParse(request, fcinfo->args);
	RequestWarn(request, NULL);
	if (request->own_groups)
		OwnGroupsBind(request, GetUserNameFromId(GetUserId(), false));
	request->skips_default_tags = request->only_named_hosts && CallerHas(LEVEL_OPERATE);
	return request;
}

PG_FUNCTION_INFO_V1(sched_place);
Datum
sched_place(PG_FUNCTION_ARGS)
{
	Request *request = RequestOfCall(fcinfo);
	int top = OptionalInteger(fcinfo, REQUEST_ARGUMENTS, DEFAULT_TOP);
	int count;
	Row row;

	CheckAtLeast(top, 0, "top");
	ResultsBegin(fcinfo);

	Fleet *fleet = AcquireToRead();
	Decision *decision = DecisionCreate(fleet, ViewResolve(ViewOpen(fleet), request));

	decision->wants_fits = true;

	Candidate *best = RankingTop(decision, top, &count);

	RowClear(&row);
	for (int i = 0; i < count; i++)
	{
		RowSet(&row, 0, Int32GetDatum(i + 1));
		RowSetText(&row, 1, fleet->hosts[best[i].slot].name);
		RowSet(&row, 2, Int32GetDatum(best[i].preference));
		RowSet(&row, 3, Float8GetDatum(best[i].score));
		RowSet(&row, 4, Int64GetDatum(GroupsAllot(decision, best[i].slot, best[i].fits)));
		row.nulls[4] = best[i].fits == UNBOUNDED;
		RowSetVarlena(&row, 5, HostFreeResources(fleet, best[i].slot));
		ResultsAdd(fcinfo, &row);
		pfree(DatumGetPointer(row.values[1]));
		pfree(DatumGetPointer(row.values[5]));
	}
	CopyRelease(fleet);
	return 0;
}

static void
AddExplanation(const Explanation *explanation, void *fcinfo)
{
	Row row;

	RowClear(&row);
	RowSetText(&row, 0, explanation->host);
	RowSet(&row, 1, BoolGetDatum(!explanation->predicate));
	RowSetText(&row, 2, explanation->predicate);
	RowSetText(&row, 3, explanation->reason);
	if (explanation->predicate)
		RowSet(&row, 4, BoolGetDatum(explanation->permanent));
	else
	{
		RowSet(&row, 5, Int32GetDatum(explanation->preference));
		RowSet(&row, 6, Float8GetDatum(explanation->score));
		RowSetVarlena(&row, 7, explanation->scores);
	}
	RowSet(&row, 8, NamesToArray(explanation->tags));
	RowSet(&row, 9, NamesToArray(explanation->warnings));
	ResultsAdd(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(sched_explain);
Datum
sched_explain(PG_FUNCTION_ARGS)
{
	Request *request = RequestOfCall(fcinfo);
	View *view = ViewOpen(AcquireToRead());

	ResultsBegin(fcinfo);
	ExplainHosts(DecisionCreate(view->fleet, ViewResolve(view, request)), AddExplanation, fcinfo);
	ViewClose(view);
	return 0;
}

PG_FUNCTION_INFO_V1(sched_explain_job);
Datum
sched_explain_job(PG_FUNCTION_ARGS)
{
	const char *name = RequiredText(fcinfo, 0, "job");
	View *view = ViewOpen(AcquireToRead());

	ResultsBegin(fcinfo);
	ExplainJob(view, JobRequire(JobRead(name, GetActiveSnapshot()), name), AddExplanation, fcinfo);
	ViewClose(view);
	return 0;
}

static Datum
UsageOfHost(FunctionCallInfo fcinfo, const Fleet *fleet, const char *host)
{
	int slot = FleetRequire(fleet, host);
	Row row;

	RowClear(&row);
	RowSetVarlena(&row, 0, fleet->hosts[slot].allocatable);
	RowSetVarlena(&row, 1, TallyResources(fleet->usage->tallies[slot]));
	RowSetVarlena(&row, 2, HostFreeResources(fleet, slot));
	RowSet(&row, 3, Int32GetDatum(HostInstances(fleet, slot)));
	return ResultRow(fcinfo, &row);
}

/* A view calls this for each host, so no call may read the whole fleet only to drop it again. */
PG_FUNCTION_INFO_V1(sched_usage_of_host);
Datum
sched_usage_of_host(PG_FUNCTION_ARGS)
{
	const char *host = RequiredText(fcinfo, 0, "host");

	CallerNeeds(LEVEL_READ, "read the fleet");
	if (!CopyIsAtHand(GetActiveSnapshot()))
		return UsageOfHost(fcinfo, HostLoadAlone(host, GetActiveSnapshot()), host);

	Fleet *fleet = CopyAcquire(GetActiveSnapshot());
	Datum result = UsageOfHost(fcinfo, fleet, host);

	CopyRelease(fleet);
	return result;
}

PG_FUNCTION_INFO_V1(sched_copy_stats);
Datum
sched_copy_stats(PG_FUNCTION_ARGS)
{
	CopyStatistics statistics = CopyStatisticsGet();
	Row row;

	RowClear(&row);
	RowSet(&row, 0, Int64GetDatum(statistics.reloads));
	RowSet(&row, 1, Int64GetDatum(statistics.catch_ups));
	RowSet(&row, 2, Int64GetDatum(statistics.bytes));
	return ResultRow(fcinfo, &row);
}
