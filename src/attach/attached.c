/*
 * attached.c
 *	  What happens before and after the rows and statements of an attached table.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "base/names.h"
#include "base/typed_text.h"
#include "miscadmin.h"
#include "attach/attached.h"
#include "commit/commit.h"
#include "engine/parts.h"
#include "store/jobs.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "verbs/verbs.h"

typedef struct NotedRow
{
	Oid relation;
	SubTransactionId subtransaction;
	int depth;
	char *key;
	char *host;
} NotedRow;

/*
 * All are in TopTransactionContext. A table has at most one provisional claim, which its next row verifies.
 * The unsettled rows are those that differ from their jobs. A stale row still has the noted host, which its
 * job has lost or left through the claim of another row.
 */
static List *provisional;
static List *unsettled;
static List *stale;
static ByteMap *stale_by_job; /* of those rows, or NULL until it is needed again */

static int
TriggerDepth(void)
{
	return DatumGetInt32(DirectFunctionCall1(pg_trigger_depth, 0));
}

static void
Note(List **rows, const AttachedTable *table, const char *key, const char *host)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	NotedRow *row = palloc(sizeof(NotedRow));

	*row = (NotedRow){table->attachment->relation, GetCurrentSubTransactionId(), TriggerDepth(), pstrdup(key),
	                  host ? pstrdup(host) : NULL};
	*rows = lappend(*rows, row);
	MemoryContextSwitchTo(caller);
}

/*
 * Removes and returns the noted rows that belong to this statement, of one table or for NULL of all. A
 * statement that a trigger runs, perhaps as another role, leaves the rows of the outer one alone.
 */
static List *
Take(List **rows, const AttachedTable *table)
{
	List *taken = NIL;
	int depth = TriggerDepth();
	int left = 0;
	ListCell *cell;

	foreach (cell, *rows)
		if ((!table || ((NotedRow *) lfirst(cell))->relation == table->attachment->relation) &&
		    ((NotedRow *) lfirst(cell))->depth >= depth)
			taken = lappend(taken, lfirst(cell));
		else
			lfirst(list_nth_cell(*rows, left++)) = lfirst(cell);
	if (left == 0)
		list_free(*rows);
	*rows = left > 0 ? list_truncate(*rows, left) : NIL;
	return taken;
}

static void
Forget(NotedRow *row)
{
	if (row->host)
		pfree(row->host);
	pfree(row->key);
	pfree(row);
}

static void
AtTransactionEvent(XactEvent event, void *arg)
{
	provisional = unsettled = stale = NIL;
	stale_by_job = NULL;
}

static void
AtSubtransactionEvent(SubXactEvent event, SubTransactionId subtransaction, SubTransactionId parent, void *arg)
{
	List **lists[] = {&provisional, &unsettled, &stale};
	int stale_before = list_length(stale);

	for (int i = 0; event == SUBXACT_EVENT_ABORT_SUB && i < (int) lengthof(lists); i++)
		while (*lists[i] && ((NotedRow *) llast(*lists[i]))->subtransaction >= subtransaction)
			*lists[i] = list_delete_last(*lists[i]);
	if (list_length(stale) < stale_before)
		stale_by_job = NULL;
}

void
AttachedInit(void)
{
	RegisterXactCallback(AtTransactionEvent, NULL);
	RegisterSubXactCallback(AtSubtransactionEvent, NULL);
}

static const NullableDatum *
StoredRequest(AttachedTable *table, HeapTuple stored)
{
	return stored ? RowRequest(table, RowCompleted(table, stored, true)) : NULL;
}

static bool
IsPhantom(AttachedTable *table, const NotedRow *claim)
{
	HeapTuple stored = AttachedFetch(table, claim->key, SnapshotSelf);

	if (!stored)
		return true;
	if (claim->host && NameEquals(AttachedHost(table, stored), claim->host))
		return false;
	return !StoredRequest(table, stored) || (claim->host && !AttachedHost(table, stored));
}

static void
VerifyProvisional(AttachedTable *table)
{
	ListCell *cell;

	foreach (cell, Take(&provisional, table))
	{
		NotedRow *claim = lfirst(cell);

		if (IsPhantom(table, claim))
			RowJobsRelease(table->attachment, list_make1(RowJobName(table->attachment, claim->key)),
			               OUTCOME_VOID);
		Forget(claim);
	}
}

