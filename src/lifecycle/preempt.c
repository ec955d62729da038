/*
 * preempt.c
 *	  Making room for work by evicting other work. The cycle and a submit plan it in the same way.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/rules/reserved.h"
#include "lifecycle/lifecycle.h"
#include "lifecycle/preempt.h"
#include "planner/gather.h"
#include "store/copy/residents.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "strategy/victims.h"

Asker *
ViewAsker(View *view, const List *wants)
{
	const Reservation *own = ReservationOf(view->fleet, ((const Want *) linitial(wants))->job);
	List *promised = NIL;

	foreach_ptr (Reservation, reservation, view->fleet->reservations)
		foreach_ptr (Job, job, reservation->is_promise && reservation != own ? reservation->jobs : NIL)
		{
			Want *want = palloc(sizeof(Want));

			*want = (Want){job, ReservedInstances(reservation, job)};
			promised = lappend(promised, want);
		}
	return AskerCreate(view->fleet, ViewQueues(view), ResidentsOf(view->fleet), wants, promised);
}

static List *
ReadBudgets(void *arg, const char *name, int32 *placed)
{
	View *view = arg;
	Job *job = JobRequire(JobRead(name, FleetSnapshot(view->fleet)), name);

	*placed = job->placed;
	return ViewBudgetsOfJob(view, job);
}

static Absences *
AbsencesFor(View *view, const Problem *problem)
{
	bool has_quota = false;

	for (int i = 0; i < problem->count; i++)
		has_quota |= problem->asks[i].budgets != NIL;
	return AbsencesBegin(view->fleet, has_quota ? ReadBudgets : NULL, view);
}

/* Supposes that the instances which are stopping have gone, and returns their placements. */
static List *
SupposeStopped(Absences *absences)
{
	List *placements = NIL;

	foreach_ptr (Leavers, leavers, ResidentsOf(absences->fleet)->leavers)
		for (int i = 0; i < leavers->count; i++)
		{
			placements = lappend(placements, &leavers->placements[i]);
			AbsenceAdd(absences, llast(placements));
		}
	return placements;
}

bool
PreemptionIsUnderWay(View *view, const Problem *problem)
{
	Absences *absences = AbsencesFor(view, problem);
	Problem anywhere = ProblemCopy(problem);

	anywhere.allowed = NULL;
	SupposeStopped(absences);

	bool fits = ProblemHasSolution(&anywhere);

	AbsencesUndo(absences);
	return fits;
}

static int
ComparePlacements(const ListCell *left, const ListCell *right)
{
	const Placement *a = lfirst(left);
	const Placement *b = lfirst(right);
	int order = strcmp(a->job, b->job);

	return order != 0 ? order : a->instance - b->instance;
}

static List *
VictimsOf(View *view, Asker *asker, const List *units)
{
	List *placements = NIL;
	List *victims = NIL;
	Victim *victim = NULL;

	foreach_ptr (Instance, instance, UnitsInstances(units))
		placements = lappend(placements, InstancePlacement(asker, instance));
	list_sort(placements, ComparePlacements);
	foreach_ptr (Placement, placement, placements)
	{
		if (!victim || strcmp(victim->job->name, placement->job) != 0)
		{
			MemoryContext caller = MemoryContextSwitchTo(view->context);
			Job *job = JobRequire(JobRead(placement->job, FleetSnapshot(view->fleet)), placement->job);

			/* A batch's plan points to the job, and so outlasts the step. */
			MemoryContextSwitchTo(caller);
			victim = palloc(sizeof(Victim));
			*victim = (Victim){job};
			victims = lappend(victims, victim);
		}
		victim->placements = lappend(victim->placements, placement);
	}
	return victims;
}

bool
PreemptionChoose(Preemption *preemption, Asker *asker)
{
	Problem *problem = preemption->problem;
	Absences *absences = AbsencesFor(preemption->view, problem);

	if (!preemption->is_at_once)
		SupposeStopped(absences);

	bool fits = ProblemHasSolution(problem);
	List *units = fits ? NIL : VictimsChoose(asker, absences, problem);

	AbsencesUndo(absences);
	preemption->victims = VictimsOf(preemption->view, asker, units);

	/* Of the hosts that the same victims open to one instance, it takes the first by name. */
	if (units && problem->count == 1 && problem->asks->most == 1)
	{
		FleetRank(problem->fleet);
		problem->order = (HostOrder){.slots = problem->fleet->by_name, .length = problem->fleet->count};
	}
	return fits || units;
}

