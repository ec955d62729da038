/*
 * headroom.c
 *	  How many instances of one request the hosts could hold, found without placing any.
 *
 * This costs a step for each host, and so refuses a job of a million instances as fast as one of a thousand.
 */
#include "postgres.h"

#include "engine/placement.h"
#include "engine/rules/assignment.h"
#include "engine/rules/groups.h"
#include "miscadmin.h"
#include "planner/headroom.h"
#include "utils/memutils.h"

/* Fewer than these are as soon placed as counted. */
#define LEAST_INSTANCES 16

/* A bound over domains takes every host, and does not tell on which hosts the greedy answer would end. */
#define LEAST_INSTANCES_OVER_DOMAINS 10000

/* What a strict group lets into each of its domains. */
typedef struct Shares
{
	const Census *census;
	int64 *by_domain;
	int64 total;
	int chosen;    /* the domain of a "together" group, once it has one */
	bool is_exact; /* the hosts have room for all of it */
} Shares;

int64
HeadroomOn(Decision *decision, int slot)
{
	Verdict verdict = {0};

	if (DecisionRefuserWithin(decision, ON_MONOTONE, slot, &verdict))
		return 0;

	/* For a simple request the predicate counts by the usual choice of devices, which another may beat. */
	return !DecisionIsSimple(decision) || AssignmentsAreEven(decision, slot)
	           ? Min(verdict.fits, GroupsRoomOnHost(decision, slot))
	           : UNBOUNDED;
}

static uint64 *
NarrowedHosts(Decision *decision, const uint64 *allowed)
{
	Size size = sizeof(uint64) * FleetBlocks(decision->fleet);
	uint64 *hosts = memcpy(palloc(size), allowed ? allowed : decision->fleet->present, size);

	DecisionSync(decision);
	DecisionNarrow(decision, ON_MONOTONE, hosts);
	return hosts;
}

typedef enum Fit
{
	FIT_UNKNOWN,
	FIT_SHORT,
	FIT_ENOUGH /* for the monotone predicates */
} Fit;

static Fit
FitOnHosts(Decision *decision, const uint64 *allowed, int32 instances)
{
	if (instances < LEAST_INSTANCES || decision->fleet->plain)
		return FIT_UNKNOWN;

	uint64 *hosts = NarrowedHosts(decision, allowed);
	int64 missing = instances;
	int64 room = 0;

	for (int block = 0; missing > 0 && block < FleetBlocks(decision->fleet); block++)
	{
		CHECK_FOR_INTERRUPTS();
		foreach_bit (bit, DecisionNarrowBlock(decision, ON_MONOTONE, block, hosts[block]))
			if (missing > 0)
			{
				room = HeadroomOn(decision, block * BLOCK_HOSTS + bit);
				missing -= room;
			}
	}
	pfree(hosts);
	return missing > 0 ? FIT_SHORT : room == UNBOUNDED ? FIT_UNKNOWN : FIT_ENOUGH;
}

/* Finds the first group over domains that keeps some of the instances out, or returns false. */
static bool
GroupFallsShort(Decision *decision, const uint64 *allowed, int32 instances, Shares *shares)
{
	if (instances < LEAST_INSTANCES_OVER_DOMAINS || decision->request->leaving)
		return false;
	foreach_ptr (Census, listed, GroupsOverDomains(decision))
	{
		const Census *census = GroupsCensus(decision, listed->group->name);
		uint64 *hosts = NarrowedHosts(decision, allowed);

		*shares = (Shares){.census = census,
		                   .by_domain = palloc0(sizeof(int64) * (census->topology->count + 1)),
		                   .chosen = NO_DOMAIN,
		                   .is_exact = true};
		for (int block = 0; block < FleetBlocks(decision->fleet); block++)
			foreach_bit (bit, hosts[block] & census->topology->within[block])
			{
				int slot = block * BLOCK_HOSTS + bit;
				int64 room = HeadroomOn(decision, slot);

				CHECK_FOR_INTERRUPTS();
				shares->by_domain[DomainOf(census->topology, slot)] += Min(room, instances);
				shares->is_exact &= room != UNBOUNDED;
			}
		pfree(hosts);
		shares->total = GroupMostToJoin(census, shares->by_domain);
		if (shares->total < instances)
			return true;
	}
	return false;
}

