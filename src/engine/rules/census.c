/*
 * census.c
 *	  How many members of a placement group each domain has, at most and at least.
 */
#include "postgres.h"

#include "engine/rules/census.h"
#include "utils/memutils.h"

/* The name of the key for a group's moves from a host. The length in front keeps any two pairs apart. */
char *
MoveName(const char *group, const char *from)
{
	return psprintf("%zu:%s%s", strlen(group), group, from);
}

Census *
CensusCreate(Fleet *fleet, const PlacementGroup *group)
{
	Census *census = palloc0(sizeof(Census));

	census->group = group;
	census->key = FleetKey(fleet, KEY_GROUP, group->name);
	census->topology = TopologyGet(fleet, group->topology);
	census->live_count = census->topology->live_count;
	census->leaving = NO_SLOT;
	return census;
}

bool
CensusCountsDomain(const Census *census, int domain)
{
	if (!census->eligible)
		return DomainIsLive(census->topology, domain);
	for (int i = 0; i < DomainPatchCount(census->topology, domain); i++)
	{
		Patch patch = DomainPatch(census->topology, domain, i);

		if (patch.hosts & census->eligible[patch.block])
			return true;
	}
	return false;
}

/* Counts only the domains that have one of those hosts. */
void
CensusRestrict(Census *census, const Fleet *fleet, const uint64 *eligible)
{
	Size size = sizeof(uint64) * FleetBlocks(fleet);

	census->eligible = NULL;
	census->live_count = census->topology->live_count;
	if (memcmp(eligible, fleet->enabled, size) == 0)
		return;
	census->eligible = eligible;
	census->live_count =
	    census->topology->attribute ? 0 : (int) pg_popcount((const char *) eligible, (int) size);
	for (int domain = 0; census->topology->attribute && domain < census->topology->count; domain++)
		census->live_count += CensusCountsDomain(census, domain);
}

/* A census may be counted from a memory context that it outlasts. */
static int32 *
CountsCreate(Census *census, int length)
{
	return MemoryContextAllocZero(GetMemoryChunkContext(census), sizeof(int32) * length);
}

static void
Clear(Census *census)
{
	if (!census->members)
	{
		census->members = CountsCreate(census, census->topology->count);
		census->staying = CountsCreate(census, census->topology->count);
		census->occupied = CountsCreate(census, census->topology->count);
	}
	while (census->occupied_count > 0)
	{
		int domain = census->occupied[--census->occupied_count];

		census->members[domain] = census->staying[domain] = 0;
	}
	census->total = 0;
	census->has_moves = census->has_open_moves = false;
}

static void
SubtractStaying(Census *census, int domain, int32 count)
{
	if (domain != NO_DOMAIN)
		census->staying[domain] = Max(census->staying[domain] - count, 0);
}

static void
NoteMoves(Census *census, int from, int to, int32 count)
{
	SubtractStaying(census, from, count);
	if (from == NO_DOMAIN)
		return;
	if (from == to)
	{
		/* Both ends are one member, which stays. */
		count = Min(count, census->members[to] - 1);
		census->members[to] -= count;
		census->total -= count;
	}
	else if (DomainIsLive(census->topology, from))
	{
		SubtractStaying(census, to, count);
		census->has_open_moves = true;
	}
}

static void
FollowMoves(Census *census, const Fleet *fleet)
{
	const Holders *holders = FleetHolders(fleet, census->key);
	char *prefix = MoveName(census->group->name, "");
	Size length = strlen(prefix);

	for (int i = 0; i < holders->count; i++)
	{
		const Tally *tally = fleet->usage->tallies[holders->slots[i]];

		for (const TallyEntry *entry = tally->entries; entry < tally->entries + tally->count; entry++)
		{
			if (entry->key->kind != KEY_MOVE || strncmp(entry->key->name, prefix, length) != 0)
				continue;

			int from = FleetFind(fleet, entry->key->name + length);

			census->has_moves = true;
			if (from != NO_SLOT)
				NoteMoves(census, DomainOf(census->topology, from),
				          DomainOf(census->topology, holders->slots[i]), (int32) entry->amount);
		}
	}
	pfree(prefix);
}

static void
NoteLiveDomain(Census *census, int32 members, int32 staying)
{
	int32 next_fewest = Min(census->next_fewest, Max(census->fewest, staying));

	/* Where that falls, the domains that had the old value drop out. */
	if (next_fewest < census->next_fewest)
		census->low_count = 1;
	census->low_count += staying <= next_fewest;
	census->next_fewest = next_fewest;
	census->fewest = Min(census->fewest, staying);
	census->most_live = Max(census->most_live, members);
}

