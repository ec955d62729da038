/*
 * room.c
 *	  The predicates that ask whether a host has room: whole-host, exclusive and capacity.
 */
#include "postgres.h"

#include "engine/rules/room.h"

void *
WholeHostPrepare(Decision *decision)
{
	decision->exclusive = true;
	return decision;
}

bool
WholeHostAdmits(Decision *decision, void *state, int slot, Verdict *verdict)
{
	static const char *const compared[] = {"cpu", "memory"};
	int32 instances = HostInstances(decision->fleet, slot);

	for (int i = 0; i < (int) lengthof(compared); i++)
	{
		Amount needs = ResourcesGet(DecisionDemand(decision, slot)->resources, compared[i]);
		Amount has = ResourcesGet(decision->fleet->hosts[slot].allocatable, compared[i]);

		if (needs != has)
			return Reject(verdict, "needs exactly %s=%s, has %s", compared[i],
			              AmountToText(compared[i], needs), AmountToText(compared[i], has));
	}
	verdict->fits = Min(verdict->fits, 1);
	return instances == 0 || Reject(verdict, "needs an empty host, has %d placed", instances);
}

void *
ExclusivePrepare(Decision *decision)
{
	return unconstify(Key *, FleetKey(decision->fleet, KEY_STATE, STATE_EXCLUSIVE));
}

void
ExclusiveNarrowFleet(Decision *decision, void *state, uint64 *hosts)
{
	const Holders *taken = FleetHolders(decision->fleet, state);

	for (int i = 0; i < taken->count; i++)
		BitAssign(hosts, taken->slots[i], false);
}

bool
ExclusiveAdmits(Decision *decision, void *state, int slot, Verdict *verdict)
{
	return HostUsed(decision->fleet, slot, state) == 0 || Reject(verdict, "is taken whole by another job");
}

void *
CapacityPrepare(Decision *decision)
{
	return decision;
}

/* Whether the amounts asked for depend on a host's use, as they can where an override names a dynamic tag. */
bool
CapacityReadsUse(Decision *decision, void *state)
{
	for (int i = 0; i + 1 < decision->demand_count; i++)
		foreach_ptr (Derived, holders, decision->demands[i].holders->bitmaps)
			if (holders->follows_usage)
				return true;
	return false;
}

/* Drops the blocks in which no host has enough free. With overrides the need varies, so all blocks stay. */
void
CapacityNarrowFleet(Decision *decision, void *state, uint64 *hosts)
{
	const Demand *demand = decision->demands;

	for (int i = 0; decision->demand_count == 1 && i < demand->count; i++)
		KeepBlocksWithRoom(hosts, demand->needs[i].column->most_free, (double) demand->needs[i].amount,
		                   FleetBlocks(decision->fleet));
}

/* Whether the host has enough of every resource free. It also lowers verdict->fits to what that covers. */
bool
CapacityAdmits(Decision *decision, void *state, int slot, Verdict *verdict)
{
	const Demand *demand = DecisionDemand(decision, slot);

	for (int i = 0; i < demand->count; i++)
	{
		const Need *need = &demand->needs[i];
		const char *name = need->column->key->name;
		int64 allocatable = (int64) ResourcesGet(decision->fleet->hosts[slot].allocatable, name);
		int64 free = HostFree(decision->fleet, slot, need->column->key, allocatable);

		if (free < need->amount)
		{
			verdict->resource = name;
			return Reject(verdict, "needs %s=%s, has %s free", name, AmountToText(name, need->amount),
			              AmountToText(name, free));
		}
		verdict->fits = Min(verdict->fits, free / need->amount);
	}
	return true;
}

uint64
CapacityNarrowBlock(Decision *decision, void *state, int block, uint64 hosts)
{
	const Demand *demand = decision->demands;
	int first = block * BLOCK_HOSTS;

	if (decision->demand_count == 1)
		for (int i = 0; i < demand->count; i++)
			hosts &= HostsWithRoom(demand->needs[i].column->free + first, (double) demand->needs[i].amount);
	else
		foreach_bit (bit, hosts)
			if (!CapacityAdmits(decision, state, first + bit, &(Verdict){0}))
				hosts &= ~BitOf(bit);
	return hosts;
}
