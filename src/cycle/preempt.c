/*
 * preempt.c
 *	  The action that evicts running work for the jobs that still wait, and the reasons of those that may not.
 *
 * It goes through the line once. Each preemption changes what the guarantees cover, so it is a batch of its
 * own. Its victims wait for the next cycle.
 */
#include "postgres.h"

#include "base/errors.h"
#include "common/hashfn.h"
#include "common/string.h"
#include "cycle/actions.h"
#include "cycle/line.h"
#include "engine/rules/reserved.h"
#include "lifecycle/preempt.h"
#include "queue/properties.h"
#include "store/copy/kept.h"
#include "store/copy/residents.h"
#include "store/placements.h"
#include "store/precedence.h"
#include "store/reserved_quota.h"
#include "utils/timestamp.h"

/* Bounds the memory of a batch. */
#define BATCH_JOBS 1000

/* Instances above its minimum that one job gains in one step. */
#define MOST_RECLAIMED 1024

/* How often a job is tried again after it has found a row changed. */
#define MOST_RETRIES 2

typedef struct Round
{
	Cycle *cycle;
	View *view;        /* of the batch in hand */
	ByteMap *done;     /* by arrival: the jobs that have had their turn, and the victims */
	ByteMap *hopeless; /* the kinds of job that cannot preempt now */
	ByteMap *served;   /* by arrival */
	int64 weakest;     /* the lowest priority that runs, once a batch has needed it */
	int retries;
	bool has_more;
} Round;

/* What planning one job's step has found. */
typedef struct Attempt
{
	Batch *batch;
	Preemption preemption;
	SchedPlan *plan;
	bool may_gain_by_waiting;
	const Reservation *broken_promise; /* the job would not fit in it even without those that are stopping */
} Attempt;

static List *
WantsOf(const Problem *step)
{
	List *wants = NIL;

	for (const Ask *ask = step->asks; ask < step->asks + step->count; ask++)
	{
		Want *want = palloc(sizeof(Want));

		*want = (Want){((Waiting *) ask->owner)->job, ask->least};
		wants = lappend(wants, want);
	}
	return wants;
}

/* A gang may preempt once all its jobs may. */
static TimestampTz
MayPreemptAt(Line *line, Waiting *waiting)
{
	MemoryContext caller = MemoryContextSwitchTo(line->context);
	TimestampTz at = DT_NOBEGIN;

	foreach_ptr (Waiting, member, waiting->gang ? waiting->gang->members : list_make1(waiting))
		at = Max(at, JobMayPreemptAt(ViewQueues(line->view), member->job));
	MemoryContextSwitchTo(caller);
	return at;
}

/* Gives the attempt the victims for the problem, if there are any. */
static bool
Choose(Attempt *attempt, Line *line, Problem *problem)
{
	Preemption preemption = {.view = line->view, .problem = problem, .wants = WantsOf(problem)};
	Asker *asker = ViewAsker(line->view, preemption.wants);

	bool found = AskerHasPrey(asker) && PreemptionChoose(&preemption, asker);

	attempt->may_gain_by_waiting = AskerMetMinRuntime(asker);
	if (found)
		attempt->preemption = preemption;
	return found;
}

/*
 * A hash of all that decides whether the job finds victims: the hosts, the running work, the queues, the
 * reservations and its place among them. It is 0 if the answer may also depend on something else.
 */
static uint64
Circumstances(Line *line, const Waiting *waiting, const Problem *step)
{
	Fleet *fleet = line->view->fleet;

	if (fleet->plain || fleet->config->windows || waiting->job->gang || waiting->request->groups ||
	    waiting->class->runs_plugins)
		return 0;
	for (int block = 0; step->allowed && block < FleetBlocks(fleet); block++)
		if (fleet->present[block] & ~step->allowed[block])
			return 0;

	/* These two come first, since they may load sections. */
	uint64 hash = ResidentsOf(fleet)->version;

	ViewQueues(line->view);
	hash = HashPair(HashPair(hash, SectionsLoaded(fleet)), InventoryEpoch(fleet));
	hash = HashPair(hash, KeptVersion(fleet));
	return HashPair(hash, bms_hash_value(waiting->precedes));
}

static void
NoteNoVictims(PendingJob *entry, uint64 circumstances)
{
	if (entry->obstacle)
		pfree(entry->obstacle);
	entry->obstacle = NULL;
	entry->no_victims_in = circumstances;
}

