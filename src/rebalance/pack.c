/*
 * pack.c
 *	  The goal "pack": fewer hosts in use.
 *
 * A round empties one host after another, each time the one that uses up least of the spare capacity and of
 * the moves. While effort is left, further rounds start afresh with other choices, and the best is kept.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "rebalance/goals.h"
#include "rebalance/relocation.h"

/* A round ends when its failures have taken the patience of so many searches. */
#define MOST_FAILURES 8

#define MOST_ROUNDS 100

/* An empty plan says that nothing can be done, so it is worth this much effort to avoid one. */
#define EFFORT_FOR_FIRST_HOST 1000000000

/* The hosts are ranked again after so small a part of them has been tried. */
#define RANKINGS_PER_FLEET 200

typedef struct Prospect
{
	int host;
	double noise; /* a factor of its cost, for one round */
	double space; /* the share of the spare capacity that emptying it takes */
	double cost;
	bool is_too_large; /* for the spare capacity */
} Prospect;

typedef struct Packing
{
	Draft *draft;
	Relocation *relocation;
	List *prospects; /* all the hosts that may be emptied */

	/* The round in hand. */
	double instance_weight;
	List *untried; /* Prospect, the cheapest last */
	List *emptied; /* their hosts */

	/* The best so far. */
	List *plan;
	int hosts;
} Packing;

/* What the other hosts have less of to spare, once this one is emptied. */
static double
SpareTaken(const Draft *draft, int host, int resource)
{
	const DraftHost *emptied = &draft->hosts[host];
	double free = emptied->free[resource];

	return emptied->capacity[resource] - free + (HostTakesWork(draft, host) ? Max(free, 0) : 0);
}

static int
MovesToEmpty(const Draft *draft, int host)
{
	return draft->hosts[host].instances - list_length(draft->hosts[host].arrivals);
}

static void
MeasureSpace(const Packing *packing, Prospect *prospect)
{
	int count = packing->draft->resource_count;
	double sum = 0;
	double most = 0;

	for (int i = 0; i < count; i++)
	{
		double share =
		    SpareTaken(packing->draft, prospect->host, i) / Max(packing->relocation->slack[i], 0.5);

		sum += share;
		most = Max(most, share);
	}
	prospect->space = (sum / Max(count, 1) + most) / 2;
	prospect->is_too_large = most > 1;
}

static double
Load(const Draft *draft, int host)
{
	double load = 0;

	for (int i = 0; i < draft->resource_count; i++)
		if (draft->hosts[host].capacity[i] > 0)
			load += 1 - draft->hosts[host].free[i] / draft->hosts[host].capacity[i];
	return load;
}

static int
CompareProspects(const ListCell *left, const ListCell *right)
{
	const Prospect *a = lfirst(left);
	const Prospect *b = lfirst(right);

	if (a->is_too_large != b->is_too_large)
		return a->is_too_large ? -1 : 1;
	return a->cost != b->cost ? (a->cost < b->cost) - (a->cost > b->cost) : b->host - a->host;
}

/* Work that is brought to a host that will be emptied too has to be placed twice. */
static void
ShunNextHosts(Packing *packing)
{
	const Draft *draft = packing->draft;
	Relocation *relocation = packing->relocation;
	double taken[DRAFT_MAX_RESOURCES] = {0};
	int64 moves_left = DraftMovesLeft(draft);

	memset(relocation->is_last_resort, 0, sizeof(bool) * draft->host_count);
	for (int place = list_length(packing->untried) - 1; place >= 0; place--)
	{
		int host = ((Prospect *) list_nth(packing->untried, place))->host;

		for (int i = 0; i < draft->resource_count; i++)
			taken[i] += SpareTaken(draft, host, i);
		moves_left -= MovesToEmpty(draft, host);
		if (moves_left < 0 || !SizeFits(draft, taken, relocation->slack))
			break;
		relocation->is_last_resort[host] = true;
	}
}

