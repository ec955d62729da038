/*
 * queues_usage.c
 *	  What the jobs in queues hold and wait for, summed from their placements and what they keep.
 */
#include "postgres.h"

#include "engine/kept.h"
#include "miscadmin.h"
#include "store/placements.h"
#include "store/queues.h"
#include "store/queues_usage.h"
#include "utils/memutils.h"

typedef struct Usages
{
	QueueTree *tree;
	MemoryContext context;
	ByteMap *by_path;
	List *list;
} Usages;

void
PlacementsAddUp(ResourceSum *sum, const List *placements)
{
	for (int i = 0; i < list_length(placements);)
		ResourceSumAdd(sum, NextInstanceAmounts(placements, &i));
}

static void
VisitJobs(const char *path, bool only_charged, Snapshot snapshot, QueuedJobVisitor visit, void *arg)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg job", ALLOCSET_DEFAULT_SIZES);
	RowScan scan;

	for (JobsScanQueue(&scan, path, snapshot); ScanNext(&scan);)
	{
		if (only_charged && JobRowPlaced(&scan.row) == 0 && !JobRowKeeps(&scan.row))
			continue;

		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const Job *job = JobFromRow(&scan.row);
		const List *placements = job->placed > 0 ? PlacementsOfJob(job->name, 0, snapshot) : NIL;

		visit(job, placements, arg);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

void
ChargedJobsVisit(const char *path, Snapshot snapshot, QueuedJobVisitor visit, void *arg)
{
	VisitJobs(path, true, snapshot, visit, arg);
}

static Usages
UsagesCreate(QueueTree *overlay)
{
	return (Usages){overlay, CurrentMemoryContext, ByteMapCreate(CurrentMemoryContext)};
}

static QueueUsage *
UsageOf(Usages *usages, const char *path)
{
	ByteMapEntry *entry = NameMapEnter(usages->by_path, path);

	if (!entry->value)
	{
		MemoryContext caller = MemoryContextSwitchTo(usages->context);
		QueueUsage *usage = entry->value = palloc(sizeof(QueueUsage));

		*usage = (QueueUsage){QueueReach(usages->tree, path), ResourceSumCreate(), ResourceSumCreate(),
		                      ResourceSumCreate()};
		usages->list = lappend(usages->list, usage);
		MemoryContextSwitchTo(caller);
	}
	return entry->value;
}

static void
AddJob(const Job *job, const List *placements, void *arg)
{
	QueueUsage *usage = UsageOf(arg, job->queue);

	PlacementsAddUp(usage->placed, placements);
	usage->placed_jobs += placements != NIL;
	if (JobPending(job) == 0)
		return;

	const Resources *kept = KeptAmounts(job->kept);
	const Resources *wanted = ResourcesTimes(JobTotal(job), JobPending(job));

	ResourceSumAdd(usage->kept, kept);
	ResourceSumAdd(usage->pending, job->kept ? ResourcesSubtract(wanted, kept) : wanted);
	usage->pending_jobs++;
}

/* The usage of each queue that has jobs itself, without that of its descendants. */
static List *
QueueUsageOfJobs(QueueTree *overlay, Snapshot snapshot)
{
	Usages usages = UsagesCreate(overlay);

	VisitJobs(NULL, false, snapshot, AddJob, &usages);
	return usages.list;
}

static int
ComparePaths(const ListCell *a, const ListCell *b)
{
	return strcmp(((const QueueUsage *) lfirst(a))->queue->path,
	              ((const QueueUsage *) lfirst(b))->queue->path);
}

List *
QueueUsageOfTree(QueueTree *overlay, Snapshot snapshot)
{
	Usages usages = UsagesCreate(overlay);
	RowScan scan;
	ListCell *cell;

	/* The root may have no row. */
	UsageOf(&usages, ROOT_PATH);
	for (ScanIndex(&scan, &queues_table, 0, snapshot, 0, NULL); ScanNext(&scan);)
		UsageOf(&usages, RowText(&scan.row, 0));
	foreach (cell, QueueUsageOfJobs(overlay, snapshot))
	{
		const QueueUsage *own = lfirst(cell);

		for (const Queue *queue = own->queue; queue; queue = queue->parent)
		{
			QueueUsage *usage = UsageOf(&usages, queue->path);

			ResourceSumMerge(usage->placed, own->placed);
			ResourceSumMerge(usage->kept, own->kept);
			ResourceSumMerge(usage->pending, own->pending);
			usage->placed_jobs += own->placed_jobs;
			usage->pending_jobs += own->pending_jobs;
		}
	}
	list_sort(usages.list, ComparePaths);
	return usages.list;
}
