/*
 * predicates.c
 *	  The built-in predicates. The table at the end gives their running order.
 */
#include "postgres.h"

#include "base/json.h"
#include "engine/rules/devices.h"
#include "engine/rules/groups.h"
#include "engine/rules/registry.h"
#include "engine/rules/reserved.h"

VECTORIZED static void
Intersect(uint64 *restrict hosts, const uint64 *restrict words, int blocks)
{
	for (int i = 0; i < blocks; i++)
		hosts[i] &= words[i];
}

/* For a predicate whose state begins with a pointer to the words of the hosts that it admits. */
static void
NarrowToWords(Decision *decision, void *state, uint64 *hosts)
{
	Intersect(hosts, *(const uint64 **) state, FleetBlocks(decision->fleet));
}

static void *
PrepareEnabled(Decision *decision)
{
	return decision->fleet->usage->all_in_service ? NULL : (void *) &decision->fleet->enabled;
}

static bool
AdmitsEnabled(Decision *decision, void *state, int slot, Verdict *verdict)
{
	return BitIsSet(decision->fleet->enabled, slot) || Reject(verdict, "is disabled");
}

typedef struct NamedHosts
{
	uint64 *words;
	uint64 *excluded;
} NamedHosts;

static uint64 *
WordsOfHosts(Decision *decision, const List *names)
{
	uint64 *words = palloc0(sizeof(uint64) * FleetBlocks(decision->fleet));
	ListCell *cell;

	foreach (cell, names)
	{
		int slot = decision->request->stored ? FleetFind(decision->fleet, lfirst(cell))
		                                     : FleetRequire(decision->fleet, lfirst(cell));

		if (slot != NO_SLOT)
			BitAssign(words, slot, true);
	}
	return words;
}

static void *
PrepareHosts(Decision *decision)
{
	const Request *request = decision->request;

	if (!request->only_named_hosts && !request->exclude_hosts && !request->target && !request->avoided)
		return NULL;

	NamedHosts *named = palloc(sizeof(NamedHosts));

	named->words = WordsOfHosts(decision, request->hosts);
	named->excluded = WordsOfHosts(decision, list_concat_copy(request->exclude_hosts, request->avoided));

	const uint64 *target =
	    request->target ? WordsOfHosts(decision, list_make1(unconstify(char *, request->target))) : NULL;

	for (int block = 0; block < FleetBlocks(decision->fleet); block++)
		named->words[block] = (request->only_named_hosts ? named->words[block] : PG_UINT64_MAX) &
		                      (target ? target[block] : PG_UINT64_MAX) & ~named->excluded[block];
	return named;
}

static bool
AdmitsHosts(Decision *decision, void *state, int slot, Verdict *verdict)
{
	const NamedHosts *named = state;

	return BitIsSet(named->words, slot) ||
	       Reject(verdict,
	              BitIsSet(named->excluded, slot) ? "is excluded by name" : "is not among the named hosts");
}

static void *
PrepareTags(Decision *decision)
{
	return decision->selection ? (void *) &decision->selection->admitted.words : NULL;
}

static bool
TagsReadUse(Decision *decision, void *state)
{
	return decision->selection->admitted.derived.follows_usage;
}

static const char *
FirstTagWhere(const Selection *selection, int slot, Strategy strategy, bool held)
{
	ListCell *cell;

	foreach (cell, selection->tags)
	{
		const TagHolders *tag = lfirst(cell);

		if ((tag->strategies & (1 << strategy)) && TagIsHeld(tag, slot) == held)
			return tag->tag;
	}
	return NULL;
}

static bool
AdmitsTags(Decision *decision, void *state, int slot, Verdict *verdict)
{
	const Selection *selection = decision->selection;

	if (BitIsSet(selection->admitted.words, slot))
		return true;

	const char *excluded =
	    verdict->wants_reason ? FirstTagWhere(selection, slot, STRATEGY_EXCLUDE, true) : NULL;

	if (excluded)
		return Reject(verdict, "has the excluded tag \"%s\"", excluded);
	return Reject(verdict, "lacks the required tag \"%s\"",
	              FirstTagWhere(selection, slot, STRATEGY_REQUIRE, false));
}

