/*
 * placements.c
 *	  The stored placements.
 */
#include "postgres.h"

#include "base/names.h"
#include "catalog/pg_type.h"
#include "commands/sequence.h"
#include "store/placements.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

enum
{
	PLACEMENT_ID,
	PLACEMENT_JOB,
	PLACEMENT_INSTANCE,
	PLACEMENT_HOST,
	PLACEMENT_DEVICES,
	PLACEMENT_RESOURCES,
	PLACEMENT_STATE,
	PLACEMENT_PLACED_AT,
	PLACEMENT_HELD_UNTIL,
	PLACEMENT_ENDS_AT,
	PLACEMENT_DEVICE_AMOUNTS,
	PLACEMENT_GROUPS,
	PLACEMENT_PROJECT,
	PLACEMENT_EXCLUSIVE,
	PLACEMENT_CONDITION,
	PLACEMENT_FROM_HOST,
	PLACEMENT_BALANCED_IN
};

enum
{
	BY_JOB,
	BY_HOST,
	BY_HELD_UNTIL,
	BY_CONVOY,
	BY_ENDS_AT
};

Table placements_table = {"sched_placement_rows",
                          "ltitTRtzzzLTtbttT",
                          {"sched_placement_rows_pkey", "sched_placement_rows_host",
                           "sched_placement_rows_held", "sched_placement_rows_convoy",
                           "sched_placement_rows_ends"},
                          {{"convoy", 'l'}, {"has_arrived", 'b'}}};

#define PLACEMENT_CONVOY (placements_table.added[0].column)
#define PLACEMENT_HAS_ARRIVED (placements_table.added[1].column)

int64
NextId(void)
{
	return nextval_internal(ExtensionRelation("sched_ids"), false);
}

static List *
DevicesFromRow(const Row *row)
{
	Datum *names;
	Datum *amounts;
	int name_count;
	int amount_count;
	List *devices = NIL;

	if (row->nulls[PLACEMENT_DEVICE_AMOUNTS])
		return NIL;
	deconstruct_array(DatumGetArrayTypeP(row->values[PLACEMENT_DEVICES]), TEXTOID, -1, false, TYPALIGN_INT,
	                  &names, NULL, &name_count);
	deconstruct_array(DatumGetArrayTypeP(row->values[PLACEMENT_DEVICE_AMOUNTS]), INT8OID, sizeof(int64),
	                  FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &amounts, NULL, &amount_count);
	for (int i = 0; i < Min(name_count, amount_count); i++)
	{
		DeviceShare *share = palloc(sizeof(DeviceShare));

		*share = (DeviceShare){TextDatumGetCString(names[i]), DatumGetInt64(amounts[i])};
		devices = lappend(devices, share);
	}
	return devices;
}

static TimestampTz
TimeOrNever(const Row *row, int column)
{
	return row->nulls[column] ? NEVER : DatumGetTimestampTz(row->values[column]);
}

Placement *
PlacementFromRow(const Row *row)
{
	Placement *placement = palloc(sizeof(Placement));

	*placement = (Placement){
	    .id = DatumGetInt64(row->values[PLACEMENT_ID]),
	    .row = row->tid,
	    .job = RowText(row, PLACEMENT_JOB),
	    .instance = DatumGetInt32(row->values[PLACEMENT_INSTANCE]),
	    .host = RowText(row, PLACEMENT_HOST),
	    .slot = NO_SLOT,
	    .devices = DevicesFromRow(row),
	    .resources = RowVarlena(row, PLACEMENT_RESOURCES),
	    .state = KeywordParse(RowText(row, PLACEMENT_STATE), placement_state_names, "placement state"),
	    .placed_at = DatumGetTimestampTz(row->values[PLACEMENT_PLACED_AT]),
	    .held_until = TimeOrNever(row, PLACEMENT_HELD_UNTIL),
	    .ends_at = TimeOrNever(row, PLACEMENT_ENDS_AT),
	    .groups = RowNames(row, PLACEMENT_GROUPS),
	    .project = RowText(row, PLACEMENT_PROJECT),
	    .exclusive = DatumGetBool(row->values[PLACEMENT_EXCLUSIVE]),
	    .condition = RowText(row, PLACEMENT_CONDITION),
	    .from = RowText(row, PLACEMENT_FROM_HOST),
	    .balanced_in = RowNames(row, PLACEMENT_BALANCED_IN),
	};
	if (PLACEMENT_CONVOY != NO_COLUMN && !row->nulls[PLACEMENT_CONVOY])
	{
		placement->convoy = DatumGetInt64(row->values[PLACEMENT_CONVOY]);
		placement->has_arrived = DatumGetBool(row->values[PLACEMENT_HAS_ARRIVED]);
	}
	ResourcesCheckHostRange(placement->resources, "a request");
	return placement;
}

