/*
 * totals.c
 *	  The row of totals that each host has.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "libpq/pqformat.h"
#include "store/access/locks.h"
#include "store/access/own_rows.h"
#include "store/placements.h"
#include "store/totals.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

enum
{
	TOTALS_HOST,
	TOTALS_VERSION,
	TOTALS_INSTANCES,
	TOTALS_USED,
	TOTALS_MARKS
};

/* A kind, a terminator and an amount. */
#define SHORTEST_ENTRY_BYTES 10

Table totals_table = {"sched_host_totals", "tliRy", {"sched_host_totals_pkey"}};

static void
EncodeEntries(StringInfo out, const Tally *tally, bool with_resources)
{
	for (int i = 0; i < tally->count; i++)
	{
		const Key *key = tally->entries[i].key;

		if (key->kind == KEY_RESOURCE && !with_resources)
			continue;
		pq_sendbyte(out, key->kind);
		appendBinaryStringInfo(out, key->name, (int) strlen(key->name) + 1);
		pq_sendint64(out, tally->entries[i].amount);
	}
}

static Tally *
DecodeEntries(Fleet *keys, StringInfo in, int spare)
{
	Tally *tally = TallyCreate((in->len - in->cursor) / SHORTEST_ENTRY_BYTES + spare);

	while (in->cursor < in->len)
	{
		KeyKind kind = pq_getmsgbyte(in);
		const Key *key = FleetKey(keys, kind, pq_getmsgrawstring(in));

		TallyAdd(tally, key, pq_getmsgint64(in));
	}
	return tally;
}

static Tally *
TallyFromRow(Fleet *keys, const Row *row)
{
	const Resources *used = DatumGetResources(row->values[TOTALS_USED]);
	bytea *marks = DatumGetByteaPP(row->values[TOTALS_MARKS]);
	StringInfoData in = {.len = (int) VARSIZE_ANY_EXHDR(marks)};

	/* A copy ends in a terminator, so that a damaged name cannot run past the end. */
	if (in.len > 0)
		in.data = text_to_cstring(marks);

	Tally *tally = DecodeEntries(keys, &in, used->count);

	tally->instances = DatumGetInt32(row->values[TOTALS_INSTANCES]);
	for (int i = 0; i < used->count; i++)
		TallyAdd(tally, FleetKey(keys, KEY_RESOURCE, ResourceName(used, i)),
		         (int64) Min(ResourceAmount(used, i), PG_INT64_MAX));
	return tally;
}

Totals
TotalsFromRow(Fleet *keys, const Row *row)
{
	return (Totals){RowText(row, TOTALS_HOST), DatumGetInt64(row->values[TOTALS_VERSION]), row->tid,
	                TallyFromRow(keys, row)};
}

static void
Install(Fleet *fleet, int slot, const Totals *totals)
{
	Assert(BitIsSet(fleet->present, slot));

	fleet->hosts[slot].version = totals->version;
	fleet->hosts[slot].row = totals->row;
	FleetSetTally(fleet, slot, totals->tally);
}

static bool
IsNamed(const Host *host, const text *name)
{
	Size length = VARSIZE_ANY_EXHDR(name);

	return strncmp(host->name, VARDATA_ANY(name), length) == 0 && host->name[length] == '\0';
}

static bool
IsIdle(const Row *row)
{
	return DatumGetInt32(row->values[TOTALS_INSTANCES]) == 0 &&
	       VARSIZE_ANY_EXHDR(DatumGetPointer(row->values[TOTALS_USED])) ==
	           VARSIZE(ResourcesEmpty()) - VARHDRSZ &&
	       VARSIZE_ANY_EXHDR(DatumGetPointer(row->values[TOTALS_MARKS])) == 0;
}

