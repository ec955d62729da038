/*
 * value.c
 *	  Making values from jsonb and from other values, within the budget.
 */
#include "postgres.h"

#include "condition/number.h"
#include "condition/value.h"

bool
EvaluationOverBudget(Evaluation *evaluation)
{
	evaluation->past_limit = true;
	return EvaluationFail(evaluation, "evaluation takes more than %d steps", CONDITION_MAX_STEPS);
}

bool
EvaluationEnterArray(Evaluation *evaluation, int length)
{
	if (++evaluation->depth > CONDITION_MAX_DEPTH || stack_is_too_deep())
	{
		evaluation->past_limit = true;
		return EvaluationFail(evaluation, "arrays are nested more than %d deep", evaluation->depth - 1);
	}
	return EvaluationSpend(evaluation, length);
}

/* The array of what a function gives for each element. */
bool
ValueMap(Evaluation *evaluation, Value array, ValueMapper mapper, const void *arg, Value *result)
{
	if (!EvaluationEnterArray(evaluation, array.length))
		return false;

	Value *elements = array.length > 0 ? palloc(array.length * sizeof(Value)) : NULL;

	for (int i = 0; i < array.length; i++)
		if (!mapper(evaluation, array.elements[i], arg, &elements[i]))
			return false;
	EvaluationLeaveArray(evaluation);
	*result = ArrayValue(elements, array.length);
	return true;
}

static bool
ArrayFromJsonb(Evaluation *evaluation, JsonbContainer *container, Value *result)
{
	int length = JsonContainerSize(container);

	if (!EvaluationEnterArray(evaluation, length))
		return false;

	Value *elements = palloc(length * sizeof(Value));
	JsonbIterator *iterator = JsonbIteratorInit(container);
	JsonbIteratorToken token;
	JsonbValue json;
	int count = 0;

	while ((token = JsonbIteratorNext(&iterator, &json, true)) != WJB_DONE)
		if (token == WJB_ELEM && !ValueFromJsonb(evaluation, &json, &elements[count++]))
			return false;
	EvaluationLeaveArray(evaluation);
	*result = JsonContainerIsScalar(container) ? elements[0] : ArrayValue(elements, length);
	return true;
}

bool
ValueFromJsonb(Evaluation *evaluation, const JsonbValue *json, Value *result)
{
	switch (json->type)
	{
		case jbvNull:
			*result = (Value){.type = VALUE_NULL};
			return true;
		case jbvBool:
			*result = BooleanValue(json->val.boolean);
			return true;
		case jbvString:
			*result = StringValue((Span){json->val.string.val, json->val.string.len});
			return true;
		case jbvNumeric:
			return ValueFromNumeric(evaluation, json->val.numeric, result);
		case jbvBinary:
			if (!JsonContainerIsObject(json->val.binary.data))
				return ArrayFromJsonb(evaluation, json->val.binary.data, result);
			*result = (Value){.type = VALUE_OBJECT, .object = json->val.binary.data};
			return true;
		default:
			elog(ERROR, "unexpected jsonb value type %d", (int) json->type);
	}
}

/* A noun phrase for messages. */
const char *
ValueDescribe(Value value)
{
	static const char *const descriptions[] = {
	    [VALUE_NULL] = "null",        [VALUE_BOOLEAN] = "a boolean", [VALUE_INTEGER] = "an integer",
	    [VALUE_FLOAT] = "a float",    [VALUE_STRING] = "a string",   [VALUE_ARRAY] = "an array",
	    [VALUE_OBJECT] = "an object",
	};

	if (value.type == VALUE_MISSING)
		return psprintf("the missing key \"%.*s\"", SPAN_SHOWN(ValueSpan(value)));
	return descriptions[value.type];
}
