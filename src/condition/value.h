/*
 * value.h
 *	  What expressions evaluate to, and the state of one evaluation.
 *
 * A function here or in operators.h, fields.h and methods.h that takes an Evaluation returns false after
 * recording a fault in it. Values are never changed once made, so they may share strings and elements.
 */
#ifndef SCHEDPG_CONDITION_VALUE_H
#define SCHEDPG_CONDITION_VALUE_H

#include "miscadmin.h"

#include "condition/condition.h"
#include "condition/text.h"

typedef enum ValueType
{
	VALUE_MISSING,
	VALUE_NULL,
	VALUE_BOOLEAN,
	VALUE_INTEGER,
	VALUE_FLOAT,
	VALUE_STRING,
	VALUE_ARRAY,
	VALUE_OBJECT
} ValueType;

/* Sixteen bytes, so that it travels in two registers. */
typedef struct Value
{
	ValueType type;
	int length; /* bytes of a string, or elements of an array */
	union
	{
		bool boolean;
		int64 integer;
		double real;
		const char *string; /* for a missing value, the key that was absent */
		const struct Value *elements;
		JsonbContainer *object;
	};
} Value;

typedef struct Evaluation
{
	const ConditionInput *input; /* either this */
	JsonbContainer *document;    /* or this */
	char **message;              /* NULL if nobody will read it */
	int64 steps;
	int depth;
	bool past_limit;
} Evaluation;

#define BooleanValue(b) ((Value){.type = VALUE_BOOLEAN, .boolean = (b)})
#define IntegerValue(i) ((Value){.type = VALUE_INTEGER, .integer = (i)})
#define FloatValue(f) ((Value){.type = VALUE_FLOAT, .real = (f)})
#define ArrayValue(e, n) ((Value){.type = VALUE_ARRAY, .length = (n), .elements = (e)})

static inline Value
StringValue(Span span)
{
	return (Value){.type = VALUE_STRING, .length = span.length, .string = span.data};
}

static inline Value
MissingValue(Span key)
{
	return (Value){.type = VALUE_MISSING, .length = key.length, .string = key.data};
}

static inline Span
ValueSpan(Value value)
{
	return (Span){value.string, value.length};
}

/* Records a fault and gives false. The arguments are not evaluated unless the message is wanted. */
#define EvaluationFail(evaluation, ...)                                                                      \
	((evaluation)->message != NULL ? (void) (*(evaluation)->message = psprintf(__VA_ARGS__)) : (void) 0,     \
	 false)

extern bool EvaluationOverBudget(Evaluation *evaluation);

static inline bool
EvaluationSpend(Evaluation *evaluation, int64 steps)
{
	CHECK_FOR_INTERRUPTS();
	evaluation->steps += steps;
	return likely(evaluation->steps <= CONDITION_MAX_STEPS) || EvaluationOverBudget(evaluation);
}

static inline bool
EvaluationSpendBytes(Evaluation *evaluation, int64 bytes)
{
	return EvaluationSpend(evaluation, bytes / CONDITION_BYTES_PER_STEP);
}

/* These bracket every recursion into an array. A fault ends the evaluation, so it need not leave. */
extern bool EvaluationEnterArray(Evaluation *evaluation, int length);

static inline void
EvaluationLeaveArray(Evaluation *evaluation)
{
	evaluation->depth--;
}

typedef bool (*ValueMapper)(Evaluation *evaluation, Value element, const void *arg, Value *result);

extern bool ValueMap(Evaluation *evaluation, Value array, ValueMapper mapper, const void *arg, Value *result);
extern bool ValueFromJsonb(Evaluation *evaluation, const JsonbValue *json, Value *result);
extern const char *ValueDescribe(Value value);

#endif
