/*
 * attached.c
 *	  Keeping the job of a row in an attached table as the row says.
 */
#include "postgres.h"

#include "base/names.h"
#include "miscadmin.h"
#include "ops/attached.h"
#include "store/locks.h"
#include "store/rights.h"
#include "utils/memutils.h"

/* A claim for a row that is yet to be stored. A table has one at most: the next row settles it. */
typedef struct Provisional
{
	Oid relation;
	char *key;
	char *host;
} Provisional;

/* In TopTransactionContext. */
static List *provisionals;
static MemoryContextCallback forget_provisionals;

static char *
JobName(const AttachedTable *table, const char *key)
{
	return psprintf("%s/%s", table->attachment->prefix, key);
}

static void
CheckJobIsOurs(const AttachedTable *table, const Job *job)
{
	if (!NameEquals(job->attachment, table->attachment->prefix))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT), errmsg("job \"%s\" already exists", job->name),
		        errdetail("It was not made for this row."));
}

static void
ReleaseRow(const AttachedTable *table, const char *key)
{
	Job *job = JobLock(JobName(table, key), true);

	if (job && NameEquals(job->attachment, table->attachment->prefix))
		ReleaseJob(job);
}

static Job *
JobOfRow(const AttachedTable *table, const NullableDatum *arguments)
{
	Job *job = JobFromArguments(arguments);

	job->attachment = table->attachment->prefix;
	return job;
}

/* The job's name is reserved. Returns its host, if it has one now. */
static const char *
SubmitRow(Job *job, const NullableDatum *arguments, const char *host)
{
	CheckRightToSubmit(arguments);
	job->first_host = host;
	job->skips_default_tags |= host && CallerHas(LEVEL_OPERATE);

	List *placements = SubmitNew(job);

	return placements ? ((Placement *) linitial(placements))->host : NULL;
}

static void
ForgetProvisionals(void *arg)
{
	provisionals = NIL;
	forget_provisionals.func = NULL;
}

static void
RememberProvisional(const AttachedTable *table, const char *key, const char *host)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Provisional *provisional = palloc(sizeof(Provisional));

	if (!forget_provisionals.func)
	{
		forget_provisionals.func = ForgetProvisionals;
		MemoryContextRegisterResetCallback(TopTransactionContext, &forget_provisionals);
	}
	*provisional = (Provisional){table->attachment->relation, pstrdup(key), host ? pstrdup(host) : NULL};
	provisionals = lappend(provisionals, provisional);
	MemoryContextSwitchTo(caller);
}

static Provisional *
TakeProvisional(const AttachedTable *table)
{
	for (int i = 0; i < list_length(provisionals); i++)
	{
		Provisional *provisional = list_nth(provisionals, i);

		if (provisional->relation == table->attachment->relation)
		{
			provisionals = list_delete_nth_cell(provisionals, i);
			return provisional;
		}
	}
	return NULL;
}

/* A rollback to a savepoint may have undone the claim already, and the row may have had a job before. */
static bool
IsPhantom(AttachedTable *table, const Provisional *provisional)
{
	HeapTuple stored = AttachedFetch(table, provisional->key, SnapshotSelf);

	if (!stored)
		return true;
	if (provisional->host && NameEquals(AttachedHost(table, stored), provisional->host))
		return false;
	return !RowRequest(table, stored, true) || (provisional->host && !AttachedHost(table, stored));
}

void
AttachedAfterStatement(AttachedTable *table)
{
	Provisional *provisional;

	while ((provisional = TakeProvisional(table)))
	{
		if (IsPhantom(table, provisional))
			ReleaseRow(table, provisional->key);
		if (provisional->host)
			pfree(provisional->host);
		pfree(provisional->key);
		pfree(provisional);
	}
}

static const char *
CurrentHost(const Job *job)
{
	List *placements = JobPlacements(job, 0);

	return placements ? ((Placement *) linitial(placements))->host : NULL;
}

/* A refusal waits for the row to be stored, unless the row could not be stored without a host. */
static const char *
ClaimProvisionally(AttachedTable *table, const char *key, const NullableDatum *arguments, const char *given)
{
	Job *job = JobOfRow(table, arguments);
	Job *existing = JobLockOrReserve(job->name);
	bool defers = job->mode == MODE_NOW && (given || !AttachedHostIsRequired(table));

	if (existing)
		return given || !existing->attachment ? given : CurrentHost(existing);
	if (defers)
		job->mode = MODE_TRY;

	const char *host = SubmitRow(job, arguments, given);

	if (JobIsStored(job))
		RememberProvisional(table, key, host);
	return host || !defers ? host : given;
}

static void
CheckKeyIsKept(const AttachedTable *table, HeapTuple old, const char *key)
{
	if (old && !NameEquals(AttachedKey(table, old), key))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot change the key of a row in attached table \"%s\"",
		               RelationGetRelationName(table->relation)),
		        errdetail("The key names the job \"%s\".", JobName(table, AttachedKey(table, old))));
}

