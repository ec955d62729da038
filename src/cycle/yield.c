/*
 * yield.c
 *	  Whether a job that is submitted under "wait" must leave its room to one that waits already.
 */
#include "postgres.h"

#include "base/names.h"
#include "cycle/line.h"
#include "utils/memutils.h"

/* The room that the new job would take, and the pending jobs that have been found to have no use for it. */
typedef struct Contest
{
	const List *jobs;
	uint64 *hosts;
	List *slots;
	ByteMap *harmless_kinds;
	uint64 last_harmless;
} Contest;

/* Plans the new jobs as their start would, leaving quotas aside. Returns whether they fit. */
static bool
FindRoom(Contest *contest, View *view)
{
	Problem problem = ViewProblem(view, palloc(sizeof(Ask) * list_length(contest->jobs)), 0);

	foreach_ptr (Job, job, contest->jobs)
		problem.asks[problem.count++] =
		    (Ask){.request = ViewResolve(view, JobRequest(job)),
		          .least = job->min_count,
		          .most = list_length(contest->jobs) > 1 ? job->min_count : job->count};
	ProblemSort(&problem);
	if (!ProblemSolve(&problem))
		return false;
	contest->hosts = palloc0(sizeof(uint64) * FleetBlocks(view->fleet));
	for (int i = 0; i < problem.count; i++)
		foreach_ptr (Placement, placement, problem.asks[i].placements)
			if (!BitIsSet(contest->hosts, placement->slot))
			{
				BitAssign(contest->hosts, placement->slot, true);
				contest->slots = lappend_int(contest->slots, placement->slot);
			}
	return true;
}

/* A long backlog has few kinds of job, and the first of each speaks for the rest. */
static bool
IsHarmless(void *arg, const PendingJob *job)
{
	Contest *contest = arg;

	if (job->kind != contest->last_harmless &&
	    !ByteMapGet(contest->harmless_kinds, &job->kind, sizeof(uint64)))
		return false;
	contest->last_harmless = job->kind;
	return true;
}

/* Whether the step could use one of the hosts that the new job would take, and could start now. */
static bool
Competes(Line *line, Waiting *waiting, Problem *step, void *arg)
{
	const Contest *contest = arg;

	for (int i = 0; i < step->count; i++)
	{
		Decision *decision = ProblemDecide(step, &step->asks[i], false);

		foreach_int (slot, contest->slots)
			if (DecisionAdmits(decision, slot))
				return StepSolve(line, waiting, step);
	}
	return false;
}

static const Job *
FindRival(Contest *contest, Line *line)
{
	const Job *newcomer = llast(contest->jobs);
	Waiting *waiting;

	LineMeasure(line);
	line->sieve.ceiling = LineRoomOn(line, contest->hosts);
	line->sieve.passes_over = IsHarmless;
	line->sieve.arg = contest;
	LineStart(line, newcomer);
	while ((waiting = LineNext(line))->entry)
	{
		bool is_mate = newcomer->gang && NameEquals(waiting->job->gang, newcomer->gang);

		if (!is_mate && WaitingIsOpen(waiting) && StepTry(line, waiting, &(Problem){0}, Competes, contest))
			return waiting->job;
		LineClose(line, waiting, NULL);
		ByteMapEnter(contest->harmless_kinds, &waiting->entry->kind, sizeof(uint64))->value = contest;
		LineDrop(line, waiting);
	}
	return NULL;
}

const char *
ReasonToYield(const List *jobs)
{
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg line", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	View *view = ViewOpen(CopyAcquireFresh());
	Contest contest = {.jobs = jobs, .harmless_kinds = ByteMapCreate(context)};
	bool others_wait = BacklogOf(view->fleet)->count >= list_length(jobs);
	const Job *rival = others_wait && FindRoom(&contest, view) ? FindRival(&contest, LineCreate(view)) : NULL;

	ViewClose(view);
	MemoryContextSwitchTo(caller);

	const char *reason = rival ? psprintf("job \"%s\" " YIELD_REASON_END, rival->name) : NULL;

	MemoryContextDelete(context);
	return reason;
}
