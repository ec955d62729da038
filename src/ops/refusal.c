/*
 * refusal.c
 *	  Saying why a claim does not fit, and whether it ever could.
 */
#include "postgres.h"

#include "base/errors.h"
#include "base/names.h"
#include "miscadmin.h"
#include "verbs/verbs.h"

/* Counts each host once, under the first predicate that refuses it, and gives one reason in full for each. */
static void
CountHosts(Decision *decision, Refusal *refusal)
{
	const Fleet *fleet = decision->fleet;
	int *counts = palloc0(sizeof(int) * (decision->predicate_count + 1));
	List *parts = NIL;
	List *examples = NIL;

	for (int rank = 0; rank < fleet->count; rank++)
	{
		int slot = fleet->by_name[rank];
		Verdict verdict = {0};
		const ActivePredicate *refuser = DecisionRefuser(decision, slot, &verdict);

		CHECK_FOR_INTERRUPTS();
		if (counts[refuser ? refuser - decision->predicates : decision->predicate_count]++ > 0 || !refuser)
			continue;
		verdict.wants_reason = true;
		DecisionRefuser(decision, slot, &verdict);
		examples =
		    lappend(examples, psprintf("On host \"%s\": %s.", fleet->hosts[slot].name, verdict.reason));
	}
	for (int i = 0; i <= decision->predicate_count; i++)
		if (counts[i] > 0)
			parts = lappend(parts, psprintf("%s: %d",
			                                i < decision->predicate_count ? decision->predicates[i].name
			                                                              : "no room for the rest",
			                                counts[i]));
	refusal->detail =
	    parts ? psprintf("Hosts by the first predicate that refuses them: %s.", NamesJoin(parts, ", "))
	          : "There are no hosts.";
	if (examples)
		refusal->hint =
		    psprintf("%s sched_explain gives the reason for every host.", NamesJoin(examples, " "));
}

char *
RefusalMessage(const char *job, int fitted, int wanted, bool for_good)
{
	char *message = psprintf(
	    for_good ? "job \"%s\" fits nowhere, even when the hosts are empty" : "no room for job \"%s\"", job);

	return fitted > 0 ? psprintf("%s: %d of %d instances fit", message, fitted, wanted) : message;
}

Refusal
RefusalOfDecision(Decision *decision, int fitted, int wanted, bool for_good)
{
	Refusal refusal = {for_good ? ERRCODE_SCHED_FITS_NOWHERE : ERRCODE_SCHED_NO_ROOM,
	                   RefusalMessage(decision->request->job, fitted, wanted, for_good)};

	CountHosts(decision, &refusal);
	return refusal;
}

bool
ClaimFitsWhenEmpty(const Claim *claim, Fleet *fleet, int wanted)
{
	Claim supposed = *claim;
	Fleet *emptied = FleetEmptied(fleet);
	ListCell *cell;

	supposed.most = wanted;

	/* A job cannot be rid of its own instances, but a move frees the place that it leaves. */
	foreach (cell, claim->job->placed > 0 && !claim->request->leaving ? JobPlacements(claim->job, 0) : NIL)
	{
		CHECK_FOR_INTERRUPTS();
		PlanTry(emptied, lfirst(cell), 1);
	}
	return list_length(ClaimPlan(&supposed, emptied, NULL)) >= wanted;
}

Refusal
RefusalOfClaim(Claim *claim, Fleet *fleet, int fitted)
{
	int wanted = fitted < claim->least ? claim->least : claim->most;
	bool for_good = !ClaimFitsWhenEmpty(claim, fleet, wanted);

	if (!claim->refused.predicate)
		return RefusalOfDecision(DecisionCreate(fleet, claim->request), fitted, wanted, for_good);
	return (Refusal){
	    for_good ? ERRCODE_SCHED_FITS_NOWHERE : ERRCODE_SCHED_NO_ROOM,
	    psprintf("job \"%s\" cannot grow on host \"%s\"", claim->job->name, claim->refused_host),
	    psprintf("Predicate %s: %s.", claim->refused.predicate, claim->refused.reason),
	    "sched_move can give an instance other amounts on another host.",
	};
}

char *
RefusalToReason(const Refusal *refusal)
{
	/* The message of a quota has its figures already. */
	return refusal->detail && refusal->code != ERRCODE_SCHED_OVER_QUOTA
	           ? psprintf("%s. %s", refusal->message, refusal->detail)
	           : pstrdup(refusal->message);
}

void
RefusalRaise(const Refusal *refusal)
{
	ereport(ERROR, errcode(refusal->code), errmsg("%s", refusal->message),
	        refusal->detail ? errdetail("%s", refusal->detail) : 0,
	        refusal->hint ? errhint("%s", refusal->hint) : 0);
}
