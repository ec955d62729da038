/*
 * gather.c
 *	  Drawing a solution into as few domains as will hold it, for soft "together" groups.
 *
 * Each group is a level. Level after level gets the lowest limit on its domains for which there is a
 * solution within the limits of those before it. A probe tests one limit: it goes through the sets of
 * domains that have enough room, roomiest first, and has the planner solve the problem inside each. So room
 * only saves work, and every filter, device and quota has its say. A probe counts its effort, and fails when
 * that runs out.
 */
#include "postgres.h"

#include <float.h>

#include "base/names.h"
#include "engine/equivalence.h"
#include "engine/fleet/topology.h"
#include "miscadmin.h"
#include "planner/gather.h"
#include "planner/headroom.h"
#include "utils/memutils.h"

/* Room is counted for this many kinds of instance. For any others only solving tells. */
#define MOST_KINDS 8

/* A probe may look at so many hosts and sets of domains, and at so many more for each host of the fleet. */
#define LEAST_LOOKS 20000
#define LOOKS_PER_HOST 16

/* It may try to place about so many instances in all. A search that gives up counts as several tries. */
#define TRIED_INSTANCES 16384
#define LEAST_TRIES 2
#define TRIES_OF_SEARCH 64

/* Instances that every predicate treats alike. */
typedef struct Kind
{
	int ask; /* the first of them */
	int64 instances;
	int32 *room; /* by slot */
} Kind;

typedef struct Level
{
	const PlacementGroup *group;
	const Topology *topology;
	Bitmapset *asks; /* that are in the group */
	uint64 *home;    /* the hosts of the domains that have members already, and so cost nothing */
	bool has_home;
	int limit;     /* on the other domains */
	uint64 *hosts; /* of the domains that are being tried */
} Level;

/* How well the first ask likes a host. */
typedef struct Merit
{
	int32 preference;
	double score;
	const char *host;
} Merit;

typedef struct Domain
{
	int slot; /* of its best host */
	const Merit *merit;
	int64 lead; /* the room that it is sorted by */
	int64 room[MOST_KINDS];
} Domain;

/* The domains that a level can add to its home, best first. */
typedef struct Choice
{
	Domain *domains;
	int count;
	int64 need[MOST_KINDS]; /* beyond the room at home */
	int64 lead_need;        /* that of the kind that needs most */
} Choice;

typedef struct Gathering
{
	Problem *problem;
	Ask *asks; /* those that have instances, with the best solution so far */
	int count;
	List *levels;

	/* These are there once the hosts have been surveyed. */
	Kind kinds[MOST_KINDS];
	int kind_count;
	uint64 *usable;
	Merit *merits; /* by slot */

	/* Of the probe that is under way. */
	int depth; /* the number of levels that bind it */
	int64 looks_left;
	int64 tries_left;
} Gathering;

static bool
Gathers(const PlacementGroup *group)
{
	return group->policy == GROUP_TOGETHER && !group->strict;
}

static const PlacementGroup *
GroupNamed(const Request *request, const char *name)
{
	foreach_ptr (PlacementGroup, group, request->groups)
		if (strcmp(group->name, name) == 0)
			return group;
	return NULL;
}

/* Those of "placement_groups" come before those of the option. */
static List *
GroupsAsGiven(const Request *request)
{
	List *groups = NIL;

	foreach_ptr (char, name, request->group_order)
		groups = list_append_unique_ptr(groups, unconstify(PlacementGroup *, GroupNamed(request, name)));
	foreach_ptr (PlacementGroup, group, request->groups)
		if (group->scope == SCOPE_ALL)
			groups = list_append_unique_ptr(groups, group);
	foreach_ptr (PlacementGroup, own, request->own_groups)
		groups = lappend(groups, unconstify(PlacementGroup *, GroupNamed(request, own->name)));
	return groups;
}

const PlacementGroup *
RequestGathersBy(const Request *request)
{
	foreach_ptr (PlacementGroup, group, request->groups ? GroupsAsGiven(request) : NIL)
		if (Gathers(group))
			return group;
	return NULL;
}

