/*
 * text.c
 *	  Between the server's encoding and UTF-8, without raising errors.
 */
#include "postgres.h"

#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"

#include "condition/text.h"

#define CONVERTED_CHAR_SIZE (MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1)

/* SQL_ASCII says nothing about its high bytes, so they are taken for UTF-8. */
static bool
ServerHoldsUtf8(void)
{
	return GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII;
}

/* Writes a terminated string. Returns false if some character has no equivalent. */
static bool
Convert(int from, int to, Span source, char *out, int out_size)
{
	Oid proc = FindDefaultConversion(PG_CATALOG_NAMESPACE, from, to);

	return OidIsValid(proc) &&
	       pg_do_encoding_conversion_buf(proc, from, to, (unsigned char *) source.data, source.length,
	                                     (unsigned char *) out, out_size, true) == source.length;
}

/* A character that Unicode lacks stands for itself. */
static Span
CharToUtf8(Span span, int offset, char buffer[CONVERTED_CHAR_SIZE])
{
	Span character = {span.data + offset, SpanCharLength(span, offset)};

	CHECK_FOR_INTERRUPTS();
	if (IS_HIGHBIT_SET(*character.data) &&
	    Convert(GetDatabaseEncoding(), PG_UTF8, character, buffer, CONVERTED_CHAR_SIZE))
		return SpanOf(buffer);
	return character;
}

int
SpanCompare(Span a, Span b)
{
	int order = memcmp(a.data, b.data, Min(a.length, b.length));

	return order != 0 ? order : a.length - b.length;
}

/* The bytes in the character that starts at an offset. */
int
SpanCharLength(Span span, int offset)
{
	int encoding = ServerHoldsUtf8() ? PG_UTF8 : GetDatabaseEncoding();
	int length = pg_encoding_verifymbchar(encoding, span.data + offset, span.length - offset);

	return Max(1, length);
}

Span
SpanToUtf8(Span span)
{
	if (ServerHoldsUtf8())
		return span;

	int offset = 0;

	while (offset < span.length && !IS_HIGHBIT_SET(span.data[offset]))
		offset++;
	if (offset == span.length)
		return span;

	/* Not a StringInfo, whose first kilobyte would be left behind for each element of an array. */
	char *utf8 = palloc(offset + (Size) (span.length - offset) * MAX_CONVERSION_GROWTH);
	int length = offset;

	memcpy(utf8, span.data, offset);
	for (; offset < span.length; offset += SpanCharLength(span, offset))
	{
		char buffer[CONVERTED_CHAR_SIZE];
		Span character = CharToUtf8(span, offset, buffer);

		memcpy(utf8 + length, character.data, character.length);
		length += character.length;
	}
	return (Span){utf8, length};
}

/* Where an offset into the span's UTF-8 form lies in the span itself; -1 if inside a character. */
int
SpanOffsetOfUtf8(Span span, int utf8_offset)
{
	bool is_utf8 = ServerHoldsUtf8();
	int offset = 0;

	while (utf8_offset > 0 && offset < span.length)
	{
		char buffer[CONVERTED_CHAR_SIZE];
		int length = SpanCharLength(span, offset);

		utf8_offset -= is_utf8 ? length : CharToUtf8(span, offset, buffer).length;
		offset += length;
	}
	return utf8_offset == 0 ? offset : -1;
}

/* Appends one valid UTF-8 character in the server's encoding. Returns false if that cannot hold it. */
bool
SpanAppendUtf8Char(StringInfo out, Span utf8)
{
	if (ServerHoldsUtf8() || (utf8.length == 1 && !IS_HIGHBIT_SET(*utf8.data)))
	{
		appendBinaryStringInfo(out, utf8.data, utf8.length);
		return true;
	}

	char buffer[CONVERTED_CHAR_SIZE];

	if (!Convert(PG_UTF8, GetDatabaseEncoding(), utf8, buffer, sizeof(buffer)))
		return false;
	appendStringInfoString(out, buffer);
	return true;
}
