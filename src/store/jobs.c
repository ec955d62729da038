/*
 * jobs.c
 *	  The stored jobs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "engine/kept.h"
#include "store/jobs.h"
#include "store/access/locks.h"
#include "store/copy/changes.h"
#include "store/gangs.h"
#include "store/placements.h"
#include "store/reservations.h"
#include "store/shared_groups.h"
#include "store/wake.h"
#include "store/supposed.h"
#include "utils/timestamp.h"

enum
{
	JOB_NAME,
	JOB_REQUEST,
	JOB_COUNT = JOB_REQUEST + REQUEST_ARGUMENTS,
	JOB_MIN_COUNT,
	JOB_PLACED,
	JOB_MODE,
	JOB_PRIORITY,
	JOB_QUEUE,
	JOB_OWNER,
	JOB_OWNER_GROUPS,
	JOB_GANG,
	JOB_GANG_SIZE,
	JOB_DURATION,
	JOB_HOLD,
	JOB_REASON,
	JOB_SUBMITTED_AT,
	JOB_ARRIVAL,
	JOB_WAITING,
	JOB_FORCED,
	JOB_SKIPS_DEFAULT_TAGS,
	JOB_FIRST_HOST,
	JOB_ATTACHMENT,
	JOB_ASKED_QUEUE,
	JOB_ASKED_RESOURCES,
	JOB_ASKED_COUNT,
	JOB_ASKED_MIN_COUNT,
	JOB_DEFAULT_PROVIDER,
	JOB_WAITING_KIND
};

enum
{
	BY_NAME,
	BY_WAITING,
	BY_QUEUE,
	BY_GANG
};

Table jobs_table = {
    "sched_job_rows",
    "t" REQUEST_FIELDS(FIELD_TYPE) "iiitittTtivvtzllbbtttRiitl",
    {"sched_job_rows_pkey", "sched_job_rows_waiting", "sched_job_rows_queue", "sched_job_rows_gang"},
    {{"confirmed", 'i'},
     {"stopping", 'i'},
     {"time_limit", 'v'},
     {"gated", 'b'},
     {"blocked_by", 't'},
     {"retired_numbers", 'I'},
     {"returning_numbers", 'I'},
     {"needed", 'i'},
     {"kept_shares", 'j'},
     {"former_options", 'j'},
     {"asked_priority", 'i'},
     {"asked_duration", 'v'},
     {"asked_options", 'j'}}};

#define JOB_CONFIRMED (jobs_table.added[0].column)
#define JOB_STOPPING (jobs_table.added[1].column)
#define JOB_TIME_LIMIT (jobs_table.added[2].column)
#define JOB_GATED (jobs_table.added[3].column)
#define JOB_BLOCKED_BY (jobs_table.added[4].column)
#define JOB_RETIRED (jobs_table.added[5].column)
#define JOB_RETURNING (jobs_table.added[6].column)
#define JOB_NEEDED (jobs_table.added[7].column)
#define JOB_KEPT (jobs_table.added[8].column)
#define JOB_FORMER_OPTIONS (jobs_table.added[9].column)
#define JOB_ASKED_PRIORITY (jobs_table.added[10].column)
#define JOB_ASKED_DURATION (jobs_table.added[11].column)
#define JOB_ASKED_OPTIONS (jobs_table.added[12].column)

/* For a column that is null where it would be 0, and that a database of 0.1.0 may lack. */
static int32
CountIn(const Row *row, int column)
{
	return column == NO_COLUMN || row->nulls[column] ? 0 : DatumGetInt32(row->values[column]);
}

static void
SetCount(Row *row, int column, int32 count)
{
	if (count != 0)
		RowSet(row, column, Int32GetDatum(count));
}

static bool
IsGated(const Row *row)
{
	return JOB_GATED != NO_COLUMN && !row->nulls[JOB_GATED] && DatumGetBool(row->values[JOB_GATED]);
}

static List *
NumbersIn(const Row *row, int column)
{
	List *bounds = RowIntegers(row, column);

	return list_truncate(bounds, list_length(bounds) / 2 * 2);
}

