/*
 * expire.c
 *	  The action that ends lapsed holds.
 */
#include "postgres.h"

#include "cycle/actions.h"
#include "cycle/blame.h"
#include "miscadmin.h"
#include "store/jobs.h"
#include "store/placements.h"

/* Bounds the memory of a batch or, in the background, the time for which it holds locks. */
#define BatchJobs(cycle) (CycleIsBackground(cycle) ? 32 : 5000)

typedef struct Expiry
{
	List *jobs;
	int first; /* of the batch in hand */
} Expiry;

static void
EndHolds(Batch *batch, Job *job)
{
	const Fleet *fleet = batch->view->fleet;
	List *lapsed = LapsedAmong(PlacementsOfJob(job->name, 0, FleetSnapshot(fleet)), fleet->now);
	SchedPlan *step = PlanCreateOn(batch->plan);

	if (lapsed == NIL)
		return;
	ViewBudgetsOfJob(batch->view, job);
	PlanEndHolds(step, job, lapsed);
	if (BatchOffer(batch, step) != STEP_ACCEPTED)
	{
		batch->cycle->result.met_locks = true;
		return;
	}
	foreach_ptr (Placement, placement, lapsed)
		BatchRecord(batch, (Event){.action = ACTION_EXPIRED,
		                           .instance = placement->instance,
		                           .job = job->name,
		                           .host = placement->host});
}

static void
MakeBatch(Batch *batch, void *arg)
{
	const Expiry *expiry = arg;

	for (int i = expiry->first; i < Min(expiry->first + BatchJobs(batch->cycle), list_length(expiry->jobs));
	     i++)
	{
		Job *job = JobRead(list_nth(expiry->jobs, i), FleetSnapshot(batch->view->fleet));

		if (job && !CycleSetsAside(batch->cycle, job->name) && !BackedOffError(job))
			EndHolds(batch, job);
	}
}

void
Expire(Cycle *cycle)
{
	Expiry expiry = {.jobs = JobsWithLapsedHolds(ClockNow(), SnapshotPushFresh())};

	PopActiveSnapshot();
	for (; expiry.first < list_length(expiry.jobs); expiry.first += BatchJobs(cycle))
		BatchRun(cycle, MakeBatch, &expiry);
	foreach_ptr (char, job, cycle->set_aside_names)
	{
		const char *error = NameMapGet(cycle->set_aside, job);

		if (error[0])
			ereport(WARNING, errmsg("could not end the lapsed hold of job \"%s\"", job),
			        errdetail("%s", error + strlen(ERROR_REASON_PREFIX)));
	}
}
