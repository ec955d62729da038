/*
 * cycle_submit.c
 *	  Where a new job meets those that wait: its gang, and its place in line.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/errors.h"
#include "base/names.h"
#include "miscadmin.h"
#include "ops/cycle_pass.h"
#include "ops/queues.h"
#include "verbs/verbs.h"
#include "store/copy/copy.h"
#include "store/ledger.h"
#include "store/access/locks.h"
#include "store/placements.h"
#include "store/totals.h"
#include "store/worker.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* A batch submit counts its gang only to word a reason, which the cycle renews. */
#define MOST_COUNTED_IN_BATCH 64

/* The room that a new job would take. */
typedef struct Wish
{
	Waiting *newcomer;
	List *slots;
	const Resources *most_free; /* on any of them */
	ByteMap *gangs_seen;
} Wish;

const char *
ReasonToAwaitCycle(void)
{
	return WorkerIsMissing() ? NEXT_CYCLE_REASON ", but the worker is not running" : NEXT_CYCLE_REASON;
}

static GangCensus
CountGang(const Job *job)
{
	GangCensus census = GangCensusTake(
	    job->gang, job->mode == MODE_BATCH ? MOST_COUNTED_IN_BATCH : PG_INT32_MAX, SnapshotPushFresh());

	PopActiveSnapshot();
	return census;
}

bool
JoinsWaitingGang(const Job *job)
{
	GangCensus census = job->gang ? CountGang(job) : (GangCensus){0};

	/* A stranger could start the gang early, hold it up, or use the hosts reserved for it. */
	if (census.one)
		CheckRightToChange(census.one);
	if (census.one && census.one->gang_size != job->gang_size)
		ereport(
		    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		    errmsg("gang \"%s\" has a size of %d, not %d", job->gang, census.one->gang_size, job->gang_size),
		    errdetail("Job \"%s\" was submitted with that size.", census.one->name));
	return job->gang_size > 1 && !census.runs && !job->forced;
}

static bool
PlanWish(Pass *pass, Waiting *waiting, Gang *step, void *arg)
{
	Wish *wish = arg;
	int mark = FleetMark(pass->fleet);
	bool fits;
	ListCell *cell;

	if (step->size > 1)
		fits = GangPlan(pass->fleet, step, (Steering){0});
	else
	{
		step->members[0].placements =
		    PlanInstances(DecisionCreate(pass->fleet, waiting->request), WaitingLeft(waiting), NULL);
		fits = list_length(step->members[0].placements) >= step->members[0].count;
	}
	FleetUndo(pass->fleet, mark);

	MemoryContext caller = MemoryContextSwitchTo(pass->context);
	uint64 *seen = palloc0(sizeof(uint64) * FleetBlocks(pass->fleet));

	for (int i = 0; fits && i < step->size; i++)
		foreach (cell, step->members[i].placements)
		{
			int slot = ((Placement *) lfirst(cell))->slot;

			if (BitIsSet(seen, slot))
				continue;
			BitAssign(seen, slot, true);
			wish->slots = lappend_int(wish->slots, slot);
			wish->most_free = ResourcesMax(wish->most_free, HostFreeResources(pass->fleet, slot));
		}
	MemoryContextSwitchTo(caller);
	return fits;
}

static bool
PlanToShare(Pass *pass, Waiting *waiting, Gang *step, void *arg)
{
	const Wish *wish = arg;
	ListCell *cell;

	for (int i = 0; i < step->size; i++)
	{
		Decision *decision = DecisionCreate(pass->fleet, step->members[i].request);

		foreach (cell, wish->slots)
			if (DecisionAdmits(decision, lfirst_int(cell)))
				return true;
	}
	return false;
}

static bool
CouldUseRoom(const Wish *wish, const Job *job)
{
	return !job->arguments[ARG_OPTIONS].isnull || ResourcesFitIn(JobResources(job), wish->most_free);
}

