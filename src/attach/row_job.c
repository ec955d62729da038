/*
 * row_job.c
 *	  Making, changing and releasing the job of a row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/errors.h"
#include "base/names.h"
#include "miscadmin.h"
#include "attach/attached.h"
#include "ops/queues.h"
#include "store/copy/copy.h"
#include "store/ledger.h"
#include "store/placements.h"
#include "store/rights.h"
#include "utils/memutils.h"

char *
RowJobName(const Attachment *attachment, const char *key)
{
	return psprintf("%s/%s", attachment->prefix, key);
}

Job *
RowJob(const AttachedTable *table, const NullableDatum *arguments, const Job *existing)
{
	Job *job = JobFromArguments(arguments);

	job->attachment = table->attachment->prefix;
	if (existing && arguments[SUBMIT_OWNER].isnull)
	{
		job->owner = existing->owner;
		job->owner_groups = existing->owner_groups;
	}
	return job;
}

const char *
RowJobHost(const Job *job)
{
	List *placements = job->placed > 0 ? PlacementsOfJob(job->name, 0, SnapshotSelf) : NIL;

	return placements ? ((Placement *) linitial(placements))->host : NULL;
}

bool
RowJobIsAsWanted(const Job *job, const Job *wanted)
{
	return JobsAgree(job, wanted) && ResourcesCompare(JobResources(job), JobResources(wanted)) == 0;
}

const char *
RowJobSubmit(Job *job, const NullableDatum *arguments, const char *host)
{
	CheckRightToSubmit(arguments);
	job->first_host = host;
	job->skips_default_tags |= host && CallerHas(LEVEL_OPERATE);

	List *placements = SubmitNew(job);

	return placements ? ((Placement *) linitial(placements))->host : NULL;
}

/* Whether the change is to what the job is charged to, is a member of, or takes beside its amounts. */
static bool
NeedsNewClaim(const Job *job, const Job *wanted)
{
	const Request *before = RequestFromArguments(job->arguments);
	const Request *after = RequestFromArguments(wanted->arguments);

	return !NameEquals(job->asked_queue, wanted->asked_queue) || !NameEquals(job->owner, wanted->owner) ||
	       !NameEquals(job->gang, wanted->gang) || job->gang_size != wanted->gang_size ||
	       !RequestsAgree(&(Request){.group_names = before->group_names,
	                                 .provider = before->provider,
	                                 .options = before->options},
	                      &(Request){.group_names = after->group_names,
	                                 .provider = after->provider,
	                                 .options = after->options});
}

static const char *
ClaimAnew(Job *job, Job *wanted, const NullableDatum *arguments, const char *host)
{
	List *placements = JobPlacements(job, 0);

	if (list_length(placements) > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("cannot change this part of the request of job \"%s\" while it is moving", job->name),
		        errhint("Confirm or revert the move first."));

	/* What has been confirmed is not held again. */
	wanted->confirmed =
	    placements ? ((Placement *) linitial(placements))->held_until == NEVER : job->confirmed;
	if (host)
		wanted->mode = MODE_NOW;
	ReleaseJob(job);
	JobLockOrReserve(wanted->name);
	return RowJobSubmit(wanted, arguments, host);
}

static Objection
FilterAgainst(Fleet *fleet, const Job *job, Placement *placement)
{
	Request *request = JobRequest(job);

	request->group_names = NIL;
	return PlanFilterObjection(fleet, request, placement);
}

/* A host that has come to refuse the job for reasons of its own is no reason to refuse the change. */
static void
CheckNewFilters(const Job *before, const Job *after, const List *placements)
{
	Fleet *fleet = CopyAcquireFresh();
	Request *unstored = JobRequest(after);
	ListCell *cell;

	unstored->stored = NamesEqual(unstored->hosts, JobRequest(before)->hosts) &&
	                   NamesEqual(unstored->exclude_hosts, JobRequest(before)->exclude_hosts);
	DecisionCheck(fleet, unstored);
	foreach (cell, placements)
	{
		Placement *placement = lfirst(cell);
		Objection objection = FilterAgainst(fleet, after, placement);

		if (objection.predicate && !FilterAgainst(fleet, before, placement).predicate)
			RefusalRaise(&(Refusal){ERRCODE_SCHED_FITS_NOWHERE,
			                        psprintf("new request of job \"%s\" does not allow its host \"%s\"",
			                                 after->name, placement->host),
			                        psprintf("Predicate %s: %s.", objection.predicate, objection.reason),
			                        "Give the row another host in the same update."});
	}
	CopyRelease(fleet);
}

