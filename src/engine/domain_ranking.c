/*
 * domain_ranking.c
 *	  The best host for one instance after another, where placement groups tie the hosts to each other.
 *
 * A new member changes what its groups say of every host, so a Ranking has to start again after each. But
 * they say the same of all the hosts of a cell, which are those that share a domain in every group. So each
 * cell keeps its hosts in order of the other priorities, and the groups are asked once for the cell.
 *
 * The cells are in a heap. Most new members only make other cells worse, so a cell's place there is a bound,
 * and is checked when it comes to the top.
 */
#include "postgres.h"

#include "engine/domain_ranking.h"
#include "engine/rules/groups.h"
#include "lib/binaryheap.h"
#include "miscadmin.h"

#define ABSENT PG_INT32_MIN

/* Scoring every host costs about as much as starting a Ranking again, once for this many blocks. */
#define BLOCKS_PER_INSTANCE 4

typedef struct Merit
{
	int32 preference; /* or ABSENT */
	double score;
} Merit;

typedef struct Cell
{
	const int32 *slots; /* by name */
	int leaves;         /* a power of two, and at least as many */
	Merit *tree;        /* from 1: the better of each two, down to the hosts. It leaves soft groups out. */

	/* Its best host, when it was last asked. */
	int host; /* a place in "slots" */
	int32 rank;
	Merit merit;
} Cell;

struct DomainRanking
{
	Decision *decision;
	int own_priorities;         /* the first so many ask only about the host itself */
	const ActivePriority *soft; /* the last one, or NULL without soft groups */
	List *censuses;
	uint64 openings; /* their sum, when all the cells were last asked */
	int cell_count;
	Cell *cells;
	binaryheap *heap;
};

static const Merit absent = {ABSENT};

static inline int
CompareMerits(Merit a, Merit b)
{
	if (a.preference != b.preference)
		return a.preference > b.preference ? 1 : -1;
	return (a.score > b.score) - (a.score < b.score);
}

static int
CompareCells(Datum left, Datum right, void *arg)
{
	const Cell *a = (const Cell *) DatumGetPointer(left);
	const Cell *b = (const Cell *) DatumGetPointer(right);
	int order = CompareMerits(a->merit, b->merit);

	return order != 0 ? order : b->rank - a->rank;
}

static Merit
OwnMerit(const DomainRanking *ranking, int slot)
{
	Decision *decision = ranking->decision;
	Merit merit = {DecisionPreference(decision, slot), 0};

	for (const ActivePriority *active = decision->priorities;
	     active < decision->priorities + ranking->own_priorities; active++)
		merit.score += active->weight * active->priority->score(decision, active->state, slot);
	return merit;
}

static inline void
PlayNode(Merit *tree, Size node)
{
	tree[node] = tree[2 * node + (CompareMerits(tree[2 * node], tree[2 * node + 1]) < 0)];
}

static void
SetBestHost(Cell *cell, Merit merit)
{
	Size node = cell->leaves + cell->host;

	cell->tree[node] = merit;
	while ((node /= 2) > 0)
		PlayNode(cell->tree, node);
}

/*
 * Finds the cell's best host as its groups stand now. Adding their score may round unlike scores to the same
 * total, so the name decides among all that reach the total.
 */
static void
AskCell(const DomainRanking *ranking, Cell *cell)
{
	Decision *decision = ranking->decision;
	const ActivePriority *soft = ranking->soft;
	Size node = 1;

	cell->merit = cell->tree[1];
	if (cell->merit.preference == ABSENT || !GroupsAdmitDomains(decision, cell->slots[0]))
	{
		cell->merit = absent;
		return;
	}

	double added = soft ? soft->weight * GroupsScore(decision, soft->state, cell->slots[0]) : 0;

	cell->merit.score += added;
	while (node < (Size) cell->leaves)
	{
		Merit left = cell->tree[2 * node];

		left.score += added;
		node = 2 * node + (CompareMerits(left, cell->merit) < 0);
	}
	cell->host = (int) node - cell->leaves;
	cell->rank = decision->fleet->ranks[cell->slots[cell->host]];
}

static void
AskAllCells(DomainRanking *ranking)
{
	binaryheap_reset(ranking->heap);
	for (Cell *cell = ranking->cells; cell < ranking->cells + ranking->cell_count; cell++)
	{
		AskCell(ranking, cell);
		binaryheap_add_unordered(ranking->heap, PointerGetDatum(cell));
	}
	binaryheap_build(ranking->heap);
	ranking->openings = GroupsOpenings(ranking->decision, ranking->censuses);
}

