/*
 * swaps.h
 *	  Two instances that trade hosts, where neither move evens out the fleet by itself.
 */
#ifndef SCHEDPG_REBALANCE_SWAPS_H
#define SCHEDPG_REBALANCE_SWAPS_H

#include "rebalance/loads.h"

typedef struct Swap
{
	Mover *given; /* both are NULL if there is no swap */
	Mover *taken;
	double gain;
} Swap;

/*
 * Improves on "best" with a swap between two hosts, if there is one that clears the floor of both its moves.
 * Each host must have room while the other move is open. It lowers *effort by about the pairs that it has
 * tried, and stops when none is left.
 */
extern void FindSwap(Draft *draft, const Loads *loads, int host, int other, Swap *best, int64 *effort);

#endif
