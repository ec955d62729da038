/*
 * claim.h
 *	  Taking room for a verb: making a plan until one can be committed, and waiting for what is in its way.
 */
#ifndef SCHEDPG_COMMIT_CLAIM_H
#define SCHEDPG_COMMIT_CLAIM_H

#include "commit/commit.h"
#include "store/view.h"

typedef struct Claim Claim;

/* A maker puts this first in a struct of its own. */
struct Claim
{
	/* Is called any number of times, and changes nothing but the view. */
	SchedPlan *(*make)(Claim *claim, View *view);

	/*
	 * Optional. It begins each attempt, and what it locks or writes is undone if the attempt must wait. It
	 * may return false to begin again.
	 */
	bool (*prepare)(Claim *claim, Commit *commit);

	List *jobs;       /* which are locked, or new */
	List *charged;    /* those whose quotas the plan is held to */
	bool explains;    /* a plan that falls short must say why */
	bool begins_anew; /* the maker sets this if it needs more prepared */

	List *convoys;       /* that have lost members to it, in the caller's memory; it finishes those that have
	                        arrived */
	const char *in_hand; /* after an error: the job that was being planned or written, if one was */
};

/* Commits the best plan that there is, which may do nothing, and returns it. */
extern SchedPlan *ClaimRun(Claim *claim);

/*
 * lapsed.c. Ends the lapsed holds of those jobs, whose names are sorted. Returns the plan that did so, or
 * NULL if there were none. The caller finishes the convoys that they have left.
 */
extern SchedPlan *EndLapsedHolds(const List *names);

/*
 * Takes the lapsed holds of other jobs off the view, and returns their placements. *charged gets the names of
 * the jobs that are under one of its accounts.
 */
extern List *SupposeHoldsEnded(View *view, const List *spared, List **charged);

#endif
