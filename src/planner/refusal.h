/*
 * refusal.h
 *	  Why work was not placed, as data, and its wording.
 */
#ifndef SCHEDPG_PLANNER_REFUSAL_H
#define SCHEDPG_PLANNER_REFUSAL_H

#include "planner/problem.h"

typedef struct Refusal
{
	int code; /* SP001 to SP003 */
	Cure cure;
	bool gave_up;          /* the search did, so there may be a way */
	const char *predicate; /* that stopped the hosts that got furthest, or "quota" */
	const char *resource;  /* that was short, if one was */

	const char *job;
	const char *gang; /* if its jobs were to start together */
	int32 fitted;
	int32 wanted;
	const char *message; /* in place of the usual one */
	const char *detail;
	const char *hint;
} Refusal;

/*
 * Why the problem has no solution or, if it has one, why that lacks some instances. "staying" are placements
 * that the work cannot wait for to end, such as its own.
 */
extern Refusal ProblemRefusal(Problem *problem, const List *staying);

/* The refusal of a charge by a job's budgets. Its code is 0 if they can afford it. */
extern Refusal QuotaRefusal(const char *job, const List *budgets, Charge charge);

/*
 * Sets the code and the cure by whether the work would fit if the hosts had nothing on them but "staying".
 * "fits" may set *gave_up.
 */
typedef bool (*FitTest)(Fleet *emptied, void *arg, bool *gave_up);
extern void RefusalDiagnose(Refusal *refusal, Fleet *fleet, const List *staying, FitTest fits, void *arg);

/* Copies all that it points to into the current memory context. */
extern Refusal RefusalCopy(const Refusal *refusal);

extern char *RefusalToReason(const Refusal *refusal);
extern void RefusalRaise(const Refusal *refusal) __attribute__((noreturn));

#endif
