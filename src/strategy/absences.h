/*
 * absences.h
 *	  Stored placements that are supposed gone: off their hosts on trial, and refunded to their budgets.
 */
#ifndef SCHEDPG_STRATEGY_ABSENCES_H
#define SCHEDPG_STRATEGY_ABSENCES_H

#include "engine/placement.h"
#include "queue/budget.h"

/* Returns the budgets of a stored job, and sets how many instances it has placed. */
typedef List *(*BudgetReader)(void *arg, const char *job, int32 *placed);

typedef struct Absences
{
	Fleet *fleet;
	int mark;
	BudgetReader read_budgets; /* NULL where no quota matters */
	void *arg;
	ByteMap *by_id;
	ByteMap *by_job;
	List *all;
} Absences;

extern Absences *AbsencesBegin(Fleet *fleet, BudgetReader read_budgets, void *arg);

/* A placement is absent while it has been added more often than removed. It must not be moving. */
extern void AbsenceAdd(Absences *absences, Placement *placement);
extern void AbsenceRemove(Absences *absences, Placement *placement);

/* Brings them all back, and undoes whatever else has been put on trial since the beginning. */
extern void AbsencesUndo(Absences *absences);

#endif
