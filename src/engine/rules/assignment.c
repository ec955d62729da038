/*
 * assignment.c
 *	  Which of a host's devices and pools serve each part of an instance.
 */
#include "postgres.h"

#include "base/names.h"
#include "common/hashfn.h"
#include "engine/kept.h"
#include "engine/rules/assignment.h"
#include "engine/rules/bulk.h"
#include "engine/rules/pins.h"
#include "engine/rules/reserved.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* Up to this many amounts of all instances, "fits" looks for a better way than the usual choice. */
#define MOST_AMOUNTS_COUNTED 32

/* Some of a demand's pieces, from the first up to the end. */
typedef struct Pieces
{
	const Piece *first;
	const Piece *end;
} Pieces;

/* Switches to an empty context for the work on one host. Returns the one before. */
static MemoryContext
EnterScratch(void)
{
	static MemoryContext scratch;

	if (!scratch)
		scratch = AllocSetContextCreate(TopMemoryContext, "schedpg assignment", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(scratch);
	return MemoryContextSwitchTo(scratch);
}

/* Steps to the demand's next cluster, starting from a zeroed struct. */
static bool
NextCluster(const Demand *demand, Pieces *pieces)
{
	if (!demand->pieces)
		return false;

	const Piece *last = demand->pieces + demand->piece_count;

	pieces->first = pieces->end = pieces->end ? pieces->end : demand->pieces;
	while (pieces->end < last && pieces->end->cluster == pieces->first->cluster)
		pieces->end++;
	return pieces->first < last;
}

#define IsPlain(stock) (!(stock)->has_devices && !(stock)->has_pools)

/*
 * Holds the pieces against the host. One that its plain capacity serves gets no lot. If "peak" is not NULL,
 * it stands in for the host's tally.
 */
static Cluster
ClusterLoad(Decision *decision, int slot, Pieces pieces, Tally *peak, bool with_disabled)
{
	Tally **tally = &decision->fleet->usage->tallies[slot];
	Tally *now = *tally;
	const Demand *demand = DecisionDemand(decision, slot);
	Stock **stocks = palloc0(sizeof(Stock *) * (demand->count + demand->pooled_count));
	Cluster cluster = {.lots = palloc(sizeof(Lot) * (pieces.end - pieces.first))};

	for (const Piece *piece = pieces.first; piece < pieces.end; piece++)
	{
		Stock **stock = &stocks[piece->need - demand->needs];

		if (!*stock)
		{
			*tally = peak ? peak : now;
			*stock = StockLoadPinned(decision, slot, piece->need, with_disabled, peak != NULL);
			*tally = now;
			cluster.sources += (*stock)->count;
		}

		Lot *lot = &cluster.lots[cluster.count];

		LotInit(lot, decision, slot, piece, *stock);
		LotPin(lot, decision->pins);
		if (IsPlain(*stock) && !lot->lost_pin &&
		    (!PartNeedsSource(piece->part) || PinsLeavePlain(decision->pins, piece)))
			continue;
		cluster.count++;
		cluster.amounts += piece->part->count;
	}
	return cluster;
}

/* No more instances than this could have the lot's copies, even with no other piece beside them. */
static int64
LotMostInstances(const Lot *lot)
{
	const Part *part = lot->piece->part;
	int64 high = LotRoom(lot, UNBOUNDED) / part->count;
	int64 low = part->distinct ? 0 : high;

	/* Distinct copies use a source once for each instance. */
	while (low < high)
	{
		int64 middle = high - (high - low) / 2;

		if (LotRoom(lot, middle) / part->count >= middle)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

static Amount
StockFree(const Stock *stock)
{
	Amount free = 0;

	for (int i = 0; i < stock->count; i++)
		free += stock->sources[i].free;
	return free;
}

/* A bound for the whole cluster. */
static int64
MostInstances(const Cluster *cluster)
{
	int64 most = UNBOUNDED;

	for (const Lot *lot = cluster->lots; lot < cluster->lots + cluster->count; lot++)
	{
		int64 alone = LotMostInstances(lot);
		Amount by_sum = cluster->count > 1 ? StockFree(lot->stock) / lot->piece->need->amount : alone;

		most = (int64) Min(most, Min(alone, by_sum));
	}
	return most;
}

/* The one way that the goal asks for, or NULL. */
static Way *
FindWay(Cluster *cluster, Goal goal)
{
	return cluster->amounts == 1 || MostInstances(cluster) > 0 ? ClusterSearch(cluster, goal, 1) : NULL;
}

/* Sets the pins of the first waiting instance that the host can serve, or else those of the first. */
static void
ChoosePins(Decision *decision, int slot)
{
	const List *choices = decision->request->kept ? KeptChoices(decision->fleet, decision->request) : NIL;

	foreach_ptr (Kept, kept, list_length(choices) > 1 ? choices : NIL)
	{
		bool fits = true;

		decision->pins = kept ? kept->shares : NIL;
		for (Pieces pieces = {0}; fits && NextCluster(DecisionDemand(decision, slot), &pieces);)
		{
			Cluster cluster = ClusterLoad(decision, slot, pieces, NULL, false);

			fits = FindWay(&cluster, GOAL_ANY) != NULL;
		}
		if (fits)
			return;
	}
	decision->pins = choices && linitial(choices) ? ((Kept *) linitial(choices))->shares : NIL;
}

/* Takes the picks out of their stocks so many times, or puts them back for a negative number. */
static void
TakeWay(const Way *way, int64 times)
{
	for (const Pick *pick = way->picks; pick < way->picks + way->count; pick++)
	{
		pick->source->free -= times * pick->amount;
		if (!pick->source->pool && pick->lot->stock->has_pools)
			pick->lot->stock->spare -= times * pick->amount;
	}
}

/* How often the way can be taken, which is at least once. */
static int64
TimesOf(const Way *way, int64 most)
{
	for (const Pick *pick = way->picks; pick < way->picks + way->count; pick++)
	{
		int64 of_source = 0;
		int64 of_devices = 0;

		for (const Pick *other = way->picks; other < way->picks + way->count; other++)
		{
			of_source += other->source == pick->source ? other->amount : 0;
			of_devices += other->lot->stock == pick->lot->stock && !other->source->pool ? other->amount : 0;
		}
		most = Min(most, pick->source->free / Max(of_source, 1));
		most = Min(most, pick->lot->stock->spare / Max(of_devices, 1));
	}
	return Max(most, 1);
}

/* How many instances fit if each takes the usual choice in turn. The stocks are left as they were. */
static int64
CountInTurn(Cluster *cluster, int64 most)
{
	List *taken = NIL;
	int64 fits = 0;
	Way *way;

	while (fits < most && (way = FindWay(cluster, GOAL_ANY)))
	{
		way->times = TimesOf(way, most - fits);
		TakeWay(way, way->times);
		taken = lappend(taken, way);
		fits += way->times;
	}
	foreach_ptr (Way, undone, taken)
		TakeWay(undone, -undone->times);
	return fits;
}

/* It is for one lot that shares its sources. */
static bool
BoundIsCount(const Cluster *cluster)
{
	return cluster->count == 0 || (cluster->count == 1 && LotIsLoose(cluster->lots));
}

/* How many instances the cluster has room for, up to a bound that none can pass. */
static int64
CountInstances(Cluster *cluster, int64 most)
{
	bool is_bulk = ClusterIsBulk(cluster);
	int64 searched = MOST_AMOUNTS_COUNTED / Max(cluster->amounts, 1);

	if (BoundIsCount(cluster) || (is_bulk && most <= searched && BulkHolds(cluster, (int) most)))
		return most;

	int64 fits = CountInTurn(cluster, most);

	while (fits < most && fits < searched &&
	       (is_bulk ? BulkHolds(cluster, (int) fits + 1)
	                : ClusterSearch(cluster, GOAL_ANY, (int) fits + 1) != NULL))
		fits++;
	return fits;
}

/* What the lots of one part, or of one stock, need together. */
static char *
DescribeNeeds(const Cluster *cluster, const Part *part, const Stock *stock)
{
	List *needs = NIL;

	for (const Lot *lot = cluster->lots; lot < cluster->lots + cluster->count; lot++)
	{
		const Piece *piece = lot->piece;
		const char *amount = AmountToText(PieceResource(piece), piece->amount);

		if (piece->part == part)
			needs = lappend(needs, psprintf("%s=%s", PieceResource(piece), amount));
		else if (lot->stock == stock)
			needs = lappend(needs, piece->part->count > 1 ? psprintf("%d x %s", piece->part->count, amount)
			                                              : pstrdup(amount));
	}
	return NamesJoin(needs, ", ");
}

/* The free amounts of the stock's first few sources. */
static char *
DescribeSources(const Lot *lot)
{
	const int most_shown = 8;
	const Stock *stock = lot->stock;
	List *shown = NIL;

	for (const Source *source = stock->sources; source < stock->sources + stock->count; source++)
		if (source->free > 0 && list_length(shown) <= most_shown)
			shown = lappend(shown, list_length(shown) == most_shown
			                           ? "more"
			                           : psprintf("%s in \"%s\"",
			                                      AmountToText(PieceResource(lot->piece), source->free),
			                                      source->key->name));
	return NamesJoin(shown, ", ");
}

/* Blames a piece that cannot be served even by itself, or else an aligned part, or else all together. */
static bool
RejectCluster(const Cluster *cluster, Verdict *verdict)
{
	const Lot *end = cluster->lots + cluster->count;
	const Lot *blamed = cluster->lots;

	for (const Lot *lot = cluster->lots; lot < end; lot++)
		if (LotMostInstances(lot) == 0)
		{
			verdict->resource = PieceResource(lot->piece);
			return Reject(verdict, "%s", LotDescribeShortage(lot));
		}
	for (const Lot *lot = cluster->lots; lot < end; lot++)
		if (StockFree(lot->stock) < lot->piece->need->amount)
			blamed = lot;
	verdict->resource = PieceResource(blamed->piece);

	const Part *part = blamed->piece->part;
	const char *doubt = cluster->gave_up ? "; the search for an assignment gave up" : "";

	if (part->align)
		return Reject(verdict, "part %d needs %s with one value of \"%s\"%s, has free %s%s", part->number,
		              DescribeNeeds(cluster, part, NULL), part->align,
		              end[-1].piece->part != part || part->count > 1 ? " beside the other parts" : "",
		              DescribeSources(blamed), doubt);
	return Reject(verdict, "needs %s in parts of %s, which do not fit together; has free %s%s",
	              verdict->resource, DescribeNeeds(cluster, NULL, blamed->stock), DescribeSources(blamed),
	              doubt);
}

static bool
ReachesPool(const Decision *decision, int slot, Pieces pieces)
{
	for (const Piece *piece = pieces.first; piece < pieces.end; piece++)
		if (piece->need->pools && (piece == pieces.first || piece[-1].need != piece->need) &&
		    (decision->pins || NeedPoolsInReach(decision->fleet, slot, piece->need) != NIL))
			return true;
	return false;
}

/* Judges the clusters for which a pool reaches the host, or else the others. */
static bool
ClustersAdmit(Decision *decision, int slot, bool of_pools, Verdict *verdict)
{
	const Demand *demand = DecisionDemand(decision, slot);
	MemoryContext caller = EnterScratch();
	bool admits = true;

	ChoosePins(decision, slot);
	for (Pieces pieces = {0}; admits && NextCluster(demand, &pieces);)
	{
		if (ReachesPool(decision, slot, pieces) != of_pools)
			continue;

		Cluster cluster = ClusterLoad(decision, slot, pieces, NULL, false);
		int64 most = MostInstances(&cluster);

		admits = most > 0 && (BoundIsCount(&cluster) || ClusterSearch(&cluster, GOAL_ANY, 1));
		most = Min(most, verdict->fits);

		/* Pins are those of one instance, and say nothing of how many others fit. */
		if (!admits)
			RejectCluster(&cluster, verdict);
		else if (!RequestChoosesKept(decision->request))
			verdict->fits = verdict->wants_fits ? CountInstances(&cluster, most) : most;
		decision->fleet->usage->give_ups += !admits && cluster.gave_up;
	}
	MemoryContextSwitchTo(caller);
	if (!admits && verdict->reason)
		verdict->reason = pstrdup(verdict->reason);
	return admits;
}

void *
DevicesPrepare(Decision *decision)
{
	for (int i = 0; i < decision->demand_count; i++)
		if (decision->demands[i].piece_count > 0)
			return decision;
	return NULL;
}

bool
DevicesAdmit(Decision *decision, void *state, int slot, Verdict *verdict)
{
	return DecisionIsSimple(decision) ? DevicesSuffice(decision, slot, verdict)
	                                  : ClustersAdmit(decision, slot, false, verdict);
}

void *
PoolsPrepare(Decision *decision)
{
	return decision->uses_pools ? decision : NULL;
}

bool
PoolsAdmit(Decision *decision, void *state, int slot, Verdict *verdict)
{
	return !decision->uses_pools || ClustersAdmit(decision, slot, true, verdict);
}

bool
PartsReadUse(Decision *decision, void *state)
{
	return decision->parts_read_use;
}

static List *
AddShare(List *shares, const Piece *piece, int copy, const Source *source, int64 amount)
{
	Share share = {.part = piece->part->number + copy, .resource = PieceResource(piece), .amount = amount};

	if (source)
		*(source->pool ? &share.pool : &share.device) = source->key->name;
	return lappend(shares, ShareCreate(share));
}

static List *
AddWay(List *shares, const Way *way)
{
	for (const Pick *pick = way->picks; pick < way->picks + way->count; pick++)
		shares = AddShare(shares, pick->lot->piece, pick->copy, pick->source, pick->amount);
	return shares;
}

/* Adds the pieces of parts that the host's plain capacity serves. */
static List *
AddPlainShares(List *shares, Pieces pieces, const Cluster *cluster)
{
	const Lot *lot = cluster->lots;

	for (const Piece *piece = pieces.first; piece < pieces.end; piece++)
	{
		bool has_lot = lot < cluster->lots + cluster->count && lot->piece == piece;

		if (piece->part->number > 0 && (!has_lot || IsPlain(lot->stock)))
			for (int copy = 0; copy < piece->part->count; copy++)
				shares = AddShare(shares, piece, copy, NULL, piece->amount);
		lot += has_lot;
	}
	return shares;
}

/* A priority that picks devices has its say where a resource is one amount, and one device holds it. */
static void
AskDeviceChooser(Decision *decision, int slot, const Way *way)
{
	const Lot *lot = way->picks->lot;
	const Need *need = lot->piece->need;

	if (lot->takes_whole || need->pools || ReservedAgainst(decision, slot))
		return;

	int chosen =
	    decision->choose_device(decision, slot, (int) (need - DecisionDemand(decision, slot)->needs));

	if (chosen >= 0 && lot->options[chosen].is_allowed && lot->options[chosen].merit == way->merit)
		way->picks->source = &lot->stock->sources[chosen];
}

/* Serves one copy from the allowed sources, past their capacity: the emptiest devices, or else a pool. */
static List *
Overbook(List *shares, const Lot *lot, int copy)
{
	const Stock *stock = lot->stock;
	Source *pool = NULL;
	DeviceSet set;

	set.count = 0;
	set.largest = set.free = 0;
	for (int i = 0; i < stock->count; i++)
	{
		Source *source = &stock->sources[i];

		if (!lot->options[i].is_allowed || lot->options[i].closed_by)
			continue;
		if (source->pool)
			pool = !pool || source->free > pool->free ? source : pool;
		else
		{
			set.items[set.count++] = (DeviceRoom){source->key, source->capacity, source->free};
			set.largest = Max(set.largest, source->capacity);
		}
	}
	if (set.count == 0 && pool)
	{
		pool->free = Max(pool->free - lot->piece->amount, 0);
		return AddShare(shares, lot->piece, copy, pool, lot->piece->amount);
	}

	List *takings = DeviceSetTake(&set, lot->piece->amount, NIL);
	int64 excess = lot->piece->amount;

	/* All of the amount lies on the devices that are named, even if they are too small for it. */
	foreach_ptr (DeviceShare, counted, takings)
		excess -= counted->amount;
	if (takings && excess > 0 && lot->piece->part->names)
		((DeviceShare *) llast(takings))->amount += excess;
	foreach_ptr (DeviceShare, taken, takings)
		for (Source *device = stock->sources; device < stock->sources + stock->device_count; device++)
			if (strcmp(device->key->name, taken->name) == 0)
			{
				device->free = Max(device->free - taken->amount, 0);
				shares = AddShare(shares, lot->piece, copy, device, taken->amount);
			}
	return shares;
}

/* Force is past every filter, so a part that allows none of the sources gets any. */
static void
AllowSomeSource(const Lot *lot)
{
	for (int i = 0; i < lot->stock->count; i++)
		if (lot->options[i].is_allowed)
			return;
	for (int i = 0; i < lot->stock->count; i++)
		lot->options[i].is_allowed = true;
}

/* Keeps later copies off the sources of the shares from "first" on, unless that leaves them none. */
static void
CloseSources(const Lot *lot, const List *shares, int first)
{
	bool has_open = false;

	for (int i = 0; i < lot->stock->count; i++)
	{
		const Source *source = &lot->stock->sources[i];

		for (int next = first; next < list_length(shares); next++)
			if (SourceServes(source, (const Share *) list_nth(shares, next)))
				lot->options[i].closed_by = PG_INT32_MAX;
		has_open |= lot->options[i].is_allowed && !lot->options[i].closed_by;
	}
	for (int i = 0; !has_open && i < lot->stock->count; i++)
		lot->options[i].closed_by = 0;
}

/* Serves the lot's copies one by one, each from a source with room if there is one. */
static List *
ForceLot(List *shares, const Lot *lot)
{
	Part single = *lot->piece->part;
	Piece piece = *lot->piece;
	Lot copy = *lot;
	Cluster alone = {.lots = &copy, .count = 1, .amounts = 1, .sources = lot->stock->count};

	AllowSomeSource(lot);
	single.count = 1;
	piece.part = &single;
	copy.piece = &piece;
	for (int i = 0; i < lot->piece->part->count; i++, single.number++)
	{
		const Way *way = FindWay(&alone, GOAL_BEST);
		int first = list_length(shares);

		shares = way ? AddWay(shares, way) : Overbook(shares, &copy, 0);
		if (way)
			TakeWay(way, 1);
		if (single.distinct)
			CloseSources(lot, shares, first);
	}
	return shares;
}

/*
 * Only force gets here. Disabled sources count where the others are too few, since work that named no device
 * could be given away with any, and where a part names its sources.
 */
static List *
ForceCluster(List *shares, Decision *decision, int slot, Pieces pieces, Cluster *cluster)
{
	bool with_disabled = false;

	for (const Lot *lot = cluster->lots; lot < cluster->lots + cluster->count; lot++)
	{
		Amount capacity = 0;

		for (int i = 0; i < lot->stock->count; i++)
			capacity += lot->stock->sources[i].capacity;
		with_disabled |= capacity < lot->piece->need->amount || lot->piece->part->names;
	}
	if (with_disabled)
		*cluster = ClusterLoad(decision, slot, pieces, NULL, true);

	/* Parts with names have no choice, so the others are placed around them. */
	for (int has_names = 1; has_names >= 0; has_names--)
		for (const Lot *lot = cluster->lots; lot < cluster->lots + cluster->count; lot++)
			if (lot->stock->count > 0 && (lot->piece->part->names != NIL) == has_names)
				shares = ForceLot(shares, lot);
	return shares;
}

/* The best assignment, in the current memory context and with the fleet's own names. */
static List *
Choose(Decision *decision, int slot, Tally *peak)
{
	const Demand *demand = DecisionDemand(decision, slot);
	List *shares = NIL;

	ChoosePins(decision, slot);
	for (Pieces pieces = {0}; NextCluster(demand, &pieces);)
	{
		Cluster cluster = ClusterLoad(decision, slot, pieces, peak, false);
		const Way *way = FindWay(&cluster, GOAL_BEST);

		if (way && cluster.amounts == 1 && decision->choose_device && !decision->pins)
			AskDeviceChooser(decision, slot, way);
		shares = way ? AddWay(shares, way) : ForceCluster(shares, decision, slot, pieces, &cluster);
		shares = AddPlainShares(shares, pieces, &cluster);
	}
	SharesSort(shares);
	return shares;
}

static bool
NeedsNothing(const Decision *decision, int slot)
{
	return DecisionDemand(decision, slot)->piece_count == 0 ||
	       (DecisionIsSimple(decision) && !decision->fleet->hosts[slot].devices);
}

List *
AssignmentChoose(Decision *decision, int slot)
{
	if (NeedsNothing(decision, slot))
		return NIL;

	Tally *peak = ReservedPeakBeside(decision, slot);
	MemoryContext caller = EnterScratch();
	List *shares = Choose(decision, slot, peak);

	MemoryContextSwitchTo(caller);
	if (peak)
		pfree(peak);
	return SharesCopy(shares);
}

static bool
HasPreferences(Pieces pieces)
{
	for (const Piece *piece = pieces.first; piece < pieces.end; piece++)
		if (piece->part->tags[STRATEGY_PREFER] || piece->part->tags[STRATEGY_AVOID])
			return true;
	return false;
}

int32
AssignmentPreference(Decision *decision, int slot)
{
	const Demand *demand = DecisionDemand(decision, slot);
	Tally *peak = ReservedPeakBeside(decision, slot);
	MemoryContext caller = EnterScratch();
	int32 preference = 0;

	ChoosePins(decision, slot);
	for (Pieces pieces = {0}; NextCluster(demand, &pieces);)
		if (HasPreferences(pieces))
		{
			Cluster cluster = ClusterLoad(decision, slot, pieces, peak, false);
			const Way *way = FindWay(&cluster, GOAL_BEST);

			preference += way ? MeritToPreference(way->merit) : 0;
		}
	MemoryContextSwitchTo(caller);
	if (peak)
		pfree(peak);
	return preference;
}

/* Other requests may tell apart what this one does not, and a pool serves other hosts too. */
static void
TellSourcesApart(const Decision *decision, const Cluster *cluster)
{
	for (const Lot *lot = cluster->lots; lot < cluster->lots + cluster->count; lot++)
		for (Source *source = lot->stock->sources; source < lot->stock->sources + lot->stock->count; source++)
			source->kind = HashPair(source->kind, source->pool ? source->key->id
			                                                   : DeviceLikeness(source->key, source->traits,
			                                                                    decision->device_detail));
}

bool
AssignmentChoice(Decision *decision, int slot, int number, List **shares, bool *cut_short)
{
	*shares = NIL;
	if (NeedsNothing(decision, slot))
		return number == 0;

	/* The search meets the usual choice first by itself, unless preferences have to be weighed. */
	if (decision->parts_prefer && number-- == 0)
	{
		*shares = AssignmentChoose(decision, slot);
		return true;
	}

	const Demand *demand = DecisionDemand(decision, slot);
	Pieces all = {demand->pieces, demand->pieces + demand->piece_count};
	Tally *peak = ReservedPeakBeside(decision, slot);
	MemoryContext caller = EnterScratch();

	ChoosePins(decision, slot);

	Cluster cluster = ClusterLoad(decision, slot, all, peak, false);

	TellSourcesApart(decision, &cluster);

	const Way *way = ClusterNthWay(&cluster, number);
	List *found = way ? AddPlainShares(AddWay(NIL, way), all, &cluster) : NIL;

	MemoryContextSwitchTo(caller);
	if (peak)
		pfree(peak);
	SharesSort(found);
	*shares = SharesCopy(found);
	*cut_short |= cluster.gave_up;
	return way != NULL;
}

bool
AssignmentsAreEven(Decision *decision, int slot)
{
	const Demand *demand = DecisionDemand(decision, slot);

	if (NeedsNothing(decision, slot))
		return true;

	MemoryContext caller = EnterScratch();
	bool are_even = !decision->request->kept;

	ChoosePins(decision, slot);
	for (Pieces pieces = {0}; are_even && NextCluster(demand, &pieces);)
	{
		Cluster cluster = ClusterLoad(decision, slot, pieces, NULL, false);
		const Lot *lot = cluster.lots;

		if (cluster.count == 0 || cluster.sources <= 1)
			continue;
		are_even = cluster.count == 1 && !lot->piece->part->distinct && !lot->piece->part->align;
		for (int i = 1; are_even && lot->takes_whole && i < lot->stock->device_count; i++)
			are_even = lot->stock->sources[i].capacity == lot->stock->sources->capacity;
	}
	MemoryContextSwitchTo(caller);
	return are_even;
}
