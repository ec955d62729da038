/*
 * pattern.c
 *	  Regular expressions that are written for RE2, respelt for PostgreSQL's engine.
 *
 * PostgreSQL takes flags only at the very start of a pattern, and RE2 anywhere. So where case is ignored,
 * each letter is written in both cases.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "queue/pattern.h"

/* What ReadCharacter() returns for anything but one known character. */
#define SOME_CHARACTER (-1)
#define CHARACTER_CLASS (-2)

#define HEX_DIGITS "0123456789abcdefABCDEF"

typedef struct Speller
{
	const char *next;
	StringInfoData out;
	bool ignore_case;
	List *outer_ignore_case; /* what each open group goes back to at its end */
} Speller;

static bool
LooksAt(const Speller *speller, const char *prefix)
{
	return strncmp(speller->next, prefix, strlen(prefix)) == 0;
}

static void
Copy(Speller *speller, size_t length)
{
	appendBinaryStringInfo(&speller->out, speller->next, (int) length);
	speller->next += length;
}

static void
Replace(Speller *speller, size_t length, const char *replacement)
{
	appendStringInfoString(&speller->out, replacement);
	speller->next += length;
}

/*
 * Reads "\x41", "\x{41}", or PostgreSQL's own "\u0041" and "\U00000041". Its "\x" has no braces, and takes
 * every digit that follows.
 */
static int
ReadHexEscape(Speller *speller)
{
	char letter = speller->next[1];
	bool braced = letter == 'x' && speller->next[2] == '{';
	const char *digits = speller->next + (braced ? 3 : 2);
	size_t present = strspn(digits, HEX_DIGITS);
	size_t count = braced ? Min(present, 6) : letter == 'x' ? 2 : letter == 'u' ? 4 : 8;

	if (present == 0 || present < count || (braced && digits[count] != '}'))
	{
		Copy(speller, 2);
		return SOME_CHARACTER;
	}

	unsigned long code = strtoul(pnstrdup(digits, count), NULL, 16);

	Replace(speller, count + (braced ? 4 : 2), psprintf("\\U%08lX", code));
	return (int) Min(code, PG_INT32_MAX);
}

/* Respells one character or escape, and returns the code of the character that it stands for. */
static int
ReadCharacter(Speller *speller)
{
	const char *start = speller->next;

	if (*start != '\\' || start[1] == '\0')
	{
		Copy(speller, pg_mblen(start));
		return (unsigned char) *start;
	}
	if (strchr("xuU", start[1]))
		return ReadHexEscape(speller);
	if (strchr("bBz", start[1]))
		Replace(speller, 2, start[1] == 'b' ? "\\y" : start[1] == 'B' ? "\\Y" : "\\Z");
	else
		Copy(speller, 1 + pg_mblen(start + 1));
	if (strchr("dDsSwW", start[1]))
		return CHARACTER_CLASS;
	return isalnum((unsigned char) start[1]) ? SOME_CHARACTER : (unsigned char) start[1];
}

/* Adds, inside brackets, the other case of each letter from "first" to "last". */
static void
AppendOtherCase(Speller *speller, int first, int last)
{
	for (int lower = 'a'; lower <= 'z' && first >= 0; lower++)
	{
		int upper = pg_ascii_toupper(lower);

		if (lower >= first && lower <= last)
			appendStringInfoChar(&speller->out, (char) upper);
		if (upper >= first && upper <= last)
			appendStringInfoChar(&speller->out, (char) lower);
	}
}

/* One character or class in brackets. To RE2, a hyphen that makes no range is an ordinary character. */
static int
ReadMember(Speller *speller)
{
	const char *start = speller->next;
	const char *end = *start == '[' && start[1] != '\0' && strchr(":.=", start[1])
	                      ? strstr(start + 2, psprintf("%c]", start[1]))
	                      : NULL;

	if (end)
	{
		if (speller->ignore_case && (LooksAt(speller, "[:upper:]") || LooksAt(speller, "[:lower:]")))
			Replace(speller, end + 2 - start, "[:alpha:]");
		else
			Copy(speller, end + 2 - start);
		return start[1] == ':' ? CHARACTER_CLASS : SOME_CHARACTER;
	}
	if (*start == '-' || *start == '[')
		appendStringInfoChar(&speller->out, '\\');
	return ReadCharacter(speller);
}

