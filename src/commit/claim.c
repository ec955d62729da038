/*
 * claim.c
 *	  Taking room for a verb: making a plan until one can be committed, and waiting for what is in its way.
 *
 * An attempt goes like this:
 *
 *  1. Lock the accounts, and take a snapshot.
 *  2. Make a plan that passes over the hosts which other transactions are changing.
 *  3. If it falls short, see whether those hosts, or the room of lapsed holds, would do better.
 *  4. If not, the plan is the best that there is. Secure its guards, and write it.
 *
 * An attempt that finds a better plan in step 3, or a changed guard in step 4, notes what is in its way. The
 * claim waits for that with no host locked, and makes another attempt. One that keeps finding its hosts
 * changed gathers their locks first, and plans afterwards.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/errors.h"
#include "base/names.h"
#include "commit/claim.h"
#include "commit/moves.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "store/groups.h"
#include "store/hosts.h"
#include "store/placements.h"
#include "utils/memutils.h"

/* The setbacks after which a claim gathers its hosts. One instance seldom needs to, and it costs more. */
#define SETBACKS_OF_SEVERAL 2
#define SETBACKS_OF_ONE 16

/* How long it then holds some hosts while it waits for others. That doubles each time. */
#define LEAST_PATIENCE_MS 50
#define MOST_PATIENCE_MS 800

/* What one attempt hands on to the next. */
typedef struct Lessons
{
	List *unlockable; /* hosts that looked available, and were not */
	List *gathered;   /* hosts to lock before planning */
	List *groups;     /* and the groups that come before them */
	List *stripes;    /* and the stripes of pools that come after them */
	int patience;
	int setbacks;
} Lessons;

/* What keeps an attempt from being the last. */
typedef struct InTheWay
{
	const SchedPlan *lost_plan; /* that others' changes kept it from */
	const Guard *guard;         /* that could not be secured */
	List *hosts;                /* HostVersion, of which one must come free */
	List *lapsed_jobs;
	const SchedPlan *ended_holds; /* what became of the lapsed jobs */
} InTheWay;

typedef struct Attempt
{
	Claim *claim;
	const Lessons *lessons;
	Commit *commit;
	View *view;

	int last_available;     /* the slot that was checked last, if it passed */
	Bitmapset *passed_over; /* the slots that did not */

	SchedPlan *best;
	SchedPlan *committed;
	InTheWay in_the_way;
} Attempt;

