/*
 * sieve.c
 *	  Settling a condition for a block of hosts at once, as far as comparing digests can.
 *
 * A sieve is the condition's "&&", "||" and "!" over tests, in postfix order. Whatever is not a test counts
 * as unsure on every host, and is left to the evaluator.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "condition/program.h"
#include "condition/sieve.h"
#include "utils/memutils.h"

/* These bound the recursion, the digests that one condition can ask for, and the work on one block. */
#define MOST_INSTRUCTIONS 256
#define MOST_TESTS 16
#define MOST_CHOICES 64

/* With no part dearer than this, the whole cannot run out of steps where the sieve takes it to be true. */
#define MOST_STEPS (CONDITION_MAX_STEPS / (4 * MOST_INSTRUCTIONS))
#define LONGEST_STRING 256

#define ALL_HOSTS PG_UINT64_MAX

typedef struct Digest
{
	ValueType type; /* VALUE_FLOAT for any number, and VALUE_MISSING for what no comparison accepts */
	int32 bits;
	bool is_exact;
} Digest;

/*
 * What a subexpression can be on each host. Where it is unsure, it may be any value, but holds true or false
 * only as the other two allow. A host in none of the three has a fault, or a scalar that is not a boolean.
 */
typedef struct Truth
{
	uint64 yes;
	uint64 no;
	uint64 unsure;
} Truth;

typedef enum StageKind
{
	STAGE_FIXED,
	STAGE_TEST,
	STAGE_LOGIC
} StageKind;

typedef struct Stage
{
	StageKind kind;
	Operator op;
	Truth fixed;
	bool is_necessary; /* the condition is true only where this is */

	/* A test compares a term with its one choice, or asks whether it equals any of several. */
	const DigestBlock *blocks;
	int choice_count;
	Digest *choices;
} Stage;

struct Sieve
{
	int length;
	Stage stages[FLEXIBLE_ARRAY_MEMBER];
};

typedef struct Builder
{
	const Condition *condition;
	const ConditionInput *input;
	DigestFinder find;
	void *arg;
	Sieve *sieve;
	int tests;
	bool settles_any;
} Builder;

/* Rounding to a float keeps the order of numbers, though it makes some of them equal. */
static Digest
DigestOfNumber(double number, bool is_exact)
{
	float rounded = (float) number;
	float magnitude = fabsf(rounded);
	int32 bits;

	memcpy(&bits, &magnitude, sizeof(bits));
	return (Digest){VALUE_FLOAT, rounded < 0 ? -bits : bits, is_exact && (double) rounded == number};
}

/* Returns false for a value that has no digest. */
static bool
DigestOf(Value value, Digest *digest)
{
	const int64 exact_doubles = INT64CONST(1) << 53;

	*digest = (Digest){VALUE_MISSING};
	if (value.type == VALUE_ARRAY || (value.type == VALUE_FLOAT && isnan(value.real)) ||
	    (value.type == VALUE_STRING && value.length > LONGEST_STRING))
		return false;
	if (value.type == VALUE_INTEGER)
		*digest = DigestOfNumber((double) value.integer,
		                         value.integer > -exact_doubles && value.integer < exact_doubles);
	else if (value.type == VALUE_FLOAT)
		*digest = DigestOfNumber(value.real, true);
	else if (value.type == VALUE_BOOLEAN)
		*digest = (Digest){VALUE_BOOLEAN, value.boolean, true};
	else if (value.type == VALUE_STRING)
		*digest = (Digest){VALUE_STRING, (int32) hash_bytes((const uint8 *) value.string, value.length)};
	return true;
}

/* A fault gives a missing value, which fails every comparison too. Returns false if it is too dear. */
static bool
ValueOfTerm(const Condition *term, const ConditionInput *input, Value *value)
{
	Evaluation evaluation = {.input = input};

	if (!ProgramRun(term, &evaluation, value))
		*value = (Value){VALUE_MISSING};
	return evaluation.steps <= MOST_STEPS && !evaluation.past_limit;
}

