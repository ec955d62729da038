/*
 * supply.c
 *	  The shortcuts over blocks of hosts for requests with parts or pools.
 *
 * They look at each piece by itself. A host is out if no allowed source could hold some piece. It is in if
 * every piece has an allowed source that could hold all that the instance needs of that resource. Only the
 * search for an assignment can tell about the rest.
 */
#include "postgres.h"

#include "engine/rules/assignment.h"
#include "engine/rules/source_columns.h"
#include "engine/rules/supply.h"
#include "miscadmin.h"

/* What the columns of one pooled resource and its topology take. */
#define POOLED_BYTES_PER_HOST 48

/* The columns for one piece. */
typedef struct Supply
{
	const Piece *piece;
	const DeviceColumn *devices; /* NULL if no host has devices for it */
	List *pool_room;             /* Bitmap */

	/* The same piece if it required its one preferred tag, with the pools that could hold its whole need. */
	struct Supply *preferred;
	List *preferred_ample;
} Supply;

static Supply
SupplyOf(Decision *decision, const Piece *piece)
{
	const Need *need = piece->need;
	Supply supply = {piece};

	if (need->column->reach)
	{
		DeviceColumn *devices = DeviceColumnGet(decision->fleet, need->column->key, piece->part);

		DecisionFollow(decision, &devices->derived);
		supply.devices = devices;
	}
	if (need->pools)
		supply.pool_room = PoolRoomBitmaps(decision->fleet, need->pools, piece->part, piece->amount);
	foreach_ptr (Derived, bitmap, supply.pool_room)
		DecisionFollow(decision, bitmap);
	return supply;
}

static void
AddPreferred(Decision *decision, Supply *supply)
{
	Piece *piece = memcpy(palloc(sizeof(Piece)), supply->piece, sizeof(Piece));
	Part *part = memcpy(palloc(sizeof(Part)), piece->part, sizeof(Part));
	const Need *need = piece->need;

	part->tags[STRATEGY_REQUIRE] =
	    list_concat_copy(part->tags[STRATEGY_REQUIRE], part->tags[STRATEGY_PREFER]);
	piece->part = part;
	supply->preferred = palloc(sizeof(Supply));
	*supply->preferred = SupplyOf(decision, piece);
	if (need->pools)
		supply->preferred_ample = PoolRoomBitmaps(decision->fleet, need->pools, part, need->amount);
	foreach_ptr (Derived, bitmap, supply->preferred_ample)
		DecisionFollow(decision, bitmap);
}

void
SuppliesPrepare(Decision *decision)
{
	Fleet *fleet = decision->fleet;
	const Demand *end = decision->demands + decision->demand_count;

	if (DecisionIsSimple(decision) || fleet->plain)
		return;
	DerivedAllow(fleet, (Size) POOLED_BYTES_PER_HOST * (end[-1].count + end[-1].pooled_count));
	for (const Demand *demand = decision->demands; demand < end; demand++)
		for (int i = demand->count; i < demand->count + demand->pooled_count; i++)
		{
			Need *need = &demand->needs[i];

			need->reached = PoolReachBitmaps(fleet, need->pools);
			need->topologies = PoolBitmapTopologies(need->reached);
			need->plain = PlainCapacityBitmap(fleet, need->column->key);
		}

	/* With overrides the pieces differ from host to host, and what an instance keeps needs no room. */
	if (decision->demand_count > 1 || decision->request->kept)
		return;
	decision->supplies = palloc(sizeof(Supply) * decision->demands->piece_count);
	for (int i = 0; i < decision->demands->piece_count; i++)
	{
		const Piece *piece = &decision->demands->pieces[i];

		decision->supplies[i] = SupplyOf(decision, piece);
		if (list_length(piece->part->tags[STRATEGY_PREFER]) == 1)
			AddPreferred(decision, &decision->supplies[i]);
	}
}

/* The hosts that have no source for the piece, and need none. */
static uint64
HostsServingPlainly(const Supply *supply, int block)
{
	if (PartNeedsSource(supply->piece->part))
		return 0;
	return ~(HostsInAny(supply->piece->need->reached, block) |
	         (supply->devices ? supply->devices->supplied[block] : 0));
}

static uint64
HostsThatMayServe(const Supply *supply, int block)
{
	uint64 hosts = HostsInAny(supply->pool_room, block) | HostsServingPlainly(supply, block);

	if (supply->devices)
		hosts |= HostsWithRoom(supply->devices->reach + (Size) block * BLOCK_HOSTS,
		                       (double) supply->piece->amount);
	return hosts;
}

/* The end of the cluster that begins with that supply. */
static const Supply *
ClusterEnd(const Decision *decision, const Supply *first)
{
	const Supply *last = decision->supplies + decision->demands->piece_count;
	const Supply *end = first;

	while (end < last && end->piece->cluster == first->piece->cluster)
		end++;
	return end;
}

/* The hosts on which the cluster is for the predicate "pools" to judge, or else for "devices". */
static uint64
HostsJudged(const Supply *first, const Supply *end, bool of_pools, int block)
{
	uint64 reached = 0;

	for (const Supply *supply = first; supply < end; supply++)
		reached |= HostsInAny(supply->piece->need->reached, block);
	return of_pools ? reached : ~reached;
}

