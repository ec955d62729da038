/*
 * view.c
 *	  What a plan is made on: the fleet as of one snapshot and one time, with its queues and their budgets.
 */
#include "postgres.h"

#include "engine/rules/reserved.h"
#include "store/groups.h"
#include "store/precedence.h"
#include "store/queues.h"
#include "store/reserved_quota.h"
#include "store/view.h"
#include "utils/memutils.h"

View *
ViewOpen(Fleet *fleet)
{
	View *view = palloc0(sizeof(View));

	view->fleet = fleet;
	view->context = CurrentMemoryContext;
	return view;
}

void
ViewClose(View *view)
{
	CopyRelease(view->fleet);
	view->fleet = NULL;
}

void
ViewReset(View *view)
{
	FleetUndo(view->fleet, 0);
	view->budgets = NULL;
}

QueueTree *
ViewQueues(View *view)
{
	if (!view->knows_queues)
	{
		MemoryContext caller = MemoryContextSwitchTo(view->context);

		view->queues = QueuesOf(view->fleet);
		view->knows_queues = true;
		MemoryContextSwitchTo(caller);
	}
	return view->queues;
}

Request *
ViewResolve(View *view, Request *request)
{
	return ViewResolveAt(view, request, view->fleet->reservations ? ReservationsAfter(view, request) : NULL);
}

Request *
ViewResolveAt(View *view, Request *request, const Bitmapset *precedes)
{
	request->precedes = precedes;
	request->groups = GroupsRead(request, FleetSnapshot(view->fleet));
	return request;
}

List *
ViewAllowances(View *view, const char *queue, const char *owner, const List *owner_groups)
{
	const Queue *reached = ViewQueue(view, queue);

	if (!reached)
		return NIL;

	Identity who = IdentityOf(owner, owner_groups);

	return QueueAllowances(reached, &who);
}

static const Account *
FindAccount(const List *accounts, const char *key)
{
	foreach_ptr (Account, account, accounts)
		if (strcmp(account->allowance->key, key) == 0)
			return account;
	return NULL;
}

static QuotaUse
UseOf(View *view, const char *key)
{
	const Account *account = FindAccount(view->accounts, key);
	const Budget *booked = view->books && view->books->budgets ? NameMapGet(view->books->budgets, key) : NULL;
	QuotaUse used = QuotaUseNone();

	if (booked)
		return BudgetUse(booked);
	if (!account && !AccountRead(key, FleetSnapshot(view->fleet), &used))
	{
		if (!view->recomputed)
			view->recomputed = AccountsCompute(ViewQueues(view), FleetSnapshot(view->fleet));
		account = FindAccount(view->recomputed, key);
	}
	return account ? account->used : used;
}

List *
ViewBudgets(View *view, const List *allowances)
{
	List *budgets = NIL;

	foreach_ptr (Allowance, allowance, allowances)
	{
		MemoryContext caller = MemoryContextSwitchTo(view->context);

		if (!view->budgets)
			view->budgets = ByteMapCreate(view->context);

		Budget *budget = NameMapGet(view->budgets, allowance->key);

		if (!budget)
		{
			budget = BudgetCreate(AllowanceCopy(allowance), UseOf(view, allowance->key));
			NameMapEnter(view->budgets, allowance->key)->value = budget;
		}
		MemoryContextSwitchTo(caller);
		budgets = lappend(budgets, budget);
	}
	return budgets;
}

List *
ViewBudgetsOfJob(View *view, Job *job)
{
	if (job->queue && !job->knows_allowances)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(job));

		job->allowances = ViewAllowances(view, job->queue, job->owner, job->owner_groups);
		job->knows_allowances = true;
		MemoryContextSwitchTo(caller);
	}
	return ViewBudgets(view, job->allowances);
}

List *
ViewBudgetsOfRequest(View *view, Job *job, const Request *request)
{
	return BudgetsWithReserved(view, ViewBudgetsOfJob(view, job), request);
}

Ask
ViewAsk(View *view, Job *job, const Request *request, int32 placed, int32 least, int32 most)
{
	return (Ask){.request = request,
	             .least = least,
	             .most = most,
	             .budgets = ViewBudgetsOfRequest(view, job, request),
	             .starts_job = placed == 0,
	             .owner = job};
}

Problem
ViewProblem(View *view, Ask *asks, int count)
{
	return (Problem){
	    .fleet = view->fleet, .asks = asks, .count = count, .filter = view->filter, .in_hand = view->in_hand};
}
