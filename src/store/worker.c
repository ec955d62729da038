/*
 * worker.c
 *	  Whether a database wants a worker, and whether one may run there.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_subscription.h"
#include "catalog/pg_subscription_rel.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "store/access/locks.h"
#include "store/access/tables.h"
#include "store/wake.h"
#include "store/worker.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

/* No extension has the invalid oid, so this lock is nobody else's, and exists before our tables do. */
#define WORKER_LOCK_NUMBER 0x5350

static Table worker_table = {"sched_worker_rows", "t", {"sched_worker_rows_pkey"}};

void
WorkerSettingLock(void)
{
	LockDatabaseObject(ExtensionRelationId, InvalidOid, WORKER_LOCK_NUMBER, ExclusiveLock);
}

static Policy
WorkerSettingRead(void)
{
	Policy policy = POLICY_NONE;
	RowScan scan;

	if (!OidIsValid(ExtensionSchema()))
		return policy;
	for (ScanAll(&scan, &worker_table, SnapshotPushFresh()); ScanNext(&scan);)
		policy = PolicyParse(RowText(&scan.row, 0));
	PopActiveSnapshot();
	return policy;
}

void
WorkerSettingWrite(Policy policy)
{
	RowScan scan;
	Row row;

	CommandCounterIncrement();
	for (ScanAll(&scan, &worker_table, SnapshotSelf); ScanNext(&scan);)
		RowDelete(&worker_table, &scan.row.tid);
	if (policy == POLICY_NONE)
		return;
	RowClear(&row);
	RowSetText(&row, 0, policy_names[policy]);
	RowInsert(&worker_table, &row);
}

/*
 * The name of a subscription that writes to a table of ours, or NULL. The catalog lists a table from before
 * its first copy until the subscription gives it up, whether that is enabled or not.
 */
static char *
SubscriptionOf(const char *table)
{
	Relation catalog = table_open(SubscriptionRelRelationId, AccessShareLock);
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_subscription_rel_srrelid, BTEqualStrategyNumber, F_OIDEQ,
	            ObjectIdGetDatum(get_relname_relid(table, ExtensionSchema())));

	SysScanDesc scan = systable_beginscan(catalog, SubscriptionRelSrrelidSrsubidIndexId, true, NULL, 1, &key);
	HeapTuple tuple = systable_getnext(scan);
	char *name =
	    tuple ? get_subscription_name(((Form_pg_subscription_rel) GETSTRUCT(tuple))->srsubid, true) : NULL;

	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return name;
}

/*
 * Why no worker may run here, or NULL. A worker writes on its own, so it must not run in an upgrade, in
 * recovery or on a subscriber.
 */
const char *
WorkerObstacle(void)
{
	/* A database that receives only hosts or configuration still schedules its own jobs. */
	static const char *const own_tables[] = {
	    "sched_job_rows",   "sched_placement_rows", "sched_event_rows",   "sched_reservation_rows",
	    "sched_cycle_rows", "sched_worker_rows",    "sched_history_rows", "sched_heartbeat_rows"};

	/* pg_upgrade starts both servers in this mode, and loses track of any transaction that it did not run. */
	if (IsBinaryUpgrade)
		return "The server is being upgraded.";
	if (!OidIsValid(MyDatabaseId))
		return NULL; /* the server itself starts no worker until recovery has ended */
	if (RecoveryInProgress())
		return "The server is in recovery.";
	for (int i = 0; i < (int) lengthof(own_tables); i++)
	{
		const char *subscription = SubscriptionOf(own_tables[i]);

		if (subscription)
			return psprintf("This database receives table \"%s\" from subscription \"%s\".", own_tables[i],
			                subscription);
	}
	return NULL;
}

Policy
WorkerPolicy(void)
{
	Policy policy = WorkerSettingRead();

	return policy == POLICY_NONE || WorkerObstacle() ? POLICY_NONE : policy;
}

bool
WorkerIsMissing(void)
{
	return WorkerPid(MyDatabaseId) == 0 && WorkerPolicy() != POLICY_NONE;
}
