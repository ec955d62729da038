/*
 * bounds.c
 *	  Proofs that a problem, or the rest of one, has no solution.
 *
 * Each bound counts what is wanted against an amount of room that no arrangement could exceed.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/rules/groups.h"
#include "engine/rules/pieces.h"
#include "miscadmin.h"
#include "planner/search.h"
#include "utils/memutils.h"

/* Each costs a pass over the hosts, and the classes with the least choice come first. */
#define MOST_PIVOTS 16

static int32
Missing(const AskClass *class)
{
	return Max(class->wanted - class->placed, 0);
}

static bool
IsWithin(const uint64 *hosts, const uint64 *others, int blocks)
{
	for (int block = 0; block < blocks; block++)
		if (hosts[block] & ~others[block])
			return false;
	return true;
}

/*
 * Holds the classes that can use no other hosts against what those hosts have free. With a pivot it also
 * counts the instances that are at least its size, of which each host takes a whole number.
 */
static bool
HostsSuffice(const Search *search, const uint64 *hosts, const AskClass *pivot)
{
	const Fleet *fleet = search->problem->fleet;
	Amount missing[SEARCH_MAX_SUPPLIES] = {0};
	int supply_count = list_length(search->supplies);
	Amount large = 0;

	foreach_ptr (AskClass, class, search->classes)
		if (IsWithin(class->usable, hosts, FleetBlocks(fleet)))
		{
			for (int i = 0; i < supply_count; i++)
				missing[i] +=
				    ((Supply *) list_nth(search->supplies, i))->needs[class->number] * class->wanted;
			large += pivot && ResourcesFitIn(pivot->least_need, class->least_need) ? class->wanted : 0;
		}
	for (int block = 0; block < FleetBlocks(fleet); block++)
	{
		bool lacks = large > 0;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < supply_count; i++)
			lacks |= missing[i] > 0;
		if (!lacks)
			return true;
		foreach_bit (bit, hosts[block])
		{
			int64 fits = PG_INT32_MAX;

			for (int i = 0; i < supply_count; i++)
			{
				const Supply *supply = list_nth(search->supplies, i);
				int64 free = HostFreeOf(fleet, block * BLOCK_HOSTS + bit, supply->key);

				missing[i] -= free;
				if (pivot && supply->needs[pivot->number] > 0)
					fits = Min(fits, free / (int64) supply->needs[pivot->number]);
			}
			large -= fits;
		}
	}
	for (int i = 0; i < supply_count; i++)
		if (missing[i] > 0)
			return false;
	return large <= 0;
}

/* What the classes want of a resource that has pools, or what there is of it. */
typedef struct Stake
{
	Amount amount;
	Amount pieces;
	int64 smallest; /* of the pieces that are wanted */
} Stake;

/* A class that overrides may want less than its own demand on some host, and then counts no pieces. */
static Stake
WantedOfPools(const Search *search, const ResourcePools *pools)
{
	Stake wanted = {.smallest = PG_INT64_MAX};

	foreach_ptr (AskClass, class, search->classes)
	{
		const Demand *demand = class->decision->demands;

		/* What it keeps is no longer free, and is its own all the same. */
		if (class->model->request->kept)
			continue;
		wanted.amount += ResourcesGet(class->least_need, pools->resource->name) * class->wanted;
		for (int i = 0; class->decision->demand_count == 1 && class->wanted > 0 && i < demand->piece_count;
		     i++)
			if (demand->pieces[i].need->pools == pools)
			{
				wanted.pieces += (Amount) demand->pieces[i].part->count * class->wanted;
				wanted.smallest = Min(wanted.smallest, demand->pieces[i].amount);
			}
	}
	return wanted;
}

static void
Cover(Stake *missing, int64 free)
{
	missing->amount -= free;
	missing->pieces -= free / missing->smallest;
}

/* Holds what is wanted against the pools that reach those hosts, each counted once, and the hosts' own. */
static bool
PoolsSuffice(const Search *search, const uint64 *hosts, const ResourcePools *pools)
{
	const Fleet *fleet = search->problem->fleet;
	Stake missing = WantedOfPools(search, pools);
	Bitmapset *counted = NULL;

	for (int block = 0; (missing.amount > 0 || missing.pieces > 0) && block < FleetBlocks(fleet); block++)
		foreach_bit (bit, hosts[block])
		{
			int slot = block * BLOCK_HOSTS + bit;
			const List *in_reach = PoolsInReach(fleet, slot, pools);

			CHECK_FOR_INTERRUPTS();
			if (in_reach == NIL || fleet->hosts[slot].devices)
				Cover(&missing, HostFreeOf(fleet, slot, pools->resource));
			foreach_ptr (Pool, pool, in_reach)
				if ((pool->enabled || fleet->usage->all_in_service) && !bms_is_member(pool->key->id, counted))
				{
					counted = bms_add_member(counted, pool->key->id);
					Cover(&missing, Max(pool->capacity - PoolUsed(fleet, pool), 0));
				}
		}
	return missing.amount <= 0 && missing.pieces <= 0;
}

