/*
 * target.c
 *	  Planning the reservation of one waiting job or gang, which is called its target.
 */
#include "postgres.h"

#include "base/names.h"
#include "cycle/target.h"
#include "engine/kept.h"
#include "miscadmin.h"
#include "store/groups.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "utils/timestamp.h"

#define FIRST_ENDS 128

static int
CompareEnds(const ListCell *a, const ListCell *b)
{
	return timestamp_cmp_internal(((Placement *) lfirst(a))->ends_at, ((Placement *) lfirst(b))->ends_at);
}

/* Adds the taken rooms that come free before the horizon, and puts all in order of their ends. */
static List *
InOrderOfEnds(List *running, const List *taken, TimestampTz horizon)
{
	foreach_ptr (Placement, room, taken)
		if (room->ends_at < horizon)
			running = lappend(running, room);
	list_sort(running, CompareEnds);
	return running;
}

static List *
EndingOn(const Fleet *fleet, const List *slots, const List *taken)
{
	List *running = NIL;

	foreach_int (slot, slots)
		running = list_concat(running, PlacementsThatEnd(fleet->hosts[slot].name, FleetSnapshot(fleet)));
	return InOrderOfEnds(running, taken, NEVER);
}

static List *
EndingFirst(const Fleet *fleet, int count, const List *taken, TimestampTz *horizon)
{
	List *running = PlacementsEndingFirst(count, FleetSnapshot(fleet), horizon);

	return InOrderOfEnds(running, taken, *horizon);
}

/* The instances of other jobs that are in the target's placement groups, or in its gang. */
static List *
PeersOf(Fleet *fleet, const Waiting *target, const Problem *step)
{
	const Job *job = target->job;
	ByteMap *seen = ByteMapCreate(CurrentMemoryContext);
	List *groups = NIL;
	List *related = NIL;
	List *peers = NIL;

	for (int i = 0; i < step->count; i++)
		groups = list_concat(groups, step->asks[i].request->group_names);
	foreach_ptr (char, group, NamesSort(groups))
		related = list_concat(related, GroupMembers(fleet, group));
	foreach_ptr (Job, mate, job->gang && !target->gang ? JobsOfGang(job->gang, FleetSnapshot(fleet)) : NIL)
		related = list_concat(related, PlacementsOfJob(mate->name, 0, FleetSnapshot(fleet)));
	foreach_ptr (Placement, placement, related)
	{
		ByteMapEntry *entry = ByteMapEnter(seen, &placement->id, sizeof(int64));

		if (!entry->value && strcmp(placement->job, job->name) != 0)
			peers = lappend(peers, placement);
		entry->value = placement;
	}
	return peers;
}

static FutureStart
StartBeside(Fleet *fleet, const Problem *step, const List *staying, const List *running, const List *held)
{
	Fleet *emptied = FleetEmptiedButKept(fleet);

	foreach_ptr (Placement, placement, staying)
	{
		CHECK_FOR_INTERRUPTS();
		PlacementTry(emptied, placement, 1);
	}

	FutureStart start = StartOnceDrained(fleet, emptied, step, running, held);

	FleetUndo(emptied, 0);
	return start;
}

/* Peers decide which domains are open to the target. It waits for them, or for earlier targets, only if it
 * must. */
static FutureStart
StartAtUnknownTime(Line *line, const Waiting *target, Fleet *fleet, const Problem *step, const List *running,
                   const List *held, const List *taken)
{
	List *own = StepStaying(line, target);
	List *peers = PeersOf(line->view->fleet, target, step);
	List *with_peers = list_concat_copy(own, peers);
	FutureStart start = StartBeside(fleet, step, list_concat_copy(with_peers, taken), running, held);

	if (!start.placements && taken)
		start = StartBeside(fleet, step, with_peers, running, held);
	if (!start.placements && peers)
		start = StartBeside(fleet, step, own, running, held);
	return start;
}

/* Whether the placements are all on those slots. */
static bool
StaysOn(const Fleet *fleet, const List *placements, const List *slots)
{
	uint64 *hosts = palloc0(sizeof(uint64) * FleetBlocks(fleet));

	foreach_int (slot, slots)
		BitAssign(hosts, slot, true);
	foreach_ptr (Placement, placement, placements)
		if (!BitIsSet(hosts, placement->slot))
			return false;
	return placements != NIL;
}

/*
 * Reads running work, soonest end first, only until that is enough. A target that can stay where it is looks
 * only at the first few ends elsewhere, so that a cycle in which nothing has changed costs little.
 */
static FutureStart
PlanStart(Line *line, const Waiting *target, Fleet *fleet, const Problem *step, const List *held,
          const List *taken)
{
	FutureStart kept = {.at = NEVER};
	TimestampTz horizon;
	List *running = EndingFirst(fleet, FIRST_ENDS, taken, &horizon);

	if (held)
		kept = StartAfterEnds(fleet, step, horizon == NEVER ? running : EndingOn(fleet, held, taken), held,
		                      held);
	if (kept.placements && list_length(held) == fleet->count)
		return kept;

	List *sooner = list_copy(running);

	while (sooner && ((Placement *) llast(sooner))->ends_at >= kept.at)
		sooner = list_delete_last(sooner);

	FutureStart start = StartAfterEnds(fleet, step, sooner, NIL, held);

	if (start.placements || kept.placements)
		return start.at < kept.at ? start : kept;

	FutureStart drained = StartAtUnknownTime(line, target, fleet, step, running, held, taken);

	if (horizon == NEVER || !drained.placements || StaysOn(fleet, drained.placements, held))
		return drained;
	for (int count = 8 * FIRST_ENDS; horizon != NEVER && !start.placements; count *= 8)
	{
		running = EndingFirst(fleet, count, taken, &horizon);
		start = StartAfterEnds(fleet, step, running, NIL, held);
	}
	return start.placements ? start : StartAtUnknownTime(line, target, fleet, step, running, held, taken);
}

FutureStart
TargetPlanStart(Line *line, const Waiting *target, const Problem *step, const List *held, const List *taken)
{
	/* The rooms that are taken stand for the reservations. StepTry takes them off again. */
	Fleet unreserved = *step->fleet;

	unreserved.reservations = NIL;
	foreach_ptr (Placement, room, taken)
		PlacementTry(&unreserved, room, 1);

	FutureStart start = PlanStart(line, target, &unreserved, step, held, taken);

	/* A rule that reads a host's use may turn the job away for any neighbour, so it gets such hosts whole. */
	bool reads_use = (target->class->depends & ON_USE) && !target->class->runs_plugins &&
	                 (DecisionCreateUnranked(&unreserved, target->request)->depends & ON_USE);

	foreach_ptr (Placement, placement, start.placements)
		placement->exclusive |= reads_use;
	return start;
}
