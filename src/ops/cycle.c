/*
 * cycle.c
 *	  One cycle from end to end: lapsed holds, the passes that place, the reservation and the record.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/user_code.h"
#include "miscadmin.h"
#include "ops/cycle_pass.h"
#include "ops/queues.h"
#include "verbs/verbs.h"
#include "store/attachments.h"
#include "store/copy/copy.h"
#include "store/cycle.h"
#include "store/ledger.h"
#include "store/placements.h"
#include "store/totals.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* Under a stream of claims some host has always changed, and any number of rows may refuse their hosts. */
#define MOST_PASSES 3
#define MOST_UNDONE_PASSES 8

/* The passes of one cycle. */
typedef struct Passes
{
	CycleOptions options;
	const char *gang;
	ByteMap *refusing_rows; /* by job: the error, or "" for a row that is locked */
	int undone;
	Pass *last;
} Passes;

typedef struct Expiry
{
	const char *job;
	bool is_row;
	List *ended;
} Expiry;

static void
EndHoldsOfJob(void *arg)
{
	Expiry *expiry = arg;
	Job *job = JobLockWithRow(expiry->job, false);
	ListCell *cell;
	Row row;

	if (!job)
		return;

	/* Giving room back would wait for a busy quota or host. */
	foreach (cell, JobAllowances(job))
		if (!AccountLock(lfirst(cell), false))
			return;
	foreach (cell, LapsedAmong(PlacementsOfJob(expiry->job, 0, GetActiveSnapshot()), GetCurrentTimestamp()))
		if (!RowLockByName(&totals_table, ((Placement *) lfirst(cell))->host, false, &row))
			return;
	expiry->ended = EndLapsedHolds(expiry->job, false);
}

/* Ending the hold of an attached row writes to its table. */
static bool
EndHolds(void *arg)
{
	Expiry *expiry = arg;

	if (expiry->is_row)
		UserCodeRun(EndHoldsOfJob, expiry);
	else
		EndHoldsOfJob(expiry);
	return expiry->ended != NIL;
}

static void
Expire(CycleResult *result)
{
	ListCell *job;
	ListCell *cell;

	foreach (job, JobsWithLapsedHolds(GetCurrentTimestamp(), SnapshotPushFresh()))
	{
		const Job *holder = JobRead(lfirst(job), GetActiveSnapshot());
		Expiry expiry = {lfirst(job), holder && holder->attachment};
		const char *error = holder ? ErrorOfJob(holder, CULPRIT_TABLE, EndHolds, &expiry) : "";

		if (error && error[0])
			ereport(WARNING, errmsg("could not end the lapsed hold of job \"%s\"", expiry.job),
			        errdetail("%s", error + strlen(ERROR_REASON_PREFIX)));
		result->met_locks |= !error && expiry.ended == NIL;
		foreach (cell, error ? NIL : expiry.ended)
		{
			const Placement *placement = lfirst(cell);

			result->events = EventAppend(result->events, (Event){ACTION_EXPIRED, placement->instance,
			                                                     placement->job, placement->host});
		}
	}
	PopActiveSnapshot();
}

static bool
AnyFickleLeft(const Pass *pass)
{
	ListCell *cell;

	foreach (cell, pass->waiting)
	{
		const Waiting *waiting = lfirst(cell);

		if (WaitingIsOpen(waiting) && waiting->likeness && waiting->likeness->fickle)
			return true;
	}
	return false;
}

static void
Place(Pass *pass)
{
	int64 before;

	do
	{
		before = pass->placed;
		pass->sweep_again = false;
		if (pass->options.policy == POLICY_SCORE)
			SweepByScore(pass);
		else
			SweepByOffers(pass);
		pass->sweep++;
	} while (pass->sweep_again || (pass->placed > before && AnyFickleLeft(pass)));
}