static List *
ReadAll(RowScan *scan)
{
	List *placements = NIL;

	while (ScanNext(scan))
		placements = lappend(placements, PlacementFromRow(&scan->row));
	return placements;
}

List *
PlacementsOfJob(const char *job, int32 instance, Snapshot snapshot)
{
	ScanKeyData keys[2];
	RowScan scan;

	KeyText(&keys[0], PLACEMENT_JOB, job);
	KeyInteger(&keys[1], PLACEMENT_INSTANCE, instance);
	ScanIndex(&scan, &placements_table, BY_JOB, snapshot, instance == 0 ? 1 : 2, keys);
	return ReadAll(&scan);
}

List *
PlacementsOnHost(const char *host, Snapshot snapshot)
{
	RowScan scan;

	ScanName(&scan, &placements_table, BY_HOST, PLACEMENT_HOST, snapshot, host);
	return ReadAll(&scan);
}

List *
PlacementsOfConvoy(int64 convoy, Snapshot snapshot)
{
	ScanKeyData key;
	RowScan scan;

	TableOid(&placements_table);
	KeyBigint(&key, PLACEMENT_CONVOY, BTEqualStrategyNumber, convoy);
	ScanIndex(&scan, &placements_table, BY_CONVOY, snapshot, 1, &key);
	return ReadAll(&scan);
}

List *
JobPlacements(const Job *job, int32 instance)
{
	List *placements = PlacementsOfJob(job->name, instance, SnapshotPushFresh());

	PopActiveSnapshot();
	return placements;
}

List *
PlacementsThatEnd(const char *host, Snapshot snapshot)
{
	List *placements = NIL;
	RowScan scan;

	ScanName(&scan, &placements_table, BY_HOST, PLACEMENT_HOST, snapshot, host);
	while (ScanNext(&scan))
		if (!scan.row.nulls[PLACEMENT_ENDS_AT])
			placements = lappend(placements, PlacementFromRow(&scan.row));
	return placements;
}

List *
PlacementsEndingFirst(int count, Snapshot snapshot, TimestampTz *horizon)
{
	TableOid(&placements_table);

	/* A database that has not been updated lacks the index, and the later columns. */
	bool is_in_order = PLACEMENT_CONVOY != NO_COLUMN;
	List *placements = NIL;
	RowScan scan;

	if (is_in_order)
		ScanIndex(&scan, &placements_table, BY_ENDS_AT, snapshot, 0, NULL);
	else
		ScanAll(&scan, &placements_table, snapshot);
	for (*horizon = NEVER; *horizon == NEVER && ScanNext(&scan);)
	{
		TimestampTz ends_at = TimeOrNever(&scan.row, PLACEMENT_ENDS_AT);

		if (is_in_order && list_length(placements) >= count &&
		    ends_at != ((Placement *) llast(placements))->ends_at)
			*horizon = ends_at;
		else if (ends_at != NEVER)
			placements = lappend(placements, PlacementFromRow(&scan.row));
	}
	if (*horizon != NEVER)
		ScanEnd(&scan);
	return placements;
}

TimestampTz
NextLapse(TimestampTz now, Snapshot snapshot)
{
	ScanKeyData key;
	RowScan scan;

	ScanKeyInit(&key, PLACEMENT_HELD_UNTIL + 1, BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT,
	            TimestampTzGetDatum(now));
	ScanIndex(&scan, &placements_table, BY_HELD_UNTIL, snapshot, 1, &key);
	if (!ScanNext(&scan))
		return NEVER;

	TimestampTz next = TimeOrNever(&scan.row, PLACEMENT_HELD_UNTIL);

	ScanEnd(&scan);
	return next;
}

