/*
 * pools.h
 *	  Pools: devices that several hosts reach, such as a storage cluster, a subnet or a rack's power.
 *
 * Pools are part of the configuration, so a change to one gives it a new generation. What an instance draws
 * from a pool is counted in the tally of its host, and the fleet keeps the sum over all hosts.
 */
#ifndef SCHEDPG_POOLS_H
#define SCHEDPG_POOLS_H

#include "engine/config.h"
#include "engine/fleet/fleet.h"

#define POOLS_MAX_COUNT 100000
#define POOLS_MAX_TOPOLOGIES 64
#define POOLS_MAX_IN_REACH 1024 /* of one resource and one host */

/* What a part can tell a device or a pool by. The fleet shares equal values, so they compare by address. */
typedef struct Traits
{
	const ArrayType *tags;   /* sorted; NULL for none */
	const Jsonb *attributes; /* an object; NULL for none */
} Traits;

typedef struct Pool
{
	const Key *key; /* a KEY_POOL, which has the pool's name */
	const Key *resource;
	int64 capacity;
	const char *topology; /* both NULL if it reaches every host */
	const char *domain;
	bool sticky;
	bool enabled;
	Traits traits;
} Pool;

/* The pools of one resource that have the same topology. */
typedef struct PoolTier
{
	const char *topology;
	ByteMap *by_domain; /* a List of Pool, in order of name */
	int most_in_domain;
} PoolTier;

/* The pools of one resource, disabled ones included. The lists of Pool are in order of name. */
typedef struct ResourcePools
{
	const Key *resource;
	List *all;
	List *everywhere; /* those that reach every host */
	List *tiers;      /* PoolTier, for the others */
} ResourcePools;

typedef struct Pools
{
	List *all; /* in order of name */
	ByteMap *by_name;
	ByteMap *by_resource; /* ResourcePools */
	const Pool **by_key;  /* by the id of its key */
	int key_count;
	List *resources; /* the same */
} Pools;

/* Indexes a list of Pool, which it sorts and keeps. Returns NULL for an empty one. */
extern Pools *PoolsCreate(List *pools);

/* These return NULL if there is none. */
extern const Pool *PoolFind(const Fleet *fleet, const char *name);
extern const Pool *PoolOfKey(const Fleet *fleet, int key_id);
extern const ResourcePools *PoolsOfResource(const Fleet *fleet, const char *resource);

/* The pools that reach the host, disabled ones included, in order of name. The caller must not change it. */
extern const List *PoolsInReach(const Fleet *fleet, int slot, const ResourcePools *pools);

/* The same, but far quicker with the current Topology of each tier. That list may be NIL. */
extern const List *PoolsInReachBy(const Fleet *fleet, int slot, const ResourcePools *pools,
                                  const List *topologies);

extern bool PoolReachesHost(const Fleet *fleet, const Pool *pool, int slot);

/* With what is on trial. */
static inline int64
PoolUsed(const Fleet *fleet, const Pool *pool)
{
	return FleetHolders(fleet, pool->key)->total;
}

#endif
