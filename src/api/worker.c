/*
 * worker.c
 *	  The background worker, which runs the cycle of one database.
 *
 * A row of sched_worker_rows says that a worker is wanted, so starting and stopping commit or roll back as
 * any other change does. A worker that finds no row exits.
 *
 * The server starts a worker again after a crash, and after it exits with any status but 0. So a worker exits
 * with 0 only when it should stay away.
 */
#include "postgres.h"

#include "access/xact.h"
#include "api/worker.h"
#include "commands/async.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "cycle/cycle.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "store/worker.h"
#include "base/user_code.h"
#include "store/access/locks.h"
#include "store/copy/news.h"
#include "store/placements.h"
#include "store/queues.h"
#include "store/wake.h"
#include "store/windows.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define CYCLE_JOBS 5000
#define SWEEP_MS 10000 /* between removals of empty dynamic queues */

/* For what no commit of ours announces: a plugin's own tables, prepared transactions, and time passing. */
#define IDLE_MS 1000
#define IDLE_PER_BUSY_TIME 20

/* At first, while something is locked. */
#define FIRST_RETRY_MS 5

/* Under a stream of claims, hosts are told of them in batches. */
#define NEWS_MS 10

typedef struct Worker
{
	MemoryContext cycle_context; /* outlasts the transactions of a cycle */
	bool wanted;
	uint64 wakes; /* when the cycle began */
	long nap_ms;
	long retry_ms;
	bool owes_thorough;
	TimestampTz next_thorough;
	TimestampTz swept_at;
	TimestampTz next_news;
	int64 placed;
	const char *policy;
	int64 pending;
	uint32 last_error; /* a hash of its message, or 0 after a cycle that worked */
} Worker;

static bool database_refuses;
static Policy running_policy;

static void
Begin(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
}

static void
Commit(void)
{
	PopActiveSnapshot();
	CommitTransactionCommand();
}

/*
 * Withdraws the worker, and returns true, if none is wanted. Under the lock, a session that starts a worker
 * either has its row seen here or finds this worker gone.
 */
static bool
LeaveUnlessWanted(void)
{
	Begin();
	WorkerSettingLock();

	bool leaves = WorkerPolicy() == POLICY_NONE;

	if (leaves)
		WorkerWithdraw();
	Commit();
	return leaves;
}

static void
WakeBy(Worker *worker, TimestampTz time)
{
	TimestampTz now = GetCurrentTimestamp();

	if (time < TimestampTzPlusMilliseconds(now, worker->nap_ms))
		worker->nap_ms = TimestampDifferenceMilliseconds(now, time);
}

static void
PlanNap(Worker *worker, const CycleResult *result, bool was_thorough, TimestampTz began)
{
	TimestampTz now = GetCurrentTimestamp();

	worker->nap_ms = result->unfinished
	                     ? 0
	                     : Max(IDLE_MS, IDLE_PER_BUSY_TIME * TimestampDifferenceMilliseconds(began, now));
	worker->owes_thorough =
	    result->pending > 0 && (!was_thorough || result->unfinished || result->owes_reasons);
	if (was_thorough)
		worker->next_thorough = now + IDLE_PER_BUSY_TIME * (now - began);

	/* Reasons get all the time for which there is no other use. Time that preempted was well spent. */
	if (result->has_preempted || (result->owes_reasons && WorkerWakeCount() == worker->wakes))
		worker->next_thorough = now;
	if (worker->owes_thorough)
		WakeBy(worker, worker->next_thorough);
	worker->retry_ms = result->met_locks ? Min(Max(2 * worker->retry_ms, FIRST_RETRY_MS), IDLE_MS) : 0;
	if (result->met_locks)
		worker->nap_ms = Min(worker->nap_ms, worker->retry_ms);
}

static void
CheckConstraintsAtOnce(void)
{
	/* At commit it would be too late to tell which row of an attached table broke one. */
	AfterTriggerSetState(makeNode(ConstraintsSetStmt));
}

