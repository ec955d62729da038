/*
 * mend.c
 *	  Mending one breach at a time, by steps that each lower the damage.
 *
 * A step moves one instance, and perhaps others out of its way.
 */
#include "postgres.h"

#include "base/names.h"
#include "miscadmin.h"
#include "rebalance/mend.h"
#include "rebalance/relocate.h"
#include "utils/memutils.h"

/* Each step that is kept earns more, so a plan is cut short only where it is getting nowhere. */
#define FIRST_EFFORT 5000000
#define EFFORT_PER_STEP 20000

/* Culprits are compared over so many hosts at a time, so that a large group is not read whole. */
#define HOSTS_COMPARED 3

/* Up to so many culprits are compared afresh after each step. */
#define MOST_COMPARED 256

/* For one breach and one means. */
#define MOST_REFUSALS 128
#define MOST_GATHERING_PLACES 8

/* For one instance, the hosts that are passed over because other moves keep them busy. */
#define MOST_BUSY_HOSTS 128

/* How far a step may go, from the mildest up. */
typedef enum Means
{
	FREE_ROOM = 0,
	PUSHES = 1 << 0,
	WORSENS_SOFT_GROUPS = 1 << 1,
	ALL_MEANS = PUSHES | WORSENS_SOFT_GROUPS
} Means;

Mending *
MendingCreate(Draft *draft)
{
	Mending *mending = palloc(sizeof(Mending));

	*mending = (Mending){.draft = draft, .survey = SurveyCreate(draft), .effort = FIRST_EFFORT};
	mending->scratch = AllocSetContextCreate(draft->context, "schedpg step", ALLOCSET_DEFAULT_SIZES);
	return mending;
}

void
MendingUndo(Mending *mending, int mark)
{
	List *shifted = DraftShiftedSince(mending->draft, mark);

	DraftUndo(mending->draft, mark);
	SurveyUpdate(mending->survey, shifted);
	foreach_ptr (Mover, mover, shifted)
		if (mover->at == mover->home)
			mover->reason = NULL;
	list_free(shifted);
	while (mending->marks && llast_int(mending->marks) >= mark)
		mending->marks = list_delete_last(mending->marks);
}

bool
KeepIfBetter(Mending *mending, int mark, const Damage *before)
{
	List *shifted = DraftShiftedSince(mending->draft, mark);

	SurveyUpdate(mending->survey, shifted);
	list_free(shifted);
	if (DamageCompare(&mending->survey->damage, before, SEVERITIES) >= 0)
	{
		MendingUndo(mending, mark);
		return false;
	}
	mending->marks = lappend_int(mending->marks, mark);
	mending->effort += EFFORT_PER_STEP;
	return true;
}

/* The waves that occur so often in the list. */
static Bitmapset *
FullWaves(List *waves, int32 most)
{
	Bitmapset *full = NULL;

	list_sort(waves, list_int_cmp);
	for (int i = most - 1; i < list_length(waves); i++)
		if (list_nth_int(waves, i) == list_nth_int(waves, i - (most - 1)))
			full = bms_add_member(full, list_nth_int(waves, i));
	list_free(waves);
	return full;
}

/* The waves in which the host takes part in as many moves as it may. */
static Bitmapset *
FullWavesOfHost(const Draft *draft, int host)
{
	const DraftHost *busy = &draft->hosts[host];
	List *waves = NIL;

	if (draft->asked->max_per_host > list_length(draft->moved) + busy->open_moves)
		return NULL;
	for (int i = 0; i < busy->open_moves; i++)
		waves = lappend_int(waves, 0);
	foreach_ptr (Mover, mover, list_concat_copy(busy->arrivals, busy->residents))
		if (mover->arrival)
			waves = lappend_int(waves, mover->likely_wave);
	return FullWaves(waves, draft->asked->max_per_host);
}

static Bitmapset *
FullWavesOfGroup(const Draft *draft, const char *group)
{
	const Key *key = FleetKey(draft->view->fleet, KEY_GROUP, group);
	List *waves = NIL;

	foreach_ptr (OpenMove, move, draft->open_moves)
		if (NamesContain(move->to->groups, group))
			waves = lappend_int(waves, 0);
	foreach_ptr (Mover, mover, draft->moved)
		if (MoverIsIn(mover, key))
			waves = lappend_int(waves, mover->likely_wave);
	return FullWaves(waves, draft->asked->max_per_group);
}

