/*
 * drain.c
 *	  Emptying a host.
 */
#include "postgres.h"

#include "base/names.h"
#include "miscadmin.h"
#include "verbs/verbs.h"
#include "store/hosts.h"
#include "store/access/locks.h"
#include "store/placements.h"
#include "utils/memutils.h"

typedef struct Drained
{
	int32 instance;
	const char *to_host;
	const char *reason;
} Drained;

/* One job's part of a drain. */
typedef struct Draining
{
	const char *host;
	bool lost;
	const char *job;
	const char *error; /* of an earlier try, after which no other host is sought */
	List *results;     /* Drained */
} Draining;

static List *
JobsOn(const char *host)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, PlacementsOnHost(host, SnapshotPushFresh()))
		names = lappend(names, unconstify(char *, ((Placement *) lfirst(cell))->job));
	PopActiveSnapshot();
	return NamesSort(names);
}

static Drained
DrainInstance(const Draining *draining, Job *job, const Placement *here)
{
	Move move = {here->instance, .stays_open = !draining->lost};
	bool frees_old_end = draining->lost && here->state != PLACEMENT_ARRIVING;
	const char *reason = NULL;

	/* An instance that was on its way here stays where it is, and looks for another host from there. */
	if (here->state == PLACEMENT_ARRIVING)
	{
		move.resources = here->resources;
		MoveFinish(job, here->instance, PLACEMENT_LEAVING);
	}

	const Placement *to = NULL;

	if (here->state == PLACEMENT_LEAVING)
		to = llast(JobPlacements(job, here->instance));
	else if (!draining->error)
		to = MoveStart(job, &move);
	if (!to)
		reason = draining->error ? draining->error : RefusalToReason(&move.refusal);
	if (frees_old_end && to)
		MoveFinish(job, here->instance, PLACEMENT_ARRIVING);
	else if (frees_old_end)
	{
		job->reason = pstrdup(reason);
		job->confirmed += job->hold && here->held_until == NEVER;
		ReleaseInstances(job, JobPlacements(job, here->instance), true);
	}
	return (Drained){here->instance, to ? to->host : NULL, reason};
}

static const char *
CopyOrNull(const char *text)
{
	return text ? pstrdup(text) : NULL;
}

static void
AddResult(Draining *draining, Drained drained)
{
	Drained *copy = palloc(sizeof(Drained));

	*copy = (Drained){drained.instance, CopyOrNull(drained.to_host), CopyOrNull(drained.reason)};
	draining->results = lappend(draining->results, copy);
}

/* A claim takes memory in proportion to the fleet, so each instance gives its own back. */
static bool
DrainJob(void *arg)
{
	Draining *draining = arg;
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg drain", ALLOCSET_DEFAULT_SIZES);
	Job *job = JobLockWithRow(draining->job, true);
	ListCell *cell;

	draining->results = NIL;
	foreach (cell, job ? JobPlacements(job, 0) : NIL)
	{
		CHECK_FOR_INTERRUPTS();
		if (strcmp(((Placement *) lfirst(cell))->host, draining->host) != 0)
			continue;

		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Drained drained = DrainInstance(draining, job, lfirst(cell));

		MemoryContextSwitchTo(caller);
		AddResult(draining, drained);
		job->reason = CopyOrNull(job->reason);
		JobSetResources(job, ResourcesCopy(JobResources(job)));
		job->allowances = NIL;
		job->knows_allowances = false;
		MemoryContextReset(scratch);
	}
	if (job && draining->lost)
		JobShowHost(job);
	return true;
}

static bool
LockJob(void *name)
{
	JobLockWithRow(name, true);
	return true;
}

/* The message of an error that is the job's own. Any other ends the drain. */
static const char *
FaultOf(bool (*work)(void *arg), void *arg)
{
	ErrorData *error = AllOrError(work, arg);

	if (!error)
		return NULL;
	if (ErrorIsCircumstantial(error->sqlerrcode) || error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	return error->message;
}

/*
 * If a plugin or a trigger raises, the job counts as fitting nowhere. If even that cannot be written to its
 * row, it stays as it is.
 */
static void
DrainDespiteFaults(Draining *draining)
{
	ListCell *cell;

	draining->error = FaultOf(DrainJob, draining);
	if (!draining->error || !FaultOf(DrainJob, draining))
		return;
	draining->results = NIL;
	foreach (cell, PlacementsOfJob(draining->job, 0, SnapshotPushFresh()))
		if (strcmp(((Placement *) lfirst(cell))->host, draining->host) == 0)
			AddResult(draining, (Drained){((Placement *) lfirst(cell))->instance, NULL, draining->error});
	PopActiveSnapshot();
}

void
Drain(const char *host, bool lost, DrainReporter report, void *arg)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg drain", ALLOCSET_DEFAULT_SIZES);
	ListCell *name;
	ListCell *cell;

	/*
	 * Jobs come before hosts in the lock order. Those that arrive meanwhile are locked out of turn. A fault
	 * in an attached table is met again below, and reported there.
	 */
	foreach (name, JobsOn(host))
	{
		CHECK_FOR_INTERRUPTS();
		if (strchr(lfirst(name), '/'))
			FaultOf(LockJob, lfirst(name));
		else
			LockJob(lfirst(name));
	}
	HostDisable(host);

	List *names = JobsOn(host);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	foreach (name, names)
	{
		Draining draining = {host, lost, lfirst(name)};

		DrainDespiteFaults(&draining);
		foreach (cell, draining.results)
		{
			const Drained *drained = lfirst(cell);

			report(draining.job, drained->instance, drained->to_host, drained->reason, arg);
		}
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
}
