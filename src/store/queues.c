/*
 * queues.c
 *	  The tables of queues and placement rules.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "queue/validate.h"
#include "store/jobs.h"
#include "store/access/locks.h"
#include "store/queues.h"
#include "store/queues_accounts.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"

#define CONFIGURATION_LOCK "the configuration"

enum
{
	QUEUES_PATH,
	QUEUES_GUARANTEED,
	QUEUES_MAX,
	QUEUES_MAX_JOBS,
	QUEUES_SUBMIT_ACL,
	QUEUES_ADMIN_ACL,
	QUEUES_PROPERTIES,
	QUEUES_LIMITS,
	QUEUES_TEMPLATE,
	QUEUES_LEAF,
	QUEUES_DYNAMIC,
	QUEUES_DRAINING
};

enum
{
	RULES_POSITION,
	RULES_RULE,
	RULES_VALUE,
	RULES_CREATE_QUEUE,
	RULES_FILTER,
	RULES_PARENT
};

/* A dynamic queue that is about to be stored. */
typedef struct DynamicRow
{
	Row row;
	bool replaces;
} DynamicRow;

Table queues_table = {"sched_queues", "tRRittjjjbbb", {"sched_queues_pkey"}};
Table queue_rules_table = {"sched_queue_rules", "ittbjj", {"sched_queue_rules_pkey"}};

static bool
RowFlag(const Row *row, int column)
{
	return !row->nulls[column] && DatumGetBool(row->values[column]);
}

QueueRow
QueueRowFrom(const Row *row)
{
	return (QueueRow){.path = row->nulls[QUEUES_PATH] ? "" : RowText(row, QUEUES_PATH),
	                  .guaranteed = RowVarlena(row, QUEUES_GUARANTEED),
	                  .max = RowVarlena(row, QUEUES_MAX),
	                  .max_jobs =
	                      row->nulls[QUEUES_MAX_JOBS] ? 0 : DatumGetInt32(row->values[QUEUES_MAX_JOBS]),
	                  .submit_acl = RowText(row, QUEUES_SUBMIT_ACL),
	                  .admin_acl = RowText(row, QUEUES_ADMIN_ACL),
	                  .properties = RowVarlena(row, QUEUES_PROPERTIES),
	                  .limits = RowVarlena(row, QUEUES_LIMITS),
	                  .template = RowVarlena(row, QUEUES_TEMPLATE),
	                  .shape = row->nulls[QUEUES_LEAF]     ? QUEUE_BY_CHILDREN
	                           : RowFlag(row, QUEUES_LEAF) ? QUEUE_LEAF
	                                                       : QUEUE_PARENT,
	                  .dynamic = RowFlag(row, QUEUES_DYNAMIC),
	                  .draining = RowFlag(row, QUEUES_DRAINING)};
}

static bool
ListsSameResources(const Resources *a, const Resources *b)
{
	int count = a ? a->count : 0;

	if (count != (b ? b->count : 0))
		return false;
	for (int i = 0; i < count; i++)
		if (strcmp(ResourceName(a, i), ResourceName(b, i)) != 0)
			return false;
	return true;
}

static bool
IsSameJson(const Jsonb *a, const Jsonb *b)
{
	return a && b ? datum_image_eq(PointerGetDatum(a), PointerGetDatum(b), false, -1) : a == b;
}

bool
QueueRowsAccountAlike(const QueueRow *a, const QueueRow *b)
{
	return strcmp(a->path, b->path) == 0 && ListsSameResources(a->max, b->max) &&
	       (a->max_jobs > 0) == (b->max_jobs > 0) && IsSameJson(a->limits, b->limits) &&
	       IsSameJson(a->template, b->template) && a->shape == b->shape && a->dynamic == b->dynamic;
}

QueueRuleRow
QueueRuleRowFrom(const Row *row)
{
	return (QueueRuleRow){DatumGetInt32(row->values[RULES_POSITION]),
	                      RowText(row, RULES_RULE),
	                      RowText(row, RULES_VALUE),
	                      RowFlag(row, RULES_CREATE_QUEUE),
	                      RowVarlena(row, RULES_FILTER),
	                      RowVarlena(row, RULES_PARENT)};
}

QueueTree *
QueuesRead(Snapshot snapshot)
{
	List *queues = NIL;
	List *rules = NIL;
	RowScan scan;

	for (ScanAll(&scan, &queues_table, snapshot); ScanNext(&scan);)
		if (!RowFlag(&scan.row, QUEUES_DYNAMIC))
		{
			QueueRow row = QueueRowFrom(&scan.row);

			queues = lappend(queues, QueueFromRow(&row));
		}
	if (queues != NIL)
		for (ScanIndex(&scan, &queue_rules_table, 0, snapshot, 0, NULL); ScanNext(&scan);)
		{
			QueueRuleRow row = QueueRuleRowFrom(&scan.row);

			rules = lappend(rules, QueueRuleFromRow(&row));
		}
	return QueueTreeBuild(queues, rules);
}

