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
	GOAL_BEST
} Goal;

/* A way for that many instances at once, or NULL. Both leave the stocks as they were. */
extern Way *ClusterSearch(Cluster *cluster, Goal goal, int instances);

/* The way that comes after "number" others, or NULL. Of sources that are alike, only the first is tried. */
extern Way *ClusterNthWay(Cluster *cluster, int number);

#endif
