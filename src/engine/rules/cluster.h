/*
 * cluster.h
 *	  The search for an assignment of some pieces to one host's devices and pools.
 */
#ifndef SCHEDPG_ENGINE_RULES_CLUSTER_H
#define SCHEDPG_ENGINE_RULES_CLUSTER_H

#include "engine/rules/pieces.h"

/* Pieces on one host that compete for sources or are aligned, and so have to be assigned together. */
typedef struct Cluster
{
	Lot *lots;
	int count;
	int amounts;  /* the copies of all lots */
	int sources;  /* of all their stocks */
	bool gave_up; /* a search of it has run out of steps, and may have missed a way */
} Cluster;

/* What one copy of a piece takes from one source. */
typedef struct Pick
{
	const Lot *lot;
	int copy;
	Source *source;
	int64 amount;
} Pick;

typedef struct Way
{
	Pick *picks;
	int count;
	int64 merit;
	int64 times; /* for the caller */
} Way;

typedef enum Goal
{
	GOAL_ANY,
	GOAL_BEST,
	GOAL_ALL /* but of sources that are alike it tries only the first */
} Goal;

/*
 * A list of Way, for that many instances at once. It has at most one, except under GOAL_ALL. The stocks are
 * left as they were.
 */
extern List *ClusterSearch(Cluster *cluster, Goal goal, int instances);

#endif