static bool
ResourcesSuffice(const Search *search)
{
	uint64 *all = SearchUsableHosts(search);
	bool suffice = HostsSuffice(search, all, NULL);

	foreach_ptr (AskClass, class, search->classes)
		if (suffice && class->number < MOST_PIVOTS)
			suffice = HostsSuffice(search, class->usable, class) && HostsSuffice(search, all, class);
		else if (suffice)
			suffice = class->wanted == 0 || class->usable_count > 0;
	foreach_ptr (ResourcePools, pools, search->pooled)
		suffice = suffice && PoolsSuffice(search, all, pools);
	pfree(all);
	return suffice;
}

/* Adds to each domain what the survey has found room for there. */
static void
AddSurveyedRoom(const Search *search, const List *members, const Topology *topology, int64 *room)
{
	foreach_ptr (AskClass, class, members)
		for (int i = 0; i < search->host_count; i++)
			if (DomainOf(topology, search->slots[i]) != NO_DOMAIN)
				room[DomainOf(topology, search->slots[i])] += class->room[i];
}

/* The same without a survey: as if each member needed only the least that any does, and could use any's
 * hosts. */
static void
AddRoughRoom(const Search *search, const List *members, const Topology *topology, int64 *room)
{
	const Fleet *fleet = search->problem->fleet;
	uint64 *hosts = palloc0(sizeof(uint64) * FleetBlocks(fleet));
	int64 needs[SEARCH_MAX_SUPPLIES];

	for (int i = 0; i < list_length(search->supplies); i++)
		needs[i] = PG_INT64_MAX;
	foreach_ptr (AskClass, class, members)
	{
		for (int i = 0; i < list_length(search->supplies); i++)
			needs[i] =
			    (int64) Min(needs[i], ((Supply *) list_nth(search->supplies, i))->needs[class->number]);
		for (int block = 0; block < FleetBlocks(fleet); block++)
			hosts[block] |= class->usable[block] & topology->within[block];
	}
	for (int block = 0; block < FleetBlocks(fleet); block++)
		foreach_bit (bit, hosts[block])
		{
			int slot = block * BLOCK_HOSTS + bit;
			int64 fits = PG_INT32_MAX;

			CHECK_FOR_INTERRUPTS();
			for (int i = 0; i < list_length(search->supplies); i++)
			{
				int64 free = HostFreeOf(fleet, slot, ((Supply *) list_nth(search->supplies, i))->key);

				fits = needs[i] > 0 ? Min(fits, free / needs[i]) : fits;
			}
			room[DomainOf(topology, slot)] += fits;
		}
	pfree(hosts);
}

/*
 * Whether a strict group's own rule lets in as many members as are wanted. Moves make its counts uncertain.
 */
static bool
GroupAllows(const Search *search, const Census *census, bool is_surveyed)
{
	List *members = NIL;
	int64 wanted = 0;

	foreach_ptr (AskClass, class, search->classes)
	{
		const Census *own = GroupsFind(class->decision, census->group->name);

		if (!own)
			continue;
		if (class->model->request->leaving || own->live_count != census->live_count ||
		    !own->eligible != !census->eligible ||
		    (own->eligible &&
		     !IsWithin(census->eligible, own->eligible, FleetBlocks(search->problem->fleet))))
			return true;
		wanted += class->wanted;
		members = lappend(members, class);
	}

	int64 *room = palloc0(sizeof(int64) * (census->topology->count + 1));

	(is_surveyed ? AddSurveyedRoom : AddRoughRoom)(search, members, census->topology, room);
	return wanted <= GroupMostToJoin(census, room);
}

/* After a survey, FindViableDomains has a better bound for a tie. */
static bool
GroupsAllow(const Search *search, bool is_surveyed)
{
	List *judged = NIL;

	foreach_ptr (AskClass, class, search->classes)
		foreach_ptr (Census, census, class->decision->strict_groups)
			if (!NamesContain(judged, census->group->name) &&
			    !(is_surveyed && NamesContain(class->decision->tied_groups, census->group->name)))
			{
				judged = lappend(judged, unconstify(char *, census->group->name));
				if (!GroupAllows(search, GroupsCensus(class->decision, census->group->name), is_surveyed))
					return false;
			}
	return true;
}

