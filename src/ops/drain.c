/*
 * drain.c
 *	  Emptying a host.
 */
#include "postgres.h"

#include "base/names.h"
#include "ops/verbs.h"
#include "store/hosts.h"
#include "store/placements.h"
#include "utils/memutils.h"

typedef struct Draining
{
	const char *host;
	bool lost;
	DrainReporter report;
	void *arg;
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

static void
DrainInstance(const Draining *draining, Job *job, const Placement *here)
{
	Move move = {here->instance};
	bool frees_old_end = draining->lost && here->state != PLACEMENT_ARRIVING;
	const char *reason = NULL;

	/* An instance that was on its way here stays where it is, and looks for another host from there. */
	if (here->state == PLACEMENT_ARRIVING)
	{
		move.resources = here->resources;
		MoveFinish(job, here->instance, PLACEMENT_LEAVING);
	}

	const Placement *to =
	    here->state == PLACEMENT_LEAVING ? llast(JobPlacements(job, here->instance)) : MoveStart(job, &move);

	if (!to)
		reason = RefusalToReason(&move.refusal);
	if (frees_old_end && to)
		MoveFinish(job, here->instance, PLACEMENT_ARRIVING);
	else if (frees_old_end)
	{
		job->reason = pstrdup(reason);
		ReleaseInstances(job, JobPlacements(job, here->instance), true);
	}
	draining->report(job->name, here->instance, to ? to->host : NULL, reason, draining->arg);
}

void
Drain(const char *host, bool lost, DrainReporter report, void *arg)
{
	Draining draining = {host, lost, report, arg};
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg drain", ALLOCSET_DEFAULT_SIZES);
	ListCell *name;
	ListCell *cell;

	/* Jobs come before hosts in the lock order. Those that arrive meanwhile are locked out of turn. */
	foreach (name, JobsOn(host))
		JobLockWithRow(lfirst(name), true);
	HostDisable(host);

	List *names = JobsOn(host);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	foreach (name, names)
	{
		Job *job = JobLockWithRow(lfirst(name), true);

		foreach (cell, job ? JobPlacements(job, 0) : NIL)
			if (strcmp(((Placement *) lfirst(cell))->host, host) == 0)
				DrainInstance(&draining, job, lfirst(cell));
		if (job && lost)
			JobShowHost(job);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
}
