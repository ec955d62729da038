/*
 * rebalance.c
 *	  Making a plan of moves, and starting its first wave.
 *
 * Planning takes long and locks nothing. The first wave is then an ordinary claim, which tests its moves
 *against the fleet as it has become.
 */
#include "postgres.h"

#include "commit/claim.h"
#include "commit/moves.h"
#include "miscadmin.h"
#include "rebalance/goals.h"
#include "store/placements.h"
#include "utils/memutils.h"

/* A fleet that outdates so many plans in a row is left to the caller's retry. */
#define MOST_PLANS 5

static List *(*const planners[])(Draft *draft) = {
    [GOAL_PACK] = PlanPack, [GOAL_SPREAD] = PlanSpread, [GOAL_FIT] = PlanFit, [GOAL_REPAIR] = PlanRepair};

typedef struct Wave
{
	Claim claim;
	List *moves;
	ByteMap *jobs; /* that are locked, by name */
} Wave;

static PlannedMove *
CopyMove(const PlannedMove *move)
{
	PlannedMove *copy = memcpy(palloc(sizeof(PlannedMove)), move, sizeof(PlannedMove));

	copy->job = pstrdup(move->job);
	copy->from = pstrdup(move->from);
	copy->to = pstrdup(move->to);
	copy->reason = pstrdup(move->reason);
	return copy;
}

List *
RebalancePlan(const Rebalancing *asked)
{
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg draft", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	View *view = ViewOpen(CopyAcquireFresh());
	const List *schedule = planners[asked->goal](DraftCreate(view, asked));
	List *plan = NIL;

	MemoryContextSwitchTo(caller);
	foreach_ptr (PlannedMove, move, schedule)
		plan = lappend(plan, CopyMove(move));
	ViewClose(view);
	MemoryContextDelete(context);
	return plan;
}

/* Returns false if the instance is no longer as it was planned, or its host no longer takes it. */
static bool
AddMove(SchedPlan *plan, View *view, Job *job, const PlannedMove *move)
{
	List *ends = job ? PlacementsOfJob(job->name, move->instance, FleetSnapshot(view->fleet)) : NIL;
	const Placement *from = list_length(ends) == 1 ? linitial(ends) : NULL;

	if (!from || from->id != move->placement || !PlacementIsAtRest(from))
		return false;

	const Request *request = ViewResolve(view, MoveRequest(job, from, NULL));
	Placement *to = TryMove(view, job, request, from, move->to);

	if (!to)
		return false;
	PlanMove(plan, job, ends, to, false);
	PlanRelyOnGroups(plan, request);
	return true;
}

static SchedPlan *
MakeWavePlan(Claim *claim, View *view)
{
	Wave *wave = (Wave *) claim;
	SchedPlan *plan = PlanCreate();

	foreach_ptr (PlannedMove, move, wave->moves)
	{
		CHECK_FOR_INTERRUPTS();
		if (!AddMove(plan, view, NameMapGet(wave->jobs, move->job), move))
		{
			plan = PlanCreate();
			plan->shortfall = 1;
			break;
		}
	}
	return plan;
}

static bool
StartWave(void *moves)
{
	Wave wave = {
	    .claim = {.make = MakeWavePlan}, .moves = moves, .jobs = ByteMapCreate(CurrentMemoryContext)};
	List *names = NIL;

	foreach_ptr (PlannedMove, move, wave.moves)
		names = lappend(names, unconstify(char *, move->job));
	foreach_ptr (char, name, NamesSort(names))
	{
		CHECK_FOR_INTERRUPTS();

		Job *job = LockJob(name);

		if (!job)
			return false;
		NameMapEnter(wave.jobs, name)->value = job;
		wave.claim.jobs = lappend(wave.claim.jobs, job);
		if (MoveIsCharged(job))
			wave.claim.charged = lappend(wave.claim.charged, job);
	}
	return ClaimRun(&wave.claim)->shortfall == 0;
}

List *
RebalanceApply(const Rebalancing *asked)
{
	for (int plans = 0; plans < MOST_PLANS; plans++)
	{
		List *plan = RebalancePlan(asked);
		List *first = NIL;

		foreach_ptr (PlannedMove, move, plan)
			if (move->wave == 1)
				first = lappend(first, move);
		if (!first || AllOrNothing(StartWave, first))
			return plan;
		RetryOrFail();
	}
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
	        errmsg("could not start the first wave, since the fleet keeps changing"),
	        errdetail("Other transactions outdated %d plans in a row. No move has been started.", MOST_PLANS),
	        errhint("Try again, with a lower max_moves if this persists."));
}