static uint64 *
HostsCreate(const Fleet *fleet, const uint64 *hosts)
{
	Size size = sizeof(uint64) * FleetBlocks(fleet);

	return hosts ? memcpy(palloc(size), hosts, size) : palloc0(size);
}

static void
Intersect(const Fleet *fleet, uint64 *hosts, const uint64 *others)
{
	for (int block = 0; block < FleetBlocks(fleet); block++)
		hosts[block] &= others[block];
}

/* A host that lacks the attribute is a domain by itself. */
static void
AddDomainOf(const Level *level, uint64 *hosts, int slot)
{
	if (DomainOf(level->topology, slot) == NO_DOMAIN)
		BitAssign(hosts, slot, true);
	else
		DomainAssign(hosts, level->topology, DomainOf(level->topology, slot), true);
}

/* Members that are being moved do not keep their domain in use. */
static void
FindHome(const Gathering *gathering, Level *level)
{
	Fleet *fleet = gathering->problem->fleet;
	const Key *key = FleetKey(fleet, KEY_GROUP, level->group->name);
	const Holders *holders = FleetHolders(fleet, key);
	List *leaving = NIL;

	for (int i = -1; (i = bms_next_member(level->asks, i)) >= 0;)
		if (gathering->asks[i].request->leaving)
			leaving = lappend_int(leaving, FleetFind(fleet, gathering->asks[i].request->leaving));
	level->home = HostsCreate(fleet, NULL);
	for (int i = 0; i < holders->count; i++)
	{
		int slot = holders->slots[i];
		int64 staying = BitIsSet(level->home, slot) ? 0 : HostUsed(fleet, slot, key);

		foreach_int (left, leaving)
			staying -= left == slot;
		if (staying > 0)
			AddDomainOf(level, level->home, slot);
		level->has_home |= staying > 0;
	}
}

static void
AddLevels(Gathering *gathering, bool strict)
{
	Fleet *fleet = gathering->problem->fleet;
	ByteMap *by_name = ByteMapCreate(CurrentMemoryContext);

	for (int i = 0; i < gathering->count; i++)
		foreach_ptr (PlacementGroup, group, GroupsAsGiven(gathering->asks[i].request))
		{
			if (group->policy != GROUP_TOGETHER || group->strict != strict)
				continue;

			ByteMapEntry *entry = NameMapEnter(by_name, group->name);
			Level *level = entry->value;

			if (!level)
			{
				level = entry->value = palloc(sizeof(Level));
				*level = (Level){.group = group,
				                 .topology = TopologyGet(fleet, group->topology),
				                 .hosts = HostsCreate(fleet, NULL)};
				gathering->levels = lappend(gathering->levels, level);
			}
			level->asks = bms_add_member(level->asks, i);
		}
}

/* Sets the level's hosts to the domains that the solution so far uses. Returns how many of them are new. */
static int
TakeDomainsInUse(const Gathering *gathering, Level *level)
{
	int count = 0;

	memcpy(level->hosts, level->home, sizeof(uint64) * FleetBlocks(gathering->problem->fleet));
	for (int i = -1; (i = bms_next_member(level->asks, i)) >= 0;)
		foreach_ptr (Placement, placement, gathering->asks[i].placements)
			if (!BitIsSet(level->hosts, placement->slot))
			{
				AddDomainOf(level, level->hosts, placement->slot);
				count++;
			}
	return count;
}

