/*
 * cycle_quota.c
 *	  Holding a pass to the queues' quotas. It counts in memory, and writes each account once.
 */
#include "postgres.h"

#include "ops/cycle_pass.h"
#include "ops/queues.h"
#include "utils/memutils.h"

typedef struct Budget
{
	const Allowance *allowance;
	QuotaUse used;
	QuotaUse on_trial; /* with the step in hand, while the budget is listed as tried */
	bool tried;
	bool charged;
	Account *account; /* once it is locked */
} Budget;

typedef struct Budgets
{
	ByteMap *by_key;
	List *tried;
	List *charged;
} Budgets;

static Budget *
EnterBudget(Budgets *budgets, const Allowance *allowance)
{
	ByteMapEntry *entry = NameMapEnter(budgets->by_key, allowance->key);

	if (!entry->value)
	{
		entry->value = palloc0(sizeof(Budget));
		((Budget *) entry->value)->used = (QuotaUse){ResourcesCopy(ResourcesEmpty())};
	}
	((Budget *) entry->value)->allowance = allowance;
	return entry->value;
}

static Budgets *
ReadBudgets(Pass *pass)
{
	Budgets *budgets = palloc0(sizeof(Budgets));
	List *accounts;
	ListCell *cell;

	budgets->by_key = ByteMapCreate(CurrentMemoryContext);
	if (!AccountsRead(GetActiveSnapshot(), &accounts))
		accounts = AccountsCompute(pass->queues, GetActiveSnapshot());
	foreach (cell, accounts)
		EnterBudget(budgets, ((Account *) lfirst(cell))->allowance)->used = ((Account *) lfirst(cell))->used;
	return budgets;
}

static List *
BudgetsOf(Pass *pass, Waiting *waiting)
{
	ListCell *cell;

	if (waiting->knows_budgets || !pass->queues)
		return waiting->budgets;

	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(waiting));

	JobFindAllowances(waiting->job, pass->queues);
	MemoryContextSwitchTo(pass->context);
	foreach (cell, waiting->job->allowances)
	{
		if (!pass->budgets)
			pass->budgets = ReadBudgets(pass);
		waiting->budgets = lappend(waiting->budgets, EnterBudget(pass->budgets, lfirst(cell)));
	}
	waiting->knows_budgets = true;
	MemoryContextSwitchTo(caller);
	return waiting->budgets;
}

static void
ForgetTrial(Pass *pass)
{
	while (pass->budgets && pass->budgets->tried)
	{
		((Budget *) llast(pass->budgets->tried))->tried = false;
		pass->budgets->tried = list_delete_last(pass->budgets->tried);
	}
}

static QuotaUse
UseOf(const Budget *budget)
{
	return budget->tried ? budget->on_trial : budget->used;
}

/* Charges every budget of the job on trial, or none. Of two that refuse, the one nearer the job is named. */
static bool
Charge(Pass *pass, Waiting *waiting, QuotaUse more)
{
	const List *budgets = BudgetsOf(pass, waiting);
	ListCell *cell;

	for (int i = list_length(budgets) - 1; i >= 0; i--)
	{
		const Budget *budget = list_nth(budgets, i);
		const char *refusal = AllowanceRefusal(budget->allowance, UseOf(budget), more);

		if (refusal)
		{
			Hinder(waiting, HELD_BY_QUOTA,
			       psprintf("job \"%s\" is over quota: %s", waiting->job->name, refusal));
			return false;
		}
	}
	foreach (cell, budgets)
	{
		Budget *budget = lfirst(cell);
		QuotaUse before = UseOf(budget);
		const Resources *max = budget->allowance->max;

		budget->on_trial = (QuotaUse){
		    ResourcesAdd(ResourcesLimitedBy(before.resources, max), ResourcesLimitedBy(more.resources, max)),
		    before.jobs + more.jobs};
		if (!budget->tried)
		{
			MemoryContext caller = MemoryContextSwitchTo(pass->context);

			pass->budgets->tried = lappend(pass->budgets->tried, budget);
			MemoryContextSwitchTo(caller);
		}
		budget->tried = true;
	}
	return true;
}

int32
QuotaRoom(Pass *pass, Waiting *waiting, const Gang *step)
{
	Waiting *first = StepJob(step, 0);
	int32 room = PG_INT32_MAX;
	ListCell *cell;

	ForgetTrial(pass);
	for (int i = 0; i < step->size; i++)
	{
		Waiting *member = StepJob(step, i);

		if (BudgetsOf(pass, member) &&
		    !Charge(pass, member,
		            (QuotaUse){ResourcesTimes(QuotaLeastCost(member->request), step->members[i].count),
		                       WaitingPlaced(member) == 0}))
		{
			/* Otherwise each member would add up the whole gang again. */
			if (waiting->party)
				StepFailed(pass, waiting, step);
			return 0;
		}
	}
	foreach (cell, BudgetsOf(pass, first))
		room = Min(room, AllowanceRoom(((Budget *) lfirst(cell))->allowance, ((Budget *) lfirst(cell))->used,
		                               QuotaLeastCost(first->request), WaitingPlaced(first) == 0));
	return room;
}

bool
QuotaLock(Pass *pass, Waiting *waiting)
{
	ListCell *cell;

	foreach (cell, BudgetsOf(pass, waiting))
	{
		Budget *budget = lfirst(cell);

		if (budget->account)
			continue;

		MemoryContext caller = MemoryContextSwitchTo(pass->context);

		budget->account = AccountLock(budget->allowance, false);
		if (budget->account)
			budget->used =
			    (QuotaUse){ResourcesCopy(budget->account->used.resources), budget->account->used.jobs};
		MemoryContextSwitchTo(caller);
		if (!budget->account)
			return false;
	}
	return true;
}

bool
QuotaTry(Pass *pass, Gang *step)
{
	ListCell *cell;

	ForgetTrial(pass);
	for (int i = 0; i < step->size; i++)
	{
		GangMember *member = &step->members[i];
		Waiting *waiting = member->job;
		int covered = 0;

		if (!BudgetsOf(pass, waiting))
			continue;
		foreach (cell, member->placements)
		{
			if (!Charge(pass, waiting,
			            (QuotaUse){((Placement *) lfirst(cell))->resources,
			                       WaitingPlaced(waiting) + covered == 0}))
				break;
			covered++;
		}
		if (covered < member->count)
			return false;
		member->placements = list_truncate(member->placements, covered);
	}
	return true;
}

void
QuotaKeep(Pass *pass)
{
	MemoryContext caller = MemoryContextSwitchTo(pass->context);
	ListCell *cell;

	foreach (cell, pass->budgets ? pass->budgets->tried : NIL)
	{
		Budget *budget = lfirst(cell);

		pfree(unconstify(Resources *, budget->used.resources));
		budget->used = (QuotaUse){ResourcesCopy(budget->on_trial.resources), budget->on_trial.jobs};
		if (!budget->charged)
			pass->budgets->charged = lappend(pass->budgets->charged, budget);
		budget->charged = true;
	}
	ForgetTrial(pass);
	MemoryContextSwitchTo(caller);
}

void
QuotaWrite(Pass *pass)
{
	ListCell *cell;

	foreach (cell, pass->budgets ? pass->budgets->charged : NIL)
	{
		Budget *budget = lfirst(cell);

		budget->account->used = budget->used;
		AccountStore(budget->account);
	}
}
