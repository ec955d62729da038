/*
 * locking.c
 *	  What is locked ahead of planning, because it is known beforehand.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commit/commit.h"
#include "store/attachments.h"
#include "store/hosts.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "store/queues.h"

Job *
LockJob(const char *name)
{
	/* Only such a name can be that of a row. */
	if (strchr(name, '/'))
	{
		const Job *unlocked = JobRead(name, SnapshotPushFresh());

		PopActiveSnapshot();
		if (unlocked && unlocked->attachment)
			AttachedRowLock(unlocked, true);
	}
	return JobLock(name, true);
}

Job *
LockJobOfRow(const char *name)
{
	Job *job = JobLock(name, true);

	/* A kept snapshot may not see the job of a row that it has removed all the same. */
	if (!job && IsolationUsesXactSnapshot() && JobRead(name, SnapshotSelf))
		RetryOrFail();
	if (job)
		job->row_is_changing = true;
	return job;
}

Job *
LockJobOrName(const char *name)
{
	return JobLockOrReserve(name);
}

void
UnlockJobName(const char *name)
{
	JobUnreserve(name);
}

void
LockConvoy(int64 convoy)
{
	NameLock(&placements_table, psprintf("convoy " INT64_FORMAT, convoy), ExclusiveLock, true);
}

void
LockCycle(void)
{
	CycleLock();
}

void
LockAndDisableHost(const char *host)
{
	HostDisable(host);
}

bool
LockQueuesAsOf(Snapshot snapshot)
{
	QueuesLockToUse();
	return AccountsAreCurrentAsOf(snapshot);
}
