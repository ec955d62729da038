/*
 * submit.c
 *	  A new job: checking it, and then starting it or leaving it pending.
 */
#include "postgres.h"

#include "base/errors.h"
#include "base/names.h"
#include "cycle/cycle.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "store/worker.h"
#include "verbs/verbs.h"

/* A batch submit counts its gang only to word a reason, which the cycle renews. */
#define MOST_COUNTED_IN_BATCH 64

static const char *
ReasonToAwaitCycle(void)
{
	return WorkerIsMissing() ? NEXT_CYCLE_REASON ", but the worker is not running" : NEXT_CYCLE_REASON;
}

/* Counts the other jobs of the job's gang, and raises unless it may join them. */
static GangCensus
CountGang(const Job *job)
{
	GangCensus census = GangCensusTake(
	    job->gang, job->mode == MODE_BATCH ? MOST_COUNTED_IN_BATCH : PG_INT32_MAX, SnapshotPushFresh());

	PopActiveSnapshot();

	/* A stranger could start the gang early, hold it up, or use the hosts reserved for it. */
	if (census.one)
		CheckRightToChange(census.one);
	if (census.one && census.one->gang_size != job->gang_size)
		ereport(
		    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		    errmsg("gang \"%s\" has a size of %d, not %d", job->gang, census.one->gang_size, job->gang_size),
		    errdetail("Job \"%s\" was submitted with that size.", census.one->name));
	return census;
}

/* Why the job cannot start its gang now, or NULL. */
static const char *
ReasonToAwaitGang(const Job *job, GangCensus census)
{
	if (census.stops || (job->mode == MODE_BATCH && census.jobs == MOST_COUNTED_IN_BATCH))
		return ReasonToAwaitCycle();
	if (census.jobs + census.done + 1 < job->gang_size)
		return ReasonOfShortGang(job->gang, census.jobs + census.done + 1, job->gang_size);

	/* This may be inside a statement on an attached table, whose rows cannot then be written to. */
	return job->attachment || census.has_rows ? ReasonToAwaitCycle() : NULL;
}

static int
CompareArrivals(const ListCell *a, const ListCell *b)
{
	return ((Job *) lfirst(a))->arrival < ((Job *) lfirst(b))->arrival ? -1 : 1;
}

/*
 * Locks the other jobs of the gang, and returns those that are not gated in order of arrival. Returns false
 * if some have gone or started while we waited.
 */
static bool
LockGang(const Job *job, GangCensus census, List **members)
{
	*members = NIL;
	foreach_ptr (Job, member, LockGangJobs(job->gang))
	{
		if (member->placed > 0)
			return false;
		if (!member->gated)
			*members = lappend(*members, member);
	}
	list_sort(*members, CompareArrivals);
	return list_length(*members) >= census.jobs;
}

/* Returns the jobs that are to start now, the new one last. Or it sets the job's reason, and returns NIL. */
static List *
JobsToStart(Job *job)
{
	List *jobs = NIL;

	/* Work that is adopted, or that claims anew where it runs, is not pending. */
	if (job->gated && !job->forced && !job->predecessor)
		job->reason = GATED_REASON;
	while (job->gang)
	{
		GangCensus census = CountGang(job);

		if (job->reason || job->gang_size == 1 || census.runs || job->forced)
			break;
		job->reason = ReasonToAwaitGang(job, census);
		if (job->reason || job->mode == MODE_BATCH || LockGang(job, census, &jobs))
			break;
		jobs = NIL;
	}
	jobs = lappend(jobs, job);
	if (!job->reason && !job->forced && JobKeepsWaiting(job))
		job->reason = job->mode == MODE_BATCH ? ReasonToAwaitCycle() : ReasonToYield(jobs);
	return job->reason ? NIL : jobs;
}

/*
 * A job that nobody tries to place is still refused for a name that is unknown or a condition that is wrong.
 */
static void
StorePending(Job *job)
{
	View *view = ViewOpen(CopyAcquireFresh());
	SchedPlan *plan = PlanCreate();

	DecisionCreateBuiltin(view->fleet, ViewResolve(view, JobRequest(job)));
	ViewClose(view);
	PlanJob(plan, job);
	plan->is_forced = JobInheritsKept(job);
	PlanCommit(plan);
}

List *
SubmitNew(Job *job)
{
	List *placements = NIL;

	JobRoute(job, job->former_job);
	RequestWarn(&job->request, job->name);
	job->asked_resources = JobResources(job);
	LockGroupNames(job);

	List *jobs = JobsToStart(job);

	if (jobs)
		placements = Start(jobs);
	else
		StorePending(job);
	if (!JobIsStored(job))
		UnlockGroupNames(job);
	UnlockJobName(job->name);
	return placements;
}

static bool
AsksTheSame(const Job *existing, const Job *job)
{
	return (JobsCompare(existing, job) & ~ROLE_SIZE) == 0 &&
	       ResourcesCompare(existing->asked_resources, JobResources(job)) == 0;
}

/* A client that retries need not know that the job has been altered since, but it may. */
static bool
IsRepeat(const Job *existing, const Job *job)
{
	Job unaltered = *existing;

	unaltered.priority = existing->asked_priority;
	unaltered.duration = existing->asked_duration;
	unaltered.request.options = existing->asked_options;
	return AsksTheSame(existing, job) || (existing->is_altered && AsksTheSame(&unaltered, job));
}

List *
Submit(Job *job)
{
	Job *existing = LockJobOrName(job->name);

	if (!existing)
		return SubmitNew(job);
	if (!IsRepeat(existing, job))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errmsg("job \"%s\" already exists", job->name),
		        errdetail("It was submitted with another request."),
		        errhint("Release it, resize it, or choose another name."));

	/* A cycle could have ended them at any time, and they must not pass for live ones. */
	const SchedPlan *ended =
	    existing->hold ? EndLapsedHolds(list_make1(unconstify(char *, job->name))) : NULL;

	if (ended)
	{
		foreach_ptr (int64, convoy, ConvoysAddLeft(NIL, ended))
			ConvoyFinishIfArrived(*convoy, NIL);
		return Submit(job);
	}

	/* A caller who turns to this mode takes any answer but an error to mean that the job is placed. */
	if (job->mode == MODE_NOW && existing->mode != MODE_NOW && existing->placed < existing->min_count)
		RefusalRaise(
		    &(Refusal){.code = ERRCODE_SCHED_NO_ROOM,
		               .message = psprintf("job \"%s\" is still pending", job->name),
		               .detail = existing->reason,
		               .hint = "Wait for sched_run to place it, or release it and submit it again."});
	return JobPlacements(existing, 0);
}
