/*
 * jobs.h
 *	  The stored jobs. A job's row is its lock: whoever changes its placements replaces the row.
 */
#ifndef SCHEDPG_JOBS_H
#define SCHEDPG_JOBS_H

#include "datatype/timestamp.h"
#include "engine/request.h"
#include "store/access/tables.h"

#define JOB_MAX_INSTANCES 1000000

typedef enum JobMode
{
	MODE_NOW,
	MODE_TRY,
	MODE_WAIT,
	MODE_BATCH
} JobMode;

extern const char *const mode_names[];

typedef struct Job
{
	ItemPointerData row; /* invalid until it is stored */
	const char *name;
	NullableDatum arguments[REQUEST_ARGUMENTS];
	int32 count; /* placed or pending */
	int32 min_count;
	int32 placed;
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
	const char *reason; /* why instances are pending */
	TimestampTz submitted_at;
	int64 arrival;

	bool forced;
	bool skips_default_tags;
	const char *first_host; /* where it must start; later moves are free of it */
	const char *attachment; /* the prefix of the table whose row it is */

	/* What was asked for at first, where that can change, so that a repeated call is known. */
	const char *asked_queue;
	const Resources *asked_resources;
	int32 asked_count;
	int32 asked_min_count;

	const char *default_provider; /* that the queues gave it */

	/* Not stored: see JobAllowances. */
	List *allowances;
	bool knows_allowances;
} Job;

typedef struct GangCensus
{
	int jobs;
	Job *one;      /* NULL if there are none */
	bool runs;     /* some have placed instances */
	bool has_rows; /* some are rows of attached tables */
} GangCensus;

typedef struct PendingCursor
{
	bool started;
	int64 need;
	int64 kind;
} PendingCursor;

extern Table jobs_table;

#define JobIsStored(job) ItemPointerIsValid(&(job)->row)
#define JobPending(job) ((job)->count - (job)->placed)

static inline const Resources *
JobResources(const Job *job)
{
	return (const Resources *) DatumGetPointer(job->arguments[ARG_RESOURCES].value);
}

static inline void
JobSetResources(Job *job, const Resources *resources)
{
	job->arguments[ARG_RESOURCES] = (NullableDatum){PointerGetDatum(resources), false};
}

/* These give NULL if there is no such job or, without "wait", if it is busy. */
extern Job *JobRead(const char *name, Snapshot snapshot);
extern Job *JobLock(const char *name, bool wait);
extern Job *JobRequire(Job *job, const char *name); /* raises 42704 for NULL */

/* Locks the job or, if it gives NULL, its name, until JobUnreserve. */
extern Job *JobLockOrReserve(const char *name);
extern void JobUnreserve(const char *name);

extern Job *JobFromRow(const Row *row);
extern List *JobsPending(Snapshot snapshot);                                     /* in order of arrival */
extern List *JobsOfGang(const char *gang, Snapshot snapshot);                    /* likewise */
extern GangCensus GangCensusTake(const char *gang, int most, Snapshot snapshot); /* stops at "most" jobs */
extern void JobsScanQueue(RowScan *scan, const char *queue, Snapshot snapshot);  /* NULL for every queue */
extern List *JobNamesOfAttachment(const char *prefix);
extern char *JobThatUsesProvider(const char *provider);

/*
 * The oldest of each kind of pending job, one a call and then NULL. Jobs of a kind differ in little but name
 * and age. "skips_need" passes over the other kinds that have the last one's resources and options.
 */
extern Job *JobsNextKind(PendingCursor *cursor, bool skips_need, Snapshot snapshot);

/*
 * Inserts the job, or replaces it. Its placements decide whether it is left: with a count of 0 it is
 * deleted.
 */
extern void JobStore(Job *job);

/* A new request for the job's next instance. */
extern Request *JobRequest(const Job *job);

#endif
