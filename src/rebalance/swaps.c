/*
 * swaps.c
 *	  Two instances that trade hosts, where neither move evens out the fleet by itself.
 *
 * That is the case where one host is full of cpu and another of memory, and the instances are large.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "rebalance/swaps.h"

/* In pairs whose gain is worked out. */
#define COST_OF_READING 30
#define COST_OF_JUDGING 500

static bool
IsCandidate(const Draft *draft, const Mover *mover, int host)
{
	return mover->at == mover->home && mover->may_move != FLAG_FALSE &&
	       SizeFits(draft, mover->size, draft->hosts[host].free);
}

/* The gain has supposed that the instance keeps its size. */
static bool
MayGo(Draft *draft, Mover *mover, int host)
{
	return MoverMayMove(draft, mover) && !MoverRequest(draft, mover)->overrides &&
	       DraftAdmits(draft, mover, host);
}

/* The second move is judged both with the first still open and with it done. */
static bool
IsAdmitted(Draft *draft, Mover *given, Mover *taken)
{
	/* The two must be in one wave, which takes few members of a group. */
	if (MoversShareGroup(given, taken) || !MayGo(draft, taken, given->home) ||
	    !MayGo(draft, given, taken->home))
		return false;

	int mark = DraftMark(draft);

	DraftShift(draft, given, taken->home);

	bool is_admitted = DraftAdmits(draft, taken, given->home);

	DraftUndo(draft, mark);
	return is_admitted;
}

void
FindSwap(Draft *draft, const Loads *loads, int host, int other, Swap *best, int64 *effort)
{
	const List *ours = DraftResidents(draft, host);
	const List *theirs = DraftResidents(draft, other);

	*effort -= (int64) COST_OF_READING * (1 + list_length(theirs));
	foreach_ptr (Mover, given, ours)
	{
		double least = LoadsFloor(loads, host, given->size);

		CHECK_FOR_INTERRUPTS();
		foreach_ptr (Mover, taken, IsCandidate(draft, given, other) ? theirs : NIL)
		{
			if (--*effort < 0)
				return;
			if (!IsCandidate(draft, taken, host))
				continue;

			double gain = LoadsGainOfSwap(loads, given, taken);

			if (gain <= best->gain || gain <= least + LoadsFloor(loads, other, taken->size))
				continue;
			*effort -= COST_OF_JUDGING;
			if (IsAdmitted(draft, given, taken))
				*best = (Swap){given, taken, gain};
		}
	}
}
