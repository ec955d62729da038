/*
 * goals.h
 *	  The goals of rebalancing. Each works on a fresh draft, and returns a schedule of it or NIL.
 *
 * A plan must improve the goal's measure, so that planning again and again comes to an end. A goal bounds its
 * work by a count and not by the clock, so that its answer repeats.
 */
#ifndef SCHEDPG_REBALANCE_GOALS_H
#define SCHEDPG_REBALANCE_GOALS_H

#include "rebalance/draft.h"

extern List *PlanPack(Draft *draft);
extern List *PlanSpread(Draft *draft);
extern List *PlanFit(Draft *draft);
extern List *PlanRepair(Draft *draft);

#endif
