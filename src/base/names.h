/*
 * names.h
 *	  Names and keywords that users type, and lists of names.
 */
#ifndef SCHEDPG_NAMES_H
#define SCHEDPG_NAMES_H

#include "nodes/pg_list.h"
#include "utils/array.h"

#define NAME_MAX_BYTES 255
#define TAGS_MAX_COUNT 1024

/* "what" is the kind of thing named, such as "host". */
extern void NameCheck(const char *name, const char *what);
extern char *TrimBlanks(const char *text);

/* The index of a word in a NULL-terminated list, whatever its case and outer blanks. Raises 22023. */
extern int KeywordParse(const char *word, const char *const *keywords, const char *what);

/* Lists of char *. One made from an array is sorted and has no repeats. */
extern List *NamesFromArray(Datum array, const char *what);
extern List *NamesInOrder(Datum array, const char *what); /* as the array has them */
extern List *NamesSort(List *names);
extern bool NamesContain(const List *names, const char *name);
extern bool NamesEqual(const List *a, const List *b);
extern bool NameEquals(const char *a, const char *b); /* either may be NULL */
extern Datum NamesToArray(const List *names);
extern char *NamesJoin(const List *names, const char *separator);

/* Searches a text[] that has no NULLs, without taking it apart. */
extern bool ArrayHasName(const ArrayType *array, const char *name);

#endif
