/*
 * cover.c
 *	  Which running work the guarantees cover, and what that lets one job take from another.
 *
 * A queue covers the first so many pieces of each pile below it. So a cover is a few marks in each pile, and
 * is found mostly by bisection.
 */
#include "postgres.h"

#include "base/resource_sum.h"
#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "queue/cover.h"

/* The last piece of a pile that some queue covers. */
typedef struct Mark
{
	int32 depth;
	Piece last;
} Mark;

typedef struct Guarantee
{
	const Queue *queue;
	const List *resources; /* ResourceItem, of which only the names count */
	List *below;           /* the nearest guarantees */
	List *standings;       /* of all the piles below it */
	bool is_settled;
} Guarantee;

/* How far one pile is covered. */
typedef struct Standing
{
	const Pile *pile;
	const Queue *queue;
	Guarantee *top; /* the highest above it, or NULL */
	int covered;
	List *marks; /* deepest first */

	/* While one guarantee is being shared out. */
	Amount *need;
	int reach;
} Standing;

struct Cover
{
	MemoryContext context;
	Standing *standings;
	ByteMap *guarantees; /* by queue */
	ByteMap *listed;     /* by parent: the resources that its children's guarantees list */
};

/* The sharing out of one guarantee. */
typedef struct Walk
{
	int width;
	Amount *room;
	Amount *sum;
	int count;
	Standing **open; /* whose next piece may yet fit */
} Walk;

static bool
HasGuarantee(const Queue *queue)
{
	return queue->parent && queue->own.guaranteed && queue->own.guaranteed->count > 0;
}

static void
ListNames(ResourceSum *names, const Resources *map)
{
	for (int i = 0; map && i < map->count; i++)
		ResourceSumAddOne(names, ResourceName(map, i), 0);
}

/* A resource that only a sibling lists counts too, and is guaranteed 0. */
static const List *
GuaranteedResources(Cover *cover, const Queue *queue)
{
	ByteMapEntry *entry = ByteMapEnter(cover->listed, &queue->parent, sizeof(Queue *));

	if (!entry->value)
	{
		entry->value = ResourceSumCreate();
		foreach_ptr (Queue, sibling, queue->parent->children)
			ListNames(entry->value, sibling->own.guaranteed);
	}

	ResourceSum *names = entry->value;

	/* Its parent does not list a dynamic queue among the children. */
	if (queue->dynamic)
	{
		names = ResourceSumCreate();
		foreach_ptr (ResourceItem, item, ((ResourceSum *) entry->value)->items)
			ResourceSumAddOne(names, item->name, 0);
		ListNames(names, queue->own.guaranteed);
	}
	return names->items;
}

/* Lists the pile under each guarantee above it. */
static void
Enrol(Cover *cover, Standing *standing)
{
	Guarantee *orphan = NULL;

	for (const Queue *queue = standing->queue; queue; queue = queue->parent)
	{
		if (!HasGuarantee(queue))
			continue;

		ByteMapEntry *entry = ByteMapEnter(cover->guarantees, &queue, sizeof(Queue *));
		bool is_new = !entry->value;
		Guarantee *guarantee = is_new ? palloc0(sizeof(Guarantee)) : entry->value;

		entry->value = standing->top = guarantee;
		guarantee->queue = queue;
		guarantee->standings = lappend(guarantee->standings, standing);
		if (orphan)
			guarantee->below = lappend(guarantee->below, orphan);
		orphan = is_new ? guarantee : NULL;
	}
}

Cover *
CoverCreate(QueueTree *tree, const List *piles)
{
	Cover *cover = palloc(sizeof(Cover));

	*cover = (Cover){CurrentMemoryContext, palloc0(sizeof(Standing) * list_length(piles)),
	                 ByteMapCreate(CurrentMemoryContext), ByteMapCreate(CurrentMemoryContext)};
	foreach_ptr (Pile, pile, piles)
	{
		Standing *standing = &cover->standings[pile->number];

		Assert(pile->number < list_length(piles));
		standing->pile = pile;
		if (!tree || pile->count == 0)
			continue;
		standing->queue = QueueReach(tree, pile->queue ? pile->queue : ROOT_PATH);
		Enrol(cover, standing);
	}
	return cover;
}

