/*
 * cycle_pass.h
 *	  What the parts of the cycle share.
 *
 * A pass plans on one snapshot of the fleet, with every placement on trial. It locks a job, a quota, a group
 * or a host when a plan first needs it, and never waits: what it cannot have is left to a later pass. So
 * nothing that it has accepted can fail, and at its end it writes each row once.
 */
#ifndef SCHEDPG_CYCLE_PASS_H
#define SCHEDPG_CYCLE_PASS_H

#include "batch/gang.h"
#include "cycle/blame.h"
#include "ops/claim.h"
#include "ops/cycle.h"
#include "queue/order.h"
#include "store/copy/copy.h"

/* From HELD_BY_GANG on, the job is not tried again in the pass. */
typedef enum Hindrance
{
	HELD_BY_NOTHING, /* as far as is known */
	HELD_BY_ROOM,
	HELD_BY_FLEET, /* it would not fit the empty hosts */
	HELD_BY_QUOTA,
	HELD_BY_GANG,
	HELD_BY_ERROR,
	HELD_BY_LOCK
} Hindrance;

/* Jobs that every predicate treats alike, so that what is found for one holds for the rest. */
typedef struct Likeness
{
	bool runs_plugins;
	bool fickle; /* placing other work can make a host take it that did not before */

	int sweep;          /* in which the next two were found */
	int32 too_many;     /* so many did not fit; 0 if none have failed */
	Decision *decision; /* for offers */

	int32 explained; /* the count that the next three are for */
	int32 fitted;
	Hindrance hindrance;
	const char *detail;
} Likeness;

/* The jobs of one gang that lack their minimum. */
typedef struct Party
{
	List *members; /* Waiting */
	Gang step;
	int failed_in_sweep;
	int64 fitted_beside; /* how many the pass had placed when it last fitted, or -1 */
	bool explained;
} Party;

typedef struct Waiting
{
	Job *job;
	Request *request;
	Party *party;
	Likeness *likeness; /* once it has been needed */
	List *budgets;
	bool knows_budgets;
	bool locked;
	List *planned; /* Planned */
	Hindrance hindrance;
	const char *reason;
	GangMember alone; /* its step, when that involves no other job */
	OrderedJob *ordered;
	Task task;
} Waiting;

typedef struct Planned
{
	Placement placement;
	Event event;
} Planned;

typedef struct Pass
{
	CycleOptions options;
	MemoryContext context;
	MemoryContext scratch; /* for one step */
	Fleet *fleet;
	Fleet *emptied;
	QueueTree *queues;
	const ResourceSum *capacity;
	List *waiting; /* in order of arrival */
	QueueOrder *order;
	ByteMap *likenesses;
	struct Budgets *budgets;

	uint64 *available; /* the hosts that have not been found locked or changed */
	uint64 *locked;
	int sweep; /* from 1 */
	int jobs_served;
	int64 placed;
	int64 pending;
	List *events;
	List *windows;      /* CycleRecord */
	Policy last_policy; /* of the last window; POLICY_SCORE until there is one */

	bool keeps_reservation; /* for a pass outside a cycle, which has no right to end it */
	bool target_started;
	bool sweep_again;
	bool cut_short;
	bool met_locks;
	bool met_changes;
} Pass;

typedef enum Acceptance
{
	ACCEPTED,
	REFUSED_FOR_NOW,
	PLAN_AGAIN /* it has lost a host */
} Acceptance;

#define WaitingPlaced(waiting) ((waiting)->job->placed + list_length((waiting)->planned))
#define WaitingLeft(waiting) ((waiting)->job->count - WaitingPlaced(waiting))
#define WaitingShortfall(waiting) Max((waiting)->job->min_count - WaitingPlaced(waiting), 0)
#define WaitingIsOpen(waiting) (WaitingLeft(waiting) > 0 && (waiting)->hindrance < HELD_BY_GANG)
#define WaitingIsDisplaced(waiting) ((waiting)->job->placed > 0 && WaitingShortfall(waiting) > 0)
#define StepJob(step, i) ((Waiting *) (step)->members[i].job)

/* cycle_jobs.c. A step is what a job needs next: its gang's minimums, its own, or one instance. */
extern Pass *PassCreate(CycleOptions options, Fleet *fleet);
extern Fleet *AcquireFleetAndQueues(void);
extern Fleet *PassEmptied(Pass *pass);
extern Fleet *PassEmptiedFor(Pass *pass, const Gang *step); /* within TryPlanner */
extern const ResourceSum *PassCapacity(Pass *pass);
extern void PassAddJobs(Pass *pass, const List *jobs); /* with all the pending jobs of any gang among them */
extern char *ReasonOfShortGang(const char *gang, int jobs, int size);
extern Gang NextStep(Waiting *waiting);
extern void Hinder(Waiting *waiting, Hindrance hindrance, const char *reason); /* and its gang */
extern QueueOrder *OrderJobs(Pass *pass, const List *jobs);

/*
 * Runs a step's planning in the scratch context, which it first empties, and undoes what that leaves on
 * trial. If it raises, the job is set aside and the result is false.
 */
typedef bool (*Planner)(Pass *pass, Waiting *waiting, Gang *step, void *arg);

extern bool TryPlanner(Pass *pass, Waiting *waiting, Gang *step, Planner planner, void *arg);

/* cycle_reasons.c */
extern Likeness *LikenessOf(Pass *pass, Waiting *waiting); /* may raise */
extern bool StepMayFit(Pass *pass, Waiting *waiting, const Gang *step);
extern bool StepSurelyFails(Pass *pass, Waiting *waiting, const Gang *step); /* needs no TryPlanner */
extern void StepFailed(Pass *pass, Waiting *waiting, const Gang *step);
extern bool StepFits(Pass *pass, Waiting *waiting);
extern void Explain(Pass *pass, Waiting *waiting); /* sets its hindrance and reason */

/* cycle_quota.c. These set the hindrance of a job that is refused. */
extern int32 QuotaRoom(Pass *pass, Waiting *waiting,
                       const Gang *step); /* 0, or a bound on its first member */
extern bool QuotaLock(Pass *pass, Waiting *waiting);
extern bool QuotaTry(Pass *pass, Gang *step); /* cuts each plan down, but not below its member's count */
extern void QuotaKeep(Pass *pass);
extern void QuotaWrite(Pass *pass);

/* cycle_turns.c. Accepting takes the placements of the step's members, which must not be on trial. */
extern bool MayServe(Pass *pass, const Waiting *waiting);
extern Acceptance Accept(Pass *pass, Waiting *waiting, Gang *step);
extern bool LockJob(Pass *pass, Waiting *waiting);
extern bool LockHost(Pass *pass, int slot);
extern void WriteHosts(Pass *pass);
extern void SweepByScore(Pass *pass);

/* cycle_offers.c */
extern void SweepByOffers(Pass *pass);

/* cycle.c. Places the gang's jobs, or for NULL all; the fleet has been released by then. */
extern Pass *PassesRun(CycleOptions options, const char *gang, CycleResult *result);

/* cycle_reserve.c */
extern void ReservationEndIfOver(CycleResult *result);
extern void ReservationRefreshStart(Pass *pass);
extern void ReservationNoteStart(Pass *pass, const Waiting *waiting);
extern void ReservationEndStarted(void);
extern void ReservationAdvance(const List *waiting, CycleResult *result);

#endif
