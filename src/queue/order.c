/*
 * order.c
 *	  The order in which pending jobs are tried: by priority, fair share and age, down the tree of queues.
 *
 * Every queue with something pending has a branch, which keeps its jobs and its children in heaps. A change
 * takes the branches above it out of their parents' heaps and puts them back with new keys. A leaf that
 * sorts by owner has a child for each owner.
 */
#include "postgres.h"

#include "lib/pairingheap.h"
#include "queue/order.h"
#include "queue/quota.h"

/* What a job and a branch have in common as the member of a branch. */
typedef struct Member
{
	pairingheap_node in_turn;
	pairingheap_node by_priority;
	struct Branch *parent;
	int32 priority;
	bool listed;
} Member;

typedef struct Branch
{
	Member member;
	const Queue *queue; /* NULL for the top, which holds the root and the jobs without a queue */
	bool is_owner;      /* it holds one owner's jobs in that queue */
	TimestampTz now;
	List *branches;  /* its children, with or without jobs */
	ByteMap *owners; /* those children by name, where they are owners */

	ResourceSum *used;
	ResourceSum *past; /* only with a half-life */
	double share;
	bool has_stale_shares; /* those of its children */

	ResourceSum *wanted; /* by its pending jobs */
	ResourceSum *rivals; /* how many of its children want each resource */
	Amount pending;      /* of all resources together, which is larger wherever each of them is */

	pairingheap *jobs; /* a parent has some if it was a leaf when they came */
	pairingheap *children;
	pairingheap *priorities; /* of both */
} Branch;

/* A line makes one for each job that it looks at. Past 128 bytes, palloc would give it twice the room. */
typedef struct JobNode
{
	OrderedJob job;
	Member member;
	double *shares; /* of each resource of job.used, largest first; only in a queue that sorts fairly */
} JobNode;

struct QueueOrder
{
	MemoryContext context;
	Fleet *fleet;
	ByteMap *branches;
	Branch *top;
};

#define Compare(a, b) (((a) > (b)) - ((a) < (b)))
#define JobNodeOf(node) pairingheap_const_container(JobNode, member.in_turn, node)
#define BranchOf(node) pairingheap_const_container(Branch, member.in_turn, node)

/* These comparisons are positive where "a" goes first, as pairingheap wants. */

static int
Decide(const Queue *queue, int by_priority, int by_policy)
{
	if (!queue || queue->sorts_by_priority)
		return by_priority != 0 ? by_priority : by_policy;
	return by_policy != 0 ? by_policy : by_priority;
}

static int
CompareShares(const JobNode *a, const JobNode *b)
{
	int count_a = a->shares ? list_length(a->job.used->items) : 0;
	int count_b = b->shares ? list_length(b->job.used->items) : 0;

	for (int i = 0; i < Max(count_a, count_b); i++)
	{
		double share_a = i < count_a ? a->shares[i] : 0;
		double share_b = i < count_b ? b->shares[i] : 0;

		if (share_a != share_b)
			return Compare(share_b, share_a);
	}
	return 0;
}

static bool
SortsBy(const Queue *queue, SortPolicy policy)
{
	return queue && queue->sort_policy == policy;
}

/* A job without a duration has none, and so comes last. */
static double
Slowdown(const OrderedJob *job, TimestampTz now)
{
	return Max((double) now - (double) job->submitted_at, 0) / USECS_PER_SEC / Max(job->duration, 1);
}

static int
CompareSlowdowns(const OrderedJob *a, const OrderedJob *b, TimestampTz now)
{
	int order = Compare(Slowdown(a, now), Slowdown(b, now));

	return order != 0 ? order : Compare(b->duration, a->duration);
}

static int
DecideBetweenJobs(const OrderedJob *a, const OrderedJob *b, int by_policy)
{
	int order = Decide(a->queue, Compare(a->priority, b->priority), by_policy);

	if (order == 0)
		order = Compare(b->submitted_at, a->submitted_at);
	return order != 0 ? order : Compare(b->arrival, a->arrival);
}

int
OrderedJobsCompare(const OrderedJob *a, const OrderedJob *b, TimestampTz now)
{
	return DecideBetweenJobs(a, b,
	                         SortsBy(a->queue, SORT_SLOWDOWN) ? CompareSlowdowns(a, b, now)
	                                                          : Compare(b->submitted_at, a->submitted_at));
}

