/*
 * breaches.c
 *	  What the tallies show to be broken: overbooked capacity, and groups whose rule does not hold.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/breaches.h"
#include "engine/rules/devices.h"

typedef struct Load
{
	const char *resource; /* NULL where instances are counted */
	Amount used;
	Amount capacity;
} Load;

/* What pools serve is charged to a host's plain capacity too, if it has any. */
static bool
HasPlainCapacity(const Host *host, const Key *resource)
{
	for (int i = 0; host->devices && i < host->devices->count; i++)
		if (host->devices->items[i].resource == resource)
			return false;
	return ResourcesGet(host->allocatable, resource->name) > 0;
}

static Load
LoadOf(const Fleet *fleet, int slot, const Key *key)
{
	const Pool *pool = key->kind == KEY_POOL ? PoolFind(fleet, key->name) : NULL;
	const Device *device = key->kind == KEY_DEVICE ? DeviceFind(fleet->hosts[slot].devices, key->name) : NULL;

	if (pool)
		return (Load){pool->resource->name, PoolUsed(fleet, pool), pool->capacity};
	if (device)
		return (Load){device->resource->name, HostUsed(fleet, slot, key), device->capacity};
	if (key->kind == KEY_STATE && strcmp(key->name, STATE_EXCLUSIVE) == 0 && HostUsed(fleet, slot, key) > 0)
		return (Load){NULL, HostInstances(fleet, slot), 1};
	if (key->kind != KEY_RESOURCE)
		return (Load){0};

	const Host *host = &fleet->hosts[slot];
	Load load = {key->name, HostUsed(fleet, slot, key), ResourcesGet(host->allocatable, key->name)};

	if (load.used <= load.capacity)
		return load;
	load.capacity += DevicesDisabledCapacity(host->devices, key->name);
	if (!HasPlainCapacity(host, key))
		load.used -= TallyDrawn(fleet->usage->tallies[slot], key);
	return load;
}

Amount
Overbooking(const Fleet *fleet, int slot, const Key *key)
{
	Load load = LoadOf(fleet, slot, key);

	return Max(load.used - load.capacity, 0);
}

char *
OverbookingDescribe(const Fleet *fleet, int slot, const Key *key)
{
	Load load = LoadOf(fleet, slot, key);

	if (load.used <= load.capacity)
		return NULL;
	if (!load.resource)
		return psprintf("is taken whole, yet has %d instances", (int) load.used);

	const char *used = AmountToText(load.resource, load.used);
	const char *capacity = AmountToText(load.resource, load.capacity);

	if (key->kind == KEY_RESOURCE)
		return psprintf("uses %s=%s of %s", load.resource, used, capacity);
	return psprintf("%s has %s=%s in use, and a capacity of %s",
	                key->kind == KEY_POOL ? "pool" : psprintf("device \"%s\"", key->name), load.resource,
	                used, capacity);
}

/* Each further member weighs more, so that it pays to even out domains that all have too many. */
static int64
Crowding(const Census *census)
{
	int64 crowding = 0;

	for (int i = 0; i < census->occupied_count; i++)
	{
		int64 over = Max(census->members[census->occupied[i]] - census->group->max_per_domain, 0);

		crowding += over * (over + 1) / 2;
	}
	return crowding;
}

/* The sum, over all pairs of domains that count, of how much further apart they are than the rule allows. */
static int64
Imbalance(const Census *census)
{
	int32 skew = census->group->max_skew;

	if (census->most_live - census->fewest <= skew)
		return 0;

	int64 *domains = palloc0(sizeof(int64) * (census->most_live + 1)); /* by their number of members */
	int64 behind = 0;
	int64 members_behind = 0;
	int64 imbalance = 0;

	domains[0] = census->live_count;
	for (int i = 0; i < census->occupied_count; i++)
		if (CensusCountsDomain(census, census->occupied[i]))
		{
			domains[census->members[census->occupied[i]]]++;
			domains[0]--;
		}
	for (int64 few = 0; few + skew < census->most_live; few++)
	{
		behind += domains[few];
		members_behind += domains[few] * few;
		imbalance += domains[few + skew + 1] * (behind * (few + 1) - members_behind);
	}
	pfree(domains);
	return imbalance;
}

int64
GroupExcess(const Fleet *fleet, const Census *census)
{
	const Holders *holders = FleetHolders(fleet, census->key);
	int64 outside = 0; /* members on hosts that lack the attribute */

	for (int i = 0; i < holders->count; i++)
		if (DomainOf(census->topology, holders->slots[i]) == NO_DOMAIN)
			outside += HostUsed(fleet, holders->slots[i], census->key);
	if (census->group->policy == GROUP_APART)
		return outside + Crowding(census);
	if (census->group->policy == GROUP_TOGETHER)
		return outside + census->total - census->most;

	/* One that joins a domain adds at most 1 for each other domain. */
	return outside * (census->live_count + 1) + Imbalance(census);
}

List *
GroupBreaches(Fleet *fleet, const PlacementGroup *group)
{
	Census *census = CensusCreate(fleet, group);
	const Holders *holders = FleetHolders(fleet, census->key);
	List *breaches = NIL;

	CensusCount(census, fleet);
	if (GroupExcess(fleet, census) == 0)
		return NIL;
	for (int i = 0; i < holders->count; i++)
		if (DomainOf(census->topology, holders->slots[i]) == NO_DOMAIN)
			breaches = lappend(breaches, psprintf("host \"%s\" has members and lacks the attribute \"%s\"",
			                                      fleet->hosts[holders->slots[i]].name, group->topology));
	for (int i = 0; group->policy == GROUP_APART && i < census->occupied_count; i++)
	{
		int domain = census->occupied[i];

		if (census->members[domain] > group->max_per_domain)
			breaches = lappend(breaches, psprintf("%s has %d members, and at most %d may be there",
			                                      DomainDescribe(census->topology, fleet, domain),
			                                      census->members[domain], group->max_per_domain));
	}
	if (group->policy == GROUP_TOGETHER && census->occupied_count > 1)
		breaches = lappend(breaches, psprintf("its members are in %d domains", census->occupied_count));
	if (group->policy == GROUP_BALANCED && Imbalance(census) > 0)
		breaches = lappend(breaches, psprintf("its domains have from %d to %d members, and may differ by %d",
		                                      census->fewest, census->most_live, group->max_skew));
	return NamesSort(breaches);
}
