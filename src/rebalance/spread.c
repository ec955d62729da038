/*
 * spread.c
 *	  The goal "spread": even use of the hosts that can take work.
 *
 * It makes the move that lowers the unevenness (loads.h) most, again and again. Instances wait in a heap, by
 * what each would have gained when it was last looked at. Gains mostly shrink as the fleet gets even, so only
 * the top of the heap needs a fresh look. When no single move is left, it tries swaps.
 */
#include "postgres.h"

#include <math.h>

#include "engine/rules/windows.h"
#include "lib/pairingheap.h"
#include "miscadmin.h"
#include "rebalance/goals.h"
#include "rebalance/shortlist.h"
#include "rebalance/swaps.h"
#include "utils/memutils.h"

/*
 * A host that has begun to even out goes on down to this part of the floor. So it ends well within what is
 * tolerated, and the next small change does not start it again.
 */
#define FINISHING_FLOOR 0.3

/* A move this close to the best will do. Otherwise each move would send all its peers through the heap. */
#define NEARLY_BEST 0.98
#define FAR_BELOW_BEST 0.5

/* Reading instances is the main cost, so at first only the fullest hosts are read. */
#define FIRST_HOSTS 32
#define HOSTS_PER_MOVE 1.5

/* Some gains do grow, so the heap is filled afresh for each pass, which makes a part of the moves. */
#define PASSES_PER_BUDGET 4
#define LEAST_MOVES_PER_PASS 25
#define MOST_PASSES 16

/*
 * An instance that the lightest host refuses needs a scan of the fleet. A plan may spend so much on scans,
 * and each move adds to that. The unit is that of a Shortlist.
 */
#define SCAN_ALLOWANCE 300000000
#define SCANS_PER_MOVE 20
#define COST_OF_SCAN 6000
#define COST_OF_HOST 6
#define COST_OF_REFUSAL 200
#define COST_OF_OPTION 500 /* "destination", on one host */

#define LEAST_TRUST 1e-9

/* Each host tries swaps with so many of the lightest. The effort is FindSwap's, and each swap adds to it. */
#define SWAP_PARTNERS 8
#define SWAP_EFFORT 500000
#define EFFORT_PER_SWAP 20000

typedef struct SpreadHost
{
	int host;
	double excess; /* when the pass began */
	double floor;  /* the part of the floor that moves from here must clear */
	double trust;  /* falls with each of its instances in a row that can go nowhere */
} SpreadHost;

/* An instance that may be worth moving. */
typedef struct Prospect
{
	pairingheap_node node;
	Mover *mover;
	double *burden; /* the least that is known for its size, which it shares with all of that size */
	double promise; /* its gain, times the trust in its host */
	int64 number;   /* breaks ties */
} Prospect;

typedef struct Spreading
{
	Draft *draft;
	Loads *loads;
	SpreadHost *hosts;
	List *sources;   /* the SpreadHosts that this pass has put off reading, the fullest first */
	int next_source; /* to be read */
	pairingheap *prospects;
	ByteMap *burdens; /* by size */
	MemoryContext prospect_context;
	List *refused; /* the Movers that could go nowhere; their "note" is set */
	int64 next_number;
	int64 allowance; /* for scans */
	int64 scan_effort;
	int64 swap_effort;
	List *made;         /* the Movers, in their turns */
	Bitmapset *halfway; /* the numbers of moves after which a swap is half made */
} Spreading;

/* An idle host that takes no work is no sign of unevenness, and work on such a host is for "repair". */
static void
CloseHostsOutOfService(Draft *draft)
{
	Fleet *fleet = DraftFleet(draft);
	uint64 *closed = palloc0(sizeof(uint64) * FleetBlocks(fleet));

	foreach_ptr (Window, window, fleet->config->windows)
		if (!window->queue && WindowHasGivenNotice(window, fleet->now))
			WindowAddHosts(fleet, window, closed);
	for (int host = 0; host < draft->host_count; host++)
		draft->hosts[host].is_closed =
		    BitIsSet(closed, draft->hosts[host].slot) || !HostIsInService(draft, host);
}

static int
CompareSources(const ListCell *left, const ListCell *right)
{
	const SpreadHost *a = lfirst(left);
	const SpreadHost *b = lfirst(right);

	return a->excess != b->excess ? (a->excess < b->excess) - (a->excess > b->excess) : a->host - b->host;
}

static int
CompareProspects(const pairingheap_node *left, const pairingheap_node *right, void *arg)
{
	const Prospect *a = pairingheap_const_container(Prospect, node, left);
	const Prospect *b = pairingheap_const_container(Prospect, node, right);

	if (a->promise != b->promise)
		return a->promise > b->promise ? 1 : -1;
	return (a->number < b->number) - (a->number > b->number);
}