/* Reads the columns that a database of 0.1.0 lacks. */
static void
ReadAdded(Job *job, const Row *row)
{
	job->confirmed = CountIn(row, JOB_CONFIRMED);
	job->stopping = CountIn(row, JOB_STOPPING);
	job->time_limit = RowInterval(row, JOB_TIME_LIMIT);
	job->gated = IsGated(row);
	job->blocked_by = RowText(row, JOB_BLOCKED_BY);
	job->retired = NumbersIn(row, JOB_RETIRED);
	job->returning = NumbersIn(row, JOB_RETURNING);
	job->needed = CountIn(row, JOB_NEEDED);
	job->kept = KeptFromJsonb(RowVarlena(row, JOB_KEPT));
	job->former_options = RowVarlena(row, JOB_FORMER_OPTIONS);
	job->is_altered = !row->nulls[JOB_ASKED_PRIORITY];
	job->asked_priority = CountIn(row, JOB_ASKED_PRIORITY);
	job->asked_duration = RowInterval(row, JOB_ASKED_DURATION);
	job->asked_options = RowVarlena(row, JOB_ASKED_OPTIONS);
}

static void
SetAdded(Row *row, const Job *job)
{
	SetCount(row, JOB_CONFIRMED, job->confirmed);
	SetCount(row, JOB_STOPPING, job->stopping);
	RowSetVarlena(row, JOB_TIME_LIMIT, job->time_limit);
	if (job->gated)
		RowSet(row, JOB_GATED, BoolGetDatum(true));
	RowSetText(row, JOB_BLOCKED_BY, job->blocked_by);
	RowSetIntegers(row, JOB_RETIRED, job->retired);
	RowSetIntegers(row, JOB_RETURNING, job->returning);
	SetCount(row, JOB_NEEDED, job->needed);
	RowSetVarlena(row, JOB_KEPT, KeptToJsonb(job->kept));
	RowSetVarlena(row, JOB_FORMER_OPTIONS, job->former_options);
	if (job->is_altered)
		RowSet(row, JOB_ASKED_PRIORITY, Int32GetDatum(job->asked_priority));
	RowSetVarlena(row, JOB_ASKED_DURATION, job->asked_duration);
	RowSetVarlena(row, JOB_ASKED_OPTIONS, job->asked_options);
}

Job *
JobFromRow(const Row *row)
{
	Job *job = palloc(sizeof(Job));

	*job = (Job){
	    .row = row->tid,
	    .name = RowText(row, JOB_NAME),
	    .count = DatumGetInt32(row->values[JOB_COUNT]),
	    .min_count = DatumGetInt32(row->values[JOB_MIN_COUNT]),
	    .placed = DatumGetInt32(row->values[JOB_PLACED]),
	    .mode = KeywordParse(RowText(row, JOB_MODE), mode_names, "mode"),
	    .priority = DatumGetInt32(row->values[JOB_PRIORITY]),
	    .queue = RowText(row, JOB_QUEUE),
	    .owner = RowText(row, JOB_OWNER),
	    .owner_groups = RowNamesInOrder(row, JOB_OWNER_GROUPS),
	    .gang = RowText(row, JOB_GANG),
	    .gang_size = row->nulls[JOB_GANG_SIZE] ? 0 : DatumGetInt32(row->values[JOB_GANG_SIZE]),
	    .duration = RowInterval(row, JOB_DURATION),
	    .hold = RowInterval(row, JOB_HOLD),
	    .reason = RowText(row, JOB_REASON),
	    .submitted_at = DatumGetTimestampTz(row->values[JOB_SUBMITTED_AT]),
	    .arrival = DatumGetInt64(row->values[JOB_ARRIVAL]),
	    .kind = row->nulls[JOB_WAITING] ? 0 : DatumGetUInt64(row->values[JOB_WAITING_KIND]),
	    .forced = DatumGetBool(row->values[JOB_FORCED]),
	    .skips_default_tags = DatumGetBool(row->values[JOB_SKIPS_DEFAULT_TAGS]),
	    .first_host = RowText(row, JOB_FIRST_HOST),
	    .attachment = RowText(row, JOB_ATTACHMENT),
	    .asked_queue = RowText(row, JOB_ASKED_QUEUE),
	    .asked_resources = RowVarlena(row, JOB_ASKED_RESOURCES),
	    .asked_count = DatumGetInt32(row->values[JOB_ASKED_COUNT]),
	    .asked_min_count = DatumGetInt32(row->values[JOB_ASKED_MIN_COUNT]),
	    .default_provider = RowText(row, JOB_DEFAULT_PROVIDER),
	};

	NullableDatum arguments[REQUEST_ARGUMENTS];

	for (int i = 0; i < REQUEST_ARGUMENTS; i++)
		arguments[i] =
		    (NullableDatum){PointerGetDatum(RowVarlena(row, JOB_REQUEST + i)), row->nulls[JOB_REQUEST + i]};
	JobSetRequest(job, arguments);
	if (JOB_NEEDED != NO_COLUMN)
		ReadAdded(job, row);
	return job;
}

