/*
 * devices.c
 *	  The table sched_devices: reading it, and keeping it in agreement with hosts and placements.
 *
 * A check is made with the host's totals locked, and on the latest rows, so two writers cannot pass each
 * other.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "engine/breaches.h"
#include "miscadmin.h"
#include "store/devices.h"
#include "store/hosts.h"
#include "store/access/restore.h"
#include "store/placements.h"
#include "store/reach.h"
#include "store/totals.h"
#include "store/traits.h"
#include "utils/memutils.h"

Table devices_table = {"sched_devices", "tttnb", {"sched_devices_pkey"}};

static int64
CapacityOf(const Row *row, const char *resource)
{
	Amount capacity = AmountFromNumeric(resource, DatumGetNumeric(row->values[DEVICE_CAPACITY]));

	if (capacity == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("capacity of device \"%s\" must be above 0", RowText(row, DEVICE_NAME)),
		        errhint("To take a device out of use, set enabled to false."));
	if (capacity > AMOUNT_HOST_MAX)
		ResourcesCheckHostRange(ResourcesBuild(&(ResourceItem){resource, capacity}, 1), "a device");
	return (int64) capacity;
}

const char *
DeviceCheck(const Row *row)
{
	const char *resource = ResourceNameNormalize(RowText(row, DEVICE_RESOURCE));

	NameCheck(RowText(row, DEVICE_HOST), "host");
	NameCheck(RowText(row, DEVICE_NAME), "device");
	CapacityOf(row, resource);
	return resource;
}

static Device *
DeviceFromRow(Fleet *keys, const Row *row)
{
	Device *device = palloc(sizeof(Device));
	const Key *resource = FleetKey(keys, KEY_RESOURCE, ResourceNameNormalize(RowText(row, DEVICE_RESOURCE)));

	*device = (Device){FleetKey(keys, KEY_DEVICE, RowText(row, DEVICE_NAME)), resource,
	                   CapacityOf(row, resource->name), DatumGetBool(row->values[DEVICE_ENABLED])};
	return device;
}

/* Most devices are like those of many other hosts, so each distinct one is worked on once. */
ByteMap *
DevicesOfAllHosts(Fleet *keys, Snapshot snapshot)
{
	ByteMap *hosts = NULL;
	ByteMap *known = ByteMapCreate(CurrentMemoryContext);
	ByteMap *all_traits = TraitsRead(keys, NULL, snapshot);
	StringInfoData key;
	RowScan scan;

	initStringInfo(&key);
	for (ScanAll(&scan, &devices_table, snapshot); ScanNext(&scan);)
	{
		const Datum *values = scan.row.values;
		const text *host = DatumGetTextPP(values[DEVICE_HOST]);
		Traits traits = TraitsOf(all_traits, &scan.row);

		resetStringInfo(&key);
		appendBinaryStringInfo(&key, (const char *) &traits, sizeof(traits));
		for (int column = DEVICE_NAME; column <= DEVICE_CAPACITY; column++)
			appendBinaryStringInfo(&key, DatumGetPointer(values[column]),
			                       (int) VARSIZE_ANY(DatumGetPointer(values[column])));
		appendStringInfoChar(&key, DatumGetBool(values[DEVICE_ENABLED]));

		ByteMapEntry *device = ByteMapEnter(known, key.data, key.len);

		if (!device->value)
		{
			device->value = DeviceFromRow(keys, &scan.row);
			((Device *) device->value)->traits = traits;
		}
		if (!hosts)
			hosts = ByteMapCreate(CurrentMemoryContext);

		ByteMapEntry *entry = ByteMapEnter(hosts, VARDATA_ANY(host), VARSIZE_ANY_EXHDR(host));

		entry->value = lappend(entry->value, device->value);
	}
	return hosts;
}

List *
DevicesOfHost(Fleet *keys, const char *host, Snapshot snapshot)
{
	ByteMap *traits = NULL;
	List *devices = NIL;
	RowScan scan;

	for (ScanName(&scan, &devices_table, 0, DEVICE_HOST, snapshot, host); ScanNext(&scan);)
	{
		Device *device = DeviceFromRow(keys, &scan.row);

		if (devices == NIL)
			traits = TraitsRead(keys, host, snapshot);
		device->traits = TraitsOf(traits, &scan.row);
		devices = lappend(devices, device);
	}
	return devices;
}