static void
SurveyKind(Gathering *gathering, Kind *kind, const uint64 *allowed)
{
	Fleet *fleet = gathering->problem->fleet;
	bool ranks = kind == gathering->kinds && !gathering->problem->order.slots;
	Decision *decision = ProblemDecide(gathering->problem, &gathering->asks[kind->ask], ranks);
	uint64 *hosts = HostsCreate(fleet, allowed);

	kind->room = palloc0(sizeof(int32) * fleet->slots);
	DecisionSync(decision);
	DecisionNarrow(decision, ON_MONOTONE, hosts);
	if (ranks)
		DecisionSurvey(decision);
	for (int block = 0; block < FleetBlocks(fleet); block++)
		foreach_bit (bit, DecisionNarrowBlock(decision, ON_MONOTONE, block, hosts[block]))
		{
			int slot = block * BLOCK_HOSTS + bit;
			int64 room = HeadroomOn(decision, slot);

			CHECK_FOR_INTERRUPTS();
			if (room == 0)
				continue;
			kind->room[slot] = (int32) Min(room, kind->instances);
			BitAssign(gathering->usable, slot, true);
			if (ranks && (IsMonotone(decision->depends) || DecisionAdmits(decision, slot)))
				gathering->merits[slot] = (Merit){DecisionPreference(decision, slot),
				                                  DecisionScore(decision, slot), fleet->hosts[slot].name};
		}
}

/* Returns whether every ask is of one of the kinds. */
static bool
FindKinds(Gathering *gathering)
{
	ByteMap *by_key = ByteMapCreate(CurrentMemoryContext);
	bool has_all = true;
	StringInfoData key;

	initStringInfo(&key);
	for (int i = 0; i < gathering->count; i++)
	{
		resetStringInfo(&key);
		EquivalenceKey(&key, gathering->problem->fleet, gathering->asks[i].request);

		Kind *kind = ByteMapGet(by_key, key.data, key.len);

		if (!kind && gathering->kind_count < MOST_KINDS)
		{
			kind = &gathering->kinds[gathering->kind_count++];
			kind->ask = i;
			ByteMapEnter(by_key, key.data, key.len)->value = kind;
		}
		if (kind)
			kind->instances += list_length(gathering->asks[i].placements);
		has_all &= kind != NULL;
	}
	return has_all;
}

static void
Survey(Gathering *gathering)
{
	const Problem *problem = gathering->problem;
	const HostOrder *order = &problem->order;
	Fleet *fleet = problem->fleet;
	uint64 *allowed = HostsCreate(fleet, problem->allowed ? problem->allowed : fleet->present);

	Intersect(fleet, allowed, fleet->present);
	gathering->usable = HostsCreate(fleet, FindKinds(gathering) ? NULL : allowed);
	gathering->merits = palloc(sizeof(Merit) * fleet->slots);
	for (int slot = 0; slot < fleet->slots; slot++)
		gathering->merits[slot] = (Merit){PG_INT32_MIN, -DBL_MAX, fleet->hosts[slot].name};
	for (int i = 0; i < order->length; i++)
		gathering->merits[order->slots[(order->first + i) % order->length]].score = -i;
	for (int i = 0; i < gathering->kind_count; i++)
		SurveyKind(gathering, &gathering->kinds[i], allowed);
}

static int
CompareMerits(const Merit *a, const Merit *b)
{
	if (a->preference != b->preference)
		return a->preference > b->preference ? -1 : 1;
	if (a->score != b->score)
		return a->score > b->score ? -1 : 1;
	return strcmp(a->host, b->host);
}

static int
CompareDomains(const void *left, const void *right)
{
	const Domain *a = left;
	const Domain *b = right;

	if (a->lead != b->lead)
		return a->lead > b->lead ? -1 : 1;
	return CompareMerits(a->merit, b->merit);
}

/* With one kind, room is all that counts. So the domains that have enough are equal, and go by merit. */
static void
SortDomains(const Gathering *gathering, Choice *choice)
{
	int lead = 0;

	for (int k = 1; k < gathering->kind_count; k++)
		if (choice->need[k] > choice->need[lead])
			lead = k;
	choice->lead_need = Max(choice->need[lead], 0);
	for (Domain *domain = choice->domains; domain < choice->domains + choice->count; domain++)
		domain->lead =
		    gathering->kind_count == 1 ? Min(domain->room[0], choice->lead_need) : domain->room[lead];
	qsort(choice->domains, choice->count, sizeof(Domain), CompareDomains);
}

