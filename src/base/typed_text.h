/*
 * typed_text.h
 *	  Blanks in text that people type or paste, and quoting such text in messages.
 */
#ifndef SCHEDPG_TYPED_TEXT_H
#define SCHEDPG_TYPED_TEXT_H

#include "mb/pg_wchar.h"

#define EXCERPT_MAX_BYTES 60
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* The length in bytes of the blank at "text", or 0. No-break spaces and the byte order mark are blanks. */
static inline int
BlankLength(const char *text)
{
	if (!IS_HIGHBIT_SET(*text))
		return *text == ' ' || (*text >= '\t' && *text <= '\r');

	switch (GetDatabaseEncoding())
	{
		case PG_UTF8:
		case PG_SQL_ASCII:
			if (strncmp(text, "\xC2\xA0", 2) == 0)
				return 2;
			if (strncmp(text, "\xE2\x80\x87", 3) == 0 || strncmp(text, "\xE2\x80\x89", 3) == 0 ||
			    strncmp(text, "\xE2\x80\xAF", 3) == 0 || strncmp(text, BYTE_ORDER_MARK, 3) == 0)
				return 3;
			return 0;
		case PG_LATIN1:
		case PG_LATIN9:
		case PG_WIN1252:
			return *text == '\xA0';
		default:
			return 0;
	}
}

static inline const char *
SkipBlanks(const char *text)
{
	int length;

	while ((length = BlankLength(text)) > 0)
		text += length;
	return text;
}

/* Where the blanks at the end of "text" begin, which is its terminator if there are none. */
static inline const char *
TrailingBlanks(const char *text)
{
	const char *end = text;

	while (*(text = SkipBlanks(text)) != '\0')
		end = ++text;
	return end;
}

static inline bool
IsPadded(const char *text)
{
	return BlankLength(text) > 0 || *TrailingBlanks(text) != '\0';
}

/* The start of "text", short enough for a message. */
static inline const char *
Excerpt(const char *text)
{
	int length = strnlen(text, EXCERPT_MAX_BYTES + 1);

	if (length <= EXCERPT_MAX_BYTES)
		return text;
	return psprintf("%s...", pnstrdup(text, pg_mbcliplen(text, length, EXCERPT_MAX_BYTES)));
}

#endif
