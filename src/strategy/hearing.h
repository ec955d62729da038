/*
 * hearing.h
 *	  Trying sets of victims against the planner, to find the gentlest with which a problem has a solution.
 */
#ifndef SCHEDPG_STRATEGY_HEARING_H
#define SCHEDPG_STRATEGY_HEARING_H

#include "planner/problem.h"
#include "strategy/absences.h"
#include "strategy/harm.h"

/* No function leaves any more units absent than it found. */
typedef struct Hearing
{
	Asker *asker;
	Absences *absences;
	Problem problem; /* which the victims must give a solution */
	List *evicted;   /* the units that go in any case, and are absent already */

	List *best; /* NIL until a set has been found */
	Harm best_harm;

	int64 effort;  /* grows with each solution that is tried, and each instance that is taken off */
	bool met_rule; /* the rules have refused a set of units that may each go */
} Hearing;

/* Takes the units off their hosts or, with a sign of 1, puts them back. */
extern void HearingSuppose(Hearing *hearing, const List *units, int sign);

/* Whether the problem has a solution once the units have gone, and they may go. */
extern bool HearingAllows(Hearing *hearing, const List *units);

/* The most of the units that the rules let go together. */
extern List *HearingLawful(Hearing *hearing, const List *units);

/*
 * Spares all that it can of units that the hearing allows, from the last to the first, and returns the rest.
 * If sparing more never helps the problem, no part of those will do, nor any set with a lower top rank.
 */
extern List *HearingReprieve(Hearing *hearing, const List *units);

/* Takes an allowed set. Of each whole job or gang in it, only spare instances go if they are enough. */
extern List *HearingShrink(Hearing *hearing, const List *units);

/* Makes the units the best, if they suffer less. */
extern void HearingConsider(Hearing *hearing, const List *units);

/*
 * Considers each subset of the targets that meets the shortage and is allowed. Returns false if it stopped
 * early. With "is_hasty" it does so at the first that is not allowed.
 */
extern bool HearingEnumerate(Hearing *hearing, const Target *targets, int count, const Shortage *shortage,
                             bool is_hasty);

#endif
