/*
 * arguments.c
 *	  Making a job from the arguments of sched_submit, and checking who may give them.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "catalog/pg_type.h"
#include "engine/options.h"
#include "miscadmin.h"
#include "verbs/verbs.h"
#include "store/rights.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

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
	IntervalCheck(DatumGetIntervalP(argument->value), what);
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
	job->count = job->asked_count = IntegerArgument(&arguments[ARG_COUNT], 1);
	job->min_count = job->asked_min_count = IntegerArgument(&arguments[ARG_MIN_COUNT], job->count);
	CheckInstanceCount(job->count);
	if (job->min_count < 1 || job->min_count > job->count)
		ereport(
		    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		    errmsg("\"min_count\" must be from 1 to the count of %d, not %d", job->count, job->min_count));

	job->gang = NameArgument(&arguments[ARG_GANG], "gang");
	job->gang_size = IntegerArgument(&arguments[ARG_GANG_SIZE], 0);
	if (job->gang ? job->gang_size < 1 : !arguments[ARG_GANG_SIZE].isnull)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("\"gang\" and a \"gang_size\" of at least 1 must be given together"));
}

Job *
JobFromArguments(const NullableDatum *arguments)
{
	Job *job = palloc0(sizeof(Job));

	if (arguments[ARG_JOB].isnull)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("argument \"job\" cannot be null"));
	job->name = NameArgument(&arguments[ARG_JOB], "job");
	JobSetRequest(job, arguments);
	ReadCounts(job, arguments);
	if (!arguments[ARG_MODE].isnull)
		job->mode = KeywordParse(TextDatumGetCString(arguments[ARG_MODE].value), mode_names, "mode");
	job->priority = IntegerArgument(&arguments[ARG_PRIORITY], 0);
	if (!arguments[ARG_QUEUE].isnull)
		job->asked_queue = TextDatumGetCString(arguments[ARG_QUEUE].value);

	/* An empty owner is for the queue rules to judge. */
	if (!arguments[ARG_OWNER].isnull)
		job->owner = TextDatumGetCString(arguments[ARG_OWNER].value);
	if (job->owner && *job->owner != '\0')
		NameCheck(job->owner, "owner");
	if (!arguments[ARG_OWNER_GROUPS].isnull)
		job->owner_groups = NamesInOrder(arguments[ARG_OWNER_GROUPS].value, "owner group");
	else if (!job->owner)
		job->owner_groups = CallerGroups();
	if (!job->owner)
		job->owner = GetUserNameFromId(GetUserId(), false);

	job->duration = IntervalArgument(&arguments[ARG_DURATION], "duration");
	job->hold = IntervalArgument(&arguments[ARG_HOLD], "hold");
	job->time_limit = job->request.time_limit;
	if (job->time_limit)
		IntervalCheck(job->time_limit, "time_limit");
	job->gated = FlagOr(job->request.gated, false);
	job->forced = !arguments[ARG_FORCE].isnull && DatumGetBool(arguments[ARG_FORCE].value);
	job->skips_default_tags = !job->arguments[ARG_HOSTS].isnull && CallerHas(LEVEL_OPERATE);
	job->submitted_at = ClockNow();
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

NullableDatum *
ArgumentsCreate(const char *job)
{
	NullableDatum *arguments = palloc(sizeof(NullableDatum) * JOB_ARGUMENTS);

	for (int i = 0; i < JOB_ARGUMENTS; i++)
		arguments[i] = (NullableDatum){.isnull = true};
	arguments[ARG_JOB] = (NullableDatum){.value = CStringGetTextDatum(job)};
	return arguments;
}

static Datum
ValueFromJson(char type, JsonbValue *value)
{
	Oid input;
	Oid parameter;

	if (type == 'R')
		return PointerGetDatum(ResourcesFromJson(value));
	if (type == 'j')
		return JsonbPGetDatum(JsonbValueToJsonb(value));
	if (type == 'T' && JsonIsArray(value))
		return NamesFromJson(value);
	getTypeInputInfo(TypeOfLetter(type), &input, &parameter);
	return OidInputFunctionCall(input, JsonToText(value), parameter, -1);
}

void
ArgumentsFromJson(const Jsonb *object, NullableDatum *arguments)
{
	static const char *const names[] = {REQUEST_FIELDS(FIELD_NAME) JOB_FIELDS(FIELD_NAME) NULL};
	static const char types[] = REQUEST_FIELDS(FIELD_TYPE) JOB_FIELDS(FIELD_TYPE);
	JsonbValue whole = JsonOf(object);

	foreach_ptr (JsonMember, member, JsonMembers(&whole))
	{
		int i = KeywordParse(member->key, names, "key of a request");

		if (member->value.type != jbvNull)
			arguments[i] = (NullableDatum){.value = ValueFromJson(types[i], &member->value)};
	}
}

/* These attributes would let a job set its own quota, or force its way past the queue rules. */
void
CheckRightToAttributes(const Jsonb *attributes)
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

/* These options put a job above the rules of preemption. */
void
CheckRightToOptions(const Jsonb *options)
{
	Request request = {.options = options};

	if (!JB_ROOT_IS_OBJECT(options) || CallerHas(LEVEL_OPERATE))
		return;
	OptionsParse(&request);
	if (request.preemptible == FLAG_FALSE)
		CallerNeeds(LEVEL_OPERATE, "set the option \"preemptible\" to false");
	if (request.evict_others == FLAG_TRUE)
		CallerNeeds(LEVEL_OPERATE, "set the option \"evict_others\" to true");
}

void
CheckRightToSubmit(const NullableDatum *arguments)
{
	CallerNeeds(LEVEL_SUBMIT, "submit a job");
	if (!arguments[ARG_OWNER].isnull || !arguments[ARG_OWNER_GROUPS].isnull)
		CallerNeeds(LEVEL_OPERATE, "give a job's owner or groups");
	if (!arguments[ARG_FORCE].isnull && DatumGetBool(arguments[ARG_FORCE].value))
		CallerNeeds(LEVEL_OPERATE, "force a placement");
	if (!arguments[ARG_ATTRIBUTES].isnull)
		CheckRightToAttributes(DatumGetJsonbP(arguments[ARG_ATTRIBUTES].value));
	if (!arguments[ARG_OPTIONS].isnull)
		CheckRightToOptions(DatumGetJsonbP(arguments[ARG_OPTIONS].value));
}

bool
CallerOwns(const Job *job)
{
	return strcmp(job->owner, GetUserNameFromId(GetUserId(), false)) == 0;
}

void
CheckRightToChange(const Job *job)
{
	if (!CallerOwns(job))
		CallerNeeds(LEVEL_OPERATE, psprintf("change job \"%s\" of another owner", job->name));
}