/* NULL for one that is supposed to have ended. */
static Job *
JobAsOf(const Row *row, Snapshot snapshot)
{
	Job *job = JobFromRow(row);

	return IsSupposing(snapshot) ? SupposedJob(job) : job;
}

Job *
JobRead(const char *name, Snapshot snapshot)
{
	RowScan scan;

	ScanName(&scan, &jobs_table, BY_NAME, JOB_NAME, snapshot, name);
	if (!ScanNext(&scan))
		return NULL;

	Job *job = JobAsOf(&scan.row, snapshot);

	ScanEnd(&scan);
	return job;
}

JobLabels
JobLabelsRead(const char *name, Snapshot snapshot)
{
	JobLabels labels = {0};
	RowScan scan;

	ScanName(&scan, &jobs_table, BY_NAME, JOB_NAME, snapshot, name);
	if (!ScanNext(&scan))
		return labels;
	labels.owner = RowText(&scan.row, JOB_OWNER);
	labels.attributes = RowVarlena(&scan.row, JOB_REQUEST + ARG_ATTRIBUTES);
	ScanEnd(&scan);
	return labels;
}

static Job *
LockedJob(const Row *row)
{
	Job *job = JobFromRow(row);

	job->is_locked = true;
	return job;
}

Job *
JobLock(const char *name, bool wait)
{
	Row row;

	return RowLockByName(&jobs_table, name, wait, &row) ? LockedJob(&row) : NULL;
}

Job *
JobRequire(Job *job, const char *name)
{
	if (!job)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("job \"%s\" does not exist", name));
	return job;
}

Job *
JobLockOrReserve(const char *name)
{
	Row row;

	return RowLockOrReserve(&jobs_table, name, &row) ? LockedJob(&row) : NULL;
}

void
JobUnreserve(const char *name)
{
	NameUnlock(&jobs_table, name, ExclusiveLock);
}

static int
CompareArrivals(const ListCell *a, const ListCell *b)
{
	return ((Job *) lfirst(a))->arrival < ((Job *) lfirst(b))->arrival ? -1 : 1;
}

void
JobsScanPending(RowScan *scan, Snapshot snapshot)
{
	ScanIndex(scan, &jobs_table, BY_WAITING, snapshot, 0, NULL);
}

List *
JobsThatKeep(Snapshot snapshot)
{
	List *jobs = NIL;
	RowScan scan;

	for (JobsScanPending(&scan, snapshot); ScanNext(&scan);)
		if (JobRowKeeps(&scan.row))
			jobs = lappend(jobs, JobFromRow(&scan.row));
	return jobs;
}

Job *
JobFetch(ItemPointerData tid, Snapshot snapshot)
{
	Row row;

	RowFetch(&jobs_table, &tid, snapshot, &row);
	return JobAsOf(&row, snapshot);
}

List *
JobsOfGang(const char *gang, Snapshot snapshot)
{
	List *jobs = NIL;
	RowScan scan;

	for (ScanName(&scan, &jobs_table, BY_GANG, JOB_GANG, snapshot, gang); ScanNext(&scan);)
	{
		Job *job = JobAsOf(&scan.row, snapshot);

		if (job)
			jobs = lappend(jobs, job);
	}
	list_sort(jobs, CompareArrivals);
	return jobs;
}

GangCensus
GangCensusTake(const char *gang, int most, Snapshot snapshot)
{
	GangCensus census = {0};
	RowScan scan;

	for (ScanName(&scan, &jobs_table, BY_GANG, JOB_GANG, snapshot, gang); ScanNext(&scan);)
	{
		if (!census.one)
			census.one = JobFromRow(&scan.row);
		census.runs |= CountIn(&scan.row, JOB_PLACED) > CountIn(&scan.row, JOB_STOPPING);
		census.stops |= CountIn(&scan.row, JOB_STOPPING) > 0;
		if (IsGated(&scan.row))
			continue;
		census.has_rows |= !scan.row.nulls[JOB_ATTACHMENT];
		if (++census.jobs == most)
		{
			ScanEnd(&scan);
			break;
		}
	}
	census.done = census.one ? GangDoneCount(gang, snapshot) : 0;
	return census;
}

