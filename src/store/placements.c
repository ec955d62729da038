/*
 * placements.c
 *	  The stored placements.
 */
#include "postgres.h"

#include "base/names.h"
#include "catalog/pg_type.h"
#include "commands/sequence.h"
#include "store/placements.h"
#include "store/supposed.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"
#include "utils/memutils.h"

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
	BY_ENDS_AT,
	BY_ID,
	BY_DEADLINE,
	BY_FROM_HOST
};

Table placements_table = {"sched_placement_rows",
                          "ltitTRtzzzLTtbttT",
                          {"sched_placement_rows_pkey", "sched_placement_rows_host",
                           "sched_placement_rows_held", "sched_placement_rows_convoy",
                           "sched_placement_rows_ends", "sched_placement_rows_id",
                           "sched_placement_rows_deadline", "sched_placement_rows_from"},
                          {{"convoy", 'l'},
                           {"has_arrived", 'b'},
                           {"since", 'z'},
                           {"started_at", 'z'},
                           {"deadline", 'z'},
                           {"began_at", 'z'},
                           {"period", 'i'},
                           {"stop_outcome", 't'},
                           {"stop_detail", 't'},
                           {"shares", 'j'}}};

#define PLACEMENT_CONVOY (placements_table.added[0].column)
#define PLACEMENT_HAS_ARRIVED (placements_table.added[1].column)
#define PLACEMENT_SINCE (placements_table.added[2].column)
#define PLACEMENT_STARTED_AT (placements_table.added[3].column)
#define PLACEMENT_DEADLINE (placements_table.added[4].column)
#define PLACEMENT_BEGAN_AT (placements_table.added[5].column)
#define PLACEMENT_PERIOD (placements_table.added[6].column)
#define PLACEMENT_STOP_OUTCOME (placements_table.added[7].column)
#define PLACEMENT_STOP_DETAIL (placements_table.added[8].column)
#define PLACEMENT_SHARES (placements_table.added[9].column)

bool
DatabaseIsUpdated(void)
{
	TableOid(&placements_table);
	return PLACEMENT_STOP_DETAIL != NO_COLUMN;
}

void
RequireUpdatedDatabase(void)
{
	TableIndexOid(&placements_table, BY_DEADLINE);
}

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

/* Reads the columns that a database of 0.1.0 lacks. */
static void
ReadAdded(Placement *placement, const Row *row)
{
	if (!row->nulls[PLACEMENT_CONVOY])
	{
		placement->convoy = DatumGetInt64(row->values[PLACEMENT_CONVOY]);
		placement->has_arrived = DatumGetBool(row->values[PLACEMENT_HAS_ARRIVED]);
	}
	placement->since = RowTime(row, PLACEMENT_SINCE, placement->placed_at);
	placement->started_at = RowTime(row, PLACEMENT_STARTED_AT, NEVER);
	placement->deadline = RowTime(row, PLACEMENT_DEADLINE, NEVER);
	placement->began_at = RowTime(row, PLACEMENT_BEGAN_AT, placement->placed_at);
	placement->period = row->nulls[PLACEMENT_PERIOD] ? 0 : DatumGetInt32(row->values[PLACEMENT_PERIOD]);
	if (!row->nulls[PLACEMENT_STOP_OUTCOME])
		placement->outcome = KeywordParse(RowText(row, PLACEMENT_STOP_OUTCOME), outcome_names, "outcome");
	placement->detail = RowText(row, PLACEMENT_STOP_DETAIL);
	placement->shares = SharesFromJsonb(RowVarlena(row, PLACEMENT_SHARES));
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
	    .held_until = RowTime(row, PLACEMENT_HELD_UNTIL, NEVER),
	    .ends_at = RowTime(row, PLACEMENT_ENDS_AT, NEVER),
	    .groups = RowNames(row, PLACEMENT_GROUPS),
	    .project = RowText(row, PLACEMENT_PROJECT),
	    .exclusive = DatumGetBool(row->values[PLACEMENT_EXCLUSIVE]),
	    .condition = RowText(row, PLACEMENT_CONDITION),
	    .from = RowText(row, PLACEMENT_FROM_HOST),
	    .balanced_in = RowNames(row, PLACEMENT_BALANCED_IN),
	};
	placement->since = placement->began_at = placement->placed_at;
	placement->started_at = placement->deadline = NEVER;
	if (PLACEMENT_STOP_DETAIL != NO_COLUMN)
		ReadAdded(placement, row);
	ResourcesCheckHostRange(placement->resources, "a request");
	return placement;
}

