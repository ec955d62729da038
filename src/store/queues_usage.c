/*
 * queues_usage.c
 *	  What the jobs in queues hold and wait for, summed from their placements.
 */
#include "postgres.h"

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

const Resources *
PlacementsCharge(const List *placements)
{
	const Resources *sum = ResourcesCopy(ResourcesEmpty());

	for (int i = 0; i < list_length(placements); i++)
	{
		const Placement *placement = list_nth(placements, i);
		const Resources *amounts = placement->resources;

		CHECK_FOR_INTERRUPTS();
		if (placement->state == PLACEMENT_LEAVING && i + 1 < list_length(placements))
			amounts = ResourcesMax(amounts, ((const Placement *) list_nth(placements, ++i))->resources);
		ResourcesAccumulate(&sum, amounts);
	}
	return sum;
}

void
QueuedJobsVisit(const char *path, Snapshot snapshot, QueuedJobVisitor visit, void *arg)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg job", ALLOCSET_DEFAULT_SIZES);
	RowScan scan;

	for (JobsScanQueue(&scan, path, snapshot); ScanNext(&scan);)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const Job *job = JobFromRow(&scan.row);
		const List *placements = job->placed > 0 ? PlacementsOfJob(job->name, 0, snapshot) : NIL;

		visit(job, (QuotaUse){PlacementsCharge(placements), placements != NIL}, arg);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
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

		*usage = (QueueUsage){QueueReach(usages->tree, path),
		                      {ResourcesCopy(ResourcesEmpty())},
		                      {ResourcesCopy(ResourcesEmpty())}};
		usages->list = lappend(usages->list, usage);
		MemoryContextSwitchTo(caller);
	}
	return entry->value;
}

static void
Add(QuotaUse *sum, QuotaUse more)
{
	ResourcesAccumulate(&sum->resources, more.resources);
	sum->jobs += more.jobs;
}

/* Pending jobs may name any resources at all. Once a sum is full, it follows only those that it has. */
static void
AddPending(QuotaUse *sum, QuotaUse more)
{
	ResourceItem items[RESOURCES_MAX_COUNT];
	int room = RESOURCES_MAX_COUNT - sum->resources->count;
	int count = 0;

	for (int i = 0; i < more.resources->count; i++)
		if (ResourcesFind(sum->resources, ResourceName(more.resources, i)) >= 0 || room-- > 0)
			items[count++] =
			    (ResourceItem){ResourceName(more.resources, i), ResourceAmount(more.resources, i)};
	Add(sum, (QuotaUse){ResourcesBuild(items, count), more.jobs});
}

static void
AddJob(const Job *job, QuotaUse use, void *arg)
{
	QueueUsage *usage = UsageOf(arg, job->queue);

	Add(&usage->placed, use);
	if (JobPending(job) > 0)
		AddPending(&usage->pending, (QuotaUse){ResourcesTimes(JobResources(job), JobPending(job)), 1});
}

List *
QueueUsageOfJobs(QueueTree *overlay, Snapshot snapshot)
{
	Usages usages = UsagesCreate(overlay);

	QueuedJobsVisit(NULL, snapshot, AddJob, &usages);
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

			Add(&usage->placed, own->placed);
			AddPending(&usage->pending, own->pending);
		}
	}
	list_sort(usages.list, ComparePaths);
	return usages.list;
}
