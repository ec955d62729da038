/*
 * resources_io.c
 *	  Maps of amounts as text ("cpu=4, memory=16Gi") and as JSON.
 */
#include "postgres.h"

#include "base/resources.h"
#include "base/typed_text.h"
#include "utils/builtins.h"

#define FORMS_HINT "Write resources as 'cpu=4, memory=16Gi' or '{\"cpu\": 4, \"memory\": \"16Gi\"}'."

static void
RaiseSyntax(const char *text, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
	        errmsg("invalid input syntax for type sched_resources: \"%s\"", Excerpt(text)),
	        errdetail("%s", detail), errhint(FORMS_HINT));
}

static bool
IsSeparator(char c)
{
	return c == ',' || c == ';';
}

static const char *
WordEnd(const char *p)
{
	while (*p != '\0' && *p != '=' && !IsSeparator(*p) && BlankLength(p) == 0)
		p++;
	return p;
}

static bool
StartsPair(const char *p)
{
	return *SkipBlanks(WordEnd(p)) == '=';
}

/*
 * An amount ends at a separator, or at the blanks before the next "name=". It takes in the comma of "1,5", so
 * that the error is about the number and not about a resource named "5".
 */
static const char *
AmountEnd(const char *p)
{
	for (;;)
	{
		const char *end = WordEnd(p);
		const char *next = SkipBlanks(end);

		if (*end == '=' || (*end == ',' && isdigit((unsigned char) end[1]) && !StartsPair(end + 1)))
			p = end + 1;
		else if (*next == '\0' || IsSeparator(*next) || StartsPair(next))
			return end;
		else
			p = next;
	}
}

/* Parses a list of name=amount pairs, such as "cpu=4, memory=8Gi". */
static Resources *
ParsePairs(const char *text)
{
	ResourceItem items[RESOURCES_MAX_COUNT];
	int count = 0;

	for (const char *p = text; *p != '\0';)
	{
		const char *equals = p + strcspn(p, "=,;");

		if (*equals != '=')
			RaiseSyntax(text, equals == p ? "There is nothing before a separator."
			                              : psprintf("\"%s\" is not of the form name=amount.",
			                                         Excerpt(pnstrdup(p, equals - p))));
		ResourcesCheckCount(count + 1);

		const char *name = ResourceNameNormalize(pnstrdup(p, equals - p));
		const char *amount = SkipBlanks(equals + 1);
		const char *end = AmountEnd(amount);

		items[count++] = (ResourceItem){name, AmountParse(name, pnstrdup(amount, end - amount))};
		p = SkipBlanks(end);
		if (IsSeparator(*p))
			p = SkipBlanks(p + 1);
	}
	if (count == 0)
		return ResourcesCopy(ResourcesEmpty());
	return ResourcesBuild(items, count);
}

static char *
JsonStringToText(const JsonbValue *string)
{
	return pnstrdup(string->val.string.val, string->val.string.len);
}

static Amount
AmountFromJson(const char *resource, const JsonbValue *value)
{
	if (value->type == jbvNumeric)
		return AmountFromNumeric(resource, value->val.numeric);
	if (value->type != jbvString)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
		        errmsg("invalid amount for resource \"%s\"", resource),
		        errdetail("An amount in JSON is a number or a string."));
	return AmountParse(resource, JsonStringToText(value));
}

/* Reads an object, or an array in which names and amounts alternate. */
static Resources *
ReadJsonPairs(JsonbContainer *container)
{
	JsonbIterator *iterator = JsonbIteratorInit(container);
	JsonbValue value;
	int count = JsonContainerSize(container) / (JsonContainerIsArray(container) ? 2 : 1);

	ResourcesCheckCount(count);

	ResourceItem *items = palloc(count * sizeof(ResourceItem));

	JsonbIteratorNext(&iterator, &value, true);
	for (int i = 0; i < count; i++)
	{
		JsonbIteratorNext(&iterator, &value, true);
		items[i].name = ResourceNameNormalize(JsonStringToText(&value));
		JsonbIteratorNext(&iterator, &value, true);
		items[i].amount = AmountFromJson(items[i].name, &value);
	}
	return ResourcesBuild(items, count);
}

/*
 * jsonb drops a repeated key in silence. So the text is checked as it stands, and then read with its
 * punctuation changed from {"a": 1} to ["a", 1], which keeps every key.
 */
static Resources *
ParseJsonObject(const char *text)
{
	char *object = pstrdup(text);
	char *array = pstrdup(text);
	bool in_string = false;

	for (int i = 0; text[i] != '\0'; i++)
	{
		if (text[i] == '"')
			in_string = !in_string;
		else if (in_string)
			i += text[i] == '\\' && text[i + 1] != '\0';
		else if (text[i] == '{')
			array[i] = '[';
		else if (text[i] == '}')
			array[i] = ']';
		else if (text[i] == ':')
			array[i] = ',';
		else
		{
			memset(object + i, ' ', BlankLength(text + i));
			memset(array + i, ' ', BlankLength(text + i));
		}
	}
	DirectFunctionCall1(json_in, CStringGetDatum(object));
	return ReadJsonPairs(&DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(array)))->root);
}

Resources *
ResourcesParse(const char *text)
{
	if (strnlen(text, RESOURCES_TEXT_MAX_BYTES + 1) > RESOURCES_TEXT_MAX_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("text of resources is too long"),
		        errdetail("The limit is %d bytes.", RESOURCES_TEXT_MAX_BYTES));

	text = SkipBlanks(text);
	return *text == '{' ? ParseJsonObject(text) : ParsePairs(text);
}

char *
ResourcesToText(const Resources *map)
{
	StringInfoData out;

	initStringInfo(&out);
	for (int i = 0; i < map->count; i++)
	{
		if (i > 0)
			appendBinaryStringInfo(&out, ", ", 2);
		appendBinaryStringInfo(&out, ResourceName(map, i), map->entries[i].name_length);
		appendStringInfoChar(&out, '=');
		AmountAppend(&out, ResourceName(map, i), ResourceAmount(map, i));
	}
	return out.data;
}

Resources *
ResourcesFromJson(const JsonbValue *value)
{
	JsonbValue scalar;

	if (value->type == jbvBinary && JsonContainerIsObject(value->val.binary.data))
		return ReadJsonPairs(value->val.binary.data);
	if (value->type == jbvBinary && JsonbExtractScalar(value->val.binary.data, &scalar))
		value = &scalar;
	if (value->type != jbvString)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
		        errmsg("resources in JSON must be an object or a string"), errhint(FORMS_HINT));
	return ResourcesParse(JsonStringToText(value));
}

Jsonb *
ResourcesToJsonb(const Resources *map)
{
	JsonbParseState *state = NULL;

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < map->count; i++)
	{
		JsonbValue key = {.type = jbvString};
		JsonbValue amount = {.type = jbvNumeric};

		key.val.string.val = unconstify(char *, ResourceName(map, i));
		key.val.string.len = map->entries[i].name_length;
		amount.val.numeric = AmountToNumeric(ResourceAmount(map, i));
		pushJsonbValue(&state, WJB_KEY, &key);
		pushJsonbValue(&state, WJB_VALUE, &amount);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}
