/*
 * parts.c
 *	  Reading and checking the option "parts".
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "engine/parts.h"
#include "utils/builtins.h"

#define PARTS_HINT "Write it as in {\"parts\": [{\"resources\": \"disk=100G\", \"count\": 2}]}."

/* The lists of tags come first, in the order of Strategy. */
typedef enum PartKey
{
	PART_RESOURCES = STRATEGY_COUNT,
	PART_CONDITION,
	PART_COUNT,
	PART_DISTINCT,
	PART_ALIGN,
	PART_NAMES
} PartKey;

static const char *const part_keys[] = {"require_tags", "exclude_tags", "prefer_tags", "avoid_tags",
                                        "resources",    "condition",    "count",       "distinct",
                                        "align",        "names",        NULL};

static void RaiseMustBe(const Part *part, const JsonMember *member, const char *what)
    __attribute__((noreturn));

static void
RaiseMustBe(const Part *part, const JsonMember *member, const char *what)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("\"%s\" of part %d must be %s", member->key, part->number, what));
}

static void
CheckLimit(double count, int limit, const char *what)
{
	if (count > limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("request has too many %s", what),
		        errdetail("The limit is %d, and every copy counts.", limit));
}

static char *
ParseText(const Part *part, const JsonMember *member)
{
	if (member->value.type != jbvString)
		RaiseMustBe(part, member, "a string");
	return JsonToText(&member->value);
}

/* An array of names, or one name by itself. */
static List *
ParseNames(const Part *part, JsonMember *member, const char *what)
{
	bool is_array = JsonIsArray(&member->value);
	List *names = NIL;

	if (is_array && JsonContainerSize(member->value.val.binary.data) > TAGS_MAX_COUNT)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("\"%s\" of part %d is too long", member->key, part->number),
		        errdetail("The limit is %d names.", TAGS_MAX_COUNT));
	foreach_ptr (JsonMember, element, is_array ? JsonMembers(&member->value) : list_make1(member))
	{
		if (element->value.type != jbvString && element->value.type != jbvNumeric)
			RaiseMustBe(part, member, "an array of names");
		names = lappend(names, JsonToText(&element->value));
		NameCheck(llast(names), what);
	}
	return NamesSort(names);
}

static int32
ParseCount(const Part *part, const JsonMember *member)
{
	char *end;
	double count = strtod(TrimBlanks(JsonToText(&member->value)), &end);

	if (*end || !(count >= 1))
		RaiseMustBe(part, member, "a whole number above zero");
	CheckLimit(part->number - 1 + count, PARTS_MAX_COUNT, "parts");
	if (count != (int32) count)
		RaiseMustBe(part, member, "a whole number above zero");
	return (int32) count;
}

/* "seen" has a bit for each key so far. JSON lets one come twice, in different letter case. */
static void
ParseMember(Part *part, JsonMember *member, uint32 *seen)
{
	int key = KeywordParse(member->key, part_keys, "key of a part");

	if (*seen & (1U << key))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("part %d has the key \"%s\" twice", part->number, part_keys[key]));
	*seen |= 1U << key;
	if (member->value.type == jbvNull)
		return;
	switch (key)
	{
		case PART_RESOURCES:
			part->resources = ResourcesFromJson(&member->value);
			ResourcesCheckHostRange(part->resources, "a part");
			break;
		case PART_CONDITION:
			part->condition = ParseText(part, member);
			part->condition = part->condition[0] ? part->condition : NULL;
			break;
		case PART_COUNT:
			part->count = ParseCount(part, member);
			break;
		case PART_DISTINCT:
			if (!parse_bool(TrimBlanks(JsonToText(&member->value)), &part->distinct))
				RaiseMustBe(part, member, "true or false");
			break;
		case PART_ALIGN:
			part->align = TrimBlanks(ParseText(part, member));
			NameCheck(part->align, "attribute");
			break;
		case PART_NAMES:
			part->names = ParseNames(part, member, "device or pool");
			if (part->names == NIL)
				RaiseMustBe(part, member, "a list of at least one device or pool");
			break;
		default:
			part->tags[key] = ParseNames(part, member, "tag");
	}
}

static void
CheckTagsAgree(const Part *part, Strategy one, Strategy other)
{
	foreach_ptr (char, tag, part->tags[one])
		if (NamesContain(part->tags[other], tag))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("part %d has the tag \"%s\" in both \"%s\" and \"%s\"", part->number, tag,
			               part_keys[one], part_keys[other]));
}

