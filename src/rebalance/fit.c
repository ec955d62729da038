/*
 * fit.c
 *	  The goal "fit": few moves after which a pending job can take its next step in the cycle.
 *
 * Clearing the cheapest hosts gives a plan on a fleet of any size. The exhaustive search then looks for a
 * shorter one. The planner judges both, on the step as the cycle poses it.
 */
#include "postgres.h"

#include "base/names.h"
#include "cycle/line.h"
#include "engine/rules/reserved.h"
#include "miscadmin.h"
#include "rebalance/clearing.h"
#include "rebalance/few_moves.h"
#include "rebalance/goals.h"
#include "rebalance/obstacles.h"
#include "rebalance/relocation.h"
#include "store/jobs.h"
#include "store/precedence.h"
#include "store/reserved_quota.h"
#include "utils/memutils.h"

/* The instances that clearing may look at: in any case, and for each move that is allowed. */
#define BASE_EFFORT 20000
#define EFFORT_PER_MOVE 500

/* Of the domains in which a step that stays together could start, so many are compared. */
#define MOST_PLANS 5

/* Rounds that look for a shorter plan. Until there is one, only the effort limits them. */
#define MOST_ROUNDS 16

/* What the exhaustive search gets where it cannot hope to finish. */
#define SUSPECTS 24
#define SHORT_EFFORT (FEW_MOVES_EFFORT / 50)

/* What it counts for if the planner searches until it gives up. */
#define GIVING_UP_EFFORT 5000

typedef struct Fitting
{
	Draft *draft;
	Problem step;
	int64 instances;  /* of the step */
	int depends;      /* of all its requests */
	double *need;     /* the least that an instance of its largest ask takes */
	double missing;   /* CountMissing, before any move */
	uint64 *spare;    /* the hosts that are not listed, and whose room it may use as it is */
	uint64 *listed;   /* those that are */
	bool is_too_full; /* see FleetIsTooFull */
	const char *reason;
	MemoryContext scratch;
	FewMovesGoal search;
	int plans;  /* that have been considered in this round */
	List *best; /* the shortest plan so far */
} Fitting;

/* NULL for a job that waits for something other than room: its gate, its gang, or instances that stop. */
static Waiting *
FindWaiting(Line *line, const char *name)
{
	Fleet *fleet = line->view->fleet;
	const Job *job = JobRequire(JobRead(name, FleetSnapshot(fleet)), name);

	if (JobPending(job) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("job \"%s\" has no pending instances", name),
		        errhint("The goal \"fit\" makes room for a job that waits."));

	Waiting *waiting = LineFind(line, name);

	if (!waiting || !WaitingIsOpen(waiting) || PromiseFind(fleet, job->name, job->gang))
		return NULL;

	/* A gang's turn comes with that of its first job. */
	foreach_ptr (Waiting, member, waiting->gang ? waiting->gang->members : list_make1(waiting))
		if (fleet->reservations)
			waiting->precedes =
			    bms_union(waiting->precedes, ReservationsAfter(line->view, JobRequest(member->job)));
	return waiting;
}

/* The hosts on which the step may start. Moving work off a host that is not listed must gain it nothing. */
static uint64 *
AllowedHosts(const Fitting *fitting)
{
	const Draft *draft = fitting->draft;
	int blocks = FleetBlocks(draft->view->fleet);
	uint64 *allowed = memcpy(palloc(sizeof(uint64) * blocks), fitting->spare, sizeof(uint64) * blocks);

	foreach_ptr (Mover, mover, draft->moved)
		BitAssign(allowed, draft->hosts[mover->home].slot, false);
	for (int block = 0; block < blocks; block++)
		allowed[block] |= fitting->listed[block];
	return allowed;
}

/* The instances of the largest ask for which the draft's amounts have no room. */
static double
CountMissing(const Fitting *fitting)
{
	const Draft *draft = fitting->draft;
	double missing = fitting->step.asks->least;

	for (int host = 0; host < draft->host_count && missing > 0; host++)
		if (SizeFits(draft, fitting->need, draft->hosts[host].free))
			missing -= TimesThatFit(draft, fitting->need, draft->hosts[host].free);
	return missing;
}