static void *
PrepareCondition(Decision *decision)
{
	const Request *request = decision->request;

	if (!request->condition)
		return NULL;

	Bitmap *holds = RuleBitmap(decision->fleet, RuleGet(decision->fleet, request->condition), request);

	DecisionFollow(decision, &holds->derived);
	return (void *) &holds->words;
}

static bool
ConditionReadsUse(Decision *decision, void *state)
{
	return RuleGet(decision->fleet, decision->request->condition)->reads_usage;
}

static bool
AdmitsCondition(Decision *decision, void *state, int slot, Verdict *verdict)
{
	return BitIsSet(*(const uint64 **) state, slot) ||
	       Reject(verdict, "does not satisfy %.200s", decision->request->condition);
}

typedef struct SameAttribute
{
	const uint64 *words;
	const char *name;
	const char *wanted;
} SameAttribute;

static void *
PrepareSameAttribute(Decision *decision, const char *name)
{
	const char *wanted = RequestAttribute(decision->request, name);

	if (!wanted)
		return NULL;

	SameAttribute *same = palloc(sizeof(SameAttribute));

	*same = (SameAttribute){AttributeAgreesBitmap(decision->fleet, name, wanted)->words, name, wanted};
	return same;
}

static void *
PrepareHypervisor(Decision *decision)
{
	return PrepareSameAttribute(decision, "hypervisor");
}

static void *
PrepareResourceType(Decision *decision)
{
	return PrepareSameAttribute(decision, "resource_type");
}

static bool
AdmitsSameAttribute(Decision *decision, void *state, int slot, Verdict *verdict)
{
	const SameAttribute *same = state;
	JsonbValue actual;

	if (BitIsSet(same->words, slot) || !JsonGet(decision->fleet->hosts[slot].attributes, same->name, &actual))
		return true;
	return Reject(verdict, "needs %s \"%s\", has \"%s\"", same->name, same->wanted, JsonToText(&actual));
}

static void *
PrepareWholeHost(Decision *decision)
{
	decision->exclusive = true;
	return decision;
}

static bool
AdmitsWholeHost(Decision *decision, void *state, int slot, Verdict *verdict)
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

static void *
PrepareExclusive(Decision *decision)
{
	return unconstify(Key *, FleetKey(decision->fleet, KEY_STATE, STATE_EXCLUSIVE));
}

static void
NarrowExclusive(Decision *decision, void *state, uint64 *hosts)
{
	const Holders *taken = FleetHolders(decision->fleet, state);

	for (int i = 0; i < taken->count; i++)
		BitAssign(hosts, taken->slots[i], false);
}

static bool
AdmitsExclusive(Decision *decision, void *state, int slot, Verdict *verdict)
{
	return HostUsed(decision->fleet, slot, state) == 0 || Reject(verdict, "is taken whole by another job");
}

static void *
PrepareCapacity(Decision *decision)
{
	return decision;
}

/* An override may hang on a dynamic tag, and so the amount on what the host has in use. */
static bool
DemandReadsUse(Decision *decision, void *state)
{
	for (int i = 0; i + 1 < decision->demand_count; i++)
		foreach_ptr (Derived, holders, decision->demands[i].holders->bitmaps)
			if (holders->follows_usage)
				return true;
	return false;
}

static void
NarrowFleetToRoom(Decision *decision, void *state, uint64 *hosts)
{
	const Demand *demand = decision->demands;

	for (int i = 0; decision->demand_count == 1 && i < demand->count; i++)
		KeepBlocksWithRoom(hosts, demand->needs[i].column->most_free, (double) demand->needs[i].amount,
		                   FleetBlocks(decision->fleet));
}

static bool
AdmitsCapacity(Decision *decision, void *state, int slot, Verdict *verdict)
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

