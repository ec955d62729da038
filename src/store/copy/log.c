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

/* What a pruning has cost. A reader that has lost only changes of attributes need not reload. */
typedef struct Horizons
{
	uint64 of_any;    /* the transactions below this are gone */
	uint64 of_others; /* those of them that changed more than attributes are below this */
} Horizons;

static Horizons
HorizonsDecode(StringInfo details)
{
	uint64 of_any = pq_getmsgint64(details);

	/* Version 0.1.0 wrote only the first. */
	return (Horizons){of_any, details->cursor < details->len ? (uint64) pq_getmsgint64(details) : of_any};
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
		Horizons lost = HorizonsDecode(&change->details);

		if (lost.of_any <= PositionXmin(reading->earlier))
			return;
		change->kind = lost.of_others <= PositionXmin(reading->earlier) ? CHANGE_ATTRIBUTES : CHANGE_ALL;
	}
	reading->reader(change, reading->arg);
}

/* Adds the row to the changes of its transaction, and returns whether they are now whole. */
static bool
AddPart(StringInfo stream, const Row *row)
{
	bytea *part = DatumGetByteaPP(row->values[LOG_CHANGES]);
	int number = DatumGetInt32(row->values[LOG_PART]);

	if (number == 0)
		resetStringInfo(stream);
	appendBinaryStringInfo(stream, VARDATA_ANY(part), (int) VARSIZE_ANY_EXHDR(part));

	/* The last part is the one that is not full. */
	return VARSIZE_ANY_EXHDR(part) < PART_BYTES && stream->len / PART_BYTES == number;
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
		if (AddPart(&stream, &scan.row))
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

typedef struct Pruning
{
	Horizons horizons;
	uint64 xid; /* of the row in hand */
} Pruning;

static void
NoteLoss(Change *change, void *arg)
{
	Pruning *pruning = arg;
	uint64 horizon = change->kind == CHANGE_PRUNED       ? HorizonsDecode(&change->details).of_others
	                 : change->kind == CHANGE_ATTRIBUTES ? 0
	                                                     : pruning->xid + 1;

	pruning->horizons.of_others = Max(pruning->horizons.of_others, horizon);
}

/* Deletes the rows below the horizon, and finds out what they said. Returns whether there were any. */
static bool
DeleteBelow(Pruning *pruning)
{
	Relation relation = TableOpen(&log_table, RowExclusiveLock);
	bool pruned = false;
	StringInfoData stream;
	ScanKeyData key;
	RowScan scan;

	initStringInfo(&stream);
	KeyBigint(&key, LOG_XID, BTLessStrategyNumber, (int64) pruning->horizons.of_any);
	for (ScanIndex(&scan, &log_table, 0, SnapshotSelf, 1, &key); ScanNext(&scan); pruned = true)
	{
		pruning->xid = DatumGetInt64(scan.row.values[LOG_XID]);
		if (AddPart(&stream, &scan.row))
			ChangesDecode(stream.data, stream.len, false, NoteLoss, pruning);

		/*
		 * The log has no replica identity, so that these deletes are not published, and the executor would
		 * refuse them for that. If pg_repack misses them, the rows are only pruned again.
		 */
		simple_heap_delete(relation, &scan.row.tid);
	}
	table_close(relation, NoLock);
	return pruned;
}

/*
 * The horizon stays below every open transaction, since a reader that still lists one would otherwise reload
 * after each pruning.
 */
static void
Prune(uint64 xid, StringInfo stream)
{
	Pruning pruning = {.horizons.of_any = Min(xid - change_log_keep, Widen(GetLatestSnapshot()->xmin, xid))};
	StringInfoData details;

	if (!NameLock(&log_table, "prune", ExclusiveLock, false))
		return;
	PushActiveSnapshot(GetLatestSnapshot());

	bool pruned = DeleteBelow(&pruning);

	PopActiveSnapshot();
	if (!pruned)
		return;
	initStringInfo(&details);
	pq_sendint64(&details, pruning.horizons.of_any);
	pq_sendint64(&details, pruning.horizons.of_others);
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