static void
WriteJob(Pass *pass, Waiting *waiting)
{
	Job *job = waiting->job;
	ListCell *cell;

	if (waiting->planned)
		StoreInstances(job, waiting->planned);
	else if (!waiting->reason || (job->reason && strcmp(waiting->reason, job->reason) == 0) ||
	         !LockJob(pass, waiting))
		return;
	foreach (cell, waiting->planned)
		((Planned *) lfirst(cell))->event.instance = ((Planned *) lfirst(cell))->placement.instance;
	job->reason = waiting->reason ? waiting->reason : NEXT_CYCLE_REASON;
	JobStore(job);
}

/* Returns the jobs that have started and are rows of attached tables. */
static List *
Write(Pass *pass)
{
	List *attached = NIL;
	ListCell *cell;

	WriteHosts(pass);
	QuotaWrite(pass);
	foreach (cell, pass->waiting)
	{
		Waiting *waiting = lfirst(cell);

		MemoryContextSwitchTo(pass->scratch);
		WriteJob(pass, waiting);
		MemoryContextSwitchTo(pass->context);
		MemoryContextReset(pass->scratch);
		if (waiting->planned && waiting->job->attachment)
			attached = lappend(attached, waiting->job);
		waiting->planned = NIL;
		CHECK_FOR_INTERRUPTS();
	}
	return attached;
}

typedef struct WriteBack
{
	List *jobs;
	MemoryContext scratch;
	Job *in_hand;
	bool met_lock;
} WriteBack;

/* A row comes before its job in the order of locks, so it can only be tried. */
static void
ShowHost(void *arg)
{
	WriteBack *work = arg;

	work->met_lock = !AttachedRowLock(work->in_hand, false);
	if (!work->met_lock)
		JobShowHost(work->in_hand);
}

static bool
ShowHosts(void *arg)
{
	WriteBack *work = arg;
	MemoryContext caller = MemoryContextSwitchTo(work->scratch);
	ListCell *cell;

	foreach (cell, work->jobs)
	{
		work->in_hand = lfirst(cell);
		UserCodeRun(ShowHost, work);
		if (work->met_lock)
			break;
		MemoryContextReset(work->scratch);
	}
	MemoryContextSwitchTo(caller);
	return !work->met_lock;
}

/* All at once, and only if that fails one by one, to learn which rows refuse. */
static bool
FillInRows(Passes *passes, List *jobs)
{
	WriteBack all = {jobs, passes->last->scratch};
	ListCell *cell;

	const char *first_error = jobs ? ErrorOf(ShowHosts, &all) : NULL;

	if (!first_error && !all.met_lock)
		return true;
	BackOffIfTimedOut(all.in_hand, CULPRIT_TABLE, first_error);
	foreach (cell, jobs)
	{
		WriteBack one = {list_make1(lfirst(cell)), all.scratch};
		const char *error = ErrorOfJob(lfirst(cell), CULPRIT_TABLE, ShowHosts, &one);

		if (error || one.met_lock)
			NameMapEnter(passes->refusing_rows, ((Job *) lfirst(cell))->name)->value =
			    MemoryContextStrdup(GetMemoryChunkContext(passes->refusing_rows), error ? error : "");
	}
	return false;
}

/*
 * Rows that refused in an earlier cycle may have been mended, and are tried again. Only when half the passes
 * are spent do they make way, so that a long line of them cannot keep the room from those behind.
 */
static void
SetAsideRefusingRows(const Passes *passes, Pass *pass)
{
	ListCell *cell;

	foreach (cell, passes->undone > 0 ? pass->waiting : NIL)
	{
		Waiting *waiting = lfirst(cell);
		const Job *job = waiting->job;
		const char *error = NameMapGet(passes->refusing_rows, job->name);

		if (!job->attachment)
			continue;
		if (!error && passes->undone >= MOST_UNDONE_PASSES / 2 && job->reason &&
		    strncmp(job->reason, ERROR_REASON_PREFIX, strlen(ERROR_REASON_PREFIX)) == 0)
			error = job->reason;
		if (error && error[0])
			Hinder(waiting, HELD_BY_ERROR, error);
		else if (error || passes->undone == MOST_UNDONE_PASSES)
		{
			Hinder(waiting, HELD_BY_LOCK, NULL);
			pass->met_locks = true;
		}
	}
}

