/*
 * offers.c
 *	  Running Elektron's policies, and switching among them, over the jobs of a pass.
 */
#include "postgres.h"

#include <float.h>

#include "base/json.h"
#include "cycle/allocate.h"
#include "engine/rules/assignment.h"
#include "miscadmin.h"
#include "planner/gather.h"
#include "store/cycle.h"
#include "strategy/switching.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* A decision that runs plugins keeps an answer for every host. */
#define DECISIONS_MAX_BYTES ((Size) 64 * 1024 * 1024)

typedef struct KnownRoom
{
	bool measured;
	const Tally *tally; /* a pass replaces a host's tally to place on it, and frees none that it has kept */
	ResourceVector room;
} KnownRoom;

typedef struct Offers
{
	Launcher launcher;
	Line *line;
	Pass *pass; /* NULL where nothing is to be placed */
	List *waiting;
	const Key *dimensions[RESOURCE_DIMENSIONS];
	KnownRoom *rooms; /* by host */
	MemoryContext decisions;
	List *decided; /* JobClass */
	Task **queue;
	int queue_length;
	int host; /* on offer */
} Offers;

static double
WeightOf(const Request *request)
{
	JsonbValue watts;

	if (JsonGet(request->attributes, "watts", &watts) && watts.type == jbvNumeric)
	{
		double weight = DatumGetFloat8(
		    DirectFunctionCall1(numeric_float8_no_overflow, NumericGetDatum(watts.val.numeric)));

		return Max(Min(weight, DBL_MAX), -DBL_MAX);
	}
	return (double) ResourcesGet(RequestTotal(request), "watts") / AMOUNT_UNIT;
}

static void
BoundHosts(const Fleet *fleet, const Request *request, ResourceVector *need)
{
	int first = request->only_named_hosts ? fleet->count : 0;
	int last = request->only_named_hosts ? 0 : fleet->count;
	ListCell *cell;

	foreach (cell, request->hosts)
	{
		int slot = FleetFind(fleet, lfirst(cell));

		if (slot == NO_SLOT)
			continue;
		first = Min(first, fleet->ranks[slot]);
		last = Max(last, fleet->ranks[slot]);
	}
	need->amounts[DIMENSION_FIRST_HOST] = first;
	need->amounts[DIMENSION_LAST_HOST] = -last;
}

/* The spare dimension goes to the first other resource that a job needs. */
static void
ChooseDimensions(Offers *offers)
{
	const char *names[RESOURCE_DIMENSIONS] = {"cpu", "memory", "watts", ""};
	ListCell *cell;

	foreach (cell, offers->waiting)
	{
		const Resources *need = JobTotal(((Waiting *) lfirst(cell))->job);

		for (int i = 0; i < need->count && !names[DIMENSION_OTHER][0]; i++)
		{
			const char *name = ResourceName(need, i);

			if (strcmp(name, names[0]) != 0 && strcmp(name, names[1]) != 0 && strcmp(name, names[2]) != 0)
				names[DIMENSION_OTHER] = name;
		}
	}
	for (int i = 0; i < RESOURCE_DIMENSIONS; i++)
		offers->dimensions[i] = FleetKey(offers->line->view->fleet, KEY_RESOURCE, names[i]);
}

/* The policies have orders of their own, so they need the whole line at once. */
static void
LineUp(Offers *offers)
{
	for (Waiting *waiting; (waiting = LineNext(offers->line)); LineDrop(offers->line, waiting))
		if (WaitingIsOpen(waiting))
			offers->waiting = lappend(offers->waiting, waiting);
	ChooseDimensions(offers);
	offers->queue = palloc(sizeof(Task *) * list_length(offers->waiting));
	foreach_ptr (Waiting, waiting, offers->waiting)
	{
		Request *request = JobRequest(waiting->job);
		const Resources *least = RequestLeastNeed(request);

		CHECK_FOR_INTERRUPTS();
		waiting->task = (Task){.weight = WeightOf(request),
		                       .waiting = WaitingLeft(waiting),
		                       .in_window = WaitingLeft(waiting),
		                       .position = offers->queue_length,
		                       .job = waiting};
		for (int i = 0; i < RESOURCE_DIMENSIONS; i++)
			if (!PoolsOfResource(offers->line->view->fleet, offers->dimensions[i]->name))
				waiting->task.least_need.amounts[i] =
				    (int64) ResourcesGet(least, offers->dimensions[i]->name);
		BoundHosts(offers->line->view->fleet, request, &waiting->task.least_need);
		offers->queue[offers->queue_length++] = &waiting->task;
		pfree(request);
	}
}

