/*
 * fleet.h
 *	  The hosts in memory, and what is in use on each.
 *
 * A host lives in a slot. Hosts that are alike sit next to each other, so that a bound on a block of slots is
 * tight; no answer depends on that order. Columns for the vectorised loops are derived on demand (derived.h).
 */
#ifndef SCHEDPG_FLEET_H
#define SCHEDPG_FLEET_H

#include "base/bytemap.h"
#include "base/clock.h"
#include "base/compat.h"
#include "base/resources.h"
#include "base/vector.h"
#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "utils/array.h"

#define NO_SLOT (-1)

/* What a host keeps a total of. These letters are stored. */
typedef enum KeyKind
{
	KEY_RESOURCE = 'r',
	KEY_DEVICE = 'd',
	KEY_GROUP = 'g',
	KEY_LEAVING = 'l', /* only on trial; see reserved.c */
	KEY_MOVE = 'm',
	KEY_DRAWN = 'n', /* how much of a resource pools serve, and its devices therefore do not */
	KEY_POOL = 'o',
	KEY_PROJECT = 'p',
	KEY_STATE = 's',
	KEY_TAKEN = 't', /* only on trial; see kept.c */
	KEY_SHAPE = 'x'
} KeyKind;

#define SHAPE_NAME_MAX_BYTES 1000

#define STATE_HELD "held"
#define STATE_EXCLUSIVE "exclusive"

/* There is one Key for each kind and name, so keys compare by address. */
typedef struct Key
{
	KeyKind kind;
	int id;
	const char *name;
} Key;

typedef struct KeyIndex
{
	int count;
	List *shapes; /* the keys of that kind, oldest first */
} KeyIndex;

typedef struct TallyEntry
{
	const Key *key;
	int64 amount;
} TallyEntry;

/* The totals of one host, or a change to them. No entry is zero, and a NULL tally is an empty one. */
typedef struct Tally
{
	int32 instances;
	int32 count;
	TallyEntry entries[FLEXIBLE_ARRAY_MEMBER];
} Tally;

/* Opaque, so that every read goes through attributes.h. */
typedef struct Attributes Attributes;

/* Equal values are shared between hosts (FleetShare), so these too compare by address. */
typedef struct Host
{
	const char *name; /* NULL in a vacant slot */
	const Resources *allocatable;
	const ArrayType *tags;
	const Attributes *attributes;
	const struct Devices *devices; /* NULL if it has none */

	/* The stored row of totals that the tally came from. Only the store reads these. */
	int64 version;
	ItemPointerData row;
} Host;

/* A ring of the slots that changed last. */
typedef struct Journal
{
	uint64 length;
	uint32 mask;
	int32 *slots;
} Journal;

/* The slots whose tally has some key, in no order. For a shape, a pool or what leaves there is only the
 * total. */
typedef struct Holders
{
	int64 total;
	int64 kept; /* of a pool's total, what waiting instances have */
	int count;
	int room;
	int32 *slots;
} Holders;

/* The part of a fleet that placing work changes. */
typedef struct Usage
{
	MemoryContext context;
	bool all_in_service; /* supposes that no host or device is disabled */
	Tally **tallies;
	Holders *holders; /* by key id */
	int holders_room;
	int64 moves;           /* the sum of every KEY_MOVE */
	uint64 give_ups;       /* how often the search for an assignment has, so that a refusal proves nothing */
	uint64 stored_changes; /* counts the changes to tallies that were not on trial */
	bool has_freed_pools;  /* one has lost use since the backlog last took note */
	bool may_have_kept;    /* false only if no pool has anything kept */
	Journal changes;       /* of tallies and of hosts */
	Journal pool_changes;  /* has the ids of pools' keys in place of slots */
	List *trials;          /* to undo */
	ByteMap *derived;
	MemoryContext derived_context;
	ByteMap *brief; /* in the fleet's brief_context; NULL until it is wanted */
} Usage;

typedef struct Fleet
{
	MemoryContext context;
	int slots;    /* in use or vacated */
	int capacity; /* a multiple of BLOCK_HOSTS */
	int count;    /* of hosts */
	Host *hosts;
	uint64 *present;
	uint64 *enabled;
	uint64 *alive; /* NULL until some host has been down */

	/* Byte order of name, which breaks ties. */
	int32 *by_name;     /* rank to slot */
	int32 *ranks;       /* slot to rank */
	int32 *block_ranks; /* the lowest of each block */
	bool ranks_stale;

	struct hostnames_hash *names;
	ByteMap *shared;
	struct AttributeStore *attribute_store; /* NULL until there is a host */
	ByteMap *keys;
	KeyIndex *key_index;
	char *name_space; /* where the next name goes */
	Size name_room;

	Journal *changes; /* of hosts alone */
	Usage *usage;
	Usage **idle; /* for FleetEmptied, by all_in_service; each is NULL until it is wanted */

	/* The hosts that have changed or lost work since the backlog last took note. */
	uint64 *freed;
	ByteMap *derived;
	MemoryContext derived_context;
	Size derived_limit;
	ByteMap *brief; /* the columns that requests' own values have made */
	MemoryContext brief_context;
	Size brief_limit;
	uint64 trims; /* how often columns were dropped */

	/* What the store reads beside the hosts, under the same snapshot. */
	const struct Config *config;
	const List *shapes; /* configured, in an order that depends on their values alone */
	List *reservations; /* Reservation, promises among them */
	TimestampTz now;    /* when the call began to look at it */

	/* Reads whether a stored job's instances wait again when they are stopped. */
	bool (*job_restarts)(const struct Fleet *fleet, const char *job);

	void *store; /* what the store keeps beside the fleet */
	bool plain;  /* take no shortcuts: the reference that tests hold the fast path to */
} Fleet;

