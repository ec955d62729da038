/*
 * drain_plan.c
 *	  Planning a drain: the host's instances are one problem, in which higher priorities come first.
 *
 * Each instance, or each convoy, first takes the best hosts that are left. If that strands some, the search
 * goes over all of them together.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/equivalence.h"
#include "lifecycle/drain.h"
#include "miscadmin.h"
#include "planner/gather.h"
#include "store/groups.h"
#include "store/placements.h"

/* An instance that is to get another host. */
typedef struct Evacuee
{
	Job *job;
	List *ends; /* its placements */
	bool is_escort;
	bool is_homeless; /* its only placement is on a lost host */
	int unit;         /* the same for those that may have to move together */
	Drained *result;
	const Convoy *convoy; /* one that it is in, if any */
} Evacuee;

typedef struct Evacuation
{
	Draining *draining;
	View *view;
	SchedPlan *plan;
	List *evacuees;
	ByteMap *by_id; /* of their first placement */
	Problem problem;
	List *stuck_groups; /* "together" groups that would need escorts to move */
	ByteMap *stranded;  /* the classes that have found no host since the last placement, or NULL */
} Evacuation;

static Drained *
AddResult(Draining *draining, const Placement *placement)
{
	Drained *result = palloc(sizeof(Drained));

	*result = (Drained){.job = placement->job, .instance = placement->instance};
	draining->results = lappend(draining->results, result);
	return result;
}

static Evacuee *
AddEvacuee(Evacuation *evacuation, Job *job, List *ends, Drained *result)
{
	Evacuee *evacuee = palloc(sizeof(Evacuee));

	*evacuee = (Evacuee){.job = job,
	                     .ends = ends,
	                     .is_escort = !result,
	                     .unit = list_length(evacuation->evacuees),
	                     .result = result};
	evacuee->is_homeless = result && evacuation->draining->lost && list_length(ends) == 1;
	evacuation->evacuees = lappend(evacuation->evacuees, evacuee);
	ByteMapEnter(evacuation->by_id, &((Placement *) linitial(ends))->id, sizeof(int64))->value = evacuee;
	return evacuee;
}

/* The evacuee whose first placement that is, or NULL. */
static Evacuee *
EvacueeAt(const Evacuation *evacuation, const Placement *placement)
{
	return ByteMapGet(evacuation->by_id, &placement->id, sizeof(int64));
}

/* What becomes of an instance that gets no other host. Either text may be NULL. */
static void
PlanStranded(Evacuation *evacuation, Job *job, const List *ends, const char *reason, const char *blocked_by)
{
	if (!evacuation->draining->lost)
		return;
	if (list_length(ends) > 1)
	{
		PlanSettle(evacuation->plan, job, ends, PLACEMENT_LEAVING);
		return;
	}

	Job *stranded = &PlanRelease(evacuation->plan, job, ends, OUTCOME_LOST, NULL)->job;

	if (reason && JobRestarts(job))
	{
		stranded->reason = reason;
		stranded->blocked_by = blocked_by;
	}
}

/* Why a drain leaves alone an instance whose host is not lost, or NULL. */
static const char *
ReasonToLeave(const Placement *here, const Placement *last)
{
	/* The work may be on its way, and only whoever moves it knows. */
	if (here->state == PLACEMENT_LEAVING)
		return psprintf("is already moving to host \"%s\"", last->host);
	if (here->state == PLACEMENT_ARRIVING)
		return psprintf("is arriving from host \"%s\"; confirm or revert that move, and drain again",
		                here->from);
	if (here->convoy != 0)
		return "has arrived ahead of its group; confirm or revert the group's move, and drain again";
	return here->state == PLACEMENT_STOPPING ? "is stopping" : NULL;
}

