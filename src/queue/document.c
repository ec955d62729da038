/*
 * document.c
 *	  Nested settings that remember where they were written, be it in a YAML file or in a jsonb column.
 */
#include "postgres.h"

#include "base/typed_text.h"
#include "miscadmin.h"
#include "queue/document.h"
#include "utils/builtins.h"

static const char *const true_words[] = {"true", "True", "TRUE", "yes", "Yes", "YES",
                                         "y",    "Y",    "on",   "On",  "ON",  NULL};
static const char *const false_words[] = {"false", "False", "FALSE", "no",  "No",  "NO",
                                          "n",     "N",     "off",   "Off", "OFF", NULL};

static bool
IsOneOf(const char *word, const char *const *words)
{
	for (; *words; words++)
		if (strcmp(word, *words) == 0)
			return true;
	return false;
}

char *
DocPlace(const Doc *doc)
{
	char *place =
	    DocIsFromFile(doc) ? psprintf("queue configuration at line %d", doc->line) : pstrdup(doc->subject);

	return doc->key ? psprintf("%s, key \"%s\"", place, Excerpt(doc->key)) : place;
}

static void
Expect(const Doc *doc, DocKind kind)
{
	static const char *const names[] = {"nothing", "a single value", "a list", "a map"};

	if (doc->kind == DOC_SCALAR && kind != DOC_SCALAR)
		DocRefuse(doc, "expected %s, found \"%s\"", names[kind], Excerpt(doc->text));
	if (doc->kind != kind)
		DocRefuse(doc, "expected %s, found %s", names[kind], names[doc->kind]);
}

List *
DocMembers(const Doc *map)
{
	if (!map || map->kind == DOC_NULL)
		return NIL;
	Expect(map, DOC_MAP);
	return map->items;
}

const Doc *
DocGet(const Doc *map, const char *key)
{
	ListCell *cell;

	foreach (cell, DocMembers(map))
	{
		const Doc *member = lfirst(cell);

		if (strcmp(member->key, key) == 0)
			return member->kind == DOC_NULL ? NULL : member;
	}
	return NULL;
}

void
DocCheckKeys(const Doc *map, const char *const *keys)
{
	ListCell *cell;

	foreach (cell, DocMembers(map))
	{
		const Doc *member = lfirst(cell);
		const char *known = keys[0];

		if (IsOneOf(member->key, keys))
			continue;
		for (int i = 0; keys[i]; i++)
		{
			if (pg_strcasecmp(member->key, keys[i]) == 0)
				DocRefuse(member, "keys are written in lower case, as \"%s\"", keys[i]);
			if (i > 0)
				known = psprintf("%s, %s", known, keys[i]);
		}
		DocRefuse(member, "unknown key; the keys here are %s", known);
	}
}

List *
DocElements(const Doc *list)
{
	List *elements = NIL;
	ListCell *cell;

	if (!list)
		return NIL;
	Expect(list, DOC_LIST);
	foreach (cell, list->items)
		if (((const Doc *) lfirst(cell))->kind != DOC_NULL)
			elements = lappend(elements, lfirst(cell));
	return elements;
}

const char *
DocText(const Doc *scalar)
{
	if (!scalar || scalar->kind == DOC_NULL)
		return "";
	Expect(scalar, DOC_SCALAR);
	return scalar->text;
}

List *
DocTexts(const Doc *list)
{
	List *texts = DocElements(list);
	ListCell *cell;

	foreach (cell, texts)
		lfirst(cell) = unconstify(char *, DocText(lfirst(cell)));
	return texts;
}

bool
DocBoolean(const Doc *scalar)
{
	if (!scalar)
		return false;

	const char *text = DocText(scalar);

	if (scalar->quoted || !(IsOneOf(text, true_words) || IsOneOf(text, false_words)))
		DocRefuse(scalar, "expected true or false without quotes, found \"%s\"", Excerpt(text));
	return IsOneOf(text, true_words);
}

int
DocCount(const Doc *scalar)
{
	if (!scalar)
		return 0;

	/* Base 0, because YAML reads 010 as eight. */
	const char *text = DocText(scalar);
	char *end;
	long long count = strtoll(text, &end, 0);

	if (end > text && *end == '.')
		end += 1 + strspn(end + 1, "0");
	if (scalar->quoted || end == text || *end != '\0' || count < 0 || count > PG_INT32_MAX)
		DocRefuse(scalar, "expected a whole number from 0 to %d without quotes, found \"%s\"", PG_INT32_MAX,
		          Excerpt(text));
	return (int) count;
}

