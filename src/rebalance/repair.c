/*
 * repair.c
 *	  The goal "repair": lowering the damage (damage.h) in few moves, the most pressing breach first.
 *
 * The breaches are mended one by one, and each kind is looked for only if moves are left for it. Since an
 * early move can take the room that a later one needed, a plan that leaves something broken gets rivals: one
 * that packs the misfits tightly and, on a small fleet, those of an exhaustive search.
 */
#include "postgres.h"

#include "rebalance/few_moves.h"
#include "rebalance/goals.h"
#include "rebalance/mend.h"
#include "rebalance/misfits.h"
#include "rebalance/relocate.h"

/* A breach that could not be mended is tried again after the others, whose moves may have made room. */
#define MOST_ROUNDS 3

/* For a search that can only save a move or help a soft group. */
#define LESSER_EFFORT (FEW_MOVES_EFFORT / 10)

typedef struct Repair
{
	Draft *draft;
	Mending *mending;
	Survey *survey;

	/* What has been looked for so far. */
	List *closing_hosts;
	bool knows_groups;
	List *groups;
	ByteMap *misfit_ids; /* NULL until the rules have been scanned */
	List *unsuitable_hosts;

	/* The best plan so far, and what it leaves. */
	List *plan;
	Damage left;

	/* What an exhaustive search must bring the damage down to, in the severities before "end". */
	Damage aim;
	Severity end;
	Amount misfits_to_move;
	List *last_moved; /* as of its last question */
} Repair;

static const Damage no_damage;

#define IsSound(damage, end) (DamageCompare(damage, &no_damage, end) == 0)

static List *
BrokenGroups(Repair *repair)
{
	if (!repair->knows_groups)
		repair->groups = SurveyGroups(repair->survey);
	repair->knows_groups = true;
	return repair->groups;
}

static List *
UnsuitableHosts(Repair *repair)
{
	if (!repair->misfit_ids)
		repair->unsuitable_hosts = HostsWithBrokenRules(repair->draft, &repair->misfit_ids);
	return repair->unsuitable_hosts;
}

static List *
UnsuitedResidents(Repair *repair, int host)
{
	List *movers = NIL;

	foreach_ptr (Mover, mover, DraftResidents(repair->draft, host))
		if (ByteMapGet(repair->misfit_ids, &mover->placement->id, sizeof(int64)))
			movers = lappend(movers, mover);
	return movers;
}

static void
MendGroups(Repair *repair, Severity severity)
{
	foreach_ptr (Breach, breach, MayGoOn(repair->mending) ? BrokenGroups(repair) : NIL)
		if (breach->severity == severity)
			Mend(repair->mending, breach);
}

static void
MendRound(Repair *repair)
{
	Mending *mending = repair->mending;

	foreach_int (host, repair->closing_hosts)
		if (MayGoOn(mending))
			MendMisfits(mending, DraftResidents(repair->draft, host));
	foreach_ptr (Breach, breach, repair->survey->overbooked)
		Mend(mending, breach);
	MendGroups(repair, STRICT_GROUP);
	foreach_int (host, MayGoOn(mending) ? UnsuitableHosts(repair) : NIL)
		if (MayGoOn(mending))
			MendMisfits(mending, UnsuitedResidents(repair, host));
	MendGroups(repair, SOFT_GROUP);
}

static void
MendAll(Repair *repair)
{
	for (int round = 0; round < MOST_ROUNDS; round++)
	{
		int mark = DraftMark(repair->draft);

		MendRound(repair);
		if (DraftMark(repair->draft) == mark || IsSound(&repair->survey->damage, SEVERITIES))
			return;
	}
}