/* Deals with a placement on the host at once, or makes its instance an evacuee. */
static void
TakeResident(Evacuation *evacuation, Placement *here)
{
	Draining *draining = evacuation->draining;
	Job *job = NameMapGet(draining->jobs, here->job);
	const Fault *fault = NameMapGet(draining->faults, here->job);
	bool is_moving = here->state == PLACEMENT_LEAVING || here->state == PLACEMENT_ARRIVING;
	List *ends = is_moving
	                 ? PlacementsOfJob(here->job, here->instance, FleetSnapshot(evacuation->view->fleet))
	                 : list_make1(here);
	const Placement *last = llast(ends);
	Drained *result = AddResult(draining, here);

	result->reason = fault ? fault->message : NULL;
	result->is_stuck = !job && !(fault && fault->is_exempt);
	if (!job)
		return;
	if (!draining->lost && ReasonToLeave(here, last))
	{
		result->to_host = here->state == PLACEMENT_LEAVING ? last->host : NULL;
		result->reason = ReasonToLeave(here, last);
		return;
	}
	result->is_lost = draining->lost;
	result->gang = job->gang;
	if (draining->lost)
		PlacementTry(evacuation->view->fleet,
		             (is_moving ? PlacementLessKept : PlacementOnceStopped)(evacuation->view->fleet, here),
		             -1);
	if (draining->lost && here->state != PLACEMENT_ARRIVING)
		linitial(ends) = PlacementWithOutcome(linitial(ends), OUTCOME_LOST, NULL);
	if (here->state == PLACEMENT_STOPPING)
	{
		result->reason = "was stopping";
		PlanStopped(evacuation->plan, job, here, NULL);
	}
	else if (here->state == PLACEMENT_LEAVING)
	{
		PlanSettle(evacuation->plan, job, ends, PLACEMENT_ARRIVING)->has_arrived = last->convoy != 0;
		result->to_host = last->host;
		result->reason = NULL;
		result->convoy = last->convoy;
	}
	else if (fault || here->convoy != 0 || (draining->lost && !is_moving && !JobRestarts(job)))
	{
		result->reason = fault               ? fault->message
		                 : here->convoy != 0 ? "was arriving with its group, which turns back"
		                                     : "has ended, since it is not to be restarted";
		PlanStranded(evacuation, job, ends, result->reason, NULL);
	}
	else
		AddEvacuee(evacuation, job, ends, result);
}

/* Whether a placement has gone with the lost host, and needs no other. */
static bool
HasEnded(const Evacuation *evacuation, const Placement *resident)
{
	const Draining *draining = evacuation->draining;
	const Job *job = NameMapGet(draining->jobs, resident->job);

	return draining->lost && job && resident->state != PLACEMENT_LEAVING &&
	       resident->state != PLACEMENT_ARRIVING &&
	       (resident->state == PLACEMENT_STOPPING || !JobRestarts(job));
}

/*
 * Returns the evacuees of all the group's members, or NIL if it cannot move whole. Members on other hosts
 * become escorts, once their jobs are locked.
 */
static List *
GatherMembers(Evacuation *evacuation, const PlacementGroup *group, int home)
{
	Draining *draining = evacuation->draining;
	Fleet *fleet = evacuation->view->fleet;
	const Topology *topology = TopologyGet(fleet, group->topology);
	const Holders *holders = FleetHolders(fleet, FleetKey(fleet, KEY_GROUP, group->name));
	List *placements = NIL;
	List *members = NIL;
	bool has_old_ends = false;

	/* A member that has lost the target of its move is known by its old end, which is on another host. */
	foreach_ptr (Placement, resident, draining->residents)
		if (!NamesContain(resident->groups, group->name))
			continue;
		else if (draining->lost && resident->state == PLACEMENT_ARRIVING && resident->convoy == 0)
			has_old_ends = true;
		else if (!HasEnded(evacuation, resident))
			placements = lappend(placements, resident);
	for (int i = 0; i < holders->count; i++)
		if (DomainOf(topology, holders->slots[i]) != DomainOf(topology, home))
			return NIL;

	bool needs_escorts = holders->count > !draining->lost && !has_old_ends;

	if (draining->with_escorts || has_old_ends)
		foreach_ptr (Placement, member, GroupMembers(fleet, group->name))
			if (strcmp(member->host, draining->host) != 0)
			{
				placements = lappend(placements, member);
				needs_escorts |= !EvacueeAt(evacuation, member);
			}
	if (needs_escorts && !draining->with_escorts)
	{
		evacuation->stuck_groups = lappend(evacuation->stuck_groups, unconstify(char *, group->name));
		return NIL;
	}
	foreach_ptr (Placement, member, placements)
		if ((member->state == PLACEMENT_LEAVING && !EvacueeAt(evacuation, member)) ||
		    member->state == PLACEMENT_ARRIVING || member->state == PLACEMENT_STOPPING ||
		    member->convoy != 0 || NameMapGet(draining->faults, member->job))
			return NIL;
	foreach_ptr (Placement, member, placements)
	{
		Evacuee *evacuee = EvacueeAt(evacuation, member);
		Job *job = NameMapGet(draining->jobs, member->job);

		if (!job)
		{
			MemoryContext caller = MemoryContextSwitchTo(draining->context);

			draining->escort_jobs = lappend(draining->escort_jobs, pstrdup(member->job));
			draining->claim.begins_anew = true;
			MemoryContextSwitchTo(caller);
		}
		else
			members =
			    lappend(members, evacuee ? evacuee : AddEvacuee(evacuation, job, list_make1(member), NULL));
	}
	return members;
}

