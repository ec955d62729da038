/*
 * preempt.h
 *	  Making room for work by evicting other work. The cycle and a submit plan it in the same way.
 */
#ifndef SCHEDPG_LIFECYCLE_PREEMPT_H
#define SCHEDPG_LIFECYCLE_PREEMPT_H

#include "commit/plan.h"
#include "store/view.h"
#include "strategy/units.h"

/* The instances of one job that are to be evicted. */
typedef struct Victim
{
	Job *job;
	List *placements;
} Victim;

typedef struct Preemption
{
	View *view;
	Problem *problem; /* of the instances that must start together; it may be given an order of hosts */
	List *wants;      /* the Want of each of its asks, in their order */
	bool is_at_once;  /* victims get no grace, and the room of those that are stopping is not counted on */

	List *victims; /* in order of name */
} Preemption;

/* The rules and shields as they apply to those Wants. */
extern Asker *ViewAsker(View *view, const List *wants);

/*
 * Sets the victims with which the problem has a solution, and returns whether there is one. There are none if
 * it has one already, or will when those that are stopping have gone.
 */
extern bool PreemptionChoose(Preemption *preemption, Asker *asker);

/*
 * Why no victims were found for the step. It completes "it cannot preempt, as ...", and is NULL if all that
 * runs has as good a claim.
 */
extern const char *PreemptionObstacle(Asker *asker, const Problem *step);

/* Whether the problem will have a solution when those that are stopping have gone. */
extern bool PreemptionIsUnderWay(View *view, const Problem *problem);

/* Has the plan stop the victims, for the sake of that job. */
extern void PlanEvictions(const Preemption *preemption, SchedPlan *plan, const Job *asker);

/* Takes the instances that the plan frees off the view, until it is reset. */
extern void SupposeFreed(View *view, const SchedPlan *plan);

/*
 * Has a plan with the evictions place the problem's instances or, if they must wait for some to stop, promise
 * them the room. Returns false if there is no room for them.
 */
extern bool PlanArrival(const Preemption *preemption, SchedPlan *plan, const Job *asker);

#endif
