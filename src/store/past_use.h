/*
 * past_use.h
 *	  The stored past use of the queues that have a half-life.
 */
#ifndef SCHEDPG_STORE_PAST_USE_H
#define SCHEDPG_STORE_PAST_USE_H

#include "queue/past_use.h"
#include "store/view.h"

extern List *PastUsesRead(Snapshot snapshot);

/*
 * Brings the rows up to what the queues hold in the view, and returns whether any queue has a half-life. The
 * caller holds the cycle's lock.
 */
extern bool PastUsesSample(View *view);

#endif