const Queue *
CoverQueue(Cover *cover, const Pile *pile)
{
	return cover->standings[pile->number].queue;
}

int
PileCountBefore(const Pile *pile, int from, int to, const Piece *piece)
{
	while (from < to)
	{
		int middle = from + (to - from) / 2;

		if (PieceIsBefore(&pile->pieces[middle], piece))
			from = middle + 1;
		else
			to = middle;
	}
	return from;
}

static bool
Fits(const Walk *walk, const Amount *need)
{
	for (int r = 0; r < walk->width; r++)
		if (need[r] > 0 && need[r] > walk->room[r])
			return false;
	return true;
}

static void
Take(Walk *walk, Standing *standing, int count)
{
	for (int r = 0; r < walk->width; r++)
		walk->room[r] -= standing->need[r] * count;
	standing->covered += count;
}

static bool
IsOpen(const Walk *walk, const Standing *standing)
{
	return standing->covered < standing->pile->count && Fits(walk, standing->need);
}

static void
DropClosed(Walk *walk)
{
	int kept = 0;

	for (int i = 0; i < walk->count; i++)
		if (IsOpen(walk, walk->open[i]))
			walk->open[kept++] = walk->open[i];
	walk->count = kept;
}

/*
 * Covers the next pieces in order until some pile has given "stride" of them, if all of those fit. Returns
 * how many it has covered.
 */
static int
Leap(Walk *walk, int stride)
{
	Piece limit = {PG_INT32_MIN, DT_NOEND, PG_INT64_MAX}; /* after every piece */
	int covered = 0;

	for (int i = 0; i < walk->count; i++)
	{
		const Pile *pile = walk->open[i]->pile;
		int at = walk->open[i]->covered + stride;

		if (at < pile->count && PieceIsBefore(&pile->pieces[at], &limit))
			limit = pile->pieces[at];
	}
	memset(walk->sum, 0, sizeof(Amount) * walk->width);
	for (int i = 0; i < walk->count; i++)
	{
		Standing *standing = walk->open[i];
		int end = Min(standing->covered + stride, standing->pile->count);

		standing->reach = PileCountBefore(standing->pile, standing->covered, end, &limit);
		covered += standing->reach - standing->covered;
		for (int r = 0; r < walk->width; r++)
			walk->sum[r] += standing->need[r] * (standing->reach - standing->covered);
		if (!Fits(walk, walk->sum))
			return 0;
	}
	for (int i = 0; i < walk->count; i++)
		Take(walk, walk->open[i], walk->open[i]->reach - walk->open[i]->covered);
	DropClosed(walk);
	return covered;
}

static int
CompareNextPieces(Datum a, Datum b, void *arg)
{
	const Standing *left = (Standing *) DatumGetPointer(a);
	const Standing *right = (Standing *) DatumGetPointer(b);

	return PieceIsBefore(&left->pile->pieces[left->covered], &right->pile->pieces[right->covered]) ? 1 : -1;
}

static bool
NoneIsOpen(const Walk *walk)
{
	for (int i = 0; i < walk->count; i++)
		if (IsOpen(walk, walk->open[i]))
			return false;
	return true;
}

/* Goes piece by piece until one does not fit, and for long enough to be worth the leaps that follow. */
static void
Step(Walk *walk)
{
	binaryheap *heap = binaryheap_allocate(walk->count, CompareNextPieces, NULL);
	bool has_closed = false;

	for (int i = 0; i < walk->count; i++)
		binaryheap_add_unordered(heap, PointerGetDatum(walk->open[i]));
	binaryheap_build(heap);
	for (int steps = 0; !binaryheap_empty(heap) && (!has_closed || steps < 2 * walk->count); steps++)
	{
		Standing *standing = (Standing *) DatumGetPointer(binaryheap_first(heap));

		if (IsOpen(walk, standing))
			Take(walk, standing, 1);
		if (IsOpen(walk, standing))
		{
			binaryheap_replace_first(heap, PointerGetDatum(standing));
			continue;
		}
		binaryheap_remove_first(heap);

		/* The first that does not fit is often the last that could. */
		if (!has_closed && standing->covered < standing->pile->count && NoneIsOpen(walk))
			break;
		has_closed |= standing->covered < standing->pile->count;
	}
	binaryheap_free(heap);
	DropClosed(walk);
}

