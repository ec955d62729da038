/*
 * budget.c
 *	  A limit with what is used of it, to plan against and to charge.
 */
#include "postgres.h"

#include "queue/budget.h"

#define LimitCount(allowance) ((allowance)->max ? (allowance)->max->count : 0)
#define LimitName(budget, i) ResourceName((budget)->allowance->max, i)
#define BudgetSize(allowance) (offsetof(Budget, used) + sizeof(Amount) * LimitCount(allowance))

Budget *
BudgetCreate(const Allowance *allowance, QuotaUse used)
{
	Budget *budget = palloc(BudgetSize(allowance));

	budget->allowance = allowance;
	budget->present = NULL;
	budget->reserved_for = NULL;
	budget->jobs = used.jobs;
	for (int i = 0; i < LimitCount(allowance); i++)
		budget->used[i] = ResourcesGet(used.resources, LimitName(budget, i));
	return budget;
}

Budget *
BudgetCopy(const Budget *budget)
{
	return memcpy(palloc(BudgetSize(budget->allowance)), budget, BudgetSize(budget->allowance));
}

QuotaUse
BudgetUse(const Budget *budget)
{
	ResourceItem items[RESOURCES_MAX_COUNT];
	int count = 0;

	for (int i = 0; i < LimitCount(budget->allowance); i++)
		if (budget->used[i] > 0)
			items[count++] = (ResourceItem){LimitName(budget, i), budget->used[i]};
	return (QuotaUse){ResourcesBuild(items, count), budget->jobs};
}

static Amount
CostOfOne(const Charge *charge, const char *resource)
{
	Amount cost = ResourcesGet(charge->each, resource);
	Amount credit = charge->credit ? ResourcesGet(charge->credit, resource) : 0;

	return Max(cost - credit, 0);
}

Amount
ChargeAmount(const Charge *charge, const char *resource)
{
	return CostOfOne(charge, resource) * charge->instances;
}

static Amount
Headroom(const Budget *budget, int i)
{
	Amount used = budget->used[i] + (budget->present ? budget->present->used[i] : 0);

	return Max(ResourceAmount(budget->allowance->max, i) - used, 0);
}

static int64
JobsLeft(const Budget *budget)
{
	int64 jobs = budget->jobs + (budget->present ? budget->present->jobs : 0);

	return budget->allowance->max_jobs > 0 ? Max(budget->allowance->max_jobs - jobs, 0) : PG_INT32_MAX;
}

/* How many of the charge's instances the budget has room for. */
static int32
Room(const Budget *budget, const Charge *charge)
{
	Amount room = charge->jobs > JobsLeft(budget) ? -1 : charge->instances;

	for (int i = 0; room > 0 && i < LimitCount(budget->allowance); i++)
	{
		Amount cost = CostOfOne(charge, LimitName(budget, i));

		if (cost * room > Headroom(budget, i))
			room = Headroom(budget, i) / cost;
	}
	return (int32) room;
}

static void
BudgetCharge(Budget *budget, Charge charge)
{
	budget->jobs += charge.jobs;
	for (int i = 0; charge.instances != 0 && i < LimitCount(budget->allowance); i++)
		budget->used[i] += ChargeAmount(&charge, LimitName(budget, i));
}

bool
BudgetIsOverdrawn(const Budget *before, const Budget *after)
{
	for (int i = 0; i < LimitCount(before->allowance); i++)
		if (after->used[i] - before->used[i] > Headroom(before, i))
			return true;
	return after->jobs - before->jobs > JobsLeft(before);
}

void
BudgetsCharge(const List *budgets, Charge charge)
{
	foreach_ptr (Budget, budget, budgets)
		if (!budget->present)
			BudgetCharge(budget, charge);
}

bool
BudgetsAfford(const List *budgets, Charge charge)
{
	foreach_ptr (Budget, budget, budgets)
		if (Room(budget, &charge) < charge.instances)
			return false;
	return true;
}

Amount
BudgetsHeadroom(const List *budgets, const char *resource)
{
	Amount least = AMOUNT_MAX;

	foreach_ptr (Budget, budget, budgets)
	{
		int i = budget->allowance->max ? ResourcesFind(budget->allowance->max, resource) : -1;

		if (i >= 0)
			least = Min(least, Headroom(budget, i));
	}
	return least;
}

int64
BudgetsJobsLeft(const List *budgets)
{
	int64 least = PG_INT32_MAX;

	foreach_ptr (Budget, budget, budgets)
		least = Min(least, JobsLeft(budget));
	return least;
}

char *
BudgetsObjection(const List *budgets, Charge charge, const char **resource)
{
	const Budget *tightest = NULL;

	/* Of two that are equally tight, the one nearer the job is named. A reservation is named last of all. */
	foreach_ptr (Budget, budget, budgets)
		if (Room(budget, &charge) < charge.instances && !(tightest && budget->present) &&
		    (!tightest || Max(Room(budget, &charge), 0) <= Max(Room(tightest, &charge), 0)))
			tightest = budget;
	if (!tightest)
		return NULL;

	const Allowance *allowance = tightest->allowance;

	for (int i = 0; i < LimitCount(allowance); i++)
	{
		const char *name = LimitName(tightest, i);
		Amount need = ChargeAmount(&charge, name);

		if (need <= Headroom(tightest, i))
			continue;
		*resource = pstrdup(name);
		if (tightest->present)
			return psprintf("%s is limited to %s=%s, and what is left is reserved for job \"%s\"",
			                AllowanceName(allowance), name,
			                AmountToText(name, ResourceAmount(allowance->max, i)), tightest->reserved_for);
		return psprintf("%s is limited to %s=%s, uses %s and needs %s more", AllowanceName(allowance), name,
		                AmountToText(name, ResourceAmount(allowance->max, i)),
		                AmountToText(name, tightest->used[i]), AmountToText(name, need));
	}
	if (tightest->present)
		return psprintf("%s is limited to %d job%s, and what is left is reserved for job \"%s\"",
		                AllowanceName(allowance), allowance->max_jobs, allowance->max_jobs == 1 ? "" : "s",
		                tightest->reserved_for);
	return psprintf("%s is limited to %d job%s and runs " INT64_FORMAT, AllowanceName(allowance),
	                allowance->max_jobs, allowance->max_jobs == 1 ? "" : "s", tightest->jobs);
}
