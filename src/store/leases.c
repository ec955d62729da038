/*
 * leases.c
 *	  The leases that hosts renew with their heartbeats.
 *
 * No index has the time at which a lease ends, so that a heartbeat is a heap-only update. In its place each
 * backend remembers the earliest end that it saw, and scans the table only then. Whoever makes a lease end
 * earlier says so through the change log.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "store/access/locks.h"
#include "store/hosts.h"
#include "store/leases.h"
#include "utils/timestamp.h"

enum
{
	LEASE_HOST,
	LEASE_SEEN_AT,
	LEASE_TTL,
	LEASE_ALIVE_UNTIL,
	LEASE_ERA,
	LEASE_STATE
};

enum
{
	BY_HOST,
	BY_STATE
};

/* No lease of that era runs out before that time. */
typedef struct Horizon
{
	int64 era;
	TimestampTz time;
} Horizon;

static const char *const state_names[] = {"down", "evacuated", NULL};

static Table leases_table = {
    "sched_heartbeat_rows", "tzvzlt", {"sched_heartbeat_rows_pkey", "sched_heartbeat_rows_down"}};

static void *
LoadHorizon(Fleet *fleet, Snapshot snapshot)
{
	Horizon *horizon = palloc(sizeof(Horizon));

	*horizon = (Horizon){.time = DT_NOBEGIN};
	return horizon;
}

static const Section horizon_section = {"leases", LoadHorizon};

/*
 * Shared memory is new after a start or a crash, and a standby has its own. A restore fills a table that is
 * new, or in another database.
 */
int64
LeasesEra(void)
{
	static TimestampTz *first_asked;
	bool found;

	if (!first_asked)
	{
		LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
		first_asked = ShmemInitStruct("schedpg era", sizeof(TimestampTz), &found);
		if (!found)
			*first_asked = GetCurrentTimestamp();
		LWLockRelease(AddinShmemInitLock);
	}
	TableOid(&leases_table);
	return (int64) hash_combine64(hash_combine64(*first_asked, MyDatabaseId), leases_table.identity);
}

static Liveness
LivenessIn(const Row *row)
{
	return row->nulls[LEASE_STATE] ? HOST_IS_UP
	                               : KeywordParse(RowText(row, LEASE_STATE), state_names, "state");
}

static Lease *
LeaseFromRow(const Row *row)
{
	Lease *lease = palloc(sizeof(Lease));

	*lease = (Lease){.row = row->tid,
	                 .host = RowText(row, LEASE_HOST),
	                 .seen_at = DatumGetTimestampTz(row->values[LEASE_SEEN_AT]),
	                 .ttl = RowInterval(row, LEASE_TTL),
	                 .alive_until = DatumGetTimestampTz(row->values[LEASE_ALIVE_UNTIL]),
	                 .era = DatumGetInt64(row->values[LEASE_ERA]),
	                 .liveness = LivenessIn(row)};
	return lease;
}

/* Tells the copies what they must know of a change to a lease. Either may be NULL. */
static void
NoteChange(const Lease *before, const Lease *after)
{
	bool was_up = !before || before->liveness == HOST_IS_UP;
	bool is_up = !after || after->liveness == HOST_IS_UP;

	if (was_up != is_up)
		ChangeNote(CHANGE_HOST, (after ? after : before)->host, NULL);
	if (after && is_up && (!before || !was_up || after->alive_until < before->alive_until))
		SectionChanged(&horizon_section);
}

/* "before" is the version that is locked, or NULL for none. */
static void
Store(const Lease *before, Lease *lease)
{
	Row row;

	RowClear(&row);
	RowSetText(&row, LEASE_HOST, lease->host);
	RowSet(&row, LEASE_SEEN_AT, TimestampTzGetDatum(lease->seen_at));
	RowSetVarlena(&row, LEASE_TTL, lease->ttl);
	RowSet(&row, LEASE_ALIVE_UNTIL, TimestampTzGetDatum(lease->alive_until));
	RowSet(&row, LEASE_ERA, Int64GetDatum(lease->era));
	RowSetText(&row, LEASE_STATE, state_names[lease->liveness]);
	if (before)
	{
		row.tid = before->row;
		RowReplace(&leases_table, &row);
	}
	else
		RowInsert(&leases_table, &row);
	lease->row = row.tid;
	NoteChange(before, lease);
}

void
LeaseRenew(const char *host, const Interval *ttl)
{
	Row row;

	if (IntervalSign(ttl) == 0)
	{
		LeaseEnd(host);
		return;
	}
	CommandCounterIncrement();

	const Lease *before = RowLockOrReserve(&leases_table, host, &row) ? LeaseFromRow(&row) : NULL;
	TimestampTz now = ClockNow();

	Store(before, &(Lease){.host = host,
	                       .seen_at = now,
	                       .ttl = ttl,
	                       .alive_until = TimeAfter(now, ttl),
	                       .era = LeasesEra(),
	                       .liveness = HOST_IS_UP});
	if (before)
		return;
	NameUnlock(&leases_table, host, ExclusiveLock);

	/* Whoever removes the host cannot see this lease yet, and would leave it behind. */
	if (!RowKeepByName(&hosts_table, host))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("host \"%s\" does not exist", host));
}

