/*
 * future.h
 *	  A private fleet on which plans are supposed and not committed, and whose work ends as expected.
 */
#ifndef SCHEDPG_CYCLE_FUTURE_H
#define SCHEDPG_CYCLE_FUTURE_H

#include "commit/plan.h"
#include "store/view.h"

typedef struct Future
{
	View *books; /* its budgets follow the work */
	TimestampTz began_at;
	int32 last_number; /* given to an instance */
} Future;

/* Changes must be supposed under the fleet's snapshot. */
extern Future *FutureCreate(Fleet *fleet);

/* A view that needs no closing. What it has on trial is taken back by FutureApply. */
extern View *FutureView(const Future *future);

/* In place of committing the plan. */
extern void FutureApply(Future *future, const SchedPlan *plan);

/* Sets the time, and ends what is due by then. */
extern void FutureAdvance(Future *future, TimestampTz time);

#endif
