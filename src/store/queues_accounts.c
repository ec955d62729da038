/*
 * queues_accounts.c
 *	  What is used of each allowance. An account's row is also the guard of its limit.
 *
 * A change of limits waits for every open claim and computes the accounts again if need be. An account that
 * is absent then stands for nothing used. One more row, the version row, says that this has been done. Every
 * change replaces it, which is how a transaction that keeps its snapshot learns that its limits are out of
 * date.
 */
#include "postgres.h"

#include "access/xact.h"
#include "engine/kept.h"
#include "store/access/locks.h"
#include "store/access/own_rows.h"
#include "store/queues.h"
#include "store/queues_accounts.h"
#include "store/queues_usage.h"
#include "utils/memutils.h"

#define VERSION_KEY ""

enum
{
	ACCOUNT_KEY,
	ACCOUNT_USED,
	ACCOUNT_JOBS
};

typedef struct Sums
{
	QueueTree *tree;
	MemoryContext context;
	ByteMap *by_key;
	List *accounts;
} Sums;

Table accounts_table = {"sched_queue_accounts", "tRl", {"sched_queue_accounts_pkey"}};

static ItemPointerData
Write(const char *key, QuotaUse used, ItemPointerData replaced)
{
	Row row;

	RowClear(&row);
	row.tid = replaced;
	RowSetText(&row, ACCOUNT_KEY, key);
	RowSetVarlena(&row, ACCOUNT_USED, used.resources);
	RowSet(&row, ACCOUNT_JOBS, Int64GetDatum(used.jobs));
	if (ItemPointerIsValid(&replaced))
		RowReplace(&accounts_table, &row);
	else
		RowInsert(&accounts_table, &row);
	return row.tid;
}

static ItemPointerData
Insert(const char *key, QuotaUse used)
{
	return Write(key, used, (ItemPointerData){0});
}

void
AccountStore(Account *account)
{
	account->row = Write(account->allowance->key, account->used, account->row);
	OwnRowRemember(&accounts_table, account->allowance->key, account->row);
}

/* Invalid if the snapshot sees no such row. */
static ItemPointerData
Find(const char *key, Snapshot snapshot)
{
	ItemPointerData tid = {0};
	RowScan scan;

	ScanName(&scan, &accounts_table, 0, ACCOUNT_KEY, snapshot, key);
	if (ScanNext(&scan))
	{
		tid = scan.row.tid;
		ScanEnd(&scan);
	}
	return tid;
}

static bool
Exists(const char *key, Snapshot snapshot)
{
	ItemPointerData tid = Find(key, snapshot);

	return ItemPointerIsValid(&tid);
}

bool
AccountsAreCurrentAsOf(Snapshot snapshot)
{
	ItemPointerData seen = Find(VERSION_KEY, snapshot);
	ItemPointerData latest = Find(VERSION_KEY, SnapshotSelf);

	return memcmp(&seen, &latest, sizeof(ItemPointerData)) == 0;
}

void
AccountsCheckSnapshot(void)
{
	if (!IsolationUsesXactSnapshot())
		return;
	if (!AccountsAreCurrentAsOf(SnapshotPushFresh()))
		RetryOrFail();
	PopActiveSnapshot();
}

bool
AccountRead(const char *key, Snapshot snapshot, QuotaUse *used)
{
	RowScan scan;

	ScanName(&scan, &accounts_table, 0, ACCOUNT_KEY, snapshot, key);
	*used = QuotaUseNone();
	if (!ScanNext(&scan))
		return Exists(VERSION_KEY, snapshot);
	*used = (QuotaUse){RowVarlena(&scan.row, ACCOUNT_USED), DatumGetInt64(scan.row.values[ACCOUNT_JOBS])};
	ScanEnd(&scan);
	return true;
}

bool
AccountIsAsOf(const Account *account, Snapshot snapshot)
{
	ItemPointerData seen = Find(account->allowance->key, snapshot);
	ItemPointerData locked = account->row;

	return ItemPointerIsValid(&seen) ? ItemPointerEquals(&seen, &locked)
	                                 : account->used.jobs == 0 && ResourcesAreZero(account->used.resources);
}

static ResourceSum *
HeldBy(const Job *job, const List *placements)
{
	ResourceSum *held = ResourceSumCreate();

	PlacementsAddUp(held, placements);
	ResourceSumAdd(held, KeptAmounts(job->kept));
	return held;
}

static void
Charge(Account *account, const ResourceSum *held, bool is_placed)
{
	const Resources *max = account->allowance->max;

	ResourcesAccumulate(&account->used.resources, ResourcesLimitedBy(ResourceSumShow(held, max, NULL), max));
	account->used.jobs += is_placed;
}

/* Charges what the job holds to the account of every limit that it is under. */
static void
AddJob(const Job *job, const List *placements, void *arg)
{
	Sums *sums = arg;
	Identity who = IdentityOf(job->owner, job->owner_groups);
	MemoryContext scratch = MemoryContextSwitchTo(sums->context);
	const Queue *queue = QueueReach(sums->tree, job->queue);
	ListCell *cell;

	MemoryContextSwitchTo(scratch);

	const ResourceSum *held = HeldBy(job, placements);

	foreach (cell, QueueAllowances(queue, &who))
	{
		const Allowance *allowance = lfirst(cell);
		ByteMapEntry *entry = NameMapEnter(sums->by_key, allowance->key);
		Account *account = entry->value;

		MemoryContextSwitchTo(sums->context);
		if (!account)
		{
			account = entry->value = palloc(sizeof(Account));
			*account = (Account){AllowanceCopy(allowance), {ResourcesCopy(ResourcesEmpty())}};
			sums->accounts = lappend(sums->accounts, account);
		}
		MemoryContextSwitchTo(scratch);
		Charge(account, held, placements != NIL);
	}
}

