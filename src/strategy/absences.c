/*
 * absences.c
 *	  Stored placements that are supposed gone: off their hosts on trial, and refunded to their budgets.
 */
#include "postgres.h"

#include "engine/kept.h"
#include "miscadmin.h"
#include "strategy/absences.h"

/* A job counts toward a limit on jobs for as long as any instance is present. */
typedef struct Payer
{
	List *budgets;
	int32 present;
} Payer;

typedef struct Absence
{
	Placement *placement;
	Payer *payer;          /* NULL where no quota matters */
	const Resources *kept; /* which stays charged */
	int count;
} Absence;

Absences *
AbsencesBegin(Fleet *fleet, BudgetReader read_budgets, void *arg)
{
	Absences *absences = palloc(sizeof(Absences));

	*absences = (Absences){.fleet = fleet,
	                       .mark = FleetMark(fleet),
	                       .read_budgets = read_budgets,
	                       .arg = arg,
	                       .by_id = ByteMapCreate(CurrentMemoryContext),
	                       .by_job = ByteMapCreate(CurrentMemoryContext)};
	return absences;
}

static Payer *
PayerOf(Absences *absences, const char *job)
{
	Payer *payer = NameMapGet(absences->by_job, job);

	if (!payer)
	{
		payer = NameMapEnter(absences->by_job, job)->value = palloc(sizeof(Payer));
		payer->budgets = absences->read_budgets(absences->arg, job, &payer->present);
	}
	return payer;
}

static Absence *
AbsenceOf(Absences *absences, Placement *placement)
{
	Absence *absence = ByteMapGet(absences->by_id, &placement->id, sizeof(int64));

	if (absence)
		return absence;
	absence = ByteMapEnter(absences->by_id, &placement->id, sizeof(int64))->value = palloc(sizeof(Absence));
	*absence = (Absence){.placement = PlacementOnceStopped(absences->fleet, placement),
	                     .payer = absences->read_budgets ? PayerOf(absences, placement->job) : NULL};
	if (absence->payer)
		absence->kept = PlacementCredit(absence->placement);
	absences->all = lappend(absences->all, absence);
	return absence;
}

static void
ChargePayer(const Absence *absence, int sign)
{
	Payer *payer = absence->payer;

	if (!payer)
		return;

	int was_running = payer->present > 0;

	payer->present += sign;
	BudgetsCharge(payer->budgets, (Charge){.each = absence->placement->resources,
	                                       .credit = absence->kept,
	                                       .instances = sign,
	                                       .jobs = (payer->present > 0) - was_running});
}

void
AbsenceAdd(Absences *absences, Placement *placement)
{
	Absence *absence = AbsenceOf(absences, placement);

	CHECK_FOR_INTERRUPTS();
	if (absence->count++ > 0)
		return;
	PlacementTry(absences->fleet, absence->placement, -1);
	placement->slot = absence->placement->slot;
	ChargePayer(absence, -1);
}

void
AbsenceRemove(Absences *absences, Placement *placement)
{
	Absence *absence = AbsenceOf(absences, placement);

	Assert(absence->count > 0);
	if (--absence->count > 0)
		return;
	PlacementTry(absences->fleet, absence->placement, 1);
	ChargePayer(absence, 1);
}

void
AbsencesUndo(Absences *absences)
{
	foreach_ptr (Absence, absence, absences->all)
	{
		if (absence->count > 0)
			ChargePayer(absence, 1);
		absence->count = 0;
	}
	FleetUndo(absences->fleet, absences->mark);
}