PlacementGlance
PlacementRowGlance(const Row *row)
{
	bool has_shares = PLACEMENT_SHARES != NO_COLUMN && !row->nulls[PLACEMENT_SHARES];

	return (PlacementGlance){.id = DatumGetInt64(row->values[PLACEMENT_ID]),
	                         .job = DatumGetTextPP(row->values[PLACEMENT_JOB]),
	                         .host = DatumGetTextPP(row->values[PLACEMENT_HOST]),
	                         .shares =
	                             has_shares ? PG_DETOAST_DATUM_PACKED(row->values[PLACEMENT_SHARES]) : NULL};
}

static List *
ReadAll(RowScan *scan)
{
	List *placements = NIL;

	while (ScanNext(scan))
		placements = lappend(placements, PlacementFromRow(&scan->row));
	return placements;
}

static void
ScanJob(RowScan *scan, const char *job, int32 instance, Snapshot snapshot)
{
	ScanKeyData keys[2];

	KeyText(&keys[0], PLACEMENT_JOB, job);
	KeyInteger(&keys[1], PLACEMENT_INSTANCE, instance);
	ScanIndex(scan, &placements_table, BY_JOB, snapshot, instance == 0 ? 1 : 2, keys);
}

List *
PlacementsOfJob(const char *job, int32 instance, Snapshot snapshot)
{
	RowScan scan;

	ScanJob(&scan, job, instance, snapshot);
	return IsSupposing(snapshot) ? SupposedOfJob(ReadAll(&scan), job, instance) : ReadAll(&scan);
}

List *
PlacementsOnHost(const char *host, Snapshot snapshot)
{
	RowScan scan;

	ScanName(&scan, &placements_table, BY_HOST, PLACEMENT_HOST, snapshot, host);
	return IsSupposing(snapshot) ? SupposedOnHost(ReadAll(&scan), host) : ReadAll(&scan);
}

