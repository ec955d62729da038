/*
 * worker_start.c
 *	  Starting and stopping workers: from SQL, after a restart, and when one is found missing.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "api/calls.h"
#include "api/worker.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "cycle/cycle.h"
#include "postmaster/bgworker.h"
#include "storage/latch.h"
#include "store/cycle.h"
#include "store/rights.h"
#include "store/wake.h"
#include "store/worker.h"
#include "store/access/restore.h"
#include "base/user_code.h"
#include "utils/timestamp.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#define WORKER_RESTART_SECONDS 2 /* long enough to drop its database after terminating it */
#define MISSING_CHECK_MS 1000
#define LAUNCHER_RESTART_SECONDS 5
#define LAUNCHER_PATIENCE 500 /* tries, before it warns and slows down */
#define LAUNCH_POLL_MS 2

static BackgroundWorker
Describe(const char *type, const char *function, int restart_time)
{
	BackgroundWorker worker = {.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
	                           .bgw_start_time = BgWorkerStart_RecoveryFinished,
	                           .bgw_restart_time = restart_time,
	                           .bgw_library_name = "schedpg"};

	strlcpy(worker.bgw_name, type, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, type, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	return worker;
}

static void
Nap(int events, long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | events, milliseconds, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/* NULL if no slot is free. */
static BackgroundWorkerHandle *
Register(Oid database)
{
	BackgroundWorker worker = Describe("schedpg worker", "WorkerMain", WORKER_RESTART_SECONDS);
	BackgroundWorkerHandle *handle;

	worker.bgw_main_arg = ObjectIdGetDatum(database);
	return RegisterDynamicBackgroundWorker(&worker, &handle) ? handle : NULL;
}

static bool
HasStopped(BackgroundWorkerHandle *handle)
{
	pid_t pid;

	return GetBackgroundWorkerPid(handle, &pid) == BGWH_STOPPED;
}

static int
Launch(void)
{
	BackgroundWorkerHandle *handle = Register(MyDatabaseId);
	int pid;

	if (!handle)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED), errmsg("could not start the worker"),
		        errdetail("Every slot for a background worker is taken."),
		        errhint("Raise max_worker_processes."));
	while ((pid = WorkerPid(MyDatabaseId)) == 0)
	{
		/* It also stops if one that the server was restarting got there first. */
		if (HasStopped(handle) && WorkerPid(MyDatabaseId) == 0)
		{
			TerminateBackgroundWorker(handle);
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			        errmsg("could not start the worker"), errhint("The server's log has the cause."));
		}
		Nap(WL_TIMEOUT, LAUNCH_POLL_MS);
	}
	return pid;
}

PG_FUNCTION_INFO_V1(sched_start_worker);

Datum
sched_start_worker(PG_FUNCTION_ARGS)
{
	Policy policy = PolicyParse(OptionalText(fcinfo, 0));

	VerbBegin("sched_start_worker()");
	CallerNeeds(LEVEL_OPERATE, "start the worker");

	const char *obstacle = WorkerObstacle();

	if (obstacle)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("a worker cannot run here"),
		        errdetail("%s", obstacle));
	if (PolicySwitches(policy))
	{
		Ring ring = RingRead(GetActiveSnapshot());

		RingCheck(&ring);
	}
	WorkerSettingLock();
	WorkerSettingWrite(policy);
	WorkerTellAtCommit(true);

	int pid = WorkerPid(MyDatabaseId);

	PG_RETURN_INT32(pid != 0 ? pid : Launch());
}

PG_FUNCTION_INFO_V1(sched_stop_worker);

Datum
sched_stop_worker(PG_FUNCTION_ARGS)
{
	VerbBegin("sched_stop_worker()");
	CallerNeeds(LEVEL_OPERATE, "stop the worker");
	WorkerSettingLock();
	WorkerSettingWrite(POLICY_NONE);
	WorkerTellAtCommit(false);
	PG_RETURN_BOOL(WorkerPid(MyDatabaseId) != 0);
}

