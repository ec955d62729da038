/*
 * room.c
 *	  The predicates that ask whether a host has room: whole-host, exclusive and capacity.
 */
#include "postgres.h"

#include "engine/fleet/pools.h"
#include "engine/rules/room.h"
#include "engine/rules/assignment.h"
#include "engine/rules/supply.h"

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

/* Drops the hosts of another size, and those that are not empty. */
uint64
WholeHostSiftBlock(Decision *decision, void *state, int block, uint64 hosts)
{
	const Demand *demand = decision->demands;

	for (int i = 0; hosts && decision->demand_count == 1 && i < demand->count; i++)
	{
		const ResourceColumn *column = demand->needs[i].column;
		const double *sizes = column->allocatable + (Size) block * BLOCK_HOSTS;
		double amount = (double) demand->needs[i].amount;
		double next_larger = BitsToDouble(DoubleToBits(amount) + 1);

		if (strcmp(column->key->name, "cpu") == 0 || strcmp(column->key->name, "memory") == 0)
			hosts &= HostsWithRoom(sizes, amount) & ~HostsWithRoom(sizes, next_larger);
	}
	foreach_bit (bit, hosts)
		if (HostInstances(decision->fleet, block * BLOCK_HOSTS + bit) != 0)
			hosts &= ~BitOf(bit);
	return hosts;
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
	return FleetHolders(decision->fleet, state)->count == 0 || HostUsed(decision->fleet, slot, state) == 0 ||
	       Reject(verdict, "is taken whole by another job");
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

bool
HostHasPlainCapacity(const Host *host, const Key *resource)
{
	bool is_plain = ResourcesFind(host->allocatable, resource->name) >= 0;

	for (int i = 0; is_plain && host->devices && i < host->devices->count; i++)
		is_plain = host->devices->items[i].resource != resource;
	return is_plain;
}

bool
HostLimitsResource(const Fleet *fleet, int slot, const Need *need)
{
	return HostHasPlainCapacity(&fleet->hosts[slot], need->column->key) ||
	       NeedPoolsInReach(fleet, slot, need) == NIL;
}

/* Whether the host has enough of every resource free. It also lowers verdict->fits to what that covers. */
bool
CapacityAdmits(Decision *decision, void *state, int slot, Verdict *verdict)
{
	const Demand *demand = DecisionDemand(decision, slot);

	for (int i = 0; i < demand->count + demand->pooled_count; i++)
	{
		const Need *need = &demand->needs[i];
		const char *name = need->column->key->name;

		if (need->pools && !HostLimitsResource(decision->fleet, slot, need))
			continue;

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

/* HostLimitsResource for a block. Without the bitmaps, as on the plain path, it leaves every host out. */
static inline uint64
HostsLimitingNeed(const Need *need, int block)
{
	if (!need->pools)
		return PG_UINT64_MAX;
	return need->plain ? need->plain->words[block] | ~HostsInAny(need->reached, block) : 0;
}

static inline uint64
ThoseWithRoom(uint64 hosts, const double *free, double need)
{
	if (!IsSparse(hosts))
		return hosts & HostsWithRoom(free, need);
	foreach_bit (bit, hosts)
		hosts &= ~((uint64) (free[bit] < need) << bit);
	return hosts;
}

uint64
CapacityNarrowBlock(Decision *decision, void *state, int block, uint64 hosts)
{
	const Demand *demand = decision->demands;
	int first = block * BLOCK_HOSTS;

	if (decision->demand_count > 1)
	{
		foreach_bit (bit, hosts)
			if (!CapacityAdmits(decision, state, first + bit, &(Verdict){0}))
				hosts &= ~BitOf(bit);
		return hosts;
	}
	for (const Need *need = demand->needs; need < demand->needs + demand->count + demand->pooled_count;
	     need++)
	{
		uint64 asked = hosts & HostsLimitingNeed(need, block);

		hosts &= ~asked | ThoseWithRoom(asked, need->column->free + first, (double) need->amount);
	}
	return hosts;
}

/* Those of a block's hosts on which the amounts reach the need. If any falls short, that is noted. */
static inline uint64
KeepWithEnough(const Need *need, const double *amounts, const double *most, int block, uint64 hosts,
               bool *is_short)
{
	uint64 kept = hosts && most[block] >= (double) need->amount
	                  ? ThoseWithRoom(hosts, amounts + (Size) block * BLOCK_HOSTS, (double) need->amount)
	                  : 0;

	*is_short |= kept != hosts;
	return kept;
}

/* The hosts of a block on which an instance takes that demand. */
static uint64
HostsOfDemand(const Decision *decision, const Demand *demand, int block)
{
	uint64 hosts = demand->holders ? HoldersInBlock(demand->holders, block) : PG_UINT64_MAX;

	for (const Demand *earlier = decision->demands; earlier < demand; earlier++)
		hosts &= ~HoldersInBlock(earlier->holders, block);
	return hosts;
}

bool
CapacityKeepAdmitted(Decision *decision, void *state, uint64 *hosts, const char **resource)
{
	const Demand *end = decision->demands + decision->demand_count;

	for (const Demand *demand = decision->demands; demand < end; demand++)
		for (const Need *need = demand->needs; need < demand->needs + demand->count + demand->pooled_count;
		     need++)
		{
			bool is_short = false;

			for (int block = 0; block < FleetBlocks(decision->fleet); block++)
			{
				uint64 asked =
				    hosts[block] & HostsOfDemand(decision, demand, block) & HostsLimitingNeed(need, block);

				hosts[block] &= ~asked | KeepWithEnough(need, need->column->free, need->column->most_free,
				                                        block, asked, &is_short);
			}
			NoteShortResource(resource, is_short ? need->column->key->name : NULL);

			/* Rounding may have let a host through, and a later resource must not take the blame. */
			if (need->amount > MOST_EXACT_AMOUNT)
				return false;
		}
	return true;
}

/* Only the first resource on devices, since a host that its reach lets through may yet be short of it. */
bool
DevicesKeepAdmitted(Decision *decision, void *state, uint64 *hosts, const char **resource)
{
	const Demand *demand = decision->demands;

	if (!DecisionIsSimple(decision))
		return PartsKeepAdmitted(decision, hosts, resource);
	for (int i = 0; decision->demand_count == 1 && i < demand->count; i++)
	{
		const Need *need = &demand->needs[i];
		bool is_short = false;

		if (!need->column->reach)
			continue;
		for (int block = 0; block < FleetBlocks(decision->fleet); block++)
			hosts[block] = KeepWithEnough(need, need->column->reach, need->column->most_reach, block,
			                              hosts[block], &is_short);
		NoteShortResource(resource, is_short ? need->column->key->name : NULL);
		break;
	}
	return false;
}
