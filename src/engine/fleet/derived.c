/*
 * derived.c
 *	  Keeping derived columns, and keeping them current.
 */
#include "postgres.h"

#include "engine/fleet/derived.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* Room for five resources and a few dozen sets of tags. */
#define DERIVED_BASE_BYTES ((Size) 4 * 1024 * 1024)
#define DERIVED_BYTES_PER_HOST ((Size) 64)

/* What a cycle may keep beyond that, of the lasting columns and of the brief ones. */
#define CYCLE_EXTRA_BYTES ((Size) 12 * 1024 * 1024)

#define RECENT_BLOCKS 64
#define HOSTS_AHEAD 8

StringInfo
DerivedKeyStart(char kind)
{
	static StringInfoData key;

	if (!key.data)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		initStringInfo(&key);
		MemoryContextSwitchTo(caller);
	}
	resetStringInfo(&key);
	appendStringInfoChar(&key, kind);
	return &key;
}

void
DerivedKeyAdd(StringInfo key, const char *name)
{
	appendBinaryStringInfo(key, name, (int) strlen(name) + 1);
}

/* The allowance is set by the first request: however much one needs, it must not be thrown away after each.
 */
static bool
HasOutgrown(const Fleet *fleet, MemoryContext context, Size *limit, Size extra)
{
	Size size = MemoryContextMemAllocated(context, false);

	if (*limit == 0)
		*limit = Max(DERIVED_BASE_BYTES + DERIVED_BYTES_PER_HOST * fleet->capacity, 2 * size);
	return size > *limit + extra;
}

static ByteMap *
StartAfresh(Fleet *fleet, MemoryContext *context, Size *limit)
{
	MemoryContext fresh = AllocSetContextCreate(fleet->context, "schedpg columns", ALLOCSET_DEFAULT_MINSIZE,
	                                            ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE / 32);
	ByteMap *map = ByteMapCreate(fresh);

	if (*context)
		MemoryContextDelete(*context);
	*context = fresh;
	*limit = 0;
	return map;
}

/* An idle fleet's columns are made from the fleet's, and brief ones from both, and so cannot outlast them. */
static void
Trim(Fleet *fleet, Size extra)
{
	bool drops_all =
	    !fleet->usage->derived || HasOutgrown(fleet, fleet->derived_context, &fleet->derived_limit, extra);
	bool drops_brief = drops_all || HasOutgrown(fleet, fleet->brief_context, &fleet->brief_limit, extra);

	for (int i = 0; i < 2; i++)
		if (fleet->idle[i] && (drops_all || MemoryContextMemAllocated(fleet->idle[i]->context, false) >
		                                        2 * fleet->derived_limit))
		{
			FleetForgetIdle(fleet, i);
			fleet->trims++;
		}
	if (!drops_brief)
		return;
	fleet->trims++;
	fleet->usage->brief = NULL;
	for (int i = 0; i < 2; i++)
		if (fleet->idle[i])
			fleet->idle[i]->brief = NULL;
	fleet->brief = StartAfresh(fleet, &fleet->brief_context, &fleet->brief_limit);
	if (!drops_all)
		return;
	fleet->usage->derived = NULL;
	fleet->derived = StartAfresh(fleet, &fleet->derived_context, &fleet->derived_limit);
	fleet->usage->derived_context = fleet->derived_context;
	fleet->usage->derived = ByteMapCreate(fleet->derived_context);
}

void
DerivedTrim(Fleet *fleet)
{
	Trim(fleet, 0);
}

void
DerivedForget(Fleet *fleet)
{
	fleet->usage->derived = NULL;
	Trim(fleet, 0);
}

void
DerivedTrimBetweenSteps(Fleet *fleet)
{
	Trim(fleet, CYCLE_EXTRA_BYTES);
}

void
DerivedAllow(Fleet *fleet, Size bytes_per_host)
{
	if (fleet->derived_limit > 0)
		fleet->derived_limit =
		    Max(fleet->derived_limit, DERIVED_BASE_BYTES + bytes_per_host * fleet->capacity);
}

