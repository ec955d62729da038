/*
 * view.h
 *	  What a plan is made on: the fleet as of one snapshot and one time, with its queues and their budgets.
 */
#ifndef SCHEDPG_STORE_VIEW_H
#define SCHEDPG_STORE_VIEW_H

#include "planner/job.h"
#include "planner/refusal.h"
#include "store/copy/copy.h"
#include "store/queues_accounts.h"

typedef struct View
{
	Fleet *fleet;
	MemoryContext context;

	/* How the plan in hand is to be made. */
	HostFilter filter;
	bool explains;        /* a plan that falls short must say why */
	const char **in_hand; /* see Problem */

	List *accounts; /* that are locked, and so are known better than the snapshot knows them */

	/* In a forecast: a view whose budgets are known better than the stored ones. */
	const struct View *books;

	bool knows_queues;
	QueueTree *queues;
	ByteMap *budgets; /* by key, with what is on trial */
	bool knows_refunds;
	List *refunds;    /* see reserved_quota.c */
	ByteMap *liens;   /* likewise */
	ByteMap *idle;    /* likewise */
	List *recomputed; /* the accounts, if they have had to be added up from the jobs */
} View;

/* Takes a fleet that has just been acquired. Closing releases it. */
extern View *ViewOpen(Fleet *fleet);
extern void ViewClose(View *view);

/* Takes back all that is on trial. */
extern void ViewReset(View *view);

extern QueueTree *ViewQueues(View *view); /* NULL where there are none */

/* Looks up the request's placement groups and its place among the reservations, and returns it. */
extern Request *ViewResolve(View *view, Request *request);

/* The same, for a caller that knows that place. */
extern Request *ViewResolveAt(View *view, Request *request, const Bitmapset *precedes);

/* The limits of an owner's jobs in a queue, which may be NULL; and the Budget of each. */
extern List *ViewAllowances(View *view, const char *queue, const char *owner, const List *owner_groups);
extern List *ViewBudgets(View *view, const List *allowances);
extern List *ViewBudgetsOfJob(View *view, Job *job);

/* The same, with what the reservations that hold the request off will take of them. */
extern List *ViewBudgetsOfRequest(View *view, Job *job, const Request *request);

/* So many new instances of a job that has "placed" already. */
extern Ask ViewAsk(View *view, Job *job, const Request *request, int32 placed, int32 least, int32 most);
extern Problem ViewProblem(View *view, Ask *asks, int count);

#endif