static const QueueRow *
Fetch(const char *path, void *snapshot)
{
	RowScan scan;

	ScanName(&scan, &queues_table, 0, QUEUES_PATH, snapshot, path);
	if (!ScanNext(&scan))
		return NULL;

	QueueRow *row = palloc(sizeof(QueueRow));

	*row = QueueRowFrom(&scan.row);
	ScanEnd(&scan);
	return row;
}

QueueTree *
QueuesOverlay(const QueueTree *tree, Snapshot snapshot)
{
	return QueueTreeOverlay(tree, Fetch, snapshot);
}

static void *
LoadSection(Fleet *fleet, Snapshot snapshot)
{
	return QueuesRead(snapshot);
}

static const Section queues_section = {"queues", LoadSection};

QueueTree *
QueuesOf(Fleet *fleet)
{
	const QueueTree *tree = SectionGet(fleet, &queues_section);

	return tree->root ? QueuesOverlay(tree, GetActiveSnapshot()) : NULL;
}

void
QueuesLockToUse(void)
{
	NameLock(&queues_table, CONFIGURATION_LOCK, ShareLock, true);
	AccountsCheckSnapshot();
}

bool
QueuesLockToChange(bool wait)
{
	if (!NameLock(&queues_table, CONFIGURATION_LOCK, ExclusiveLock, wait))
		return false;
	AccountsCheckSnapshot();
	return true;
}

static void
FillRow(Row *row, const Queue *queue)
{
	QueueRow values = QueueToRow(queue);

	RowSetText(row, QUEUES_PATH, values.path);
	RowSetVarlena(row, QUEUES_GUARANTEED, values.guaranteed);
	RowSetVarlena(row, QUEUES_MAX, values.max);
	RowSet(row, QUEUES_MAX_JOBS, Int32GetDatum(values.max_jobs));
	row->nulls[QUEUES_MAX_JOBS] = values.max_jobs == 0;
	RowSetText(row, QUEUES_SUBMIT_ACL, values.submit_acl);
	RowSetText(row, QUEUES_ADMIN_ACL, values.admin_acl);
	RowSetVarlena(row, QUEUES_PROPERTIES, values.properties);
	RowSetVarlena(row, QUEUES_LIMITS, values.limits);
	RowSetVarlena(row, QUEUES_TEMPLATE, values.template);
	RowSet(row, QUEUES_LEAF, BoolGetDatum(values.shape == QUEUE_LEAF));
	RowSet(row, QUEUES_DYNAMIC, BoolGetDatum(values.dynamic));
	RowSet(row, QUEUES_DRAINING, BoolGetDatum(values.draining));
}

static void
InsertQueue(const Queue *queue)
{
	Row row;

	RowClear(&row);
	FillRow(&row, queue);
	RowInsert(&queues_table, &row);
}

List *
QueuesToStore(const Queue *queue, bool changed)
{
	List *rows = NIL;

	for (; queue && queue->dynamic; queue = queue->parent, changed = false)
		if (queue->unstored || changed)
		{
			DynamicRow *dynamic = palloc(sizeof(DynamicRow));

			RowClear(&dynamic->row);
			FillRow(&dynamic->row, queue);
			RowSetVarlena(&dynamic->row, QUEUES_MAX, RowVarlena(&dynamic->row, QUEUES_MAX));
			RowSetVarlena(&dynamic->row, QUEUES_GUARANTEED, RowVarlena(&dynamic->row, QUEUES_GUARANTEED));
			dynamic->replaces = changed;
			rows = lcons(dynamic, rows);
		}
	return rows;
}

/*
 * Where another transaction is creating the same queue, this one does not wait for it. Should that one roll
 * back, the job is in a queue without a row, which every reader makes up from the template until a job
 * creates it.
 */
static void
StoreDynamic(DynamicRow *dynamic)
{
	const char *path = RowText(&dynamic->row, QUEUES_PATH);
	bool is_leaf = RowFlag(&dynamic->row, QUEUES_LEAF);
	SnapshotData dirty;
	RowScan scan;

	InitDirtySnapshot(dirty);
	NameLock(&queues_table, path, ExclusiveLock, true);
	ScanName(&scan, &queues_table, 0, QUEUES_PATH, &dirty, path);
	if (!ScanNext(&scan))
		RowInsert(&queues_table, &dynamic->row);
	else
	{
		if (!scan.row.nulls[QUEUES_LEAF] && RowFlag(&scan.row, QUEUES_LEAF) != is_leaf)
			ereport(
			    ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			    errmsg("queue \"%s\" was created concurrently as a %s", path, is_leaf ? "parent" : "leaf"),
			    errhint("The transaction might succeed if retried."));
		dynamic->row.tid = scan.row.tid;
		ScanEnd(&scan);
		if (dynamic->replaces)
			RowReplace(&queues_table, &dynamic->row);
	}
	NameUnlock(&queues_table, path, ExclusiveLock);
}

