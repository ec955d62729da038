/*
 * order.h
 *	  The order in which pending jobs are tried: by priority, fair share and age, down the tree of queues.
 *
 * Add the pending jobs, and what each queue uses. Then take the next job, charge what was placed
 * of it, and drop it when it is done or does not fit. Each step costs O(depth x log n).
 */
#ifndef SCHEDPG_QUEUE_ORDER_H
#define SCHEDPG_QUEUE_ORDER_H

#include "base/resource_sum.h"
#include "datatype/timestamp.h"
#include "engine/fleet/fleet.h"
#include "queue/past_use.h"
#include "queue/tree.h"

typedef struct QueueOrder QueueOrder;

typedef struct OrderedJob
{
	const Queue *queue; /* NULL for none; such jobs go first, by priority and age */
	int32 priority;
	TimestampTz submitted_at;
	double duration;   /* in seconds; infinity for none */
	int64 arrival;     /* settles ties */
	ResourceSum *used; /* by its placed instances, and added to; NULL without a queue */
	void *payload;
} OrderedJob;

/* Positive if "a" goes first, for two jobs of one queue that does not sort by what they or their owners hold.
 */
extern int OrderedJobsCompare(const OrderedJob *a, const OrderedJob *b, TimestampTz now);

/* Everything is allocated in the current memory context. */
extern QueueOrder *QueueOrderCreate(Fleet *fleet);

/*
 * Counts what is placed in the queue at that path, for it and its ancestors. That includes OrderedJob.used.
 * Queues in which nothing waits by then are passed over.
 */
extern void QueueOrderAddUsed(QueueOrder *order, const char *queue, const ResourceSum *used);

/* Says what an owner's part of that is, in a queue that sorts by owner. */
extern void QueueOrderSetOwnerUsed(QueueOrder *order, const Queue *queue, const char *owner,
                                   const ResourceSum *used);

/* Counts what a queue with a half-life has used in the past, after what waits in it has been added. */
extern void QueueOrderAddPastUse(QueueOrder *order, const PastUse *use);

/* Counts what waits in a queue. Between equal shares, more of it goes first. */
extern void QueueOrderAddPending(QueueOrder *order, const Queue *queue, const ResourceSum *pending);

/* Returns the order's own copy, which the other calls take. */
extern OrderedJob *QueueOrderAdd(QueueOrder *order, OrderedJob job, const char *owner);

/* NULL when no job is left. The job stays until it is dropped. */
extern OrderedJob *QueueOrderNext(QueueOrder *order);
extern void QueueOrderCharge(QueueOrder *order, OrderedJob *job, const Resources *placed);
extern void QueueOrderDrop(QueueOrder *order, OrderedJob *job);

#endif
