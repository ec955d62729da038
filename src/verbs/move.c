/*
 * move.c
 *	  Moves and holds: starting a move, and keeping or undoing either.
 */
#include "postgres.h"

#include "base/errors.h"
#include "base/names.h"
#include "engine/options.h"
#include "engine/parts.h"
#include "miscadmin.h"
#include "store/placements.h"
#include "store/rights.h"
#include "verbs/verbs.h"

typedef struct Moving
{
	Claim claim;
	Move move;
	Job resized; /* with the size that it moves to */
	List *ends;  /* the one placement that the instance has */
} Moving;

static List *
RequireInstance(const Job *job, int32 instance)
{
	List *placements = JobPlacements(job, instance);

	if (placements == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("job \"%s\" has no placed instance %d", job->name, instance));
	return placements;
}

/* Those of one instance, or of all for 0. */
static List *
RequirePlacements(const Job *job, int32 instance)
{
	return instance == 0 ? JobPlacements(job, 0) : RequireInstance(job, instance);
}

static SchedPlan *
MakeMovePlan(Claim *claim, View *view)
{
	Moving *moving = (Moving *) claim;
	const Move *move = &moving->move;
	Job *job = linitial(claim->jobs);
	const Placement *from = linitial(moving->ends);
	Request *request = MoveRequest(&moving->resized, from, move->size.resources);
	SchedPlan *plan = PlanCreate();

	/* The job's own request may name hosts that have gone, but the caller may not. */
	if (move->host)
	{
		FleetRequire(view->fleet, move->host);
		request->target = move->host;
		request->skips_default_tags |= CallerHas(LEVEL_OPERATE);
	}
	foreach_ptr (char, host, move->exclude_hosts)
		FleetRequire(view->fleet, host);
	request->avoided = list_concat(request->avoided, move->exclude_hosts);

	Ask ask = {.request = ViewResolve(view, request),
	           .least = 1,
	           .most = 1,
	           .budgets = claim->charged ? ViewBudgetsOfJob(view, job) : NIL,
	           .credit = from->resources};
	Problem problem = ViewProblem(view, &ask, 1);

	plan->shortfall = plan->is_refused = !ProblemSolve(&problem);
	PlanNote(plan, &problem);
	if (plan->is_refused && view->explains)
		plan->refusal = ProblemRefusal(&problem, NIL);
	if (plan->is_refused)
		return plan;
	PlanMove(plan, job, moving->ends, linitial(ask.placements), move->finishes);
	PlanRelyOnGroups(plan, request);

	/* The row has those amounts already, and its job must agree with it. */
	if (job->attachment && move->size.resources)
	{
		Job *planned = &PlanJob(plan, job)->job;

		JobSetSize(planned, move->size);
		if (!move->finishes && !PartsEqual(planned->request.parts, job->request.parts))
			planned->former_options = OptionsWithParts(NULL, job->request.options);
	}
	return plan;
}

/* A move that takes no more has nothing to ask of its queue, and so does not wait for it. */
static bool
MayTakeMore(const Job *resized, const Move *move, const Placement *from)
{
	return MoveIsCharged(resized) ||
	       (move->size.resources && !ResourcesFitIn(JobTotal(resized), from->resources));
}

void
MoveStart(Job *job, Move move)
{
	Moving moving = {.claim = {.make = MakeMovePlan, .jobs = list_make1(job), .explains = true},
	                 .move = move,
	                 .resized = *job,
	                 .ends = RequireInstance(job, move.instance)};
	const Placement *from = linitial(moving.ends);

	if (from->state == PLACEMENT_STOPPING)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("cannot move instance %d of job \"%s\", which is stopping", move.instance, job->name));
	if (list_length(moving.ends) > 1 || from->convoy != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("instance %d of job \"%s\" is already moving", move.instance, job->name),
		        errhint("Confirm or revert that move first."));
	if (NameEquals(move.host, from->host))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("instance %d of job \"%s\" is already on host \"%s\"", move.instance, job->name,
		               from->host));
	if (move.size.resources)
		JobSetSize(&moving.resized, move.size);
	if (MayTakeMore(&moving.resized, &move, from) || (move.finishes && move.size.resources))
		moving.claim.charged = moving.claim.jobs;

	const SchedPlan *plan = ClaimRun(&moving.claim);

	if (plan->is_refused)
		RefusalRaise(&plan->refusal);
}

