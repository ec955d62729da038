/*
 * hosts.c
 *	  The table sched_hosts, and reading it into a fleet.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "base/json.h"
#include "base/mistakes.h"
#include "base/names.h"
#include "catalog/pg_type.h"
#include "engine/fleet/attributes.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "store/devices.h"
#include "store/hosts.h"
#include "store/access/locks.h"
#include "store/access/restore.h"
#include "store/leases.h"
#include "store/totals.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/rel.h"

Table hosts_table = {"sched_hosts", "tRTjbRj", {"sched_hosts_pkey"}};

/* Most hosts are like many others, so each distinct stored value is worked on once. */
typedef struct HostReader
{
	Fleet *fleet;
	MemoryContext context;
	ByteMap *known;
	StringInfoData key;
} HostReader;

static void
ApplyRatio(ResourceItem *items, const Resources *capacity, const JsonMember *ratio, List **seen)
{
	char *name = ResourceNameNormalize(ratio->key);
	int i = ResourcesFind(capacity, name);

	if (ratio->value.type != jbvNumeric ||
	    DatumGetInt32(DirectFunctionCall2(numeric_cmp, NumericGetDatum(ratio->value.val.numeric),
	                                      NumericGetDatum(int64_to_numeric(0)))) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("overcommit ratio of \"%s\" must be a number that is not negative", name),
		        errhint("Write it as in {\"cpu\": 4}."));
	if (NamesContain(*seen, name))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("overcommit ratio of \"%s\" is given more than once", name));
	*seen = lappend(*seen, name);
	if (i >= 0)
		items[i].amount = AmountScale(name, items[i].amount, ratio->value.val.numeric);
}

static const Resources *
Allocatable(const Row *row)
{
	const Resources *map = row->nulls[HOST_CAPACITY] ? ResourcesEmpty() : RowVarlena(row, HOST_CAPACITY);
	const Jsonb *overcommit = RowVarlena(row, HOST_OVERCOMMIT);

	if (overcommit)
	{
		ResourceItem *items = palloc(sizeof(ResourceItem) * map->count);
		JsonbValue ratios = JsonOf(overcommit);
		List *seen = NIL;
		ListCell *cell;

		JsonCheckObject(overcommit, "overcommit");
		ResourcesCheckCount((int) JB_ROOT_COUNT(overcommit));
		for (int i = 0; i < map->count; i++)
			items[i] = (ResourceItem){ResourceName(map, i), ResourceAmount(map, i)};
		foreach (cell, JsonMembers(&ratios))
			ApplyRatio(items, map, lfirst(cell), &seen);
		map = ResourcesBuild(items, map->count);
	}
	if (!row->nulls[HOST_RESERVED])
		map = ResourcesSubtract(map, RowVarlena(row, HOST_RESERVED));
	ResourcesCheckHostRange(map, "a host");
	return map;
}

static const ArrayType *
Tags(const Row *row)
{
	List *tags = row->nulls[HOST_TAGS] ? NIL : NamesFromArray(row->values[HOST_TAGS], "tag");

	if (list_length(tags) > TAGS_MAX_COUNT)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("host has too many tags"),
		        errdetail("It has %d, and the limit is %d.", list_length(tags), TAGS_MAX_COUNT));
	return DatumGetArrayTypeP(NamesToArray(tags));
}

void
HostCheck(const Row *row)
{
	NameCheck(RowText(row, HOST_NAME), "host");
	Allocatable(row);
	Tags(row);
	if (!row->nulls[HOST_ATTRIBUTES])
		JsonCheckObject(RowVarlena(row, HOST_ATTRIBUTES), "attributes");
}

/* Whether the row gives a column of variable length a value that it did not have. */
static bool
IsNewValue(const Row *row, const Row *old, int column)
{
	return !row->nulls[column] && (!old || old->nulls[column] ||
	                               !datum_image_eq(row->values[column], old->values[column], false, -1));
}

static bool
Differs(const Row *row, const Row *old, int column)
{
	return row->nulls[column] != old->nulls[column] || IsNewValue(row, old, column);
}

static bool
IsEnabled(const Row *row)
{
	return !row->nulls[HOST_ENABLED] && DatumGetBool(row->values[HOST_ENABLED]);
}