void
QueuesStoreDynamic(const List *rows)
{
	ListCell *cell;

	foreach (cell, rows)
		StoreDynamic(lfirst(cell));
}

/* A rule is known by its position, so the row at a position that stays is updated. */
static void
ReplaceRules(const List *rules, Snapshot snapshot)
{
	List *positions = NIL;
	RowScan scan;
	ListCell *cell;
	Row row;

	foreach (cell, rules)
		positions = lappend_int(positions, QueueRuleToRow(lfirst(cell)).position);
	for (ScanAll(&scan, &queue_rules_table, snapshot); ScanNext(&scan);)
		if (!list_member_int(positions, DatumGetInt32(scan.row.values[RULES_POSITION])))
			RowDelete(&queue_rules_table, &scan.row.tid);
	foreach (cell, rules)
	{
		QueueRuleRow values = QueueRuleToRow(lfirst(cell));

		RowClear(&row);
		RowSet(&row, RULES_POSITION, Int32GetDatum(values.position));
		RowSetText(&row, RULES_RULE, values.rule);
		RowSetText(&row, RULES_VALUE, values.value);
		RowSet(&row, RULES_CREATE_QUEUE, BoolGetDatum(values.create_queue));
		RowSetVarlena(&row, RULES_FILTER, values.filter);
		RowSetVarlena(&row, RULES_PARENT, values.parent);
		RowUpsert(&queue_rules_table, &row);
	}
}

void
QueuesReplace(const QueueTree *tree)
{
	ByteMap *stored = ByteMapCreate(CurrentMemoryContext);
	Snapshot snapshot = SnapshotPushLatest();
	RowScan scan;
	ListCell *cell;

	for (ScanAll(&scan, &queues_table, snapshot); ScanNext(&scan);)
	{
		Queue *queue = NameMapGet(tree->by_path, RowText(&scan.row, QUEUES_PATH));

		if (queue)
		{
			NameMapEnter(stored, queue->path)->value = queue;
			FillRow(&scan.row, queue);
		}
		else if (RowFlag(&scan.row, QUEUES_DYNAMIC))
			continue;
		else
			RowSet(&scan.row, QUEUES_DRAINING, BoolGetDatum(true));
		RowReplace(&queues_table, &scan.row);
	}
	foreach (cell, tree->queues)
		if (!NameMapGet(stored, ((const Queue *) lfirst(cell))->path))
			InsertQueue(lfirst(cell));
	ReplaceRules(tree->rules, snapshot);
	PopActiveSnapshot();
	SectionChanged(&queues_section);
	QueuesSweep(true);
	AccountsRebuild();
}

/* Any one job of the queue itself, or of any queue for NULL. */
static const Job *
JobInQueue(const char *path, Snapshot snapshot)
{
	RowScan scan;

	JobsScanQueue(&scan, path, snapshot);
	if (!ScanNext(&scan))
		return NULL;

	const Job *job = JobFromRow(&scan.row);

	ScanEnd(&scan);
	return job;
}

static void
KeepWithAncestors(ByteMap *kept, const char *path)
{
	for (; path && !NameMapGet(kept, path); path = QueuePathParent(path))
		NameMapEnter(kept, path)->value = unconstify(char *, path);
}

/*
 * The paths of the dynamic and draining queues that can be deleted. A queue is kept while it has a job, a
 * rule that requires it, or a descendant that is kept.
 */
static List *
FindSweepable(void)
{
	Snapshot snapshot = SnapshotPushLatest();
	ByteMap *kept = ByteMapCreate(CurrentMemoryContext);
	const QueueTree *tree = QueuesRead(snapshot);
	List *paths = NIL;
	RowScan scan;
	ListCell *cell;

	for (ScanAll(&scan, &queues_table, snapshot); ScanNext(&scan);)
	{
		char *path = RowText(&scan.row, QUEUES_PATH);
		const Queue *configured = NameMapGet(tree->by_path, path);

		if ((!configured || configured->draining) && !JobInQueue(path, snapshot))
			paths = lappend(paths, path);
		else
			KeepWithAncestors(kept, path);
	}
	foreach (cell, tree->rules)
	{
		const Queue *required = QueueRuleRequires(tree, lfirst(cell));

		if (required)
			KeepWithAncestors(kept, required->path);
	}
	PopActiveSnapshot();

	List *sweepable = NIL;

	foreach (cell, paths)
		if (!NameMapGet(kept, (char *) lfirst(cell)))
			sweepable = lappend(sweepable, lfirst(cell));
	return sweepable;
}

