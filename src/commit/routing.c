/*
 * routing.c
 *	  Giving a job its queue, holding it to that queue's terms, and finding the limits that it is under.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/errors.h"
#include "base/mistakes.h"
#include "base/names.h"
#include "commit/commit.h"
#include "queue/properties.h"
#include "queue/route.h"
#include "store/queues.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/*
 * The queues can be relied on only if they are read under the lock, and without queues no lock is wanted.
 * What this backend saw last is the guess that saves reading twice.
 */
static Fleet *
AcquireWithQueues(QueueTree **tree)
{
	static bool had_queues;

	for (;;)
	{
		bool locked = had_queues;

		if (locked)
			QueuesLockToUse();

		Fleet *fleet = CopyAcquireFresh();

		*tree = QueuesOf(fleet);
		had_queues = *tree != NULL;
		if (locked || !*tree)
			return fleet;
		CopyRelease(fleet);
	}
}

static void
SetAllowances(Job *job, const Queue *queue)
{
	Identity who = IdentityOf(job->owner, job->owner_groups);

	job->allowances = QueueAllowances(queue, &who);
	job->knows_allowances = true;
}

List *
JobAllowances(Job *job)
{
	if (job->queue && !job->knows_allowances)
	{
		QueueTree *tree;
		Fleet *fleet = AcquireWithQueues(&tree);
		const Queue *queue = tree ? QueueReach(tree, job->queue) : NULL;

		/* The job may outlive the attempt in which they are first needed. */
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(job));

		SetAllowances(job, queue);
		MemoryContextSwitchTo(caller);
		CopyRelease(fleet);
	}
	return job->allowances;
}

/* The queue with the settings that the job's attributes give it, or NULL if they change nothing. */
static const Queue *
Resettled(const Queue *queue, const Jsonb *attributes)
{
	if (!queue || !queue->dynamic || !AttributesSetQuota(attributes) ||
	    strcmp(queue->path, RECOVERY_PATH) == 0)
		return NULL;

	Queue *changed = memcpy(palloc(sizeof(Queue)), queue, sizeof(Queue));

	return QueueSettingsFromAttributes(&changed->own, attributes) ? changed : NULL;
}

/* Two jobs that shared the lock, and then both wanted it alone, would deadlock. */
static void
LockIfResettling(const Applicant *applicant)
{
	Fleet *fleet = CopyAcquireFresh();
	QueueTree *tree = QueuesOf(fleet);
	bool resettles = tree && Resettled(QueueRoute(tree, applicant, false).queue, applicant->attributes);

	CopyRelease(fleet);
	if (resettles)
		QueuesLockToChange(true);
}

static bool
IsSameLength(const Interval *a, const Interval *b)
{
	return IntervalSeconds(a) == IntervalSeconds(b);
}

static const char *
IntervalText(const Interval *interval)
{
	return DatumGetCString(DirectFunctionCall1(interval_out, PointerGetDatum(interval)));
}

static void
RefuseTerms(const Job *job, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_SCHED_REJECTED),
	        errmsg("job \"%s\" is rejected by queue \"%s\"", job->name, job->queue),
	        errdetail_internal("%s", detail));
}

static void
CheckMode(const Job *job, JobMode mode, const Queue *queue)
{
	List *accepted = NIL;

	if (queue->job_modes & (1 << mode))
		return;
	for (int i = 0; mode_names[i]; i++)
		if (queue->job_modes & (1 << i))
			accepted = lappend(accepted, unconstify(char *, mode_names[i]));
	RefuseTerms(job, psprintf("Its mode is %s, and the queue's job.modes are %s.", mode_names[mode],
	                          NamesJoin(accepted, ", ")));
}

/*
 * Gives the job the queue's time limit if it has none, and raises if it asks for more than the queue allows.
 * A job that stays in its queue may keep what it had, so that lowering a ceiling does not freeze it.
 */