static double *
KnownBurden(Spreading *spreading, const double *size)
{
	ByteMapEntry *entry =
	    ByteMapEnter(spreading->burdens, size, sizeof(double) * spreading->draft->resource_count);

	if (!entry->value)
	{
		entry->value = MemoryContextAlloc(spreading->prospect_context, sizeof(double));
		*(double *) entry->value = LoadsBoundBurden(spreading->loads, size);
	}
	return entry->value;
}

static void
AddProspects(Spreading *spreading, int host)
{
	foreach_ptr (Mover, mover, DraftResidents(spreading->draft, host))
	{
		CHECK_FOR_INTERRUPTS();
		if (mover->at != mover->home || mover->note || mover->may_move == FLAG_FALSE)
			continue;

		double *burden = KnownBurden(spreading, mover->size);
		double gain = LoadsRelief(spreading->loads, host, mover->size) - *burden;

		if (gain <= FINISHING_FLOOR * LoadsFloor(spreading->loads, host, mover->size))
			continue;

		Prospect *prospect = MemoryContextAlloc(spreading->prospect_context, sizeof(Prospect));

		*prospect = (Prospect){.mover = mover,
		                       .burden = burden,
		                       .promise = gain * spreading->hosts[host].trust,
		                       .number = spreading->next_number++};
		pairingheap_add(spreading->prospects, &prospect->node);
	}
}

/* Returns false if no host is left. */
static bool
ReadSource(Spreading *spreading)
{
	if (spreading->next_source == list_length(spreading->sources))
		return false;
	AddProspects(spreading, ((SpreadHost *) list_nth(spreading->sources, spreading->next_source++))->host);
	return true;
}

/* The SpreadHosts that may give work away, the fullest first: all, or those that have a lighter host. */
static List *
HostsByExcess(Spreading *spreading, bool needs_lighter)
{
	const Draft *draft = spreading->draft;
	List *hosts = NIL;

	for (int host = 0; host < draft->host_count; host++)
	{
		SpreadHost *source = &spreading->hosts[host];

		if (!draft->hosts[host].is_listed || draft->hosts[host].is_closed ||
		    (needs_lighter && !LoadsHaveLighter(spreading->loads, host, source->floor)))
			continue;
		source->excess = LoadsExcess(spreading->loads, host);
		hosts = lappend(hosts, source);
	}
	list_sort(hosts, CompareSources);
	return hosts;
}

/* Fills the heap from the fullest hosts, and from those whose instances have been read before. */
static void
BeginPass(Spreading *spreading)
{
	const Draft *draft = spreading->draft;
	List *all = HostsByExcess(spreading, true);

	list_free(spreading->sources);
	spreading->sources = NIL;
	spreading->next_source = 0;
	pairingheap_reset(spreading->prospects);
	MemoryContextReset(spreading->prospect_context);
	spreading->burdens = ByteMapCreate(spreading->prospect_context);
	foreach_ptr (SpreadHost, source, all)
		if (foreach_current_index(source) < FIRST_HOSTS + HOSTS_PER_MOVE * DraftMovesLeft(draft) ||
		    draft->hosts[source->host].knows_residents)
			AddProspects(spreading, source->host);
		else
			spreading->sources = lappend(spreading->sources, source);
	list_free(all);
}

/* What a scan for one instance goes by. */
typedef struct Scan
{
	const Loads *loads;
	double limit;
} Scan;

static double
BurdenWithinLimit(void *arg, const Mover *mover, int host)
{
	const Scan *scan = arg;
	double burden = host == mover->home ? INFINITY : LoadsBurden(scan->loads, mover, host);

	return burden < scan->limit ? burden : INFINITY;
}

/* The best host that admits the instance, given the best by amounts alone. */
static int
AdmittingHost(Spreading *spreading, Mover *mover, int lightest, double limit)
{
	Draft *draft = spreading->draft;

	if (!MoverRequest(draft, mover)->overrides && DraftAdmits(draft, mover, lightest))
		return lightest;

	/* The list goes with the decision, which must therefore be made first. */
	MoverDecision(draft, mover);

	MemoryContext caller = MemoryContextSwitchTo(draft->decision_context);
	Scan scan = {.loads = spreading->loads, .limit = limit};
	Shortlist *list = ShortlistBegin(draft, mover,
	                                 (ShortlistTerms){ON_ANYTHING, BurdenWithinLimit, &scan,
	                                                  draft->host_count, .effort = &spreading->scan_effort});
	int host;

	spreading->scan_effort += COST_OF_SCAN;
	while ((host = ShortlistNext(list)) != NOWHERE && !DraftAdmits(draft, mover, host))
		spreading->scan_effort += COST_OF_REFUSAL + (draft->asked->destination ? COST_OF_OPTION : 0);
	MemoryContextSwitchTo(caller);
	return host;
}

