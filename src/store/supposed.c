/*
 * supposed.c
 *	  Changes to work that are only supposed, and that one snapshot sees as if they had been written.
 */
#include "postgres.h"

#include "lib/pairingheap.h"
#include "engine/kept.h"
#include "store/placements.h"
#include "store/supposed.h"
#include "utils/timestamp.h"

/* Far above those that are stored. */
#define FIRST_ID (PG_INT64_MAX / 2)

/* What starting and ending work changes of a job. */
typedef struct JobChange
{
	int32 count;
	int32 placed;
	int32 stopping;
	bool has_started;
	const char *blocked_by;
	List *kept;
} JobChange;

typedef struct Ending
{
	pairingheap_node node; /* must be first */
	TimestampTz time;
	Placement *placement;
} Ending;

typedef struct Supposition
{
	MemoryContext context;
	Snapshot stored;
	TimestampTz began_at;
	int64 next_id;
	int64 effort;

	ByteMap *jobs; /* JobChange */
	List *job_names;
	ByteMap *done; /* by gang, a count */
	List *reservations;

	/* The latest version of each placement that has changed, by id. The rest may have older ones too. */
	ByteMap *latest;
	ByteMap *by_job;
	ByteMap *by_host;
	pairingheap *endings; /* of stored placements as well */
} Supposition;

Snapshot supposing_snapshot;

static Supposition *current;
static Placement removed; /* stands in for the latest version */

static int
SoonerFirst(const pairingheap_node *a, const pairingheap_node *b, void *unused)
{
	return timestamp_cmp_internal(((const Ending *) b)->time, ((const Ending *) a)->time);
}

static bool
IsLatest(const Placement *placement)
{
	const Placement *latest = ByteMapGet(current->latest, &placement->id, sizeof(int64));

	return !latest || latest == placement;
}

/* A hold that has yet to lapse is expected to be confirmed. */
static void
AwaitEnd(Placement *placement)
{
	Ending ending = {.time = HoldHasLapsed(placement, current->began_at)
	                             ? placement->held_until
	                             : Min(placement->ends_at, placement->deadline),
	                 .placement = placement};

	if (ending.time != NEVER)
		pairingheap_add(current->endings, memcpy(palloc(sizeof(Ending)), &ending, sizeof(Ending)));
}

static void
Begin(Snapshot stored, TimestampTz now)
{
	MemoryContext context = CurrentMemoryContext;

	current = palloc(sizeof(Supposition));
	*current = (Supposition){.context = context,
	                         .stored = stored,
	                         .began_at = now,
	                         .next_id = FIRST_ID,
	                         .jobs = ByteMapCreate(context),
	                         .done = ByteMapCreate(context),
	                         .reservations = ReservationsRead(stored),
	                         .latest = ByteMapCreate(context),
	                         .by_job = ByteMapCreate(context),
	                         .by_host = ByteMapCreate(context),
	                         .endings = pairingheap_allocate(SoonerFirst, NULL)};
	foreach_ptr (Placement, placement, PlacementsEndingFirst(PG_INT32_MAX, stored, &(TimestampTz){0}))
		AwaitEnd(placement);
	foreach_ptr (Placement, placement, PlacementsLapsed(current->began_at, stored))
		if (placement->ends_at == NEVER)
			AwaitEnd(placement);
}

void
Suppose(const Fleet *fleet, Snapshot stored, void (*work)(void *arg), void *arg)
{
	/* A plugin may ask for a forecast in the middle of another. */
	Supposition *outer = current;
	Snapshot outer_snapshot = supposing_snapshot;
	TimestampTz outer_time = supposed_time;

	PG_TRY();
	{
		supposing_snapshot = FleetSnapshot(fleet);
		Begin(stored, fleet->now);
		work(arg);
	}
	PG_FINALLY();
	{
		current = outer;
		supposing_snapshot = outer_snapshot;
		supposed_time = outer_time;
	}
	PG_END_TRY();
}

void
SupposeJob(const Job *job, bool is_done)
{
	MemoryContext caller = MemoryContextSwitchTo(current->context);
	ByteMapEntry *entry = NameMapEnter(current->jobs, job->name);

	if (!entry->value)
	{
		entry->value = palloc0(sizeof(JobChange));
		current->job_names = lappend(current->job_names, unconstify(char *, entry->key.data));
	}

	JobChange *change = entry->value;

	*change = (JobChange){job->count,
	                      job->placed,
	                      job->stopping,
	                      change->has_started || job->placed > 0,
	                      job->blocked_by ? pstrdup(job->blocked_by) : NULL,
	                      KeptCopy(job->kept)};
	if (job->gang && is_done)
	{
		entry = NameMapEnter(current->done, job->gang);
		if (!entry->value)
			entry->value = palloc0(sizeof(int));
		(*(int *) entry->value)++;
	}
	MemoryContextSwitchTo(caller);
}

Job *
SupposedJob(Job *stored)
{
	const JobChange *change = NameMapGet(current->jobs, stored->name);

	current->effort++;
	if (!change)
		return stored;
	stored->count = change->count;
	stored->min_count = Min(stored->min_count, change->count);
	stored->placed = change->placed;
	stored->stopping = change->stopping;
	stored->blocked_by = change->blocked_by;
	stored->kept = change->kept;
	if (change->has_started)
		stored->first_host = NULL;
	stored->kind = JobPending(stored) > 0 ? JobKind(stored) | 1 : 0;
	return stored->count > 0 ? stored : NULL;
}

