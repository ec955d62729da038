/*
 * refusal.c
 *	  Why work was not placed, as data, and its wording.
 */
#include "postgres.h"

#include "base/errors.h"
#include "base/names.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "planner/refusal.h"

#define GAVE_UP "the search for an arrangement gave up"

/* The hosts that one predicate is the first to refuse. */
typedef struct Refused
{
	int count;
	int first_rank;       /* by name */
	const char *resource; /* the last, in the order of checking, that one of them is short of */
} Refused;

/* Counts the hosts that were there before and are not any more. */
static void
CountDropped(Refused *refused, const Fleet *fleet, const uint64 *before, const uint64 *after)
{
	int size = (int) sizeof(uint64) * FleetBlocks(fleet);

	if (memcmp(before, after, size) == 0)
		return;
	refused->count =
	    (int) (pg_popcount((const char *) before, size) - pg_popcount((const char *) after, size));
	refused->first_rank = PG_INT32_MAX;
	for (int block = 0; block < FleetBlocks(fleet); block++)
		if (fleet->block_ranks[block] < refused->first_rank)
			foreach_bit (bit, before[block] & ~after[block])
				refused->first_rank = Min(refused->first_rank, fleet->ranks[block * BLOCK_HOSTS + bit]);
}

/* Counts each host once. The last entry is for the hosts that nothing refuses. */
static Refused *
CountHosts(Decision *decision)
{
	const Fleet *fleet = decision->fleet;
	Refused *counts = palloc0(sizeof(Refused) * (decision->predicate_count + 1));
	Size size = sizeof(uint64) * FleetBlocks(fleet);
	uint64 *left = memcpy(palloc(size), fleet->present, size);
	uint64 *before = palloc(size);
	int count = fleet->count;

	for (int i = 0; count > 0 && i < decision->predicate_count; i++)
	{
		memcpy(before, left, size);
		DecisionKeepAdmitted(decision, &decision->predicates[i], left, &counts[i].resource);
		CountDropped(&counts[i], fleet, before, left);
		count -= counts[i].count;
	}
	counts[decision->predicate_count].count = count;
	return counts;
}

/* Says how many hosts each predicate refuses, with one reason in full for each. */
static void
DescribeHosts(Refusal *refusal, Decision *decision)
{
	const Refused *counts = CountHosts(decision);
	List *parts = NIL;
	List *examples = NIL;
	Bitmapset *ranks = NULL;

	for (int i = 0; i < decision->predicate_count; i++)
	{
		if (counts[i].count == 0)
			continue;
		ranks = bms_add_member(ranks, counts[i].first_rank);
		parts = lappend(parts, psprintf("%s: %d", decision->predicates[i].name, counts[i].count));
		refusal->predicate = pstrdup(decision->predicates[i].name);
		refusal->resource = counts[i].resource ? pstrdup(counts[i].resource) : NULL;
	}
	for (int rank = -1; (rank = bms_next_member(ranks, rank)) >= 0;)
	{
		int slot = decision->fleet->by_name[rank];
		Verdict verdict = {.wants_reason = true};

		DecisionRefuser(decision, slot, &verdict);
		examples = lappend(
		    examples, psprintf("On host \"%s\": %s.", decision->fleet->hosts[slot].name, verdict.reason));
	}
	if (counts[decision->predicate_count].count > 0)
		parts = lappend(parts, psprintf("no room for the rest: %d", counts[decision->predicate_count].count));
	refusal->detail =
	    parts ? psprintf("Hosts by the first predicate that refuses them: %s.", NamesJoin(parts, ", "))
	          : "There are no hosts.";
	if (examples)
		refusal->hint =
		    psprintf("%s sched_explain gives the reason for every host.", NamesJoin(examples, " "));
}

Refusal
QuotaRefusal(const char *job, const List *budgets, Charge charge)
{
	Refusal refusal = {.cure = CURE_FREE_ROOM, .predicate = "quota", .job = job};
	const char *figures = BudgetsObjection(budgets, charge, &refusal.resource);

	if (!figures)
		return (Refusal){0};
	refusal.code = ERRCODE_SCHED_OVER_QUOTA;
	refusal.detail = figures;
	refusal.hint = "Release other work under that limit, or raise it.";
	return refusal;
}

