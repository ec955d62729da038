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

#define RECENT_BLOCKS 64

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

void
DerivedTrim(Fleet *fleet)
{
	if (fleet->derived)
	{
		Size size = MemoryContextMemAllocated(fleet->derived_context, false);

		/* However much one request needs, it must not be thrown away after each. */
		if (fleet->derived_limit == 0)
			fleet->derived_limit =
			    Max(DERIVED_BASE_BYTES + DERIVED_BYTES_PER_HOST * fleet->capacity, 2 * size);

		/* An idle fleet's columns are made from some of these, and so cannot outlast them. */
		for (int i = 0; i < 2; i++)
			if (fleet->idle[i] &&
			    (size > fleet->derived_limit ||
			     MemoryContextMemAllocated(fleet->idle[i]->context, false) > 2 * fleet->derived_limit))
				FleetForgetIdle(fleet, i);
		if (size <= fleet->derived_limit)
			return;
		fleet->derived = NULL;
		MemoryContextDelete(fleet->derived_context);
	}
	fleet->derived_limit = 0;
	fleet->derived_context =
	    AllocSetContextCreate(fleet->context, "schedpg columns", ALLOCSET_DEFAULT_MINSIZE,
	                          ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE / 32);
	fleet->usage->derived_context = fleet->derived_context;
	fleet->usage->derived = ByteMapCreate(fleet->derived_context);
	fleet->derived = ByteMapCreate(fleet->derived_context);
}

void *
DerivedGet(Fleet *fleet, const StringInfoData *key, bool follows_usage, DerivedConstructor construct,
           const void *arg)
{
	ByteMap *map = follows_usage ? fleet->usage->derived : fleet->derived;
	ByteMapEntry *entry = ByteMapEnter(map, key->data, key->len);
	Derived *derived = entry->value;

	if (!derived)
	{
		/* The constructor may get other columns, which moves entries and reuses the key's buffer. */
		ByteKey kept = entry->key;
		MemoryContext caller =
		    MemoryContextSwitchTo(follows_usage ? fleet->usage->derived_context : fleet->derived_context);

		derived = construct(fleet, arg);
		derived->follows_usage = follows_usage;
		MemoryContextSwitchTo(caller);
		ByteMapEnter(map, kept.data, kept.length)->value = derived;
	}
	DerivedSync(fleet, derived);
	return derived;
}

static void
Build(Fleet *fleet, Derived *derived)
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
	}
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

	for (uint64 i = derived->seen; kind->update_host && i < journal->length; i++)
		kind->update_host(derived, fleet, journal->slots[i & journal->mask]);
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
DerivedSync(Fleet *fleet, Derived *derived)
{
	const DerivedKind *kind = derived->kind;
	const Journal *journal = derived->follows_usage ? &fleet->usage->changes : fleet->changes;

	Assert(!derived->built || derived->seen <= journal->length);

	if (derived->built && derived->seen == journal->length)
		return;
	if (kind->sync_inputs)
		kind->sync_inputs(derived, fleet);

	if (!derived->built || journal->length - derived->seen > journal->mask)
		Build(fleet, derived);
	else
		Follow(fleet, derived, journal);
	derived->seen = journal->length;
	derived->built = true;
}