int
SupposedDoneCount(const char *gang)
{
	const int *count = NameMapGet(current->done, gang);

	return count ? *count : 0;
}

static void
ListUnder(ByteMap *map, const char *name, Placement *placement)
{
	ByteMapEntry *entry = NameMapEnter(map, name);

	entry->value = lappend(entry->value, placement);
}

void
SupposePlacement(Placement *placement)
{
	MemoryContext caller = MemoryContextSwitchTo(current->context);
	Placement *kept = palloc(sizeof(Placement));

	if (placement->id == 0)
		placement->id = current->next_id++;
	PlacementCopy(kept, placement);
	kept->job = pstrdup(placement->job);
	ByteMapEnter(current->latest, &kept->id, sizeof(int64))->value = kept;
	ListUnder(current->by_job, kept->job, kept);
	ListUnder(current->by_host, kept->host, kept);
	AwaitEnd(kept);
	current->effort++;
	MemoryContextSwitchTo(caller);
}

void
SupposeRemoved(const Placement *placement)
{
	ByteMapEnter(current->latest, &placement->id, sizeof(int64))->value = &removed;
}

/* A reader may change what it gets. */
static Placement *
Handed(const Placement *placement)
{
	current->effort++;
	return PlacementInState(placement, placement->state);
}

/* The stored placements that have not changed, and the latest of those listed under the name. */
static List *
Merge(const List *stored, ByteMap *map, const char *name, int32 instance)
{
	ByteMapEntry *entry = NameMapEnter(map, name);
	List *listed = entry->value;
	List *merged = NIL;
	int kept = 0;

	current->effort += list_length(stored);
	foreach_ptr (Placement, placement, stored)
		if (IsLatest(placement))
			merged = lappend(merged, placement);
	foreach_ptr (Placement, placement, listed)
	{
		if (!IsLatest(placement))
			continue;
		lfirst(list_nth_cell(listed, kept++)) = placement;
		if (instance == 0 || placement->instance == instance)
			merged = lappend(merged, Handed(placement));
	}
	entry->value = list_truncate(listed, kept);
	return merged;
}

static int
CompareInstances(const ListCell *left, const ListCell *right)
{
	const Placement *a = lfirst(left);
	const Placement *b = lfirst(right);
	int by_job = strcmp(a->job, b->job);

	if (by_job != 0)
		return by_job;
	return a->instance != b->instance ? a->instance - b->instance : (a->id > b->id) - (a->id < b->id);
}

List *
SupposedOfJob(const List *stored, const char *job, int32 instance)
{
	List *merged = Merge(stored, current->by_job, job, instance);

	list_sort(merged, CompareInstances);
	return merged;
}

List *
SupposedOnHost(const List *stored, const char *host)
{
	return Merge(stored, current->by_host, host, 0);
}

Placement *
SupposedPlacement(Placement *stored, int64 id)
{
	const Placement *latest = ByteMapGet(current->latest, &id, sizeof(int64));

	if (!latest)
		return stored;
	return latest == &removed ? NULL : Handed(latest);
}

TimestampTz
SupposedNextEnd(void)
{
	while (!pairingheap_is_empty(current->endings))
	{
		const Ending *first = (Ending *) pairingheap_first(current->endings);

		if (IsLatest(first->placement))
			return first->time;
		pfree(pairingheap_remove_first(current->endings));
	}
	return NEVER;
}

/* Those that end by "time", and at least "count" if there are so many. They stay until they are removed. */
static List *
FirstEndings(TimestampTz time, int count, TimestampTz *horizon)
{
	List *taken = NIL;
	List *placements = NIL;

	while ((*horizon = SupposedNextEnd()) != NEVER && (*horizon <= time || list_length(taken) < count))
	{
		taken = lappend(taken, pairingheap_remove_first(current->endings));
		time = Max(time, *horizon);
	}
	foreach_ptr (Ending, ending, taken)
	{
		pairingheap_add(current->endings, &ending->node);
		placements = lappend(placements, Handed(ending->placement));
	}
	return placements;
}

List *
SupposedEndingFirst(int count, TimestampTz *horizon)
{
	return FirstEndings(DT_NOBEGIN, count, horizon);
}

List *
SupposedDue(TimestampTz time)
{
	List *due = FirstEndings(time, 0, &(TimestampTz){0});

	list_sort(due, CompareInstances);
	return due;
}

void
SupposeReservation(const StoredReservation *stored, bool has_ended)
{
	MemoryContext caller = MemoryContextSwitchTo(current->context);
	List *others = NIL;

	foreach_ptr (StoredReservation, other, current->reservations)
		if (other->reservation.arrival != stored->reservation.arrival)
			others = lappend(others, other);
	list_free(current->reservations);
	current->reservations = has_ended ? others : lappend(others, ReservationCopy(stored));

	/* Any valid position says that it is stored. */
	if (!has_ended)
		ItemPointerSet(&((StoredReservation *) llast(current->reservations))->row, 0, FirstOffsetNumber);
	current->effort += list_length(stored->reservation.rooms);
	MemoryContextSwitchTo(caller);
}

List *
SupposedReservations(void)
{
	List *copies = NIL;

	foreach_ptr (StoredReservation, stored, current->reservations)
		copies = lappend(copies, ReservationCopy(stored));
	return copies;
}

int64
SupposedEffort(void)
{
	return current->effort;
}

Snapshot
SupposedBasis(void)
{
	return current->stored;
}

const List *
SupposedJobNames(void)
{
	return current->job_names;
}
