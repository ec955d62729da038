/*
 * culprits.c
 *	  Which instances should move to mend a breach, and which domains they should go to.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "rebalance/mend.h"
#include "rebalance/misfits.h"

/* A host or a Mover, and how it compares with the others. */
typedef struct Ranked
{
	int host;
	Mover *mover;
	double merits[5]; /* the higher the sooner; the first that differs decides */
} Ranked;

static int
CompareRanked(const ListCell *left, const ListCell *right)
{
	const Ranked *a = lfirst(left);
	const Ranked *b = lfirst(right);

	for (int i = 0; i < (int) lengthof(a->merits); i++)
		if (a->merits[i] != b->merits[i])
			return a->merits[i] > b->merits[i] ? -1 : 1;
	return a->mover ? PlacementsCompare(a->mover->placement, b->mover->placement) : a->host - b->host;
}

static List *
Enter(List *ranking, Ranked ranked)
{
	CHECK_FOR_INTERRUPTS();
	return lappend(ranking, memcpy(palloc(sizeof(Ranked)), &ranked, sizeof(Ranked)));
}

/* The hosts or the Movers, in order. */
static List *
InOrder(List *ranking)
{
	List *ordered = NIL;

	list_sort(ranking, CompareRanked);
	foreach_ptr (Ranked, ranked, ranking)
		ordered = ranked->mover ? lappend(ordered, ranked->mover) : lappend_int(ordered, ranked->host);
	return ordered;
}

static int
DomainOfHost(const Survey *survey, const Census *census, int host)
{
	return DomainOf(census->topology, survey->draft->hosts[host].slot);
}

/* Above 0 if the host's domain should have fewer members, and the higher the sooner. */
static double
Surplus(const Survey *survey, const Breach *breach, const Census *census, int host)
{
	int domain = DomainOfHost(survey, census, host);

	if (domain == NO_DOMAIN)
		return PG_INT32_MAX;

	int32 members = census->members[domain];

	if (breach->group->policy == GROUP_APART)
		return members - breach->group->max_per_domain;
	if (breach->group->policy == GROUP_BALANCED)
		return CensusCountsDomain(census, domain)
		           ? (double) members - census->fewest - breach->group->max_skew
		           : 0;
	if (breach->anchor != NOWHERE)
		return domain != DomainOfHost(survey, census, breach->anchor);
	return members < census->most;
}

List *
HostsToRelieve(Survey *survey, const Breach *breach)
{
	if (breach->host != NOWHERE)
		return list_make1_int(breach->host);

	Draft *draft = survey->draft;
	const List *holders = DraftHostsHolding(draft, breach->key);
	const Census *census = breach->group ? BreachCensus(survey, breach) : NULL;
	List *ranking = NIL;

	foreach_int (host, holders)
	{
		double surplus = census ? Surplus(survey, breach, census, host) : 1;
		double held = (double) HostUsed(draft->view->fleet, draft->hosts[host].slot, breach->key);

		if (surplus > 0 && MayRelieve(draft, host))
			ranking = Enter(ranking, (Ranked){host, .merits = {surplus, held}});
	}
	return InOrder(ranking);
}

/* The instance's part in an overbooking. Where a host is taken whole, either its taker goes or all the
 * others. */
static double
PartIn(const Breach *breach, const Mover *mover, const Tally *tally)
{
	if (breach->key->kind == KEY_STATE)
		return mover->placement->exclusive ? (double) breach->size : 1;
	for (int i = 0; i < tally->count; i++)
		if (tally->entries[i].key == breach->key)
			return (double) tally->entries[i].amount;
	return 0;
}

/* A misfit has to move in any case. Of those that mend as much, the smallest is the quickest to migrate. */
static Ranked
RankCulprit(Survey *survey, Mover *mover, const Tally *tally, double surplus)
{
	bool is_misfit = SurveyMisfit(survey, mover) != NULL;
	double relief = 0;
	double waste = 0;
	int groups = 0;

	foreach_ptr (Breach, breach, BreachesOf(survey, mover))
	{
		bool is_overbooked = breach->severity == OVERBOOKED && IsBroken(breach);
		double part = is_overbooked ? PartIn(breach, mover, tally) / (double) breach->size : 0;

		relief += Min(part, 1);
		waste += Max(part - 1, 0);
		groups += breach->group && IsBroken(breach);
	}

	/* Groups only break ties, since this member may be in a domain that has no surplus. */
	return (Ranked){
	    .mover = mover,
	    .merits = {is_misfit, surplus + relief, groups, -MoverShare(survey->draft, mover), -waste}};
}

