/*
 * evaluate.c
 *	  Runs a compiled condition, and reduces its result to an outcome.
 */
#include "postgres.h"

#include "condition/fields.h"
#include "condition/program.h"

/* A program that needs no more than this runs without allocating. */
#define LOCAL_STACK_SIZE 32

/* What occurs in a value, at any depth of arrays. */
typedef struct Leaves
{
	bool has_true;
	bool has_false;
	bool has_empty;
	const Value *other; /* one that is neither boolean nor array */
} Leaves;

static bool
CollectLeaves(Evaluation *evaluation, const Value *value, Leaves *leaves)
{
	if (value->type == VALUE_BOOLEAN)
	{
		leaves->has_true |= value->boolean;
		leaves->has_false |= !value->boolean;
	}
	else if (value->type != VALUE_ARRAY)
		leaves->other = value;
	else
	{
		leaves->has_empty |= value->length == 0;
		if (!EvaluationEnterArray(evaluation, value->length))
			return false;
		for (int i = 0; i < value->length; i++)
			if (!CollectLeaves(evaluation, &value->elements[i], leaves))
				return false;
		EvaluationLeaveArray(evaluation);
	}
	return true;
}

/*
 * Keeps one of each kind of leaf. Logical operators and the outcome cannot tell the difference, and without
 * it every further term of "tags == a || tags == b || ..." would multiply the pairs by the number of tags.
 */
static pg_noinline bool
DropRepeatedTruths(Evaluation *evaluation, Value *value)
{
	Leaves leaves = {0};

	if (value->type != VALUE_ARRAY || value->length == 0)
		return true;
	if (!CollectLeaves(evaluation, value, &leaves))
		return false;
	if (leaves.other != NULL)
		return true;

	Value *elements = palloc(3 * sizeof(Value));
	int count = 0;

	if (leaves.has_true)
		elements[count++] = BooleanValue(true);
	if (leaves.has_false)
		elements[count++] = BooleanValue(false);
	if (leaves.has_empty)
		elements[count++] = ArrayValue(NULL, 0);
	*value = ArrayValue(elements, count);
	return true;
}

/* Leaves the result in the place of the first operand. */
static inline bool
Execute(Evaluation *evaluation, const Instruction *instruction, Value *operands)
{
	switch (instruction->opcode)
	{
		case OPCODE_CONSTANT:
			*operands = instruction->constant;
			return true;
		case OPCODE_NAME:
			return FieldOfInput(evaluation, instruction->name, operands);
		case OPCODE_ROOT_FIELD:
			return FieldOfRoot(evaluation, instruction->root, instruction->key, instruction->subscripted,
			                   operands);
		case OPCODE_FIELD:
			return FieldByName(evaluation, operands[0], instruction->name, operands);
		case OPCODE_SUBSCRIPT:
			return FieldBySubscript(evaluation, operands[0], operands[1], operands);
		case OPCODE_CALL:
		{
			MethodCall call = instruction->call;

			call.arguments = &operands[1];
			return MethodApply(evaluation, operands[0], &call, operands);
		}
		case OPCODE_CALL_CONSTANTS:
			return MethodApply(evaluation, operands[0], &instruction->call, operands);
		case OPCODE_PREFIX:
			return OperatorApplyPrefix(evaluation, instruction->op, operands[0], operands);
		case OPCODE_BINARY:
			if (instruction->truth_only && operands[0].type == VALUE_ARRAY &&
			    operands[1].type == VALUE_ARRAY &&
			    !(DropRepeatedTruths(evaluation, &operands[0]) &&
			      DropRepeatedTruths(evaluation, &operands[1])))
				return false;
			return OperatorApply(evaluation, instruction->op, operands[0], operands[1], operands);
		case OPCODE_BINARY_CONSTANT:
			return OperatorApply(evaluation, instruction->op, operands[0], instruction->constant, operands);
	}
	pg_unreachable();
}

static bool
IsTrue(Evaluation *evaluation, const Value *result, bool *is_true)
{
	if (result->type != VALUE_ARRAY)
	{
		*is_true = result->type == VALUE_BOOLEAN && result->boolean;
		return true;
	}

	Leaves leaves = {0};

	if (!CollectLeaves(evaluation, result, &leaves))
		return false;
	if (leaves.other != NULL)
		return EvaluationFail(evaluation, "the result is an array that holds %s, not only booleans",
		                      ValueDescribe(*leaves.other));
	*is_true = leaves.has_true;
	return true;
}

bool
ProgramRun(const Condition *condition, Evaluation *evaluation, Value *result)
{
	Value local_stack[LOCAL_STACK_SIZE];
	Value *stack = condition->stack_size <= LOCAL_STACK_SIZE ? local_stack
	                                                         : palloc(condition->stack_size * sizeof(Value));
	Value *top = stack;
	const Instruction *instruction = condition->program.instructions;
	const Instruction *end = instruction + condition->program.length;

	/* No program is empty. */
	do
	{
		top -= instruction->operands;
		if (!Execute(evaluation, instruction, top++))
			return false;
	} while (++instruction < end);
	*result = *stack;
	return true;
}

static ConditionOutcome
Run(const Condition *condition, Evaluation *evaluation)
{
	Value result;
	bool is_true;

	if (!ProgramRun(condition, evaluation, &result) || !IsTrue(evaluation, &result, &is_true))
		return CONDITION_ERROR;
	return is_true ? CONDITION_TRUE : CONDITION_FALSE;
}

static ConditionOutcome
RunOnDocument(const Condition *condition, Evaluation *evaluation)
{
	if (JsonContainerIsObject(evaluation->document))
		return Run(condition, evaluation);
	(void) EvaluationFail(evaluation, "the input is not a JSON object");
	return CONDITION_ERROR;
}

ConditionOutcome
ConditionEvaluate(const Condition *condition, const ConditionInput *input, char **message)
{
	return Run(condition, &(Evaluation){.input = input, .message = message});
}

ConditionOutcome
ConditionEvaluateDocument(const Condition *condition, Jsonb *input, char **message)
{
	return RunOnDocument(condition, &(Evaluation){.document = &input->root, .message = message});
}

bool
ConditionHolds(const Condition *condition, Jsonb *input)
{
	char *message = NULL;
	Evaluation evaluation = {.document = &input->root, .message = &message};
	ConditionOutcome outcome = RunOnDocument(condition, &evaluation);

	if (outcome == CONDITION_ERROR)
		ereport(
		    ERROR,
		    errcode(evaluation.past_limit ? ERRCODE_PROGRAM_LIMIT_EXCEEDED : ERRCODE_INVALID_PARAMETER_VALUE),
		    errmsg("cannot evaluate condition: %s", message));
	return outcome == CONDITION_TRUE;
}
