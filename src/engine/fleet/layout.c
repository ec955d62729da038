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

/* Hosts are laid out by so many resources. */
#define MOST_DIMENSIONS 6
#define NO_DIMENSION (-1)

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
	List *members; /* the classes that have these tags */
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

/* A class as a point in the space of sizes. */
typedef struct SizePoint
{
	float amounts[MOST_DIMENSIONS];
	int32 hosts;
	HostClass *class;
} SizePoint;

/* Puts the points in order of one amount just so far that the first ones have that many hosts. Counts those.
 */
static int
SelectSmallest(SizePoint *points, int count, int dimension, int hosts)
{
	int low = 0;
	int high = count;

	while (hosts > 0 && low < high)
	{
		float pivot = points[low + (int) (murmurhash32(low + high) % (high - low))].amounts[dimension];
		int below = low;
		int above = high;
		int hosts_below = 0;

		for (int i = low; i < above;)
		{
			SizePoint point = points[i];
			int place = point.amounts[dimension] < pivot   ? below++
			            : point.amounts[dimension] > pivot ? --above
			                                               : i;

			hosts_below += point.amounts[dimension] < pivot ? point.hosts : 0;
			points[i] = points[place];
			points[place] = point;
			i += point.amounts[dimension] <= pivot;
		}
		if (hosts_below >= hosts)
			high = below;
		else
			for (hosts -= hosts_below, low = below; hosts > 0 && low < above; low++)
				hosts -= points[low].hosts;
	}
	return low;
}

/* The resource in which the points differ most, relative to their size, and the middle of its range. */
static int
WidestDimension(const SizePoint *points, int count, float *middle)
{
	SizePoint least = points[0];
	SizePoint most = points[0];
	float widest = 0;
	int dimension = NO_DIMENSION;

	for (int i = 1; i < count; i++)
		for (int d = 0; d < MOST_DIMENSIONS; d++)
		{
			least.amounts[d] = Min(least.amounts[d], points[i].amounts[d]);
			most.amounts[d] = Max(most.amounts[d], points[i].amounts[d]);
		}
	for (int d = 0; d < MOST_DIMENSIONS; d++)
		if (most.amounts[d] > 0 && 1 - least.amounts[d] / most.amounts[d] > widest)
		{
			widest = 1 - least.amounts[d] / most.amounts[d];
			*middle = (least.amounts[d] + most.amounts[d]) / 2;
			dimension = d;
		}
	return dimension;
}

/*
 * Gives the classes their slots from "first" on, and returns the next free one. As in a k-d tree, they are
 * cut across their widest range, at the edge of a block, until one block is left. Sorting would make a
 * block's hosts alike in one resource only, and its bound loose in the others.
 */
static int32
Arrange(SizePoint *points, int count, int32 first)
{
	float middle = 0;
	int dimension = count > 1 ? WidestDimension(points, count, &middle) : NO_DIMENSION;
	int32 end = first;
	int32 cut = first;

	CHECK_FOR_INTERRUPTS();
	check_stack_depth();
	for (int i = 0; i < count; i++)
	{
		end += points[i].hosts;
		cut += dimension != NO_DIMENSION && points[i].amounts[dimension] <= middle ? points[i].hosts : 0;
	}
	if (dimension != NO_DIMENSION && BlockOf(first) != BlockOf(end - 1))
	{
		int block = Min(Max(BlockOf(cut + BLOCK_HOSTS / 2), BlockOf(first) + 1), BlockOf(end - 1));
		int smaller = SelectSmallest(points, count, dimension, block * BLOCK_HOSTS - first);

		/* Each side has fewer points than the whole, so the recursion ends. */
		smaller = Min(smaller, count - 1);
		return Arrange(points + smaller, count - smaller, Arrange(points, smaller, first));
	}
	for (int i = 0; i < count; i++)
	{
		points[i].class->next_slot = first;
		first += points[i].hosts;
	}
	return end;
}

static int32
ArrangeBySize(const List *classes, int32 first)
{
	SizePoint *points =
	    MemoryContextAllocHuge(CurrentMemoryContext, sizeof(SizePoint) * list_length(classes));
	const char *names[MOST_DIMENSIONS] = {0};
	int count = 0;

	foreach_ptr (HostClass, class, classes)
	{
		const Resources *allocatable = class->class_key.allocatable;

		points[count] = (SizePoint){.hosts = class->size, .class = class};
		for (int i = 0; i < allocatable->count; i++)
		{
			int d = 0;

			while (d < MOST_DIMENSIONS && names[d] && strcmp(names[d], ResourceName(allocatable, i)) != 0)
				d++;
			if (d == MOST_DIMENSIONS)
				continue;
			names[d] = ResourceName(allocatable, i);
			points[count].amounts[d] = (float) (int64) ResourceAmount(allocatable, i);
		}
		count++;
	}
	first = Arrange(points, count, first);
	pfree(points);
	return first;
}

int32 *
LayoutSlots(const Host *hosts, const int32 *by_name, int count)
{
	classes_hash *known = classes_create(CurrentMemoryContext, 64, NULL);
	HostClass **class_of = MemoryContextAllocHuge(CurrentMemoryContext, sizeof(HostClass *) * (count + 1));
	int32 *slots = palloc(sizeof(int32) * count);
	List *tag_sets = NIL;
	List *rare = NIL;
	int32 taken = 0;

	for (int i = 0; i < count; i++)
	{
		HostClass *class = class_of[i] = ClassOf(known, (ClassKey){hosts[i].tags, hosts[i].allocatable});

		if (class->size++ == 0)
		{
			class->same_tags = ClassOf(known, (ClassKey){hosts[i].tags, NULL});
			class->same_tags->members = lappend(class->same_tags->members, class);
		}
		if (class->same_tags->size++ == 0)
			tag_sets = lappend(tag_sets, class->same_tags);
	}

	/* Hosts whose tags are too rare to fill a block go by size alone. */
	foreach_ptr (HostClass, same_tags, tag_sets)
		if (same_tags->size >= BLOCK_HOSTS)
			taken = ArrangeBySize(same_tags->members, taken);
		else
			rare = list_concat(rare, same_tags->members);

	int32 end PG_USED_FOR_ASSERTS_ONLY = ArrangeBySize(rare, taken);

	Assert(end == count);
	for (int rank = 0; rank < count; rank++)
		slots[by_name[rank]] = class_of[by_name[rank]]->next_slot++;
	pfree(class_of);
	return slots;
}