/*
 * A parent whose "leaf" is NULL would start to take jobs, and refuse new children, once its last child went.
 */
static void
KeepParents(const List *configured)
{
	Snapshot snapshot = SnapshotPushLatest();
	List *parents = NIL;
	RowScan scan;
	ListCell *cell;

	foreach (cell, configured)
		if (QueuePathDepth(lfirst(cell)) > 2)
			parents = lappend(parents, QueuePathParent(lfirst(cell)));
	foreach (cell, NamesSort(parents))
		for (ScanName(&scan, &queues_table, 0, QUEUES_PATH, snapshot, lfirst(cell)); ScanNext(&scan);)
			if (scan.row.nulls[QUEUES_LEAF])
			{
				RowSet(&scan.row, QUEUES_LEAF, BoolGetDatum(false));
				RowReplace(&queues_table, &scan.row);
			}
	PopActiveSnapshot();
}

/*
 * Deletes a queue's row, unless a user's foreign key or trigger keeps it. A queue that was not dynamic is
 * added to "configured".
 */
static bool
Remove(char *path, bool wait, List **configured)
{
	RowScan scan;

	CommandCounterIncrement();
	ScanName(&scan, &queues_table, 0, QUEUES_PATH, SnapshotSelf, path);
	if (!ScanNext(&scan))
		return true;

	ItemPointerData tid = scan.row.tid;
	bool dynamic = RowFlag(&scan.row, QUEUES_DYNAMIC);

	ScanEnd(&scan);

	const ErrorData *error = RowTryDelete(&queues_table, &tid, wait);

	/* The worker, which does not wait, would repeat the warning at every sweep. */
	if (error)
		ereport(wait ? WARNING : DEBUG1, errcode(error->sqlerrcode),
		        errmsg("queue \"%s\" is not removed: %s", path, error->message),
		        errhint("It stays until a later sweep can remove it."));
	else if (!dynamic)
		*configured = lappend(*configured, path);
	return !error;
}

int
QueuesSweep(bool wait)
{
	if (FindSweepable() == NIL || !QueuesLockToChange(wait))
		return 0;

	List *paths = NamesSort(FindSweepable());
	ByteMap *kept = ByteMapCreate(CurrentMemoryContext);
	List *removed = NIL;
	List *configured = NIL;

	/* Children go first, since one that has to stay keeps its ancestors. */
	for (int i = list_length(paths) - 1; i >= 0; i--)
	{
		char *path = list_nth(paths, i);

		if (!NameMapGet(kept, path) && Remove(path, wait, &configured))
			removed = lappend(removed, path);
		else
			KeepWithAncestors(kept, path);
	}
	if (removed == NIL)
		return 0;
	KeepParents(configured);
	SectionChanged(&queues_section);
	AccountsForgetQueues(removed);
	return list_length(removed);
}

static void
RefuseRemoval(const char *path, const Job *job)
{
	ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
	        errmsg("cannot remove or rename queue \"%s\" while it has jobs", path),
	        errdetail("One is \"%s\".", job->name), errhint("Set draining to true, or release its jobs."));
}

/* Any one job in a dynamic queue below the path. Configured descendants are left to the check of the tree. */
static const Job *
JobInDynamicDescendant(const char *path, Snapshot snapshot)
{
	const Job *job = NULL;
	ScanKeyData keys[2];
	RowScan scan;

	ScanKeyInit(&keys[0], QUEUES_PATH + 1, BTGreaterStrategyNumber, F_TEXT_GT,
	            CStringGetTextDatum(psprintf("%s.", path)));
	ScanKeyInit(&keys[1], QUEUES_PATH + 1, BTLessStrategyNumber, F_TEXT_LT,
	            CStringGetTextDatum(psprintf("%s%c", path, '.' + 1)));
	for (ScanIndex(&scan, &queues_table, 0, snapshot, lengthof(keys), keys); ScanNext(&scan);)
		if (!job && RowFlag(&scan.row, QUEUES_DYNAMIC))
			job = JobInQueue(RowText(&scan.row, QUEUES_PATH), snapshot);
	return job;
}

/* Refuses to remove a queue that has jobs, unless the same statement has put another at its path. */
void
QueueCheckRemoval(const char *path)
{
	Snapshot snapshot = SnapshotPushLatest();
	const Job *job = NULL;

	if (!Fetch(path, snapshot) && !(job = JobInQueue(path, snapshot)))
		job = JobInDynamicDescendant(path, snapshot);
	PopActiveSnapshot();
	if (job)
		RefuseRemoval(path, job);
}

void
QueuesCheckTruncation(void)
{
	const Job *job = JobInQueue(NULL, SnapshotPushLatest());

	PopActiveSnapshot();
	if (job)
		RefuseRemoval(job->queue, job);
}
