/*
 * claim.c
 *	  Taking room: plan on the copy, lock what the plan relied on, and write.
 *
 * A plan passes over hosts that another transaction is changing. Only if that leaves it short does it wait,
 *and then with no host locked. It is refused only if it would be short with those hosts too.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "miscadmin.h"
#include "ops/claim.h"
#include "ops/queues.h"
#include "ops/verbs.h"
#include "store/copy.h"
#include "store/groups.h"
#include "store/ledger.h"
#include "store/placements.h"
#include "store/totals.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

typedef enum Outcome
{
	CLAIMED,
	REFUSED,
	AGAIN
} Outcome;

typedef struct Attempt
{
	Claim *claim;
	Fleet *fleet;
	List *unlockable; /* hosts that looked available to an earlier attempt, and were not */
	int allowed;      /* the slot that was checked last */

	/* What stands in the way of the next attempt. */
	const char *busy_host;
	ItemPointerData busy_row;
	bool waits;
	List *lapsed_jobs;
} Attempt;

static bool
IsAvailable(void *arg, int slot)
{
	Attempt *attempt = arg;
	const Host *host = &attempt->fleet->hosts[slot];

	if (slot == attempt->allowed ||
	    (!NamesContain(attempt->unlockable, host->name) && LedgerPeek(attempt->fleet, slot) == ROW_AVAILABLE))
	{
		attempt->allowed = slot;
		return true;
	}
	if (!attempt->busy_host)
	{
		attempt->busy_host = pstrdup(host->name);
		attempt->busy_row = host->row;
	}
	return false;
}

List *
ClaimPlan(Claim *claim, Fleet *fleet, const HostFilter *filter)
{
	Decision *decision = DecisionCreate(fleet, claim->request);

	return claim->plan ? claim->plan(claim, decision, filter) : PlanInstances(decision, claim->most, filter);
}

static bool
IsBetter(const Claim *claim, const List *plan, int fitted)
{
	return list_length(plan) > fitted && list_length(plan) >= claim->least;
}

/* The jobs whose lapsed holds keep more from fitting. */
static List *
LapsedJobsInTheWay(Claim *claim, Fleet *fleet, int fitted)
{
	TimestampTz now = GetCurrentTimestamp();
	List *lapsed = NIL;
	List *in_the_way = NIL;
	List *all = NIL;
	ListCell *cell;

	foreach (cell, JobsWithLapsedHolds(now, GetActiveSnapshot()))
		if (strcmp(lfirst(cell), claim->job->name) != 0)
		{
			all = lappend(all, lfirst(cell));
			lapsed =
			    list_concat(lapsed, LapsedAmong(PlacementsOfJob(lfirst(cell), 0, GetActiveSnapshot()), now));
		}
	if (all == NIL)
		return NIL;

	FleetUndo(fleet, 0);
	foreach (cell, lapsed)
		PlanTry(fleet, lfirst(cell), -1);

	List *plan = ClaimPlan(claim, fleet, NULL);
	List *slots = LedgerSlots(fleet, plan);

	if (!IsBetter(claim, plan, fitted))
		return NIL;
	foreach (cell, lapsed)
		if (list_member_int(slots, ((Placement *) lfirst(cell))->slot))
			in_the_way = lappend(in_the_way, unconstify(char *, ((Placement *) lfirst(cell))->job));

	/* If they are on none of its hosts, they were in its way as members of a group. */
	return in_the_way ? NamesSort(in_the_way) : all;
}

/* Whether more would fit after waiting, or after ending lapsed holds. Leaves other changes on trial. */
static bool
CouldDoBetter(Attempt *attempt, int fitted)
{
	Claim *claim = attempt->claim;

	if (attempt->busy_host)
	{
		FleetUndo(attempt->fleet, 0);
		attempt->waits = IsBetter(claim, ClaimPlan(claim, attempt->fleet, NULL), fitted);
	}
	if (!attempt->waits)
		attempt->lapsed_jobs = LapsedJobsInTheWay(claim, attempt->fleet, fitted);
	return attempt->waits || attempt->lapsed_jobs != NIL;
}

