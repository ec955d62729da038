/*
 * pack.c
 *	  The goal "pack": fewer hosts in use.
 */
#include "postgres.h"

#include "rebalance/goals.h"
#include "rebalance/relocate.h"

List *
PlanPack(Draft *draft)
{
	for (int host = 0; host < draft->host_count; host++)
		draft->hosts[host].is_closed = draft->hosts[host].instances == 0;
	for (int host = 0; host < draft->host_count; host++)
	{
		DraftHost *emptied = &draft->hosts[host];

		if (emptied->is_closed || !emptied->is_listed || emptied->arrivals)
			continue;
		emptied->is_closed = Relocate(draft, DraftResidents(draft, host));
		foreach_ptr (Mover, mover, emptied->is_closed ? emptied->residents : NIL)
			mover->reason = "empties its host";
	}
	return DraftSchedule(draft);
}