static void
FormConvoy(Evacuation *evacuation, const PlacementGroup *group, const Evacuee *first)
{
	int home = FleetRequire(evacuation->view->fleet, ((Placement *) linitial(first->ends))->host);
	bool has_domain = DomainOf(TopologyGet(evacuation->view->fleet, group->topology), home) != NO_DOMAIN;
	List *members = has_domain ? GatherMembers(evacuation, group, home) : NIL;

	/* One member is together wherever it goes. */
	if (list_length(members) < 2)
		return;

	Convoy *convoy = palloc(sizeof(Convoy));

	*convoy = (Convoy){.group = group, .home = home};
	evacuation->problem.convoys = lappend(evacuation->problem.convoys, convoy);
	foreach_ptr (Evacuee, member, members)
	{
		int unit = member->unit;

		member->convoy = convoy;
		if (unit != first->unit)
			foreach_ptr (Evacuee, other, evacuation->evacuees)
				other->unit = other->unit == unit ? first->unit : other->unit;
	}
}

/*
 * An instance that finds no host will hold only what it keeps, so others may count on the rest. Under a limit
 * that has been lowered it keeps its credit instead, or it could not go on running.
 */
static void
RefundLostInstance(Ask *ask)
{
	Charge charge = ChargeLessKept(ask->request->kept, ask->credit, 1, false);

	BudgetsCharge(ask->budgets, (Charge){charge.each, charge.credit, -1});
	if (BudgetsAfford(ask->budgets, charge))
		ask->credit = NULL;
	else
		BudgetsCharge(ask->budgets, charge);
}

static Ask
AskOf(Evacuation *evacuation, Evacuee *evacuee)
{
	const Placement *from = linitial(evacuee->ends);
	const Placement *last = llast(evacuee->ends);
	Request *request = MoveRequest(evacuee->job, from,
	                               from == last ? NULL : MoveRequest(evacuee->job, last, NULL)->resources);
	bool is_charged = evacuation->draining->lost || MoveIsCharged(evacuee->job);

	if (evacuee->is_homeless)
	{
		request->leaving = NULL;
		request->held = from->state == PLACEMENT_HELD;
	}

	Ask ask = {.request = ViewResolve(evacuation->view, request),
	           .most = 1,
	           .priority = evacuee->job->priority,
	           .is_escort = evacuee->is_escort,
	           .budgets = is_charged ? ViewBudgetsOfJob(evacuation->view, evacuee->job) : NIL,
	           .credit = NextInstanceAmounts(evacuee->ends, &(int){0}),
	           .owner = evacuee};

	if (evacuee->is_homeless)
		RefundLostInstance(&ask);
	return ask;
}

/*
 * Makes an ask of each evacuee, and a convoy of each of their "together" groups. The list grows with escorts.
 */
static void
PoseProblem(Evacuation *evacuation)
{
	List *asks = NIL;
	List *seen = NIL;

	for (int i = 0; i < list_length(evacuation->evacuees); i++)
	{
		Evacuee *evacuee = list_nth(evacuation->evacuees, i);
		Ask *ask = palloc(sizeof(Ask));

		CHECK_FOR_INTERRUPTS();
		*evacuation->view->in_hand = evacuee->job->name;
		*ask = AskOf(evacuation, evacuee);
		asks = lappend(asks, ask);
		foreach_ptr (PlacementGroup, group, ask->request->groups)
			if (group->strict && group->policy == GROUP_TOGETHER && !NamesContain(seen, group->name))
			{
				seen = lappend(seen, unconstify(char *, group->name));
				FormConvoy(evacuation, group, evacuee);
			}
	}
	evacuation->problem.asks = palloc(sizeof(Ask) * list_length(asks));
	foreach_ptr (Ask, ask, asks)
		evacuation->problem.asks[evacuation->problem.count++] = *ask;
	ProblemSort(&evacuation->problem);
}

#define EvacueeOf(ask) ((Evacuee *) (ask)->owner)

/* Solves a problem of one ask, unless its like has found no host and nothing has been placed since. */
static void
SolveAlone(Evacuation *evacuation, Problem *part)
{
	StringInfoData key;

	initStringInfo(&key);
	*part->in_hand = part->asks->request->job;
	EquivalenceKey(&key, part->fleet, part->asks->request);
	if (evacuation->stranded && ByteMapGet(evacuation->stranded, key.data, key.len))
		return;
	ProblemSolve(part);

	/* A quota is not the class's. */
	if (part->asks->placements || part->met_quota)
		return;
	if (!evacuation->stranded)
		evacuation->stranded = ByteMapCreate(CurrentMemoryContext);
	ByteMapEnter(evacuation->stranded, key.data, key.len)->value = part->asks;
}

