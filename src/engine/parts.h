/*
 * parts.h
 *	  The option "parts": pieces of one instance that devices and pools serve separately.
 */
#ifndef SCHEDPG_ENGINE_PARTS_H
#define SCHEDPG_ENGINE_PARTS_H

#include "engine/request.h"

/* Of one request. Both count every copy. */
#define PARTS_MAX_COUNT 256
#define PARTS_MAX_AMOUNTS 1024

/* One entry of the option. Lists of names are sorted. */
typedef struct Part
{
	int32 number; /* of its first copy, from 1; the others follow */
	int32 count;
	const Resources *resources; /* of each copy */
	List *tags[STRATEGY_COUNT];
	const char *condition;
	const char *align;
	List *names;   /* NIL allows all */
	bool distinct; /* only set if there are several copies */
} Part;

/* Sets the request's "parts" and "part_resources". Raises 22023 for a mistake, and 54000 past a limit. */
extern void PartsParse(Request *request, const JsonbValue *option);

/* Whether two lists of Part say the same. */
extern bool PartsEqual(const List *a, const List *b);

/* The parts of work that is being adopted: those with names go by them alone. */
extern List *PartsToAdopt(const List *parts);

/* Its parts from then on: without the names that they had when they were "adopted". */
extern List *PartsWithoutNames(const List *parts, const List *adopted);

extern bool PartsHaveNames(const List *parts);

/* The entry that has the copy of that number, or NULL. */
extern const Part *PartOfNumber(const List *parts, int32 number);

/* A part with only those filters of "after" that "before" lacks. */
extern Part PartNewFilters(const Part *before, const Part *after);

#endif
