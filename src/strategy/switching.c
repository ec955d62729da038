/*
 * switching.c
 *	  Windows over the queue, and the choice of a policy for each.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/resources.h"
#include "strategy/switching.h"
#include "miscadmin.h"

/* Two figures this close are a tie in the decimals that users wrote, and differ only by rounding. */
#define TIE 1e-12

Policy
RingPolicyParse(const char *name)
{
	const char *names[RING_MAX_POLICIES + 1] = {0};

	memcpy(names, &policy_names[POLICY_FIRST_FIT], sizeof(char *) * RING_MAX_POLICIES);
	return POLICY_FIRST_FIT + KeywordParse(name, names, "policy");
}

Policy
CriterionParse(const char *name)
{
	return POLICY_TASK_DIST + KeywordParse(name, &policy_names[POLICY_TASK_DIST], "criterion");
}

static int
CompareEntries(const void *left, const void *right)
{
	const RingEntry *a = left;
	const RingEntry *b = right;

	if (a->task_dist != b->task_dist)
		return a->task_dist < b->task_dist ? -1 : 1;
	return strcmp(policy_names[a->policy], policy_names[b->policy]);
}

static int
RingFind(const Ring *ring, Policy policy)
{
	for (int i = 0; i < ring->count; i++)
		if (ring->entries[i].policy == policy)
			return i;
	return -1;
}

void
RingAdd(Ring *ring, RingEntry entry)
{
	if (RingFind(ring, entry.policy) >= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("policy \"%s\" is given twice", policy_names[entry.policy]));
	if (entry.task_dist == 0)
		return;
	ring->entries[ring->count++] = entry;
	qsort(ring->entries, ring->count, sizeof(RingEntry), CompareEntries);
}

void
RingCheck(const Ring *ring)
{
	if (ring->count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("there is no policy to switch to"),
		        errdetail("A policy takes part if its taskDist is above 0."),
		        errhint("Fill sched_policies, or call sched_load_policies."));
}

static Policy
Nearest(const Ring *ring, double distribution)
{
	const RingEntry *nearest = &ring->entries[0];

	for (int i = 1; i < ring->count; i++)
	{
		const RingEntry *entry = &ring->entries[i];
		double halfway = nearest->task_dist / 2 + entry->task_dist / 2;

		if (entry->task_dist > nearest->task_dist && distribution > halfway * (1 + TIE))
			nearest = entry;
	}
	return nearest->policy;
}

Policy
RingChoose(const Ring *ring, Policy criterion, const Window *window)
{
	int current = RingFind(ring, ring->current);

	RingCheck(ring);
	if (criterion == POLICY_ROUND_ROBIN)
		return ring->entries[(current + 1) % ring->count].policy;
	if (criterion == POLICY_REV_ROUND_ROBIN)
		return ring->entries[(current > 0 ? current : ring->count) - 1].policy;
	return window->distribution > 0 ? Nearest(ring, window->distribution) : POLICY_BIN_PACKING;
}

static int
CompareDoubles(const void *left, const void *right)
{
	double a = *(const double *) left;
	double b = *(const double *) right;

	return (a > b) - (a < b);
}

/*
 * Two-means on a line, solved exactly: the cut with the least squared distance to the two means is the one
 * that sets them furthest apart. Returns the last light value, or the last of all if they are equal.
 */
static double
HeaviestOfLight(const double *sorted, int count)
{
	/* Scaled onto 0 to 1, so that no weight can overflow a square. Halved first, nor can their range. */
	double range = sorted[count - 1] / 2 - sorted[0] / 2;
	double total = 0;
	double below = 0;
	double widest = 0;
	double heaviest = sorted[count - 1];

	if (range == 0)
		return heaviest;
	for (int i = 0; i < count; i++)
		total += (sorted[i] / 2 - sorted[0] / 2) / range;
	for (int light = 1; light < count; light++)
	{
		below += (sorted[light - 1] / 2 - sorted[0] / 2) / range;

		double gap = total * light - below * count;
		double separation = gap * gap / ((double) light * (count - light));

		if (sorted[light - 1] < sorted[light] && separation > widest * (1 + TIE))
		{
			widest = separation;
			heaviest = sorted[light - 1];
		}
	}
	return heaviest;
}

static double
Distribution(const Window *window)
{
	double *weights = palloc(sizeof(double) * window->count);
	int64 light = 0;

	for (int i = 0; i < window->count; i++)
		weights[i] = window->tasks[i]->weight;
	qsort(weights, window->count, sizeof(double), CompareDoubles);

	double heaviest_of_light = HeaviestOfLight(weights, window->count);

	pfree(weights);
	for (int i = 0; i < window->count; i++)
		if (window->tasks[i]->weight <= heaviest_of_light)
			light += window->tasks[i]->in_window;
	return light == window->instances ? 0 : (double) light / (double) (window->instances - light);
}

Window *
WindowCreate(Task **queue, int queue_length)
{
	Window *window = palloc0(sizeof(Window));

	window->queue = queue;
	window->queue_length = queue_length;
	window->tasks = palloc(sizeof(Task *) * queue_length);
	return window;
}

static void
SumRoom(Launcher *launcher, Amount *free)
{
	ResourceVector room;

	for (int host = 0; host < launcher->host_count; host++)
		if (launcher->room(launcher, host, &room))
			for (int i = DIMENSION_CPU; i <= DIMENSION_MEMORY; i++)
				free[i] += room.amounts[i];
}

/* How many of the task's instances the free amounts cover. Takes those from them. */
static int32
TakeRoom(const Task *task, Amount *free)
{
	Amount covered = task->waiting;

	for (int i = DIMENSION_CPU; i <= DIMENSION_MEMORY; i++)
		if (task->least_need.amounts[i] > 0)
			covered = Min(covered, free[i] / task->least_need.amounts[i]);
	for (int i = DIMENSION_CPU; i <= DIMENSION_MEMORY; i++)
		free[i] -= covered * task->least_need.amounts[i];
	return (int32) covered;
}

bool
WindowOpen(Window *window, int32 size, Launcher *launcher)
{
	Amount free[DIMENSION_MEMORY + 1] = {0};

	if (size == 0)
		SumRoom(launcher, free);
	window->count = 0;
	window->instances = 0;
	for (int i = window->head; i < window->queue_length && (size == 0 || window->instances < size); i++)
	{
		Task *task = window->queue[i];

		CHECK_FOR_INTERRUPTS();
		if (task->waiting > 0 && !task->stuck && launcher)
			task->stuck = !launcher->fits_somewhere(launcher, task);
		if (task->waiting == 0 || task->stuck)
		{
			window->head += i == window->head;
			continue;
		}
		task->in_window =
		    size > 0 ? (int32) Min(task->waiting, size - window->instances) : TakeRoom(task, free);
		window->instances += task->in_window;
		if (task->in_window > 0)
			window->tasks[window->count++] = task;
		if (task->in_window < task->waiting)
			break;
	}
	window->distribution = window->count > 0 ? Distribution(window) : 0;
	return window->count > 0;
}

void
WindowClose(Window *window)
{
	for (int i = 0; i < window->count; i++)
		window->tasks[i]->stuck |= window->tasks[i]->in_window > 0;
}
