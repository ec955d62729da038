/*
 * pools.c
 *	  The table sched_pools: reading it, and keeping it in agreement with hosts and placements.
 */
#include "postgres.h"

#include "base/names.h"
#include "store/pools.h"
#include "store/traits.h"

Table pools_table = {"sched_pools", "ttnttbTjb", {"sched_pools_pkey"}};

static void
CheckReach(const Pool *pool)
{
	if (!pool->topology != !pool->domain)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        pool->topology ? errmsg("pool \"%s\" has a topology and no domain", pool->key->name)
		                       : errmsg("pool \"%s\" has a domain and no topology", pool->key->name),
		        errhint("Give both, as in topology 'rack' and domain 'r1', or neither to reach every host."));
	if (!pool->topology)
		return;
	NameCheck(pool->topology, "topology");
	NameCheck(pool->domain, "domain");
}

Pool *
PoolFromRow(Fleet *keys, const Row *row)
{
	const char *name = RowText(row, POOL_NAME);
	const char *resource = ResourceNameNormalize(RowText(row, POOL_RESOURCE));
	Amount capacity = AmountFromNumeric(resource, DatumGetNumeric(row->values[POOL_CAPACITY]));
	Pool *pool = palloc(sizeof(Pool));

	NameCheck(name, "pool");
	if (capacity == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("capacity of pool \"%s\" must be above 0", name),
		        errhint("To take a pool out of use, set enabled to false."));
	if (capacity > AMOUNT_HOST_MAX)
		ResourcesCheckHostRange(ResourcesBuild(&(ResourceItem){resource, capacity}, 1), "a pool");
	*pool = (Pool){.key = FleetKey(keys, KEY_POOL, name),
	               .resource = FleetKey(keys, KEY_RESOURCE, resource),
	               .capacity = (int64) capacity,
	               .topology = RowText(row, POOL_TOPOLOGY),
	               .domain = RowText(row, POOL_DOMAIN),
	               .sticky = DatumGetBool(row->values[POOL_STICKY]),
	               .enabled = DatumGetBool(row->values[POOL_ENABLED]),
	               .traits = TraitsFromRow(keys, row, POOL_TAGS, "pool")};
	CheckReach(pool);
	return pool;
}

Pool *
PoolRead(Fleet *keys, const char *name, Snapshot snapshot)
{
	Pool *pool = NULL;
	RowScan scan;

	for (ScanName(&scan, &pools_table, 0, POOL_NAME, snapshot, name); ScanNext(&scan);)
		pool = PoolFromRow(keys, &scan.row);
	return pool;
}

Pools *
PoolsRead(Fleet *keys, Snapshot snapshot)
{
	List *pools = NIL;
	RowScan scan;

	if (!TableExists(&pools_table))
		return NULL;
	for (ScanAll(&scan, &pools_table, snapshot); ScanNext(&scan);)
		pools = lappend(pools, PoolFromRow(keys, &scan.row));
	return PoolsCreate(pools);
}