static void
FindExtremes(Census *census)
{
	int empty = census->live_count;

	census->openings++;
	census->most = census->most_live = census->low_count = 0;
	census->fewest = census->next_fewest = PG_INT32_MAX;
	for (int i = 0; i < census->occupied_count; i++)
	{
		int domain = census->occupied[i];

		census->most = Max(census->most, census->members[domain]);
		if (CensusCountsDomain(census, domain))
		{
			NoteLiveDomain(census, census->members[domain], census->staying[domain]);
			empty--;
		}
	}
	for (int i = 0; i < Min(empty, 2); i++)
		NoteLiveDomain(census, 0, 0);
	census->low_count += Max(empty - 2, 0);
}

/* The origin may be too far behind the fullest other domain only if a third is as far behind already. */
static int32
OriginFallsBehind(const Census *census)
{
	int origin = census->origin;
	int empty = census->live_count - 1;
	int32 most = 0;
	int32 staying_in_fullest = 0;
	int as_few = 0;

	if (origin == NO_DOMAIN || !CensusCountsDomain(census, origin))
		return 0;
	for (int i = 0; i < census->occupied_count; i++)
	{
		int domain = census->occupied[i];

		if (domain == origin || !CensusCountsDomain(census, domain))
			continue;
		empty--;
		as_few += census->staying[domain] <= census->staying[origin];
		if (census->members[domain] > most ||
		    (census->members[domain] == most && census->staying[domain] > staying_in_fullest))
		{
			most = census->members[domain];
			staying_in_fullest = census->staying[domain];
		}
	}
	as_few += empty - (staying_in_fullest <= census->staying[origin]);
	return as_few == 0 && most - census->staying[origin] > census->group->max_skew ? most : 0;
}

static void
AddMembers(Census *census, int domain, int32 members)
{
	if (census->members[domain] == 0)
		census->occupied[census->occupied_count++] = domain;
	census->members[domain] += members;
	census->staying[domain] += members;
	census->total += members;
}

void
CensusCount(Census *census, const Fleet *fleet)
{
	const Holders *holders = FleetHolders(fleet, census->key);

	Clear(census);
	census->origin = census->leaving == NO_SLOT ? NO_DOMAIN : DomainOf(census->topology, census->leaving);
	for (int i = 0; i < holders->count; i++)
	{
		int slot = holders->slots[i];
		int domain = DomainOf(census->topology, slot);
		int32 members = (int32) HostUsed(fleet, slot, census->key) - (slot == census->leaving);

		if (census->counted)
			census->counted[slot] = members;
		if (domain != NO_DOMAIN && members > 0)
			AddMembers(census, domain, members);
	}
	if (census->follows_moves && fleet->usage->moves > 0)
		FollowMoves(census, fleet);
	FindExtremes(census);
	census->origin_falls_behind = OriginFallsBehind(census);
	census->seen = fleet->usage->changes.length;
}

/* The extremes are looked for again only when the last domain that had one leaves it. */
static void
Join(Census *census, int domain, int32 count)
{
	int32 before = census->members[domain];
	int32 after = before + count;

	AddMembers(census, domain, count);
	census->most = Max(census->most, after);
	if (!CensusCountsDomain(census, domain))
		return;
	census->most_live = Max(census->most_live, after);
	if (after <= census->next_fewest)
	{
		census->fewest = after;
		census->openings++;
	}
	else if (before < census->next_fewest || (before == census->next_fewest && --census->low_count < 2))
		FindExtremes(census);
}

static bool
HasArrivals(const Tally *tally)
{
	for (int i = 0; tally && i < tally->count; i++)
		if (tally->entries[i].key->kind == KEY_MOVE)
			return true;
	return false;
}

void
CensusUpdate(Census *census, const Fleet *fleet)
{
	const Journal *journal = &fleet->usage->changes;
	bool recounts = census->leaving != NO_SLOT || census->has_moves;

	if (!census->members || !census->counted || journal->length - census->seen > journal->mask)
	{
		if (census->counted)
			memset(census->counted, 0, sizeof(int32) * fleet->slots);
		else if (census->members)
			census->counted = CountsCreate(census, fleet->slots);
		CensusCount(census, fleet);
		return;
	}

	/* Every changed host is noted even for a recount, which does not visit those that have no member left. */
	for (; census->seen < journal->length; census->seen++)
	{
		int slot = journal->slots[census->seen & journal->mask];
		int32 joined = (int32) HostUsed(fleet, slot, census->key) - census->counted[slot];

		census->counted[slot] += joined;
		recounts |= joined < 0 || (fleet->usage->moves > 0 && HasArrivals(fleet->usage->tallies[slot]));
		if (!recounts && joined > 0 && DomainOf(census->topology, slot) != NO_DOMAIN)
			Join(census, DomainOf(census->topology, slot), joined);
	}
	if (recounts)
		CensusCount(census, fleet);
}
