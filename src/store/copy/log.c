/*
 * log.c
 *	  The change log: a row or a few for each transaction that changed the fleet, found by its xid.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "libpq/pqformat.h"
#include "storage/predicate.h"
#include "store/copy/changes.h"
#include "store/access/locks.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

/* So that no part is ever toasted. */
#define PART_BYTES (BLCKSZ / 2)

/* Passing over so many rows that are known costs less than starting another index scan. */
#define LONGEST_GAP 8

enum
{
	LOG_XID,
	LOG_PART,
	LOG_CHANGES
};

static Table log_table = {"sched_change_log", "liy", {"sched_change_log_pkey"}};

int change_log_keep = 10000;

static uint64
Widen(TransactionId xid, uint64 nearby)
{
	return nearby + (int32) (xid - (TransactionId) nearby);
}

static int
CompareXids(const void *left, const void *right)
{
	uint64 a = *(const uint64 *) left;
	uint64 b = *(const uint64 *) right;

	return (a > b) - (a < b);
}

void
PositionSet(Position *position, Snapshot snapshot)
{
	/* A standby does not tell transactions from subtransactions, and lists them all as the second. */
	const TransactionId *xids = snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
	int count = snapshot->takenDuringRecovery ? snapshot->subxcnt : (int) snapshot->xcnt;
	uint64 own = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());

	if (position->room <= count)
	{
		uint64 *larger = MemoryContextAlloc(TopMemoryContext, sizeof(uint64) * (count + 1) * 2);

		if (position->running)
			pfree(position->running);
		position->running = larger;
		position->room = (count + 1) * 2;
	}

	/* Widening afresh takes a shared lock, which an unchanged xmax can spare. */
	if (position->xmax == 0 || (TransactionId) position->xmax != snapshot->xmax)
		position->xmax = Widen(snapshot->xmax, U64FromFullTransactionId(ReadNextFullTransactionId()));
	for (position->count = 0; position->count < count; position->count++)
		position->running[position->count] = Widen(xids[position->count], position->xmax);
	if (own != 0 && own < position->xmax)
		position->running[position->count++] = own;
	qsort(position->running, position->count, sizeof(uint64), CompareXids);
}

static bool
PositionHasFinished(const Position *position, uint64 xid)
{
	return xid < position->xmax &&
	       !bsearch(&xid, position->running, position->count, sizeof(uint64), CompareXids);
}

static uint64
PositionXmin(const Position *position)
{
	return position->count > 0 ? position->running[0] : position->xmax;
}

/* The way from an earlier position to a later one, taken forwards or backwards. */
typedef struct Reading
{
	const Position *earlier;
	const Position *later;
	Snapshot snapshot;
	bool backwards;
	ChangeReader reader;
	void *arg;
	const bool *enough;
} Reading;

static void
ReadChange(Change *change, void *arg)
{
	const Reading *reading = arg;

	if (change->kind == CHANGE_PRUNED)
	{
		if ((uint64) pq_getmsgint64(&change->details) <= PositionXmin(reading->earlier))
			return;
		change->kind = CHANGE_ALL;
	}
	reading->reader(change, reading->arg);
}

/* Replays the transactions from "first" up to "end" that finished between the reading's two positions. */
static void
ReadRange(Reading *reading, uint64 first, uint64 end)
{
	ScanKeyData keys[2];
	StringInfoData stream;
	uint64 current = 0;
	RowScan scan;

	initStringInfo(&stream);
	KeyBigint(&keys[0], LOG_XID, BTGreaterEqualStrategyNumber, (int64) first);
	KeyBigint(&keys[1], LOG_XID, BTLessStrategyNumber, (int64) end);
	ScanIndex(&scan, &log_table, 0, reading->snapshot, 2, keys);
	while (ScanNext(&scan))
	{
		uint64 xid = DatumGetInt64(scan.row.values[LOG_XID]);

		if (PositionHasFinished(reading->earlier, xid) || !PositionHasFinished(reading->later, xid))
			continue;
		if (xid != current)
			resetStringInfo(&stream);
		current = xid;

		bytea *part = DatumGetByteaPP(scan.row.values[LOG_CHANGES]);

		/* The last part is the one that is not full. */
		appendBinaryStringInfo(&stream, VARDATA_ANY(part), (int) VARSIZE_ANY_EXHDR(part));
		if (VARSIZE_ANY_EXHDR(part) == PART_BYTES)
			continue;
		if (stream.len / PART_BYTES == DatumGetInt32(scan.row.values[LOG_PART]))
			ChangesDecode(stream.data, stream.len, reading->backwards, ReadChange, reading);
		if (*reading->enough)
		{
			ScanEnd(&scan);
			break;
		}
	}
}