static bool
MayComeFirst(const Job *job, const Job *newcomer)
{
	return !(job->gang && NameEquals(job->gang, newcomer->gang)) &&
	       (job->priority >= newcomer->priority || job->queue || newcomer->queue);
}

/* Whether it could start now, on one of the hosts that the new job would take. */
static bool
Competes(Pass *pass, Wish *wish, Waiting *waiting)
{
	Gang step = NextStep(waiting);

	return StepFits(pass, waiting) && TryPlanner(pass, waiting, &step, PlanToShare, wish);
}

/* Adds the job to the pass, with its gang unless that is there already. */
static void
AddRival(Pass *pass, Wish *wish, Job *job)
{
	if (!job->gang)
		PassAddJobs(pass, list_make1(job));
	else if (!NameMapGet(wish->gangs_seen, job->gang))
	{
		NameMapEnter(wish->gangs_seen, job->gang)->value = job;
		PassAddJobs(pass, JobsOfGang(job->gang, GetActiveSnapshot()));
	}
}

/*
 * A long queue has few kinds of job, and the oldest of each speaks for the rest. Within one queue the first
 * rival settles it. Between queues, who comes first depends on all of them.
 */
static const Job *
FindRival(Pass *pass, Wish *wish)
{
	const Job *newcomer = wish->newcomer->job;
	PendingCursor cursor = {0};
	bool too_large = false;
	List *rivals = NIL;
	ListCell *cell;

	for (Job *job; (job = JobsNextKind(&cursor, too_large, GetActiveSnapshot()));)
	{
		int added = list_length(pass->waiting);

		too_large = !CouldUseRoom(wish, job);
		if (!too_large && MayComeFirst(job, newcomer))
			AddRival(pass, wish, job);
		for (; added < list_length(pass->waiting); added++)
		{
			Waiting *rival = list_nth(pass->waiting, added);

			if (!Competes(pass, wish, rival))
				continue;
			if (NameEquals(rival->job->queue, newcomer->queue) &&
			    rival->job->priority >= newcomer->priority && rival->job->placed == 0)
				return rival->job;
			rivals = lappend(rivals, rival);
		}
	}
	if (rivals)
		OrderJobs(pass, lappend(list_copy(rivals), wish->newcomer));
	foreach (cell, rivals)
		if (QueueOrderPrecedes(((Waiting *) lfirst(cell))->ordered, wish->newcomer->ordered))
			return ((Waiting *) lfirst(cell))->job;
	return NULL;
}

static bool
AnyPending(void)
{
	bool any = JobsNextKind(&(PendingCursor){0}, false, SnapshotPushFresh()) != NULL;

	PopActiveSnapshot();
	return any;
}

/* The last of the jobs is the new one, and the others are its gang. */
static const char *
ReasonForAllToYield(const List *jobs)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "schedpg pass", ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(context);

	Pass *pass = PassCreate((CycleOptions){0}, CopyAcquireFresh());

	PassAddJobs(pass, jobs);

	Wish wish = {llast(pass->waiting), NIL, ResourcesEmpty(), ByteMapCreate(context)};
	Gang step = NextStep(wish.newcomer);
	const Job *rival = WaitingIsOpen(wish.newcomer) && TryPlanner(pass, wish.newcomer, &step, PlanWish, &wish)
	                       ? FindRival(pass, &wish)
	                       : NULL;

	CopyRelease(pass->fleet);
	MemoryContextSwitchTo(caller);

	const char *reason =
	    rival ? psprintf("job \"%s\" comes first, and could use the room", rival->name) : NULL;

	MemoryContextDelete(context);
	return reason;
}

const char *
ReasonToYield(Job *job)
{
	Job last_to_arrive = *job;

	last_to_arrive.arrival = PG_INT64_MAX;
	return AnyPending() ? ReasonForAllToYield(list_make1(&last_to_arrive)) : NULL;
}

typedef struct GangStart
{
	Job *job;
	Waiting *outcome;
} GangStart;