bool
SearchMayFind(Search *search)
{
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);

	foreach_ptr (AskClass, class, search->classes)
		class->wanted = class->least;

	bool may_find = ResourcesSuffice(search) && (search->problem->convoys || GroupsAllow(search, false));

	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->scratch);
	return may_find;
}

/* How many of the class must be in the domain, if its tie goes there. */
static int32
WantedIn(const Tie *tie, int domain, const AskClass *class)
{
	return tie->home != NO_DOMAIN && domain != tie->home ? class->most : class->wanted;
}

/* Marks the domains that could hold the tie. Returns false if it must go somewhere, and none could. */
static bool
FindViableDomains(const Search *search, Tie *tie)
{
	int count = tie->topology->count;
	Amount *has = palloc(sizeof(Amount) * (count + 1));
	bool must_go = false;

	memset(tie->viable, true, count);
	foreach_ptr (AskClass, class, search->classes)
	{
		if (!list_member_ptr(class->ties, tie))
			continue;
		must_go |= class->wanted > 0;
		memset(has, 0, sizeof(Amount) * count);
		for (int i = 0; i < search->host_count; i++)
			if (DomainOf(tie->topology, search->slots[i]) != NO_DOMAIN)
				has[DomainOf(tie->topology, search->slots[i])] += class->room[i];
		for (int domain = 0; domain < count; domain++)
			tie->viable[domain] &= has[domain] >= WantedIn(tie, domain, class);
	}
	foreach_ptr (Supply, supply, search->supplies)
	{
		memset(has, 0, sizeof(Amount) * count);
		for (int i = 0; i < search->host_count; i++)
			if (DomainOf(tie->topology, search->slots[i]) != NO_DOMAIN)
				has[DomainOf(tie->topology, search->slots[i])] +=
				    supply->free_from[i] - supply->free_from[i + 1];
		foreach_ptr (AskClass, class, search->classes)
			for (int domain = 0; list_member_ptr(class->ties, tie) && domain < count; domain++)
				has[domain] -= supply->needs[class->number] * WantedIn(tie, domain, class);
		for (int domain = 0; domain < count; domain++)
			tie->viable[domain] &= has[domain] >= 0;
	}
	return !must_go || memchr(tie->viable, true, count);
}

/* The most that the class could still gain, from that position on. */
static int64
Reach(const AskClass *class, int position)
{
	return Min(class->most - class->placed, class->room_from[position]);
}

static int64
TierReach(const Search *search, int tier, int position)
{
	int64 reach = 0;

	foreach_ptr (AskClass, class, search->classes)
		reach += class->tier == tier ? Reach(class, position) : 0;
	return reach;
}

bool
BoundsAllowRound(Search *search)
{
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);

	/* What the other classes of a tier cannot make up, this one must. */
	foreach_ptr (AskClass, class, search->classes)
		class->wanted = class->least;
	for (int tier = 0; tier < search->tier_count; tier++)
	{
		int64 spare = TierReach(search, tier, 0) - search->tiers[tier].wanted;

		foreach_ptr (AskClass, class, search->classes)
			if (class->tier == tier && spare >= 0)
				class->wanted = (int32) Max(class->least, Reach(class, 0) - spare);
	}

	bool allow = BoundsAllowRest(search, 0) && ResourcesSuffice(search) && GroupsAllow(search, true);

	foreach_ptr (Tie, tie, search->ties)
		allow = allow && FindViableDomains(search, tie);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->scratch);
	return allow;
}

bool
BoundsAllowRest(const Search *search, int position)
{
	foreach_ptr (AskClass, class, search->classes)
	{
		if (Missing(class) > class->room_from[position])
			return false;
		foreach_ptr (Tie, tie, class->ties)
			if (tie->placed > 0 && tie->last_host[tie->domain] < position &&
			    class->placed < WantedIn(tie, tie->domain, class))
				return false;
	}
	for (int tier = 0; tier < search->tier_count; tier++)
		if (search->tiers[tier].wanted > search->tiers[tier].placed &&
		    search->tiers[tier].wanted - search->tiers[tier].placed > TierReach(search, tier, position))
			return false;
	foreach_ptr (Supply, supply, search->supplies)
	{
		Amount missing = 0;

		foreach_ptr (AskClass, class, search->classes)
			missing += supply->needs[class->number] * Missing(class);
		if (missing > supply->free_from[position])
			return false;
	}
	return true;
}