/* Totals lie mostly in the order of their hosts, and trying the next host spares a miss in the hash table. */
void
TotalsLoadAll(Fleet *fleet, const int32 *slots, Snapshot snapshot)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	int32 *places = palloc(sizeof(int32) * fleet->count);
	int next = 0;
	RowScan scan;

	for (int i = 0; i < fleet->count; i++)
		places[slots[i]] = i;
	for (ScanAll(&scan, &totals_table, snapshot); ScanNext(&scan);)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const Row *row = &scan.row;
		bool guessed = next < fleet->count &&
		               IsNamed(&fleet->hosts[slots[next]], DatumGetTextPP(row->values[TOTALS_HOST]));
		int slot = guessed ? slots[next] : FleetFind(fleet, RowText(row, TOTALS_HOST));

		if (slot != NO_SLOT)
		{
			next = (guessed ? next : places[slot]) + 1;
			fleet->hosts[slot].version = DatumGetInt64(row->values[TOTALS_VERSION]);
			fleet->hosts[slot].row = row->tid;
			if (!IsIdle(row))
				FleetSetTally(fleet, slot, TallyFromRow(fleet, row));
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

void
TotalsLoad(Fleet *fleet, int slot, Snapshot snapshot)
{
	Totals totals = {0};
	RowScan scan;

	ScanName(&scan, &totals_table, 0, TOTALS_HOST, snapshot, fleet->hosts[slot].name);
	if (ScanNext(&scan))
	{
		totals = TotalsFromRow(fleet, &scan.row);
		ScanEnd(&scan);
	}
	Install(fleet, slot, &totals);
}

/* The log is in order of xid and not of commit, so the version says which of two changes is the later. */
void
TotalsReplay(Fleet *fleet, Change *change)
{
	int slot = FleetFind(fleet, change->name);
	Totals totals = {.version = pq_getmsgint64(&change->details)};

	if (slot == NO_SLOT || totals.version <= fleet->hosts[slot].version)
		return;
	pq_copymsgbytes(&change->details, (char *) &totals.row, sizeof(totals.row));

	int32 instances = (int32) pq_getmsgint(&change->details, sizeof(int32));
	Tally *tally = DecodeEntries(fleet, &change->details, 0);

	tally->instances = instances;
	totals.tally = tally;
	Install(fleet, slot, &totals);
	pfree(tally);
}

static void
Write(Totals *totals)
{
	StringInfoData marks;
	Row row;

	initStringInfo(&marks);
	EncodeEntries(&marks, totals->tally, false);
	RowClear(&row);
	row.tid = totals->row;
	RowSetText(&row, TOTALS_HOST, totals->host);
	RowSet(&row, TOTALS_VERSION, Int64GetDatum(++totals->version));
	RowSet(&row, TOTALS_INSTANCES, Int32GetDatum(totals->tally->instances));
	RowSetVarlena(&row, TOTALS_USED, TallyResources(totals->tally));
	RowSetVarlena(&row, TOTALS_MARKS, cstring_to_text_with_len(marks.data, marks.len));
	if (ItemPointerIsValid(&row.tid))
		RowReplace(&totals_table, &row);
	else
		RowInsert(&totals_table, &row);
	pfree(marks.data);
	totals->row = row.tid;
	OwnRowRemember(&totals_table, totals->host, totals->row);
}

void
TotalsReplace(Totals *totals, const Tally *tally)
{
	StringInfoData details;

	/*
	 * The guard is replaced, and never made anew: that is what a rival's lock on the planned version meets.
	 */
	Assert(ItemPointerIsValid(&totals->row));

	totals->tally = tally;
	Write(totals);
	initStringInfo(&details);
	pq_sendint64(&details, totals->version);
	appendBinaryStringInfo(&details, (const char *) &totals->row, sizeof(totals->row));
	pq_sendint32(&details, tally->instances);
	EncodeEntries(&details, tally, true);
	ChangeNote(CHANGE_TOTALS, totals->host, &details);
	pfree(details.data);
}

static Totals
LockOrMake(Fleet *keys, const char *host, bool from_placements, bool *made)
{
	Row row;

	CommandCounterIncrement();
	*made = !OwnRowFetch(&totals_table, host, &row) && !RowLockByName(&totals_table, host, true, &row) &&
	        !RowLockOrReserve(&totals_table, host, &row);
	if (!*made)
		return TotalsFromRow(keys, &row);

	Totals totals = {.host = host,
	                 .tally = PlacementsTally(keys, from_placements ? LatestPlacementsOnHost(host) : NIL)};

	Write(&totals);
	NameUnlock(&totals_table, host, ExclusiveLock);
	ChangeNote(CHANGE_HOST, host, NULL);
	CommandCounterIncrement();
	return totals;
}

Totals
TotalsLock(Fleet *keys, const char *host)
{
	bool made;

	return LockOrMake(keys, host, true, &made);
}

RowState
TotalsTryLock(Fleet *keys, const char *host, const ItemPointerData *version, Totals *totals)
{
	RowState state = ROW_AVAILABLE;
	Row row;

	*totals = (Totals){.host = host};
	if (version)
		totals->row = *version;
	else if (OwnRowFetch(&totals_table, host, &row))
	{
		*totals = TotalsFromRow(keys, &row);
		return ROW_AVAILABLE;
	}
	else
	{
		RowFindByName(&totals_table, host, SnapshotPushFresh(), &totals->row);
		PopActiveSnapshot();
	}
	state = ItemPointerIsValid(&totals->row) ? RowTryLock(&totals_table, &totals->row, &row) : ROW_STALE;
	if (state == ROW_AVAILABLE)
		*totals = TotalsFromRow(keys, &row);
	return state;
}

void
TotalsLockIfAny(const char *host)
{
	Row row;

	if (!OwnRowFetch(&totals_table, host, &row))
		RowLockByName(&totals_table, host, true, &row);
}

void
TotalsEnsure(const char *host)
{
	bool made;

	LockOrMake(FleetCreate(CurrentMemoryContext), host, false, &made);
}

void
TotalsTouch(const char *host)
{
	bool made;
	Totals totals = LockOrMake(FleetCreate(CurrentMemoryContext), host, true, &made);

	if (made)
		return;
	Write(&totals);
	ChangeNote(CHANGE_HOST, host, NULL);
}
