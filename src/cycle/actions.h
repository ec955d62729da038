/*
 * actions.h
 *	  What the actions of a cycle share.
 *
 * An action does its work in batches. A batch looks at one snapshot, and offers steps, each of which is a
 * plan. A step is accepted if its guards can be had without waiting. At its end the batch writes all that it
 * accepted, each row once.
 */
#ifndef SCHEDPG_CYCLE_ACTIONS_H
#define SCHEDPG_CYCLE_ACTIONS_H

#include "commit/commit.h"
#include "cycle/cycle.h"
#include "cycle/future.h"
#include "store/view.h"
#include "strategy/backlog.h"

typedef struct Cycle
{
	CycleOptions options;
	CycleResult result;
	MemoryContext context;
	List *windows;  /* CycleRecord */
	Future *future; /* on which a forecast plays it, or NULL */
	bool is_stopped;
	int32 served;          /* the jobs that count toward max_jobs */
	bool has_reservations; /* when it began, other than promises */
	bool has_elected;      /* and nothing has happened since that calls for another election */
	bool has_revised;      /* an election has changed or ended a reservation, which may let other jobs in */
	bool has_overtaken;    /* since the last election, a job has started ahead of one with a reservation */

	/*
	 * The jobs that could not be written, and that this cycle leaves alone: the error, or "" for a busy row.
	 */
	ByteMap *set_aside;
	List *set_aside_names;
} Cycle;

#define CycleIsBackground(cycle) ((cycle)->options.commit != NULL)

typedef struct Batch
{
	Cycle *cycle;
	View *view;
	SchedPlan *plan;   /* all the steps so far */
	uint64 *available; /* the hosts that have not been found locked or changed */
	bool met_changes;  /* a newer snapshot could do more */

	struct Roll *stored_reservations; /* read when the first target starts */

	Commit *commit;
	bool holds_queues;
	TimestampTz began_at;  /* by the system's clock, in a background cycle */
	TimestampTz locked_at; /* of its first offer, or 0 */
} Batch;

typedef enum Acceptance
{
	STEP_ACCEPTED,
	STEP_LOST_HOSTS, /* they are no longer available, so it may be planned again */
	STEP_LOCKED_OUT  /* of a job, an account or a group */
} Acceptance;

/* batch.c. "make" is called again if its steps have to be undone, and must then begin afresh. */
extern void BatchRun(Cycle *cycle, void (*make)(Batch *batch, void *arg), void *arg);

/* Ends a background cycle's transaction, if that lets go of anything. */
extern void CycleLetGo(Cycle *cycle, int64 last_event);

/* Takes a step that was made on the batch's plan. */
extern Acceptance BatchOffer(Batch *batch, const SchedPlan *step);

/* The same, for a step that only gives a job a reason. */
extern void BatchExplain(Batch *batch, Job *job, const char *reason, const char *blocked_by);

/* Records events outside a batch, and lets go. It leaves the cycle's memory context current. */
extern void CycleRecordEvents(Cycle *cycle, List *events);

extern void BatchRecord(Batch *batch, Event event);
#define CycleSetsAside(cycle, job) (NameMapGet((cycle)->set_aside, job) != NULL)

/* The actions, each in the file of its name. */
extern void Watch(Cycle *cycle); /* liveness.c */
extern void Expire(Cycle *cycle);
extern void TimeOut(Cycle *cycle);   /* expire.c */
extern void Arrive(Cycle *cycle);    /* expire.c */
extern void Evacuate(Cycle *cycle);  /* liveness.c */
extern void Unreserve(Cycle *cycle); /* reserve.c */
extern void Allocate(Cycle *cycle);
extern void Preempt(Cycle *cycle);
extern void Explain(Cycle *cycle);

/* reserve.c. Ends the reservation if it was for this job, which has started. Returns whether it was. */
extern bool ReservationNoteStart(Batch *batch, const Job *job);

/* reserve.c. Records the events of a promise, which takes the place of its job's reservation. */
extern void ReservationNotePromise(Batch *batch, const Reservation *promise);

/* A walk that has found so many jobs to be hopeless leaves the rest to the next, which passes over those. */
#define MOST_HOPELESS 1024

/* Reserves room for the first jobs that cannot start, unless the last election still stands. */
extern void Reserve(Cycle *cycle);

/* Brings the reservations up to date, and gives out no new one. */
extern void Revise(Cycle *cycle);

/* Sets what a sieve needs to know of the jobs that may be elected. */
extern void SieveSetElectable(Sieve *sieve, const Fleet *fleet);

#endif
