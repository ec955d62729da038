/*
 * locks.c
 *	  Every lock that schedpg takes, other than those on whole tables.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "store/locks.h"
#include "utils/rel.h"
#include "utils/wait_event.h"

/* Advisory locks taken from SQL have 1 or 2 here. */
#define LOCK_SPACE 0x5350

void
RetryOrFail(void)
{
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("could not serialize access due to concurrent update"),
		        errhint("The transaction might succeed if retried."));
	CHECK_FOR_INTERRUPTS();
}

/* Gives a copy of the tuple unless it is stale, and the open transaction that is replacing it, if any. */
static HeapTuple
FetchLatest(Relation relation, ItemPointer tid, TransactionId *replacer)
{
	HeapTupleData tuple = {.t_self = *tid};
	SnapshotData dirty;
	Buffer buffer;

	InitDirtySnapshot(dirty);
	if (!heap_fetch(relation, &dirty, &tuple, &buffer, false))
		return NULL;

	HeapTuple copy = heap_copytuple(&tuple);

	ReleaseBuffer(buffer);
	*replacer = dirty.xmax;
	return copy;
}

static RowState
Peek(Table *table, ItemPointer tid, TransactionId *replacer)
{
	Relation relation = TableOpen(table, AccessShareLock);
	HeapTuple tuple = FetchLatest(relation, tid, replacer);

	table_close(relation, NoLock);
	if (!tuple)
		return ROW_STALE;
	heap_freetuple(tuple);
	return TransactionIdIsValid(*replacer) ? ROW_BUSY : ROW_AVAILABLE;
}

RowState
RowPeek(Table *table, ItemPointer tid)
{
	TransactionId replacer;

	return Peek(table, tid, &replacer);
}

static RowState
Lock(Table *table, ItemPointer tid, LockTupleMode mode, LockWaitPolicy policy, Row *row)
{
	Relation relation = TableOpen(table, RowShareLock);
	HeapTupleData tuple = {.t_self = *tid};
	TM_FailureData failure;
	Buffer buffer;
	TM_Result result =
	    heap_lock_tuple(relation, &tuple, GetCurrentCommandId(true), mode, policy, false, &buffer, &failure);

	if (result == TM_Ok && row)
		RowFromTuple(row, table, relation, heap_copytuple(&tuple));
	ReleaseBuffer(buffer);
	table_close(relation, NoLock);
	return result == TM_Ok ? ROW_AVAILABLE : result == TM_WouldBlock ? ROW_BUSY : ROW_STALE;
}

RowState
RowTryLock(Table *table, ItemPointer tid)
{
	return Lock(table, tid, LockTupleNoKeyExclusive, LockWaitSkip, NULL);
}

void
RowAwait(Table *table, ItemPointer tid)
{
	TransactionId replacer;
	RowState state = Peek(table, tid, &replacer);

	if (state == ROW_BUSY)
		XactLockTableWait(replacer, NULL, NULL, XLTW_None);
	else if (state == ROW_AVAILABLE)
	{
		/* It was only locked, which a claim does for the moment before it writes. */
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 1, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static bool
FindByName(Table *table, const char *name, Snapshot snapshot, ItemPointer tid)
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
		bool found = FindByName(table, name, SnapshotPushFresh(), &tid);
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
RowFetchOwn(Table *table, ItemPointer tid, Row *row)
{
	Relation relation = TableOpen(table, AccessShareLock);
	TransactionId replacer;
	HeapTuple tuple = FetchLatest(relation, tid, &replacer);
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

	LockRelease(&tag, mode, false);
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
		if (!FindByName(table, name, &dirty, &tid))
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

/* Only the end of a subtransaction gives row locks back. */
bool
AllOrNothing(bool (*attempt)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	volatile bool kept = false;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		kept = attempt(arg);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(context);
		CurrentResourceOwner = owner;
		ReThrowError(error);
	}
	PG_END_TRY();
	if (kept)
		ReleaseCurrentSubTransaction();
	else
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return kept;
}
