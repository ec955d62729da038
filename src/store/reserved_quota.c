/*
 * reserved_quota.c
 *	  The part of a quota that is reserved for a waiting job, and when a quota will have room.
 *
 * Nothing is stored for it. A reservation takes of each quota what its instances will cost.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/kept.h"
#include "engine/rules/reserved.h"
#include "store/copy/kept.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "store/reservations.h"
#include "store/reserved_quota.h"

/* Ends after so many are not read. Such work counts as staying, which never delays a reserved job. */
#define MOST_ENDS 256

/* What an instance gives back to its quotas when it ends. */
typedef struct Refund
{
	TimestampTz at;
	const List *allowances;
	Charge charge;
	bool is_stopping;      /* so it is sure to end. A duration is only an estimate */
	bool all_are_stopping; /* of its job's instances */
} Refund;

/* A job with instances that will end. */
typedef struct Ending
{
	Job *job;
	int32 left;
} Ending;

/* What one job of a reservation will take of each quota that it is under. */
typedef struct Lien
{
	const Reservation *reservation;
	Charge charge;
} Lien;

static int
CompareEnds(const ListCell *a, const ListCell *b)
{
	TimestampTz first = ((Placement *) lfirst(a))->ends_at;
	TimestampTz second = ((Placement *) lfirst(b))->ends_at;

	return (first > second) - (first < second);
}

/* Soonest first. They are read once for a view. */
static const List *
Refunds(View *view)
{
	if (view->knows_refunds)
		return view->refunds;

	MemoryContext caller = MemoryContextSwitchTo(view->context);
	ByteMap *jobs = ByteMapCreate(view->context);
	List *ending = PlacementsEndingFirst(MOST_ENDS, FleetSnapshot(view->fleet), &(TimestampTz){0});

	list_sort(ending, CompareEnds);
	foreach_ptr (Placement, placement, list_truncate(ending, MOST_ENDS))
	{
		ByteMapEntry *entry = NameMapEnter(jobs, placement->job);

		if (!entry->value)
		{
			Job *read = JobRead(placement->job, FleetSnapshot(view->fleet));

			entry->value = palloc(sizeof(Ending));
			*(Ending *) entry->value = (Ending){read, read ? read->placed : 0};
		}

		Ending *owner = entry->value;
		Job *job = owner->job;

		if (!job || !job->queue || placement->state == PLACEMENT_ARRIVING)
			continue;

		Refund *refund = palloc(sizeof(Refund));

		ViewBudgetsOfJob(view, job);
		owner->left--;
		*refund = (Refund){.at = placement->ends_at,
		                   .allowances = job->allowances,
		                   .charge = {placement->resources,
		                              PlacementCredit(PlacementAtItsEnd(view->fleet, placement)), -1,
		                              -(owner->left == 0)},
		                   .is_stopping = placement->state == PLACEMENT_STOPPING,
		                   .all_are_stopping = job->stopping == job->placed};
		view->refunds = lappend(view->refunds, refund);
	}
	view->knows_refunds = true;
	MemoryContextSwitchTo(caller);
	return view->refunds;
}

void
ViewExpectNoRefunds(View *view)
{
	view->refunds = NIL;
	view->knows_refunds = true;
}

static bool
IsUnder(const List *allowances, const Budget *budget)
{
	foreach_ptr (Allowance, allowance, allowances)
		if (strcmp(allowance->key, budget->allowance->key) == 0)
			return true;
	return false;
}

/* By key, the liens on each limit of one queue, in the order of their reservations. */
static ByteMap *
ListLiens(View *view, const char *path)
{
	ByteMap *liens = ByteMapCreate(CurrentMemoryContext);

	foreach_ptr (Reservation, reservation, ReservationsUnder(view->fleet, path))
		foreach_ptr (Job, job, reservation->jobs)
		{
			Lien *lien = palloc(sizeof(Lien));

			*lien =
			    (Lien){reservation, ChargeLessKept(job->kept, JobTotal(job),
			                                       ReservedInstances(reservation, job), job->placed == 0)};
			foreach_ptr (Allowance, allowance,
			             ViewAllowances(view, job->queue, job->owner, job->owner_groups))
				if (strcmp(allowance->path, path) == 0)
				{
					ByteMapEntry *entry = NameMapEnter(liens, allowance->key);

					entry->value = lappend(entry->value, lien);
				}
		}
	return liens;
}

/* A view lists them once for each queue that it meets, so those of other queues cost a claim nothing. */
static const List *
LiensOn(View *view, const Budget *budget)
{
	const char *path = budget->allowance->path;
	MemoryContext caller = MemoryContextSwitchTo(view->context);

	if (!view->liens)
		view->liens = ByteMapCreate(view->context);

	ByteMap *liens = NameMapGet(view->liens, path);

	if (!liens)
	{
		liens = ListLiens(view, path);
		NameMapEnter(view->liens, path)->value = liens;
	}
	MemoryContextSwitchTo(caller);
	return NameMapGet(liens, budget->allowance->key);
}

