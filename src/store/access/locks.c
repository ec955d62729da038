/*
 * locks.c
 *	  Every lock that schedpg takes, other than those on whole tables.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/subtrans.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "store/access/locks.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

/* Advisory locks taken from SQL have 1 or 2 here. */
#define LOCK_SPACE 0x5350

/* How late a wait for several transactions may notice that one has ended. */
#define LONGEST_PAUSE_MS 50

void
RetryOrFail(void)
{
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("could not serialize access due to concurrent update"),
		        errhint("The transaction might succeed if retried."));
	CHECK_FOR_INTERRUPTS();
}

/* The other open transaction, if any, that has locked the tuple for itself and not yet replaced it. */
static TransactionId
SoleLocker(HeapTupleHeader header, Buffer buffer)
{
	if (!HEAP_XMAX_IS_EXCL_LOCKED(header->t_infomask))
		return InvalidTransactionId;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	uint16 flags = header->t_infomask;
	TransactionId locker = HeapTupleHeaderGetRawXmax(header);

	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (!HEAP_XMAX_IS_EXCL_LOCKED(flags) || (flags & (HEAP_XMAX_IS_MULTI | HEAP_XMAX_INVALID)) ||
	    TransactionIdIsCurrentTransactionId(locker) || !TransactionIdIsInProgress(locker))
		return InvalidTransactionId;
	return locker;
}

/* Gives a copy of the tuple unless it is stale, and the open transaction that holds it, if any. */
static HeapTuple
FetchLatest(Relation relation, ItemPointer tid, TransactionId *holder)
{
	HeapTupleData tuple = {.t_self = *tid};
	SnapshotData dirty;
	Buffer buffer;

	InitDirtySnapshot(dirty);
	if (!heap_fetch(relation, &dirty, &tuple, &buffer, false))
		return NULL;

	HeapTuple copy = heap_copytuple(&tuple);

	*holder = TransactionIdIsValid(dirty.xmax) ? dirty.xmax : SoleLocker(tuple.t_data, buffer);
	ReleaseBuffer(buffer);
	return copy;
}

static RowState
Peek(Table *table, ItemPointer tid, TransactionId *holder)
{
	Relation relation = TableOpen(table, AccessShareLock);
	HeapTuple tuple = FetchLatest(relation, tid, holder);

	table_close(relation, NoLock);
	if (!tuple)
		return ROW_STALE;
	heap_freetuple(tuple);
	return TransactionIdIsValid(*holder) ? ROW_BUSY : ROW_AVAILABLE;
}

RowState
RowPeek(Table *table, ItemPointer tid)
{
	TransactionId holder;

	return Peek(table, tid, &holder);
}

static RowState
Lock(Table *table, ItemPointer tid, LockTupleMode mode, LockWaitPolicy policy, Row *row)
{
	Relation relation = TableOpen(table, RowShareLock);
	HeapTupleData tuple = {.t_self = *tid};
	TM_FailureData failure;
	Buffer buffer;

	/* Only a lock on the key lets updates pass, and so must follow them. */
	TM_Result result = heap_lock_tuple(relation, &tuple, GetCurrentCommandId(true), mode, policy,
	                                   mode == LockTupleKeyShare, &buffer, &failure);

	/* Whoever was willing to wait is never told that the row is busy. */
	Assert(result != TM_WouldBlock || policy == LockWaitSkip);
	if (result == TM_Ok && row)
		RowFromTuple(row, table, relation, heap_copytuple(&tuple));
	ReleaseBuffer(buffer);
	table_close(relation, NoLock);
	return result == TM_Ok ? ROW_AVAILABLE : result == TM_WouldBlock ? ROW_BUSY : ROW_STALE;
}

RowState
RowTryLock(Table *table, ItemPointer tid, Row *row)
{
	return Lock(table, tid, LockTupleNoKeyExclusive, LockWaitSkip, row);
}

