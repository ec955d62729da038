/*
 * reach_lock.c
 *	  Making writes to pools and writes to hosts take turns, where together they decide what reaches a host.
 *
 * Each side writes its rows first, and then looks for the other's, committed or not. So at least one of two
 * sees the other, and waits for it. A writer of hosts keeps no lock for this, and one that only changes
 * attributes that are no pool's topology takes none.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/json.h"
#include "base/names.h"
#include "storage/lmgr.h"
#include "store/access/locks.h"
#include "store/hosts.h"
#include "store/reach_lock.h"

#define REACH_LOCK "reach"

/* NULL if the host lacks the attribute. */
static const char *
DomainOf(const Jsonb *attributes, const char *topology)
{
	JsonbValue value;

	return JsonGet(attributes, topology, &value) ? JsonToText(&value) : NULL;
}

/* The tier's pools that reach the host. The same pools are the same pointer. */
static const List *
PoolsOfTier(const PoolTier *tier, const Row *host)
{
	const char *domain = host ? DomainOf(RowVarlena(host, HOST_ATTRIBUTES), tier->topology) : NULL;

	return domain ? NameMapGet(tier->by_domain, domain) : NULL;
}

/* Whether the write takes the host into or out of the reach of the pools, or changes what it has within it.
 */
static bool
Concerns(const Pools *pools, const Row *row, const Row *old)
{
	bool has_new_supply = HostSupplyDiffers(row, old);

	foreach_ptr (ResourcePools, alike, pools->resources)
	{
		if (has_new_supply && alike->everywhere != NIL)
			return true;
		foreach_ptr (PoolTier, tier, alike->tiers)
			if (PoolsOfTier(tier, row) != PoolsOfTier(tier, has_new_supply ? NULL : old))
				return true;
	}
	return false;
}

/* An open transaction whose write of a host concerns the pools, if there is one. */
static TransactionId
FindWriter(const Pools *pools)
{
	SnapshotData dirty;
	RowScan scan;

	InitDirtySnapshot(dirty);
	for (ScanAll(&scan, &hosts_table, &dirty); ScanNext(&scan);)
	{
		TransactionId writer = dirty.xmin;
		RowScan committed;

		if (!TransactionIdIsValid(writer))
			continue;
		ScanName(&committed, &hosts_table, 0, HOST_NAME, SnapshotSelf, RowText(&scan.row, HOST_NAME));

		bool is_update = ScanNext(&committed);
		bool concerns = Concerns(pools, &scan.row, is_update ? &committed.row : NULL);

		if (is_update)
			ScanEnd(&committed);
		if (concerns)
		{
			ScanEnd(&scan);
			return writer;
		}
	}
	return InvalidTransactionId;
}

void
ReachLock(const Pools *changed)
{
	for (;;)
	{
		NameLock(&pools_table, REACH_LOCK, ExclusiveLock, true);

		TransactionId writer = FindWriter(changed);

		if (!TransactionIdIsValid(writer))
			return;

		/* The writer may be waiting for the lock. */
		NameUnlock(&pools_table, REACH_LOCK, ExclusiveLock);
		XactLockTableWait(writer, NULL, NULL, XLTW_None);
	}
}

bool
ReachDependsOn(const Row *row, const Row *old)
{
	SnapshotData dirty;

	if (HostSupplyDiffers(row, old))
		return true;
	InitDirtySnapshot(dirty);
	foreach_ptr (char, topology, PoolTopologies(&dirty))
		if (!NameEquals(DomainOf(RowVarlena(row, HOST_ATTRIBUTES), topology),
		                DomainOf(RowVarlena(old, HOST_ATTRIBUTES), topology)))
			return true;
	return false;
}

/* Whether the transaction's snapshot sees the latest version of every pool. */
static bool
SeesLatestPools(void)
{
	Snapshot snapshot = SnapshotPushFresh();
	RowScan scan;
	int64 unseen = 0;

	for (ScanAll(&scan, &pools_table, SnapshotSelf); ScanNext(&scan);)
		unseen++;
	for (ScanAll(&scan, &pools_table, snapshot); ScanNext(&scan);)
		unseen -= RowPeek(&pools_table, &scan.row.tid) != ROW_STALE;
	PopActiveSnapshot();
	return unseen <= 0;
}

void
ReachAwaitPools(void)
{
	if (!TableExists(&pools_table))
		return;
	NameLock(&pools_table, REACH_LOCK, ShareLock, true);
	NameUnlock(&pools_table, REACH_LOCK, ShareLock);

	/* This transaction owns the host's guard, so nothing else would stop its claims on the old pools. */
	if (IsolationUsesXactSnapshot() && !SeesLatestPools())
		RetryOrFail();
}
