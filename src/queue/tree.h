/*
 * tree.h
 *	  The tree of queues.
 *
 * A tree of the configured queues is built once and then only read. Dynamic queues come and go with jobs, so
 * each call looks at the tree through an overlay of its own, which fetches those that it meets.
 */
#ifndef SCHEDPG_QUEUE_TREE_H
#define SCHEDPG_QUEUE_TREE_H

#include "datatype/timestamp.h"
#include "queue/rules.h"
#include "queue/settings.h"

#define QUEUES_MAX_COUNT 50000
#define ROOT_PATH "root"
#define RECOVERY_NAME "@recovery@"
#define RECOVERY_PATH ROOT_PATH "." RECOVERY_NAME

/* The order of a leaf's jobs. */
typedef enum SortPolicy
{
	SORT_FIFO,
	SORT_FAIR,
	SORT_OWNER,
	SORT_SLOWDOWN
} SortPolicy;

/* What the column "leaf" says. */
typedef enum QueueShape
{
	QUEUE_BY_CHILDREN,
	QUEUE_LEAF,
	QUEUE_PARENT
} QueueShape;

/* A row of sched_queues. */
typedef struct QueueRow
{
	const char *path;
	const Resources *guaranteed;
	const Resources *max;
	int max_jobs;
	const char *submit_acl;
	const char *admin_acl;
	const Jsonb *properties;
	const Jsonb *limits;
	const Jsonb *template;
	QueueShape shape;
	bool dynamic;
	bool draining;
} QueueRow;

typedef struct Queue
{
	const char *path;
	const Doc *source; /* NULL unless it was read from a file */
	QueueSettings own;
	AccessList submit_acl;
	AccessList admin_acl;
	QueueLimits limits;
	const QueueSettings *template;
	QueueShape shape;
	bool dynamic;
	bool draining; /* in a tree, also where an ancestor is */
	bool unstored; /* it has no row, and stands in for one that a path implies */

	/* Set by the tree. */
	struct Queue *parent;
	List *children; /* the configured ones */
	int depth;      /* the root has 1 */
	bool is_leaf;

	/* Its properties, with what it inherits. */
	SortPolicy sort_policy;
	bool sorts_by_priority;
	bool fences_priority;
	int32 priority_offset;
	int32 priority_max;
	bool fences_preemption;                 /* its jobs evict nothing outside it */
	bool preemption_disabled;               /* its jobs are never evicted */
	const Interval *preemption_delay;       /* NULL for the setting's */
	const Interval *preemption_min_runtime; /* NULL for none */
	const Interval *stop_grace;             /* NULL for the setting's */
	const Interval *usage_half_life;        /* NULL for none */
	const Interval *time_limit;             /* NULL for none */
	int job_modes;                          /* a bit for each JobMode that it accepts */
	const char *job_provider;               /* NULL for none */
} Queue;

/* Returns NULL where there is no such dynamic queue. */
typedef const QueueRow *(*QueueFetcher)(const char *path, void *argument);

typedef struct QueueTree
{
	Queue *root;  /* NULL where there are no queues */
	List *queues; /* parents before their children */
	List *rules;
	ByteMap *by_path;
	bool has_half_life; /* some configured queue or template has one */

	/* Only an overlay has these. */
	MemoryContext context; /* of the queues that it has met, whoever asked for them */
	ByteMap *met;
	QueueFetcher fetch;
	void *fetch_argument;
} QueueTree;

/* Checks all that can be checked of one row. */
extern Queue *QueueFromRow(const QueueRow *row);
extern QueueRow QueueToRow(const Queue *queue);

/* Takes configured queues in any order, with any of them missing. Rules are in order. */
extern QueueTree *QueueTreeBuild(List *queues, List *rules);
extern QueueTree *QueueTreeOverlay(const QueueTree *tree, QueueFetcher fetch, void *argument);

/* Paths are in lower case. QueueReach makes up the queue that would be created where there is none. */
extern const Queue *QueueFind(QueueTree *tree, const char *path);
extern const Queue *QueueReach(QueueTree *overlay, const char *path);

extern const char *QueueName(const Queue *queue);
extern bool QueueAdmits(const Queue *queue, const Identity *who);

/* The provider of jobs that name none, or NULL. */
extern const char *QueueTreeProvider(const QueueTree *tree);

/* Where an error about one of a queue's settings should point. The keys are those of a file. */
extern const Doc *QueuePlace(const Queue *queue, const char *column, const char *key, const char *subkey);

#endif