static int
CompareJobs(const pairingheap_node *left, const pairingheap_node *right, void *branch)
{
	const JobNode *a = JobNodeOf(left);
	const JobNode *b = JobNodeOf(right);

	if (SortsBy(a->job.queue, SORT_FAIR))
		return DecideBetweenJobs(&a->job, &b->job, CompareShares(a, b));
	return OrderedJobsCompare(&a->job, &b->job, ((const Branch *) branch)->now);
}

static int
CompareBranches(const pairingheap_node *left, const pairingheap_node *right, void *parent)
{
	const Branch *a = BranchOf(left);
	const Branch *b = BranchOf(right);

	/* Like its other jobs, a queue's owners come before any queues that have been made below it. */
	if (a->is_owner != b->is_owner)
		return Compare(a->is_owner, b->is_owner);

	int order = Decide(((const Branch *) parent)->queue, Compare(a->member.priority, b->member.priority),
	                   Compare(b->share, a->share));

	if (order == 0 && a->is_owner)
		order = CompareJobs(pairingheap_first(a->jobs), pairingheap_first(b->jobs), parent);
	if (order == 0)
		order = Compare(a->pending, b->pending);
	return order != 0 ? order : strcmp(b->queue->path, a->queue->path);
}

static int32
PriorityOf(const pairingheap_node *node)
{
	return pairingheap_const_container(Member, by_priority, node)->priority;
}

static int
ComparePriorities(const pairingheap_node *a, const pairingheap_node *b, void *unused)
{
	return Compare(PriorityOf(a), PriorityOf(b));
}

static Branch *
NewBranch(const Queue *queue, Branch *parent)
{
	Branch *branch = palloc0(sizeof(Branch));

	branch->member.parent = parent;
	branch->queue = queue;
	branch->used = ResourceSumCreate();
	branch->wanted = ResourceSumCreate();
	branch->rivals = ResourceSumCreate();
	branch->jobs = pairingheap_allocate(CompareJobs, branch);
	branch->children = pairingheap_allocate(CompareBranches, branch);
	branch->priorities = pairingheap_allocate(ComparePriorities, NULL);
	if (parent)
	{
		branch->now = parent->now;
		parent->branches = lappend(parent->branches, branch);
	}
	return branch;
}

static Branch *
BranchFor(QueueOrder *order, const Queue *queue)
{
	if (!queue)
		return order->top;

	Branch *branch = NameMapGet(order->branches, queue->path);

	if (!branch)
	{
		branch = NewBranch(queue, BranchFor(order, queue->parent));
		branch->past = queue->usage_half_life ? ResourceSumCreate() : NULL;
		NameMapEnter(order->branches, queue->path)->value = branch;
	}
	return branch;
}

/* The branch that holds that owner's jobs in the queue. */
static Branch *
BranchForJobs(QueueOrder *order, const Queue *queue, const char *owner)
{
	Branch *branch = BranchFor(order, queue);

	if (!SortsBy(queue, SORT_OWNER))
		return branch;
	if (!branch->owners)
		branch->owners = ByteMapCreate(order->context);

	ByteMapEntry *entry = NameMapEnter(branch->owners, owner);

	if (!entry->value)
	{
		entry->value = NewBranch(queue, branch);
		((Branch *) entry->value)->is_owner = true;
	}
	return entry->value;
}

QueueOrder *
QueueOrderCreate(Fleet *fleet)
{
	QueueOrder *order = palloc(sizeof(QueueOrder));

	*order =
	    (QueueOrder){CurrentMemoryContext, fleet, ByteMapCreate(CurrentMemoryContext), NewBranch(NULL, NULL)};
	order->top->now = fleet->now;
	return order;
}

static void
Enlist(Member *member, pairingheap *turns)
{
	pairingheap_add(turns, &member->in_turn);
	pairingheap_add(member->parent->priorities, &member->by_priority);
	member->listed = true;
}

static void
Unlist(Member *member, pairingheap *turns)
{
	if (!member->listed)
		return;
	pairingheap_remove(turns, &member->in_turn);
	pairingheap_remove(member->parent->priorities, &member->by_priority);
	member->listed = false;
}

static int32
BranchPriority(const Branch *branch)
{
	if (branch->is_owner)
		return PriorityOf(pairingheap_first(branch->priorities));

	int64 priority = branch->queue->priority_offset;

	if (!branch->queue->fences_priority)
		priority += PriorityOf(pairingheap_first(branch->priorities));
	return (int32) Min(Max(priority, PG_INT32_MIN), PG_INT32_MAX);
}

/*
 * A parent's use of a resource counts only while one of its siblings waits for some. Otherwise one child's
 * use of what nobody else wants would keep the other children from what they do compete for.
 */
