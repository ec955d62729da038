/*
 * search_setup.c
 *	  What the search works on: classes of asks, their ties and tiers, and the hosts in order.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/equivalence.h"
#include "engine/parts.h"
#include "engine/rules/groups.h"
#include "miscadmin.h"
#include "planner/headroom.h"
#include "planner/search.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

/* Of classes times hosts. The survey of a larger problem would cost more than the search is worth. */
#define MOST_SURVEYED (1024 * 1024)

/* Enough for a few passes over the instances and hosts, and some backtracking. */
#define BASE_STEPS 20000
#define STEPS_PER_ITEM 4

/* The hosts that the shortcuts of the monotone predicates let through. */
static void
FindUsableHosts(const Search *search, AskClass *class)
{
	const Problem *problem = search->problem;
	Size size = sizeof(uint64) * FleetBlocks(problem->fleet);

	class->usable = memcpy(palloc(size), problem->allowed ? problem->allowed : problem->fleet->present, size);
	DecisionNarrow(class->decision, ON_MONOTONE, class->usable);
	for (int block = 0; block < FleetBlocks(problem->fleet); block++)
		class->usable[block] = DecisionNarrowBlock(class->decision, ON_MONOTONE, block, class->usable[block]);
	class->usable_count = (int) pg_popcount((const char *) class->usable, (int) size);
}

static AskClass *
ClassCreate(Search *search, const Ask *model)
{
	AskClass *class = palloc0(sizeof(AskClass));

	class->model = model;
	class->decision = ProblemDecide(search->problem, model, false);
	class->least_need = RequestLeastNeed(model->request);
	class->number = list_length(search->classes);
	foreach_ptr (Census, census, class->decision->strict_groups)
		class->is_balanced |= census->group->policy == GROUP_BALANCED;
	FindUsableHosts(search, class);

	/* A plugin's first bound on a host must be read before other classes have instances there on trial. */
	if (class->decision->predicate_count > class->decision->builtin_count)
		pfree(DecisionAdmittedHosts(class->decision));
	search->classes = lappend(search->classes, class);
	return class;
}

static void
FindClasses(Search *search)
{
	Problem *problem = search->problem;
	ByteMap *by_key = ByteMapCreate(CurrentMemoryContext);
	StringInfoData key;

	initStringInfo(&key);
	for (Ask *ask = problem->asks; ask < problem->asks + problem->count; ask++)
	{
		CHECK_FOR_INTERRUPTS();
		resetStringInfo(&key);
		EquivalenceKey(&key, problem->fleet, ask->request);
		KeyAddBytes(&key, (int32[]){ask->priority, ask->is_escort}, 2 * sizeof(int32));
		KeyAddBytes(&key, ask->credit, ask->credit && ask->budgets ? (int) VARSIZE(ask->credit) : 0);
		foreach_ptr (Budget, budget, ask->budgets)
			KeyAddText(&key, budget->allowance->key);

		ByteMapEntry *entry = ByteMapEnter(by_key, key.data, key.len);
		AskClass *class = entry->value ? entry->value : ClassCreate(search, ask);

		entry->value = class;
		class->asks = lappend(class->asks, ask);
		class->least += ask->least;
		class->most += ask->most;
		search->instances += ask->most;
	}
}

/* Higher priorities first, and then the classes that have the least choice. Escorts come last. */
static int
CompareClasses(const ListCell *left, const ListCell *right)
{
	const AskClass *a = lfirst(left);
	const AskClass *b = lfirst(right);

	if (a->model->is_escort != b->model->is_escort)
		return a->model->is_escort ? 1 : -1;
	if (a->model->priority != b->model->priority)
		return a->model->priority > b->model->priority ? -1 : 1;
	return a->usable_count != b->usable_count ? a->usable_count - b->usable_count : a->number - b->number;
}

static void
FindTiers(Search *search)
{
	int number = 0;

	search->tiers = palloc0(sizeof(Tier) * list_length(search->classes));
	foreach_ptr (AskClass, class, search->classes)
	{
		class->number = number++;
		class->tier = NO_TIER;
		if (class->model->is_escort)
			continue;
		if (search->tier_count == 0 ||
		    search->tiers[search->tier_count - 1].priority != class->model->priority)
			search->tiers[search->tier_count++].priority = class->model->priority;
		class->tier = search->tier_count - 1;
		search->tiers[class->tier].most += class->most;
	}
}

/* NULL where the group's members have settled its domain, and the predicate is enough. */
static Tie *
TieOf(Search *search, const Census *census)
{
	int home = NO_DOMAIN;

	foreach_ptr (Tie, tie, search->ties)
		if (strcmp(tie->group, census->group->name) == 0)
			return tie;
	foreach_ptr (Convoy, convoy, search->problem->convoys)
		if (strcmp(convoy->group->name, census->group->name) == 0)
			home = DomainOf(census->topology, convoy->home);
	if (home == NO_DOMAIN && census->total > 0)
		return NULL;

	Tie *tie = palloc(sizeof(Tie));

	*tie = (Tie){.group = census->group->name, .topology = census->topology, .home = home};
	search->ties = lappend(search->ties, tie);
	return tie;
}

