/*
 * fleet.c
 *	  The hosts in memory: their slots, names and order.
 */
#include "postgres.h"

#include "base/names.h"
#include "common/hashfn.h"
#include "engine/fleet/layout.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#define NAME_SPACE_BYTES 8000
#define PREFETCH_DISTANCE 16
#define JOURNAL_MIN_SLOTS 1024

typedef struct HostName
{
	const char *name;
	uint32 hash;
	uint32 slot : 31;
	uint32 status : 1;
} HostName;

static inline uint32
HashName(const char *name)
{
	return hash_bytes((const unsigned char *) name, (int) strlen(name));
}

#define SH_PREFIX hostnames
#define SH_ELEMENT_TYPE HostName
#define SH_KEY_TYPE const char *
#define SH_KEY name
#define SH_HASH_KEY(table, key) HashName(key)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_EQUAL(table, a, b) (strcmp(a, b) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

Fleet *
FleetCreate(MemoryContext context)
{
	Fleet *fleet = MemoryContextAllocZero(context, sizeof(Fleet));

	fleet->context = context;
	fleet->capacity = BLOCK_HOSTS;
	fleet->hosts = MemoryContextAlloc(context, sizeof(Host) * fleet->capacity);
	fleet->enabled = MemoryContextAllocZero(context, sizeof(uint64));
	fleet->shared = ByteMapCreate(context);
	fleet->keys = ByteMapCreate(context);
	fleet->key_index = MemoryContextAllocZero(context, sizeof(KeyIndex));
	return fleet;
}

void
JournalInit(Journal *journal, MemoryContext context, int capacity)
{
	uint32 size = pg_prevpower2_32(Max(capacity / 4, JOURNAL_MIN_SLOTS));

	*journal = (Journal){.mask = size - 1, .slots = MemoryContextAlloc(context, sizeof(int32) * size)};
}

const void *
FleetShare(Fleet *fleet, const void *varlena)
{
	return ByteMapEnter(fleet->shared, varlena, VARSIZE(varlena))->key.data;
}

const Key *
FleetKey(Fleet *fleet, KeyKind kind, const char *name)
{
	char spelling[SHAPE_NAME_MAX_BYTES + 2];
	Size length = strlen(name);

	if (length > (kind == KEY_SHAPE || kind == KEY_MOVE || kind == KEY_TAKEN || kind == KEY_LEAVING
	                  ? SHAPE_NAME_MAX_BYTES
	                  : NAME_MAX_BYTES))
		NameCheck(name, "project, device or group");
	spelling[0] = (char) kind;
	memcpy(spelling + 1, name, length + 1);

	ByteMapEntry *entry = ByteMapEnter(fleet->keys, spelling, length + 1);

	if (!entry->value)
	{
		MemoryContext caller = MemoryContextSwitchTo(fleet->context);
		Key *key = palloc(sizeof(Key));

		*key = (Key){kind, fleet->key_index->count++, entry->key.data + 1};
		if (kind == KEY_SHAPE)
			fleet->key_index->shapes = lappend(fleet->key_index->shapes, key);
		entry->value = key;
		MemoryContextSwitchTo(caller);
	}
	return entry->value;
}

/* Names are packed, as a chunk header would outweigh most of them. */
static const char *
KeepName(Fleet *fleet, const char *name, Size length)
{
	if (fleet->name_room <= length)
	{
		fleet->name_room = Max(NAME_SPACE_BYTES, length + 1);
		fleet->name_space = MemoryContextAlloc(fleet->context, fleet->name_room);
	}

	char *kept = memcpy(fleet->name_space, name, length);

	kept[length] = '\0';
	fleet->name_space += length + 1;
	fleet->name_room -= length + 1;
	return kept;
}

void
FleetAppend(Fleet *fleet, const text *name, const Host *host, bool enabled)
{
	if (fleet->slots == fleet->capacity)
	{
		fleet->capacity *= 2;
		fleet->hosts = repalloc_huge(fleet->hosts, sizeof(Host) * fleet->capacity);
		fleet->enabled = repalloc(fleet->enabled, sizeof(uint64) * BlockOf(fleet->capacity));
	}
	fleet->hosts[fleet->slots] = *host;
	fleet->hosts[fleet->slots].name = KeepName(fleet, VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name));
	BitAssign(fleet->enabled, fleet->slots++, enabled);
}

