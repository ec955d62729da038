/*
 * report.c
 *	  What an agent says of one placement.
 *
 * A report names a placement and not an instance, so one that comes late cannot reach a successor.
 */
#include "postgres.h"

#include "base/names.h"
#include "store/hosts.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "store/rights.h"
#include "verbs/verbs.h"

#define DETAIL_MAX_BYTES (64 * 1024)

typedef enum Status
{
	STATUS_RUNNING,
	STATUS_CONFIRMED,
	STATUS_DONE,
	STATUS_FAILED,
	STATUS_INTERRUPTED
} Status;

static const char *const status_names[] = {"running", "confirmed", "done", "failed", "interrupted", NULL};

/* The placement of a report, with its job locked. */
typedef struct Reported
{
	Job *job;
	List *gang; /* all the jobs that a failure may stop, which are locked too */
	List *ends;
	Placement *placement;
} Reported;

/* Returns the placement as it is before any lock, or NULL if it has gone. */
static const Placement *
CheckRightToReport(int64 id)
{
	Snapshot snapshot = SnapshotPushFresh();
	const Placement *placement = PlacementRead(id, snapshot);
	const Job *job = placement ? JobRead(placement->job, snapshot) : NULL;

	if (job && !CallerSpeaksFor(HostAttributesRead(placement->host, snapshot)) &&
	    !(CallerOwns(job) && CallerHas(LEVEL_SUBMIT)))
		ereport(
		    ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		    errmsg("permission denied to report on job \"%s\" on host \"%s\"", job->name, placement->host),
		    errdetail("That needs the role that the host's attribute \"agent\" names, or the job's owner, or "
		              "the level \"operate\"."));
	PopActiveSnapshot();
	return placement;
}

/* Returns false if the placement has gone meanwhile. A placement never goes back from stopping. */
static bool
Lock(Reported *reported, const Placement *seen, Status status)
{
	if (status == STATUS_FAILED && seen->state != PLACEMENT_STOPPING)
		reported->gang = LockJobAndGang(seen->job);
	foreach_ptr (Job, member, reported->gang)
		if (strcmp(member->name, seen->job) == 0)
			reported->job = member;
	if (!reported->job)
		reported->job = LockJob(seen->job);
	reported->ends = reported->job ? JobPlacements(reported->job, seen->instance) : NIL;
	foreach_ptr (Placement, end, reported->ends)
		if (end->id == seen->id)
			reported->placement = end;
	return reported->placement != NULL;
}

static void
NoteStart(const Reported *reported)
{
	SchedPlan *plan = PlanCreate();
	List *ends = NIL;

	foreach_ptr (Placement, end, reported->ends)
	{
		ends = lappend(ends, PlacementInState(end, end->state));
		if (end == reported->placement)
			((Placement *) llast(ends))->started_at = ClockNow();
	}
	PlanChange(plan, reported->job, reported->ends, ends);
	PlanCommit(plan);
}

/* The old end of a move can confirm its hold, and only the new end the move. */
static void
EndHoldOfMove(const Reported *reported)
{
	SchedPlan *plan = PlanCreate();
	List *ends = NIL;

	foreach_ptr (Placement, end, reported->ends)
	{
		ends = lappend(ends, PlacementInState(end, end->state));
		((Placement *) llast(ends))->held_until = NEVER;
	}
	PlanChange(plan, reported->job, reported->ends, ends);
	PlanCommit(plan);
}

static bool
ConfirmPlacement(const Reported *reported)
{
	const Placement *placement = reported->placement;

	if (placement->held_until <= ClockNow() || placement->state == PLACEMENT_STOPPING ||
	    (placement->state == PLACEMENT_LEAVING && placement->held_until == NEVER))
		return false;
	if (placement->state == PLACEMENT_LEAVING)
		EndHoldOfMove(reported);
	else
		Confirm(reported->job, placement->instance);
	return true;
}

static void
EndInstance(const Reported *reported, Outcome outcome, const char *detail)
{
	SchedPlan *plan = PlanCreate();

	if (reported->placement->state == PLACEMENT_STOPPING && outcome != OUTCOME_DONE)
		PlanStopped(plan, reported->job, reported->placement, detail);
	else
		PlanRelease(plan, reported->job, reported->ends, outcome, detail);
	if (outcome == OUTCOME_FAILED && reported->job->gang && reported->placement->state != PLACEMENT_STOPPING)
	{
		View *view = ViewOpen(CopyAcquireFresh());

		PlanGangFallout(view, plan, reported->gang, list_make1(reported->job), OUTCOME_FAILED);
		ViewClose(view);
	}
	ReleaseCommit(plan);
}

bool
Report(int64 id, const char *status_name, const char *detail)
{
	Status status = KeywordParse(status_name, status_names, "status");
	Reported reported = {0};

	if (detail && strlen(detail) > DETAIL_MAX_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("\"detail\" is too long"),
		        errdetail("It has %zu bytes, and the limit is %d.", strlen(detail), DETAIL_MAX_BYTES));

	const Placement *seen = CheckRightToReport(id);

	if (!seen || !Lock(&reported, seen, status))
		return false;
	if (status == STATUS_CONFIRMED)
		return ConfirmPlacement(&reported);
	if (status == STATUS_RUNNING)
	{
		if (reported.placement->started_at == NEVER)
			NoteStart(&reported);
	}
	else if (status != STATUS_DONE && reported.placement->state == PLACEMENT_ARRIVING)
		MoveFinish(reported.job, seen->instance, PLACEMENT_LEAVING);
	else
		EndInstance(&reported,
		            status == STATUS_DONE     ? OUTCOME_DONE
		            : status == STATUS_FAILED ? OUTCOME_FAILED
		                                      : OUTCOME_INTERRUPTED,
		            detail);
	return true;
}
