/*
 * cycle.c
 *	  The stored ring of policies that cycles switch among.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "store/cycle.h"
#include "store/access/locks.h"
#include "utils/rel.h"

enum
{
	RING_NAME,
	RING_TASK_DIST,
	RING_VAR_CPU_SHARE,
	RING_CURRENT
};

static Table ring_table = {"sched_policies", "tffb", {"sched_policies_pkey"}};

Ring
RingRead(Snapshot snapshot)
{
	Ring ring = {.current = POLICY_NONE};
	RowScan scan;

	for (ScanAll(&scan, &ring_table, snapshot); ScanNext(&scan);)
	{
		Policy policy = RingPolicyParse(RowText(&scan.row, RING_NAME));

		RingAdd(&ring, (RingEntry){policy, DatumGetFloat8(scan.row.values[RING_TASK_DIST])});
		if (DatumGetBool(scan.row.values[RING_CURRENT]))
			ring.current = policy;
	}
	return ring;
}

void
RingReplace(const Ring *ring)
{
	RowScan scan;
	Row row;

	LockRelationOid(TableOid(&ring_table), ExclusiveLock);
	CommandCounterIncrement();
	for (ScanAll(&scan, &ring_table, SnapshotSelf); ScanNext(&scan);)
	{
		Policy stored = RingPolicyParse(RowText(&scan.row, RING_NAME));
		bool stays = false;

		for (int i = 0; i < ring->count; i++)
			stays |= ring->entries[i].policy == stored;
		if (!stays)
			RowDelete(&ring_table, &scan.row.tid);
	}
	for (int i = 0; i < ring->count; i++)
	{
		const RingEntry *entry = &ring->entries[i];

		RowClear(&row);
		RowSetText(&row, RING_NAME, policy_names[entry->policy]);
		RowSet(&row, RING_TASK_DIST, Float8GetDatum(entry->task_dist));
		if (entry->has_var_cpu_share)
			RowSet(&row, RING_VAR_CPU_SHARE, Float8GetDatum(entry->var_cpu_share));
		RowSet(&row, RING_CURRENT, BoolGetDatum(false));
		RowUpsert(&ring_table, &row);
	}
}

void
RingSetCurrent(Policy policy)
{
	Row row;

	for (Policy other = POLICY_FIRST_FIT; PolicyOffersHosts(other); other++)
		if (RowLockByName(&ring_table, policy_names[other], true, &row) &&
		    DatumGetBool(row.values[RING_CURRENT]) != (other == policy))
		{
			RowSet(&row, RING_CURRENT, BoolGetDatum(other == policy));
			RowReplace(&ring_table, &row);
		}
}

HeapTuple
RingCheckRow(Relation relation, HeapTuple tuple)
{
	Row row;

	RowFromTuple(&row, &ring_table, relation, tuple);
	if (row.nulls[RING_NAME] || row.nulls[RING_TASK_DIST])
		return tuple; /* for the constraints to refuse */

	const char *name = policy_names[RingPolicyParse(RowText(&row, RING_NAME))];
	double task_dist = DatumGetFloat8(row.values[RING_TASK_DIST]);

	if (!isfinite(task_dist) || task_dist < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("policy \"%s\": \"task_dist\" must be finite and not negative, and is %g", name,
		               task_dist));
	RowSetText(&row, RING_NAME, name);
	return heap_form_tuple(RelationGetDescr(relation), row.values, row.nulls);
}

/*
 * Makes a policy the current one when SQL has marked its row. Of several rows that one statement marks the
 * first wins, since it unmarks the others.
 */
void
RingFollowRow(Relation relation, HeapTuple tuple)
{
	Row row;

	RowFromTuple(&row, &ring_table, relation, tuple);
	if (DatumGetBool(row.values[RING_CURRENT]) &&
	    RowLockByName(&ring_table, RowText(&row, RING_NAME), true, &row) &&
	    DatumGetBool(row.values[RING_CURRENT]))
		RingSetCurrent(RingPolicyParse(RowText(&row, RING_NAME)));
}