/* Notifies the hosts whose placements have changed, in a transaction of its own. */
static void
TellHosts(void)
{
	WorkerTakeNews();
	Begin();
	foreach_ptr (char, host, NewsRead())
		Async_Notify("schedpg_hosts", host);
	Commit();
	NewsMarkTold();
}

/* Ends a step of the cycle. The cycle goes on unless the worker has been stopped or given another policy. */
static bool
CommitStep(int64 last_event)
{
	if (last_event > 0)
		Async_Notify("schedpg", psprintf("%lld", (long long) last_event));
	Commit();
	TellHosts();
	Begin();
	CheckConstraintsAtOnce();
	return WorkerPolicy() == running_policy;
}

/*
 * Giving every job its reason can take far longer than placing what fits. So a wake-up gets a cycle that only
 * places, and thorough ones follow in a small share of the time.
 */
static void
RunCycle(Worker *worker, Policy policy)
{
	TimestampTz began = GetCurrentTimestamp();
	bool thorough = worker->owes_thorough && began >= worker->next_thorough;

	worker->policy = policy_names[policy];
	pgstat_report_activity(STATE_RUNNING, psprintf("schedpg: running a cycle of %s", worker->policy));

	running_policy = policy;
	CheckConstraintsAtOnce();
	MemoryContextReset(worker->cycle_context);
	MemoryContextSwitchTo(worker->cycle_context);

	TimestampTz clock_began = ClockNow();
	CycleResult result = CycleRun((CycleOptions){
	    .policy = policy, .max_jobs = CYCLE_JOBS, .places_only = !thorough, .commit = CommitStep});
	Snapshot snapshot = SnapshotPushFresh();
	TimestampTz next_lapse = NextLapse(clock_began, snapshot);
	TimestampTz next_deadline = NextDeadline(clock_began, snapshot);
	TimestampTz next_window = NextWindowChange(clock_began, snapshot);
	TimestampTz next_due = Min(Min(next_lapse, next_deadline), Min(next_window, result.next_preemption));

	PopActiveSnapshot();
	PlanNap(worker, &result, thorough, began);
	Commit();
	if (next_due != NEVER)
		WakeBy(worker, began + (next_due - clock_began));
	worker->placed += result.placed;
	worker->pending = result.pending;
}

static void
RunOnce(Worker *worker)
{
	Begin();

	Policy policy = WorkerPolicy();

	if (policy == POLICY_NONE)
	{
		Commit();
		worker->wanted = !LeaveUnlessWanted();
		worker->nap_ms = 0;
		return;
	}
	RunCycle(worker, policy);
	TellHosts();
	if (TimestampDifferenceExceeds(worker->swept_at, GetCurrentTimestamp(), SWEEP_MS))
	{
		worker->swept_at = GetCurrentTimestamp();
		Begin();
		QueuesSweep(false);
		Commit();
	}
}

/* Inside PG_CATCH. An error that lasts comes again every second, and is logged only the first time. */
static void
LogIfNew(Worker *worker)
{
	MemoryContextSwitchTo(TopMemoryContext);

	ErrorData *error = CopyErrorData();
	uint32 hash = string_hash(error->message, strlen(error->message) + 1);

	if (hash != worker->last_error)
		EmitErrorReport();
	worker->last_error = hash;
	FreeErrorData(error);
}

/* An error that no single job can be blamed for costs one cycle. */
static void
RunSurvivingErrors(Worker *worker, bool only_tells)
{
	char activity[256];

	PG_TRY();
	{
		if (only_tells)
			TellHosts();
		else
		{
			RunOnce(worker);
			worker->last_error = 0;
		}
		snprintf(activity, sizeof(activity), "schedpg: %s has placed %lld, and %lld are pending",
		         worker->policy, (long long) worker->placed, (long long) worker->pending);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		LogIfNew(worker);
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
		worker->nap_ms = IDLE_MS;
		strlcpy(activity, "schedpg: the last cycle failed; see the server's log", sizeof(activity));
	}
	PG_END_TRY();
	MemoryContextSwitchTo(TopMemoryContext);
	pgstat_report_stat(false);
	pgstat_report_activity(STATE_IDLE, activity);
}

