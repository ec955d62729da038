/*
 * text.h
 *	  Strings are held in the server's encoding, but the language measures and orders them as UTF-8.
 */
#ifndef SCHEDPG_CONDITION_TEXT_H
#define SCHEDPG_CONDITION_TEXT_H

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

/* Not terminated, and not owned. */
typedef struct Span
{
	const char *data;
	int length;
} Span;

/* The arguments of a "%.*s" that shows a span in a message, cut short if it is long. */
#define SPAN_SHOWN(span) pg_mbcliplen((span).data, (span).length, 100), (span).data

static inline bool
SpanEquals(Span a, Span b)
{
	return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

static inline Span
SpanOf(const char *string)
{
	return (Span){string, strlen(string)};
}

extern int SpanCompare(Span a, Span b);
extern int SpanCharLength(Span span, int offset);
extern Span SpanToUtf8(Span span);
extern int SpanOffsetOfUtf8(Span span, int utf8_offset);
extern bool SpanAppendUtf8Char(StringInfo out, Span utf8);

#endif
