/*
 * relocate.h
 *	  Finding other hosts for instances that must go, and pushing others aside for them.
 */
#ifndef SCHEDPG_REBALANCE_RELOCATE_H
#define SCHEDPG_REBALANCE_RELOCATE_H

#include "rebalance/draft.h"

/*
 * Gives each of the Movers a host that is open and is not its home, within the draft's limit on moves. If it
 * finds no way, it returns false and leaves the draft as it was.
 */
extern bool Relocate(Draft *draft, const List *movers);

#endif
