/*
 * locks.h
 *	  Every lock that schedpg takes, other than those on whole tables.
 *
 * The order is: the cycle, a row of an attached table, the job, queues by path, groups by name, hosts by
 * name, pools by name. A lock that is only tried may be taken out of order.
 */
#ifndef SCHEDPG_LOCKS_H
#define SCHEDPG_LOCKS_H

#include "store/access/tables.h"

typedef enum RowState
{
	ROW_AVAILABLE, /* after RowTryLock, ours */
	ROW_BUSY,      /* an open transaction has changed or locked it */
	ROW_STALE      /* a committed one has replaced or deleted it */
} RowState;

/* The version of a row that some snapshot of this transaction has seen. None of these waits. */
extern RowState RowPeek(Table *table, ItemPointer tid);
extern RowState RowTryLock(Table *table, ItemPointer tid, Row *row); /* copies it, unless "row" is NULL */

/* With a lock that also excludes those of RowKeepByName. */
extern RowState RowLockToDelete(Table *table, ItemPointer tid, bool wait);

/* Finds the row whose primary key is the name. */
extern bool RowFindByName(Table *table, const char *name, Snapshot snapshot, ItemPointer tid);

/* The top-level transaction that keeps the row busy, if one does. */
extern TransactionId RowHolder(Table *table, ItemPointer tid);

/* Waits until the row is no longer busy, and leaves no lock. */
extern void RowAwait(Table *table, ItemPointer tid);

/* The same for the first of several to come free. If one is stale already, it calls RetryOrFail. */
extern void RowsAwaitAny(Table *table, ItemPointer tids, int count);

/*
 * Locks as many of the named rows as it can, pausing for busy ones for "patience" milliseconds in all. It
 * never queues for a lock, and so cannot deadlock.
 */
extern void RowsGather(Table *table, const List *names, int patience);

/*
 * Locks the latest version of the row whose primary key is the name, and copies it. Returns false if there is
 * none or, without "wait", if it is busy. Raises 40001 where the transaction's snapshot cannot see that
 * version.
 */
extern bool RowLockByName(Table *table, const char *name, bool wait, Row *row);

/* Takes a place in the queue for that lock, and leaves it after "patience" milliseconds. Returns whether it
 * came. */
extern bool RowQueueFor(Table *table, const char *name, int patience);

/* As RowLockByName, waiting, with a lock that others may share. It keeps the row from being replaced or
 * deleted. */
extern bool RowShareByName(Table *table, const char *name, Row *row);

/* The same with the lock of a foreign key, which only keeps the row from being deleted or renamed. */
extern bool RowKeepByName(Table *table, const char *name);

/* Reads the version at the tid, if it is the latest and this transaction wrote it. */
extern bool RowFetchOwn(Table *table, ItemPointer tid, Row *row);

/*
 * Locks the row as RowLockByName does or, if there is none, the right to insert it. The caller gives that
 * up with NameUnlock, as soon as the row is there: a transaction may use more names than it can hold locks.
 */
extern bool RowLockOrReserve(Table *table, const char *name, Row *row);

/* Locks that stand for no row. They last until the transaction ends, unless they are given up. */
extern bool NameLock(Table *table, const char *name, LOCKMODE mode, bool wait);
extern void NameUnlock(Table *table, const char *name, LOCKMODE mode);

/* Runs "attempt", and keeps what it locked or wrote only if it returns true. */
extern bool AllOrNothing(bool (*attempt)(void *arg), void *arg);

/* The same, but it returns the error that undid the attempt, or NULL. */
extern ErrorData *AllOrError(bool (*attempt)(void *arg), void *arg);

/* As AllOrNothing, but it also gives up when one wait for a lock lasts "patience" milliseconds. */
extern bool AllWithPatience(bool (*attempt)(void *arg), void *arg, int patience);

/* Whether the SQLSTATE is of a conflict, a cancel or the server's own trouble, and no fault of the work. */
extern bool ErrorIsCircumstantial(int code);

/* Raises 40001 at the levels that keep one snapshot. At READ COMMITTED it returns, to try again. */
extern void RetryOrFail(void);

#endif
