/*
 * wake.h
 *	  The list of running workers, by which a commit wakes the one of its database.
 */
#ifndef SCHEDPG_WAKE_H
#define SCHEDPG_WAKE_H

/* For any change that could let pending work start. Cheap enough to call for every row. */
extern void WorkerWakeAtCommit(void);

/* The same. If the worker is no longer wanted, the commit gives it a moment to exit. */
extern void WorkerTellAtCommit(bool wanted);

/* For any change of placements. The worker tells their hosts, and runs no cycle for it. */
extern void WorkerSendNewsAtCommit(void);

/* Whether this transaction will wake the worker when it commits. */
extern bool WorkerWakeIsDue(void);

/* 0 if the database has no worker. */
extern int WorkerPid(Oid database);

/* For the worker itself. Enlisting fails if its database has one already. */
extern bool WorkerEnlist(void);
extern void WorkerWithdraw(void);
extern uint64 WorkerWakeCount(void);
extern bool WorkerTakeNews(void);

#endif