/*
 * Submits the job of a row that is not stored yet, and returns the row's host. A refusal is put off until the
 * row is stored, unless it could not be stored without a host.
 */
static const char *
ClaimProvisionally(AttachedTable *table, const char *key, const NullableDatum *arguments, const char *given,
                   bool inserts)
{
	Job *job = RowJob(table, arguments, NULL);
	Job *existing = LockJobOrName(job->name);
	bool defers = job->mode == MODE_NOW && (given || !AttachedHostIsRequired(table));

	if (existing)
		return given || !existing->attachment ? given : RowJobHost(existing);
	if (defers)
		job->mode = MODE_TRY;

	/* An eviction cannot be taken back, so it waits for the end of the statement, like a refusal. */
	job->may_be_void = inserts && job->request.evict_others == FLAG_TRUE &&
	                   (given ? defers : !AttachedHostIsRequired(table)) && AttachedHasOtherKeys(table);

	const char *host = RowJobSubmit(job, arguments, given);

	if (JobIsStored(job))
		Note(&provisional, table, key, host);

	/* A job that waits, as a gated one does, has not been refused. Its row has no host meanwhile. */
	return host || !defers || (JobIsStored(job) && !AttachedHostIsRequired(table)) ? host : given;
}

static void
CheckKeyIsKept(const AttachedTable *table, HeapTuple old, const char *key)
{
	if (old && !NameEquals(AttachedKey(table, old), key))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot change the key of a row in attached table \"%s\"",
		               RelationGetRelationName(table->relation)),
		        errdetail("The key names the job \"%s\".",
		                  RowJobName(table->attachment, AttachedKey(table, old))));
}

static Job *
JobOfKey(const AttachedTable *table, const char *key)
{
	return JobRead(RowJobName(table->attachment, key), SnapshotSelf);
}

static void
IndexStale(NotedRow *row)
{
	const Attachment *attachment = AttachmentOfRelation(row->relation);

	if (attachment)
		NameMapEnter(stale_by_job, RowJobName(attachment, row->key))->value = row;
}

static void
NoteStale(const AttachedTable *table, const char *key)
{
	HeapTuple stored = AttachedFetch(table, key, SnapshotSelf);

	if (!stored)
		return;
	Note(&stale, table, key, AttachedHost(table, stored));
	if (stale_by_job)
		IndexStale(llast(stale));
}

static const char *
HostOfKey(const AttachedTable *table, const char *key)
{
	const Job *job = JobOfKey(table, key);

	return job ? RowJobHost(job) : NULL;
}

/* The row as it would be if the host of its job had been written at once. */
static HeapTuple
Refreshed(const AttachedTable *table, HeapTuple tuple)
{
	const char *key = tuple && stale ? AttachedKey(table, tuple) : NULL;

	if (!key)
		return tuple;
	if (!stale_by_job)
	{
		stale_by_job = ByteMapCreate(TopTransactionContext);
		foreach_ptr (NotedRow, row, stale)
			IndexStale(row);
	}

	const NotedRow *row = NameMapGet(stale_by_job, RowJobName(table->attachment, key));

	if (!row || !NameEquals(AttachedHost(table, tuple), row->host))
		return tuple;

	const char *host = HostOfKey(table, key);

	return host || !AttachedHostIsRequired(table) ? AttachedWithHost(table, tuple, host) : tuple;
}

/* Writes the hosts of the stale rows, unless the statement has given them others. */
static void
WriteStale(void)
{
	List *rows = Take(&stale, NULL);

	if (rows)
		stale_by_job = NULL;
	foreach_ptr (NotedRow, row, rows)
	{
		const Attachment *attachment = AttachmentOfRelation(row->relation);
		Relation relation = attachment ? try_table_open(row->relation, RowExclusiveLock) : NULL;

		if (!relation)
			continue;

		const AttachedTable *table = AttachedTableDescribe(attachment, relation);

		if (!table->fault)
			CommitStaleRow(table, row->key, row->host, HostOfKey(table, row->key));
		table_close(relation, NoLock);
		CHECK_FOR_INTERRUPTS();
	}
}

