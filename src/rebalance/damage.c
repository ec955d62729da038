/*
 * damage.c
 *	  Finding the breaches of a draft, and keeping their sizes up to date as it changes.
 */
#include "postgres.h"

#include "engine/breaches.h"
#include "engine/own_groups.h"
#include "engine/fleet/pools.h"
#include "miscadmin.h"
#include "rebalance/damage.h"
#include "rebalance/misfits.h"
#include "store/groups.h"
#include "utils/memutils.h"

/* The note of a Mover that has been judged, and may stay. */
static Breach no_misfit;

int
DamageCompare(const Damage *a, const Damage *b, Severity end)
{
	for (Severity severity = 0; severity < end; severity++)
		if (a->sums[severity] != b->sums[severity])
			return a->sums[severity] < b->sums[severity] ? -1 : 1;
	return 0;
}

Census *
BreachCensus(Survey *survey, const Breach *breach)
{
	Fleet *fleet = DraftFleet(survey->draft);
	Census *census = CensusCreate(fleet, breach->group);

	if (breach->eligible)
		CensusRestrict(census, fleet, breach->eligible);
	CensusCount(census, fleet);
	return census;
}

/* Adds the hosts that the job could use. Returns how many domains then count. */
static int
AddEligible(Survey *survey, Breach *breach, const Job *job, bool only_named)
{
	Fleet *fleet = DraftFleet(survey->draft);
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg decision", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const Decision *decision = MisfitDecision(fleet, job, NULL);
	const uint64 *hosts = decision ? DecisionEligibleHosts(decision, only_named) : fleet->enabled;
	Census *census = CensusCreate(fleet, breach->group);

	for (int block = 0; block < FleetBlocks(fleet); block++)
		breach->eligible[block] |= hosts[block];
	CensusRestrict(census, fleet, breach->eligible);

	int domains = census->live_count;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	DerivedTrimBetweenSteps(fleet);
	return domains;
}

/* As for a claim, a domain that no member could use holds no other back. Returns how many do count. */
static int
FindEligible(Survey *survey, Breach *breach, bool only_named)
{
	Draft *draft = survey->draft;
	int all = TopologyGet(DraftFleet(draft), breach->group->topology)->live_count;
	int domains = 0;
	const Job *last = NULL;

	foreach_int (host, DraftHostsHolding(draft, breach->key))
		foreach_ptr (Mover, mover, DraftMoversOn(draft, host))
		{
			CHECK_FOR_INTERRUPTS();
			if (!MoverIsIn(mover, breach->key) || MoverJob(draft, mover) == last)
				continue;
			domains = AddEligible(survey, breach, last = mover->job, only_named);
			if (domains == all)
				return all;
		}
	return domains;
}

static Amount
MeasureGroup(Survey *survey, Breach *breach)
{
	Draft *draft = survey->draft;
	const Census *census = BreachCensus(survey, breach);
	const Fleet *fleet = draft->view->fleet;
	int64 excess = GroupExcess(fleet, census);

	if (breach->anchor != NOWHERE)
		return excess + census->most -
		       census->members[DomainOf(census->topology, draft->hosts[breach->anchor].slot)];
	if (excess == 0 || breach->group->policy != GROUP_BALANCED || breach->eligible)
		return excess;
	breach->eligible = MemoryContextAllocZero(draft->context, sizeof(uint64) * FleetBlocks(fleet));
	if (FindEligible(survey, breach, true) < 2)
		FindEligible(survey, breach, false);
	return GroupExcess(fleet, BreachCensus(survey, breach));
}

static Amount
Measure(Survey *survey, Breach *breach)
{
	Draft *draft = survey->draft;

	if (breach->misfit)
		return breach->misfit->at == breach->misfit->home;
	if (!breach->group)
		return Overbooking(DraftFleet(draft),
		                   breach->host == NOWHERE ? NO_SLOT : draft->hosts[breach->host].slot, breach->key);

	MemoryContext caller = MemoryContextSwitchTo(survey->scratch);
	Amount size = MeasureGroup(survey, breach);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(survey->scratch);
	return size;
}

static void
Count(Survey *survey, const Breach *breach, int sign)
{
	survey->damage.sums[breach->severity] += sign * Max(breach->size - breach->tolerated, 0);
}

void
BreachUpdate(Survey *survey, Breach *breach)
{
	Count(survey, breach, -1);
	breach->size = Measure(survey, breach);
	Count(survey, breach, 1);
}

void
BreachTolerate(Survey *survey, Breach *breach)
{
	Count(survey, breach, -1);
	breach->tolerated = breach->size;
}

