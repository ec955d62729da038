/*
 * pools.h
 *	  The table sched_pools.
 */
#ifndef SCHEDPG_STORE_POOLS_H
#define SCHEDPG_STORE_POOLS_H

#include "engine/fleet/pools.h"
#include "store/access/tables.h"
#include "store/findings.h"

enum
{
	POOL_NAME,
	POOL_RESOURCE,
	POOL_CAPACITY,
	POOL_TOPOLOGY,
	POOL_DOMAIN,
	POOL_STICKY,
	POOL_TAGS,
	POOL_ATTRIBUTES,
	POOL_ENABLED
};

extern Table pools_table;

/* Raises unless the row, taken alone, makes sense. Keys and traits are those of "keys". */
extern Pool *PoolFromRow(Fleet *keys, const Row *row);

/* Both return NULL if there is none. */
extern Pool *PoolRead(Fleet *keys, const char *name, Snapshot snapshot);
extern Pools *PoolsRead(Fleet *keys, Snapshot snapshot);

/* The names of the topologies that pools have. */
extern List *PoolTopologies(Snapshot snapshot);

/* By the latest rows. */
extern List *PoolsOfDomain(const char *topology, const char *domain);

extern void PoolsCheckCount(int count);
extern void PoolsCheckTopologies(void);
extern void PoolsCheckLimits(const Pools *pools);
extern void PoolsAudit(const Fleet *fleet, FindingReporter report, void *arg);

/* By its latest row. */
extern bool PoolIsSticky(const char *name);

#endif