static void
ReadFinishedBetween(Reading *reading)
{
	const Position *earlier = reading->earlier;
	uint64 first = 0;
	uint64 end = 0;

	for (int i = 0; i <= earlier->count && !*reading->enough; i++)
	{
		bool is_tail = i == earlier->count;
		uint64 xid = is_tail ? earlier->xmax : earlier->running[i];

		if (is_tail ? xid >= reading->later->xmax : !PositionHasFinished(reading->later, xid))
			continue;
		if (first != 0 && xid > end + LONGEST_GAP)
		{
			ReadRange(reading, first, end);
			first = 0;
		}
		first = first != 0 ? first : xid;
		end = is_tail ? reading->later->xmax : xid + 1;
	}
	if (first != 0 && !*reading->enough)
		ReadRange(reading, first, end);
}

void
LogRead(const Position *from, const Position *to, Snapshot snapshot, ChangeReader reader, void *arg,
        const bool *enough)
{
	/* Even with nothing to read yet, so that the copy will learn of it if the log is replaced. */
	TableOid(&log_table);
	ReadFinishedBetween(&(Reading){from, to, snapshot, false, reader, arg, enough});

	/* An older snapshot does not see what it must undo, but it keeps those rows from being vacuumed. */
	ReadFinishedBetween(&(Reading){to, from, SnapshotAny, true, reader, arg, enough});
}

void
LogDependOn(Snapshot snapshot)
{
	Relation relation = TableOpen(&log_table, AccessShareLock);
	ScanKeyData key;
	RowScan scan;

	/* The lock catches writers that are yet to commit, and the scan those that have since the snapshot. */
	PredicateLockRelation(relation, snapshot);
	table_close(relation, NoLock);
	KeyBigint(&key, LOG_XID, BTGreaterEqualStrategyNumber,
	          (int64) Widen(snapshot->xmin, U64FromFullTransactionId(ReadNextFullTransactionId())));
	ScanIndex(&scan, &log_table, 0, snapshot, 1, &key);
	while (ScanNext(&scan))
		continue;
}

/*
 * The horizon stays below every open transaction, since a reader that still lists one would otherwise reload
 * after each pruning.
 */
static void
Prune(uint64 xid, StringInfo stream)
{
	uint64 horizon = Min(xid - change_log_keep, Widen(GetLatestSnapshot()->xmin, xid));
	bool pruned = false;
	StringInfoData details;
	ScanKeyData key;
	RowScan scan;

	if (!NameLock(&log_table, "prune", ExclusiveLock, false))
		return;
	KeyBigint(&key, LOG_XID, BTLessStrategyNumber, (int64) horizon);

	Relation relation = TableOpen(&log_table, RowExclusiveLock);

	/*
	 * The log has no replica identity, so that these deletes are not published, and the executor would refuse
	 * them for that. If pg_repack misses them, the rows are only pruned again.
	 */
	PushActiveSnapshot(GetLatestSnapshot());
	ScanIndex(&scan, &log_table, 0, SnapshotSelf, 1, &key);
	for (; ScanNext(&scan); pruned = true)
		simple_heap_delete(relation, &scan.row.tid);
	PopActiveSnapshot();
	table_close(relation, NoLock);
	if (!pruned)
		return;
	initStringInfo(&details);
	pq_sendint64(&details, horizon);
	ChangeEncode(stream, CHANGE_PRUNED, "", &details);
}

/*
 * Whether this transaction prunes the log. The xid is scrambled, since a regular pattern of other
 * transactions could keep every multiple of the period from our writers.
 */
static bool
ShouldPrune(uint64 xid)
{
	uint64 scrambled = (xid * UINT64CONST(0x9E3779B97F4A7C15)) >> 32;

	return xid > (uint64) change_log_keep && scrambled % Max(change_log_keep / 4, 1) == 0;
}

void
LogWrite(StringInfo stream)
{
	/* The transaction may have dropped the extension. */
	if (!log_table.current && !OidIsValid(ExtensionSchema()))
		return;

	uint64 xid = U64FromFullTransactionId(GetTopFullTransactionId());
	Row row;

	if (ShouldPrune(xid))
		Prune(xid, stream);
	RowClear(&row);
	RowSet(&row, LOG_XID, Int64GetDatum((int64) xid));
	for (int part = 0; part <= stream->len / PART_BYTES; part++)
	{
		int start = part * PART_BYTES;

		RowSet(&row, LOG_PART, Int32GetDatum(part));
		RowSetVarlena(&row, LOG_CHANGES,
		              cstring_to_text_with_len(stream->data + start, Min(stream->len - start, PART_BYTES)));
		RowInsert(&log_table, &row);
	}

	/* The commit has already checked deferred constraints, and would drop those of these rows. */
	if (log_table.customized)
		AfterTriggerFireDeferred();
}