/* The caller frees its domains. */
static Choice
ChoiceAmong(Gathering *gathering, const Level *level, const uint64 *hosts)
{
	const Fleet *fleet = gathering->problem->fleet;
	int64 host_count = (int64) pg_popcount((const char *) hosts, (int) sizeof(uint64) * FleetBlocks(fleet));
	Domain **by_number = (Domain **) palloc0(sizeof(Domain *) * level->topology->count);
	Choice choice = {.domains = palloc(sizeof(Domain) * host_count)};

	gathering->looks_left -= host_count + FleetBlocks(fleet);
	for (int k = 0; k < gathering->kind_count; k++)
		if (bms_is_member(gathering->kinds[k].ask, level->asks))
			choice.need[k] = gathering->kinds[k].instances;
	for (int block = 0; block < FleetBlocks(fleet); block++)
	{
		foreach_bit (bit, hosts[block] & level->home[block])
			for (int k = 0; k < gathering->kind_count; k++)
				choice.need[k] -= gathering->kinds[k].room[block * BLOCK_HOSTS + bit];
		foreach_bit (bit, hosts[block] & ~level->home[block])
		{
			int slot = block * BLOCK_HOSTS + bit;
			int number = DomainOf(level->topology, slot);
			const Merit *merit = &gathering->merits[slot];
			Domain *domain = number == NO_DOMAIN ? NULL : by_number[number];

			if (!domain)
				*(domain = &choice.domains[choice.count++]) = (Domain){0};
			if (number != NO_DOMAIN)
				by_number[number] = domain;
			if (!domain->merit || CompareMerits(merit, domain->merit) < 0)
			{
				domain->merit = merit;
				domain->slot = slot;
			}
			for (int k = 0; k < gathering->kind_count; k++)
				domain->room[k] += gathering->kinds[k].room[slot];
		}
	}
	pfree((void *) by_number);
	SortDomains(gathering, &choice);
	return choice;
}

/* Solves other asks in place of the problem's own. Its charges stay where an error's handler finds them. */
static bool
SolveInstead(Problem *problem, Ask *asks, int count, const uint64 *allowed, bool *gave_up)
{
	Problem own = *problem;

	problem->asks = asks;
	problem->count = count;
	problem->allowed = allowed;
	problem->gave_up = false;

	bool solved = ProblemSolve(problem);

	*gave_up = problem->gave_up;
	*problem = own;
	return solved;
}

/* Keeps each ask to the hosts of its levels. Returns the hosts that are left for any of them. */
static const uint64 *
Confine(const Gathering *gathering, Ask *asks)
{
	const Problem *problem = gathering->problem;
	uint64 *allowed =
	    HostsCreate(problem->fleet, problem->allowed ? problem->allowed : problem->fleet->present);

	for (int depth = 0; depth < gathering->depth; depth++)
	{
		const Level *level = list_nth(gathering->levels, depth);

		if (bms_num_members(level->asks) == gathering->count)
		{
			Intersect(problem->fleet, allowed, level->hosts);
			continue;
		}
		for (int i = -1; (i = bms_next_member(level->asks, i)) >= 0;)
		{
			Request *request = memcpy(palloc(sizeof(Request)), asks[i].request, sizeof(Request));
			uint64 *within = HostsCreate(problem->fleet, level->hosts);

			if (request->within)
				Intersect(problem->fleet, within, request->within);
			request->within = within;
			asks[i].request = request;
		}
	}
	return allowed;
}

/* Looks for as many instances within the levels' hosts, and keeps them as the solution so far. */
static bool
SolveWithin(Gathering *gathering)
{
	MemoryContext trial =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg trial", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(trial);
	Ask *asks = palloc(sizeof(Ask) * gathering->count);
	bool gave_up;

	for (int i = 0; i < gathering->count; i++)
	{
		asks[i] = gathering->asks[i];
		asks[i].most = list_length(asks[i].placements);
		asks[i].least = asks[i].is_escort ? 0 : asks[i].most;
		asks[i].placements = NIL;
	}

	bool solved =
	    SolveInstead(gathering->problem, asks, gathering->count, Confine(gathering, asks), &gave_up);

	for (int i = 0; i < gathering->count; i++)
		solved &= list_length(asks[i].placements) == asks[i].most;
	for (int i = 0; solved && i < gathering->count; i++)
		gathering->asks[i].placements = asks[i].placements;
	gathering->tries_left -= gave_up ? TRIES_OF_SEARCH : 1;
	MemoryContextSwitchTo(caller);
	if (!solved)
		MemoryContextDelete(trial);
	return solved;
}