/* NULL if none of the reservations that hold the request off needs any of the budget. */
static Budget *
BudgetAtStart(View *view, const Budget *budget, const Request *request)
{
	Budget *change = NULL;
	List *charged = NIL;
	TimestampTz starts_at = NEVER;
	bool is_promised = false;

	foreach_ptr (Lien, lien, LiensOn(view, budget))
	{
		if (!ReservationHoldsOff(view->fleet, lien->reservation, request))
			continue;
		if (!change)
		{
			change = BudgetCreate(budget->allowance, QuotaUseNone());
			change->reserved_for = lien->reservation->job;
			charged = list_make1(change);
		}
		BudgetsCharge(charged, lien->charge);
		starts_at = Min(starts_at, lien->reservation->starts_at);
		is_promised |= lien->reservation->is_promise;
	}
	if (!change)
		return NULL;
	foreach_ptr (Refund, refund, Refunds(view))
	{
		Charge charge = refund->charge;

		/* A promise counts only on work that is stopping, for quota as for room. */
		if (is_promised && !refund->all_are_stopping)
			charge.jobs = 0;
		if (refund->at <= starts_at && (refund->is_stopping || !is_promised) &&
		    IsUnder(refund->allowances, budget))
			BudgetsCharge(charged, charge);
	}
	change->present = budget;
	return change;
}

List *
BudgetsWithReserved(View *view, List *budgets, const Request *request)
{
	if (view->fleet->reservations == NIL)
		return budgets;

	List *all = list_copy(budgets);

	foreach_ptr (Budget, budget, budgets)
	{
		Budget *at_start = BudgetAtStart(view, budget, request);

		if (at_start)
			all = lappend(all, at_start);
	}
	return all;
}

/* Whether the budget, as a copy of it has it, can pay for all the asks that are under it. */
static bool
PaysForStep(const Budget *budget, const Problem *step)
{
	Budget *present = BudgetCopy(budget->present ? budget->present : budget);
	List *trial = list_make1(present);

	if (budget->present)
	{
		trial = lappend(trial, BudgetCopy(budget));
		((Budget *) llast(trial))->present = present;
	}

	for (const Ask *ask = step->asks; ask < step->asks + step->count; ask++)
		foreach_ptr (Budget, own, ask->budgets)
			if (!own->present && strcmp(own->allowance->key, budget->allowance->key) == 0)
			{
				Charge least = AskLeastCharge(ask);

				if (!BudgetsAfford(trial, least))
					return false;
				BudgetsCharge(trial, least);
			}
	return true;
}

static List *
BudgetsOf(const Problem *step)
{
	List *budgets = NIL;

	for (const Ask *ask = step->asks; ask < step->asks + step->count; ask++)
		budgets = list_concat_unique_ptr(budgets, ask->budgets);
	return budgets;
}

List *
BudgetsShortOf(const Problem *step)
{
	List *short_ones = NIL;

	foreach_ptr (Budget, budget, BudgetsOf(step))
		if (!PaysForStep(budget, step))
			short_ones = lappend(short_ones, budget);
	return short_ones;
}

/* By key, a Budget with only what waiting instances keep, for each limit that has any. Made once for a view.
 */
static ByteMap *
IdleBudgets(View *view)
{
	if (view->idle)
		return view->idle;

	MemoryContext caller = MemoryContextSwitchTo(view->context);
	ByteMap *idle = ByteMapCreate(view->context);

	foreach_ptr (Job, job, KeptJobs(view->fleet))
		foreach_ptr (Allowance, allowance, ViewAllowances(view, job->queue, job->owner, job->owner_groups))
		{
			ByteMapEntry *entry = NameMapEnter(idle, allowance->key);

			if (!entry->value)
				entry->value = BudgetCreate(allowance, QuotaUseNone());
			BudgetsCharge(list_make1(entry->value), (Charge){.each = KeptAmounts(job->kept), .instances = 1});
		}
	view->idle = idle;
	MemoryContextSwitchTo(caller);
	return idle;
}

/* A job that reserved what others keep would hold them off, and so wait for them for ever. */
bool
QuotaIsShortWhenIdle(View *view, const Problem *step)
{
	foreach_ptr (Budget, budget, BudgetsOf(step))
	{
		const Budget *idle = NameMapGet(IdleBudgets(view), budget->allowance->key);

		if (!PaysForStep(idle ? idle : BudgetCreate(budget->allowance, QuotaUseNone()), step))
			return true;
	}
	return false;
}

static TimestampTz
EarliestStartUnder(View *view, const Budget *budget, const Problem *step)
{
	Budget *trial = BudgetCopy(budget);

	foreach_ptr (Refund, refund, Refunds(view))
		if (IsUnder(refund->allowances, budget))
		{
			BudgetsCharge(list_make1(trial), refund->charge);
			if (PaysForStep(trial, step))
				return refund->at;
		}
	return NEVER;
}

TimestampTz
QuotaEarliestStart(View *view, const Problem *step)
{
	TimestampTz start = DT_NOBEGIN;

	foreach_ptr (Budget, budget, BudgetsShortOf(step))
	{
		TimestampTz under_it = budget->present ? NEVER : EarliestStartUnder(view, budget, step);

		start = Max(start, under_it);
	}
	return start;
}