static List *
ListDatabases(void)
{
	List *databases = NIL;
	HeapTuple tuple;

	StartTransactionCommand();

	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);

	MemoryContextSwitchTo(TopMemoryContext);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)))
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (database->datallowconn && !database->datistemplate)
			databases = lappend_oid(databases, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	return databases;
}

extern PGDLLEXPORT void LauncherMain(Datum arg);

/* Only a process inside a database can tell whether it wants a worker, so each gets one, and most leave. */
void
LauncherMain(Datum arg)
{
	ListCell *cell;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	foreach (cell, ListDatabases())
	{
		/* Those that leave make room for the rest. */
		for (int tries = 0; !Register(lfirst_oid(cell)); tries++)
		{
			if (tries == LAUNCHER_PATIENCE)
				ereport(WARNING,
				        errmsg("schedpg is waiting for a slot to start a worker in database %u",
				               lfirst_oid(cell)),
				        errhint("Raise max_worker_processes."));
			Nap(WL_TIMEOUT, tries < LAUNCHER_PATIENCE ? 10 : 1000);
		}
	}

	/* Had it exited, the server would not run it again after a crash. */
	for (;;)
		Nap(0, -1);
}

/*
 * A database can come to want a worker while the launcher sleeps: it is restored or copied, or stops being a
 * subscriber. Nothing tells when a restore has ended, so the worker is started by the first ordinary
 * transaction that would have woken it.
 */
static void
StartIfMissing(XactEvent event, void *arg)
{
	static TimestampTz checked_at;

	if (event != XACT_EVENT_PRE_COMMIT || !WorkerWakeIsDue() || IsRestoring() ||
	    !TimestampDifferenceExceeds(checked_at, GetCurrentTransactionStartTimestamp(), MISSING_CHECK_MS))
		return;
	checked_at = GetCurrentTransactionStartTimestamp();
	if (WorkerIsMissing())
		Register(MyDatabaseId);
}

static void
DefineSettings(void)
{
	DefineCustomIntVariable("schedpg.reservation_depth",
	                        "Sets how many jobs that compete for hosts have reservations.", "0 means none.",
	                        &reservation_depth, reservation_depth, 0, 100, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
	    "schedpg.reservation_min_wait", "Sets how long a job waits before hosts are reserved for it.", NULL,
	    &reservation_min_wait, reservation_min_wait, 0, INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable(
	    "schedpg.reservation_timeout", "Sets how long a reservation may last past its predicted start.",
	    "Its job is then not elected for as long again. 0 means no limit.", &reservation_timeout,
	    reservation_timeout, 0, INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomRealVariable("schedpg.reservation_max_share",
	                         "Sets the share of the enabled hosts that may be reserved.",
	                         "One host may always be.", &reservation_max_share, reservation_max_share, 0, 1,
	                         PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
	    "schedpg.worker_call_timeout",
	    "Sets how long the worker lets one call of a plugin, or one write to an attached row, take.",
	    "0 means no limit.", &user_code_timeout, user_code_timeout, 0, INT_MAX, PGC_SUSET, GUC_UNIT_MS, NULL,
	    NULL, NULL);
	DefineCustomIntVariable("schedpg.event_history", "Sets how many rows sched_events keeps.", NULL,
	                        &event_history, event_history, 1, INT_MAX, PGC_SUSET, 0, NULL, NULL, NULL);
}

void
WorkerInit(void)
{
	DefineSettings();
	if (process_shared_preload_libraries_in_progress && !WorkerObstacle())
	{
		BackgroundWorker launcher = Describe("schedpg launcher", "LauncherMain", LAUNCHER_RESTART_SECONDS);

		RegisterBackgroundWorker(&launcher);
		RegisterXactCallback(StartIfMissing, NULL);
	}
}
