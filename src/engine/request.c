/*
 * request.c
 *	  Reading and checking the arguments of a request.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/mistakes.h"
#include "base/names.h"
#include "engine/options.h"
#include "engine/parts.h"
#include "engine/request.h"
#include "utils/builtins.h"

const char *const builtin_attributes[] = {"hypervisor", "project", "resource_type", NULL};

#define REQUEST_FIELD(identifier, name, type, member, role) {type, offsetof(Request, member), role},

static const Field request_fields[REQUEST_ARGUMENTS] = {REQUEST_FIELDS(REQUEST_FIELD)};

static List *
NamesArgument(const NullableDatum *argument, const char *what)
{
	return argument->isnull ? NIL : NamesFromArray(argument->value, what);
}

static Jsonb *
ObjectArgument(const NullableDatum *argument, const char *what)
{
	if (argument->isnull)
		return NULL;

	Jsonb *json = DatumGetJsonbP(argument->value);

	JsonCheckObject(json, what);
	return JB_ROOT_COUNT(json) > 0 ? json : NULL;
}

void
RequestCheckTagCount(const List *tags)
{
	if (list_length(tags) > TAGS_MAX_COUNT)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("request names too many tags"),
		        errdetail("One list has %d, and the limit is %d.", list_length(tags), TAGS_MAX_COUNT));
}

void
RequestParse(Request *request, const NullableDatum *arguments)
{
	*request = (Request){0};
	request->resources = arguments[ARG_RESOURCES].isnull ? ResourcesEmpty()
	                                                     : DatumGetResources(arguments[ARG_RESOURCES].value);
	ResourcesCheckHostRange(request->resources, "a request");

	for (int strategy = 0; strategy < STRATEGY_COUNT; strategy++)
	{
		request->tags[strategy] = NamesArgument(&arguments[ARG_REQUIRE_TAGS + strategy], "tag");
		RequestCheckTagCount(request->tags[strategy]);
	}
	if (!arguments[ARG_CONDITION].isnull)
	{
		char *condition = TextDatumGetCString(arguments[ARG_CONDITION].value);

		request->condition = condition[0] ? condition : NULL;
	}
	request->attributes = ObjectArgument(&arguments[ARG_ATTRIBUTES], "attributes");
	request->only_named_hosts = !arguments[ARG_HOSTS].isnull;
	request->hosts = NamesArgument(&arguments[ARG_HOSTS], "host");
	request->exclude_hosts = NamesArgument(&arguments[ARG_EXCLUDE_HOSTS], "host");
	request->group_names = NamesArgument(&arguments[ARG_PLACEMENT_GROUPS], "placement group");
	if (list_length(request->group_names) > 1)
		request->group_order = NamesInOrder(arguments[ARG_PLACEMENT_GROUPS].value, "placement group");
	if (!arguments[ARG_PROVIDER].isnull)
		request->provider = TrimBlanks(TextDatumGetCString(arguments[ARG_PROVIDER].value));
	request->options = ObjectArgument(&arguments[ARG_OPTIONS], "options");
	if (request->options)
		OptionsParse(request);
}

void
RequestWarn(const Request *request, const char *job)
{
	Subject subject = {job ? "job" : "the request", job};
	ListCell *cell;

	WarnOfFewBytes(request->resources, FEW_BYTES_FOR_INSTANCE, subject);
	foreach (cell, request->overrides)
		WarnOfFewBytes(((Override *) lfirst(cell))->replacements, FEW_BYTES_FOR_INSTANCE, subject);
	for (int strategy = 0; strategy < STRATEGY_COUNT; strategy++)
		WarnOfPaddedTags(request->tags[strategy], subject);
	foreach_ptr (Part, part, request->parts)
	{
		WarnOfFewBytes(part->resources, FEW_BYTES_FOR_INSTANCE, subject);
		for (int strategy = 0; strategy < STRATEGY_COUNT; strategy++)
			WarnOfPaddedTags(part->tags[strategy], subject);
	}
}

char *
RequestAttribute(const Request *request, const char *name)
{
	JsonbValue value;

	if (!JsonGet(request->attributes, name, &value))
		return NULL;

	char *text = JsonToText(&value);

	return text[0] ? text : NULL;
}

int
RequestsCompare(const Request *a, const Request *b)
{
	/* An empty list of hosts allows none, and a missing one all. */
	return FieldsCompare(request_fields, REQUEST_ARGUMENTS, a, b) | OptionsCompare(a, b) |
	       (a->only_named_hosts != b->only_named_hosts ? ROLE_TERMS : 0);
}

void
RequestAddToKey(StringInfo key, const Request *request)
{
	for (int i = 0; i < REQUEST_ARGUMENTS; i++)
		if (i != ARG_ATTRIBUTES)
			FieldAddToKey(key, &request_fields[i], request);
	appendStringInfoCharMacro(key, request->only_named_hosts);
}
