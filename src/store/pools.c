/*
 * pools.c
 *	  The table sched_pools.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/breaches.h"
#include "store/pools.h"
#include "store/traits.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

enum
{
	BY_NAME,
	BY_REACH
};

Table pools_table = {"sched_pools", "ttnttbTjb", {"sched_pools_pkey", "sched_pools_reach"}};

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

	for (ScanName(&scan, &pools_table, BY_NAME, POOL_NAME, snapshot, name); ScanNext(&scan);)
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

/* One step through the index for each, however many pools share it. */
List *
PoolTopologies(Snapshot snapshot)
{
	List *topologies = NIL;

	if (!TableExists(&pools_table))
		return NIL;
	for (;;)
	{
		ScanKeyData key;
		RowScan scan;

		ScanKeyInit(&key, POOL_TOPOLOGY + 1, BTGreaterStrategyNumber, F_TEXT_GT,
		            CStringGetTextDatum(topologies != NIL ? llast(topologies) : ""));
		ScanIndex(&scan, &pools_table, BY_REACH, snapshot, 1, &key);
		if (!ScanNext(&scan))
			return topologies;
		topologies = lappend(topologies, RowText(&scan.row, POOL_TOPOLOGY));
		ScanEnd(&scan);
	}
}

List *
PoolsOfDomain(const char *topology, const char *domain)
{
	Fleet *keys = FleetCreate(CurrentMemoryContext);
	List *pools = NIL;
	ScanKeyData reach[2];
	RowScan scan;

	KeyText(&reach[0], POOL_TOPOLOGY, topology);
	KeyText(&reach[1], POOL_DOMAIN, domain);
	for (ScanIndex(&scan, &pools_table, BY_REACH, SnapshotSelf, 2, reach); ScanNext(&scan);)
		pools = lappend(pools, PoolFromRow(keys, &scan.row));
	return pools;
}

static void
CheckLimit(int count, int limit, const char *problem)
{
	if (count > limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("%s", problem),
		        errdetail("There are %d, and the limit is %d.", count, limit));
}

void
PoolsCheckCount(int count)
{
	CheckLimit(count, POOLS_MAX_COUNT, "too many pools");
}

void
PoolsCheckTopologies(void)
{
	CheckLimit(list_length(PoolTopologies(SnapshotSelf)), POOLS_MAX_TOPOLOGIES,
	           "pools have too many topologies");
}

/* A host may lie in the fullest domain of each topology. */
static int
MostInReach(const ResourcePools *pools)
{
	int most = list_length(pools->everywhere);

	foreach_ptr (PoolTier, tier, pools->tiers)
		most += tier->most_in_domain;
	return most;
}

void
PoolsCheckLimits(const Pools *pools)
{
	if (!pools)
		return;
	PoolsCheckCount(list_length(pools->all));
	foreach_ptr (ResourcePools, alike, pools->resources)
		CheckLimit(MostInReach(alike), POOLS_MAX_IN_REACH,
		           psprintf("too many pools of \"%s\" could reach one host", alike->resource->name));
}

void
PoolsAudit(const Fleet *fleet, FindingReporter report, void *arg)
{
	foreach_ptr (Pool, pool, fleet->config->pools ? fleet->config->pools->all : NIL)
	{
		const char *overbooking = OverbookingDescribe(fleet, NO_SLOT, pool->key);

		if (overbooking)
			report("overbooked", pool->key->name, overbooking, arg);
	}
}

bool
PoolIsSticky(const char *name)
{
	RowScan scan;

	ScanName(&scan, &pools_table, 0, POOL_NAME, SnapshotSelf, name);
	if (!ScanNext(&scan))
		return false;

	bool is_sticky = DatumGetBool(scan.row.values[POOL_STICKY]);

	ScanEnd(&scan);
	return is_sticky;
}