bool
HostSupplyDiffers(const Row *row, const Row *old)
{
	return !old || Differs(row, old, HOST_NAME) || Differs(row, old, HOST_CAPACITY) ||
	       Differs(row, old, HOST_RESERVED) || Differs(row, old, HOST_OVERCOMMIT);
}

HostUpdate
HostUpdateOf(Relation relation, HeapTuple before, HeapTuple after)
{
	Row old;
	Row row;

	if (!before || !after)
		return UPDATE_OF_GUARDED;
	RowFromTuple(&old, &hosts_table, relation, before);
	RowFromTuple(&row, &hosts_table, relation, after);
	if (IsEnabled(&row) != IsEnabled(&old) || Differs(&row, &old, HOST_TAGS) || HostSupplyDiffers(&row, &old))
		return UPDATE_OF_GUARDED;
	return Differs(&row, &old, HOST_ATTRIBUTES) ? UPDATE_OF_ATTRIBUTES : UPDATE_OF_NOTHING;
}

static void
WarnIfLacking(const Row *row, const char *column, const char *resource, Mistake kind)
{
	const Resources *capacity = row->nulls[HOST_CAPACITY] ? ResourcesEmpty() : RowVarlena(row, HOST_CAPACITY);

	if (ResourcesFind(capacity, resource) < 0 && MistakeIsNew(kind))
		ereport(WARNING,
		        errmsg("%s of host \"%s\" names \"%s\", which its capacity lacks", column,
		               RowText(row, HOST_NAME), resource),
		        errdetail("That has no effect. The capacity is \"%s\".", ResourcesToText(capacity)));
}

/*
 * Warns of likely mistakes in a host's row. Only what the statement changed is looked at, so that an agent's
 * regular updates stay quiet.
 */
void
HostWarn(const Row *row, const Row *old)
{
	if (IsRestoring())
		return;

	const char *name = RowText(row, HOST_NAME);
	bool new_capacity = IsNewValue(row, old, HOST_CAPACITY);
	ListCell *cell;

	if (IsNewValue(row, old, HOST_NAME))
		WarnOfPaddedHost(name);
	if (IsNewValue(row, old, HOST_TAGS))
		WarnOfPaddedTags(NamesInOrder(row->values[HOST_TAGS], "tag"), (Subject){"host", name});
	if (new_capacity)
		WarnOfFewBytes(RowVarlena(row, HOST_CAPACITY), FEW_BYTES_FOR_HOST,
		               (Subject){"capacity of host", name});
	if (IsNewValue(row, new_capacity ? NULL : old, HOST_RESERVED))
	{
		const Resources *reserved = RowVarlena(row, HOST_RESERVED);

		WarnOfFewBytes(reserved, FEW_BYTES_FOR_INSTANCE, (Subject){"reserved of host", name});
		for (int i = 0; i < reserved->count; i++)
			if (ResourceAmount(reserved, i) > 0)
				WarnIfLacking(row, "reserved", ResourceName(reserved, i), MISTAKE_UNUSED_RESERVE);
	}
	if (IsNewValue(row, new_capacity ? NULL : old, HOST_OVERCOMMIT))
	{
		JsonbValue ratios = JsonOf(RowVarlena(row, HOST_OVERCOMMIT));

		foreach (cell, JsonMembers(&ratios))
			WarnIfLacking(row, "overcommit", ResourceNameNormalize(((JsonMember *) lfirst(cell))->key),
			              MISTAKE_UNUSED_RATIO);
	}
}

const char *
HostColumnThatLists(const Row *row, const char *resource)
{
	const Jsonb *overcommit = RowVarlena(row, HOST_OVERCOMMIT);
	ListCell *cell;

	if (!row->nulls[HOST_CAPACITY] && ResourcesGet(RowVarlena(row, HOST_CAPACITY), resource) > 0)
		return "capacity";
	if (!row->nulls[HOST_RESERVED] && ResourcesGet(RowVarlena(row, HOST_RESERVED), resource) > 0)
		return "reserved";
	if (!overcommit || !JB_ROOT_IS_OBJECT(overcommit))
		return NULL;

	JsonbValue ratios = JsonOf(overcommit);

	foreach (cell, JsonMembers(&ratios))
		if (strcmp(ResourceNameNormalize(((JsonMember *) lfirst(cell))->key), resource) == 0)
			return "overcommit";
	return NULL;
}

