/*
 * job.h
 *	  A job: a request, how many instances it wants, and on what terms.
 */
#ifndef SCHEDPG_PLANNER_JOB_H
#define SCHEDPG_PLANNER_JOB_H

#include "engine/mode.h"
#include "engine/request.h"
#include "storage/itemptr.h"

#define JOB_MAX_INSTANCES 1000000

/* The reasons of a job that no cycle has tried yet. */
#define NEXT_CYCLE_REASON "waiting for the next cycle"
#define GATED_REASON "is gated, until sched_alter lifts that"
#define STOPPING_REASON "waiting for its other instances to stop"
#define PROMISED_REASON "waiting for instances to stop in the room that it has been promised"
#define YIELD_REASON_END "comes first, and could use the room"

typedef struct Job
{
	ItemPointerData row; /* invalid until it is stored */
	const char *name;
	Request request;
	NullableDatum arguments[REQUEST_ARGUMENTS]; /* the same as they were written, which is what is stored */

	int32 count; /* placed or pending */
	int32 min_count;
	int32 placed;
	int32 stopping;  /* of those that are placed */
	int32 confirmed; /* pending instances that were confirmed before they lost their hosts */
	JobMode mode;
	int32 priority;
	const char *queue;
	const char *owner;
	List *owner_groups;
	const char *gang;
	int32 gang_size;
	const Interval *duration;
	const Interval *hold;
	const Interval *time_limit;
	bool gated;
	const char *reason;     /* why instances are pending */
	const char *blocked_by; /* the predicate of the refusal that the reason tells of, if it does */
	TimestampTz submitted_at;
	int64 arrival;
	uint64 kind; /* while it is pending: a hash of all that decides whether it can start */

	/* Instance numbers, as in ranges.h. */
	List *retired;   /* of those that have ended for good */
	List *returning; /* of the pending ones that have been placed before, and keep nothing */
	int32 needed;    /* once some have retired: the minimum that it had, less those that are done */

	List *kept;                  /* a Kept for each pending instance that has sticky pools; see JobKept */
	const Jsonb *former_options; /* while its row migrates to other parts */

	bool forced;
	bool skips_default_tags;
	const char *first_host; /* where it must start; later moves are free of it */

	/* Not stored. Its placement goes on from this one, which has gone but whose period has yet to be ended.
	 */
	const struct Placement *predecessor;
	const struct Job *former_job; /* which had that placement */
	JobMode declared_mode;        /* of its row, where the claim itself is under "now" */
	const char *attachment;       /* the prefix of the table whose row it is */

	/* What was asked for at first, where that can change, so that a repeated call is known. */
	const char *asked_queue;
	const Resources *asked_resources;
	int32 asked_count;
	int32 asked_min_count;
	bool is_altered; /* only then are the next three set */
	int32 asked_priority;
	const Interval *asked_duration;
	const Jsonb *asked_options;

	const char *default_provider; /* that the queues gave it */

	/* The rest is not stored. */
	bool is_locked;
	bool row_is_changing; /* the statement on its attached row will write the host itself */
	bool may_be_void;     /* its row may yet be dropped, so nobody is evicted for it */
	bool knows_allowances;
	List *allowances;
	List *new_queues; /* the dynamic queues that must be stored with it */
} Job;

#define JobIsStored(job) ItemPointerIsValid(&(job)->row)
#define JobPending(job) ((job)->count - (job)->placed)
#define JobResources(job) ((job)->request.resources)
#define JobTotal(job) RequestTotal(&(job)->request) /* with its parts */

/* How many instances it lacks of its minimum. */
#define JobRunning(job) ((job)->placed - (job)->stopping)
#define JobShortfall(job) Max((job)->min_count - JobRunning(job), 0)

/* Whether its pending instances must not be placed. Its minimum starts whole, so it waits for what stops. */
#define JobIsHeldBack(job) ((job)->gated || JobShortfall(job) > JobPending(job))

/* How many more of its instances must run to their end, for it to have done its part in a gang. */
#define JobNeeded(job) ((job)->retired ? (job)->needed : (job)->min_count)

#define JobDuration(job) ((job)->duration ? (job)->duration : (job)->time_limit)
#define JobRestarts(job) FlagOr((job)->request.restart, true)
#define JobIsPreemptible(job) FlagOr((job)->request.preemptible, !(job)->attachment)

/* Under the other modes, instances beyond the minimum that do not fit are dropped. */
#define JobKeepsWaiting(job) ((job)->mode == MODE_WAIT || (job)->mode == MODE_BATCH)

/* Takes the first REQUEST_ARGUMENTS, and raises unless they make sense. */
extern void JobSetRequest(Job *job, const NullableDatum *arguments);
extern void JobSetResources(Job *job, const Resources *resources);

/* What an instance takes. */
typedef struct JobSizing
{
	const Resources *resources;
	const Jsonb *options; /* of which only "parts" counts */
} JobSizing;

#define JobSize(job) ((JobSizing){JobResources(job), (job)->request.options})

/* Its waiting instances give up what they no longer need. */
extern void JobSetSize(Job *job, JobSizing size);

/* What it keeps. That follows its count, and can be less than "kept" in a plan that has lowered it. */
extern List *JobKept(const Job *job);

/* Whether a row that claims anew brings shares along. It has them already, so storing it cannot be refused.
 */
#define JobInheritsKept(job) ((job)->kept && !JobIsStored(job))

/* Whether a row that was adopted by names claims anew. Its new job is not forced, but is as free of them. */
extern bool JobInheritsAdoption(const Job *job);

/* A new request for the job's next instance. */
extern Request *JobRequest(const Job *job);

/* The roles (FieldRole) of the fields in which two jobs differ. */
extern int JobsCompare(const Job *a, const Job *b);

extern uint64 JobKind(const Job *job);

/* Sets when the placement is expected to end, and its time limit, from when its instance was placed. */
extern void JobSetTimes(const Job *job, struct Placement *placement);

#endif