/* Most drafts fail by their totals, which costs far less than asking the planner. */
static bool
TotalsSuffice(const Fitting *fitting)
{
	bool may_have_room = !fitting->is_too_full;

	foreach_ptr (Mover, mover, fitting->draft->moved)
		may_have_room |= mover->request->overrides != NIL;
	return may_have_room && CountMissing(fitting) <= 0;
}

/* The same, if only those had left. */
static bool
TotalsMaySuffice(Draft *draft, Mover *const *movers, int count, void *arg)
{
	const Fitting *fitting = arg;
	double missing = fitting->missing;
	bool may_have_room = !fitting->is_too_full;

	for (int i = 0; i < count; i++)
	{
		double room[DRAFT_MAX_RESOURCES];

		/* Each adds what its going gains beyond that of the earlier ones. */
		RoomWithout(draft, movers[i]->home, movers, i, room);
		missing += TimesThatFit(draft, fitting->need, room);
		RoomWithout(draft, movers[i]->home, movers, i + 1, room);
		missing -= TimesThatFit(draft, fitting->need, room);
		may_have_room |= movers[i]->request->overrides != NIL;
	}
	return may_have_room && missing <= 0;
}

static Request *
WithoutBalance(const Request *request)
{
	Request *loose = memcpy(palloc(sizeof(Request)), request, sizeof(Request));

	loose->groups = loose->group_names = NIL;
	foreach_ptr (PlacementGroup, group, request->groups)
		if (group->policy != GROUP_BALANCED)
		{
			loose->groups = lappend(loose->groups, group);
			loose->group_names = lappend(loose->group_names, unconstify(char *, group->name));
		}
	return loose;
}

static bool
Solves(Fitting *fitting, bool heeds_balance)
{
	Draft *draft = fitting->draft;

	if (!TotalsSuffice(fitting))
		return false;
	DraftEndJudging(draft);

	MemoryContext caller = MemoryContextSwitchTo(fitting->scratch);
	Problem step = ProblemCopy(&fitting->step);

	step.allowed = draft->asked->names_hosts ? AllowedHosts(fitting) : NULL;
	for (int i = 0; !heeds_balance && i < step.count; i++)
		step.asks[i].request = WithoutBalance(step.asks[i].request);

	bool fits = ProblemSolve(&step);

	fitting->search.effort -=
	    step.gave_up ? GIVING_UP_EFFORT : fitting->instances * (1 + draft->host_count / BLOCK_HOSTS);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(fitting->scratch);
	return fits;
}

static bool
Fits(Draft *draft, void *fitting)
{
	return Solves(fitting, true);
}

static bool
CouldFit(Draft *draft, void *arg)
{
	Fitting *fitting = arg;

	return fitting->depends & ON_USE ? TotalsSuffice(fitting) : Solves(fitting, false);
}

/* Without a peer that must be with it, the step has only more choice. Only a balance can need the peer. */
static bool
GainsByArrival(Draft *draft, Mover *mover, void *arg)
{
	const Fitting *fitting = arg;

	for (int i = 0; i < fitting->step.count; i++)
		if (SharesBalance(fitting->step.asks[i].request, mover))
			return true;
	return (fitting->depends & ON_USE) != 0;
}

static void
SurveyHosts(Fitting *fitting)
{
	Draft *draft = fitting->draft;
	Fleet *fleet = DraftFleet(draft);
	const Problem *step = &fitting->step;

	fitting->listed = palloc0(sizeof(uint64) * FleetBlocks(fleet));
	fitting->spare = palloc0(sizeof(uint64) * FleetBlocks(fleet));
	for (int i = 0; i < step->count; i++)
		fitting->instances += step->asks[i].least;
	for (int host = 0; host < draft->host_count; host++)
		BitAssign(fitting->listed, draft->hosts[host].slot, draft->hosts[host].is_listed);
	for (const Ask *ask = step->asks; ask < step->asks + step->count; ask++)
	{
		if (ask > step->asks && RequestsCompare(ask[-1].request, ask->request) == 0)
			continue;

		Decision *decision = DecisionCreateUnranked(fleet, ask->request);

		CHECK_FOR_INTERRUPTS();
		fitting->depends |= decision->depends;
		for (int host = 0; fitting->instances > 1 && host < draft->host_count; host++)
			if (!draft->hosts[host].is_listed &&
			    !DecisionRefuserWithin(decision, ON_ANYTHING & ~ON_PEERS, draft->hosts[host].slot,
			                           &(Verdict){0}))
				BitAssign(fitting->spare, draft->hosts[host].slot, true);
	}
}

