/*
 * cycle.h
 *	  Serving the jobs that wait.
 */
#ifndef SCHEDPG_CYCLE_CYCLE_H
#define SCHEDPG_CYCLE_CYCLE_H

#include "planner/job.h"
#include "store/events.h"
#include "strategy/policies.h"

typedef struct CycleOptions
{
	Policy policy;
	int32 window_size; /* 0 to compute it */
	int32 max_jobs;    /* 0 for no limit */
	bool places_only;  /* leaves preemption, reasons and the election to a later cycle */

	/*
	 * Makes it a background cycle, which returns no events, records nothing if it did nothing, and keeps its
	 * batches short. After each that holds a lock this is to commit and begin anew, and to return whether the
	 * cycle should go on. The caller's memory context must outlast that.
	 */
	bool (*commit)(int64 last_event);
} CycleOptions;

typedef struct CycleResult
{
	List *events;
	int64 last_event; /* 0 if there was none */
	int64 placed;
	int64 pending;
	bool unfinished; /* another cycle could do more at once */
	bool owes_reasons;
	bool met_locks;
	bool has_preempted;
	TimestampTz next_preemption; /* when the next preemption.delay runs out, or NEVER */
} CycleResult;

typedef struct PolicyChoice
{
	Policy policy;
	double distribution; /* 0 for none */
	int64 instances;
} PolicyChoice;

/* cycle.c */
extern CycleResult CycleRun(CycleOptions options);

/* What is expected of a pending job. */
typedef struct Prediction
{
	const char *job;
	int32 rank;             /* in the line; 0 if it is held back */
	TimestampTz starts_at;  /* NEVER if that is not known */
	const char *blocked_by; /* once the next cycle has run */
} Prediction;

/* forecast.c. The Prediction for each pending job in order of rank, or for just the one of that name. */
extern List *Forecast(const char *job, Snapshot snapshot);

/* offers.c */
extern PolicyChoice CycleNextPolicy(Policy criterion, int32 window_size, Snapshot snapshot);

/* reserve.c. The times are in milliseconds. */
extern int reservation_depth;
extern int reservation_min_wait;
extern int reservation_timeout;
extern double reservation_max_share;

/* liveness.c */
extern int evacuate_after; /* in milliseconds; 0 for never */
extern double evacuate_max_share;

/* line.c */
extern char *ReasonOfShortGang(const char *gang, int jobs, int size);

/*
 * yield.c. Why a new job must leave the room to a pending one that comes before it, or NULL. It is the last
 * of the jobs, and the others are its gang.
 */
extern const char *ReasonToYield(const List *jobs);

#endif
