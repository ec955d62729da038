/*
 * rebalance.c
 *	  Making a plan of moves, and starting its first wave.
 *
 * Planning takes long, so it holds up no claim. The first wave is then an ordinary claim, which tests its
 * moves against the fleet as it has become.
 */
#include "postgres.h"

#include "commit/claim.h"
#include "commit/moves.h"
#include "engine/fleet/documents.h"
#include "miscadmin.h"
#include "rebalance/goals.h"
#include "store/placements.h"
#include "utils/memutils.h"

/* A fleet that outdates so many plans in a row is left to the caller's retry. */
#define MOST_PLANS 5

/* Each of these costs a plan. Past that many, the fault is taken to be that of the fleet. */
#define MOST_FAULTY_JOBS 16

static List *(*const planners[])(Draft *draft) = {
    [GOAL_PACK] = PlanPack, [GOAL_SPREAD] = PlanSpread, [GOAL_FIT] = PlanFit, [GOAL_REPAIR] = PlanRepair};

typedef struct Planning
{
	const Rebalancing *asked;
	ByteMap *faulty_jobs;
	int faults;
	const char *in_hand; /* after an error: the job whose move was being judged, if one was */
	List *schedule;
} Planning;

typedef struct Wave
{
	Claim claim;
	const Rule *destination;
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

/* A mistyped condition would otherwise give an empty plan without a word. */
static void
ReportOption(const OptionRecord *record, const char *name)
{
	if (record->fault && !record->has_held)
		ereport(NOTICE, errmsg("option \"%s\" allowed no move", name),
		        errdetail("Its condition could not be evaluated: %s.", record->fault));
}

static bool
MakeDraft(void *arg)
{
	Planning *planning = arg;
	View *view = ViewOpen(CopyAcquireFresh());

	view->in_hand = &planning->in_hand;

	Draft *draft = DraftCreate(view, planning->asked, planning->faulty_jobs);

	planning->schedule = planners[planning->asked->goal](draft);
	ViewClose(view);
	ReportOption(&draft->movable, "movable");
	ReportOption(&draft->destination, "destination");
	return true;
}

/* If a job's plugin raises, that job stays where it is. An error that is not one job's ends the call. */
static void
Blame(Planning *planning, ErrorData *error)
{
	const char *job = planning->in_hand;

	if (!job || NameEquals(job, planning->asked->job) || NameMapGet(planning->faulty_jobs, job) ||
	    planning->faults++ == MOST_FAULTY_JOBS || ErrorIsCircumstantial(error->sqlerrcode) ||
	    error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	ereport(WARNING, errcode(error->sqlerrcode),
	        errmsg("job \"%s\" stays where it is, since planning its move failed", job),
	        errdetail_internal("%s", error->message));
	NameMapEnter(planning->faulty_jobs, job)->value = planning;
	planning->in_hand = NULL;
}

List *
RebalancePlan(const Rebalancing *asked)
{
	Planning planning = {.asked = asked, .faulty_jobs = ByteMapCreate(CurrentMemoryContext)};
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg draft", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	List *plan = NIL;

	for (ErrorData *error; (error = AllOrError(MakeDraft, &planning));)
	{
		Blame(&planning, error);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	foreach_ptr (PlannedMove, move, planning.schedule)
		plan = lappend(plan, CopyMove(move));
	MemoryContextDelete(context);
	return plan;
}

/* The wave may have waited for its locks, while the hosts' attributes or their use changed. */
static bool
DestinationStillAllows(const Rule *destination, Fleet *fleet, const Request *request, const PlannedMove *move)
{
	int source = FleetRequire(fleet, move->from);
	RuleSubject subject = {
	    .fleet = fleet, .slot = FleetFind(fleet, move->to), .request = request, .source = &source};

	return !destination || RuleEvaluateOn(destination, &subject, NULL) == CONDITION_TRUE;
}

/* Returns false if the instance is no longer as it was planned, or its host no longer takes it. */
static bool
AddMove(SchedPlan *plan, View *view, const Wave *wave, const PlannedMove *move)
{
	Job *job = NameMapGet(wave->jobs, move->job);
	List *ends = PlacementsOfJob(job->name, move->instance, FleetSnapshot(view->fleet));
	const Placement *from = list_length(ends) == 1 ? linitial(ends) : NULL;

	if (!from || from->id != move->placement || !PlacementIsAtRest(from))
		return false;

	const Request *request = ViewResolve(view, MoveRequest(job, from, NULL));
	Placement *to = DestinationStillAllows(wave->destination, view->fleet, request, move)
	                    ? TryMove(view, job, request, from, move->to)
	                    : NULL;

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
		if (!AddMove(plan, view, wave, move))
		{
			plan = PlanCreate();
			plan->shortfall = 1;
			break;
		}
	}
	return plan;
}

static bool
StartWave(void *arg)
{
	Wave *wave = arg;
	List *names = NIL;

	wave->jobs = ByteMapCreate(CurrentMemoryContext);
	foreach_ptr (PlannedMove, move, wave->moves)
		names = lappend(names, unconstify(char *, move->job));
	foreach_ptr (char, name, NamesSort(names))
	{
		CHECK_FOR_INTERRUPTS();

		Job *job = LockJob(name);

		if (!job)
			return false;
		NameMapEnter(wave->jobs, name)->value = job;
		wave->claim.jobs = lappend(wave->claim.jobs, job);
		if (MoveIsCharged(job))
			wave->claim.charged = lappend(wave->claim.charged, job);
	}
	return ClaimRun(&wave->claim)->shortfall == 0;
}

List *
RebalanceApply(const Rebalancing *asked)
{
	/* Two rebalancings take turns, so that the second counts the moves of the first towards its limits. */
	LockRebalancing();
	for (int plans = 0; plans < MOST_PLANS; plans++)
	{
		List *plan = RebalancePlan(asked);
		Wave wave = {.claim = {.make = MakeWavePlan}, .destination = asked->destination};

		foreach_ptr (PlannedMove, move, plan)
			if (move->wave == 1)
				wave.moves = lappend(wave.moves, move);
		if (!wave.moves)
			UnlockRebalancing();
		if (!wave.moves || AllOrNothing(StartWave, &wave))
			return plan;
		RetryOrFail();
	}
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
	        errmsg("could not start the first wave, since the fleet keeps changing"),
	        errdetail("Other transactions outdated %d plans in a row. No move has been started.", MOST_PLANS),
	        errhint("Try again, with a lower max_moves if this persists."));
}
