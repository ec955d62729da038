/*
 * guards.c
 *	  Securing the guards of a plan. The table at the end gives the kinds, in the order of locks.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commit/commit.h"
#include "miscadmin.h"
#include "store/groups.h"
#include "store/hosts.h"
#include "store/jobs.h"
#include "store/pools.h"

/* The guards of one kind that a plan needs. */
typedef struct Listing
{
	Commit *commit;
	const SchedPlan *plan;
	GuardKind kind;
	List *guards;
	bool takes_room; /* known from the hosts on */
} Listing;

#define MayWait(listing) ((listing)->commit->waits && !(listing)->takes_room)

typedef struct GuardMethods
{
	Table *table; /* whose primary key is the guard's name; that of a group depends on the name */
	List *(*keys)(const char *name); /* optional: the primary keys, for a guard of several rows */
	void (*list)(Listing *listing);
	RowState (*lock)(Listing *listing, Guard *guard);
	bool (*allows)(Listing *listing,
	               Guard *guard); /* optional: whether the plan still holds, now that it is held */
	void (*book)(Guard *guard);   /* optional: called once the whole plan is secured */
	bool is_all_or_none;          /* whoever will wait for one of these must not keep the others */
} GuardMethods;

Commit *
CommitBegin(bool waits)
{
	Commit *commit = palloc0(sizeof(Commit));

	commit->context = CurrentMemoryContext;
	commit->waits = waits;
	return commit;
}

/* Adds a guard to the listing. *is_new tells whether this is its first mention in the plan. */
static Guard *
Mention(Listing *listing, const char *name, bool *is_new)
{
	Commit *commit = listing->commit;
	MemoryContext caller = MemoryContextSwitchTo(commit->context);

	if (!commit->by_name[listing->kind])
		commit->by_name[listing->kind] = ByteMapCreate(commit->context);

	ByteMapEntry *entry = NameMapEnter(commit->by_name[listing->kind], name);
	Guard *guard = entry->value;

	if (!guard)
	{
		guard = entry->value = palloc0(sizeof(Guard));
		guard->kind = listing->kind;
		guard->name = entry->key.data;
		commit->guards[listing->kind] = lappend(commit->guards[listing->kind], guard);
	}
	MemoryContextSwitchTo(caller);
	*is_new = !guard->is_listed;
	if (*is_new)
		listing->guards = lappend(listing->guards, guard);
	guard->is_listed = true;
	return guard;
}

static void
ListJobs(Listing *listing)
{
	foreach_ptr (JobEdit, edit, listing->plan->edits)
		if (JobIsStored(edit->stored) && !edit->stored->is_locked)
			Mention(listing, edit->job.name, &(bool){0})->job = edit->stored;
}

static RowState
TryJob(Listing *listing, Guard *guard)
{
	Assert(!listing->commit->waits);
	guard->version = guard->job->row;
	guard->state = RowTryLock(&jobs_table, &guard->version, NULL);
	guard->job->is_locked = guard->state == ROW_AVAILABLE;
	return guard->state;
}

/* A move that takes no more and no less has nothing to ask of its queue, and so does not wait for it. */
static bool
ChangesCharge(const JobEdit *edit)
{
	int before = 0;
	int after = 0;

	if (EditChangesQueue(edit) || !KeptEqual(edit->kept_before, JobKept(&edit->job)))
		return true;
	while (before < list_length(edit->before) && after < list_length(edit->after))
		if (ResourcesCompare(NextInstanceAmounts(edit->before, &before),
		                     NextInstanceAmounts(edit->after, &after)) != 0)
			return true;
	return before < list_length(edit->before) || after < list_length(edit->after);
}

static void
ListAccountsOf(Listing *listing, Job *job)
{
	foreach_ptr (Allowance, allowance, JobAllowances(job))
	{
		Guard *guard = Mention(listing, allowance->key, &(bool){0});

		if (!guard->allowance)
			guard->allowance = allowance;
	}
}