RowState
RowLockToDelete(Table *table, ItemPointer tid, bool wait)
{
	return Lock(table, tid, LockTupleExclusive, wait ? LockWaitBlock : LockWaitSkip, NULL);
}

TransactionId
RowHolder(Table *table, ItemPointer tid)
{
	TransactionId holder;

	return Peek(table, tid, &holder) == ROW_BUSY ? SubTransGetTopmostTransaction(holder)
	                                             : InvalidTransactionId;
}

static void
Pause(int milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
	                 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

void
RowAwait(Table *table, ItemPointer tid)
{
	TransactionId holder;
	RowState state = Peek(table, tid, &holder);

	if (state == ROW_BUSY)
		XactLockTableWait(holder, NULL, NULL, XLTW_None);
	else if (state == ROW_AVAILABLE)
		Pause(1); /* it has just come free, or has a shared lock */
}

typedef struct TimedWait
{
	TransactionId holder;
	bool seeks_deadlock;
} TimedWait;

/* Waits for the holder under a short lock_timeout. Returns false, so that the settings are rolled back. */
static bool
WaitWithTimeout(void *arg)
{
	const TimedWait *wait = arg;

	SetConfigOption("lock_timeout", CppAsString2(LONGEST_PAUSE_MS), PGC_SUSET, PGC_S_SESSION);
	if (wait->seeks_deadlock)
		SetConfigOption("deadlock_timeout", "1", PGC_SUSET, PGC_S_SESSION);
	Assert(!TransactionIdIsCurrentTransactionId(wait->holder));
	XactLockTableWait(wait->holder, NULL, NULL, XLTW_None);

	/* The time may have run out just as the lock was granted. */
	CHECK_FOR_INTERRUPTS();
	return false;
}

/* Waits for the holder for one short period. Every error but the end of that period is passed on. */
static void
WaitBriefly(TimedWait wait)
{
	bool has_deadline = get_timeout_active(STATEMENT_TIMEOUT);

	CHECK_FOR_INTERRUPTS();

	ErrorData *error = AllOrError(WaitWithTimeout, &wait);

	if (error && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);

	/* Of two timeouts that expire together, PostgreSQL reports the earlier and forgets the other. */
	if (has_deadline && !get_timeout_active(STATEMENT_TIMEOUT))
	{
		CHECK_FOR_INTERRUPTS();
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
		        errmsg("canceling statement due to statement timeout"));
	}
}

typedef struct TimedAttempt
{
	bool (*attempt)(void *arg);
	void *arg;
	int patience;
	bool stands;
} TimedAttempt;

static bool
AttemptWithTimeout(void *arg)
{
	TimedAttempt *timed = arg;
	int level = NewGUCNestLevel();

	/* Any lower source would yield to a SET, and would become the session's default for good. */
	set_config_option("lock_timeout", psprintf("%d", timed->patience), PGC_SUSET, PGC_S_SESSION,
	                  GUC_ACTION_SAVE, true, 0, false);
	timed->stands = timed->attempt(timed->arg);

	/* The time may have run out just as the lock was granted. */
	CHECK_FOR_INTERRUPTS();
	AtEOXact_GUC(true, level);
	return timed->stands;
}

bool
AllWithPatience(bool (*attempt)(void *arg), void *arg, int patience)
{
	TimedAttempt timed = {.attempt = attempt, .arg = arg, .patience = patience};
	ErrorData *error = AllOrError(AttemptWithTimeout, &timed);

	if (error && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
	    error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)
		ReThrowError(error);
	return !error && timed.stands;
}

typedef struct NamedRow
{
	Table *table;
	const char *name;
} NamedRow;

static bool
LockNamedRow(void *arg)
{
	const NamedRow *row = arg;

	RowLockByName(row->table, row->name, true, &(Row){0});
	return true;
}

bool
RowQueueFor(Table *table, const char *name, int patience)
{
	return AllWithPatience(LockNamedRow, &(NamedRow){table, name}, patience);
}