static uint64
NarrowBlock(const Decision *decision, bool of_pools, int block, uint64 hosts)
{
	const Supply *last = decision->supplies + decision->demands->piece_count;

	for (const Supply *first = decision->supplies, *end; hosts && first < last; first = end)
	{
		end = ClusterEnd(decision, first);

		uint64 judged = hosts & HostsJudged(first, end, of_pools, block);

		for (const Supply *supply = first; judged && supply < end; supply++)
			hosts &= ~judged | HostsThatMayServe(supply, block);
	}
	return hosts;
}

uint64
PartsNarrowBlock(Decision *decision, int block, uint64 hosts)
{
	return decision->supplies ? NarrowBlock(decision, false, block, hosts) : hosts;
}

uint64
PoolsNarrowBlock(Decision *decision, void *state, int block, uint64 hosts)
{
	return decision->supplies ? NarrowBlock(decision, true, block, hosts) : hosts;
}

/* "ample" are the bitmaps of the pools that could hold the piece's whole need. */
static uint64
HostsThatSurelyServe(const Supply *supply, const List *ample, int block)
{
	const Part *part = supply->piece->part;
	double need = (double) supply->piece->need->amount;
	uint64 hosts = HostsServingPlainly(supply, block);

	if (part->condition || part->names || part->align || part->distinct)
		return hosts;
	hosts |= HostsInAny(ample, block);
	if (supply->devices && supply->piece->need->amount < MOST_EXACT_AMOUNT)
		hosts |= HostsWithRoom(supply->devices->on_one + (Size) block * BLOCK_HOSTS, need);
	return hosts;
}

uint64
PartsAddPreferences(const Decision *decision, int block, uint64 hosts, int32 *preferences)
{
	uint64 doubtful = 0;

	/* Beside a reservation, a host has less room than its columns say. */
	if (!decision->supplies || decision->held_off)
		return hosts;
	for (int i = 0; i < decision->demands->piece_count; i++)
	{
		const Supply *supply = &decision->supplies[i];
		const Part *part = supply->piece->part;

		if (part->tags[STRATEGY_AVOID] || list_length(part->tags[STRATEGY_PREFER]) > 1)
			return hosts;
		if (!supply->preferred)
			continue;

		uint64 sure = HostsThatSurelyServe(supply->preferred, supply->preferred_ample, block);

		doubtful |= HostsThatMayServe(supply->preferred, block) & ~sure;
		foreach_bit (bit, hosts & sure)
			preferences[bit] += part->count;
	}
	return hosts & doubtful;
}

/* Clears the hosts that the cluster rules out, and marks those about which its columns leave a doubt. */
static void
SortOutCluster(Decision *decision, const Supply *first, const Supply *end, bool of_pools, uint64 *hosts,
               uint64 *doubtful, const char **resource)
{
	int blocks = FleetBlocks(decision->fleet);
	bool has_one_resource = true;

	for (const Supply *supply = first; supply < end; supply++)
		has_one_resource &= supply->piece->need == first->piece->need;
	for (const Supply *supply = first; supply < end; supply++)
	{
		const Need *need = supply->piece->need;
		const List *ample =
		    need->pools ? PoolRoomBitmaps(decision->fleet, need->pools, supply->piece->part, need->amount)
		                : NIL;

		CHECK_FOR_INTERRUPTS();
		for (int block = 0; block < blocks; block++)
		{
			uint64 judged = hosts[block] & HostsJudged(first, end, of_pools, block);
			uint64 open = judged ? judged & ~HostsThatSurelyServe(supply, ample, block) : 0;

			/* The blame for a host that is in doubt may lie with an earlier cluster. */
			uint64 refused =
			    open && has_one_resource ? open & ~doubtful[block] & ~HostsThatMayServe(supply, block) : 0;

			if (refused)
				NoteShortResource(resource, PieceResource(supply->piece));
			hosts[block] &= ~refused;
			doubtful[block] |= open & ~refused;
		}
	}
}

static bool
KeepAdmitted(Decision *decision, bool of_pools, uint64 *hosts, const char **resource)
{
	const Supply *last = decision->supplies + decision->demands->piece_count;
	int blocks = FleetBlocks(decision->fleet);
	uint64 *doubtful = palloc0(sizeof(uint64) * blocks);

	for (const Supply *first = decision->supplies; first < last; first = ClusterEnd(decision, first))
		SortOutCluster(decision, first, ClusterEnd(decision, first), of_pools, hosts, doubtful, resource);
	for (int block = 0; block < blocks; block++)
		foreach_bit (bit, doubtful[block])
		{
			Verdict verdict = {.fits = UNBOUNDED};

			CHECK_FOR_INTERRUPTS();
			if ((of_pools ? PoolsAdmit : DevicesAdmit)(decision, decision, block * BLOCK_HOSTS + bit,
			                                           &verdict))
				continue;
			hosts[block] &= ~BitOf(bit);
			NoteShortResource(resource, verdict.resource);
		}
	pfree(doubtful);
	return true;
}

bool
PartsKeepAdmitted(Decision *decision, uint64 *hosts, const char **resource)
{
	return decision->supplies && KeepAdmitted(decision, false, hosts, resource);
}

bool
PoolsKeepAdmitted(Decision *decision, void *state, uint64 *hosts, const char **resource)
{
	return decision->supplies && KeepAdmitted(decision, true, hosts, resource);
}