#define FleetBlocks(fleet) (((fleet)->slots + BLOCK_HOSTS - 1) / BLOCK_HOSTS)
#define HostIsAlive(fleet, slot) (!(fleet)->alive || BitIsSet((fleet)->alive, slot))

/* fleet.c. To load: create, append every host, lay out. */
extern Fleet *FleetCreate(MemoryContext context);
extern void FleetAppend(Fleet *fleet, const text *name, const Host *host, bool enabled);
extern int32 *FleetLayOut(Fleet *fleet); /* returns the slots in the order of appending */
extern const void *FleetShare(Fleet *fleet, const void *varlena);
extern const Key *FleetKey(Fleet *fleet, KeyKind kind, const char *name);
extern int FleetFind(const Fleet *fleet, const char *name);
extern int FleetRequire(const Fleet *fleet, const char *name);

/* A hint that these hosts and their tallies are about to be used. */
#define MOST_PREFETCHED_HOSTS 32
extern void FleetPrefetch(const Fleet *fleet, const char *const *names, int count);

/* Returns NO_SLOT if the host is new and the fleet has to be laid out afresh to take it. */
extern int FleetPut(Fleet *fleet, const char *name, const Host *host, bool enabled);
extern void FleetSetAlive(Fleet *fleet, int slot, bool is_alive); /* part of loading or putting a host */
extern void FleetRemove(Fleet *fleet, int slot);
extern void FleetNoteChange(Fleet *fleet, int slot); /* for columns and parked jobs */
extern void FleetRank(Fleet *fleet);

extern void JournalInit(Journal *journal, MemoryContext context, int capacity);

static inline void
JournalNote(Journal *journal, int slot)
{
	journal->slots[journal->length++ & journal->mask] = slot;
}

/* usage.c */
extern Usage *UsageCreate(MemoryContext context, int capacity);
extern Tally *TallyCreate(int room);
extern void TallyAdd(Tally *tally, const Key *key, int64 amount); /* there must be room */
extern Tally *TallyCombine(const Tally *tally, const Tally *change, int sign);
extern void FleetSetTally(Fleet *fleet, int slot, const Tally *tally);
extern const Holders *FleetHolders(const Fleet *fleet, const Key *key);

/* Changes on trial. They must be undone before the current memory context goes. */
extern void FleetChangeKept(Fleet *fleet, const Tally *change); /* of pools */
extern void FleetForgetKept(Fleet *fleet);
extern void FleetTry(Fleet *fleet, int slot, const Tally *change, int sign);
extern void FleetUndo(Fleet *fleet, int mark);
#define FleetMark(fleet) list_length((fleet)->usage->trials)

/*
 * Each trial keeps a copy of its host's tally, so whoever makes very many calls this after each. It merges
 * those since the mark when enough have piled up. Any later mark is then void.
 */
typedef struct TrialCompaction
{
	int mark;
	int merged; /* how many were left the last time */
} TrialCompaction;

extern void FleetCompactTrials(Fleet *fleet, TrialCompaction *compaction);

/* The same hosts with nothing placed. The caller undoes what it puts on trial there, before the next call. */
extern Fleet *FleetEmptied(Fleet *fleet, bool all_in_service);
extern void FleetForgetIdle(Fleet *fleet, bool all_in_service);

/* Equal for equal tallies, in whatever order they were made. */
extern uint64 TallyHash(const Tally *tally);

static inline int64
HostUsed(const Fleet *fleet, int slot, const Key *key)
{
	const Tally *tally = fleet->usage->tallies[slot];

	for (int i = 0; tally && i < tally->count; i++)
		if (tally->entries[i].key == key)
			return tally->entries[i].amount;
	return 0;
}

static inline int32
HostInstances(const Fleet *fleet, int slot)
{
	return fleet->usage->tallies[slot] ? fleet->usage->tallies[slot]->instances : 0;
}

extern int64 HostFree(const Fleet *fleet, int slot, const Key *resource, int64 allocatable);
extern int64 HostFreeOf(const Fleet *fleet, int slot, const Key *resource); /* looks the allocatable up */
extern Resources *HostFreeResources(const Fleet *fleet, int slot);
extern Resources *TallyResources(const Tally *tally);

#endif
