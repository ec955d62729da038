/*
 * pool_accounts.h
 *	  What is free of each pool. The account of a pool is also its guard.
 *
 * A row stays locked until its transaction has been flushed, so with one row the claims on a pool would
 * commit one by one. The free amount is therefore dealt over several rows, the stripes. Whoever changes the
 * pool's use locks as many as that takes, which is one unless the pool is nearly full.
 */
#ifndef SCHEDPG_STORE_POOL_ACCOUNTS_H
#define SCHEDPG_STORE_POOL_ACCOUNTS_H

#include "engine/fleet/pools.h"
#include "store/access/locks.h"
#include "store/findings.h"

#define POOL_STRIPES 8

/* An amount that takes every stripe. */
#define WHOLE_POOL PG_INT64_MAX

extern Table pool_accounts_table;

/* The stripes of one pool that the caller holds. It begins as zeros, with a name. */
typedef struct PoolAccount
{
	const char *pool;
	bool is_new; /* it has just been opened */
	int held;
	ItemPointerData rows[POOL_STRIPES]; /* invalid for a stripe that is not held */
	int64 capacity;
	int64 free;        /* in the stripes that are held */
	bool is_overdrawn; /* the whole pool may have less than nothing, so no stripe counts by itself */
	int64 promises;    /* how many have been made of the pool; only the holder of all stripes adds to it */

	/* The stripes that other transactions held at the last try. */
	int busy_count;
	ItemPointerData busy[POOL_STRIPES];
	TransactionId opener; /* or else the one that was opening the account */
} PoolAccount;

/*
 * Locks stripes until they cover the amount, or all are held. One is enough for a negative amount. It waits
 * for none, and gives ROW_STALE where the transaction's snapshot cannot see those that it lacks.
 */
extern RowState PoolAccountTryLock(PoolAccount *account, int64 amount);

/* The same, waiting as long as it takes. */
extern void PoolAccountLock(PoolAccount *account, int64 amount);

/* Waits until one of the stripes that were busy is not, and leaves no lock. */
extern void PoolAccountAwait(PoolAccount *account);

extern bool PoolAccountCovers(const PoolAccount *account, int64 amount);
extern void PoolAccountCharge(PoolAccount *account, int64 amount);
extern void PoolAccountStore(PoolAccount *account);

/* Whether all stripes are held, and nobody has changed one since the snapshot. */
extern bool PoolAccountIsAsOf(const PoolAccount *account, Snapshot snapshot);

extern bool PoolAccountIsPromisedSince(const PoolAccount *account, Snapshot snapshot);
extern void PoolAccountReportDamage(const PoolAccount *account);

/* The primary keys of a pool's stripes, in the order of locks. */
extern List *PoolStripeKeys(const char *pool);

/*
 * Follows a write to the rows of those pools. It waits for every transaction that has changed their use, and
 * keeps others out until this one ends.
 */
extern void PoolAccountsFollowPools(const List *pools, bool are_new);

/* Follows placements that are written through SQL. */
extern void PoolAccountsFollowTally(const Tally *change, int sign);

/* The next to need an account adds it up again. */
extern void PoolAccountForget(const char *pool);
extern void PoolAccountsForget(void);

extern void PoolAccountsAudit(const Fleet *fleet, Snapshot snapshot, FindingReporter report, void *arg);

#endif
