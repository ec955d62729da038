/*
 * step.c
 *	  A waiting job's next step: whether it fits, and why not.
 *
 * A long line has few classes of job, so what is found out for one job is kept for its class.
 */
#include "postgres.h"

#include "base/errors.h"
#include "cycle/blame.h"
#include "cycle/line.h"
#include "engine/equivalence.h"
#include "engine/rules/registry.h"
#include "planner/gather.h"
#include "store/placements.h"
#include "store/reservations.h"
#include "utils/memutils.h"

typedef struct StepCall
{
	Line *line;
	Waiting *waiting;
	Problem *step;
	StepPlanner planner;
	void *arg;
	bool result;
} StepCall;

static bool
IsDisplaced(const Waiting *waiting)
{
	return JobRunning(waiting->job) > 0 && WaitingShortfall(waiting) > 0;
}

List *
StepStaying(Line *line, const Waiting *waiting)
{
	return IsDisplaced(waiting) ? PlacementsOfJob(waiting->job->name, 0, FleetSnapshot(line->view->fleet))
	                            : NIL;
}

/* Finds the job's request and its class, which may raise. */
static void
Classify(Line *line, Waiting *waiting)
{
	if (waiting->class)
		return;

	Fleet *fleet = line->view->fleet;
	MemoryContext caller = MemoryContextSwitchTo(line->context);
	StringInfoData key;

	waiting->request = ViewResolveAt(line->view, JobRequest(waiting->job), waiting->precedes);
	MemoryContextSwitchTo(line->scratch);
	initStringInfo(&key);

	int depends = EquivalenceKey(&key, fleet, waiting->request);
	bool runs_plugins = RequestRunsPlugins(fleet, waiting->request);

	KeyAddText(&key, IsDisplaced(waiting) ? waiting->job->name : NULL);

	ByteMapEntry *entry = ByteMapEnter(line->classes, key.data, key.len);

	if (!entry->value)
	{
		entry->value = MemoryContextAlloc(line->context, sizeof(JobClass));
		*(JobClass *) entry->value = (JobClass){.depends = depends, .runs_plugins = runs_plugins};
	}
	waiting->class = entry->value;
	MemoryContextSwitchTo(caller);
}

static int32
StepCount(const Waiting *waiting)
{
	return Max(WaitingShortfall(waiting), 1);
}

void
StepPose(Line *line, Waiting *waiting, Problem *step)
{
	const List *members = waiting->gang ? waiting->gang->members : list_make1(waiting);

	*step = ViewProblem(line->view, palloc(sizeof(Ask) * list_length(members)), 0);
	step->allowed = line->available;
	foreach_ptr (Waiting, member, members)
	{
		Ask *ask = &step->asks[step->count++];

		WaitingSetPlace(member, waiting->precedes);
		Classify(line, member);
		*ask = ViewAsk(line->view, member->job, member->request, WaitingPlaced(member), StepCount(member),
		               StepCount(member));
		ask->owner = member;
	}
	ProblemSort(step);
}

static bool
CallPlanner(void *arg)
{
	StepCall *call = arg;

	StepPose(call->line, call->waiting, call->step);
	call->result = call->planner(call->line, call->waiting, call->step, call->arg);
	return true;
}

static void
SetParked(Waiting *waiting, bool is_parked)
{
	foreach_ptr (Waiting, member, waiting->gang ? waiting->gang->members : list_make1(waiting))
	{
		member->entry->is_parked = is_parked;
		BacklogTouch(member->entry);
	}
}

bool
StepTry(Line *line, Waiting *waiting, Problem *step, StepPlanner planner, void *arg)
{
	StepCall call = {.line = line, .waiting = waiting, .step = step, .planner = planner, .arg = arg};
	int mark = FleetMark(line->view->fleet);

	MemoryContextReset(line->scratch);
	DerivedTrimBetweenSteps(line->view->fleet);
	*step = ViewProblem(line->view, NULL, 0);

	MemoryContext caller = MemoryContextSwitchTo(line->scratch);
	const char *error = ErrorOfJob(waiting->job, CULPRIT_PROVIDER, CallPlanner, &call);

	ProblemAbandon(step, mark);
	if (error)
	{
		LineClose(line, waiting, error[0] ? error : NULL);
		waiting->is_locked_out = !error[0];
		SetParked(waiting, false);
	}
	MemoryContextSwitchTo(caller);
	return call.result;
}

