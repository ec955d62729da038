/*
 * operators.c
 *	  Prefix and binary operators, on scalars and on arrays.
 */
#include "postgres.h"

#include "common/int.h"

#include "condition/operators.h"

const OperatorSyntax operator_syntax[OPERATOR_COUNT] = {
    [OPERATOR_OR] = {"||", 1},          [OPERATOR_AND] = {"&&", 2},
    [OPERATOR_EQUAL] = {"==", 3},       [OPERATOR_NOT_EQUAL] = {"!=", 3},
    [OPERATOR_LESS] = {"<", 3},         [OPERATOR_LESS_EQUAL] = {"<=", 3},
    [OPERATOR_GREATER] = {">", 3},      [OPERATOR_GREATER_EQUAL] = {">=", 3},
    [OPERATOR_PLUS] = {"+", 4},         [OPERATOR_MINUS] = {"-", 4},
    [OPERATOR_BIT_OR] = {"|", 4},       [OPERATOR_BIT_XOR] = {"^", 4},
    [OPERATOR_TIMES] = {"*", 5},        [OPERATOR_DIVIDE] = {"/", 5},
    [OPERATOR_REMAINDER] = {"%", 5},    [OPERATOR_SHIFT_LEFT] = {"<<", 5},
    [OPERATOR_SHIFT_RIGHT] = {">>", 5}, [OPERATOR_BIT_AND] = {"&", 5},
    [OPERATOR_BIT_CLEAR] = {"&^", 5},   [OPERATOR_NOT] = {"!", 0},
};

/* An operator and the operand that stays the same while the other runs through an array. */
typedef struct PartialOperation
{
	Operator op;
	Value operand;
} PartialOperation;

static pg_noinline bool
FailOnTypes(Evaluation *evaluation, Operator op, Value left, Value right)
{
	return EvaluationFail(evaluation, "cannot apply \"%s\" to %s and %s", operator_syntax[op].symbol,
	                      ValueDescribe(left), ValueDescribe(right));
}

/* Takes all three relations because none of them holds for NaN. */
static inline Value
Compare(Operator op, bool less, bool equal, bool greater)
{
	switch (op)
	{
		case OPERATOR_EQUAL:
			return BooleanValue(equal);
		case OPERATOR_NOT_EQUAL:
			return BooleanValue(!equal);
		case OPERATOR_LESS:
			return BooleanValue(less);
		case OPERATOR_LESS_EQUAL:
			return BooleanValue(less || equal);
		case OPERATOR_GREATER:
			return BooleanValue(greater);
		default:
			return BooleanValue(greater || equal);
	}
}

static bool
ShiftLeftOverflows(int64 a, int64 count, int64 *result)
{
	if (count >= 64)
	{
		*result = 0;
		return a != 0;
	}
	*result = (int64) ((uint64) a << count);
	return *result >> count != a;
}

/* Applies a binary operator to two integers. Overflow and division by zero fail the evaluation. */
static bool
IntegerArithmetic(Evaluation *evaluation, Operator op, int64 a, int64 b, Value *result)
{
	bool overflow = false;
	int64 c;

	if ((op == OPERATOR_DIVIDE || op == OPERATOR_REMAINDER) && b == 0)
		return EvaluationFail(evaluation, "division by zero");
	if ((op == OPERATOR_SHIFT_LEFT || op == OPERATOR_SHIFT_RIGHT) && b < 0)
		return EvaluationFail(evaluation, "shift count %lld is negative", (long long) b);

	switch (op)
	{
		case OPERATOR_PLUS:
			overflow = pg_add_s64_overflow(a, b, &c);
			break;
		case OPERATOR_MINUS:
			overflow = pg_sub_s64_overflow(a, b, &c);
			break;
		case OPERATOR_TIMES:
			overflow = pg_mul_s64_overflow(a, b, &c);
			break;
		case OPERATOR_DIVIDE:
			/* The CPU traps when the smallest integer is divided by -1, here and for the remainder. */
			if (b == -1)
				overflow = pg_sub_s64_overflow(0, a, &c);
			else
				c = a / b;
			break;
		case OPERATOR_REMAINDER:
			c = b == -1 ? 0 : a % b;
			break;
		case OPERATOR_SHIFT_LEFT:
			overflow = ShiftLeftOverflows(a, b, &c);
			break;
		case OPERATOR_SHIFT_RIGHT:
			c = a >> Min(b, 63);
			break;
		case OPERATOR_BIT_AND:
			c = a & b;
			break;
		case OPERATOR_BIT_OR:
			c = a | b;
			break;
		case OPERATOR_BIT_XOR:
			c = a ^ b;
			break;
		case OPERATOR_BIT_CLEAR:
			c = a & ~b;
			break;
		default:
			return FailOnTypes(evaluation, op, IntegerValue(a), IntegerValue(b));
	}
	if (overflow)
		return EvaluationFail(evaluation, "integer overflow in %lld %s %lld", (long long) a,
		                      operator_syntax[op].symbol, (long long) b);
	*result = IntegerValue(c);
	return true;
}

static inline bool
IsNumber(Value value)
{
	return value.type == VALUE_INTEGER || value.type == VALUE_FLOAT;
}