static void
ListAccounts(Listing *listing)
{
	foreach_ptr (JobEdit, edit, listing->plan->edits)
		if ((edit->stored->queue || edit->job.queue) && (edit->relies_on_quota || ChangesCharge(edit)))
		{
			ListAccountsOf(listing, edit->stored);
			if (EditChangesQueue(edit))
				ListAccountsOf(listing, &edit->job);
		}
}

/* An account is a sum, so any version can be locked. AccountAllows tells whether it will do. */
static RowState
TryAccount(Listing *listing, Guard *guard)
{
	MemoryContext caller = MemoryContextSwitchTo(listing->commit->context);

	guard->account = AccountLock(guard->allowance, listing->commit->waits);
	if (guard->account)
		guard->budget = BudgetCreate(guard->allowance, guard->account->used);
	MemoryContextSwitchTo(caller);
	return guard->account ? ROW_AVAILABLE : ROW_BUSY;
}

/*
 * Charges some of a job's placements, and what it keeps, to the trial budgets of its accounts. A sign of -1
 * refunds them.
 */
static void
ChargeJob(Commit *commit, const Job *job, bool is_placed, const List *placements, const List *kept, int sign)
{
	List *budgets = NIL;

	foreach_ptr (Allowance, allowance, job->allowances)
		budgets =
		    lappend(budgets, ((Guard *) NameMapGet(commit->by_name[GUARD_ACCOUNT], allowance->key))->trial);
	BudgetsCharge(budgets, (Charge){.jobs = is_placed ? sign : 0});
	for (int i = 0; i < list_length(placements);)
		BudgetsCharge(budgets, (Charge){.each = NextInstanceAmounts(placements, &i), .instances = sign});
	if (kept)
		BudgetsCharge(budgets, (Charge){.each = KeptAmounts(kept), .instances = sign});
	list_free(budgets);
}

/* Works out what each listed account would come to. */
static void
ChargeAccounts(Listing *listing)
{
	foreach_ptr (Guard, guard, listing->guards)
		guard->trial = BudgetCopy(guard->budget);
	foreach_ptr (JobEdit, edit, listing->plan->edits)
		if (ChangesCharge(edit))
		{
			ChargeJob(listing->commit, edit->stored, edit->placed_before > 0, edit->before, edit->kept_before,
			          -1);
			ChargeJob(listing->commit, EditChangesQueue(edit) ? &edit->job : edit->stored,
			          edit->job.placed > 0, edit->after, JobKept(&edit->job), 1);
		}
}

static bool
AccountAllows(Listing *listing, Guard *guard)
{
	if (guard == linitial(listing->guards))
		ChargeAccounts(listing);
	if (listing->commit->accounts_as_of && !AccountIsAsOf(guard->account, listing->commit->accounts_as_of))
		return false;
	return listing->plan->is_forced || !BudgetIsOverdrawn(guard->budget, guard->trial);
}

static void
BookAccount(Guard *guard)
{
	pfree(guard->budget);
	guard->budget = BudgetCopy(guard->trial);
	guard->is_changed = true;
}

static void
ListGroups(Listing *listing)
{
	foreach_ptr (PlacementGroup, group, listing->plan->groups)
		Mention(listing, group->name, &(bool){0})->group = group;
}

static RowState
TryGroup(Listing *listing, Guard *guard)
{
	guard->version = guard->group->guard;
	return GroupTryGuard(guard->group);
}

static Guard *
MentionHost(Listing *listing, const char *host, const ItemPointerData *version)
{
	bool is_new;
	Guard *guard = Mention(listing, host, &is_new);

	if (is_new)
	{
		guard->change = NULL;
		guard->is_exact = false;
	}
	if (version && !guard->is_held)
		guard->version = *version;
	guard->is_exact |= version != NULL;
	listing->takes_room |= version != NULL;
	return guard;
}

