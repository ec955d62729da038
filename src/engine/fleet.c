/*
 * fleet.c
 *	  The hosts in memory: their slots, names and order.
 */
#include "postgres.h"

#include "base/names.h"
#include "common/hashfn.h"
#include "engine/fleet.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"

#define NAME_SPACE_BYTES 8000
#define JOURNAL_MIN_SLOTS 1024

typedef struct HostName
{
	const char *name;
	int32 slot;
	char status;
} HostName;

#define SH_PREFIX hostnames
#define SH_ELEMENT_TYPE HostName
#define SH_KEY_TYPE const char *
#define SH_KEY name
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) (key), (int) strlen(key))
#define SH_EQUAL(table, a, b) (strcmp(a, b) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* A host while the fleet is being laid out. */
typedef struct Place
{
	uint64 major;
	uint64 minor;
	int32 loaded; /* its position as it was appended */
	int32 rank;
} Place;

static inline int
ComparePlaces(const Place *a, const Place *b)
{
	if (a->major != b->major)
		return a->major < b->major ? -1 : 1;
	if (a->minor != b->minor)
		return a->minor < b->minor ? -1 : 1;
	return a->rank - b->rank;
}

static inline int
ComparePlaceNames(const Place *a, const Place *b, const Host *hosts)
{
	int order = ComparePlaces(a, b);

	return order != 0 ? order : strcmp(hosts[a->loaded].name, hosts[b->loaded].name);
}

#define ST_SORT SortPlacesByName
#define ST_ELEMENT_TYPE Place
#define ST_COMPARE(a, b, hosts) ComparePlaceNames(a, b, hosts)
#define ST_COMPARE_ARG_TYPE Host
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

#define ST_SORT SortPlaces
#define ST_ELEMENT_TYPE Place
#define ST_COMPARE(a, b) ComparePlaces(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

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

	if (length > (kind == KEY_SHAPE ? SHAPE_NAME_MAX_BYTES : NAME_MAX_BYTES))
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

/* Sorts by name, with the sixteen bytes that follow the names' common prefix at hand as integers. */
static Place *
PlacesByName(Host *hosts, int count)
{
	Place *places = MemoryContextAllocHuge(CurrentMemoryContext, sizeof(Place) * (count + 1));
	Size common = count > 0 ? strlen(hosts[0].name) : 0;

	for (int i = 1; i < count; i++)
		while (common > 0 && strncmp(hosts[0].name, hosts[i].name, common) != 0)
			common--;
	for (int i = 0; i < count; i++)
	{
		uint64 head[2] = {0, 0};

		memcpy(head, hosts[i].name + common, strnlen(hosts[i].name + common, sizeof(head)));
		places[i] = (Place){pg_ntoh64(head[0]), pg_ntoh64(head[1]), i, 0};
	}
	SortPlacesByName(places, count, hosts);
	return places;
}

static void
Occupy(Fleet *fleet, int slot, bool enabled)
{
	bool found;

	hostnames_insert(fleet->names, fleet->hosts[slot].name, &found)->slot = slot;
	BitAssign(fleet->present, slot, true);
	BitAssign(fleet->enabled, slot, enabled);
}

void
FleetLayOut(Fleet *fleet)
{
	MemoryContext context = fleet->context;
	Host *loaded = fleet->hosts;
	uint64 *loaded_enabled = fleet->enabled;
	int count = fleet->slots;
	Place *places = PlacesByName(loaded, count);

	for (int rank = 0; rank < count; rank++)
	{
		const Host *host = &loaded[places[rank].loaded];

		places[rank] =
		    (Place){(uintptr_t) host->allocatable, (uintptr_t) host->tags, places[rank].loaded, rank};
	}
	SortPlaces(places, count);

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

	for (int slot = 0; slot < count; slot++)
	{
		fleet->hosts[slot] = loaded[places[slot].loaded];
		fleet->by_name[places[slot].rank] = slot;
		Occupy(fleet, slot, BitIsSet(loaded_enabled, places[slot].loaded));
	}
	fleet->ranks_stale = true;
	pfree(places);
	pfree(loaded);
	pfree(loaded_enabled);
}

void
FleetRank(Fleet *fleet)
{
	if (!fleet->ranks_stale)
		return;
	for (int rank = fleet->count - 1; rank >= 0; rank--)
	{
		fleet->ranks[fleet->by_name[rank]] = rank;
		fleet->block_ranks[BlockOf(fleet->by_name[rank])] = rank;
	}
	fleet->ranks_stale = false;
}

int
FleetFind(const Fleet *fleet, const char *name)
{
	HostName *entry = hostnames_lookup(fleet->names, name);

	return entry ? entry->slot : NO_SLOT;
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

static void
NoteChange(Fleet *fleet, int slot)
{
	JournalNote(fleet->changes, slot);
	JournalNote(&fleet->usage->changes, slot);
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
	Occupy(fleet, slot, enabled);
	NoteChange(fleet, slot);
	return slot;
}

void
FleetRemove(Fleet *fleet, int slot)
{
	int rank = RankOfName(fleet, fleet->hosts[slot].name);

	FleetSetTally(fleet, slot, NULL);
	memmove(&fleet->by_name[rank], &fleet->by_name[rank + 1], sizeof(int32) * (--fleet->count - rank));
	fleet->ranks_stale = true;
	hostnames_delete(fleet->names, fleet->hosts[slot].name);
	fleet->hosts[slot] = (Host){0};
	BitAssign(fleet->present, slot, false);
	BitAssign(fleet->enabled, slot, false);
	NoteChange(fleet, slot);
}
