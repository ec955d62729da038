/*
 * methods.c
 *	  The methods of strings, objects and arrays.
 */
#include "postgres.h"

#include <limits.h>

#include "condition/fields.h"
#include "condition/methods.h"
#include "condition/operators.h"

typedef bool (*MethodFunction)(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result);

/* A method on one type of receiver. */
typedef struct MethodForm
{
	MethodFunction function;
	int min_arguments;
	int max_arguments;
	ValueType argument_type;
} MethodForm;

#define MANY INT_MAX
#define ANY_TYPE VALUE_MISSING

struct Method
{
	const char *name;
	MethodForm on_string;
	MethodForm on_object;
	MethodForm on_array;
};

static bool
CheckArgumentType(Evaluation *evaluation, const MethodCall *call, Value argument, ValueType type)
{
	return argument.type == type ||
	       EvaluationFail(evaluation, "method \"%s\" needs %s, not %s", call->method->name,
	                      ValueDescribe((Value){.type = type}), ValueDescribe(argument));
}

static bool
StringStartsWith(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result)
{
	Span prefix = ValueSpan(call->arguments[0]);

	*result = BooleanValue(prefix.length <= receiver.length &&
	                       memcmp(receiver.string, prefix.data, prefix.length) == 0);
	return true;
}

/* This and StringContains search in UTF-8, where a match cannot start inside a character. */
static bool
StringEndsWith(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result)
{
	Span string = SpanToUtf8(ValueSpan(receiver));
	Span suffix = SpanToUtf8(ValueSpan(call->arguments[0]));
	int start = string.length - suffix.length;

	*result = BooleanValue(start >= 0 && memcmp(string.data + start, suffix.data, suffix.length) == 0);
	return true;
}

static bool
StringContains(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result)
{
	Span string = SpanToUtf8(ValueSpan(receiver));
	Span part = SpanToUtf8(ValueSpan(call->arguments[0]));

	*result =
	    BooleanValue(part.length == 0 || memmem(string.data, string.length, part.data, part.length) != NULL);
	return true;
}

/* Whether the string is among the arguments, or among the elements of a single array argument. */
static bool
StringIn(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result)
{
	Value choices = ArrayValue(call->arguments, call->argument_count);
	bool found = false;

	if (choices.length == 1 && choices.elements[0].type == VALUE_ARRAY)
	{
		choices = choices.elements[0];
		if (!EvaluationSpend(evaluation, choices.length))
			return false;
	}
	for (int i = 0; i < choices.length; i++)
	{
		Value choice = choices.elements[i];

		if (!CheckArgumentType(evaluation, call, choice, VALUE_STRING))
			return false;
		if (found || choice.length != receiver.length)
			continue;
		if (!EvaluationSpendBytes(evaluation, choice.length))
			return false;
		found = SpanEquals(ValueSpan(receiver), ValueSpan(choice));
	}
	*result = BooleanValue(found);
	return true;
}

static bool
StringLength(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result)
{
	*result = IntegerValue(SpanToUtf8(ValueSpan(receiver)).length);
	return true;
}

static bool
StringSubstr(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result)
{
	Span string = ValueSpan(receiver);
	int length = SpanToUtf8(string).length;
	long long given_start = call->argument_count == 2 ? call->arguments[0].integer : 0;
	long long given_end = call->arguments[call->argument_count - 1].integer;
	int64 start = given_start < 0 ? given_start + length : given_start;
	int64 end = given_end < 0 ? given_end + length : given_end;

	if (start < 0 || start >= end || end > length)
		return EvaluationFail(evaluation, "substr(%lld, %lld) is out of range for a string of length %d",
		                      given_start, given_end, length);

	int from = SpanOffsetOfUtf8(string, start);
	int to = SpanOffsetOfUtf8(string, end);

	if (from < 0 || to < 0)
		return EvaluationFail(evaluation, "substr(%lld, %lld) would split a character", given_start,
		                      given_end);
	*result = StringValue((Span){string.data + from, to - from});
	return true;
}

static bool
ObjectContains(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result)
{
	JsonbContainer *object = receiver.object;
	bool found = true;

	for (int i = 0; found && i < call->argument_count; i++)
	{
		Value key = call->arguments[i];
		JsonbValue json;

		found = object != NULL && getKeyJsonValueFromContainer(object, key.string, key.length, &json) != NULL;
		if (found && json.type == jbvBinary && JsonContainerIsObject(json.val.binary.data))
			object = json.val.binary.data;
		else
			object = NULL;
	}
	*result = BooleanValue(found);
	return true;
}

static bool
ObjectLength(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result)
{
	*result = IntegerValue(JsonContainerSize(receiver.object));
	return true;
}

typedef struct SortedKey
{
	Span utf8;
	Span key;
} SortedKey;

static int
CompareKeys(const void *a, const void *b)
{
	return SpanCompare(((const SortedKey *) a)->utf8, ((const SortedKey *) b)->utf8);
}

