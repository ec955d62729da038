/*
 * policies.h
 *	  The policies of a cycle, and the four of them that offer hosts to tasks one by one.
 */
#ifndef SCHEDPG_POLICIES_H
#define SCHEDPG_POLICIES_H

typedef enum Policy
{
	POLICY_NONE = -1,
	POLICY_SCORE,
	POLICY_FIRST_FIT,
	POLICY_BIN_PACKING,
	POLICY_MAX_MIN,
	POLICY_MAX_GREEDYMINS,
	POLICY_TASK_DIST,
	POLICY_ROUND_ROBIN,
	POLICY_REV_ROUND_ROBIN
} Policy;

extern const char *const policy_names[];
extern Policy PolicyParse(const char *name); /* NULL is the default */

#define PolicyOffersHosts(policy) ((policy) >= POLICY_FIRST_FIT && (policy) <= POLICY_MAX_GREEDYMINS)
#define PolicySwitches(policy) ((policy) >= POLICY_TASK_DIST)

/*
 * What rules tasks out without asking. A window is measured in the first two resources. The last two keep a
 * task that names its hosts between the first and the last of them: a host offers its number, and its number
 * negated.
 */
typedef enum Dimension
{
	DIMENSION_CPU,
	DIMENSION_MEMORY,
	DIMENSION_WATTS,
	DIMENSION_OTHER,
	DIMENSION_FIRST_HOST,
	DIMENSION_LAST_HOST,
	DIMENSIONS
} Dimension;

#define RESOURCE_DIMENSIONS DIMENSION_FIRST_HOST

typedef struct ResourceVector
{
	int64 amounts[DIMENSIONS];
} ResourceVector;

/* Identical instances that wait. */
typedef struct Task
{
	double weight;
	ResourceVector least_need; /* of one instance, on any host */
	int32 waiting;             /* lowered by the launcher; 0 once the task is done with, placed or not */
	int32 in_window;           /* how many of those a policy may launch */
	int position;              /* in the queue */
	bool stuck;                /* fits no host, so no window need ask again */
	void *job;
} Task;

/* What a policy needs of the cycle. Hosts are numbered from 0, in the order in which they are offered. */
typedef struct Launcher Launcher;

struct Launcher
{
	int host_count;
	bool spreads; /* set by the policy, for a gang that has to be placed in one step */

	/* False if the host takes nothing at all. */
	bool (*room)(Launcher *launcher, int host, ResourceVector *room);
	bool (*fits_somewhere)(Launcher *launcher, Task *task);

	/* Places one instance if it fits, or a gang's minimum beginning there. Returns how many of the task. */
	int32 (*launch)(Launcher *launcher, Task *task, int host);
};

/* Runs rounds over tasks that are in queue order, until their window is full or a round launches nothing. */
extern void PolicyRun(Policy policy, Launcher *launcher, Task **tasks, int count);

#endif