/* On the emptied fleet. A balance, or a rule that reads what is in use, may need others to be there. */
static bool
FitsNowhere(const Fitting *fitting)
{
	Problem relaxed = ProblemRelaxed(&fitting->step, FleetEmptied(fitting->step.fleet, false));

	for (int i = 0; i < relaxed.count; i++)
		relaxed.asks[i].request = WithoutBalance(relaxed.asks[i].request);
	return !(fitting->depends & ON_USE) && !ProblemHasSolution(&relaxed) && !relaxed.gave_up;
}

/* Moves make no room in the fleet as a whole, unless an override gives some instance another size. */
static bool
FleetIsTooFull(const Fitting *fitting)
{
	const Draft *draft = fitting->draft;
	double lack[DRAFT_MAX_RESOURCES] = {0};
	double need[DRAFT_MAX_RESOURCES];
	bool is_too_full = false;

	for (const Ask *ask = fitting->step.asks; ask < fitting->step.asks + fitting->step.count; ask++)
	{
		DraftMeasure(draft, RequestLeastNeed(ask->request), need);
		for (int i = 0; i < draft->resource_count; i++)
			lack[i] += need[i] * ask->least;
	}
	for (int i = 0; i < draft->resource_count; i++)
	{
		for (int host = 0; host < draft->host_count && lack[i] > 0; host++)
			lack[i] -= Max(draft->hosts[host].free[i], 0);
		is_too_full |= lack[i] > 0;
	}
	return is_too_full;
}

/* A move off a host that the step does not use, and that a later move goes to, is for that move's sake. */
static void
GiveReasons(Fitting *fitting)
{
	Draft *draft = fitting->draft;
	Problem step = ProblemCopy(&fitting->step);
	uint64 *used = palloc0(sizeof(uint64) * FleetBlocks(DraftFleet(draft)));

	step.allowed = AllowedHosts(fitting);
	ProblemSolve(&step);
	for (int i = 0; i < step.count; i++)
		foreach_ptr (Placement, placement, step.asks[i].placements)
			BitAssign(used, placement->slot, true);
	foreach_ptr (Mover, mover, draft->moved)
	{
		const DraftHost *home = &draft->hosts[mover->home];

		mover->reason = BitIsSet(used, home->slot) || !home->arrivals ? fitting->reason : NULL;
	}
}

/* Takes the draft's moves as the plan if they are the fewest so far, and then undoes them. */
static void
Consider(Fitting *fitting)
{
	Draft *draft = fitting->draft;

	if ((!fitting->best || list_length(draft->moved) < list_length(fitting->best)) && Fits(draft, fitting))
	{
		GiveReasons(fitting);

		List *plan = DraftSchedule(draft);

		fitting->best = plan ? plan : fitting->best;
	}
	fitting->plans += fitting->best != NIL;
	DraftUndo(draft, 0);
}

/*
 * Pushing others aside goes by chance, so while effort is left it is tried again. The rest of a plan that has
 * been begun is mostly the shortest, and one try would often miss it.
 */
static void
ClearSites(Fitting *fitting, Clearing *clearing)
{
	const Relocation *relocation = RelocationOf(fitting->draft);
	const List *sites = ClearingSites(clearing);

	clearing->effort =
	    BASE_EFFORT + EFFORT_PER_MOVE * Min(DraftMovesLeft(fitting->draft), DraftInstances(fitting->draft));
	for (int round = 0; round < MOST_ROUNDS || !fitting->best; round++)
	{
		pg_prng_state noise = relocation->noise;

		fitting->plans = 0;
		clearing->is_joint = round % 2 == 1;
		foreach_ptr (uint64, site, sites)
			if (list_length(fitting->best) != 1 && fitting->plans < MOST_PLANS && ClearSite(clearing, site))
				Consider(fitting);
		clearing->variant += clearing->is_joint;
		if (memcmp(&noise, &relocation->noise, sizeof(noise)) == 0 ||
		    (fitting->best && relocation->effort > relocation->most_effort / 2))
			return;
	}
}

