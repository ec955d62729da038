/*
 * precedence.h
 *	  What the order of the queues goes by, and where a claim comes among the jobs that have reservations.
 */
#ifndef SCHEDPG_STORE_PRECEDENCE_H
#define SCHEDPG_STORE_PRECEDENCE_H

#include "queue/order.h"
#include "store/view.h"

/* The queue at that path, or NULL for no path or no queues. */
extern const Queue *ViewQueue(View *view, const char *path);

/* Tells the order what an owner holds in a queue, if that queue asks. */
extern void OrderCountOwner(QueueOrder *order, View *view, const Queue *queue, const char *owner);

/*
 * Tells it what each queue holds and has held, once it knows the queues in which jobs wait. The first call in
 * a backend reads every running job.
 */
extern void OrderCountQueues(QueueOrder *order, View *view);

/* For Request.precedes. */
extern Bitmapset *ReservationsAfter(View *view, const Request *request);

#endif
