/*
 * arguments.c
 *	  Making a job from the arguments of sched_submit, and checking who may give them.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "verbs/verbs.h"
#include "store/rights.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#define LONGEST_WAIT (INT64CONST(1000) * 366 * USECS_PER_DAY)

static char *
NameArgument(const NullableDatum *argument, const char *what)
{
	if (argument->isnull)
		return NULL;

	char *name = TextDatumGetCString(argument->value);

	NameCheck(name, what);
	return name;
}

static int32
IntegerArgument(const NullableDatum *argument, int32 otherwise)
{
	return argument->isnull ? otherwise : DatumGetInt32(argument->value);
}

static const Interval *
IntervalArgument(const NullableDatum *argument, const char *what)
{
	if (argument->isnull)
		return NULL;

	TimestampTz now = GetCurrentTimestamp();
	Datum end = DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(now), argument->value);

	/* This refuses, now and not in some later cycle, an interval that could reach past the last timestamp. */
	DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(now + LONGEST_WAIT), argument->value);
	if (DatumGetTimestampTz(end) < now)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("\"%s\" cannot be negative", what));
	return DatumGetIntervalP(argument->value);
}

void
CheckInstanceCount(int32 count)
{
	if (count < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("\"count\" must be at least 1, not %d", count));
	if (count > JOB_MAX_INSTANCES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("job has too many instances"),
		        errdetail("It has %d, and the limit is %d.", count, JOB_MAX_INSTANCES));
}

static void
ReadCounts(Job *job, const NullableDatum *arguments)
{
	job->count = job->asked_count = IntegerArgument(&arguments[SUBMIT_COUNT], 1);
	job->min_count = job->asked_min_count = IntegerArgument(&arguments[SUBMIT_MIN_COUNT], job->count);
	CheckInstanceCount(job->count);
	if (job->min_count < 1 || job->min_count > job->count)
		ereport(
		    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		    errmsg("\"min_count\" must be from 1 to the count of %d, not %d", job->count, job->min_count));

	job->gang = NameArgument(&arguments[SUBMIT_GANG], "gang");
	job->gang_size = IntegerArgument(&arguments[SUBMIT_GANG_SIZE], 0);
	if (job->gang ? job->gang_size < 1 : !arguments[SUBMIT_GANG_SIZE].isnull)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("\"gang\" and a \"gang_size\" of at least 1 must be given together"));
}

Job *
JobFromArguments(const NullableDatum *arguments)
{
	Job *job = palloc0(sizeof(Job));

	if (arguments[SUBMIT_JOB].isnull)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("argument \"job\" cannot be null"));
	job->name = NameArgument(&arguments[SUBMIT_JOB], "job");
	memcpy(job->arguments, &arguments[SUBMIT_REQUEST], sizeof(job->arguments));
	JobSetResources(job, job->arguments[ARG_RESOURCES].isnull
	                         ? ResourcesEmpty()
	                         : DatumGetResources(job->arguments[ARG_RESOURCES].value));
	ReadCounts(job, arguments);
	if (!arguments[SUBMIT_MODE].isnull)
		job->mode = KeywordParse(TextDatumGetCString(arguments[SUBMIT_MODE].value), mode_names, "mode");
	job->priority = IntegerArgument(&arguments[SUBMIT_PRIORITY], 0);
	if (!arguments[SUBMIT_QUEUE].isnull)
		job->asked_queue = TextDatumGetCString(arguments[SUBMIT_QUEUE].value);

	/* An empty owner is for the queue rules to judge. */
	if (!arguments[SUBMIT_OWNER].isnull)
		job->owner = TextDatumGetCString(arguments[SUBMIT_OWNER].value);
	if (job->owner && *job->owner != '\0')
		NameCheck(job->owner, "owner");
	if (!arguments[SUBMIT_OWNER_GROUPS].isnull)
		job->owner_groups = NamesInOrder(arguments[SUBMIT_OWNER_GROUPS].value, "owner group");
	else if (!job->owner)
		job->owner_groups = CallerGroups();
	if (!job->owner)
		job->owner = GetUserNameFromId(GetUserId(), false);

	job->duration = IntervalArgument(&arguments[SUBMIT_DURATION], "duration");
	job->hold = IntervalArgument(&arguments[SUBMIT_HOLD], "hold");
	job->forced = !arguments[SUBMIT_FORCE].isnull && DatumGetBool(arguments[SUBMIT_FORCE].value);
	job->skips_default_tags = !job->arguments[ARG_HOSTS].isnull && CallerHas(LEVEL_OPERATE);
	job->submitted_at = GetCurrentTimestamp();
	return job;
}

static Datum
NamesFromJson(const JsonbValue *array)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, JsonMembers(array))
	{
		const JsonbValue *element = &((JsonMember *) lfirst(cell))->value;

		if (element->type == jbvNull || element->type == jbvBinary)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("a list of names cannot hold %s", JsonToText(element)));
		names = lappend(names, JsonToText(element));
	}
	return NamesToArray(names);
}

