/*
 * resize.c
 *	  Changing a job's amounts or its count, where it is.
 */
#include "postgres.h"

#include "base/errors.h"
#include "base/mistakes.h"
#include "miscadmin.h"
#include "store/placements.h"
#include "verbs/verbs.h"

typedef struct Resizing
{
	Claim claim;
	JobSizing size;
	List *placements;

	/* Of the plan in hand. */
	const Request *request;
	Objection objection;
	const char *objecting_host;
} Resizing;

/*
 * Returns the placements with their new amounts, on trial; or NIL, with the objection of the first that
 * cannot grow.
 */
static List *
ResizeInPlace(Resizing *resizing, Decision *decision)
{
	const Job *job = linitial(resizing->claim.jobs);
	List *resized = NIL;

	foreach_ptr (Placement, before, resizing->placements)
	{
		/* Work that was adopted has never had to pass its own filters. */
		Placement *after = PlacementResize(decision, before, !job->forced, &resizing->objection);

		CHECK_FOR_INTERRUPTS();
		resizing->objecting_host = before->host;
		if (!after)
			return NIL;
		resized = lappend(resized, after);
	}
	return resized;
}

static bool
ResizesOn(Fleet *emptied, void *arg, bool *gave_up)
{
	Resizing resizing = *(Resizing *) arg;

	return ResizeInPlace(&resizing, DecisionCreate(emptied, resizing.request)) != NIL;
}

static Refusal
RefusalOfHost(Resizing *resizing, Fleet *fleet)
{
	Refusal refusal = {
	    .predicate = resizing->objection.predicate,
	    .resource = resizing->objection.resource,
	    .message = psprintf("job \"%s\" cannot grow on host \"%s\"", resizing->request->job,
	                        resizing->objecting_host),
	    .detail = psprintf("Predicate %s: %s.", resizing->objection.predicate, resizing->objection.reason),
	    .hint = "sched_move can give an instance other amounts on another host."};

	RefusalDiagnose(&refusal, fleet, resizing->placements, ResizesOn, resizing);
	return RefusalCopy(&refusal);
}

/* The quota is asked for the difference, over all instances together. */
static Refusal
RefusalOfQuota(const Resizing *resizing, View *view, Decision *decision)
{
	const List *budgets = ViewBudgetsOfRequest(view, linitial(resizing->claim.jobs), resizing->request);
	Charge charge = {
	    .each = ResourcesCopy(ResourcesEmpty()), .credit = ResourcesCopy(ResourcesEmpty()), .instances = 1};

	if (budgets == NIL)
		return (Refusal){0};
	foreach_ptr (Placement, placement, resizing->placements)
	{
		CHECK_FOR_INTERRUPTS();
		ResourcesAccumulate(&charge.each,
		                    DecisionDemand(decision, FleetRequire(view->fleet, placement->host))->resources);
		ResourcesAccumulate(&charge.credit, placement->resources);
	}
	return QuotaRefusal(resizing->request->job, budgets, charge);
}

static SchedPlan *
MakeResizePlan(Claim *claim, View *view)
{
	Resizing *resizing = (Resizing *) claim;
	Job *job = linitial(claim->jobs);
	Job sized = *job;

	JobSetSize(&sized, resizing->size);

	Request *request = JobRequest(&sized);
	Problem problem = ViewProblem(view, NULL, 0);
	SchedPlan *plan = PlanCreate();

	/* No instance changes its domain or leaves the host that it was given. */
	request->group_names = NIL;

	/* A new part goes by its names, even in work that was adopted. */
	request->parts = sized.request.parts;
	request->kept = NIL;
	request->skips_default_tags |= job->skips_default_tags;
	foreach_ptr (Placement, placement, resizing->placements)
		if (!request->ends_at || placement->ends_at > *request->ends_at)
			request->ends_at = &placement->ends_at;
	resizing->request = request;

	Decision *decision = DecisionCreate(view->fleet, ViewResolve(view, request));

	plan->shortfall = plan->is_refused = true;
	plan->depends = decision->depends;
	plan->refusal = RefusalOfQuota(resizing, view, decision);
	plan->met_quota = plan->refusal.code != 0;
	if (plan->met_quota)
		return plan;

	List *resized = ResizeInPlace(resizing, decision);

	if (resized == NIL)
	{
		if (view->explains)
			plan->refusal = RefusalOfHost(resizing, view->fleet);
		return plan;
	}
	foreach_ptr (Placement, placement, resizing->placements)
		if (!ProblemAllowsHost(&problem, FleetRequire(view->fleet, placement->host)))
			return plan;
	plan->shortfall = plan->is_refused = false;
	JobSetSize(&PlanChange(plan, job, resizing->placements, resized)->job, resizing->size);
	return plan;
}