static bool
StartGang(void *arg)
{
	GangStart *start = arg;
	CycleResult result = {0};
	ListCell *cell;

	JobStore(start->job);
	foreach (cell, PassesRun((CycleOptions){0}, start->job->gang, &result)->waiting)
		if (strcmp(((Waiting *) lfirst(cell))->job->name, start->job->name) == 0)
			start->outcome = lfirst(cell);
	return result.placed > 0;
}

static void
RaiseHindrance(const Waiting *waiting)
{
	static const int codes[] = {[HELD_BY_NOTHING] = ERRCODE_T_R_SERIALIZATION_FAILURE,
	                            [HELD_BY_ROOM] = ERRCODE_SCHED_NO_ROOM,
	                            [HELD_BY_FLEET] = ERRCODE_SCHED_FITS_NOWHERE,
	                            [HELD_BY_QUOTA] = ERRCODE_SCHED_OVER_QUOTA,
	                            [HELD_BY_GANG] = ERRCODE_T_R_SERIALIZATION_FAILURE,
	                            [HELD_BY_ERROR] = ERRCODE_EXTERNAL_ROUTINE_EXCEPTION,
	                            [HELD_BY_LOCK] = ERRCODE_T_R_SERIALIZATION_FAILURE};
	int code = codes[waiting->hindrance];

	if (code == ERRCODE_T_R_SERIALIZATION_FAILURE)
		ereport(ERROR, errcode(code),
		        errmsg("could not start gang \"%s\" due to a concurrent change", waiting->job->gang),
		        errhint("The transaction might succeed if retried."));
	if (waiting->job->mode == MODE_NOW || waiting->hindrance == HELD_BY_ERROR)
		ereport(ERROR, errcode(code), errmsg("gang \"%s\" cannot start", waiting->job->gang),
		        errdetail("%s", waiting->reason));
}

/* The pending jobs of its gang, and then the new job. */
static List *
GangWith(const Job *job)
{
	List *members = JobsOfGang(job->gang, SnapshotPushFresh());
	Job *last_to_arrive = memcpy(palloc(sizeof(Job)), job, sizeof(Job));

	PopActiveSnapshot();
	last_to_arrive->arrival = PG_INT64_MAX;
	return lappend(members, last_to_arrive);
}

/* The reason why the job is only stored, or NULL if it is to start its gang. */
static const char *
ReasonToStore(Job *job)
{
	GangCensus census = CountGang(job);

	if (job->mode == MODE_BATCH && census.jobs == MOST_COUNTED_IN_BATCH)
		return ReasonToAwaitCycle();
	if (census.jobs + 1 < job->gang_size)
		return ReasonOfShortGang(job->gang, census.jobs + 1, job->gang_size);

	/* This may be inside a statement on an attached table, whose rows cannot then be written to. */
	if (job->mode == MODE_BATCH || job->attachment || census.has_rows)
		return ReasonToAwaitCycle();
	return job->mode == MODE_WAIT ? ReasonForAllToYield(GangWith(job)) : NULL;
}

/* What a claim would wait for or end, and a pass only passes over. */
typedef struct Obstacles
{
	bool fits;
	ItemPointerData busy_host;
	List *lapsed_jobs;
} Obstacles;

static List *
SlotsOfPlan(const Fleet *fleet, const Gang *step)
{
	List *placements = NIL;

	for (int i = 0; i < step->size; i++)
		placements = list_concat(placements, step->members[i].placements);
	return LedgerSlots(fleet, placements);
}

