/*
 * gang.c
 *	  Planning instances of one or more jobs that start together or not at all.
 */
#include "postgres.h"

#include "batch/gang.h"
#include "engine/rules/groups.h"
#include "miscadmin.h"
#include "utils/memutils.h"

typedef struct Sized
{
	GangMember member;
	double share;
	int position;
} Sized;

static double
GreatestShare(const Resources *need, const ResourceSum *capacity)
{
	double greatest = 0;

	for (int i = 0; i < need->count; i++)
		greatest = Max(greatest, (double) ResourceAmount(need, i) /
		                             (double) Max(ResourceSumGet(capacity, ResourceName(need, i)), 1));
	return greatest;
}

static int
CompareSizes(const void *left, const void *right)
{
	const Sized *a = left;
	const Sized *b = right;

	if (a->share != b->share)
		return a->share > b->share ? -1 : 1;
	return a->position - b->position;
}

void
GangSort(Gang *gang, const ResourceSum *capacity)
{
	Sized *sized = palloc(sizeof(Sized) * gang->size);

	for (int i = 0; i < gang->size; i++)
		sized[i] = (Sized){gang->members[i], GreatestShare(gang->members[i].request->resources, capacity), i};
	qsort(sized, gang->size, sizeof(Sized), CompareSizes);
	for (int i = 0; i < gang->size; i++)
		gang->members[i] = sized[i].member;
	pfree(sized);
}

static bool
IsAllowed(void *allowed, int slot)
{
	return BitIsSet((const uint64 *) allowed, slot);
}

static List *
PlanInOrder(Decision *decision, GangMember *member, int at, const Steering *steering, const uint64 *allowed)
{
	List *placements = NIL;

	/* A whole lap without a placement ends it. */
	for (int passed = 0; list_length(placements) < member->count && passed < steering->order_length;)
	{
		int slot = steering->order[at];
		bool fits = (!allowed || BitIsSet(allowed, slot)) && DecisionAdmits(decision, slot);

		CHECK_FOR_INTERRUPTS();
		if (fits)
		{
			placements = lappend(placements, PlanOn(decision, slot));
			DecisionSync(decision);
		}
		passed = fits ? 0 : passed + 1;
		if (!fits || steering->spreads)
			at = (at + 1) % steering->order_length;
	}
	member->ended_at = at;
	return placements;
}

/*
 * A member goes on from where its like ended, so that a gang of many small jobs takes one lap and not one
 * each.
 */
static int
StartOf(const Gang *gang, int index, const Steering *steering)
{
	const GangMember *member = &gang->members[index];

	return index > 0 && ResourcesCompare(member[-1].request->resources, member->request->resources) == 0 &&
	               RequestsAgree(member[-1].request, member->request)
	           ? member[-1].ended_at
	           : steering->first;
}

static bool
PlanMember(Decision *decision, Gang *gang, int index, const Steering *steering, const uint64 *allowed)
{
	GangMember *member = &gang->members[index];

	DecisionSync(decision);
	if (steering->order)
		member->placements = PlanInOrder(decision, member, StartOf(gang, index, steering), steering, allowed);
	else
		member->placements =
		    PlanInstances(decision, member->count,
		                  allowed ? &(HostFilter){IsAllowed, unconstify(uint64 *, allowed)} : NULL);
	if (list_length(member->placements) == member->count)
		return true;
	gang->stopped_at = Max(gang->stopped_at, index);
	return false;
}

static bool PlanFrom(Fleet *fleet, Gang *gang, int first, const Steering *steering, bool backtracks);

/*
 * The member's first instance picks a domain that later members may be tied to, so their failure tries the
 * next.
 */
static bool
PlanEachDomain(Decision *decision, Gang *gang, int index, const Steering *steering, bool backtracks)
{
	Fleet *fleet = decision->fleet;
	GangMember *member = &gang->members[index];
	Size size = sizeof(uint64) * FleetBlocks(fleet);
	uint64 *left = memcpy(palloc(size), steering->allowed ? steering->allowed : fleet->present, size);
	int mark = FleetMark(fleet);

	GroupsDropSmallDomains(decision, member->count, left);
	for (;;)
	{
		if (PlanMember(decision, gang, index, steering, left) &&
		    (!backtracks || PlanFrom(fleet, gang, index + 1, steering, false)))
			return true;
		FleetUndo(fleet, mark);
		if (member->placements == NIL)
			return false;
		DecisionSync(decision);
		GroupsDropDomain(decision, ((Placement *) linitial(member->placements))->slot, left);
	}
}

/* Only one member backtracks, or the search would be exponential. */
static bool
PlanFrom(Fleet *fleet, Gang *gang, int first, const Steering *steering, bool backtracks)
{
	for (int i = first; i < gang->size; i++)
	{
		Decision *decision = DecisionCreate(fleet, gang->members[i].request);

		if (!GroupsAwaitDomain(decision))
		{
			if (!PlanMember(decision, gang, i, steering, steering->allowed))
				return false;
		}
		else if (!PlanEachDomain(decision, gang, i, steering, backtracks))
			return false;
		else if (backtracks)
			break;
	}
	return true;
}

bool
GangPlan(Fleet *fleet, Gang *gang, Steering steering)
{
	int mark = FleetMark(fleet);

	gang->stopped_at = 0;
	if (PlanFrom(fleet, gang, 0, &steering, true))
		return true;
	FleetUndo(fleet, mark);

	/* Spreading the larger members can leave no host with room for a later one, where packing them would. */
	if (gang->stopped_at == 0 || (steering.order && !steering.spreads))
		return false;
	return GangPlan(fleet, gang, (Steering){steering.allowed, fleet->by_name, fleet->count});
}

bool
GangFits(Fleet *fleet, Gang *gang, const uint64 *allowed)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg trial", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int mark = FleetMark(fleet);
	bool fits = GangPlan(fleet, gang, (Steering){allowed});

	FleetUndo(fleet, mark);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return fits;
}
