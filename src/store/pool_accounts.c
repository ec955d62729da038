/*
 * pool_accounts.c
 *	  What is free of each pool, dealt over stripes.
 *
 * The stripes of a pool add up to its capacity less its use. Either none is negative, and then what one has
 * can be taken without a look at the others. Or else all are marked as overdrawn, which only force and a
 * lower capacity bring about. A pool has all its stripes or none, and the first to need them opens the
 * account.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "common/int.h"
#include "engine/kept.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "store/access/own_rows.h"
#include "store/access/restore.h"
#include "store/jobs.h"
#include "store/pool_accounts.h"
#include "store/pools.h"
#include "store/totals.h"
#include "utils/memutils.h"

enum
{
	STRIPE_KEY,
	STRIPE_CAPACITY,
	STRIPE_FREE,
	STRIPE_IS_OVERDRAWN,
	STRIPE_PROMISES
};

Table pool_accounts_table = {"sched_pool_accounts", "tllbl", {"sched_pool_accounts_pkey"}};

#define IsHeld(account, stripe) ItemPointerIsValid(&(account)->rows[stripe])

static char *
StripeKey(const char *pool, int stripe)
{
	return psprintf("%s %d", pool, stripe);
}

List *
PoolStripeKeys(const char *pool)
{
	List *keys = NIL;

	for (int stripe = 0; stripe < POOL_STRIPES; stripe++)
		keys = lappend(keys, StripeKey(pool, stripe));
	return keys;
}

void
PoolAccountCharge(PoolAccount *account, int64 amount)
{
	if (pg_sub_s64_overflow(account->free, amount, &account->free))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
		        errmsg("use of pool \"%s\" is out of range", account->pool));
}

bool
PoolAccountCovers(const PoolAccount *account, int64 amount)
{
	if (amount <= 0)
		return account->held > 0;
	return account->free >= amount && (!account->is_overdrawn || account->held == POOL_STRIPES);
}

static void
Hold(PoolAccount *account, int stripe, const Row *row)
{
	account->held++;
	account->rows[stripe] = row->tid;
	account->capacity = DatumGetInt64(row->values[STRIPE_CAPACITY]);
	account->free += DatumGetInt64(row->values[STRIPE_FREE]);
	account->is_overdrawn = DatumGetBool(row->values[STRIPE_IS_OVERDRAWN]);
	account->promises = DatumGetInt64(row->values[STRIPE_PROMISES]);
}

/* Deals the free amount evenly over the stripes that are held. In a new account those are all. */
void
PoolAccountStore(PoolAccount *account)
{
	bool is_whole = account->held == POOL_STRIPES;
	int64 rest = account->free;
	int left = account->held;

	if (is_whole)
		account->is_overdrawn = account->free < 0;
	Assert(account->is_overdrawn || account->free >= 0 || account->held == 0);
	for (int stripe = 0; stripe < POOL_STRIPES; stripe++)
	{
		if (!is_whole && !IsHeld(account, stripe))
			continue;

		const char *key = StripeKey(account->pool, stripe);
		int64 dealt = rest / left--;
		Row row;

		rest -= dealt;
		RowClear(&row);
		row.tid = account->rows[stripe];
		RowSetText(&row, STRIPE_KEY, key);
		RowSet(&row, STRIPE_CAPACITY, Int64GetDatum(account->capacity));
		RowSet(&row, STRIPE_FREE, Int64GetDatum(dealt));
		RowSet(&row, STRIPE_IS_OVERDRAWN, BoolGetDatum(account->is_overdrawn));
		RowSet(&row, STRIPE_PROMISES, Int64GetDatum(account->promises));
		if (IsHeld(account, stripe))
			RowReplace(&pool_accounts_table, &row);
		else
			RowInsert(&pool_accounts_table, &row);
		account->rows[stripe] = row.tid;
		OwnRowRemember(&pool_accounts_table, key, row.tid);
	}
}

/* What the hosts' totals have of the pool, and what waiting instances keep. */
static int64
PoolUseStored(const char *pool, Snapshot snapshot)
{
	Fleet *keys = FleetCreate(CurrentMemoryContext);
	const Key *key = FleetKey(keys, KEY_POOL, pool);
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	int64 used = 0;
	RowScan scan;

	for (ScanAll(&scan, &totals_table, snapshot); ScanNext(&scan); MemoryContextReset(scratch))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const Tally *tally = TotalsFromRow(keys, &scan.row).tally;

		for (int i = 0; i < tally->count; i++)
			if (tally->entries[i].key == key)
				used += tally->entries[i].amount;
		MemoryContextSwitchTo(caller);
	}
	MemoryContextDelete(scratch);
	foreach_ptr (Job, job, JobsThatKeep(snapshot))
		foreach_ptr (Share, share, KeptShares(job->kept))
			used += strcmp(share->pool, pool) == 0 ? share->amount : 0;
	return used;
}

