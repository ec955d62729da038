/*
 * backlog.c
 *	  The pending jobs in brief, arranged so that those which cannot start are passed over in bulk.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/names.h"
#include "lib/pairingheap.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "planner/problem.h"
#include "queue/order.h"
#include "strategy/backlog.h"
#include "utils/float.h"

#define CHUNK_JOBS 64

/* In a chunk's mask, the later cohorts share the last bit. */
#define MASKED_COHORTS 63
#define CohortBit(cohort) BitOf(Min(cohort, MASKED_COHORTS))

typedef struct Chunk
{
	Lane *lane;
	int count;

	/* These hold while it is summed up. */
	bool is_summed_up;
	bool has_due;
	bool has_unparked;
	int32 most_priority;
	TimestampTz oldest;
	double shortest;
	Footprint least_need;
	Footprint least_cost;
	Footprint most_cost;
	uint64 least_hopeless_in; /* of those that lack their minimum */
	uint64 cohorts;           /* of those */

	PendingJob *jobs[CHUNK_JOBS];
} Chunk;

/*
 * A heap of jobs, and of chunks that have not been opened. A chunk has the place of the best job that it
 * could hold, so a job that comes to the top is the next of the whole lane.
 */
typedef struct Ranking
{
	MemoryContext context;
	const Queue *queue;
	TimestampTz now;
	pairingheap *heap;
} Ranking;

typedef struct Ranked
{
	pairingheap_node node;
	OrderedJob key; /* its payload is the PendingJob, or NULL for a chunk */
	Chunk *chunk;
} Ranked;

Footprint
FootprintUnbounded(void)
{
	Footprint footprint;

	for (int i = 0; i < (int) lengthof(footprint.amounts); i++)
		footprint.amounts[i] = get_float8_infinity();
	return footprint;
}

static inline bool
Fits(const Footprint *need, const Footprint *room)
{
	bool fits = true;

	for (int i = 0; i < (int) lengthof(need->amounts); i++)
		fits &= need->amounts[i] <= room->amounts[i];
	return fits;
}

Backlog *
BacklogCreate(const Fleet *fleet)
{
	Backlog *backlog = palloc0(sizeof(Backlog));
	Size size = sizeof(uint64) * BlockOf(fleet->capacity);

	backlog->context = CurrentMemoryContext;
	backlog->by_name = ByteMapCreate(CurrentMemoryContext);
	backlog->lanes_by_key = ByteMapCreate(CurrentMemoryContext);
	backlog->cohorts = ByteMapCreate(CurrentMemoryContext);
	backlog->joiners = ByteMapCreate(CurrentMemoryContext);
	dlist_init(&backlog->rotation);
	backlog->offered = palloc0(size);
	backlog->taken = palloc0(size);
	backlog->reserved = palloc0(size);
	return backlog;
}

static bool
Precedes(const Lane *lane, const PendingJob *a, const PendingJob *b)
{
	if (a->priority != b->priority && (!lane->by_age || a->submitted_at == b->submitted_at))
		return a->priority > b->priority;
	return a->submitted_at != b->submitted_at ? a->submitted_at < b->submitted_at : a->arrival < b->arrival;
}

static Chunk *
AddChunk(Lane *lane, int at)
{
	Chunk *chunk = palloc0(sizeof(Chunk));

	chunk->lane = lane;
	lane->chunks = list_insert_nth(lane->chunks, at, chunk);
	return chunk;
}