Doc *
DocNew(DocKind kind)
{
	Doc *doc = palloc0(sizeof(Doc));

	doc->kind = kind;
	return doc;
}

Doc *
DocNewPlain(const char *text)
{
	Doc *doc = DocNew(DOC_SCALAR);

	doc->text = text;
	return doc;
}

Doc *
DocNewText(const char *text)
{
	if (!text)
		return NULL;

	Doc *doc = DocNewPlain(text);

	doc->quoted = true;
	return doc;
}

Doc *
DocNewTexts(const List *texts)
{
	Doc *list = DocNew(DOC_LIST);
	ListCell *cell;

	foreach (cell, texts)
		DocAdd(list, NULL, DocNewText(lfirst(cell)));
	return list;
}

Doc *
DocNewFlag(bool flag)
{
	return flag ? DocNewPlain("true") : NULL;
}

Doc *
DocNewCount(int count)
{
	return count > 0 ? DocNewPlain(psprintf("%d", count)) : NULL;
}

void
DocAdd(Doc *container, const char *key, const Doc *item)
{
	if (!item || (item->kind != DOC_SCALAR && item->items == NIL))
		return;

	Doc *copy = palloc(sizeof(Doc));

	*copy = *item;
	copy->key = key;
	container->items = lappend(container->items, copy);
}

/* Converts a jsonb value to a document. "subject" and "key" say where it is, for messages. */
static Doc *
FromJson(const JsonbValue *value, const char *subject, const char *key, int depth)
{
	Doc *doc = DocNew(DOC_NULL);
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	doc->subject = subject;
	doc->key = key;
	if (depth > DOC_MAX_DEPTH)
		DocRefuseSize(doc, "values are nested more than %d deep", DOC_MAX_DEPTH);
	if (value->type == jbvBinary)
	{
		doc->kind = JsonIsObject(value) ? DOC_MAP : DOC_LIST;
		foreach (cell, JsonMembers(value))
		{
			const JsonMember *member = lfirst(cell);

			doc->items = lappend(doc->items, FromJson(&member->value, subject,
			                                          doc->kind == DOC_MAP ? member->key : key, depth + 1));
		}
	}
	else if (value->type != jbvNull)
	{
		doc->kind = DOC_SCALAR;
		doc->text = JsonToText(value);
		doc->quoted = value->type == jbvString;
	}
	return doc;
}

Doc *
DocFromJsonb(const Jsonb *json, const char *subject, const char *column)
{
	if (!json)
		return NULL;

	JsonbValue value = JsonOf(json);
	Doc *doc = FromJson(&value, subject, column, 0);

	return doc->kind == DOC_NULL ? NULL : doc;
}

/* What is read from a file has no types of its own, and stays text. */
static JsonbValue
ScalarToJson(const Doc *doc)
{
	if (doc->quoted || DocIsFromFile(doc))
		return JsonString(doc->text);
	return JsonOf(DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(doc->text))));
}

/* Appends a map or a list to the jsonb value that is being built, leaving out its null items. */
static JsonbValue *
PushContainer(JsonbParseState **state, const Doc *doc)
{
	bool is_map = doc->kind == DOC_MAP;
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	pushJsonbValue(state, is_map ? WJB_BEGIN_OBJECT : WJB_BEGIN_ARRAY, NULL);
	foreach (cell, doc->items)
	{
		const Doc *item = lfirst(cell);
		JsonbValue value;

		if (item->kind == DOC_NULL)
			continue;
		if (is_map)
		{
			value = JsonString(item->key);
			pushJsonbValue(state, WJB_KEY, &value);
		}
		if (item->kind == DOC_SCALAR)
		{
			value = ScalarToJson(item);
			pushJsonbValue(state, is_map ? WJB_VALUE : WJB_ELEM, &value);
		}
		else
			PushContainer(state, item);
	}
	return pushJsonbValue(state, is_map ? WJB_END_OBJECT : WJB_END_ARRAY, NULL);
}

/* NULL for an empty list or map. */
Jsonb *
DocToJsonb(const Doc *doc)
{
	JsonbParseState *state = NULL;

	return doc && doc->items != NIL ? JsonbValueToJsonb(PushContainer(&state, doc)) : NULL;
}