/* Solves the asks that are in the unit of the first, and leaves their solution on trial. */
static void
SolveUnit(Evacuation *evacuation, Ask *first)
{
	Problem *whole = &evacuation->problem;
	Ask *end = EvacueeOf(first)->convoy ? whole->asks + whole->count : first + 1;
	Problem part = ViewProblem(evacuation->view, palloc(sizeof(Ask) * (end - first)), 0);
	int next = 0;

	for (Ask *ask = first; ask < end; ask++)
		if (EvacueeOf(ask)->unit == EvacueeOf(first)->unit)
			part.asks[part.count++] = *ask;
	part.convoys = part.count > 1 ? whole->convoys : NIL;
	if (part.count == 1 && whole->count > 1)
		SolveAlone(evacuation, &part);
	else
		ProblemSolve(&part);
	if (ProblemPlaced(&part) > 0)
		evacuation->stranded = NULL;
	ProblemKeep(&part);
	PlanNote(evacuation->plan, &part);
	for (Ask *ask = first; ask < end; ask++)
		if (EvacueeOf(ask)->unit == EvacueeOf(first)->unit)
			ask->placements = part.asks[next++].placements;
}

/* Leaves the solution on trial. */
static void
Solve(Evacuation *evacuation)
{
	Problem *problem = &evacuation->problem;
	int mark = FleetMark(problem->fleet);
	bool *is_solved = palloc0(problem->count + 1);
	int units = 0;

	for (Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
		if (!is_solved[EvacueeOf(ask)->unit])
		{
			SolveUnit(evacuation, ask);
			is_solved[EvacueeOf(ask)->unit] = true;
			units++;
		}
	if (units < 2 || ProblemIsComplete(problem))
		return;
	ProblemTakeBack(problem, mark);
	ProblemImprove(problem);
	ProblemKeep(problem);
}

/* Whether the instance is a member of a convoy that has left its home. */
static bool
TravelsInConvoy(const Evacuation *evacuation, const Ask *ask)
{
	int slot = ((Placement *) linitial(ask->placements))->slot;

	foreach_ptr (Convoy, convoy, evacuation->problem.convoys)
	{
		const Topology *topology = TopologyGet(evacuation->view->fleet, convoy->group->topology);

		if (NamesContain(ask->request->group_names, convoy->group->name) &&
		    DomainOf(topology, slot) != DomainOf(topology, convoy->home))
			return true;
	}
	return false;
}

/* Solves those asks again, beside the others, in fewer domains. Their solution is on trial, and stays so. */
static void
GatherPart(Evacuation *evacuation, const List *asks)
{
	Problem part = ViewProblem(evacuation->view, palloc(sizeof(Ask) * list_length(asks)), 0);

	foreach_ptr (Ask, ask, asks)
		part.asks[part.count++] = *ask;
	foreach_ptr (Ask, ask, asks)
		if (TravelsInConvoy(evacuation, ask))
			part.convoys = evacuation->problem.convoys;
	ProblemWithdraw(&part);
	ProblemGather(&part);
	ProblemKeep(&part);
	foreach_ptr (Ask, ask, asks)
		ask->placements = part.asks[foreach_current_index(ask)].placements;
}

/*
 * The instances were placed one by one, which suits no soft "together" group. A part is the members of such a
 * group, or a convoy that has left its home.
 */
static void
Gather(Evacuation *evacuation)
{
	Problem *problem = &evacuation->problem;
	ByteMap *by_key = ByteMapCreate(CurrentMemoryContext);
	bool *travels = palloc0(problem->count + 1);
	List *keys = NIL;

	for (Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
		travels[EvacueeOf(ask)->unit] |= ask->placements && TravelsInConvoy(evacuation, ask);
	for (Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
	{
		const PlacementGroup *group = RequestGathersBy(ask->request);
		int unit = EvacueeOf(ask)->unit;

		if (!ask->placements || !(group || travels[unit]))
			continue;

		char *key = travels[unit] ? psprintf("unit %d", unit) : psprintf("group %s", group->name);
		ByteMapEntry *entry = NameMapEnter(by_key, key);

		if (!entry->value)
			keys = lappend(keys, key);
		entry->value = lappend(entry->value, ask);
	}
	foreach_ptr (char, key, keys)
		GatherPart(evacuation, NameMapGet(by_key, key));
}

/* A convoy whose members all came from the lost host has no move to confirm. */
static bool
UnitHasOpenMove(const Evacuation *evacuation, int unit)
{
	const Problem *problem = &evacuation->problem;

	for (const Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
		if (EvacueeOf(ask)->unit == unit && ask->placements && !EvacueeOf(ask)->is_homeless)
			return true;
	return false;
}

static void
PlanEvacuee(Evacuation *evacuation, const Ask *ask)
{
	Evacuee *evacuee = EvacueeOf(ask);
	Placement *to = linitial(ask->placements);

	if (evacuee->convoy && TravelsInConvoy(evacuation, ask) && UnitHasOpenMove(evacuation, evacuee->unit))
	{
		to->convoy = NewConvoy(evacuee->unit);
		to->has_arrived = evacuee->is_homeless;
	}
	PlanMove(evacuation->plan, evacuee->job, evacuee->ends, to, evacuee->is_homeless);
	PlanRelyOnGroups(evacuation->plan, ask->request);
	if (!evacuee->result)
		evacuee->result = AddResult(evacuation->draining, to);
	evacuee->result->to_host = to->host;
	evacuee->result->is_placed = true;
}

/* Why the instance has no host, beside those that have. Instances of one class have one reason. */
static const char *
ReasonOf(Evacuation *evacuation, const Ask *stranded, ByteMap *refusals, const char **blocked_by)
{
	const Convoy *convoy = EvacueeOf(stranded)->convoy;
	Ask ask = *stranded;
	Problem alone = ViewProblem(evacuation->view, &ask, 1);
	StringInfoData key;

	initStringInfo(&key);
	EquivalenceKey(&key, alone.fleet, ask.request);
	KeyAddText(&key, ask.budgets ? ask.request->job : NULL);

	Refusal *refusal = ByteMapGet(refusals, key.data, key.len);

	if (!refusal)
	{
		refusal = ByteMapEnter(refusals, key.data, key.len)->value = palloc0(sizeof(Refusal));
		ask.least = 1;
		if (!ProblemSolve(&alone) || !convoy)
			*refusal = ProblemRefusal(&alone, NIL);
	}
	refusal->job = ask.request->job;
	*blocked_by = refusal->predicate;
	if (!convoy)
		return RefusalToReason(refusal);
	return psprintf("no domain has room for all of group \"%s\"%s%s", convoy->group->label,
	                refusal->code ? "; " : "", refusal->code ? RefusalToReason(refusal) : "");
}

/*
 * Orders plans by the highest priority that is stranded, then by how many of it are, then by how many in all.
 */
static int64
Shortfall(const Problem *problem)
{
	int64 lower = 0;
	int64 highest = 0;
	int64 all = 0;
	const Ask *first = NULL;

	for (const Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
	{
		bool is_stranded = !ask->is_escort && ask->placements == NIL;

		first = first ? first : is_stranded ? ask : NULL;
		lower += first && ask->priority < first->priority;
		highest += is_stranded && ask->priority == first->priority;
		all += is_stranded;
	}
	return (lower * (problem->count + 1) + highest) * (problem->count + 1) + all;
}

SchedPlan *
MakeDrainPlan(Claim *claim, View *view)
{
	Draining *draining = (Draining *) claim;
	Evacuation evacuation = {.draining = draining,
	                         .view = view,
	                         .plan = PlanCreate(),
	                         .by_id = ByteMapCreate(CurrentMemoryContext),
	                         .problem = ViewProblem(view, NULL, 0)};
	Problem *problem = &evacuation.problem;
	ByteMap *refusals = ByteMapCreate(CurrentMemoryContext);

	draining->results = NIL;
	foreach_ptr (Placement, placement, draining->residents)
		TakeResident(&evacuation, placement);
	PoseProblem(&evacuation);
	if (claim->begins_anew)
		return evacuation.plan;
	Solve(&evacuation);
	Gather(&evacuation);
	evacuation.plan->shortfall = Shortfall(problem);
	for (Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
	{
		Evacuee *evacuee = EvacueeOf(ask);
		const char *blocked_by = NULL;

		if (ask->placements)
			PlanEvacuee(&evacuation, ask);
		if (ask->placements || ask->is_escort)
			continue;
		foreach_ptr (char, group, evacuation.stuck_groups)
			if (NamesContain(ask->request->group_names, group))
				claim->begins_anew = draining->with_escorts = true;
		evacuee->result->reason = view->explains ? ReasonOf(&evacuation, ask, refusals, &blocked_by) : NULL;
		PlanStranded(&evacuation, evacuee->job, evacuee->ends, evacuee->result->reason, blocked_by);
	}
	return evacuation.plan;
}
