/*
 * options.c
 *	  The keys of a request's "options".
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/names.h"
#include "engine/options.h"
#include "engine/own_groups.h"
#include "engine/parts.h"
#include "utils/builtins.h"

typedef enum Option
{
	OPTION_OVERRIDES,
	OPTION_PARTS,
	OPTION_GROUPS,
	OPTION_TIME_LIMIT,
	OPTION_GATED,
	OPTION_RESTART,
	OPTION_EVACUATE,
	OPTION_MIGRATE,
	OPTION_PREEMPTIBLE,
	OPTION_EVICT_OTHERS
} Option;

static const char *const option_names[] = {"overrides",   "parts",        "groups",   "time_limit",
                                           "gated",       "restart",      "evacuate", "migrate",
                                           "preemptible", "evict_others", NULL};

static int
CompareOverrides(const ListCell *a, const ListCell *b)
{
	return strcmp(((Override *) lfirst(a))->tag, ((Override *) lfirst(b))->tag);
}

/* Parses the option "overrides", which maps tags to the amounts that apply on hosts with that tag. */
static List *
ParseOverrides(const JsonbValue *option)
{
	List *overrides = NIL;
	ListCell *cell;

	if (option->type == jbvNull)
		return NIL;
	if (!JsonIsObject(option))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"overrides\" must be a JSON object"),
		        errhint("Map tags to amounts, as in {\"overrides\": {\"class-a\": \"watts=93\"}}."));

	List *members = JsonMembers(option);

	RequestCheckTagCount(members);
	foreach (cell, members)
	{
		JsonMember *member = lfirst(cell);
		Override *override = palloc(sizeof(Override));

		NameCheck(member->key, "tag");
		*override = (Override){member->key, ResourcesFromJson(&member->value)};
		ResourcesCheckHostRange(override->replacements, "a request");
		overrides = lappend(overrides, override);
	}
	list_sort(overrides, CompareOverrides);
	return overrides;
}

static const Interval *
ParseInterval(const JsonMember *option)
{
	if (option->value.type == jbvNull)
		return NULL;

	/* The parser of intervals skips brackets, and would read [5] as five seconds. */
	const char *text = JsonToText(&option->value);
	const Interval *interval = option->value.type == jbvBinary ? NULL : IntervalFromText(text);

	if (!interval)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"%s\" must be an interval, not \"%.64s\"", option->key, text),
		        errhint("Write it as in \"90 minutes\"."));
	if (IntervalSign(interval) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"%s\" cannot be negative", option->key));
	return interval;
}

static Flag
ParseFlag(const JsonMember *option)
{
	bool value;

	if (option->value.type == jbvNull)
		return FLAG_DEFAULT;
	if (!parse_bool(TrimBlanks(JsonToText(&option->value)), &value))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"%s\" must be true or false", option->key));
	return value ? FLAG_TRUE : FLAG_FALSE;
}

static List *
MembersOf(const Jsonb *options)
{
	if (!options)
		return NIL;

	JsonbValue object = JsonOf(options);

	return JsonMembers(&object);
}

static Option
OptionOf(const JsonMember *member)
{
	return KeywordParse(member->key, option_names, "option");
}

void
OptionsParse(Request *request)
{
	foreach_ptr (JsonMember, member, MembersOf(request->options))
		switch (OptionOf(member))
		{
			case OPTION_OVERRIDES:
				request->overrides = ParseOverrides(&member->value);
				break;
			case OPTION_PARTS:
				PartsParse(request, &member->value);
				break;
			case OPTION_GROUPS:
				request->own_groups = OwnGroupsParse(&member->value);
				break;
			case OPTION_TIME_LIMIT:
				request->duration = request->time_limit = ParseInterval(member);
				break;
			case OPTION_GATED:
				request->gated = ParseFlag(member);
				break;
			case OPTION_RESTART:
				request->restart = ParseFlag(member);
				break;
			case OPTION_EVACUATE:
				request->evacuate = ParseFlag(member);
				break;
			case OPTION_MIGRATE:
				request->migrate = ParseFlag(member);
				break;
			case OPTION_PREEMPTIBLE:
				request->preemptible = ParseFlag(member);
				break;
			case OPTION_EVICT_OTHERS:
				request->evict_others = ParseFlag(member);
				break;
		}
}

int
OptionsCompare(const Request *a, const Request *b)
{
	if (!OwnGroupsEqual(a->own_groups, b->own_groups))
		return ROLE_CLAIM;
	if (list_length(a->overrides) != list_length(b->overrides))
		return ROLE_CLAIM;
	for (int i = 0; i < list_length(a->overrides); i++)
	{
		const Override *left = list_nth(a->overrides, i);
		const Override *right = list_nth(b->overrides, i);

		if (strcmp(left->tag, right->tag) != 0 ||
		    ResourcesCompare(left->replacements, right->replacements) != 0)
			return ROLE_CLAIM;
	}
	return PartsEqual(a->parts, b->parts) ? ROLE_NONE : ROLE_SIZE;
}

bool
OptionsMention(const Jsonb *options, const char *name)
{
	foreach_ptr (JsonMember, member, MembersOf(options))
		if (strcmp(option_names[OptionOf(member)], name) == 0)
			return true;
	return false;
}

Jsonb *
OptionsAlter(const Jsonb *options, const Jsonb *changes)
{
	List *members = NIL;

	JsonCheckObject(changes, "options");
	foreach_ptr (JsonMember, member, MembersOf(changes))
		if (OptionOf(member) == OPTION_OVERRIDES || OptionOf(member) == OPTION_PARTS ||
		    OptionOf(member) == OPTION_GROUPS)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("cannot alter option \"%s\"", member->key),
			        errdetail("It decides what the job claims."),
			        errhint("Release the job, and submit it again."));
	foreach_ptr (JsonMember, member, list_concat(MembersOf(options), MembersOf(changes)))
		members = JsonAppend(members, option_names[OptionOf(member)], member->value);
	return JsonBuildObject(members);
}

Jsonb *
OptionsWithParts(const Jsonb *options, const Jsonb *source)
{
	List *members = NIL;

	foreach_ptr (JsonMember, member, MembersOf(options))
		if (OptionOf(member) != OPTION_PARTS)
			members = lappend(members, member);
	foreach_ptr (JsonMember, member, MembersOf(source))
		if (OptionOf(member) == OPTION_PARTS)
			members = lappend(members, member);
	return JsonBuildObject(members);
}