bool
HeadroomFallsShort(Decision *decision, const uint64 *allowed, int32 instances)
{
	return FitOnHosts(decision, allowed, instances) == FIT_SHORT ||
	       GroupFallsShort(decision, allowed, instances, &(Shares){0});
}

/* Takes the host's part out of its domain's share. Members that stay together go to the first roomiest
 * domain. */
static int64
TakeShare(Shares *shares, int slot, int64 room)
{
	const Topology *topology = shares->census->topology;
	int domain = DomainOf(topology, slot);

	if (domain == NO_DOMAIN)
		return 0;
	if (shares->census->group->policy == GROUP_TOGETHER)
	{
		if (shares->by_domain[domain] < shares->total)
			return 0;
		if (shares->chosen == NO_DOMAIN)
			shares->chosen = domain;
		return domain == shares->chosen ? room : 0;
	}
	room = Min(room, shares->by_domain[domain]);
	shares->by_domain[domain] -= room;
	return room;
}

/* What that many instances would add to the host. Only those on devices differ from each other. */
static Tally *
TallyOfInstances(Decision *decision, int slot, int32 count)
{
	Fleet *fleet = decision->fleet;
	List *devices = AssignmentChoose(decision, slot);
	Tally *sum = PlacementTally(fleet, PlacementCreate(decision, slot, devices));

	if (devices == NIL)
	{
		sum->instances = count;
		for (int i = 0; i < sum->count; i++)
			sum->entries[i].amount *= count;
		return sum;
	}

	int mark = FleetMark(fleet);

	for (Tally *last = sum; sum->instances < count; sum = TallyCombine(sum, last, 1))
	{
		CHECK_FOR_INTERRUPTS();
		FleetTry(fleet, slot, last, 1);
		last = PlacementTally(fleet, PlacementCreate(decision, slot, AssignmentChoose(decision, slot)));
	}
	FleetUndo(fleet, mark);
	return sum;
}

/* What placing the instances would find, where counting can tell. It fills in the shares under a group. */
static Fit
ExactFit(Decision *decision, int32 instances, Shares *shares)
{
	int groups = list_length(GroupsOverDomains(decision));

	if ((decision->depends & ON_USE) || groups > 1 || decision->request->leaving ||
	    !DecisionIsSimple(decision))
		return FIT_UNKNOWN;
	if (groups == 0)
		return FitOnHosts(decision, NULL, instances);

	bool falls_short = GroupFallsShort(decision, NULL, instances, shares);

	if (!shares->is_exact || shares->census->has_moves)
		return FIT_UNKNOWN;
	return falls_short ? FIT_SHORT : FIT_ENOUGH;
}

bool
HeadroomSuffices(Decision *decision, int32 instances)
{
	return ExactFit(decision, instances, &(Shares){0}) == FIT_ENOUGH;
}

int32
HeadroomFill(Decision *decision, int32 instances)
{
	Fleet *fleet = decision->fleet;
	Shares shares = {0};

	if (ExactFit(decision, instances, &shares) != FIT_SHORT)
		return -1;

	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	uint64 *hosts = NarrowedHosts(decision, NULL);
	int32 fitted = 0;

	for (int block = 0; block < FleetBlocks(fleet); block++)
		hosts[block] = DecisionNarrowBlock(decision, ON_MONOTONE, block, hosts[block]);
	for (int rank = 0; rank < fleet->count; rank++)
	{
		int slot = fleet->by_name[rank];
		int64 room = BitIsSet(hosts, slot) ? HeadroomOn(decision, slot) : 0;
		int32 count = (int32) (shares.census && room > 0 ? TakeShare(&shares, slot, room) : room);

		CHECK_FOR_INTERRUPTS();
		if (count == 0)
			continue;

		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const Tally *tally = TallyOfInstances(decision, slot, count);

		MemoryContextSwitchTo(caller);
		FleetTry(fleet, slot, tally, 1);
		MemoryContextReset(scratch);
		fitted += count;
	}
	MemoryContextDelete(scratch);
	pfree(hosts);
	return fitted;
}
