/*
 * layout.c
 *	  Putting loaded hosts in order.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "engine/fleet/layout.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"

/* The sixteen bytes that follow the names' common prefix, as integers. */
typedef struct NameHead
{
	uint64 first;
	uint64 second;
	int32 host;
} NameHead;

static inline int
CompareNames(const NameHead *a, const NameHead *b, const Host *hosts)
{
	if (a->first != b->first)
		return a->first < b->first ? -1 : 1;
	if (a->second != b->second)
		return a->second < b->second ? -1 : 1;
	return strcmp(hosts[a->host].name, hosts[b->host].name);
}

#define ST_SORT SortNames
#define ST_ELEMENT_TYPE NameHead
#define ST_COMPARE(a, b, hosts) CompareNames(a, b, hosts)
#define ST_COMPARE_ARG_TYPE Host
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

int32 *
LayoutByName(Host *hosts, int count)
{
	NameHead *heads = MemoryContextAllocHuge(CurrentMemoryContext, sizeof(NameHead) * (count + 1));
	int32 *by_name = palloc(sizeof(int32) * count);
	Size common = count > 0 ? strlen(hosts[0].name) : 0;

	for (int i = 1; i < count && common > 0; i++)
		while (common > 0 && strncmp(hosts[0].name, hosts[i].name, common) != 0)
			common--;
	for (int i = 0; i < count; i++)
	{
		uint64 head[2] = {0, 0};

		memcpy(head, hosts[i].name + common, strnlen(hosts[i].name + common, sizeof(head)));
		heads[i] = (NameHead){pg_ntoh64(head[0]), pg_ntoh64(head[1]), i};
	}
	SortNames(heads, count, hosts);
	for (int i = 0; i < count; i++)
		by_name[i] = heads[i].host;
	pfree(heads);
	return by_name;
}

typedef struct ClassKey
{
	const ArrayType *tags;
	const Resources *allocatable;
} ClassKey;

/* The hosts that have the same tags and allocatable or, where that is NULL, the same tags. */
typedef struct HostClass
{
	ClassKey class_key;
	struct HostClass *same_tags;
	int32 size;
	int32 next_slot;
} HostClass;

typedef struct ClassEntry
{
	ClassKey class_key;
	HostClass *class;
	char status;
} ClassEntry;

#define SH_PREFIX classes
#define SH_ELEMENT_TYPE ClassEntry
#define SH_KEY_TYPE ClassKey
#define SH_KEY class_key
#define SH_HASH_KEY(table, key)                                                                              \
	murmurhash32((uint32) ((uintptr_t) (key).tags * 31 + (uintptr_t) (key).allocatable))
#define SH_EQUAL(table, a, b) ((a).tags == (b).tags && (a).allocatable == (b).allocatable)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static HostClass *
ClassOf(classes_hash *known, ClassKey class_key)
{
	bool found;
	ClassEntry *entry = classes_insert(known, class_key, &found);

	if (!found)
	{
		entry->class = palloc0(sizeof(HostClass));
		entry->class->class_key = class_key;
	}
	return entry->class;
}

/*
 * A sort key for the class's tags, or 0 if too few hosts have them to fill a block. Those sort by size alone.
 */
static uintptr_t
CommonTags(const HostClass *class)
{
	return class->same_tags->size >= BLOCK_HOSTS ? (uintptr_t) class->class_key.tags : 0;
}

static int
CompareClasses(const ListCell *left, const ListCell *right)
{
	const HostClass *a = lfirst(left);
	const HostClass *b = lfirst(right);

	CHECK_FOR_INTERRUPTS();
	if (CommonTags(a) != CommonTags(b))
		return CommonTags(a) < CommonTags(b) ? -1 : 1;
	return a->class_key.allocatable == b->class_key.allocatable
	           ? 0
	           : ResourcesCompare(a->class_key.allocatable, b->class_key.allocatable);
}

int32 *
LayoutSlots(const Host *hosts, const int32 *by_name, int count)
{
	classes_hash *known = classes_create(CurrentMemoryContext, 64, NULL);
	HostClass **class_of = MemoryContextAllocHuge(CurrentMemoryContext, sizeof(HostClass *) * (count + 1));
	int32 *slots = palloc(sizeof(int32) * count);
	List *classes = NIL;
	int32 taken = 0;
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		HostClass *class = class_of[i] = ClassOf(known, (ClassKey){hosts[i].tags, hosts[i].allocatable});

		if (class->size++ == 0)
		{
			class->same_tags = ClassOf(known, (ClassKey){hosts[i].tags, NULL});
			classes = lappend(classes, class);
		}
		class->same_tags->size++;
	}
	list_sort(classes, CompareClasses);
	foreach (cell, classes)
	{
		((HostClass *) lfirst(cell))->next_slot = taken;
		taken += ((HostClass *) lfirst(cell))->size;
	}
	Assert(taken == count);
	for (int rank = 0; rank < count; rank++)
		slots[by_name[rank]] = class_of[by_name[rank]]->next_slot++;
	pfree(class_of);
	return slots;
}