static void
ScanLapsed(RowScan *scan, TimestampTz now, Snapshot snapshot)
{
	ScanKeyData key;

	ScanKeyInit(&key, PLACEMENT_HELD_UNTIL + 1, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
	            TimestampTzGetDatum(now));
	ScanIndex(scan, &placements_table, BY_HELD_UNTIL, snapshot, 1, &key);
}

List *
PlacementsLapsed(TimestampTz now, Snapshot snapshot)
{
	RowScan scan;

	ScanLapsed(&scan, now, snapshot);
	return ReadAll(&scan);
}

List *
JobsWithLapsedHolds(TimestampTz now, Snapshot snapshot)
{
	List *jobs = NIL;
	RowScan scan;

	for (ScanLapsed(&scan, now, snapshot); ScanNext(&scan);)
		jobs = lappend(jobs, RowText(&scan.row, PLACEMENT_JOB));
	return NamesSort(jobs);
}

static void
SetDevices(Row *row, const Placement *placement)
{
	int count = list_length(placement->devices);
	Datum *amounts = palloc(sizeof(Datum) * count);

	for (int i = 0; i < count; i++)
		amounts[i] = Int64GetDatum(((DeviceShare *) list_nth(placement->devices, i))->amount);
	RowSet(row, PLACEMENT_DEVICES, NamesToArray(PlacementDeviceNames(placement)));
	if (count > 0)
		RowSetVarlena(
		    row, PLACEMENT_DEVICE_AMOUNTS,
		    construct_array(amounts, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

void
PlacementStore(Placement *placement)
{
	bool is_new = placement->id == 0 || !ItemPointerIsValid(&placement->row);
	Row row;

	if (placement->id == 0)
		placement->id = NextId();
	RowClear(&row);
	row.tid = placement->row;
	RowSet(&row, PLACEMENT_ID, Int64GetDatum(placement->id));
	RowSetText(&row, PLACEMENT_JOB, placement->job);
	RowSet(&row, PLACEMENT_INSTANCE, Int32GetDatum(placement->instance));
	RowSetText(&row, PLACEMENT_HOST, placement->host);
	SetDevices(&row, placement);
	RowSetVarlena(&row, PLACEMENT_RESOURCES, placement->resources);
	RowSetText(&row, PLACEMENT_STATE, placement_state_names[placement->state]);
	RowSet(&row, PLACEMENT_PLACED_AT, TimestampTzGetDatum(placement->placed_at));
	if (placement->held_until != NEVER)
		RowSet(&row, PLACEMENT_HELD_UNTIL, TimestampTzGetDatum(placement->held_until));
	if (placement->ends_at != NEVER)
		RowSet(&row, PLACEMENT_ENDS_AT, TimestampTzGetDatum(placement->ends_at));
	RowSetNames(&row, PLACEMENT_GROUPS, placement->groups);
	RowSetText(&row, PLACEMENT_PROJECT, placement->project);
	RowSet(&row, PLACEMENT_EXCLUSIVE, BoolGetDatum(placement->exclusive));
	RowSetText(&row, PLACEMENT_CONDITION, placement->condition);
	RowSetText(&row, PLACEMENT_FROM_HOST, placement->state == PLACEMENT_ARRIVING ? placement->from : NULL);
	RowSetNames(&row, PLACEMENT_BALANCED_IN, placement->balanced_in);
	if (placement->convoy != 0)
	{
		/* This refuses a database that has not been updated, and lacks the columns too. */
		TableIndexOid(&placements_table, BY_CONVOY);
		RowSet(&row, PLACEMENT_CONVOY, Int64GetDatum(placement->convoy));
		RowSet(&row, PLACEMENT_HAS_ARRIVED, BoolGetDatum(placement->has_arrived));
	}
	if (is_new)
		RowInsert(&placements_table, &row);
	else
		RowReplace(&placements_table, &row);
	placement->row = row.tid;
}

void
PlacementRemove(Placement *placement)
{
	Assert(ItemPointerIsValid(&placement->row));

	RowDelete(&placements_table, &placement->row);
}