void
TermDigest(const Condition *term, const ConditionInput *input, DigestBlock *block, int bit)
{
	Digest digest = {VALUE_MISSING};
	Value value;

	BitAssign(&block->undigested, bit, !ValueOfTerm(term, input, &value) || !DigestOf(value, &digest));
	BitAssign(&block->numbers, bit, digest.type == VALUE_FLOAT);
	BitAssign(&block->strings, bit, digest.type == VALUE_STRING);
	BitAssign(&block->booleans, bit, digest.type == VALUE_BOOLEAN);
	BitAssign(&block->exact, bit, digest.is_exact);
	block->digests[bit] = digest.bits;
}

Condition *
TermOf(const Condition *condition, Term term)
{
	return ConditionOfProgram((Program){condition->program.instructions + term.first, term.length});
}

static void
KeyAddSpan(StringInfo key, Span span)
{
	appendBinaryStringInfo(key, (const char *) &span.length, sizeof(span.length));
	appendBinaryStringInfo(key, span.data, span.length);
}

static void
KeyAddConstant(StringInfo key, Value constant)
{
	appendStringInfoChar(key, (char) constant.type);
	if (constant.type == VALUE_STRING)
		KeyAddSpan(key, ValueSpan(constant));
	else if (constant.type == VALUE_BOOLEAN)
		appendStringInfoChar(key, (char) constant.boolean);
	else
		appendBinaryStringInfo(key, (const char *) &constant.integer, sizeof(constant.integer));
}

void
TermAddToKey(StringInfo key, const Condition *term)
{
	for (int i = 0; i < term->program.length; i++)
	{
		const Instruction *instruction = &term->program.instructions[i];

		appendStringInfoChar(key, (char) instruction->opcode);
		switch (instruction->opcode)
		{
			case OPCODE_NAME:
			case OPCODE_FIELD:
				KeyAddSpan(key, instruction->name);
				break;
			case OPCODE_ROOT_FIELD:
				appendStringInfoChar(key, (char) (2 * instruction->root + instruction->subscripted));
				KeyAddSpan(key, instruction->key);
				break;
			case OPCODE_CALL:
			case OPCODE_CALL_CONSTANTS:
				KeyAddSpan(key, instruction->call.name);
				KeyAddConstant(key, IntegerValue(instruction->call.argument_count));
				for (int j = 0; instruction->call.arguments && j < instruction->call.argument_count; j++)
					KeyAddConstant(key, instruction->call.arguments[j]);
				break;
			case OPCODE_CONSTANT:
			case OPCODE_PREFIX:
			case OPCODE_BINARY:
			case OPCODE_BINARY_CONSTANT:
				appendStringInfoChar(key, (char) instruction->op);
				KeyAddConstant(key, instruction->constant);
				break;
			case OPCODE_SUBSCRIPT:
				break;
		}
	}
}

/* The subexpression that ends just before that instruction. */
static Term
TermBefore(const Builder *builder, int end)
{
	int first = end;

	for (int lacking = 1; lacking > 0;)
		lacking += builder->condition->program.instructions[--first].operands - 1;
	return (Term){first, end - first};
}

static bool
Reads(const Builder *builder, Term term, ConditionRoot root)
{
	const Instruction *instructions = builder->condition->program.instructions + term.first;

	for (int i = 0; i < term.length; i++)
		if (InstructionReads(&instructions[i], root))
			return true;
	return false;
}

/* Returns false unless the term is the same on every host. */
static bool
FixedValue(const Builder *builder, Term term, Value *value)
{
	return !Reads(builder, term, CONDITION_HOST) &&
	       ValueOfTerm(TermOf(builder->condition, term), builder->input, value);
}

static void
AddStage(Builder *builder, Stage stage)
{
	builder->sieve->stages[builder->sieve->length++] = stage;
}

/* Each of these returns false, having added nothing, if it cannot make a test. */
static bool
AddTest(Builder *builder, Term term, Operator op, const Value *choices, int count)
{
	Digest digests[MOST_CHOICES];

	if (builder->tests == MOST_TESTS || count == 0 || count > MOST_CHOICES ||
	    Reads(builder, term, CONDITION_SERVER))
		return false;
	for (int i = 0; i < count; i++)
		if (!DigestOf(choices[i], &digests[i]))
			return false;

	const DigestBlock *blocks = builder->find(builder->arg, term);

	builder->tests++;
	if (!blocks)
	{
		AddStage(builder, (Stage){STAGE_FIXED, .fixed = {ALL_HOSTS, ALL_HOSTS, ALL_HOSTS}});
		return true;
	}

	Size size = sizeof(Digest) * count;
	Digest *kept = memcpy(MemoryContextAlloc(GetMemoryChunkContext(builder->sieve), size), digests, size);

	AddStage(builder, (Stage){STAGE_TEST, op, .blocks = blocks, .choice_count = count, .choices = kept});
	builder->settles_any = true;
	return true;
}