/* A transaction that keeps its snapshot must not be refused room that has been freed since. */
static void
CheckAgainstLatest(Attempt *attempt, int fitted)
{
	CopyRelease(attempt->fleet);
	attempt->fleet = CopyAcquire(GetLatestSnapshot());
	if (IsBetter(attempt->claim, ClaimPlan(attempt->claim, attempt->fleet, NULL), fitted))
		RetryOrFail();
	CopyRelease(attempt->fleet);
	attempt->fleet = CopyAcquireFresh();
}

static Outcome
Try(Attempt *attempt, ClaimQuota *quota)
{
	Claim *claim = attempt->claim;
	HostFilter filter = {IsAvailable, attempt};
	List *plan = ClaimPlan(claim, attempt->fleet, &filter);

	if (list_length(plan) < claim->most)
	{
		int fitted = list_length(plan);

		if (CouldDoBetter(attempt, fitted))
			return AGAIN;
		if (IsolationUsesXactSnapshot())
			CheckAgainstLatest(attempt, fitted);
		FleetUndo(attempt->fleet, 0);
		if (claim->explains)
			claim->refusal =
			    RefusalOfClaim(claim, attempt->fleet, list_length(ClaimPlan(claim, attempt->fleet, NULL)));
		if (fitted < claim->least)
			return REFUSED;

		FleetUndo(attempt->fleet, 0);
		plan = ClaimPlan(claim, attempt->fleet, &filter);
		if (list_length(plan) < fitted)
			return AGAIN;
	}

	if (!QuotaCovers(claim, quota, plan))
		return AGAIN;
	if (plan != NIL && !GroupsGuard(claim->request->group_names, true))
		return AGAIN;

	List *slots = LedgerSlots(attempt->fleet, plan);
	int failed = LedgerTryLock(attempt->fleet, slots);

	if (failed != NO_SLOT)
	{
		attempt->busy_host = pstrdup(attempt->fleet->hosts[failed].name);
		return AGAIN;
	}
	LedgerWrite(attempt->fleet, slots);
	QuotaCharge(claim, quota, plan);
	claim->placed = plan;
	return CLAIMED;
}

static void
ClearTheWay(Attempt *attempt)
{
	ListCell *cell;

	foreach (cell, attempt->lapsed_jobs)
		EndLapsedHolds(lfirst(cell), true);
	if (!attempt->waits)
		return;
	if (!ItemPointerIsValid(&attempt->busy_row))
		TotalsTouch(attempt->busy_host);
	else if (RowPeek(&totals_table, &attempt->busy_row) == ROW_STALE)
		RetryOrFail();
	else
		RowAwait(&totals_table, &attempt->busy_row);
}

bool
ClaimRun(Claim *claim)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "schedpg claim", ALLOCSET_DEFAULT_SIZES);
	List *unlockable = NIL;
	ClaimQuota quota = {0};

	for (;;)
	{
		if (!QuotaAdmits(claim, &quota))
			return false;
		MemoryContextSwitchTo(context);

		/* It keeps the rows that the plan has seen from being vacuumed while we wait for one. */
		Snapshot snapshot = SnapshotPushFresh();
		Attempt attempt = {claim, CopyAcquire(snapshot), unlockable, NO_SLOT};
		Outcome outcome = Try(&attempt, &quota);

		CopyRelease(attempt.fleet);
		if (outcome == AGAIN)
			ClearTheWay(&attempt);
		PopActiveSnapshot();
		MemoryContextSwitchTo(caller);
		if (outcome != AGAIN)
			return outcome == CLAIMED;

		if (attempt.waits)
			unlockable = NIL;
		else if (attempt.busy_host)
			unlockable = lappend(unlockable, pstrdup(attempt.busy_host));
		MemoryContextReset(context);
		CHECK_FOR_INTERRUPTS();
	}
}
