/*
 * budget.h
 *	  A limit with what is used of it, to plan against and to charge.
 */
#ifndef SCHEDPG_QUEUE_BUDGET_H
#define SCHEDPG_QUEUE_BUDGET_H

#include "queue/quota.h"

typedef struct Budget
{
	const Allowance *allowance;

	/*
	 * A budget as it will be when a reserved job starts has only the difference from the present one, and is
	 * charged through that.
	 */
	const struct Budget *present;
	const char *reserved_for;

	int64 jobs;
	Amount used[FLEXIBLE_ARRAY_MEMBER]; /* of each resource of the allowance's max */
} Budget;

/* What some instances add to the budgets of their job. Negative counts give it back. */
typedef struct Charge
{
	const Resources *each;
	const Resources *credit; /* what each has been charged already, as one that moves has; or NULL */
	int32 instances;
	int32 jobs;
} Charge;

/* What all its instances add of one resource. */
extern Amount ChargeAmount(const Charge *charge, const char *resource);

extern Budget *BudgetCreate(const Allowance *allowance, QuotaUse used);
extern Budget *BudgetCopy(const Budget *budget);
extern QuotaUse BudgetUse(const Budget *budget);

/* Whether something has grown, and is past its limit. A limit may have been lowered below what is used. */
extern bool BudgetIsOverdrawn(const Budget *before, const Budget *after);

/* The rest are for the budgets of one job, from the root down. */
extern void BudgetsCharge(const List *budgets, Charge charge);
extern bool BudgetsAfford(const List *budgets, Charge charge);

/* What they have left of a resource, or AMOUNT_MAX; and how many more jobs may start. */
extern Amount BudgetsHeadroom(const List *budgets, const char *resource);
extern int64 BudgetsJobsLeft(const List *budgets);

/* Why they cannot afford it, with the figures of the tightest, or NULL. Sets the resource if one is short. */
extern char *BudgetsObjection(const List *budgets, Charge charge, const char **resource);

#endif
