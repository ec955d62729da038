/*
 * cluster.c
 *	  The search for an assignment of some pieces to one host's devices and pools.
 *
 * It goes depth first, with a step for each copy of each piece. Each step tries the usual choice first, so
 * most searches never turn back. Sources that are alike are tried once, and copies that are alike in one
 * order only.
 */
#include "postgres.h"

#include "engine/rules/assignment.h"
#include "engine/rules/cluster.h"
#include "miscadmin.h"

#define MOST_TRIES 20000
#define MOST_WAYS 256

/* One copy of a piece. */
typedef struct Step
{
	const Lot *lot;
	int copy;
	int copies_left;   /* of its lot, with itself */
	uint64 *alignment; /* which the pieces of that copy share; 0 until one of them has settled it */
	int64 best_merit;  /* that this step and all later ones could have */
	bool *tried;       /* by source */
} Step;

typedef struct Walk
{
	Goal goal;
	Step *steps;
	Step *end;
	Pick *picks;
	int pick_count;
	int64 tries_left;
	bool is_over;
	int to_skip; /* ways, before one counts */
	Way *found;
} Walk;

#define StepPins(step) ((step)->lot->pins ? (step)->lot->pins[(step)->copy] : NULL)

static void TakeStep(Walk *walk, Step *step, int64 merit);

/* Whether it is worth going on from a point at which no more than that merit can be had. */
static bool
MayImprove(const Walk *walk, int64 merit)
{
	return !walk->is_over && (!walk->found || merit > walk->found->merit);
}

static bool
SpendTry(Walk *walk)
{
	CHECK_FOR_INTERRUPTS();
	check_stack_depth();
	walk->is_over |= --walk->tries_left < 0;
	return !walk->is_over;
}

static void
KeepWay(Walk *walk, int64 merit)
{
	Size size = sizeof(Pick) * walk->pick_count;

	if (walk->to_skip-- > 0)
		return;
	walk->found = palloc(sizeof(Way));
	*walk->found = (Way){memcpy(palloc(size), walk->picks, size), walk->pick_count, merit};
	walk->is_over = walk->goal == GOAL_ANY;

	/* Only finding a way is exhaustive. Bettering it is not worth as much. */
	if (walk->goal == GOAL_BEST)
		walk->tries_left = Min(walk->tries_left, MOST_TRIES);
}

static bool
IsOpen(const Step *step, int index)
{
	const SourceOption *option = &step->lot->options[index];

	return option->is_allowed && !option->closed_by &&
	       (!option->alignment || !*step->alignment || option->alignment == *step->alignment);
}

static bool
AreAlike(const Source *a, const Source *b)
{
	return a->kind == b->kind && a->free == b->free && a->capacity == b->capacity;
}

/* Returns the alignment from before, for GiveBack. */
static uint64
Take(Walk *walk, const Step *step, int index, int64 amount)
{
	Source *source = &step->lot->stock->sources[index];
	uint64 before = *step->alignment;

	walk->picks[walk->pick_count++] = (Pick){step->lot, step->copy, source, amount};
	source->free -= amount;
	if (!before)
		*step->alignment = step->lot->options[index].alignment;
	return before;
}

static void
GiveBack(Walk *walk, const Step *step, uint64 alignment)
{
	const Pick *pick = &walk->picks[--walk->pick_count];

	pick->source->free += pick->amount;
	*step->alignment = alignment;
}

static int
CompareSizes(const void *left, const void *right, void *sources)
{
	int a = *(const int *) left;
	int b = *(const int *) right;
	int64 larger = ((Source *) sources)[b].capacity - ((Source *) sources)[a].capacity;

	return larger != 0 ? (larger > 0) - (larger < 0) : a - b;
}

static void
SortBySize(Stock *stock)
{
	stock->by_size = palloc(sizeof(int) * stock->device_count);
	for (int i = 0; i < stock->device_count; i++)
		stock->by_size[i] = i;
	qsort_arg(stock->by_size, stock->device_count, sizeof(int), CompareSizes, stock->sources);
}

/* A set of whole devices that is being put together. It takes them in order of size. */
typedef struct WholeSet
{
	int from; /* the first place in that order that is left */
	int64 missing;
	int32 merit; /* of its worst device */
} WholeSet;

static const Source *
IdleDeviceAt(const Step *step, int place)
{
	int index = step->lot->stock->by_size[place];
	const Source *device = &step->lot->stock->sources[index];

	return SourceIsIdle(device) && IsOpen(step, index) ? device : NULL;
}

static void ExtendWhole(Walk *walk, Step *step, int64 merit, WholeSet set);

