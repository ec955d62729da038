/*
 * ranges.c
 *	  Sets of numbers that mostly come in runs.
 */
#include "postgres.h"

#include "base/ranges.h"

#define RunCount(set) (list_length(set) / 2)
#define RunFirst(set, run) list_nth_int(set, 2 * (run))
#define RunLast(set, run) list_nth_int(set, 2 * (run) + 1)

/* Adds a run that begins no earlier than the set's last one. */
static List *
AppendRun(List *set, int32 first, int32 last)
{
	if (set == NIL || first - 1 > llast_int(set))
		return lappend_int(lappend_int(set, first), last);
	llast_int(set) = Max(llast_int(set), last);
	return set;
}

List *
RangesAdd(const List *set, const List *numbers)
{
	List *sorted = list_copy(numbers);
	List *result = NIL;
	int next = 0;

	list_sort(sorted, list_int_cmp);
	for (int run = 0; run < RunCount(set); run++)
	{
		for (; next < list_length(sorted) && list_nth_int(sorted, next) < RunFirst(set, run); next++)
			result = AppendRun(result, list_nth_int(sorted, next), list_nth_int(sorted, next));
		result = AppendRun(result, RunFirst(set, run), RunLast(set, run));
	}
	for (; next < list_length(sorted); next++)
		result = AppendRun(result, list_nth_int(sorted, next), list_nth_int(sorted, next));
	list_free(sorted);
	return result;
}

List *
RangesSlice(const List *set, int32 skipped, int32 count)
{
	List *result = NIL;

	for (int run = 0; run < RunCount(set) && count > 0; run++)
	{
		int32 length = RunLast(set, run) - RunFirst(set, run) + 1;
		int32 taken = Min(length - skipped, count);

		if (taken > 0)
		{
			result =
			    AppendRun(result, RunFirst(set, run) + skipped, RunFirst(set, run) + skipped + taken - 1);
			count -= taken;
		}
		skipped = Max(skipped - length, 0);
	}
	return result;
}

/* The first run that reaches past the number, or the count of runs. */
static int
RunPast(const List *set, int32 number)
{
	int low = 0;
	int high = RunCount(set);

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (RunLast(set, middle) <= number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int32
RangesNextMember(const List *set, int32 number)
{
	int run = RunPast(set, number);

	return run < RunCount(set) ? Max(RunFirst(set, run), number + 1) : 0;
}

int32
RangesNextGap(const List *set, int32 number)
{
	int run = RunPast(set, number);

	return run < RunCount(set) && RunFirst(set, run) <= number + 1 ? RunLast(set, run) + 1 : number + 1;
}
