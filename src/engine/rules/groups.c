/*
 * groups.c
 *	  Placement groups: keeping instances together, apart or balanced over domains.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/rules/census.h"
#include "engine/rules/groups.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

const char *const group_policy_names[] = {"together", "apart", "balanced", NULL};

void
GroupRaiseUnknown(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("placement group \"%s\" does not exist", name),
	        errhint("Add it to sched_placement_groups."));
}

void
GroupsCheckCount(int count)
{
	if (count > GROUPS_MAX_COUNT)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("request names too many placement groups"),
		        errdetail("It names %d, and the limit is %d.", count, GROUPS_MAX_COUNT));
}

static void
CheckLimit(const PlacementGroup *group, int32 limit, const char *what, GroupPolicy policy)
{
	if (limit < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("%s of placement group \"%s\" must be at least 1, not %d", what, group->label, limit));
	if (limit != 1 && group->policy != policy)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("placement group \"%s\" has a %s, which the policy \"%s\" would ignore", group->label,
		               what, group_policy_names[group->policy]),
		        errhint("It goes with the policy \"%s\".", group_policy_names[policy]));
}

void
GroupCheckRule(const PlacementGroup *group)
{
	if (group->topology)
		NameCheck(group->topology, "topology");
	CheckLimit(group, group->max_per_domain, "max_per_domain", GROUP_APART);
	CheckLimit(group, group->max_skew, "max_skew", GROUP_BALANCED);
}

bool
GroupRulesEqual(const PlacementGroup *a, const PlacementGroup *b)
{
	return a->policy == b->policy && NameEquals(a->topology, b->topology) && a->strict == b->strict &&
	       a->max_per_domain == b->max_per_domain && a->max_skew == b->max_skew;
}

static inline Census *
Current(Census *census, const Decision *decision)
{
	if (!census->members || census->seen != decision->fleet->usage->changes.length)
		CensusUpdate(census, decision->fleet);
	return census;
}

/*
 * A domain that the request may never use must not hold the others back. But naming hosts of only one domain
 * would then be a way round the group, so such names are not taken as a filter.
 */
static void
CountEligibleDomains(Census *census, const Decision *decision)
{
	CensusRestrict(census, decision->fleet, DecisionEligibleHosts(decision, true));
	if (census->live_count < 2 && decision->request->only_named_hosts)
		CensusRestrict(census, decision->fleet, DecisionEligibleHosts(decision, false));
}

/* A census for each of the request's strict groups, or for each of its soft ones. */
static List *
PrepareCensuses(Decision *decision, bool strict)
{
	const char *leaving = decision->request->leaving;
	List *censuses = NIL;
	ListCell *cell;

	foreach (cell, decision->request->groups)
	{
		const PlacementGroup *group = lfirst(cell);

		if (group->strict != strict)
			continue;

		Census *census = CensusCreate(decision->fleet, group);

		census->leaving = leaving ? FleetFind(decision->fleet, leaving) : NO_SLOT;
		census->follows_moves = true;
		if (group->policy == GROUP_BALANCED)
			CountEligibleDomains(census, decision);
		if (!GroupLimitsEachHost(group))
			CensusCount(census, decision->fleet);
		censuses = lappend(censuses, census);
		decision->affects_others |= !GroupLimitsEachHost(group);
	}
	return censuses;
}

void *
GroupsPrepareStrict(Decision *decision)
{
	decision->strict_groups = PrepareCensuses(decision, true);
	return decision->strict_groups;
}

void *
GroupsPrepareSoft(Decision *decision)
{
	if (decision->soft_groups || !decision->request->groups)
		return decision->soft_groups;

	/* The first to ask may be in a memory context that the decision outlasts. */
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(decision));

	decision->soft_groups = PrepareCensuses(decision, false);
	MemoryContextSwitchTo(caller);
	return decision->soft_groups;
}

/* How many more a domain with that many members, of which "staying" are sure to stay, may take. */
static int64
RoomBeside(const Census *census, int32 members, int32 staying)
{
	const PlacementGroup *group = census->group;

	if (group->policy == GROUP_APART)
		return group->max_per_domain - members;
	if (group->policy == GROUP_TOGETHER)
	{
		/* A move may also bring a stray back to some of the others. */
		return members == census->total || (members > 0 && census->origin != NO_DOMAIN) ? UNBOUNDED : 0;
	}
	if (census->origin_falls_behind > 0)
		return 0;

	int32 fewest = CensusFewestBeside(census, staying);

	return fewest == PG_INT32_MAX ? UNBOUNDED : (int64) fewest + group->max_skew - members;
}

static int64
RoomIn(const Census *census, int domain)
{
	int64 room = RoomBeside(census, census->members[domain], census->staying[domain]);

	/* A move within a domain changes nothing that the group cares about. */
	return domain == census->origin ? Max(room, 1) : room;
}

