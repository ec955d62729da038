/*
 * target.h
 *	  Planning the reservation of one waiting job or gang, which is called its target.
 */
#ifndef SCHEDPG_CYCLE_TARGET_H
#define SCHEDPG_CYCLE_TARGET_H

#include "cycle/line.h"
#include "strategy/backfill.h"

/*
 * For a StepPlanner. "held" are the slots that the target has reserved already, which it keeps unless it can
 * start sooner elsewhere. "taken" are the rooms of those that come before it, as placements with their ends.
 */
extern FutureStart TargetPlanStart(Line *line, const Waiting *target, const Problem *step, const List *held,
                                   const List *taken);

#endif
