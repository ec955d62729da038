/*
 * cycle.c
 *	  One cycle from end to end: its actions in order, and its record.
 */
#include "postgres.h"

#include "commit/upkeep.h"
#include "cycle/actions.h"
#include "cycle/blame.h"

/* Rows of history, in one cycle. */
#define MOST_PRUNED 5000

/* A new action is a file, and a line here. */
static void (*const actions[])(Cycle *cycle) = {Watch,     Expire,   TimeOut, Arrive, Evacuate,
                                                Unreserve, Allocate, Preempt, Explain};

static void
Record(Cycle *cycle, TimestampTz started_at)
{
	CycleRecord whole = {.started_at = started_at,
	                     .ended_at = ClockNow(),
	                     .policy = policy_names[cycle->options.policy],
	                     .placed = cycle->result.placed,
	                     .pending = cycle->result.pending};
	SchedPlan *plan = PlanCreate();

	plan->cycles = cycle->windows ? cycle->windows : list_make1(&whole);
	PlanCommit(plan);
}

CycleResult
CycleRun(CycleOptions options)
{
	Cycle cycle = {.options = options,
	               .result = {.next_preemption = NEVER},
	               .context = CurrentMemoryContext,
	               .set_aside = ByteMapCreate(CurrentMemoryContext)};

	LockCycle();

	TimestampTz started_at = ClockNow();
	bool keeps_past_use = SamplePastUse();

	for (int i = 0; i < (int) lengthof(actions); i++)
		actions[i](&cycle);
	if (keeps_past_use)
		SamplePastUse();
	PruneHistory(MOST_PRUNED);
	cycle.result.met_locks |= CulpritsForget();
	if (cycle.result.last_event > 0 || !CycleIsBackground(&cycle))
		Record(&cycle, started_at);
	return cycle.result;
}