static void
ListPlacements(Listing *listing, const List *placements, int sign)
{
	foreach_ptr (Placement, placement, placements)
	{
		Guard *guard = MentionHost(listing, placement->host,
		                           sign > 0 && placement->takes_room ? &placement->guard : NULL);
		Tally *tally = PlacementTally(listing->commit->keys, placement);
		Tally *before = guard->change;

		CHECK_FOR_INTERRUPTS();
		guard->change = TallyCombine(before, tally, sign);
		pfree(tally);
		if (before)
			pfree(before);
	}
}

/* A host is needed if the plan relies on it, or changes its totals. The old end of a move does neither. */
static void
ListHosts(Listing *listing)
{
	List *needed = NIL;

	if (!listing->commit->keys)
		listing->commit->keys = FleetCreate(listing->commit->context);
	foreach_ptr (JobEdit, edit, listing->plan->edits)
	{
		ListPlacements(listing, edit->before, -1);
		ListPlacements(listing, edit->after, 1);
	}
	foreach_ptr (HostVersion, host, listing->plan->hosts)
		MentionHost(listing, host->name, &host->guard);
	foreach_ptr (Guard, guard, listing->guards)
		if (guard->is_exact || guard->change->count > 0 || guard->change->instances != 0)
			needed = lappend(needed, guard);
		else
			guard->is_listed = false;
	listing->guards = needed;
}

/*
 * Whatever makes a host less able to take an instance replaces its guard. So a lock on the planned version
 * proves that the host is as the plan saw it.
 */
static RowState
TryHost(Listing *listing, Guard *guard)
{
	Commit *commit = listing->commit;
	MemoryContext caller = MemoryContextSwitchTo(commit->context);
	RowState state = ROW_AVAILABLE;

	if (MayWait(listing))
		guard->totals = TotalsLock(commit->keys, guard->name);
	else
		state = TotalsTryLock(commit->keys, guard->name, guard->is_exact ? &guard->version : NULL,
		                      &guard->totals);
	guard->version = guard->totals.row;
	MemoryContextSwitchTo(caller);

	/* A claim has asked while it planned. */
	if (!commit->waits && guard->is_exact && state == ROW_AVAILABLE && HostRowIsOutdated(guard->name))
		state = ROW_STALE;

	/* Totals are missing only where hosts were loaded with the triggers off. The next plan will find them. */
	if (!ItemPointerIsValid(&guard->version) && !commit->waits)
		TotalsTouch(guard->name);
	return state;
}

static void
BookHost(Guard *guard)
{
	Tally *before = unconstify(Tally *, guard->totals.tally);

	guard->is_changed = true;
	if (!guard->change)
		return;
	guard->totals.tally = TallyCombine(before, guard->change, 1);
	pfree(before);
}

static Guard *
ChargePool(Listing *listing, const char *pool, int64 amount)
{
	bool is_new;
	Guard *guard = Mention(listing, pool, &is_new);

	if (!guard->stripes)
	{
		guard->stripes = MemoryContextAllocZero(listing->commit->context, sizeof(PoolAccount));
		guard->stripes->pool = guard->name;
	}
	guard->drawn = (is_new ? 0 : guard->drawn) + amount;
	guard->is_promised &= !is_new;

	/* The stripes that an earlier plan needed may not be enough for this one. */
	guard->is_held = false;
	return guard;
}

static void
ChargePools(Listing *listing, const List *placements, int sign)
{
	foreach_ptr (Placement, placement, placements)
	{
		if (placement->shares == NIL)
			continue;

		Tally *tally = PlacementTally(listing->commit->keys, placement);

		for (const TallyEntry *entry = tally->entries; entry < tally->entries + tally->count; entry++)
			if (entry->key->kind == KEY_POOL)
				ChargePool(listing, entry->key->name, sign * entry->amount);
		pfree(tally);
	}
}

static void
ChargeKept(Listing *listing, const List *kept, int sign)
{
	foreach_ptr (Share, share, KeptShares(kept))
		ChargePool(listing, share->pool, sign * share->amount);
}

