/*
 * reserved_quota.h
 *	  The part of a quota that is reserved for a waiting job, and when a quota will have room.
 */
#ifndef SCHEDPG_STORE_RESERVED_QUOTA_H
#define SCHEDPG_STORE_RESERVED_QUOTA_H

#include "store/view.h"

/* Adds to some budgets what each will be like when the reserved jobs that hold the request off start. */
extern List *BudgetsWithReserved(View *view, List *budgets, const Request *request);

/* The budgets that cannot pay for the least of every ask. */
extern List *BudgetsShortOf(const Problem *step);

/* Whether one could not even if nothing ran, and so had only what waiting instances keep. */
extern bool QuotaIsShortWhenIdle(View *view, const Problem *step);

/* When enough work will have ended for the step's own budgets to pay for it, or NEVER if that is not known.
 */
extern TimestampTz QuotaEarliestStart(View *view, const Problem *step);

/* For a planner that supposes work gone, whose quota must not count again when it is due to end. */
extern void ViewExpectNoRefunds(View *view);

#endif
