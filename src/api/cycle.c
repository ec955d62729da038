/*
 * cycle.c
 *	  sched_run and sched_next_policy, Elektron's files, and the trigger on sched_policies.
 */
#include "postgres.h"

#include "api/calls.h"
#include "base/names.h"
#include "strategy/files.h"
#include "miscadmin.h"
#include "cycle/cycle.h"
#include "verbs/verbs.h"
#include "store/cycle.h"
#include "store/rights.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

/* 0 where it is not given. */
static int32
OptionalCount(FunctionCallInfo fcinfo, int argument, const char *what)
{
	CheckAtLeast(OptionalInteger(fcinfo, argument, 1), 1, what);
	return OptionalInteger(fcinfo, argument, 0);
}

static Jsonb *
RequiredJson(FunctionCallInfo fcinfo, const char *what)
{
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("argument \"%s\" cannot be null", what));
	return PG_GETARG_JSONB_P(0);
}

PG_FUNCTION_INFO_V1(sched_run);
Datum
sched_run(PG_FUNCTION_ARGS)
{
	CycleOptions options = {PolicyParse(OptionalText(fcinfo, 0)), OptionalCount(fcinfo, 1, "window_size"),
	                        OptionalCount(fcinfo, 2, "max_jobs")};
	ListCell *cell;
	Row row;

	VerbBegin("sched_run()");
	CallerNeeds(LEVEL_OPERATE, "run a cycle");
	ResultsBegin(fcinfo);
	foreach (cell, CycleRun(options).events)
	{
		EventToRow(lfirst(cell), &row, 0);
		ResultsAdd(fcinfo, &row);
	}
	return 0;
}

PG_FUNCTION_INFO_V1(sched_next_policy);
Datum
sched_next_policy(PG_FUNCTION_ARGS)
{
	Policy criterion = PG_ARGISNULL(0) ? POLICY_TASK_DIST : CriterionParse(OptionalText(fcinfo, 0));
	Row row;

	CallerNeeds(LEVEL_READ, "read the queue");

	PolicyChoice choice =
	    CycleNextPolicy(criterion, OptionalCount(fcinfo, 1, "window_size"), GetActiveSnapshot());

	RowClear(&row);
	RowSetText(&row, 0, policy_names[choice.policy]);
	if (choice.distribution > 0)
		RowSet(&row, 1, Float8GetDatum(choice.distribution));
	RowSet(&row, 2, Int32GetDatum((int32) Min(choice.instances, PG_INT32_MAX)));
	return ResultRow(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(sched_load_policies);
Datum
sched_load_policies(PG_FUNCTION_ARGS)
{
	VerbBegin("sched_load_policies()");

	Ring ring = PolicyFileParse(RequiredJson(fcinfo, "config"));

	RingReplace(&ring);
	PG_RETURN_INT32(ring.count);
}

PG_FUNCTION_INFO_V1(sched_policies_trigger);
Datum
sched_policies_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	HeapTuple tuple = TriggerNewRow(trigger);

	if (tuple && TRIGGER_FIRED_BEFORE(trigger->tg_event))
		return PointerGetDatum(RingCheckRow(trigger->tg_relation, tuple));
	if (tuple)
		RingFollowRow(trigger->tg_relation, tuple);
	return PointerGetDatum(NULL);
}

static void
AddTaskContext(void *arg)
{
	const WorkloadEntry *task = arg;

	errcontext("task %d (\"%.*s\") of the workload", task->number, NAME_MAX_BYTES, task->name);
}

static void
SubmitTask(WorkloadEntry *task)
{
	ErrorContextCallback context = {error_context_stack, AddTaskContext, task};
	NullableDatum *arguments = ArgumentsCreate(task->name);

	error_context_stack = &context;
	arguments[ARG_COUNT] = (NullableDatum){Int32GetDatum(task->instances)};
	arguments[ARG_MIN_COUNT] = (NullableDatum){Int32GetDatum(1)};
	arguments[ARG_MODE] = (NullableDatum){CStringGetTextDatum(mode_names[MODE_BATCH])};
	arguments[ARG_RESOURCES] = (NullableDatum){PointerGetDatum(task->resources)};
	arguments[ARG_ATTRIBUTES] = (NullableDatum){PointerGetDatum(task->attributes)};
	arguments[ARG_OPTIONS] = (NullableDatum){PointerGetDatum(task->options), !task->options};
	if (task->host)
		arguments[ARG_HOSTS] = (NullableDatum){NamesToArray(list_make1(unconstify(char *, task->host)))};
	CheckRightToSubmit(arguments);
	Submit(JobFromArguments(arguments));
	error_context_stack = context.previous;
}

PG_FUNCTION_INFO_V1(sched_load_workload);
Datum
sched_load_workload(PG_FUNCTION_ARGS)
{
	VerbBegin("sched_load_workload()");

	List *tasks =
	    WorkloadParse(RequiredJson(fcinfo, "workload"), OptionalFlag(fcinfo, 1), OptionalFlag(fcinfo, 2));
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg task", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int32 submitted = 0;
	ListCell *cell;

	foreach (cell, tasks)
		if (((WorkloadEntry *) lfirst(cell))->instances > 0)
		{
			SubmitTask(lfirst(cell));
			submitted++;
			MemoryContextReset(scratch);
			CHECK_FOR_INTERRUPTS();
		}
	MemoryContextSwitchTo(caller);
	PG_RETURN_INT32(submitted);
}
