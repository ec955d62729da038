/*
 * compile.c
 *	  Readies a parsed program: shortens it, sizes its stack and notes what it reads.
 */
#include "postgres.h"

#include "condition/fields.h"
#include "condition/program.h"

bool
InstructionIsLogical(const Instruction *instruction)
{
	if (instruction->opcode != OPCODE_PREFIX && instruction->opcode != OPCODE_BINARY)
		return false;
	return instruction->op == OPERATOR_NOT || instruction->op == OPERATOR_AND ||
	       instruction->op == OPERATOR_OR;
}

/* Read backwards, a program visits each expression before its operands. */
static void
MarkTruthOnly(Program *program)
{
	bool *pending = palloc(program->length * sizeof(bool));
	int count = 0;

	pending[count++] = true;
	for (int i = program->length - 1; i >= 0; i--)
	{
		Instruction *instruction = &program->instructions[i];
		bool truth_only = pending[--count] && InstructionIsLogical(instruction);

		if (truth_only)
			instruction->truth_only = true;
		for (int j = 0; j < instruction->operands; j++)
			pending[count++] = truth_only;
	}
	pfree(pending);
}

static bool
IsRoot(const Instruction *instruction, ConditionRoot *root)
{
	return instruction->opcode == OPCODE_NAME && FieldRootNamed(instruction->name, root);
}

bool
InstructionReads(const Instruction *instruction, ConditionRoot root)
{
	ConditionRoot named;

	if (instruction->opcode == OPCODE_ROOT_FIELD)
		return instruction->root == root;
	return IsRoot(instruction, &named) && named == root;
}

static bool
AreConstants(const Instruction *first, int count)
{
	for (int i = 0; i < count; i++)
		if (first[i].opcode != OPCODE_CONSTANT)
			return false;
	return true;
}

/*
 * Folds simple operands into the instruction that uses them, and returns how many. A name or a constant is a
 * whole expression, so those just before an instruction are its last operands.
 */
static int
AbsorbOperands(Instruction *last)
{
	ConditionRoot root;

	if (last->opcode == OPCODE_FIELD && IsRoot(last - 1, &root))
	{
		*last = (Instruction){OPCODE_ROOT_FIELD, .key = last->name, .root = root};
		return 1;
	}
	if (last->opcode == OPCODE_SUBSCRIPT && AreConstants(last - 1, 1) &&
	    last[-1].constant.type == VALUE_STRING && IsRoot(last - 2, &root))
	{
		*last = (Instruction){OPCODE_ROOT_FIELD, .key = ValueSpan(last[-1].constant), .root = root,
		                      .subscripted = true};
		return 2;
	}
	if (last->opcode == OPCODE_BINARY && AreConstants(last - 1, 1))
	{
		last->opcode = OPCODE_BINARY_CONSTANT;
		last->operands = 1;
		last->constant = last[-1].constant;
		return 1;
	}
	if (last->opcode == OPCODE_CALL &&
	    AreConstants(last - last->call.argument_count, last->call.argument_count))
	{
		int count = last->call.argument_count;
		Value *arguments = palloc(count * sizeof(Value));

		for (int i = 0; i < count; i++)
			arguments[i] = last[i - count].constant;
		last->opcode = OPCODE_CALL_CONSTANTS;
		last->operands = 1;
		last->call.arguments = arguments;
		return count;
	}
	return 0;
}

static void
Shorten(Program *program)
{
	Instruction *instructions = program->instructions;
	int length = 0;

	for (int i = 0; i < program->length; i++)
	{
		Instruction *last = &instructions[length];

		*last = instructions[i];
		length -= AbsorbOperands(last);
		instructions[length++] = *last;
	}
	program->length = length;
}

static int
StackSize(const Program *program)
{
	int height = 0;
	int highest = 0;

	for (int i = 0; i < program->length; i++)
	{
		height += 1 - program->instructions[i].operands;
		highest = Max(highest, height);
	}
	return highest;
}

static void
NoteKey(ConditionReads *reads, const char *key)
{
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach (cell, reads->keys)
		if (strcmp(lfirst(cell), key) == 0)
			return;
	reads->keys = lappend(reads->keys, pstrdup(key));
}

/* After Shorten, a root that is still named is used in some way other than by a fixed key. */
static void
NoteReads(Condition *condition)
{
	for (int i = 0; i < condition->program.length; i++)
	{
		const Instruction *instruction = &condition->program.instructions[i];
		ConditionRoot root;

		if (instruction->opcode == OPCODE_ROOT_FIELD)
			NoteKey(&condition->reads[instruction->root], instruction->key.data);
		else if (IsRoot(instruction, &root))
			condition->reads[root].whole = true;
	}
}

Condition *
ConditionOfProgram(Program program)
{
	Condition *condition = palloc0(sizeof(Condition));

	condition->program = program;
	condition->stack_size = StackSize(&program);
	NoteReads(condition);
	return condition;
}

Condition *
ConditionCompile(const char *source)
{
	if (strnlen(source, CONDITION_MAX_LENGTH + 1) > CONDITION_MAX_LENGTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("condition is longer than %d bytes", CONDITION_MAX_LENGTH));

	Program program = ProgramParse(source);

	MarkTruthOnly(&program);
	Shorten(&program);
	return ConditionOfProgram(program);
}

const ConditionReads *
ConditionReadsOf(const Condition *condition, ConditionRoot root)
{
	return &condition->reads[root];
}