static void
ChangeProject(const Job *job, const List *placements)
{
	const char *project = RequestAttribute(JobRequest(job), "project");
	List *changed = NIL;
	ListCell *cell;

	if (placements == NIL || NameEquals(((Placement *) linitial(placements))->project, project))
		return;
	foreach (cell, placements)
	{
		changed = lappend(changed, memcpy(palloc(sizeof(Placement)), lfirst(cell), sizeof(Placement)));
		((Placement *) llast(changed))->project = project;
	}
	LedgerChange(NIL, placements, changed);
}

/* The placement keeps its id and its state, and needs no room. */
static void
ChangeInPlace(Job *job, const Job *wanted, bool stays)
{
	Job before = *job;
	List *placements = JobPlacements(job, 0);

	memcpy(job->arguments, wanted->arguments, sizeof(job->arguments));
	JobSetResources(job, JobResources(&before));
	job->priority = wanted->priority;
	job->duration = wanted->duration;
	job->hold = wanted->hold;
	CheckNewFilters(&before, job, stays ? placements : NIL);
	ChangeProject(job, placements);
	JobStore(job);
	CommandCounterIncrement();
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

const char *
RowJobChange(const AttachedTable *table, Job *job, const NullableDatum *arguments, const char *host)
{
	Job *wanted = RowJob(table, arguments, job);
	const char *current = RowJobHost(job);
	bool moves = host && !NameEquals(host, current);
	bool resizes = ResourcesCompare(JobResources(job), JobResources(wanted)) != 0;

	if (NeedsNewClaim(job, wanted) || (moves && !current))
		return ClaimAnew(job, wanted, arguments, host ? host : current);
	if (!JobsAgree(job, wanted))
	{
		CheckRightToSubmit(arguments);
		ChangeInPlace(job, wanted, !moves);
	}
	if (moves || resizes)
		CallerNeeds(LEVEL_SUBMIT, "change a job");
	if (moves)
		MoveRow(job, host, resizes ? JobResources(wanted) : NULL);
	else if (resizes)
		Resize(job, JobResources(wanted), 0);
	return moves ? host : current;
}

typedef struct Leaver
{
	const char *name;
	const char *queue; /* empty for none, as is the host */
	const char *host;
} Leaver;

static int
CompareQueues(const ListCell *a, const ListCell *b)
{
	return strcmp(((Leaver *) lfirst(a))->queue, ((Leaver *) lfirst(b))->queue);
}

static int
CompareHosts(const ListCell *a, const ListCell *b)
{
	return strcmp(((Leaver *) lfirst(a))->host, ((Leaver *) lfirst(b))->host);
}

/* A kept snapshot may not see the job of a row that it has removed all the same. */
static Job *
LockLatest(const char *name)
{
	Job *job = JobLock(name, true);

	if (!job && IsolationUsesXactSnapshot() && JobRead(name, SnapshotSelf))
		RetryOrFail();
	return job;
}

/* In the lock order, so that two statements that delete different rows cannot deadlock. */
void
RowJobsRelease(const Attachment *attachment, const List *names)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	List *leavers = NIL;
	ListCell *cell;

	foreach (cell, names)
	{
		const Job *job = LockLatest(lfirst(cell));

		if (job && NameEquals(job->attachment, attachment->prefix))
		{
			const char *host = RowJobHost(job);

			MemoryContextSwitchTo(caller);
			leavers = lappend(leavers, palloc(sizeof(Leaver)));
			*(Leaver *) llast(leavers) =
			    (Leaver){lfirst(cell), job->queue ? pstrdup(job->queue) : "", host ? pstrdup(host) : ""};
			MemoryContextSwitchTo(scratch);
		}
		MemoryContextReset(scratch);
	}

	list_sort(leavers, CompareQueues);
	foreach (cell, leavers)
	{
		if (*((Leaver *) lfirst(cell))->queue)
			AccountsLock(JobAllowances(JobLock(((Leaver *) lfirst(cell))->name, true)));
		MemoryContextReset(scratch);
	}
	list_sort(leavers, CompareHosts);
	foreach (cell, leavers)
	{
		Job *job = JobLock(((Leaver *) lfirst(cell))->name, true);

		if (job)
			ReleaseJob(job);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
