/*
 * lexer.c
 *	  Splits a condition into tokens, and decodes its literals.
 */
#include "postgres.h"

#include <math.h>

#include "condition/lexer.h"

#define DIGITS "0123456789"

/*
 * Unicode's blocks of spaces, punctuation and symbols. Any other character beyond ASCII may be part of a
 * name: asking the C library for letters would make a stored condition's syntax depend on the locale.
 */
static const struct
{
	pg_wchar first;
	pg_wchar last;
} symbol_ranges[] = {
    {0x0080, 0x00A9}, {0x00AB, 0x00B4}, {0x00B6, 0x00B9},   {0x00BB, 0x00BF},    {0x00D7, 0x00D7},
    {0x00F7, 0x00F7}, {0x1680, 0x1680}, {0x2000, 0x2070},   {0x20A0, 0x2101},    {0x2116, 0x2118},
    {0x211E, 0x2123}, {0x2150, 0x2BFF}, {0x2E00, 0x3004},   {0x3007, 0x3030},    {0x3200, 0x33FF},
    {0xE000, 0xF8FF}, {0xFE00, 0xFE6F}, {0xFEFF, 0xFF0F},   {0xFF1A, 0xFF20},    {0xFF3B, 0xFF40},
    {0xFF5B, 0xFF65}, {0xFFE0, 0xFFFF}, {0x1F000, 0x1FBFF}, {0xE0000, 0x10FFFF},
};

/* Counts characters from 1, as the server's error positions do. */
int
LexerPosition(const Lexer *lexer, const char *at)
{
	return pg_mbstrlen_with_len(lexer->source, at - lexer->source) + 1;
}

static Span
CharAt(const Lexer *lexer, const char *at)
{
	return (Span){at, SpanCharLength((Span){at, lexer->end - at}, 0)};
}

/* Zero for a character that Unicode lacks. */
static pg_wchar
CodePoint(Span character)
{
	Span utf8 = SpanToUtf8(character);

	if (pg_encoding_verifymbchar(PG_UTF8, utf8.data, utf8.length) < 0)
		return 0;
	return utf8_to_unicode((const unsigned char *) utf8.data);
}

static bool
IsDigit(char c)
{
	return c >= '0' && c <= '9';
}

static bool
IsNameChar(const Lexer *lexer, const char *at)
{
	if (!IS_HIGHBIT_SET(*at))
		return (*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z') || *at == '_' || IsDigit(*at);

	pg_wchar code = CodePoint(CharAt(lexer, at));

	for (int i = 0; i < lengthof(symbol_ranges); i++)
		if (code >= symbol_ranges[i].first && code <= symbol_ranges[i].last)
			return false;
	return true;
}

static const char *
SkipName(const Lexer *lexer, const char *at)
{
	while (IsNameChar(lexer, at))
		at += CharAt(lexer, at).length;
	return at;
}

static const char *
SkipBlanksAndComments(const Lexer *lexer, const char *at)
{
	for (;;)
	{
		at += strspn(at, " \t\r\n");
		if (at[0] == '/' && at[1] == '/')
			at += strcspn(at, "\r\n");
		else if (at[0] == '/' && at[1] == '*')
		{
			const char *close = strstr(at + 2, "*/");

			if (close == NULL)
				LexerSyntaxError(lexer, at, "unterminated comment");
			at = close + 2;
		}
		else
			return at;
	}
}

/* Each Scan function takes the start of a token and returns its end. */
static const char *
ScanNumber(Lexer *lexer, const char *start)
{
	const char *integer_end = start + strspn(start, DIGITS);
	const char *end = integer_end;

	if (*end == '.')
		end += 1 + strspn(end + 1, DIGITS);
	if (*end == 'e' || *end == 'E')
	{
		const char *exponent = end + (end[1] == '+' || end[1] == '-' ? 2 : 1);

		if (IsDigit(*exponent))
			end = exponent + strspn(exponent, DIGITS);
	}

	Span text = {start, SkipName(lexer, end) - start};
	bool too_large;

	if (start + text.length != end)
		LexerSyntaxError(lexer, start, "invalid number \"%.*s\"", SPAN_SHOWN(text));
	if (end == integer_end)
	{
		errno = 0;
		lexer->token.literal = IntegerValue(strtoll(start, NULL, 10));
		too_large = errno != 0;
	}
	else
	{
		lexer->token.literal = FloatValue(strtod(start, NULL));
		too_large = isinf(lexer->token.literal.real);
	}
	if (too_large)
		LexerSyntaxError(lexer, start, "number \"%.*s\" is too large", SPAN_SHOWN(text));
	return end;
}

/* Reads \xHH, \ooo, \uHHHH or \UHHHHHHHH. The first two give a byte, the others a code point. */
static const char *
ScanNumericEscape(const Lexer *lexer, const char *start, uint32 *value, bool *is_byte)
{
	bool octal = IsDigit(start[1]);
	int count = octal ? 3 : start[1] == 'x' ? 2 : start[1] == 'u' ? 4 : start[1] == 'U' ? 8 : 0;
	const char *first = start + (octal ? 1 : 2);
	char digits[9] = {0};

	if (count == 0)
		LexerSyntaxError(lexer, start, "unknown escape sequence");
	strlcpy(digits, first, count + 1);
	if (strspn(digits, octal ? "01234567" : DIGITS "abcdefABCDEF") != count)
		LexerSyntaxError(lexer, start, "escape sequence needs %d %s digits", count,
		                 octal ? "octal" : "hexadecimal");
	*value = strtoul(digits, NULL, octal ? 8 : 16);
	*is_byte = count < 4;
	if (*is_byte ? *value == 0 || *value > 0xFF : !is_valid_unicode_codepoint(*value))
		LexerSyntaxError(lexer, start, "escape sequence is not a valid character");
	return first + count;
}

/* Appends one character, which in byte escapes is spelled in UTF-8 and may take several of them. */
static const char *
ScanEscape(const Lexer *lexer, const char *start, StringInfo out)
{
	static const char letters[] = "abfnrtv\\\"";
	static const char meanings[] = "\a\b\f\n\r\t\v\\\"";
	const char *letter = start[1] != '\0' ? strchr(letters, start[1]) : NULL;

	if (letter != NULL)
	{
		appendStringInfoChar(out, meanings[letter - letters]);
		return start + 2;
	}

	unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN] = {0};
	uint32 value;
	bool is_byte;
	const char *end = ScanNumericEscape(lexer, start, &value, &is_byte);

	if (is_byte)
		utf8[0] = value;
	else
		unicode_to_utf8(value, utf8);

	int length = pg_utf_mblen(utf8);

	for (int i = 1; is_byte && i < length && *end == '\\'; i++)
	{
		end = ScanNumericEscape(lexer, end, &value, &is_byte);
		utf8[i] = is_byte ? value : 0;
	}
	if (!pg_utf8_islegal(utf8, length))
		LexerSyntaxError(lexer, start, "escape sequence is not a valid character");
	if (!SpanAppendUtf8Char(out, (Span){(const char *) utf8, length}))
		LexerSyntaxError(lexer, start, "character U+%04X does not exist in encoding %s",
		                 utf8_to_unicode(utf8), GetDatabaseEncodingName());
	return end;
}