static void
FindTies(Search *search)
{
	foreach_ptr (AskClass, class, search->classes)
		foreach_ptr (Census, census, class->decision->strict_groups)
		{
			Tie *tie = census->group->policy == GROUP_TOGETHER ? TieOf(search, census) : NULL;

			if (!tie)
				continue;
			tie->members += class->most;
			class->ties = lappend(class->ties, tie);
			class->decision->tied_groups =
			    lappend(class->decision->tied_groups, unconstify(char *, tie->group));
		}
}

static void
FindSupplies(Search *search)
{
	ByteMap *by_name = ByteMapCreate(CurrentMemoryContext);

	foreach_ptr (AskClass, class, search->classes)
		for (int i = 0; i < class->least_need->count; i++)
		{
			ByteMapEntry *entry = NameMapEnter(by_name, ResourceName(class->least_need, i));
			const ResourcePools *pools = PoolsOfResource(search->problem->fleet, entry->key.data);

			/* The hosts' own free amounts say nothing of a pool's. */
			if (pools)
			{
				search->pooled = list_append_unique_ptr(search->pooled, unconstify(ResourcePools *, pools));
				continue;
			}

			/* Any of the resources give a valid bound, so a problem with very many goes by the first. */
			if (!entry->value && list_length(search->supplies) < SEARCH_MAX_SUPPLIES)
			{
				Supply *supply = entry->value = palloc0(sizeof(Supply));

				supply->key = FleetKey(search->problem->fleet, KEY_RESOURCE, entry->key.data);
				supply->needs = palloc0(sizeof(Amount) * list_length(search->classes));
				search->supplies = lappend(search->supplies, supply);
			}
			if (entry->value)
				((Supply *) entry->value)->needs[class->number] = ResourceAmount(class->least_need, i);
		}
}

/* Two devices are interchangeable only if no class can tell them apart. */
static void
FindDeviceDetail(Search *search)
{
	DeviceDetail detail = DETAIL_NONE;

	foreach_ptr (AskClass, class, search->classes)
		foreach_ptr (Part, part, class->model->request->parts)
			detail = Max(detail, part->names || part->condition ? DETAIL_NAME : DETAIL_TRAITS);
	foreach_ptr (AskClass, class, search->classes)
		class->decision->device_detail = detail;
}

Search *
SearchBegin(Problem *problem)
{
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg search", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Search *search = palloc0(sizeof(Search));

	search->problem = problem;
	search->context = context;
	search->scratch = AllocSetContextCreate(context, "schedpg search step", ALLOCSET_DEFAULT_SIZES);
	FindClasses(search);
	list_sort(search->classes, CompareClasses);
	FindTiers(search);
	FindTies(search);
	FindSupplies(search);
	FindDeviceDetail(search);
	MemoryContextSwitchTo(caller);
	return search;
}

void
SearchEnd(Search *search)
{
	MemoryContextDelete(search->context);
}

/* What decides a host's position: its domain, its cost to a quota, and its rank. */
typedef struct Position
{
	int slot;
	int domain_rank; /* of the domain's first host */
	double cost;
	int rank;
} Position;

static int
ComparePositions(const void *left, const void *right)
{
	const Position *a = left;
	const Position *b = right;

	if (a->domain_rank != b->domain_rank)
		return a->domain_rank - b->domain_rank;
	if (a->cost != b->cost)
		return a->cost < b->cost ? -1 : 1;
	return a->rank - b->rank;
}

/* The greatest share of what the class's quota has left that an instance would take on the host. */
static double
CostOn(const AskClass *class, int slot)
{
	const Resources *resources = DecisionDemand(class->decision, slot)->resources;
	double cost = 0;

	for (int i = 0; class->model->budgets && i < resources->count; i++)
	{
		Amount headroom = BudgetsHeadroom(class->model->budgets, ResourceName(resources, i));

		if (headroom < AMOUNT_MAX)
			cost = Max(cost, (double) ResourceAmount(resources, i) / (double) Max(headroom, 1));
	}
	return cost;
}

/* All the slots, some of them twice: first as the caller or the first class would take them, then by name. */
static List *
RankSlots(Search *search)
{
	Problem *problem = search->problem;
	List *slots = NIL;
	int count = 0;

	for (int i = 0; i < problem->order.length; i++)
		slots = lappend_int(slots, problem->order.slots[(problem->order.first + i) % problem->order.length]);

	const Ask *first = ((AskClass *) linitial(search->classes))->model;
	const Candidate *ranked = slots ? NULL : RankingTop(ProblemDecide(problem, first, true), 0, &count);

	for (int i = 0; i < count; i++)
		slots = lappend_int(slots, ranked[i].slot);
	for (int rank = 0; rank < problem->fleet->count; rank++)
		slots = lappend_int(slots, problem->fleet->by_name[rank]);
	return slots;
}