/* Whether that many more instances could bring every other domain close enough to this one. */
static bool
CouldBeBalanced(const Census *census, int domain, int32 to_come)
{
	int64 least = (int64) census->members[domain] + 1 - census->group->max_skew;
	int64 empty = census->live_count - CensusCountsDomain(census, domain);
	int64 missing = 0;

	/* While a move is open, members join one at a time, and each must keep the rule. */
	if (census->has_open_moves)
		return false;
	for (int i = 0; least > 0 && i < census->occupied_count; i++)
		if (census->occupied[i] != domain && CensusCountsDomain(census, census->occupied[i]))
		{
			missing += Max(least - census->staying[census->occupied[i]], 0);
			empty--;
		}
	return missing + empty * least <= to_come;
}

static const char *
Plural(int64 count)
{
	return count == 1 ? "" : "s";
}

static bool
RejectDomain(const Fleet *fleet, const Census *census, int domain, int32 members, Verdict *verdict)
{
	const PlacementGroup *group = census->group;
	const Topology *topology = census->topology;

	if (group->policy == GROUP_APART)
		return Reject(verdict, "group \"%s\" allows %d member%s per %s, and %s has %d", group->label,
		              group->max_per_domain, Plural(group->max_per_domain),
		              group->topology ? group->topology : "host", DomainDescribe(topology, fleet, domain),
		              members);
	if (group->policy == GROUP_TOGETHER)
		return Reject(verdict, "group \"%s\" stays together, and %s has %d of its %d member%s", group->label,
		              DomainDescribe(topology, fleet, domain), members, census->total, Plural(census->total));

	const char *proviso = census->has_open_moves ? ", depending on how its moves end" : "";

	if (census->origin_falls_behind > 0)
		return Reject(verdict, "group \"%s\" allows a skew of %d, and the move would leave %d against %d%s",
		              group->label, group->max_skew, census->staying[census->origin],
		              census->origin_falls_behind, proviso);
	return Reject(verdict, "group \"%s\" allows a skew of %d, and %s would have %d against %d%s",
	              group->label, group->max_skew, DomainDescribe(topology, fleet, domain), members + 1,
	              CensusFewestBeside(census, census->staying[domain]), proviso);
}

static bool
AdmitsOne(Decision *decision, Census *census, int slot, Verdict *verdict)
{
	int domain = DomainOf(census->topology, slot);

	if (domain == NO_DOMAIN)
		return Reject(verdict, "lacks the attribute \"%s\" that group \"%s\" goes by",
		              census->group->topology, census->group->label);

	if (NamesContain(decision->tied_groups, census->group->name))
		return true;

	bool alone = GroupLimitsEachHost(census->group);
	int32 members = alone ? (int32) HostUsed(decision->fleet, slot, census->key)
	                      : Current(census, decision)->members[domain];
	int64 room = alone ? RoomBeside(census, members, members) : RoomIn(census, domain);

	if (room <= 0 && decision->to_come > 0 && census->group->policy == GROUP_BALANCED &&
	    CouldBeBalanced(census, domain, decision->to_come))
		room = 1;
	if (room <= 0)
		return RejectDomain(decision->fleet, census, domain, members, verdict);
	verdict->fits = Min(verdict->fits, room);
	return true;
}

bool
GroupsAdmit(Decision *decision, void *state, int slot, Verdict *verdict)
{
	ListCell *cell;

	foreach (cell, (List *) state)
		if (!AdmitsOne(decision, lfirst(cell), slot, verdict))
			return false;
	return true;
}

List *
GroupsOverDomains(const Decision *decision)
{
	List *censuses = NIL;

	foreach_ptr (Census, census, decision->strict_groups)
		if (!GroupLimitsEachHost(census->group))
			censuses = lappend(censuses, census);
	return censuses;
}

bool
GroupsAdmitDomains(Decision *decision, int slot)
{
	foreach_ptr (Census, census, decision->strict_groups)
		if (!GroupLimitsEachHost(census->group) && !AdmitsOne(decision, census, slot, &(Verdict){0}))
			return false;
	return true;
}

uint64
GroupsOpenings(const Decision *decision, const List *censuses)
{
	uint64 openings = 0;

	/* A new member draws others to its own domain, which another group may cut into several parts. */
	foreach_ptr (Census, census, censuses)
		openings +=
		    Current(census, decision)->openings +
		    (census->group->policy == GROUP_TOGETHER && !census->group->strict && list_length(censuses) > 1
		         ? Current(census, decision)->total
		         : 0);
	return openings;
}

int64
GroupsRoomOnHost(const Decision *decision, int slot)
{
	int64 room = UNBOUNDED;

	foreach_ptr (Census, census, decision->strict_groups)
		if (GroupLimitsEachHost(census->group))
			room = Min(room, census->group->max_per_domain - HostUsed(decision->fleet, slot, census->key));
	return Max(room, 0);
}

