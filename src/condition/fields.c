/*
 * fields.c
 *	  Reading names, keys and indexes.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "condition/fields.h"
#include "condition/methods.h"

static const char *const root_names[] = {[CONDITION_HOST] = "host",
                                         [CONDITION_SERVER] = "server",
                                         [CONDITION_DEVICE] = "device",
                                         [CONDITION_SOURCE] = "source"};

/* Where keys are looked up: in an object, or if that is NULL, in a root that the caller supplies. */
typedef struct KeySource
{
	JsonbContainer *object;
	ConditionRoot root;
} KeySource;

static inline bool
FindKey(Evaluation *evaluation, KeySource source, Span key, JsonbValue *json)
{
	if (source.object != NULL)
		return getKeyJsonValueFromContainer(source.object, key.data, key.length, json) != NULL;
	return evaluation->input->field(evaluation->input->arg, source.root, key.data, key.length, json);
}

/* The array of "key.0", "key.1", ... up to the first that is absent or null; missing without "key.0". */
static pg_noinline bool
GatherNumberedKeys(Evaluation *evaluation, KeySource source, Span key, Value *result)
{
	char short_name[128];
	Size name_size = key.length + sizeof(".2147483647");
	char *name = name_size <= sizeof(short_name) ? short_name : palloc(name_size);
	char *number = name + key.length + 1;
	Value *elements = NULL;
	int capacity = 0;

	memcpy(name, key.data, key.length);
	name[key.length] = '.';
	*result = MissingValue(key);

	for (int count = 0;; count++)
	{
		Span numbered = {name, key.length + 1 + pg_ltoa(count, number)};
		JsonbValue json;

		if (!EvaluationSpend(evaluation, 1 + key.length / CONDITION_BYTES_PER_STEP))
			return false;
		if (!FindKey(evaluation, source, numbered, &json))
			return true;
		if (json.type == jbvNull)
		{
			*result = ArrayValue(elements, count);
			return true;
		}
		if (count == capacity)
		{
			capacity = Max(4, 2 * capacity);
			elements =
			    count == 0 ? palloc(capacity * sizeof(Value)) : repalloc(elements, capacity * sizeof(Value));
		}
		if (!ValueFromJsonb(evaluation, &json, &elements[count]))
			return false;
		*result = ArrayValue(elements, count + 1);
	}
}

/* An absent key is a fault in obj["key"], but a missing value in obj.key. */
static inline bool
ReadKey(Evaluation *evaluation, KeySource source, Span key, bool subscripted, Value *result)
{
	JsonbValue json;

	if (!EvaluationSpendBytes(evaluation, key.length))
		return false;
	if (FindKey(evaluation, source, key, &json))
		return ValueFromJsonb(evaluation, &json, result);
	if (!GatherNumberedKeys(evaluation, source, key, result))
		return false;
	if (subscripted && result->type == VALUE_MISSING)
		return EvaluationFail(evaluation, "key \"%.*s\" does not exist", SPAN_SHOWN(key));
	return true;
}

bool
FieldRootNamed(Span name, ConditionRoot *root)
{
	for (int i = 0; i < lengthof(root_names); i++)
		if (SpanEquals(name, SpanOf(root_names[i])))
		{
			*root = i;
			return true;
		}
	return false;
}

#define InputHasRoot(input, root)                                                                            \
	((root) == CONDITION_DEVICE ? (input)->has_device : (root) != CONDITION_SOURCE || (input)->has_source)

/* A bare name. */
bool
FieldOfInput(Evaluation *evaluation, Span name, Value *result)
{
	ConditionRoot root;
	JsonbValue json;

	if (evaluation->input == NULL)
	{
		if (getKeyJsonValueFromContainer(evaluation->document, name.data, name.length, &json) != NULL)
			return ValueFromJsonb(evaluation, &json, result);
	}
	else if (FieldRootNamed(name, &root) && InputHasRoot(evaluation->input, root))
	{
		JsonbToJsonbValue(evaluation->input->whole(evaluation->input->arg, root), &json);
		return ValueFromJsonb(evaluation, &json, result);
	}
	return EvaluationFail(evaluation, "unknown name \"%.*s\"", SPAN_SHOWN(name));
}

/* root.key or root["key"], without asking for the whole root. */
bool
FieldOfRoot(Evaluation *evaluation, ConditionRoot root, Span key, bool subscripted, Value *result)
{
	if (evaluation->input != NULL && InputHasRoot(evaluation->input, root))
		return ReadKey(evaluation, (KeySource){.root = root}, key, subscripted, result);

	Value whole;

	if (!FieldOfInput(evaluation, SpanOf(root_names[root]), &whole))
		return false;
	if (subscripted)
		return FieldBySubscript(evaluation, whole, StringValue(key), result);
	return FieldByName(evaluation, whole, key, result);
}

static bool
FieldOfElement(Evaluation *evaluation, Value element, const void *name, Value *result)
{
	return FieldByName(evaluation, element, *(const Span *) name, result);
}

/* value.name, where no call follows. A method that is not called is a missing value. */
bool
FieldByName(Evaluation *evaluation, Value value, Span name, Value *result)
{
	if (value.type == VALUE_OBJECT)
		return ReadKey(evaluation, (KeySource){.object = value.object}, name, false, result);
	if (value.type == VALUE_ARRAY && !MethodBelongsToArray(MethodNamed(name)))
		return ValueMap(evaluation, value, FieldOfElement, &name, result);
	if (value.type != VALUE_ARRAY && value.type != VALUE_STRING)
		return EvaluationFail(evaluation, "cannot read \"%.*s\" of %s", SPAN_SHOWN(name),
		                      ValueDescribe(value));
	*result = MissingValue(name);
	return true;
}

/* value[subscript] */
bool
FieldBySubscript(Evaluation *evaluation, Value value, Value subscript, Value *result)
{
	if (value.type == VALUE_OBJECT && subscript.type == VALUE_STRING)
		return ReadKey(evaluation, (KeySource){.object = value.object}, ValueSpan(subscript), true, result);
	if (value.type != VALUE_ARRAY || subscript.type != VALUE_INTEGER)
		return EvaluationFail(evaluation, "cannot index %s with %s", ValueDescribe(value),
		                      ValueDescribe(subscript));
	if (subscript.integer < 0 || subscript.integer >= value.length)
		return EvaluationFail(evaluation, "index %lld is out of range for an array of length %d",
		                      (long long) subscript.integer, value.length);
	*result = value.elements[subscript.integer];
	return true;
}
