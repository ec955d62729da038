/*
 * claim.c
 *	  Taking room: plan on the copy, lock what the plan relied on, and write.
 *
 * A plan passes over hosts that another transaction is changing. Only if that leaves it short does it wait,
 * and then with no host locked. It is refused only if it would be short with those hosts too. A claim that
 * keeps finding its hosts changed gathers their locks first, and plans afterwards.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/errors.h"
#include "base/names.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "ops/claim.h"
#include "ops/queues.h"
#include "verbs/verbs.h"
#include "store/copy/copy.h"
#include "store/groups.h"
#include "store/ledger.h"
#include "store/placements.h"
#include "store/totals.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* The setbacks after which a claim gathers its hosts. One instance seldom needs to, and it costs more. */
#define SETBACKS_OF_SEVERAL 2
#define SETBACKS_OF_ONE 16

/* How long it then holds some hosts while it waits for others. That doubles each time. */
#define LEAST_PATIENCE_MS 50
#define MOST_PATIENCE_MS 800

typedef enum Outcome
{
	CLAIMED,
	REFUSED,
	AGAIN
} Outcome;

typedef struct Attempt
{
	Claim *claim;
	ClaimQuota *quota;
	List *unlockable; /* hosts that looked available to an earlier attempt, and were not */
	List *gathered;   /* hosts to lock before planning */
	int patience;

	Fleet *fleet;
	int allowed; /* the slot that was checked last */
	Bitmapset *passed_over;
	Outcome outcome;

	/* What stands in the way of the next attempt. */
	List *lost_plan; /* that others' changes kept it from */
	const char *unlocked_host;
	const char *host_without_totals;
	ItemPointer awaited; /* guards, of which one must come free */
	int awaited_count;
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
	attempt->passed_over = bms_add_member(attempt->passed_over, slot);
	return false;
}

static bool
IsAmong(void *slots, int slot)
{
	return bms_is_member(slot, slots);
}

static bool
IsNotAmong(void *slots, int slot)
{
	return !bms_is_member(slot, slots);
}

typedef struct Thrift
{
	const Decision *decision;
	const HostFilter *filter;
	bool *affordable; /* by demand */
} Thrift;

static bool
IsAffordable(void *arg, int slot)
{
	const Thrift *thrift = arg;

	return thrift->affordable[DecisionDemand(thrift->decision, slot) - thrift->decision->demands] &&
	       (!thrift->filter || thrift->filter->allows(thrift->filter->arg, slot));
}

