/*
 * units.c
 *	  The running work that a waiting job may evict, in the units in which it goes.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "strategy/asker.h"

/* What stands in the map for a unit that may not go. */
static Unit barred;

/* Marks the instances, jobs and gangs that one pass over a set has met. */
static uint64 visit;

static bool
AddInstance(Asker *asker, Unit *unit, const Instance *instance)
{
	const Pile *pile;
	Piece piece = InstancePiece(instance, &pile);
	Rank rank = CoverRank(asker->cover, pile, &piece);
	bool is_first = unit->instances == NIL;

	if (InstanceBar(asker, instance) != BAR_NONE)
		return false;
	if (is_first || RankCompare(rank, unit->rank) > 0)
		unit->rank = rank;
	if (is_first || instance->since < unit->since ||
	    (instance->since == unit->since && instance->id < unit->id))
	{
		unit->since = instance->since;
		unit->id = instance->id;
	}
	unit->priorities += piece.priority;
	unit->instances = lappend(unit->instances, unconstify(Instance *, instance));
	return true;
}

static bool
AddJob(Asker *asker, Unit *unit, const Resident *job)
{
	for (int i = 0; i < job->count; i++)
		if (!AddInstance(asker, unit, &job->instances[i]))
			return false;
	return true;
}

typedef enum Extent
{
	EXTENT_INSTANCE,
	EXTENT_JOB,
	EXTENT_GANG
} Extent;

static bool
FillUnit(Asker *asker, Unit *unit, const Instance *instance, Extent extent)
{
	const Resident *job = instance->job;

	unit->is_spare = extent == EXTENT_INSTANCE || (extent == EXTENT_JOB && job->gang);
	if (extent == EXTENT_JOB)
		return AddJob(asker, unit, job);
	if (extent == EXTENT_GANG)
	{
		foreach_ptr (Resident, member, job->gang->members)
			if (!AddJob(asker, unit, member))
				return false;
		return true;
	}

	/* If it is of the minimum, the oldest spare one takes its place there, and that piece is what goes. */
	if (instance < &job->instances[job->minimum] && !InstanceIsPrey(asker, &job->instances[job->minimum]))
		return false;
	return AddInstance(asker, unit, instance);
}

/* The unit of that extent around the instance, or NULL if it may not go. */
static Unit *
UnitAround(Asker *asker, const Instance *instance, Extent extent)
{
	const void *key = extent == EXTENT_INSTANCE ? (const void *) instance
	                  : extent == EXTENT_JOB    ? (const void *) instance->job
	                                            : (const void *) instance->job->gang;
	Unit *unit = ByteMapGet(asker->units, &key, sizeof(key));

	if (!unit)
	{
		MemoryContext caller = MemoryContextSwitchTo(asker->context);

		unit = palloc0(sizeof(Unit));
		if (!FillUnit(asker, unit, instance, extent))
			unit = &barred;
		ByteMapEnter(asker->units, &key, sizeof(key))->value = unit;
		MemoryContextSwitchTo(caller);
	}
	return unit == &barred ? NULL : unit;
}

/* Whether this is the first time that the pass meets a job or a gang, whose tally then starts from 0. */
#define Meet(holder) ((holder)->visit != visit && ((holder)->visit = visit, (holder)->tally = 0, true))

static List *
AppendUnit(List *units, Unit *unit)
{
	return unit ? lappend(units, unit) : units;
}

/* Adds the units that have the instance, but for those that this pass has added already. */
static List *
AppendUnitsOf(Asker *asker, List *units, const Instance *instance)
{
	Resident *job = instance->job;
	ResidentGang *gang = job->gang;

	if (job->spare_pile)
		units = AppendUnit(units, UnitAround(asker, instance, EXTENT_INSTANCE));
	if (Meet(job) && (!gang || gang->whole - job->is_whole >= gang->size))
		units = AppendUnit(units, UnitAround(asker, instance, EXTENT_JOB));
	if (gang && Meet(gang))
		units = AppendUnit(units, UnitAround(asker, instance, EXTENT_GANG));
	return units;
}

static int
CompareUnits(const ListCell *a, const ListCell *b)
{
	const Unit *left = lfirst(a);
	const Unit *right = lfirst(b);
	int order = RankCompare(left->rank, right->rank);

	if (order != 0)
		return order;
	if (left->is_spare != right->is_spare)
		return left->is_spare ? -1 : 1;
	if (left->since != right->since)
		return left->since > right->since ? -1 : 1;
	if (left->id != right->id)
		return left->id > right->id ? -1 : 1;
	return list_length(left->instances) - list_length(right->instances);
}