/* Whichever runs out first, capacity or moves, counts most. */
static void
RankUntried(Packing *packing)
{
	const Draft *draft = packing->draft;
	double space = 0;
	double instances = 0;

	RelocationSurvey(packing->relocation);
	foreach_ptr (Prospect, prospect, packing->untried)
	{
		MeasureSpace(packing, prospect);
		space += Min(prospect->space, 1);
		instances += draft->hosts[prospect->host].instances;
	}
	foreach_ptr (Prospect, prospect, packing->untried)
	{
		double moves = MovesToEmpty(draft, prospect->host) + 0.01 * Load(draft, prospect->host);
		double budget = moves / Max(DraftMovesLeft(draft), 1);

		prospect->cost =
		    prospect->noise * (Max(prospect->space, budget) + 0.1 * Min(prospect->space, budget) +
		                       packing->instance_weight * moves * space / Max(instances, 1));
	}
	list_sort(packing->untried, CompareProspects);
	ShunNextHosts(packing);
	packing->relocation->effort += (int64) list_length(packing->untried) * (100 + 5 * draft->resource_count);
}

/* All that has to leave the host, or NIL if some of it cannot. */
static List *
Evacuees(Packing *packing, const Prospect *prospect)
{
	Draft *draft = packing->draft;
	const DraftHost *host = &draft->hosts[prospect->host];
	bool may_shrink = false;

	if (MovesToEmpty(draft, prospect->host) > DraftMovesLeft(draft))
		return NIL;
	packing->relocation->effort += host->knows_residents ? 0 : 2000 * host->instances;

	List *movers = list_copy(host->arrivals);

	foreach_ptr (Mover, mover, DraftResidents(draft, prospect->host))
		if (mover->at == mover->home || mover->transit)
			movers = lappend(movers, mover);
	foreach_ptr (Mover, mover, movers)
	{
		if (mover->at == prospect->host && !TransitMayLift(packing->relocation, mover))
			return NIL;
		may_shrink |= prospect->is_too_large && MoverJob(draft, mover)->request.overrides;
	}
	return !prospect->is_too_large || may_shrink ? movers : NIL;
}

static bool
Empty(Packing *packing, const Prospect *prospect, bool ejects)
{
	DraftHost *host = &packing->draft->hosts[prospect->host];

	/* All that was on it has been pushed away. */
	if (host->instances == 0)
		return host->is_closed = true;

	List *movers = Evacuees(packing, prospect);

	if (!movers)
		return false;
	host->is_closed = true;
	host->is_closed = RelocationSearch(packing->relocation, movers, ejects);
	list_free(movers);
	return host->is_closed;
}

static void
EmptyHosts(Packing *packing)
{
	Relocation *relocation = packing->relocation;
	int64 wasted = 0;
	int until_ranking = 0;

	while (packing->untried)
	{
		bool has_effort =
		    wasted < MOST_FAILURES * relocation->patience &&
		    relocation->effort < relocation->most_effort + 20000 * list_length(packing->draft->moved);
		int64 before = relocation->effort;

		CHECK_FOR_INTERRUPTS();
		if (!has_effort && (packing->emptied || packing->plan ? wasted > relocation->patience
		                                                      : wasted > EFFORT_FOR_FIRST_HOST))
			break;
		if (until_ranking <= 0)
		{
			RankUntried(packing);
			until_ranking = 1 + list_length(packing->untried) / RANKINGS_PER_FLEET;
		}

		const Prospect *prospect = llast(packing->untried);

		packing->untried = list_delete_last(packing->untried);
		if (Empty(packing, prospect, has_effort))
		{
			packing->emptied = lappend_int(packing->emptied, prospect->host);
			until_ranking--;
		}
		else
			wasted += relocation->effort - before;
	}
}

static void
KeepIfBest(Packing *packing)
{
	Draft *draft = packing->draft;
	int hosts = list_length(packing->emptied);

	if (hosts < packing->hosts ||
	    (hosts == packing->hosts && list_length(draft->moved) >= list_length(packing->plan)))
		return;
	foreach_ptr (Mover, mover, draft->moved)
		mover->reason = draft->hosts[mover->home].is_closed
		                    ? psprintf("empties host \"%s\"", mover->placement->host)
		                    : NULL;

	List *plan = DraftSchedule(draft);

	packing->relocation->effort += 10000 * (int64) list_length(draft->moved);
	if (!plan)
	{
		packing->relocation->always_rehearses = true;
		return;
	}
	packing->plan = plan;
	packing->hosts = hosts;
}

