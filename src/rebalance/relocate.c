/*
 * relocate.c
 *	  Finding other hosts for instances that must go, and pushing others aside for them.
 *
 * This is a search by ejection chains. The instances without a host wait in a pool, and the most difficult
 *one goes next. One that finds no room grows more difficult, so in the end it is the easy ones that are left
 *over.
 */
#include "postgres.h"

#include "rebalance/relocate.h"
#include "rebalance/relocation.h"
#include "utils/memutils.h"

/* The effort of a plan grows with the moves that it may have, between these limits. */
#define EFFORT_PER_MOVE 600000
#define LEAST_EFFORT (50 * EFFORT_PER_MOVE)
#define MOST_EFFORT 600000000

/* One search gets a part of that. A small fleet has few ways to try, and gets less. */
#define SEARCHES_IN_EFFORT 20
#define PATIENCE_PER_INSTANCE 15000

/* An instance that has landed is not ejected for a number of steps in this range. */
#define SHORTEST_STAY 2
#define LONGEST_STAY 7

/* Rehearsing takes longer with each move, so beyond so many they are settled. */
#define MOST_REHEARSED 200

/* A larger fleet is surveyed less often than for each search. */
#define HOSTS_SURVEYED_PER_SEARCH 1024

static int
CompareUrgency(const pairingheap_node *left, const pairingheap_node *right, void *arg)
{
	const Transit *a = pairingheap_const_container(Transit, node, left);
	const Transit *b = pairingheap_const_container(Transit, node, right);

	if (a->urgency != b->urgency)
		return a->urgency > b->urgency ? 1 : -1;
	return PlacementsCompare(b->mover->placement, a->mover->placement);
}

Relocation *
RelocationOf(Draft *draft)
{
	if (draft->relocation)
		return draft->relocation;

	MemoryContext caller = MemoryContextSwitchTo(draft->context);
	Relocation *relocation = draft->relocation = palloc0(sizeof(Relocation));
	int64 instances = 0;

	for (int host = 0; host < draft->host_count; host++)
		instances += draft->hosts[host].instances;
	relocation->draft = draft;
	relocation->step_context = AllocSetContextCreate(draft->context, "schedpg step", 0, 65536, 1048576);
	relocation->most_effort =
	    Min(MOST_EFFORT, Max(LEAST_EFFORT, EFFORT_PER_MOVE * Min(draft->asked->max_moves, instances)));
	relocation->patience =
	    Min(relocation->most_effort / SEARCHES_IN_EFFORT, PATIENCE_PER_INSTANCE * Max(instances, 100));
	relocation->push_cost = 1;
	relocation->is_last_resort = palloc0(sizeof(bool) * draft->host_count);
	relocation->preludes = palloc0(sizeof(struct Prelude *) * draft->host_count);
	relocation->waiting = pairingheap_allocate(CompareUrgency, NULL);
	pg_prng_seed(&relocation->noise, 0);
	MemoryContextSwitchTo(caller);
	return relocation;
}

bool
HostTakesWork(const Draft *draft, int host)
{
	const Fleet *fleet = draft->view->fleet;
	int slot = draft->hosts[host].slot;

	return !draft->hosts[host].is_closed && BitIsSet(fleet->enabled, slot) &&
	       (!fleet->alive || BitIsSet(fleet->alive, slot));
}

void
RelocationSurvey(Relocation *relocation)
{
	const Draft *draft = relocation->draft;
	double instances = 0;

	memset(relocation->slack, 0, sizeof(relocation->slack));
	memset(relocation->average, 0, sizeof(relocation->average));
	for (int host = 0; host < draft->host_count; host++)
	{
		const DraftHost *surveyed = &draft->hosts[host];
		bool takes_work = HostTakesWork(draft, host);

		instances += surveyed->instances;
		for (int i = 0; i < draft->resource_count; i++)
		{
			relocation->slack[i] += takes_work ? Max(surveyed->free[i], 0) : 0;
			relocation->average[i] += surveyed->capacity[i] - surveyed->free[i];
		}
	}
	for (int i = 0; i < draft->resource_count; i++)
		relocation->average[i] /= Max(instances, 1);
	relocation->searches_to_survey = draft->host_count / HOSTS_SURVEYED_PER_SEARCH;
	relocation->effort += (int64) draft->host_count * (5 + draft->resource_count);
}

/* The less that will be left of a resource, the more it weighs. */
static void
Weigh(Relocation *relocation, const List *movers)
{
	int count = relocation->draft->resource_count;

	if (relocation->searches_to_survey-- <= 0)
		RelocationSurvey(relocation);
	for (int i = 0; i < count; i++)
	{
		double demand = 0;

		foreach_ptr (Mover, mover, movers)
			demand += mover->size[i];
		relocation->weights[i] =
		    1 / (Max(relocation->slack[i] - demand, 0) + 0.2 * Max(demand, relocation->average[i]) + 1);
	}

	double average = Bulk(relocation, relocation->average);

	for (int i = 0; average > 0 && i < count; i++)
		relocation->weights[i] /= average;
}

