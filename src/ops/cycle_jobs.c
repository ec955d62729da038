/*
 * cycle_jobs.c
 *	  The jobs of a pass: their gangs, their order, and running their planning.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "ops/cycle_pass.h"
#include "store/access/locks.h"
#include "store/placements.h"
#include "store/queues.h"
#include "store/queues_accounts.h"
#include "store/queues_usage.h"
#include "utils/memutils.h"

typedef struct PlannerCall
{
	Pass *pass;
	Waiting *waiting;
	Gang *step;
	Planner planner;
	void *arg;
	bool result;
} PlannerCall;

/* Limits can be relied on only if they are read under the lock, and without queues no lock is wanted. */
Fleet *
AcquireFleetAndQueues(void)
{
	Fleet *fleet = CopyAcquireFresh();

	if (!QueuesOf(fleet))
		return fleet;
	CopyRelease(fleet);
	QueuesLockToUse();
	AccountsCheckSnapshot();
	return CopyAcquireFresh();
}

Pass *
PassCreate(CycleOptions options, Fleet *fleet)
{
	Size words = sizeof(uint64) * FleetBlocks(fleet);
	Pass *pass = palloc(sizeof(Pass));

	*pass = (Pass){.options = options,
	               .context = CurrentMemoryContext,
	               .scratch = AllocSetContextCreate(CurrentMemoryContext, "schedpg step", 64 * 1024,
	                                                ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE),
	               .fleet = fleet,
	               .queues = QueuesOf(fleet),
	               .likenesses = ByteMapCreate(CurrentMemoryContext),
	               .available = memcpy(palloc(words), fleet->present, words),
	               .locked = palloc0(words),
	               .sweep = 1};
	return pass;
}

Fleet *
PassEmptied(Pass *pass)
{
	MemoryContext caller = MemoryContextSwitchTo(pass->context);

	if (!pass->emptied)
		pass->emptied = FleetEmptied(pass->fleet);
	MemoryContextSwitchTo(caller);
	return pass->emptied;
}

/* A job that has lost some instances cannot wait for its others to end. */
Fleet *
PassEmptiedFor(Pass *pass, const Gang *step)
{
	Fleet *emptied = PassEmptied(pass);
	const Waiting *waiting = StepJob(step, 0);
	ListCell *cell;

	foreach (cell,
	         WaitingIsDisplaced(waiting) ? PlacementsOfJob(waiting->job->name, 0, GetActiveSnapshot()) : NIL)
		PlanTry(emptied, lfirst(cell), 1);
	return emptied;
}

const ResourceSum *
PassCapacity(Pass *pass)
{
	MemoryContext caller = MemoryContextSwitchTo(pass->context);

	if (!pass->capacity)
		pass->capacity = FleetCapacity(pass->fleet);
	MemoryContextSwitchTo(caller);
	return pass->capacity;
}

static Waiting *
WaitingCreate(Job *job)
{
	Waiting *waiting = palloc0(sizeof(Waiting));

	waiting->job = job;
	waiting->request = JobRequest(job);
	return waiting;
}

char *
ReasonOfShortGang(const char *gang, int jobs, int size)
{
	return psprintf("gang \"%s\" has %d of %d jobs", gang, jobs, size);
}

/* Once any job of a gang runs, those that lose their hosts or come late wait for no other. */
static bool
StartsTogether(Party *party)
{
	Waiting *first = linitial(party->members);
	GangCensus census = GangCensusTake(first->job->gang, PG_INT32_MAX, GetActiveSnapshot());
	int32 size = 0;
	ListCell *cell;

	foreach (cell, party->members)
	{
		size = Max(size, ((Waiting *) lfirst(cell))->job->gang_size);
		if (census.runs)
			((Waiting *) lfirst(cell))->party = NULL;
	}
	if (!census.runs && list_length(party->members) < size)
		Hinder(first, HELD_BY_GANG, ReasonOfShortGang(first->job->gang, census.jobs, size));
	return !census.runs;
}

static void
FormStep(Pass *pass, Party *party)
{
	ListCell *cell;

	party->fitted_beside = -1;
	party->step =
	    (Gang){list_length(party->members), palloc(sizeof(GangMember) * list_length(party->members))};
	foreach (cell, party->members)
	{
		Waiting *member = lfirst(cell);

		party->step.members[foreach_current_index(cell)] =
		    (GangMember){member->request, WaitingShortfall(member), NIL, member};
	}
	if (party->step.size > 1)
		GangSort(&party->step, PassCapacity(pass));
}

