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
#include "engine/rules/pieces.h"
#include "store/copy/copy.h"
#include "store/ledger.h"
#include "store/placements.h"
#include "store/pools.h"
#include "store/rights.h"
#include "utils/memutils.h"
#include "verbs/verbs.h"

/* Bounds the memory of a plan. */
#define MOST_RELEASED_AT_ONCE 10000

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
	job->row_is_changing = true;
	if (existing && arguments[ARG_OWNER].isnull)
	{
		job->owner = existing->owner;
		job->owner_groups = existing->owner_groups;
	}
	return job;
}

const char *
RowJobHost(const Job *job)
{
	return job->placed > 0 ? PlacementsHost(PlacementsOfJob(job->name, 0, SnapshotSelf)) : NULL;
}

bool
RowJobIsAsWanted(const Job *job, const Job *wanted)
{
	return (JobsCompare(job, wanted) & ~ROLE_SUBMISSION) == 0;
}

const char *
RowJobSubmit(Job *job, const NullableDatum *arguments, const char *host)
{
	CheckRightToSubmit(arguments);
	job->first_host = host;
	job->skips_default_tags |= host && CallerHas(LEVEL_OPERATE);
	return PlacementsHost(SubmitNew(job));
}

/*
 * Refuses a job that waits if what it keeps has come under a limit that cannot afford it. Storing it has
 * locked and charged the accounts.
 */
static void
CheckQuotaOfKept(Job *former, Job *job)
{
	View *view = ViewOpen(CopyAcquireFresh());
	List *budgets = list_difference_ptr(ViewBudgetsOfJob(view, job), ViewBudgetsOfJob(view, former));
	const Resources *kept = KeptAmounts(job->kept);

	BudgetsCharge(budgets, (Charge){.each = kept, .instances = -1});

	Refusal refusal = QuotaRefusal(job->name, budgets, (Charge){.each = kept, .instances = 1});

	if (refusal.code)
		RefusalRaise(&refusal);
	ViewClose(view);
}

/*
 * Releases the job and submits it again. That is needed for a change to what it is charged to, is a member
 * of, or takes beside its amounts.
 */
static const char *
ClaimAnew(Job *job, Job *wanted, const NullableDatum *arguments, const char *host)
{
	List *placements = JobPlacements(job, 0);

	if (list_length(placements) > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("cannot change this part of the request of job \"%s\" while it is moving", job->name),
		        errhint("Confirm or revert the move first."));

	Placement *predecessor = placements ? linitial(placements) : NULL;
	SchedPlan *plan = PlanCreate();

	if (job->stopping > 0)
		ereport(
		    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		    errmsg("cannot change this part of the request of job \"%s\" while it is stopping", job->name));

	/* What has been confirmed is not held again. */
	wanted->confirmed = predecessor ? predecessor->held_until == NEVER : job->confirmed;
	wanted->predecessor = predecessor;
	wanted->former_job = job;

	Kept *kept = predecessor ? KeptOf(predecessor, PoolIsSticky) : NULL;

	wanted->kept = KeptUncharged(KeptWithin(kept ? list_make1(kept) : job->kept, &wanted->request));
	wanted->declared_mode = wanted->mode;
	if (host)
		wanted->mode = MODE_NOW;

	/* Only the new job's plan knows how the period ends, so that one writes it. */
	PlanEnd(plan, job, placements, OUTCOME_VOID);
	ReleaseCommit(plan);
	LockJobOrName(wanted->name);

	const char *placed_on = RowJobSubmit(wanted, arguments, host);

	if (wanted->kept && JobIsStored(wanted))
		CheckQuotaOfKept(job, wanted);
	return placed_on;
}

static Objection
FilterAgainst(Fleet *fleet, const Job *job, Placement *placement)
{
	Request *request = JobRequest(job);

	request->group_names = NIL;
	return PlacementObjection(fleet, request, placement);
}