/* Makes the draft the plan if it is the best so far. */
static void
Offer(Repair *repair)
{
	Mending *mending = repair->mending;

	while (repair->draft->moved)
	{
		int order = repair->plan ? DamageCompare(&repair->survey->damage, &repair->left, SEVERITIES) : -1;

		if (order > 0 || (order == 0 && list_length(repair->draft->moved) >= list_length(repair->plan)))
			break;
		foreach_ptr (Mover, mover, repair->draft->moved)
			if (KnownMisfit(mover))
				mover->reason = KnownMisfit(mover)->reason;

		List *plan = DraftSchedule(repair->draft);

		if (plan)
		{
			repair->plan = plan;
			repair->left = repair->survey->damage;
			break;
		}

		/* The draft charges no quota, for one, so its later steps may prove impossible. */
		MendingUndo(mending, list_nth_int(mending->marks, list_length(mending->marks) / 2));
	}
}

/* The misfits of each host are placed as one problem, and where they fit most tightly. */
static void
PackMisfits(Repair *repair, const List *residents)
{
	Damage before = repair->survey->damage;
	int mark = DraftMark(repair->draft);
	const List *misfits = MisfitsByBulk(repair->survey, residents);

	if (misfits && Relocate(repair->draft, misfits))
		KeepIfBetter(repair->mending, mark, &before);
}

static void
TryTightly(Repair *repair)
{
	MendingUndo(repair->mending, 0);
	foreach_int (host, repair->closing_hosts)
		PackMisfits(repair, DraftResidents(repair->draft, host));
	foreach_int (host, repair->unsuitable_hosts)
		PackMisfits(repair, UnsuitedResidents(repair, host));
	MendAll(repair);
	Offer(repair);
}

/* Work on a host that is not to be relieved may move only to make room there. */
static bool
MovesOnlyWhatItMay(const Draft *draft)
{
	bool is_lifting = false;
	bool has_stray = false;

	foreach_ptr (Mover, mover, draft->moved)
	{
		is_lifting |= mover->at == NOWHERE;
		has_stray |= !draft->hosts[mover->home].is_listed && !draft->hosts[mover->home].arrivals;
	}
	return is_lifting || !has_stray;
}

static void
FollowSearch(Repair *repair)
{
	List *changed = list_concat(repair->last_moved, repair->draft->moved);

	SurveyUpdate(repair->survey, changed);
	list_free(changed);
	repair->last_moved = list_copy(repair->draft->moved);
}

static bool
IsAtAim(Draft *draft, void *arg)
{
	Repair *repair = arg;

	FollowSearch(repair);
	return DamageCompare(&repair->survey->damage, &repair->aim, repair->end) <= 0 &&
	       MovesOnlyWhatItMay(draft);
}

/* Lifting a member may upset its group, but never adds a misfit or an overbooking. */
static bool
IsNearAim(Draft *draft, void *arg)
{
	Repair *repair = arg;

	FollowSearch(repair);
	return DamageCompare(&repair->survey->damage, &repair->aim, STRICT_GROUP) <= 0;
}

static bool
HasEnoughMisfits(Draft *draft, Mover *const *movers, int count, void *arg)
{
	Amount missing = ((const Repair *) arg)->misfits_to_move;

	for (int i = 0; i < count; i++)
		missing -= KnownMisfit(movers[i]) != NULL;
	return missing <= 0;
}

static bool
IsBalancing(Draft *draft, Mover *mover, void *arg)
{
	foreach_ptr (PlacementGroup, group, MoverRequest(draft, mover)->groups)
		if (group->policy == GROUP_BALANCED)
			return true;
	return false;
}

/* The first of the breaches that the instance has a part in, or NULL. */
static const Breach *
BreachLeftBy(Repair *repair, Mover *mover)
{
	foreach_ptr (Breach, breach, BreachesOf(repair->survey, mover))
		if (IsBroken(breach) && MayRelieve(repair->draft, mover->home) &&
		    IsCulprit(repair->survey, breach, mover))
			return breach;
	return NULL;
}

/* Readies the empty draft for a search. Returns the instances that may move, with the culprits first. */
static List *
SearchedMovers(Repair *repair)
{
	Draft *draft = repair->draft;
	List *culprits = NIL;
	List *others = NIL;

	for (int host = 0; host < draft->host_count; host++)
		foreach_ptr (Mover, mover, draft->hosts[host].instances > 0 ? DraftResidents(draft, host) : NIL)
		{
			if (!MoverMayMove(draft, mover))
				continue;

			const Breach *breach = BreachLeftBy(repair, mover);

			mover->reason = breach ? breach->reason : NULL;
			mover->must_leave = breach && breach->severity < SOFT_GROUP;
			if (breach)
				culprits = lappend(culprits, mover);
			else
				others = lappend(others, mover);
		}
	return list_concat(culprits, others);
}

