/*
 * drain.c
 *	  Emptying a host: locking its work, disabling it, and keeping one job's error from stopping the rest.
 */
#include "postgres.h"

#include "base/names.h"
#include "lifecycle/drain.h"
#include "miscadmin.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "utils/memutils.h"

/* Past these, the jobs that keep arriving are locked out of turn. */
#define MOST_TRIES 3

static List *
ReadResidents(const char *host)
{
	List *placements = PlacementsOnHost(host, SnapshotPushFresh());

	PopActiveSnapshot();
	PlacementsSort(placements);
	return placements;
}

/* Has an automatic evacuation leave the job alone, if that is what the job wants. */
static void
NoteExemption(const Draining *draining, const char *name)
{
	const Job *job = JobRead(name, SnapshotPushFresh());

	PopActiveSnapshot();

	bool is_exempt = false;

	foreach_ptr (Placement, placement, job ? draining->residents : NIL)
		is_exempt |= strcmp(placement->job, name) == 0 && !MayBeEvacuated(job, placement);
	if (!is_exempt)
		return;

	Fault *fault = MemoryContextAlloc(draining->context, sizeof(Fault));

	*fault = (Fault){.message = "may not be evacuated", .is_untouchable = true, .is_exempt = true};
	NameMapEnter(draining->faults, name)->value = fault;
}

/* The names of the jobs that the drain needs and has not locked, in order. */
static List *
JobsToLock(const Draining *draining)
{
	List *names = list_copy(draining->escort_jobs);
	List *missing = NIL;

	foreach_ptr (Placement, placement, draining->residents)
		names = lappend(names, unconstify(char *, placement->job));
	foreach_ptr (char, name, NamesSort(names))
	{
		if (draining->is_automatic && !NameMapGet(draining->jobs, name))
			NoteExemption(draining, name);

		const Fault *fault = NameMapGet(draining->faults, name);

		if (!NameMapGet(draining->jobs, name) && !(fault && fault->is_untouchable))
			missing = lappend(missing, name);
	}
	return missing;
}

static void
LockJobsAndAccounts(Draining *draining, Commit *commit)
{
	Claim *claim = &draining->claim;

	foreach_ptr (char, name, JobsToLock(draining))
	{
		CHECK_FOR_INTERRUPTS();
		claim->in_hand = name;

		Job *job = LockJob(name);

		claim->in_hand = NULL;
		if (!job)
		{
			draining->escort_jobs = NIL;
			continue;
		}
		NameMapEnter(draining->jobs, name)->value = job;
		claim->jobs = lappend(claim->jobs, job);
		if (draining->lost || MoveIsCharged(job))
			claim->charged = lappend(claim->charged, job);
	}
	CommitSecureAccounts(commit, claim->charged);
}

/*
 * Jobs and accounts come before hosts in the order of locks. So if work arrives meanwhile, it begins again.
 */
static bool
PrepareDrain(Claim *claim, Commit *commit)
{
	Draining *draining = (Draining *) claim;

	claim->jobs = claim->charged = NIL;
	draining->jobs = ByteMapCreate(CurrentMemoryContext);
	draining->residents = ReadResidents(draining->host);
	LockJobsAndAccounts(draining, commit);
	(draining->is_automatic ? LockHost : LockAndDisableHost)(draining->host);
	draining->residents = ReadResidents(draining->host);
	if (JobsToLock(draining) == NIL)
		return true;
	if (++draining->tries < MOST_TRIES)
		return false;
	LockJobsAndAccounts(draining, commit);
	draining->residents = ReadResidents(draining->host);
	return true;
}

static bool
RunDrain(void *arg)
{
	Draining *draining = arg;

	ClaimRun(&draining->claim);

	/* A convoy turns back if it has lost a new end, and may be complete if it has lost an old one. */
	foreach_ptr (Placement, placement, draining->lost ? draining->residents : NIL)
		if (placement->convoy != 0 && NameMapGet(draining->jobs, placement->job))
			ConvoyRevert(placement->convoy, NIL);
	foreach_ptr (Drained, drained, draining->lost ? draining->results : NIL)
		if (drained->convoy != 0)
			ConvoyFinishIfArrived(drained->convoy, NIL);
	return true;
}

/*
 * If a plugin or a trigger raises, its job counts as fitting nowhere. If even that cannot be written to its
 * row, the job stays as it is. An error that is not one job's ends the drain.
 */
static void
Blame(Draining *draining, ErrorData *error)
{
	const char *job = draining->claim.in_hand;
	Fault *fault = job ? NameMapGet(draining->faults, job) : NULL;

	if (!job || (fault && fault->is_untouchable) || ErrorIsCircumstantial(error->sqlerrcode) ||
	    error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	if (fault)
	{
		fault->is_untouchable = true;
		return;
	}

	MemoryContext caller = MemoryContextSwitchTo(draining->context);

	fault = NameMapEnter(draining->faults, job)->value = palloc0(sizeof(Fault));
	fault->message = pstrdup(error->message);
	MemoryContextSwitchTo(caller);
}

List *
Drain(const char *host, DrainKind kind)
{
	Draining draining = {.claim = {.make = MakeDrainPlan, .prepare = PrepareDrain, .explains = true},
	                     .host = host,
	                     .lost = kind != DRAIN_PLANNED,
	                     .is_automatic = kind == DRAIN_DOWN,
	                     .faults = ByteMapCreate(CurrentMemoryContext),
	                     .context = CurrentMemoryContext};
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg drain", ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(scratch);
	for (ErrorData *error; (error = AllOrError(RunDrain, &draining));)
	{
		Blame(&draining, error);
		draining.claim.in_hand = NULL;
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(draining.context);
	return draining.results;
}