/* The last chunk whose first job precedes this one, or else the first. */
static int
ChunkFor(const Lane *lane, const PendingJob *job)
{
	int low = 0;
	int high = list_length(lane->chunks) - 1;

	while (low < high)
	{
		int middle = (low + high + 1) / 2;

		if (Precedes(lane, ((Chunk *) list_nth(lane->chunks, middle))->jobs[0], job))
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/* Inserts the job at its place in the lane's order, and splits its chunk if that is full. */
static void
LaneInsert(Lane *lane, PendingJob *job)
{
	int at = ChunkFor(lane, job);
	Chunk *chunk = lane->chunks ? list_nth(lane->chunks, at) : AddChunk(lane, 0);

	if (chunk->count == CHUNK_JOBS)
	{
		/* Most jobs come last, and then the full chunk stays full. */
		Chunk *next = AddChunk(lane, at + 1);
		int kept = Precedes(lane, chunk->jobs[CHUNK_JOBS - 1], job) ? CHUNK_JOBS : CHUNK_JOBS / 2;

		for (int i = kept; i < CHUNK_JOBS; i++)
			(next->jobs[next->count++] = chunk->jobs[i])->chunk = next;
		chunk->count = kept;
		chunk->is_summed_up = false;
		if (Precedes(lane, chunk->jobs[kept - 1], job))
			chunk = next;
	}

	int i = chunk->count++;

	for (; i > 0 && Precedes(lane, job, chunk->jobs[i - 1]); i--)
		chunk->jobs[i] = chunk->jobs[i - 1];
	chunk->jobs[i] = job;
	chunk->is_summed_up = false;
	job->chunk = chunk;
}

static void
LaneRemove(PendingJob *job)
{
	Chunk *chunk = job->chunk;
	int i = 0;

	while (chunk->jobs[i] != job)
		i++;
	memmove((void *) &chunk->jobs[i], (void *) &chunk->jobs[i + 1],
	        sizeof(PendingJob *) * (--chunk->count - i));
	chunk->is_summed_up = false;
	if (chunk->count > 0)
		return;
	chunk->lane->chunks = list_delete_ptr(chunk->lane->chunks, chunk);
	pfree(chunk);
}

void
LaneSetOrder(Backlog *backlog, Lane *lane, bool by_age)
{
	List *chunks = lane->chunks;

	if (lane->by_age == by_age)
		return;

	MemoryContext caller = MemoryContextSwitchTo(backlog->context);

	lane->by_age = by_age;
	lane->chunks = NIL;
	foreach_ptr (Chunk, chunk, chunks)
		for (int i = 0; i < chunk->count; i++)
			LaneInsert(lane, chunk->jobs[i]);
	list_free_deep(chunks);
	MemoryContextSwitchTo(caller);
}

static Lane *
LaneOf(Backlog *backlog, const Job *job)
{
	StringInfoData key;

	/* Without queues there are no quotas, and so no need to tell owners apart. */
	initStringInfo(&key);
	KeyAddText(&key, job->queue);
	KeyAddText(&key, job->queue ? job->owner : NULL);
	KeyAddNames(&key, job->queue ? job->owner_groups : NIL);

	ByteMapEntry *entry = ByteMapEnter(backlog->lanes_by_key, key.data, key.len);

	pfree(key.data);
	if (!entry->value)
	{
		Lane *lane = entry->value = palloc0(sizeof(Lane));

		lane->queue = job->queue ? pstrdup(job->queue) : NULL;
		lane->owner = pstrdup(job->owner);
		lane->pending = ResourceSumCreate();
		foreach_ptr (char, group, job->owner_groups)
			lane->owner_groups = lappend(lane->owner_groups, pstrdup(group));
		backlog->lanes = lappend(backlog->lanes, lane);
	}
	return entry->value;
}

/* The resource's place in a footprint, or -1. A job that was measured before it had one needs none of it. */
static int
DimensionOf(Backlog *backlog, const char *resource)
{
	for (int i = 0; i < backlog->resource_count; i++)
		if (strcmp(backlog->resources[i], resource) == 0)
			return i;
	if (backlog->resource_count == BACKLOG_RESOURCES)
		return -1;
	backlog->resources[backlog->resource_count] = MemoryContextStrdup(backlog->context, resource);
	return backlog->resource_count++;
}

/* A lower bound on the interval's length, whatever months and changes of the clock it spans. */
static double
LeastSeconds(const Interval *interval)
{
	double days = interval->month * (interval->month > 0 ? 28.0 : 31.0) + interval->day;

	return (double) interval->time / USECS_PER_SEC + days * SECS_PER_DAY -
	       (days != 0 ? 2 * SECS_PER_HOUR : 0);
}

static void
Measure(Backlog *backlog, PendingJob *entry, const Job *job)
{
	const Resources *need = RequestLeastNeed(&job->request);
	Charge step = ChargeLessKept(job->kept, need, Max(JobShortfall(job), 1), job->placed == 0);

	for (int i = 0; i < need->count; i++)
	{
		int dimension = ResourceAmount(need, i) > 0 ? DimensionOf(backlog, ResourceName(need, i)) : -1;

		if (dimension < 0)
			continue;
		entry->need.amounts[dimension] = (double) ResourceAmount(need, i);
		entry->cost.amounts[dimension] = (double) ChargeAmount(&step, ResourceName(need, i));
	}
	entry->need.amounts[FOOTPRINT_EXTRA] =
	    JobDuration(job) ? LeastSeconds(JobDuration(job)) : get_float8_infinity();
	entry->cost.amounts[FOOTPRINT_EXTRA] = step.jobs;
}

static int
CohortOf(Backlog *backlog, const Job *job)
{
	Request filters = job->request;
	StringInfoData key;

	filters.resources = ResourcesEmpty();
	initStringInfo(&key);
	RequestAddToKey(&key, &filters);
	for (int i = 0; i < JobTotal(job)->count; i++)
		KeyAddText(&key, ResourceAmount(JobTotal(job), i) > 0 ? ResourceName(JobTotal(job), i) : NULL);
	for (int i = 0; builtin_attributes[i]; i++)
		KeyAddText(&key, RequestAttribute(&filters, builtin_attributes[i]));
	KeyAddText(&key, job->gang ? "gang" : NULL);

	uint64 hash = hash_bytes_extended((const unsigned char *) key.data, key.len, 0);
	ByteMapEntry *entry = ByteMapEnter(backlog->cohorts, &hash, sizeof(hash));

	pfree(key.data);
	if (!entry->value)
	{
		entry->value = MemoryContextAlloc(backlog->context, sizeof(int));
		*(int *) entry->value = backlog->cohort_count++;
	}
	return *(int *) entry->value;
}

static bool
IsUnexplained(const char *reason)
{
	return !reason || strncmp(reason, NEXT_CYCLE_REASON, strlen(NEXT_CYCLE_REASON)) == 0 ||
	       strstr(reason, YIELD_REASON_END);
}

static void
CountIn(Backlog *backlog, const PendingJob *entry, int sign)
{
	for (int i = 0; entry->each && entry->chunk->lane->queue && i < entry->each->count; i++)
		ResourceSumAddOne(entry->chunk->lane->pending, ResourceName(entry->each, i),
		                  ResourceAmount(entry->each, i) * sign * entry->instances);
	backlog->count += sign;
	backlog->instances += (int64) sign * entry->instances;
	backlog->with_duration += isinf(entry->need.amounts[FOOTPRINT_EXTRA]) ? 0 : sign;
}

/* A job's entry in the list of those that name one group. */
typedef struct Joiner
{
	dlist_node node;
	const char *job;
} Joiner;

static void
ListAsJoiner(Backlog *backlog, PendingJob *entry, const char *group)
{
	ByteMapEntry *joiners = NameMapEnter(backlog->joiners, group);
	Joiner *joiner = palloc(sizeof(Joiner));

	if (!joiners->value)
		joiners->value = palloc0(sizeof(dlist_head));
	joiner->job = entry->name;
	dlist_push_tail(joiners->value, &joiner->node);
	entry->groups = lappend(entry->groups, joiner);
}

const char *
BacklogJoiner(Backlog *backlog, const char *group)
{
	dlist_head *joiners = NameMapGet(backlog->joiners, group);

	return joiners && !dlist_is_empty(joiners) ? dlist_head_element(Joiner, node, joiners)->job : NULL;
}

void
BacklogPut(Backlog *backlog, const Job *job, bool parks)
{
	PendingJob *entry = BacklogFind(backlog, job->name);

	/* A new reason alone changes nothing that has been learnt. */
	if (entry && entry->kind == job->kind && entry->arrival == job->arrival &&
	    entry->instances == JobPending(job) && entry->submitted_at == job->submitted_at &&
	    entry->priority == job->priority)
	{
		entry->row = job->row;
		entry->is_unexplained = IsUnexplained(job->reason);
		BacklogTouch(entry);
		return;
	}
	BacklogRemove(backlog, job->name);
	entry = MemoryContextAlloc(backlog->context, sizeof(PendingJob));
	*entry = (PendingJob){.row = job->row,
	                      .priority = job->priority,
	                      .submitted_at = job->submitted_at,
	                      .duration = IntervalSeconds(JobDuration(job)),
	                      .arrival = job->arrival,
	                      .kind = job->kind,
	                      .cohort = CohortOf(backlog, job),
	                      .instances = JobPending(job),
	                      .is_held_back = JobIsHeldBack(job),
	                      .has_started = job->placed > 0,
	                      .lacks_minimum = JobShortfall(job) > 0,
	                      .is_unexplained = IsUnexplained(job->reason),
	                      .is_parked = parks};
	Measure(backlog, entry, job);

	MemoryContext caller = MemoryContextSwitchTo(backlog->context);
	ByteMapEntry *named = NameMapEnter(backlog->by_name, job->name);

	entry->name = named->key.data;
	entry->each = !job->gated ? ResourcesCopy(JobTotal(job)) : NULL;
	LaneInsert(LaneOf(backlog, job), entry);
	named->value = entry;
	dlist_push_tail(&backlog->rotation, &entry->in_rotation);
	CountIn(backlog, entry, 1);
	foreach_ptr (char, group, job->request.group_names)
		ListAsJoiner(backlog, entry, group);
	MemoryContextSwitchTo(caller);
}

PendingJob *
BacklogFind(Backlog *backlog, const char *name)
{
	return NameMapGet(backlog->by_name, name);
}

void
BacklogRemove(Backlog *backlog, const char *name)
{
	PendingJob *entry = BacklogFind(backlog, name);

	if (!entry)
		return;
	CountIn(backlog, entry, -1);
	LaneRemove(entry);
	dlist_delete(&entry->in_rotation);
	foreach_ptr (Joiner, joiner, entry->groups)
		dlist_delete(&joiner->node);
	list_free_deep(entry->groups);
	if (entry->each)
		pfree(entry->each);
	backlog->removed++;
	NameMapEnter(backlog->by_name, name)->value = NULL;
	pfree(entry);
}

Lane *
LaneOfJob(const PendingJob *job)
{
	return job->chunk->lane;
}

void
BacklogTouch(PendingJob *job)
{
	job->chunk->is_summed_up = false;
}

void
BacklogReview(Backlog *backlog, int count)
{
	for (int i = 0; i < Min(count, backlog->count); i++)
	{
		PendingJob *job = dlist_container(PendingJob, in_rotation, dlist_pop_head_node(&backlog->rotation));

		dlist_push_tail(&backlog->rotation, &job->in_rotation);
		job->is_in_review = true;
		BacklogTouch(job);
	}
}

static void
SumUp(Chunk *chunk)
{
	chunk->has_due = chunk->has_unparked = false;
	chunk->most_priority = PG_INT32_MIN;
	chunk->oldest = NEVER;
	chunk->shortest = get_float8_infinity();
	chunk->least_need = chunk->least_cost = FootprintUnbounded();
	chunk->most_cost = (Footprint){0};
	chunk->least_hopeless_in = PG_UINT64_MAX;
	chunk->cohorts = 0;
	for (int i = 0; i < chunk->count; i++)
	{
		const PendingJob *job = chunk->jobs[i];

		if (job->is_held_back)
			continue;
		chunk->has_due |= job->is_unexplained || job->is_in_review;
		chunk->most_priority = Max(chunk->most_priority, job->priority);
		chunk->oldest = Min(chunk->oldest, job->submitted_at);
		chunk->shortest = Min(chunk->shortest, job->duration);
		chunk->has_unparked |= !job->is_parked;
		if (job->lacks_minimum)
		{
			chunk->cohorts |= CohortBit(job->cohort);
			chunk->least_hopeless_in = Min(chunk->least_hopeless_in, job->hopeless_in);
		}
		for (int j = 0; j < (int) lengthof(job->need.amounts); j++)
		{
			chunk->least_need.amounts[j] = Min(chunk->least_need.amounts[j], job->need.amounts[j]);
			chunk->least_cost.amounts[j] = Min(chunk->least_cost.amounts[j], job->cost.amounts[j]);
			chunk->most_cost.amounts[j] = Max(chunk->most_cost.amounts[j], job->cost.amounts[j]);
		}
	}
	chunk->is_summed_up = true;
}

static bool
Affords(const LaneCursor *cursor, const Footprint *cost, double seconds)
{
	return Fits(cost, &cursor->headroom) &&
	       (seconds <= cursor->reserved_after || Fits(cost, &cursor->unreserved));
}

void
SieveOutvote(Sieve *sieve, int cohort)
{
	sieve->outvoted_cohorts = bms_add_member(sieve->outvoted_cohorts, cohort);
	sieve->outvoted_mask |= cohort < MASKED_COHORTS ? CohortBit(cohort) : 0;
}

/* As a line goes on this takes ever fewer jobs, so that it does not matter how far ahead the line looks. */
static bool
IsElectable(const Sieve *sieve, const LaneCursor *cursor, const PendingJob *job)
{
	if (!job->lacks_minimum || job->hopeless_in >= sieve->least_epoch ||
	    job->submitted_at > sieve->submitted_by)
		return false;
	if (cursor->is_outvoted && !Affords(cursor, &job->cost, job->need.amounts[FOOTPRINT_EXTRA]))
		return false;
	return !Fits(&job->cost, &cursor->headroom) ||
	       (!sieve->all_are_outvoted && !bms_is_member(job->cohort, sieve->outvoted_cohorts));
}

static bool
MayHaveElectable(const Sieve *sieve, const LaneCursor *cursor, const Chunk *chunk)
{
	if (chunk->least_hopeless_in >= sieve->least_epoch || chunk->oldest > sieve->submitted_by)
		return false;
	if (cursor->is_outvoted &&
	    !Affords(cursor, &chunk->least_cost, chunk->least_need.amounts[FOOTPRINT_EXTRA]))
		return false;
	return (!cursor->is_outvoted && !Fits(&chunk->most_cost, &cursor->headroom)) ||
	       (!sieve->all_are_outvoted && (chunk->cohorts & ~sieve->outvoted_mask) != 0);
}

/* The one test of a job, or of the least that a chunk's jobs need. */
static bool
Passes(const Sieve *sieve, LaneCursor *cursor, bool is_due, bool is_parked, const Footprint *need,
       const Footprint *cost)
{
	bool is_offered = !is_parked || sieve->takes_parked || cursor->lane->is_throttled;

	if (sieve->only_due)
		return is_due;
	if (!Fits(need, &sieve->ceiling))
		return false;
	for (int i = 0; !is_offered && i < sieve->offer_count; i++)
		is_offered = Fits(need, &sieve->offers[i]);
	if (!is_offered || Affords(cursor, cost, need->amounts[FOOTPRINT_EXTRA]))
		return is_offered;
	cursor->met_quota = true;
	return false;
}

bool
SieveTakes(const Sieve *sieve, LaneCursor *cursor, const PendingJob *job)
{
	bool is_electable = (sieve->only_electable || sieve->takes_electable) && IsElectable(sieve, cursor, job);

	return !job->is_held_back &&
	       (is_electable ||
	        (!sieve->only_electable && Passes(sieve, cursor, job->is_unexplained || job->is_in_review,
	                                          job->is_parked, &job->need, &job->cost))) &&
	       !(sieve->passes_over && sieve->passes_over(sieve->arg, job));
}

static bool
SieveOpens(const Sieve *sieve, LaneCursor *cursor, Chunk *chunk)
{
	if (!chunk->is_summed_up)
		SumUp(chunk);
	if ((sieve->only_electable || sieve->takes_electable) && MayHaveElectable(sieve, cursor, chunk))
		return true;
	return !sieve->only_electable && Passes(sieve, cursor, chunk->has_due, !chunk->has_unparked,
	                                        &chunk->least_need, &chunk->least_cost);
}

static int
CompareRanked(const pairingheap_node *a, const pairingheap_node *b, void *ranking)
{
	return OrderedJobsCompare(&pairingheap_const_container(Ranked, node, a)->key,
	                          &pairingheap_const_container(Ranked, node, b)->key, ((Ranking *) ranking)->now);
}

static void
Rank(Ranking *ranking, Chunk *chunk, OrderedJob key)
{
	Ranked *ranked = MemoryContextAlloc(ranking->context, sizeof(Ranked));

	*ranked = (Ranked){.key = key, .chunk = chunk};
	ranked->key.queue = ranking->queue;
	pairingheap_add(ranking->heap, &ranked->node);
}

LaneCursor
LaneBegin(Lane *lane)
{
	return (LaneCursor){.lane = lane, .headroom = FootprintUnbounded(), .unreserved = FootprintUnbounded()};
}

void
LaneRank(LaneCursor *cursor, const Queue *queue, TimestampTz now)
{
	Ranking *ranking = cursor->ranking = palloc(sizeof(Ranking));

	*ranking = (Ranking){CurrentMemoryContext, queue, now, pairingheap_allocate(CompareRanked, ranking)};
	foreach_ptr (Chunk, chunk, cursor->lane->chunks)
	{
		if (!chunk->is_summed_up)
			SumUp(chunk);
		Rank(ranking, chunk,
		     (OrderedJob){.priority = chunk->most_priority,
		                  .submitted_at = chunk->oldest,
		                  .duration = chunk->shortest,
		                  .arrival = PG_INT64_MIN});
	}
}

static PendingJob *
NextRanked(LaneCursor *cursor, const Sieve *sieve)
{
	while (!pairingheap_is_empty(cursor->ranking->heap))
	{
		const Ranked *first =
		    pairingheap_container(Ranked, node, pairingheap_remove_first(cursor->ranking->heap));

		if (first->key.payload)
			return first->key.payload;
		if (!SieveOpens(sieve, cursor, first->chunk))
			continue;
		for (int i = 0; i < first->chunk->count; i++)
		{
			PendingJob *job = first->chunk->jobs[i];

			if (SieveTakes(sieve, cursor, job))
				Rank(cursor->ranking, NULL,
				     (OrderedJob){.priority = job->priority,
				                  .submitted_at = job->submitted_at,
				                  .duration = job->duration,
				                  .arrival = job->arrival,
				                  .payload = job});
		}
	}
	return NULL;
}

PendingJob *
LaneNext(LaneCursor *cursor, const Sieve *sieve)
{
	if (cursor->ranking)
		return NextRanked(cursor, sieve);
	for (; cursor->chunk < list_length(cursor->lane->chunks); cursor->chunk++, cursor->index = 0)
	{
		Chunk *chunk = list_nth(cursor->lane->chunks, cursor->chunk);

		if (cursor->index == 0 && !SieveOpens(sieve, cursor, chunk))
			continue;
		while (cursor->index < chunk->count)
			if (SieveTakes(sieve, cursor, chunk->jobs[cursor->index++]))
				return chunk->jobs[cursor->index - 1];
	}
	return NULL;
}