/* Looks for a plan that begins with so many moves or fewer, which leave no more than that damage. */
static bool
TryFewMoves(Repair *repair, Damage aim, Severity end, int most_moves, int64 effort)
{
	MendingUndo(repair->mending, 0);

	Damage before = repair->survey->damage;

	/* Each misfit takes a move of its own. */
	repair->misfits_to_move = before.sums[MISFIT] - aim.sums[MISFIT];
	if (repair->misfits_to_move > most_moves || DamageCompare(&before, &aim, end) <= 0)
		return false;

	FewMovesGoal goal = {.is_reached = IsAtAim,
	                     .gains_by_arrival = IsBalancing,
	                     .is_within_reach = IsNearAim,
	                     .may_suffice = HasEnoughMisfits,
	                     .arg = repair,
	                     .movers = SearchedMovers(repair),
	                     .most_moves = most_moves,
	                     .effort = effort};

	repair->aim = aim;
	repair->end = end;

	bool is_found = goal.movers && SearchFewMoves(repair->draft, &goal);

	FollowSearch(repair);
	foreach_ptr (Mover, mover, goal.movers)
	{
		mover->must_leave = false;
		mover->reason = mover->at == mover->home ? NULL : mover->reason;
	}
	if (!is_found || !KeepIfBetter(repair->mending, 0, &before))
		return false;
	MendAll(repair);
	Offer(repair);
	return true;
}

/* Damage that is no more than this is less than the given one, in something graver than a soft group. */
static Damage
JustBelow(Damage damage)
{
	damage.sums[STRICT_GROUP]--;
	return damage;
}

/* A plan that max_moves has cut short has the most pressing moves. It yields only to one that mends all. */
static void
SearchSmallFleet(Repair *repair, bool is_cut_short)
{
	const Damage *left = &repair->left;

	if (!IsSound(left, SOFT_GROUP) &&
	    !TryFewMoves(repair, no_damage, SOFT_GROUP, FEW_MOVES, FewMovesEffort(repair->draft)))
	{
		if (is_cut_short)
			return;
		TryFewMoves(repair, JustBelow(*left), SOFT_GROUP, FEW_MOVES, LESSER_EFFORT);
	}
	if (IsSound(left, SOFT_GROUP) && !IsSound(left, SEVERITIES))
		TryFewMoves(repair, no_damage, SEVERITIES, FEW_MOVES, LESSER_EFFORT);
	if (list_length(repair->plan) > 1)
		TryFewMoves(repair, *left, SEVERITIES, Min(list_length(repair->plan) - 1, FEW_MOVES), LESSER_EFFORT);
}

/* Plans can be compared only if each is held against all the breaches. */
static void
FindAll(Repair *repair)
{
	BrokenGroups(repair);
	foreach_int (host, repair->closing_hosts)
		MisfitsByBulk(repair->survey, DraftResidents(repair->draft, host));
	foreach_int (host, UnsuitableHosts(repair))
		MisfitsByBulk(repair->survey, UnsuitedResidents(repair, host));
}

List *
PlanRepair(Draft *draft)
{
	Mending *mending = MendingCreate(draft);
	Repair repair = {draft, mending, mending->survey, HostsLeavingService(draft)};
	bool is_small = DraftInstances(draft) <= FEW_MOVES_INSTANCES;

	if (is_small)
		FindAll(&repair);
	MendAll(&repair);

	bool is_cut_short = !MayGoOn(mending);

	Offer(&repair);
	if (!repair.plan)
		repair.left = repair.survey->damage;
	if (!is_cut_short && repair.plan && repair.left.sums[MISFIT] > 0)
		TryTightly(&repair);
	if (is_small)
		SearchSmallFleet(&repair, is_cut_short);
	return repair.plan;
}
