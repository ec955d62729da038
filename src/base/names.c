/*
 * names.c
 *	  Names and keywords that users type, and lists of names.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/names.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "parser/scansup.h"
#include "utils/builtins.h"

#define NAME_SHOWN_BYTES 40

void
NameCheck(const char *name, const char *what)
{
	Size length = strlen(name);

	if (strspn(name, " \t\r\n") == length)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s name cannot be empty", what));
	if (length > NAME_MAX_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("%s name \"%.*s...\" is too long", what,
		               pg_mbcliplen(name, NAME_MAX_BYTES, NAME_SHOWN_BYTES), name),
		        errdetail("It has %zu bytes, and the limit is %d.", length, NAME_MAX_BYTES));
}

char *
TrimBlanks(const char *text)
{
	while (scanner_isspace(*text))
		text++;

	Size length = strlen(text);

	while (length > 0 && scanner_isspace(text[length - 1]))
		length--;
	return pnstrdup(text, length);
}

int
KeywordParse(const char *word, const char *const *keywords, const char *what)
{
	char *trimmed = TrimBlanks(word);
	List *valid = NIL;

	for (int i = 0; keywords[i]; i++)
		if (pg_strcasecmp(trimmed, keywords[i]) == 0)
			return i;

	for (int i = 0; keywords[i]; i++)
		valid = lappend(valid, unconstify(char *, keywords[i]));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unrecognized %s \"%s\"", what, word),
	        errhint("Use one of: %s.", NamesJoin(valid, ", ")));
}

static int
CompareNames(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

List *
NamesSort(List *names)
{
	int kept = 0;
	ListCell *cell;

	list_sort(names, CompareNames);
	foreach (cell, names)
		if (kept == 0 || strcmp(list_nth(names, kept - 1), lfirst(cell)) != 0)
			lfirst(list_nth_cell(names, kept++)) = lfirst(cell);
	return list_truncate(names, kept);
}

List *
NamesInOrder(Datum array, const char *what)
{
	List *names = NIL;
	Datum *elements;
	bool *nulls;
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		if (nulls[i])
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s name cannot be null", what),
			        errdetail("Element %d of the array is null.", i + 1));
		names = lappend(names, TextDatumGetCString(elements[i]));
		NameCheck(llast(names), what);
	}
	return names;
}

List *
NamesFromArray(Datum array, const char *what)
{
	return NamesSort(NamesInOrder(array, what));
}

bool
NamesContain(const List *names, const char *name)
{
	ListCell *cell;

	foreach (cell, names)
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	return false;
}

bool
NameEquals(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

bool
NamesEqual(const List *a, const List *b)
{
	for (int i = 0; i < Min(list_length(a), list_length(b)); i++)
		if (strcmp(list_nth(a, i), list_nth(b, i)) != 0)
			return false;
	return list_length(a) == list_length(b);
}

Datum
NamesToArray(const List *names)
{
	Datum *elements = palloc(sizeof(Datum) * list_length(names));
	ListCell *cell;

	foreach (cell, names)
		elements[foreach_current_index(cell)] = CStringGetTextDatum(lfirst(cell));
	return PointerGetDatum(construct_array(elements, list_length(names), TEXTOID, -1, false, TYPALIGN_INT));
}

char *
NamesJoin(const List *names, const char *separator)
{
	StringInfoData joined;
	ListCell *cell;

	initStringInfo(&joined);
	foreach (cell, names)
	{
		if (foreach_current_index(cell) > 0)
			appendStringInfoString(&joined, separator);
		appendStringInfoString(&joined, lfirst(cell));
	}
	return joined.data;
}

bool
ArrayHasName(const ArrayType *array, const char *name)
{
	Size length = strlen(name);
	const char *end = (const char *) array + VARSIZE(array);

	for (const char *element = ARR_DATA_PTR(array); element < end; element += INTALIGN(VARSIZE_ANY(element)))
		if (VARSIZE_ANY_EXHDR(element) == length && memcmp(VARDATA_ANY(element), name, length) == 0)
			return true;
	return false;
}
