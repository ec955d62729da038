/*
 * parser.c
 *	  Turns tokens into instructions, operands first.
 */
#include "postgres.h"

#include "condition/lexer.h"
#include "condition/program.h"

typedef struct Parser
{
	Lexer lexer;
	Program program;
	int capacity;
	int depth;
} Parser;

static void ParseExpression(Parser *parser, int min_precedence);

static void
Emit(Parser *parser, Instruction instruction)
{
	Program *program = &parser->program;

	if (program->length == parser->capacity)
	{
		parser->capacity *= 2;
		program->instructions = repalloc(program->instructions, parser->capacity * sizeof(Instruction));
	}
	program->instructions[program->length++] = instruction;
}

static void
ReportExpected(const Parser *parser, const char *expected)
{
	const Lexer *lexer = &parser->lexer;
	Span found = lexer->token.text;

	if (lexer->token.kind == TOKEN_END)
		LexerSyntaxError(lexer, found.data, "expected %s, found the end", expected);
	LexerSyntaxError(lexer, found.data, "expected %s, found \"%.*s\"", expected, SPAN_SHOWN(found));
}

static bool
LookingAt(const Parser *parser, char punctuation)
{
	return parser->lexer.token.kind == TOKEN_PUNCTUATION && *parser->lexer.token.text.data == punctuation;
}

/* Steps over a token that opens a level: a bracket or a prefix operator. */
static void
Open(Parser *parser)
{
	Lexer *lexer = &parser->lexer;

	check_stack_depth();
	if (++parser->depth > CONDITION_MAX_DEPTH)
		LexerError(lexer, lexer->token.text.data, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
		           errmsg("condition is nested more than %d deep", CONDITION_MAX_DEPTH));
	LexerAdvance(lexer);
}

static void
Close(Parser *parser, char bracket, const char *expected)
{
	if (!LookingAt(parser, bracket))
		ReportExpected(parser, expected);
	parser->depth--;
	LexerAdvance(&parser->lexer);
}

/* The copy is terminated, and outlives the source. */
static Span
CopyName(Span name)
{
	return (Span){pnstrdup(name.data, name.length), name.length};
}

static void
ParsePrimary(Parser *parser)
{
	const Token *token = &parser->lexer.token;

	if (LookingAt(parser, '('))
	{
		Open(parser);
		ParseExpression(parser, 1);
		Close(parser, ')', "\")\"");
		return;
	}

	if (token->kind == TOKEN_LITERAL)
		Emit(parser, (Instruction){OPCODE_CONSTANT, .constant = token->literal});
	else if (token->kind != TOKEN_NAME)
		ReportExpected(parser, "a value");
	else if (SpanEquals(token->text, SpanOf("true")))
		Emit(parser, (Instruction){OPCODE_CONSTANT, .constant = BooleanValue(true)});
	else if (SpanEquals(token->text, SpanOf("false")))
		Emit(parser, (Instruction){OPCODE_CONSTANT, .constant = BooleanValue(false)});
	else
		Emit(parser, (Instruction){OPCODE_NAME, .name = CopyName(token->text)});
	LexerAdvance(&parser->lexer);
}

static void
ParseField(Parser *parser)
{
	LexerAdvance(&parser->lexer);
	if (parser->lexer.token.kind != TOKEN_NAME)
		ReportExpected(parser, "a name");
	Emit(parser, (Instruction){OPCODE_FIELD, 1, .name = CopyName(parser->lexer.token.text)});
	LexerAdvance(&parser->lexer);
}

static void
ParseSubscript(Parser *parser)
{
	Open(parser);
	ParseExpression(parser, 1);
	Close(parser, ']', "\"]\"");
	Emit(parser, (Instruction){OPCODE_SUBSCRIPT, 2});
}

/* What was just emitted as a field turns out to be the name of a method. */
static void
ParseCall(Parser *parser)
{
	Instruction callee = parser->program.instructions[--parser->program.length];

	if (callee.opcode != OPCODE_FIELD)
		LexerSyntaxError(&parser->lexer, parser->lexer.token.text.data,
		                 "only methods can be called, as in x.len()");

	MethodCall call = {.name = callee.name, .method = MethodNamed(callee.name)};

	Open(parser);
	while (!LookingAt(parser, ')'))
	{
		ParseExpression(parser, 1);
		call.argument_count++;
		if (!LookingAt(parser, ','))
			break;
		LexerAdvance(&parser->lexer);
	}
	Close(parser, ')', "\",\" or \")\"");
	Emit(parser, (Instruction){OPCODE_CALL, 1 + call.argument_count, .call = call});
}

/* Parses an operand with its prefix operators, and the fields, subscripts and calls that follow it. */
static void
ParseUnary(Parser *parser)
{
	const Token *token = &parser->lexer.token;

	if (token->kind == TOKEN_OPERATOR && (token->op == OPERATOR_NOT || token->op == OPERATOR_MINUS))
	{
		Operator op = token->op;

		Open(parser);
		ParseUnary(parser);
		parser->depth--;
		Emit(parser, (Instruction){OPCODE_PREFIX, 1, .op = op});
		return;
	}

	ParsePrimary(parser);
	for (;;)
	{
		if (LookingAt(parser, '.'))
			ParseField(parser);
		else if (LookingAt(parser, '['))
			ParseSubscript(parser);
		else if (LookingAt(parser, '('))
			ParseCall(parser);
		else
			return;
	}
}

/* Precedence climbing: a chain of operators is a loop, so only brackets and prefixes add depth. */
static void
ParseExpression(Parser *parser, int min_precedence)
{
	const Token *token = &parser->lexer.token;

	ParseUnary(parser);
	while (token->kind == TOKEN_OPERATOR && operator_syntax[token->op].precedence >= min_precedence)
	{
		Operator op = token->op;

		LexerAdvance(&parser->lexer);
		ParseExpression(parser, operator_syntax[op].precedence + 1);
		Emit(parser, (Instruction){OPCODE_BINARY, 2, .op = op});
	}
}

Program
ProgramParse(const char *source)
{
	Parser parser = {.capacity = 16};

	parser.program.instructions = palloc(parser.capacity * sizeof(Instruction));
	if (*source == '\0')
	{
		Emit(&parser, (Instruction){OPCODE_CONSTANT, .constant = BooleanValue(true)});
		return parser.program;
	}

	LexerStart(&parser.lexer, source);
	ParseExpression(&parser, 1);
	if (parser.lexer.token.kind != TOKEN_END)
		ReportExpected(&parser, "an operator");
	return parser.program;
}
