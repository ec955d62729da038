/*
 * expire.c
 *	  The actions that end what has had its time: lapsed holds, time limits, the grace of what is
 *	  stopping, and convoys that waited only for those.
 */
#include "postgres.h"

#include "base/names.h"
#include "cycle/actions.h"
#include "cycle/blame.h"
#include "lifecycle/lifecycle.h"
#include "miscadmin.h"
#include "store/jobs.h"
#include "store/placements.h"

/* Bounds the memory of a batch or, in the background, the time for which it holds locks. */
#define BatchJobs(cycle) (CycleIsBackground(cycle) ? 32 : 5000)

typedef struct Expiry
{
	List *jobs;
	void (*end)(Batch *batch, Job *job);
	const char *what; /* is ended, for a warning */
	int first;        /* of the batch in hand */
} Expiry;

static bool
MayTouch(Batch *batch, const Job *job)
{
	return !CycleSetsAside(batch->cycle, job->name) && !BackedOffError(job);
}

/* Offers a step, and records the action for each of the placements if it is accepted. */
static void
Offer(Batch *batch, const SchedPlan *step, Action action, const List *placements)
{
	if (step->edits == NIL)
		return;
	if (BatchOffer(batch, step) != STEP_ACCEPTED)
	{
		batch->cycle->result.met_locks = true;
		return;
	}
	foreach_ptr (Placement, placement, placements)
		BatchRecord(batch, (Event){.action = action,
		                           .instance = placement->instance,
		                           .job = placement->job,
		                           .host = placement->host});
}

static void
EndHolds(Batch *batch, Job *job)
{
	const Fleet *fleet = batch->view->fleet;
	List *lapsed = LapsedAmong(PlacementsOfJob(job->name, 0, FleetSnapshot(fleet)), fleet->now);
	SchedPlan *step = PlanCreateOn(batch->plan);

	if (lapsed == NIL)
		return;
	ViewBudgetsOfJob(batch->view, job);
	PlanEndHolds(step, job, lapsed, OUTCOME_EXPIRED);
	Offer(batch, step, ACTION_EXPIRED, lapsed);
}

/* Frees the job's instances whose grace is over, stops those at their time limit, and returns the second. */
static List *
PlanDeadlines(View *view, SchedPlan *step, Job *job)
{
	List *placements = PlacementsOfJob(job->name, 0, FleetSnapshot(view->fleet));
	List *overdue = NIL;

	ViewBudgetsOfJob(view, job);
	for (int i = 0; i < list_length(placements);)
	{
		List *ends = NextInstance(placements, &i);
		Placement *first = linitial(ends);

		if (first->deadline > view->fleet->now)
			continue;
		if (first->state == PLACEMENT_STOPPING)
			PlanStopped(step, job, first, NULL);
		else
			overdue = list_concat(overdue, ends);
	}
	return overdue ? PlanStop(view, step, job, overdue, OUTCOME_TIMED_OUT, NULL) : NIL;
}

/* A gang is one step, since a time limit may stop all of it. */
static void
MeetDeadlines(Batch *batch, Job *job)
{
	/* A step of its gang has dealt with it. */
	if (PlanFind(batch->plan, job->name))
		return;

	List *members = job->gang ? JobsOfGang(job->gang, FleetSnapshot(batch->view->fleet)) : list_make1(job);
	SchedPlan *step = PlanCreateOn(batch->plan);
	List *stopped = NIL;
	List *struck = NIL;

	foreach_ptr (Job, member, members)
	{
		if (!MayTouch(batch, member))
			return;

		List *timed_out = PlanDeadlines(batch->view, step, member);

		stopped = list_concat(stopped, timed_out);
		struck = timed_out ? lappend(struck, member) : struck;
	}
	if (struck)
		stopped =
		    list_concat(stopped, PlanGangFallout(batch->view, step, members, struck, OUTCOME_TIMED_OUT));
	Offer(batch, step, ACTION_TIMED_OUT, stopped);
}

