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
#include "store/shared_groups.h"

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
LockGroupNames(const Job *job)
{
	SharedGroupsEnter(job);
}

void
UnlockGroupNames(const Job *job)
{
	SharedGroupsLeave(job);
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
LockRebalancing(void)
{
	NameLock(&placements_table, "rebalancing", ExclusiveLock, true);
}

void
UnlockRebalancing(void)
{
	NameUnlock(&placements_table, "rebalancing", ExclusiveLock);
}

void
LockAndDisableHost(const char *host)
{
	HostDisable(host);
}

void
LockHost(const char *host)
{
	TotalsTouch(host);
}

List *
LockGangJobs(const char *gang)
{
	List *names = NIL;
	List *jobs = NIL;

	foreach_ptr (Job, member, JobsOfGang(gang, SnapshotPushFresh()))
		names = lappend(names, unconstify(char *, member->name));
	PopActiveSnapshot();
	foreach_ptr (char, name, NamesSort(names))
	{
		Job *job = LockJob(name);

		if (job && NameEquals(job->gang, gang))
			jobs = lappend(jobs, job);
	}
	return jobs;
}

List *
LockJobAndGang(const char *name)
{
	/* The name may pass to another job while we wait. */
	for (;;)
	{
		const Job *seen = JobRead(name, SnapshotPushFresh());

		PopActiveSnapshot();

		List *gang = seen && seen->gang ? LockGangJobs(seen->gang) : NIL;

		foreach_ptr (Job, member, gang)
			if (strcmp(member->name, name) == 0)
				return gang;

		Job *job = LockJob(name);

		if (!job || !job->gang)
			return job ? list_make1(job) : NIL;
	}
}

bool
LockQueuesAsOf(Snapshot snapshot)
{
	QueuesLockToUse();
	return AccountsAreCurrentAsOf(snapshot);
}
