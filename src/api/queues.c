/*
 * queues.c
 *	  Loading, dumping and asking about queues, and the triggers on their tables.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "api/calls.h"
#include "base/names.h"
#include "miscadmin.h"
#include "queue/file.h"
#include "queue/properties.h"
#include "queue/route.h"
#include "queue/validate.h"
#include "store/config.h"
#include "store/queues.h"
#include "store/queues_accounts.h"
#include "store/queues_usage.h"
#include "store/access/restore.h"
#include "store/rights.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/rel.h"

PG_FUNCTION_INFO_V1(sched_load_queues);
Datum
sched_load_queues(PG_FUNCTION_ARGS)
{
	const char *partition = OptionalText(fcinfo, 1);

	VerbBegin("sched_load_queues()");

	const QueueTree *tree =
	    QueueFileRead(RequiredText(fcinfo, 0, "config"), partition ? TrimBlanks(partition) : "default");

	foreach_ptr (Queue, queue, tree->queues)
		QueueWarnOfProvider(queue, ConfigLatest);
	QueuesLockToChange(true);
	QueuesReplace(tree);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(sched_dump_queues);
Datum
sched_dump_queues(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(QueueFileWrite(QueuesRead(GetActiveSnapshot()))));
}

PG_FUNCTION_INFO_V1(sched_sweep_queues);
Datum
sched_sweep_queues(PG_FUNCTION_ARGS)
{
	VerbBegin("sched_sweep_queues()");
	PG_RETURN_INT32(QueuesSweep(true));
}

PG_FUNCTION_INFO_V1(sched_route);
Datum
sched_route(PG_FUNCTION_ARGS)
{
	Applicant job = {.user =
	                     PG_ARGISNULL(0) ? GetUserNameFromId(GetUserId(), false) : OptionalText(fcinfo, 0),
	                 .groups = !PG_ARGISNULL(1)  ? NamesFromArray(PG_GETARG_DATUM(1), "group")
	                           : PG_ARGISNULL(0) ? CallerGroups()
	                                             : NIL,
	                 .queue = OptionalText(fcinfo, 2),
	                 .attributes = PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3),
	                 .forced = OptionalFlag(fcinfo, 4)};
	Row row;

	if (job.attributes)
		JsonCheckObject(job.attributes, "attributes");

	Fleet *fleet = CopyAcquire(GetActiveSnapshot());
	QueueTree *tree = QueuesOf(fleet);
	Route route = tree ? QueueRoute(tree, &job, true) : (Route){.reason = "there are no queues"};

	RowClear(&row);
	RowSetText(&row, 0, route.queue ? route.queue->path : NULL);
	RowSetText(&row, 1, route.rule);
	RowSetText(&row, 2, route.reason);
	CopyRelease(fleet);
	return ResultRow(fcinfo, &row);
}

PG_FUNCTION_INFO_V1(sched_usage_of_queues);
Datum
sched_usage_of_queues(PG_FUNCTION_ARGS)
{
	ResultsBegin(fcinfo);

	Fleet *fleet = CopyAcquire(GetActiveSnapshot());
	QueueTree *tree = QueuesOf(fleet);
	ListCell *cell;
	Row row;

	if (tree)
		foreach (cell, QueueUsageOfTree(tree, GetActiveSnapshot()))
		{
			const QueueUsage *usage = lfirst(cell);
			const Queue *queue = usage->queue;
			ResourceSum *used = ResourceSumCreate();
			int column = 0;

			ResourceSumMerge(used, usage->placed);
			ResourceSumMerge(used, usage->kept);
			RowSetText(&row, column++, queue->path);
			RowSetVarlena(&row, column++, ResourceSumShow(used, queue->own.max, queue->own.guaranteed));
			RowSetVarlena(&row, column++,
			              ResourceSumShow(usage->pending, queue->own.max, queue->own.guaranteed));
			RowSetVarlena(&row, column++, queue->own.guaranteed);
			RowSetVarlena(&row, column++, queue->own.max);
			RowSet(&row, column++, Float8GetDatum(QueueShare(queue, usage->placed, fleet)));
			RowSet(&row, column++, Int32GetDatum((int32) usage->placed_jobs));
			RowSet(&row, column++, Int32GetDatum((int32) usage->pending_jobs));
			ResultsAdd(fcinfo, &row);
		}
	CopyRelease(fleet);
	return 0;
}

/* The last transaction in which an update of a queue changed which accounts there are, or what they count. */
static FullTransactionId accounts_changed_in;