static void
ShareOut(Walk *walk)
{
	for (DropClosed(walk); walk->count > 0;)
	{
		int stride = 0;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < walk->count; i++)
			stride = Max(stride, walk->open[i]->pile->count - walk->open[i]->covered);

		/* A leap reads every pile, so one that covers few pieces is not worth repeating. */
		while (walk->count > 0 && stride > 1)
			if (Leap(walk, stride) <= walk->count / 4)
				stride /= 2;
		if (walk->count > 0)
			Step(walk);
	}
}

/* Starts from the room that the descendants' cover leaves, with the piles that ask for a listed resource. */
static Walk
WalkBegin(const Guarantee *guarantee)
{
	int width = list_length(guarantee->resources);
	Walk walk = {.width = width,
	             .room = palloc(sizeof(Amount) * width),
	             .sum = palloc(sizeof(Amount) * width),
	             .open = palloc(sizeof(Standing *) * list_length(guarantee->standings))};

	for (int r = 0; r < width; r++)
		walk.room[r] = ResourcesGet(guarantee->queue->own.guaranteed,
		                            ((ResourceItem *) list_nth(guarantee->resources, r))->name);
	foreach_ptr (Standing, standing, guarantee->standings)
	{
		bool counts = false;

		standing->need = palloc(sizeof(Amount) * width);
		for (int r = 0; r < width; r++)
		{
			standing->need[r] = ResourcesGet(standing->pile->size,
			                                 ((ResourceItem *) list_nth(guarantee->resources, r))->name);
			walk.room[r] -= standing->need[r] * standing->covered;
			counts |= standing->need[r] > 0;
		}
		if (counts)
			walk.open[walk.count++] = standing;
	}
	return walk;
}

static void
Settle(Cover *cover, Guarantee *guarantee)
{
	MemoryContext caller = MemoryContextSwitchTo(cover->context);

	foreach_ptr (Guarantee, below, guarantee->below)
		Settle(cover, below);
	guarantee->resources = GuaranteedResources(cover, guarantee->queue);

	Walk walk = WalkBegin(guarantee);

	ShareOut(&walk);
	foreach_ptr (Standing, standing, guarantee->standings)
	{
		if (standing->covered == 0)
			continue;

		Mark *mark = palloc(sizeof(Mark));

		*mark = (Mark){guarantee->queue->depth - 1, standing->pile->pieces[standing->covered - 1]};
		standing->marks = lappend(standing->marks, mark);
	}
	guarantee->is_settled = true;
	MemoryContextSwitchTo(caller);
}

Rank
CoverRank(Cover *cover, const Pile *pile, const Piece *piece)
{
	const Standing *standing = &cover->standings[pile->number];

	if (standing->top && !standing->top->is_settled)
		Settle(cover, standing->top);
	foreach_ptr (Mark, mark, standing->marks)
		if (!PieceIsBefore(&mark->last, piece))
			return (Rank){mark->depth, piece->priority};
	return (Rank){0, piece->priority};
}

bool
CoverHoldsAll(Cover *cover, const Queue *queue, const Resources *size, const Resources *freed)
{
	const Guarantee *guarantee = ByteMapGet(cover->guarantees, &queue, sizeof(Queue *));
	bool counts = false;

	if (!guarantee)
		return false;
	Assert(guarantee->is_settled);
	foreach_ptr (ResourceItem, resource, guarantee->resources)
	{
		if (ResourcesGet(size, resource->name) == 0)
			continue;

		Amount used = -ResourcesGet(freed, resource->name);

		foreach_ptr (Standing, standing, guarantee->standings)
			used += ResourcesGet(standing->pile->size, resource->name) * standing->pile->count;
		if (used > ResourcesGet(queue->own.guaranteed, resource->name))
			return false;
		counts = true;
	}
	return counts;
}

const Queue *
QueueFork(const Queue *a, const Queue *b)
{
	while (a != b)
		if (a->depth > b->depth)
			a = a->parent;
		else
			b = b->parent;
	return a;
}

int64
PriorityAtFork(const Queue *queue, const Queue *fork, int32 priority)
{
	int64 seen = priority;

	for (; queue != fork; queue = queue->parent)
		seen = queue->priority_offset + (queue->fences_priority ? 0 : seen);
	return seen;
}
