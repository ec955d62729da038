/*
 * order.c
 *	  The order in which pending jobs are tried: by priority, fair share and age, down the tree of queues.
 *
 * Every queue with something pending has a branch, which keeps its jobs and its children in heaps. A change
 * takes the branches above it out of their parents' heaps and puts them back with new keys.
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
	ResourceSum *used;
	double share;
	Amount pending;    /* of all resources together, which is larger wherever each of them is */
	pairingheap *jobs; /* a parent has some if it was a leaf when they came */
	pairingheap *children;
	pairingheap *priorities; /* of both */
} Branch;

typedef struct JobNode
{
	OrderedJob job;
	Member member;
	double *shares; /* largest first; only in a queue that sorts fairly */
	int share_count;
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
Decide(const Branch *parent, int by_priority, int by_policy)
{
	if (!parent->queue || parent->queue->sorts_by_priority)
		return by_priority != 0 ? by_priority : by_policy;
	return by_policy != 0 ? by_policy : by_priority;
}

static int
CompareShares(const JobNode *a, const JobNode *b)
{
	for (int i = 0; i < Max(a->share_count, b->share_count); i++)
	{
		double share_a = i < a->share_count ? a->shares[i] : 0;
		double share_b = i < b->share_count ? b->shares[i] : 0;

		if (share_a != share_b)
			return Compare(share_b, share_a);
	}
	return 0;
}

static bool
SortsFairly(const Branch *branch)
{
	return branch->queue && branch->queue->sort_policy == SORT_FAIR;
}

static int
CompareJobs(const pairingheap_node *left, const pairingheap_node *right, void *branch)
{
	const JobNode *a = JobNodeOf(left);
	const JobNode *b = JobNodeOf(right);
	int by_age = Compare(b->job.submitted_at, a->job.submitted_at);
	int order = Decide(branch, Compare(a->member.priority, b->member.priority),
	                   SortsFairly(branch) ? CompareShares(a, b) : by_age);

	return order != 0 ? order : by_age != 0 ? by_age : Compare(b->job.arrival, a->job.arrival);
}

static int
CompareBranches(const pairingheap_node *left, const pairingheap_node *right, void *parent)
{
	const Branch *a = BranchOf(left);
	const Branch *b = BranchOf(right);
	int order = Decide(parent, Compare(a->member.priority, b->member.priority), Compare(b->share, a->share));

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
	branch->jobs = pairingheap_allocate(CompareJobs, branch);
	branch->children = pairingheap_allocate(CompareBranches, branch);
	branch->priorities = pairingheap_allocate(ComparePriorities, NULL);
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
		NameMapEnter(order->branches, queue->path)->value = branch;
	}
	return branch;
}

QueueOrder *
QueueOrderCreate(Fleet *fleet)
{
	QueueOrder *order = palloc(sizeof(QueueOrder));

	*order =
	    (QueueOrder){CurrentMemoryContext, fleet, ByteMapCreate(CurrentMemoryContext), NewBranch(NULL, NULL)};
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
	int64 priority = branch->queue->priority_offset;

	if (!branch->queue->fences_priority)
		priority += PriorityOf(pairingheap_first(branch->priorities));
	return (int32) Min(Max(priority, PG_INT32_MIN), PG_INT32_MAX);
}

/* Counts use for a branch and those above it. Use only grows, so no other resource needs a look. */
static void
AddUse(const QueueOrder *order, Branch *branch, const char *resource, Amount amount)
{
	for (; branch->queue && amount > 0; branch = branch->member.parent)
	{
		double share = QueueShareOf(branch->queue, resource,
		                            ResourceSumAddOne(branch->used, resource, amount), order->fleet);

		/* It leaves the heap before its key changes, and Propagate puts it back. */
		Unlist(&branch->member, branch->member.parent->children);
		branch->share = Max(branch->share, share);
	}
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

	if (!used || !SortsFairly(entry->member.parent))
		return;

	const Resources *guaranteed = entry->job.queue->own.guaranteed;

	if (entry->shares)
		pfree(entry->shares);
	entry->shares = palloc(sizeof(double) * list_length(used->items));
	entry->share_count = list_length(used->items);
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

void
QueueOrderAddUsed(QueueOrder *order, const Queue *queue, const ResourceSum *used)
{
	MemoryContext caller = MemoryContextSwitchTo(order->context);
	Branch *branch = BranchFor(order, queue);
	ListCell *cell;

	foreach (cell, used->items)
		AddUse(order, branch, ((ResourceItem *) lfirst(cell))->name, ((ResourceItem *) lfirst(cell))->amount);
	Propagate(branch, 0);
	MemoryContextSwitchTo(caller);
}

void
QueueOrderAddPending(QueueOrder *order, const Queue *queue, Amount pending)
{
	MemoryContext caller = MemoryContextSwitchTo(order->context);

	Propagate(BranchFor(order, queue), pending);
	MemoryContextSwitchTo(caller);
}

OrderedJob *
QueueOrderAdd(QueueOrder *order, OrderedJob job)
{
	MemoryContext caller = MemoryContextSwitchTo(order->context);
	JobNode *entry = palloc0(sizeof(JobNode));
	Branch *branch = BranchFor(order, job.queue);

	entry->job = job;
	entry->member = (Member){.parent = branch, .priority = job.priority};
	ComputeShares(entry);
	Enlist(&entry->member, branch->jobs);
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

	if (entry->member.listed && SortsFairly(branch))
	{
		Unlist(&entry->member, branch->jobs);
		ResourceSumAdd(job->used, placed);
		ComputeShares(entry);
		Enlist(&entry->member, branch->jobs);
	}
	for (int i = 0; i < placed->count; i++)
		AddUse(order, branch, ResourceName(placed, i), ResourceAmount(placed, i));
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
