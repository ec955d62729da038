/*
 * lexer.h
 *	  The tokens of a condition.
 */
#ifndef SCHEDPG_CONDITION_LEXER_H
#define SCHEDPG_CONDITION_LEXER_H

#include "condition/operators.h"

typedef enum TokenKind
{
	TOKEN_END,
	TOKEN_NAME,
	TOKEN_LITERAL,
	TOKEN_OPERATOR,
	TOKEN_PUNCTUATION
} TokenKind;

typedef struct Token
{
	TokenKind kind;
	Span text;
	Value literal;
	Operator op;
} Token;

typedef struct Lexer
{
	const char *source;
	const char *end;
	const char *next; /* the first byte after the token */
	Token token;
} Lexer;

/* Raises an error that points at a byte of the source. Further arguments go to ereport. */
#define LexerError(lexer, at, sqlstate, ...)                                                                 \
	ereport(ERROR, errcode(sqlstate), __VA_ARGS__, internalerrposition(LexerPosition(lexer, at)),            \
	        internalerrquery((lexer)->source))

#define LexerSyntaxError(lexer, at, ...)                                                                     \
	LexerError(lexer, at, ERRCODE_SYNTAX_ERROR,                                                              \
	           errmsg("syntax error in condition at character %d: %s", LexerPosition(lexer, at),             \
	                  psprintf(__VA_ARGS__)))

extern void LexerStart(Lexer *lexer, const char *source);
extern void LexerAdvance(Lexer *lexer);
extern int LexerPosition(const Lexer *lexer, const char *at);

#endif