static bool
HasSoughtInVain(Line *line, const Waiting *waiting, const Problem *step)
{
	return waiting->entry->no_victims_in != 0 &&
	       waiting->entry->no_victims_in == Circumstances(line, waiting, step);
}

/* The same problem for another number of instances of its one job. */
static Problem *
Resized(const Problem *step, int32 count)
{
	Problem *problem = palloc(sizeof(Problem));

	*problem = ProblemCopy(step);
	problem->order = (HostOrder){0};
	problem->asks->least = problem->asks->most = count;
	return problem;
}

/* A job has one promise at a time, so it reclaims at once for as many instances as it can. */
static void
ChooseForMore(Attempt *attempt, Line *line, const Waiting *waiting, const Problem *step)
{
	int32 can = step->asks->least;
	int32 cannot = Min(WaitingLeft(waiting), can + MOST_RECLAIMED) + 1;

	for (int32 count = cannot - 1; count > can; count = can + (cannot - can) / 2)
		if (Choose(attempt, line, Resized(step, count)))
			can = count;
		else
			cannot = count;
}

/* Whether its victims are still within their grace, and its hosts in service. */
static bool
IsOnCourse(const Fleet *fleet, const Reservation *promise)
{
	foreach_ptr (ReservedRoom, room, promise->rooms)
	{
		int slot = FleetFind(fleet, room->needed.host);

		if (slot == NO_SLOT || !BitIsSet(fleet->enabled, slot) ||
		    (fleet->alive && !BitIsSet(fleet->alive, slot)))
			return false;
	}
	return promise->starts_at > fleet->now;
}

static bool
PlanPreemption(Line *line, Waiting *waiting, Problem *step, void *arg)
{
	Attempt *attempt = arg;
	const Reservation *promise = PromiseFind(step->fleet, waiting->job->name, waiting->job->gang);

	if (promise && PreemptionIsUnderWay(line->view, step))
		return false;
	attempt->broken_promise = promise;
	if (HasSoughtInVain(line, waiting, step))
		return false;
	if (!Choose(attempt, line, step))
	{
		NoteNoVictims(waiting->entry, attempt->may_gain_by_waiting ? 0 : Circumstances(line, waiting, step));
		return false;
	}
	if (step->count == 1 && !waiting->request->overrides)
		ChooseForMore(attempt, line, waiting, step);
	attempt->plan = PlanCreateOn(attempt->batch->plan);
	PlanEvictions(&attempt->preemption, attempt->plan, waiting->job);
	return PlanArrival(&attempt->preemption, attempt->plan, waiting->job);
}

static void
MarkDone(Round *round, const Job *job)
{
	ByteMapEnter(round->done, &job->arrival, sizeof(int64))->value = round;
}

static int64
WeakestPriority(const Residents *residents)
{
	int64 weakest = PG_INT64_MAX;

	foreach_ptr (Pile, pile, residents->piles)
		if (pile->count > 0)
			weakest = Min(weakest, pile->pieces[pile->count - 1].priority);
	return weakest;
}

/* Whether neither its priority nor a guarantee could win it anything. This needs no row. */
static bool
HasNoClaim(const Round *round, const PendingJob *job)
{
	if (job->priority > round->weakest)
		return false;
	for (const Queue *queue = ViewQueue(round->view, LaneOfJob(job)->queue); queue; queue = queue->parent)
		if (queue->own.guaranteed)
			return false;
	return true;
}

static bool
PassesOver(void *arg, const PendingJob *job)
{
	const Round *round = arg;

	return ByteMapGet(round->done, &job->arrival, sizeof(int64)) ||
	       ((HasNoClaim(round, job) || ByteMapGet(round->hopeless, &job->kind, sizeof(uint64))) &&
	        !PromiseFind(round->view->fleet, job->name, NULL)) ||
	       (round->cycle->set_aside_names && CycleSetsAside(round->cycle, job->name));
}

/* Later jobs of its kind are younger, and could do no better. */
static void
GiveUp(Round *round, const Waiting *waiting)
{
	MarkDone(round, waiting->job);
	foreach_ptr (Waiting, member, waiting->gang ? waiting->gang->members : NIL)
		MarkDone(round, member->job);
	if (!waiting->job->gang && !PromiseFind(round->view->fleet, waiting->job->name, NULL))
		ByteMapEnter(round->hopeless, &waiting->entry->kind, sizeof(uint64))->value = round;
}

