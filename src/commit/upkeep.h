/*
 * upkeep.h
 *	  The writes that change no job, and so are no plan: leases, past use, and pruning the history.
 */
#ifndef SCHEDPG_COMMIT_UPKEEP_H
#define SCHEDPG_COMMIT_UPKEEP_H

#include "store/leases.h"

/* Stores a changed lease, unless a heartbeat has come or is coming. It waits for nobody. "fences" is for a
 * host that goes down. */
extern bool CommitLease(Lease *lease, bool fences);

/* Locks a host's jobs and its guard, if all can be had at once. */
extern bool TryLockHostAndWork(const char *host);

/* For a cycle: notes what the queues with a half-life hold now, and returns whether there are any. */
extern bool SamplePastUse(void);

extern void PruneHistory(int most);

#endif