static void
AddToKey(StringInfo key, const Row *row, int column)
{
	appendStringInfoCharMacro(key, (char) row->nulls[column]);
	if (!row->nulls[column])
		appendBinaryStringInfo(key, DatumGetPointer(row->values[column]),
		                       (int) VARSIZE_ANY(DatumGetPointer(row->values[column])));
}

static const Jsonb *
AttributesIn(const Row *row)
{
	return row->nulls[HOST_ATTRIBUTES] ? JsonBuildObject(NIL) : DatumGetJsonbP(row->values[HOST_ATTRIBUTES]);
}

static Host
HostFromRow(HostReader *reader, const Row *row)
{
	resetStringInfo(&reader->key);
	AddToKey(&reader->key, row, HOST_CAPACITY);
	AddToKey(&reader->key, row, HOST_RESERVED);
	AddToKey(&reader->key, row, HOST_OVERCOMMIT);
	AddToKey(&reader->key, row, HOST_TAGS);

	ByteMapEntry *entry = ByteMapEnter(reader->known, reader->key.data, reader->key.len);

	if (!entry->value)
	{
		Host *alike = MemoryContextAllocZero(reader->context, sizeof(Host));

		alike->allocatable = FleetShare(reader->fleet, Allocatable(row));
		alike->tags = FleetShare(reader->fleet, Tags(row));
		entry->value = alike;
	}

	Host host = *(Host *) entry->value;

	host.attributes = AttributesShare(reader->fleet, AttributesIn(row));
	return host;
}

static HostReader
HostReaderCreate(Fleet *fleet)
{
	HostReader reader = {fleet, CurrentMemoryContext, ByteMapCreate(CurrentMemoryContext)};

	initStringInfo(&reader.key);
	return reader;
}

Fleet *
HostsLoad(MemoryContext context, Snapshot snapshot)
{
	MemoryContext loading =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg load", ALLOCSET_DEFAULT_SIZES);
	MemoryContext scratch = AllocSetContextCreate(loading, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(loading);
	HostReader reader = HostReaderCreate(FleetCreate(context));
	ByteMap *devices = DevicesOfAllHosts(reader.fleet, snapshot);
	RowScan scan;

	ScanAll(&scan, &hosts_table, snapshot);
	while (ScanNext(&scan))
	{
		MemoryContextSwitchTo(scratch);

		Host host = HostFromRow(&reader, &scan.row);
		const text *name = DatumGetTextPP(scan.row.values[HOST_NAME]);

		if (devices)
			HostSetDevices(reader.fleet, &host,
			               ByteMapGet(devices, VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name)));
		FleetAppend(reader.fleet, name, &host, IsEnabled(&scan.row));
		MemoryContextSwitchTo(loading);
		MemoryContextReset(scratch);
	}
	TotalsLoadAll(reader.fleet, FleetLayOut(reader.fleet), snapshot);
	LeasesLoadAll(reader.fleet, snapshot);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(loading);
	return reader.fleet;
}

bool
HostReread(Fleet *fleet, const char *name, Snapshot snapshot)
{
	int slot = FleetFind(fleet, name);
	RowScan scan;

	ScanName(&scan, &hosts_table, 0, HOST_NAME, snapshot, name);
	if (!ScanNext(&scan))
	{
		if (slot != NO_SLOT)
			FleetRemove(fleet, slot);
		return true;
	}

	HostReader reader = HostReaderCreate(fleet);
	Host host = HostFromRow(&reader, &scan.row);

	HostSetDevices(fleet, &host, DevicesOfHost(fleet, name, snapshot));
	slot = FleetPut(fleet, name, &host, IsEnabled(&scan.row));
	ScanEnd(&scan);
	if (slot == NO_SLOT)
		return false;
	TotalsLoad(fleet, slot, snapshot);
	LeaseLoad(fleet, slot, snapshot);
	return true;
}