/* Finds who holds each row, or else returns the state of the first that is not busy. */
static RowState
PeekAll(Table *table, ItemPointer tids, int count, TransactionId *holders)
{
	RowState state = ROW_BUSY;

	for (int i = 0; i < count && state == ROW_BUSY; i++)
		state = Peek(table, &tids[i], &holders[i]);
	return state;
}

/* If all are of one transaction, its latest subtransaction: no other can let go sooner. */
static TransactionId
OnlyHolder(const TransactionId *holders, int count)
{
	TransactionId top = SubTransGetTopmostTransaction(holders[0]);
	TransactionId latest = holders[0];

	for (int i = 1; i < count; i++)
	{
		if (SubTransGetTopmostTransaction(holders[i]) != top)
			return InvalidTransactionId;
		if (TransactionIdFollows(holders[i], latest))
			latest = holders[i];
	}
	return latest;
}

/*
 * A backend can queue for one lock only. So after a few short pauses this queues for each holder in turn,
 * which shows in pg_locks, and has the deadlock detector run once in every deadlock_timeout.
 */
static void
AwaitInTurns(Table *table, ItemPointer tids, int count, TransactionId *holders)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "schedpg wait", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TimestampTz began = GetCurrentTimestamp();
	TimestampTz sought = began;
	int pause = 1;
	int next = 0;

	do
	{
		TimestampTz now = GetCurrentTimestamp();

		if (LockTimeout > 0 && TimestampDifferenceExceeds(began, now, LockTimeout))
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			        errmsg("canceling statement due to lock timeout"));
		if (pause < LONGEST_PAUSE_MS)
		{
			Pause(pause);
			pause *= 2;
			continue;
		}

		TimedWait wait = {holders[next], TimestampDifferenceExceeds(sought, now, DeadlockTimeout)};

		if (wait.seeks_deadlock)
			sought = now;
		WaitBriefly(wait);
		next = (next + 1) % count;
		MemoryContextReset(scratch);
	} while (PeekAll(table, tids, count, holders) == ROW_BUSY);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

void
RowsAwaitAny(Table *table, ItemPointer tids, int count)
{
	Assert(count > 0);

	TransactionId *holders = palloc(sizeof(TransactionId) * count);
	RowState state = PeekAll(table, tids, count, holders);
	TransactionId only = state == ROW_BUSY ? OnlyHolder(holders, count) : InvalidTransactionId;

	if (state == ROW_STALE)
		RetryOrFail();
	else if (state == ROW_AVAILABLE)
		Pause(1);
	else if (TransactionIdIsValid(only))
		XactLockTableWait(only, NULL, NULL, XLTW_None);
	else
		AwaitInTurns(table, tids, count, holders);
}

bool
RowFindByName(Table *table, const char *name, Snapshot snapshot, ItemPointer tid)
{
	RowScan scan;

	ScanName(&scan, table, 0, 0, snapshot, name);
	if (!ScanNext(&scan))
		return false;
	*tid = scan.row.tid;
	ScanEnd(&scan);
	return true;
}

static bool
LockByName(Table *table, const char *name, LockTupleMode mode, bool wait, Row *row)
{
	for (;;)
	{
		ItemPointerData tid;
		bool found = RowFindByName(table, name, SnapshotPushFresh(), &tid);
		RowState state = found ? Lock(table, &tid, mode, wait ? LockWaitBlock : LockWaitSkip, row) : ROW_BUSY;

		PopActiveSnapshot();
		if (state != ROW_STALE)
			return state == ROW_AVAILABLE;
		RetryOrFail();
	}
}

bool
RowLockByName(Table *table, const char *name, bool wait, Row *row)
{
	return LockByName(table, name, LockTupleNoKeyExclusive, wait, row);
}

bool
RowShareByName(Table *table, const char *name, Row *row)
{
	return LockByName(table, name, LockTupleShare, true, row);
}

bool
RowKeepByName(Table *table, const char *name)
{
	return LockByName(table, name, LockTupleKeyShare, true, NULL);
}