static void *
GetFrom(Fleet *fleet, ByteMap *map, MemoryContext context, const StringInfoData *key, bool follows_usage,
        DerivedConstructor construct, const void *arg)
{
	ByteMapEntry *entry = ByteMapEnter(map, key->data, key->len);
	Derived *derived = entry->value;

	if (!derived)
	{
		/* The constructor may get other columns, which moves entries and reuses the key's buffer. */
		ByteKey kept = entry->key;
		MemoryContext caller = MemoryContextSwitchTo(context);

		derived = construct(fleet, arg);
		derived->follows_usage = follows_usage;
		MemoryContextSwitchTo(caller);
		ByteMapEnter(map, kept.data, kept.length)->value = derived;
	}
	DerivedSync(fleet, derived);
	return derived;
}

void *
DerivedGet(Fleet *fleet, const StringInfoData *key, bool follows_usage, DerivedConstructor construct,
           const void *arg)
{
	if (follows_usage)
		return GetFrom(fleet, fleet->usage->derived, fleet->usage->derived_context, key, true, construct,
		               arg);
	return GetFrom(fleet, fleet->derived, fleet->derived_context, key, false, construct, arg);
}

void *
DerivedGetBrief(Fleet *fleet, const StringInfoData *key, bool follows_usage, DerivedConstructor construct,
                const void *arg)
{
	if (follows_usage && !fleet->usage->brief)
		fleet->usage->brief = ByteMapCreate(fleet->brief_context);
	return GetFrom(fleet, follows_usage ? fleet->usage->brief : fleet->brief, fleet->brief_context, key,
	               follows_usage, construct, arg);
}

bool
DerivedIsWantedAgain(Fleet *fleet, const StringInfoData *key, bool follows_usage)
{
	if (ByteMapGet(follows_usage ? fleet->usage->derived : fleet->derived, key->data, key->len))
		return true;

	ByteMapEntry *asked = ByteMapEnter(fleet->brief, key->data, key->len);
	bool again = asked->value != NULL;

	asked->value = fleet->brief;
	return again;
}

/* Resets the current memory context after each block. */
static void
UpdateAllBlocks(Fleet *fleet, Derived *derived)
{
	const DerivedKind *kind = derived->kind;

	for (int block = 0; block < FleetBlocks(fleet); block++)
	{
		int end = Min((block + 1) * BLOCK_HOSTS, fleet->slots);

		CHECK_FOR_INTERRUPTS();
		for (int slot = block * BLOCK_HOSTS; kind->update_host && slot < end; slot++)
			kind->update_host(derived, fleet, slot);
		if (kind->update_block)
			kind->update_block(derived, fleet, block);
		MemoryContextReset(CurrentMemoryContext);
	}
}

/* In a context of its own, since the caller's may be the lasting one of a column that needs this one. */
static void
Build(Fleet *fleet, Derived *derived)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg build", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	if (derived->kind->build)
		derived->kind->build(derived, fleet);
	else
		UpdateAllBlocks(fleet, derived);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/*
 * Applies the changes in the journal that the column has not seen. Concurrent claims often change one block
 * many times, so a block that was just updated is skipped.
 */
static void
Follow(Fleet *fleet, Derived *derived, const Journal *journal)
{
	const DerivedKind *kind = derived->kind;
	int32 updated[RECENT_BLOCKS];

	/* The journal is a ring, and must still have every change that the column has not seen. */
	Assert(derived->built && journal->length - derived->seen <= journal->mask);

	for (uint64 i = derived->seen, fetched = i; kind->update_host && i < journal->length; i++)
	{
		for (; kind->prefetch_host && fetched < Min(i + HOSTS_AHEAD, journal->length); fetched++)
			kind->prefetch_host(derived, fleet, journal->slots[fetched & journal->mask]);
		kind->update_host(derived, fleet, journal->slots[i & journal->mask]);
	}
	memset(updated, -1, sizeof(updated));
	for (uint64 i = derived->seen; kind->update_block && i < journal->length; i++)
	{
		int block = BlockOf(journal->slots[i & journal->mask]);

		if (updated[block % RECENT_BLOCKS] != block)
			kind->update_block(derived, fleet, block);
		updated[block % RECENT_BLOCKS] = block;
	}
}

void
DerivedCatchUp(Fleet *fleet, Derived *derived)
{
	const DerivedKind *kind = derived->kind;
	const Journal *journal = derived->follows_usage ? &fleet->usage->changes : fleet->changes;

	Assert(!derived->built || derived->seen <= journal->length);

	if (kind->sync_inputs)
		kind->sync_inputs(derived, fleet);

	if (!derived->built || journal->length - derived->seen > journal->mask)
		Build(fleet, derived);
	else
		Follow(fleet, derived, journal);
	derived->seen = journal->length;
	derived->built = true;
}
