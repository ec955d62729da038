/*
 * validate.h
 *	  What must hold between queues, and between rules and queues, whether a file or a table gave them.
 */
#ifndef SCHEDPG_QUEUE_VALIDATE_H
#define SCHEDPG_QUEUE_VALIDATE_H

#include "queue/tree.h"

/*
 * Raises 22023 or 54000. A draining queue is no longer part of the configuration, and only needs its parent.
 */
extern void QueueTreeValidate(const QueueTree *tree);

/* The first configured queue whose parent is not one, or NULL. */
extern const Queue *QueueTreeOrphan(const QueueTree *tree);

/* Warns of what is valid and does not do what it seems to. */
extern void QueueWarn(const Queue *queue);

/* The queue without which the rule would not be valid, or NULL. */
extern const Queue *QueueRuleRequires(const QueueTree *tree, const QueueRule *rule);

/*
 * A file's rule may be valid only because capitals hide a queue from it. The tables fold names, so such a
 * rule must be stored as one whose path is not checked.
 */
extern void QueueTreeUncheckHiddenPaths(QueueTree *tree);

/* The queues that a chain of fixed rules alone leads to. A file must not flag them as parents. */
extern List *QueueTreeFixedTargets(const QueueTree *tree);

#endif