/*
 * Refuses a new request that rules out the job's host. A host that the old request rules out too has changed
 * by itself, which is no reason to refuse.
 */
static void
CheckNewFilters(const Job *before, const Job *after, const List *placements)
{
	View *view = ViewOpen(CopyAcquireFresh());
	Request *unstored = ViewResolve(view, JobRequest(after));

	unstored->stored = NamesEqual(unstored->hosts, JobRequest(before)->hosts) &&
	                   NamesEqual(unstored->exclude_hosts, before->request.exclude_hosts);
	DecisionCreateBuiltin(view->fleet, unstored);
	foreach_ptr (Placement, placement, placements)
	{
		Objection objection = FilterAgainst(view->fleet, after, placement);

		if (objection.predicate && !FilterAgainst(view->fleet, before, placement).predicate)
			RefusalRaise(
			    &(Refusal){.code = ERRCODE_SCHED_FITS_NOWHERE,
			               .predicate = objection.predicate,
			               .message = psprintf("new request of job \"%s\" does not allow its host \"%s\"",
			                                   after->name, placement->host),
			               .detail = psprintf("Predicate %s: %s.", objection.predicate, objection.reason),
			               .hint = "Give the row another host in the same update."});
	}
	ViewClose(view);
}

static void
CheckShareOfPart(Decision *decision, int slot, const Part *filters, const Share *share)
{
	const char *reason = PartObjection(decision, slot, filters, share);
	const char *source = share->pool ? share->pool : share->device;

	if (reason)
		RefusalRaise(&(Refusal){
		    .code = ERRCODE_SCHED_FITS_NOWHERE,
		    .predicate = share->pool ? "pools" : "devices",
		    .resource = share->resource,
		    .message = psprintf("new part %d of job \"%s\" does not allow what serves it", share->part,
		                        decision->request->job),
		    .detail = psprintf("It lies on %s, which %s.",
		                       source ? psprintf("\"%s\"", source) : "the host's plain capacity", reason),
		    .hint = "Parts keep their devices and pools, by position. Remove the part, and add it again."});
}

/*
 * The same for the filters of its parts. Of a row that waits or changes its host, only the sticky pools
 * remain.
 */
static void
CheckNewPartFilters(const Job *before, const Job *after, bool moves)
{
	if ((before->placed == 0 && !before->kept) || PartsEqual(before->request.parts, after->request.parts))
		return;

	Placement *placement = before->placed > 0 ? linitial(JobPlacements(before, 0)) : NULL;
	View *view = ViewOpen(CopyAcquireFresh());
	int slot = placement ? FleetRequire(view->fleet, placement->host) : NO_SLOT;
	int mark = FleetMark(view->fleet);
	Request request = {.resources = ResourcesEmpty(),
	                   .attributes = after->request.attributes,
	                   .job = after->name,
	                   .owner = after->owner,
	                   .queue = before->queue,
	                   .stored = true};

	if (placement)
		PlacementTry(view->fleet, placement, -1);

	Decision *decision = DecisionCreateUnranked(view->fleet, &request);

	foreach_ptr (Share, share, placement ? placement->shares : KeptShares(before->kept))
	{
		const Part *was = PartOfNumber(before->request.parts, share->part);
		const Part *part = PartOfNumber(after->request.parts, share->part);

		if (!was || !part || ResourcesGet(part->resources, share->resource) == 0 ||
		    (moves && !(share->pool && PoolIsSticky(share->pool))))
			continue;

		Part filters = PartNewFilters(was, part);

		/* A condition may read the host. */
		if (!placement)
			filters.condition = NULL;
		CheckShareOfPart(decision, slot, &filters, share);
	}
	FleetUndo(view->fleet, mark);
	ViewClose(view);
}

