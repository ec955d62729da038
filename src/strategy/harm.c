/*
 * harm.c
 *	  The harm that a set of victims suffers, and the least that any set which frees enough could suffer.
 */
#include "postgres.h"

#include <math.h>

#include "strategy/harm.h"

#define Compare(a, b) (((a) > (b)) - ((a) < (b)))

static int
SeniorityCompare(const Seniority *a, const Seniority *b)
{
	if (a->is_spare != b->is_spare)
		return a->is_spare ? -1 : 1;
	return a->since != b->since ? Compare(b->since, a->since) : Compare(b->id, a->id);
}

int
HarmCompare(const Harm *a, const Harm *b)
{
	int order = RankCompare(a->top, b->top);

	if (order != 0)
		return order;
	if (a->instances != b->instances)
		return Compare(a->instances, b->instances);
	if (a->priorities != b->priorities)
		return Compare(a->priorities, b->priorities);
	return SeniorityCompare(&a->senior, &b->senior);
}

Harm
HarmOfUnit(const Unit *unit)
{
	return (Harm){.top = unit->rank,
	              .instances = list_length(unit->instances),
	              .priorities = unit->priorities,
	              .senior = {unit->is_spare, unit->since, unit->id}};
}

int
HarmCompareStandings(const Harm *a, const Harm *b)
{
	int order = RankCompare(a->top, b->top);

	return order != 0 ? order : SeniorityCompare(&a->senior, &b->senior);
}

Harm
HarmAdd(Harm a, Harm b)
{
	Harm sum = a.instances > 0 && HarmCompareStandings(&a, &b) > 0 ? a : b;

	sum.instances = a.instances + b.instances;
	sum.priorities = a.priorities + b.priorities;
	return sum;
}

Harm
HarmOfUnits(const List *units)
{
	Harm sum = {0};

	foreach_ptr (Unit, unit, units)
		sum = HarmAdd(sum, HarmOfUnit(unit));
	return sum;
}

static int
CompareSeniorFirst(const ListCell *left, const ListCell *right)
{
	Harm a = HarmOfUnit(lfirst(left));
	Harm b = HarmOfUnit(lfirst(right));

	return SeniorityCompare(&b.senior, &a.senior);
}

/* Those of one rank or, for NULL, all. */
static List *
SeniorFirst(const List *units, const Rank *rank)
{
	List *sorted = NIL;

	foreach_ptr (Unit, unit, units)
		if (!rank || RankCompare(unit->rank, *rank) == 0)
			sorted = lappend(sorted, unit);
	list_sort(sorted, CompareSeniorFirst);
	return sorted;
}

static int
CompareSeniorities(const List *left, const List *right, const Rank *rank)
{
	List *a = SeniorFirst(left, rank);
	List *b = SeniorFirst(right, rank);
	int order = 0;

	for (int i = 0; order == 0 && i < Min(list_length(a), list_length(b)); i++)
		order = CompareSeniorFirst(list_nth_cell(b, i), list_nth_cell(a, i));
	if (order == 0)
		order = Compare(list_length(a), list_length(b));
	list_free(a);
	list_free(b);
	return order;
}

int
VictimsCompare(const List *a, const List *b)
{
	Harm of_a = HarmOfUnits(a);
	Harm of_b = HarmOfUnits(b);
	int order = HarmCompare(&of_a, &of_b);

	if (order == 0)
		order = CompareSeniorities(a, b, &of_a.top);
	return order != 0 ? order : CompareSeniorities(a, b, NULL);
}

void
ShortageAdd(Shortage *shortage, const char *resource, double need, double free)
{
	double amount = need * (1 - ROUNDING) - free;

	if (amount <= 0 || shortage->count == MOST_SHORT)
		return;
	shortage->resources[shortage->count] = resource;
	shortage->amounts[shortage->count++] = amount;
}

bool
ShortageIsMet(const Shortage *shortage, const double *freed)
{
	for (int r = 0; r < shortage->count; r++)
		if (freed[r] < shortage->amounts[r])
			return false;
	return true;
}

/* The best of each figure among the first so many targets. */
typedef struct Survey
{
	double freed[MOST_SHORT]; /* by them all */
	double rate[MOST_SHORT];  /* by one instance */
	int64 priority;           /* of one instance */
	int64 top_priority;       /* the same in the last rank */
	int64 top_instances;      /* of one unit in the last rank */
	bool one_suffices;
} Survey;

static void
SurveyNext(Survey *survey, const Target *target, bool begins_rank, const Shortage *shortage)
{
	int64 instances = target->harm.instances;
	int64 priority = instances == 1 ? target->harm.priorities
	                                : (int64) floor((double) target->harm.priorities / (double) instances);

	for (int r = 0; r < shortage->count; r++)
	{
		survey->freed[r] += target->frees[r];
		if (target->frees[r] > survey->rate[r] * (double) instances)
			survey->rate[r] = target->frees[r] / (double) instances;
	}
	survey->priority = Min(survey->priority, priority);
	survey->top_priority = begins_rank ? priority : Min(survey->top_priority, priority);
	survey->top_instances = begins_rank ? instances : Min(survey->top_instances, instances);
	survey->one_suffices |= instances == 1 && ShortageIsMet(shortage, target->frees);
}

/* The fewest instances that could meet the shortage, which all of them together must. */
static int64
FewestInstances(const Survey *survey, const Shortage *shortage)
{
	int64 fewest = Max(survey->top_instances, survey->one_suffices ? 1 : 2);

	for (int r = 0; r < shortage->count; r++)
		if (survey->rate[r] * (double) fewest < shortage->amounts[r])
			fewest = (int64) ceil(shortage->amounts[r] / survey->rate[r]);
	return fewest;
}

/*
 * The top rank is the first with which there is enough. In that rank, the senior victim comes no earlier than
 * the first target with which the fewest instances could do.
 */
bool
HarmBound(const Target *targets, int count, const Shortage *shortage, Harm *bound)
{
	Survey survey = {.priority = PG_INT64_MAX};

	bound->instances = 0;
	for (int i = 0; i < count; i++)
	{
		const Harm *harm = &targets[i].harm;
		bool begins_rank = i == 0 || RankCompare(targets[i - 1].harm.top, harm->top) != 0;

		if (begins_rank && bound->instances > 0)
			break;
		SurveyNext(&survey, &targets[i], begins_rank, shortage);
		if (!ShortageIsMet(shortage, survey.freed))
			continue;

		int64 instances = FewestInstances(&survey, shortage);
		Harm least = {harm->top, instances, survey.top_priority + (instances - 1) * survey.priority,
		              harm->senior};

		if (bound->instances == 0 || HarmCompare(&least, bound) < 0)
			*bound = least;
	}
	return bound->instances > 0;
}
