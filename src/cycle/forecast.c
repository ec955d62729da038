/*
 * forecast.c
 *	  When pending jobs will start, if work ends as expected and no more comes.
 *
 * It plays cycles on a future, at each time at which one could do something new.
 */
#include "postgres.h"

#include "cycle/actions.h"
#include "cycle/line.h"
#include "engine/rules/windows.h"
#include "miscadmin.h"
#include "store/jobs.h"
#include "store/supposed.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* In the units of SupposedEffort. It counts steps and not time, so that its answer repeats. */
#define MOST_EFFORT 1000000
#define EFFORT_OF_CYCLE(fleet) (50 + FleetBlocks(fleet))

/* At one time. A second cycle may reserve otherwise, now that others have started. */
#define MOST_ROUNDS 8

/* The others keep the predicate that a cycle last found for them. */
#define MOST_EXPLAINED 5000

typedef struct Forecaster
{
	Fleet *fleet;
	Future *future;
	List *predictions;
	ByteMap *by_job;
	int open; /* how many of them have no start yet */
} Forecaster;

static void
AddPrediction(Forecaster *forecaster, const char *job)
{
	Prediction *prediction = palloc(sizeof(Prediction));

	*prediction = (Prediction){.job = pstrdup(job), .starts_at = NEVER};
	forecaster->predictions = lappend(forecaster->predictions, prediction);
	NameMapEnter(forecaster->by_job, job)->value = prediction;
	forecaster->open++;
}

/* Walks the line as if each job started in its turn, since that decides which queue is next. */
static void
Rank(Forecaster *forecaster)
{
	Line *line = LineCreate(FutureView(forecaster->future));
	int unranked = list_length(forecaster->predictions);
	Waiting *waiting;

	line->ignores_quotas = line->sieve.takes_parked = true;
	LineStart(line, NULL);
	for (int rank = 1; unranked > 0 && (waiting = LineNext(line)); rank++)
	{
		Prediction *prediction = NameMapGet(forecaster->by_job, waiting->job->name);
		Placement start = {.resources =
		                       ResourcesTimes(JobTotal(waiting->job), Max(JobShortfall(waiting->job), 1))};

		if (prediction)
		{
			prediction->rank = rank;
			waiting->entry->is_in_review = list_length(forecaster->predictions) - unranked < MOST_EXPLAINED;
			BacklogTouch(waiting->entry);
			unranked--;
		}
		LineCharge(line, waiting, list_make1(&start));
		LineDrop(line, waiting);
	}
}

/* Returns whether another cycle could do more at once. */
static bool
PlayCycle(Forecaster *forecaster, bool explains)
{
	Cycle cycle = {.options = {.policy = POLICY_SCORE},
	               .future = forecaster->future,
	               .context = CurrentMemoryContext,
	               .set_aside = ByteMapCreate(CurrentMemoryContext)};

	Unreserve(&cycle);
	Allocate(&cycle);
	if (explains)
		Explain(&cycle);
	foreach_ptr (Event, event, cycle.result.events)
	{
		Prediction *prediction = NameMapGet(forecaster->by_job, event->job);

		if (event->action != ACTION_PLACED || !prediction || prediction->starts_at != NEVER)
			continue;
		prediction->starts_at = forecaster->fleet->now;
		forecaster->open--;
	}
	return cycle.result.unfinished || cycle.result.events != NIL;
}

static void
NoteObstacles(Forecaster *forecaster, MemoryContext context)
{
	foreach_ptr (Prediction, prediction, forecaster->predictions)
	{
		const Job *job = prediction->starts_at == NEVER
		                     ? JobRead(prediction->job, FleetSnapshot(forecaster->fleet))
		                     : NULL;

		if (job && job->blocked_by)
			prediction->blocked_by = MemoryContextStrdup(context, job->blocked_by);
	}
}

/* Lowers *next to so many milliseconds after "since", if that is still to come. */
static void
NoteTimer(const Fleet *fleet, TimestampTz since, int milliseconds, TimestampTz *next)
{
	TimestampTz time =
	    TIMESTAMP_NOT_FINITE(since) ? NEVER : TimestampTzPlusMilliseconds(since, (int64) milliseconds);

	if (time > fleet->now)
		*next = Min(*next, time);
}