/* What the instance must gain to be level with the top of the heap. */
static double
GainToBeat(const Spreading *spreading, const Prospect *prospect)
{
	pairingheap *heap = spreading->prospects;

	if (pairingheap_is_empty(heap))
		return 0;
	return pairingheap_container(Prospect, node, pairingheap_first(heap))->promise /
	       spreading->hosts[prospect->mover->home].trust;
}

/* Puts the instance back into the heap if another promises clearly more. */
static bool
Defer(Spreading *spreading, Prospect *prospect, double gain)
{
	if (gain >= NEARLY_BEST * GainToBeat(spreading, prospect))
		return false;
	prospect->promise = gain * spreading->hosts[prospect->mover->home].trust;
	pairingheap_add(spreading->prospects, &prospect->node);
	return true;
}

/* The best host by amounts alone, or NOWHERE if the instance has been given up or deferred. */
static int
LightestHost(Spreading *spreading, Prospect *prospect, double relief, double limit)
{
	const double *size = prospect->mover->size;

	if (*prospect->burden >= limit || Defer(spreading, prospect, relief - *prospect->burden))
		return NOWHERE;

	/* The search is quicker for a lower limit, and a move far below the best is not wanted yet. */
	double wanted = Min(limit, relief - FAR_BELOW_BEST * GainToBeat(spreading, prospect));
	int host = LoadsLightestHost(spreading->loads, size, wanted);

	*prospect->burden = host == NOWHERE ? wanted : LoadsBurdenOfSize(spreading->loads, host, size);
	return *prospect->burden >= limit || Defer(spreading, prospect, relief - *prospect->burden) ? NOWHERE
	                                                                                            : host;
}

/* Counts a move of the draft in the loads or, with a sign of -1, takes it back. Returns its gain. */
static double
CountMove(Spreading *spreading, const Mover *mover, int sign)
{
	double size[DRAFT_MAX_RESOURCES];
	double gain = -LoadsChange(spreading->loads, mover->home, mover->size, -sign);

	CHECK_FOR_INTERRUPTS();
	DraftMeasure(spreading->draft, mover->arrival->resources, size);
	return gain - LoadsChange(spreading->loads, mover->at, size, sign);
}

static void
Move(Spreading *spreading, Mover *mover, int host)
{
	DraftShift(spreading->draft, mover, host);
	CountMove(spreading, mover, 1);
	mover->reason = psprintf("unloads host \"%s\"", mover->placement->host);
	spreading->made = lappend(spreading->made, mover);
	spreading->allowance +=
	    SCANS_PER_MOVE * (COST_OF_SCAN + (int64) COST_OF_HOST * spreading->draft->host_count);
}

/* Moves the instance, gives it up, or defers it. */
static void
Consider(Spreading *spreading, Prospect *prospect)
{
	Mover *mover = prospect->mover;
	SpreadHost *source = &spreading->hosts[mover->home];
	double relief = LoadsRelief(spreading->loads, mover->home, mover->size);
	double whole_floor = LoadsFloor(spreading->loads, mover->home, mover->size);
	double limit = relief - source->floor * whole_floor;
	int host = LightestHost(spreading, prospect, relief, limit);

	if (host == NOWHERE || !MoverMayMove(spreading->draft, mover))
		return;
	host = AdmittingHost(spreading, mover, host, limit);
	if (host == NOWHERE)
	{
		/* Hosts whose work is tied to them must not use up the scans before the others have had a turn. */
		source->trust = Max(source->trust / 2, LEAST_TRUST);
		mover->note = source;
		spreading->refused = lappend(spreading->refused, mover);
		ReadSource(spreading);
		return;
	}

	double gain = relief - LoadsBurden(spreading->loads, mover, host);

	source->trust = 1;
	if (Defer(spreading, prospect, gain))
		return;
	if (gain > whole_floor)
		source->floor = spreading->hosts[host].floor = FINISHING_FLOOR;
	Move(spreading, mover, host);
}