void
SubmitArgumentsFromJson(const Jsonb *object, NullableDatum *arguments)
{
	static const char *const names[SUBMIT_ARGUMENTS] = {
	    "resources", "require_tags", "exclude_tags", "prefer_tags",   "avoid_tags",
	    "condition", "attributes",   "hosts",        "exclude_hosts", "placement_groups",
	    "provider",  "options",      "count",        "min_count",     "mode",
	    "priority",  "queue",        "owner",        "owner_groups",  "gang",
	    "gang_size", "duration",     "hold",         "force",         NULL};
	static const Oid types[SUBMIT_ARGUMENTS - 1] = {
	    InvalidOid,   TEXTARRAYOID, TEXTARRAYOID, TEXTARRAYOID, TEXTARRAYOID, TEXTOID,
	    JSONBOID,     TEXTARRAYOID, TEXTARRAYOID, TEXTARRAYOID, TEXTOID,      JSONBOID,
	    INT4OID,      INT4OID,      TEXTOID,      INT4OID,      TEXTOID,      TEXTOID,
	    TEXTARRAYOID, TEXTOID,      INT4OID,      INTERVALOID,  INTERVALOID,  BOOLOID};
	JsonbValue whole = JsonOf(object);
	ListCell *cell;

	foreach (cell, JsonMembers(&whole))
	{
		JsonMember *member = lfirst(cell);
		int i = KeywordParse(member->key, names, "key of a request");
		NullableDatum *argument = &arguments[SUBMIT_REQUEST + i];
		Oid input;
		Oid parameter;

		if (member->value.type == jbvNull)
			continue;
		argument->isnull = false;
		if (i == ARG_RESOURCES)
			argument->value = PointerGetDatum(ResourcesFromJson(&member->value));
		else if (types[i] == JSONBOID)
			argument->value = JsonbPGetDatum(JsonbValueToJsonb(&member->value));
		else if (types[i] == TEXTARRAYOID && JsonIsArray(&member->value))
			argument->value = NamesFromJson(&member->value);
		else
		{
			getTypeInputInfo(types[i], &input, &parameter);
			argument->value = OidInputFunctionCall(input, JsonToText(&member->value), parameter, -1);
		}
	}
}

/* These attributes would let a job set its own quota, or force its way past the queue rules. */
static void
CheckRightToAttributes(Jsonb *attributes)
{
	JsonbValue object = JsonOf(attributes);
	ListCell *cell;

	foreach (cell, JsonIsObject(&object) ? JsonMembers(&object) : NIL)
	{
		const char *key = TrimBlanks(((JsonMember *) lfirst(cell))->key);

		if (pg_strncasecmp(key, "namespace.resource", strlen("namespace.resource")) == 0 ||
		    pg_strcasecmp(key, "application.create.force") == 0)
			CallerNeeds(LEVEL_OPERATE, psprintf("set the attribute \"%s\"", key));
	}
}

void
CheckRightToSubmit(const NullableDatum *arguments)
{
	CallerNeeds(LEVEL_SUBMIT, "submit a job");
	if (!arguments[SUBMIT_OWNER].isnull || !arguments[SUBMIT_OWNER_GROUPS].isnull)
		CallerNeeds(LEVEL_OPERATE, "give a job's owner or groups");
	if (!arguments[SUBMIT_FORCE].isnull && DatumGetBool(arguments[SUBMIT_FORCE].value))
		CallerNeeds(LEVEL_OPERATE, "force a placement");
	if (!arguments[SUBMIT_REQUEST + ARG_ATTRIBUTES].isnull)
		CheckRightToAttributes(DatumGetJsonbP(arguments[SUBMIT_REQUEST + ARG_ATTRIBUTES].value));
}

void
CheckRightToChange(const Job *job)
{
	if (strcmp(job->owner, GetUserNameFromId(GetUserId(), false)) != 0)
		CallerNeeds(LEVEL_OPERATE, psprintf("change job \"%s\" of another owner", job->name));
}

static bool
IntervalsEqual(const Interval *a, const Interval *b)
{
	return a && b ? DatumGetBool(DirectFunctionCall2(interval_eq, PointerGetDatum(a), PointerGetDatum(b)))
	              : a == b;
}

bool
JobsAgree(const Job *a, const Job *b)
{
	return RequestsAgree(RequestFromArguments(a->arguments), RequestFromArguments(b->arguments)) &&
	       a->priority == b->priority && NameEquals(a->asked_queue, b->asked_queue) &&
	       NameEquals(a->owner, b->owner) && NameEquals(a->gang, b->gang) && a->gang_size == b->gang_size &&
	       IntervalsEqual(a->duration, b->duration) && IntervalsEqual(a->hold, b->hold) &&
	       NameEquals(a->attachment, b->attachment);
}