/* The peers that decide which domains are open to the step, and then what clearing has found in the way. */
static List *
LikeliestMovers(Fitting *fitting, const List *obstacles)
{
	Draft *draft = fitting->draft;
	Fleet *fleet = DraftFleet(draft);
	List *movers = NIL;

	foreach_ptr (PlacementGroup, group, fitting->step.asks->request->groups)
	{
		const Key *key = FleetKey(fleet, KEY_GROUP, group->name);

		if (!group->strict || group->policy == GROUP_APART)
			continue;
		foreach_int (host, DraftHostsHolding(draft, key))
			foreach_ptr (Mover, mover, list_length(movers) < SUSPECTS ? DraftResidents(draft, host) : NIL)
				if (list_length(movers) < SUSPECTS && MoverIsIn(mover, key))
					movers = list_append_unique_ptr(movers, mover);
	}
	foreach_ptr (Mover, mover, obstacles)
		if (list_length(movers) < 2 * SUSPECTS)
			movers = list_append_unique_ptr(movers, mover);
	return movers;
}

static void
SeekFewerMoves(Fitting *fitting, const List *obstacles)
{
	int64 instances = DraftInstances(fitting->draft);
	bool tries_all = instances <= (fitting->best ? SMALL_FLEET : FEW_MOVES_INSTANCES);
	FewMovesGoal *goal = &fitting->search;

	*goal = (FewMovesGoal){.is_reached = Fits,
	                       .gains_by_arrival = GainsByArrival,
	                       .is_within_reach = CouldFit,
	                       .may_suffice = TotalsMaySuffice,
	                       .arg = fitting,
	                       .most_moves = fitting->best ? list_length(fitting->best) - 1 : FEW_MOVES,
	                       .effort = tries_all ? FewMovesEffort(fitting->draft) : SHORT_EFFORT};
	if (instances > FEW_MOVES_INSTANCES && goal->most_moves > 0)
		goal->movers = LikeliestMovers(fitting, obstacles);
	if (SearchFewMoves(fitting->draft, goal))
		Consider(fitting);
}

List *
PlanFit(Draft *draft)
{
	Line *line = LineCreate(draft->view);
	Waiting *waiting = FindWaiting(line, draft->asked->job);
	Fitting fitting = {.draft = draft, .need = palloc(sizeof(double) * DRAFT_MAX_RESOURCES)};

	if (!waiting || (draft->asked->names_hosts && !draft->asked->hosts))
		return NIL;
	StepPose(line, waiting, &fitting.step);
	if (BudgetsShortOf(&fitting.step) || ProblemHasSolution(&fitting.step))
		return NIL;
	fitting.reason = psprintf("makes room for job \"%s\"", waiting->job->name);
	fitting.scratch = AllocSetContextCreate(CurrentMemoryContext, "schedpg fit", ALLOCSET_DEFAULT_SIZES);
	DraftMeasure(draft, RequestLeastNeed(fitting.step.asks->request), fitting.need);
	SurveyHosts(&fitting);
	if (FitsNowhere(&fitting))
		return NIL;
	fitting.is_too_full = FleetIsTooFull(&fitting);
	fitting.missing = CountMissing(&fitting);

	Reservation *reservation = ReservationOf(draft->view->fleet, waiting->job);
	Clearing clearing = {.draft = draft,
	                     .step = &fitting.step,
	                     .reserved = reservation ? ReservedHosts(draft->view->fleet, reservation) : NULL,
	                     .allowed = AllowedHosts(&fitting)};

	if (!fitting.is_too_full)
	{
		do
			ClearSites(&fitting, &clearing);
		while (!fitting.best && RelocationRenew(RelocationOf(draft)));
	}
	SeekFewerMoves(&fitting, clearing.obstacles);
	return fitting.best;
}
