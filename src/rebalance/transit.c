/*
 * transit.c
 *	  Keeping the moves of a search such that they can be made in some order.
 *
 * For most instances, amounts and groups by host tell that. Where devices, pools or wider rules have a say,
 * the moves are rehearsed.
 */
#include "postgres.h"

#include "rebalance/relocation.h"

#define STRETCH_HOSTS 1024

/* A host as it is when the pushes so far have been made, and no evacuee has moved. */
typedef struct Prelude
{
	int64 epoch;
	double free[DRAFT_MAX_RESOURCES];
	List *lingering;      /* the residents that are still there then, though the draft has them elsewhere */
	int64 last_arrival;   /* the turn of the last push to it, or -1 */
	int64 last_departure; /* likewise, from it */
} Prelude;

Transit *
TransitOf(Relocation *relocation, Mover *mover)
{
	if (!mover->transit)
	{
		MemoryContext caller = MemoryContextSwitchTo(relocation->draft->context);

		mover->transit = palloc0(sizeof(Transit));
		mover->transit->mover = mover;
		relocation->transits = lappend(relocation->transits, mover->transit);
		MemoryContextSwitchTo(caller);
	}
	return mover->transit;
}

static bool
IsPushed(const Mover *mover)
{
	return mover->transit && !mover->transit->is_evacuee && mover->arrival;
}

static void
AddSize(const Draft *draft, double *free, const Mover *mover, int sign)
{
	for (int i = 0; i < draft->resource_count; i++)
		free[i] += sign * mover->size[i];
}

static const Prelude *
PreludeOf(Relocation *relocation, int host)
{
	Draft *draft = relocation->draft;
	const DraftHost *now = &draft->hosts[host];
	Prelude *prelude = relocation->preludes[host];

	if (prelude && prelude->epoch == relocation->epoch)
		return prelude;

	MemoryContext caller = MemoryContextSwitchTo(draft->context);

	if (!prelude)
		prelude = relocation->preludes[host] = palloc0(sizeof(Prelude));
	list_free(prelude->lingering);
	*prelude = (Prelude){.epoch = relocation->epoch, .last_arrival = -1, .last_departure = -1};
	memcpy(prelude->free, now->free, sizeof(double) * draft->resource_count);
	foreach_ptr (Mover, mover, now->arrivals)
		if (IsEvacuee(mover))
			AddSize(draft, prelude->free, mover, 1);
		else if (IsPushed(mover))
			prelude->last_arrival = Max(prelude->last_arrival, mover->turn);
	foreach_ptr (Mover, mover, now->residents)
		if (IsPushed(mover))
			prelude->last_departure = Max(prelude->last_departure, mover->turn);
		else if (mover->transit && mover->at != host)
		{
			AddSize(draft, prelude->free, mover, -1);
			prelude->lingering = lappend(prelude->lingering, mover);
		}
	relocation->effort += 50 + 4 * now->instances;
	MemoryContextSwitchTo(caller);
	return prelude;
}

static void
Outdate(Relocation *relocation, int host)
{
	if (host != NOWHERE && relocation->preludes[host])
		relocation->preludes[host]->epoch = -1;
}

/* Putting an instance on trial copies its host's totals. */
static void
CountTrial(Relocation *relocation, int host)
{
	const Draft *draft = relocation->draft;

	if (host != NOWHERE)
		relocation->effort += 400 + 80 * draft->resource_count + 8 * draft->hosts[host].instances;
}

/* Whether more than amounts and groups by host decide where the instance fits beside others. */
static bool
IsIntricate(Draft *draft, Mover *mover)
{
	const Decision *decision = MoverDecision(draft, mover);
	const Rule *destination = draft->asked->destination;

	foreach_ptr (PlacementGroup, group, decision->request->groups)
		if (!GroupLimitsEachHost(group))
			return true;
	return mover->placement->devices || decision->uses_pools || decision->exclusive ||
	       decision->request->overrides || (decision->depends & ON_USE) || decision->fleet->reservations ||
	       (destination && destination->reads_usage);
}

void
TransitShift(Relocation *relocation, Mover *mover, int host)
{
	Draft *draft = relocation->draft;

	TransitOf(relocation, mover);
	if (host != NOWHERE && host != mover->home)
		relocation->is_intricate |= IsIntricate(draft, mover);
	CountTrial(relocation, mover->at);
	CountTrial(relocation, host);
	Outdate(relocation, mover->home);
	Outdate(relocation, mover->at);
	Outdate(relocation, host);
	DraftShift(draft, mover, host);
	relocation->is_intricate |= mover->arrival && mover->arrival->devices;
}

void
TransitUndo(Relocation *relocation, int mark)
{
	relocation->effort += (int64) (DraftMark(relocation->draft) - mark) * 1500;
	DraftUndo(relocation->draft, mark);
	relocation->epoch++;
}

Decision *
TransitDecision(Relocation *relocation, Mover *mover)
{
	if (relocation->draft->judged != mover)
	{
		relocation->effort += mover->request ? 1500 : 6000;
		CountTrial(relocation, mover->home);
	}
	return MoverDecision(relocation->draft, mover);
}

