/*
 * program.h
 *	  The compiled form of a condition: instructions for a stack machine.
 *
 * Nothing short-circuits, so there are no jumps. Being flat, a program of any length runs without recursion.
 */
#ifndef SCHEDPG_CONDITION_PROGRAM_H
#define SCHEDPG_CONDITION_PROGRAM_H

#include "condition/methods.h"
#include "condition/operators.h"

/* Each replaces its operands on the stack with one value. */
typedef enum Opcode
{
	OPCODE_CONSTANT,
	OPCODE_NAME,
	OPCODE_FIELD,
	OPCODE_SUBSCRIPT,
	OPCODE_CALL,
	OPCODE_PREFIX,
	OPCODE_BINARY,

	/* The parser emits only those above; these stand for common sequences of them. */
	OPCODE_ROOT_FIELD,
	OPCODE_BINARY_CONSTANT,
	OPCODE_CALL_CONSTANTS
} Opcode;

typedef struct Instruction
{
	Opcode opcode;
	int operands;
	union
	{
		Span name;       /* NAME, FIELD */
		MethodCall call; /* CALL, CALL_CONSTANTS */
		struct           /* CONSTANT, PREFIX, BINARY, BINARY_CONSTANT */
		{
			Value constant;
			Operator op;
			bool truth_only; /* is "!", "&&" or "||", and so is everything between it and the outcome */
		};
		struct /* ROOT_FIELD */
		{
			Span key;
			ConditionRoot root;
			bool subscripted;
		};
	};
} Instruction;

typedef struct Program
{
	Instruction *instructions;
	int length;
} Program;

struct Condition
{
	Program program;
	int stack_size;
	ConditionReads reads[CONDITION_SOURCE + 1];
};

extern Program ProgramParse(const char *source);

/* compile.c */
extern Condition *ConditionOfProgram(Program program); /* one that has been shortened */
extern bool InstructionIsLogical(const Instruction *instruction);
extern bool InstructionReads(const Instruction *instruction, ConditionRoot root);

/* evaluate.c. Returns false after a fault. */
extern bool ProgramRun(const Condition *condition, Evaluation *evaluation, Value *result);

#endif