List *
Culprits(Survey *survey, const Breach *breach, const List *hosts)
{
	Draft *draft = survey->draft;
	const Census *census = breach->group ? BreachCensus(survey, breach) : NULL;
	double *surpluses = palloc0(sizeof(double) * list_length(hosts));
	List *ranking = NIL;

	foreach_int (host, census ? hosts : NIL)
		surpluses[foreach_current_index(host)] = Surplus(survey, breach, census, host);
	foreach_int (host, hosts)
		foreach_ptr (Mover, mover, DraftResidents(draft, host))
		{
			if (mover->at != host || (breach->group && !MoverIsIn(mover, breach->key)))
				continue;

			const Tally *tally = PlacementTally(draft->view->fleet, mover->placement);

			if ((breach->group || PartIn(breach, mover, tally) > 0) && MoverMayMove(draft, mover))
				ranking =
				    Enter(ranking, RankCulprit(survey, mover, tally, surpluses[foreach_current_index(host)]));
		}
	return InOrder(ranking);
}

bool
IsCulprit(Survey *survey, const Breach *breach, const Mover *mover)
{
	if (breach->severity == OVERBOOKED)
		return PartIn(breach, mover, PlacementTally(survey->draft->view->fleet, mover->placement)) > 0;
	return breach->misfit || breach->group->policy == GROUP_TOGETHER ||
	       Surplus(survey, breach, BreachCensus(survey, breach), mover->home) > 0;
}

List *
MisfitsByBulk(Survey *survey, const List *movers)
{
	List *ranking = NIL;

	foreach_ptr (Mover, mover, movers)
		if (SurveyMisfit(survey, mover) && IsBroken(KnownMisfit(mover)))
			ranking = Enter(ranking, (Ranked){.mover = mover, .merits = {MoverShare(survey->draft, mover)}});
	return InOrder(ranking);
}

/* A member that is stopping is no reason for the others to come. */
static bool
HasLastingMember(Draft *draft, const Breach *breach, int host)
{
	foreach_ptr (Mover, mover, DraftMoversOn(draft, host))
		if (MoverIsIn(mover, breach->key) && mover->placement->state != PLACEMENT_STOPPING)
			return true;
	return false;
}

List *
GatheringPlaces(Survey *survey, const Breach *breach, int *fullest_count)
{
	Draft *draft = survey->draft;
	const List *holders = DraftHostsHolding(draft, breach->key);
	const Census *census = BreachCensus(survey, breach);
	Bitmapset *seen = NULL;
	List *ranking = NIL;

	*fullest_count = 0;
	foreach_int (host, holders)
	{
		int domain = DomainOfHost(survey, census, host);

		if (domain == NO_DOMAIN || bms_is_member(domain, seen) || !HasLastingMember(draft, breach, host))
			continue;
		seen = bms_add_member(seen, domain);
		*fullest_count += census->members[domain] == census->most;
		ranking = Enter(ranking, (Ranked){host, .merits = {census->members[domain]}});
	}
	return InOrder(ranking);
}

/* The most members that a domain may have for one more from the origin to be of help there. */
static int32
MostToJoin(const Census *census, int origin, bool only_best)
{
	const PlacementGroup *group = census->group;

	if (only_best)
		return group->policy == GROUP_APART ? Max(group->max_per_domain - 1, census->fewest) : census->fewest;
	return origin == NO_DOMAIN ? PG_INT32_MAX : census->members[origin] - 2;
}

bool
NarrowToHelpful(Survey *survey, const Breach *breach, const Mover *mover, bool only_best, uint64 *hosts)
{
	const Census *census = BreachCensus(survey, breach);
	const Topology *topology = census->topology;

	if (Surplus(survey, breach, census, mover->home) <= 0)
		return false;

	int blocks = FleetBlocks(survey->draft->view->fleet);
	bool gathers = breach->group->policy == GROUP_TOGETHER && census->total > 0;
	int anchor = breach->anchor == NOWHERE ? NO_DOMAIN : DomainOfHost(survey, census, breach->anchor);
	int32 most = MostToJoin(census, DomainOfHost(survey, census, mover->home), only_best);
	uint64 *helpful = palloc0(sizeof(uint64) * blocks);

	if (!gathers)
		memcpy(helpful, topology->within, sizeof(uint64) * blocks);
	for (int i = 0; i < census->occupied_count; i++)
	{
		int domain = census->occupied[i];
		int32 members = census->members[domain];

		DomainAssign(helpful, topology, domain,
		             !gathers              ? members <= most
		             : anchor == NO_DOMAIN ? members == census->most
		                                   : domain == anchor);
	}
	for (int block = 0; block < blocks; block++)
		hosts[block] &= helpful[block];
	return true;
}