void
PassAddJobs(Pass *pass, const List *jobs)
{
	ByteMap *by_name = NULL;
	List *parties = NIL;
	ListCell *cell;

	foreach (cell, jobs)
	{
		Waiting *waiting = WaitingCreate(lfirst(cell));

		CHECK_FOR_INTERRUPTS();
		if (WaitingLeft(waiting) == 0)
			continue;
		pass->waiting = lappend(pass->waiting, waiting);
		pass->pending += WaitingLeft(waiting);
		if (!waiting->job->gang || WaitingShortfall(waiting) == 0)
			continue;
		if (!by_name)
			by_name = ByteMapCreate(CurrentMemoryContext);

		ByteMapEntry *entry = NameMapEnter(by_name, waiting->job->gang);

		if (!entry->value)
			parties = lappend(parties, entry->value = palloc0(sizeof(Party)));
		waiting->party = entry->value;
		waiting->party->members = lappend(waiting->party->members, waiting);
	}
	foreach (cell, parties)
		if (StartsTogether(lfirst(cell)))
			FormStep(pass, lfirst(cell));
}

Gang
NextStep(Waiting *waiting)
{
	if (waiting->party)
		return waiting->party->step;
	waiting->alone = (GangMember){waiting->request, Max(WaitingShortfall(waiting), 1), NIL, waiting};
	return (Gang){1, &waiting->alone};
}

void
Hinder(Waiting *waiting, Hindrance hindrance, const char *reason)
{
	ListCell *cell;

	waiting->hindrance = hindrance;
	waiting->reason = reason ? MemoryContextStrdup(GetMemoryChunkContext(waiting), reason) : NULL;
	foreach (cell, waiting->party ? waiting->party->members : NIL)
	{
		((Waiting *) lfirst(cell))->hindrance = hindrance;
		((Waiting *) lfirst(cell))->reason = waiting->reason;
	}
}

/* What the pass has planned for a job. */
static ResourceSum *
PlannedResources(const Waiting *waiting)
{
	ResourceSum *sum = ResourceSumCreate();
	ListCell *cell;

	foreach (cell, waiting->planned)
		ResourceSumAdd(sum, ((Placement *) lfirst(cell))->resources);
	return sum;
}

/* Shares matter only between queues, and summing them reads every placement. */
static void
AddQueueUse(Pass *pass, QueueOrder *order, const List *jobs)
{
	const char *first = NULL;
	bool several = false;
	ListCell *cell;

	foreach (cell, jobs)
	{
		const char *queue = ((Waiting *) lfirst(cell))->job->queue;

		first = first ? first : queue;
		several |= queue && strcmp(queue, first) != 0;
	}
	foreach (cell, several ? QueueUsageOfJobs(pass->queues, GetActiveSnapshot()) : NIL)
		QueueOrderAddUsed(order, ((QueueUsage *) lfirst(cell))->queue, ((QueueUsage *) lfirst(cell))->placed);
}

QueueOrder *
OrderJobs(Pass *pass, const List *jobs)
{
	QueueOrder *order = QueueOrderCreate(pass->queues ? PassCapacity(pass) : NULL);
	ListCell *cell;

	if (pass->queues)
		AddQueueUse(pass, order, jobs);
	foreach (cell, jobs)
	{
		Waiting *waiting = lfirst(cell);
		const Job *job = waiting->job;
		OrderedJob entry = {NULL, job->priority, job->submitted_at, job->arrival, .payload = waiting};

		CHECK_FOR_INTERRUPTS();
		if (pass->queues && job->queue)
		{
			entry.queue = QueueReach(pass->queues, job->queue);
			entry.used = PlannedResources(waiting);
			entry.pending = ResourcesTimes(waiting->request->resources, WaitingLeft(waiting));
			QueueOrderAddUsed(order, entry.queue, entry.used);
			if (job->placed > 0 && entry.queue->sorts_fairly)
				PlacementsAddUp(entry.used, PlacementsOfJob(job->name, 0, GetActiveSnapshot()));
		}
		waiting->ordered = WaitingIsOpen(waiting) ? QueueOrderAdd(order, entry) : NULL;
	}
	return order;
}

static bool
CallPlanner(void *arg)
{
	PlannerCall *call = arg;

	call->result = call->planner(call->pass, call->waiting, call->step, call->arg);
	return true;
}

bool
TryPlanner(Pass *pass, Waiting *waiting, Gang *step, Planner planner, void *arg)
{
	PlannerCall call = {pass, waiting, step, planner, arg};
	int mark = FleetMark(pass->fleet);

	MemoryContextReset(pass->scratch);

	MemoryContext caller = MemoryContextSwitchTo(pass->scratch);
	const char *error = ErrorOfJob(waiting->job, CULPRIT_PROVIDER, CallPlanner, &call);

	FleetUndo(pass->fleet, mark);
	if (pass->emptied)
		FleetUndo(pass->emptied, 0);
	MemoryContextSwitchTo(caller);
	if (error)
		Hinder(waiting, error[0] ? HELD_BY_ERROR : HELD_BY_LOCK, error[0] ? error : NULL);
	return call.result;
}