static ResourceVector
MeasureRoom(const Offers *offers, int host)
{
	const Fleet *fleet = offers->line->view->fleet;
	int slot = fleet->by_name[host];
	ResourceVector room = {{[DIMENSION_FIRST_HOST] = host, [DIMENSION_LAST_HOST] = -host}};

	for (int i = 0; i < RESOURCE_DIMENSIONS; i++)
		room.amounts[i] =
		    HostFree(fleet, slot, offers->dimensions[i],
		             (int64) ResourcesGet(fleet->hosts[slot].allocatable, offers->dimensions[i]->name));
	return room;
}

/* Every window goes over the hosts again, and few have changed. */
static bool
Room(Launcher *launcher, int host, ResourceVector *room)
{
	const Offers *offers = (Offers *) launcher;
	const Fleet *fleet = offers->line->view->fleet;
	int slot = fleet->by_name[host];
	KnownRoom *known = &offers->rooms[host];

	if (!known->measured || known->tally != fleet->usage->tallies[slot])
		*known = (KnownRoom){true, fleet->usage->tallies[slot], MeasureRoom(offers, host)};
	*room = known->room;
	return BitIsSet(fleet->enabled, slot) &&
	       (!offers->line->available || BitIsSet(offers->line->available, slot));
}

static bool
FitsSomewhere(Launcher *launcher, Task *task)
{
	Offers *offers = (Offers *) launcher;

	return (!offers->pass || PassMayServe(offers->pass, task->job)) && StepFits(offers->line, task->job);
}

static bool
HasDecision(const Offers *offers, const JobClass *class)
{
	return class->decision && class->decided_at == offers->line->view->fleet->trims;
}

static Decision *
DecisionFor(Offers *offers, const Waiting *waiting)
{
	JobClass *class = waiting->class;

	if (HasDecision(offers, class))
		return class->decision;
	if (MemoryContextMemAllocated(offers->decisions, false) > DECISIONS_MAX_BYTES)
	{
		foreach_ptr (JobClass, decided, offers->decided)
			decided->decision = NULL;
		offers->decided = NIL;
		MemoryContextReset(offers->decisions);
	}

	MemoryContext caller = MemoryContextSwitchTo(offers->decisions);

	class->decision = DecisionCreate(offers->line->view->fleet, waiting->request);
	class->decided_at = offers->line->view->fleet->trims;
	offers->decided = lappend(offers->decided, class);
	MemoryContextSwitchTo(caller);
	return class->decision;
}

static bool
Admits(Offers *offers, const Waiting *waiting)
{
	Decision *decision = DecisionFor(offers, waiting);

	DecisionSync(decision);
	return DecisionAdmits(decision, decision->fleet->by_name[offers->host]);
}

/* One instance goes to the host on offer or nowhere. Several begin there, and go on through the hosts. */
static bool
PlanOnOffer(Line *line, Waiting *waiting, Problem *step, void *arg)
{
	Offers *offers = arg;
	Ask *ask = step->asks;

	if (!Admits(offers, waiting))
		return false;

	/* A job that is to stay together has to see all its instances to choose its domains. */
	bool gathers = RequestGathersBy(ask->request) != NULL;

	if (gathers && step->count == 1)
		ask->most = WaitingLeft(waiting);
	if (step->count > 1 || ask->least > 1 || gathers)
	{
		step->order =
		    (HostOrder){step->fleet->by_name, step->fleet->count, offers->host, offers->launcher.spreads};
		return StepPlace(line, waiting, step);
	}

	Decision *decision = waiting->class->decision;
	int slot = step->fleet->by_name[offers->host];

	if (BudgetsAfford(ask->budgets,
	                  ChargeLessKept(ask->request->kept, DecisionDemand(decision, slot)->resources, 1,
	                                 ask->starts_job)))
	{
		Placement *placement = PlacementCreate(decision, slot, AssignmentChoose(decision, slot));

		placement->job = waiting->job->name;
		if (ProblemAffordsPlacement(step, ask, placement))
		{
			ask->placements = list_make1(placement);
			return true;
		}
	}

	/* This closes the job unless an override, or what it keeps, makes some other host cheaper. */
	StepSolve(line, waiting, step);
	return false;
}