void
HostRereadAttributes(Fleet *fleet, const char *name, Snapshot snapshot)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	RowScan scan;

	if (name)
		ScanName(&scan, &hosts_table, 0, HOST_NAME, snapshot, name);
	else
		ScanAll(&scan, &hosts_table, snapshot);
	while (ScanNext(&scan))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		int slot = FleetFind(fleet, RowText(&scan.row, HOST_NAME));

		if (slot != NO_SLOT)
			FleetSetAttributes(fleet, slot, AttributesIn(&scan.row));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

bool
HostIsOutdated(const Fleet *fleet, int slot)
{
	RowScan scan;

	if (!IsolationUsesXactSnapshot())
		return false;
	ScanName(&scan, &hosts_table, 0, HOST_NAME, SnapshotSelf, fleet->hosts[slot].name);
	if (!ScanNext(&scan))
		return true;

	bool is_outdated = AttributesMatter(fleet, slot, AttributesIn(&scan.row));

	ScanEnd(&scan);
	return is_outdated;
}

bool
HostRowIsOutdated(const char *name)
{
	ItemPointerData seen;
	ItemPointerData latest;

	if (!IsolationUsesXactSnapshot())
		return false;

	bool is_same = RowFindByName(&hosts_table, name, SnapshotPushFresh(), &seen) &&
	               RowFindByName(&hosts_table, name, SnapshotSelf, &latest) &&
	               ItemPointerEquals(&seen, &latest);

	PopActiveSnapshot();
	return !is_same;
}

const Jsonb *
HostAttributesRead(const char *name, Snapshot snapshot)
{
	const Jsonb *attributes = NULL;
	RowScan scan;

	for (ScanName(&scan, &hosts_table, 0, HOST_NAME, snapshot, name); ScanNext(&scan);)
		attributes =
		    scan.row.nulls[HOST_ATTRIBUTES] ? JsonBuildObject(NIL) : RowVarlena(&scan.row, HOST_ATTRIBUTES);
	return attributes;
}

Fleet *
HostLoadAlone(const char *name, Snapshot snapshot)
{
	Fleet *fleet = FleetCreate(CurrentMemoryContext);

	FleetLayOut(fleet);
	HostReread(fleet, name, snapshot);
	return fleet;
}

/* Through SQL, since users add columns, constraints and triggers to this table. */
static void
UpdateToDisabled(Relation relation, const char *name)
{
	const char *key = quote_identifier(NameStr(TupleDescAttr(relation->rd_att, HOST_NAME)->attname));
	const char *enabled = quote_identifier(NameStr(TupleDescAttr(relation->rd_att, HOST_ENABLED)->attname));
	const char *update = psprintf("UPDATE %s SET %s = false WHERE %s OPERATOR(pg_catalog.=) $1 RETURNING %s",
	                              ExtensionName(hosts_table.name), enabled, key, enabled);
	bool is_null;

	SPI_connect();
	if (SPI_execute_with_args(update, 1, (Oid[]){TEXTOID}, (Datum[]){CStringGetTextDatum(name)}, NULL, false,
	                          0) != SPI_OK_UPDATE_RETURNING ||
	    SPI_processed == 0 ||
	    DatumGetBool(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null)))
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
		        errmsg("could not disable host \"%s\"", name),
		        errdetail("A trigger or rule on \"%s\" skipped the update or undid it.", hosts_table.name));
	SPI_finish();
}

void
HostDisable(const char *name)
{
	Relation relation = TableOpen(&hosts_table, RowExclusiveLock);
	Row row;

	if (!RowLockByName(&hosts_table, name, true, &row))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("host \"%s\" does not exist", name));

	/* The owner's rights are borrowed only by a caller that needs them. */
	if (pg_class_aclcheck(RelationGetRelid(relation), GetUserId(), ACL_UPDATE) == ACLCHECK_OK)
		UpdateToDisabled(relation, name);
	else
	{
		Sandbox sandbox = ExtensionSandboxEnter(relation->rd_rel->relowner);

		UpdateToDisabled(relation, name);
		SandboxLeave(sandbox);
	}
	table_close(relation, NoLock);

	/* Our own triggers may be disabled, and a drain relies on the guard. */
	TotalsTouch(name);
}