bool
GangHasJobs(const char *gang)
{
	RowScan scan;

	ScanName(&scan, &jobs_table, BY_GANG, JOB_GANG, SnapshotSelf, gang);
	if (!ScanNext(&scan))
		return false;
	ScanEnd(&scan);
	return true;
}

void
JobsScanQueue(RowScan *scan, const char *queue, Snapshot snapshot)
{
	if (queue)
		ScanName(scan, &jobs_table, BY_QUEUE, JOB_QUEUE, snapshot, queue);
	else
		ScanIndex(scan, &jobs_table, BY_QUEUE, snapshot, 0, NULL);
}

bool
JobRowHasOptions(const Row *row)
{
	return !row->nulls[JOB_REQUEST + ARG_OPTIONS];
}

bool
JobRowKeeps(const Row *row)
{
	return JOB_KEPT != NO_COLUMN && !row->nulls[JOB_KEPT];
}

bool
JobRowHasAttributes(const Row *row)
{
	return !row->nulls[JOB_REQUEST + ARG_ATTRIBUTES];
}

int32
JobRowPlaced(const Row *row)
{
	return DatumGetInt32(row->values[JOB_PLACED]);
}

const text *
JobRowName(const Row *row)
{
	return DatumGetTextPP(row->values[JOB_NAME]);
}

void
JobRowAddFilters(StringInfo key, const Row *row)
{
	static const char columns[] = {JOB_REQUEST + ARG_REQUIRE_TAGS,  JOB_REQUEST + ARG_EXCLUDE_TAGS,
	                               JOB_REQUEST + ARG_PREFER_TAGS,   JOB_REQUEST + ARG_AVOID_TAGS,
	                               JOB_REQUEST + ARG_CONDITION,     JOB_REQUEST + ARG_HOSTS,
	                               JOB_REQUEST + ARG_EXCLUDE_HOSTS, JOB_REQUEST + ARG_PROVIDER,
	                               JOB_REQUEST + ARG_OPTIONS,       JOB_DEFAULT_PROVIDER};
	bool forced = DatumGetBool(row->values[JOB_FORCED]);

	appendStringInfoCharMacro(key, (char) (2 * forced + DatumGetBool(row->values[JOB_SKIPS_DEFAULT_TAGS])));
	for (const char *column = columns; column < columns + lengthof(columns); column++)
	{
		/* The host that a job was adopted on does not bind it. */
		if (row->nulls[(int) *column] || (forced && *column == JOB_REQUEST + ARG_HOSTS))
			continue;

		const struct varlena *value = PG_DETOAST_DATUM_PACKED(row->values[(int) *column]);

		appendStringInfoCharMacro(key, *column);
		KeyAddBytes(key, VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value));
	}
}

Request
JobRowServer(const Row *row)
{
	return (Request){.job = RowText(row, JOB_NAME),
	                 .owner = RowText(row, JOB_OWNER),
	                 .queue = RowText(row, JOB_QUEUE),
	                 .resources = RowVarlena(row, JOB_REQUEST + ARG_RESOURCES),
	                 .attributes = RowVarlena(row, JOB_REQUEST + ARG_ATTRIBUTES)};
}

/*
 * The names of the jobs with that value in the column. The caller has locked out new such jobs, so this goes
 * by the latest rows.
 */
static List *
NamesWhere(int column, const char *value)
{
	List *names = NIL;
	RowScan scan;

	for (ScanAll(&scan, &jobs_table, SnapshotSelf); ScanNext(&scan);)
	{
		char *actual = RowText(&scan.row, column);

		if (actual && strcmp(TrimBlanks(actual), value) == 0)
			names = lappend(names, RowText(&scan.row, JOB_NAME));
	}
	return NamesSort(names);
}

List *
JobNamesOfAttachment(const char *prefix)
{
	return NamesWhere(JOB_ATTACHMENT, TrimBlanks(prefix));
}

char *
JobThatUsesProvider(const char *provider)
{
	List *names = NamesWhere(JOB_REQUEST + ARG_PROVIDER, provider);

	if (!names)
		names = NamesWhere(JOB_DEFAULT_PROVIDER, provider);
	return names ? linitial(names) : NULL;
}

