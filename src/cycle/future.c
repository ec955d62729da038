/*
 * future.c
 *	  A private fleet on which plans are supposed and not committed, and whose work ends as expected.
 */
#include "postgres.h"

#include "cycle/future.h"
#include "lifecycle/lifecycle.h"
#include "miscadmin.h"
#include "store/copy/kept.h"
#include "store/jobs.h"
#include "store/supposed.h"

Future *
FutureCreate(Fleet *fleet)
{
	Future *future = palloc(sizeof(Future));

	/* Numbers only tell instances apart here, so they begin far above those that are stored. */
	*future = (Future){ViewOpen(fleet), fleet->now, PG_INT32_MAX / 2};
	return future;
}

View *
FutureView(const Future *future)
{
	View *view = ViewOpen(future->books->fleet);

	view->books = future->books;
	return view;
}

/* Adds a job's placements to their hosts and its budgets or, with a sign of -1, takes them off. */
static void
Count(Fleet *fleet, const List *budgets, const List *placements, int sign)
{
	for (int i = 0; i < list_length(placements);)
		BudgetsCharge(budgets, (Charge){.each = NextInstanceAmounts(placements, &i), .instances = sign});
	foreach_ptr (Placement, placement, placements)
	{
		int slot = FleetRequire(fleet, placement->host);

		CHECK_FOR_INTERRUPTS();
		FleetSetTally(fleet, slot,
		              TallyCombine(fleet->usage->tallies[slot], PlacementTally(fleet, placement), sign));
		fleet->hosts[slot].version++;
	}
}

static void
ApplyEdit(Future *future, JobEdit *edit)
{
	Fleet *fleet = future->books->fleet;
	const List *budgets = ViewBudgetsOfJob(future->books, edit->stored);

	foreach_ptr (Placement, placement, edit->removed)
		SupposeRemoved(placement);
	foreach_ptr (Placement, placement, edit->after)
	{
		if (placement->id == 0)
		{
			placement->instance = placement->instance != 0 ? placement->instance : ++future->last_number;
			placement->since = placement->placed_at = placement->began_at = fleet->now;
			JobSetTimes(&edit->job, placement);
		}
		SupposePlacement(placement);
	}
	Count(fleet, budgets, edit->before, -1);
	Count(fleet, budgets, edit->after, 1);
	BudgetsCharge(budgets, (Charge){.jobs = (edit->job.placed > 0) - (edit->placed_before > 0)});
	edit->job.kept = JobKept(&edit->job);
	BudgetsCharge(budgets, (Charge){.each = KeptAmounts(edit->kept_before), .instances = -1});
	BudgetsCharge(budgets, (Charge){.each = KeptAmounts(edit->job.kept), .instances = 1});
	SupposeJob(&edit->job, edit->is_done);
	CopyNoteSupposedJob(fleet, edit->job.name);
}

void
FutureApply(Future *future, const SchedPlan *plan)
{
	Fleet *fleet = future->books->fleet;

	FleetUndo(fleet, 0);
	foreach_ptr (JobEdit, edit, plan->edits)
		ApplyEdit(future, edit);
	foreach_ptr (StoredReservation, stored, plan->ended_reservations)
		SupposeReservation(stored, true);
	foreach_ptr (StoredReservation, stored, plan->reservations)
		SupposeReservation(stored, false);
	KeptSync(fleet);
	if (plan->edits || plan->ended_reservations || plan->reservations)
		CopyRereadReservations(fleet);
}

/* Ends the instances of one job, which begin at *next. Steps past them. One that was stopping may wait again.
 */
static void
PlanEnds(const Future *future, SchedPlan *plan, const List *due, int *next)
{
	const char *name = ((Placement *) list_nth(due, *next))->job;
	Job *job = JobRequire(JobRead(name, FleetSnapshot(future->books->fleet)), name);
	List *lapsed = NIL;
	List *done = NIL;

	for (; *next < list_length(due); (*next)++)
	{
		Placement *placement = list_nth(due, *next);

		if (strcmp(placement->job, name) != 0)
			break;
		if (placement->state == PLACEMENT_STOPPING)
			PlanStopped(plan, job, placement, NULL);
		else if (HoldHasLapsed(placement, future->began_at))
			lapsed = lappend(lapsed, placement);
		else
			done = lappend(done, placement);
	}
	if (lapsed)
		PlanEndHolds(plan, job, lapsed, OUTCOME_EXPIRED);
	if (done)
		PlanRelease(plan, job, done, OUTCOME_DONE, NULL);
}

void
FutureAdvance(Future *future, TimestampTz time)
{
	const List *due = SupposedDue(time);
	SchedPlan *plan = PlanCreate();

	future->books->fleet->now = supposed_time = time;
	for (int next = 0; next < list_length(due);)
		PlanEnds(future, plan, due, &next);
	FutureApply(future, plan);
}