static bool
ApplyToFloats(Evaluation *evaluation, Operator op, Value left, Value right, Value *result)
{
	double a = left.type == VALUE_FLOAT ? left.real : (double) left.integer;
	double b = right.type == VALUE_FLOAT ? right.real : (double) right.integer;

	if (OperatorIsComparison(op))
		*result = Compare(op, (a < b), (a == b), (a > b));
	else if (op == OPERATOR_PLUS)
		*result = FloatValue(a + b);
	else if (op == OPERATOR_MINUS)
		*result = FloatValue(a - b);
	else if (op == OPERATOR_TIMES)
		*result = FloatValue(a * b);
	else if (op == OPERATOR_DIVIDE)
		*result = FloatValue(a / b);
	else
		return FailOnTypes(evaluation, op, left, right);
	return true;
}

static bool
ApplyToStrings(Evaluation *evaluation, Operator op, Value left, Value right, Value *result)
{
	if (op == OPERATOR_EQUAL || op == OPERATOR_NOT_EQUAL)
	{
		*result = BooleanValue(SpanEquals(ValueSpan(left), ValueSpan(right)) == (op == OPERATOR_EQUAL));
		return EvaluationSpendBytes(evaluation, Min(left.length, right.length));
	}
	if (op != OPERATOR_PLUS)
		return FailOnTypes(evaluation, op, left, right);
	if (!EvaluationSpendBytes(evaluation, (int64) left.length + right.length))
		return false;

	char *joined = palloc(left.length + right.length);

	memcpy(joined, left.string, left.length);
	memcpy(joined + left.length, right.string, right.length);
	*result = StringValue((Span){joined, left.length + right.length});
	return true;
}

static bool
ApplyToBooleans(Evaluation *evaluation, Operator op, Value left, Value right, Value *result)
{
	if (op == OPERATOR_AND)
		*result = BooleanValue(left.boolean && right.boolean);
	else if (op == OPERATOR_OR)
		*result = BooleanValue(left.boolean || right.boolean);
	else if (op == OPERATOR_EQUAL || op == OPERATOR_NOT_EQUAL)
		*result = BooleanValue((left.boolean == right.boolean) == (op == OPERATOR_EQUAL));
	else
		return FailOnTypes(evaluation, op, left, right);
	return true;
}

static bool
ApplyToLeftElement(Evaluation *evaluation, Value element, const void *arg, Value *result)
{
	const PartialOperation *partial = arg;

	return OperatorApply(evaluation, partial->op, element, partial->operand, result);
}

static bool
ApplyToRightElement(Evaluation *evaluation, Value element, const void *arg, Value *result)
{
	const PartialOperation *partial = arg;

	return OperatorApply(evaluation, partial->op, partial->operand, element, result);
}

static inline bool
IsEmptyArray(Value value)
{
	return value.type == VALUE_ARRAY && value.length == 0;
}

/* Two arrays give an array of arrays, with every pair. */
static pg_noinline bool
ApplyToArrays(Evaluation *evaluation, Operator op, Value left, Value right, Value *result)
{
	/* An alternative with nothing in it must not hide the other one. */
	if (op == OPERATOR_OR && (IsEmptyArray(left) || IsEmptyArray(right)))
	{
		*result = IsEmptyArray(left) ? right : left;
		return true;
	}
	if (left.type == VALUE_ARRAY)
		return ValueMap(evaluation, left, ApplyToLeftElement, &(PartialOperation){op, right}, result);
	return ValueMap(evaluation, right, ApplyToRightElement, &(PartialOperation){op, left}, result);
}

bool
OperatorApply(Evaluation *evaluation, Operator op, Value left, Value right, Value *result)
{
	if (left.type == VALUE_INTEGER && right.type == VALUE_INTEGER)
	{
		int64 a = left.integer;
		int64 b = right.integer;

		if (!OperatorIsComparison(op))
			return IntegerArithmetic(evaluation, op, a, b, result);
		*result = Compare(op, (a < b), (a == b), (a > b));
		return true;
	}
	if (left.type == VALUE_STRING && right.type == VALUE_STRING)
		return ApplyToStrings(evaluation, op, left, right, result);
	if (left.type == VALUE_BOOLEAN && right.type == VALUE_BOOLEAN)
		return ApplyToBooleans(evaluation, op, left, right, result);
	if (IsNumber(left) && IsNumber(right))
		return ApplyToFloats(evaluation, op, left, right, result);
	if (left.type == VALUE_ARRAY || right.type == VALUE_ARRAY)
		return ApplyToArrays(evaluation, op, left, right, result);
	return FailOnTypes(evaluation, op, left, right);
}

static bool
ApplyPrefixToElement(Evaluation *evaluation, Value element, const void *arg, Value *result)
{
	return OperatorApplyPrefix(evaluation, *(const Operator *) arg, element, result);
}

bool
OperatorApplyPrefix(Evaluation *evaluation, Operator op, Value operand, Value *result)
{
	if (operand.type == VALUE_ARRAY)
		return ValueMap(evaluation, operand, ApplyPrefixToElement, &op, result);
	if (op == OPERATOR_MINUS && operand.type == VALUE_INTEGER)
		return IntegerArithmetic(evaluation, op, 0, operand.integer, result);

	if (op == OPERATOR_MINUS && operand.type == VALUE_FLOAT)
		*result = FloatValue(-operand.real);
	else if (op == OPERATOR_NOT && operand.type == VALUE_BOOLEAN)
		*result = BooleanValue(!operand.boolean);
	else
		return EvaluationFail(evaluation, "cannot apply \"%s\" to %s", operator_syntax[op].symbol,
		                      ValueDescribe(operand));
	return true;
}
