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
#define EFFORT_FOR_FIRST_HOST 300000000

/* A plan that has many moves may take longer, by so much for each. */
#define EFFORT_PER_MOVE_FOUND 10000
#define EFFORT_TO_SCHEDULE 10000 /* one move */

/* Up to so many hosts are ranked again whenever one has been emptied. */
#define HOSTS_ALWAYS_RANKED 450.0

/* No plan empties more hosts, or as many in fewer moves. */
typedef struct Bound
{
	int hosts;
	int moves;
	bool is_short_of_moves; /* they run out before the spare capacity does */
} Bound;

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
	List *untried;  /* Prospect, the cheapest last */
	List *emptied;  /* their hosts */
	int long_shots; /* how many were tried that are too large */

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
		moves_left -= ResidentsAtHome(draft, host);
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
		/* The load only breaks ties. */
		double moves = ResidentsAtHome(draft, prospect->host) + 0.01 * Load(draft, prospect->host);
		double budget = moves / Max(DraftMovesLeft(draft), 1);

		prospect->cost =
		    prospect->noise * (Max(prospect->space, budget) + 0.1 * Min(prospect->space, budget) +
		                       packing->instance_weight * moves * space / Max(instances, 1));
	}
	list_sort(packing->untried, CompareProspects);
	ShunNextHosts(packing);
	packing->relocation->effort += (int64) list_length(packing->untried) * (100 + 5 * draft->resource_count);
}

/* All that is on the host or has left it, or NIL if some of that cannot go. */
static List *
Evacuees(Packing *packing, const Prospect *prospect)
{
	Draft *draft = packing->draft;
	const DraftHost *host = &draft->hosts[prospect->host];

	/* Only an override could make an instance smaller on another host. */
	bool may_fit = !prospect->is_too_large;

	if (ResidentsAtHome(draft, prospect->host) > DraftMovesLeft(draft) ||
	    (prospect->is_too_large && packing->long_shots++ >= MOST_FAILURES))
		return NIL;
	foreach_ptr (Mover, mover, host->arrivals)
		if (!TransitMayLift(packing->relocation, mover))
			return NIL;
	foreach_ptr (Mover, mover, DraftResidents(draft, prospect->host))
	{
		if (!MoverMayMove(draft, mover))
			return NIL;
		may_fit = may_fit || MoverJob(draft, mover)->request.overrides;
	}

	List *movers = may_fit ? list_copy(host->arrivals) : NIL;

	foreach_ptr (Mover, mover, may_fit ? host->residents : NIL)
		if (mover->at == mover->home || mover->transit)
			movers = lappend(movers, mover);
	return movers;
}

static bool
Empty(Packing *packing, const Prospect *prospect, bool pushes)
{
	DraftHost *host = &packing->draft->hosts[prospect->host];
	List *movers = Evacuees(packing, prospect);

	host->is_closed = true;
	if (!movers || !RelocationSearch(packing->relocation, movers, pushes))
		host->is_closed = false;
	list_free(movers);
	return host->is_closed;
}

/* A large fleet is ranked again only after many hosts have been emptied, since each changes little. */
static int
HostsPerRanking(int untried)
{
	return 1 + (int) Min(untried / 8.0, pow(untried / HOSTS_ALWAYS_RANKED, 2));
}

