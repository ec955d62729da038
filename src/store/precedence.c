/*
 * precedence.c
 *	  What the order of the queues goes by, and where a claim comes among the jobs that have reservations.
 */
#include "postgres.h"

#include "engine/rules/reserved.h"
#include "queue/quota.h"
#include "store/copy/backlog.h"
#include "store/past_use.h"
#include "store/precedence.h"

const Queue *
ViewQueue(View *view, const char *path)
{
	return path && ViewQueues(view) ? QueueReach(view->queues, path) : NULL;
}

void
OrderCountOwner(QueueOrder *order, View *view, const Queue *queue, const char *owner)
{
	const ResourceSum *used = queue && owner && queue->sort_policy == SORT_OWNER
	                              ? OwnerTotalOf(view->fleet, queue->path, owner)
	                              : NULL;

	if (used)
		QueueOrderSetOwnerUsed(order, queue, owner, used);
}

void
OrderCountQueues(QueueOrder *order, View *view)
{
	foreach_ptr (QueueTotal, total, QueueTotalsOf(view->fleet))
		QueueOrderAddUsed(order, total->path, total->placed);
	if (ViewQueues(view)->has_half_life)
		foreach_ptr (PastUse, use, PastUsesRead(FleetSnapshot(view->fleet)))
			QueueOrderAddPastUse(order, use);
}

static void
AddWaiting(QueueOrder *order, View *view, const Request *request, int32 instances, const Queue *queue,
           void *payload)
{
	ResourceSum *pending = ResourceSumCreate();
	bool is_new = request->arrival == 0 || request->leaving;

	const Resources *total = RequestTotal(request);

	for (int i = 0; i < total->count; i++)
		ResourceSumAddOne(pending, ResourceName(total, i), ResourceAmount(total, i) * instances);
	QueueOrderAddPending(order, queue, pending);
	QueueOrderAdd(order,
	              (OrderedJob){.queue = queue,
	                           .priority = request->priority,
	                           .submitted_at = is_new ? view->fleet->now : request->submitted_at,
	                           .duration = IntervalSeconds(request->duration),
	                           .arrival = is_new ? PG_INT64_MAX : request->arrival,
	                           .used = queue ? ResourceSumCreate() : NULL,
	                           .payload = payload},
	              request->owner ? request->owner : "");
	OrderCountOwner(order, view, queue, request->owner);
}

/* The reservations that may have a lien on one of the queue's limits, or of those above it. */
static const List *
ReservationsOfQuotas(const Fleet *fleet, const Queue *queue)
{
	const Queue *highest = NULL;

	for (; queue; queue = queue->parent)
		if (QueueHasLimit(queue) || queue->limits.entries)
			highest = queue;
	return highest ? ReservationsUnder(fleet, highest->path) : NIL;
}

/*
 * Only the reservations that could hold the request off are put in the order, since thousands of others may
 * wait for their own quotas. A question has no quota and no queue, and is taken to be about work in that of
 * the first reservation of hosts.
 */
Bitmapset *
ReservationsAfter(View *view, const Request *request)
{
	const List *of_hosts = ReservationsOfHosts(view->fleet);
	const char *path = request->queue;

	if (!request->job)
		path = of_hosts ? ((Job *) linitial(((Reservation *) linitial(of_hosts))->jobs))->queue : NULL;

	const Queue *own = ViewQueue(view, path);
	List *rivals = list_concat_copy(of_hosts, request->job ? ReservationsOfQuotas(view->fleet, own) : NIL);

	if (rivals == NIL)
		return NULL;

	QueueOrder *order = QueueOrderCreate(view->fleet);
	Bitmapset *after = NULL;
	bool spans_queues = false;

	AddWaiting(order, view, request, 1, own, NULL);
	foreach_ptr (Reservation, reservation, rivals)
		if (!reservation->is_promise && !bms_is_member(reservation->number, after))
		{
			const Job *job = linitial(reservation->jobs);
			const Queue *queue = ViewQueue(view, job->queue);

			AddWaiting(order, view, JobRequest(job), JobPending(job), queue, reservation);
			after = bms_add_member(after, reservation->number);
			spans_queues |= own && queue && strcmp(own->path, queue->path) != 0;
		}
	if (spans_queues)
		OrderCountQueues(order, view);
	for (OrderedJob *next; (next = QueueOrderNext(order))->payload; QueueOrderDrop(order, next))
		after = bms_del_member(after, ((Reservation *) next->payload)->number);
	return after;
}