/*
 * Whether the old row had the same host and request. If so, a row whose job was released stays without one.
 */
static bool
AsksAsBefore(AttachedTable *table, HeapTuple old, const char *host, const NullableDatum *request)
{
	return old && NameEquals(AttachedHost(table, old), host) &&
	       RowRequestsEqual(StoredRequest(table, old), request);
}

static const char *
HostToStore(AttachedTable *table, HeapTuple old, HeapTuple new, const char *key, const char *given)
{
	/* DO UPDATE SET host = excluded.host must find the host that the conflicting row has. */
	HeapTuple conflicting = old ? NULL : AttachedFetch(table, key, SnapshotSelf);

	if (conflicting)
		return given ? given : AttachedHost(table, conflicting);

	const NullableDatum *request = RowRequest(table, new);
	const Job *job = old ? JobOfKey(table, key) : NULL;

	if (!request)
		return job && NameEquals(AttachedHost(table, old), given) && !AttachedHostIsRequired(table) ? NULL
		                                                                                            : given;
	if (job)
		return given ? given : RowJobHost(job);
	return AsksAsBefore(table, old, given, request) ? given
	                                                : ClaimProvisionally(table, key, request, given, !old);
}

static HeapTuple
RowToStore(AttachedTable *table, HeapTuple old, HeapTuple new)
{
	HeapTuple completed = RowCompleted(table, new, false);
	const char *key = AttachedKey(table, completed);
	const char *given = AttachedHost(table, new);

	/* Without a key the row fails its constraint next. */
	if (!key || (old && AttachedIsWritingHost(table, key)))
		return new;
	CheckKeyIsKept(table, old, key);
	VerifyProvisional(table);

	const char *host = HostToStore(table, old, completed, key, given);

	return NameEquals(host, given) ? new : AttachedWithHost(table, new, host);
}

/* PostgreSQL would refuse to update a row that we had written on the way to it, so we write none from here.
 */
HeapTuple
AttachedBeforeRow(AttachedTable *table, HeapTuple old, HeapTuple new)
{
	void (*const outer)(const AttachedTable *, const char *) = attached_defer_host;
	HeapTuple volatile to_store;

	attached_defer_host = NoteStale;
	PG_TRY();
	{
		to_store = RowToStore(table, Refreshed(table, old), old ? Refreshed(table, new) : new);
	}
	PG_FINALLY();
	{
		attached_defer_host = outer;
	}
	PG_END_TRY();
	return to_store;
}

/* Whether a row that got no host while it was being stored is left without one. */
static bool
TriesOnce(const Job *job)
{
	return job->mode == MODE_TRY && job->request.evict_others != FLAG_TRUE;
}

/*
 * Whether the row and its job agree already. It goes by the job and not by the old row, whose request may
 * depend on tables that have changed since.
 */
static bool
IsSettled(AttachedTable *table, HeapTuple old, HeapTuple new, const char *key)
{
	const NullableDatum *request = StoredRequest(table, new);
	const char *host = AttachedHost(table, new);

	if (old && AttachedIsWritingHost(table, key))
		return RowRequestsEqual(StoredRequest(table, old), request);

	const Job *job = JobOfKey(table, key);

	if (!job)
		return !request || AsksAsBefore(table, old, host, request) ||
		       (!host && TriesOnce(RowJob(table, request, NULL)));
	return request && RowJobIsAsWanted(job, RowJob(table, request, job)) &&
	       (NameEquals(RowJobHost(job), host) ||
	        (job->placed == 0 && old && NameEquals(AttachedHost(table, old), host)));
}

void
AttachedAfterRow(AttachedTable *table, HeapTuple old, HeapTuple new)
{
	const char *key = AttachedKey(table, new ? new : old);

	if (new)
		CheckKeyIsKept(table, old, key);
	if (!new || !IsSettled(table, Refreshed(table, old), Refreshed(table, new), key))
		Note(&unsettled, table, key, NULL);
}

/*
 * Makes the job agree with the row, and writes its host back. It reads the row as stored now, since later
 * changes may have replaced it.
 */