/* Raises for a part that asks for nothing, or that contradicts itself. */
static void
CheckPart(const Part *part)
{
	int amounts = 0;

	for (int i = 0; i < part->resources->count; i++)
		amounts += ResourceAmount(part->resources, i) > 0;
	if (amounts == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("part %d needs \"resources\" with an amount above zero", part->number),
		        errhint(PARTS_HINT));
	CheckTagsAgree(part, STRATEGY_REQUIRE, STRATEGY_EXCLUDE);
	CheckTagsAgree(part, STRATEGY_PREFER, STRATEGY_AVOID);
	if (part->distinct && part->names && list_length(part->names) < part->count)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("part %d has %d distinct copies, but \"names\" lists only %d", part->number,
		               part->count, list_length(part->names)));
}

static Part *
ParsePart(const JsonbValue *object, int32 number)
{
	Part *part = palloc(sizeof(Part));
	uint32 seen = 0;

	if (!JsonIsObject(object))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("part %d must be a JSON object", number), errhint(PARTS_HINT));
	CheckLimit(number, PARTS_MAX_COUNT, "parts");
	*part = (Part){.number = number, .count = 1, .resources = ResourcesEmpty()};
	foreach_ptr (JsonMember, member, JsonMembers(object))
		ParseMember(part, member, &seen);
	part->distinct &= part->count > 1;
	CheckPart(part);
	return part;
}

void
PartsParse(Request *request, const JsonbValue *option)
{
	const Resources *sum = ResourcesEmpty();
	int32 number = 1;
	int amounts = 0;

	request->parts = NIL;
	request->part_resources = NULL;
	if (option->type == jbvNull)
		return;
	if (!JsonIsArray(option))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"parts\" must be a JSON array"), errhint(PARTS_HINT));
	CheckLimit(JsonContainerSize(option->val.binary.data), PARTS_MAX_COUNT, "parts");
	foreach_ptr (JsonMember, element, JsonMembers(option))
	{
		Part *part = ParsePart(&element->value, number);

		number += part->count;
		amounts += part->count * part->resources->count;
		CheckLimit(amounts, PARTS_MAX_AMOUNTS, "amounts in its parts");
		request->part_resources = sum = ResourcesAdd(sum, ResourcesTimes(part->resources, part->count));
		request->parts = lappend(request->parts, part);
	}
	ResourcesCheckHostRange(RequestTotal(request), "a request");
}

bool
PartsEqual(const List *a, const List *b)
{
	if (list_length(a) != list_length(b))
		return false;
	foreach_ptr (Part, left, a)
	{
		const Part *right = list_nth(b, foreach_current_index(left));

		if (left->count != right->count || left->distinct != right->distinct ||
		    ResourcesCompare(left->resources, right->resources) != 0 ||
		    !NameEquals(left->condition, right->condition) || !NameEquals(left->align, right->align) ||
		    !NamesEqual(left->names, right->names))
			return false;
		for (int strategy = 0; strategy < STRATEGY_COUNT; strategy++)
			if (!NamesEqual(left->tags[strategy], right->tags[strategy]))
				return false;
	}
	return true;
}

List *
PartsToAdopt(const List *parts)
{
	List *adopted = NIL;

	foreach_ptr (Part, part, parts)
	{
		Part named = {.number = part->number,
		              .count = part->count,
		              .resources = part->resources,
		              .names = part->names,
		              .distinct =
		                  part->distinct || (part->count > 1 && list_length(part->names) == part->count)};

		adopted = lappend(adopted, part->names ? memcpy(palloc(sizeof(Part)), &named, sizeof(Part)) : part);
	}
	return adopted;
}

List *
PartsWithoutNames(const List *parts, const List *adopted)
{
	List *unbound = NIL;

	foreach_ptr (Part, part, parts)
	{
		const Part *was = parts == adopted ? part : PartOfNumber(adopted, part->number);

		unbound = lappend(unbound, memcpy(palloc(sizeof(Part)), part, sizeof(Part)));
		if (was && NamesEqual(was->names, part->names))
			((Part *) llast(unbound))->names = NIL;
	}
	return unbound;
}

bool
PartsHaveNames(const List *parts)
{
	foreach_ptr (Part, part, parts)
		if (part->names)
			return true;
	return false;
}

const Part *
PartOfNumber(const List *parts, int32 number)
{
	foreach_ptr (Part, part, parts)
		if (number >= part->number && number < part->number + part->count)
			return part;
	return NULL;
}

Part
PartNewFilters(const Part *before, const Part *after)
{
	Part added = {.number = after->number,
	              .count = after->count,
	              .resources = after->resources,
	              .condition = NameEquals(before->condition, after->condition) ? NULL : after->condition,
	              .align = NameEquals(before->align, after->align) ? NULL : after->align,
	              .names = NamesEqual(before->names, after->names) ? NIL : after->names};

	for (int strategy = 0; strategy < STRATEGY_COUNT; strategy++)
		foreach_ptr (char, tag, after->tags[strategy])
			if (!NamesContain(before->tags[strategy], tag))
				added.tags[strategy] = lappend(added.tags[strategy], tag);
	return added;
}
