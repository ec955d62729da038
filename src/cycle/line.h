/*
 * line.h
 *	  The line: the pending jobs that are worth trying, in the one order of the queues.
 *
 * Allocating, electing a reservation's target and yielding under "wait" all walk a line. It takes jobs from
 * the backlog only as it gets near them, and reads a job's row only when it is its turn.
 */
#ifndef SCHEDPG_CYCLE_LINE_H
#define SCHEDPG_CYCLE_LINE_H

#include "cycle/cycle.h"
#include "queue/order.h"
#include "store/copy/backlog.h"
#include "store/view.h"

/* What has been found out for the jobs of one equivalence class, as long as the line lasts. */
typedef struct JobClass
{
	int depends;
	bool runs_plugins;
	int32 too_many;     /* so many instances did not fit; 0 if none have failed */
	bool is_parkable;   /* and only a change to some host could make them fit */
	Decision *decision; /* for offers.c */
	uint64 decided_at;  /* the fleet's trims by then */
	int32 explained;    /* the count that the refusal is for */
	Refusal refusal;
} JobClass;

/* The jobs of a gang that has yet to start. */
typedef struct Gang
{
	List *members;       /* Waiting */
	int64 fitted_beside; /* how many the line had placed when it last fitted, or -1 */
} Gang;

typedef struct Waiting
{
	PendingJob *entry; /* NULL for a job that is not stored yet */
	Job *job;          /* once it has been read */
	Request *request;  /* once it has been planned */
	JobClass *class;
	Gang *gang;

	int32 gained;       /* instances, while the line has lasted */
	bool is_closed;     /* it is not to be tried again in this line */
	bool is_locked_out; /* though it may fit */
	List *obstacles;    /* the Guards that its steps could not have */
	const char *reason; /* once it has been explained, or has raised an error */
	const char *blocked_by;
	bool is_explained;

	const uint64 *domains; /* as in Ask, once its gang has started in this line */

	const Bitmapset *precedes;             /* as Line.precedes was at its last turn */
	const struct Reservation *reservation; /* its own, until the line has got past it */

	OrderedJob *ordered;    /* while it is in the order */
	struct LaneState *lane; /* if it came from one */
	Task task;              /* for offers.c */
} Waiting;

typedef struct Line
{
	View *view;
	Backlog *backlog;
	Sieve sieve;
	bool ignores_quotas;
	const uint64 *available; /* the hosts that plans may use, or NULL for all */

	MemoryContext context;
	MemoryContext scratch; /* for one step */
	uint64 number;
	QueueOrder *order;
	double last_start;         /* of the reservations that it has got past, in seconds from now */
	const Bitmapset *precedes; /* the reservations that it has yet to get past; replaced, and never changed */
	List *lanes;               /* LaneState */
	List *read;                /* the Waiting whose rows have been read */
	ByteMap *classes;
	ByteMap *gangs;
	ByteMap *remarks; /* for preempt.c, by kind of job */
	int64 placed;
	int64 measured_at; /* what "placed" was when the sieve was last measured */
} Line;

#define WaitingPlaced(waiting) ((waiting)->job->placed + (waiting)->gained)
#define WaitingLeft(waiting) ((waiting)->job->count - WaitingPlaced(waiting))
#define WaitingShortfall(waiting) Max(JobShortfall((waiting)->job) - (waiting)->gained, 0)
#define WaitingIsOpen(waiting) (!(waiting)->is_closed && WaitingLeft(waiting) > 0)

/* Its request and its class depend on that. */
static inline void
WaitingSetPlace(Waiting *waiting, const Bitmapset *precedes)
{
	if (waiting->precedes != precedes)
		waiting->class = NULL;
	waiting->precedes = precedes;
}

/* line.c. Create a line, set its sieve, and then start it. */
extern Line *LineCreate(View *view);
extern void LineStart(Line *line,
                      const Job *newcomer); /* which may be NULL, and comes as a Waiting without an entry */

