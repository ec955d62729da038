/*
 * relocate.c
 *	  Finding other hosts for instances that must go, and pushing others aside for them.
 */
#include "postgres.h"

#include "rebalance/relocate.h"

static double
RoomLeft(void *arg, const Mover *mover, int host)
{
	const Draft *draft = arg;
	const DraftHost *target = &draft->hosts[host];
	double left = 0;

	for (int i = 0; i < draft->resource_count; i++)
		left += (target->free[i] - mover->size[i]) / Max(target->capacity[i], 1);
	return left;
}

bool
Relocate(Draft *draft, const List *movers)
{
	int mark = DraftMark(draft);

	foreach_ptr (Mover, mover, movers)
	{
		bool may_go = MoverMayMove(draft, mover) && (mover->at != mover->home || DraftMovesLeft(draft) > 0);
		int host = may_go ? DraftCheapestHost(draft, mover, RoomLeft, draft) : NOWHERE;

		if (host == NOWHERE)
		{
			DraftUndo(draft, mark);
			return false;
		}
		DraftShift(draft, mover, host);
	}
	return true;
}
