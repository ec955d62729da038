/*
 * ranges.h
 *	  Sets of numbers that mostly come in runs, such as the finished tasks of an array.
 *
 * A set is an integer List with the first and the last number of each run, in order. No function changes the
 * set that it is given.
 */
#ifndef SCHEDPG_BASE_RANGES_H
#define SCHEDPG_BASE_RANGES_H

#include "nodes/pg_list.h"

/* "numbers" is an integer List in any order. */
extern List *RangesAdd(const List *set, const List *numbers);

/* What is left without the lowest "skipped" numbers, and at most "count" numbers of that. */
extern List *RangesSlice(const List *set, int32 skipped, int32 count);

/* The lowest number above "number" that is in the set, or 0; and the lowest that is not. */
extern int32 RangesNextMember(const List *set, int32 number);
extern int32 RangesNextGap(const List *set, int32 number);

#endif
