/*
 * cycle_offers.c
 *	  Running Elektron's policies, and switching among them, over the jobs of a pass.
 */
#include "postgres.h"

#include <float.h>

#include "base/json.h"
#include "miscadmin.h"
#include "ops/cycle_pass.h"
#include "store/cycle.h"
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
	Extent room;
} KnownRoom;

typedef struct Offers
{
	Launcher launcher;
	Pass *pass;
	const Key *dimensions[RESOURCE_DIMENSIONS];
	KnownRoom *rooms; /* by host */
	MemoryContext decisions;
	List *decided; /* Likeness */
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
	return (double) ResourcesGet(request->resources, "watts") / AMOUNT_UNIT;
}

static int64
LeastNeed(const Request *request, const char *resource)
{
	Amount least = ResourcesGet(request->resources, resource);
	ListCell *cell;

	foreach (cell, request->overrides)
	{
		const Resources *replacements = ((Override *) lfirst(cell))->replacements;

		if (ResourcesFind(replacements, resource) >= 0)
			least = Min(least, ResourcesGet(replacements, resource));
	}
	return (int64) least;
}

static void
BoundHosts(const Fleet *fleet, const Request *request, Extent *need)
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

	foreach (cell, offers->pass->waiting)
	{
		const Resources *need = ((Waiting *) lfirst(cell))->request->resources;

		for (int i = 0; i < need->count && !names[DIMENSION_OTHER][0]; i++)
		{
			const char *name = ResourceName(need, i);

			if (strcmp(name, names[0]) != 0 && strcmp(name, names[1]) != 0 && strcmp(name, names[2]) != 0)
				names[DIMENSION_OTHER] = name;
		}
	}
	for (int i = 0; i < RESOURCE_DIMENSIONS; i++)
		offers->dimensions[i] = FleetKey(offers->pass->fleet, KEY_RESOURCE, names[i]);
}

static void
LineUp(Offers *offers)
{
	Pass *pass = offers->pass;
	QueueOrder *order = OrderJobs(pass, pass->waiting);
	OrderedJob *next;

	offers->queue = palloc(sizeof(Task *) * list_length(pass->waiting));
	while ((next = QueueOrderNext(order)))
	{
		Waiting *waiting = next->payload;

		CHECK_FOR_INTERRUPTS();
		waiting->task = (Task){.weight = WeightOf(waiting->request),
		                       .waiting = WaitingLeft(waiting),
		                       .in_window = WaitingLeft(waiting),
		                       .position = offers->queue_length,
		                       .job = waiting};
		for (int i = 0; i < RESOURCE_DIMENSIONS; i++)
			waiting->task.least_need.amounts[i] = LeastNeed(waiting->request, offers->dimensions[i]->name);
		BoundHosts(pass->fleet, waiting->request, &waiting->task.least_need);
		offers->queue[offers->queue_length++] = &waiting->task;
		QueueOrderDrop(order, next);
		waiting->ordered = NULL;
	}
}

static Extent
MeasureRoom(const Offers *offers, int host)
{
	const Fleet *fleet = offers->pass->fleet;
	int slot = fleet->by_name[host];
	Extent room = {{[DIMENSION_FIRST_HOST] = host, [DIMENSION_LAST_HOST] = -host}};

	for (int i = 0; i < RESOURCE_DIMENSIONS; i++)
		room.amounts[i] =
		    HostFree(fleet, slot, offers->dimensions[i],
		             (int64) ResourcesGet(fleet->hosts[slot].allocatable, offers->dimensions[i]->name));
	return room;
}

/* Every window goes over the hosts again, and few have changed. */
static bool
Room(Launcher *launcher, int host, Extent *room)
{
	const Offers *offers = (Offers *) launcher;
	const Fleet *fleet = offers->pass->fleet;
	int slot = fleet->by_name[host];
	KnownRoom *known = &offers->rooms[host];

	if (!known->measured || known->tally != fleet->usage->tallies[slot])
		*known = (KnownRoom){true, fleet->usage->tallies[slot], MeasureRoom(offers, host)};
	*room = known->room;
	return BitIsSet(fleet->enabled, slot) && BitIsSet(offers->pass->available, slot);
}

static bool
FitsSomewhere(Launcher *launcher, Task *task)
{
	Pass *pass = ((Offers *) launcher)->pass;

	return MayServe(pass, task->job) && StepFits(pass, task->job);
}

static Decision *
DecisionFor(Offers *offers, Waiting *waiting)
{
	Likeness *likeness = LikenessOf(offers->pass, waiting);
	MemoryContext caller = MemoryContextSwitchTo(offers->decisions);
	ListCell *cell;

	if (!likeness->decision)
	{
		if (MemoryContextMemAllocated(offers->decisions, false) > DECISIONS_MAX_BYTES)
		{
			foreach (cell, offers->decided)
				((Likeness *) lfirst(cell))->decision = NULL;
			offers->decided = NIL;
			MemoryContextReset(offers->decisions);
		}
		likeness->decision = DecisionCreate(offers->pass->fleet, waiting->request);
		offers->decided = lappend(offers->decided, likeness);
	}
	MemoryContextSwitchTo(caller);
	return likeness->decision;
}

