/*
 * relocate.c
 *	  Finding other hosts for instances that must go, and pushing others aside for them.
 *
 * This is a search by ejection chains. The instances without a host wait, and the most difficult one goes
 * next. One that finds no room grows more difficult, so in the end it is the easy ones that are left over.
 */
#include "postgres.h"

#include "rebalance/relocate.h"
#include "rebalance/relocation.h"
#include "utils/memutils.h"

/* The effort of a plan grows with the moves that it may have, between these limits. See Relocation. */
#define EFFORT_PER_MOVE 600000
#define LEAST_EFFORT (50 * EFFORT_PER_MOVE)
#define MOST_EFFORT 400000000

/* How often that is granted anew while a plan is being carried out. */
#define MOST_RENEWALS 2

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

/* A search gives up after so many steps in a row that change nothing. By then every stay has ended. */
#define MOST_STALLS (2 * LONGEST_STAY)

/* What a step usually needs. It is kept from one to the next. */
#define STEP_BYTES ((Size) 256 * 1024)

typedef enum Step
{
	STEP_LANDED, /* in free room */
	STEP_PUSHED,
	STEP_STALLED,
	STEP_HOPELESS
} Step;

static int
CompareUrgency(const pairingheap_node *left, const pairingheap_node *right, void *arg)
{
	const Transit *a = pairingheap_const_container(Transit, node, left);
	const Transit *b = pairingheap_const_container(Transit, node, right);

	if (a->urgency != b->urgency)
		return a->urgency > b->urgency ? 1 : -1;
	return PlacementsCompare(b->mover->placement, a->mover->placement);
}

static int64
FullPatience(const Relocation *relocation)
{
	return Min(relocation->most_effort / SEARCHES_IN_EFFORT,
	           PATIENCE_PER_INSTANCE * Max(DraftInstances(relocation->draft), 30));
}

Relocation *
RelocationOf(Draft *draft)
{
	if (draft->relocation)
		return draft->relocation;

	MemoryContext caller = MemoryContextSwitchTo(draft->context);
	Relocation *relocation = draft->relocation = palloc0(sizeof(Relocation));
	int64 instances = DraftInstances(draft);

	relocation->draft = draft;
	relocation->step_context = AllocSetContextCreate(draft->context, "schedpg relocation", STEP_BYTES,
	                                                 STEP_BYTES, ALLOCSET_DEFAULT_MAXSIZE);
	relocation->most_effort =
	    Min(MOST_EFFORT, Max(LEAST_EFFORT, EFFORT_PER_MOVE * Min(draft->asked->max_moves, instances)));
	relocation->patience = FullPatience(relocation);
	relocation->push_cost = 1;
	relocation->is_last_resort = palloc0(sizeof(bool) * draft->host_count);
	relocation->preludes = palloc0(sizeof(struct Prelude *) * draft->host_count);
	relocation->waiting = pairingheap_allocate(CompareUrgency, NULL);
	pg_prng_seed(&relocation->noise, 0);
	MemoryContextSwitchTo(caller);
	return relocation;
}

/*
 * A plan that took luck to find takes about as much luck to find again, whatever the effort. So the call that
 * has to find the rest of a plan gets more effort than the one that began it. Its sign is that the newest
 * placement came by a move.
 */
