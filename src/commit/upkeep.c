/*
 * upkeep.c
 *	  The writes that change no job, and so are no plan.
 */
#include "postgres.h"

#include "commit/commit.h"
#include "commit/upkeep.h"
#include "store/history.h"
#include "store/jobs.h"
#include "store/past_use.h"
#include "store/placements.h"

static bool
TryLockHost(const char *host, Totals *totals)
{
	return TotalsTryLock(FleetCreate(CurrentMemoryContext), host, NULL, totals) == ROW_AVAILABLE;
}

bool
CommitLease(Lease *lease, bool fences)
{
	Totals totals;

	if (!LeaseTryStore(lease))
		return false;

	/* Claims that were planned before must plan again. One that holds the guard already comes first. */
	if (fences && TryLockHost(lease->host, &totals))
		TotalsTouch(lease->host);
	return true;
}

bool
TryLockHostAndWork(const char *host)
{
	Snapshot snapshot = SnapshotPushFresh();
	bool has_all = true;

	foreach_ptr (Placement, placement, PlacementsOnHost(host, snapshot))
	{
		const Job *job = has_all ? JobRead(placement->job, snapshot) : NULL;

		if (job && MayBeEvacuated(job, placement))
			has_all = JobLock(job->name, false) != NULL;
	}
	PopActiveSnapshot();
	return has_all && TryLockHost(host, &(Totals){0});
}

bool
SamplePastUse(void)
{
	View *view = ViewOpen(CopyAcquireFresh());
	bool is_kept = PastUsesSample(view);

	ViewClose(view);
	return is_kept;
}

void
PruneHistory(int most)
{
	HistoryPrune(most);
}
