/*
 * claim.h
 *	  Taking room: plan on the copy, lock what the plan relied on, and write.
 */
#ifndef SCHEDPG_CLAIM_H
#define SCHEDPG_CLAIM_H

#include "engine/plan.h"
#include "store/jobs.h"

typedef struct Refusal
{
	int code;
	const char *message;
	const char *detail;
	const char *hint;
} Refusal;

typedef struct Claim Claim;

struct Claim
{
	Job *job; /* locked, or its name reserved */
	Request *request;
	int least;
	int most;

	/* Puts up to "most" placements on trial. NULL means each on the best host. */
	List *(*plan)(Claim *claim, Decision *decision, const HostFilter *filter);
	List *replaced;    /* placements that the new ones stand in for */
	bool explains;     /* why fewer than "most" were placed */
	Objection refused; /* set by a plan that has no choice of host */
	const char *refused_host;
	const Placement *moving; /* the old end of a move */
	bool changes_old_end;    /* the caller will write its host, which is locked with the new one */
	bool forced;             /* charged to its quotas, and not held to them */

	List *accounts; /* of its queues, once they are locked */
	List *placed;
	Refusal refusal;
};

/*
 * claim.c. Returns whether "least" or more fit. Their hosts' totals then include them, and the caller must
 * store the placements and the job.
 */
extern bool ClaimRun(Claim *claim);
extern List *ClaimPlan(Claim *claim, Fleet *fleet, const HostFilter *filter);

/* refusal.c. "fitted" instances are on trial in the fleet. */
extern Refusal RefusalOfClaim(Claim *claim, Fleet *fleet, int fitted);
extern bool ClaimFitsWhenEmpty(const Claim *claim, Fleet *fleet, int wanted);
extern Refusal RefusalOfDecision(Decision *decision, int fitted, int wanted, bool for_good);
extern char *RefusalMessage(const char *job, int fitted, int wanted, bool for_good);
extern char *RefusalToReason(const Refusal *refusal);
extern void RefusalRaise(const Refusal *refusal) __attribute__((noreturn));

#endif
