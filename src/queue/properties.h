/*
 * properties.h
 *	  What the properties of a queue mean, and how they are inherited.
 */
#ifndef SCHEDPG_QUEUE_PROPERTIES_H
#define SCHEDPG_QUEUE_PROPERTIES_H

#include "engine/config.h"
#include "queue/tree.h"

/* The root's property that holds the partition's nodesortpolicy. */
#define NODE_SORT_PROPERTY "node.sort.policy"

#define HALF_LIFE_PROPERTY "usage.halflife"

extern bool preemption_enabled;
extern int preemption_delay; /* in milliseconds */

/* Sets the members of the queue that stand for its properties. Its parent must have its own. */
extern void QueueResolveProperties(Queue *queue);

/* Warns of each value that cannot be used, among the queue's properties and those of its template. */
extern void QueueWarnOfProperties(const Queue *queue);

/* One of those properties that asks for preemption, or NULL. */
extern const Doc *PropertyForPreemption(const Doc *properties);

/* Warns if the queue or its template names a provider that does not exist. */
extern void QueueWarnOfProvider(const Queue *queue, const Config *(*read_config)(void) );

/* The provider of the queue's jobs that name none, or NULL. */
extern const char *QueueProvider(const QueueTree *tree, const Queue *queue, const Config *config);

/* When a job that has waited since then may preempt. The queue may be NULL. */
extern TimestampTz QueuePreemptsFrom(const Queue *queue, TimestampTz waiting_since);

#endif
