/*
 * json.c
 *	  Short forms for reading and building jsonb.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "common/string.h"
#include "utils/numeric.h"

JsonbValue
JsonOf(const Jsonb *json)
{
	JsonbContainer *root = unconstify(JsonbContainer *, &json->root);
	JsonbValue value = {.type = jbvBinary, .val.binary = {(int) (VARSIZE(json) - VARHDRSZ), root}};

	if (JsonContainerIsScalar(root))
		JsonbExtractScalar(root, &value);
	return value;
}

JsonbValue
JsonString(const char *string)
{
	return (JsonbValue){.type = jbvString, .val.string = {(int) strlen(string), unconstify(char *, string)}};
}

JsonbValue
JsonNumber(Numeric number)
{
	return (JsonbValue){.type = jbvNumeric, .val.numeric = number};
}

JsonbValue
JsonInteger(int64 number)
{
	return JsonNumber(int64_to_numeric(number));
}

bool
JsonIsObject(const JsonbValue *value)
{
	return value->type == jbvBinary && JsonContainerIsObject(value->val.binary.data);
}

bool
JsonIsArray(const JsonbValue *value)
{
	return value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data);
}

bool
JsonGet(const Jsonb *object, const char *key, JsonbValue *value)
{
	return object && JB_ROOT_IS_OBJECT(object) &&
	       getKeyJsonValueFromContainer(unconstify(JsonbContainer *, &object->root), key, (int) strlen(key),
	                                    value) &&
	       value->type != jbvNull;
}

const char *
JsonBytes(const JsonbValue *value, int *length)
{
	switch (value->type)
	{
		case jbvString:
			*length = value->val.string.len;
			return value->val.string.val;
		case jbvNumeric:
			*length = (int) VARSIZE_ANY(value->val.numeric);
			return (const char *) value->val.numeric;
		case jbvBinary:
			*length = value->val.binary.len;
			return (const char *) value->val.binary.data;
		case jbvBool:
			*length = sizeof(bool);
			return (const char *) &value->val.boolean;
		default:
			*length = 0;
			return "";
	}
}

List *
JsonMembers(const JsonbValue *container)
{
	JsonbIterator *iterator = JsonbIteratorInit(container->val.binary.data);
	JsonbIteratorToken token;
	JsonbValue value;
	List *members = NIL;
	char *key = NULL;

	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			key = JsonToText(&value);
		else if (token == WJB_VALUE || token == WJB_ELEM)
			members = JsonAppend(members, key, value);
	}
	return members;
}

char *
JsonToText(const JsonbValue *value)
{
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);

	Jsonb *json = JsonbValueToJsonb(unconstify(JsonbValue *, value));

	return JsonbToCString(NULL, &json->root, (int) VARSIZE(json));
}

bool
JsonToInteger(const JsonbValue *value, int32 *result)
{
	const char *text = TrimBlanks(JsonToText(value));
	char *end;

	errno = 0;
	*result = strtoint(text, &end, 10);
	return errno == 0 && end != text && *end == '\0';
}

List *
JsonAppend(List *members, const char *key, JsonbValue value)
{
	JsonMember *member = palloc(sizeof(JsonMember));

	*member = (JsonMember){unconstify(char *, key), value};
	return lappend(members, member);
}

Jsonb *
JsonBuildObject(const List *members)
{
	JsonbParseState *state = NULL;
	ListCell *cell;

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	foreach (cell, members)
	{
		JsonMember *member = lfirst(cell);
		JsonbValue key = JsonString(member->key);

		pushJsonbValue(&state, WJB_KEY, &key);
		pushJsonbValue(&state, WJB_VALUE, &member->value);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

Jsonb *
JsonBuildNames(const List *names)
{
	JsonbParseState *state = NULL;
	ListCell *cell;

	pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	foreach (cell, names)
	{
		JsonbValue element = JsonString(lfirst(cell));

		pushJsonbValue(&state, WJB_ELEM, &element);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL));
}

void
JsonCheckObject(const Jsonb *json, const char *what)
{
	if (VARSIZE(json) > ATTRIBUTES_MAX_BYTES)
		ereport(
		    ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("value of \"%s\" is too large", what),
		    errdetail("It has %u bytes, and the limit is %d.", (uint32) VARSIZE(json), ATTRIBUTES_MAX_BYTES));
	if (!JB_ROOT_IS_OBJECT(json))
	{
		JsonbValue value = JsonOf(json);

		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("value of \"%s\" must be a JSON object", what),
		        errdetail("It is of JSON type %s.", JsonbTypeName(&value)));
	}
}