/* Each step of a search begins with another stretch. */
Shortlist *
TransitShortlist(Relocation *relocation, Mover *mover, int depends, HostCost price, void *arg)
{
	TransitDecision(relocation, mover);
	return ShortlistBegin(
	    relocation->draft, mover,
	    (ShortlistTerms){depends, price, arg, STRETCH_HOSTS, relocation->step, &relocation->effort});
}

bool
TransitAdmits(Relocation *relocation, Mover *mover, int host)
{
	relocation->effort += TransitDecision(relocation, mover)->depends & ON_USE ? 2000 : 300;
	return DraftAdmits(relocation->draft, mover, host);
}

/* A later push may have taken the room that the instance left. */
bool
TransitMayLift(Relocation *relocation, Mover *mover)
{
	if (mover->at == mover->home)
		return MoverMayMove(relocation->draft, mover);
	return IsEvacuee(mover) ||
	       (mover->transit && PreludeOf(relocation, mover->home)->last_arrival < mover->turn);
}

static bool
SharesGroupWithAny(const Mover *mover, const List *others)
{
	foreach_ptr (Mover, other, others)
		if (MoversShareGroup(mover, other))
			return true;
	return false;
}

bool
TransitHasRoom(Relocation *relocation, const Mover *mover, int host)
{
	if (IsEvacuee(mover) || host == mover->home)
		return true;

	const Prelude *prelude = PreludeOf(relocation, host);

	return SizeFits(relocation->draft, mover->size, prelude->free) &&
	       !SharesGroupWithAny(mover, prelude->lingering);
}

/* The arrivals at a host take their devices afresh. Returns false if one is no longer admitted. */
static bool
JudgeArrivals(Relocation *relocation, int host)
{
	foreach_ptr (Mover, mover, list_copy(relocation->draft->hosts[host].arrivals))
	{
		int64 turn = mover->turn;

		if (!mover->transit)
			continue;
		if (!TransitAdmits(relocation, mover, host))
			return false;
		if (mover->arrival->devices)
			TransitShift(relocation, mover, host);
		mover->turn = turn;
	}
	return true;
}

bool
TransitReturn(Relocation *relocation, Mover *mover)
{
	Draft *draft = relocation->draft;
	const DraftHost *home = &draft->hosts[mover->home];
	int mark = DraftMark(draft);

	if (home->is_closed || (home->arrivals && !SizeFits(draft, mover->size, home->free)))
		return false;

	bool is_doubtful = relocation->is_intricate || mover->placement->devices || mover->placement->exclusive ||
	                   SharesGroupWithAny(mover, home->arrivals);

	TransitShift(relocation, mover, mover->home);
	if (!is_doubtful || JudgeArrivals(relocation, mover->home))
		return true;
	TransitUndo(relocation, mark);
	return false;
}

static int
CompareOrder(const ListCell *left, const ListCell *right)
{
	const Mover *a = lfirst(left);
	const Mover *b = lfirst(right);

	if (IsEvacuee(a) != IsEvacuee(b))
		return IsEvacuee(a) ? 1 : -1;
	return (a->turn > b->turn) - (a->turn < b->turn);
}

static List *
MovesInOrder(Relocation *relocation, bool with_evacuees)
{
	List *movers = NIL;

	foreach_ptr (Transit, transit, relocation->transits)
		if (transit->mover->arrival && (with_evacuees || !transit->is_evacuee))
			movers = lappend(movers, transit->mover);
	relocation->effort += 5 * list_length(relocation->transits) + 50 * list_length(movers);
	list_sort(movers, CompareOrder);
	return movers;
}

/* If nobody has left its home after it, the home has never been fuller since than it is now. */
static bool
NobodyNeedsItGone(Relocation *relocation, const Mover *mover)
{
	const Prelude *home = PreludeOf(relocation, mover->home);

	return home->last_arrival < mover->turn ||
	       (home->last_departure == mover->turn && SizeFits(relocation->draft, mover->size, home->free));
}

void
TransitsReturn(Relocation *relocation)
{
	List *pushed = MovesInOrder(relocation, false);

	for (int i = list_length(pushed) - 1; i >= 0; i--)
		if (NobodyNeedsItGone(relocation, list_nth(pushed, i)))
			TransitReturn(relocation, list_nth(pushed, i));
	list_free(pushed);
}

bool
TransitsRehearse(Relocation *relocation)
{
	List *movers = MovesInOrder(relocation, true);
	List *hosts = NIL;

	foreach_ptr (Mover, mover, movers)
	{
		hosts = lappend_int(hosts, mover->at);
		TransitShift(relocation, mover, mover->home);
	}
	foreach_ptr (Mover, mover, movers)
	{
		int host = list_nth_int(hosts, foreach_current_index(mover));

		if (TransitAdmits(relocation, mover, host))
			TransitShift(relocation, mover, host);
		else if (!LandInFreeRoom(relocation, mover))
			return false;
	}
	return true;
}

void
TransitsSettle(Relocation *relocation)
{
	List *movers = MovesInOrder(relocation, true);

	foreach_ptr (Mover, mover, movers)
		mover->turn = relocation->draft->next_turn++;
	foreach_ptr (Transit, transit, relocation->transits)
		transit->mover->transit = NULL;
	list_free(movers);
	list_free_deep(relocation->transits);
	relocation->transits = NIL;
	relocation->is_intricate = false;
	relocation->epoch++;
}