/* Whether the host is still as the fleet has it, and nobody is changing it. */
static bool
IsAvailable(void *arg, int slot)
{
	Attempt *attempt = arg;
	Host host = attempt->view->fleet->hosts[slot];

	if (slot == attempt->last_available ||
	    (!NamesContain(attempt->lessons->unlockable, host.name) && ItemPointerIsValid(&host.row) &&
	     RowPeek(&totals_table, &host.row) == ROW_AVAILABLE && !HostIsOutdated(attempt->view->fleet, slot)))
	{
		attempt->last_available = slot;
		return true;
	}

	/* The search asks from a memory context of its own. */
	MemoryContext caller = MemoryContextSwitchTo(attempt->view->context);

	attempt->passed_over = bms_add_member(attempt->passed_over, slot);
	MemoryContextSwitchTo(caller);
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

static SchedPlan *
MakeAsItStands(Attempt *attempt, HostFilter filter, bool explains)
{
	attempt->view->filter = filter;
	attempt->view->explains = explains;

	SchedPlan *plan = attempt->claim->make(attempt->claim, attempt->view);

	attempt->claim->in_hand = NULL;
	return plan;
}

static SchedPlan *
Make(Attempt *attempt, HostFilter filter, bool explains)
{
	ViewReset(attempt->view);
	return MakeAsItStands(attempt, filter, explains);
}

static void
OpenView(Attempt *attempt, Snapshot snapshot, List *accounts)
{
	attempt->view = ViewOpen(CopyAcquire(snapshot));
	attempt->view->accounts = accounts;
	attempt->view->in_hand = &attempt->claim->in_hand;
}

/* Hosts that have been gathered cannot change any more, so they come first if they are enough. */
static SchedPlan *
MakeFirstPlan(Attempt *attempt)
{
	Bitmapset *ours = NULL;

	foreach_ptr (char, host, attempt->lessons->gathered)
	{
		int slot = FleetFind(attempt->view->fleet, host);

		if (slot != NO_SLOT && IsAvailable(attempt, slot))
			ours = bms_add_member(ours, slot);
	}
	attempt->passed_over = NULL;

	SchedPlan *plan = ours ? Make(attempt, (HostFilter){IsAmong, ours}, false) : NULL;

	return plan && plan->shortfall == 0 ? plan : Make(attempt, (HostFilter){IsAvailable, attempt}, false);
}

/* The placements that take room. */
static List *
RoomTakers(const SchedPlan *plan)
{
	List *placements = NIL;

	foreach_ptr (JobEdit, edit, plan->edits)
		foreach_ptr (Placement, placement, edit->after)
			if (placement->takes_room)
				placements = lappend(placements, placement);
	return placements;
}

static TransactionId
HolderOf(const Fleet *fleet, int slot)
{
	ItemPointerData row = fleet->hosts[slot].row;

	return ItemPointerIsValid(&row) ? RowHolder(&totals_table, &row) : InvalidTransactionId;
}

/* The hosts of a transaction that no better plan can do without, or else all that were passed over. */
static const Bitmapset *
HostsToAwait(Attempt *attempt, const SchedPlan *plan, const SchedPlan *better)
{
	const Fleet *fleet = attempt->view->fleet;
	Bitmapset *left = list_length(RoomTakers(better)) > 1 ? bms_copy(attempt->passed_over) : NULL;

	for (int first = -1; (first = bms_next_member(left, first)) >= 0;)
	{
		TransactionId holder = HolderOf(fleet, first);
		Bitmapset *held = bms_make_singleton(first);

		if (!TransactionIdIsValid(holder))
			continue;
		for (int slot = first; (slot = bms_next_member(left, slot)) >= 0;)
			if (HolderOf(fleet, slot) == holder)
				held = bms_add_member(held, slot);
		if (bms_equal(held, attempt->passed_over))
			break;
		if (Make(attempt, (HostFilter){IsNotAmong, held}, false)->shortfall >= plan->shortfall)
			return held;
		left = bms_del_members(left, held);
	}
	return attempt->passed_over;
}

static bool
BusyHostsAreInTheWay(Attempt *attempt, const SchedPlan *plan)
{
	SchedPlan *better = attempt->passed_over ? Make(attempt, (HostFilter){0}, false) : NULL;

	if (!better || better->shortfall >= plan->shortfall)
		return false;

	const Bitmapset *slots = HostsToAwait(attempt, plan, better);
	SchedPlan *awaited = PlanCreate();

	for (int slot = -1; (slot = bms_next_member(slots, slot)) >= 0;)
	{
		if (HostIsOutdated(attempt->view->fleet, slot))
			RetryOrFail();
		PlanRelyOnHost(awaited, &attempt->view->fleet->hosts[slot]);
	}
	attempt->in_the_way = (InTheWay){.lost_plan = better, .hosts = awaited->hosts};
	return true;
}

/* Without a worker lapsed holds pile up, so they are not read for work that would not fit the empty hosts. */
static bool
LapsedHoldsMayHelp(Attempt *attempt, const SchedPlan *plan)
{
	const Fleet *fleet = attempt->view->fleet;

	return NextLapse(DT_NOBEGIN, FleetSnapshot(fleet)) <= fleet->now &&
	       (!IsMonotone(plan->depends) || !plan->is_refused ||
	        Make(attempt, (HostFilter){0}, true)->refusal.code != ERRCODE_SCHED_FITS_NOWHERE);
}

static bool
LapsedHoldsAreInTheWay(Attempt *attempt, const SchedPlan *plan)
{
	List *charged = NIL;
	List *on_its_hosts = NIL;
	List *all = NIL;
	Bitmapset *slots = NULL;

	if (!LapsedHoldsMayHelp(attempt, plan))
		return false;
	ViewReset(attempt->view);

	List *lapsed = SupposeHoldsEnded(attempt->view, attempt->claim->jobs, &charged);
	SchedPlan *better = lapsed ? MakeAsItStands(attempt, (HostFilter){0}, false) : NULL;

	if (!better || better->shortfall >= plan->shortfall)
		return false;
	foreach_ptr (Placement, placement, RoomTakers(better))
		slots = bms_add_member(slots, placement->slot);
	foreach_ptr (Placement, placement, lapsed)
	{
		all = lappend(all, unconstify(char *, placement->job));
		if (bms_is_member(placement->slot, slots))
			on_its_hosts = lappend(on_its_hosts, llast(all));
	}

	/* If they are on none of its hosts and under none of its quotas, they are members of its groups. */
	attempt->in_the_way.lapsed_jobs = NamesSort(plan->met_quota && charged ? charged
	                                            : on_its_hosts             ? on_its_hosts
	                                                                       : all);
	return true;
}

/* A transaction that keeps its snapshot must not be refused room that has been freed since. */
static void
CheckAgainstLatest(Attempt *attempt, const SchedPlan *plan)
{
	List *accounts = attempt->view->accounts;

	ViewClose(attempt->view);
	OpenView(attempt, GetLatestSnapshot(), accounts);
	if (Make(attempt, (HostFilter){0}, false)->shortfall < plan->shortfall)
		RetryOrFail();
	ViewClose(attempt->view);
	OpenView(attempt, GetActiveSnapshot(), accounts);
}

/* The best plan that there is, or NULL if something is in the way of a better one. */
static SchedPlan *
MakeBestPlan(Attempt *attempt)
{
	SchedPlan *plan = MakeFirstPlan(attempt);

	if (attempt->claim->begins_anew)
		return NULL;
	if (plan->shortfall == 0)
		return plan;
	if (BusyHostsAreInTheWay(attempt, plan) || LapsedHoldsAreInTheWay(attempt, plan))
		return NULL;
	if (IsolationUsesXactSnapshot())
		CheckAgainstLatest(attempt, plan);
	if (!attempt->claim->explains)
		return plan;
	attempt->last_available = NO_SLOT;

	SchedPlan *explained = Make(attempt, (HostFilter){IsAvailable, attempt}, true);

	/* A host may have become busy since the first plan. */
	if (explained->shortfall <= plan->shortfall)
		return explained;
	attempt->in_the_way.lost_plan = plan;
	return NULL;
}

/* Waits for a guard of a group that could not be had. */
static void
AwaitGroup(const char *name, ItemPointerData version, RowState state)
{
	if (state == ROW_BUSY)
		RowAwait(GroupGuardTable(name), &version);
	else
		RetryOrFail();
}

static void
Gather(const Lessons *lessons)
{
	foreach_ptr (char, name, lessons->groups)
		for (RowState state = ROW_STALE; state != ROW_AVAILABLE; PopActiveSnapshot())
		{
			const PlacementGroup *group = GroupRequire(GroupGuardTable(name), name, SnapshotPushFresh());

			state = GroupTryGuard(group);
			if (state != ROW_AVAILABLE)
				AwaitGroup(name, group->guard, state);
		}
	RowsGather(&totals_table, lessons->gathered, lessons->patience);
	RowsGather(&pool_accounts_table, lessons->stripes, lessons->patience);
}

/* The pools that the plan's placements and promises have a share of, some of them more than once. */
static List *
PoolsOfPlan(const SchedPlan *plan)
{
	List *pools = NIL;

	foreach_ptr (JobEdit, edit, plan->edits)
		for (int side = 0; side < 2; side++)
			foreach_ptr (Placement, placement, side == 0 ? edit->before : edit->after)
				foreach_ptr (Share, share, placement->shares)
					if (share->pool)
						pools = lappend(pools, unconstify(char *, share->pool));
	foreach_ptr (StoredReservation, stored, plan->reservations)
		foreach_ptr (ReservedRoom, room, stored->reservation.rooms)
			foreach_ptr (Share, share, room->needed.shares)
				pools = lappend(pools, unconstify(char *, share->pool));
	return pools;
}

static bool
SecureAndWrite(void *arg)
{
	Attempt *attempt = arg;

	if (!CommitSecure(attempt->commit, attempt->best))
	{
		attempt->in_the_way =
		    (InTheWay){.lost_plan = attempt->best, .guard = linitial(attempt->commit->obstacles)};
		return false;
	}
	CommitWrite(attempt->commit, attempt->best);
	attempt->committed = attempt->best;
	return true;
}

/* Returns whether it has committed a plan. */
static bool
RunAttempt(void *arg)
{
	Attempt *attempt = arg;
	Claim *claim = attempt->claim;
	Commit *commit = attempt->commit;

	if (claim->prepare && !claim->prepare(claim, commit))
		return false;

	List *accounts = CommitSecureAccounts(commit, claim->charged);

	Gather(attempt->lessons);
	OpenView(attempt, SnapshotPushFresh(), accounts);
	attempt->best = MakeBestPlan(attempt);
	ViewClose(attempt->view);

	/* A pool comes after the hosts, which must be let go if the claim has to wait for it. */
	if (attempt->best && !claim->begins_anew)
		(void) (PoolsOfPlan(attempt->best) ? AllOrNothing(SecureAndWrite, attempt) : SecureAndWrite(attempt));
	PopActiveSnapshot();
	return attempt->committed != NULL;
}

static void
AwaitHosts(const List *hosts)
{
	ItemPointer guards = palloc(sizeof(ItemPointerData) * list_length(hosts));
	int count = 0;

	foreach_ptr (HostVersion, host, hosts)
	{
		/* Totals are missing only where hosts were loaded with the triggers off. */
		if (!ItemPointerIsValid(&host->guard))
		{
			TotalsTouch(host->name);
			return;
		}
		guards[count++] = host->guard;
	}
	RowsAwaitAny(&totals_table, guards, count);
}

/*
 * A host that the plan chose is passed over next time. One that it must write, such as an old end, cannot be.
 */
static bool
CanDoWithout(const Guard *guard)
{
	return guard && guard->kind == GUARD_HOST && guard->is_exact;
}

static void
ClearTheWay(InTheWay *way)
{
	if (way->lapsed_jobs)
		way->ended_holds = EndLapsedHolds(way->lapsed_jobs);
	else if (way->hosts)
		AwaitHosts(way->hosts);
	else if (way->guard && way->guard->kind == GUARD_GROUP)
		AwaitGroup(way->guard->name, way->guard->version, way->guard->state);
	else if (way->guard && way->guard->kind == GUARD_HOST && !CanDoWithout(way->guard))
		AwaitHosts(list_make1(&((HostVersion){way->guard->name, way->guard->version})));
	else if (way->guard && way->guard->kind == GUARD_POOL && way->guard->state == ROW_BUSY)
		PoolAccountAwait(way->guard->stripes);
	else if (way->guard && way->guard->kind == GUARD_ACCOUNT)
		elog(ERROR, "plan overdraws the account \"%s\"", way->guard->name);
}

/* What the attempt leaves to the next, in the current memory context. */
static Lessons
Learn(const Lessons *last, const InTheWay *way)
{
	Lessons next = {.unlockable = way->hosts ? NIL : last->unlockable,
	                .patience = last->gathered ? Min(2 * last->patience, MOST_PATIENCE_MS) : last->patience,
	                .setbacks = last->setbacks + (way->lost_plan != NULL)};

	if (CanDoWithout(way->guard))
		next.unlockable = lappend(next.unlockable, pstrdup(way->guard->name));

	/* A transaction that keeps its snapshot could not see what it had gathered. */
	if (!way->lost_plan || IsolationUsesXactSnapshot() ||
	    next.setbacks < (list_length(RoomTakers(way->lost_plan)) > 1 ? SETBACKS_OF_SEVERAL : SETBACKS_OF_ONE))
		return next;
	foreach_ptr (JobEdit, edit, way->lost_plan->edits)
		foreach_ptr (Placement, placement, list_concat_copy(edit->removed, edit->after))
			next.gathered = lappend(next.gathered, pstrdup(placement->host));
	foreach_ptr (PlacementGroup, group, way->lost_plan->groups)
		next.groups = lappend(next.groups, pstrdup(group->name));
	if (way->guard && way->guard->kind == GUARD_POOL)
		foreach_ptr (char, pool, NamesSort(PoolsOfPlan(way->lost_plan)))
			next.stripes = list_concat(next.stripes, PoolStripeKeys(pool));
	return (Lessons){.gathered = NamesSort(next.gathered),
	                 .groups = NamesSort(next.groups),
	                 .stripes = NamesSort(next.stripes),
	                 .patience = next.patience};
}

SchedPlan *
ClaimRun(Claim *claim)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "schedpg claim", ALLOCSET_DEFAULT_SIZES);
	Lessons lessons = {.patience = LEAST_PATIENCE_MS};

	for (;;)
	{
		MemoryContextSwitchTo(context);

		Attempt attempt = {
		    .claim = claim, .lessons = &lessons, .commit = CommitBegin(true), .last_available = NO_SLOT};

		attempt.commit->in_hand = &claim->in_hand;
		claim->begins_anew = false;

		/* It keeps the rows that the attempt will see from being vacuumed while we wait for one. */
		SnapshotPushFresh();
		if (claim->prepare || lessons.gathered)
			AllOrNothing(RunAttempt, &attempt);
		else
			RunAttempt(&attempt);
		if (!attempt.committed)
			ClearTheWay(&attempt.in_the_way);
		PopActiveSnapshot();
		MemoryContextSwitchTo(caller);
		if (attempt.committed)
		{
			/* No sooner, since this may change the jobs that the maker is planning. */
			foreach_ptr (int64, convoy, claim->convoys)
				ConvoyFinishIfArrived(*convoy, claim->jobs);
			return attempt.committed;
		}
		if (attempt.in_the_way.ended_holds)
			claim->convoys = ConvoysAddLeft(claim->convoys, attempt.in_the_way.ended_holds);
		lessons = Learn(&lessons, &attempt.in_the_way);
		MemoryContextReset(context);
		CHECK_FOR_INTERRUPTS();
	}
}
