/*
 * changes.c
 *	  The changes of this transaction, kept in memory until they go to the log at commit.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "store/copy/changes.h"
#include "store/access/statements.h"
#include "store/wake.h"
#include "utils/memutils.h"

/* Past these, reading everything again is no dearer than following the changes. */
#define MOST_LOGGED_CHANGES 20000
#define MOST_KEPT_BYTES (32 * 1024 * 1024)

typedef struct OwnChange
{
	int offset;
	CommandId command; /* exact for totals, and otherwise not below the one that wrote */
	SubTransactionId subtransaction;
} OwnChange;

/* All in one memory context, made at the first change. */
typedef struct Changes
{
	MemoryContext context;
	StringInfoData stream;
	OwnChange *entries;
	int count;
	int room;
	int reported; /* so many were there at the last reading */
	bool was_read;
} Changes;

static Changes *own;
static CommandId read_command;

/* What the copy has taken in from an earlier transaction, which other snapshots may not see. */
static Changes *undone;
static FullTransactionId committed;

void
ChangeEncode(StringInfo stream, ChangeKind kind, const char *name, const StringInfoData *details)
{
	pq_sendbyte(stream, kind);
	appendBinaryStringInfo(stream, name, (int) strlen(name) + 1);
	pq_sendint32(stream, details ? details->len : 0);
	if (details)
		appendBinaryStringInfo(stream, details->data, details->len);
}

void
ChangesDecode(const char *stream, int length, bool undo, ChangeReader reader, void *arg)
{
	StringInfoData in = {.data = unconstify(char *, stream), .len = length};

	while (in.cursor < in.len)
	{
		Change change = {.kind = pq_getmsgbyte(&in)};

		change.name = pq_getmsgrawstring(&in);
		change.details.len = (int) pq_getmsgint(&in, sizeof(int32));
		change.details.data = unconstify(char *, pq_getmsgbytes(&in, change.details.len));
		if (undo && change.kind == CHANGE_TOTALS)
			change.kind = CHANGE_HOST;
		reader(&change, arg);
	}
}

static Changes *
ChangesCreate(void)
{
	MemoryContext context =
	    AllocSetContextCreate(TopMemoryContext, "schedpg changes", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Changes *changes = palloc0(sizeof(Changes));

	changes->context = context;
	changes->room = 16;
	changes->entries = palloc(sizeof(OwnChange) * changes->room);
	initStringInfo(&changes->stream);
	MemoryContextSwitchTo(caller);
	return changes;
}

static void
Discard(Changes **changes)
{
	if (*changes)
		MemoryContextDelete((*changes)->context);
	*changes = NULL;
}

void
ChangeNote(ChangeKind kind, const char *name, const StringInfoData *details)
{
	/* Storing a job wakes the worker if need be, and totals fall only along with that. */
	if (kind != CHANGE_TOTALS && kind != CHANGE_PENDING && kind != CHANGE_CHARGED &&
	    kind != CHANGE_PLACEMENTS)
		WorkerWakeAtCommit();
	if (!own)
		own = ChangesCreate();
	if (own->stream.len > MOST_KEPT_BYTES)
	{
		own->count = own->reported = own->stream.len = 0;
		kind = CHANGE_ALL;
	}
	if (own->count == own->room)
	{
		own->entries = repalloc(own->entries, sizeof(OwnChange) * own->room * 2);
		own->room *= 2;
	}

	OwnChange entry = {own->stream.len, GetCurrentCommandId(true), GetCurrentSubTransactionId()};

	/* With room made first, the stream never ends in half a change. */
	enlargeStringInfo(&own->stream, (int) strlen(name) + (details ? details->len : 0) + 8);
	ChangeEncode(&own->stream, kind, name, details);
	own->entries[own->count++] = entry;
}

static void
ReadEarlierTransaction(Snapshot snapshot, ChangeReader reader, void *arg)
{
	if (undone)
		ChangesDecode(undone->stream.data, undone->stream.len, true, reader, arg);
	Discard(&undone);

	/* Only an imported snapshot can be older than our last commit. */
	if (FullTransactionIdIsValid(committed) &&
	    XidInMVCCSnapshot(XidFromFullTransactionId(committed), snapshot))
		reader(&(Change){.kind = CHANGE_ALL}, arg);
	committed = InvalidFullTransactionId;
}

void
ChangesReadOwn(Snapshot snapshot, ChangeReader reader, void *arg)
{
	CommandId before = read_command;
	CommandId now = snapshot->curcid;

	ReadEarlierTransaction(snapshot, reader, arg);
	read_command = now;
	if (!own)
		return;

	int first = own->reported;

	while (before != now && first > 0 && own->entries[first - 1].command >= Min(before, now))
		first--;
	for (int i = first; i < own->count; i++)
	{
		const OwnChange *entry = &own->entries[i];
		const char *start = own->stream.data + entry->offset;
		int end = i + 1 < own->count ? entry[1].offset : own->stream.len;
		bool hidden = entry->command >= now;

		if (*start != CHANGE_TOTALS || !hidden || entry->command < before)
			ChangesDecode(start, end - entry->offset, hidden, reader, arg);
	}
	own->reported = own->count;
	own->was_read = true;
}

typedef struct Summary
{
	StringInfoData stream;
	int count;
} Summary;

static void
KeepUnlessAttributes(Change *change, void *arg)
{
	Summary *summary = arg;

	if (change->kind != CHANGE_ATTRIBUTES && ++summary->count <= MOST_LOGGED_CHANGES)
		ChangeEncode(&summary->stream, change->kind, change->name, &change->details);
}

/* Too many changes are summed up: as one to every host's attributes if that is enough, or else to all. */
static void
WriteToLog(void)
{
	Summary summary = {0};

	if (own->count <= MOST_LOGGED_CHANGES)
	{
		LogWrite(&own->stream);
		return;
	}
	initStringInfo(&summary.stream);
	ChangesDecode(own->stream.data, own->stream.len, false, KeepUnlessAttributes, &summary);
	if (summary.count > MOST_LOGGED_CHANGES)
		resetStringInfo(&summary.stream);
	ChangeEncode(&summary.stream, summary.count > MOST_LOGGED_CHANGES ? CHANGE_ALL : CHANGE_ATTRIBUTES, "",
	             NULL);
	LogWrite(&summary.stream);
}

static void
AtTransactionEvent(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		/* There is some only if the trigger that ends a statement is disabled. */
		StatementsFinishWork();
		if (own)
			WriteToLog();
		return;
	}
	if (own && event == XACT_EVENT_COMMIT)
	{
		if (own->was_read)
			committed = GetTopFullTransactionIdIfAny();
	}
	else if (own && own->was_read)
	{
		/* Reading ours has dealt with any that were undone before. */
		undone = own;
		own = NULL;
	}
	Discard(&own);
	read_command = FirstCommandId;
}

static void
AtSubtransactionEvent(SubXactEvent event, SubTransactionId subtransaction, SubTransactionId parent, void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	for (int i = own ? own->count - 1 : -1; i >= 0 && own->entries[i].subtransaction >= subtransaction; i--)
	{
		if (own->stream.data[own->entries[i].offset] == CHANGE_TOTALS)
			own->stream.data[own->entries[i].offset] = CHANGE_HOST;
		own->reported = Min(own->reported, i);
	}
}

void
ChangesInit(void)
{
	RegisterXactCallback(AtTransactionEvent, NULL);
	RegisterSubXactCallback(AtSubtransactionEvent, NULL);
}
