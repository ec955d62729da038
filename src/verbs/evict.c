/*
 * evict.c
 *	  A submit that evicts others at once, where it would otherwise be refused.
 *
 * Jobs come before accounts and hosts in the order of locks. So an attempt that finds victims only names
 * them, and the next one locks them before it plans.
 */
#include "postgres.h"

#include "base/errors.h"
#include "base/names.h"
#include "commit/moves.h"
#include "lifecycle/preempt.h"
#include "queue/properties.h"
#include "store/placements.h"
#include "utils/snapmgr.h"
#include "verbs/evict.h"

static void
EndAllLapsedHolds(EvictingClaim *claim)
{
	const SchedPlan *ended = EndLapsedHolds(JobsWithLapsedHolds(ClockNow(), GetActiveSnapshot()));
	MemoryContext caller = MemoryContextSwitchTo(claim->context);

	if (ended)
		claim->claim.convoys = ConvoysAddLeft(claim->claim.convoys, ended);
	MemoryContextSwitchTo(caller);
}

static bool
LockVictims(Claim *arg, Commit *commit)
{
	EvictingClaim *claim = (EvictingClaim *) arg;

	if (claim->ends_lapsed_holds)
		EndAllLapsedHolds(claim);
	claim->victims = ByteMapCreate(CurrentMemoryContext);
	claim->claim.charged = list_copy(claim->claim.jobs);
	foreach_ptr (char, name, claim->victim_names)
	{
		Job *job = LockJob(name);

		NameMapEnter(claim->victims, name)->value = job;
		if (job)
			claim->claim.charged = lappend(claim->claim.charged, job);
	}
	return true;
}

void
EvictingBegin(EvictingClaim *claim)
{
	const Job *job = llast(claim->claim.jobs);

	claim->evicts = preemption_enabled && job->request.evict_others == FLAG_TRUE && !JobKeepsWaiting(job) &&
	                !job->forced && !job->may_be_void && DatabaseIsUpdated();
	claim->context = CurrentMemoryContext;
	claim->claim.prepare = claim->evicts ? LockVictims : NULL;
}

/* Gives the victims the Jobs that are locked. If some are not, it has the claim begin anew for them. */
static bool
HoldsVictims(EvictingClaim *claim, const List *victims)
{
	List *names = NIL;
	bool holds_all = true;

	foreach_ptr (Victim, victim, victims)
	{
		Job *locked = NameMapGet(claim->victims, victim->job->name);

		names = lappend(names, unconstify(char *, victim->job->name));
		holds_all &= locked != NULL;
		victim->job = locked;
	}
	if (holds_all)
		return true;

	MemoryContext caller = MemoryContextSwitchTo(claim->context);

	claim->victim_names = NIL;
	foreach_ptr (char, name, names)
		claim->victim_names = lappend(claim->victim_names, pstrdup(name));
	claim->claim.begins_anew = true;
	MemoryContextSwitchTo(caller);
	return false;
}

/* Nobody is evicted for room that a lapsed hold has, or that is only busy: the claim gets that as any does.
 */
static bool
NeedsVictims(EvictingClaim *claim, View *view, const Problem *problem)
{
	Problem unfiltered = ProblemCopy(problem);

	unfiltered.filter = (HostFilter){0};
	if (FleetMark(view->fleet) > 0 || ProblemHasSolution(&unfiltered))
		return false;
	if (claim->ends_lapsed_holds || NextLapse(DT_NOBEGIN, FleetSnapshot(view->fleet)) > view->fleet->now)
		return true;
	claim->ends_lapsed_holds = claim->claim.begins_anew = true;
	return false;
}

SchedPlan *
PlanToEvict(EvictingClaim *claim, View *view, Problem *problem)
{
	SchedPlan *plan = PlanCreate();

	claim->obstacle = NULL;
	if (!claim->evicts || !NeedsVictims(claim, view, problem))
		return plan;

	Problem minimum = ProblemCopy(problem);
	Preemption preemption = {.view = view, .problem = &minimum, .is_at_once = true};

	for (Ask *ask = minimum.asks; ask < minimum.asks + minimum.count; ask++)
	{
		Want *want = palloc(sizeof(Want));

		ask->most = ask->least;
		*want = (Want){ask->owner, ask->least};
		preemption.wants = lappend(preemption.wants, want);
	}

	/* The victims do not depend on which hosts are busy. The claim waits for theirs. */
	minimum.filter = (HostFilter){0};

	Asker *asker = ViewAsker(view, preemption.wants);

	if (!AskerHasPrey(asker) || !PreemptionChoose(&preemption, asker))
	{
		const char *obstacle = view->explains ? PreemptionObstacle(asker, &minimum) : NULL;

		claim->obstacle = obstacle ? MemoryContextStrdup(claim->context, obstacle) : NULL;
		return plan;
	}
	if (!HoldsVictims(claim, preemption.victims))
		return plan;
	if (problem->asks->most == 1)
		problem->order = minimum.order;
	PlanEvictions(&preemption, plan, llast(claim->claim.jobs));
	SupposeFreed(view, plan);
	return plan;
}

void
EvictingRefuse(const EvictingClaim *claim, Refusal refusal)
{
	const Job *job = llast(claim->claim.jobs);
	const char *obstacle = preemption_enabled ? claim->obstacle : "schedpg.preemption is off";

	if (obstacle && job->request.evict_others == FLAG_TRUE && refusal.code == ERRCODE_SCHED_NO_ROOM)
		refusal.hint = psprintf("It cannot preempt, as %s.%s%s", obstacle, refusal.hint ? " " : "",
		                        refusal.hint ? refusal.hint : "");
	RefusalRaise(&refusal);
}
