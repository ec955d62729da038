/*
 * queues_accounts.h
 *	  What is used of each allowance. An account's row is also the guard of its limit.
 *
 * Only allowances have accounts, so a queue without a limit is never locked. Callers hold QueuesLockToUse.
 */
#ifndef SCHEDPG_STORE_QUEUES_ACCOUNTS_H
#define SCHEDPG_STORE_QUEUES_ACCOUNTS_H

#include "queue/quota.h"
#include "store/access/tables.h"

typedef struct Account
{
	const Allowance *allowance;
	QuotaUse used;
	ItemPointerData row;
} Account;

/*
 * Locks the latest state of the account, or gives NULL if it is busy and "wait" is false. Raises 40001 where
 * the transaction's snapshot cannot see that state. It is good until the account is locked again.
 */
extern Account *AccountLock(const Allowance *allowance, bool wait);

/* Returns false if the accounts have yet to be computed, as after a restore. */
extern bool AccountRead(const char *key, Snapshot snapshot, QuotaUse *used);

/* Whether nobody has written the locked account since the snapshot. */
extern bool AccountIsAsOf(const Account *account, Snapshot snapshot);

/* Whether no limit has changed since the snapshot. */
extern bool AccountsAreCurrentAsOf(Snapshot snapshot);

/* Stores account->used. */
extern void AccountStore(Account *account);

/* Raises 40001 if limits have changed since the snapshot of a transaction that keeps one. */
extern void AccountsCheckSnapshot(void);

/* These four follow a change of limits, under QueuesLockToChange. */
extern void AccountsRebuild(void);
extern void AccountsRebuildQueue(const char *path, bool has_limit,
                                 const Resources *max); /* of a dynamic leaf */
extern void AccountsForgetQueues(const List *paths);    /* that are empty and have gone */
extern void AccountsPostpone(void); /* jobs may still be arriving: the first claim rebuilds */

/* What the jobs add up to, for the allowances that have any. A list of Account, without rows. */
extern List *AccountsCompute(QueueTree *overlay, Snapshot snapshot);

/* What is stored, with only the keys of the allowances. False if it cannot be held against those jobs. */
extern bool AccountsRead(Snapshot snapshot, List **accounts);

extern Table accounts_table;

/* After a change of the queues that leaves every account as it is. */
extern void AccountsCarryOver(void);

#endif
