/*
 * jobs.h
 *	  The stored jobs. A job's row is its lock: whoever changes its placements replaces the row.
 */
#ifndef SCHEDPG_JOBS_H
#define SCHEDPG_JOBS_H

#include "planner/job.h"
#include "store/access/tables.h"

typedef struct GangCensus
{
	int jobs;  /* that are not gated */
	int done;  /* that have run to their end, and gone */
	Job *one;  /* NULL if there are none */
	bool runs; /* some have placed instances that are not stopping */
	bool stops;
	bool has_rows; /* some are rows of attached tables */
} GangCensus;

/* What an agent is told of a job. */
typedef struct JobLabels
{
	const char *owner;
	const Jsonb *attributes;
} JobLabels;

extern Table jobs_table;

/* These give NULL if there is no such job or, without "wait", if it is busy. */
extern Job *JobRead(const char *name, Snapshot snapshot);
extern Job *JobLock(const char *name, bool wait);
extern Job *JobRequire(Job *job, const char *name); /* raises 42704 for NULL */

/* Locks the job or, if it gives NULL, its name, until JobUnreserve. */
extern Job *JobLockOrReserve(const char *name);
extern void JobUnreserve(const char *name);

extern JobLabels JobLabelsRead(const char *name, Snapshot snapshot); /* far cheaper than JobRead */
extern Job *JobFromRow(const Row *row);
extern Job *JobFetch(ItemPointerData tid, Snapshot snapshot); /* the snapshot must see that version */
extern void JobsScanPending(RowScan *scan, Snapshot snapshot);
extern List *JobsThatKeep(Snapshot snapshot);                 /* shares of pools, for instances that wait */
extern List *JobsOfGang(const char *gang, Snapshot snapshot); /* in order of arrival */
extern GangCensus GangCensusTake(const char *gang, int most, Snapshot snapshot); /* stops at "most" jobs */
extern bool GangHasJobs(const char *gang);                                       /* by the latest rows */
extern int32 JobRowPlaced(const Row *row);
extern bool JobRowKeeps(const Row *row);
extern bool JobRowHasOptions(const Row *row);

/* Spells out the stored bytes that say which hosts and devices the job may use, all but its attributes. */
extern void JobRowAddFilters(StringInfo key, const Row *row);

/* A request with only what conditions see as "server". It is far cheaper than the job. */
extern Request JobRowServer(const Row *row);
extern const text *JobRowName(const Row *row);
extern bool JobRowHasAttributes(const Row *row);

extern void JobsScanQueue(RowScan *scan, const char *queue, Snapshot snapshot); /* NULL for every queue */
extern List *JobNamesOfAttachment(const char *prefix);
extern char *JobThatUsesProvider(const char *provider);

/*
 * Inserts the job, or replaces it. Its placements decide whether it is left: with a count of 0 it is
 * deleted.
 */
extern void JobStore(Job *job);

#endif
