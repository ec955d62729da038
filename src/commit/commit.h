/*
 * commit.h
 *	  The one way in which a plan takes effect: secure its guards, and then write it.
 *
 * A guard is the row that stands for something that a plan changes or relies on. They are secured by kind,
 * in the order job, account, group, host, pool, and within a kind by name. A verb waits for a guard and the
 * cycle passes over it; nothing else differs.
 */
#ifndef SCHEDPG_COMMIT_COMMIT_H
#define SCHEDPG_COMMIT_COMMIT_H

#include "commit/plan.h"
#include "store/access/locks.h"
#include "store/attachments.h"
#include "store/pool_accounts.h"
#include "store/queues_accounts.h"
#include "store/totals.h"

typedef enum GuardKind
{
	GUARD_JOB,
	GUARD_ACCOUNT,
	GUARD_GROUP,
	GUARD_HOST,
	GUARD_POOL,
	GUARD_KINDS
} GuardKind;

typedef struct Guard
{
	GuardKind kind;
	const char *name;
	bool is_held;
	bool is_listed;  /* for the plan that is being secured */
	bool is_changed; /* its row is to be written */
	RowState state;  /* when it was last tried */

	bool is_exact;           /* the plan holds only for this version of its row */
	ItemPointerData version; /* and otherwise the one that was tried */

	/* One of these, by kind. "change" and "trial" are what the plan that is being secured would do. */
	Job *job;
	const PlacementGroup *group;
	struct
	{
		const Allowance *allowance;
		Account *account;
		Budget *budget;
		Budget *trial;
	};
	struct
	{
		Totals totals;
		Tally *change;
		bool is_announced; /* the change log has been told that its placements change */
	};
	struct
	{
		PoolAccount *stripes;
		int64 drawn;      /* by the plan that is being secured; negative if it gives back */
		bool is_promised; /* by that plan */
		bool has_promise; /* of any plan that has been secured */
	};
} Guard;

typedef struct Commit
{
	MemoryContext context;
	bool waits;
	Snapshot accounts_as_of; /* if not NULL, a plan holds only for the versions of accounts that this sees */
	const char **in_hand;    /* if not NULL, is set to the job that is being locked or written */

	List *obstacles; /* the Guards of one kind that kept the last plan from being secured */
	List *rows;      /* without "waits": the jobs whose attached rows have yet to be shown their hosts */

	Fleet *keys;
	ByteMap *by_name[GUARD_KINDS];
	List *guards[GUARD_KINDS];
} Commit;

/*
 * guards.c. With "waits", the plan's jobs must be locked already, and a plan that takes no room is always
 * secured. One that does take room never waits for a group, a host or a pool, since it must then be made
 * again.
 */
extern Commit *CommitBegin(bool waits);

/*
 * Holds all that the plan needs, and books it against totals and accounts. Several plans may be secured in
 * turn.
 */
extern bool CommitSecure(Commit *commit, const SchedPlan *plan);

/*
 * Waits for the jobs' accounts ahead of planning, so that the plan can rely on them. Returns all that are
 * held.
 */
extern List *CommitSecureAccounts(Commit *commit, const List *jobs);

/*
 * Locks the guards, of which only kind and name are read, in turn with whoever else waits for them. It gives
 * up, and returns false, at the first that takes longer than "patience" milliseconds.
 */
extern bool GuardsQueueFor(List *guards, int patience);

/* write.c. Writes a plan that is all that has been secured. No fleet may be in use. */
extern void CommitWrite(Commit *commit, SchedPlan *plan);

/* All of the above, for a plan that takes no room. */
extern void PlanCommit(SchedPlan *plan);

/* Writes a job's host to its attached row. Returns false only without "wait", for a row that is busy. */
extern bool CommitRow(const Job *job, bool wait);

/* The same for a write that had to be put off. It does nothing if the row no longer has the stale host. */
extern void CommitStaleRow(const AttachedTable *table, const char *key, const char *stale, const char *host);

/* locking.c: what is locked ahead of planning, because it is known beforehand. These wait. */
extern Job *LockJob(const char *name);       /* and first its attached row; NULL if there is no such job */
extern Job *LockJobOfRow(const char *name);  /* whose row the statement has locked */
extern Job *LockJobOrName(const char *name); /* for NULL, the name is ours until UnlockJobName */
extern void UnlockJobName(const char *name);
extern void LockGroupNames(const Job *job);   /* of a new job, which keeps them if it is stored */
extern void UnlockGroupNames(const Job *job); /* if it was not */
extern void LockConvoy(int64 convoy);
extern void LockCycle(void);
extern void LockRebalancing(void);
extern void UnlockRebalancing(void); /* if it has started no move */
extern void LockAndDisableHost(const char *host);
extern void LockHost(const char *host); /* and makes claims that were planned before plan again */

/* Locks the jobs of the named one's gang, or else it alone, and returns those that exist in order of name. */
extern List *LockJobAndGang(const char *name);
extern List *LockGangJobs(const char *gang);

/* Shares the lock on the queues. Returns false if their limits have changed since the snapshot. */
extern bool LockQueuesAsOf(Snapshot snapshot);

/*
 * routing.c. Gives a job its queue and holds it to that queue's terms, or raises SP004. "before" is the job
 * that it goes on from, or NULL for a new one.
 */
extern void JobRoute(Job *job, const Job *before);

/* The same for a job that changes and keeps its queue. No fleet may be in use. */
extern void JobCheckTerms(Job *job, const Job *before);

/* The limits that a job is under, in lock order. Unless they are known, no fleet may be in use. */
extern List *JobAllowances(Job *job);

#endif