static void
Wait(Relocation *relocation, Mover *mover)
{
	Transit *transit = TransitOf(relocation, mover);

	transit->urgency = Difficulty(relocation, mover);
	relocation->waiting_at_home += mover->at == mover->home;
	pairingheap_add(relocation->waiting, &transit->node);
}

/* Returns false if the search is hopeless. */
static bool
PlaceNext(Relocation *relocation, bool ejects, bool *has_ejected)
{
	Transit *transit = pairingheap_container(Transit, node, pairingheap_remove_first(relocation->waiting));
	Mover *mover = transit->mover;
	bool was_at_home = mover->at == mover->home;
	List *ejected = NIL;

	relocation->step++;
	if (!(!transit->is_evacuee && TransitReturn(relocation, mover)) && !LandInFreeRoom(relocation, mover))
	{
		if (!ejects)
			return false;
		*has_ejected = true;
		transit->failures++;
		if (!LandByExchange(relocation, mover) && !LandByEjecting(relocation, mover, &ejected))
		{
			relocation->waiting_at_home -= was_at_home;
			Wait(relocation, mover);
			return transit->failures < 1000 &&
			       (transit->failures > 1 || !transit->is_evacuee || HasSomewhereToLand(relocation, mover));
		}
		transit->stays_until =
		    relocation->step + (int64) pg_prng_uint64_range(&relocation->noise, SHORTEST_STAY, LONGEST_STAY);
	}
	relocation->waiting_at_home -= was_at_home;
	foreach_ptr (Mover, other, ejected)
	{
		Wait(relocation, other);

		/* Each move begins a period, so planning again does not lead back to where it has been before. */
		pg_prng_seed(&relocation->noise, pg_prng_uint64(&relocation->noise) + other->placement->period);
	}
	return true;
}

/* Only steps that find no free room count against the search's patience. */
static bool
PlaceAll(Relocation *relocation, bool ejects, bool *has_ejected)
{
	MemoryContext caller = MemoryContextSwitchTo(relocation->step_context);
	int64 patience = relocation->patience;
	bool has_hope = true;

	while (has_hope && patience > 0 && !pairingheap_is_empty(relocation->waiting))
	{
		int64 before = relocation->effort;
		bool was_stuck = false;

		has_hope = PlaceNext(relocation, ejects, &was_stuck);
		patience -= was_stuck ? relocation->effort - before : 0;
		*has_ejected |= was_stuck;
		MemoryContextReset(relocation->step_context);
	}
	MemoryContextSwitchTo(caller);
	return has_hope && pairingheap_is_empty(relocation->waiting);
}

bool
RelocationSearch(Relocation *relocation, const List *movers, bool ejects)
{
	Draft *draft = relocation->draft;
	int mark = DraftMark(draft);
	List *enlisted = NIL;
	bool is_reordered = false;
	bool has_ejected = false;

	foreach_ptr (Mover, mover, movers)
		if (!MoverMayMove(draft, mover))
			return false;
	Weigh(relocation, movers);
	pairingheap_reset(relocation->waiting);
	relocation->waiting_at_home = 0;
	relocation->epoch++;
	foreach_ptr (Mover, mover, movers)
	{
		/* One that was only pushed here stays free to go home. */
		if (!IsEvacuee(mover) && (!mover->transit || draft->hosts[mover->home].is_closed))
		{
			TransitOf(relocation, mover)->is_evacuee = true;
			enlisted = lappend(enlisted, mover);
		}
		if (mover->arrival)
		{
			is_reordered = true;
			if (!draft->hosts[mover->at].is_closed && mover->transit->is_evacuee &&
			    draft->hosts[mover->home].is_closed)
				continue;
			TransitShift(relocation, mover, NOWHERE);
		}
		Wait(relocation, mover);
	}

	bool succeeds =
	    relocation->waiting_at_home <= DraftMovesLeft(draft) && PlaceAll(relocation, ejects, &has_ejected);

	if (succeeds && (has_ejected || is_reordered))
	{
		MemoryContext caller = MemoryContextSwitchTo(relocation->step_context);

		TransitsReturn(relocation);
		if (relocation->is_intricate || relocation->always_rehearses)
			succeeds = TransitsRehearse(relocation);
		MemoryContextSwitchTo(caller);
	}
	if (!succeeds)
	{
		TransitUndo(relocation, mark);
		foreach_ptr (Mover, mover, enlisted)
			mover->transit->is_evacuee = false;
	}
	list_free(enlisted);
	if (has_ejected)
		TransitsForgetFailures(relocation);
	if (succeeds && (has_ejected || is_reordered) &&
	    (relocation->is_intricate || relocation->always_rehearses) &&
	    list_length(relocation->transits) > MOST_REHEARSED)
		TransitsSettle(relocation);
	return succeeds;
}

bool
Relocate(Draft *draft, const List *movers)
{
	Relocation *relocation = RelocationOf(draft);

	/* The caller may have shifted and closed anything, and the homes of these evacuees may take others. */
	relocation->always_rehearses = true;

	bool succeeds = RelocationSearch(relocation, movers, true);

	TransitsSettle(relocation);

	/* Once the plan's effort is spent, each further search gets only a few steps. */
	if (relocation->effort > relocation->most_effort)
		relocation->patience = Max(relocation->patience / 2, 1);
	return succeeds;
}