static uint64
NarrowBlockToRoom(Decision *decision, void *state, int block, uint64 hosts)
{
	const Demand *demand = decision->demands;
	int first = block * BLOCK_HOSTS;

	if (decision->demand_count == 1)
		for (int i = 0; i < demand->count; i++)
			hosts &= HostsWithRoom(demand->needs[i].column->free + first, (double) demand->needs[i].amount);
	else
		foreach_bit (bit, hosts)
			if (!AdmitsCapacity(decision, state, first + bit, &(Verdict){0}))
				hosts &= ~BitOf(bit);
	return hosts;
}

const Predicate builtin_predicates[] = {
    {
        .name = "enabled",
        .description = "the host is enabled",
        .always = true,
        .depends = ON_SERVICE,
        .prepare = PrepareEnabled,
        .narrow_fleet = NarrowToWords,
        .admits = AdmitsEnabled,
    },
    {
        .name = "hosts",
        .description = "the request's hosts and exclude_hosts allow the host",
        .always = true,
        .depends = ON_HOST,
        .prepare = PrepareHosts,
        .narrow_fleet = NarrowToWords,
        .admits = AdmitsHosts,
    },
    {
        .name = "tags",
        .description = "the host has every required tag and no excluded one",
        .always = true,
        .depends = ON_HOST,
        .prepare = PrepareTags,
        .reads_use = TagsReadUse,
        .narrow_fleet = NarrowToWords,
        .admits = AdmitsTags,
    },
    {
        .name = "condition",
        .description = "the request's condition holds",
        .always = true,
        .depends = ON_HOST,
        .prepare = PrepareCondition,
        .reads_use = ConditionReadsUse,
        .narrow_fleet = NarrowToWords,
        .admits = AdmitsCondition,
    },
    {
        .name = "hypervisor",
        .description = "the attribute hypervisor agrees, where both have it",
        .depends = ON_HOST,
        .prepare = PrepareHypervisor,
        .narrow_fleet = NarrowToWords,
        .admits = AdmitsSameAttribute,
    },
    {
        .name = "resource-type",
        .description = "the attribute resource_type agrees, where both have it",
        .depends = ON_HOST,
        .prepare = PrepareResourceType,
        .narrow_fleet = NarrowToWords,
        .admits = AdmitsSameAttribute,
    },
    {
        .name = "whole-host",
        .description = "the host is empty, and its cpu and memory equal the request's",
        .depends = ON_HOST | ON_ROOM,
        .prepare = PrepareWholeHost,
        .admits = AdmitsWholeHost,
    },
    {
        .name = "exclusive",
        .description = "no job has taken the host whole",
        .always = true,
        .depends = ON_ROOM,
        .prepare = PrepareExclusive,
        .narrow_fleet = NarrowExclusive,
        .admits = AdmitsExclusive,
    },
    {
        .name = "capacity",
        .description = "the host has enough of every resource free",
        .always = true,
        .depends = ON_ROOM,
        .prepare = PrepareCapacity,
        .reads_use = DemandReadsUse,
        .narrow_fleet = NarrowFleetToRoom,
        .narrow_block = NarrowBlockToRoom,
        .admits = AdmitsCapacity,
    },
    {
        .name = "devices",
        .description = "one device has room for the amount, or enough whole ones are idle",
        .always = true,
        .depends = ON_ROOM,
        .prepare = DevicesPrepare,
        .narrow_fleet = DevicesNarrowFleet,
        .narrow_block = DevicesNarrowBlock,
        .admits = DevicesAdmit,
    },
    {
        .name = "placement-groups",
        .description = "every strict placement group allows the host's domain",
        .always = true,
        .depends = ON_PEERS,
        .prepare = GroupsPrepareStrict,
        .narrow_fleet = GroupsNarrowFleet,
        .admits = GroupsAdmit,
    },
    {
        .name = "reservation",
        .description = "the host is not being drained for a waiting job",
        .always = true,
        .depends = ON_TIME,
        .prepare = ReservedPrepare,
        .narrow_fleet = ReservedNarrowFleet,
        .admits = ReservedAdmits,
    },
    {0},
};
