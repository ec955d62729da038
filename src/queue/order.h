/*
 * order.h
 *	  The order in which pending jobs are tried: by priority, fair share and age, down the tree of queues.
 *
 * Add what each queue uses and the pending jobs, in any order. Then take the next job, charge what was placed
 * of it, and drop it when it is done or does not fit. Each step costs O(depth x log n).
 */
#ifndef SCHEDPG_QUEUE_ORDER_H
#define SCHEDPG_QUEUE_ORDER_H

#include "base/resource_sum.h"
#include "datatype/timestamp.h"
#include "engine/fleet/fleet.h"
#include "queue/tree.h"

typedef struct QueueOrder QueueOrder;

typedef struct OrderedJob
{
	const Queue *queue; /* NULL for none; such jobs go first, by priority and age */
	int32 priority;
	TimestampTz submitted_at;
	int64 arrival;     /* settles ties */
	ResourceSum *used; /* by its placed instances, and added to; NULL without a queue */
	void *payload;
} OrderedJob;

/* Everything is allocated in the current memory context. */
extern QueueOrder *QueueOrderCreate(Fleet *fleet);

/* Counts what is placed in a queue, for it and its ancestors. That includes OrderedJob.used. */
extern void QueueOrderAddUsed(QueueOrder *order, const Queue *queue, const ResourceSum *used);

/* Counts what waits in a queue, of all resources together. Between equal shares, more of it goes first. */
extern void QueueOrderAddPending(QueueOrder *order, const Queue *queue, Amount pending);

/* Returns the order's own copy, which the other calls take. */
extern OrderedJob *QueueOrderAdd(QueueOrder *order, OrderedJob job);

/* NULL when no job is left. The job stays until it is dropped. */
extern OrderedJob *QueueOrderNext(QueueOrder *order);
extern void QueueOrderCharge(QueueOrder *order, OrderedJob *job, const Resources *placed);
extern void QueueOrderDrop(QueueOrder *order, OrderedJob *job);

#endif