/* The caller is in the draft's context. */
static Breach *
AddBreach(Survey *survey, Breach found)
{
	Breach *breach = palloc(sizeof(Breach));

	*breach = found;
	breach->anchor = NOWHERE;
	survey->breaches = lappend(survey->breaches, breach);
	BreachUpdate(survey, breach);
	return breach;
}

static const char *
ReasonOfOverbooking(const char *host, const Key *key)
{
	if (key->kind == KEY_POOL)
		return psprintf("pool \"%s\" is overbooked", key->name);
	if (key->kind == KEY_DEVICE)
		return psprintf("device \"%s\" of host \"%s\" is overbooked", key->name, host);
	if (key->kind == KEY_STATE)
		return psprintf("host \"%s\" is taken whole, yet shared", host);
	return psprintf("host \"%s\" is overbooked in %s", host, key->name);
}

static Breach *
AddOverbooking(Survey *survey, int host, const Key *key)
{
	const char *name = host == NOWHERE ? NULL : survey->draft->hosts[host].name;
	Breach *breach = AddBreach(
	    survey, (Breach){OVERBOOKED, .reason = ReasonOfOverbooking(name, key), .key = key, .host = host});

	survey->overbooked = lappend(survey->overbooked, breach);
	return breach;
}

/* Devices come before the host's own totals, which mending them may mend too. */
static int
CompareKeys(const ListCell *left, const ListCell *right)
{
	const Key *a = lfirst(left);
	const Key *b = lfirst(right);

	return a->kind != b->kind ? (int) a->kind - (int) b->kind : strcmp(a->name, b->name);
}

static void
SurveyHost(Survey *survey, const Fleet *fleet, int host)
{
	int slot = survey->draft->hosts[host].slot;
	const Tally *tally = fleet->usage->tallies[slot];
	List *keys = NIL;

	for (int i = 0; tally && i < tally->count; i++)
	{
		const Key *key = tally->entries[i].key;

		if (key->kind == KEY_GROUP)
			survey->has_own_groups = survey->has_own_groups || IsOwnGroupName(key->name);
		else if (key->kind != KEY_POOL && Overbooking(fleet, slot, key) > 0)
			keys = lappend(keys, unconstify(Key *, key));
	}
	list_sort(keys, CompareKeys);
	foreach_ptr (Key, key, keys)
		survey->overbookings[host] = lappend(survey->overbookings[host], AddOverbooking(survey, host, key));
}

static void
SurveyPool(Survey *survey, const Pool *pool)
{
	Breach *breach = NULL;

	foreach_int (host, DraftHostsHolding(survey->draft, pool->key))
		if (MayRelieve(survey->draft, host))
		{
			breach = breach ? breach : AddOverbooking(survey, NOWHERE, pool->key);
			survey->overbookings[host] = lappend(survey->overbookings[host], breach);
		}
}

Survey *
SurveyCreate(Draft *draft)
{
	const Fleet *fleet = DraftFleet(draft);
	Survey *survey = palloc(sizeof(Survey));

	*survey = (Survey){.draft = draft,
	                   .overbookings = palloc0(sizeof(List *) * draft->host_count),
	                   .groups = ByteMapCreate(draft->context)};
	survey->scratch = AllocSetContextCreate(draft->context, "schedpg breach", ALLOCSET_DEFAULT_SIZES);
	for (int host = 0; host < draft->host_count; host++)
	{
		CHECK_FOR_INTERRUPTS();
		if (MayRelieve(draft, host))
			SurveyHost(survey, fleet, host);
	}

	/* A share of a sticky pool follows its instance. */
	foreach_ptr (Pool, pool, fleet->config->pools ? fleet->config->pools->all : NIL)
	{
		CHECK_FOR_INTERRUPTS();
		if (!pool->sticky && Overbooking(fleet, NO_SLOT, pool->key) > 0)
			SurveyPool(survey, pool);
	}
	return survey;
}

static const char *
ReasonOfGroup(const PlacementGroup *group)
{
	const char *holder =
	    group->scope == SCOPE_ALL ? "" : psprintf(" of %s \"%s\"", GroupScopeName(group), group->holder);

	return psprintf("group \"%s\"%s is not %s", group->label, holder, group_policy_names[group->policy]);
}

static bool
MayRelieveGroup(Draft *draft, const Key *key)
{
	const Holders *holders = FleetHolders(DraftFleet(draft), key);

	for (int i = 0; i < holders->count; i++)
		if (MayRelieve(draft, draft->by_slot[holders->slots[i]]))
			return true;
	return false;
}

