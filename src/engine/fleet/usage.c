/*
 * usage.c
 *	  What is in use on each host, and changes to it that are only on trial.
 */
#include "postgres.h"

#include "common/int.h"
#include "engine/rules/devices.h"
#include "utils/memutils.h"

#define TallySize(room) (offsetof(Tally, entries) + sizeof(TallyEntry) * (room))

#define LEAST_TRIALS_TO_COMPACT 256

typedef struct Trial
{
	int slot;
	Tally *before;
} Trial;

Usage *
UsageCreate(MemoryContext context, int capacity)
{
	Usage *usage = MemoryContextAllocZero(context, sizeof(Usage));

	usage->context = context;
	usage->tallies = MemoryContextAllocZero(context, sizeof(Tally *) * capacity);
	JournalInit(&usage->changes, context, capacity);
	JournalInit(&usage->pool_changes, context, capacity);
	return usage;
}

Tally *
TallyCreate(int room)
{
	Tally *tally = palloc(TallySize(room));

	tally->instances = 0;
	tally->count = 0;
	return tally;
}

static int
TallyFind(const Tally *tally, const Key *key)
{
	for (int i = 0; tally && i < tally->count; i++)
		if (tally->entries[i].key == key)
			return i;
	return -1;
}

void
TallyAdd(Tally *tally, const Key *key, int64 amount)
{
	int i = TallyFind(tally, key);

	if (i < 0)
	{
		i = tally->count++;
		tally->entries[i] = (TallyEntry){key, 0};
	}
	if (pg_add_s64_overflow(tally->entries[i].amount, amount, &tally->entries[i].amount))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
		        errmsg("total of \"%s\" on one host is out of range", key->name));
	if (tally->entries[i].amount == 0)
		tally->entries[i] = tally->entries[--tally->count];
}

Tally *
TallyCombine(const Tally *tally, const Tally *change, int sign)
{
	Tally *sum = TallyCreate((tally ? tally->count : 0) + change->count);

	if (tally)
		memcpy(sum, tally, TallySize(tally->count));
	sum->instances += sign * change->instances;
	for (int i = 0; i < change->count; i++)
		TallyAdd(sum, change->entries[i].key, sign * change->entries[i].amount);
	return sum;
}

uint64
TallyHash(const Tally *tally)
{
	uint64 hash = tally ? (uint64) tally->instances : 0;

	for (int i = 0; tally && i < tally->count; i++)
		hash += HashPair(tally->entries[i].key->id, tally->entries[i].amount);
	return hash;
}

Resources *
TallyResources(const Tally *tally)
{
	if (!tally)
		return ResourcesCopy(ResourcesEmpty());

	ResourceItem *items = palloc(sizeof(ResourceItem) * tally->count);
	int count = 0;

	for (int i = 0; i < tally->count; i++)
		if (tally->entries[i].key->kind == KEY_RESOURCE)
			items[count++] = (ResourceItem){tally->entries[i].key->name, Max(tally->entries[i].amount, 0)};
	return ResourcesBuild(items, count);
}

const Holders *
FleetHolders(const Fleet *fleet, const Key *key)
{
	static const Holders none;

	return key->id < fleet->usage->holders_room ? &fleet->usage->holders[key->id] : &none;
}

static void *
Enlarge(MemoryContext context, void *array, int *room, int wanted, Size element_size)
{
	int new_room = (int) pg_nextpower2_32(wanted);
	void *larger = MemoryContextAllocZero(context, element_size * new_room);

	if (array)
	{
		memcpy(larger, array, element_size * *room);
		pfree(array);
	}
	*room = new_room;
	return larger;
}

static Holders *
HoldersEnter(Usage *usage, const Key *key)
{
	if (key->id >= usage->holders_room)
		usage->holders =
		    Enlarge(usage->context, usage->holders, &usage->holders_room, key->id + 1, sizeof(Holders));
	return &usage->holders[key->id];
}

static void
AddHolder(Usage *usage, const Key *key, int slot)
{
	Holders *holders = HoldersEnter(usage, key);

	if (holders->count == holders->room)
		holders->slots =
		    Enlarge(usage->context, holders->slots, &holders->room, holders->count + 1, sizeof(int32));
	holders->slots[holders->count++] = slot;
}

static void
RemoveHolder(Usage *usage, const Key *key, int slot)
{
	Holders *holders = &usage->holders[key->id];
	int i = holders->count - 1;

	/* From the end, where undoing a trial finds its slot at once. */
	while (i >= 0 && holders->slots[i] != slot)
		i--;
	Assert(i >= 0);
	holders->slots[i] = holders->slots[--holders->count];
}