void
PlanEvictions(const Preemption *preemption, SchedPlan *plan, const Job *asker)
{
	foreach_ptr (Victim, victim, preemption->victims)
		if (preemption->is_at_once)
			PlanRelease(plan, victim->job, victim->placements, OUTCOME_PREEMPTED, asker->name);
		else
			PlanStop(preemption->view, plan, victim->job, victim->placements, OUTCOME_PREEMPTED, asker->name);
}

static void
AddFreed(Absences *absences, const SchedPlan *plan)
{
	foreach_ptr (JobEdit, edit, plan->edits)
		foreach_ptr (Placement, placement, edit->removed)
			AbsenceAdd(absences, placement);
}

void
SupposeFreed(View *view, const SchedPlan *plan)
{
	AddFreed(AbsencesBegin(view->fleet, ReadBudgets, view), plan);
}

/* Whether the solution may need what the instance holds, on its host, of a pool or of a quota. */
static bool
MayBeInTheWay(const Problem *problem, const uint64 *hosts, const Placement *stopping)
{
	foreach_ptr (Share, share, stopping->shares)
		for (int i = 0; share->pool && i < problem->count; i++)
			if (ResourcesGet(RequestLeastNeed(problem->asks[i].request), share->resource) > 0)
				return true;
	return BitIsSet(hosts, stopping->slot) || problem->met_quota || (problem->depends & ON_PEERS);
}

static void
PlanPromiseOfSolution(SchedPlan *plan, const Job *asker, const Problem *problem, const List *stopping)
{
	uint64 *hosts = palloc0(sizeof(uint64) * FleetBlocks(problem->fleet));
	TimestampTz starts_at = problem->fleet->now;
	List *placements = NIL;

	for (const Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
	{
		placements = list_concat(placements, ask->placements);
		PlanRelyOnGroups(plan, ask->request);
	}
	foreach_ptr (Placement, placement, placements)
		BitAssign(hosts, placement->slot, true);
	foreach_ptr (Placement, placement, stopping)
		if (MayBeInTheWay(problem, hosts, placement))
			starts_at = Max(starts_at, placement->deadline);
	PlanPromise(plan, asker, placements, starts_at);
}

bool
PlanArrival(const Preemption *preemption, SchedPlan *plan, const Job *asker)
{
	Problem *problem = preemption->problem;
	Absences *absences = AbsencesFor(preemption->view, problem);

	AddFreed(absences, plan);

	bool fits = ProblemSolve(problem);

	ProblemGather(problem);
	for (int i = 0; fits && i < problem->count; i++)
		PlanAdd(plan, unconstify(Job *, ((Want *) list_nth(preemption->wants, i))->job),
		        problem->asks[i].request, problem->asks[i].placements)
		    ->job.reason = NEXT_CYCLE_REASON;
	if (!fits)
	{
		List *stopping = SupposeStopped(absences);

		foreach_ptr (JobEdit, edit, plan->edits)
			foreach_ptr (Placement, placement, edit->after)
			{
				/* It is taken off as it is stored, and only its deadline is new. */
				Placement *stored = PlacementRead(placement->id, FleetSnapshot(problem->fleet));

				AbsenceAdd(absences, stored);
				placement->slot = stored->slot;
				stopping = lappend(stopping, placement);
			}
		fits = ProblemSolve(problem);
		ProblemGather(problem);
		if (fits)
			PlanPromiseOfSolution(plan, asker, problem, stopping);

		/* Its row is its lock, and so keeps the promise from a job that is being released or changed. */
		foreach_ptr (Want, want, preemption->wants)
		{
			JobEdit *edit = PlanJob(plan, unconstify(Job *, want->job));

			edit->job.reason = PROMISED_REASON;
			edit->job.blocked_by = NULL;
			edit->relies_on_quota = true;
		}
	}
	AbsencesUndo(absences);
	return fits;
}

/* The hosts that would take some instance of the step if nothing ran on them. */
static uint64 *
HostsOfUse(const Problem *step)
{
	uint64 *hosts = palloc0(sizeof(uint64) * FleetBlocks(step->fleet));

	for (const Ask *ask = step->asks; ask < step->asks + step->count; ask++)
	{
		if (ask > step->asks && RequestsCompare(ask[-1].request, ask->request) == 0)
			continue;

		const uint64 *eligible =
		    DecisionEligibleHosts(DecisionCreateUnranked(step->fleet, ask->request), true);

		for (int block = 0; block < FleetBlocks(step->fleet); block++)
			hosts[block] |= eligible[block];
	}
	return hosts;
}

const char *
PreemptionObstacle(Asker *asker, const Problem *step)
{
	const char *obstacle = AskerObstacle(asker, step->met_quota ? NULL : HostsOfUse(step));

	return obstacle || !AskerHasPrey(asker) ? obstacle
	                                        : "the work that it may evict would not make room for it";
}