/* Waits until a cycle is due, and meanwhile tells hosts of what others commit. */
static void
Nap(Worker *worker)
{
	TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), worker->nap_ms);

	for (;;)
	{
		ResetLatch(MyLatch);
		QueryCancelPending = false; /* there was nothing to cancel */
		CHECK_FOR_INTERRUPTS();

		TimestampTz now = GetCurrentTimestamp();

		if (now >= worker->next_news && WorkerTakeNews())
		{
			RunSurvivingErrors(worker, true);
			worker->next_news = TimestampTzPlusMilliseconds(now, NEWS_MS);
		}
		if (now >= end || ConfigReloadPending || WorkerWakeCount() != worker->wakes)
			return;
		(void) WaitLatch(
		    MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
		    TimestampDifferenceMilliseconds(now, now < worker->next_news ? Min(worker->next_news, end) : end),
		    PG_WAIT_EXTENSION);
	}
}

static void
WithdrawAtExit(int code, Datum arg)
{
	WorkerWithdraw();
}

/* Called for each message while connecting. It notes a database that is gone or takes no connections. */
static void
NoteRefusal(void *arg)
{
	database_refuses |= geterrcode() == ERRCODE_UNDEFINED_DATABASE ||
	                    geterrcode() == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
}

/* A failure to connect cannot be caught, and its exit status would have the server try again for ever. */
static void
StayAwayIfRefused(int code, Datum arg)
{
	if (database_refuses && code != 0)
		proc_exit(0);
}

static void
OverrideSetting(const char *name, const char *value)
{
	/* Not every version has every setting. */
	if (GetConfigOption(name, true, false))
		SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
}

/*
 * The database's owner can set defaults for every session, and this one is a superuser's. Time-outs are
 * overridden first, since they could end the very transaction that connects.
 */
static void
Connect(Oid database)
{
	ErrorContextCallback callback = {error_context_stack, NoteRefusal};

	OverrideSetting("transaction_timeout", "0");
	OverrideSetting("statement_timeout", "0");
	OverrideSetting("lock_timeout", "0");
	OverrideSetting("exit_on_error", "off");

	on_proc_exit(StayAwayIfRefused, 0);
	error_context_stack = &callback;
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	error_context_stack = callback.previous;
	database_refuses = false;

	Begin();
	OverrideSetting("application_name", "schedpg");
	OverrideSetting("search_path", "pg_catalog, pg_temp");
	OverrideSetting("default_transaction_isolation", "read committed");
	OverrideSetting("default_transaction_read_only", "off");
	OverrideSetting("role", "none");
	Commit();
}

extern PGDLLEXPORT void WorkerMain(Datum database);

/* The entry point of a database's worker. It runs cycles, with naps between them, while it is wanted. */
void
WorkerMain(Datum database)
{
	Worker worker = {.wanted = true, .swept_at = GetCurrentTimestamp(), .policy = policy_names[POLICY_SCORE]};

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	Connect(DatumGetObjectId(database));
	worker.cycle_context = AllocSetContextCreate(TopMemoryContext, "schedpg cycle", ALLOCSET_DEFAULT_SIZES);
	UserCodeLimitTime();
	before_shmem_exit(WithdrawAtExit, 0);

	/* Before anyone is told that it runs, so that it misses no later commit. */
	Begin();
	NewsRead();
	Commit();
	NewsMarkTold();
	if (!WorkerEnlist())
		return;

	while (worker.wanted)
	{
		Nap(&worker);
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}

		/* Waiting for a lock resets the latch, so a wake-up that comes during a cycle is counted too. */
		worker.wakes = WorkerWakeCount();
		RunSurvivingErrors(&worker, false);
	}
}