/*
 * Whether the fleet lists the hosts that hold the key. Most hosts hold most resources, so listing those would
 * help nobody.
 */
static bool
IsListed(const Key *key)
{
	return key->kind != KEY_RESOURCE && key->kind != KEY_DEVICE && key->kind != KEY_SHAPE &&
	       key->kind != KEY_POOL && key->kind != KEY_DRAWN && key->kind != KEY_MOVE &&
	       key->kind != KEY_LEAVING && key->kind != KEY_TAKEN;
}

/* A change leaves most entries in their places, which saves a host with many groups a search for each. */
static inline bool
IsListedOnlyIn(const Tally *tally, int i, const Tally *other)
{
	const Key *key = tally->entries[i].key;

	return !(other && i < other->count && other->entries[i].key == key) && IsListed(key) &&
	       TallyFind(other, key) < 0;
}

static void
CountTotals(Usage *usage, const Tally *tally, int sign)
{
	for (int i = 0; tally && i < tally->count; i++)
	{
		const Key *key = tally->entries[i].key;

		if (key->kind == KEY_SHAPE || key->kind == KEY_POOL || key->kind == KEY_LEAVING ||
		    key->kind == KEY_TAKEN)
			HoldersEnter(usage, key)->total += sign * tally->entries[i].amount;
		else if (key->kind == KEY_MOVE)
			usage->moves += sign * tally->entries[i].amount;
		if (key->kind == KEY_POOL)
			JournalNote(&usage->pool_changes, key->id);
	}
}

static Tally *
Replace(Usage *usage, int slot, Tally *after)
{
	Tally *before = usage->tallies[slot];

	for (int i = 0; before && i < before->count; i++)
		if (IsListedOnlyIn(before, i, after))
			RemoveHolder(usage, before->entries[i].key, slot);
	for (int i = 0; after && i < after->count; i++)
		if (IsListedOnlyIn(after, i, before))
			AddHolder(usage, after->entries[i].key, slot);
	CountTotals(usage, before, -1);
	CountTotals(usage, after, 1);
	usage->tallies[slot] = after;
	JournalNote(&usage->changes, slot);
	return before;
}

static bool
HasLess(const Tally *after, const Tally *before)
{
	for (int i = 0; i < before->count; i++)
	{
		int same = TallyFind(after, before->entries[i].key);

		if (same < 0 || after->entries[same].amount < before->entries[i].amount)
			return true;
	}
	return after->instances < before->instances;
}

void
FleetSetTally(Fleet *fleet, int slot, const Tally *tally)
{
	Tally *kept = NULL;

	/* Undoing a trial would put the older tally back. */
	Assert(fleet->usage->trials == NIL);

	if (tally && (tally->instances != 0 || tally->count > 0))
		kept = memcpy(MemoryContextAlloc(fleet->usage->context, TallySize(tally->count)), tally,
		              TallySize(tally->count));

	Tally *before = Replace(fleet->usage, slot, kept);

	fleet->usage->stored_changes++;
	if (!before)
		return;
	if (!kept || HasLess(kept, before))
		BitAssign(fleet->freed, slot, true);
	for (const TallyEntry *entry = before->entries; entry < before->entries + before->count; entry++)
		if (entry->key->kind == KEY_POOL && HostUsed(fleet, slot, entry->key) < entry->amount)
			fleet->usage->has_freed_pools = true;
	pfree(before);
}

static void
ChangeKept(Usage *usage, Holders *holders, int64 change)
{
	usage->has_freed_pools |= change < 0;
	usage->stored_changes += change != 0;
	usage->may_have_kept |= change > 0;
	holders->kept += change;
	holders->total += change;
	if (change != 0)
		JournalNote(&usage->pool_changes, (int) (holders - usage->holders));
}

void
FleetChangeKept(Fleet *fleet, const Tally *change)
{
	for (int i = 0; i < change->count; i++)
		ChangeKept(fleet->usage, HoldersEnter(fleet->usage, change->entries[i].key),
		           change->entries[i].amount);
}

void
FleetForgetKept(Fleet *fleet)
{
	for (int id = 0; id < fleet->usage->holders_room; id++)
		ChangeKept(fleet->usage, &fleet->usage->holders[id], -fleet->usage->holders[id].kept);
	fleet->usage->may_have_kept = false;
}

