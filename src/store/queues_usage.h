/*
 * queues_usage.h
 *	  What the jobs in queues hold and wait for, summed from their placements and what they keep.
 */
#ifndef SCHEDPG_STORE_QUEUES_USAGE_H
#define SCHEDPG_STORE_QUEUES_USAGE_H

#include "queue/quota.h"
#include "store/jobs.h"

/* Of the jobs in one queue, or in it and below it. */
typedef struct QueueUsage
{
	const Queue *queue;
	ResourceSum *placed;
	ResourceSum *kept;    /* by instances that wait */
	ResourceSum *pending; /* beyond that */
	int64 placed_jobs;
	int64 pending_jobs;
} QueueUsage;

/* What placements in order of instance count for. An instance that is moving counts as its larger end. */
extern void PlacementsAddUp(ResourceSum *sum, const List *placements);

/* Visits the jobs that are placed or keep shares, of one queue, or for NULL of all, in a memory context that
 * is reset after each. */
typedef void (*QueuedJobVisitor)(const Job *job, const List *placements, void *arg);

extern void ChargedJobsVisit(const char *path, Snapshot snapshot, QueuedJobVisitor visit, void *arg);

/* Every queue, by path, each with the jobs below it too. */
extern List *QueueUsageOfTree(QueueTree *overlay, Snapshot snapshot);

#endif
