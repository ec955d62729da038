/*
 * few_moves.h
 *	  An exhaustive search for the fewest moves, up to three, that reach a goal.
 */
#ifndef SCHEDPG_REBALANCE_FEW_MOVES_H
#define SCHEDPG_REBALANCE_FEW_MOVES_H

#include "rebalance/draft.h"

#define FEW_MOVES 3

/* The most instances of a fleet on which the search is meant to finish, and of one that is read whole. */
#define SMALL_FLEET 64
#define FEW_MOVES_INSTANCES 512

typedef struct FewMovesGoal
{
	/*
	 * Whether the draft has reached the goal. It is also asked while some instances are lifted (NOWHERE), and
	 * must then hold if it would with those on any hosts but their homes. It must leave the draft as it is.
	 */
	bool (*is_reached)(Draft *draft, void *arg);

	/*
	 * Whether the instance can help by arriving somewhere and not just by leaving, as a member of a balanced
	 * group can. is_reached never sees it lifted. NULL stands for never.
	 */
	bool (*gains_by_arrival)(Draft *draft, Mover *mover, void *arg);

	/* Optional: as is_reached, but it may be asked while even such instances are lifted. */
	bool (*is_within_reach)(Draft *draft, void *arg);

	/* Optional: false if it is plain, with nothing shifted, that moving just these cannot reach the goal. */
	bool (*may_suffice)(Draft *draft, Mover *const *movers, int count, void *arg);
	void *arg;

	/* The Movers that it may move, with the likeliest first. NIL stands for all, if the fleet is small. */
	const List *movers;

	int most_moves; /* FEW_MOVES and the draft's own limit apply too */

	/* Shifts and tests that it may still make, of a few microseconds each. The search lowers it. */
	int64 effort;
} FewMovesGoal;

/* Enough for every sequence of three moves on 8 hosts with 40 instances, if few of them gain by arrival. */
#define FEW_MOVES_EFFORT 400000

/* The most that a search is worth. On a larger fleet it would seldom finish, and only delay the answer. */
#define FewMovesEffort(draft)                                                                                \
	(DraftInstances(draft) <= SMALL_FLEET ? FEW_MOVES_EFFORT : FEW_MOVES_EFFORT / 10)

/*
 * Moves instances that are at home, one after another, each to a host that admits it at its turn. If that
 * reaches the goal, it leaves the fewest such moves in the draft. Otherwise it leaves the draft as it was and
 * returns false; if effort is left then, there is no way. The draft must not be at the goal already.
 */
extern bool SearchFewMoves(Draft *draft, FewMovesGoal *goal);

/* The most that the host could have free once those Movers, which are at home, have left. */
extern void RoomWithout(const Draft *draft, int host, Mover *const *movers, int count, double *room);

#endif