void
FleetTry(Fleet *fleet, int slot, const Tally *change, int sign)
{
	Usage *usage = fleet->usage;
	Trial *trial = palloc(sizeof(Trial));
	Tally *after = TallyCombine(usage->tallies[slot], change, sign);

	Assert(sign == 1 || sign == -1);

	*trial = (Trial){slot, usage->tallies[slot]};
	usage->trials = lappend(usage->trials, trial);
	Replace(usage, slot, after);
}

void
FleetUndo(Fleet *fleet, int mark)
{
	Usage *usage = fleet->usage;

	Assert(mark <= list_length(usage->trials));

	while (list_length(usage->trials) > mark)
	{
		Trial *trial = llast(usage->trials);

		pfree(Replace(usage, trial->slot, trial->before));
		usage->trials = list_delete_last(usage->trials);
		pfree(trial);
	}
}

void
FleetCompactTrials(Fleet *fleet, TrialCompaction *compaction)
{
	List *trials = fleet->usage->trials;
	int length = compaction->mark;

	if (list_length(trials) - length < 2 * compaction->merged + LEAST_TRIALS_TO_COMPACT)
		return;

	uint64 *seen = palloc0(sizeof(uint64) * FleetBlocks(fleet));

	/* A host's first trial has the tally that undoing them all puts back. */
	for (int i = length; i < list_length(trials); i++)
	{
		Trial *trial = list_nth(trials, i);

		if (BitIsSet(seen, trial->slot))
		{
			pfree(trial->before);
			pfree(trial);
			continue;
		}
		BitAssign(seen, trial->slot, true);
		lfirst(list_nth_cell(trials, length++)) = trial;
	}
	fleet->usage->trials = list_truncate(trials, length);
	compaction->merged = length - compaction->mark;
	pfree(seen);
}

void
FleetForgetIdle(Fleet *fleet, bool all_in_service)
{
	if (fleet->idle[all_in_service])
		MemoryContextDelete(fleet->idle[all_in_service]->context);
	fleet->idle[all_in_service] = NULL;
}

/*
 * The same hosts with nothing placed or reserved. Its columns are kept from one call to the next, as the
 * fleet's own are.
 */
Fleet *
FleetEmptied(Fleet *fleet, bool all_in_service)
{
	Fleet *emptied = palloc(sizeof(Fleet));
	Usage **idle = &fleet->idle[all_in_service];

	/* Only an error leaves trials behind, and it has taken their memory. */
	if (*idle && (*idle)->trials != NIL)
		FleetForgetIdle(fleet, all_in_service);
	if (!*idle)
	{
		MemoryContext context =
		    AllocSetContextCreate(fleet->context, "schedpg idle fleet", ALLOCSET_DEFAULT_SIZES);
		Usage *usage = UsageCreate(context, fleet->capacity);

		usage->all_in_service = all_in_service;
		usage->derived_context = context;
		usage->derived = ByteMapCreate(context);
		*idle = usage;
	}
	*emptied = *fleet;
	emptied->reservations = NIL;
	emptied->usage = *idle;
	if (emptied->usage->may_have_kept)
		FleetForgetKept(emptied);
	return emptied;
}

int64
HostFree(const Fleet *fleet, int slot, const Key *resource, int64 allocatable)
{
	DeviceSet set;

	/*
	 * What runs on a disabled device, or leaves part of a whole one unused, makes this more than a
	 * subtraction.
	 */
	if (fleet->hosts[slot].devices && DeviceSetLoad(&set, fleet, slot, resource))
		return set.free;

	int64 used = HostUsed(fleet, slot, resource);

	return used < allocatable ? allocatable - used : 0;
}

int64
HostFreeOf(const Fleet *fleet, int slot, const Key *resource)
{
	return HostFree(fleet, slot, resource,
	                (int64) ResourcesGet(fleet->hosts[slot].allocatable, resource->name));
}

Resources *
HostFreeResources(const Fleet *fleet, int slot)
{
	Resources *free = ResourcesCopy(fleet->hosts[slot].allocatable);
	const Tally *tally = fleet->usage->tallies[slot];

	for (int i = 0; tally && i < tally->count; i++)
	{
		const Key *key = tally->entries[i].key;
		int entry = key->kind == KEY_RESOURCE ? ResourcesFind(free, key->name) : -1;

		if (entry >= 0)
			free->entries[entry].low = HostFree(fleet, slot, key, (int64) ResourceAmount(free, entry));
	}
	return free;
}