/* The inverse of JobFromRow. */
static void
FillRow(Row *row, const Job *job)
{
	RowClear(row);
	row->tid = job->row;
	RowSetText(row, JOB_NAME, job->name);
	for (int i = 0; i < REQUEST_ARGUMENTS; i++)
		if (!job->arguments[i].isnull)
			RowSet(row, JOB_REQUEST + i, job->arguments[i].value);
	RowSet(row, JOB_COUNT, Int32GetDatum(job->count));
	RowSet(row, JOB_MIN_COUNT, Int32GetDatum(job->min_count));
	RowSet(row, JOB_PLACED, Int32GetDatum(job->placed));
	RowSetText(row, JOB_MODE, mode_names[job->mode]);
	RowSet(row, JOB_PRIORITY, Int32GetDatum(job->priority));
	RowSetText(row, JOB_QUEUE, job->queue);
	RowSetText(row, JOB_OWNER, job->owner);
	RowSetNames(row, JOB_OWNER_GROUPS, job->owner_groups);
	RowSetText(row, JOB_GANG, job->gang);
	if (job->gang_size > 0)
		RowSet(row, JOB_GANG_SIZE, Int32GetDatum(job->gang_size));
	RowSetVarlena(row, JOB_DURATION, job->duration);
	RowSetVarlena(row, JOB_HOLD, job->hold);
	RowSetText(row, JOB_REASON, job->reason);
	RowSet(row, JOB_SUBMITTED_AT, TimestampTzGetDatum(job->submitted_at));
	RowSet(row, JOB_ARRIVAL, Int64GetDatum(job->arrival));
	RowSet(row, JOB_FORCED, BoolGetDatum(job->forced || JobInheritsAdoption(job)));
	RowSet(row, JOB_SKIPS_DEFAULT_TAGS, BoolGetDatum(job->skips_default_tags));
	RowSetText(row, JOB_FIRST_HOST, job->first_host);
	RowSetText(row, JOB_ATTACHMENT, job->attachment);
	RowSetText(row, JOB_ASKED_QUEUE, job->asked_queue);
	RowSetVarlena(row, JOB_ASKED_RESOURCES, job->asked_resources);
	RowSet(row, JOB_ASKED_COUNT, Int32GetDatum(job->asked_count));
	RowSet(row, JOB_ASKED_MIN_COUNT, Int32GetDatum(job->asked_min_count));
	RowSetText(row, JOB_DEFAULT_PROVIDER, job->default_provider);
	TableOid(&jobs_table);
	if (JOB_NEEDED != NO_COLUMN)
		SetAdded(row, job);
	else if (job->gated || job->time_limit)
		RequireUpdatedDatabase();
	if (JobPending(job) == 0)
		return;
	RowSet(row, JOB_WAITING, Int64GetDatum(0));
	RowSet(row, JOB_WAITING_KIND, UInt64GetDatum(job->kind));
}

/* No cycle looks at a job that is held back, so its reason is given here. */
static void
SettleReason(Job *job)
{
	bool was_held_back = NameEquals(job->reason, GATED_REASON) || NameEquals(job->reason, STOPPING_REASON);
	const char *reason = JobPending(job) == 0 ? NULL
	                     : job->gated         ? GATED_REASON
	                     : JobIsHeldBack(job) ? STOPPING_REASON
	                     : was_held_back      ? NEXT_CYCLE_REASON
	                                          : job->reason;

	if (reason != job->reason || NameEquals(reason, NEXT_CYCLE_REASON))
		job->blocked_by = NULL;
	job->reason = reason;
}

void
JobStore(Job *job)
{
	Row row;

	if (JobIsStored(job) || JobPending(job) > 0)
		WorkerWakeAtCommit();
	if (job->kind != 0 || JobPending(job) > 0)
		ChangeNote(CHANGE_PENDING, job->name, NULL);
	if (job->placed > 0 || JobIsStored(job))
		ChangeNote(CHANGE_CHARGED, job->name, NULL);

	/* A job that was waiting may have had room reserved. */
	if (job->reason && JobIsStored(job) && (job->count == 0 || job->gated))
		SectionChanged(&reservation_section);
	if (job->count == 0)
	{
		SharedGroupsLeave(job);
		RowDelete(&jobs_table, &job->row);
		ItemPointerSetInvalid(&job->row);
		return;
	}
	job->min_count = Min(job->min_count, job->count);
	job->confirmed = Min(job->confirmed, JobPending(job));
	SettleReason(job);
	if (job->placed > 0)
		job->first_host = NULL;
	if (job->arrival == 0)
		job->arrival = NextId();
	job->kind = JobPending(job) > 0 ? JobKind(job) | 1 : 0;
	FillRow(&row, job);
	if (JobIsStored(job))
		RowReplace(&jobs_table, &row);
	else
		RowInsert(&jobs_table, &row);
	job->row = row.tid;
}