List *
AccountsCompute(QueueTree *overlay, Snapshot snapshot)
{
	Sums sums = {overlay, CurrentMemoryContext, ByteMapCreate(CurrentMemoryContext)};

	ChargedJobsVisit(NULL, snapshot, AddJob, &sums);
	return sums.accounts;
}

bool
AccountsRead(Snapshot snapshot, List **accounts)
{
	ItemPointerData version = Find(VERSION_KEY, snapshot);
	RowScan scan;

	*accounts = NIL;

	/* A rebuild goes by the latest jobs, which the snapshot that this transaction keeps may not see. */
	if (!ItemPointerIsValid(&version) ||
	    (IsolationUsesXactSnapshot() && RowFetchOwn(&accounts_table, &version, &scan.row)))
		return false;
	for (ScanIndex(&scan, &accounts_table, 0, snapshot, 0, NULL); ScanNext(&scan);)
	{
		Allowance *allowance = palloc0(sizeof(Allowance));
		Account *account = palloc(sizeof(Account));

		allowance->key = RowText(&scan.row, ACCOUNT_KEY);
		*account = (Account){
		    allowance, {RowVarlena(&scan.row, ACCOUNT_USED), DatumGetInt64(scan.row.values[ACCOUNT_JOBS])}};
		if (strcmp(allowance->key, VERSION_KEY) != 0)
			*accounts = lappend(*accounts, account);
	}
	return true;
}

void
AccountsPostpone(void)
{
	RowScan scan;

	for (ScanAll(&scan, &accounts_table, SnapshotPushLatest()); ScanNext(&scan);)
		RowDelete(&accounts_table, &scan.row.tid);
	PopActiveSnapshot();
	CommandCounterIncrement();
}

void
AccountsRebuild(void)
{
	ListCell *cell;

	AccountsPostpone();

	Snapshot snapshot = SnapshotPushLatest();

	foreach (cell, AccountsCompute(QueuesOverlay(QueuesRead(snapshot), snapshot), snapshot))
	{
		const Account *account = lfirst(cell);

		Insert(account->allowance->key, account->used);
	}
	Insert(VERSION_KEY, QuotaUseNone());
	PopActiveSnapshot();
	CommandCounterIncrement();
}

static void
Reseal(void)
{
	CommandCounterIncrement();

	ItemPointerData version = Find(VERSION_KEY, SnapshotSelf);

	if (ItemPointerIsValid(&version))
		Write(VERSION_KEY, QuotaUseNone(), version);
}

void
AccountsCarryOver(void)
{
	if (!Exists(VERSION_KEY, SnapshotSelf))
	{
		AccountsRebuild();
		return;
	}
	Reseal();
	CommandCounterIncrement();
}

static void
AddToUse(const Job *job, const List *placements, void *account)
{
	Charge(account, HeldBy(job, placements), placements != NIL);
}

void
AccountsForgetQueues(const List *paths)
{
	ListCell *cell;

	Reseal();
	foreach (cell, paths)
	{
		ItemPointerData tid = Find(lfirst(cell), SnapshotSelf);

		if (ItemPointerIsValid(&tid))
			RowDelete(&accounts_table, &tid);
	}
	CommandCounterIncrement();
}

void
AccountsRebuildQueue(const char *path, bool has_limit, const Resources *max)
{
	Account account = {&(Allowance){.max = max}, {ResourcesCopy(ResourcesEmpty())}};

	if (!Exists(VERSION_KEY, SnapshotSelf))
	{
		AccountsRebuild();
		return;
	}
	AccountsForgetQueues(list_make1(unconstify(char *, path)));
	if (!has_limit)
		return;
	ChargedJobsVisit(path, SnapshotPushLatest(), AddToUse, &account);
	PopActiveSnapshot();
	Insert(path, account.used);
	CommandCounterIncrement();
}

/*
 * Without the version row there are no accounts, so every claim under a limit comes here, and one of them
 * rebuilds.
 */
static void
EnsureAccountsBuilt(void)
{
	Row row;

	if (Exists(VERSION_KEY, SnapshotSelf) || RowLockOrReserve(&accounts_table, VERSION_KEY, &row))
		return;
	AccountsRebuild();
	NameUnlock(&accounts_table, VERSION_KEY, ExclusiveLock);
}

Account *
AccountLock(const Allowance *allowance, bool wait)
{
	Account *account = palloc(sizeof(Account));
	const char *key = allowance->key;
	SnapshotData dirty;
	Row row;

	InitDirtySnapshot(dirty);
	CommandCounterIncrement();
	if (!OwnRowFetch(&accounts_table, key, &row) && !RowLockByName(&accounts_table, key, wait, &row))
	{
		if (!wait && Exists(key, &dirty))
			return NULL;
		EnsureAccountsBuilt();
		if (!RowLockOrReserve(&accounts_table, key, &row))
		{
			*account = (Account){allowance, QuotaUseNone(), Insert(key, QuotaUseNone())};
			NameUnlock(&accounts_table, key, ExclusiveLock);
			CommandCounterIncrement();
			return account;
		}
	}
	*account = (Account){
	    allowance, {RowVarlena(&row, ACCOUNT_USED), DatumGetInt64(row.values[ACCOUNT_JOBS])}, row.tid};
	return account;
}
