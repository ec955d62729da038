/*
 * policies.c
 *	  What each of Elektron's four policies takes from the offer of one host.
 *
 * Every policy asks for the next task, up or down some order, that fits what a host has left. A tree of the
 * least needs finds it without visiting the tasks that are too large or used up.
 */
#include "postgres.h"

#include "base/names.h"
#include "strategy/policies.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

#define NO_TASK (-1)
#define UPWARD 1
#define DOWNWARD (-1)

const char *const policy_names[] = {"score",    "first-fit",   "bin-packing",     "max-min", "max-greedymins",
                                    "taskDist", "round-robin", "rev-round-robin", NULL};

typedef struct Rounds
{
	Launcher *launcher;
	Task **tasks;
	int count;
	int leaves;            /* a power of two */
	ResourceVector *least; /* node 1 is the root, and task i is node leaves + i */
	int *resume;           /* for first-fit, by host: the tasks before this one have failed there */
	int64 launched;

	/* The offer in hand. */
	int host;
	ResourceVector room;
} Rounds;

static const ResourceVector too_large = {
    {PG_INT64_MAX, PG_INT64_MAX, PG_INT64_MAX, PG_INT64_MAX, PG_INT64_MAX, PG_INT64_MAX}};

Policy
PolicyParse(const char *name)
{
	return name ? KeywordParse(name, policy_names, "policy") : POLICY_SCORE;
}

static bool
IsOpen(const Task *task)
{
	return task->in_window > 0 && task->waiting > 0;
}

static bool
AnyOpen(const Rounds *rounds)
{
	return rounds->least[1].amounts[0] != too_large.amounts[0];
}

static void
JoinChildren(ResourceVector *least, int node)
{
	for (int i = 0; i < DIMENSIONS; i++)
		least[node].amounts[i] = Min(least[2 * node].amounts[i], least[2 * node + 1].amounts[i]);
}

static void
PlantTree(Rounds *rounds)
{
	rounds->leaves = (int) pg_nextpower2_32(rounds->count);
	rounds->least = MemoryContextAllocHuge(CurrentMemoryContext, sizeof(ResourceVector) * 2 * rounds->leaves);
	for (int i = 0; i < rounds->leaves; i++)
		rounds->least[rounds->leaves + i] =
		    i < rounds->count && IsOpen(rounds->tasks[i]) ? rounds->tasks[i]->least_need : too_large;
	for (int node = rounds->leaves - 1; node >= 1; node--)
		JoinChildren(rounds->least, node);
}

static void
Retire(Rounds *rounds, int index)
{
	rounds->least[rounds->leaves + index] = too_large;
	for (int node = (rounds->leaves + index) / 2; node >= 1; node /= 2)
		JoinChildren(rounds->least, node);
}

static bool
MayFit(const Rounds *rounds, int node)
{
	for (int i = 0; i < DIMENSIONS; i++)
		if (rounds->least[node].amounts[i] > rounds->room.amounts[i])
			return false;
	return true;
}

/* The nearest task at or beyond "from" that the tree cannot rule out. */
static int
NextCandidate(const Rounds *rounds, int from, int direction)
{
	int far_side = direction == UPWARD ? 1 : 0;
	int node = rounds->leaves + from;

	if (from < 0 || from >= rounds->count || !MayFit(rounds, 1))
		return NO_TASK;
	for (;;)
	{
		if (MayFit(rounds, node))
		{
			if (node >= rounds->leaves)
				return node - rounds->leaves;
			node = 2 * node + 1 - far_side;
			continue;
		}
		while (node > 1 && node % 2 == far_side)
			node /= 2;
		if (node == 1)
			return NO_TASK;
		node += direction;
	}
}

/* Launches one instance of the nearest task that fits, and leaves the cursor on it. */
static bool
LaunchNext(Rounds *rounds, int *cursor, int direction)
{
	Launcher *launcher = rounds->launcher;

	for (int index; (index = NextCandidate(rounds, *cursor, direction)) != NO_TASK;
	     *cursor = index + direction)
	{
		Task *task = rounds->tasks[index];
		int32 launched = IsOpen(task) ? launcher->launch(launcher, task, rounds->host) : 0;

		CHECK_FOR_INTERRUPTS();
		task->in_window -= Min(launched, task->in_window);
		if (!IsOpen(task))
			Retire(rounds, index);
		if (launched > 0)
		{
			rounds->launched += launched;
			launcher->room(launcher, rounds->host, &rounds->room);
			*cursor = index;
			return true;
		}
	}
	*cursor = NO_TASK;
	return false;
}

static void
TakeOffer(Rounds *rounds, Policy policy)
{
	int light = 0;
	int heavy = rounds->count - 1;

	switch (policy)
	{
		case POLICY_FIRST_FIT:
			LaunchNext(rounds, &rounds->resume[rounds->host], UPWARD);
			break;
		case POLICY_MAX_MIN:
			while (LaunchNext(rounds, &heavy, DOWNWARD) && LaunchNext(rounds, &light, UPWARD))
				;
			break;
		default:
			if (policy == POLICY_MAX_GREEDYMINS && !LaunchNext(rounds, &heavy, DOWNWARD))
				break;
			while (LaunchNext(rounds, &light, UPWARD))
				;
	}
}

static bool
PlayRound(Rounds *rounds, Policy policy)
{
	Launcher *launcher = rounds->launcher;
	int64 before = rounds->launched;

	for (rounds->host = 0; rounds->host < launcher->host_count && AnyOpen(rounds); rounds->host++)
	{
		CHECK_FOR_INTERRUPTS();
		if (rounds->resume[rounds->host] != NO_TASK && launcher->room(launcher, rounds->host, &rounds->room))
			TakeOffer(rounds, policy);
	}
	return rounds->launched > before;
}

static int
CompareWeights(const void *left, const void *right)
{
	const Task *a = *(Task *const *) left;
	const Task *b = *(Task *const *) right;

	if (a->weight != b->weight)
		return a->weight < b->weight ? -1 : 1;
	return a->position - b->position;
}

void
PolicyRun(Policy policy, Launcher *launcher, Task **tasks, int count)
{
	Rounds rounds = {.launcher = launcher, .count = count};

	if (count == 0)
		return;
	launcher->spreads = policy == POLICY_FIRST_FIT;
	rounds.tasks = memcpy(palloc(sizeof(Task *) * count), tasks, sizeof(Task *) * count);
	if (policy != POLICY_FIRST_FIT)
		qsort(rounds.tasks, count, sizeof(Task *), CompareWeights);
	PlantTree(&rounds);
	rounds.resume = palloc0(sizeof(int) * launcher->host_count);

	/* The other policies leave no room on a host, so they need no second round. */
	while (PlayRound(&rounds, policy) && policy == POLICY_FIRST_FIT)
		;

	pfree(rounds.resume);
	pfree(rounds.least);
	pfree(rounds.tasks);
}