/* The hosts that no shortcut rules out whatever the groups say, by name. */
static int32 *
ListHosts(Decision *decision, const uint64 *allowed, int *count)
{
	const Fleet *fleet = decision->fleet;
	Size size = sizeof(uint64) * FleetBlocks(fleet);
	uint64 *hosts = memcpy(palloc(size), allowed ? allowed : fleet->present, size);
	int32 *slots = palloc(sizeof(int32) * fleet->count);

	DecisionNarrow(decision, ON_ANYTHING & ~ON_PEERS, hosts);
	for (int block = 0; block < FleetBlocks(fleet); block++)
		hosts[block] = DecisionNarrowBlock(decision, ON_ANYTHING & ~ON_PEERS, block, hosts[block]);
	*count = 0;
	for (int rank = 0; rank < fleet->count; rank++)
		if (BitIsSet(hosts, fleet->by_name[rank]))
			slots[(*count)++] = fleet->by_name[rank];
	pfree(hosts);
	return slots;
}

/* A counting sort, which keeps the order within each domain. Hosts without one come first. */
static int32 *
SortByDomain(int32 *slots, int count, const Topology *topology)
{
	int32 *starts = palloc0(sizeof(int32) * (topology->count + 2));
	int32 *sorted = palloc(sizeof(int32) * count);

	for (int i = 0; i < count; i++)
		starts[DomainOf(topology, slots[i]) - NO_DOMAIN + 1]++;
	for (int i = 0; i < topology->count; i++)
		starts[i + 1] += starts[i];
	for (int i = 0; i < count; i++)
		sorted[starts[DomainOf(topology, slots[i]) - NO_DOMAIN]++] = slots[i];
	pfree(starts);
	pfree(slots);
	return sorted;
}

static bool
ShareCell(const List *censuses, int a, int b)
{
	foreach_ptr (Census, census, censuses)
		if (DomainOf(census->topology, a) != DomainOf(census->topology, b))
			return false;
	return true;
}

static void
AddCell(DomainRanking *ranking, const int32 *slots, int count)
{
	int leaves = (int) pg_nextpower2_32(count);
	Merit *tree = palloc(sizeof(Merit) * 2 * leaves);

	for (int i = 0; i < leaves; i++)
	{
		CHECK_FOR_INTERRUPTS();
		tree[leaves + i] = i < count ? OwnMerit(ranking, slots[i]) : absent;
	}
	for (int node = leaves - 1; node > 0; node--)
		PlayNode(tree, node);
	ranking->cells[ranking->cell_count++] = (Cell){.slots = slots, .leaves = leaves, .tree = tree};
}

DomainRanking *
DomainRankingBegin(Decision *decision, const uint64 *allowed, int32 instances)
{
	const ActivePriority *soft = NULL;

	if (!decision->affects_others || decision->pools_affect_rank || decision->fleet->plain ||
	    instances <= 1 + FleetBlocks(decision->fleet) / BLOCKS_PER_INSTANCE)
		return NULL;
	for (const ActivePriority *active = decision->priorities;
	     active < decision->priorities + decision->priority_count; active++)
		if (soft || active->priority->survey || active->priority->reads_peers)
			return NULL;
		else if (active->priority->score == GroupsScore)
			soft = active;

	DomainRanking *ranking = palloc(sizeof(DomainRanking));
	int count;
	int32 *slots = ListHosts(decision, allowed, &count);

	*ranking = (DomainRanking){.decision = decision,
	                           .own_priorities = decision->priority_count - (soft != NULL),
	                           .soft = soft,
	                           .censuses = list_concat(GroupsOverDomains(decision), soft ? soft->state : NIL),
	                           .cells = palloc(sizeof(Cell) * count)};
	foreach_ptr (Census, census, ranking->censuses)
		slots = SortByDomain(slots, count, census->topology);
	for (int first = 0, end = 1; end <= count; end++)
		if (end == count || !ShareCell(ranking->censuses, slots[first], slots[end]))
		{
			AddCell(ranking, slots + first, end - first);
			first = end;
		}
	ranking->heap = binaryheap_allocate(ranking->cell_count, CompareCells, NULL);
	AskAllCells(ranking);
	return ranking;
}

static inline Cell *
TopCell(const DomainRanking *ranking)
{
	return (Cell *) DatumGetPointer(binaryheap_first(ranking->heap));
}

int
DomainRankingBest(DomainRanking *ranking)
{
	while (ranking->cell_count > 0)
	{
		Cell *cell = TopCell(ranking);

		CHECK_FOR_INTERRUPTS();
		AskCell(ranking, cell);
		binaryheap_replace_first(ranking->heap, PointerGetDatum(cell));
		if (TopCell(ranking) != cell)
			continue;
		if (cell->merit.preference == ABSENT)
			break;

		int slot = cell->slots[cell->host];

		if (DecisionAdmits(ranking->decision, slot))
		{
			Assert(cell->merit.score == DecisionScore(ranking->decision, slot));
			return slot;
		}
		SetBestHost(cell, absent);
	}
	return NO_SLOT;
}

void
DomainRankingGoOn(DomainRanking *ranking, bool has_gained)
{
	Cell *cell = TopCell(ranking);

	DecisionSync(ranking->decision);
	SetBestHost(cell, has_gained ? OwnMerit(ranking, cell->slots[cell->host]) : absent);
	if (GroupsOpenings(ranking->decision, ranking->censuses) != ranking->openings)
		AskAllCells(ranking);
}
