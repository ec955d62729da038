/*
 * lifecycle.h
 *	  What both the verbs and the cycle do to work that has been placed: stop it, and take it off a host.
 */
#ifndef SCHEDPG_LIFECYCLE_LIFECYCLE_H
#define SCHEDPG_LIFECYCLE_LIFECYCLE_H

#include "commit/claim.h"
#include "commit/moves.h"

/* stop.c */
extern int stop_grace; /* in milliseconds */

/* Stops whole instances, and returns a placement of each that was not stopping already. */
extern List *PlanStop(View *view, SchedPlan *plan, Job *job, const List *placements, Outcome outcome,
                      const char *detail);

/* Frees the room of an instance that is stopping. The detail is used if the stop has none. */
extern void PlanStopped(SchedPlan *plan, Job *job, Placement *placement, const char *detail);

/*
 * Stops the rest of a gang if the plan leaves it below its minimum, and returns a placement of each instance.
 * "jobs" are all its members, and "struck" those that have just lost instances. With OUTCOME_REQUEUED, only
 * instances that are placed count.
 */
extern List *PlanGangFallout(View *view, SchedPlan *plan, const List *jobs, const List *struck,
                             Outcome outcome);

/* drain.c */
typedef enum DrainKind
{
	DRAIN_PLANNED,
	DRAIN_LOST,
	DRAIN_DOWN /* as if lost; but the host stays enabled, and so does work that may not be evacuated */
} DrainKind;

typedef struct Drained
{
	const char *job;
	int32 instance;
	const char *to_host;
	const char *reason;
	const char *gang;
	int64 convoy;   /* that it was already moving with */
	bool is_lost;   /* its placement on the host has gone */
	bool is_placed; /* to_host is new */
	bool is_stuck;  /* an error keeps it on the host */
} Drained;

extern List *Drain(const char *host, DrainKind kind);

#endif