static bool
CountsAgainst(const Branch *branch, const char *resource)
{
	return branch->is_owner || branch->queue->is_leaf ||
	       ResourceSumGet(branch->member.parent->rivals, resource) >
	           (ResourceSumGet(branch->wanted, resource) > 0);
}

/* The branch must be out of its parent's heap, whose key this is. */
static void
RaiseShare(const QueueOrder *order, Branch *branch, const char *resource, Amount used)
{
	if (!CountsAgainst(branch, resource))
		return;

	double share = QueueShareOf(branch->queue, resource, used, order->fleet);

	if (branch->past)
		share = (share + QueueShareOf(branch->queue, resource, ResourceSumGet(branch->past, resource),
		                              order->fleet)) /
		        2;
	branch->share = Max(branch->share, share);
}

/* Use only grows, so no other resource needs a look. Propagate puts the branch back in its parent's heap. */
static void
AddOwnUse(const QueueOrder *order, Branch *branch, const char *resource, Amount amount)
{
	Unlist(&branch->member, branch->member.parent->children);
	RaiseShare(order, branch, resource, ResourceSumAddOne(branch->used, resource, amount));
}

static void
AddUse(const QueueOrder *order, Branch *branch, const char *resource, Amount amount)
{
	for (; branch->queue && amount > 0; branch = branch->member.parent)
		AddOwnUse(order, branch, resource, amount);
}

/* Counts more or less that is waited for, in a branch and those above it. */
static void
AddWanted(Branch *branch, const char *resource, Amount amount)
{
	for (; branch->queue && amount != 0; branch = branch->member.parent)
	{
		Branch *parent = branch->member.parent;
		Amount wanted = ResourceSumAddOne(branch->wanted, resource, amount);
		int change = (wanted > 0) - (wanted - amount > 0);

		/* While more than two want it, each has a rival with or without this one. */
		if (change != 0 && !branch->is_owner && ResourceSumAddOne(parent->rivals, resource, change) <= 2)
			parent->has_stale_shares = true;
	}
}

static void
RefreshShares(const QueueOrder *order, Branch *parent)
{
	foreach_ptr (Branch, branch, parent->branches)
	{
		bool was_listed = branch->member.listed;

		Unlist(&branch->member, parent->children);
		branch->share = 0;
		foreach_ptr (ResourceItem, item, branch->used->items)
			RaiseShare(order, branch, item->name, item->amount);
		if (was_listed)
			Enlist(&branch->member, parent->children);
	}
	parent->has_stale_shares = false;
}

/* Brings a branch and those above it up to date. */
static void
Propagate(Branch *branch, Amount pending)
{
	for (; branch->queue; branch = branch->member.parent)
	{
		Unlist(&branch->member, branch->member.parent->children);
		branch->pending += pending;
		if (!pairingheap_is_empty(branch->priorities))
		{
			branch->member.priority = BranchPriority(branch);
			Enlist(&branch->member, branch->member.parent->children);
		}
	}
}

static int
LargestFirst(const void *a, const void *b)
{
	return Compare(*(const double *) b, *(const double *) a);
}

/* Without a guarantee the amount itself counts, in the units that YuniKorn stores. */
static void
ComputeShares(JobNode *entry)
{
	const ResourceSum *used = entry->job.used;

	if (!used || !SortsBy(entry->job.queue, SORT_FAIR))
		return;

	const Resources *guaranteed = entry->job.queue->own.guaranteed;

	if (entry->shares)
		pfree(entry->shares);
	entry->shares = palloc(sizeof(double) * list_length(used->items));
	for (int i = 0; i < list_length(used->items); i++)
	{
		const ResourceItem *item = list_nth(used->items, i);
		const char *name = item->name;
		Amount whole = guaranteed ? ResourcesGet(guaranteed, name) : 0;

		if (whole == 0)
			whole = strcmp(name, "cpu") == 0 ? 1 : AMOUNT_UNIT;
		entry->shares[i] = (double) item->amount / (double) whole;
	}
	qsort(entry->shares, list_length(used->items), sizeof(double), LargestFirst);
}

/* The branch of the queue, or else of the nearest one above it that has a branch. */
static Branch *
NearestBranch(const QueueOrder *order, const char *path)
{
	for (Size length = strlen(path); length > 0; length--)
	{
		Branch *branch =
		    path[length] == '\0' || path[length] == '.' ? ByteMapGet(order->branches, path, length) : NULL;

		if (branch)
			return branch;
	}
	return order->top;
}

