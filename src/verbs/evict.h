/*
 * evict.h
 *	  A submit that evicts others at once, where it would otherwise be refused.
 */
#ifndef SCHEDPG_VERBS_EVICT_H
#define SCHEDPG_VERBS_EVICT_H

#include "commit/claim.h"

/* A claim, with what its attempts have learnt of those that it must evict. */
typedef struct EvictingClaim
{
	Claim claim; /* its last job is the one that the caller named */
	MemoryContext context;
	bool evicts;
	List *victim_names; /* sorted */
	ByteMap *victims;   /* the Jobs of those, which this attempt has locked */
	bool ends_lapsed_holds;
	const char *obstacle; /* why the last attempt found no victims */
} EvictingClaim;

/* Has the claim evict, if its job asks to and preemption is on. */
extern void EvictingBegin(EvictingClaim *claim);

/*
 * A plan that evicts what keeps the problem from having a solution, with that work off the view. It is empty
 * if the claim does not evict, or that would not help. The owner of each ask is its Job.
 */
extern SchedPlan *PlanToEvict(EvictingClaim *claim, View *view, Problem *problem);

/* Raises the refusal. A job that lacks room, and asked to evict others, is told why it did not. */
extern void EvictingRefuse(const EvictingClaim *claim, Refusal refusal);

#endif