void
LeaseEnd(const char *host)
{
	Row row;

	CommandCounterIncrement();
	if (!TableExists(&leases_table) || !RowLockByName(&leases_table, host, true, &row))
		return;
	RowDelete(&leases_table, &row.tid);
	NoteChange(LeaseFromRow(&row), NULL);
}

void
LeasesEndAll(void)
{
	RowScan scan;

	if (!TableExists(&leases_table))
		return;
	for (ScanAll(&scan, &leases_table, SnapshotSelf); ScanNext(&scan);)
		LeaseEnd(RowText(&scan.row, LEASE_HOST));
}

bool
LeaseTryStore(Lease *lease)
{
	Row row;

	CommandCounterIncrement();
	if (RowTryLock(&leases_table, &lease->row, &row) != ROW_AVAILABLE)
		return false;
	Store(LeaseFromRow(&row), lease);
	return true;
}

List *
LeasesDue(Fleet *fleet)
{
	if (!TableExists(&leases_table))
		return NIL;

	Horizon *known = SectionGet(fleet, &horizon_section);
	Horizon horizon = {.era = LeasesEra(), .time = NEVER};
	List *due = NIL;
	RowScan scan;

	if (known->era == horizon.era && fleet->now < known->time)
		return NIL;
	for (ScanAll(&scan, &leases_table, FleetSnapshot(fleet)); ScanNext(&scan);)
	{
		const Row *row = &scan.row;
		TimestampTz end = DatumGetInt64(row->values[LEASE_ERA]) != horizon.era ? DT_NOBEGIN
		                  : row->nulls[LEASE_STATE] ? DatumGetTimestampTz(row->values[LEASE_ALIVE_UNTIL])
		                                            : NEVER;

		horizon.time = Min(horizon.time, end);
		if (end <= fleet->now)
			due = lappend(due, LeaseFromRow(row));
	}

	/* A heartbeat of this transaction may yet be rolled back. */
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		*known = horizon;
	return due;
}

List *
LeasesOfDownHosts(Snapshot snapshot)
{
	List *leases = NIL;
	RowScan scan;

	if (!TableExists(&leases_table))
		return NIL;
	for (ScanIndex(&scan, &leases_table, BY_STATE, snapshot, 0, NULL); ScanNext(&scan);)
		leases = lappend(leases, LeaseFromRow(&scan.row));
	return leases;
}

int
LeasesCount(Fleet *fleet, int *down)
{
	int64 era = LeasesEra();
	int watched = 0;
	RowScan scan;

	*down = 0;
	for (ScanAll(&scan, &leases_table, FleetSnapshot(fleet)); ScanNext(&scan);)
	{
		int slot = FleetFind(fleet, RowText(&scan.row, LEASE_HOST));

		if (slot == NO_SLOT || !BitIsSet(fleet->enabled, slot))
			continue;

		Liveness liveness = LivenessIn(&scan.row);

		watched += liveness != HOST_IS_EVACUATED;

		/* Hosts are marked a few at a time, so those that are still to be marked count too. */
		*down += liveness == HOST_IS_DOWN ||
		         (liveness == HOST_IS_UP && DatumGetInt64(scan.row.values[LEASE_ERA]) == era &&
		          DatumGetTimestampTz(scan.row.values[LEASE_ALIVE_UNTIL]) <= fleet->now);
	}
	return watched;
}

void
LeasesLoadAll(Fleet *fleet, Snapshot snapshot)
{
	foreach_ptr (Lease, lease, LeasesOfDownHosts(snapshot))
		if (FleetFind(fleet, lease->host) != NO_SLOT)
			FleetSetAlive(fleet, FleetFind(fleet, lease->host), false);
}

Lease *
LeaseRead(const char *host, Snapshot snapshot)
{
	Lease *lease = NULL;
	RowScan scan;

	if (!TableExists(&leases_table))
		return NULL;
	for (ScanName(&scan, &leases_table, BY_HOST, LEASE_HOST, snapshot, host); ScanNext(&scan);)
		lease = LeaseFromRow(&scan.row);
	return lease;
}

void
LeaseLoad(Fleet *fleet, int slot, Snapshot snapshot)
{
	const Lease *lease = LeaseRead(fleet->hosts[slot].name, snapshot);

	FleetSetAlive(fleet, slot, !lease || lease->liveness == HOST_IS_UP);
}

static const Lease *
LeaseFromTuple(Relation relation, HeapTuple tuple)
{
	Row row;

	if (!tuple)
		return NULL;
	RowFromTuple(&row, &leases_table, relation, tuple);
	return LeaseFromRow(&row);
}

void
LeaseFollowRow(Relation relation, HeapTuple before, HeapTuple after)
{
	const Lease *old = LeaseFromTuple(relation, before);
	const Lease *new = LeaseFromTuple(relation, after);

	if (old && new &&strcmp(old->host, new->host) != 0)
	{
		NoteChange(old, NULL);
		old = NULL;
	}
	NoteChange(old, new);
}