/* A pool is needed if the plan changes its use, or promises some of it. */
static void
ListPools(Listing *listing)
{
	List *needed = NIL;

	foreach_ptr (JobEdit, edit, listing->plan->edits)
	{
		ChargePools(listing, edit->before, -1);
		ChargePools(listing, edit->after, 1);
		ChargeKept(listing, edit->kept_before, -1);
		ChargeKept(listing, JobKept(&edit->job), 1);
	}
	foreach_ptr (StoredReservation, stored, listing->plan->reservations)
		foreach_ptr (ReservedRoom, room, stored->reservation.is_promise ? stored->reservation.rooms : NIL)
			foreach_ptr (Share, share, room->needed.shares)
				ChargePool(listing, share->pool, 0)->is_promised = true;
	foreach_ptr (Guard, guard, listing->guards)
		if (guard->drawn != 0 || guard->is_promised)
			needed = lappend(needed, guard);
		else
			guard->is_listed = false;
	listing->guards = needed;
}

/*
 * Whether the pool is on the terms that the plan saw. Whoever changes its row, or promises some of it, locks
 * every stripe. So holding one keeps it so. A promise charges nothing, and so relies on the very use that it
 * saw.
 */
static bool
PoolIsAsPlanned(Guard *guard)
{
	Snapshot planned = GetActiveSnapshot();

	return RowFindByName(&pools_table, guard->name, planned, &guard->version) &&
	       RowPeek(&pools_table, &guard->version) != ROW_STALE &&
	       (guard->is_promised ? PoolAccountIsAsOf(guard->stripes, planned)
	                           : !PoolAccountIsPromisedSince(guard->stripes, planned));
}

/* A pool's account is a sum, so any version will do as long as the plan fits it. */
static RowState
TryPool(Listing *listing, Guard *guard)
{
	int64 amount = guard->is_promised ? WHOLE_POOL : guard->drawn;

	if (MayWait(listing))
	{
		PoolAccountLock(guard->stripes, amount);
		return ROW_AVAILABLE;
	}

	RowState state = PoolAccountTryLock(guard->stripes, amount);

	if (state == ROW_AVAILABLE && amount > 0 && !PoolIsAsPlanned(guard))
		state = ROW_STALE;
	if (state == ROW_STALE)
		RetryOrFail();
	return state;
}

static bool
PoolAllows(Listing *listing, Guard *guard)
{
	if (guard->drawn <= 0 || listing->plan->is_forced || MayWait(listing) ||
	    PoolAccountCovers(guard->stripes, guard->drawn))
		return true;

	/* A claim would make the same plan again, for ever. */
	if (listing->commit->waits && PoolAccountIsAsOf(guard->stripes, GetActiveSnapshot()))
		PoolAccountReportDamage(guard->stripes);
	return false;
}

static void
BookPool(Guard *guard)
{
	PoolAccountCharge(guard->stripes, guard->drawn);
	guard->has_promise |= guard->is_promised;
	guard->is_changed = true;
}

static const GuardMethods guard_kinds[GUARD_KINDS] = {
    [GUARD_JOB] = {.table = &jobs_table, .list = ListJobs, .lock = TryJob},
    [GUARD_ACCOUNT] = {.table = &accounts_table,
                       .list = ListAccounts,
                       .lock = TryAccount,
                       .allows = AccountAllows,
                       .book = BookAccount},
    [GUARD_GROUP] = {.list = ListGroups, .lock = TryGroup},
    [GUARD_HOST] = {.table = &totals_table,
                    .list = ListHosts,
                    .lock = TryHost,
                    .book = BookHost,
                    .is_all_or_none = true},
    [GUARD_POOL] = {.table = &pool_accounts_table,
                    .keys = PoolStripeKeys,
                    .list = ListPools,
                    .lock = TryPool,
                    .allows = PoolAllows,
                    .book = BookPool},
};