static List *
PlanWithinQuota(Claim *claim, Decision *decision, const HostFilter *filter)
{
	Thrift thrift = {decision, filter, palloc(sizeof(bool) * decision->demand_count)};

	for (int i = 0; i < decision->demand_count; i++)
		thrift.affordable[i] = QuotaAffords(claim, claim->accounts, decision->demands[i].resources);
	return PlanInstances(decision, claim->most, &(HostFilter){IsAffordable, &thrift});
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

/* Groups, plugins and conditions on usage may ask for a host that is in use. Nothing else does. */
static bool
EmptyIsBest(const Claim *claim, Fleet *fleet)
{
	const Request *request = claim->request;

	if (request->group_names || request->overrides ||
	    (request->condition &&
	     RuleBitmap(fleet, RuleGet(fleet, request->condition), request)->derived.follows_usage))
		return false;

	const Decision *decision = DecisionCreate(fleet, request);

	return decision->predicate_count == decision->builtin_predicate_count &&
	       !(decision->selection && decision->selection->admitted.derived.follows_usage);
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

	/* Without a worker they pile up, so they are not read for a claim that no release could help. */
	if (NextLapse(DT_NOBEGIN, GetActiveSnapshot()) > now ||
	    (EmptyIsBest(claim, fleet) && !ClaimFitsWhenEmpty(claim, fleet, Max(claim->least, fitted + 1))))
		return NIL;
	foreach (cell, PlacementsLapsed(now, GetActiveSnapshot()))
	{
		Placement *placement = lfirst(cell);

		if (strcmp(placement->job, claim->job->name) == 0)
			continue;
		all = lappend(all, unconstify(char *, placement->job));
		lapsed = lappend(lapsed, placement);
	}
	if (all == NIL)
		return NIL;

	FleetUndo(fleet, 0);
	foreach (cell, lapsed)
	{
		CHECK_FOR_INTERRUPTS();
		PlanTry(fleet, lfirst(cell), -1);
	}

	List *plan = ClaimPlan(claim, fleet, NULL);
	Bitmapset *slots = NULL;

	if (!IsBetter(claim, plan, fitted))
		return NIL;
	foreach (cell, plan)
		slots = bms_add_member(slots, ((Placement *) lfirst(cell))->slot);
	foreach (cell, lapsed)
		if (bms_is_member(((Placement *) lfirst(cell))->slot, slots))
			in_the_way = lappend(in_the_way, unconstify(char *, ((Placement *) lfirst(cell))->job));

	/* If they are on none of its hosts, they were in its way as members of a group. */
	return NamesSort(in_the_way ? in_the_way : all);
}

static TransactionId
HolderOf(const Fleet *fleet, int slot)
{
	ItemPointerData row = fleet->hosts[slot].row;

	return ItemPointerIsValid(&row) ? RowHolder(&totals_table, &row) : InvalidTransactionId;
}

/* The hosts of a transaction that the claim cannot do without, or else all that were passed over. */
static const Bitmapset *
HostsToAwait(Attempt *attempt, int fitted)
{
	Claim *claim = attempt->claim;
	Bitmapset *left = claim->most > 1 ? bms_copy(attempt->passed_over) : NULL;

	for (int first = -1; (first = bms_next_member(left, first)) >= 0;)
	{
		TransactionId holder = HolderOf(attempt->fleet, first);
		Bitmapset *held = bms_make_singleton(first);

		if (!TransactionIdIsValid(holder))
			continue;
		for (int slot = first; (slot = bms_next_member(left, slot)) >= 0;)
			if (HolderOf(attempt->fleet, slot) == holder)
				held = bms_add_member(held, slot);
		if (bms_equal(held, attempt->passed_over))
			break;
		FleetUndo(attempt->fleet, 0);
		if (!IsBetter(claim, ClaimPlan(claim, attempt->fleet, &(HostFilter){IsNotAmong, held}), fitted))
			return held;
		left = bms_del_members(left, held);
	}
	return attempt->passed_over;
}

static void
PrepareToAwait(Attempt *attempt, const Bitmapset *slots)
{
	attempt->awaited = palloc(sizeof(ItemPointerData) * bms_num_members(slots));
	for (int slot = -1; (slot = bms_next_member(slots, slot)) >= 0;)
	{
		const Host *host = &attempt->fleet->hosts[slot];

		attempt->awaited[attempt->awaited_count++] = host->row;
		if (!ItemPointerIsValid(&host->row))
			attempt->host_without_totals = pstrdup(host->name);
	}
}

/* Whether more would fit after waiting, or after ending lapsed holds. Leaves other changes on trial. */
static bool
CouldDoBetter(Attempt *attempt, int fitted)
{
	Claim *claim = attempt->claim;

	if (attempt->passed_over)
	{
		FleetUndo(attempt->fleet, 0);

		List *plan = ClaimPlan(claim, attempt->fleet, NULL);

		if (IsBetter(claim, plan, fitted))
		{
			attempt->lost_plan = plan;
			PrepareToAwait(attempt, HostsToAwait(attempt, fitted));
			return true;
		}
	}
	attempt->lapsed_jobs = LapsedJobsInTheWay(claim, attempt->fleet, fitted);
	return attempt->lapsed_jobs != NIL;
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

/* Hosts that have been gathered cannot change any more, so they come first if they are enough. */
static List *
FirstPlan(Attempt *attempt, const HostFilter *available)
{
	Bitmapset *ours = NULL;
	ListCell *cell;

	foreach (cell, attempt->gathered)
	{
		int slot = FleetFind(attempt->fleet, lfirst(cell));

		if (slot != NO_SLOT && IsAvailable(attempt, slot))
			ours = bms_add_member(ours, slot);
	}
	attempt->passed_over = NULL;
	if (ours)
	{
		List *plan = ClaimPlan(attempt->claim, attempt->fleet, &(HostFilter){IsAmong, ours});

		if (list_length(plan) == attempt->claim->most)
			return plan;
		FleetUndo(attempt->fleet, 0);
	}
	return ClaimPlan(attempt->claim, attempt->fleet, available);
}

/* The host that a move leaves, if that has yet to be locked. */
static int
OldEndToLock(const Attempt *attempt)
{
	const Claim *claim = attempt->claim;
	int slot = claim->changes_old_end ? FleetFind(attempt->fleet, claim->moving->host) : NO_SLOT;
	Row row;

	if (slot == NO_SLOT)
		return NO_SLOT;

	ItemPointerData guard = attempt->fleet->hosts[slot].row;

	return ItemPointerIsValid(&guard) && RowFetchOwn(&totals_table, &guard, &row) ? NO_SLOT : slot;
}

static bool
LockGuards(Attempt *attempt, const List *slots)
{
	int old_end = OldEndToLock(attempt);

	if (old_end != NO_SLOT)
	{
		if (!IsAvailable(attempt, old_end))
		{
			PrepareToAwait(attempt, bms_make_singleton(old_end));
			return false;
		}
		slots = lappend_int(list_copy(slots), old_end);
	}
	if (slots != NIL && !GroupsGuard(attempt->claim->request->group_names, attempt->gathered == NIL))
		return false;

	int failed = LedgerTryLock(attempt->fleet, slots);

	if (failed != NO_SLOT)
		attempt->unlocked_host = pstrdup(attempt->fleet->hosts[failed].name);
	return failed == NO_SLOT;
}

static Outcome
PlanAndWrite(Attempt *attempt)
{
	Claim *claim = attempt->claim;
	HostFilter filter = {IsAvailable, attempt};
	List *plan = FirstPlan(attempt, &filter);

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

		attempt->lost_plan = plan;
		FleetUndo(attempt->fleet, 0);
		plan = ClaimPlan(claim, attempt->fleet, &filter);
		if (list_length(plan) < fitted)
			return AGAIN;
	}

	if (!QuotaCovers(claim, attempt->quota, plan))
	{
		attempt->lost_plan = NIL;
		return AGAIN;
	}

	List *slots = LedgerSlots(attempt->fleet, plan);

	if (!LockGuards(attempt, slots))
	{
		attempt->lost_plan = plan;
		return AGAIN;
	}
	LedgerWrite(attempt->fleet, slots);
	QuotaCharge(claim, attempt->quota, plan);
	claim->placed = plan;
	return CLAIMED;
}

static void
Try(Attempt *attempt)
{
	attempt->fleet = CopyAcquire(GetActiveSnapshot());
	attempt->outcome = PlanAndWrite(attempt);
	CopyRelease(attempt->fleet);
}

/* For AllOrNothing, which lets go of the hosts unless they are claimed. */
static bool
GatherAndTry(void *arg)
{
	Attempt *attempt = arg;

	for (bool guarded = false; !guarded; PopActiveSnapshot())
	{
		CHECK_FOR_INTERRUPTS();
		SnapshotPushFresh();
		guarded = GroupsGuard(attempt->claim->request->group_names, true);
	}
	RowsGather(&totals_table, attempt->gathered, attempt->patience);
	SnapshotPushFresh();
	Try(attempt);
	PopActiveSnapshot();
	return attempt->outcome == CLAIMED;
}

static void
ClearTheWay(Attempt *attempt)
{
	ListCell *cell;

	foreach (cell, attempt->lapsed_jobs)
		EndLapsedHolds(lfirst(cell), true);
	if (attempt->host_without_totals)
		TotalsTouch(attempt->host_without_totals);
	else if (attempt->awaited)
		RowsAwaitAny(&totals_table, attempt->awaited, attempt->awaited_count);
}

static List *
HostsToGather(const Claim *claim, const List *plan)
{
	List *hosts = claim->changes_old_end ? list_make1(pstrdup(claim->moving->host)) : NIL;
	ListCell *cell;

	foreach (cell, plan)
		hosts = lappend(hosts, pstrdup(((const Placement *) lfirst(cell))->host));
	return NamesSort(hosts);
}

/* What an attempt that failed leaves to the next, in the current memory context. */
static Attempt
NextAttempt(const Attempt *last, int *setbacks)
{
	Attempt next = {last->claim, last->quota, last->awaited ? NIL : last->unlockable, NIL, last->patience};

	if (last->gathered)
		next.patience = Min(2 * last->patience, MOST_PATIENCE_MS);
	if (last->unlocked_host)
		next.unlockable = lappend(next.unlockable, pstrdup(last->unlocked_host));

	/* A transaction that keeps its snapshot could not see what it had gathered. */
	if (last->lost_plan && !IsolationUsesXactSnapshot() &&
	    ++*setbacks >= (list_length(last->lost_plan) > 1 ? SETBACKS_OF_SEVERAL : SETBACKS_OF_ONE))
	{
		*setbacks = 0;
		next.unlockable = NIL;
		next.gathered = HostsToGather(last->claim, last->lost_plan);
	}
	return next;
}

static bool
AttemptUntilDecided(Claim *claim)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "schedpg claim", ALLOCSET_DEFAULT_SIZES);
	ClaimQuota quota = {0};
	Attempt attempt = {claim, &quota, .patience = LEAST_PATIENCE_MS};
	int setbacks = 0;

	while (QuotaAdmits(claim, &quota))
	{
		MemoryContextSwitchTo(context);
		attempt.allowed = NO_SLOT;
		claim->accounts = quota.accounts;

		/* It keeps the rows that the plan has seen from being vacuumed while we wait for one. */
		SnapshotPushFresh();
		if (attempt.gathered)
			AllOrNothing(GatherAndTry, &attempt);
		else
			Try(&attempt);
		if (attempt.outcome == AGAIN)
			ClearTheWay(&attempt);
		PopActiveSnapshot();
		MemoryContextSwitchTo(caller);
		if (attempt.outcome != AGAIN)
			return attempt.outcome == CLAIMED;

		attempt = NextAttempt(&attempt, &setbacks);
		MemoryContextReset(context);
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

bool
ClaimRun(Claim *claim)
{
	int most = claim->most;

	if (AttemptUntilDecided(claim))
		return true;
	if (claim->refusal.code != ERRCODE_SCHED_OVER_QUOTA || claim->request->overrides == NIL || claim->plan)
		return false;

	/*
	 * The best hosts are too dear, but overrides may make others cheaper. If not, the first refusal stands.
	 */
	Claim thrifty = *claim;

	thrifty.most = most;
	thrifty.plan = PlanWithinQuota;
	thrifty.explains = false;
	if (!AttemptUntilDecided(&thrifty))
		return false;
	claim->placed = thrifty.placed;
	return true;
}