static void
RecordEach(Batch *batch, Action action, const List *placements)
{
	foreach_ptr (Placement, placement, placements)
		BatchRecord(batch, (Event){.action = action,
		                           .job = placement->job,
		                           .host = placement->host,
		                           .placement = placement});
}

static void
Record(Round *round, Line *line, const Attempt *attempt)
{
	Batch *batch = attempt->batch;

	foreach_ptr (Victim, victim, attempt->preemption.victims)
	{
		RecordEach(batch, ACTION_PREEMPTED, PlanFind(batch->plan, victim->job->name)->before);
		MarkDone(round, victim->job);
	}
	foreach_ptr (StoredReservation, promise, batch->plan->reservations)
		ReservationNotePromise(batch, &promise->reservation);
	foreach_ptr (Want, want, attempt->preemption.wants)
	{
		const List *placed = PlanFind(batch->plan, want->job->name)->after;
		ByteMapEntry *served = ByteMapEnter(round->served, &want->job->arrival, sizeof(int64));

		round->cycle->served += served->value == NULL;
		served->value = round;
		RecordEach(batch, ACTION_PLACED, placed);

		/* If this is rolled back, the jobs that are parked for lack of this room must be offered it. */
		foreach_ptr (Placement, placement, placed)
			BitAssign(line->backlog->taken, placement->slot, true);
		if (placed)
			ReservationNoteStart(batch, want->job);
		else
			MarkDone(round, want->job);
	}
}

static bool
TouchesSetAside(const Cycle *cycle, const SchedPlan *plan)
{
	foreach_ptr (JobEdit, edit, cycle->set_aside_names ? plan->edits : NIL)
		if (CycleSetsAside(cycle, edit->job.name))
			return true;
	return false;
}

/* Returns whether the batch must end. */
static bool
Serve(Round *round, Batch *batch, Line *line, Waiting *waiting)
{
	Attempt attempt = {.batch = batch};
	Problem step;
	Acceptance acceptance = STEP_LOST_HOSTS;

	while (acceptance == STEP_LOST_HOSTS)
	{
		if (!StepTry(line, waiting, &step, PlanPreemption, &attempt) ||
		    TouchesSetAside(round->cycle, attempt.plan))
		{
			GiveUp(round, waiting);

			/* A promise that cannot be kept, nor made anew, would only hold others off. */
			if (attempt.broken_promise)
				ReservationNoteStart(batch, linitial(attempt.broken_promise->jobs));

			/* An error may have left the budgets of the view half changed. */
			return waiting->is_closed || attempt.broken_promise;
		}

		Size size = sizeof(uint64) * FleetBlocks(step.fleet);
		const uint64 *before = memcpy(palloc(size), batch->available, size);

		/* A host that is lost again is that of a victim, and so cannot be done without. */
		acceptance = BatchOffer(batch, attempt.plan);
		if (acceptance == STEP_LOST_HOSTS &&
		    (batch->met_changes || memcmp(before, batch->available, size) == 0))
			acceptance = STEP_LOCKED_OUT;
	}
	if (acceptance == STEP_ACCEPTED)
	{
		Record(round, line, &attempt);
		round->retries = 0;
		round->cycle->result.unfinished = round->cycle->result.has_preempted = true;
	}
	else if (!batch->met_changes || round->retries++ >= MOST_RETRIES)
	{
		round->cycle->result.met_locks = true;
		GiveUp(round, waiting);
	}
	return true;
}

static bool
MayServe(const Round *round, const Job *job)
{
	int32 most = round->cycle->options.max_jobs;

	return most == 0 || round->cycle->served < most ||
	       ByteMapGet(round->served, &job->arrival, sizeof(int64));
}

/* When the job may next have something to preempt for. */
static TimestampTz
NextChance(Line *line, Waiting *waiting)
{
	const Fleet *fleet = line->view->fleet;
	const Reservation *promise = PromiseFind(fleet, waiting->job->name, waiting->job->gang);

	return promise && IsOnCourse(fleet, promise) ? promise->starts_at : MayPreemptAt(line, waiting);
}

