/*
 * bytemap.c
 *	  A hash table from byte strings to pointers.
 */
#include "postgres.h"

#include "base/bytemap.h"
#include "common/hashfn.h"

#define SH_PREFIX bytemap
#define SH_ELEMENT_TYPE ByteMapEntry
#define SH_KEY_TYPE ByteKey
#define SH_KEY key
#define SH_HASH_KEY(table, k) ((k).hash)
#define SH_EQUAL(table, a, b)                                                                                \
	((a).hash == (b).hash && (a).length == (b).length && memcmp((a).data, (b).data, (a).length) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static inline ByteKey
MakeKey(const void *data, Size length)
{
	return (ByteKey){data, (uint32) length, hash_bytes(data, (int) length)};
}

ByteMap *
ByteMapCreate(MemoryContext context)
{
	return bytemap_create(context, 8, NULL);
}

void *
ByteMapGet(ByteMap *map, const void *key, Size length)
{
	ByteMapEntry *entry = bytemap_lookup(map, MakeKey(key, length));

	return entry ? entry->value : NULL;
}

ByteMapEntry *
ByteMapEnter(ByteMap *map, const void *key, Size length)
{
	ByteKey wanted = MakeKey(key, length);
	ByteMapEntry *entry = bytemap_lookup(map, wanted);
	bool found;

	if (entry)
		return entry;

	/* Copied first, so that running out of memory leaves no entry that points at the caller's bytes. */
	char *copy = MemoryContextAlloc(map->ctx, length + 1);

	memcpy(copy, key, length);
	copy[length] = '\0';
	wanted.data = copy;
	entry = bytemap_insert(map, wanted, &found);
	entry->value = NULL;
	return entry;
}

uint64
HashPair(uint64 a, uint64 b)
{
	return hash_bytes_extended((const unsigned char *) (uint64[]){a, b}, 2 * sizeof(uint64), 0);
}
