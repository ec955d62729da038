/*
 * verbs.c
 *	  The functions that place, change and end work.
 */
#include "postgres.h"

#include "api/calls.h"
#include "base/mistakes.h"
#include "base/names.h"
#include "miscadmin.h"
#include "verbs/audit.h"
#include "verbs/verbs.h"
#include "store/copy/copy.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "store/rights.h"

static void
AddPlacement(const Placement *placement, void *fcinfo)
{
	Row row;

	CHECK_FOR_INTERRUPTS();
	RowClear(&row);
	RowSetText(&row, 0, placement->job);
	RowSet(&row, 1, Int32GetDatum(placement->instance));
	RowSetText(&row, 2, placement->host);
	RowSet(&row, 3, NamesToArray(PlacementDeviceNames(placement)));
	RowSetVarlena(&row, 4, placement->resources);
	RowSetText(&row, 5, placement_state_names[placement->state]);
	ResultsAdd(fcinfo, &row);
}

static Datum
ReturnPlacements(FunctionCallInfo fcinfo, const List *placements)
{
	ResultsBegin(fcinfo);
	foreach_ptr (Placement, placement, placements)
		AddPlacement(placement, fcinfo);
	return 0;
}

static Datum
ReturnPlacementsOf(FunctionCallInfo fcinfo, const Job *job)
{
	ResultsBegin(fcinfo);
	JobVisitPlacements(job, AddPlacement, fcinfo);
	return 0;
}

PG_FUNCTION_INFO_V1(sched_submit);
Datum
sched_submit(PG_FUNCTION_ARGS)
{
	NullableDatum arguments[JOB_ARGUMENTS];

	memcpy(arguments, &fcinfo->args[1], sizeof(NullableDatum) * ARG_JOB);
	arguments[ARG_JOB] = fcinfo->args[0];
	VerbBegin("sched_submit()");
	CheckRightToSubmit(arguments);
	return ReturnPlacements(fcinfo, Submit(JobFromArguments(arguments)));
}

/* NULL if there is no such job. */
static Job *
LockOwnJob(const char *name, const char *verb)
{
	VerbBegin(verb);
	CallerNeeds(LEVEL_SUBMIT, "change a job");

	Job *job = LockJob(name);

	if (job)
		CheckRightToChange(job);
	return job;
}

static Job *
RequireOwnJob(FunctionCallInfo fcinfo, const char *verb)
{
	const char *name = RequiredText(fcinfo, 0, "job");

	return JobRequire(LockOwnJob(name, verb), name);
}

static int32
InstanceArgument(FunctionCallInfo fcinfo, int32 otherwise)
{
	if (!PG_ARGISNULL(1))
		CheckAtLeast(PG_GETARG_INT32(1), 1, "instance");
	return OptionalInteger(fcinfo, 1, otherwise);
}

static void
CheckNotAttached(const Job *job, const char *what)
{
	if (job->attachment)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("cannot change the %s of job \"%s\", which is a row of an attached table", what,
		               job->name),
		        errhint("Update the row."));
}

PG_FUNCTION_INFO_V1(sched_release);
Datum
sched_release(PG_FUNCTION_ARGS)
{
	int32 instance = InstanceArgument(fcinfo, 0);
	Job *job = LockOwnJob(RequiredText(fcinfo, 0, "job"), "sched_release()");

	PG_RETURN_INT32(job ? Release(job, instance) : 0);
}

PG_FUNCTION_INFO_V1(sched_resize);
Datum
sched_resize(PG_FUNCTION_ARGS)
{
	if (!PG_ARGISNULL(2))
		CheckInstanceCount(PG_GETARG_INT32(2));

	Job *job = RequireOwnJob(fcinfo, "sched_resize()");

	CheckNotAttached(job, "size");
	Resize(job, PG_ARGISNULL(1) ? NULL : PG_GETARG_RESOURCES(1), OptionalInteger(fcinfo, 2, 0));
	return ReturnPlacementsOf(fcinfo, job);
}