/* Those that the instance cannot join, wherever it goes. Without max_per_host, no host is better for that. */
static Bitmapset *
WavesClosedTo(const Draft *draft, const Mover *mover)
{
	Bitmapset *closed = FullWavesOfHost(draft, mover->home);

	foreach_ptr (PlacementGroup, group, mover->request->groups)
		if (draft->asked->max_per_host != NO_LIMIT && GroupLimitsWaves(group))
			closed = bms_join(closed, FullWavesOfGroup(draft, group->name));
	return closed;
}

static int32
FirstWaveLeft(const Bitmapset *full)
{
	int32 wave = 0;

	while (bms_is_member(wave, full))
		wave++;
	return wave;
}

/*
 * The host that sched_move would choose among those that the draft admits it to, or NOWHERE. It passes over a
 * host for which max_per_host would make the move wait, if another can take it sooner.
 */
static int
BestHost(Mending *mending, Mover *mover)
{
	Draft *draft = mending->draft;
	const Decision *judged = MoverDecision(draft, mover);
	MemoryContext caller = MemoryContextSwitchTo(draft->decision_context);
	Ranking *ranking = RankingBegin(DecisionCreate(judged->fleet, judged->request), mover->within);
	const Bitmapset *closed = WavesClosedTo(draft, mover);
	int32 earliest = FirstWaveLeft(closed);
	int chosen = NOWHERE;
	Candidate best;

	for (int busy = 0; busy < MOST_BUSY_HOSTS && RankingBest(ranking, &best); RankingDrop(ranking, best.slot))
	{
		int host = draft->by_slot[best.slot];

		CHECK_FOR_INTERRUPTS();
		if (!DraftAdmits(draft, mover, host))
		{
			mending->effort--;
			continue;
		}

		int32 wave = FirstWaveLeft(bms_add_members(FullWavesOfHost(draft, host), closed));

		if (chosen == NOWHERE || wave < mover->likely_wave)
		{
			chosen = host;
			mover->likely_wave = wave;
		}
		if (wave == earliest)
			break;
		busy++;
	}
	MemoryContextSwitchTo(caller);
	return chosen;
}

/* Whether moving other instances could ever give it a host. */
static bool
HasHope(Mending *mending, Mover *mover)
{
	if (DraftFirstAllowed(mending->draft, mover) != NOWHERE)
		return true;
	mending->effort -= mending->draft->host_count / 8;
	return false;
}

static bool
TryWithin(Mending *mending, Mover *mover, Means means, const uint64 *within)
{
	Draft *draft = mending->draft;
	Damage before = mending->survey->damage;
	int mark = DraftMark(draft);

	mover->within = within;
	mover->must_leave = (means & WORSENS_SOFT_GROUPS) != 0;

	int host = means & PUSHES ? NOWHERE : BestHost(mending, mover);

	if (host != NOWHERE)
		DraftShift(draft, mover, host);
	else if ((means & PUSHES) && DraftMovesLeft(draft) > 1)
	{
		List *alone = list_make1(mover);

		Relocate(draft, alone);
		list_free(alone);
	}
	mover->within = NULL;
	mover->must_leave = false;
	return KeepIfBetter(mending, mark, &before);
}

/* The hosts where the instance would help all those of the groups that it can, or NULL for any host. */
static uint64 *
HelpfulHosts(Mending *mending, Mover *mover, const List *breaches, bool only_best)
{
	const Fleet *fleet = DraftFleet(mending->draft);
	Size size = sizeof(uint64) * FleetBlocks(fleet);
	uint64 *hosts = memcpy(palloc(size), fleet->present, size);
	MemoryContext caller = MemoryContextSwitchTo(mending->scratch);
	bool helps = false;

	foreach_ptr (Breach, breach, breaches)
		if (breach->group && IsBroken(breach))
			helps |= NarrowToHelpful(mending->survey, breach, mover, only_best, hosts);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(mending->scratch);
	if (helps)
		return hosts;
	pfree(hosts);
	return NULL;
}

/* It goes where it mends its groups as well if it can, since it moves only once. */
static bool
Step(Mending *mending, Breach *breach, Mover *mover, Means means)
{
	if ((means & WORSENS_SOFT_GROUPS) && !MoverHasSoftGroup(mending->draft, mover))
		return false;

	List *breaches = BreachesOf(mending->survey, mover);
	List *alone = list_make1(breach);
	uint64 *best = means & PUSHES ? NULL : HelpfulHosts(mending, mover, breaches, true);
	uint64 *enough = HelpfulHosts(mending, mover, alone, false);
	bool has_moved =
	    (best && TryWithin(mending, mover, means, best)) || TryWithin(mending, mover, means, enough);

	if (has_moved)
		mover->reason = breach->reason;
	if (best)
		pfree(best);
	if (enough)
		pfree(enough);
	list_free(breaches);
	list_free(alone);
	return has_moved;
}