bool
RelocationRenew(Relocation *relocation)
{
	const Placement *newest = relocation->draft->newest;

	if (!newest || !HasMovedBefore(newest) || relocation->renewals == MOST_RENEWALS ||
	    (relocation->renewals + 2) * relocation->most_effort > MOST_EFFORT)
		return false;
	relocation->renewals++;
	relocation->effort = 0;
	relocation->patience = FullPatience(relocation);
	return true;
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

/*
 * Later plans may bring the instances back to where they were, and the same noise would then repeat those
 * plans for ever. But each move gives an instance a new id. Only the distance between two ids is taken, so
 * that it does not matter what the database has placed before.
 */
static void
Reseed(Relocation *relocation, const Placement *ejected, const Placement *ejector)
{
	pg_prng_seed(&relocation->noise, pg_prng_uint64(&relocation->noise) +
	                                     (HasMovedBefore(ejected) ? ejected->id - ejector->id : 0));
}

static bool
LandByPushing(Relocation *relocation, Mover *mover)
{
	List *ejected = NIL;

	if (!LandByExchange(relocation, mover) && !LandByEjecting(relocation, mover, &ejected))
		return false;
	foreach_ptr (Mover, other, ejected)
	{
		Wait(relocation, other);
		Reseed(relocation, other->placement, mover->placement);
	}

	int64 stay = (int64) pg_prng_uint64_range(&relocation->noise, SHORTEST_STAY, LONGEST_STAY);

	mover->transit->stays_until = mover->transit->is_tied ? PG_INT64_MAX : relocation->step + stay;
	return true;
}

/* Gives the most urgent instance a host, or lets it wait again. */
static Step
TakeStep(Relocation *relocation, bool pushes)
{
	Transit *transit = pairingheap_container(Transit, node, pairingheap_remove_first(relocation->waiting));
	Mover *mover = transit->mover;
	bool was_at_home = mover->at == mover->home;
	Step step = STEP_LANDED;

	relocation->step++;
	if ((transit->is_evacuee || !TransitReturn(relocation, mover)) && !LandInFreeRoom(relocation, mover))
	{
		if (!pushes)
			return STEP_HOPELESS;
		if (transit->failures++ == 0)
		{
			transit->failed_before = relocation->last_failed;
			relocation->last_failed = transit;
			transit->is_tied = !HasSomewhereToLand(relocation, mover);
		}
		if (transit->is_tied && transit->is_evacuee)
			return STEP_HOPELESS;
		step = LandByPushing(relocation, mover) ? STEP_PUSHED : STEP_STALLED;
	}
	relocation->waiting_at_home -= was_at_home;
	if (step == STEP_STALLED)
		Wait(relocation, mover);
	return step;
}

/* Only the steps that find no free room try the search's patience. */
static bool
PlaceAll(Relocation *relocation, bool pushes, bool *has_pushed)
{
	int64 patience = relocation->patience;
	int stalls = 0;
	Step step = MovesToSpare(relocation) < 0 ? STEP_HOPELESS : STEP_LANDED;

	while (step != STEP_HOPELESS && !pairingheap_is_empty(relocation->waiting))
	{
		int64 before = relocation->effort;
		MemoryContext caller = MemoryContextSwitchTo(relocation->step_context);

		step = TakeStep(relocation, pushes && patience > 0 && stalls < MOST_STALLS);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(relocation->step_context);
		stalls = step == STEP_STALLED ? stalls + 1 : 0;
		patience -= step == STEP_LANDED ? 0 : relocation->effort - before;
		*has_pushed |= step == STEP_PUSHED;
	}

	/* The next search starts without prejudice. */
	for (; relocation->last_failed; relocation->last_failed = relocation->last_failed->failed_before)
	{
		relocation->last_failed->failures = 0;
		relocation->last_failed->stays_until = 0;
		relocation->last_failed->is_tied = false;
	}
	return step != STEP_HOPELESS;
}

/* Returns the movers that have become evacuees. */
static List *
Enlist(Relocation *relocation, const List *movers, bool *is_reordered)
{
	const DraftHost *hosts = relocation->draft->hosts;
	List *enlisted = NIL;

	pairingheap_reset(relocation->waiting);
	relocation->waiting_at_home = 0;
	relocation->epoch++;
	foreach_ptr (Mover, mover, movers)
	{
		/* One that was only pushed to where it is stays free to go home. */
		if (!IsEvacuee(mover) && (!mover->transit || hosts[mover->home].is_closed))
		{
			TransitOf(relocation, mover)->is_evacuee = true;
			enlisted = lappend(enlisted, mover);
		}
		*is_reordered |= mover->arrival != NULL;
		if (mover->arrival && hosts[mover->at].is_closed)
			TransitShift(relocation, mover, NOWHERE);
		if (!mover->arrival)
			Wait(relocation, mover);
	}
	return enlisted;
}

/* Takes back the pushes that have become needless. Returns whether the other moves can be made in order. */
static bool
Review(Relocation *relocation, bool has_pushed)
{
	MemoryContext caller = MemoryContextSwitchTo(relocation->step_context);
	bool rehearses = relocation->is_intricate || relocation->always_rehearses;

	if (has_pushed)
		TransitsReturn(relocation);

	bool is_sound = !rehearses || TransitsRehearse(relocation);

	if (is_sound && rehearses && list_length(relocation->transits) > MOST_REHEARSED)
		TransitsSettle(relocation);
	MemoryContextSwitchTo(caller);
	return is_sound;
}

bool
RelocationSearch(Relocation *relocation, const List *movers, bool pushes)
{
	int mark = DraftMark(relocation->draft);
	bool is_reordered = false;
	bool has_pushed = false;

	foreach_ptr (Mover, mover, movers)
		if (!MoverMayMove(relocation->draft, mover))
			return false;
	Weigh(relocation, movers);

	/* Moves into free room are sound as they are, in the order in which they were found. */
	List *enlisted = Enlist(relocation, movers, &is_reordered);
	bool succeeds = PlaceAll(relocation, pushes, &has_pushed) &&
	                (!(has_pushed || is_reordered) || Review(relocation, has_pushed));

	if (!succeeds)
	{
		TransitUndo(relocation, mark);
		foreach_ptr (Mover, mover, enlisted)
			mover->transit->is_evacuee = false;
	}
	list_free(enlisted);
	return succeeds;
}

bool
Relocate(Draft *draft, const List *movers)
{
	Relocation *relocation = RelocationOf(draft);

	/* The homes of these evacuees may be open, so one may rely on another's going. */
	relocation->always_rehearses = true;

	bool succeeds = RelocationSearch(relocation, movers, true);

	TransitsSettle(relocation);

	/* Once the plan's effort is spent, further searches soon get only one step that pushes. */
	if (relocation->effort > relocation->most_effort)
		relocation->patience = Max(relocation->patience / 2, 1);
	return succeeds;
}