/* Goes on with the device at that place in the set, unless one like it comes earlier. */
static void
TryWhole(Walk *walk, Step *step, int64 merit, WholeSet set, int place)
{
	const Source *device = IdleDeviceAt(step, place);
	int index = step->lot->stock->by_size[place];

	if (!device)
		return;
	set.merit = Min(set.merit, step->lot->options[index].merit);
	if (!MayImprove(walk, merit + set.merit + step[1].best_merit))
		return;
	for (int earlier = place - 1; earlier >= set.from; earlier--)
		if (IdleDeviceAt(step, earlier) && AreAlike(IdleDeviceAt(step, earlier), device))
			return;

	uint64 alignment = Take(walk, step, index, device->capacity);

	ExtendWhole(walk, step, merit, (WholeSet){place + 1, set.missing - device->capacity, set.merit});
	GiveBack(walk, step, alignment);
}

/* The smallest device that covers what is missing comes first, or else the largest: little is wasted. */
static void
ExtendWhole(Walk *walk, Step *step, int64 merit, WholeSet set)
{
	const Stock *stock = step->lot->stock;
	int smaller = set.from;
	int64 idle = 0;

	if (set.missing <= 0)
	{
		TakeStep(walk, step + 1, merit + set.merit);
		return;
	}
	for (int place = set.from; place < stock->device_count && idle < set.missing; place++)
		idle += IdleDeviceAt(step, place) ? IdleDeviceAt(step, place)->capacity : 0;
	if (idle < set.missing || !SpendTry(walk))
		return;

#define SizeAt(place) (stock->sources[stock->by_size[place]].capacity)
	while (smaller < stock->device_count && SizeAt(smaller) >= set.missing)
		smaller++;
	for (int end = smaller, first = end; end > set.from; end = first)
	{
		while (first > set.from && SizeAt(first - 1) == SizeAt(end - 1))
			first--;
		for (int place = first; place < end && !walk->is_over; place++)
			TryWhole(walk, step, merit, set, place);
	}
	for (int place = smaller; place < stock->device_count && !walk->is_over; place++)
		TryWhole(walk, step, merit, set, place);
#undef SizeAt
}

static bool
GoesBefore(const Lot *lot, int one, int other)
{
	const Source *a = &lot->stock->sources[one];
	const Source *b = &lot->stock->sources[other];

	if (lot->options[one].merit != lot->options[other].merit)
		return lot->options[one].merit > lot->options[other].merit;
	return a->free != b->free ? a->free < b->free : a->capacity > b->capacity;
}

/* The best source that can hold the whole amount and has not been tried, or -1. */
static int
NextSource(const Step *step)
{
	const Lot *lot = step->lot;
	const Stock *stock = lot->stock;
	int first = lot->takes_whole || stock->spare < lot->piece->amount ? stock->device_count : 0;
	int best = -1;

	for (int i = first; i < stock->count; i++)
		if (!step->tried[i] && stock->sources[i].free >= lot->piece->amount && IsOpen(step, i) &&
		    (!StepPins(step) || bms_is_member(i, StepPins(step))) && (best < 0 || GoesBefore(lot, i, best)))
			best = i;
	return best;
}

static void
TrySingleSources(Walk *walk, Step *step, int64 merit)
{
	const Lot *lot = step->lot;
	const Part *part = lot->piece->part;
	Stock *stock = lot->stock;
	int mark = (int) (step - walk->steps) + 1;
	int index;

	memset(step->tried, false, stock->count);
	while ((index = NextSource(step)) >= 0 &&
	       MayImprove(walk, merit + lot->options[index].merit + step[1].best_merit))
	{
		int64 of_devices = index < stock->device_count ? lot->piece->amount : 0;
		uint64 alignment = Take(walk, step, index, lot->piece->amount);

		stock->spare -= of_devices;
		lot->options[index].closed_by = part->distinct ? mark : 0;
		TakeStep(walk, step + 1, merit + lot->options[index].merit);
		lot->options[index].closed_by = 0;
		stock->spare += of_devices;
		GiveBack(walk, step, alignment);

		/* Any way in which a later copy has one of these has been seen, with the two copies swapped. */
		for (int i = 0; i < stock->count && !walk->is_over; i++)
			if (IsOpen(step, i) && AreAlike(&stock->sources[i], &stock->sources[index]))
			{
				step->tried[i] = true;
				lot->options[i].closed_by = part->align || lot->pins ? 0 : mark;
			}
	}
	for (int i = 0; i < stock->count; i++)
		if (lot->options[i].closed_by == mark)
			lot->options[i].closed_by = 0;
}