/* What an ask's placements cost, or "count" instances on the cheapest hosts if it has none. */
static Charge
ChargeOf(Ask ask, const List *placements, int32 count)
{
	ask.least = count;
	if (placements == NIL)
		return AskLeastCharge(&ask);

	Charge sum = {ResourcesCopy(ResourcesEmpty()), ResourcesCopy(ResourcesEmpty()), 1, ask.starts_job};

	foreach_ptr (Placement, placement, placements)
	{
		Charge one = PlacementCharge(&ask, placement, 1);

		ResourcesAccumulate(&sum.each, one.each);
		if (one.credit)
			ResourcesAccumulate(&sum.credit, one.credit);
	}
	return sum;
}

/* Charges the asks in turn what "priced" has for each, and names the first that its budgets cannot afford. */
static Refusal
FindQuotaRefusal(Problem *problem, const Problem *priced)
{
	Refusal refusal = {0};
	int mark = FleetMark(problem->fleet);

	for (int i = 0; !refusal.code && i < problem->count; i++)
	{
		const Ask *ask = &problem->asks[i];
		Charge charge = ChargeOf(*ask, priced->asks[i].placements, priced->asks[i].least);

		refusal = QuotaRefusal(ask->request->job, ask->budgets, charge);
		ProblemCharge(problem, ask, charge);
	}
	ProblemAbandon(problem, mark);
	return refusal;
}

