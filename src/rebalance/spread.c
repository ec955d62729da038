/*
 * spread.c
 *	  The goal "spread": even use of the hosts that can take work.
 *
 * It makes the move that lowers the unevenness (loads.h) most, again and again. Instances wait in a heap, by
 * what each would have gained when it was last looked at. Gains mostly shrink as the fleet gets even, so only
 * the top of the heap needs a fresh look.
 */
#include "postgres.h"

#include <math.h>

#include "engine/fleet/pools.h"
#include "engine/rules/windows.h"
#include "lib/pairingheap.h"
#include "miscadmin.h"
#include "rebalance/goals.h"
#include "rebalance/loads.h"
#include "utils/memutils.h"

/*
 * A host that has begun to even out goes on down to this part of the floor. So it ends well within what is
 * tolerated, and the next small change does not start it again.
 */
#define FINISHING_FLOOR 0.3

/* A move this close to the best will do. Otherwise each move would send all its peers through the heap. */
#define NEARLY_BEST 0.98

/* Reading instances is the main cost, so at first only the fullest hosts are read. */
#define FIRST_HOSTS 32
#define HOSTS_PER_MOVE 1.5

/* Some gains do grow, so the heap is filled afresh for each pass, which makes a part of the moves. */
#define PASSES_PER_BUDGET 8
#define LEAST_MOVES_PER_PASS 25
#define MOST_PASSES 16

/*
 * An instance that the lightest host refuses needs a scan of the fleet. These bound the scans, in hosts
 * looked at: what a scan costs beside its hosts, what a plan may spend, and the scans that each move adds.
 */
#define SCAN_OVERHEAD 2000
#define SCAN_ALLOWANCE 2e8
#define SCANS_PER_MOVE 20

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
	MemoryContext prospect_context;
	List *refused; /* the Movers that could go nowhere; their "note" is set */
	int64 next_number;
	double scans_left;
	List *made; /* the Movers, in their turns */
} Spreading;

