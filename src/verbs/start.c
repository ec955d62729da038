/*
 * start.c
 *	  Planning the start of a job or a gang, and of more instances of a job that runs.
 */
#include "postgres.h"

#include "base/errors.h"
#include "base/mistakes.h"
#include "base/names.h"
#include "engine/rules/assignment.h"
#include "engine/parts.h"
#include "miscadmin.h"
#include "planner/gather.h"
#include "store/placements.h"
#include "utils/timestamp.h"
#include "verbs/evict.h"
#include "verbs/verbs.h"

typedef struct Starting
{
	Claim claim; /* its last job is the one that the caller named */
	int32 count; /* for StartMore */
} Starting;

static Ask
AskOf(SchedPlan *plan, View *view, Job *job, int32 least, int32 most)
{
	const Job *planned = PlanPeek(plan, job);

	return ViewAsk(view, job, ViewResolve(view, JobRequest(planned)), planned->placed, least, most);
}

/*
 * Adds the problem's solution to the plan, and returns whether there is one. If the view explains, it gives
 * the plan the refusal of what is missing. "keeps" leaves the solution on trial for further problems.
 */
static bool
Solve(SchedPlan *plan, View *view, Problem *problem, bool keeps)
{
	bool solved = ProblemSolve(problem);
	int64 missing = -ProblemPlaced(problem);

	ProblemGather(problem);
	for (int i = 0; i < problem->count; i++)
		missing += problem->asks[i].most;
	plan->shortfall += missing;
	PlanNote(plan, problem);

	/* A job cannot be rid of its own instances. */
	if (missing > 0 && view->explains)
	{
		const Job *job = problem->asks->owner;
		const List *staying =
		    job->placed > 0 ? PlacementsOfJob(job->name, 0, FleetSnapshot(view->fleet)) : NIL;

		plan->refusal = ProblemRefusal(problem, staying);
	}
	if (keeps)
		ProblemKeep(problem);
	for (Ask *ask = problem->asks; solved && ask < problem->asks + problem->count; ask++)
		PlanAdd(plan, ask->owner, ask->request, ask->placements);
	return solved;
}

/* Gives the job the plan's refusal as its reason. */
static void
PassOnRefusal(SchedPlan *plan, Job *job)
{
	Job *planned = &PlanJob(plan, job)->job;

	planned->reason = plan->refusal.code ? RefusalToReason(&plan->refusal) : NEXT_CYCLE_REASON;
	planned->blocked_by = plan->refusal.predicate;
}

/* Deals with the job's instances that the plan has not placed: they wait with its refusal, or are dropped. */
static void
LeaveTheRest(SchedPlan *plan, Job *job)
{
	JobEdit *edit = PlanJob(plan, job);

	if (!JobKeepsWaiting(job))
		edit->job.count = edit->job.placed;
	else if (JobPending(&edit->job) > 0)
		PassOnRefusal(plan, job);
}

/*
 * Nobody is evicted for a job that does not start. Under "wait" the new job is stored all the same, and its
 * whole gang learns why it cannot start.
 */
static SchedPlan *
Refuse(SchedPlan *plan, const List *jobs)
{
	plan->edits = NIL;
	plan->by_job = NULL;
	plan->is_refused = true;
	plan->shortfall = PG_INT64_MAX;
	plan->is_forced = JobInheritsKept((Job *) llast(jobs));
	if (((Job *) llast(jobs))->mode == MODE_WAIT && plan->refusal.code)
		foreach_ptr (Job, job, jobs)
			PassOnRefusal(plan, job);
	return plan;
}

static SchedPlan *
MakeJobPlan(Claim *claim, View *view)
{
	Job *job = linitial(claim->jobs);
	Ask ask = AskOf(NULL, view, job, job->min_count, job->count);
	Problem problem = ViewProblem(view, &ask, 1);
	SchedPlan *plan = PlanToEvict((EvictingClaim *) claim, view, &problem);

	if (!Solve(plan, view, &problem, false))
		return Refuse(plan, claim->jobs);
	LeaveTheRest(plan, job);
	return plan;
}

static int
CompareTurns(const ListCell *left, const ListCell *right)
{
	const Job *a = lfirst(left);
	const Job *b = lfirst(right);

	if (a->priority != b->priority)
		return a->priority > b->priority ? -1 : 1;
	return timestamp_cmp_internal(a->submitted_at, b->submitted_at);
}

static const uint64 *
DomainsOf(const Problem *minimums, const Job *job)
{
	for (int i = 0; minimums->asks->domains && i < minimums->count; i++)
		if (minimums->asks[i].owner == job)
			return minimums->asks[i].domains;
	return NULL;
}

/* The minimums of all its jobs together, and then each job's further instances in turn. */
static SchedPlan *
MakeGangPlan(Claim *claim, View *view)
{
	Problem minimums = ViewProblem(view, palloc(sizeof(Ask) * list_length(claim->jobs)), 0);
	List *in_turn = list_copy(claim->jobs);

	foreach_ptr (Job, job, claim->jobs)
	{
		Ask *ask = &minimums.asks[minimums.count++];

		*ask = AskOf(NULL, view, job, job->min_count, job->min_count);
		ask->to_follow = job->count - job->min_count;
	}
	ProblemSort(&minimums);

	SchedPlan *plan = PlanToEvict((EvictingClaim *) claim, view, &minimums);

	if (!Solve(plan, view, &minimums, true))
		return Refuse(plan, claim->jobs);
	list_sort(in_turn, CompareTurns);
	foreach_ptr (Job, job, in_turn)
	{
		if (job->count > job->min_count)
		{
			Ask ask = AskOf(plan, view, job, 0, job->count - job->min_count);
			Problem more = ViewProblem(view, &ask, 1);

			ask.domains = DomainsOf(&minimums, job);
			Solve(plan, view, &more, true);
		}
		LeaveTheRest(plan, job);
	}
	return plan;
}