static void
ReadBrackets(Speller *speller)
{
	Copy(speller, LooksAt(speller, "[^") ? 2 : 1);

	/* A "]" that comes first is a member. */
	for (const char *start = speller->next;
	     *speller->next != '\0' && (*speller->next != ']' || speller->next == start);)
	{
		int first = ReadMember(speller);
		int last = first;

		if (first != CHARACTER_CLASS && *speller->next == '-' && speller->next[1] != ']' &&
		    speller->next[1] != '\0')
		{
			Copy(speller, 1);
			last = ReadMember(speller);
		}
		if (speller->ignore_case)
			AppendOtherCase(speller, first, last);
	}
	if (*speller->next == ']')
		Copy(speller, 1);
}

/* A character or escape outside brackets. */
static void
ReadAtom(Speller *speller)
{
	int start = speller->out.len;
	int code = ReadCharacter(speller);

	if (speller->ignore_case && ((code >= 'a' && code <= 'z') || (code >= 'A' && code <= 'Z')))
	{
		speller->out.len = start;
		appendStringInfo(&speller->out, "[%c%c]", pg_ascii_tolower(code), pg_ascii_toupper(code));
	}
}

static bool
IsRepeatedAnchor(const char *p)
{
	bool escaped = *p == '\\';

	p += escaped;
	return *p != '\0' && strchr(escaped ? "AbBz" : "^$", *p) && p[1] != '\0' && strchr("*+?{", p[1]);
}

/* RE2 lets an anchor be repeated, as in "^*_test". PostgreSQL does if it is in a group. */
static void
ReadAnchor(Speller *speller)
{
	appendStringInfoString(&speller->out, "(?:");
	ReadCharacter(speller);
	appendStringInfoChar(&speller->out, ')');
}

/* Between "\Q" and "\E", every character stands for itself. */
static void
ReadQuoted(Speller *speller)
{
	for (speller->next += 2; *speller->next != '\0' && !LooksAt(speller, "\\E");)
	{
		if (strchr("\\^$.|?*+()[]{}", *speller->next))
			Replace(speller, 1, psprintf("\\%c", *speller->next));
		else
			ReadAtom(speller);
	}
	if (*speller->next != '\0')
		speller->next += 2;
}

/*
 * Reads "(", "(?P<name>", "(?flags:" or "(?flags)". Only the flag "i" can change whether a name matches: the
 * others are about line ends, and about which of several matches is taken.
 */
static void
ReadGroupStart(Speller *speller)
{
	const char *start = speller->next;
	const char *flags_end = LooksAt(speller, "(?") ? start + 2 + strspn(start + 2, "imsU-") : start;
	bool flags_alone = *flags_end == ')' && flags_end > start + 2;

	if (!flags_alone)
		speller->outer_ignore_case = lappend_int(speller->outer_ignore_case, speller->ignore_case);
	if (flags_alone || *flags_end == ':')
	{
		bool on = true;

		for (const char *flag = start + 2; flag < flags_end; flag++)
		{
			on &= *flag != '-';
			if (*flag == 'i')
				speller->ignore_case = on;
		}
		Replace(speller, flags_end + 1 - start, flags_alone ? "" : "(?:");
	}
	else if ((LooksAt(speller, "(?P<") || LooksAt(speller, "(?<")) && strchr(start, '>'))
		Replace(speller, strchr(start, '>') + 1 - start, "(");
	else
		Copy(speller, 1);
}

static void
ReadGroupEnd(Speller *speller)
{
	if (speller->outer_ignore_case != NIL)
	{
		speller->ignore_case = llast_int(speller->outer_ignore_case);
		speller->outer_ignore_case = list_delete_last(speller->outer_ignore_case);
	}
	Copy(speller, 1);
}

char *
PatternRespell(const Doc *doc)
{
	Speller speller = {.next = doc->text};

	initStringInfo(&speller.out);
	while (*speller.next != '\0')
	{
		const char *p = speller.next;

		if ((*p == '\\' && p[1] >= '1' && p[1] <= '9') || LooksAt(&speller, "(?=") ||
		    LooksAt(&speller, "(?!") || LooksAt(&speller, "(?<=") || LooksAt(&speller, "(?<!"))
			DocRefuse(doc, "a regular expression cannot have back references, lookahead or lookbehind");
		if (*p == '[')
			ReadBrackets(&speller);
		else if (*p == '(')
			ReadGroupStart(&speller);
		else if (*p == ')')
			ReadGroupEnd(&speller);
		else if (LooksAt(&speller, "\\Q"))
			ReadQuoted(&speller);
		else if (IsRepeatedAnchor(p))
			ReadAnchor(&speller);
		else
			ReadAtom(&speller);
	}
	return speller.out.data;
}