/* Lists the hosts of the bitmap, which it clears. Those of one domain of the first tie come together. */
static void
OrderHosts(Search *search, uint64 *hosts, int count)
{
	const Topology *topology = search->ties ? ((Tie *) linitial(search->ties))->topology : NULL;
	int *domain_ranks = topology ? palloc0(sizeof(int) * topology->count) : NULL;
	Position *positions = palloc(sizeof(Position) * count);

	foreach_int (slot, RankSlots(search))
	{
		int domain = topology ? DomainOf(topology, slot) : NO_DOMAIN;

		if (!BitIsSet(hosts, slot))
			continue;
		BitAssign(hosts, slot, false);
		if (domain != NO_DOMAIN && domain_ranks[domain] == 0)
			domain_ranks[domain] = search->host_count + 1;
		positions[search->host_count] =
		    (Position){slot, domain == NO_DOMAIN ? 0 : domain_ranks[domain],
		               CostOn(linitial(search->classes), slot), search->host_count};
		search->host_count++;
	}
	Assert(search->host_count == count);
	qsort(positions, count, sizeof(Position), ComparePositions);
	search->slots = palloc(sizeof(int32) * count);
	for (int i = 0; i < count; i++)
		search->slots[i] = positions[i].slot;
}

static int32
RoomOn(const AskClass *class, int slot)
{
	int64 room = BitIsSet(class->usable, slot) ? HeadroomOn(class->decision, slot) : 0;

	return (int32) Min(room, class->most);
}

/* Fills in the room and the free amounts at each position, and the end of each domain. */
static void
MeasureHosts(Search *search)
{
	int count = search->host_count;

	foreach_ptr (AskClass, class, search->classes)
	{
		CHECK_FOR_INTERRUPTS();
		DecisionSync(class->decision);
		class->room = palloc(sizeof(int32) * count);
		class->room_from = palloc0(sizeof(int64) * (count + 1));
		for (int i = count - 1; i >= 0; i--)
		{
			class->room[i] = RoomOn(class, search->slots[i]);
			class->room_from[i] = class->room_from[i + 1] + class->room[i];
		}
	}
	foreach_ptr (Supply, supply, search->supplies)
	{
		supply->free_from = palloc0(sizeof(Amount) * (count + 1));
		for (int i = count - 1; i >= 0; i--)
			supply->free_from[i] =
			    supply->free_from[i + 1] + HostFreeOf(search->problem->fleet, search->slots[i], supply->key);
	}
	foreach_ptr (Tie, tie, search->ties)
	{
		tie->viable = palloc(sizeof(bool) * (tie->topology->count + 1));
		tie->last_host = palloc0(sizeof(int) * (tie->topology->count + 1));
		for (int i = 0; i < count; i++)
			if (DomainOf(tie->topology, search->slots[i]) != NO_DOMAIN)
				tie->last_host[DomainOf(tie->topology, search->slots[i])] = i;
	}
}

bool
SearchSurvey(Search *search)
{
	MemoryContext caller = MemoryContextSwitchTo(search->context);
	uint64 *hosts = SearchUsableHosts(search);
	int64 count =
	    (int64) pg_popcount((const char *) hosts, (int) sizeof(uint64) * FleetBlocks(search->problem->fleet));
	bool is_small = count * list_length(search->classes) <= MOST_SURVEYED;
	int usable = 0;

	if (is_small && count > 0)
		OrderHosts(search, hosts, (int) count);
	if (is_small)
		MeasureHosts(search);
	for (int i = 0; i < search->host_count && usable <= EXHAUSTIVE_HOSTS; i++)
		foreach_ptr (AskClass, class, search->classes)
			if (class->room[i] > 0)
			{
				usable++;
				break;
			}
	search->steps_left = search->instances <= EXHAUSTIVE_INSTANCES && usable <= EXHAUSTIVE_HOSTS
	                         ? PG_INT64_MAX
	                         : BASE_STEPS + STEPS_PER_ITEM * (search->instances + count);
	MemoryContextSwitchTo(caller);
	return is_small;
}

uint64 *
SearchUsableHosts(const Search *search)
{
	int blocks = FleetBlocks(search->problem->fleet);
	uint64 *hosts = palloc0(sizeof(uint64) * blocks);

	foreach_ptr (AskClass, class, search->classes)
		for (int block = 0; block < blocks; block++)
			hosts[block] |= class->usable[block];
	return hosts;
}