/* Returns the refusal, with a code of 0 if it has been done. Instances that are stopping keep what they have.
 */
static Refusal
ResizeAmounts(Job *job, JobSizing size)
{
	Resizing resizing = {.claim = {.make = MakeResizePlan,
	                               .jobs = list_make1(job),
	                               .charged = list_make1(job),
	                               .explains = true},
	                     .size = size};
	SchedPlan *plan = PlanCreate();

	foreach_ptr (Placement, placement, JobPlacements(job, 0))
		if (placement->state != PLACEMENT_STOPPING)
			resizing.placements = lappend(resizing.placements, placement);
	if (InstanceCount(resizing.placements) != list_length(resizing.placements))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("cannot resize job \"%s\" while an instance is moving", job->name),
		        errhint("Confirm or revert the move first."));
	WarnOfFewBytes(size.resources, FEW_BYTES_FOR_INSTANCE, (Subject){"job", job->name});
	JobSetSize(&PlanJob(plan, job)->job, size);
	if (resizing.placements == NIL)
		PlanCommit(plan);
	else
		plan = ClaimRun(&resizing.claim);
	return plan->is_refused ? plan->refusal : (Refusal){0};
}

/* Pending instances go first, and then those with the highest numbers. */
static void
Shrink(Job *job, int32 count)
{
	SchedPlan *plan = PlanCreate();
	List *surplus = NIL;
	int seen = 0;

	foreach_ptr (Placement, placement, JobPlacements(job, 0))
	{
		seen += placement->state != PLACEMENT_ARRIVING;
		if (seen > count)
			surplus = lappend(surplus, placement);
	}
	PlanRelease(plan, job, surplus, OUTCOME_RELEASED, NULL)->job.count = count;
	ReleaseCommit(plan);
}

/* A job that is still waiting, or is gated, waits for the new instances too. */
static void
Grow(Job *job, int32 count)
{
	if (JobPending(job) == 0 && !job->gated)
	{
		StartMore(job, count - job->count);
		return;
	}

	SchedPlan *plan = PlanCreate();
	JobEdit *edit = PlanJob(plan, job);

	if (job->placed == 0 && job->min_count == job->count)
		edit->job.min_count = count;
	edit->job.count = count;
	PlanCommit(plan);
}

void
Resize(Job *job, const Resources *resources, int32 count)
{
	if (count > 0 && count < job->count)
		Shrink(job, count);

	Refusal refusal =
	    resources ? ResizeAmounts(job, (JobSizing){resources, job->request.options}) : (Refusal){0};

	if (refusal.code)
		RefusalRaise(&refusal);
	if (count > job->count)
		Grow(job, count);
}

void
ResizeOrMigrate(Job *job, JobSizing size)
{
	Refusal refusal = ResizeAmounts(job, size);

	if (refusal.code && (refusal.code == ERRCODE_SCHED_OVER_QUOTA || !FlagOr(job->request.migrate, false)))
		RefusalRaise(&refusal);
	if (refusal.code)
		MoveStart(job, (Move){.instance = 1, .size = size});
}