static void
Occupy(Fleet *fleet, int slot, uint32 hash, bool enabled)
{
	bool found;

	hostnames_insert_hash(fleet->names, fleet->hosts[slot].name, hash, &found)->slot = slot;
	Assert(found == BitIsSet(fleet->present, slot));
	BitAssign(fleet->present, slot, true);
	BitAssign(fleet->enabled, slot, enabled);
}

int32 *
FleetLayOut(Fleet *fleet)
{
	MemoryContext context = fleet->context;
	Host *loaded = fleet->hosts;
	uint64 *loaded_enabled = fleet->enabled;
	int count = fleet->slots;
	int32 *by_name = LayoutByName(loaded, count);
	int32 *slots = LayoutSlots(loaded, by_name, count);
	uint32 *hashes = palloc0(sizeof(uint32) * (count + PREFETCH_DISTANCE));

	/* The spare slots take new hosts; when they run out, it is time to lay out again anyway. */
	int capacity = (int) TYPEALIGN(BLOCK_HOSTS, count + count / 32 + BLOCK_HOSTS);

	fleet->count = count;
	fleet->capacity = capacity;
	fleet->hosts =
	    MemoryContextAllocExtended(context, sizeof(Host) * capacity, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	fleet->present = MemoryContextAllocZero(context, sizeof(uint64) * BlockOf(capacity));
	fleet->enabled = MemoryContextAllocZero(context, sizeof(uint64) * BlockOf(capacity));
	fleet->by_name = MemoryContextAlloc(context, sizeof(int32) * capacity);
	fleet->ranks = MemoryContextAllocZero(context, sizeof(int32) * capacity);
	fleet->block_ranks = MemoryContextAlloc(context, sizeof(int32) * BlockOf(capacity));
	fleet->names = hostnames_create(context, capacity, NULL);
	fleet->changes = MemoryContextAlloc(context, sizeof(Journal));
	JournalInit(fleet->changes, context, capacity);
	fleet->usage = UsageCreate(context, capacity);
	fleet->idle = (Usage **) MemoryContextAllocZero(context, 2 * sizeof(Usage *));
	fleet->freed = MemoryContextAllocZero(context, sizeof(uint64) * BlockOf(capacity));

	for (int i = 0; i < count; i++)
	{
		fleet->by_name[i] = slots[by_name[i]];
		hashes[i] = HashName(loaded[i].name);
	}
	for (int i = 0; i < count; i++)
	{
		__builtin_prefetch(&fleet->names->data[hashes[i + PREFETCH_DISTANCE] & fleet->names->sizemask]);
		fleet->hosts[slots[i]] = loaded[i];
		Occupy(fleet, slots[i], hashes[i], BitIsSet(loaded_enabled, i));
	}
	fleet->ranks_stale = true;
	pfree(hashes);
	pfree(by_name);
	pfree(loaded);
	pfree(loaded_enabled);
	return slots;
}

void
FleetRank(Fleet *fleet)
{
	if (!fleet->ranks_stale)
		return;
	for (int rank = fleet->count - 1; rank >= 0; rank--)
	{
		/* Ranks break ties, so they must be the order of the names. */
		Assert(rank == 0 || strcmp(fleet->hosts[fleet->by_name[rank - 1]].name,
		                           fleet->hosts[fleet->by_name[rank]].name) < 0);
		fleet->ranks[fleet->by_name[rank]] = rank;
		fleet->block_ranks[BlockOf(fleet->by_name[rank])] = rank;
	}
	fleet->ranks_stale = false;
}

int
FleetFind(const Fleet *fleet, const char *name)
{
	HostName *entry = hostnames_lookup(fleet->names, name);

	return entry ? (int) entry->slot : NO_SLOT;
}

/* Enough of it for a few resources. */
static pg_attribute_always_inline void
PrefetchValue(const void *value)
{
	if (!value)
		return;
	__builtin_prefetch(value);
	__builtin_prefetch((const char *) value + LINE_BYTES);
}

/*
 * From a name to its host's amounts there are four steps, and in a large fleet each waits for memory. Taking
 * one step for all the names, and then the next, lets those waits overlap.
 */
void
FleetPrefetch(const Fleet *fleet, const char *const *names, int count)
{
	const hostnames_hash *table = fleet->names;
	uint32 hashes[MOST_PREFETCHED_HOSTS];
	int slots[MOST_PREFETCHED_HOSTS];
	int found = 0;

	Assert(count <= MOST_PREFETCHED_HOSTS);

	for (int i = 0; i < count; i++)
		hashes[i] = HashName(names[i]);
	for (int i = 0; i < count; i++)
		__builtin_prefetch(&table->data[hashes[i] & table->sizemask]);
	for (int i = 0; i < count; i++)
	{
		uint32 place = hashes[i] & table->sizemask;

		while (table->data[place].status == hostnames_SH_IN_USE && table->data[place].hash != hashes[i])
			place = (place + 1) & table->sizemask;
		if (table->data[place].status != hostnames_SH_IN_USE)
			continue;

		int slot = slots[found++] = table->data[place].slot;

		__builtin_prefetch(table->data[place].name);
		__builtin_prefetch(&fleet->hosts[slot].allocatable);
		__builtin_prefetch(&fleet->hosts[slot].row);
		__builtin_prefetch((const void *) &fleet->usage->tallies[slot]);
	}
	for (int i = 0; i < found; i++)
	{
		PrefetchValue(fleet->hosts[slots[i]].allocatable);
		PrefetchValue(fleet->usage->tallies[slots[i]]);
	}
}

int
FleetRequire(const Fleet *fleet, const char *name)
{
	int slot = FleetFind(fleet, name);

	if (slot == NO_SLOT)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("host \"%s\" does not exist", name));
	return slot;
}

