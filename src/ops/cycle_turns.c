/*
 * cycle_turns.c
 *	  Accepting a plan, and the policy "score": jobs take turns in queue order.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "ops/cycle_pass.h"
#include "store/groups.h"
#include "store/ledger.h"
#include "store/totals.h"
#include "utils/memutils.h"

static bool
NoteLock(Pass *pass, RowState state)
{
	if (state == ROW_STALE)
		RetryOrFail();
	pass->met_changes |= state == ROW_STALE;
	pass->met_locks |= state == ROW_BUSY;
	return state == ROW_AVAILABLE;
}

bool
LockJob(Pass *pass, Waiting *waiting)
{
	waiting->locked = waiting->locked || NoteLock(pass, RowTryLock(&jobs_table, &waiting->job->row));
	return waiting->locked;
}

bool
LockHost(Pass *pass, int slot)
{
	ItemPointerData row = pass->fleet->hosts[slot].row;

	if (BitIsSet(pass->locked, slot) || !BitIsSet(pass->available, slot))
		return BitIsSet(pass->locked, slot);

	bool locked = false;

	/* Totals are missing only where hosts were loaded with the triggers off. */
	if (ItemPointerIsValid(&row))
		locked = NoteLock(pass, RowTryLock(&totals_table, &row));
	else
	{
		TotalsTouch(pass->fleet->hosts[slot].name);
		pass->met_changes = true;
	}
	BitAssign(pass->locked, slot, locked);
	BitAssign(pass->available, slot, locked);
	return locked;
}

void
WriteHosts(Pass *pass)
{
	for (int block = 0; block < FleetBlocks(pass->fleet); block++)
		foreach_bit (bit, pass->locked[block])
		{
			MemoryContext caller = MemoryContextSwitchTo(pass->scratch);

			LedgerWrite(pass->fleet, list_make1_int(block * BLOCK_HOSTS + bit));
			MemoryContextSwitchTo(caller);
			MemoryContextReset(pass->scratch);
		}
}

/* Every host is tried, so that a large plan is made again once and not once for each. */
static bool
LockHosts(Pass *pass, const Gang *step)
{
	bool all = true;
	ListCell *cell;

	for (int i = 0; i < step->size; i++)
		foreach (cell, step->members[i].placements)
			all &= LockHost(pass, ((Placement *) lfirst(cell))->slot);
	return all;
}

static bool
LockMembers(Pass *pass, const Gang *step)
{
	for (int i = 0; i < step->size; i++)
	{
		Waiting *member = StepJob(step, i);

		if (!LockJob(pass, member))
			return false;
		if (!QuotaLock(pass, member) || !GroupsGuard(member->request->group_names, false))
		{
			pass->met_locks = pass->met_changes = true;
			return false;
		}
	}
	return true;
}

static void
Keep(Pass *pass, Waiting *waiting, const List *placements)
{
	ListCell *cell;

	pass->jobs_served += waiting->planned == NIL;
	foreach (cell, placements)
	{
		Planned *planned = palloc(sizeof(Planned));

		PlacementCopy(&planned->placement, lfirst(cell));
		planned->placement.job = waiting->job->name;
		planned->event = (Event){ACTION_PLACED, 0, waiting->job->name, planned->placement.host};
		PlanTry(pass->fleet, &planned->placement, 1);
		waiting->planned = lappend(waiting->planned, planned);
		pass->events = lappend(pass->events, &planned->event);
		if (waiting->ordered && waiting->ordered->queue)
			QueueOrderCharge(pass->order, waiting->ordered, planned->placement.resources);
		CHECK_FOR_INTERRUPTS();
	}
	pass->placed += list_length(placements);
	pass->pending -= list_length(placements);
	waiting->party = NULL;
	waiting->hindrance = HELD_BY_NOTHING;
	waiting->reason = NULL;
	waiting->task.waiting = WaitingLeft(waiting);
}

