/*
 * clearing.h
 *	  Making room for a waiting job's step, on the hosts that are cheapest to clear.
 */
#ifndef SCHEDPG_REBALANCE_CLEARING_H
#define SCHEDPG_REBALANCE_CLEARING_H

#include "rebalance/draft.h"

typedef struct Clearing
{
	Draft *draft;
	const Problem *step;
	const uint64 *reserved; /* the hosts on which room is reserved for it, or NULL */
	const uint64 *allowed;  /* those that it may use. Only the listed ones are cleared */
	bool is_joint;          /* all obstacles are relocated in one search, so that one can eject another */
	uint32 variant;         /* see Handicap */

	/* Instances that it may still look at. It lowers this. */
	int64 effort;

	/* It adds the Movers that it has found in the way, from the cheapest hosts on. */
	List *obstacles;
} Clearing;

/*
 * Where the step must stay together, the hosts of its most promising domains, as a bitmap for each. Otherwise
 * one bitmap, of all the allowed hosts.
 */
extern List *ClearingSites(Clearing *clearing);

/*
 * Shifts instances until each instance of the step has had room on the site. The planner has the last word on
 * whether they fit. If it returns false, the draft is as it was.
 */
extern bool ClearSite(Clearing *clearing, const uint64 *site);

/* How many instances with that need the amounts would hold. */
extern double TimesThatFit(const Draft *draft, const double *need, const double *room);

#endif
