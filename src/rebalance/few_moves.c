/*
 * few_moves.c
 *	  An exhaustive search for the fewest moves, up to three, that reach a goal.
 *
 * It chooses the instances first, then their order, and their hosts last. Most choices end early, by a
 * relaxation: the instances are only lifted off their hosts, and arrive nowhere. An arrival mostly takes room
 * and gives nothing, so what fails without it fails with it. Where an arrival could help, it is made.
 */
#include "postgres.h"

#include "base/names.h"
#include "miscadmin.h"
#include "rebalance/few_moves.h"

/* Passing over so many hosts takes about as long as one shift. */
#define HOSTS_PER_EFFORT 128

/* And so does ruling out so many sets of instances by their amounts. */
#define SETS_PER_EFFORT 64

/* An instance that has somewhere to go. */
typedef struct Choice
{
	Mover *mover;
	int number;
	bool has_room;   /* on some other host, before any move */
	bool reads_use;  /* so that any arrival may open a host to it */
	bool helps_goal; /* by arriving */
	bool has_shares; /* which devices or pools it gets depends on all that went before */
} Choice;

typedef struct FewMoves
{
	Draft *draft;
	FewMovesGoal *goal;
	List *choices;
	int64 sets;
	int length;
	Choice *sequence[FEW_MOVES];
} FewMoves;

void
RoomWithout(const Draft *draft, int host, Mover *const *movers, int count, double *room)
{
	/* A host that is overbooked on one device may get room on another. */
	for (int i = 0; i < draft->resource_count; i++)
	{
		room[i] = Max(draft->hosts[host].free[i], 0);
		for (Mover *const *mover = movers; mover < movers + count; mover++)
			room[i] += (*mover)->home == host ? (*mover)->size[i] : 0;
	}
}

static bool
HasEffortLeft(const FewMoves *search)
{
	CHECK_FOR_INTERRUPTS();
	return search->goal->effort > 0;
}

static void
Shift(FewMoves *search, const Choice *choice, int host)
{
	search->goal->effort--;
	DraftShift(search->draft, choice->mover, host);
}

static bool
IsReached(FewMoves *search)
{
	search->goal->effort--;
	return search->goal->is_reached(search->draft, search->goal->arg);
}

static bool
Admits(FewMoves *search, const Choice *choice, int host)
{
	Draft *draft = search->draft;

	if (host == choice->mover->home || draft->hosts[host].is_closed ||
	    !MoverMayFit(draft, choice->mover, host))
		return false;
	search->goal->effort--;
	return DraftAdmits(draft, choice->mover, host);
}

/* Only under a strict "apart" rule is a peer never anything but in the way. */
static bool
ShareGroup(const Choice *earlier, const Choice *later, bool only_if_helpful)
{
	foreach_ptr (PlacementGroup, group, later->mover->request->groups)
		if (!(only_if_helpful && group->strict && group->policy == GROUP_APART) &&
		    NamesContain(earlier->mover->placement->groups, group->name))
			return true;
	return false;
}

/* A bit for each move from that one on, if the relaxation may leave its arrival out. */
static int
LiftsFrom(const FewMoves *search, int first)
{
	int lifts = 0;

	for (int i = search->length - 1; i >= first; i--)
	{
		const Choice *choice = search->sequence[i];
		bool arrives = choice->helps_goal;

		for (int later = i + 1; later < search->length; later++)
			arrives |=
			    search->sequence[later]->reads_use || ShareGroup(choice, search->sequence[later], true);
		if (arrives && choice->has_shares)
			break;
		lifts |= arrives ? 0 : 1 << i;
	}
	return lifts;
}

/* Of two moves that have nothing to do with each other, only one order need be tried. */
static bool
IsOtherOrderTried(const FewMoves *search, int turn, int host)
{
	const Choice *choice = search->sequence[turn];
	const Choice *before = turn > 0 ? search->sequence[turn - 1] : NULL;

	if (!before || before->number < choice->number || before->mover->at == NOWHERE)
		return false;
	return host != before->mover->home && host != before->mover->at &&
	       choice->mover->home != before->mover->at && !choice->reads_use && !before->reads_use &&
	       !(choice->mover->placement->shares && before->mover->placement->shares) &&
	       !ShareGroup(before, choice, false);
}

/*
 * Whether the sequence can be finished from that turn on, with those lifts in place of moves. If so, it stays
 * in the draft. It recurses once for each move.
 */
static bool
Finish(FewMoves *search, int turn, int lifts)
{
	if (turn == search->length)
		return IsReached(search);

	const Choice *choice = search->sequence[turn];
	bool is_lifted = (lifts & (1 << turn)) != 0;
	int mark = DraftMark(search->draft);
	int relaxed = lifts == 0 ? LiftsFrom(search, turn) : 0;

	if (relaxed != 0)
	{
		if (!Finish(search, turn, relaxed))
			return false;
		DraftUndo(search->draft, mark);
	}
	search->goal->effort -= search->draft->host_count / HOSTS_PER_EFFORT;
	for (int host = 0; host < search->draft->host_count && HasEffortLeft(search); host++)
	{
		if (IsOtherOrderTried(search, turn, host) || !Admits(search, choice, host))
			continue;
		Shift(search, choice, is_lifted ? NOWHERE : host);
		if (Finish(search, turn + 1, lifts))
			return true;
		DraftUndo(search->draft, mark);
		if (is_lifted)
			break;
	}
	return false;
}