static bool
HasRow(Table *table, const char *host)
{
	RowScan scan;

	ScanName(&scan, table, 0, 0, SnapshotSelf, host);
	if (!ScanNext(&scan))
		return false;
	ScanEnd(&scan);
	return true;
}

/* Raises an error if the host of some devices does not exist, or lists a resource that they supply. */
static void
CheckAgainstHost(const char *name)
{
	Fleet *keys = FleetCreate(CurrentMemoryContext);
	Host host = {.allocatable = ResourcesEmpty()};
	RowScan scan;

	/* This checks their number and their sums, and leaves an entry for each of their resources. */
	HostSetDevices(keys, &host, DevicesOfHost(keys, name, SnapshotSelf));
	if (!host.devices)
		return;
	ScanName(&scan, &hosts_table, 0, HOST_NAME, SnapshotSelf, name);
	if (!ScanNext(&scan))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("host \"%s\" does not exist", name),
		        errhint("Add a host to sched_hosts before its devices."));
	for (int i = 0; i < host.allocatable->count; i++)
	{
		const char *resource = ResourceName(host.allocatable, i);
		const char *column = HostColumnThatLists(&scan.row, resource);

		if (column)
			ereport(
			    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			    errmsg("host \"%s\" lists \"%s\" in its %s, and has devices for it", name, resource, column),
			    errhint("Where devices supply a resource, they alone say how much of it there is."));
	}
	ScanEnd(&scan);
}

void
DevicesChanged(const char *host, bool replayed)
{
	if (HasRow(&hosts_table, host))
		TotalsTouch(host);
	else
		ChangeNote(CHANGE_HOST, host, NULL);
	if (!replayed)
		CheckAgainstHost(host);
}

static int64
AmountIn(const Tally *tally, const Key *key)
{
	for (int i = 0; i < tally->count; i++)
		if (tally->entries[i].key == key)
			return tally->entries[i].amount;
	return 0;
}

static void
RefuseToRemove(const char *host, const char *device)
{
	ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
	        errmsg("device \"%s\" of host \"%s\" is in use", device, host),
	        errdetail("Until it is idle, it cannot be removed or given another host, name or resource."),
	        errhint("Set enabled to false, and move or release what is on it."));
}

void
DeviceCheckDeparture(const Row *row, bool was_deleted)
{
	const char *host = RowText(row, DEVICE_HOST);

	if (!HasRow(&hosts_table, host))
		return;

	Fleet *keys = FleetCreate(CurrentMemoryContext);
	const Device *gone = DeviceFromRow(keys, row);
	ListCell *cell;

	if (AmountIn(TotalsLock(keys, host).tally, gone->key) == 0)
		return;

	/*
	 * The same statement may have put its like in its place. A renamed device would leave its work to
	 * another.
	 */
	if (was_deleted)
		foreach (cell, DevicesOfHost(keys, host, SnapshotSelf))
			if (((Device *) lfirst(cell))->key == gone->key &&
			    ((Device *) lfirst(cell))->resource == gone->resource)
				return;
	RefuseToRemove(host, gone->key->name);
}

/*
 * Refuses a new device while the host's work uses the resource on no device or pool. That work may be on any
 * of them, so none could be promised to other work.
 */
void
DeviceCheckArrival(const Row *row)
{
	const char *host = RowText(row, DEVICE_HOST);
	Fleet *keys = FleetCreate(CurrentMemoryContext);
	const Key *resource = DeviceFromRow(keys, row)->resource;
	const Tally *tally = TotalsLock(keys, host).tally;
	int64 used = AmountIn(tally, resource);
	ListCell *cell;

	if (used > 0)
		used -= DrawnFromPools(LatestPlacementsOnHost(host), resource->name);
	if (used <= 0)
		return;
	foreach (cell, DevicesOfHost(keys, host, SnapshotSelf))
		if (((Device *) lfirst(cell))->resource == resource &&
		    AmountIn(tally, ((Device *) lfirst(cell))->key) > 0)
			return;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("host \"%s\" has %s=%s in use on no device", host, resource->name,
	               AmountToText(resource->name, used)),
	        errhint("Release that work, add the devices, and adopt it again with force."));
}