List *
LatestPlacementsOnHost(const char *host)
{
	List *placements = PlacementsOnHost(host, SnapshotPushLatest());

	PopActiveSnapshot();
	return placements;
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
PlacementsArriving(Snapshot snapshot)
{
	RowScan scan;

	ScanIndex(&scan, &placements_table, BY_FROM_HOST, snapshot, 0, NULL);
	return ReadAll(&scan);
}

List *
PlacementsOfConvoys(Snapshot snapshot)
{
	ScanKeyData key;
	RowScan scan;

	if (!DatabaseIsUpdated())
		return NIL;
	TableOid(&placements_table);
	KeyBigint(&key, PLACEMENT_CONVOY, BTGreaterStrategyNumber, 0);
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

void
JobVisitPlacements(const Job *job, void (*visit)(const Placement *placement, void *arg), void *arg)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg placement", ALLOCSET_DEFAULT_SIZES);
	RowScan scan;

	for (ScanJob(&scan, job->name, 0, SnapshotPushFresh()); ScanNext(&scan);)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		visit(PlacementFromRow(&scan.row), arg);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	PopActiveSnapshot();
	MemoryContextDelete(scratch);
}

List *
PlacementsThatEnd(const char *host, Snapshot snapshot)
{
	List *placements = NIL;

	foreach_ptr (Placement, placement, PlacementsOnHost(host, snapshot))
		if (placement->ends_at != NEVER)
			placements = lappend(placements, placement);
	return placements;
}

List *
PlacementsEndingFirst(int count, Snapshot snapshot, TimestampTz *horizon)
{
	if (IsSupposing(snapshot))
		return SupposedEndingFirst(count, horizon);

	/* A database that has not been updated lacks the index. */
	bool is_in_order = DatabaseIsUpdated();
	List *placements = NIL;
	RowScan scan;

	if (is_in_order)
		ScanIndex(&scan, &placements_table, BY_ENDS_AT, snapshot, 0, NULL);
	else
		ScanAll(&scan, &placements_table, snapshot);
	for (*horizon = NEVER; *horizon == NEVER && ScanNext(&scan);)
	{
		TimestampTz ends_at = RowTime(&scan.row, PLACEMENT_ENDS_AT, NEVER);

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

/* The first time after "now" in an indexed column. */
static TimestampTz
NextTimeIn(int index, int column, TimestampTz now, Snapshot snapshot)
{
	ScanKeyData key;
	RowScan scan;

	ScanKeyInit(&key, (AttrNumber) (column + 1), BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT,
	            TimestampTzGetDatum(now));
	ScanIndex(&scan, &placements_table, index, snapshot, 1, &key);
	if (!ScanNext(&scan))
		return NEVER;

	TimestampTz next = RowTime(&scan.row, column, NEVER);

	ScanEnd(&scan);
	return next;
}

TimestampTz
NextLapse(TimestampTz now, Snapshot snapshot)
{
	return NextTimeIn(BY_HELD_UNTIL, PLACEMENT_HELD_UNTIL, now, snapshot);
}

TimestampTz
NextDeadline(TimestampTz now, Snapshot snapshot)
{
	return DatabaseIsUpdated() ? NextTimeIn(BY_DEADLINE, PLACEMENT_DEADLINE, now, snapshot) : NEVER;
}

static void
ScanPast(RowScan *scan, int index, int column, TimestampTz now, Snapshot snapshot)
{
	ScanKeyData key;

	ScanKeyInit(&key, (AttrNumber) (column + 1), BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
	            TimestampTzGetDatum(now));
	ScanIndex(scan, &placements_table, index, snapshot, 1, &key);
}

List *
PlacementsLapsed(TimestampTz now, Snapshot snapshot)
{
	List *lapsed = NIL;
	RowScan scan;

	ScanPast(&scan, BY_HELD_UNTIL, PLACEMENT_HELD_UNTIL, now, snapshot);
	foreach_ptr (Placement, placement, ReadAll(&scan))
		if (HoldHasLapsed(placement, now))
			lapsed = lappend(lapsed, placement);
	return lapsed;
}

static List *
JobsPast(int index, int column, TimestampTz now, Snapshot snapshot)
{
	List *jobs = NIL;
	RowScan scan;

	for (ScanPast(&scan, index, column, now, snapshot); ScanNext(&scan);)
		jobs = lappend(jobs, RowText(&scan.row, PLACEMENT_JOB));
	return NamesSort(jobs);
}

List *
JobsWithLapsedHolds(TimestampTz now, Snapshot snapshot)
{
	return JobsPast(BY_HELD_UNTIL, PLACEMENT_HELD_UNTIL, now, snapshot);
}

List *
JobsPastDeadlines(TimestampTz now, Snapshot snapshot)
{
	return DatabaseIsUpdated() ? JobsPast(BY_DEADLINE, PLACEMENT_DEADLINE, now, snapshot) : NIL;
}

Placement *
PlacementRead(int64 id, Snapshot snapshot)
{
	ScanKeyData key;
	RowScan scan;

	KeyBigint(&key, PLACEMENT_ID, BTEqualStrategyNumber, id);
	ScanIndex(&scan, &placements_table, BY_ID, snapshot, 1, &key);

	List *found = ReadAll(&scan);
	Placement *stored = found ? linitial(found) : NULL;

	return IsSupposing(snapshot) ? SupposedPlacement(stored, id) : stored;
}

/* The inverse of ReadAdded. */
static void
SetAdded(Row *row, const Placement *placement)
{
	if (placement->convoy != 0)
	{
		RowSet(row, PLACEMENT_CONVOY, Int64GetDatum(placement->convoy));
		RowSet(row, PLACEMENT_HAS_ARRIVED, BoolGetDatum(placement->has_arrived));
	}
	RowSetTime(row, PLACEMENT_SINCE, placement->since, placement->placed_at);
	RowSetTime(row, PLACEMENT_STARTED_AT, placement->started_at, NEVER);
	RowSetTime(row, PLACEMENT_DEADLINE, placement->deadline, NEVER);
	RowSetTime(row, PLACEMENT_BEGAN_AT, placement->began_at, placement->placed_at);
	RowSetVarlena(row, PLACEMENT_SHARES, SharesToJsonb(placement->shares, true));
	if (placement->period > 0)
		RowSet(row, PLACEMENT_PERIOD, Int32GetDatum(placement->period));
	if (placement->state != PLACEMENT_STOPPING)
		return;
	RowSetText(row, PLACEMENT_STOP_OUTCOME, outcome_names[placement->outcome]);
	RowSetText(row, PLACEMENT_STOP_DETAIL, placement->detail);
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
	RowSetTime(&row, PLACEMENT_HELD_UNTIL, placement->held_until, NEVER);
	RowSetTime(&row, PLACEMENT_ENDS_AT, placement->ends_at, NEVER);
	RowSetNames(&row, PLACEMENT_GROUPS, placement->groups);
	RowSetText(&row, PLACEMENT_PROJECT, placement->project);
	RowSet(&row, PLACEMENT_EXCLUSIVE, BoolGetDatum(placement->exclusive));
	RowSetText(&row, PLACEMENT_CONDITION, placement->condition);
	RowSetText(&row, PLACEMENT_FROM_HOST, placement->state == PLACEMENT_ARRIVING ? placement->from : NULL);
	RowSetNames(&row, PLACEMENT_BALANCED_IN, placement->balanced_in);
	if (DatabaseIsUpdated())
		SetAdded(&row, placement);
	else if (placement->convoy != 0 || placement->shares != NIL)
		RequireUpdatedDatabase();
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