static void
FinishConvoy(Batch *batch, int64 convoy, const List *members)
{
	Snapshot snapshot = FleetSnapshot(batch->view->fleet);
	SchedPlan *step = PlanCreateOn(batch->plan);
	List *names = NIL;

	foreach_ptr (Placement, member, members)
		names = lappend(names, unconstify(char *, member->job));
	foreach_ptr (char, name, NamesSort(names))
	{
		Job *job = JobRead(name, snapshot);

		if (!job || !MayTouch(batch, job))
			return;
		ViewBudgetsOfJob(batch->view, job);
		PlanDisband(step, job, PlacementsOfJob(name, 0, snapshot), convoy, PLACEMENT_ARRIVING);
	}
	Offer(batch, step, ACTION_EXPIRED, NIL);
}

/* The job of its first member stands for a convoy, so that a batch meets each once. */
static const char *
LeaderIfArrived(const List *members)
{
	return ConvoyHasArrived(members) ? ((Placement *) linitial(members))->job : NULL;
}

static List *
ConvoysAmong(const List *placements)
{
	List *convoys = NIL;

	foreach_ptr (Placement, placement, placements)
		convoys = ConvoysAdd(convoys, placement);
	return convoys;
}

static void
FinishConvoysLedBy(Batch *batch, Job *job)
{
	Snapshot snapshot = FleetSnapshot(batch->view->fleet);

	foreach_ptr (int64, convoy, ConvoysAmong(PlacementsOfJob(job->name, 0, snapshot)))
	{
		List *members = PlacementsOfConvoy(*convoy, snapshot);

		if (NameEquals(LeaderIfArrived(members), job->name))
			FinishConvoy(batch, *convoy, members);
	}
}

static void
MakeBatch(Batch *batch, void *arg)
{
	const Expiry *expiry = arg;

	for (int i = expiry->first; i < Min(expiry->first + BatchJobs(batch->cycle), list_length(expiry->jobs));
	     i++)
	{
		Job *job = JobRead(list_nth(expiry->jobs, i), FleetSnapshot(batch->view->fleet));

		if (job && MayTouch(batch, job))
			expiry->end(batch, job);
	}
}

static void
RunExpiry(Cycle *cycle, Expiry expiry)
{
	int known = list_length(cycle->set_aside_names);

	for (; expiry.first < list_length(expiry.jobs); expiry.first += BatchJobs(cycle))
		BatchRun(cycle, MakeBatch, &expiry);
	foreach_ptr (char, job, list_copy_tail(cycle->set_aside_names, known))
	{
		const char *error = NameMapGet(cycle->set_aside, job);

		if (error[0])
			ereport(WARNING, errmsg("could not end %s of job \"%s\"", expiry.what, job),
			        errdetail("%s", error + strlen(ERROR_REASON_PREFIX)));
	}
}

void
Expire(Cycle *cycle)
{
	List *jobs = JobsWithLapsedHolds(ClockNow(), SnapshotPushFresh());

	PopActiveSnapshot();
	RunExpiry(cycle, (Expiry){.jobs = jobs, .end = EndHolds, .what = "the lapsed hold"});
}

void
TimeOut(Cycle *cycle)
{
	List *jobs = JobsPastDeadlines(ClockNow(), SnapshotPushFresh());

	PopActiveSnapshot();
	RunExpiry(cycle, (Expiry){.jobs = jobs, .end = MeetDeadlines, .what = "an overdue instance"});
}

/* It goes by what is stored, so it does not matter which action took the last awaited member, or when. */
void
Arrive(Cycle *cycle)
{
	Snapshot snapshot = SnapshotPushFresh();
	List *jobs = NIL;

	foreach_ptr (int64, convoy, ConvoysAmong(PlacementsOfConvoys(snapshot)))
	{
		const char *leader = LeaderIfArrived(PlacementsOfConvoy(*convoy, snapshot));

		if (leader)
			jobs = lappend(jobs, unconstify(char *, leader));
	}
	PopActiveSnapshot();
	RunExpiry(cycle, (Expiry){.jobs = NamesSort(jobs), .end = FinishConvoysLedBy, .what = "the move"});
}
