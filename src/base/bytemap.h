/*
 * bytemap.h
 *	  A hash table from byte strings to pointers.
 */
#ifndef SCHEDPG_BYTEMAP_H
#define SCHEDPG_BYTEMAP_H

typedef struct bytemap_hash ByteMap;

typedef struct ByteKey
{
	const char *data;
	uint32 length;
	uint32 hash;
} ByteKey;

typedef struct ByteMapEntry
{
	ByteKey key;
	void *value;
	char status;
} ByteMapEntry;

extern ByteMap *ByteMapCreate(MemoryContext context);
extern void *ByteMapGet(ByteMap *map, const void *key, Size length);

/*
 * Finds the key's entry, or adds one with a NULL value and an aligned, terminated copy of the key. The copy
 * stays where it is; the entry is good until the next addition.
 */
extern ByteMapEntry *ByteMapEnter(ByteMap *map, const void *key, Size length);

/* A hash of two numbers. Sums of such hashes identify a set, whatever its order. */
extern uint64 HashPair(uint64 a, uint64 b);

#define NameMapGet(map, name) ByteMapGet(map, name, strlen(name))
#define NameMapEnter(map, name) ByteMapEnter(map, name, strlen(name))

#endif
