/*
 * routing.c
 *	  Giving a job its queue, and finding the limits that it is under.
 */
#include "postgres.h"

#include "base/errors.h"
#include "base/names.h"
#include "commit/commit.h"
#include "queue/route.h"
#include "store/queues.h"
#include "utils/memutils.h"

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

void
JobRoute(Job *job)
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
	if (*job->owner == '\0')
	{
		job->owner = route.who.user;
		job->owner_groups = list_copy(route.who.groups);
	}
	job->queue = pstrdup(queue->path);
	job->default_provider = QueueTreeProvider(tree);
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
