/*
 * release.c
 *	  Giving room back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "ops/queues.h"
#include "verbs/verbs.h"
#include "store/attachments.h"
#include "store/ledger.h"
#include "store/placements.h"
#include "utils/timestamp.h"

Job *
JobLockWithRow(const char *name, bool wait)
{
	if (strchr(name, '/'))
	{
		Job *unlocked = JobRead(name, SnapshotPushFresh());

		PopActiveSnapshot();
		if (unlocked && unlocked->attachment && !AttachedRowLock(unlocked, wait))
			return NULL;
	}
	return JobLock(name, wait);
}

List *
JobPlacements(const Job *job, int32 instance)
{
	List *placements = PlacementsOfJob(job->name, instance, SnapshotPushFresh());

	PopActiveSnapshot();
	return placements;
}

void
JobShowHost(const Job *job)
{
	if (!job->attachment)
		return;

	/* During a move the old end, which has the lower id, is where the row still is. */
	List *placements = JobPlacements(job, 0);

	AttachedRowSetHost(job, placements ? ((Placement *) linitial(placements))->host : NULL);
}

int
InstanceCount(const List *placements)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, placements)
		count += ((Placement *) lfirst(cell))->state != PLACEMENT_ARRIVING;
	return count;
}

void
ReleaseInstances(Job *job, const List *placements, bool stay_pending)
{
	int count = InstanceCount(placements);

	QuotaRefund(job, placements, NIL, count == job->placed);
	LedgerChange(placements, NIL, NIL);
	job->placed -= count;
	if (!stay_pending)
		job->count -= count;
	JobStore(job);
	CommandCounterIncrement();
}

int
ReleaseJob(Job *job)
{
	List *placements = JobPlacements(job, 0);
	int count = InstanceCount(placements);

	job->count = count;
	ReleaseInstances(job, placements, false);
	return count;
}

List *
LapsedAmong(const List *placements, TimestampTz now)
{
	List *lapsed = NIL;
	ListCell *cell;

	foreach (cell, placements)
		if (((Placement *) lfirst(cell))->held_until <= now)
			lapsed = lappend(lapsed, lfirst(cell));
	return lapsed;
}

/* Instances that were confirmed in time stay, and keep the job alive. */
List *
EndLapsedHolds(const char *name, bool wait)
{
	Job *job = JobLockWithRow(name, wait);
	List *placements = job ? JobPlacements(job, 0) : NIL;
	List *lapsed = LapsedAmong(placements, GetCurrentTimestamp());

	if (lapsed == NIL)
		return NIL;
	if (list_length(lapsed) == list_length(placements))
		job->count = job->placed + job->confirmed;
	ReleaseInstances(job, lapsed, false);
	JobShowHost(job);
	return lapsed;
}