static void
NoteUpdate(const TriggerData *trigger, const QueueRow *after)
{
	Row row;

	RowFromTuple(&row, &queues_table, trigger->tg_relation, TriggerOldRow(trigger));

	QueueRow before = QueueRowFrom(&row);

	if (!QueueRowsAccountAlike(&before, after))
		accounts_changed_in = GetTopFullTransactionId();
}

/* A user's trigger may have changed a row after NoteUpdate saw it. */
static bool
KeepsAccounts(const TriggerData *trigger)
{
	return TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) && !TableIsCustomized(&queues_table) &&
	       !queues_table.triggers_off &&
	       !FullTransactionIdEquals(accounts_changed_in, GetTopFullTransactionId());
}

/* Before a row is written it is checked, and its path is folded. After one has gone, no job may be in it. */
PG_FUNCTION_INFO_V1(sched_queues_trigger);
Datum
sched_queues_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	bool before = TRIGGER_FIRED_BEFORE(trigger->tg_event);
	HeapTuple tuple = before ? TriggerNewRow(trigger) : TriggerOldRow(trigger);
	Row row;

	if (!tuple)
		return PointerGetDatum(NULL);
	RowFromTuple(&row, &queues_table, trigger->tg_relation, tuple);

	QueueRow values = QueueRowFrom(&row);

	if (!before)
	{
		if (!WriteIsReplayed(trigger->tg_event))
			QueueCheckRemoval(values.path);
		return PointerGetDatum(NULL);
	}

	const Queue *queue = QueueFromRow(&values);

	if (!IsRestoring())
	{
		QueueWarn(queue);
		QueueWarnOfProvider(queue, ConfigLatest);
	}
	if (TriggerOldRow(trigger))
		NoteUpdate(trigger, &values);
	return PointerGetDatum(heap_modify_tuple_by_cols(tuple, RelationGetDescr(trigger->tg_relation), 1,
	                                                 (int[]){1}, (Datum[]){CStringGetTextDatum(queue->path)},
	                                                 (bool[]){false}));
}

PG_FUNCTION_INFO_V1(sched_queue_rules_trigger);
Datum
sched_queue_rules_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = TriggerCall(fcinfo);
	Row row;

	if (!TriggerNewRow(trigger))
		return PointerGetDatum(NULL);
	RowFromTuple(&row, &queue_rules_table, trigger->tg_relation, TriggerNewRow(trigger));

	QueueRuleRow values = QueueRuleRowFrom(&row);
	const QueueRule *rule = QueueRuleFromRow(&values);

	if (!IsRestoring())
		QueueRuleWarn(rule);
	return PointerGetDatum(NULL);
}

/*
 * With check_function_bodies off, a script may insert a queue before its parent, as it may create a function
 * before its tables. The tree is checked when the last parent has come.
 */
static bool
AwaitsParent(const TriggerData *trigger)
{
	if (check_function_bodies || !TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		return false;

	const Queue *orphan = QueueTreeOrphan(QueuesRead(SnapshotPushLatest()));

	PopActiveSnapshot();
	if (orphan)
		ereport(WARNING, errmsg("queue \"%s\" has no parent yet", orphan->path),
		        errhint("Insert \"%s\" too. Until then the queues are not checked.", orphan->parent->path));
	return orphan != NULL;
}

/* Changes take turns and are checked against the latest rows, so that two cannot add up to a bad tree. */
PG_FUNCTION_INFO_V1(sched_queue_tree_trigger);
Datum
sched_queue_tree_trigger(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = TriggerCall(fcinfo);

	if (TRIGGER_FIRED_BEFORE(trigger->tg_event))
		QueuesLockToChange(true);
	else if (WriteIsReplayed(trigger->tg_event) || AwaitsParent(trigger))
		AccountsPostpone();
	else
	{
		if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
			QueuesCheckTruncation();
		QueueTreeValidate(QueuesRead(SnapshotPushLatest()));
		PopActiveSnapshot();
		if (RelationGetRelid(trigger->tg_relation) != TableOid(&queues_table))
			return PointerGetDatum(NULL);
		if (KeepsAccounts(trigger))
			AccountsCarryOver();
		else
			AccountsRebuild();
	}
	return PointerGetDatum(NULL);
}