/* Whether the step will go on failing until a host comes free. */
static bool
IsParkable(const Problem *step)
{
	if (IsMonotone(step->depends) && !step->met_quota)
		return true;
	for (int i = 0; i < step->count; i++)
		if (RequestFitsNoHost(step->fleet, step->asks[i].request))
			return true;
	return false;
}

static void
Fail(Line *line, Waiting *waiting, bool is_parkable)
{
	LineClose(line, waiting, NULL);
	SetParked(waiting, is_parkable);
}

/* While a line lasts the hosts only fill, so what has failed would fail again. */
static bool
ClassHasFailed(const Waiting *waiting)
{
	return !waiting->gang && waiting->class->too_many > 0 && StepCount(waiting) >= waiting->class->too_many;
}

/*
 * A job takes the room that it was promised, and all of it in one step, since its start ends the promise. So
 * it waits for the last of its victims, until their grace is over.
 */
static bool
SolveAsPromised(Waiting *waiting, Problem *step, Reservation *promise)
{
	const uint64 *promised = ReservedHosts(step->fleet, promise);
	uint64 *hosts = palloc(sizeof(uint64) * FleetBlocks(step->fleet));
	Problem there = ProblemCopy(step);

	for (int block = 0; block < FleetBlocks(step->fleet); block++)
		hosts[block] = promised[block] & (step->allowed ? step->allowed[block] : PG_UINT64_MAX);
	there.allowed = hosts;
	if (step->count == 1)
		there.asks->least = there.asks->most =
		    Min(ReservedInstances(promise, waiting->job), WaitingLeft(waiting));
	if (ProblemSolve(&there))
	{
		*step = there;
		return true;
	}
	if (promise->starts_at > step->fleet->now)
		step->asks->least = there.asks->least;
	step->asks->most = Max(step->asks->most, there.asks->most);
	return false;
}

bool
StepSolve(Line *line, Waiting *waiting, Problem *step)
{
	JobClass *class = waiting->class;
	Reservation *promise = PromiseFind(step->fleet, waiting->job->name, waiting->job->gang);

	if (promise && waiting->gained == 0)
	{
		if (SolveAsPromised(waiting, step, promise) || ProblemSolve(step))
			return true;
		Fail(line, waiting, false);
		return false;
	}
	if (ClassHasFailed(waiting))
	{
		Fail(line, waiting, class->is_parkable);
		return false;
	}
	if (ProblemSolve(step))
		return true;

	bool is_parkable = IsParkable(step);

	/* A quota is not the class's, and a balance may take more instances where it would not take fewer. */
	if (!waiting->gang && !step->met_quota && (StepCount(waiting) == 1 || !(step->depends & ON_PEERS)))
	{
		class->too_many = StepCount(waiting);
		class->is_parkable = is_parkable;
	}
	Fail(line, waiting, is_parkable);
	return false;
}

bool
StepPlace(Line *line, Waiting *waiting, Problem *step)
{
	if (!StepSolve(line, waiting, step))
		return false;
	for (Ask *ask = step->asks; ask < step->asks + step->count; ask++)
	{
		Waiting *member = ask->owner;

		ask->to_follow = WaitingLeft(member) - ask->most;
		ask->domains = member->domains;
	}
	ProblemGather(step);
	for (Ask *ask = step->asks; ask < step->asks + step->count; ask++)
	{
		Waiting *member = ask->owner;
		Size size = sizeof(uint64) * FleetBlocks(step->fleet);

		if (ask->domains != member->domains)
			member->domains = memcpy(MemoryContextAlloc(line->context, size), ask->domains, size);
	}
	return true;
}

bool
StepSurelyFails(Line *line, Waiting *waiting)
{
	const Request *request = &waiting->job->request;
	bool may_raise = request->condition || request->group_names || request->own_groups ||
	                 (request->provider && !BuiltinProviderFind(request->provider));

	if (waiting->gang || (!waiting->class && may_raise) ||
	    PromiseFind(line->view->fleet, waiting->job->name, NULL))
		return false;
	MemoryContextReset(line->scratch);

	MemoryContext caller = MemoryContextSwitchTo(line->scratch);

	Classify(line, waiting);
	if (ClassHasFailed(waiting))
		Fail(line, waiting, waiting->class->is_parkable);
	MemoryContextSwitchTo(caller);
	return waiting->is_closed;
}

