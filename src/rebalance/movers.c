/*
 * movers.c
 *	  The instances of a draft: reading them, and judging where each may go.
 */
#include "postgres.h"

#include "engine/fleet/documents.h"
#include "engine/kept.h"
#include "miscadmin.h"
#include "rebalance/draft.h"
#include "store/groups.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "utils/memutils.h"

/* What no move of another instance can change. */
#define ON_FIXED (ON_HOST | ON_SERVICE | ON_TIME)

static Mover *
MoverCreate(Draft *draft, Placement *placement, int home)
{
	Mover *mover = palloc(sizeof(Mover));

	CHECK_FOR_INTERRUPTS();
	*mover = (Mover){.placement = placement,
	                 .home = home,
	                 .at = home,
	                 .size = palloc(sizeof(double) * draft->resource_count),
	                 .groups = palloc(sizeof(Key *) * list_length(placement->groups))};
	DraftMeasure(draft, placement->resources, mover->size);
	if (!draft->newest || placement->id > draft->newest->id)
		draft->newest = placement;
	foreach_ptr (char, group, placement->groups)
		mover->groups[mover->group_count++] = FleetKey(draft->view->fleet, KEY_GROUP, group);

	/* Nothing can be copied off a host that is down. Its work is for evacuation to place anew. */
	if (!PlacementIsAtRest(placement) || !HostIsAlive(draft->view->fleet, draft->hosts[home].slot) ||
	    NameMapGet(draft->faulty_jobs, placement->job))
		mover->may_move = FLAG_FALSE;
	if (placement->state == PLACEMENT_ARRIVING)
		mover->placement = PlacementInState(placement, StateAtRest(placement));
	mover->lifted = PlacementLessKept(draft->view->fleet, mover->placement);
	return mover;
}

List *
DraftResidents(Draft *draft, int host)
{
	DraftHost *home = &draft->hosts[host];

	if (home->knows_residents)
		return home->residents;

	MemoryContext caller = MemoryContextSwitchTo(draft->context);
	List *placements = PlacementsOnHost(home->name, FleetSnapshot(draft->view->fleet));

	PlacementsSort(placements);
	foreach_ptr (Placement, placement, placements)
		if (placement->state != PLACEMENT_LEAVING)
			home->residents = lappend(home->residents, MoverCreate(draft, placement, host));
	home->knows_residents = true;
	MemoryContextSwitchTo(caller);
	return home->residents;
}

List *
DraftMoversOn(Draft *draft, int host)
{
	List *movers = list_copy(draft->hosts[host].arrivals);

	foreach_ptr (Mover, mover, DraftResidents(draft, host))
		if (mover->at == host)
			movers = lappend(movers, mover);
	return movers;
}

Job *
MoverJob(Draft *draft, Mover *mover)
{
	if (mover->job)
		return mover->job;

	MemoryContext caller = MemoryContextSwitchTo(draft->context);
	const char *name = mover->placement->job;
	ByteMapEntry *entry = NameMapEnter(draft->jobs, name);

	if (!entry->value)
		entry->value = JobRequire(JobRead(name, FleetSnapshot(draft->view->fleet)), name);
	MemoryContextSwitchTo(caller);
	return mover->job = entry->value;
}

const Request *
MoverRequest(Draft *draft, Mover *mover)
{
	if (mover->request)
		return mover->request;

	MemoryContext caller = MemoryContextSwitchTo(draft->context);

	mover->request = ViewResolve(draft->view, MoveRequest(MoverJob(draft, mover), mover->placement, NULL));
	MemoryContextSwitchTo(caller);
	return mover->request;
}

bool
MoverHasSoftGroup(Draft *draft, Mover *mover)
{
	foreach_ptr (PlacementGroup, group, MoverRequest(draft, mover)->groups)
		if (!group->strict)
			return true;
	return false;
}

double
MoverShare(const Draft *draft, const Mover *mover)
{
	double share = 0;

	for (int i = 0; i < draft->resource_count; i++)
		share += mover->size[i] / Max(draft->hosts[mover->home].capacity[i], Max(mover->size[i], 1));
	return share;
}

/* As everywhere, a condition that cannot be evaluated does not hold. */
static bool
OptionHolds(Draft *draft, const Rule *rule, OptionRecord *record, Mover *mover, int slot)
{
	RuleSubject subject = {.fleet = draft->view->fleet,
	                       .slot = slot,
	                       .request = mover ? MoverRequest(draft, mover) : NULL,
	                       .source = !mover || slot == NO_SLOT ? NULL : &draft->hosts[mover->home].slot};
	char *fault = NULL;
	ConditionOutcome outcome = RuleEvaluateOn(rule, &subject, record->fault ? NULL : &fault);

	if (outcome == CONDITION_ERROR && !record->fault)
		record->fault = MemoryContextStrdup(draft->context, fault);
	record->has_held |= outcome == CONDITION_TRUE;
	return outcome == CONDITION_TRUE;
}