static int
CompareNames(const ListCell *a, const ListCell *b)
{
	return strcmp(((const Guard *) lfirst(a))->name, ((const Guard *) lfirst(b))->name);
}

static void
NoteObstacle(Commit *commit, Guard *guard, RowState state)
{
	guard->state = state;
	commit->obstacles = lappend(commit->obstacles, guard);
}

/* The cycle tries every host, so that a large plan is made again once and not once for each. */
static bool
LockEach(void *arg)
{
	Listing *listing = arg;
	Commit *commit = listing->commit;

	foreach_ptr (Guard, guard, listing->guards)
	{
		RowState state = guard->is_held ? ROW_AVAILABLE : guard_kinds[listing->kind].lock(listing, guard);

		CHECK_FOR_INTERRUPTS();
		guard->is_held = state == ROW_AVAILABLE;
		if (guard->is_held)
			continue;
		NoteObstacle(commit, guard, state);
		if (commit->waits || listing->kind != GUARD_HOST)
			break;
	}
	return commit->obstacles == NIL;
}

static bool
LockListed(Listing *listing)
{
	list_sort(listing->guards, CompareNames);
	foreach_ptr (Guard, guard, listing->guards)
		guard->is_listed = false;
	if (guard_kinds[listing->kind].is_all_or_none && listing->commit->waits && listing->takes_room &&
	    list_length(listing->guards) > 1)
		return AllOrNothing(LockEach, listing);
	return LockEach(listing);
}

bool
CommitSecure(Commit *commit, const SchedPlan *plan)
{
	Listing listings[GUARD_KINDS];

	commit->obstacles = NIL;
	for (GuardKind kind = 0; kind < GUARD_KINDS; kind++)
	{
		Listing *listing = &listings[kind];

		*listing = (Listing){.commit = commit,
		                     .plan = plan,
		                     .kind = kind,
		                     .takes_room = kind > 0 && listings[kind - 1].takes_room};
		guard_kinds[kind].list(listing);
		if (!LockListed(listing))
			return false;
		foreach_ptr (Guard, guard, listing->guards)
			if (guard_kinds[kind].allows && !guard_kinds[kind].allows(listing, guard))
			{
				NoteObstacle(commit, guard, ROW_STALE);
				return false;
			}
	}

	MemoryContext caller = MemoryContextSwitchTo(commit->context);

	for (GuardKind kind = 0; kind < GUARD_KINDS; kind++)
		foreach_ptr (Guard, guard, listings[kind].guards)
			if (guard_kinds[kind].book)
				guard_kinds[kind].book(guard);
	MemoryContextSwitchTo(caller);
	return true;
}

List *
CommitSecureAccounts(Commit *commit, const List *jobs)
{
	Listing listing = {.commit = commit, .kind = GUARD_ACCOUNT};
	List *accounts = NIL;

	Assert(commit->waits);
	foreach_ptr (Job, job, jobs)
		ListAccountsOf(&listing, job);
	LockListed(&listing);
	foreach_ptr (Guard, guard, commit->guards[GUARD_ACCOUNT])
		accounts = lappend(accounts, guard->account);
	return accounts;
}

static int
CompareGuards(const ListCell *left, const ListCell *right)
{
	const Guard *a = lfirst(left);
	const Guard *b = lfirst(right);

	return a->kind != b->kind ? (int) a->kind - (int) b->kind : CompareNames(left, right);
}

bool
GuardsQueueFor(List *guards, int patience)
{
	list_sort(guards, CompareGuards);
	foreach_ptr (Guard, guard, guards)
	{
		const GuardMethods *kind = &guard_kinds[guard->kind];
		Table *table = guard->kind == GUARD_GROUP ? GroupGuardTable(guard->name) : kind->table;

		foreach_ptr (char, key,
		             kind->keys ? kind->keys(guard->name) : list_make1(unconstify(char *, guard->name)))
			if (!RowQueueFor(table, key, patience))
				return false;
	}
	return true;
}