PG_FUNCTION_INFO_V1(sched_move);
Datum
sched_move(PG_FUNCTION_ARGS)
{
	Move move = {InstanceArgument(fcinfo, 1),
	             OptionalText(fcinfo, 2),
	             PG_ARGISNULL(3) ? NIL : NamesFromArray(PG_GETARG_DATUM(3), "host"),
	             {PG_ARGISNULL(4) ? NULL : PG_GETARG_RESOURCES(4)}};
	Job *job = RequireOwnJob(fcinfo, "sched_move()");

	if (move.size.resources)
	{
		CheckNotAttached(job, "size");
		move.size.options = job->request.options;
		WarnOfFewBytes(move.size.resources, FEW_BYTES_FOR_INSTANCE, (Subject){"job", job->name});
	}
	MoveStart(job, move);
	return ReturnPlacementsOf(fcinfo, job);
}

PG_FUNCTION_INFO_V1(sched_confirm);
Datum
sched_confirm(PG_FUNCTION_ARGS)
{
	Job *job = RequireOwnJob(fcinfo, "sched_confirm()");

	Confirm(job, InstanceArgument(fcinfo, 0));
	return ReturnPlacementsOf(fcinfo, job);
}

PG_FUNCTION_INFO_V1(sched_revert);
Datum
sched_revert(PG_FUNCTION_ARGS)
{
	Job *job = RequireOwnJob(fcinfo, "sched_revert()");

	Revert(job, InstanceArgument(fcinfo, 0));
	return ReturnPlacementsOf(fcinfo, job);
}

PG_FUNCTION_INFO_V1(sched_alter);
Datum
sched_alter(PG_FUNCTION_ARGS)
{
	JobChanges changes = {.priority = fcinfo->args[1],
	                      .queue = OptionalText(fcinfo, 2),
	                      .duration = OptionalInterval(fcinfo, 3, "duration"),
	                      .time_limit = OptionalInterval(fcinfo, 4, "time_limit"),
	                      .renew_hold = OptionalInterval(fcinfo, 5, "renew_hold"),
	                      .gated = PG_ARGISNULL(6)     ? FLAG_DEFAULT
	                               : PG_GETARG_BOOL(6) ? FLAG_TRUE
	                                                   : FLAG_FALSE,
	                      .options = PG_ARGISNULL(7) ? NULL : PG_GETARG_JSONB_P(7)};
	Job *job = RequireOwnJob(fcinfo, "sched_alter()");

	CheckNotAttached(job, "terms");
	Alter(job, &changes);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(sched_requeue);
Datum
sched_requeue(PG_FUNCTION_ARGS)
{
	const char *name = RequiredText(fcinfo, 0, "job");

	VerbBegin("sched_requeue()");
	CallerNeeds(LEVEL_SUBMIT, "change a job");

	List *jobs = LockJobAndGang(name);

	JobRequire(jobs ? linitial(jobs) : NULL, name);
	foreach_ptr (Job, job, jobs)
		CheckRightToChange(job);
	PG_RETURN_INT32(Requeue(jobs));
}

PG_FUNCTION_INFO_V1(sched_drain);
Datum
sched_drain(PG_FUNCTION_ARGS)
{
	VerbBegin("sched_drain()");
	CallerNeeds(LEVEL_OPERATE, "drain a host");
	ResultsBegin(fcinfo);
	foreach_ptr (Drained, drained,
	             Drain(RequiredText(fcinfo, 0, "host"), OptionalFlag(fcinfo, 1) ? DRAIN_LOST : DRAIN_PLANNED))
	{
		Row row;

		RowClear(&row);
		RowSetText(&row, 0, drained->job);
		RowSet(&row, 1, Int32GetDatum(drained->instance));
		RowSetText(&row, 2, drained->to_host);
		RowSetText(&row, 3, drained->reason);
		ResultsAdd(fcinfo, &row);
	}
	return 0;
}

static void
AddProblem(const char *problem, const char *object, const char *detail, void *fcinfo)
{
	Row row;

	RowClear(&row);
	RowSetText(&row, 0, problem);
	RowSetText(&row, 1, object);
	RowSetText(&row, 2, detail);
	ResultsAdd(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(sched_check);
Datum
sched_check(PG_FUNCTION_ARGS)
{
	CallerNeeds(LEVEL_READ, "read the fleet");
	ResultsBegin(fcinfo);

	Audit audit = {CopyAcquire(GetActiveSnapshot()), AddProblem, fcinfo};

	AuditAll(&audit);
	CopyRelease(audit.fleet);
	return 0;
}
