/*
 * jobs.c
 *	  The stored jobs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "common/hashfn.h"
#include "store/jobs.h"
#include "store/access/locks.h"
#include "store/placements.h"
#include "store/reservations.h"
#include "store/wake.h"
#include "utils/datum.h"
#include "utils/timestamp.h"

enum
{
	JOB_NAME,
	JOB_ARGUMENTS,
	JOB_COUNT = JOB_ARGUMENTS + REQUEST_ARGUMENTS,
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

const char *const mode_names[] = {"now", "try", "wait", "batch", NULL};

Table jobs_table = {
    "sched_job_rows",
    "t"
    "RTTTTtjTTTtj"
    "iiitittTtivvtzllbbtttRiitl",
    {"sched_job_rows_pkey", "sched_job_rows_waiting", "sched_job_rows_queue", "sched_job_rows_gang"},
    {{"confirmed", 'i'}}};

#define JOB_CONFIRMED (jobs_table.added[0].column)

static const Interval *
IntervalIn(const Row *row, int column)
{
	return row->nulls[column] ? NULL
	                          : DatumGetIntervalP(datumCopy(row->values[column], false, sizeof(Interval)));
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
	    .duration = IntervalIn(row, JOB_DURATION),
	    .hold = IntervalIn(row, JOB_HOLD),
	    .reason = RowText(row, JOB_REASON),
	    .submitted_at = DatumGetTimestampTz(row->values[JOB_SUBMITTED_AT]),
	    .arrival = DatumGetInt64(row->values[JOB_ARRIVAL]),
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
	for (int i = 0; i < REQUEST_ARGUMENTS; i++)
		job->arguments[i] = (NullableDatum){PointerGetDatum(RowVarlena(row, JOB_ARGUMENTS + i)),
		                                    row->nulls[JOB_ARGUMENTS + i]};
	if (JOB_CONFIRMED != NO_COLUMN && !row->nulls[JOB_CONFIRMED])
		job->confirmed = DatumGetInt32(row->values[JOB_CONFIRMED]);
	return job;
}

Job *
JobRead(const char *name, Snapshot snapshot)
{
	RowScan scan;

	ScanName(&scan, &jobs_table, BY_NAME, JOB_NAME, snapshot, name);
	if (!ScanNext(&scan))
		return NULL;

	Job *job = JobFromRow(&scan.row);

	ScanEnd(&scan);
	return job;
}

Job *
JobLock(const char *name, bool wait)
{
	Row row;

	return RowLockByName(&jobs_table, name, wait, &row) ? JobFromRow(&row) : NULL;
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

	return RowLockOrReserve(&jobs_table, name, &row) ? JobFromRow(&row) : NULL;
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

List *
JobsPending(Snapshot snapshot)
{
	List *jobs = NIL;
	RowScan scan;

	for (ScanIndex(&scan, &jobs_table, BY_WAITING, snapshot, 0, NULL); ScanNext(&scan);)
		jobs = lappend(jobs, JobFromRow(&scan.row));
	list_sort(jobs, CompareArrivals);
	return jobs;
}

static Job *
FirstPending(PendingCursor *cursor, Snapshot snapshot, int count, ScanKey keys)
{
	RowScan scan;

	ScanIndex(&scan, &jobs_table, BY_WAITING, snapshot, count, keys);
	if (!ScanNext(&scan))
		return NULL;

	Job *job = JobFromRow(&scan.row);

	*cursor = (PendingCursor){true, DatumGetInt64(scan.row.values[JOB_WAITING]),
	                          DatumGetInt64(scan.row.values[JOB_WAITING_KIND])};
	ScanEnd(&scan);
	return job;
}

Job *
JobsNextKind(PendingCursor *cursor, bool skips_need, Snapshot snapshot)
{
	ScanKeyData keys[2];

	if (!cursor->started)
		return FirstPending(cursor, snapshot, 0, NULL);
	if (!skips_need)
	{
		KeyBigint(&keys[0], JOB_WAITING, BTEqualStrategyNumber, cursor->need);
		KeyBigint(&keys[1], JOB_WAITING_KIND, BTGreaterStrategyNumber, cursor->kind);

		Job *job = FirstPending(cursor, snapshot, 2, keys);

		if (job)
			return job;
	}
	KeyBigint(&keys[0], JOB_WAITING, BTGreaterStrategyNumber, cursor->need);
	return FirstPending(cursor, snapshot, 1, keys);
}

List *
JobsOfGang(const char *gang, Snapshot snapshot)
{
	List *jobs = NIL;
	RowScan scan;

	for (ScanName(&scan, &jobs_table, BY_GANG, JOB_GANG, snapshot, gang); ScanNext(&scan);)
		jobs = lappend(jobs, JobFromRow(&scan.row));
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
		census.runs |= DatumGetInt32(scan.row.values[JOB_PLACED]) > 0;
		census.has_rows |= !scan.row.nulls[JOB_ATTACHMENT];
		if (++census.jobs == most)
		{
			ScanEnd(&scan);
			break;
		}
	}
	return census;
}

void
JobsScanQueue(RowScan *scan, const char *queue, Snapshot snapshot)
{
	if (queue)
		ScanName(scan, &jobs_table, BY_QUEUE, JOB_QUEUE, snapshot, queue);
	else
		ScanIndex(scan, &jobs_table, BY_QUEUE, snapshot, 0, NULL);
}

/* What calls this has locked out those who would add to the list, so it goes by the latest rows. */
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
	List *names = NamesWhere(JOB_ARGUMENTS + ARG_PROVIDER, provider);

	return names ? linitial(names) : NULL;
}