static void
PlayRound(Packing *packing, int round)
{
	static const double push_costs[] = {0.2, 1, 0.2, 5, 50};
	static const double instance_weights[] = {0.2, 2};
	Relocation *relocation = packing->relocation;

	relocation->push_cost = push_costs[round % lengthof(push_costs)];
	packing->instance_weight = instance_weights[round % lengthof(instance_weights)];
	packing->untried = list_copy(packing->prospects);
	packing->emptied = NIL;
	foreach_ptr (Prospect, prospect, packing->untried)
		prospect->noise = 1 + (round < 2 ? 0 : 0.3 * pg_prng_double(&relocation->noise));
	EmptyHosts(packing);
	TransitsSettle(relocation);
	KeepIfBest(packing);
}

static void
TakeRoundBack(Packing *packing)
{
	ListCell *cell;

	TransitUndo(packing->relocation, 0);
	foreach (cell, packing->emptied)
		packing->draft->hosts[lfirst_int(cell)].is_closed = false;
	list_free(packing->emptied);
	list_free(packing->untried);
}

static int
CompareAmounts(const void *left, const void *right)
{
	return (*(const double *) left > *(const double *) right) -
	       (*(const double *) left < *(const double *) right);
}

/* Sorts the amounts. Returns how many of them fit within the limit together. */
static int
CountWithin(double *amounts, int count, double limit)
{
	int within = 0;

	qsort(amounts, count, sizeof(double), CompareAmounts);
	while (within < count && (limit -= amounts[within]) >= 0)
		within++;
	return within;
}

/* No plan empties more hosts than this returns, or as many in fewer moves than it sets. */
static int
MostHosts(const Packing *packing, int *least_moves)
{
	const Draft *draft = packing->draft;
	int count = list_length(packing->prospects);
	double *amounts = palloc(sizeof(double) * count);
	int most = count;

	RelocationSurvey(packing->relocation);
	for (int i = 0; i < draft->resource_count; i++)
	{
		foreach_ptr (Prospect, prospect, packing->prospects)
			amounts[foreach_current_index(prospect)] = SpareTaken(draft, prospect->host, i);

		int within = CountWithin(amounts, count, packing->relocation->slack[i]);

		most = Min(most, within);
	}
	foreach_ptr (Prospect, prospect, packing->prospects)
		amounts[foreach_current_index(prospect)] = MovesToEmpty(draft, prospect->host);
	count = CountWithin(amounts, count, draft->asked->max_moves);
	most = Min(most, count);
	*least_moves = 0;
	for (int i = 0; i < most; i++)
		*least_moves += (int) amounts[i];
	return most;
}

List *
PlanPack(Draft *draft)
{
	Relocation *relocation = RelocationOf(draft);
	Packing packing = {.draft = draft, .relocation = relocation};

	for (int host = 0; host < draft->host_count; host++)
	{
		draft->hosts[host].is_closed = draft->hosts[host].instances == 0;
		if (draft->hosts[host].is_closed || !draft->hosts[host].is_listed)
			continue;
		packing.prospects = lappend(packing.prospects, palloc0(sizeof(Prospect)));
		((Prospect *) llast(packing.prospects))->host = host;
	}

	int least_moves;
	int most_hosts = MostHosts(&packing, &least_moves);

	for (int round = 0; round < MOST_ROUNDS; round++)
	{
		int64 before = relocation->effort;
		bool was_trusting = !relocation->always_rehearses;

		PlayRound(&packing, round);
		if (packing.hosts >= most_hosts && list_length(packing.plan) <= least_moves)
			break;
		if (2 * relocation->effort - before > relocation->most_effort &&
		    !(was_trusting && relocation->always_rehearses && !packing.plan))
			break;
		TakeRoundBack(&packing);
	}
	return packing.plan;
}
