/*
 * attributes.c
 *	  The attributes of hosts, and which of them anything has read.
 *
 * Agents update attributes all the time, mostly ones that no rule reads. Every read goes through this file,
 * and makes the fleet watch that key. A change to other keys cannot alter any column or verdict that has been
 * worked out, so it is stored and nobody is told.
 */
#include "postgres.h"

#include "base/json.h"
#include "engine/fleet/attributes.h"
#include "engine/fleet/derived.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* Past this many, all keys are watched. */
#define MOST_WATCHED 32

#define GARBAGE_ALLOWANCE ((Size) 1024 * 1024)

typedef struct WatchedKey
{
	const char *name;
	int length;
} WatchedKey;

typedef struct AttributeStore
{
	MemoryContext context; /* of the values alone */
	ByteMap *values;
	Size limit; /* 0 until the next trim */

	bool watches_all;
	int watched_count;
	WatchedKey watched[MOST_WATCHED];
} AttributeStore;

static void
StartValues(AttributeStore *store, MemoryContext parent)
{
	store->context = AllocSetContextCreate(parent, "schedpg attributes", ALLOCSET_SMALL_MINSIZE,
	                                       ALLOCSET_SMALL_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE / 32);
	store->values = ByteMapCreate(store->context);
	store->limit = 0;
}

const Attributes *
AttributesShare(Fleet *fleet, const Jsonb *value)
{
	if (!fleet->attribute_store)
	{
		fleet->attribute_store = MemoryContextAllocZero(fleet->context, sizeof(AttributeStore));
		StartValues(fleet->attribute_store, fleet->context);
	}
	return (const Attributes *) ByteMapEnter(fleet->attribute_store->values, value, VARSIZE(value))->key.data;
}

static const Jsonb *
ValueOf(const Fleet *fleet, int slot)
{
	return (const Jsonb *) fleet->hosts[slot].attributes;
}

static void
Watch(const Fleet *fleet, const char *key, int length)
{
	AttributeStore *store = fleet->attribute_store;

	if (store->watches_all)
		return;
	for (int i = 0; i < store->watched_count; i++)
		if (store->watched[i].length == length && memcmp(store->watched[i].name, key, length) == 0)
			return;
	store->watches_all = store->watched_count == MOST_WATCHED;
	if (store->watches_all)
		return;

	const char *name = memcpy(MemoryContextAlloc(fleet->context, length), key, length);

	store->watched[store->watched_count++] = (WatchedKey){name, length};
}

static bool
Find(const Jsonb *object, const char *key, int length, JsonbValue *value)
{
	return JB_ROOT_IS_OBJECT(object) &&
	       getKeyJsonValueFromContainer(unconstify(JsonbContainer *, &object->root), key, length, value);
}

bool
HostAttributeOrNull(const Fleet *fleet, int slot, const char *key, int length, JsonbValue *value)
{
	if (!ValueOf(fleet, slot))
		return false;
	Watch(fleet, key, length);
	return Find(ValueOf(fleet, slot), key, length, value);
}

bool
HostAttribute(const Fleet *fleet, int slot, const char *key, JsonbValue *value)
{
	return HostAttributeOrNull(fleet, slot, key, (int) strlen(key), value) && value->type != jbvNull;
}

const Jsonb *
HostAttributes(const Fleet *fleet, int slot)
{
	if (ValueOf(fleet, slot))
		fleet->attribute_store->watches_all = true;
	return ValueOf(fleet, slot);
}

static bool
IsSameWhole(const Jsonb *a, const Jsonb *b)
{
	return VARSIZE(a) == VARSIZE(b) && memcmp(a, b, VARSIZE(a)) == 0;
}

/* By bytes, since 1 and 1.0 name two domains. */
static bool
IsSameValue(const JsonbValue *a, const JsonbValue *b)
{
	int a_length;
	int b_length;
	const char *a_bytes = JsonBytes(a, &a_length);
	const char *b_bytes = JsonBytes(b, &b_length);

	return a->type == b->type && a_length == b_length && memcmp(a_bytes, b_bytes, a_length) == 0;
}

bool
AttributesMatter(const Fleet *fleet, int slot, const Jsonb *value)
{
	const AttributeStore *store = fleet->attribute_store;

	if (store->watches_all)
		return !IsSameWhole(ValueOf(fleet, slot), value);
	for (int i = 0; i < store->watched_count; i++)
	{
		const WatchedKey *key = &store->watched[i];
		JsonbValue before;
		JsonbValue after;
		bool had = Find(ValueOf(fleet, slot), key->name, key->length, &before);
		bool has = Find(value, key->name, key->length, &after);

		if (had != has || (has && !IsSameValue(&before, &after)))
			return true;
	}
	return false;
}

void
FleetSetAttributes(Fleet *fleet, int slot, const Jsonb *value)
{
	if (IsSameWhole(ValueOf(fleet, slot), value))
		return;
	if (AttributesMatter(fleet, slot, value))
		FleetNoteChange(fleet, slot);
	fleet->hosts[slot].attributes = AttributesShare(fleet, value);
}

/* Moves the values that hosts have to new memory. Columns remember values by address, and so must go too. */
static void
Compact(Fleet *fleet)
{
	MemoryContext old = fleet->attribute_store->context;

	DerivedForget(fleet);
	StartValues(fleet->attribute_store, fleet->context);
	for (int slot = 0; slot < fleet->slots; slot++)
	{
		CHECK_FOR_INTERRUPTS();
		if (ValueOf(fleet, slot))
			fleet->hosts[slot].attributes = AttributesShare(fleet, ValueOf(fleet, slot));
	}
	MemoryContextDelete(old);
}

void
AttributesTrim(Fleet *fleet)
{
	AttributeStore *store = fleet->attribute_store;

	if (!store)
		return;
	if (store->limit != 0 && MemoryContextMemAllocated(store->context, false) > store->limit)
		Compact(fleet);
	if (store->limit == 0)
		store->limit = 3 * MemoryContextMemAllocated(store->context, false) + GARBAGE_ALLOWANCE;
}