static bool
TryPass(void *arg)
{
	Passes *passes = arg;
	Pass *pass = passes->last = PassCreate(passes->options, AcquireFleetAndQueues());
	ListCell *cell;

	pass->keeps_reservation = passes->gang != NULL;
	PassAddJobs(pass, passes->gang ? JobsOfGang(passes->gang, GetActiveSnapshot())
	                               : JobsPending(GetActiveSnapshot()));
	SetAsideRefusingRows(passes, pass);
	ReservationRefreshStart(pass);
	Place(pass);
	foreach (cell, pass->options.places_only ? NIL : pass->waiting)
	{
		CHECK_FOR_INTERRUPTS();
		Explain(pass, lfirst(cell));
	}

	List *attached = Write(pass);

	/* The tables' own triggers may call verbs, and so need the fleet. */
	CopyRelease(pass->fleet);
	CommandCounterIncrement();
	if (pass->target_started)
		ReservationEndStarted();
	if (pass->last_policy != POLICY_SCORE)
		RingSetCurrent(pass->last_policy);
	return FillInRows(passes, attached);
}

Pass *
PassesRun(CycleOptions options, const char *gang, CycleResult *result)
{
	Passes passes = {options, gang, ByteMapCreate(CurrentMemoryContext)};
	MemoryContext caller = CurrentMemoryContext;

	for (int kept = 0;;)
	{
		MemoryContext context = AllocSetContextCreate(caller, "schedpg pass", ALLOCSET_DEFAULT_SIZES);

		MemoryContextSwitchTo(context);

		bool stands = AllOrNothing(TryPass, &passes);
		Pass *pass = passes.last;

		MemoryContextSwitchTo(caller);
		if (!stands)
		{
			passes.undone++;
			MemoryContextDelete(context);
			continue;
		}
		result->events = list_concat(result->events, pass->events);
		result->windows = list_concat(result->windows, pass->windows);
		result->placed += pass->placed;
		result->pending = pass->pending;
		result->met_locks |= pass->met_locks;
		result->ended_reservation |= pass->target_started;
		if (passes.options.max_jobs > 0 && (passes.options.max_jobs -= pass->jobs_served) <= 0)
			pass->cut_short = pass->pending > 0;
		if (!pass->met_changes || pass->pending == 0 || pass->cut_short || ++kept == MOST_PASSES)
		{
			result->unfinished |= pass->cut_short;
			result->met_locks |= pass->met_changes && pass->pending > 0;
			return pass;
		}
	}
}

static void
Record(CycleOptions options, TimestampTz started_at, CycleResult *result)
{
	CycleRecord whole = {started_at, 0, policy_names[options.policy], 0, result->placed, result->pending};

	result->last_event = EventsStore(result->events);
	whole.ended_at = GetCurrentTimestamp();
	if (result->events || !options.background)
		CyclesStore(result->windows ? result->windows : list_make1(&whole));
	CommandCounterIncrement();
}

CycleResult
CycleRun(CycleOptions options)
{
	CycleResult result = {0};

	CycleLock();

	TimestampTz started_at = GetCurrentTimestamp();

	Expire(&result);
	ReservationEndIfOver(&result);

	Pass *pass = PassesRun(options, NULL, &result);

	if (!options.places_only && !result.ended_reservation)
		ReservationAdvance(pass->waiting, &result);
	result.unfinished |= result.ended_reservation && result.pending > 0;
	result.met_locks |= CulpritsForget();
	Record(options, started_at, &result);
	return result;
}