/* A copy that has whole devices keeps as many of them as it needs, and adds others if it needs more. */
static void
KeepWhole(Walk *walk, Step *step, int64 merit, WholeSet set, int index)
{
	if (index < 0 || set.missing <= 0)
	{
		ExtendWhole(walk, step, merit, set);
		return;
	}

	const Source *device = &step->lot->stock->sources[index];

	if (device->pool || device->free < device->capacity)
		return;

	uint64 alignment = Take(walk, step, index, device->capacity);

	set.missing -= device->capacity;
	KeepWhole(walk, step, merit, set, bms_next_member(StepPins(step), index));
	GiveBack(walk, step, alignment);
}

static void
TakeStep(Walk *walk, Step *step, int64 merit)
{
	if (!MayImprove(walk, merit + step->best_merit))
		return;
	if (step == walk->end)
	{
		KeepWay(walk, merit);
		return;
	}

	const Lot *lot = step->lot;
	Stock *stock = lot->stock;

	if (!SpendTry(walk) || (step->copies_left > 1 &&
	                        LotRoom(lot, lot->piece->part->distinct ? 1 : UNBOUNDED) < step->copies_left))
		return;
	if (lot->takes_whole && stock->device_count > 0 && stock->spare >= lot->piece->amount)
	{
		if (!stock->by_size)
			SortBySize(stock);
		stock->spare -= lot->piece->amount;
		KeepWhole(walk, step, merit, (WholeSet){.missing = lot->piece->amount, .merit = lot->best_merit},
		          bms_next_member(StepPins(step), -1));
		stock->spare += lot->piece->amount;
	}
	TrySingleSources(walk, step, merit);
}

/* Adds the steps for the lots of one part. Those of one copy come together, since they are aligned. */
static void
AddSteps(Walk *walk, const Lot *lots, int count)
{
	int copies = lots->piece->part->count;
	uint64 *alignments = palloc0(sizeof(uint64) * copies);

	for (int copy = 0; copy < copies; copy++)
		for (const Lot *lot = lots; lot < lots + count; lot++)
			*walk->end++ = (Step){.lot = lot,
			                      .copy = copy,
			                      .copies_left = copies - copy,
			                      .alignment = &alignments[copy],
			                      .tried = palloc(lot->stock->count)};
}

/* The lots again, with options of their own: another instance may share what "distinct" closes to this. */
static const Lot *
CopyLots(const Lot *lots, int count)
{
	Lot *copies = memcpy(palloc(sizeof(Lot) * count), lots, sizeof(Lot) * count);

	for (Lot *lot = copies; lot < copies + count; lot++)
	{
		Size size = sizeof(SourceOption) * lot->stock->count;

		lot->options = memcpy(palloc(size), lot->options, size);
	}
	return copies;
}

static Way *
Search(Cluster *cluster, Goal goal, int instances, int to_skip)
{
	int amounts = cluster->amounts * instances;
	bool is_small = amounts <= EXHAUSTIVE_AMOUNTS && cluster->sources <= EXHAUSTIVE_SOURCES;
	Walk walk = {.goal = goal,
	             .to_skip = to_skip,
	             .steps = palloc(sizeof(Step) * (amounts + 1)),
	             .picks = palloc(sizeof(Pick) * (amounts + cluster->sources)),
	             .tries_left = is_small ? PG_INT64_MAX : MOST_TRIES + cluster->sources};

	walk.end = walk.steps;
	for (int first = 0, end = 0; first < cluster->count; first = end)
	{
		const Lot *lots = &cluster->lots[first];

		while (end < cluster->count && cluster->lots[end].piece->part == lots->piece->part)
			end++;
		for (int i = 0; i < instances; i++)
			AddSteps(&walk, i == 0 ? lots : CopyLots(lots, end - first), end - first);
	}
	*walk.end = (Step){0};
	for (Step *step = walk.end; step > walk.steps; step--)
		step[-1].best_merit = step->best_merit + step[-1].lot->best_merit;
	TakeStep(&walk, walk.steps, 0);
	cluster->gave_up = walk.tries_left < 0;
	return walk.found;
}

Way *
ClusterSearch(Cluster *cluster, Goal goal, int instances)
{
	return Search(cluster, goal, instances, 0);
}

Way *
ClusterNthWay(Cluster *cluster, int number)
{
	Way *way = Search(cluster, GOAL_ANY, 1, number);

	if (way && number >= MOST_WAYS)
		cluster->gave_up = true;
	return number < MOST_WAYS ? way : NULL;
}
