/*
 * rebalance.h
 *	  Plans of moves that improve the fleet by one measure, in waves that each fit at once.
 */
#ifndef SCHEDPG_REBALANCE_REBALANCE_H
#define SCHEDPG_REBALANCE_REBALANCE_H

#include "engine/config.h"

#define NO_LIMIT PG_INT32_MAX

typedef enum Goal
{
	GOAL_PACK,
	GOAL_SPREAD,
	GOAL_FIT,
	GOAL_REPAIR
} Goal;

/* What the caller has asked for. */
typedef struct Rebalancing
{
	Goal goal;
	int32 max_moves;
	bool names_hosts;
	List *hosts;     /* that may be relieved, if it names any */
	const char *job; /* for "fit" */

	const Rule *movable; /* either may be NULL */
	const Rule *destination;
	int32 max_per_host; /* of one wave, as is the next */
	int32 max_per_group;
} Rebalancing;

/* One row of a plan. */
typedef struct PlannedMove
{
	int32 wave;
	const char *job;
	int32 instance;
	int64 placement; /* the id of the one that moves */
	const char *from;
	const char *to;
	const char *reason;
} PlannedMove;

/* Sets the goal and the options, and checks them against the other fields. "options" may be NULL. */
extern void RebalancingParse(Rebalancing *asked, const char *goal, const Jsonb *options);

extern bool OptionReads(const Rule *rule, ConditionRoot root);

/* Both return the plan in order of wave. The second also starts its first wave. */
extern List *RebalancePlan(const Rebalancing *asked);
extern List *RebalanceApply(const Rebalancing *asked);

#endif