/* Once the broken groups have been found, any other was sound until now, and all its excess is new. */
static Breach *
WatchGroup(Survey *survey, const PlacementGroup *group)
{
	Breach *breach = NameMapGet(survey->groups, group->name);

	if (breach)
		return breach;

	MemoryContext caller = MemoryContextSwitchTo(survey->draft->context);
	PlacementGroup *rule = memcpy(palloc(sizeof(PlacementGroup)), group, sizeof(PlacementGroup));
	const Key *key = FleetKey(DraftFleet(survey->draft), KEY_GROUP, group->name);

	/* A visitor's group does not last, and only its rule is needed. */
	rule->name = rule->label = key->name;
	rule->holder = NULL;
	rule->topology = group->topology ? pstrdup(group->topology) : NULL;
	breach =
	    AddBreach(survey, (Breach){group->strict ? STRICT_GROUP : SOFT_GROUP, .reason = ReasonOfGroup(group),
	                               .key = key, .host = NOWHERE, .group = rule});
	NameMapEnter(survey->groups, group->name)->value = breach;
	MemoryContextSwitchTo(caller);
	return breach;
}

static void
VisitGroup(Fleet *fleet, const PlacementGroup *group, void *arg)
{
	Survey *survey = arg;
	const Key *key = FleetKey(fleet, KEY_GROUP, group->name);

	if (FleetHolders(fleet, key)->count == 0)
		return;

	Census *census = CensusCreate(fleet, group);

	CensusCount(census, fleet);
	if (GroupExcess(fleet, census) == 0)
		return;

	bool is_new = !NameMapGet(survey->groups, group->name);
	Breach *breach = WatchGroup(survey, group);

	if (is_new && !MayRelieveGroup(survey->draft, key))
		BreachTolerate(survey, breach);
}

static int
CompareGroups(const ListCell *left, const ListCell *right)
{
	const Breach *a = lfirst(left);
	const Breach *b = lfirst(right);
	int order = strcmp(a->reason, b->reason);

	return order != 0 ? order : strcmp(a->key->name, b->key->name);
}

List *
SurveyGroups(Survey *survey)
{
	List *groups = NIL;

	VisitGroups(DraftFleet(survey->draft), VisitGroup, survey);
	if (survey->has_own_groups)
		VisitOwnGroups(DraftFleet(survey->draft), VisitGroup, survey);
	foreach_ptr (Breach, breach, survey->breaches)
		if (breach->group && IsBroken(breach))
			groups = lappend(groups, breach);
	list_sort(groups, CompareGroups);
	return groups;
}

Breach *
KnownMisfit(const Mover *mover)
{
	return mover->note == &no_misfit ? NULL : mover->note;
}

Breach *
SurveyMisfit(Survey *survey, Mover *mover)
{
	Draft *draft = survey->draft;

	if (mover->note)
		return KnownMisfit(mover);
	mover->note = &no_misfit;
	if (!MayRelieve(draft, mover->home) || !MoverMayMove(draft, mover))
		return NULL;

	MemoryContext caller = MemoryContextSwitchTo(survey->scratch);
	const Job *job = MoverJob(draft, mover);
	const char *reason = MisfitReason(DraftFleet(draft), job, mover->placement);

	MemoryContextSwitchTo(draft->context);
	if (reason)
		mover->note = AddBreach(
		    survey, (Breach){MISFIT, .reason = pstrdup(reason), .misfit = mover, .host = mover->home});
	MemoryContextSwitchTo(caller);
	MemoryContextReset(survey->scratch);
	DerivedTrimBetweenSteps(draft->view->fleet);
	return KnownMisfit(mover);
}

List *
BreachesOf(Survey *survey, Mover *mover)
{
	List *breaches = KnownMisfit(mover) ? list_make1(mover->note) : NIL;

	breaches = list_concat(breaches, survey->overbookings[mover->home]);
	foreach_ptr (PlacementGroup, group,
	             mover->group_count > 0 ? MoverRequest(survey->draft, mover)->groups : NIL)
		breaches = lappend(breaches, WatchGroup(survey, group));
	return breaches;
}

void
SurveyUpdate(Survey *survey, const List *movers)
{
	survey->visit++;
	foreach_ptr (Mover, mover, movers)
	{
		List *breaches = BreachesOf(survey, mover);

		CHECK_FOR_INTERRUPTS();
		foreach_ptr (Breach, breach, breaches)
			if (breach->visit != survey->visit)
			{
				breach->visit = survey->visit;
				BreachUpdate(survey, breach);
			}
		list_free(breaches);
	}
}
