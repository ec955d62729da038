/*
 * cycle.h
 *	  Serving the jobs that wait.
 */
#ifndef SCHEDPG_CYCLE_H
#define SCHEDPG_CYCLE_H

#include "strategy/policies.h"
#include "store/events.h"
#include "store/jobs.h"

#define NEXT_CYCLE_REASON "waiting for the next cycle"

typedef struct CycleOptions
{
	Policy policy;
	int32 window_size; /* 0 to compute it */
	int32 max_jobs;    /* 0 for no limit */
	bool places_only;  /* leaves reasons and the election to a later cycle */
	bool background;   /* records nothing if it did nothing */
} CycleOptions;

typedef struct CycleResult
{
	List *events;
	List *windows; /* CycleRecord */
	int64 last_event;
	int64 placed;
	int64 pending;
	bool unfinished; /* another cycle could do more at once */
	bool reserving;  /* the reservation wants more hosts */
	bool met_locks;
	bool ended_reservation;
} CycleResult;

typedef struct PolicyChoice
{
	Policy policy;
	double distribution; /* 0 for none */
	int64 instances;
} PolicyChoice;

/* cycle.c */
extern CycleResult CycleRun(CycleOptions options);

/* cycle_offers.c. As of the active snapshot. */
extern PolicyChoice CycleNextPolicy(Policy criterion, int32 window_size);

/* cycle_reserve.c. The times are in milliseconds. */
extern int reservation_min_wait;
extern int reservation_timeout;
extern double reservation_max_share;

/*
 * cycle_submit.c, for a new job. The first checks it against its gang, and tells whether that is yet to
 * start.
 */
extern bool JoinsWaitingGang(const Job *job);
extern List *SubmitToGang(Job *job); /* returns its placements; may store it */

/* The reason of a new job that is left to the cycle. */
extern const char *ReasonToAwaitCycle(void);

/* Why it must leave the room to a pending job that comes before it, or NULL. */
extern const char *ReasonToYield(Job *job);

#endif
