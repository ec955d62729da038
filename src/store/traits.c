/*
 * traits.c
 *	  The table sched_device_traits: reading it, and keeping it in agreement with the devices.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/json.h"
#include "base/names.h"
#include "store/access/restore.h"
#include "store/devices.h"
#include "store/traits.h"

Table traits_table = {"sched_device_traits", "ttTj", {"sched_device_traits_pkey"}};

Traits
TraitsFromRow(Fleet *keys, const Row *row, int tags_column, const char *what)
{
	List *tags = row->nulls[tags_column] ? NIL : NamesFromArray(row->values[tags_column], "tag");
	const Jsonb *attributes = RowVarlena(row, tags_column + 1);
	Traits traits = {0};

	if (list_length(tags) > TAGS_MAX_COUNT)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("%s has too many tags", what),
		        errdetail("It has %d, and the limit is %d.", list_length(tags), TAGS_MAX_COUNT));
	if (attributes)
		JsonCheckObject(attributes, "attributes");
	if (tags != NIL)
		traits.tags = FleetShare(keys, DatumGetPointer(NamesToArray(tags)));
	if (attributes && JB_ROOT_COUNT(attributes) > 0)
		traits.attributes = FleetShare(keys, attributes);
	return traits;
}

/* Writes the names of the host and the device, and returns their length. */
static Size
SpellDevice(char *spelling, const Row *row)
{
	Size length = 0;

	for (int column = TRAITS_HOST; column <= TRAITS_DEVICE; column++)
	{
		const text *name = DatumGetTextPP(row->values[column]);
		Size size = Min(VARSIZE_ANY_EXHDR(name), NAME_MAX_BYTES);

		memcpy(spelling + length, VARDATA_ANY(name), size);
		length += size;
		spelling[length++] = '\0';
	}
	return length;
}

ByteMap *
TraitsRead(Fleet *keys, const char *host, Snapshot snapshot)
{
	char spelling[2 * (NAME_MAX_BYTES + 1)];
	ByteMap *map = NULL;
	RowScan scan;

	if (!TableExists(&traits_table))
		return NULL;
	if (host)
		ScanName(&scan, &traits_table, 0, TRAITS_HOST, snapshot, host);
	else
		ScanAll(&scan, &traits_table, snapshot);
	while (ScanNext(&scan))
	{
		Traits *traits = palloc(sizeof(Traits));

		*traits = TraitsFromRow(keys, &scan.row, TRAITS_TAGS, "device");
		if (!map)
			map = ByteMapCreate(CurrentMemoryContext);
		ByteMapEnter(map, spelling, SpellDevice(spelling, &scan.row))->value = traits;
	}
	return map;
}

Traits
TraitsOf(ByteMap *traits, const Row *row)
{
	char spelling[2 * (NAME_MAX_BYTES + 1)];
	const Traits *found = traits ? ByteMapGet(traits, spelling, SpellDevice(spelling, row)) : NULL;

	return found ? *found : (Traits){0};
}

void
TraitsWarn(const Traits *traits, Subject subject)
{
	static const char *const built_in[] = {"name", "tags", "capacity", "used", "free"};

	if (IsRestoring())
		return;
	if (traits->tags)
		WarnOfPaddedTags(NamesFromArray(PointerGetDatum(traits->tags), "tag"), subject);
	for (int i = 0; i < (int) lengthof(built_in); i++)
		if (JsonGet(traits->attributes, built_in[i], &(JsonbValue){0}) &&
		    MistakeIsNew(MISTAKE_HIDDEN_ATTRIBUTE))
			ereport(WARNING,
			        errmsg("attribute \"%s\" of %s \"%s\" is hidden from conditions", built_in[i],
			               subject.what, subject.name),
			        errdetail("They see the built-in field of that name."));
}

/* Both tables begin with the names of the host and the device. */
static void
ScanDevice(RowScan *scan, Table *table, Snapshot snapshot, const char *host, const char *device)
{
	ScanKeyData keys[2];

	KeyText(&keys[0], TRAITS_HOST, host);
	if (device)
		KeyText(&keys[1], TRAITS_DEVICE, device);
	ScanIndex(scan, table, 0, snapshot, device ? 2 : 1, keys);
}

static bool
HasDevice(Table *table, Snapshot snapshot, const char *host, const char *device)
{
	RowScan scan;

	ScanDevice(&scan, table, snapshot, host, device);
	if (!ScanNext(&scan))
		return false;
	ScanEnd(&scan);
	return true;
}

void
TraitsCheckDevice(const char *host, const char *device)
{
	if (!HasDevice(&devices_table, SnapshotSelf, host, device) &&
	    HasDevice(&traits_table, SnapshotSelf, host, device))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("device \"%s\" of host \"%s\" does not exist", device, host),
		        errhint("Add a device to sched_devices before its traits."));
}

void
TraitsFollow(const char *host, const char *device, const char *new_host, const char *new_device)
{
	RowScan scan;

	/* The statement that deletes a device may have put another of that name in its place. */
	if (!TableExists(&traits_table) || (!new_host && HasDevice(&devices_table, SnapshotSelf, host, device)))
		return;
	CommandCounterIncrement();
	for (ScanDevice(&scan, &traits_table, SnapshotSelf, host, device); ScanNext(&scan);)
	{
		Row row = scan.row;

		if (!new_host)
		{
			RowDelete(&traits_table, &scan.row.tid);
			continue;
		}
		RowSetText(&row, TRAITS_HOST, new_host);
		if (new_device)
			RowSetText(&row, TRAITS_DEVICE, new_device);
		RowRename(&traits_table, &row);
	}
}

void
TraitsRemoveAll(void)
{
	RowScan scan;

	if (!TableExists(&traits_table))
		return;
	CommandCounterIncrement();
	for (ScanAll(&scan, &traits_table, SnapshotSelf); ScanNext(&scan);)
		RowDelete(&traits_table, &scan.row.tid);
}

void
TraitsAudit(const Fleet *fleet, FindingReporter report, void *arg)
{
	RowScan scan;

	if (!TableExists(&traits_table))
		return;
	for (ScanIndex(&scan, &traits_table, 0, GetActiveSnapshot(), 0, NULL); ScanNext(&scan);)
	{
		const char *host = RowText(&scan.row, TRAITS_HOST);
		const char *device = RowText(&scan.row, TRAITS_DEVICE);
		int slot = FleetFind(fleet, host);

		if (slot == NO_SLOT || !DeviceFind(fleet->hosts[slot].devices, device))
			report("device", host, psprintf("device \"%s\" has traits and does not exist", device), arg);
	}
}