/* Counts a spare unit in this pass, and returns whether its job or gang can spare so many. */
static bool
CanBeSpared(const Unit *unit)
{
	Resident *job = ((Instance *) linitial(unit->instances))->job;

	(void) Meet(job);
	if (list_length(unit->instances) < job->count)
		return ++job->tally <= job->count - job->minimum;
	(void) Meet(job->gang);
	return !job->is_whole || ++job->gang->tally <= job->gang->whole - job->gang->size;
}

List *
UnitsJoin(const List *gone, const List *units)
{
	List *kept = NIL;

	visit++;
	foreach_ptr (Unit, unit, gone)
	{
		unit->visit = visit;
		if (unit->is_spare)
			CanBeSpared(unit);
	}
	foreach_ptr (Unit, unit, units)
	{
		if (unit->visit != visit && (!unit->is_spare || CanBeSpared(unit)))
			kept = lappend(kept, unit);
		unit->visit = visit;
	}
	list_sort(kept, CompareUnits);
	return kept;
}

/* Puts distinct units in order. Of many, it keeps only as many spare ones as their job or gang can spare. */
static List *
Arrange(List *units)
{
	list_sort(units, CompareUnits);
	if (list_length(units) <= EXHAUSTIVE_UNITS)
		return units;

	List *kept = UnitsJoin(NIL, units);

	list_free(units);
	return kept;
}

List *
UnitsToChooseFrom(const List *gone, const List *units)
{
	List *distinct = NIL;

	foreach_ptr (Unit, unit, units)
	{
		distinct = list_append_unique_ptr(distinct, unit);
		if (gone || list_length(distinct) > EXHAUSTIVE_UNITS)
			return UnitsJoin(gone, units);
	}
	return Arrange(distinct);
}

bool
UnitIsSparable(const List *gone, const Unit *unit)
{
	if (!unit->is_spare)
		return true;
	visit++;
	foreach_ptr (Unit, other, gone)
		if (other->is_spare)
			CanBeSpared(other);
	return CanBeSpared(unit);
}

List *
UnitParts(Asker *asker, const Unit *unit)
{
	List *parts = NIL;

	foreach_ptr (Instance, instance, unit->instances)
		if (instance->job->spare_pile && list_length(unit->instances) > 1)
			parts = AppendUnit(parts, UnitAround(asker, instance, EXTENT_INSTANCE));
	list_sort(parts, CompareUnits);
	return parts;
}

int
UnitForkDepth(Asker *asker, const Unit *unit)
{
	int depth = 0;

	foreach_ptr (Instance, instance, unit->instances)
		depth = Max(depth, AskerForkDepth(asker, instance->job->minimum_pile));
	return depth;
}

List *
UnitsOnHost(Asker *asker, int slot)
{
	const Lodging *lodging = NameMapGet(asker->residents->lodgings_by_host, asker->fleet->hosts[slot].name);
	List *units = NIL;

	visit++;
	for (int i = 0; lodging && i < lodging->count; i++)
		if (LodgerIsPrey(asker, &lodging->lodgers[i]))
			units = AppendUnitsOf(asker, units, lodging->lodgers[i].instance);
	return Arrange(units);
}

static bool
PileIsBelow(const Pile *pile, const char *path)
{
	Size length = strlen(path);

	return pile->queue && strncmp(pile->queue, path, length) == 0 &&
	       (pile->queue[length] == '\0' || pile->queue[length] == '.');
}

/* A place in a pile's prey, which is gone through from the last piece to the first. */
typedef struct Cursor
{
	const Pile *pile;
	const Piece *piece;
	Rank rank;
} Cursor;

/* The lowest rank is on top of the heap, and in a rank the youngest. */
static int
CompareCursors(Datum a, Datum b, void *arg)
{
	const Cursor *left = (Cursor *) DatumGetPointer(a);
	const Cursor *right = (Cursor *) DatumGetPointer(b);
	int order = RankCompare(right->rank, left->rank);

	return order != 0 ? order : PieceIsBefore(right->piece, left->piece) ? 1 : -1;
}

static Datum
CursorAt(Asker *asker, Cursor *cursor, const Pile *pile, const Piece *piece)
{
	*cursor = (Cursor){pile, piece, CoverRank(asker->cover, pile, piece)};
	return PointerGetDatum(cursor);
}

List *
UnitsBelow(Asker *asker, const char *path, int enough, bool *are_all)
{
	const List *piles = asker->residents->piles;
	Cursor *cursors = palloc(sizeof(Cursor) * list_length(piles));
	binaryheap *heap = binaryheap_allocate(list_length(piles), CompareCursors, NULL);
	List *units = NIL;

	foreach_ptr (Pile, pile, piles)
		if (asker->prospects[pile->number].first_prey && (!path || PileIsBelow(pile, path)))
			binaryheap_add_unordered(
			    heap, CursorAt(asker, &cursors[pile->number], pile, &pile->pieces[pile->count - 1]));
	binaryheap_build(heap);
	for (visit++; !binaryheap_empty(heap) && list_length(units) < enough;)
	{
		Cursor *cursor = (Cursor *) DatumGetPointer(binaryheap_first(heap));

		CHECK_FOR_INTERRUPTS();
		units = AppendUnitsOf(asker, units, cursor->piece->holder);
		if (cursor->piece == asker->prospects[cursor->pile->number].first_prey)
			(void) binaryheap_remove_first(heap);
		else
			binaryheap_replace_first(heap, CursorAt(asker, cursor, cursor->pile, cursor->piece - 1));
	}
	*are_all = binaryheap_empty(heap);
	binaryheap_free(heap);
	pfree(cursors);
	return Arrange(units);
}