static bool
Admits(Offers *offers, Waiting *waiting)
{
	Decision *decision = DecisionFor(offers, waiting);

	DecisionSync(decision);

	/* A plugin's answers are kept with the decision. */
	MemoryContext caller = MemoryContextSwitchTo(offers->decisions);
	bool admits = DecisionAdmits(decision, offers->pass->fleet->by_name[offers->host]);

	MemoryContextSwitchTo(caller);
	return admits;
}

/* Where no other host could do better, it takes the task out of the rounds. */
static bool
PlanOnOffer(Pass *pass, Waiting *waiting, Gang *step, void *arg)
{
	Offers *offers = arg;
	Fleet *fleet = pass->fleet;

	if (!Admits(offers, waiting))
		return false;
	if (StepMayFit(pass, waiting, step) && QuotaRoom(pass, waiting, step) > 0)
	{
		if (step->size == 1 && step->members[0].count == 1)
		{
			step->members[0].placements =
			    list_make1(PlanOn(waiting->likeness->decision, fleet->by_name[offers->host]));
			return true;
		}
		if (GangPlan(fleet, step,
		             (Steering){pass->available, fleet->by_name, fleet->count, offers->host,
		                        offers->launcher.spreads}))
			return true;
		StepFailed(pass, waiting, step);
	}
	waiting->task.waiting = 0;
	return false;
}

/* Most offers are declined, and unless a plugin has a say that needs no guard against errors. */
static bool
SurelyDeclines(Offers *offers, Waiting *waiting)
{
	const Likeness *likeness = waiting->likeness;

	return !BitIsSet(offers->pass->available, offers->pass->fleet->by_name[offers->host]) ||
	       (likeness && likeness->sweep == offers->pass->sweep && likeness->decision &&
	        !likeness->runs_plugins && !Admits(offers, waiting));
}

static int32
Launch(Launcher *launcher, Task *task, int host)
{
	Offers *offers = (Offers *) launcher;
	Pass *pass = offers->pass;
	Waiting *waiting = task->job;
	int32 before = WaitingPlaced(waiting);
	Acceptance acceptance = PLAN_AGAIN;

	offers->host = host;
	if (!WaitingIsOpen(waiting) || !MayServe(pass, waiting))
		task->waiting = 0;
	while (task->waiting > 0 && acceptance == PLAN_AGAIN && !SurelyDeclines(offers, waiting))
	{
		Gang step = NextStep(waiting);

		if (!TryPlanner(pass, waiting, &step, PlanOnOffer, offers))
			break;
		acceptance = Accept(pass, waiting, &step);
	}
	return WaitingPlaced(waiting) - before;
}

static Offers *
OffersCreate(Pass *pass)
{
	Offers *offers = palloc(sizeof(Offers));

	*offers = (Offers){{pass->fleet->count, false, Room, FitsSomewhere, Launch}, pass};
	offers->decisions =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg decisions", ALLOCSET_DEFAULT_SIZES);
	offers->rooms =
	    palloc_extended(sizeof(KnownRoom) * pass->fleet->count, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	ChooseDimensions(offers);
	LineUp(offers);
	return offers;
}

static void
RunWindows(Offers *offers)
{
	Pass *pass = offers->pass;
	Window *window = WindowCreate(offers->queue, offers->queue_length);
	Ring ring = RingRead(GetActiveSnapshot());

	RingCheck(&ring);
	if (pass->last_policy != POLICY_SCORE)
		ring.current = pass->last_policy;
	while (WindowOpen(window, pass->options.window_size, &offers->launcher))
	{
		CycleRecord *record = palloc(sizeof(CycleRecord));

		ring.current = pass->last_policy = RingChoose(&ring, pass->options.policy, window);
		*record = (CycleRecord){GetCurrentTimestamp(), 0, policy_names[ring.current], window->distribution,
		                        -pass->placed};
		PolicyRun(ring.current, &offers->launcher, window->tasks, window->count);
		WindowClose(window);
		record->ended_at = GetCurrentTimestamp();
		record->placed += pass->placed;
		record->pending = pass->pending;
		pass->windows = lappend(pass->windows, record);
	}
}

void
SweepByOffers(Pass *pass)
{
	Offers *offers = OffersCreate(pass);

	if (PolicySwitches(pass->options.policy))
		RunWindows(offers);
	else
		PolicyRun(pass->options.policy, &offers->launcher, offers->queue, offers->queue_length);
	MemoryContextDelete(offers->decisions);
	pfree(offers->rooms);
}

PolicyChoice
CycleNextPolicy(Policy criterion, int32 window_size)
{
	Pass *pass = PassCreate((CycleOptions){criterion}, CopyAcquire(GetActiveSnapshot()));
	Ring ring = RingRead(GetActiveSnapshot());

	PassAddJobs(pass, JobsPending(GetActiveSnapshot()));

	Offers *offers = OffersCreate(pass);
	Window *window = WindowCreate(offers->queue, offers->queue_length);

	WindowOpen(window, window_size, window_size == 0 ? &offers->launcher : NULL);
	CopyRelease(pass->fleet);
	return (PolicyChoice){RingChoose(&ring, criterion, window), window->distribution, window->instances};
}