/* Returns whether another pass could add to the plan. */
static bool
MakePass(Spreading *spreading)
{
	Draft *draft = spreading->draft;
	int before = list_length(spreading->made);
	int most = Max(draft->asked->max_moves / PASSES_PER_BUDGET + 1, LEAST_MOVES_PER_PASS);

	BeginPass(spreading);
	while (DraftMovesLeft(draft) > 0 && spreading->scan_effort < spreading->allowance)
	{
		pairingheap *heap = spreading->prospects;

		CHECK_FOR_INTERRUPTS();
		if (list_length(spreading->made) - before == most)
			return true;
		if (!pairingheap_is_empty(heap))
			Consider(spreading, pairingheap_container(Prospect, node, pairingheap_remove_first(heap)));
		else if (!ReadSource(spreading))
		{
			/* Nothing else is left to do, and the moves since may have opened a way for those. */
			foreach_ptr (Mover, mover, spreading->refused)
				mover->note = NULL;
			spreading->refused = NIL;
			return list_length(spreading->made) > before;
		}
	}
	return false;
}

/* Returns whether it has made any. */
static bool
MakeSwaps(Spreading *spreading)
{
	Draft *draft = spreading->draft;
	int before = list_length(spreading->made);
	List *hosts =
	    DraftMovesLeft(draft) >= 2 && draft->asked->max_per_host >= 2 ? HostsByExcess(spreading, false) : NIL;

	foreach_ptr (SpreadHost, source, hosts)
	{
		while (DraftMovesLeft(draft) >= 2 && spreading->swap_effort > 0 &&
		       LoadsHaveLighter(spreading->loads, source->host, 1))
		{
			Swap swap = {0};

			for (int i = Max(list_length(hosts) - SWAP_PARTNERS, 0); i < list_length(hosts); i++)
				if (i != foreach_current_index(source))
					FindSwap(draft, spreading->loads, source->host, ((SpreadHost *) list_nth(hosts, i))->host,
					         &swap, &spreading->swap_effort);
			if (!swap.given)
				break;
			Move(spreading, swap.given, swap.taken->home);
			spreading->halfway = bms_add_member(spreading->halfway, list_length(spreading->made));
			Move(spreading, swap.taken, swap.given->home);
			swap.taken->reason = psprintf("trades places with job \"%s\"", swap.given->placement->job);
			spreading->swap_effort += EFFORT_PER_SWAP;
		}
	}
	list_free(hosts);
	return list_length(spreading->made) > before;
}

/*
 * Each move or swap gains in its turn. But wave 1 may have a move without another that it counts on, and the
 * caller may start only that wave. If it gains too little by itself, the plan is cut before the first move or
 * swap that has to wait. So every wave that is started lowers the unevenness, and planning again ends.
 */
static List *
ScheduleWithGainFirst(Spreading *spreading, int start)
{
	List *plan = DraftSchedule(spreading->draft);

	if (!plan || ((PlannedMove *) linitial(plan))->wave > 1 || ((PlannedMove *) llast(plan))->wave == 1)
		return plan;

	int in_turn = 0; /* wave 1 begins with so many of the first moves, and ends no swap halfway there */
	int next = 0;
	double gain = 0;
	double least = 0;

	foreach_ptr (Mover, mover, spreading->made)
		CountMove(spreading, mover, -1);

	/* Within a wave, the rows are in their turns. */
	foreach_ptr (Mover, mover, spreading->made)
	{
		const PlannedMove *row = list_nth(plan, next);

		if (row->wave > 1 || row->placement != mover->placement->id)
			continue;
		if (next++ == foreach_current_index(mover) && !bms_is_member(next, spreading->halfway))
			in_turn = next;
		least += FINISHING_FLOOR * LoadsFloor(spreading->loads, mover->home, mover->size);
		gain += CountMove(spreading, mover, 1);
	}
	if (gain > least || in_turn == next)
		return plan;

	/* A first move that waits for open ones is still worth showing. */
	DraftUndo(spreading->draft,
	          start + (in_turn == 0 && !bms_is_member(1, spreading->halfway) ? 1 : in_turn));
	return DraftSchedule(spreading->draft);
}

List *
PlanSpread(Draft *draft)
{
	int start = DraftMark(draft);

	CloseHostsOutOfService(draft);

	Spreading spreading = {.draft = draft,
	                       .loads = LoadsCreate(draft),
	                       .hosts = palloc(sizeof(SpreadHost) * draft->host_count),
	                       .prospects = pairingheap_allocate(CompareProspects, NULL),
	                       .allowance = SCAN_ALLOWANCE,
	                       .swap_effort = SWAP_EFFORT};

	spreading.prospect_context =
	    AllocSetContextCreate(draft->context, "schedpg prospects", ALLOCSET_DEFAULT_SIZES);
	for (int host = 0; host < draft->host_count; host++)
		spreading.hosts[host] = (SpreadHost){.host = host, .floor = 1, .trust = 1};
	for (int pass = 0; pass < MOST_PASSES; pass++)
		if (!MakePass(&spreading) && !MakeSwaps(&spreading))
			break;
	return ScheduleWithGainFirst(&spreading, start);
}