/* Keeps the new end of a convoy's member, without yet freeing the old: the convoy may still turn back. */
static void
PlanArrival(SchedPlan *plan, Job *job, const List *ends, bool ends_hold)
{
	Placement *from = PlacementInState(linitial(ends), PLACEMENT_LEAVING);
	Placement *to = PlacementInState(lsecond(ends), PLACEMENT_ARRIVING);

	to->has_arrived = true;
	if (ends_hold)
		from->held_until = to->held_until = NEVER;
	PlanChange(plan, job, ends, list_make2(from, to));
}

/* Ends every move among the placements at "kept_end", and with "ends_holds" makes what is held active. */
static void
Settle(Job *job, const List *placements, PlacementState kept_end, bool ends_holds)
{
	SchedPlan *plan = PlanCreate();
	List *convoys = NIL;

	for (int i = 0; i < list_length(placements);)
	{
		List *ends = NextInstance(placements, &i);
		const Placement *first = linitial(ends);
		bool is_moving = list_length(ends) > 1;

		convoys = ConvoysAdd(convoys, llast(ends));
		if (is_moving && ((Placement *) llast(ends))->convoy != 0)
		{
			if (kept_end == PLACEMENT_ARRIVING)
				PlanArrival(plan, job, ends, ends_holds);
		}
		else if (is_moving || (ends_holds && first->state == PLACEMENT_HELD))
		{
			Placement *kept = PlanSettle(plan, job, ends, kept_end);

			kept->held_until = ends_holds ? NEVER : kept->held_until;
			kept->state = StateAtRest(kept);
		}
	}
	PlanCommit(plan);
	foreach_ptr (int64, convoy, convoys)
		(kept_end == PLACEMENT_ARRIVING ? ConvoyFinishIfArrived : ConvoyRevert)(*convoy, list_make1(job));
}

void
MoveFinish(Job *job, int32 instance, PlacementState kept_end)
{
	Settle(job, JobPlacements(job, instance), kept_end, false);
}

void
CheckNotLapsed(const Job *job, const List *placements)
{
	List *lapsed = LapsedAmong(placements, ClockNow());

	if (lapsed)
		ereport(ERROR, errcode(ERRCODE_SCHED_HOLD_LAPSED),
		        errmsg("hold on instance %d of job \"%s\" has lapsed",
		               ((Placement *) linitial(lapsed))->instance, job->name),
		        errhint("Submit the job again."));
}

void
Confirm(Job *job, int32 instance)
{
	List *placements = RequirePlacements(job, instance);

	CheckNotLapsed(job, placements);
	Settle(job, placements, PLACEMENT_ARRIVING, true);
}

void
Revert(Job *job, int32 instance)
{
	SchedPlan *plan = PlanCreate();
	List *others = NIL;
	List *held = NIL;
	List *convoys = NIL;

	foreach_ptr (Placement, placement, RequirePlacements(job, instance))
		if (placement->state == PLACEMENT_HELD)
		{
			held = lappend(held, placement);
			convoys = ConvoysAdd(convoys, placement);
		}
		else
			others = lappend(others, placement);
	if (held && instance == 0)
		PlanEndHolds(plan, job, held, OUTCOME_RELEASED);
	else if (held)
		PlanRelease(plan, job, held, OUTCOME_RELEASED, NULL);
	PlanCommit(plan);
	if (others)
		Settle(job, others, PLACEMENT_LEAVING, false);

	/* A held member from a lost host has no move of its own, and still turns its convoy back. */
	foreach_ptr (int64, convoy, convoys)
		ConvoyRevert(*convoy, list_make1(job));
}