static bool
AddComparison(Builder *builder, const Instruction *last, int end)
{
	static const Operator mirrored[] = {
	    [OPERATOR_EQUAL] = OPERATOR_EQUAL,  [OPERATOR_NOT_EQUAL] = OPERATOR_NOT_EQUAL,
	    [OPERATOR_LESS] = OPERATOR_GREATER, [OPERATOR_LESS_EQUAL] = OPERATOR_GREATER_EQUAL,
	    [OPERATOR_GREATER] = OPERATOR_LESS, [OPERATOR_GREATER_EQUAL] = OPERATOR_LESS_EQUAL};
	Term right = TermBefore(builder, end);
	Value value;

	if (last->opcode == OPCODE_BINARY_CONSTANT)
		return AddTest(builder, right, last->op, &last->constant, 1);

	Term left = TermBefore(builder, right.first);

	if (FixedValue(builder, right, &value))
		return AddTest(builder, left, last->op, &value, 1);
	return FixedValue(builder, left, &value) && AddTest(builder, right, mirrored[last->op], &value, 1);
}

/* For the method "in", with strings as its arguments or in its one array. */
static bool
AddMembership(Builder *builder, const Instruction *last, int end)
{
	int count = last->call.argument_count;
	const Value *choices = last->call.arguments;

	if (last->opcode == OPCODE_CALL)
	{
		Value *values = palloc(sizeof(Value) * count);

		for (int i = count - 1; i >= 0; i--)
		{
			Term argument = TermBefore(builder, end);

			if (!FixedValue(builder, argument, &values[i]))
				return false;
			end = argument.first;
		}
		choices = values;
	}
	if (count == 1 && choices->type == VALUE_ARRAY)
	{
		count = choices->length;
		choices = choices->elements;
	}
	for (int i = 0; i < count; i++)
		if (choices[i].type != VALUE_STRING)
			return false;
	return AddTest(builder, TermBefore(builder, end), OPERATOR_EQUAL, choices, count);
}

/* Adds the stages of a subexpression of which only the truth matters. */
static void
AddTruth(Builder *builder, Term term, bool is_necessary)
{
	int end = term.first + term.length - 1;
	const Instruction *last = &builder->condition->program.instructions[end];
	bool is_binary = last->opcode == OPCODE_BINARY || last->opcode == OPCODE_BINARY_CONSTANT;
	bool is_call = last->opcode == OPCODE_CALL || last->opcode == OPCODE_CALL_CONSTANTS;
	Value value;

	if (FixedValue(builder, term, &value) && value.type != VALUE_ARRAY)
	{
		uint64 hosts = value.type == VALUE_BOOLEAN ? ALL_HOSTS : 0;
		uint64 yes = hosts && value.boolean ? hosts : 0;

		AddStage(builder, (Stage){STAGE_FIXED, .fixed = {yes, hosts & ~yes}});
		builder->settles_any = true;
	}
	else if (InstructionIsLogical(last))
	{
		Term right = TermBefore(builder, end);

		if (last->operands == 2)
			AddTruth(builder, TermBefore(builder, right.first), is_necessary && last->op == OPERATOR_AND);
		AddTruth(builder, right, is_necessary && last->op == OPERATOR_AND);
		AddStage(builder, (Stage){STAGE_LOGIC, last->op});
	}
	else if (!(is_binary && OperatorIsComparison(last->op) && AddComparison(builder, last, end)) &&
	         !(is_call && SpanEquals(last->call.name, SpanOf("in")) && AddMembership(builder, last, end)) &&
	         !AddTest(builder, term, OPERATOR_EQUAL, &BooleanValue(true), 1))
		AddStage(builder, (Stage){STAGE_FIXED, .fixed = {ALL_HOSTS, ALL_HOSTS, ALL_HOSTS}});
	builder->sieve->stages[builder->sieve->length - 1].is_necessary = is_necessary;
}

