/*
 * explain_job.c
 *	  The verdict on every host for a stored job, as the verb that would place it next would see them.
 */
#include "postgres.h"

#include "store/placements.h"
#include "store/rights.h"
#include "verbs/verbs.h"

typedef struct JobExplainer
{
	Decision *decision;
	List *budgets;
	List *unused;  /* the same, with nothing charged to them */
	Charge charge; /* of the instance, but for its amounts on each host */
	Charge least;  /* of the job's minimum, on the cheapest hosts */
	void (*emit)(const Explanation *explanation, void *arg);
	void *arg;
} JobExplainer;

/* A host that the predicates admit is still refused if the quota cannot pay for the job there. */
static void
EmitWithQuota(const Explanation *explanation, void *arg)
{
	JobExplainer *explainer = arg;
	Explanation result = *explanation;
	Charge here = explainer->charge;
	const char *resource;

	here.each = DecisionDemand(explainer->decision, result.slot)->resources;
	if (!result.predicate)
	{
		result.reason = BudgetsObjection(explainer->budgets, explainer->least, &resource);
		if (!result.reason)
			result.reason = BudgetsObjection(explainer->budgets, here, &resource);
		result.predicate = result.reason ? "quota" : NULL;
	}
	result.permanent |=
	    !BudgetsAfford(explainer->unused, explainer->least) || !BudgetsAfford(explainer->unused, here);
	explainer->emit(&result, explainer->arg);
}

void
ExplainJob(View *view, Job *job, void (*emit)(const Explanation *explanation, void *arg), void *arg)
{
	List *placements = JobPending(job) == 0 ? PlacementsOfJob(job->name, 0, FleetSnapshot(view->fleet)) : NIL;
	const Placement *from = placements ? linitial(placements) : NULL;
	Request *request = from ? MoveRequest(job, from, NULL) : JobRequest(job);
	JobExplainer explainer = {.budgets = ViewBudgetsOfJob(view, job), .emit = emit, .arg = arg};

	/* The host that it is on is judged like any other, as for one more instance. */
	request->avoided = NIL;
	explainer.decision = DecisionCreate(view->fleet, ViewResolve(view, request));
	if (!from)
		explainer.budgets = ViewBudgetsOfRequest(view, job, request);

	Ask ask = {.request = request,
	           .least = 1,
	           .budgets = explainer.budgets,
	           .credit = from ? from->resources : NULL,
	           .starts_job = job->placed == 0};

	explainer.charge = AskLeastCharge(&ask);
	ask.least = Max(JobShortfall(job), 1);
	explainer.least = AskLeastCharge(&ask);
	foreach_ptr (Budget, budget, explainer.budgets)
		explainer.unused = lappend(explainer.unused, BudgetCreate(budget->allowance, QuotaUseNone()));
	ExplainHosts(explainer.decision, EmitWithQuota, &explainer);
}
