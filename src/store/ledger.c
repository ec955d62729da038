/*
 * ledger.c
 *	  Keeping each host's totals equal to the sum of its placements.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "store/hosts.h"
#include "store/ledger.h"
#include "store/placements.h"
#include "store/access/restore.h"
#include "store/totals.h"
#include "utils/memutils.h"

typedef struct Locking
{
	const Fleet *fleet;
	const List *slots;
	int failed;
} Locking;

/* What one host gains or loses. */
typedef struct Entry
{
	const Placement *placement;
	int sign;
} Entry;

RowState
LedgerPeek(const Fleet *fleet, int slot)
{
	ItemPointerData row = fleet->hosts[slot].row;

	/* Totals are missing only where hosts were loaded with the triggers off. */
	return ItemPointerIsValid(&row) ? RowPeek(&totals_table, &row) : ROW_STALE;
}

List *
LedgerSlots(const Fleet *fleet, const List *placements)
{
	List *ranks = NIL;
	List *slots = NIL;
	ListCell *cell;

	foreach (cell, placements)
		ranks = lappend_int(ranks, fleet->ranks[((Placement *) lfirst(cell))->slot]);
	list_sort(ranks, list_int_cmp);
	foreach (cell, ranks)
		if (slots == NIL || llast_int(slots) != fleet->by_name[lfirst_int(cell)])
			slots = lappend_int(slots, fleet->by_name[lfirst_int(cell)]);
	return slots;
}

static bool
TryLockEach(void *arg)
{
	Locking *locking = arg;
	ListCell *cell;

	foreach (cell, locking->slots)
	{
		ItemPointerData row = locking->fleet->hosts[lfirst_int(cell)].row;

		CHECK_FOR_INTERRUPTS();
		if (!ItemPointerIsValid(&row) || RowTryLock(&totals_table, &row) != ROW_AVAILABLE)
		{
			locking->failed = lfirst_int(cell);
			return false;
		}
	}
	return true;
}

int
LedgerTryLock(const Fleet *fleet, const List *slots)
{
	Locking locking = {fleet, slots, NO_SLOT};

	if (list_length(slots) > 1)
		AllOrNothing(TryLockEach, &locking);
	else
		TryLockEach(&locking);
	return locking.failed;
}

void
LedgerWrite(const Fleet *fleet, const List *slots)
{
	ListCell *cell;

	foreach (cell, slots)
	{
		const Host *host = &fleet->hosts[lfirst_int(cell)];
		const Tally *tally = fleet->usage->tallies[lfirst_int(cell)];

		CHECK_FOR_INTERRUPTS();
		TotalsReplace(&(Totals){host->name, host->version, host->row}, tally ? tally : TallyCreate(0));
	}
}

static int
CompareEntries(const void *left, const void *right, void *arg)
{
	return strcmp(((const Entry *) left)->placement->host, ((const Entry *) right)->placement->host);
}

static void
AdjustTotals(const List *removed, const List *added)
{
	int count = list_length(removed) + list_length(added);
	Entry *entries = palloc(sizeof(Entry) * count);
	Fleet *keys = FleetCreate(CurrentMemoryContext);

	for (int i = 0; i < count; i++)
		entries[i] = i < list_length(removed) ? (Entry){list_nth(removed, i), -1}
		                                      : (Entry){list_nth(added, i - list_length(removed)), 1};
	qsort_interruptible(entries, count, sizeof(Entry), CompareEntries, NULL);
	for (int i = 0; i < count;)
	{
		Totals totals = TotalsLock(keys, entries[i].placement->host);
		const Tally *tally = totals.tally;

		for (; i < count && strcmp(entries[i].placement->host, totals.host) == 0; i++)
		{
			CHECK_FOR_INTERRUPTS();
			tally = TallyCombine(tally, PlacementTally(keys, entries[i].placement), entries[i].sign);
		}
		TotalsReplace(&totals, tally);
	}
}

void
LedgerChange(const List *removed, const List *before, const List *after)
{
	ListCell *cell;

	AdjustTotals(list_concat_copy(removed, before), after);
	foreach (cell, removed)
	{
		CHECK_FOR_INTERRUPTS();
		PlacementRemove(lfirst(cell));
	}
	foreach (cell, after)
	{
		CHECK_FOR_INTERRUPTS();
		PlacementStore(lfirst(cell));
	}
}

void
LedgerFollow(const List *removed, const List *added)
{
	ListCell *cell;

	/*
	 * The statement has written all its rows already, so new totals must start from none and not from them.
	 */
	foreach (cell, added)
		TotalsEnsure(((Placement *) lfirst(cell))->host);
	AdjustTotals(removed, added);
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

/* A subscriber follows its publisher, whose placements may come later. */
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
}

/* Placements go by name, so those under either name would end up on another machine. */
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

		TotalsReplace(&totals, PlacementsTally(keys, PlacementsOnHost(totals.host, SnapshotSelf)));
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	ChangeNote(CHANGE_ALL, "", NULL);
}

void
LedgerTakeTurnToRestore(void)
{
	if (SessionRunsDump())
		NameLock(&placements_table, "restore", ExclusiveLock, true);
}
