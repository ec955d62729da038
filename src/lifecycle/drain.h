/*
 * drain.h
 *	  What the two halves of a drain share: drain.c finds and locks the work, and drain_plan.c finds it hosts.
 */
#ifndef SCHEDPG_LIFECYCLE_DRAIN_H
#define SCHEDPG_LIFECYCLE_DRAIN_H

#include "lifecycle/lifecycle.h"

/* What has gone wrong with a job in an earlier try of the drain. */
typedef struct Fault
{
	const char *message;
	bool is_untouchable; /* not even its loss of the host could be written */
	bool is_exempt;      /* or it has asked not to be evacuated */
} Fault;

typedef struct Draining
{
	Claim claim;
	const char *host;
	bool lost;
	bool is_automatic;
	ByteMap *faults; /* by job */
	int tries;       /* at locking all the host's jobs before the host */

	/* A group that cannot stay in its domain takes its members on other hosts along, as escorts. */
	bool with_escorts;
	List *escort_jobs;

	/* Of the attempt in hand. */
	ByteMap *jobs;
	List *residents; /* the host's placements, by job and instance */
	List *results;   /* Drained, of the last plan that was made */

	MemoryContext context; /* outlasts the attempts */
} Draining;

extern SchedPlan *MakeDrainPlan(Claim *claim, View *view);

#endif
