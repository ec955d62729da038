/*
 * kept.c
 *	  What waiting instances keep of pools, which no host's totals have.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/kept.h"
#include "store/copy/backlog.h"
#include "store/copy/kept.h"
#include "store/jobs.h"
#include "utils/memutils.h"

/* The map never forgets a name, so it is made anew after that many changes. */
#define MOST_UPDATES 10000

typedef struct Keepers
{
	Fleet *fleet;
	ByteMap *by_job; /* a Tally of pools */
	List *names;     /* in that map */
	int updates;
	uint64 version;
} Keepers;

static void
SetKept(Keepers *keepers, const char *job, const List *kept)
{
	const List *shares = KeptShares(kept);
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(keepers));
	ByteMapEntry *entry = NameMapEnter(keepers->by_job, job);
	Tally *before = entry->value;
	Tally *after = TallyCreate(list_length(shares));

	if (!before)
		keepers->names = lappend(keepers->names, unconstify(char *, (const char *) entry->key.data));
	keepers->version += shares || (before && before->count > 0);
	MemoryContextSwitchTo(caller);
	foreach_ptr (Share, share, shares)
		TallyAdd(after, FleetKey(keepers->fleet, KEY_POOL, share->pool), share->amount);
	FleetChangeKept(keepers->fleet, before ? TallyCombine(after, before, -1) : after);
	entry->value = after;
	if (before)
		pfree(before);
}

static void *
LoadKeepers(Fleet *fleet, Snapshot snapshot)
{
	Keepers *keepers = palloc(sizeof(Keepers));

	*keepers = (Keepers){.fleet = fleet, .by_job = ByteMapCreate(CurrentMemoryContext)};

	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	FleetForgetKept(fleet);
	foreach_ptr (Job, job, JobsThatKeep(snapshot))
		SetKept(keepers, job->name, job->kept);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return keepers;
}

static bool
UpdateKeepers(void *value, const char *name, Snapshot snapshot)
{
	Keepers *keepers = value;
	const Job *job = JobRead(name, snapshot);

	SetKept(keepers, name, job ? job->kept : NIL);
	return ++keepers->updates < MOST_UPDATES;
}

/* NULL where there are no pools. */
static const Keepers *
KeepersOf(Fleet *fleet)
{
	static const Section section = {
	    .name = JOBS_SECTION, .load = LoadKeepers, .follows = CHANGE_KEPT, .update = UpdateKeepers};

	return fleet->config->pools ? SectionGet(fleet, &section) : NULL;
}

void
KeptSync(Fleet *fleet)
{
	KeepersOf(fleet);
}

List *
KeptJobs(Fleet *fleet)
{
	const Keepers *keepers = KeepersOf(fleet);
	List *jobs = NIL;

	foreach_ptr (char, name, keepers ? keepers->names : NIL)
		if (((Tally *) NameMapGet(keepers->by_job, name))->count > 0)
			jobs = lappend(jobs, JobRequire(JobRead(name, FleetSnapshot(fleet)), name));
	return jobs;
}

bool
StoredJobRestarts(const Fleet *fleet, const char *name)
{
	const Job *job = JobRead(name, FleetSnapshot(fleet));

	return !job || JobRestarts(job);
}

uint64
KeptVersion(Fleet *fleet)
{
	const Keepers *keepers = KeepersOf(fleet);

	return keepers ? keepers->version : 0;
}