static Acceptance
Secure(Pass *pass, Waiting *waiting, Gang *step)
{
	/* First without locks, so that a job that a quota holds back writes nothing. */
	if (!QuotaTry(pass, step))
		return REFUSED_FOR_NOW;
	if (!LockMembers(pass, step))
	{
		Hinder(waiting, HELD_BY_LOCK, NULL);
		return REFUSED_FOR_NOW;
	}
	if (!QuotaTry(pass, step))
		return REFUSED_FOR_NOW;
	return LockHosts(pass, step) ? ACCEPTED : PLAN_AGAIN;
}

Acceptance
Accept(Pass *pass, Waiting *waiting, Gang *step)
{
	MemoryContext caller = MemoryContextSwitchTo(pass->scratch);
	Acceptance acceptance = Secure(pass, waiting, step);

	MemoryContextSwitchTo(pass->context);
	if (acceptance == ACCEPTED)
	{
		QuotaKeep(pass);
		for (int i = 0; i < step->size; i++)
			Keep(pass, StepJob(step, i), step->members[i].placements);
		for (int i = 0; i < step->size; i++)
			ReservationNoteStart(pass, StepJob(step, i));
	}
	MemoryContextSwitchTo(caller);
	return acceptance;
}

bool
MayServe(Pass *pass, const Waiting *waiting)
{
	bool may = pass->options.max_jobs == 0 || pass->jobs_served < pass->options.max_jobs || waiting->planned;

	pass->cut_short |= !may;
	return may;
}

static bool
IsAvailable(void *pass, int slot)
{
	return BitIsSet(((Pass *) pass)->available, slot);
}

/*
 * In a queue each instance changes the shares, and so whose turn it is. But a group has to see all the
 * instances to choose a domain, and plugins are too dear to run again for each.
 */
static bool
TakesOneStep(const Waiting *waiting)
{
	return waiting->ordered->queue && waiting->request->group_names == NIL &&
	       !waiting->likeness->runs_plugins;
}

static bool
PlanTurn(Pass *pass, Waiting *waiting, Gang *step, void *arg)
{
	GangMember *member = &step->members[0];
	int32 room = StepMayFit(pass, waiting, step) ? QuotaRoom(pass, waiting, step) : 0;
	bool fits;

	if (room == 0)
		return false;
	if (step->size > 1)
		fits = GangPlan(pass->fleet, step, (Steering){pass->available});
	else
	{
		member->placements =
		    PlanInstances(DecisionCreate(pass->fleet, waiting->request),
		                  TakesOneStep(waiting) ? member->count : Min(WaitingLeft(waiting), room),
		                  &(HostFilter){IsAvailable, pass});
		fits = list_length(member->placements) >= member->count;
	}
	if (!fits)
		StepFailed(pass, waiting, step);
	return fits;
}

/* Returns whether the job may be able to use another. */
static bool
TakeTurn(Pass *pass, Waiting *waiting)
{
	Gang step = NextStep(waiting);

	if (!WaitingIsOpen(waiting) || !MayServe(pass, waiting) || StepSurelyFails(pass, waiting, &step) ||
	    !TryPlanner(pass, waiting, &step, PlanTurn, NULL))
		return false;
	if (Accept(pass, waiting, &step) != REFUSED_FOR_NOW)
		return WaitingIsOpen(waiting);
	if (waiting->party)
		StepFailed(pass, waiting, &step);
	return false;
}

void
SweepByScore(Pass *pass)
{
	OrderedJob *next;

	pass->order = OrderJobs(pass, pass->waiting);
	while (!pass->sweep_again && (next = QueueOrderNext(pass->order)))
	{
		Waiting *waiting = next->payload;

		CHECK_FOR_INTERRUPTS();
		if (!TakeTurn(pass, waiting))
		{
			QueueOrderDrop(pass->order, next);
			waiting->ordered = NULL;
		}
	}
}