HeapTuple
AttachedBeforeRow(AttachedTable *table, HeapTuple old, HeapTuple new)
{
	const char *key = AttachedKey(table, new);
	const char *given = AttachedHost(table, new);

	/* Without a key the row fails its constraint next. */
	if (!key || (old && AttachedIsWritingHost(table, key)))
		return new;
	CheckKeyIsKept(table, old, key);
	AttachedAfterStatement(table);

	/* It will meet a conflict. DO UPDATE SET host = excluded.host must then find the host that the row has.
	 */
	HeapTuple conflicting = old ? NULL : AttachedFetch(table, key, SnapshotSelf);

	if (conflicting)
		return given ? new : AttachedWithHost(table, new, AttachedHost(table, conflicting));

	const NullableDatum *request = RowRequest(table, new, false);
	bool keeps_host = old && NameEquals(AttachedHost(table, old), given);

	if (keeps_host && RowRequestsEqual(RowRequest(table, old, true), request))
		return new;
	if (!request)
		return keeps_host && !AttachedHostIsRequired(table) ? AttachedWithHost(table, new, NULL) : new;

	const char *host = ClaimProvisionally(table, key, request, given);

	return NameEquals(host, given) ? new : AttachedWithHost(table, new, host);
}

static void
MoveRow(Job *job, const char *host, const Resources *resources)
{
	List *placements = JobPlacements(job, 0);
	Move move = {1, host, NIL, resources};

	if (strcmp(((Placement *) llast(placements))->host, host) != 0 || resources)
	{
		MoveFinish(job, 1, PLACEMENT_LEAVING);
		if (!MoveStart(job, &move))
			RefusalRaise(&move.refusal);
	}
	MoveFinish(job, 1, PLACEMENT_ARRIVING);
}

/* Brings a job that exists in line with its row. Returns its host. */
static const char *
ChangeRow(const AttachedTable *table, Job *job, const NullableDatum *arguments, const char *given)
{
	Job *wanted = JobOfRow(table, arguments);
	const char *current = CurrentHost(job);
	bool moves = given && !NameEquals(given, current);
	bool resizes = ResourcesCompare(JobResources(job), JobResources(wanted)) != 0;

	if (arguments[SUBMIT_OWNER].isnull)
	{
		wanted->owner = job->owner;
		wanted->owner_groups = job->owner_groups;
	}
	if (!JobsAgree(job, wanted) || (moves && !current))
	{
		/* Any other change is checked as a new claim, which for a row that runs must succeed where it runs.
		 */
		ReleaseJob(job);
		JobLockOrReserve(wanted->name);
		if (given || current)
			wanted->mode = MODE_NOW;
		return SubmitRow(wanted, arguments, given ? given : current);
	}
	if (moves || resizes)
		CallerNeeds(LEVEL_SUBMIT, "change a job");
	if (moves)
		MoveRow(job, given, resizes ? JobResources(wanted) : NULL);
	else if (resizes)
		Resize(job, JobResources(wanted), 0);
	return moves ? given : current;
}

/* Goes by the row that is stored now, which later changes of the same statement may have replaced. */
static void
SettleRow(AttachedTable *table, const char *key, bool adopts)
{
	HeapTuple stored = AttachedFetch(table, key, SnapshotSelf);
	const NullableDatum *arguments = stored ? RowRequest(table, stored, true) : NULL;

	if (!arguments)
	{
		ReleaseRow(table, key);
		return;
	}

	const char *given = AttachedHost(table, stored);
	Job *job = JobLock(JobName(table, key), true);
	const char *host;

	if (!job)
		job = JobLockOrReserve(JobName(table, key));
	if (job)
	{
		CheckJobIsOurs(table, job);
		host = ChangeRow(table, job, arguments, given);
	}
	else
	{
		job = JobOfRow(table, arguments);
		job->forced |= adopts;
		host = SubmitRow(job, arguments, given);
	}
	if (!NameEquals(host, given))
		AttachedWriteHost(table, key, host);
}

void
AttachedAfterRow(AttachedTable *table, HeapTuple old, HeapTuple new)
{
	const char *key = AttachedKey(table, new ? new : old);

	if (old && new)
	{
		CheckKeyIsKept(table, old, key);
		if ((AttachedIsWritingHost(table, key) ||
		     NameEquals(AttachedHost(table, old), AttachedHost(table, new))) &&
		    RowRequestsEqual(RowRequest(table, old, true), RowRequest(table, new, true)))
			return;
	}
	SettleRow(table, key, false);
}

/* Rows that already run come first, so that the others are placed around them. */
void
AttachedAdoptRows(AttachedTable *table)
{
	List *running = AttachedKeys(table, true);
	List *keys = list_concat_copy(running, AttachedKeys(table, false));
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (int i = 0; i < list_length(keys); i++)
	{
		SettleRow(table, list_nth(keys, i), i < list_length(running));
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
}

void
AttachedReleaseAll(const Attachment *attachment)
{
	List *names = JobNamesOfAttachment(attachment->prefix);
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	foreach (cell, names)
	{
		Job *job = JobLock(lfirst(cell), true);

		/* A kept snapshot may not see the job of a row that is gone all the same. */
		if (job)
			ReleaseJob(job);
		else
			RetryOrFail();
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
}
