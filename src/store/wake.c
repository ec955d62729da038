/*
 * wake.c
 *	  The list of running workers, by which a commit wakes the one of its database.
 *
 * The list is small enough for the shared memory that the server sets aside for late requests, so the library
 * need not be preloaded.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "store/wake.h"
#include "utils/resowner.h"

#define MOST_WORKERS 128
#define DISMISSAL_WAIT_MS 2000

typedef struct WorkerEntry
{
	Oid database;
	int pid;
	Latch *latch;
	uint64 wakes;
} WorkerEntry;

typedef struct WorkerList
{
	slock_t mutex;
	int count;
	WorkerEntry entries[MOST_WORKERS];
} WorkerList;

static WorkerList *workers;
static bool wake_at_commit;
static bool dismiss_at_commit;
static int dismissed_pid;

static void
Attach(void)
{
	bool found;

	if (workers)
		return;
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	workers = ShmemInitStruct("schedpg workers", sizeof(WorkerList), &found);
	if (!found)
	{
		SpinLockInit(&workers->mutex);
		workers->count = 0;
	}
	LWLockRelease(AddinShmemInitLock);
}

/* The caller holds the mutex. */
static WorkerEntry *
Find(Oid database)
{
	for (int i = 0; i < workers->count; i++)
		if (workers->entries[i].database == database)
			return &workers->entries[i];
	return NULL;
}

static WorkerEntry
LookUp(Oid database, int wakes)
{
	WorkerEntry copy = {0};

	Attach();
	SpinLockAcquire(&workers->mutex);

	WorkerEntry *entry = Find(database);

	if (entry)
	{
		entry->wakes += entry->pid != MyProcPid ? wakes : 0;
		copy = *entry;
	}
	SpinLockRelease(&workers->mutex);
	return copy;
}

int
WorkerPid(Oid database)
{
	return LookUp(database, 0).pid;
}

uint64
WorkerWakeCount(void)
{
	return LookUp(MyDatabaseId, 0).wakes;
}

bool
WorkerEnlist(void)
{
	Attach();
	SpinLockAcquire(&workers->mutex);

	bool taken = Find(MyDatabaseId) != NULL;
	bool full = workers->count == MOST_WORKERS;

	if (!taken && !full)
		workers->entries[workers->count++] = (WorkerEntry){MyDatabaseId, MyProcPid, MyLatch};
	SpinLockRelease(&workers->mutex);
	if (!taken && full)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("too many schedpg workers"),
		        errdetail("The limit is %d for one server.", MOST_WORKERS));
	return !taken;
}

void
WorkerWithdraw(void)
{
	Attach();
	SpinLockAcquire(&workers->mutex);

	WorkerEntry *entry = Find(MyDatabaseId);

	if (entry && entry->pid == MyProcPid)
		*entry = workers->entries[--workers->count];
	SpinLockRelease(&workers->mutex);
}

/* The transaction is visible by now, so the worker cannot look too early. Nothing here may raise. */
static void
WakeAfterCommit(void)
{
	WorkerEntry worker = LookUp(MyDatabaseId, 1);

	if (worker.pid == 0 || worker.pid == MyProcPid)
		return;
	SetLatch(worker.latch);
	dismissed_pid = dismiss_at_commit ? worker.pid : 0;
}

/*
 * Waits for a dismissed worker to exit. It needs one of our locks for that, so this runs after their release.
 */
static void
AwaitDismissed(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *arg)
{
	if (dismissed_pid == 0 || phase != RESOURCE_RELEASE_AFTER_LOCKS)
		return;
	for (int waited = 0; waited < DISMISSAL_WAIT_MS && WorkerPid(MyDatabaseId) == dismissed_pid; waited++)
		pg_usleep(1000);
	dismissed_pid = 0;
}

static void
AtTransactionEnd(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT && wake_at_commit)
		WakeAfterCommit();
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		wake_at_commit = dismiss_at_commit = false;
}

void
WorkerWakeAtCommit(void)
{
	static bool registered;

	if (!registered)
	{
		Attach();
		RegisterXactCallback(AtTransactionEnd, NULL);
		registered = true;
	}
	wake_at_commit = true;
}

bool
WorkerWakeIsDue(void)
{
	return wake_at_commit;
}

void
WorkerTellAtCommit(bool wanted)
{
	static bool registered;

	if (!registered)
		RegisterResourceReleaseCallback(AwaitDismissed, NULL);
	registered = true;
	WorkerWakeAtCommit();
	dismiss_at_commit = !wanted;
}
