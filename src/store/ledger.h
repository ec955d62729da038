/*
 * ledger.h
 *	  Keeping each host's totals equal to the sum of its placements.
 */
#ifndef SCHEDPG_LEDGER_H
#define SCHEDPG_LEDGER_H

#include "engine/plan.h"
#include "store/access/locks.h"

/* Whether the host is still as the fleet has it, and nobody is changing it. */
extern RowState LedgerPeek(const Fleet *fleet, int slot);

/* The slots that planned placements are on, each once and in name order. */
extern List *LedgerSlots(const Fleet *fleet, const List *placements);

/*
 * Locks all the hosts as the fleet has them, or none, and never waits. Returns the slot that failed, or
 * NO_SLOT.
 */
extern int LedgerTryLock(const Fleet *fleet, const List *slots);

/*
 * Stores the totals that the fleet has on trial for hosts that are locked. Acquire the fleet again before
 * more.
 */
extern void LedgerWrite(const Fleet *fleet, const List *slots);

/*
 * For changes that need no room: deletes "removed", replaces "before" by "after" (the same ids), and brings
 * the totals along, waiting for their hosts.
 */
extern void LedgerChange(const List *removed, const List *before, const List *after);

/* Brings the totals along with placements that have been written through SQL. */
extern void LedgerFollow(const List *removed, const List *added);

/* These raise 23503 if there are placements. */
extern void LedgerRemoveHost(const char *host);
extern void LedgerRenameHost(const char *host, const char *new_name);
extern void LedgerRemoveAllHosts(void);

extern void LedgerRebuild(void);

/* A parallel restore loads hosts and placements at once, and both make totals. */
extern void LedgerTakeTurnToRestore(void);

#endif
