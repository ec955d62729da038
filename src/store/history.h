/*
 * history.h
 *	  The periods for which instances had their hosts. One that is still open is the placement's own row.
 */
#ifndef SCHEDPG_STORE_HISTORY_H
#define SCHEDPG_STORE_HISTORY_H

#include "engine/placement.h"
#include "planner/job.h"

#define HISTORY_FOR_EVER 0
#define HISTORY_NONE (-1)

extern int history_keep; /* in seconds, or one of those */

/* Stores the placement's open period as ended, with the placement's outcome. */
extern void HistoryAdd(const Job *job, const Placement *placement, TimestampTz ended_at);

/* Removes up to so many rows that are too old. It waits for nobody. */
extern void HistoryPrune(int most);

#endif