/* NEVER once no work and no window is to end, since all that still waits is behind work of unknown length. */
static TimestampTz
NextChange(const Forecaster *forecaster)
{
	Fleet *fleet = forecaster->fleet;
	TimestampTz next = Min(SupposedNextEnd(), WindowsNextEnd(fleet, fleet->now));
	dlist_iter each;

	if (next == NEVER)
		return NEVER;
	foreach_ptr (StoredReservation, stored, SupposedReservations())
	{
		NoteTimer(fleet, stored->reservation.since, reservation_timeout, &next);
		NoteTimer(fleet, stored->reservation.first_predicted, reservation_timeout, &next);
		NoteTimer(fleet, stored->timed_out_at, reservation_timeout, &next);
	}

	/* A job may lose its reservation once it could no longer end before a window. */
	foreach_ptr (Reservation, reservation, fleet->reservations)
		foreach_ptr (Job, job, reservation->jobs)
		{
			TimestampTz turn = WindowsNextTurn(fleet, JobRequest(job));

			next = Min(next, turn);
		}
	if (!TimestampDifferenceExceeds(forecaster->future->began_at, fleet->now, reservation_min_wait))
		dlist_foreach(each, &BacklogOf(fleet)->rotation)
		    NoteTimer(fleet, dlist_container(PendingJob, in_rotation, each.cur)->submitted_at,
		              reservation_min_wait, &next);
	return next;
}

static void
Play(void *arg)
{
	Forecaster *forecaster = arg;
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg cycle", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TimestampTz time = forecaster->fleet->now;
	int64 limit = PG_INT64_MAX;
	int rounds = 0;

	FutureAdvance(forecaster->future, time);
	Rank(forecaster);
	for (bool is_first = true; forecaster->open > 0 && time != NEVER; is_first = false)
	{
		if (SupposedEffort() > limit)
		{
			ereport(NOTICE, errmsg("the forecast ends at %s", timestamptz_to_str(time)),
			        errdetail("The backlog is too long to play to its end. Jobs that start later have no "
			                  "expected start."));
			break;
		}
		MemoryContextReset(scratch);
		FutureAdvance(forecaster->future, time);
		if (!PlayCycle(forecaster, is_first) || ++rounds == MOST_ROUNDS)
		{
			time = NextChange(forecaster);
			rounds = 0;
		}

		/* The first cycle costs what a real one does, however long the backlog is. */
		if (is_first)
		{
			NoteObstacles(forecaster, caller);
			limit = SupposedEffort() + MOST_EFFORT;
		}
		limit -= EFFORT_OF_CYCLE(forecaster->fleet);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* By rank, and then those that have none by name. */
static int
ComparePredictions(const ListCell *left, const ListCell *right)
{
	const Prediction *a = lfirst(left);
	const Prediction *b = lfirst(right);

	if (a->rank == b->rank)
		return strcmp(a->job, b->job);
	return a->rank == 0 || b->rank == 0 ? b->rank - a->rank : a->rank - b->rank;
}

List *
Forecast(const char *job, Snapshot snapshot)
{
	const Job *named = job ? JobRequire(JobRead(job, snapshot), job) : NULL;

	if (named && JobPending(named) == 0)
		return NIL;

	Forecaster forecaster = {.fleet = CopyAcquirePrivate(snapshot),
	                         .by_job = ByteMapCreate(CurrentMemoryContext)};
	dlist_iter each;

	if (job)
		AddPrediction(&forecaster, job);
	else
		dlist_foreach(each, &BacklogOf(forecaster.fleet)->rotation)
		    AddPrediction(&forecaster, dlist_container(PendingJob, in_rotation, each.cur)->name);
	if (forecaster.open > 0)
	{
		forecaster.future = FutureCreate(forecaster.fleet);
		Suppose(forecaster.fleet, snapshot, Play, &forecaster);
	}
	CopyRelease(forecaster.fleet);
	list_sort(forecaster.predictions, ComparePredictions);
	return forecaster.predictions;
}