static List *
LapsedJobsInTheWay(Fleet *fleet, Gang *step)
{
	List *lapsed = PlacementsLapsed(GetCurrentTimestamp(), GetActiveSnapshot());
	List *in_the_way = NIL;
	List *all = NIL;
	ListCell *cell;

	foreach (cell, lapsed)
		PlanTry(fleet, lfirst(cell), -1);
	if (lapsed == NIL || !GangPlan(fleet, step, (Steering){0}))
		return NIL;

	List *slots = SlotsOfPlan(fleet, step);

	foreach (cell, lapsed)
	{
		const Placement *placement = lfirst(cell);

		all = lappend(all, unconstify(char *, placement->job));
		if (list_member_int(slots, placement->slot))
			in_the_way = lappend(in_the_way, llast(all));
	}
	return NamesSort(in_the_way ? in_the_way : all);
}

static Obstacles
FindObstacles(const List *jobs, Snapshot snapshot)
{
	Pass *pass = PassCreate((CycleOptions){0}, CopyAcquire(snapshot));
	Obstacles obstacles = {0};
	ListCell *cell;

	PassAddJobs(pass, jobs);

	Gang step = NextStep(llast(pass->waiting));

	obstacles.fits = GangPlan(pass->fleet, &step, (Steering){0});
	if (!obstacles.fits)
		obstacles.lapsed_jobs = LapsedJobsInTheWay(pass->fleet, &step);
	foreach (cell, obstacles.fits ? SlotsOfPlan(pass->fleet, &step) : NIL)
		if (LedgerPeek(pass->fleet, lfirst_int(cell)) == ROW_BUSY)
			obstacles.busy_host = pass->fleet->hosts[lfirst_int(cell)].row;
	CopyRelease(pass->fleet);
	return obstacles;
}

/* Returns whether it has waited for a host or ended a hold, so that the gang should try again. */
static bool
ClearTheWay(const Job *job, Hindrance hindrance)
{
	if (hindrance != HELD_BY_NOTHING && hindrance != HELD_BY_ROOM && hindrance != HELD_BY_FLEET)
		return false;

	List *jobs = GangWith(job);
	Obstacles obstacles = FindObstacles(jobs, SnapshotPushFresh());
	bool cleared = ItemPointerIsValid(&obstacles.busy_host);
	ListCell *cell;

	if (cleared)
		RowAwait(&totals_table, &obstacles.busy_host);
	foreach (cell, obstacles.lapsed_jobs)
		cleared |= EndLapsedHolds(lfirst(cell), true) != NIL;
	PopActiveSnapshot();

	/* A transaction that keeps its snapshot must not be refused room that has been freed since. */
	if (!cleared && IsolationUsesXactSnapshot() && FindObstacles(jobs, GetLatestSnapshot()).fits)
		RetryOrFail();
	return cleared;
}

/* Only "wait" and "batch" keep instances beyond the minimum pending. */
static void
DropUnplaced(const char *gang)
{
	ListCell *cell;

	foreach (cell, JobsOfGang(gang, SnapshotPushFresh()))
	{
		Job *job = lfirst(cell);

		if ((job->mode == MODE_NOW || job->mode == MODE_TRY) && job->placed > 0 && JobPending(job) > 0 &&
		    (job = JobLock(job->name, true)))
		{
			job->count = job->placed;
			JobStore(job);
		}
	}
	PopActiveSnapshot();
}

List *
SubmitToGang(Job *job)
{
	job->reason = ReasonToStore(job);
	if (job->reason)
		return NIL;
	job->reason = NEXT_CYCLE_REASON;

	/* The pass would not wait for a busy quota. */
	AccountsLock(JobAllowances(job));
	for (;;)
	{
		Job stored = *job;
		GangStart start = {&stored};

		if (AllOrNothing(StartGang, &start))
			break;
		if (ClearTheWay(job, start.outcome->hindrance))
			continue;
		if (job->mode == MODE_WAIT)
		{
			/* Once more, to keep the reason that every member gets. */
			start = (GangStart){job};
			StartGang(&start);
			break;
		}
		RaiseHindrance(start.outcome);
		job->count = 0;
		return NIL;
	}
	DropUnplaced(job->gang);
	*job = *JobLock(job->name, true);
	return JobPlacements(job, 0);
}