static void
SettleRow(AttachedTable *table, const char *key, bool adopts)
{
	HeapTuple stored = AttachedFetch(table, key, SnapshotSelf);
	const NullableDatum *arguments = StoredRequest(table, stored);

	if (!arguments)
		return;

	const char *given = AttachedHost(table, stored);
	Job *job = LockJobOrName(RowJobName(table->attachment, key));
	const char *host;

	if (job && !NameEquals(job->attachment, table->attachment->prefix))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errmsg("job \"%s\" already exists", job->name),
		        errdetail("It was not made for this row."));
	if (job)
		host = RowJobChange(table, job, arguments, given);
	else
	{
		job = RowJob(table, arguments, NULL);
		job->forced |= adopts;
		host = RowJobSubmit(job, arguments, given);
	}
	if (!NameEquals(host, given))
		CommitRow(job, true);
}

/* A table may have many rows, and an error such as that of an unknown host names none of them. */
static void
AddRowContext(void *arg)
{
	errcontext("adopting the row with the key \"%s\"", Excerpt(arg));
}

static void
SettleRows(AttachedTable *table, const List *keys, bool adopts)
{
	if (keys == NIL)
		return;

	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	foreach (cell, keys)
	{
		ErrorContextCallback context = {error_context_stack, AddRowContext, lfirst(cell)};

		if (adopts)
			error_context_stack = &context;
		SettleRow(table, lfirst(cell), adopts);
		error_context_stack = context.previous;
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* In the order in which rows are settled, so that room is given back before it is asked for. */
typedef enum Phase
{
	PHASE_RELEASE,
	PHASE_SHRINK,
	PHASE_CHANGE,
	PHASE_CLAIM,
	PHASES
} Phase;

/* The phase in which the row is settled, from how its request compares with its job. */
static Phase
PhaseOf(AttachedTable *table, const char *key)
{
	const NullableDatum *request = StoredRequest(table, AttachedFetch(table, key, SnapshotSelf));
	const Job *job = request ? JobOfKey(table, key) : NULL;

	if (!job)
		return request ? PHASE_CLAIM : PHASE_RELEASE;
	return ResourcesFitIn(JobTotal(RowJob(table, request, job)), JobTotal(job)) ? PHASE_SHRINK : PHASE_CHANGE;
}

void
AttachedAfterStatement(AttachedTable *table)
{
	VerifyProvisional(table);
	WriteStale();

	List *rows = Take(&unsettled, table);
	List *phases[PHASES] = {NIL};
	ListCell *cell;

	if (rows == NIL)
		return;

	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);

	foreach (cell, rows)
	{
		const char *key = ((NotedRow *) lfirst(cell))->key;
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Phase phase = PhaseOf(table, key);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		phases[phase] = lappend(phases[phase],
		                        phase == PHASE_RELEASE ? RowJobName(table->attachment, key) : pstrdup(key));
		Forget(lfirst(cell));
		CHECK_FOR_INTERRUPTS();
	}
	RowJobsRelease(table->attachment, NamesSort(phases[PHASE_RELEASE]), OUTCOME_RELEASED);
	for (int phase = PHASE_SHRINK; phase < PHASES; phase++)
		SettleRows(table, phases[phase], false);
}

/* The same keys, with those of rows that name devices or pools at the front. */
static List *
NamingFirst(AttachedTable *table, const List *keys)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	List *naming = NIL;
	List *others = NIL;

	foreach_ptr (char, key, keys)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		ErrorContextCallback context = {error_context_stack, AddRowContext, key};

		error_context_stack = &context;

		const NullableDatum *request = StoredRequest(table, AttachedFetch(table, key, SnapshotSelf));
		bool names = request && !request[ARG_OPTIONS].isnull &&
		             PartsHaveNames(RowJob(table, request, NULL)->request.parts);
		List **list = names ? &naming : &others;

		error_context_stack = context.previous;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		*list = lappend(*list, key);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextDelete(scratch);
	return list_concat(naming, others);
}

/* Rows that say most about where they run come first, so that the others are placed around them. */
void
AttachedAdoptRows(AttachedTable *table)
{
	List *homeless = AttachedKeys(table, false);

	SettleRows(table, NamingFirst(table, AttachedKeys(table, true)), true);
	SettleRows(table, homeless, false);
}