/* Locks the first stripe or, if there is none, the right to open the account. */
static bool
LockFirstOrReserve(PoolAccount *account)
{
	Row row;

	CommandCounterIncrement();
	if (!RowLockOrReserve(&pool_accounts_table, StripeKey(account->pool, 0), &row))
		return false;
	Hold(account, 0, &row);
	return true;
}

/* Uses that right, and gives it up. Nobody changes the pool's use meanwhile, since that takes a stripe. */
static void
Open(PoolAccount *account, bool is_unused)
{
	Snapshot snapshot = SnapshotPushLatest();
	const Pool *pool = PoolRead(FleetCreate(CurrentMemoryContext), account->pool, snapshot);

	if (pool)
	{
		account->is_new = true;
		account->held = POOL_STRIPES;
		account->capacity = pool->capacity;
		account->free = pool->capacity - (is_unused ? 0 : PoolUseStored(account->pool, snapshot));
		PoolAccountStore(account);
		CommandCounterIncrement();
	}
	PopActiveSnapshot();
	NameUnlock(&pool_accounts_table, StripeKey(account->pool, 0), ExclusiveLock);
}

/* Tries the latest version of a stripe. Returns false if the transaction sees no version of it. */
static bool
TryStripe(PoolAccount *account, int stripe)
{
	const char *key = StripeKey(account->pool, stripe);
	ItemPointerData tid;
	RowState state;
	bool exists;
	Row row;

	do
	{
		exists = RowFindByName(&pool_accounts_table, key, SnapshotPushFresh(), &tid);
		state = exists ? RowTryLock(&pool_accounts_table, &tid, &row) : ROW_STALE;
		PopActiveSnapshot();
	} while (exists && state == ROW_STALE && !IsolationUsesXactSnapshot());
	if (state == ROW_AVAILABLE)
		Hold(account, stripe, &row);
	else if (state == ROW_BUSY)
		account->busy[account->busy_count++] = tid;
	return exists;
}

/* Returns false if the account has to be opened first. */
static bool
TryStripes(PoolAccount *account, int64 amount)
{
	Row row;

	/* A transaction that claims many times keeps to the stripes that it has. */
	for (int stripe = 0; stripe < POOL_STRIPES && !PoolAccountCovers(account, amount); stripe++)
		if (!IsHeld(account, stripe) &&
		    OwnRowFetch(&pool_accounts_table, StripeKey(account->pool, stripe), &row))
			Hold(account, stripe, &row);

	/* Backends begin at different stripes, so that each mostly has one to itself. */
	for (int i = 0; i < POOL_STRIPES && !PoolAccountCovers(account, amount); i++)
	{
		int stripe = (MyProcPid + i) % POOL_STRIPES;

		if (!IsHeld(account, stripe) && !TryStripe(account, stripe) && account->held == 0)
			return false;
	}
	return true;
}

RowState
PoolAccountTryLock(PoolAccount *account, int64 amount)
{
	account->busy_count = 0;
	if (!TryStripes(account, amount))
	{
		SnapshotData dirty;

		InitDirtySnapshot(dirty);
		if (RowFindByName(&pool_accounts_table, StripeKey(account->pool, 0), &dirty, &account->busy[0]) &&
		    TransactionIdIsValid(dirty.xmin))
		{
			account->opener = dirty.xmin;
			return ROW_BUSY;
		}
		if (!LockFirstOrReserve(account))
		{
			Open(account, false);
			return ROW_AVAILABLE;
		}
		TryStripes(account, amount);
	}
	if (PoolAccountCovers(account, amount) || account->held == POOL_STRIPES)
		return ROW_AVAILABLE;
	if (account->busy_count == 0 && !IsolationUsesXactSnapshot())
		PoolAccountReportDamage(account);
	return account->busy_count > 0 ? ROW_BUSY : ROW_STALE;
}

void
PoolAccountReportDamage(const PoolAccount *account)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
	        errmsg("account of pool \"%s\" does not agree with the placements", account->pool),
	        errhint("Call sched_rebuild()."));
}

void
PoolAccountAwait(PoolAccount *account)
{
	if (account->busy_count > 0)
		RowsAwaitAny(&pool_accounts_table, account->busy, account->busy_count);
	else
		XactLockTableWait(account->opener, NULL, NULL, XLTW_None);
}

void
PoolAccountLock(PoolAccount *account, int64 amount)
{
	for (RowState state = ROW_STALE; state != ROW_AVAILABLE; PopActiveSnapshot())
	{
		/* It keeps the busy stripes from being vacuumed while we wait for one. */
		SnapshotPushFresh();
		state = PoolAccountTryLock(account, amount);
		if (state == ROW_BUSY)
			PoolAccountAwait(account);
		else if (state == ROW_STALE)
			RetryOrFail();
	}
}

