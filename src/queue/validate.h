/*
 * validate.h
 *	  What must hold between queues, and between rules and queues, whether a file or a table gave them.
 */
#ifndef SCHEDPG_QUEUE_VALIDATE_H
#define SCHEDPG_QUEUE_VALIDATE_H

#include "queue/tree.h"

/* Raises 22023 or 54000. A draining queue is no longer part of the configuration, and is passed over. */
extern void QueueTreeValidate(const QueueTree *tree);

/* Warns of what is valid and does not do what it seems to. */
extern void QueueWarn(const Queue *queue);

/* The queues that a chain of fixed rules alone leads to. A file must not flag them as parents. */
extern List *QueueTreeFixedTargets(const QueueTree *tree);

#endif
