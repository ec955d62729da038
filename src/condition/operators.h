/*
 * operators.h
 *	  Prefix and binary operators, on scalars and on arrays.
 */
#ifndef SCHEDPG_CONDITION_OPERATORS_H
#define SCHEDPG_CONDITION_OPERATORS_H

#include "condition/value.h"

typedef enum Operator
{
	OPERATOR_OR,
	OPERATOR_AND,
	OPERATOR_EQUAL,
	OPERATOR_NOT_EQUAL,
	OPERATOR_LESS,
	OPERATOR_LESS_EQUAL,
	OPERATOR_GREATER,
	OPERATOR_GREATER_EQUAL,
	OPERATOR_PLUS,
	OPERATOR_MINUS,
	OPERATOR_BIT_OR,
	OPERATOR_BIT_XOR,
	OPERATOR_TIMES,
	OPERATOR_DIVIDE,
	OPERATOR_REMAINDER,
	OPERATOR_SHIFT_LEFT,
	OPERATOR_SHIFT_RIGHT,
	OPERATOR_BIT_AND,
	OPERATOR_BIT_CLEAR,
	OPERATOR_NOT
} Operator;

#define OPERATOR_COUNT (OPERATOR_NOT + 1)

static inline bool
OperatorIsComparison(Operator op)
{
	return op >= OPERATOR_EQUAL && op <= OPERATOR_GREATER_EQUAL;
}

typedef struct OperatorSyntax
{
	const char *symbol;
	int precedence; /* higher binds tighter; 0 if it is only a prefix */
} OperatorSyntax;

extern const OperatorSyntax operator_syntax[OPERATOR_COUNT];

extern bool OperatorApplyPrefix(Evaluation *evaluation, Operator op, Value operand, Value *result);
extern bool OperatorApply(Evaluation *evaluation, Operator op, Value left, Value right, Value *result);

#endif
