/*
 * victims.h
 *	  Choosing the running work that must go, so that a problem has a solution.
 */
#ifndef SCHEDPG_STRATEGY_VICTIMS_H
#define SCHEDPG_STRATEGY_VICTIMS_H

#include "planner/problem.h"
#include "strategy/absences.h"
#include "strategy/units.h"

/*
 * The units to evict for a problem that has no solution as things stand, or NIL if none are found. None of
 * them is needless. It leaves the absences as they were.
 */
extern List *VictimsChoose(Asker *asker, Absences *absences, const Problem *problem);

#endif
