/*
 * ledger.h
 *	  Keeping the totals in step with hosts and placements that are written through SQL.
 */
#ifndef SCHEDPG_LEDGER_H
#define SCHEDPG_LEDGER_H

#include "engine/placement.h"
#include "store/access/locks.h"

/* Brings the totals along with one row. Either may be NULL. */
extern void LedgerFollow(const Placement *removed, const Placement *added);

/* These raise 23503 if there are placements. */
extern void LedgerRemoveHost(const char *host);
extern void LedgerRenameHost(const char *host, const char *new_name);
extern void LedgerRemoveAllHosts(void);

extern void LedgerRebuild(void);

/* A parallel restore loads hosts and placements at once, and both make totals. */
extern void LedgerTakeTurnToRestore(void);

#endif
