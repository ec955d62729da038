/*
 * queues.h
 *	  The tables of queues and placement rules.
 */
#ifndef SCHEDPG_STORE_QUEUES_H
#define SCHEDPG_STORE_QUEUES_H

#include "queue/tree.h"
#include "store/copy/copy.h"

extern Table queues_table;
extern Table queue_rules_table;

/* The queues as of the fleet's snapshot, until the fleet is released. NULL where there are none. */
extern QueueTree *QueuesOf(Fleet *fleet);

/* The configured queues and the rules, read afresh. The overlay adds the dynamic queues. */
extern QueueTree *QueuesRead(Snapshot snapshot);
extern QueueTree *QueuesOverlay(const QueueTree *tree, Snapshot snapshot);

extern QueueRow QueueRowFrom(const Row *row);

/* Whether the two need the same accounts. Those count use, and so do not depend on how high a limit is. */
extern bool QueueRowsAccountAlike(const QueueRow *a, const QueueRow *b);

extern QueueRuleRow QueueRuleRowFrom(const Row *row);

/*
 * Whoever changes jobs in queues shares the lock on the configuration, and whoever changes the configuration
 * has it alone. Both keep it until the transaction ends.
 */
extern void QueuesLockToUse(void);
extern bool QueuesLockToChange(bool wait);

/*
 * Stores the tree in place of the configured queues and rules. What it drops drains, or goes if it is empty.
 */
extern void QueuesReplace(const QueueTree *tree);

/*
 * The rows that a job's queue and its ancestors lack, with the queue's own in any case if it has "changed".
 * They outlast the tree.
 */
extern List *QueuesToStore(const Queue *queue, bool changed);
extern void QueuesStoreDynamic(const List *rows);

/*
 * Removes dynamic and draining queues that are empty, and counts them. Without "wait", 0 if they are in use.
 * A queue that a user's foreign key or trigger keeps is passed over.
 */
extern int QueuesSweep(bool wait);

/* These raise 23503 if jobs have lost their queue. */
extern void QueueCheckRemoval(const char *path);
extern void QueuesCheckTruncation(void);

#endif
