/*
 * calls.c
 *	  Arguments in and rows out, for the SQL-callable functions.
 */
#include "postgres.h"

#include "api/calls.h"
#include "base/bytemap.h"
#include "funcapi.h"
#include "store/copy/copy.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

void
VerbBegin(const char *verb)
{
	PreventCommandIfReadOnly(verb);
	PreventCommandIfParallelMode(verb);
	PreventInsideRowWrite("execute", verb);

	/* The plan that called the plugin would go on with a fleet that is no longer true. */
	if (CopyIsInUse())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot execute %s inside a plugin", verb));
}

char *
OptionalText(FunctionCallInfo fcinfo, int argument)
{
	return PG_ARGISNULL(argument) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(argument));
}

int32
OptionalInteger(FunctionCallInfo fcinfo, int argument, int32 otherwise)
{
	return PG_ARGISNULL(argument) ? otherwise : PG_GETARG_INT32(argument);
}

bool
OptionalFlag(FunctionCallInfo fcinfo, int argument)
{
	return !PG_ARGISNULL(argument) && PG_GETARG_BOOL(argument);
}

const Interval *
OptionalInterval(FunctionCallInfo fcinfo, int argument, const char *what)
{
	if (PG_ARGISNULL(argument))
		return NULL;
	IntervalCheck(PG_GETARG_INTERVAL_P(argument), what);
	return PG_GETARG_INTERVAL_P(argument);
}

char *
RequiredText(FunctionCallInfo fcinfo, int argument, const char *what)
{
	if (PG_ARGISNULL(argument))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("argument \"%s\" cannot be null", what));
	return OptionalText(fcinfo, argument);
}

void
CheckAtLeast(int64 value, int least, const char *what)
{
	if (value < least)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("\"%s\" must be at least %d, not %lld", what, least, (long long) value));
}

void
ResultsBegin(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *results = (ReturnSetInfo *) fcinfo->resultinfo;

	/* The executor has already looked the type up. */
	InitMaterializedSRF(fcinfo, results && IsA(results, ReturnSetInfo) && results->expectedDesc
	                                ? MAT_SRF_USE_EXPECTED_DESC
	                                : 0);
}

void
ResultsAdd(FunctionCallInfo fcinfo, Row *row)
{
	ReturnSetInfo *results = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_putvalues(results->setResult, results->setDesc, row->values, row->nulls);
}

Datum
ResultRow(FunctionCallInfo fcinfo, Row *row)
{
	TupleDesc descriptor;

	if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), row->values, row->nulls));
}

TriggerData *
TriggerCall(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
		        errmsg("this function can only be called as a trigger"));
	return (TriggerData *) fcinfo->context;
}

HeapTuple
TriggerOldRow(const TriggerData *trigger)
{
	return TRIGGER_FIRED_BY_INSERT(trigger->tg_event) ? NULL : trigger->tg_trigtuple;
}

HeapTuple
TriggerNewRow(const TriggerData *trigger)
{
	return TRIGGER_FIRED_BY_INSERT(trigger->tg_event) ? trigger->tg_trigtuple : trigger->tg_newtuple;
}

bool
IsFirstInStatement(FunctionCallInfo fcinfo, const char *host, const char *resource)
{
	FmgrInfo *function = fcinfo->flinfo;
	char *key = psprintf("%s=%s", resource, host);

	if (!function->fn_extra)
		function->fn_extra = ByteMapCreate(function->fn_mcxt);

	ByteMapEntry *entry = NameMapEnter(function->fn_extra, key);
	bool first = !entry->value;

	entry->value = function;
	return first;
}