bool
MoverMayMove(Draft *draft, Mover *mover)
{
	const Rule *movable = draft->asked->movable;

	if (mover->may_move == FLAG_DEFAULT)
		mover->may_move =
		    !movable || OptionHolds(draft, movable, &draft->movable, mover, NO_SLOT) ? FLAG_TRUE : FLAG_FALSE;
	return mover->may_move == FLAG_TRUE;
}

bool
DestinationAllows(Draft *draft, Mover *mover, int host)
{
	const Rule *destination = draft->asked->destination;

	return !destination ||
	       OptionHolds(draft, destination, &draft->destination, mover, draft->hosts[host].slot);
}

void
DraftBarHosts(Draft *draft)
{
	const Rule *destination = draft->asked->destination;

	if (!destination || destination->reads_usage || OptionReads(destination, CONDITION_SERVER) ||
	    OptionReads(destination, CONDITION_SOURCE))
		return;
	for (int host = 0; host < draft->host_count; host++)
	{
		CHECK_FOR_INTERRUPTS();
		draft->hosts[host].is_barred = !DestinationAllows(draft, NULL, host);
	}
}

void
DraftEndJudging(Draft *draft)
{
	if (!draft->judged)
		return;
	FleetUndo(draft->view->fleet, draft->judged_mark);
	MemoryContextReset(draft->decision_context);
	DerivedTrimBetweenSteps(draft->view->fleet);
	draft->judged = NULL;
	*draft->view->in_hand = NULL;
}

Decision *
MoverDecision(Draft *draft, Mover *mover)
{
	if (draft->judged == mover)
		return draft->decision;

	Fleet *fleet = DraftFleet(draft);
	const Request *request = MoverRequest(draft, mover);
	MemoryContext caller = MemoryContextSwitchTo(draft->decision_context);

	CHECK_FOR_INTERRUPTS();
	draft->judged = mover;
	draft->judged_mark = FleetMark(fleet);
	*draft->view->in_hand = request->job;
	if (mover->at != mover->home)
	{
		TryMover(draft, mover, -1);
		PlacementTry(fleet, mover->placement, 1);
	}

	/* A priority may choose among the devices. */
	draft->decision = (mover->placement->devices ? DecisionCreate : DecisionCreateUnranked)(fleet, request);
	MemoryContextSwitchTo(caller);
	return draft->decision;
}

static bool
IsOpenTo(const Draft *draft, const Mover *mover, int host)
{
	return host != mover->home && !draft->hosts[host].is_closed && !draft->hosts[host].is_barred &&
	       (!mover->within || BitIsSet(mover->within, draft->hosts[host].slot));
}

static bool
QuotaAffords(Draft *draft, Mover *mover, int slot)
{
	return BudgetsAfford(MoveBudgets(draft->view, mover->job),
	                     (Charge){.each = DecisionDemand(draft->decision, slot)->resources,
	                              .credit = mover->placement->resources,
	                              .instances = 1});
}

static bool
Passes(Draft *draft, Mover *mover, int host, int depends)
{
	if (!IsOpenTo(draft, mover, host))
		return false;

	Decision *decision = MoverDecision(draft, mover);
	const Rule *destination = draft->asked->destination;
	int slot = draft->hosts[host].slot;
	MemoryContext caller = MemoryContextSwitchTo(draft->decision_context);
	bool passes = !DecisionRefuserWithin(decision, depends, slot, &(Verdict){0}) &&
	              ((depends == ON_FIXED && destination && destination->reads_usage) ||
	               DestinationAllows(draft, mover, host)) &&
	              QuotaAffords(draft, mover, slot) &&
	              (depends == ON_FIXED || mover->must_leave || !MoveWorsensSoftGroup(decision, slot));

	MemoryContextSwitchTo(caller);
	return passes;
}

bool
DraftAdmits(Draft *draft, Mover *mover, int host)
{
	return Passes(draft, mover, host, ON_ANYTHING);
}

bool
DraftAllows(Draft *draft, Mover *mover, int host)
{
	return Passes(draft, mover, host, ON_FIXED);
}

int
DraftFirstAllowed(Draft *draft, Mover *mover)
{
	for (int host = 0; host < draft->host_count; host++)
	{
		CHECK_FOR_INTERRUPTS();
		if (DraftAllows(draft, mover, host))
			return host;
	}
	return NOWHERE;
}