void
MendMisfits(Mending *mending, const List *movers)
{
	foreach_ptr (Mover, mover, MisfitsByBulk(mending->survey, movers))
	{
		Breach *breach = KnownMisfit(mover);

		for (Means means = FREE_ROOM; means <= ALL_MEANS && IsBroken(breach) && MayGoOn(mending); means++)
			if (!Step(mending, breach, mover, means) && means == FREE_ROOM && !HasHope(mending, mover))
				BreachTolerate(mending->survey, breach);
	}
}

/* Passes over the culprits in *refused, and adds to them. Returns whether one has moved. */
static bool
MoveCulprits(Mending *mending, Breach *breach, Means means, const List *culprits, List **refused)
{
	bool has_moved = false;

	foreach_ptr (Mover, mover, culprits)
	{
		if (!IsBroken(breach) || !MayGoOn(mending) || list_length(*refused) >= MOST_REFUSALS ||
		    (has_moved && (breach->group || list_length(culprits) <= MOST_COMPARED)))
			break;
		if (mover->at != mover->home || list_member_ptr(*refused, mover))
			continue;
		if (Step(mending, breach, mover, means))
			has_moved = true;
		else
			*refused = lappend(*refused, mover);
	}
	return has_moved;
}

/* Returns whether some instance has moved. */
static bool
Lessen(Mending *mending, Breach *breach, Means means, List **refused)
{
	MemoryContext lists =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg culprits", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(lists);
	const List *hosts = HostsToRelieve(mending->survey, breach);
	bool has_moved = false;

	for (int next = 0; !has_moved && next < list_length(hosts) && list_length(*refused) < MOST_REFUSALS;)
	{
		List *some = NIL;

		while (next < list_length(hosts) && list_length(some) < HOSTS_COMPARED)
			some = lappend_int(some, list_nth_int(hosts, next++));

		const List *culprits = Culprits(mending->survey, breach, some);

		MemoryContextSwitchTo(caller);
		has_moved = MoveCulprits(mending, breach, means, culprits, refused);
		MemoryContextSwitchTo(lists);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(lists);
	return has_moved;
}

/* A soft group is worth no move but those of its own members. */
static void
Relieve(Mending *mending, Breach *breach)
{
	for (Means means = FREE_ROOM; means <= (breach->severity == SOFT_GROUP ? FREE_ROOM : ALL_MEANS); means++)
	{
		List *refused = NIL;

		while (IsBroken(breach) && MayGoOn(mending) && Lessen(mending, breach, means, &refused))
			CHECK_FOR_INTERRUPTS();
		list_free(refused);
	}
}

/* Returns false, and undoes it, unless that has mended the group or, where a part will do, has helped. */
static bool
GatherAt(Mending *mending, Breach *breach, int host, bool wholly)
{
	Damage before = mending->survey->damage;
	int mark = DraftMark(mending->draft);

	breach->anchor = host;
	BreachUpdate(mending->survey, breach);
	Relieve(mending, breach);
	breach->anchor = NOWHERE;
	BreachUpdate(mending->survey, breach);
	if (!wholly || !IsBroken(breach))
		return KeepIfBetter(mending, mark, &before);
	MendingUndo(mending, mark);
	return false;
}

/* The fullest domain takes the fewest moves, but it may be that only another has room for all. */
static void
Gather(Mending *mending, Breach *breach)
{
	int fullest_count;
	MemoryContext caller = MemoryContextSwitchTo(mending->scratch);
	const List *found = GatheringPlaces(mending->survey, breach, &fullest_count);

	MemoryContextSwitchTo(caller);

	List *places = list_truncate(list_copy(found), MOST_GATHERING_PLACES);

	MemoryContextReset(mending->scratch);
	foreach_int (host, list_length(places) > 1 ? places : NIL)
		if (GatherAt(mending, breach, host, true))
			return;
	foreach_int (host, list_truncate(places, fullest_count))
		if (GatherAt(mending, breach, host, false))
			return;

	/* With no member in any domain, the first to move chooses one. */
	if (fullest_count == 0)
		Relieve(mending, breach);
}

void
Mend(Mending *mending, Breach *breach)
{
	if (!IsBroken(breach) || !MayGoOn(mending))
		return;
	if (breach->group && breach->group->policy == GROUP_TOGETHER)
		Gather(mending, breach);
	else
		Relieve(mending, breach);
}