/* All the domains without members fare alike, so only the others are visited. */
static void
MarkOpenDomains(const Census *census, uint64 *open, int blocks)
{
	bool empty_is_open = RoomBeside(census, 0, 0) > 0;

	if (empty_is_open)
		memcpy(open, census->topology->within, sizeof(uint64) * blocks);
	else
		memset(open, 0, sizeof(uint64) * blocks);
	for (int i = 0; i < census->occupied_count; i++)
		if ((RoomIn(census, census->occupied[i]) > 0) != empty_is_open)
			DomainAssign(open, census->topology, census->occupied[i], !empty_is_open);
	if (census->origin != NO_DOMAIN)
		DomainAssign(open, census->topology, census->origin, true);
}

void
GroupsNarrowFleet(Decision *decision, void *state, uint64 *hosts)
{
	int blocks = FleetBlocks(decision->fleet);
	uint64 *open = palloc(sizeof(uint64) * blocks);
	ListCell *cell;

	foreach (cell, (List *) state)
	{
		Census *census = lfirst(cell);
		const Holders *holders = FleetHolders(decision->fleet, census->key);

		if (GroupLimitsEachHost(census->group))
		{
			for (int i = 0; i < holders->count; i++)
				if (census->group->max_per_domain == 1 ||
				    HostUsed(decision->fleet, holders->slots[i], census->key) >=
				        census->group->max_per_domain)
					BitAssign(hosts, holders->slots[i], false);
			continue;
		}
		MarkOpenDomains(Current(census, decision), open, blocks);
		for (int block = 0; block < blocks; block++)
			hosts[block] &= open[block];
	}
	pfree(open);
}

static bool
AwaitsDomain(Census *census, const Decision *decision)
{
	return census->group->policy == GROUP_TOGETHER && Current(census, decision)->total == 0;
}

bool
GroupsAwaitDomain(Decision *decision)
{
	ListCell *cell;

	foreach (cell, decision->strict_groups)
		if (AwaitsDomain(lfirst(cell), decision))
			return true;
	return false;
}

void
GroupsDropDomain(Decision *decision, int slot, uint64 *hosts)
{
	int blocks = FleetBlocks(decision->fleet);
	uint64 *common = memset(palloc(sizeof(uint64) * blocks), 0xff, sizeof(uint64) * blocks);
	uint64 *domain = palloc(sizeof(uint64) * blocks);
	ListCell *cell;

	foreach (cell, decision->strict_groups)
	{
		Census *census = lfirst(cell);

		if (!AwaitsDomain(census, decision))
			continue;
		memset(domain, 0, sizeof(uint64) * blocks);
		DomainAssign(domain, census->topology, DomainOf(census->topology, slot), true);
		for (int block = 0; block < blocks; block++)
			common[block] &= domain[block];
	}
	for (int block = 0; block < blocks; block++)
		hosts[block] &= ~common[block];
	pfree(domain);
	pfree(common);
}

/* The most instances that a host could come to hold. What placing more could change is not asked. */
static int64
MostOnHost(Decision *decision, int slot)
{
	Verdict verdict = {0};

	return DecisionRefuserWithin(decision, ON_MONOTONE, slot, &verdict) ? 0 : verdict.fits;
}

void
GroupsDropSmallDomains(Decision *decision, int64 instances, uint64 *hosts)
{
	ListCell *cell;

	foreach (cell, decision->strict_groups)
	{
		Census *census = lfirst(cell);
		const Topology *topology = census->topology;

		for (int domain = 0; AwaitsDomain(census, decision) && domain < topology->count; domain++)
		{
			int64 missing = instances;

			CHECK_FOR_INTERRUPTS();
			for (int i = 0; missing > 0 && i < DomainPatchCount(topology, domain); i++)
			{
				Patch patch = DomainPatch(topology, domain, i);

				foreach_bit (bit, patch.hosts & hosts[patch.block])
					if (missing > 0)
						missing -= MostOnHost(decision, patch.block * BLOCK_HOSTS + bit);
			}
			if (missing > 0)
				DomainAssign(hosts, topology, domain, false);
		}
	}
}

static bool
LimitsEachDomain(const PlacementGroup *group)
{
	return group->policy == GROUP_APART && group->topology;
}

int64
GroupsAllot(Decision *decision, int slot, int64 fits)
{
	foreach_ptr (Census, census, decision->strict_groups)
		if (LimitsEachDomain(census->group))
			fits = Min(fits, RoomIn(census, DomainOf(census->topology, slot)));
	foreach_ptr (Census, census, decision->strict_groups)
		if (LimitsEachDomain(census->group))
			census->members[DomainOf(census->topology, slot)] += (int32) fits;
	return fits;
}