/* The one host that a forced job names, by its request or by its attached row. */
static const char *
ForcedHost(const Job *job)
{
	const Request *request = &job->request;

	if (job->first_host ? request->only_named_hosts && !NamesContain(request->hosts, job->first_host)
	                    : list_length(request->hosts) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("\"force\" needs exactly one host in \"hosts\""));
	return job->first_host ? job->first_host : linitial(request->hosts);
}

/* Raises unless each name is that of a device or a pool which could serve the part on the host. */
static void
CheckAdoptedNames(const Fleet *fleet, int slot, const Part *part)
{
	foreach_ptr (char, name, part->names)
	{
		const Device *device = DeviceFind(fleet->hosts[slot].devices, name);
		const Pool *pool = PoolFind(fleet, name);

		if ((device && ResourcesGet(part->resources, device->resource->name) > 0) ||
		    (pool && ResourcesGet(part->resources, pool->resource->name) > 0 &&
		     PoolReachesHost(fleet, pool, slot)))
			continue;
		ereport(
		    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		    errmsg("cannot adopt part %d on \"%s\"", part->number, name),
		    errdetail("Host \"%s\" has no such device, and reaches no such pool, for the part's resources.",
		              fleet->hosts[slot].name));
	}
}

/* Work that already runs is put where it is, past every filter and quota. */
static SchedPlan *
MakeForcedPlan(Claim *claim, View *view)
{
	Job *job = linitial(claim->jobs);
	int slot = FleetRequire(view->fleet, ForcedHost(job));
	Request *request = JobRequest(job);

	request->parts = PartsToAdopt(request->parts);
	foreach_ptr (Part, part, request->parts)
		CheckAdoptedNames(view->fleet, slot, part);

	Decision *decision = DecisionCreate(view->fleet, ViewResolve(view, request));
	Problem problem = ViewProblem(view, &(Ask){0}, 1);
	SchedPlan *plan = PlanCreate();
	List *placements = NIL;

	if (!ProblemAllowsHost(&problem, slot))
		return Refuse(plan, claim->jobs);
	while (list_length(placements) < job->count)
	{
		CHECK_FOR_INTERRUPTS();
		placements = lappend(placements,
		                     ProblemPlace(&problem, problem.asks,
		                                  PlacementCreate(decision, slot, AssignmentChoose(decision, slot))));
		DecisionSync(decision);
	}
	plan->is_forced = true;
	PlanAdd(plan, job, decision->request, placements);
	return plan;
}

/* Hosts may yet be added, so the job is kept. More often its request has a slip, and it would wait for ever.
 */
static void
WarnOfEndlessWait(const Job *job, const Refusal *refusal)
{
	if (refusal->code == ERRCODE_SCHED_FITS_NOWHERE && MistakeIsNew(MISTAKE_FITS_NOWHERE))
		ereport(WARNING, errmsg("job \"%s\" will wait until the fleet changes", job->name),
		        errdetail("Its reason is: %s", RefusalToReason(refusal)),
		        refusal->hint ? errhint("%s", refusal->hint) : 0);
}

List *
Start(List *jobs)
{
	Job *job = llast(jobs);
	EvictingClaim claim = {.claim = {.make = job->forced             ? MakeForcedPlan
	                                         : list_length(jobs) > 1 ? MakeGangPlan
	                                                                 : MakeJobPlan,
	                                 .jobs = jobs,
	                                 .charged = jobs}};

	/* A reason is wanted by the error, and by each job that may be left to wait. */
	foreach_ptr (Job, member, jobs)
		claim.claim.explains |= member == job ? job->mode != MODE_TRY
		                                      : JobKeepsWaiting(member) && member->count > member->min_count;
	EvictingBegin(&claim);

	SchedPlan *plan = ClaimRun(&claim.claim);

	if (plan->is_refused && job->mode == MODE_NOW)
		EvictingRefuse(&claim, plan->refusal);
	if (plan->is_refused && job->mode == MODE_WAIT)
		WarnOfEndlessWait(job, &plan->refusal);
	return plan->is_refused ? NIL : PlanJob(plan, job)->after;
}

static SchedPlan *
MakeGrowthPlan(Claim *claim, View *view)
{
	Job *job = linitial(claim->jobs);
	int32 count = ((Starting *) claim)->count;
	SchedPlan *plan = PlanCreate();
	Ask ask = AskOf(plan, view, job, count, count);
	Problem problem = ViewProblem(view, &ask, 1);

	plan->is_refused = !Solve(plan, view, &problem, false);
	if (!plan->is_refused)
		PlanJob(plan, job)->job.count += count;
	return plan;
}

void
StartMore(Job *job, int32 count)
{
	Starting starting = {
	    {.make = MakeGrowthPlan, .jobs = list_make1(job), .charged = list_make1(job), .explains = true},
	    count};
	const SchedPlan *plan = ClaimRun(&starting.claim);

	if (plan->is_refused)
		RefusalRaise(&plan->refusal);
}
