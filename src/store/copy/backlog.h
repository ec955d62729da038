/*
 * backlog.h
 *	  What the copy keeps of the jobs: those that wait, and what each queue holds.
 *
 * Both are read when they are first wanted, and then follow the jobs that change.
 */
#ifndef SCHEDPG_STORE_COPY_BACKLOG_H
#define SCHEDPG_STORE_COPY_BACKLOG_H

#include "base/resource_sum.h"
#include "store/copy/copy.h"
#include "strategy/backlog.h"

/* A write to jobs or placements through SQL has both read again. */
#define JOBS_SECTION "jobs"

/* The name of a job that has gone stays in the map. So many are let pile up beyond those that are left. */
#define GARBAGE_NAMES 20000

/* What the jobs of one queue hold, without those below it. */
typedef struct QueueTotal
{
	const char *path;
	ResourceSum *placed;
	ByteMap *by_owner; /* the same for each owner, as a ResourceSum */
	int64 jobs;
	TimestampTz last_start; /* of any instance, since the queue last held nothing */
} QueueTotal;

/* These last until the fleet is released. */
extern Backlog *BacklogOf(Fleet *fleet);
extern const List *QueueTotalsOf(Fleet *fleet);
extern const ResourceSum *OwnerTotalOf(Fleet *fleet, const char *queue, const char *owner); /* or NULL */

#endif