/* Most offers are declined, and unless a plugin has a say that needs no guard against errors. */
static bool
SurelyDeclines(Offers *offers, const Waiting *waiting)
{
	const JobClass *class = waiting->class;

	return !BitIsSet(offers->line->available, offers->line->view->fleet->by_name[offers->host]) ||
	       (class && HasDecision(offers, class) && !class->runs_plugins && !Admits(offers, waiting));
}

static int32
Launch(Launcher *launcher, Task *task, int host)
{
	Offers *offers = (Offers *) launcher;
	Waiting *waiting = task->job;
	int32 before = waiting->gained;
	Acceptance acceptance = STEP_LOST_HOSTS;
	Problem step;

	offers->host = host;
	PassEndIfDue(offers->pass, waiting);
	while (acceptance == STEP_LOST_HOSTS && WaitingIsOpen(waiting) && !PassIsOver(offers->pass) &&
	       PassMayServe(offers->pass, waiting) && !SurelyDeclines(offers, waiting) &&
	       StepTry(offers->line, waiting, &step, PlanOnOffer, offers))
		acceptance = PassAccept(offers->pass, waiting, &step);
	if (!WaitingIsOpen(waiting) || PassIsOver(offers->pass) || !PassMayServe(offers->pass, waiting))
		task->waiting = 0;
	return waiting->gained - before;
}

static Offers *
OffersCreate(Line *line, Pass *pass)
{
	Offers *offers = palloc(sizeof(Offers));
	int count = line->view->fleet->count;

	*offers = (Offers){
	    .launcher = {.host_count = count, .room = Room, .fits_somewhere = FitsSomewhere, .launch = Launch},
	    .line = line,
	    .pass = pass,
	    .rooms = palloc_extended(sizeof(KnownRoom) * count, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO),
	    .decisions =
	        AllocSetContextCreate(CurrentMemoryContext, "schedpg decisions", ALLOCSET_DEFAULT_SIZES)};
	LineUp(offers);
	return offers;
}

static void
RunWindows(Offers *offers)
{
	Pass *pass = offers->pass;
	Line *line = offers->line;
	const CycleOptions *options = &pass->batch->cycle->options;
	Window *window = WindowCreate(offers->queue, offers->queue_length);
	Ring ring = RingRead(FleetSnapshot(line->view->fleet));

	RingCheck(&ring);
	while (!PassIsOver(pass) && WindowOpen(window, options->window_size, &offers->launcher))
	{
		CycleRecord *record = MemoryContextAlloc(pass->findings, sizeof(CycleRecord));

		ring.current = pass->batch->plan->policy = RingChoose(&ring, options->policy, window);
		*record = (CycleRecord){.started_at = ClockNow(),
		                        .policy = policy_names[ring.current],
		                        .distribution = window->distribution,
		                        .placed = -line->placed};
		PolicyRun(ring.current, &offers->launcher, window->tasks, window->count);
		WindowClose(window);
		record->ended_at = ClockNow();
		record->placed += line->placed;
		record->pending = line->backlog->instances - line->placed;
		pass->windows = lappend(pass->windows, record);
	}
}

void
OfferHosts(Pass *pass)
{
	Offers *offers = OffersCreate(pass->line, pass);
	Policy policy = pass->batch->cycle->options.policy;

	if (PolicySwitches(policy))
		RunWindows(offers);
	else
		PolicyRun(policy, &offers->launcher, offers->queue, offers->queue_length);

	/* A job that every host has declined is parked only once that is known to be for good. */
	foreach_ptr (Waiting, waiting, PassIsOver(pass) || pass->is_cut_short ? NIL : offers->waiting)
		if (StepFits(pass->line, waiting))
		{
			waiting->entry->is_parked = false;
			BacklogTouch(waiting->entry);
			pass->left_what_fits = true;
		}
	MemoryContextDelete(offers->decisions);
}

PolicyChoice
CycleNextPolicy(Policy criterion, int32 window_size, Snapshot snapshot)
{
	View *view = ViewOpen(CopyAcquire(snapshot));
	Line *line = LineCreate(view);
	Ring ring = RingRead(snapshot);

	line->sieve.takes_parked = line->ignores_quotas = true;
	LineStart(line, NULL);

	Offers *offers = OffersCreate(line, NULL);
	Window *window = WindowCreate(offers->queue, offers->queue_length);

	WindowOpen(window, window_size, window_size == 0 ? &offers->launcher : NULL);
	ViewClose(view);
	return (PolicyChoice){RingChoose(&ring, criterion, window), window->distribution, window->instances};
}
