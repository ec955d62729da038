/*
 * alter.c
 *	  Changing a job's terms, and sending it back to wait.
 */
#include "postgres.h"

#include "base/resource_sum.h"
#include "engine/options.h"
#include "store/placements.h"
#include "store/queues_usage.h"
#include "store/reserved_quota.h"
#include "utils/snapmgr.h"
#include "verbs/verbs.h"

typedef struct Altering
{
	Claim claim;
	Job *altered;
	List *before;
	List *after;
	List *ended_promises;
} Altering;

static void
ChangeOptions(Job *job, const Jsonb *changes)
{
	NullableDatum arguments[REQUEST_ARGUMENTS];

	CheckRightToOptions(changes);
	memcpy(arguments, job->arguments, sizeof(arguments));
	arguments[ARG_OPTIONS] =
	    (NullableDatum){.value = PointerGetDatum(OptionsAlter(job->request.options, changes))};
	JobSetRequest(job, arguments);
	if (OptionsMention(changes, "time_limit"))
		job->time_limit = job->request.time_limit;
	if (OptionsMention(changes, "gated"))
		job->gated = FlagOr(job->request.gated, false);
}

/* The job keeps the queue that it first asked for, by which a repeated submit is known. */
static void
Reroute(Job *job, const Job *before, const char *queue)
{
	Job applicant = *job;

	if (job->request.attributes)
		CheckRightToAttributes(job->request.attributes);
	applicant.asked_queue = queue;
	applicant.forced = false;
	JobRoute(&applicant, before);
	applicant.asked_queue = job->asked_queue;
	applicant.forced = job->forced;
	*job = applicant;
}

static Job *
AlteredJob(const Job *job, const JobChanges *changes)
{
	Job *altered = memcpy(palloc(sizeof(Job)), job, sizeof(Job));

	if (changes->options && JB_ROOT_COUNT(changes->options) + !JB_ROOT_IS_OBJECT(changes->options) > 0)
		ChangeOptions(altered, changes->options);
	if (!changes->priority.isnull)
		altered->priority = DatumGetInt32(changes->priority.value);
	if (changes->duration)
		altered->duration = changes->duration;
	if (changes->time_limit)
		altered->time_limit = changes->time_limit;
	if (altered->time_limit)
		IntervalCheck(altered->time_limit, "time_limit");
	altered->gated = FlagOr(changes->gated, altered->gated);
	if (changes->queue)
		Reroute(altered, job, changes->queue);
	else
		JobCheckTerms(altered, job);

	/* A repeated submit is known by the terms that it first gave. */
	if (!job->is_altered && JobsCompare(job, altered) != 0)
	{
		altered->is_altered = true;
		altered->asked_priority = job->priority;
		altered->asked_duration = job->duration;
		altered->asked_options = job->request.options;
	}

	/* Its reason may no longer hold. */
	altered->reason = NEXT_CYCLE_REASON;
	return altered;
}

/* A promise ends when its job is gated. Its row stays until the next cycle, and must not come back into
 * force. */
static List *
PromisesEndedByGate(const Job *job)
{
	List *ended = NIL;

	foreach_ptr (StoredReservation, stored, ReservationsRead(SnapshotPushFresh()))
		if (stored->reservation.is_promise && stored->reservation.arrival == job->arrival)
			ended = lappend(ended, stored);
	PopActiveSnapshot();
	return ended;
}

static SchedPlan *
PlanAlteration(const Altering *altering)
{
	SchedPlan *plan = PlanCreate();

	plan->ended_reservations = altering->ended_promises;
	PlanChange(plan, linitial(altering->claim.jobs), altering->before, altering->after)->job =
	    *altering->altered;
	return plan;
}

/* The limits that the job comes under must afford all that it holds. Those that it stays under have paid. */
static SchedPlan *
MakeTransferPlan(Claim *claim, View *view)
{
	Altering *altering = (Altering *) claim;
	List *paid = ViewBudgetsOfJob(view, linitial(claim->jobs));
	List *budgets = list_difference_ptr(ViewBudgetsOfJob(view, altering->altered), paid);
	ResourceSum *held = ResourceSumCreate();

	PlacementsAddUp(held, altering->before);
	ResourceSumAdd(held, KeptAmounts(altering->altered->kept));
	if (view->fleet->reservations)
		budgets = BudgetsWithReserved(view, budgets, ViewResolve(view, JobRequest(altering->altered)));

	Refusal refusal = QuotaRefusal(
	    altering->altered->name, budgets,
	    (Charge){.each = ResourceSumShow(held, NULL, NULL), .instances = 1, .jobs = altering->before != NIL});
	SchedPlan *plan = refusal.code ? PlanCreate() : PlanAlteration(altering);

	plan->refusal = refusal;
	plan->shortfall = plan->is_refused = plan->met_quota = refusal.code != 0;
	return plan;
}

void
Alter(Job *job, const JobChanges *changes)
{
	Job *altered = AlteredJob(job, changes);
	Altering altering = {
	    .claim = {.make = MakeTransferPlan, .jobs = list_make1(job), .charged = list_make2(job, altered)},
	    .altered = altered};
	bool changes_queue = !NameEquals(job->queue, altered->queue);
	bool changes_times = job->duration != altered->duration || job->time_limit != altered->time_limit;

	if (changes_queue || changes_times || changes->renew_hold)
		altering.before = JobPlacements(job, 0);

	/* The reservations know their jobs, and which work will leave their hosts and pools in time. */
	if (changes_queue || changes_times || job->priority != altered->priority ||
	    JobRestarts(job) != JobRestarts(altered))
		SectionChanged(&reservation_section);
	if (job->gated && !altered->gated)
		altering.ended_promises = PromisesEndedByGate(job);
	if (changes->renew_hold)
		CheckNotLapsed(job, altering.before);

	TimestampTz held_until = TimeAfter(ClockNow(), changes->renew_hold);

	foreach_ptr (Placement, before, altering.before)
	{
		Placement *after = PlacementInState(before, before->state);

		if (changes_times)
			JobSetTimes(altered, after);
		if (changes->renew_hold && after->held_until != NEVER)
			after->held_until = held_until;
		altering.after = lappend(altering.after, after);
	}
	if (!changes_queue || (job->placed == 0 && job->kept == NIL))
	{
		PlanCommit(PlanAlteration(&altering));
		return;
	}

	const SchedPlan *plan = ClaimRun(&altering.claim);

	if (plan->is_refused)
		RefusalRaise(&plan->refusal);
}

int
Requeue(const List *jobs)
{
	View *view = ViewOpen(CopyAcquireFresh());
	SchedPlan *plan = PlanCreate();
	int count = 0;

	foreach_ptr (Job, job, jobs)
		count +=
		    list_length(PlanStop(view, plan, job, PlacementsOfJob(job->name, 0, FleetSnapshot(view->fleet)),
		                         OUTCOME_REQUEUED, NULL));
	ViewClose(view);
	ReleaseCommit(plan);
	return count;
}
