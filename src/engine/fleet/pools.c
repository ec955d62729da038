/*
 * pools.c
 *	  Finding pools by name, by resource and by the hosts that they reach.
 */
#include "postgres.h"

#include "base/json.h"
#include "engine/fleet/attributes.h"
#include "engine/fleet/pools.h"
#include "engine/fleet/topology.h"
#include "miscadmin.h"

static int
ComparePools(const ListCell *a, const ListCell *b)
{
	return strcmp(((const Pool *) lfirst(a))->key->name, ((const Pool *) lfirst(b))->key->name);
}

static PoolTier *
TierEnter(ResourcePools *pools, const char *topology)
{
	foreach_ptr (PoolTier, known, pools->tiers)
		if (strcmp(known->topology, topology) == 0)
			return known;

	PoolTier *tier = palloc(sizeof(PoolTier));

	*tier = (PoolTier){topology, ByteMapCreate(CurrentMemoryContext)};
	pools->tiers = lappend(pools->tiers, tier);
	return tier;
}

static void
AddToResource(ResourcePools *pools, Pool *pool)
{
	pools->resource = pool->resource;
	pools->all = lappend(pools->all, pool);
	if (!pool->topology)
	{
		pools->everywhere = lappend(pools->everywhere, pool);
		return;
	}

	PoolTier *tier = TierEnter(pools, pool->topology);
	ByteMapEntry *entry = NameMapEnter(tier->by_domain, pool->domain);

	entry->value = lappend(entry->value, pool);
	tier->most_in_domain = Max(tier->most_in_domain, list_length(entry->value));
}

Pools *
PoolsCreate(List *pools)
{
	if (pools == NIL)
		return NULL;

	Pools *index = palloc(sizeof(Pools));

	list_sort(pools, ComparePools);
	*index = (Pools){pools, ByteMapCreate(CurrentMemoryContext), ByteMapCreate(CurrentMemoryContext)};
	foreach_ptr (Pool, pool, pools)
		index->key_count = Max(index->key_count, pool->key->id + 1);
	index->by_key = palloc0(sizeof(Pool *) * index->key_count);
	foreach_ptr (Pool, pool, pools)
	{
		ByteMapEntry *entry = NameMapEnter(index->by_resource, pool->resource->name);

		CHECK_FOR_INTERRUPTS();
		if (!entry->value)
			index->resources = lappend(index->resources, entry->value = palloc0(sizeof(ResourcePools)));
		AddToResource(entry->value, pool);
		NameMapEnter(index->by_name, pool->key->name)->value = pool;
		index->by_key[pool->key->id] = pool;
	}
	return index;
}

const Pool *
PoolFind(const Fleet *fleet, const char *name)
{
	return fleet->config && fleet->config->pools ? NameMapGet(fleet->config->pools->by_name, name) : NULL;
}

const Pool *
PoolOfKey(const Fleet *fleet, int key_id)
{
	const Pools *pools = fleet->config->pools;

	return pools && key_id < pools->key_count ? pools->by_key[key_id] : NULL;
}

const ResourcePools *
PoolsOfResource(const Fleet *fleet, const char *resource)
{
	return fleet->config && fleet->config->pools ? NameMapGet(fleet->config->pools->by_resource, resource)
	                                             : NULL;
}

/* As placement groups spell it. NULL if the host lacks the attribute. */
static char *
DomainOfHost(const Fleet *fleet, int slot, const char *topology)
{
	JsonbValue value;

	return HostAttribute(fleet, slot, topology, &value) ? JsonToText(&value) : NULL;
}

static List *
TierInReach(const Fleet *fleet, int slot, const PoolTier *tier, const Topology *topology)
{
	if (topology)
		return DomainOf(topology, slot) == NO_DOMAIN
		           ? NIL
		           : NameMapGet(tier->by_domain, list_nth(topology->names, DomainOf(topology, slot)));

	char *domain = DomainOfHost(fleet, slot, tier->topology);

	if (!domain)
		return NIL;

	List *near = NameMapGet(tier->by_domain, domain);

	pfree(domain);
	return near;
}

const List *
PoolsInReach(const Fleet *fleet, int slot, const ResourcePools *pools)
{
	return PoolsInReachBy(fleet, slot, pools, NIL);
}

const List *
PoolsInReachBy(const Fleet *fleet, int slot, const ResourcePools *pools, const List *topologies)
{
	List *found = pools->everywhere;
	int index = 0;

	foreach_ptr (PoolTier, tier, pools->tiers)
	{
		List *near = TierInReach(fleet, slot, tier, topologies ? list_nth(topologies, index++) : NULL);

		if (found == NIL)
			found = near;
		else if (near != NIL)
		{
			found = list_concat_copy(found, near);
			list_sort(found, ComparePools);
		}
	}
	return found;
}

bool
PoolReachesHost(const Fleet *fleet, const Pool *pool, int slot)
{
	if (!pool->topology)
		return true;

	char *domain = DomainOfHost(fleet, slot, pool->topology);
	bool reaches = domain && strcmp(domain, pool->domain) == 0;

	if (domain)
		pfree(domain);
	return reaches;
}