List *
UnitsInstances(const List *units)
{
	List *instances = NIL;

	visit++;
	foreach_ptr (Unit, unit, units)
		foreach_ptr (Instance, instance, unit->instances)
			if (instance->visit != visit)
			{
				instance->visit = visit;
				instances = lappend(instances, instance);
			}
	return instances;
}

static bool
AllMembersGo(const ResidentGang *gang)
{
	foreach_ptr (Resident, member, gang->members)
		if (member->visit != visit || member->tally < member->count)
			return false;
	return true;
}

/* Whether each job and gang keeps its minimum, or else nothing. */
static bool
LeaveNoPart(const List *instances)
{
	List *gangs = NIL;

	visit++;
	foreach_ptr (Instance, instance, instances)
	{
		Resident *job = instance->job;

		(void) Meet(job);
		if (++job->tally < job->count || !job->gang)
			continue;
		if (Meet(job->gang))
			gangs = lappend(gangs, job->gang);
		job->gang->tally += job->is_whole;
	}
	foreach_ptr (Instance, instance, instances)
	{
		int left = instance->job->count - instance->job->tally;

		if (left > 0 && left < instance->job->minimum)
			return false;
	}
	foreach_ptr (ResidentGang, gang, gangs)
		if (gang->whole - gang->tally < gang->size && !AllMembersGo(gang))
			return false;
	return true;
}

bool
AskerMayEvict(Asker *asker, const List *units)
{
	List *instances = UnitsInstances(units);
	bool may = LeaveNoPart(instances) && AskerEndsWithinGuarantee(asker, instances);

	list_free(instances);
	return may;
}

Placement *
InstancePlacement(Asker *asker, const Instance *instance)
{
	Placement *placement = ByteMapGet(asker->placements, &instance->id, sizeof(int64));

	if (!placement)
	{
		MemoryContext caller = MemoryContextSwitchTo(asker->context);

		placement = asker->residents->read.placement(asker->fleet, instance->id);
		if (!placement)
			elog(ERROR, "placement " INT64_FORMAT " of a running job has gone", instance->id);
		ByteMapEnter(asker->placements, &instance->id, sizeof(int64))->value = placement;
		MemoryContextSwitchTo(caller);
	}
	return placement;
}

/* The instance that keeps this one from going, with what bars it; or NULL if some unit has it. */
static const Instance *
Hindrance(Asker *asker, const Instance *instance)
{
	Resident *own = instance->job;

	if (InstanceBar(asker, instance) != BAR_NONE)
		return instance;
	visit++;
	if (AppendUnitsOf(asker, NIL, instance) != NIL)
		return NULL;
	foreach_ptr (Resident, job, own->gang ? own->gang->members : list_make1(own))
		for (int i = 0; i < job->count; i++)
			if (InstanceBar(asker, &job->instances[i]) != BAR_NONE)
				return &job->instances[i];
	return NULL;
}

/* So many instances are looked at one by one, since a reason is not worth a pass over every job. */
#define MOST_EXAMINED 1000

const char *
AskerObstacle(Asker *asker, const uint64 *hosts)
{
	int examined = 0;

	if (!asker->has_rivals && asker->rank.depth == 0 && ((Want *) linitial(asker->wants))->job->queue)
		return "no guarantee covers it, and nothing in its queue has a lower priority";

	/* In name order, so that every backend names the same obstacle. */
	for (int rank = 0; asker->has_rivals && rank < asker->fleet->count; rank++)
	{
		int slot = asker->fleet->by_name[rank];

		if (hosts && !BitIsSet(hosts, slot))
			continue;

		const Lodging *lodging =
		    NameMapGet(asker->residents->lodgings_by_host, asker->fleet->hosts[slot].name);

		for (int i = lodging ? lodging->count - 1 : -1; i >= 0; i--)
		{
			if (!LodgerIsRival(asker, &lodging->lodgers[i]))
				continue;

			const Instance *hindrance = Hindrance(asker, lodging->lodgers[i].instance);
			const char *reason = hindrance ? InstanceBarText(asker, hindrance) : NULL;

			if (reason || ++examined == MOST_EXAMINED)
				return reason;
		}
	}
	return NULL;
}
