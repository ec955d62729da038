/*
 * headroom.c
 *	  How many instances of one request the hosts could hold, found without placing any.
 *
 * This costs a step for each host, and so refuses a job of a million instances as fast as one of a thousand.
 */
#include "postgres.h"

#include "engine/placement.h"
#include "engine/rules/device_choices.h"
#include "engine/rules/groups.h"
#include "miscadmin.h"
#include "planner/headroom.h"
#include "utils/memutils.h"

/* Fewer than these are as soon placed as counted. */
#define LEAST_INSTANCES 16

int64
HeadroomOn(Decision *decision, int slot)
{
	Verdict verdict = {0};

	if (DecisionRefuserWithin(decision, ON_MONOTONE, slot, &verdict))
		return 0;

	/* The predicate counts by the usual choice of devices, which another may beat. */
	return DeviceChoicesAreEven(decision, slot) ? Min(verdict.fits, GroupsRoomOnHost(decision, slot))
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

bool
HeadroomFallsShort(Decision *decision, const uint64 *allowed, int32 instances)
{
	if (instances < LEAST_INSTANCES || decision->fleet->plain)
		return false;

	uint64 *hosts = NarrowedHosts(decision, allowed);
	int64 missing = instances;

	for (int block = 0; missing > 0 && block < FleetBlocks(decision->fleet); block++)
	{
		CHECK_FOR_INTERRUPTS();
		foreach_bit (bit, DecisionNarrowBlock(decision, ON_MONOTONE, block, hosts[block]))
			if (missing > 0)
				missing -= HeadroomOn(decision, block * BLOCK_HOSTS + bit);
	}
	pfree(hosts);
	return missing > 0;
}

/* What that many instances would add to the host. Only those on devices differ from each other. */
static Tally *
TallyOfInstances(Decision *decision, int slot, int32 count)
{
	Fleet *fleet = decision->fleet;
	List *devices = DevicesChoose(decision, slot);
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
		last = PlacementTally(fleet, PlacementCreate(decision, slot, DevicesChoose(decision, slot)));
	}
	FleetUndo(fleet, mark);
	return sum;
}

int32
HeadroomFill(Decision *decision, int32 instances)
{
	if ((decision->depends & ON_USE) || GroupsOverDomains(decision) != NIL ||
	    !HeadroomFallsShort(decision, NULL, instances))
		return -1;

	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	uint64 *hosts = NarrowedHosts(decision, NULL);
	int32 fitted = 0;

	for (int block = 0; block < FleetBlocks(decision->fleet); block++)
		foreach_bit (bit, DecisionNarrowBlock(decision, ON_MONOTONE, block, hosts[block]))
		{
			int slot = block * BLOCK_HOSTS + bit;
			int32 count = (int32) HeadroomOn(decision, slot);

			CHECK_FOR_INTERRUPTS();
			if (count == 0)
				continue;

			MemoryContext caller = MemoryContextSwitchTo(scratch);
			const Tally *tally = TallyOfInstances(decision, slot, count);

			MemoryContextSwitchTo(caller);
			FleetTry(decision->fleet, slot, tally, 1);
			MemoryContextReset(scratch);
			fitted += count;
		}
	MemoryContextDelete(scratch);
	pfree(hosts);
	return fitted;
}