/* Before the truncation, while it can still be seen which hosts it changes. */
void
DevicesCheckTruncate(void)
{
	List *hosts = NIL;
	RowScan scan;
	ListCell *cell;

	if (SessionIsReplica())
		return;
	for (ScanIndex(&scan, &devices_table, 0, SnapshotSelf, 0, NULL); ScanNext(&scan);)
	{
		char *host = RowText(&scan.row, DEVICE_HOST);

		if (hosts == NIL || strcmp(llast(hosts), host) != 0)
			hosts = lappend(hosts, host);
	}

	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	foreach (cell, hosts)
	{
		TotalsTouch(lfirst(cell));

		const Tally *tally = TotalsLock(FleetCreate(scratch), lfirst(cell)).tally;

		for (int i = 0; i < tally->count; i++)
			if (tally->entries[i].key->kind == KEY_DEVICE)
				RefuseToRemove(lfirst(cell), tally->entries[i].key->name);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	TraitsRemoveAll();
}

/* Moves a host's devices to its new name, or deletes them if that is NULL. */
static void
HandOver(const char *old_name, const char *new_name)
{
	RowScan scan;

	CommandCounterIncrement();
	for (ScanName(&scan, &devices_table, 0, DEVICE_HOST, SnapshotSelf, old_name); ScanNext(&scan);)
	{
		Row row = scan.row;

		if (new_name)
		{
			RowSetText(&row, DEVICE_HOST, new_name);
			RowRename(&devices_table, &row);
		}
		else
			RowDelete(&devices_table, &scan.row.tid);
	}
	TraitsFollow(old_name, NULL, new_name, NULL);
	if (new_name)
		ChangeNote(CHANGE_HOST, new_name, NULL);
}

void
DevicesFollowHost(const char *old_name, const char *new_name, bool replayed)
{
	/* A publisher sends what it did to its devices as well. */
	if (SessionIsReplica())
		return;

	/* The statement that deletes a host may have put another of that name in its place. */
	if (old_name && (new_name ? strcmp(old_name, new_name) != 0 : !HasRow(&hosts_table, old_name)))
		HandOver(old_name, new_name);
	if (new_name && !replayed && HasRow(&devices_table, new_name))
		CheckAgainstHost(new_name);
}

void
DevicesRemoveAll(void)
{
	RowScan scan;

	if (SessionIsReplica())
		return;
	CommandCounterIncrement();
	for (ScanAll(&scan, &devices_table, SnapshotSelf); ScanNext(&scan);)
		RowDelete(&devices_table, &scan.row.tid);
	TraitsRemoveAll();
}

/* Reports the host's devices that are overbooked, or in use without existing. */
static void
AuditHost(const Fleet *fleet, int slot, FindingReporter report, void *arg)
{
	const Host *host = &fleet->hosts[slot];
	const Tally *tally = fleet->usage->tallies[slot];
	List *used = NIL;
	ListCell *cell;

	for (int i = 0; tally && i < tally->count; i++)
		if (tally->entries[i].key->kind == KEY_DEVICE)
			used = lappend(used, unconstify(char *, tally->entries[i].key->name));
	foreach (cell, NamesSort(used))
	{
		const Device *device = DeviceFind(host->devices, lfirst(cell));
		const char *overbooking = device ? OverbookingDescribe(fleet, slot, device->key) : NULL;

		if (!device)
			report("device", host->name,
			       psprintf("device \"%s\" is in use and does not exist", (char *) lfirst(cell)), arg);
		else if (overbooking)
			report("overbooked", host->name, overbooking, arg);
	}
}

void
DevicesAudit(Fleet *fleet, FindingReporter report, void *arg)
{
	for (int rank = 0; rank < fleet->count; rank++)
	{
		CHECK_FOR_INTERRUPTS();
		AuditHost(fleet, fleet->by_name[rank], report, arg);
	}
}
