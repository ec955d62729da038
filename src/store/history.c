/*
 * history.c
 *	  The periods for which instances had their hosts.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "store/access/locks.h"
#include "store/history.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

/* A fleet may never run a cycle, so writers prune too: after so many rows, up to twice as many. */
#define ROWS_BETWEEN_PRUNINGS 64

enum
{
	HISTORY_PLACEMENT,
	HISTORY_SUBMITTED_AT,
	HISTORY_BEGAN_AT,
	HISTORY_ENDED_AT,
	HISTORY_PERIOD,
	HISTORY_INSTANCE,
	HISTORY_JOB,
	HISTORY_HOST,
	HISTORY_DEVICES,
	HISTORY_RESOURCES,
	HISTORY_ATTRIBUTES,
	HISTORY_QUEUE,
	HISTORY_OWNER,
	HISTORY_OUTCOME,
	HISTORY_DETAIL
};

int history_keep = 400 * SECS_PER_DAY;

static Table history_table = {
    "sched_history_rows", "lzzziittTRjtttt", {"sched_history_rows_pkey", "sched_history_rows_job"}};

void
HistoryAdd(const Job *job, const Placement *placement, TimestampTz ended_at)
{
	static uint32 added;
	const NullableDatum *attributes = &job->arguments[ARG_ATTRIBUTES];
	Row row;

	if (history_keep == HISTORY_NONE || !TableExists(&history_table))
		return;
	if (added++ % ROWS_BETWEEN_PRUNINGS == 0)
		HistoryPrune(2 * ROWS_BETWEEN_PRUNINGS);
	RowClear(&row);
	RowSet(&row, HISTORY_PLACEMENT, Int64GetDatum(placement->id));
	RowSet(&row, HISTORY_SUBMITTED_AT, TimestampTzGetDatum(job->submitted_at));
	RowSet(&row, HISTORY_BEGAN_AT, TimestampTzGetDatum(placement->began_at));
	RowSet(&row, HISTORY_ENDED_AT, TimestampTzGetDatum(ended_at));
	RowSet(&row, HISTORY_PERIOD, Int32GetDatum(placement->period));
	RowSet(&row, HISTORY_INSTANCE, Int32GetDatum(placement->instance));
	RowSetText(&row, HISTORY_JOB, job->name);
	RowSetText(&row, HISTORY_HOST, placement->host);
	RowSet(&row, HISTORY_DEVICES, NamesToArray(PlacementDeviceNames(placement)));
	RowSetVarlena(&row, HISTORY_RESOURCES, placement->resources);
	if (!attributes->isnull)
		RowSet(&row, HISTORY_ATTRIBUTES, attributes->value);
	RowSetText(&row, HISTORY_QUEUE, job->queue);
	RowSetText(&row, HISTORY_OWNER, job->owner);
	RowSetText(&row, HISTORY_OUTCOME, outcome_names[placement->outcome]);
	RowSetText(&row, HISTORY_DETAIL, placement->detail);
	RowInsert(&history_table, &row);
}

void
HistoryPrune(int most)
{
	ScanKeyData key;
	RowScan scan;

	if (history_keep == HISTORY_FOR_EVER || !TableExists(&history_table))
		return;

	TimestampTz horizon = history_keep == HISTORY_NONE ? NEVER : ClockNow() - history_keep * USECS_PER_SEC;

	/* By the latest rows, so that SERIALIZABLE does not take this for a read of the history. */
	CommandCounterIncrement();
	ScanKeyInit(&key, HISTORY_ENDED_AT + 1, BTLessStrategyNumber, F_TIMESTAMPTZ_LT,
	            TimestampTzGetDatum(horizon));
	for (ScanIndex(&scan, &history_table, 0, SnapshotSelf, 1, &key); ScanNext(&scan);)
	{
		/* A row that is busy is being pruned by someone else, who will go on. */
		if (most-- == 0 || RowTryLock(&history_table, &scan.row.tid, NULL) != ROW_AVAILABLE)
		{
			ScanEnd(&scan);
			break;
		}
		RowDelete(&history_table, &scan.row.tid);
	}
}