static void
EmptyHosts(Packing *packing)
{
	Relocation *relocation = packing->relocation;
	int64 wasted = 0;
	int until_ranking = 0;

	while (packing->untried)
	{
		int64 earned = EFFORT_PER_MOVE_FOUND * (int64) list_length(packing->draft->moved);
		bool pushes = wasted < MOST_FAILURES * relocation->patience &&
		              relocation->effort < relocation->most_effort + earned;

		/* With the effort spent, it goes on while hosts can be emptied into free room. */
		CHECK_FOR_INTERRUPTS();
		if (!pushes &&
		    wasted > (packing->emptied || packing->plan ? relocation->patience : EFFORT_FOR_FIRST_HOST))
			break;
		if (until_ranking == 0)
		{
			RankUntried(packing);
			until_ranking = HostsPerRanking(list_length(packing->untried));
		}

		const Prospect *prospect = llast(packing->untried);
		int64 before = relocation->effort;

		packing->untried = list_delete_last(packing->untried);
		if (Empty(packing, prospect, pushes))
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
		mover->reason = psprintf(draft->hosts[mover->home].is_closed ? "empties host \"%s\""
		                                                             : "makes room on host \"%s\"",
		                         mover->placement->host);

	List *plan = DraftSchedule(draft);

	packing->relocation->effort += EFFORT_TO_SCHEDULE * (int64) list_length(draft->moved);

	/* If the arrays have misjudged the order of moves, further rounds do not trust them. */
	packing->relocation->always_rehearses |= !plan;
	if (!plan)
		return;
	packing->plan = plan;
	packing->hosts = hosts;
}

/* Cheap pushes empty most hosts, unless it is the moves that run out. The later the round, the more noise. */
static void
PlayRound(Packing *packing, int round, bool is_short_of_moves)
{
	static const double push_costs[2][3] = {{0.2, 1, 5}, {5, 1, 50}};
	static const double instance_weights[] = {0.2, 2};
	Relocation *relocation = packing->relocation;
	double noise = round < lengthof(instance_weights) ? 0 : 0.3 + 0.03 * round;

	relocation->push_cost = push_costs[is_short_of_moves][round % lengthof(push_costs[0])];
	packing->instance_weight = instance_weights[round % lengthof(instance_weights)];
	packing->untried = list_copy(packing->prospects);
	packing->emptied = NIL;
	packing->long_shots = 0;
	foreach_ptr (Prospect, prospect, packing->untried)
		prospect->noise = 1 + noise * pg_prng_double(&relocation->noise);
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

static Bound
BoundOf(const Packing *packing)
{
	const Draft *draft = packing->draft;
	int count = list_length(packing->prospects);
	double *amounts = palloc(sizeof(double) * count);
	Bound bound = {.hosts = count};

	RelocationSurvey(packing->relocation);
	for (int i = 0; i < draft->resource_count; i++)
	{
		foreach_ptr (Prospect, prospect, packing->prospects)
			amounts[foreach_current_index(prospect)] = SpareTaken(draft, prospect->host, i);

		int within = CountWithin(amounts, count, packing->relocation->slack[i]);

		bound.hosts = Min(bound.hosts, within);
	}
	foreach_ptr (Prospect, prospect, packing->prospects)
		amounts[foreach_current_index(prospect)] = ResidentsAtHome(draft, prospect->host);

	int affordable = CountWithin(amounts, count, draft->asked->max_moves);

	bound.is_short_of_moves = affordable < bound.hosts;
	bound.hosts = Min(bound.hosts, affordable);
	for (int i = 0; i < bound.hosts; i++)
		bound.moves += (int) amounts[i];
	return bound;
}

/* Closes the idle hosts, and returns the others that are listed. */
static List *
FindProspects(Draft *draft)
{
	List *prospects = NIL;

	for (int host = 0; host < draft->host_count; host++)
	{
		draft->hosts[host].is_closed = draft->hosts[host].instances == 0;
		if (draft->hosts[host].is_closed || !draft->hosts[host].is_listed)
			continue;

		Prospect *prospect = palloc0(sizeof(Prospect));

		prospect->host = host;
		prospects = lappend(prospects, prospect);
	}
	return prospects;
}

List *
PlanPack(Draft *draft)
{
	Relocation *relocation = RelocationOf(draft);
	Packing packing = {.draft = draft, .relocation = relocation, .prospects = FindProspects(draft)};
	Bound bound = BoundOf(&packing);

	/* A host that one wave left idle would get nothing from the next plan, and may have been switched off. */
	relocation->keeps_hosts_in_use = true;

	/* Two plans could push it to and fro for ever. The rest of the plan that moved it never needs to. */
	relocation->spares_last_move = true;
	for (int round = 0;; round++)
	{
		int64 before = relocation->effort;
		bool had_rehearsed = relocation->always_rehearses;

		PlayRound(&packing, round, bound.is_short_of_moves);

		bool is_optimal = packing.hosts >= bound.hosts && list_length(packing.plan) <= bound.moves;
		bool affords_another = relocation->effort + (relocation->effort - before) <= relocation->most_effort;
		bool has_lost_all = !packing.plan && relocation->always_rehearses != had_rehearsed;

		/* A round whose moves found no order is played again, whatever it has cost. */
		if (has_lost_all)
			relocation->effort = before;
		else if (is_optimal)
			break;
		else if (!affords_another || round + 1 >= MOST_ROUNDS)
		{
			if (!RelocationRenew(relocation))
				break;
			round = -1;
		}
		TakeRoundBack(&packing);
	}
	return packing.plan;
}
