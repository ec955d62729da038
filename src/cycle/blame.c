/*
 * blame.c
 *	  Keeping one job's error, or its slow plugin or trigger, from stopping the cycle for the others.
 *
 * An error is cheap, so its job is tried again in every cycle. A time-out is not, so its job is left alone
 * for a while that doubles each time. Only the worker has time-outs, and it remembers them in its own memory.
 */
#include "postgres.h"

#include "base/bytemap.h"
#include "base/user_code.h"
#include "base/names.h"
#include "miscadmin.h"
#include "cycle/blame.h"
#include "store/access/locks.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* As multiples of the time limit. */
#define FIRST_BACKOFF 5
#define LONGEST_BACKOFF 150

typedef struct Backoff
{
	int multiple;
	TimestampTz until;
	char *error;
} Backoff;

static MemoryContext backoff_context;
static ByteMap *backoffs; /* by the job's arrival */
static TimestampTz forget_at;
static List *culprits; /* of this cycle, by name */

/* Whether an error comes from the state of the server or the session, and would have met any job. */
static bool
IsNobodysFault(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	/* A procedural language can raise any SQLSTATE, but does so in a message domain of its own. */
	if (!ErrorIsCircumstantial(error->sqlerrcode) || strcmp(error->domain, PG_TEXTDOMAIN("postgres")) != 0)
		return false;
	if (user_code_fault == USER_CODE_SOUND || category == ERRCODE_OPERATOR_INTERVENTION)
		return true;

	/* A client must hear that its transaction is to be retried. */
	return category == ERRCODE_TRANSACTION_ROLLBACK && MyBackendType != B_BG_WORKER;
}

const char *
ErrorOf(bool (*work)(void *arg), void *arg)
{
	user_code_fault = USER_CODE_SOUND;

	ErrorData *error = AllOrError(work, arg);

	if (error && IsNobodysFault(error))
		ReThrowError(error);
	return error ? psprintf(ERROR_REASON_PREFIX "%s", error->message) : NULL;
}

static char *
CulpritName(const Job *job, Culprit culprit)
{
	const char *name = culprit == CULPRIT_TABLE ? job->attachment : JobRequest(job)->provider;

	return psprintf("%d %s", culprit, name ? name : "");
}

void
BackOffIfTimedOut(const Job *job, Culprit culprit, const char *error)
{
	if (!error || user_code_fault != USER_CODE_TIMED_OUT)
		return;
	if (!backoffs)
	{
		backoff_context = AllocSetContextCreate(TopMemoryContext, "schedpg backoffs", ALLOCSET_SMALL_SIZES);
		backoffs = ByteMapCreate(backoff_context);
	}

	const char *name = CulpritName(job, culprit);
	MemoryContext caller = MemoryContextSwitchTo(backoff_context);
	ByteMapEntry *entry = ByteMapEnter(backoffs, &job->arrival, sizeof(job->arrival));
	TimestampTz now = GetCurrentTimestamp();

	if (!entry->value)
		entry->value = palloc0(sizeof(Backoff));

	Backoff *backoff = entry->value;

	if (backoff->error)
		pfree(backoff->error);
	backoff->error = pstrdup(error);
	backoff->multiple = Min(Max(2 * backoff->multiple, FIRST_BACKOFF), LONGEST_BACKOFF);
	backoff->until = TimestampTzPlusMilliseconds(now, (int64) backoff->multiple * user_code_timeout);
	forget_at = TimestampTzPlusMilliseconds(now, (int64) 2 * LONGEST_BACKOFF * user_code_timeout);
	culprits = lappend(culprits, pstrdup(name));
	MemoryContextSwitchTo(caller);
}

/* Without this, a thousand jobs with one hanging plugin would make a cycle wait a thousand times. */
static bool
SharesCulprit(const Job *job)
{
	return culprits && (NamesContain(culprits, CulpritName(job, CULPRIT_PROVIDER)) ||
	                    (job->attachment && NamesContain(culprits, CulpritName(job, CULPRIT_TABLE))));
}

const char *
BackedOffError(const Job *job)
{
	const Backoff *backoff = backoffs ? ByteMapGet(backoffs, &job->arrival, sizeof(job->arrival)) : NULL;

	if (backoff && GetCurrentTimestamp() < backoff->until)
		return backoff->error;
	return SharesCulprit(job) ? "" : NULL;
}

const char *
ErrorOfJob(const Job *job, Culprit culprit, bool (*work)(void *arg), void *arg)
{
	const char *error = BackedOffError(job);

	if (error)
		return error;
	error = ErrorOf(work, arg);
	BackOffIfTimedOut(job, culprit, error);
	return error;
}

bool
CulpritsForget(void)
{
	bool any = culprits != NIL;

	list_free_deep(culprits);
	culprits = NIL;
	if (backoffs && GetCurrentTimestamp() > forget_at)
	{
		MemoryContextDelete(backoff_context);
		backoffs = NULL;
	}
	return any;
}