static bool ChooseFrom(Gathering *gathering, int depth);

static bool
TryDomains(Gathering *gathering, int depth, const Choice *choice, const int *picks, int count)
{
	Level *level = list_nth(gathering->levels, depth);

	gathering->looks_left -= count;
	for (int k = 0; k < gathering->kind_count; k++)
	{
		int64 missing = choice->need[k];

		for (int i = 0; i < count; i++)
			missing -= choice->domains[picks[i]].room[k];
		if (missing > 0)
			return false;
	}
	memcpy(level->hosts, level->home, sizeof(uint64) * FleetBlocks(gathering->problem->fleet));
	for (int i = 0; i < count; i++)
		AddDomainOf(level, level->hosts, choice->domains[picks[i]].slot);
	return ChooseFrom(gathering, depth + 1);
}

/*
 * Steps to the next set, in the order of a dictionary, that has room for the leading kind. The domains are
 * sorted by that room, so where the next ones in line have too little, all later ones do.
 */
static bool
NextPicks(const Choice *choice, int *picks, int count)
{
	int64 before = 0;

	for (int i = 0; i < count; i++)
		before += choice->domains[picks[i]].lead;
	for (int at = count - 1; at >= 0; at--)
	{
		int first = picks[at] + 1;
		int64 after = 0;

		before -= choice->domains[picks[at]].lead;
		if (first + count - at > choice->count)
			continue;
		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < count - at; i++)
			after += choice->domains[first + i].lead;
		if (before + after < choice->lead_need)
			continue;
		for (int i = 0; i < count - at; i++)
			picks[at + i] = first + i;
		return true;
	}
	return false;
}

/* Chooses the domains of that level and of those after it. Returns whether that has given a solution. */
static bool
ChooseFrom(Gathering *gathering, int depth)
{
	if (depth == gathering->depth)
		return SolveWithin(gathering);
	check_stack_depth();

	const Fleet *fleet = gathering->problem->fleet;
	const Level *level = list_nth(gathering->levels, depth);
	uint64 *hosts = HostsCreate(fleet, gathering->usable);

	foreach_ptr (Level, outer, gathering->levels)
		if (foreach_current_index(outer) < depth && bms_is_subset(level->asks, outer->asks))
			Intersect(fleet, hosts, outer->hosts);

	/* Another domain never hurts, so only the sets that use up the limit are tried. */
	Choice choice = ChoiceAmong(gathering, level, hosts);
	int count = Min(level->limit, choice.count);
	int *picks = palloc(sizeof(int) * count);
	bool solved;

	for (int i = 0; i < count; i++)
		picks[i] = i;
	do
	{
		CHECK_FOR_INTERRUPTS();
		solved = TryDomains(gathering, depth, &choice, picks, count);
	} while (!solved && gathering->looks_left > 0 && gathering->tries_left > 0 &&
	         NextPicks(&choice, picks, count));
	pfree(picks);
	pfree(choice.domains);
	pfree(hosts);
	return solved;
}

static bool
Probe(Gathering *gathering, Level *level, int limit)
{
	const Fleet *fleet = gathering->problem->fleet;
	int64 effort = FleetBlocks(fleet);

	for (int i = 0; i < gathering->count; i++)
		effort += list_length(gathering->asks[i].placements);
	level->limit = limit;
	gathering->looks_left = LEAST_LOOKS + (int64) LOOKS_PER_HOST * fleet->count;
	gathering->tries_left = Max(TRIED_INSTANCES / effort, LEAST_TRIES);
	return ChooseFrom(gathering, 0);
}

/* No fewer domains have the room. */
static int
FewestByRoom(Gathering *gathering, const Level *level)
{
	if (!gathering->usable)
		Survey(gathering);

	Choice choice = ChoiceAmong(gathering, level, gathering->usable);
	int count = 0;

	for (int64 missing = choice.lead_need; missing > 0 && count < choice.count; count++)
		missing -= choice.domains[count].lead;
	pfree(choice.domains);
	return count;
}

