/*
 * allocate.h
 *	  What the policies share while they place pending work.
 */
#ifndef SCHEDPG_CYCLE_ALLOCATE_H
#define SCHEDPG_CYCLE_ALLOCATE_H

#include "cycle/actions.h"
#include "cycle/line.h"

/* One batch of the action. */
typedef struct Pass
{
	Batch *batch;
	Line *line;
	List *windows; /* CycleRecord */
	List *served;  /* the names of the jobs that have gained their first instances of the cycle */
	struct Allocation *allocation;

	MemoryContext findings; /* outlasts the batch */

	Bitmapset *spent; /* the reservations whose targets have started without ending the pass */

	bool left_what_fits; /* a host that it had passed came to admit a job */
	bool is_full;        /* it has taken all that one batch may */
	bool is_cut_short;   /* by max_jobs */
	bool target_started; /* so the reserved hosts are free for all, and the line must begin again */
	bool frees_turn;     /* a target with no promise has started, so another job may be elected */
	bool needs_election; /* before any later job is placed; the line must begin again after it */
} Pass;

#define PassIsOver(pass) ((pass)->is_full || (pass)->target_started || (pass)->needs_election)

/* allocate.c. Whether max_jobs lets the job have a step. */
extern bool PassMayServe(Pass *pass, const Waiting *waiting);

/* Ends a background pass if it should let go of its locks before it plans that job. */
extern void PassEndIfDue(Pass *pass, const Waiting *next);

/* Offers the solution of a step to the batch, and counts it if it is accepted. */
extern Acceptance PassAccept(Pass *pass, Waiting *waiting, Problem *step);

/* offers.c */
extern void OfferHosts(Pass *pass);

#endif