/* The job whose turn it is, or NULL. It stays until it is dropped. */
extern Waiting *LineNext(Line *line);
extern void LineDrop(Line *line, Waiting *waiting);

/* Whether every job has been dropped. A batch that is full then needs no other, which would line up again. */
extern bool LineIsEmpty(Line *line);

extern Waiting *LineFind(Line *line, const char *job); /* NULL if it is not pending, or is held back */

/* Counts instances that the job has been given, for its place in the order. */
extern void LineCharge(Line *line, Waiting *waiting, const List *placements);

/* Says that the quotas of the job's lane have all the reservations that they may. */
extern void LineNoteQuotaReserved(const Waiting *waiting);

/* The reservations that hold off the jobs whose turn is next, and the seconds within which work may yet end.
 */
extern List *LineHeldBy(const Line *line, double *seconds);

/* Closes the job, and its gang. The reason may be NULL. */
extern void LineClose(Line *line, Waiting *waiting, const char *reason);

/*
 * Remembers the lanes in which a quota has kept a job from its chance. "is_complete" says that this line has
 * gone through every job, so that the other lanes have caught up.
 */
extern void LineNoteThrottled(Line *line, bool is_complete);

/*
 * parking.c. Sets the sieve to the jobs that could fit by now: under the ceiling, and if parked, on a freed
 * host.
 */
extern void LineMeasure(Line *line);

/* The same, leaving the ceiling as it is. */
extern void LineMeasureOffers(Line *line);

/* The most of each resource that one of those hosts has free, or for NULL any host. */
extern Footprint LineRoomOn(const Line *line, const uint64 *hosts);

/* Wakes the parked jobs that a change of the configuration or the reservation concerns. */
extern void LineNoteChanges(Line *line);

/* Begins to offer the hosts that have come free, and returns whether there were any. */
extern bool LineTakeFreed(Line *line);

/* To be called when every job has had its chance at those hosts. */
extern void LineEndOffers(Line *line);

/* step.c. A step is what a job needs next: its gang's minimums, its own, or one instance. */
typedef bool (*StepPlanner)(Line *line, Waiting *waiting, Problem *step, void *arg);

/* The owner of each ask is its Waiting. It raises if a job's request does. */
extern void StepPose(Line *line, Waiting *waiting, Problem *step);

/*
 * Calls the planner with the step, in the scratch context, which it first empties. Nothing is left on trial.
 * If it raises, the job is closed with the error as its reason, and the result is false.
 */
extern bool StepTry(Line *line, Waiting *waiting, Problem *step, StepPlanner planner, void *arg);

/* For a planner: solves the step. If there is no solution, it closes the job and parks it if it may. */
extern bool StepSolve(Line *line, Waiting *waiting, Problem *step);
extern bool StepPlace(Line *line, Waiting *waiting,
                      Problem *step); /* the same, for hosts that will be used */

/*
 * Whether a job of its class has failed with as few. Then it closes the job in the same way, at little cost.
 */
extern bool StepSurelyFails(Line *line, Waiting *waiting);

extern bool StepFits(Line *line, Waiting *waiting);

/* A planner. Whether the step would not fit even the emptied fleet, which the backlog then remembers. */
extern bool StepIsHopeless(Line *line, Waiting *waiting, Problem *step, void *arg);

/* Sets the reason of the job and its gang. The reason stays NULL if it fits. */
extern void StepExplain(Line *line, Waiting *waiting);

/* The placements of a job that has lost some of its minimum, and so cannot wait for the others to end. */
extern List *StepStaying(Line *line, const Waiting *waiting);

/* preempt.c. The step's refusal as a reason, with what the job has been promised or why it cannot preempt. */
extern const char *ReasonUnderPreemption(Line *line, Waiting *waiting, const Problem *step,
                                         const Refusal *refusal);

#endif