static void
MakeBatch(Batch *batch, void *arg)
{
	Round *round = arg;
	CycleResult *result = &round->cycle->result;
	Line *line = LineCreate(batch->view);
	Waiting *waiting;

	round->view = batch->view;
	round->weakest = PG_INT64_MIN;
	ViewExpectNoRefunds(batch->view);
	round->has_more = false;
	result->pending = line->backlog->instances;
	line->available = batch->available;
	line->ignores_quotas = line->sieve.takes_parked = true;
	line->sieve.passes_over = PassesOver;
	line->sieve.arg = round;
	LineStart(line, NULL);
	while (!round->has_more && (waiting = LineNext(line)))
	{
		TimestampTz at = NextChance(line, waiting);

		if (!MayServe(round, waiting->job))
		{
			result->unfinished = true;
			break;
		}
		if (at > round->view->fleet->now)
			result->next_preemption = Min(result->next_preemption, at);
		if (at > round->view->fleet->now || !WaitingIsOpen(waiting) || PassesOver(round, waiting->entry))
			GiveUp(round, waiting);
		else
		{
			/* Not inside a step, whose errors are blamed on its job. */
			round->weakest = WeakestPriority(ResidentsOf(batch->view->fleet));
			round->has_more = Serve(round, batch, line, waiting);
		}
		if (!round->has_more)
			LineDrop(line, waiting);
		round->has_more |= list_length(line->read) >= BATCH_JOBS && !LineIsEmpty(line);
	}
}

void
Preempt(Cycle *cycle)
{
	if (!preemption_enabled || cycle->options.places_only || cycle->result.pending == 0 ||
	    !DatabaseIsUpdated())
		return;

	Round round = {.cycle = cycle,
	               .done = ByteMapCreate(cycle->context),
	               .hopeless = ByteMapCreate(cycle->context),
	               .served = ByteMapCreate(cycle->context),
	               .has_more = true};

	while (round.has_more && !cycle->is_stopped)
		BatchRun(cycle, MakeBatch, &round);
}

/* What keeps the job from preempting. NULL if nothing does, or if all that runs has as good a claim. */
static const char *
Obstacle(Line *line, const Waiting *waiting, const Problem *step, TimestampTz may_preempt_at)
{
	bool is_in_vain = may_preempt_at <= step->fleet->now && HasSoughtInVain(line, waiting, step);

	if (is_in_vain && waiting->entry->obstacle)
		return waiting->entry->obstacle;

	Problem problem = ProblemCopy(step);
	Preemption preemption = {.view = line->view, .problem = &problem, .wants = WantsOf(step)};
	Asker *asker = ViewAsker(line->view, preemption.wants);
	bool has_prey = AskerHasPrey(asker);

	if (has_prey && may_preempt_at == NEVER)
		return "its option evict_others is false";
	if (has_prey && may_preempt_at > step->fleet->now)
		return "its preemption.delay is not over";
	if (has_prey && !is_in_vain && PreemptionChoose(&preemption, asker))
		return NULL;

	const char *obstacle = PreemptionObstacle(asker, step);

	if (obstacle && is_in_vain && !AskerMetMinRuntime(asker))
		waiting->entry->obstacle = MemoryContextStrdup(line->backlog->context, obstacle);
	return obstacle;
}

/* The same, found once for each kind of job. */
static const char *
PreemptionRemark(Line *line, Waiting *waiting, const Problem *step)
{
	TimestampTz at = MayPreemptAt(line, waiting);
	uint64 key[] = {waiting->entry->kind, at <= step->fleet->now};
	ByteMapEntry *known = ByteMapEnter(line->remarks, key, sizeof(key));

	if (!known->value)
	{
		const char *obstacle = Obstacle(line, waiting, step, at);

		known->value = MemoryContextStrdup(line->context, obstacle ? obstacle : "");
	}
	return *(const char *) known->value ? known->value : NULL;
}

const char *
ReasonUnderPreemption(Line *line, Waiting *waiting, const Problem *step, const Refusal *refusal)
{
	if (PromiseFind(step->fleet, waiting->job->name, waiting->job->gang))
		return PROMISED_REASON;

	const char *reason = RefusalToReason(refusal);
	const char *remark = preemption_enabled && waiting->entry &&
	                             refusal->code != ERRCODE_SCHED_FITS_NOWHERE && DatabaseIsUpdated()
	                         ? PreemptionRemark(line, waiting, step)
	                         : NULL;

	if (!remark)
		return reason;

	/* A reason may end as a sentence does. */
	int length = (int) strlen(reason) - pg_str_endswith(reason, ".");

	return psprintf("%.*s; it cannot preempt, as %s", length, reason, remark);
}