bool
PoolAccountIsAsOf(const PoolAccount *account, Snapshot snapshot)
{
	for (int stripe = 0; stripe < POOL_STRIPES && !account->is_new; stripe++)
	{
		ItemPointerData seen;

		if (!RowFindByName(&pool_accounts_table, StripeKey(account->pool, stripe), snapshot, &seen) ||
		    memcmp(&seen, &account->rows[stripe], sizeof(ItemPointerData)) != 0)
			return false;
	}
	return true;
}

bool
PoolAccountIsPromisedSince(const PoolAccount *account, Snapshot snapshot)
{
	int64 seen = 0;
	RowScan scan;

	if (account->promises == 0)
		return false;
	for (ScanName(&scan, &pool_accounts_table, 0, STRIPE_KEY, snapshot, StripeKey(account->pool, 0));
	     ScanNext(&scan);)
		seen = DatumGetInt64(scan.row.values[STRIPE_PROMISES]);
	return seen != account->promises;
}

void
PoolAccountForget(const char *pool)
{
	Row row;

	foreach_ptr (char, key, PoolStripeKeys(pool))
		if (RowLockByName(&pool_accounts_table, key, true, &row))
			RowDelete(&pool_accounts_table, &row.tid);
}

static void
FollowPool(const char *name, bool is_new)
{
	PoolAccount account = {.pool = name};
	Row row;

	if (!LockFirstOrReserve(&account))
	{
		/* The work that draws on a restored or replicated pool may arrive before it, or after. */
		if (IsRestoring())
			NameUnlock(&pool_accounts_table, StripeKey(name, 0), ExclusiveLock);
		else
			Open(&account, is_new);
		return;
	}
	for (int stripe = 1; stripe < POOL_STRIPES; stripe++)
		if (RowLockByName(&pool_accounts_table, StripeKey(name, stripe), true, &row))
			Hold(&account, stripe, &row);
	if (account.held < POOL_STRIPES)
		PoolAccountReportDamage(&account);

	const Pool *pool = PoolRead(FleetCreate(CurrentMemoryContext), name, SnapshotSelf);

	if (pool)
	{
		PoolAccountCharge(&account, account.capacity - pool->capacity);
		account.capacity = pool->capacity;
		PoolAccountStore(&account);
	}
	else
		PoolAccountForget(name);
	CommandCounterIncrement();
}

void
PoolAccountsFollowPools(const List *pools, bool are_new)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	List *names = NIL;

	foreach_ptr (Pool, pool, pools)
		names = lappend(names, unconstify(char *, pool->key->name));
	foreach_ptr (char, name, NamesSort(names))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		FollowPool(name, are_new);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

void
PoolAccountsFollowTally(const Tally *change, int sign)
{
	for (const TallyEntry *entry = change->entries; entry < change->entries + change->count; entry++)
	{
		PoolAccount account = {.pool = entry->key->name};
		ItemPointerData tid;

		if (entry->key->kind != KEY_POOL ||
		    !RowFindByName(&pool_accounts_table, StripeKey(account.pool, 0), SnapshotSelf, &tid))
			continue;
		PoolAccountLock(&account, sign * entry->amount);
		PoolAccountCharge(&account, sign * entry->amount);
		PoolAccountStore(&account);
		CommandCounterIncrement();
	}
}

void
PoolAccountsForget(void)
{
	RowScan scan;

	if (!TableExists(&pool_accounts_table))
		return;
	LockRelationOid(TableOid(&pool_accounts_table), ExclusiveLock);
	for (ScanAll(&scan, &pool_accounts_table, SnapshotPushLatest()); ScanNext(&scan);)
		RowDelete(&pool_accounts_table, &scan.row.tid);
	PopActiveSnapshot();
	CommandCounterIncrement();
}

void
PoolAccountsAudit(const Fleet *fleet, Snapshot snapshot, FindingReporter report, void *arg)
{
	foreach_ptr (Pool, pool, fleet->config->pools ? fleet->config->pools->all : NIL)
	{
		const char *name = pool->key->name;
		const char *resource = pool->resource->name;
		PoolAccount account = {0};
		RowScan scan;

		CHECK_FOR_INTERRUPTS();
		for (int stripe = 0; stripe < POOL_STRIPES; stripe++)
			for (ScanName(&scan, &pool_accounts_table, 0, STRIPE_KEY, snapshot, StripeKey(name, stripe));
			     ScanNext(&scan);)
				Hold(&account, stripe, &scan.row);

		/* After a restore, an account has yet to be opened. */
		if (account.held > 0 && (account.held < POOL_STRIPES || account.capacity != pool->capacity ||
		                         account.free != pool->capacity - PoolUsed(fleet, pool)))
			report("total", name,
			       psprintf("pool is charged %s=%s, and has %s in use", resource,
			                AmountToText(resource, Max(pool->capacity - account.free, 0)),
			                AmountToText(resource, PoolUsed(fleet, pool))),
			       arg);
	}
}
