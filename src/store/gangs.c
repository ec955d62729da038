/*
 * gangs.c
 *	  The members of gangs that are done.
 *
 * Each has a row of its own, so that members which end at the same time do not wait for each other. The last
 * job to go removes the rows. Two may each take the other for the last, so a gang's first job removes any
 * too.
 */
#include "postgres.h"

#include "access/xact.h"
#include "store/access/locks.h"
#include "store/gangs.h"
#include "store/supposed.h"

enum
{
	DONE_GANG,
	DONE_ARRIVAL
};

static Table done_table = {"sched_gang_rows", "tl", {"sched_gang_rows_pkey"}};

int
GangDoneCount(const char *gang, Snapshot snapshot)
{
	int count = IsSupposing(snapshot) ? SupposedDoneCount(gang) : 0;
	RowScan scan;

	if (!TableExists(&done_table))
		return 0;
	for (ScanName(&scan, &done_table, 0, DONE_GANG, snapshot, gang); ScanNext(&scan);)
		count++;
	return count;
}

void
GangNoteDone(const Job *job)
{
	Row row;

	RowClear(&row);
	RowSetText(&row, DONE_GANG, job->gang);
	RowSet(&row, DONE_ARRIVAL, Int64GetDatum(job->arrival));
	RowInsert(&done_table, &row);
}

void
GangForget(const char *gang)
{
	RowScan scan;

	if (!TableExists(&done_table))
		return;
	CommandCounterIncrement();
	for (ScanName(&scan, &done_table, 0, DONE_GANG, SnapshotSelf, gang); ScanNext(&scan);)
		if (RowTryLock(&done_table, &scan.row.tid, NULL) == ROW_AVAILABLE)
			RowDelete(&done_table, &scan.row.tid);
}
