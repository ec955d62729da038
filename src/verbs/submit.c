/*
 * submit.c
 *	  A new job: placing it now, or leaving it pending.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/errors.h"
#include "miscadmin.h"
#include "ops/cycle.h"
#include "ops/queues.h"
#include "verbs/verbs.h"
#include "store/copy/copy.h"
#include "store/placements.h"
#include "store/queues.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

static TimestampTz
After(TimestampTz start, const Interval *interval)
{
	if (!interval)
		return NEVER;
	return DatumGetTimestampTz(
	    DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(start), PointerGetDatum(interval)));
}

void
StoreInstances(Job *job, List *placements)
{
	List *existing = job->placed > 0 ? JobPlacements(job, 0) : NIL;
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz held_until = After(now, job->hold);
	TimestampTz ends_at = After(now, job->duration);
	int32 number = 1;
	ListCell *taken = list_head(existing);
	ListCell *cell;

	foreach (cell, placements)
	{
		Placement *placement = lfirst(cell);

		for (; taken && ((Placement *) lfirst(taken))->instance <= number; taken = lnext(existing, taken))
			number += ((Placement *) lfirst(taken))->instance == number;
		placement->instance = number++;
		placement->placed_at = now;
		placement->held_until = placement->state == PLACEMENT_HELD ? held_until : NEVER;
		placement->ends_at = ends_at;
		PlacementStore(placement);
		CHECK_FOR_INTERRUPTS();
	}
	job->placed += list_length(placements);
	job->confirmed = Max(job->confirmed - list_length(placements), 0);
}

static List *
PlanByForce(Claim *claim, Decision *decision, const HostFilter *filter)
{
	int slot = FleetRequire(decision->fleet, linitial(claim->request->hosts));
	List *placements = NIL;

	while (list_length(placements) < claim->most && (!filter || filter->allows(filter->arg, slot)))
	{
		placements = lappend(placements, PlanOn(decision, slot));
		DecisionSync(decision);
		CHECK_FOR_INTERRUPTS();
	}
	return placements;
}

/*
 * A job that nobody tries to place is still refused for a name that is unknown or a condition that is wrong.
 */
static void
CheckAgainstFleet(const Request *request)
{
	Fleet *fleet = CopyAcquireFresh();

	DecisionCheck(fleet, request);
	CopyRelease(fleet);
}

static List *
PlaceNow(Job *job, Request *request)
{
	Claim claim = {job, request, job->min_count, job->count, job->forced ? PlanByForce : NULL};

	claim.forced = job->forced;
	claim.explains = job->mode == MODE_NOW || job->mode == MODE_WAIT;
	if (ClaimRun(&claim))
		StoreInstances(job, claim.placed);
	else if (job->mode == MODE_NOW)
		RefusalRaise(&claim.refusal);

	if (job->mode != MODE_WAIT)
		job->count = job->placed;
	else if (JobPending(job) > 0)
		job->reason = RefusalToReason(&claim.refusal);
	return claim.placed;
}

List *
SubmitNew(Job *job)
{
	List *new_queues = JobRoute(job);
	Request *request = JobRequest(job);
	List *placements = NIL;

	if (job->forced && list_length(request->hosts) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("\"force\" needs exactly one host in \"hosts\""));
	RequestWarn(request, job->name);
	job->asked_resources = request->resources;

	bool joins_gang = JoinsWaitingGang(job);

	if (!joins_gang && !job->forced)
		job->reason = job->mode == MODE_BATCH  ? ReasonToAwaitCycle()
		              : job->mode == MODE_WAIT ? ReasonToYield(job)
		                                       : NULL;
	if (joins_gang || job->reason)
		CheckAgainstFleet(request);
	if (joins_gang)
		placements = SubmitToGang(job);
	else if (!job->reason)
		placements = PlaceNow(job, request);
	if (job->count > 0)
	{
		QueuesStoreDynamic(new_queues);
		if (!JobIsStored(job))
			JobStore(job);
	}
	JobUnreserve(job->name);
	CommandCounterIncrement();
	return placements;
}

List *
Submit(Job *job)
{
	Job *existing = JobLockOrReserve(job->name);

	if (!existing)
		return SubmitNew(job);
	if (!JobsAgree(existing, job) || existing->forced != job->forced ||
	    existing->asked_count != job->asked_count || existing->asked_min_count != job->asked_min_count ||
	    ResourcesCompare(existing->asked_resources, JobResources(job)) != 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errmsg("job \"%s\" already exists", job->name),
		        errdetail("It was submitted with another request."),
		        errhint("Release it, resize it, or choose another name."));

	/* A cycle could have ended them at any time, and they must not pass for live ones. */
	if (existing->hold && EndLapsedHolds(job->name, true) != NIL)
		return Submit(job);

	/* A caller who turns to this mode takes any answer but an error to mean that the job is placed. */
	if (job->mode == MODE_NOW && existing->mode != MODE_NOW && existing->placed < existing->min_count)
		RefusalRaise(&(Refusal){ERRCODE_SCHED_NO_ROOM, psprintf("job \"%s\" is still pending", job->name),
		                        existing->reason,
		                        "Wait for sched_run to place it, or release it and submit it again."});
	return JobPlacements(existing, 0);
}