Sieve *
SieveCreate(const Condition *condition, const ConditionInput *input, DigestFinder find, void *arg,
            MemoryContext context)
{
	int length = condition->program.length;

	if (length > MOST_INSTRUCTIONS)
		return NULL;

	Builder builder = {condition, input, find, arg,
	                   MemoryContextAllocZero(context, sizeof(Sieve) + sizeof(Stage) * length)};

	AddTruth(&builder, (Term){0, length}, true);
	if (builder.settles_any)
		return builder.sieve;
	pfree(builder.sieve);
	return NULL;
}

/* The hosts whose digest lies in the range. It goes by halves, so that the lanes stay 32 bits wide. */
VECTORIZED static uint64
HostsWithin(const int32 *restrict digests, int32 least, int32 most)
{
	uint32 low = 0;
	uint32 high = 0;

	for (uint32 i = 0; i < BLOCK_HOSTS / 2; i++)
	{
		int32 first = digests[i];
		int32 second = digests[i + BLOCK_HOSTS / 2];

		low |= (uint32) ((first >= least) & (first <= most)) << i;
		high |= (uint32) ((second >= least) & (second <= most)) << i;
	}
	return (uint64) high << (BLOCK_HOSTS / 2) | low;
}

static Truth
Test(const Stage *test, const DigestBlock *block)
{
	const Digest *choice = test->choices;
	bool orders = test->op != OPERATOR_EQUAL && test->op != OPERATOR_NOT_EQUAL;
	uint64 comparable = choice->type == VALUE_FLOAT                ? block->numbers
	                    : choice->type == VALUE_STRING && !orders  ? block->strings
	                    : choice->type == VALUE_BOOLEAN && !orders ? block->booleans
	                                                               : 0;
	uint64 equal = 0;

	for (int i = 0; i < test->choice_count; i++)
		equal |= HostsWithin(block->digests, choice[i].bits, choice[i].bits);

	uint64 at_most = orders ? HostsWithin(block->digests, PG_INT32_MIN, choice->bits) : 0;
	uint64 holds = test->op == OPERATOR_EQUAL        ? equal
	               : test->op == OPERATOR_NOT_EQUAL  ? ~equal
	               : test->op == OPERATOR_LESS       ? at_most & ~equal
	               : test->op == OPERATOR_LESS_EQUAL ? at_most
	               : test->op == OPERATOR_GREATER    ? ~at_most
	                                                 : ~at_most | equal;
	uint64 unsure = block->undigested | (comparable & equal & ~(choice->is_exact ? block->exact : 0));

	return (Truth){(comparable & holds) | unsure, (comparable & ~holds) | unsure, unsure};
}

/* Nothing short-circuits, so a fault on one side is the whole's. An unsure side may be an empty array. */
static Truth
Join(Operator op, Truth a, Truth b)
{
	uint64 a_stands = a.yes | a.no | a.unsure;
	uint64 b_stands = b.yes | b.no | b.unsure;

	if (op == OPERATOR_AND)
		return (Truth){a.yes & b.yes, (a.no & b_stands) | (b.no & a_stands), a.unsure | b.unsure};
	return (Truth){(a.yes & b_stands) | (b.yes & a_stands), (a.no | a.unsure) & (b.no | b.unsure),
	               a.unsure | b.unsure};
}

uint64
SieveBlock(const Sieve *sieve, int block, uint64 *proven)
{
	Truth stack[MOST_INSTRUCTIONS];
	Truth top = {0};
	int height = 0;

	for (const Stage *stage = sieve->stages; stage < sieve->stages + sieve->length; stage++)
	{
		if (stage->kind != STAGE_LOGIC)
		{
			stack[height++] = top;
			top = stage->kind == STAGE_TEST ? Test(stage, &stage->blocks[block]) : stage->fixed;
		}
		else if (stage->op == OPERATOR_NOT)
			top = (Truth){top.no, top.yes, top.unsure};
		else if (height > 0)
			top = Join(stage->op, stack[--height], top);
		if (stage->is_necessary && !top.yes)
			break;
	}
	*proven = top.yes & ~top.unsure;
	return top.yes;
}