/* The bound by room is mostly met, and so is tried before halving. */
static void
LowerLimit(Gathering *gathering, Level *level)
{
	int least = level->has_home ? 0 : 1;
	int enough = TakeDomainsInUse(gathering, level);

	/* A strict group has its one domain. It is a level so that the others choose within a domain of it. */
	if (Gathers(level->group) && enough > least)
	{
		int by_room = FewestByRoom(gathering, level);

		least = Max(least, by_room);
		for (int limit = least; least < enough; limit = least + (enough - least) / 2)
			if (Probe(gathering, level, limit))
				enough = TakeDomainsInUse(gathering, level);
			else
				least = limit + 1;
	}
	level->limit = enough;
}

static void
LowerLimits(Gathering *gathering)
{
	gathering->depth = 0;
	foreach_ptr (Level, level, gathering->levels)
	{
		gathering->depth++;
		LowerLimit(gathering, level);
	}
}

/*
 * Where more instances are to follow, chooses the domains for all of them, and solves the problem in those.
 * Returns whether it has.
 */
static bool
GatherAhead(Gathering *gathering)
{
	Gathering ahead = *gathering;
	bool has_more = false;

	ahead.asks = palloc(sizeof(Ask) * ahead.count);
	for (int i = 0; i < ahead.count; i++)
	{
		Ask *ask = &ahead.asks[i];

		*ask = gathering->asks[i];
		ask->least = list_length(ask->placements);
		ask->most = ask->least + ask->to_follow;
		ask->placements = NIL;
		has_more |= ask->to_follow > 0;
	}
	if (!has_more ||
	    !SolveInstead(ahead.problem, ahead.asks, ahead.count, ahead.problem->allowed, &(bool){0}))
		return false;
	LowerLimits(&ahead);
	foreach_ptr (Level, level, ahead.levels)
		TakeDomainsInUse(&ahead, level);
	gathering->depth = ahead.depth;
	if (!SolveWithin(gathering))
		return false;
	for (int i = 0; i < gathering->count; i++)
	{
		uint64 *hosts = HostsCreate(ahead.problem->fleet, ahead.problem->fleet->present);

		foreach_ptr (Level, level, ahead.levels)
			if (bms_is_member(i, level->asks))
				Intersect(ahead.problem->fleet, hosts, level->hosts);
		gathering->asks[i].domains = hosts;
	}
	return true;
}

/* Solves the problem of one ask in the domains that were chosen for it. Returns whether it has. */
static bool
GatherAsChosen(Gathering *gathering)
{
	Gathering chosen = *gathering;

	if (gathering->count > 1 || !gathering->asks->domains)
		return false;

	Level level = {.asks = bms_make_singleton(0), .hosts = unconstify(uint64 *, gathering->asks->domains)};

	chosen.levels = list_make1(&level);
	chosen.depth = 1;
	return SolveWithin(&chosen);
}

void
ProblemGather(Problem *problem)
{
	bool gathers = false;

	for (const Ask *ask = problem->asks; !gathers && ask < problem->asks + problem->count; ask++)
		gathers = ask->request->groups && ask->placements && RequestGathersBy(ask->request);
	if (!gathers)
		return;

	Gathering gathering = {.problem = problem, .asks = palloc(sizeof(Ask) * problem->count)};

	for (int i = 0; i < problem->count; i++)
		if (problem->asks[i].placements)
			gathering.asks[gathering.count++] = problem->asks[i];
	AddLevels(&gathering, true);
	AddLevels(&gathering, false);
	foreach_ptr (Level, level, gathering.levels)
		FindHome(&gathering, level);
	if (!GatherAsChosen(&gathering) && !GatherAhead(&gathering))
		LowerLimits(&gathering);
	for (int i = 0, next = 0; i < problem->count; i++)
		if (problem->asks[i].placements)
			problem->asks[i] = gathering.asks[next++];
}