void
RowsGather(Table *table, const List *names, int patience)
{
	ListCell *cell;

	foreach (cell, names)
	{
		CHECK_FOR_INTERRUPTS();
		/* Hosts are locked in the order of their names. */
		Assert(cell == list_head(names) || strcmp(lfirst(cell - 1), lfirst(cell)) <= 0);
		for (; !RowLockByName(table, lfirst(cell), false, NULL) && patience > 0; patience--)
			Pause(1);
	}
}

bool
RowFetchOwn(Table *table, ItemPointer tid, Row *row)
{
	Relation relation = TableOpen(table, AccessShareLock);
	TransactionId holder;
	HeapTuple tuple = FetchLatest(relation, tid, &holder);
	bool own = tuple && TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data));

	if (own)
		RowFromTuple(row, table, relation, tuple);
	table_close(relation, NoLock);
	return own;
}

static LOCKTAG
TagOfName(Table *table, const char *name)
{
	uint64 hash = hash_bytes_extended((const unsigned char *) name, (int) strlen(name), TableOid(table));
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (hash >> 32), (uint32) hash, LOCK_SPACE);
	return tag;
}

bool
NameLock(Table *table, const char *name, LOCKMODE mode, bool wait)
{
	LOCKTAG tag = TagOfName(table, name);

	return LockAcquire(&tag, mode, false, !wait) != LOCKACQUIRE_NOT_AVAIL;
}

void
NameUnlock(Table *table, const char *name, LOCKMODE mode)
{
	LOCKTAG tag = TagOfName(table, name);

	bool was_held PG_USED_FOR_ASSERTS_ONLY = LockRelease(&tag, mode, false);

	Assert(was_held);
}

bool
RowLockOrReserve(Table *table, const char *name, Row *row)
{
	for (;;)
	{
		SnapshotData dirty;
		ItemPointerData tid;

		InitDirtySnapshot(dirty);
		NameLock(table, name, ExclusiveLock, true);
		if (!RowFindByName(table, name, &dirty, &tid))
		{
			/* A row that has gone since a kept snapshot was taken would be seen beside the new one. */
			if (IsolationUsesXactSnapshot() && RowLockByName(table, name, true, row))
				RetryOrFail();
			return false;
		}
		NameUnlock(table, name, ExclusiveLock);

		if (TransactionIdIsValid(dirty.xmin) || TransactionIdIsValid(dirty.xmax))
			XactLockTableWait(TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax, NULL, NULL,
			                  XLTW_None);
		else if (RowLockByName(table, name, true, row))
			return true;
		else
			RetryOrFail();
	}
}

/*
 * Runs the attempt in a subtransaction, which is kept only if it returns true, and returns its error if any.
 * Rolling back a subtransaction is the only way to give row locks back.
 */
static ErrorData *
InSubtransaction(bool (*attempt)(void *arg), void *arg, volatile bool *kept)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	*kept = false;
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		*kept = attempt(arg);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	if (*kept)
		ReleaseCurrentSubTransaction();
	else
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return error;
}

bool
AllOrNothing(bool (*attempt)(void *arg), void *arg)
{
	volatile bool kept;
	ErrorData *error = InSubtransaction(attempt, arg, &kept);

	if (error)
		ReThrowError(error);
	return kept;
}

ErrorData *
AllOrError(bool (*attempt)(void *arg), void *arg)
{
	volatile bool kept;

	return InSubtransaction(attempt, arg, &kept);
}

bool
ErrorIsCircumstantial(int code)
{
	int category = ERRCODE_TO_CATEGORY(code);

	/* A user's function that lacks a file or a library, or passes temp_file_limit, will do so every time. */
	if (code == ERRCODE_UNDEFINED_FILE || code == ERRCODE_DUPLICATE_FILE ||
	    code == ERRCODE_CONFIGURATION_LIMIT_EXCEEDED)
		return false;
	return category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_OPERATOR_INTERVENTION ||
	       category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_SYSTEM_ERROR;
}