/* Restates the placements under the job's new project, which they count toward on their hosts, and times. */
static void
PlanTerms(SchedPlan *plan, Job *job, const List *placements)
{
	const Job *changed = PlanPeek(plan, job);
	const char *project = RequestAttribute(&changed->request, "project");
	List *restated = NIL;
	bool differs = false;

	foreach_ptr (Placement, before, placements)
	{
		Placement *after = PlacementInState(before, before->state);

		after->project = project;
		JobSetTimes(changed, after);
		differs |= !NameEquals(before->project, project) || before->ends_at != after->ends_at ||
		           before->deadline != after->deadline;
		restated = lappend(restated, after);
	}
	if (differs)
		PlanChange(plan, job, placements, restated);
}

/* Changes the parts of a job that need no room. Its placement keeps its id and its state. */
static void
ChangeTerms(Job *job, const Job *wanted, bool stays)
{
	SchedPlan *plan = PlanCreate();
	Job *changed = &PlanJob(plan, job)->job;
	List *placements = JobPlacements(job, 0);

	JobSetRequest(changed, wanted->arguments);
	JobSetSize(changed, JobSize(job));
	changed->priority = wanted->priority;
	changed->duration = wanted->duration;
	changed->hold = wanted->hold;
	changed->time_limit = wanted->time_limit;
	changed->gated = wanted->gated;
	JobCheckTerms(changed, job);
	CheckNewFilters(job, changed, stays ? placements : NIL);
	PlanTerms(plan, job, placements);
	PlanCommit(plan);
}

/*
 * Moves the row's job to the host. Naming the target of an open move confirms it. Any other host replaces
 * that move.
 */
static void
MoveRow(Job *job, const Job *wanted, const char *host)
{
	List *placements = JobPlacements(job, 0);
	const Placement *first = linitial(placements);
	const Placement *last = llast(placements);

	if (strcmp(last->host, host) == 0 && !(JobsCompare(job, wanted) & ROLE_SIZE))
	{
		MoveFinish(job, 1, PLACEMENT_ARRIVING);
		return;
	}
	MoveFinish(job, 1, PLACEMENT_LEAVING);

	/* Only now, since a migration that is reverted gives the job its old size. */
	JobSizing size = JobsCompare(job, wanted) & ROLE_SIZE ? JobSize(wanted) : (JobSizing){0};

	if (strcmp(first->host, host) != 0 || size.resources)
		MoveStart(job, (Move){.instance = 1, .host = host, .size = size, .finishes = true});
}

const char *
RowJobChange(const AttachedTable *table, Job *job, const NullableDatum *arguments, const char *host)
{
	Job *wanted = RowJob(table, arguments, job);
	const char *current = RowJobHost(job);
	int changes = JobsCompare(job, wanted);
	bool moves = host && !NameEquals(host, current);

	job->row_is_changing = true;
	CheckNewPartFilters(job, wanted, moves);
	if ((changes & ROLE_CLAIM) || (moves && !current))
		return ClaimAnew(job, wanted, arguments, host ? host : current);
	if (changes & ROLE_TERMS)
	{
		CheckRightToSubmit(arguments);
		ChangeTerms(job, wanted, !moves);
	}
	if (moves || (changes & ROLE_SIZE))
		CallerNeeds(LEVEL_SUBMIT, "change a job");
	if (moves)
		MoveRow(job, wanted, host);
	else if (changes & ROLE_SIZE)
		ResizeOrMigrate(job, JobSize(wanted));
	return moves ? host : current;
}

/* One plan takes its guards in order, so two statements that delete different rows cannot deadlock. */
void
RowJobsRelease(const Attachment *attachment, const List *names, Outcome outcome)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (int first = 0; first < list_length(names); first += MOST_RELEASED_AT_ONCE)
	{
		SchedPlan *plan = PlanCreate();

		for (int i = first; i < Min(first + MOST_RELEASED_AT_ONCE, list_length(names)); i++)
		{
			Job *job = LockJobOfRow(list_nth(names, i));

			if (job && NameEquals(job->attachment, attachment->prefix))
				PlanEnd(plan, job, JobPlacements(job, 0), outcome);
		}
		ReleaseCommit(plan);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