/* An idle host that takes no work is no sign of unevenness, and work on such a host is for "repair". */
static void
CloseHostsOutOfService(Draft *draft)
{
	Fleet *fleet = DraftFleet(draft);
	uint64 *closed = palloc0(sizeof(uint64) * FleetBlocks(fleet));

	foreach_ptr (Window, window, fleet->config->windows)
		if (!window->queue && WindowTurnsAway(window, NULL, fleet->now, NEVER))
			WindowAddHosts(fleet, window, closed);
	for (int host = 0; host < draft->host_count; host++)
	{
		int slot = draft->hosts[host].slot;

		draft->hosts[host].is_closed = BitIsSet(closed, slot) || !BitIsSet(fleet->enabled, slot) ||
		                               (fleet->alive && !BitIsSet(fleet->alive, slot));
	}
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

static void
AddProspects(Spreading *spreading, int host)
{
	foreach_ptr (Mover, mover, DraftResidents(spreading->draft, host))
	{
		CHECK_FOR_INTERRUPTS();
		if (mover->at != mover->home || mover->note)
			continue;

		double most = LoadsRelief(spreading->loads, host, mover->size) -
		              LoadsBoundBurden(spreading->loads, mover->size);

		if (most <= FINISHING_FLOOR * LoadsFloor(spreading->loads, host, mover->size))
			continue;

		Prospect *prospect = MemoryContextAlloc(spreading->prospect_context, sizeof(Prospect));

		*prospect = (Prospect){.mover = mover,
		                       .promise = most * spreading->hosts[host].trust,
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

/* Fills the heap from the fullest hosts, and from those whose instances have been read before. */
static void
BeginPass(Spreading *spreading)
{
	const Draft *draft = spreading->draft;
	List *all = NIL;

	for (int host = 0; host < draft->host_count; host++)
	{
		SpreadHost *source = &spreading->hosts[host];

		if (!draft->hosts[host].is_listed || draft->hosts[host].is_closed ||
		    !LoadsHaveLighter(spreading->loads, host, source->floor))
			continue;
		source->excess = LoadsExcess(spreading->loads, host);
		all = lappend(all, source);
	}
	list_sort(all, CompareSources);
	list_free(spreading->sources);
	spreading->sources = NIL;
	spreading->next_source = 0;
	pairingheap_reset(spreading->prospects);
	MemoryContextReset(spreading->prospect_context);
	foreach_ptr (SpreadHost, source, all)
		if (foreach_current_index(source) < FIRST_HOSTS + HOSTS_PER_MOVE * DraftMovesLeft(draft) ||
		    draft->hosts[source->host].knows_residents)
			AddProspects(spreading, source->host);
		else
			spreading->sources = lappend(spreading->sources, source);
	list_free(all);
}

/* The draft leaves out a resource that nothing uses. The next plan would see it, and might move back. */
static bool
TakesUnusedResource(const Draft *draft, const Mover *mover, const Resources *amounts)
{
	Fleet *fleet = draft->view->fleet;

	for (int i = 0; i < amounts->count; i++)
	{
		const char *name = ResourceName(amounts, i);
		bool is_known = ResourceAmount(amounts, i) == 0 || PoolsOfResource(fleet, name) ||
		                ResourcesGet(mover->placement->resources, name) > 0;

		for (int known = 0; known < draft->resource_count && !is_known; known++)
			is_known = strcmp(draft->resources[known]->name, name) == 0;
		if (!is_known)
			return true;
	}
	return false;
}

static double
BurdenOn(const Spreading *spreading, const Mover *mover, int host)
{
	const Draft *draft = spreading->draft;
	double size[DRAFT_MAX_RESOURCES];

	if (!mover->request || !mover->request->overrides)
		return LoadsBurden(spreading->loads, host, mover->size, mover->size);

	const Resources *amounts = DecisionDemand(draft->decision, draft->hosts[host].slot)->resources;

	Assert(draft->judged == mover);
	if (TakesUnusedResource(draft, mover, amounts))
		return INFINITY;
	DraftMeasure(draft, amounts, size);
	return LoadsBurden(spreading->loads, host, size, mover->size);
}

/* What a scan for one instance goes by. */
typedef struct Scan
{
	const Spreading *spreading;
	double limit;
} Scan;

static double
BurdenWithinLimit(void *arg, const Mover *mover, int host)
{
	const Scan *scan = arg;
	double burden = BurdenOn(scan->spreading, mover, host);

	return burden < scan->limit ? burden : INFINITY;
}

/* The best host that admits the instance, given the best by amounts alone. */
static int
AdmittingHost(Spreading *spreading, Mover *mover, int lightest, double limit)
{
	Draft *draft = spreading->draft;

	if (!MoverMayMove(draft, mover))
		return NOWHERE;
	if (!MoverRequest(draft, mover)->overrides && DraftAdmits(draft, mover, lightest))
		return lightest;
	spreading->scans_left--;
	return DraftCheapestHost(draft, mover, BurdenWithinLimit, &(Scan){spreading, limit});
}

/* Puts the instance back into the heap if another promises clearly more. */
static bool
Defer(Spreading *spreading, Prospect *prospect, double gain)
{
	pairingheap *heap = spreading->prospects;

	prospect->promise = gain * spreading->hosts[prospect->mover->home].trust;
	if (pairingheap_is_empty(heap) ||
	    prospect->promise >=
	        NEARLY_BEST * pairingheap_container(Prospect, node, pairingheap_first(heap))->promise)
		return false;
	pairingheap_add(heap, &prospect->node);
	return true;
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
	spreading->scans_left += SCANS_PER_MOVE;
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
	int host = LoadsLightestHost(spreading->loads, mover->size, limit);

	if (host == NOWHERE ||
	    Defer(spreading, prospect, relief - LoadsBurden(spreading->loads, host, mover->size, mover->size)))
		return;

	host = AdmittingHost(spreading, mover, host, limit);
	if (host == NOWHERE)
	{
		/* Hosts whose work is tied to them must not use up the scans before the others have had a turn. */
		source->trust /= 2;
		mover->note = source;
		spreading->refused = lappend(spreading->refused, mover);
		ReadSource(spreading);
		return;
	}

	double gain = relief - BurdenOn(spreading, mover, host);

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
	while (DraftMovesLeft(draft) > 0 && spreading->scans_left > 0)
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

/*
 * Each move gains in its turn. But wave 1 may have a move without an earlier one that it counts on, and the
 * caller may start only that wave. If it gains too little by itself, the plan is cut before the first move
 * that has to wait. So every wave that is started lowers the unevenness, and planning again comes to an end.
 */
static List *
ScheduleWithGainFirst(Spreading *spreading, int start)
{
	List *plan = DraftSchedule(spreading->draft);

	if (!plan || ((PlannedMove *) linitial(plan))->wave > 1 || ((PlannedMove *) llast(plan))->wave == 1)
		return plan;

	int in_turn = 0;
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
		if (next++ == foreach_current_index(mover))
			in_turn = next;
		least += FINISHING_FLOOR * LoadsFloor(spreading->loads, mover->home, mover->size);
		gain += CountMove(spreading, mover, 1);
	}
	if (gain > least || in_turn == next)
		return plan;
	DraftUndo(spreading->draft, start + Max(in_turn, 1));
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
	                       .scans_left = SCAN_ALLOWANCE / (draft->host_count + SCAN_OVERHEAD)};

	spreading.prospect_context =
	    AllocSetContextCreate(draft->context, "schedpg prospects", ALLOCSET_DEFAULT_SIZES);
	for (int host = 0; host < draft->host_count; host++)
		spreading.hosts[host] = (SpreadHost){.host = host, .floor = 1, .trust = 1};
	for (int pass = 0; pass < MOST_PASSES; pass++)
		if (!MakePass(&spreading))
			break;
	return ScheduleWithGainFirst(&spreading, start);
}
