/*
 * backlog.c
 *	  What the copy keeps of the jobs: those that wait, and what each queue holds.
 *
 * No row holds a queue's total, so claims in one queue do not wait for each other.
 */
#include "postgres.h"

#include "store/copy/backlog.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "store/queues_usage.h"
#include "utils/memutils.h"

static void *
LoadBacklog(Fleet *fleet, Snapshot snapshot)
{
	Backlog *backlog = BacklogCreate(fleet);
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	RowScan scan;

	for (JobsScanPending(&scan, snapshot); ScanNext(&scan);)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		BacklogPut(backlog, JobFromRow(&scan.row), true);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);

	/* Nothing is known of them yet, which is the same as every host having come free. */
	memcpy(fleet->freed, fleet->present, sizeof(uint64) * FleetBlocks(fleet));

	/* The reference that tests compare with takes no shortcut. */
	if (fleet->plain)
		BacklogReview(backlog, backlog->count);
	return backlog;
}

static bool
UpdateBacklog(void *value, const char *name, Snapshot snapshot)
{
	Backlog *backlog = value;
	const Job *job = JobRead(name, snapshot);

	if (job && JobPending(job) > 0)
		BacklogPut(backlog, job, false);
	else
		BacklogRemove(backlog, name);
	return backlog->removed <= GARBAGE_NAMES + 4 * (int64) backlog->count;
}

Backlog *
BacklogOf(Fleet *fleet)
{
	static const Section section = {
	    .name = JOBS_SECTION, .load = LoadBacklog, .follows = CHANGE_PENDING, .update = UpdateBacklog};

	return SectionGet(fleet, &section);
}

/* What one job adds to its queue's total. */
typedef struct Holding
{
	QueueTotal *total;
	ResourceSum *of_owner;
	Resources *resources;
} Holding;

typedef struct QueueTotals
{
	MemoryContext context;
	ByteMap *holdings; /* by job */
	ByteMap *by_path;
	List *list;
	int64 count;
	int64 removed;
} QueueTotals;

static void
Count(const Holding *holding, int sign)
{
	holding->total->jobs += sign;
	if (holding->total->jobs == 0)
		holding->total->last_start = DT_NOBEGIN;
	for (int i = 0; i < holding->resources->count; i++)
	{
		const char *name = ResourceName(holding->resources, i);
		Amount amount = sign * ResourceAmount(holding->resources, i);

		ResourceSumAddOne(holding->total->placed, name, amount);
		ResourceSumAddOne(holding->of_owner, name, amount);
	}
}

/* Records what a job's placements hold, and adds it to the total of its queue. */
static void
AddHolding(const Job *job, const List *placements, void *arg)
{
	QueueTotals *totals = arg;
	ResourceSum *sum = ResourceSumCreate();

	if (placements == NIL)
		return;
	PlacementsAddUp(sum, placements);

	const Resources *held = ResourceSumShow(sum, NULL, NULL);
	MemoryContext caller = MemoryContextSwitchTo(totals->context);
	ByteMapEntry *queue = NameMapEnter(totals->by_path, job->queue);
	Holding *holding = palloc(sizeof(Holding));

	if (!queue->value)
	{
		QueueTotal *first = queue->value = palloc(sizeof(QueueTotal));

		*first = (QueueTotal){.path = queue->key.data,
		                      .placed = ResourceSumCreate(),
		                      .by_owner = ByteMapCreate(totals->context),
		                      .last_start = DT_NOBEGIN};
		totals->list = lappend(totals->list, first);
	}

	QueueTotal *total = queue->value;
	ByteMapEntry *owner = NameMapEnter(total->by_owner, job->owner);

	if (!owner->value)
		owner->value = ResourceSumCreate();
	foreach_ptr (Placement, placement, placements)
		total->last_start = Max(total->last_start, placement->since);
	*holding = (Holding){.total = total, .of_owner = owner->value, .resources = ResourcesCopy(held)};
	NameMapEnter(totals->holdings, job->name)->value = holding;
	totals->count++;
	Count(holding, 1);
	MemoryContextSwitchTo(caller);
}

static void *
LoadTotals(Fleet *fleet, Snapshot snapshot)
{
	QueueTotals *totals = palloc0(sizeof(QueueTotals));

	totals->context = CurrentMemoryContext;
	totals->holdings = ByteMapCreate(CurrentMemoryContext);
	totals->by_path = ByteMapCreate(CurrentMemoryContext);
	ChargedJobsVisit(NULL, snapshot, AddHolding, totals);
	return totals;
}

static bool
UpdateTotals(void *value, const char *name, Snapshot snapshot)
{
	QueueTotals *totals = value;
	Holding *holding = NameMapGet(totals->holdings, name);
	const Job *job = JobRead(name, snapshot);

	if (holding)
	{
		Count(holding, -1);
		NameMapEnter(totals->holdings, name)->value = NULL;
		pfree(holding->resources);
		pfree(holding);
		totals->count--;
		totals->removed++;
	}
	if (job && job->queue && job->placed > 0)
		AddHolding(job, PlacementsOfJob(name, 0, snapshot), totals);
	return totals->removed <= GARBAGE_NAMES + 4 * totals->count;
}

static QueueTotals *
TotalsOf(Fleet *fleet)
{
	static const Section section = {
	    .name = JOBS_SECTION, .load = LoadTotals, .follows = CHANGE_CHARGED, .update = UpdateTotals};

	return SectionGet(fleet, &section);
}

const List *
QueueTotalsOf(Fleet *fleet)
{
	return TotalsOf(fleet)->list;
}

const ResourceSum *
OwnerTotalOf(Fleet *fleet, const char *queue, const char *owner)
{
	const QueueTotal *total = NameMapGet(TotalsOf(fleet)->by_path, queue);

	return total ? NameMapGet(total->by_owner, owner) : NULL;
}
