/*
 * past_use.c
 *	  The stored past use of the queues that have a half-life.
 *
 * Only cycles write it, so claims in one queue share no row. A row is written only when what is held changes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "store/access/locks.h"
#include "store/copy/backlog.h"
#include "store/past_use.h"

/* An average below this rounds to no amount at all. */
#define FORGOTTEN 0.5

enum
{
	USE_QUEUE,
	USE_RESOURCE,
	USE_SAMPLED_AT,
	USE_AVERAGE,
	USE_HELD
};

static Table use_table = {"sched_past_use_rows", "ttzff", {"sched_past_use_rows_pkey"}};

/* What a queue and those below it hold now. */
typedef struct Sample
{
	const Queue *queue;
	ResourceSum *held; /* less the resources whose rows have been seen to */
	TimestampTz last_start;
} Sample;

static PastUse
PastUseFrom(const Row *row)
{
	return (PastUse){.queue = RowText(row, USE_QUEUE),
	                 .resource = RowText(row, USE_RESOURCE),
	                 .sampled_at = RowTime(row, USE_SAMPLED_AT, NEVER),
	                 .average = DatumGetFloat8(row->values[USE_AVERAGE]),
	                 .held = DatumGetFloat8(row->values[USE_HELD])};
}

List *
PastUsesRead(Snapshot snapshot)
{
	List *uses = NIL;
	RowScan scan;

	if (!TableExists(&use_table))
		return NIL;
	for (ScanAll(&scan, &use_table, snapshot); ScanNext(&scan);)
	{
		PastUse *use = palloc(sizeof(PastUse));

		*use = PastUseFrom(&scan.row);
		uses = lappend(uses, use);
	}
	return uses;
}

/* A sample for each queue that has a half-life, and work in it or below it. They are also entered by path. */
static List *
TakeSamples(View *view, ByteMap *by_path)
{
	List *samples = NIL;

	foreach_ptr (QueueTotal, total, QueueTotalsOf(view->fleet))
		for (const Queue *queue = QueueReach(ViewQueues(view), total->path); queue->parent;
		     queue = queue->parent)
		{
			if (!queue->usage_half_life)
				continue;

			Sample *sample = NameMapGet(by_path, queue->path);

			if (!sample)
			{
				sample = NameMapEnter(by_path, queue->path)->value = palloc(sizeof(Sample));
				*sample = (Sample){queue, ResourceSumCreate(), DT_NOBEGIN};
				samples = lappend(samples, sample);
			}
			ResourceSumMerge(sample->held, total->placed);
			sample->last_start = Max(sample->last_start, total->last_start);
		}
	return samples;
}

/* More has been held since the last start at least. When work ended is not known, so it counts until now. */
static void
StoreChange(const PastUse *use, const Sample *sample, double held, TimestampTz now)
{
	TimestampTz changed_at = held > use->held ? Min(Max(sample->last_start, use->sampled_at), now) : now;
	Row row;

	RowClear(&row);
	RowSetText(&row, USE_QUEUE, use->queue);
	RowSetText(&row, USE_RESOURCE, use->resource);
	RowSetTime(&row, USE_SAMPLED_AT, changed_at, NEVER);
	RowSet(&row, USE_AVERAGE, Float8GetDatum(PastUseAt(use, sample->queue->usage_half_life, changed_at)));
	RowSet(&row, USE_HELD, Float8GetDatum(held));
	RowUpsert(&use_table, &row);
}

/* Updates or deletes a stored row, and takes its resource out of the sample. */
static void
UpdateRow(View *view, Row *row, ByteMap *samples)
{
	PastUse use = PastUseFrom(row);
	QueueTree *tree = ViewQueues(view);
	Sample *sample = NameMapGet(samples, use.queue);
	Sample idle = {.queue = tree && tree->has_half_life ? QueueReach(tree, use.queue) : NULL};
	const Interval *half_life = idle.queue ? idle.queue->usage_half_life : NULL;
	Amount held = sample ? ResourceSumGet(sample->held, use.resource) : 0;
	TimestampTz now = view->fleet->now;

	if (sample)
		ResourceSumAddOne(sample->held, use.resource, -held);

	bool is_over = !half_life || (held == 0 && PastUseAt(&use, half_life, now) < FORGOTTEN);

	/* At REPEATABLE READ another cycle may have written the row since, and then that one knew better. */
	if ((!is_over && (double) held == use.held) || RowTryLock(&use_table, &row->tid, NULL) != ROW_AVAILABLE)
		return;
	if (is_over)
		RowDelete(&use_table, &row->tid);
	else
		StoreChange(&use, sample ? sample : &idle, (double) held, now);
}

bool
PastUsesSample(View *view)
{
	if (!TableExists(&use_table))
		return false;

	bool is_kept = ViewQueues(view) && ViewQueues(view)->has_half_life;
	ByteMap *by_path = ByteMapCreate(CurrentMemoryContext);
	List *samples = is_kept ? TakeSamples(view, by_path) : NIL;
	RowScan scan;

	for (ScanAll(&scan, &use_table, FleetSnapshot(view->fleet)); ScanNext(&scan);)
	{
		CHECK_FOR_INTERRUPTS();
		UpdateRow(view, &scan.row, by_path);
	}
	foreach_ptr (Sample, sample, samples)
		foreach_ptr (ResourceItem, item, sample->held->items)
			if (item->amount > 0)
				StoreChange(&(PastUse){.queue = sample->queue->path,
				                       .resource = item->name,
				                       .sampled_at = DT_NOBEGIN},
				            sample, (double) item->amount, view->fleet->now);
	return is_kept;
}