Census *
GroupsFind(const Decision *decision, const char *group)
{
	foreach_ptr (Census, census, decision->strict_groups)
		if (strcmp(census->group->name, group) == 0)
			return census;
	return NULL;
}

Census *
GroupsCensus(Decision *decision, const char *group)
{
	Census *census = GroupsFind(decision, group);

	return census ? Current(census, decision) : NULL;
}

int64
GroupMostToJoin(const Census *census, int64 *room)
{
	const PlacementGroup *group = census->group;
	int64 limit = group->policy == GROUP_APART ? group->max_per_domain : UNBOUNDED;
	int64 most = 0;

	/* No domain can end more than the skew ahead of the one that has the least to offer. */
	for (int domain = 0; group->policy == GROUP_BALANCED && domain < census->topology->count; domain++)
		if (CensusCountsDomain(census, domain))
			limit = Min(limit, census->staying[domain] + room[domain] + group->max_skew);
	for (int domain = 0; domain < census->topology->count; domain++)
	{
		bool is_open = group->policy != GROUP_TOGETHER || RoomIn(census, domain) > 0;

		room[domain] = is_open ? Min(room[domain], Max(limit - census->members[domain], 0)) : 0;
		most = group->policy == GROUP_TOGETHER ? Max(most, room[domain]) : most + room[domain];
	}
	return most;
}

/*
 * The top score where the rule would hold or no domain does better, and less the further it is overstepped.
 */
static double
ScoreBeside(const Census *census, int32 members)
{
	const PlacementGroup *group = census->group;

	if (group->policy == GROUP_TOGETHER)
		return census->most == 0 ? TOP_SCORE : TOP_SCORE * members / census->most;

	int64 limit = group->policy == GROUP_APART ? Max(group->max_per_domain, (int64) census->fewest + 1)
	                                           : (int64) census->fewest + group->max_skew;

	return TOP_SCORE / (double) (1 + Max(members + 1 - limit, 0));
}

static double
ScoreOn(const Census *census, int slot)
{
	int domain = DomainOf(census->topology, slot);

	return domain == NO_DOMAIN ? 0 : ScoreBeside(census, census->members[domain]);
}

bool
MoveWorsensSoftGroup(Decision *decision, int slot)
{
	foreach_ptr (Census, census, (List *) GroupsPrepareSoft(decision))
		if (ScoreOn(Current(census, decision), slot) < ScoreOn(census, census->leaving))
			return true;
	return false;
}

double
GroupsScore(Decision *decision, void *state, int slot)
{
	double sum = 0;

	foreach_ptr (Census, census, (List *) state)
		sum += ScoreOn(Current(census, decision), slot);
	return sum / list_length(state);
}

/*
 * Only "together" has few good domains; under the other policies most blocks have a host with the top score.
 */
bool
GroupsBoundBlocks(Decision *decision, void *state, int first, int count, double *bounds)
{
	double *best = palloc(sizeof(double) * count);
	ListCell *cell;

	memset(bounds, 0, sizeof(double) * count);
	foreach (cell, (List *) state)
	{
		const Census *census = Current(lfirst(cell), decision);
		double when_empty = ScoreBeside(census, 0);

		for (int block = 0; block < count; block++)
			best[block] = census->topology->within[first + block] ? when_empty : 0;
		for (int i = 0; when_empty < TOP_SCORE && i < census->occupied_count; i++)
		{
			int domain = census->occupied[i];
			double score = ScoreBeside(census, census->members[domain]);

			for (int j = 0; j < DomainPatchCount(census->topology, domain); j++)
			{
				int block = DomainPatch(census->topology, domain, j).block - first;

				if (block >= 0 && block < count)
					best[block] = Max(best[block], score);
			}
		}
		for (int block = 0; block < count; block++)
			bounds[block] += best[block];
	}
	for (int block = 0; block < count; block++)
		bounds[block] /= list_length(state);
	pfree(best);
	return true;
}

char *
GroupStanding(Fleet *fleet, const PlacementGroup *group, int slot)
{
	const Topology *topology = TopologyGet(fleet, group->topology);
	int domain = DomainOf(topology, slot);

	if (domain == NO_DOMAIN)
		return NULL;

	char *standing = psprintf("%s of %s", DomainDescribe(topology, fleet, domain), group->name);

	standing[pg_mbcliplen(standing, (int) strlen(standing), NAME_MAX_BYTES)] = '\0';
	return standing;
}

List *
GroupsBalancedIn(Decision *decision, int slot)
{
	List *standings = NIL;
	ListCell *cell;

	foreach (cell, decision->strict_groups)
	{
		Census *census = lfirst(cell);

		if (census->group->policy == GROUP_BALANCED && AdmitsOne(decision, census, slot, &(Verdict){0}))
			standings = lappend(standings, GroupStanding(decision->fleet, census->group, slot));
	}
	return standings;
}