static void
Swap(FewMoves *search, int a, int b)
{
	Choice *first = search->sequence[a];

	search->sequence[a] = search->sequence[b];
	search->sequence[b] = first;
}

static bool
TryOrders(FewMoves *search, int turn)
{
	if (turn == search->length)
		return Finish(search, 0, 0);
	for (int i = turn; i < search->length; i++)
	{
		Swap(search, turn, i);
		if (TryOrders(search, turn + 1))
			return true;
		Swap(search, turn, i);
	}
	return false;
}

/* The amounts let each chosen instance go to room that is free now, or to the home of one that can go. */
static bool
AllHaveRoom(const FewMoves *search, Mover *const *movers)
{
	bool can_go[FEW_MOVES];
	int stuck = 0;

	for (int i = 0; i < search->length; i++)
		stuck += !(can_go[i] = search->sequence[i]->has_room);
	for (int round = 1; round < search->length && stuck > 0 && stuck < search->length; round++)
		for (int i = 0; i < search->length; i++)
			for (int other = 0; other < search->length && !can_go[i]; other++)
			{
				double room[DRAFT_MAX_RESOURCES];

				if (!can_go[other] || movers[other]->home == movers[i]->home)
					continue;
				RoomWithout(search->draft, movers[other]->home, movers, search->length, room);
				stuck -= can_go[i] = SizeFits(search->draft, movers[i]->size, room);
			}
	return stuck == 0;
}

/* Most sets fail by arithmetic, which costs far less than shifting them. */
static bool
AmountsAllow(FewMoves *search)
{
	FewMovesGoal *goal = search->goal;
	Mover *movers[FEW_MOVES];

	goal->effort -= ++search->sets % SETS_PER_EFFORT == 0;
	for (int i = 0; i < search->length; i++)
		movers[i] = search->sequence[i]->mover;
	return AllHaveRoom(search, movers) &&
	       (!goal->may_suffice || goal->may_suffice(search->draft, movers, search->length, goal->arg));
}

/* Whether the goal could be reached if the chosen instances were gone. */
static bool
CouldSuffice(FewMoves *search)
{
	FewMovesGoal *goal = search->goal;
	int mark = DraftMark(search->draft);
	bool (*test)(Draft * draft, void *arg) = goal->is_reached;

	for (int i = 0; i < search->length; i++)
		if (search->sequence[i]->helps_goal)
			test = goal->is_within_reach;
	if (!test)
		return true;
	for (int i = 0; i < search->length; i++)
		Shift(search, search->sequence[i], NOWHERE);

	bool could_suffice = test(search->draft, goal->arg);

	goal->effort--;
	DraftUndo(search->draft, mark);
	return could_suffice;
}

/* Chooses so many more among the first choices. All sets of the likelier ones come before any other. */
static bool
TrySets(FewMoves *search, int missing, int among)
{
	if (missing == 0)
		return AmountsAllow(search) && CouldSuffice(search) && TryOrders(search, 0);
	for (int last = missing - 1; last < among && HasEffortLeft(search); last++)
	{
		search->sequence[missing - 1] = list_nth(search->choices, last);
		if (TrySets(search, missing - 1, last))
			return true;
	}
	return false;
}

/* Those on the hosts that may be relieved come first. */
static List *
AllMovers(Draft *draft)
{
	List *listed = NIL;
	List *others = NIL;

	if (DraftInstances(draft) > FEW_MOVES_INSTANCES)
		return NIL;
	for (int host = 0; host < draft->host_count; host++)
	{
		List **movers = draft->hosts[host].is_listed ? &listed : &others;

		if (draft->hosts[host].instances > 0)
			*movers = list_concat(*movers, DraftResidents(draft, host));
	}
	return list_concat(listed, others);
}

static void
AddChoice(FewMoves *search, Mover *mover)
{
	Draft *draft = search->draft;
	FewMovesGoal *goal = search->goal;
	const Rule *destination = draft->asked->destination;
	Choice choice = {.mover = mover,
	                 .number = list_length(search->choices),
	                 .has_shares = mover->placement->devices || mover->placement->shares};
	int host = DraftFirstAllowed(draft, mover);

	goal->effort -= 1 + (host == NOWHERE ? draft->host_count : host) / HOSTS_PER_EFFORT;
	if (host == NOWHERE)
		return;
	for (; host < draft->host_count && !choice.has_room; host++)
		choice.has_room = MoverMayFit(draft, mover, host) && DraftAllows(draft, mover, host);
	choice.reads_use =
	    (MoverDecision(draft, mover)->depends & ON_USE) || (destination && destination->reads_usage);
	choice.helps_goal = goal->gains_by_arrival && goal->gains_by_arrival(draft, mover, goal->arg);
	search->choices = lappend(search->choices, memcpy(palloc(sizeof(Choice)), &choice, sizeof(Choice)));
}

bool
SearchFewMoves(Draft *draft, FewMovesGoal *goal)
{
	FewMoves search = {.draft = draft, .goal = goal};
	int longest = Min(Min(goal->most_moves, FEW_MOVES), DraftMovesLeft(draft));

	if (longest < 1)
		return false;
	foreach_ptr (Mover, mover, goal->movers ? goal->movers : AllMovers(draft))
		if (HasEffortLeft(&search) && mover->at == mover->home && MoverMayMove(draft, mover))
			AddChoice(&search, mover);
	for (search.length = 1; search.length <= longest; search.length++)
		if (TrySets(&search, search.length, list_length(search.choices)))
			return true;
	return false;
}