/* Places the asks greedily, and describes the hosts as the first that falls short finds them. */
static void
DescribeShortfall(Refusal *refusal, Problem *problem)
{
	int mark = FleetMark(problem->fleet);
	MemoryContext scratch = NULL;

	for (Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
	{
		Decision *decision = GreedyDecide(problem, ask, &scratch);

		refusal->job = ask->request->job;
		refusal->wanted = ask->least;
		refusal->fitted = GreedyCount(problem, ask, decision, ask->least);
		if (refusal->fitted < refusal->wanted)
		{
			DecisionSync(decision);
			DescribeHosts(refusal, decision);
			break;
		}
	}
	ProblemUndo(problem, mark);
}

static bool
HasSolutionOn(Fleet *emptied, void *problem, bool *gave_up)
{
	Problem relaxed = ProblemRelaxed(problem, emptied);
	bool solved = ProblemHasSolution(&relaxed);

	*gave_up |= relaxed.gave_up && !solved;
	return solved;
}

static bool
FitsEmptied(Fleet *fleet, bool all_in_service, const List *staying, FitTest fits, void *arg, bool *gave_up)
{
	Fleet *emptied = FleetEmptied(fleet, all_in_service);

	foreach_ptr (Placement, placement, staying)
	{
		CHECK_FOR_INTERRUPTS();
		PlacementTry(emptied, placement, 1);
	}

	bool result = fits(emptied, arg, gave_up);

	FleetUndo(emptied, 0);
	return result;
}

void
RefusalDiagnose(Refusal *refusal, Fleet *fleet, const List *staying, FitTest fits, void *arg)
{
	bool gave_up = false;

	/* SP002 tells a client to change the request, so it needs proof, and what is only disabled may return. */
	if (FitsEmptied(fleet, false, staying, fits, arg, &gave_up))
		refusal->cure = CURE_FREE_ROOM;
	else if (gave_up || FitsEmptied(fleet, true, staying, fits, arg, &gave_up) || gave_up)
		refusal->cure = CURE_WAIT;
	else
		refusal->cure = CURE_NONE;
	refusal->code = refusal->cure == CURE_NONE ? ERRCODE_SCHED_FITS_NOWHERE : ERRCODE_SCHED_NO_ROOM;
	refusal->gave_up = refusal->cure != CURE_NONE && (refusal->gave_up || gave_up);
}

Refusal
ProblemRefusal(Problem *problem, const List *staying)
{
	Problem wanted = ProblemRelaxed(problem, problem->fleet);
	bool has_solution = ProblemPlaced(problem) > 0;
	Refusal refusal = {0};

	/* Where some are placed, the question is why the rest are not. */
	for (Ask *ask = wanted.asks; ask < wanted.asks + wanted.count; ask++)
		ask->least = ask->most = has_solution ? ask->most : Max(ask->least, 1);

	/*
	 * The quota is named if it could never pay for the work, or if the hosts could take what it cannot pay
	 * for.
	 */
	if (problem->met_quota)
		refusal = FindQuotaRefusal(problem, &wanted);
	if (problem->met_quota && !refusal.code)
	{
		Problem unlimited = ProblemCopy(&wanted);

		if (ProblemSolve(&unlimited))
			refusal = FindQuotaRefusal(problem, &unlimited);
	}
	if (!refusal.code)
	{
		refusal.gave_up = problem->gave_up;
		DescribeShortfall(&refusal, &wanted);
		refusal.fitted = has_solution ? (int32) ProblemPlaced(problem) : refusal.fitted;
		RefusalDiagnose(&refusal, problem->fleet, staying, HasSolutionOn, &wanted);
	}
	if (problem->count > 1)
		refusal.gang = problem->asks->request->gang;
	return refusal;
}

Refusal
RefusalCopy(const Refusal *refusal)
{
	Refusal copy = *refusal;
	const char **texts[] = {&copy.predicate, &copy.resource, &copy.job, &copy.gang,
	                        &copy.message,   &copy.detail,   &copy.hint};

	for (int i = 0; i < (int) lengthof(texts); i++)
		*texts[i] = *texts[i] ? pstrdup(*texts[i]) : NULL;
	return copy;
}

/* The message for the one job. In a gang it is the gang that fits nowhere, and not that job. */
static const char *
MessageOf(const Refusal *refusal)
{
	if (refusal->message)
		return refusal->message;
	if (refusal->code == ERRCODE_SCHED_OVER_QUOTA)
		return psprintf("job \"%s\" is over quota: %s", refusal->job, refusal->detail);

	char *message = refusal->cure == CURE_NONE && !refusal->gang
	                    ? psprintf("job \"%s\" fits nowhere, even when the hosts are empty", refusal->job)
	                    : psprintf("no room for job \"%s\"", refusal->job);

	if (refusal->fitted > 0)
		message = psprintf("%s: %d of %d instances fit", message, refusal->fitted, refusal->wanted);
	return refusal->gave_up ? psprintf("%s; " GAVE_UP, message) : message;
}

char *
RefusalToReason(const Refusal *refusal)
{
	if (refusal->code == ERRCODE_SCHED_OVER_QUOTA)
		return pstrdup(MessageOf(refusal));

	char *reason = refusal->detail ? psprintf("%s. %s", MessageOf(refusal), refusal->detail)
	                               : pstrdup(MessageOf(refusal));

	if (!refusal->gang)
		return reason;
	return psprintf(
	    "gang \"%s\" %s: %s", refusal->gang,
	    refusal->cure == CURE_NONE ? "fits nowhere, even when the hosts are empty" : "cannot start", reason);
}

void
RefusalRaise(const Refusal *refusal)
{
	const char *message = MessageOf(refusal);
	const char *detail = refusal->detail;

	Assert(refusal->code != 0);
	if (refusal->gang)
	{
		message = psprintf("gang \"%s\" cannot start%s", refusal->gang, refusal->gave_up ? "; " GAVE_UP : "");
		detail = RefusalToReason(refusal);
	}
	else if (refusal->code == ERRCODE_SCHED_OVER_QUOTA)
		detail = psprintf("%c%s.", pg_ascii_toupper(*detail), detail + 1);
	ereport(ERROR, errcode(refusal->code), errmsg("%s", message), detail ? errdetail("%s", detail) : 0,
	        refusal->hint ? errhint("%s", refusal->hint) : 0,
	        refusal->predicate ? err_generic_string(PG_DIAG_CONSTRAINT_NAME, refusal->predicate) : 0,
	        refusal->resource ? err_generic_string(PG_DIAG_COLUMN_NAME, refusal->resource) : 0);
}
