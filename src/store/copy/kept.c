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
	int updates;
} Keepers;

static void
SetKept(Keepers *keepers, const char *job, const List *kept)
{
	const List *shares = KeptShares(kept);
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(keepers));
	ByteMapEntry *entry = NameMapEnter(keepers->by_job, job);
	Tally *before = entry->value;
	Tally *after = TallyCreate(list_length(shares));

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

void
KeptSync(Fleet *fleet)
{
	static const Section section = {
	    .name = JOBS_SECTION, .load = LoadKeepers, .follows = CHANGE_KEPT, .update = UpdateKeepers};

	if (fleet->config->pools)
		SectionGet(fleet, &section);
}
