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
	bool has_news; /* placements have changed since it last asked */
} WorkerEntry;

typedef struct WorkerList
{
	slock_t mutex;
	int count;
	WorkerEntry entries[MOST_WORKERS];
} WorkerList;

static WorkerList *workers;
static bool wake_at_commit;
static bool news_at_commit;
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

/* Sets "has_news", and returns the entry as it was. */
static WorkerEntry
SwapNews(bool has_news)
{
	WorkerEntry before = {0};

	SpinLockAcquire(&workers->mutex);

	WorkerEntry *entry = Find(MyDatabaseId);

	if (entry)
	{
		before = *entry;
		entry->has_news = has_news;
	}
	SpinLockRelease(&workers->mutex);
	return before;
}

bool
WorkerTakeNews(void)
{
	return SwapNews(false).has_news;
}

/* Only the first commit signals the worker, so a stream of claims costs few signals. */
static void
SendNewsAfterCommit(void)
{
	WorkerEntry worker = SwapNews(true);

	if (worker.pid != 0 && !worker.has_news)
		SetLatch(worker.latch);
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
	if (event == XACT_EVENT_COMMIT && news_at_commit)
		SendNewsAfterCommit();
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		wake_at_commit = news_at_commit = dismiss_at_commit = false;
}

static void
Register(void)
{
	static bool registered;

	if (!registered)
	{
		Attach();
		RegisterXactCallback(AtTransactionEnd, NULL);
		registered = true;
	}
}

void
WorkerWakeAtCommit(void)
{
	Register();
	wake_at_commit = true;
}

void
WorkerSendNewsAtCommit(void)
{
	Register();
	news_at_commit = true;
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
