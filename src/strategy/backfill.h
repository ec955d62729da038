/*
 * backfill.h
 *	  Where a waiting job or gang can start soonest, and when.
 */
#ifndef SCHEDPG_STRATEGY_BACKFILL_H
#define SCHEDPG_STRATEGY_BACKFILL_H

#include "planner/problem.h"

typedef struct FutureStart
{
	List *placements; /* host by host, the most promising first; NIL if no start was found */
	TimestampTz at;   /* DT_NOBEGIN if it can start now, and NEVER if no known end is enough */
} FutureStart;

/*
 * The soonest start on those slots, or on any for NIL, if the running placements end as expected. They must
 * be in order of their ends. The slots in "first" are used before any others.
 */
extern FutureStart StartAfterEnds(Fleet *fleet, const Problem *step, const List *running, const List *slots,
                                  const List *first);

/* A start at an unknown time, when the fleet will be as "emptied" is: on the hosts that are nearest to that.
 */
extern FutureStart StartOnceDrained(Fleet *fleet, Fleet *emptied, const Problem *step, const List *running,
                                    const List *first);

#endif