static bool
Solves(Line *line, Waiting *waiting, Problem *step, void *arg)
{
	return StepSolve(line, waiting, step);
}

bool
StepFits(Line *line, Waiting *waiting)
{
	Gang *gang = waiting->gang;

	if (!WaitingIsOpen(waiting))
		return false;

	/* One plan answers for every member of a gang. */
	if (gang && gang->fitted_beside == line->placed)
		return true;
	if (StepSurelyFails(line, waiting) || !StepTry(line, waiting, &(Problem){0}, Solves, NULL))
		return false;
	if (gang)
		gang->fitted_beside = line->placed;
	return true;
}

/*
 * The refusal of the step, with a code of 0 if it fits. Hosts that are only busy count as if they were not.
 */
static Refusal
RefusalOfStep(Line *line, Waiting *waiting, Problem *step)
{
	JobClass *class = waiting->class;
	const Ask *ask = step->asks;
	Charge least = AskLeastCharge(ask);

	/* The class speaks for a job whose quota plays no part. */
	bool is_typical = step->count == 1 &&
	                  !(ask->budgets && (ask->request->overrides || ask->request->kept)) &&
	                  BudgetsAfford(ask->budgets, least);
	Refusal refusal = {0};

	step->allowed = NULL;
	if (is_typical && class->explained == ask->least)
	{
		refusal = class->refusal;
		refusal.job = waiting->job->name;
		return refusal;
	}
	if (!ProblemSolve(step))
		refusal = ProblemRefusal(step, StepStaying(line, waiting));
	if (is_typical)
	{
		MemoryContext caller = MemoryContextSwitchTo(line->context);

		refusal.hint = NULL;
		class->refusal = RefusalCopy(&refusal);
		class->explained = ask->least;
		MemoryContextSwitchTo(caller);
	}
	return refusal;
}

bool
StepIsHopeless(Line *line, Waiting *waiting, Problem *step, void *arg)
{
	Problem relaxed = ProblemRelaxed(step, FleetEmptied(step->fleet, false));

	foreach_ptr (Placement, placement, StepStaying(line, waiting))
		PlacementTry(relaxed.fleet, placement, 1);

	bool is_hopeless = !ProblemHasSolution(&relaxed);

	FleetUndo(relaxed.fleet, 0);
	for (int i = 0; is_hopeless && i < step->count; i++)
	{
		PendingJob *entry = ((Waiting *) step->asks[i].owner)->entry;

		entry->hopeless_in = InventoryEpoch(step->fleet);
		BacklogTouch(entry);
	}
	return is_hopeless;
}

static bool
Explains(Line *line, Waiting *waiting, Problem *step, void *arg)
{
	Refusal refusal = RefusalOfStep(line, waiting, step);
	bool is_hopeless =
	    refusal.code && refusal.code != ERRCODE_SCHED_OVER_QUOTA && refusal.cure != CURE_FREE_ROOM;

	/* A job whose minimum fits still waits for all the room that it has been promised. */
	const Reservation *promise = PromiseFind(step->fleet, waiting->job->name, waiting->job->gang);

	if (refusal.code || (promise && promise->starts_at > step->fleet->now))
		LineClose(line, waiting, ReasonUnderPreemption(line, waiting, step, &refusal));
	for (int i = 0; i < step->count; i++)
	{
		Waiting *member = step->asks[i].owner;

		member->is_explained = true;
		member->blocked_by = refusal.predicate ? MemoryContextStrdup(line->context, refusal.predicate) : NULL;
		member->entry->hopeless_in = is_hopeless ? InventoryEpoch(step->fleet) : 0;
		BacklogTouch(member->entry);
	}
	return true;
}

void
StepExplain(Line *line, Waiting *waiting)
{
	if (!waiting->reason && !waiting->is_explained && WaitingLeft(waiting) > 0)
		StepTry(line, waiting, &(Problem){0}, Explains, NULL);
}
