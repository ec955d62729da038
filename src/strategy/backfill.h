/*
 * backfill.h
 *	  Which hosts to drain for a waiting job or gang, and when it can start.
 *
 * "running" is the placements whose end is known, soonest first. "emptied" is the fleet with nothing on it.
 */
#ifndef SCHEDPG_RESERVATION_H
#define SCHEDPG_RESERVATION_H

#include "planner/problem.h"

/*
 * Those of the slots that the step would use if they were drained, in the same order. NIL if it would not
 * fit.
 */
extern List *ReservationSuffices(Fleet *emptied, Problem *step, const List *slots);

/*
 * The slots that the step needs: those already reserved, then others from the best down. NIL if it cannot
 * fit. Sets *all_get_ready if each of those others has room once "running" has ended.
 */
extern List *ReservationWanted(Fleet *fleet, Fleet *emptied, Problem *step, const List *reserved,
                               const List *running, bool *all_get_ready);

/* On those slots, or on any for NIL. DT_NOBEGIN if it can start now, and NEVER if no known end is enough. */
extern TimestampTz ReservationEarliestStart(Fleet *fleet, Problem *step, const List *slots,
                                            const List *running);

extern int ReservationMostHosts(const Fleet *fleet, double share);

#endif
