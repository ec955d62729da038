/*
 * host_filters.c
 *	  The predicates that ask what a host is: enabled, alive, named, tagged, or of the right kind.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "engine/fleet/attributes.h"
#include "engine/rules/host_filters.h"

VECTORIZED static void
Intersect(uint64 *restrict hosts, const uint64 *restrict words, int blocks)
{
	for (int i = 0; i < blocks; i++)
		hosts[i] &= words[i];
}

/* For a predicate whose state begins with a pointer to the words of the hosts that it admits. */
void
NarrowToWords(Decision *decision, void *state, uint64 *hosts)
{
	Intersect(hosts, *(const uint64 **) state, FleetBlocks(decision->fleet));
}

void *
EnabledPrepare(Decision *decision)
{
	return decision->fleet->usage->all_in_service ? NULL : (void *) &decision->fleet->enabled;
}

bool
EnabledAdmits(Decision *decision, void *state, int slot, Verdict *verdict)
{
	return BitIsSet(decision->fleet->enabled, slot) || Reject(verdict, "is disabled");
}

void *
AlivePrepare(Decision *decision)
{
	Fleet *fleet = decision->fleet;

	return fleet->usage->all_in_service || !fleet->alive ? NULL : (void *) &fleet->alive;
}

bool
AliveAdmits(Decision *decision, void *state, int slot, Verdict *verdict)
{
	return BitIsSet(decision->fleet->alive, slot) || Reject(verdict, "is down: its heartbeats have stopped");
}

typedef struct NamedHosts
{
	uint64 *words;
	uint64 *excluded;
} NamedHosts;

/* A bitmap of the hosts with those names. An unknown name is an error, unless the request is a stored one. */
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

void *
NamedHostsPrepare(Decision *decision)
{
	const Request *request = decision->request;

	if (!request->only_named_hosts && !request->exclude_hosts && !request->target && !request->avoided &&
	    !request->within)
		return NULL;

	NamedHosts *named = palloc(sizeof(NamedHosts));

	named->words = WordsOfHosts(decision, request->hosts);
	named->excluded = WordsOfHosts(decision, list_concat_copy(request->exclude_hosts, request->avoided));

	const uint64 *target =
	    request->target ? WordsOfHosts(decision, list_make1(unconstify(char *, request->target))) : NULL;

	for (int block = 0; block < FleetBlocks(decision->fleet); block++)
		named->words[block] = (request->only_named_hosts ? named->words[block] : PG_UINT64_MAX) &
		                      (target ? target[block] : PG_UINT64_MAX) &
		                      (request->within ? request->within[block] : PG_UINT64_MAX) &
		                      ~named->excluded[block];
	return named;
}

bool
NamedHostsAdmit(Decision *decision, void *state, int slot, Verdict *verdict)
{
	const NamedHosts *named = state;

	if (BitIsSet(named->words, slot))
		return true;
	if (NameEquals(decision->request->leaving, decision->fleet->hosts[slot].name))
		return Reject(verdict, "is the host that it would leave");
	return Reject(verdict,
	              BitIsSet(named->excluded, slot) ? "is excluded by name" : "is not among the named hosts");
}

void *
TagsPrepare(Decision *decision)
{
	return decision->selection ? (void *) &decision->selection->admitted.words : NULL;
}

bool
TagsReadUse(Decision *decision, void *state)
{
	return decision->selection->admitted.derived.follows_usage;
}

/* The first tag with that strategy that the host holds, or that it lacks if "held" is false. */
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

bool
TagsAdmit(Decision *decision, void *state, int slot, Verdict *verdict)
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

void *
ConditionPrepare(Decision *decision)
{
	if (!decision->request->condition)
		return NULL;

	Outcomes *outcomes = OutcomesGet(decision->fleet, decision->request);

	DecisionFollow(decision, &outcomes->possible.derived);
	return outcomes;
}

bool
ConditionReadsUse(Decision *decision, void *state)
{
	return ((Outcomes *) state)->rule->reads_usage;
}

void
ConditionNarrowFleet(Decision *decision, void *state, uint64 *hosts)
{
	Intersect(hosts, ((Outcomes *) state)->possible.words, FleetBlocks(decision->fleet));
}

uint64
ConditionSiftBlock(Decision *decision, void *state, int block, uint64 hosts)
{
	return OutcomesSift(state, decision->fleet, block, hosts);
}

uint64
ConditionNarrowBlock(Decision *decision, void *state, int block, uint64 hosts)
{
	return OutcomesSettle(state, decision->fleet, block, hosts);
}

bool
ConditionAdmits(Decision *decision, void *state, int slot, Verdict *verdict)
{
	return OutcomesSettle(state, decision->fleet, BlockOf(slot), BitOf(slot)) ||
	       Reject(verdict, "does not satisfy %.200s", decision->request->condition);
}

typedef struct SameAttribute
{
	const uint64 *words;
	const char *name;
	const char *wanted;
} SameAttribute;

/* Finds the hosts that agree with the request on the attribute. NULL if the request does not have it. */
static void *
SameAttributePrepare(Decision *decision, const char *name)
{
	const char *wanted = RequestAttribute(decision->request, name);

	if (!wanted)
		return NULL;

	SameAttribute *same = palloc(sizeof(SameAttribute));

	*same = (SameAttribute){AttributeAgreesBitmap(decision->fleet, name, wanted)->words, name, wanted};
	return same;
}

void *
HypervisorPrepare(Decision *decision)
{
	return SameAttributePrepare(decision, "hypervisor");
}

void *
ResourceTypePrepare(Decision *decision)
{
	return SameAttributePrepare(decision, "resource_type");
}

bool
SameAttributeAdmits(Decision *decision, void *state, int slot, Verdict *verdict)
{
	const SameAttribute *same = state;
	JsonbValue actual;

	if (BitIsSet(same->words, slot) || !HostAttribute(decision->fleet, slot, same->name, &actual))
		return true;
	return Reject(verdict, "needs %s \"%s\", has \"%s\"", same->name, same->wanted, JsonToText(&actual));
}
