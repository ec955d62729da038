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

/*
 * The floor under a move's gain: its burden must be below this fraction of its relief. Both grow with the
 * instance and neither with the fleet, so this is a tolerated gap between two loads, at any scale.
 */
#define MOST_BURDEN 0.95

/* A move this close to the best will do. Otherwise each move would send all its peers through the heap. */
#define NEARLY_BEST 0.95

/* Reading instances is the main cost, so at first only the fullest hosts are read. */
#define FIRST_HOSTS 32
#define HOSTS_PER_MOVE 1.5

/* A move can make another worth while that was not. So many passes look for those. */
#define MOST_PASSES 8

/*
 * An instance that the lightest host refuses needs a scan of the fleet. These bound the scans, in hosts
 * looked at: what a scan costs beside its hosts, what a plan may spend, and the scans that each move adds.
 */
#define SCAN_OVERHEAD 2000
#define SCAN_ALLOWANCE 2e8
#define SCANS_PER_MOVE 20

/* A host that may be relieved. */
typedef struct Source
{
	int host;
	double excess;
	double trust; /* falls with each of its instances in a row that can go nowhere */
} Source;

/* An instance that may be worth moving. */
typedef struct Prospect
{
	pairingheap_node node;
	Mover *mover;
	Source *source;
	double promise; /* its gain, times the trust in its host */
	int64 number;   /* breaks ties */
} Prospect;

typedef struct Spreading
{
	Draft *draft;
	Loads *loads;
	Source *sources; /* the fullest first */
	int source_count;
	int next_source; /* to be read */
	pairingheap *prospects;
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
CompareSources(const void *left, const void *right)
{
	const Source *a = left;
	const Source *b = right;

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
ListSources(Spreading *spreading)
{
	const Draft *draft = spreading->draft;

	spreading->source_count = spreading->next_source = 0;
	for (int host = 0; host < draft->host_count; host++)
		if (draft->hosts[host].is_listed && !draft->hosts[host].is_closed &&
		    LoadsHaveLighter(spreading->loads, host, MOST_BURDEN))
			spreading->sources[spreading->source_count++] =
			    (Source){.host = host, .excess = LoadsExcess(spreading->loads, host), .trust = 1};
	qsort(spreading->sources, spreading->source_count, sizeof(Source), CompareSources);
}

/* Puts the instances of one more host into the heap. Returns false if no host is left. */
static bool
ReadSource(Spreading *spreading)
{
	if (spreading->next_source == spreading->source_count)
		return false;

	Source *source = &spreading->sources[spreading->next_source++];

	foreach_ptr (Mover, mover, DraftResidents(spreading->draft, source->host))
	{
		double relief = LoadsRelief(spreading->loads, source->host, mover->size);
		double burden = LoadsBoundBurden(spreading->loads, mover->size);

		CHECK_FOR_INTERRUPTS();
		if (mover->at != mover->home || burden >= MOST_BURDEN * relief)
			continue;

		Prospect *prospect = palloc(sizeof(Prospect));

		*prospect = (Prospect){
		    .mover = mover, .source = source, .promise = relief - burden, .number = spreading->next_number++};
		pairingheap_add(spreading->prospects, &prospect->node);
	}
	return true;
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

	prospect->promise = gain * prospect->source->trust;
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

/* Moves the instance, gives it up, or defers it. Returns whether it is in the heap again. */
static bool
Consider(Spreading *spreading, Prospect *prospect)
{
	Mover *mover = prospect->mover;
	double relief = LoadsRelief(spreading->loads, mover->home, mover->size);
	double limit = MOST_BURDEN * relief;
	int host = LoadsLightestHost(spreading->loads, mover->size, limit);

	if (host == NOWHERE)
		return false;
	if (Defer(spreading, prospect, relief - LoadsBurden(spreading->loads, host, mover->size, mover->size)))
		return true;

	host = AdmittingHost(spreading, mover, host, limit);
	if (host == NOWHERE)
	{
		/* Hosts whose work is tied to them must not use up the scans before the others have had a turn. */
		prospect->source->trust /= 2;
		ReadSource(spreading);
		return false;
	}
	prospect->source->trust = 1;
	if (Defer(spreading, prospect, relief - BurdenOn(spreading, mover, host)))
		return true;
	Move(spreading, mover, host);
	return false;
}

/* Returns whether another pass could add to the plan. */
static bool
MakePass(Spreading *spreading)
{
	Draft *draft = spreading->draft;
	int before = list_length(spreading->made);

	ListSources(spreading);
	while (spreading->next_source < FIRST_HOSTS + HOSTS_PER_MOVE * DraftMovesLeft(draft))
		if (!ReadSource(spreading))
			break;
	while (DraftMovesLeft(draft) > 0 && spreading->scans_left > 0)
	{
		CHECK_FOR_INTERRUPTS();
		if (!pairingheap_is_empty(spreading->prospects))
		{
			Prospect *top =
			    pairingheap_container(Prospect, node, pairingheap_remove_first(spreading->prospects));

			if (!Consider(spreading, top))
				pfree(top);
		}
		else if (!ReadSource(spreading))
			return list_length(spreading->made) > before;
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
		least += (1 - MOST_BURDEN) * LoadsRelief(spreading->loads, mover->home, mover->size);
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
	                       .sources = palloc(sizeof(Source) * draft->host_count),
	                       .prospects = pairingheap_allocate(CompareProspects, NULL),
	                       .scans_left = SCAN_ALLOWANCE / (draft->host_count + SCAN_OVERHEAD)};

	for (int pass = 0; pass < MOST_PASSES; pass++)
		if (!MakePass(&spreading))
			break;
	return ScheduleWithGainFirst(&spreading, start);
}