static const char *
ScanString(Lexer *lexer, const char *start)
{
	bool raw = *start == '`';
	const char *at = start + 1;
	StringInfoData decoded;

	initStringInfo(&decoded);
	while (*at != *start)
	{
		if (*at == '\0' || (*at == '\n' && !raw))
			LexerSyntaxError(lexer, start, "unterminated string");
		if (*at == '\\' && !raw)
			at = ScanEscape(lexer, at, &decoded);
		else if (at[0] == '\r' && at[1] == '\n')
			at++; /* a condition means the same whichever line ends its file has */
		else
			appendStringInfoChar(&decoded, *at++);
	}
	lexer->token.literal = StringValue((Span){pnstrdup(decoded.data, decoded.len), decoded.len});
	pfree(decoded.data);
	return at + 1;
}

/* Takes the longest operator that matches. */
static const char *
ScanOperator(Lexer *lexer, const char *start)
{
	size_t longest = 0;

	for (int op = 0; op < OPERATOR_COUNT; op++)
	{
		size_t length = strlen(operator_syntax[op].symbol);

		if (length > longest && strncmp(start, operator_syntax[op].symbol, length) == 0)
		{
			longest = length;
			lexer->token.op = op;
		}
	}
	if (longest > 0)
		return start + longest;

	Span character = CharAt(lexer, start);

	if (*start == '\'')
		LexerSyntaxError(lexer, start, "strings take double quotes, not single quotes");
	if (*start == '=')
		LexerSyntaxError(lexer, start, "unexpected \"=\"; equality is written \"==\"");
	if (*start > ' ' && *start <= '~')
		LexerSyntaxError(lexer, start, "unexpected \"%c\"", *start);
	LexerSyntaxError(lexer, start, "unexpected character U+%04X", CodePoint(character));
}

/* Scans the next token into lexer->token. */
void
LexerAdvance(Lexer *lexer)
{
	Token *token = &lexer->token;
	const char *start = SkipBlanksAndComments(lexer, lexer->next);

	if (*start == '\0')
	{
		token->kind = TOKEN_END;
		lexer->next = start;
	}
	else if (IsDigit(start[0]) || (start[0] == '.' && IsDigit(start[1])))
	{
		token->kind = TOKEN_LITERAL;
		lexer->next = ScanNumber(lexer, start);
	}
	else if (*start == '"' || *start == '`')
	{
		token->kind = TOKEN_LITERAL;
		lexer->next = ScanString(lexer, start);
	}
	else if (IsNameChar(lexer, start))
	{
		token->kind = TOKEN_NAME;
		lexer->next = SkipName(lexer, start);
	}
	else if (strchr("()[].,", *start) != NULL)
	{
		token->kind = TOKEN_PUNCTUATION;
		lexer->next = start + 1;
	}
	else
	{
		token->kind = TOKEN_OPERATOR;
		lexer->next = ScanOperator(lexer, start);
	}
	token->text = (Span){start, lexer->next - start};
}

/* Reads the first token. */
void
LexerStart(Lexer *lexer, const char *source)
{
	*lexer = (Lexer){.source = source, .end = source + strlen(source), .next = source};
	LexerAdvance(lexer);
}