static uint64
HashColumns(const Row *row, const int *columns, int count, uint64 hash)
{
	for (int i = 0; i < count; i++)
	{
		const struct varlena *value =
		    row->nulls[columns[i]] ? NULL : PG_DETOAST_DATUM_PACKED(row->values[columns[i]]);

		hash = hash_combine64(hash, value ? hash_bytes_extended((const unsigned char *) VARDATA_ANY(value),
		                                                        (int) VARSIZE_ANY_EXHDR(value), 0)
		                                  : 0);
	}
	return hash;
}

static void
SetWaiting(Row *row, const Job *job)
{
	static const int need[] = {JOB_ARGUMENTS + ARG_RESOURCES, JOB_ARGUMENTS + ARG_OPTIONS};
	static const int others[] = {JOB_QUEUE, JOB_OWNER, JOB_OWNER_GROUPS, JOB_GANG, JOB_FIRST_HOST};
	int64 figures[] = {job->priority,
	                   job->min_count,
	                   job->placed,
	                   job->forced,
	                   job->skips_default_tags,
	                   job->duration ? job->duration->time : -1,
	                   job->duration ? job->duration->day : 0,
	                   job->duration ? job->duration->month : 0};
	uint64 kind = HashColumns(row, others, lengthof(others),
	                          hash_bytes_extended((const unsigned char *) figures, sizeof(figures), 0));

	for (int column = JOB_ARGUMENTS; column < JOB_ARGUMENTS + REQUEST_ARGUMENTS; column++)
		kind = HashColumns(row, &column, 1, kind);
	RowSet(row, JOB_WAITING, UInt64GetDatum(HashColumns(row, need, lengthof(need), 0)));
	RowSet(row, JOB_WAITING_KIND, UInt64GetDatum(kind));
}

static void
FillRow(Row *row, const Job *job)
{
	RowClear(row);
	row->tid = job->row;
	RowSetText(row, JOB_NAME, job->name);
	for (int i = 0; i < REQUEST_ARGUMENTS; i++)
		if (!job->arguments[i].isnull)
			RowSet(row, JOB_ARGUMENTS + i, job->arguments[i].value);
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
	RowSet(row, JOB_FORCED, BoolGetDatum(job->forced));
	RowSet(row, JOB_SKIPS_DEFAULT_TAGS, BoolGetDatum(job->skips_default_tags));
	RowSetText(row, JOB_FIRST_HOST, job->first_host);
	RowSetText(row, JOB_ATTACHMENT, job->attachment);
	RowSetText(row, JOB_ASKED_QUEUE, job->asked_queue);
	RowSetVarlena(row, JOB_ASKED_RESOURCES, job->asked_resources);
	RowSet(row, JOB_ASKED_COUNT, Int32GetDatum(job->asked_count));
	RowSet(row, JOB_ASKED_MIN_COUNT, Int32GetDatum(job->asked_min_count));
	RowSetText(row, JOB_DEFAULT_PROVIDER, job->default_provider);
	if (job->confirmed > 0 && JOB_CONFIRMED != NO_COLUMN)
		RowSet(row, JOB_CONFIRMED, Int32GetDatum(job->confirmed));
	if (JobPending(job) > 0)
		SetWaiting(row, job);
}

void
JobStore(Job *job)
{
	Row row;

	if (JobIsStored(job) || JobPending(job) > 0)
		WorkerWakeAtCommit();
	if (job->count == 0)
	{
		/* A job that was waiting may have had hosts reserved. */
		if (job->reason)
			SectionChanged(&reservation_section);
		RowDelete(&jobs_table, &job->row);
		ItemPointerSetInvalid(&job->row);
		return;
	}
	job->min_count = Min(job->min_count, job->count);
	job->confirmed = Min(job->confirmed, JobPending(job));
	if (JobPending(job) == 0)
		job->reason = NULL;
	if (job->placed > 0)
		job->first_host = NULL;
	if (job->arrival == 0)
		job->arrival = NextId();
	FillRow(&row, job);
	if (JobIsStored(job))
		RowReplace(&jobs_table, &row);
	else
		RowInsert(&jobs_table, &row);
	job->row = row.tid;
}

Request *
JobRequest(const Job *job)
{
	Request *request = RequestFromArguments(job->arguments);

	request->job = job->name;
	request->owner = job->owner;
	request->queue = job->queue;
	request->gang = job->gang;
	request->duration = job->duration;
	if (!request->provider)
		request->provider = job->default_provider;
	request->held = job->hold != NULL && job->confirmed == 0;
	request->stored = JobIsStored(job);
	request->skips_default_tags = job->skips_default_tags && (request->only_named_hosts || job->first_host);
	if (job->forced && JobIsStored(job))
	{
		request->only_named_hosts = request->skips_default_tags = false;
		request->hosts = NIL;
	}
	if (job->first_host)
		RequestKeepToHost(request, job->first_host);
	return request;
}