/* jsonb keeps shorter keys first, so they need sorting. */
static bool
ObjectKeys(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result)
{
	int length = JsonContainerSize(receiver.object);

	if (!EvaluationSpend(evaluation, length))
		return false;

	SortedKey *keys = palloc(length * sizeof(SortedKey));
	JsonbIterator *iterator = JsonbIteratorInit(receiver.object);
	JsonbIteratorToken token;
	JsonbValue json;
	int count = 0;

	while ((token = JsonbIteratorNext(&iterator, &json, true)) != WJB_DONE)
	{
		if (token != WJB_KEY)
			continue;

		Span key = {json.val.string.val, json.val.string.len};

		if (!EvaluationSpendBytes(evaluation, key.length))
			return false;
		keys[count++] = (SortedKey){SpanToUtf8(key), key};
	}
	qsort(keys, length, sizeof(SortedKey), CompareKeys);

	Value *elements = palloc(length * sizeof(Value));

	for (int i = 0; i < length; i++)
		elements[i] = StringValue(keys[i].key);
	pfree(keys);
	*result = ArrayValue(elements, length);
	return true;
}

static bool
ArrayLength(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result)
{
	*result = IntegerValue(receiver.length);
	return true;
}

/* A match does not end the search, so that a fault does not depend on the order of the elements. */
static bool
ArrayContains(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result)
{
	bool found = true;

	for (int i = 0; found && i < call->argument_count; i++)
	{
		Value wanted = call->arguments[i];

		if (!EvaluationSpend(evaluation, receiver.length))
			return false;
		found = false;
		for (int j = 0; j < receiver.length; j++)
		{
			Value element = receiver.elements[j];
			Value equal;

			if (element.type == VALUE_ARRAY || wanted.type == VALUE_ARRAY)
				return EvaluationFail(evaluation, "method \"contains\" cannot compare %s with %s",
				                      ValueDescribe(element), ValueDescribe(wanted));
			if (!OperatorApply(evaluation, OPERATOR_EQUAL, element, wanted, &equal))
				return false;
			found |= equal.boolean;
		}
	}
	*result = BooleanValue(found);
	return true;
}

static const Method methods[] = {
    {"startswith", .on_string = {StringStartsWith, 1, 1, VALUE_STRING}},
    {"endswith", .on_string = {StringEndsWith, 1, 1, VALUE_STRING}},
    {"in", .on_string = {StringIn, 1, MANY, ANY_TYPE}},
    {"substr", .on_string = {StringSubstr, 1, 2, VALUE_INTEGER}},
    {"keys", .on_object = {ObjectKeys}},
    {"len", .on_string = {StringLength}, .on_object = {ObjectLength}, .on_array = {ArrayLength}},
    {"contains", .on_string = {StringContains, 1, 1, VALUE_STRING},
     .on_object = {ObjectContains, 1, MANY, VALUE_STRING}, .on_array = {ArrayContains, 1, MANY, ANY_TYPE}},
};

const Method *
MethodNamed(Span name)
{
	for (int i = 0; i < lengthof(methods); i++)
		if (SpanEquals(name, SpanOf(methods[i].name)))
			return &methods[i];
	return NULL;
}

/* Every other name after an array is applied to its elements. */
bool
MethodBelongsToArray(const Method *method)
{
	return method != NULL && method->on_array.function != NULL;
}

static const MethodForm *
FindForm(const Method *method, ValueType receiver_type)
{
	const MethodForm *form;

	if (method == NULL)
		return NULL;
	if (receiver_type == VALUE_STRING)
		form = &method->on_string;
	else if (receiver_type == VALUE_OBJECT)
		form = &method->on_object;
	else if (receiver_type == VALUE_ARRAY)
		form = &method->on_array;
	else
		return NULL;
	return form->function != NULL ? form : NULL;
}

/* Also pays for one pass over the arguments and strings, so a method pays only for work beyond that. */
static bool
CheckArguments(Evaluation *evaluation, Value receiver, const MethodCall *call, const MethodForm *form)
{
	int count = call->argument_count;
	int64 bytes = receiver.type == VALUE_STRING ? receiver.length : 0;

	if (count < form->min_arguments || count > form->max_arguments)
		return EvaluationFail(evaluation, "method \"%s\" of %s cannot take %d argument%s", call->method->name,
		                      ValueDescribe(receiver), count, count == 1 ? "" : "s");
	for (int i = 0; form->argument_type != ANY_TYPE && i < count; i++)
	{
		if (!CheckArgumentType(evaluation, call, call->arguments[i], form->argument_type))
			return false;
		bytes += call->arguments[i].length;
	}
	return EvaluationSpend(evaluation, count + bytes / CONDITION_BYTES_PER_STEP);
}

static bool
ApplyToElement(Evaluation *evaluation, Value element, const void *call, Value *result)
{
	return MethodApply(evaluation, element, call, result);
}

bool
MethodApply(Evaluation *evaluation, Value receiver, const MethodCall *call, Value *result)
{
	const MethodForm *form = FindForm(call->method, receiver.type);

	if (form == NULL && receiver.type == VALUE_ARRAY)
		return ValueMap(evaluation, receiver, ApplyToElement, call, result);
	if (form == NULL)
		return EvaluationFail(evaluation, "%s has no method \"%.*s\"", ValueDescribe(receiver),
		                      SPAN_SHOWN(call->name));
	if (receiver.type == VALUE_OBJECT)
	{
		Value own;

		if (!FieldByName(evaluation, receiver, call->name, &own))
			return false;
		if (own.type != VALUE_MISSING)
			return EvaluationFail(evaluation, "key \"%s\" hides the method of that name", call->method->name);
	}
	return CheckArguments(evaluation, receiver, call, form) &&
	       form->function(evaluation, receiver, call, result);
}
