/*
 * plan.h
 *	  A plan: a list of edits to any number of jobs, as a value.
 *
 * Making one changes nothing, not even the jobs that it is made from. Only commit.h acts on it.
 */
#ifndef SCHEDPG_COMMIT_PLAN_H
#define SCHEDPG_COMMIT_PLAN_H

#include "base/names.h"
#include "engine/kept.h"
#include "planner/job.h"
#include "planner/refusal.h"
#include "store/events.h"
#include "store/reservations.h"
#include "strategy/policies.h"

/* All that a plan does to one job. */
typedef struct JobEdit
{
	Job *stored; /* committing brings it up to date */
	Job job;     /* as it will be; with a count of 0 it ends */
	int32 placed_before;
	List *kept_before;

	/*
	 * The placements of the instances that change, as they are and as they will be. One with an id of 0 is
	 * new, and gets the lowest free number unless it has one. The two ends of a move are next to each other.
	 */
	List *before;
	List *after;
	List *removed;        /* those of "before" that are not in "after", each with its outcome */
	bool is_done;         /* the job ends, and has done its part in its gang */
	bool relies_on_quota; /* its accounts are guarded, though the plan charges them nothing */
} JobEdit;

#define EditChangesQueue(edit) (!NameEquals((edit)->stored->queue, (edit)->job.queue))

/* A host that must stay as a plan saw it, though the plan puts nothing there. */
typedef struct HostVersion
{
	const char *name;
	ItemPointerData guard;
} HostVersion;

typedef struct SchedPlan
{
	MemoryContext context;
	const struct SchedPlan *base; /* a plan that this one goes on from, or NULL */
	List *edits;                  /* JobEdit */
	ByteMap *by_job;              /* the same, once there are several */
	List *groups;                 /* PlacementGroup, that gain members */
	List *hosts;                  /* HostVersion */
	bool is_forced;               /* it is charged to the quotas, and not held to them */

	/* What a cycle records. */
	List *reservations;       /* StoredReservation, to store */
	List *ended_reservations; /* and to remove */
	List *events;
	List *cycles;  /* CycleRecord */
	Policy policy; /* to mark as current, or POLICY_NONE */

	/* Once it has been committed. */
	int64 last_event;

	/* How well the maker did. */
	int64 shortfall; /* 0 if it has all that it wanted; less is better */
	int depends;     /* as in Problem */
	bool met_quota;
	Refusal refusal; /* if it was asked to explain a shortfall */
	bool is_refused; /* it has less than it needs */
} SchedPlan;

/* A convoy that a plan starts is numbered -1, -2 and so on, until the plan is committed. */
#define NewConvoy(number) (-1 - (int64) (number))

extern SchedPlan *PlanCreate(void);
extern SchedPlan *PlanCreateOn(const SchedPlan *base);

/* Appends a plan that was made on this one. What is new in it is copied, so its memory may go. */
extern void PlanAbsorb(SchedPlan *plan, const SchedPlan *step);

/* The job as the plan has it so far, without adding it to the plan. */
extern const Job *PlanPeek(const SchedPlan *plan, const Job *job);

/* What this plan itself does to the job, or NULL. */
extern JobEdit *PlanFind(const SchedPlan *plan, const char *job);

/* Has the plan store the job. Change the result's "job", and not the argument. */
extern JobEdit *PlanJob(SchedPlan *plan, Job *job);

/* Replaces all the placements of some instances. Those that keep their ids come in the same order. */
extern JobEdit *PlanChange(SchedPlan *plan, Job *job, const List *before, const List *after);

/* Places pending instances. */
extern JobEdit *PlanAdd(SchedPlan *plan, Job *job, const Request *request, const List *placements);

/* Removes whole instances. They leave the job's count too, unless the outcome has them wait again. */
extern JobEdit *PlanRelease(SchedPlan *plan, Job *job, const List *placements, Outcome outcome,
                            const char *detail);
#define WaitsAgain(job, outcome) (OutcomeInterrupts(outcome) && JobRestarts(job))

/* Whether automatic evacuation may touch the job's placement. */
extern bool MayBeEvacuated(const Job *job, const Placement *placement);

/* Ends the job, whose placements these all are. */
extern void PlanEnd(SchedPlan *plan, Job *job, const List *placements, Outcome outcome);

/* Undoes holds. If nothing else is placed, the instances that were never confirmed do not wait on. */
extern void PlanEndHolds(SchedPlan *plan, Job *job, const List *held, Outcome outcome);
extern List *LapsedAmong(const List *placements, TimestampTz now);

/*
 * Promises the job, and its gang, the room of those planned placements and their quota. It is for work that
 * waits for others to stop, which they will have done by "starts_at". Later plans on the same view do not see
 * the promise, so their maker keeps the placements on trial.
 */
extern void PlanPromise(SchedPlan *plan, const Job *job, const List *placements, TimestampTz starts_at);

/* Notes what the plan relies on, and what solving a problem found. */
extern void PlanRelyOnGroups(SchedPlan *plan, const Request *request);
extern void PlanRelyOnHost(SchedPlan *plan, const Host *host);
extern void PlanNote(SchedPlan *plan, const Problem *problem);

#endif