/* The rank that the name has, or would have. */
static int
RankOfName(const Fleet *fleet, const char *name)
{
	int low = 0;
	int high = fleet->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (strcmp(fleet->hosts[fleet->by_name[middle]].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void
FleetNoteChange(Fleet *fleet, int slot)
{
	JournalNote(fleet->changes, slot);
	JournalNote(&fleet->usage->changes, slot);
	for (int i = 0; i < 2; i++)
		if (fleet->idle[i])
			JournalNote(&fleet->idle[i]->changes, slot);
	BitAssign(fleet->freed, slot, true);
}

int
FleetPut(Fleet *fleet, const char *name, const Host *host, bool enabled)
{
	int slot = FleetFind(fleet, name);

	if (slot != NO_SLOT)
		name = fleet->hosts[slot].name;
	else if (fleet->slots == fleet->capacity)
		return NO_SLOT;
	else
	{
		int rank = RankOfName(fleet, name);

		slot = fleet->slots++;
		name = KeepName(fleet, name, strlen(name));
		memmove(&fleet->by_name[rank + 1], &fleet->by_name[rank], sizeof(int32) * (fleet->count++ - rank));
		fleet->by_name[rank] = slot;
		fleet->ranks_stale = true;
	}
	fleet->hosts[slot] = *host;
	fleet->hosts[slot].name = name;
	Occupy(fleet, slot, HashName(name), enabled);
	FleetNoteChange(fleet, slot);
	return slot;
}

void
FleetSetAlive(Fleet *fleet, int slot, bool is_alive)
{
	Size size = sizeof(uint64) * BlockOf(fleet->capacity);

	if (!fleet->alive && !is_alive)
		fleet->alive = memset(MemoryContextAlloc(fleet->context, size), 0xff, size);
	if (fleet->alive)
		BitAssign(fleet->alive, slot, is_alive);
}

void
FleetRemove(Fleet *fleet, int slot)
{
	int rank = RankOfName(fleet, fleet->hosts[slot].name);

	Assert(rank < fleet->count && fleet->by_name[rank] == slot);

	FleetSetTally(fleet, slot, NULL);
	memmove(&fleet->by_name[rank], &fleet->by_name[rank + 1], sizeof(int32) * (--fleet->count - rank));
	fleet->ranks_stale = true;
	hostnames_delete(fleet->names, fleet->hosts[slot].name);
	fleet->hosts[slot] = (Host){0};
	BitAssign(fleet->present, slot, false);
	BitAssign(fleet->enabled, slot, false);
	FleetNoteChange(fleet, slot);
}