void
QueueOrderAddUsed(QueueOrder *order, const char *queue, const ResourceSum *used)
{
	MemoryContext caller = MemoryContextSwitchTo(order->context);
	Branch *branch = NearestBranch(order, queue);
	ListCell *cell;

	foreach (cell, used->items)
		AddUse(order, branch, ((ResourceItem *) lfirst(cell))->name, ((ResourceItem *) lfirst(cell))->amount);
	Propagate(branch, 0);
	MemoryContextSwitchTo(caller);
}

void
QueueOrderSetOwnerUsed(QueueOrder *order, const Queue *queue, const char *owner, const ResourceSum *used)
{
	MemoryContext caller = MemoryContextSwitchTo(order->context);
	Branch *branch = BranchForJobs(order, queue, owner);

	foreach_ptr (ResourceItem, item, used->items)
		AddOwnUse(order, branch, item->name, item->amount - ResourceSumGet(branch->used, item->name));
	Propagate(branch, 0);
	MemoryContextSwitchTo(caller);
}

void
QueueOrderAddPastUse(QueueOrder *order, const PastUse *use)
{
	Branch *branch = NameMapGet(order->branches, use->queue);

	if (!branch || !branch->past)
		return;
	ResourceSumAddOne(branch->past, use->resource,
	                  (Amount) rint(PastUseAt(use, branch->queue->usage_half_life, branch->now)));
	AddOwnUse(order, branch, use->resource, 0);
	Propagate(branch, 0);
}

void
QueueOrderAddPending(QueueOrder *order, const Queue *queue, const ResourceSum *pending)
{
	MemoryContext caller = MemoryContextSwitchTo(order->context);
	Branch *branch = BranchFor(order, queue);
	Amount total = 0;

	foreach_ptr (ResourceItem, item, pending->items)
	{
		AddWanted(branch, item->name, item->amount);
		total += item->amount;
	}
	Propagate(branch, total);
	MemoryContextSwitchTo(caller);
}

OrderedJob *
QueueOrderAdd(QueueOrder *order, OrderedJob job, const char *owner)
{
	MemoryContext caller = MemoryContextSwitchTo(order->context);
	JobNode *entry = palloc0(sizeof(JobNode));
	Branch *branch = BranchForJobs(order, job.queue, owner);

	entry->job = job;
	entry->member = (Member){.parent = branch, .priority = job.priority};
	ComputeShares(entry);

	/* Most jobs come behind another of their queue, and then no branch changes its place. */
	bool moves_branch = !branch->member.listed || branch->is_owner ||
	                    job.priority > PriorityOf(pairingheap_first(branch->priorities));

	Enlist(&entry->member, branch->jobs);
	if (moves_branch)
		Propagate(branch, 0);
	MemoryContextSwitchTo(caller);
	return &entry->job;
}

OrderedJob *
QueueOrderNext(QueueOrder *order)
{
	Branch *branch = order->top;

	while (pairingheap_is_empty(branch->jobs))
	{
		if (pairingheap_is_empty(branch->children))
			return NULL;
		if (branch->has_stale_shares)
			RefreshShares(order, branch);
		branch = pairingheap_container(Branch, member.in_turn, pairingheap_first(branch->children));
	}
	return &pairingheap_container(JobNode, member.in_turn, pairingheap_first(branch->jobs))->job;
}

void
QueueOrderCharge(QueueOrder *order, OrderedJob *job, const Resources *placed)
{
	MemoryContext caller = MemoryContextSwitchTo(order->context);
	JobNode *entry = (JobNode *) job;
	Branch *branch = entry->member.parent;

	if (entry->member.listed && SortsBy(job->queue, SORT_FAIR))
	{
		Unlist(&entry->member, branch->jobs);
		ResourceSumAdd(job->used, placed);
		ComputeShares(entry);
		Enlist(&entry->member, branch->jobs);
	}
	for (int i = 0; i < placed->count; i++)
	{
		AddUse(order, branch, ResourceName(placed, i), ResourceAmount(placed, i));
		AddWanted(branch, ResourceName(placed, i), -ResourceAmount(placed, i));
	}
	Propagate(branch, -ResourcesTotal(placed));
	MemoryContextSwitchTo(caller);
}

void
QueueOrderDrop(QueueOrder *order, OrderedJob *job)
{
	Member *member = &((JobNode *) job)->member;

	Unlist(member, member->parent->jobs);
	Propagate(member->parent, 0);
}
