/*
 * pools.h
 *	  The table sched_pools: reading it, and keeping it in agreement with hosts and placements.
 */
#ifndef SCHEDPG_STORE_POOLS_H
#define SCHEDPG_STORE_POOLS_H

#include "engine/fleet/pools.h"
#include "store/access/tables.h"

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

#endif
