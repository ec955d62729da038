/*
 * explain.c
 *	  The action that says why jobs wait.
 *
 * It explains the jobs that have no reason yet, and a few others in turn, which keeps their reasons fresh.
 */
#include "postgres.h"

#include "cycle/actions.h"
#include "cycle/line.h"
#include "store/jobs.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define REVIEWED_JOBS 128

/* Bounds the memory of a batch. */
#define BATCH_JOBS 5000

/* In the background it stops after so long, since a job that could start would wait for it. */
#define BACKGROUND_USECS 10000

typedef struct Review
{
	Cycle *cycle;
	ByteMap *seen; /* by arrival */
	List *fresh;   /* the arrivals that the last batch has seen */
	bool has_begun;
	bool has_more;
} Review;

static bool
PassesOver(void *arg, const PendingJob *job)
{
	const Review *review = arg;

	return ByteMapGet(review->seen, &job->arrival, sizeof(int64)) ||
	       (review->cycle->set_aside_names && CycleSetsAside(review->cycle, job->name));
}

static bool
BatchIsFull(const Batch *batch, const Line *line, TimestampTz ends_at)
{
	return list_length(line->read) >= BATCH_JOBS ||
	       (CycleIsBackground(batch->cycle) && GetCurrentTimestamp() > ends_at);
}

static void
StoreReason(Batch *batch, Waiting *waiting)
{
	PendingJob *entry = waiting->entry;
	bool fits = waiting->is_explained && !waiting->reason;

	entry->is_in_review = false;
	entry->is_parked &= !fits;
	BacklogTouch(entry);
	if (waiting->reason || fits)
		BatchExplain(batch, waiting->job, fits ? NEXT_CYCLE_REASON : waiting->reason, waiting->blocked_by);
}

/* All reasons are found before any is stored, since storing one locks its job. */
static void
MakeBatch(Batch *batch, void *arg)
{
	Review *review = arg;
	Line *line = LineCreate(batch->view);
	Waiting *waiting;

	/* Adding to a review that was cut short could keep it from ever reaching the end of the line. */
	if (!review->has_begun && !line->backlog->is_in_review)
		BacklogReview(line->backlog, REVIEWED_JOBS);
	review->has_begun = true;
	review->has_more = false;
	line->ignores_quotas = line->sieve.only_due = true;
	line->sieve.passes_over = PassesOver;
	line->sieve.arg = review;

	TimestampTz began_at = GetCurrentTimestamp();

	LineStart(line, NULL);

	/* Thousands of queues take long to line up, and a batch much shorter than that would do little else. */
	TimestampTz lined_up_at = GetCurrentTimestamp();
	TimestampTz ends_at = lined_up_at + Max(BACKGROUND_USECS, lined_up_at - began_at);

	while (!review->has_more && (waiting = LineNext(line)))
	{
		StepExplain(line, waiting);
		LineDrop(line, waiting);
		review->has_more = BatchIsFull(batch, line, ends_at) && !LineIsEmpty(line);
	}
	line->backlog->is_in_review = review->has_more;
	foreach_ptr (Waiting, read, line->read)
		if (!PassesOver(review, read->entry))
			StoreReason(batch, read);

	MemoryContext caller = MemoryContextSwitchTo(review->cycle->context);

	list_free_deep(review->fresh);
	review->fresh = NIL;
	foreach_ptr (Waiting, read, review->has_more ? line->read : NIL)
		review->fresh =
		    lappend(review->fresh, memcpy(palloc(sizeof(int64)), &read->entry->arrival, sizeof(int64)));
	MemoryContextSwitchTo(caller);
}

/* A job that could not be written gets the error as its reason. */
static void
ExplainSetAside(Batch *batch, void *arg)
{
	foreach_ptr (char, name, batch->cycle->set_aside_names)
	{
		const char *error = NameMapGet(batch->cycle->set_aside, name);
		Job *job = error[0] ? JobRead(name, FleetSnapshot(batch->view->fleet)) : NULL;

		if (job && JobPending(job) > 0)
			BatchExplain(batch, job, error, NULL);
	}
}

void
Explain(Cycle *cycle)
{
	Review review = {.cycle = cycle,
	                 .seen = ByteMapCreate(cycle->context),
	                 .has_more = !cycle->options.places_only && cycle->result.pending > 0};

	while (review.has_more && !cycle->result.owes_reasons)
	{
		BatchRun(cycle, MakeBatch, &review);
		foreach_ptr (int64, arrival, review.fresh)
			ByteMapEnter(review.seen, arrival, sizeof(int64))->value = &review;
		cycle->result.owes_reasons = review.has_more && CycleIsBackground(cycle);
	}
	if (cycle->set_aside_names)
		BatchRun(cycle, ExplainSetAside, NULL);
}