static void
HoldToTerms(Job *job, const Job *before, const Queue *queue)
{
	bool enters = !before || !NameEquals(before->queue, job->queue);
	bool has_new_limit = enters || !IsSameLength(job->time_limit, before->time_limit);

	if (has_new_limit && !job->time_limit && queue->time_limit)
		job->time_limit = memcpy(palloc(sizeof(Interval)), queue->time_limit, sizeof(Interval));
	if (job->forced && !JobIsStored(job))
		return;

	/* A row that runs claims anew under "now", whatever its mode. */
	if (enters || (job->mode != before->mode && !job->predecessor))
		CheckMode(job, job->predecessor ? job->declared_mode : job->mode, queue);
	if ((enters || job->priority != before->priority) && job->priority > queue->priority_max)
		RefuseTerms(job, psprintf("Its priority is %d, and the queue's priority.max is %d.", job->priority,
		                          queue->priority_max));
	if (has_new_limit && IntervalSeconds(job->time_limit) > IntervalSeconds(queue->time_limit))
		RefuseTerms(job, psprintf("Its time limit is %s, and the queue's time.limit is %s.",
		                          IntervalText(job->time_limit), IntervalText(queue->time_limit)));
}

void
JobCheckTerms(Job *job, const Job *before)
{
	if (!job->queue ||
	    (job->priority == before->priority && IsSameLength(job->time_limit, before->time_limit)))
		return;

	QueueTree *tree;
	Fleet *fleet = AcquireWithQueues(&tree);

	if (tree)
		HoldToTerms(job, before, QueueReach(tree, job->queue));
	CopyRelease(fleet);
}

/* Whether the job's time limit is still the one that its last queue gave it. */
static bool
HasDefaultTimeLimit(const Job *job, const Job *before, QueueTree *tree)
{
	return before && before->queue && !job->request.time_limit && job->time_limit == before->time_limit &&
	       IsSameLength(job->time_limit, QueueReach(tree, before->queue)->time_limit);
}

/* Running work is adopted even if no queue takes it, and its owner's quota would then miss it unseen. */
static void
WarnOfRecovery(const Job *job, QueueTree *tree, const Applicant *applicant)
{
	if (!MistakeIsNew(MISTAKE_UNROUTED_ADOPTION))
		return;

	const char *reason = QueueRoute(tree, applicant, true).reason;

	ereport(WARNING, errmsg("job \"%s\" is adopted into the queue \"%s\"", job->name, RECOVERY_PATH),
	        errdetail("%c%s.", pg_ascii_toupper(*reason), reason + 1),
	        errhint("No other queue's quota counts it. sched_jobs shows the queue of each job."));
}

void
JobRoute(Job *job, const Job *before)
{
	Applicant applicant = {job->owner, job->owner_groups, job->asked_queue, job->request.attributes,
	                       job->forced};
	QueueTree *tree;

	if (AttributesSetQuota(applicant.attributes))
		LockIfResettling(&applicant);

	Fleet *fleet = AcquireWithQueues(&tree);

	if (!tree)
	{
		CopyRelease(fleet);
		NameCheck(job->owner, "owner");
		return;
	}

	Route route = QueueRoute(tree, &applicant, false);
	const Queue *resettled = Resettled(route.queue, applicant.attributes);
	const Queue *queue = resettled ? resettled : route.queue;

	if (!queue)
		ereport(ERROR, errcode(ERRCODE_SCHED_REJECTED),
		        errmsg("job \"%s\" is rejected by the queue rules", job->name),
		        errdetail("%c%s.", pg_ascii_toupper(*route.reason), route.reason + 1));
	if (job->forced && !before && NameEquals(route.rule, "recovery"))
		WarnOfRecovery(job, tree, &applicant);
	if (*job->owner == '\0')
	{
		job->owner = route.who.user;
		job->owner_groups = list_copy(route.who.groups);
	}
	job->queue = pstrdup(queue->path);
	job->default_provider = QueueProvider(tree, queue, fleet->config);
	if (HasDefaultTimeLimit(job, before, tree))
		job->time_limit = NULL;
	HoldToTerms(job, before, queue);
	SetAllowances(job, queue);

	List *dynamic = QueuesToStore(queue, resettled != NULL);
	bool has_limit = QueueHasLimit(queue);
	const Resources *max = resettled && queue->own.max ? ResourcesCopy(queue->own.max) : NULL;

	CopyRelease(fleet);
	if (!resettled)
	{
		job->new_queues = dynamic;
		return;
	}

	/* New limits are a change of configuration, which must be in force before the job is held to them. */
	QueuesLockToChange(true);
	QueuesStoreDynamic(dynamic);
	AccountsRebuildQueue(job->queue, has_limit, max);
}
