/*
 * topology.c
 *	  The domains into which a host attribute divides the fleet.
 *
 * Besides each host's domain this keeps each domain's hosts, as patches of the bitmap, so that ruling a
 * domain out costs no more than one word a block.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/typed_text.h"
#include "engine/fleet/attributes.h"
#include "engine/fleet/topology.h"
#include "utils/memutils.h"

static int32
NumberOf(Topology *topology, const Fleet *fleet, int slot)
{
	JsonbValue value;

	if (!HostAttribute(fleet, slot, topology->attribute, &value))
		return NO_DOMAIN;

	char *name = JsonToText(&value);
	ByteMapEntry *entry = NameMapEnter(topology->numbers, name);

	pfree(name);
	if (!entry->value)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(topology));
		int32 *number = palloc(sizeof(int32));

		*number = list_length(topology->names);
		topology->names = lappend(topology->names, unconstify(char *, entry->key.data));
		entry->value = number;
		MemoryContextSwitchTo(caller);
	}
	return *(int32 *) entry->value;
}

static void
UpdateDomain(Derived *derived, Fleet *fleet, int slot)
{
	Topology *topology = (Topology *) derived;
	const Host *host = &fleet->hosts[slot];
	bool enabled = BitIsSet(fleet->enabled, slot);

	if (topology->attribute)
	{
		if (host->attributes != topology->last_attributes)
		{
			topology->last_domain = NumberOf(topology, fleet, slot);
			topology->last_attributes = host->attributes;
		}
		topology->index_stale |= topology->domains[slot] != topology->last_domain;
		topology->domains[slot] = topology->last_domain;
	}
	topology->index_stale |= BitIsSet(topology->enabled, slot) != enabled;
	BitAssign(topology->enabled, slot, enabled);
	BitAssign(topology->within, slot, host->name && DomainOf(topology, slot) != NO_DOMAIN);
}

/* Two passes over the hosts: one counts each domain's patches, and one fills them in. */
static void
IndexDomains(Topology *topology, const Fleet *fleet)
{
	int count = list_length(topology->names);
	int32 *first = topology->first_patches = repalloc(topology->first_patches, sizeof(int32) * (count + 1));
	int32 *cursors = palloc0(sizeof(int32) * count);

	topology->count = count;
	topology->live_count = 0;
	topology->live = memset(repalloc(topology->live, count + 1), 0, count);
	memset(first, 0, sizeof(int32) * (count + 1));
	for (int slot = 0; slot < fleet->slots; slot++)
	{
		int32 domain = topology->domains[slot];

		if (domain == NO_DOMAIN)
			continue;
		first[domain + 1] += cursors[domain] != BlockOf(slot) + 1;
		cursors[domain] = BlockOf(slot) + 1;
		topology->live[domain] |= BitIsSet(topology->enabled, slot);
	}
	for (int domain = 0; domain < count; domain++)
	{
		first[domain + 1] += first[domain];
		cursors[domain] = first[domain];
		topology->live_count += topology->live[domain];
	}

	topology->patches = repalloc(topology->patches, sizeof(Patch) * (first[count] + 1));
	for (int slot = 0; slot < fleet->slots; slot++)
	{
		int32 domain = topology->domains[slot];

		if (domain == NO_DOMAIN)
			continue;
		if (cursors[domain] == first[domain] || topology->patches[cursors[domain] - 1].block != BlockOf(slot))
			topology->patches[cursors[domain]++] = (Patch){BlockOf(slot), 0};
		topology->patches[cursors[domain] - 1].hosts |= BitOf(slot);
	}
	pfree(cursors);
}

static Derived *
MakeTopology(Fleet *fleet, const void *attribute)
{
	static const DerivedKind kind = {.update_host = UpdateDomain};
	Topology *topology = palloc0(sizeof(Topology));

	topology->derived.kind = &kind;
	topology->within = palloc0(sizeof(uint64) * BlockOf(fleet->capacity));
	topology->enabled = palloc0(sizeof(uint64) * BlockOf(fleet->capacity));
	topology->index_stale = true;
	if (attribute)
	{
		topology->attribute = pstrdup(attribute);
		topology->domains = palloc(sizeof(int32) * fleet->capacity);
		for (int slot = 0; slot < fleet->capacity; slot++)
			topology->domains[slot] = NO_DOMAIN;
		topology->last_domain = NO_DOMAIN;
		topology->numbers = ByteMapCreate(CurrentMemoryContext);
		topology->first_patches = palloc(sizeof(int32));
		topology->patches = palloc(sizeof(Patch));
		topology->live = palloc(sizeof(bool));
	}
	return &topology->derived;
}

const Topology *
TopologyGet(Fleet *fleet, const char *attribute)
{
	StringInfo key = DerivedKeyStart('o');

	if (attribute)
		DerivedKeyAdd(key, attribute);

	Topology *topology = DerivedGet(fleet, key, false, MakeTopology, attribute);

	if (!attribute)
		topology->count = fleet->slots;
	if (topology->index_stale && attribute)
		IndexDomains(topology, fleet);
	else if (topology->index_stale)
		topology->live_count =
		    (int) pg_popcount((const char *) topology->enabled, (int) sizeof(uint64) * FleetBlocks(fleet));
	topology->index_stale = false;
	return topology;
}

int
DomainFind(const Topology *topology, const char *name)
{
	const int32 *number = NameMapGet(topology->numbers, name);

	return number ? *number : NO_DOMAIN;
}

char *
DomainDescribe(const Topology *topology, const Fleet *fleet, int domain)
{
	return topology->attribute
	           ? psprintf("%s \"%s\"", topology->attribute, Excerpt(list_nth(topology->names, domain)))
	           : psprintf("host \"%s\"", fleet->hosts[domain].name);
}

void
DomainAssign(uint64 *hosts, const Topology *topology, int domain, bool value)
{
	for (int i = 0; i < DomainPatchCount(topology, domain); i++)
	{
		Patch patch = DomainPatch(topology, domain, i);

		hosts[patch.block] = value ? hosts[patch.block] | patch.hosts : hosts[patch.block] & ~patch.hosts;
	}
}
