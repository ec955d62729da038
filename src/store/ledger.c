/*
 * ledger.c
 *	  Keeping the totals in step with hosts and placements that are written through SQL.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "store/hosts.h"
#include "store/ledger.h"
#include "store/placements.h"
#include "store/pool_accounts.h"
#include "store/access/restore.h"
#include "store/leases.h"
#include "store/totals.h"
#include "utils/memutils.h"

void
LedgerFollow(const Placement *removed, const Placement *added)
{
	Fleet *keys = FleetCreate(CurrentMemoryContext);
	const Placement *placements[] = {removed, added};

	/*
	 * The statement has written all its rows already, so new totals must start from none and not from them.
	 */
	if (added)
		TotalsEnsure(added->host);
	for (int i = 0; i < (int) lengthof(placements); i++)
		if (placements[i])
		{
			Totals totals = TotalsLock(keys, placements[i]->host);
			const Tally *change = PlacementTally(keys, placements[i]);
			int sign = i == 0 ? -1 : 1;

			TotalsReplace(&totals, TallyCombine(totals.tally, change, sign));
			PoolAccountsFollowTally(change, sign);
		}
}

static void
RefuseToRemove(const char *host, int instances)
{
	ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
	        errmsg("cannot remove or rename host \"%s\" while it has placements", host),
	        errdetail("It has %d.", instances), errhint("Drain the host, or release its jobs."));
}

static bool
HostExists(const char *host)
{
	RowScan scan;

	ScanName(&scan, &hosts_table, 0, HOST_NAME, SnapshotSelf, host);
	if (!ScanNext(&scan))
		return false;
	ScanEnd(&scan);
	return true;
}

/*
 * Locks the host's totals, and raises an error if it has work. A subscriber is exempt, since the publisher's
 * changes to placements may arrive later.
 */
static Totals
LockIdle(const char *host)
{
	Totals totals = TotalsLock(FleetCreate(CurrentMemoryContext), host);

	if (totals.tally->instances != 0 && !SessionIsReplica())
		RefuseToRemove(host, totals.tally->instances);
	return totals;
}

void
LedgerRemoveHost(const char *host)
{
	/* The same statement may have put another host of that name in its place. */
	if (HostExists(host))
		return;

	Totals totals = LockIdle(host);

	if (totals.tally->instances == 0)
		RowDelete(&totals_table, &totals.row);
	ChangeNote(CHANGE_HOST, host, NULL);

	/* A publisher sends that deletion too. */
	if (!SessionIsReplica())
		LeaseEnd(host);
}

/*
 * Allows a rename only if neither name has work. Placements name their host, so they would otherwise end up
 * on another machine.
 */
void
LedgerRenameHost(const char *host, const char *new_name)
{
	LockIdle(host);
	LockIdle(new_name);
	LedgerRemoveHost(host);
}

static List *
NamesIn(Table *table)
{
	List *names = NIL;
	RowScan scan;

	for (ScanAll(&scan, table, SnapshotSelf); ScanNext(&scan);)
		names = lappend(names, RowText(&scan.row, 0));
	return names;
}

void
LedgerRemoveAllHosts(void)
{
	RowScan scan;

	LockRelationOid(TableOid(&totals_table), ExclusiveLock);
	ScanAll(&scan, &placements_table, SnapshotSelf);
	if (ScanNext(&scan))
	{
		const char *host = PlacementFromRow(&scan.row)->host;

		ScanEnd(&scan);
		if (!SessionIsReplica())
			RefuseToRemove(host, list_length(PlacementsOnHost(host, SnapshotSelf)));
		return;
	}
	CommandCounterIncrement();
	for (ScanAll(&scan, &totals_table, SnapshotSelf); ScanNext(&scan);)
		RowDelete(&totals_table, &scan.row.tid);
	if (!SessionIsReplica())
		LeasesEndAll();
}

void
LedgerRebuild(void)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	LockRelationOid(TableOid(&totals_table), ExclusiveLock);

	List *hosts = NamesSort(list_concat(NamesIn(&hosts_table), NamesIn(&totals_table)));
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	foreach (cell, hosts)
	{
		Fleet *keys = FleetCreate(scratch);
		Totals totals = TotalsLock(keys, lfirst(cell));

		TotalsReplace(&totals, PlacementsTally(keys, LatestPlacementsOnHost(totals.host)));
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	PoolAccountsForget();
	ChangeNote(CHANGE_ALL, "", NULL);
}

void
LedgerTakeTurnToRestore(void)
{
	if (SessionRunsDump())
		NameLock(&placements_table, "restore", ExclusiveLock, true);
}
