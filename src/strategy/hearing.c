/*
 * hearing.c
 *	  Trying sets of victims against the planner, to find the gentlest with which a problem has a solution.
 *
 * Only the planner says what fits. Amounts serve to pass over the sets that cannot.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "strategy/hearing.h"

/* The sets that are looked at among more than EXHAUSTIVE_UNITS units. */
#define MOST_STEPS 512

void
HearingSuppose(Hearing *hearing, const List *units, int sign)
{
	foreach_ptr (Unit, unit, units)
	{
		foreach_ptr (Instance, instance, unit->instances)
			(sign < 0 ? AbsenceAdd : AbsenceRemove)(hearing->absences,
			                                        InstancePlacement(hearing->asker, instance));
		hearing->effort += sign < 0 ? list_length(unit->instances) : 0;
	}
}

static bool
MayGo(Hearing *hearing, const List *units)
{
	List *all = list_concat_copy(hearing->evicted, units);
	bool may = AskerMayEvict(hearing->asker, all);

	list_free(all);
	hearing->met_rule |= !may;
	return may;
}

static bool
Fits(Hearing *hearing)
{
	hearing->effort += hearing->problem.count;
	return ProblemHasSolution(&hearing->problem);
}

bool
HearingAllows(Hearing *hearing, const List *units)
{
	Fleet *fleet = hearing->problem.fleet;
	int mark = FleetMark(fleet);

	if (!MayGo(hearing, units))
		return false;
	HearingSuppose(hearing, units, -1);

	bool fits = Fits(hearing);

	HearingSuppose(hearing, units, 1);
	FleetUndo(fleet, mark);
	return fits;
}

/* The nearer the queue that it reclaims from, the fewer of the asker's queues can make that lawful. */
List *
HearingLawful(Hearing *hearing, const List *units)
{
	List *lawful = UnitsJoin(hearing->evicted, units);

	while (lawful && !MayGo(hearing, lawful))
	{
		List *farther = NIL;
		int nearest = 0;

		foreach_ptr (Unit, unit, lawful)
			nearest = Max(nearest, UnitForkDepth(hearing->asker, unit));
		foreach_ptr (Unit, unit, lawful)
			if (UnitForkDepth(hearing->asker, unit) < nearest)
				farther = lappend(farther, unit);
		list_free(lawful);
		lawful = farther;
	}
	return lawful;
}

typedef struct Reprieve
{
	Hearing *hearing;
	const List *units;
	bool *is_spared;
	bool ignores_rules; /* the caller judges what is left */
} Reprieve;

/* The units of a range that have not been spared, added to a list. */
static List *
AppendCondemned(List *condemned, const Reprieve *reprieve, int from, int to)
{
	for (int i = from; i < to; i++)
		if (!reprieve->is_spared[i])
			condemned = lappend(condemned, list_nth(reprieve->units, i));
	return condemned;
}

static bool
OthersMayGo(const Reprieve *reprieve, int from, int to)
{
	List *others =
	    AppendCondemned(AppendCondemned(NIL, reprieve, 0, from), reprieve, to, list_length(reprieve->units));
	bool may = MayGo(reprieve->hearing, others);

	list_free(others);
	return may;
}

/* Tries to spare a range at once, and else each half of it. So few victims are soon found among many. */
static bool
Spare(Reprieve *reprieve, int from, int to)
{
	Hearing *hearing = reprieve->hearing;
	List *range = AppendCondemned(NIL, reprieve, from, to);
	int mark = FleetMark(hearing->problem.fleet);

	if (range == NIL)
		return false;
	HearingSuppose(hearing, range, 1);
	if (Fits(hearing) && (reprieve->ignores_rules || OthersMayGo(reprieve, from, to)))
	{
		memset(reprieve->is_spared + from, true, to - from);
		return true;
	}
	HearingSuppose(hearing, range, -1);
	FleetUndo(hearing->problem.fleet, mark);
	if (list_length(range) == 1)
		return false;

	int middle = from + (to - from) / 2;
	bool spared_later = Spare(reprieve, middle, to);

	return Spare(reprieve, from, middle) || spared_later;
}

List *
HearingReprieve(Hearing *hearing, const List *units)
{
	int count = list_length(units);
	Reprieve reprieve = {hearing, units, palloc0(count)};
	int mark = FleetMark(hearing->problem.fleet);

	HearingSuppose(hearing, units, -1);

	/* A victim may have been needed only for the sake of one that has been spared since. */
	for (bool goes_on = true; goes_on;)
		goes_on = Spare(&reprieve, 0, count) && (hearing->met_rule || !IsMonotone(hearing->problem.depends));

	List *victims = AppendCondemned(NIL, &reprieve, 0, count);

	HearingSuppose(hearing, victims, 1);
	FleetUndo(hearing->problem.fleet, mark);
	return victims;
}

/* Those of the parts that must go beside the others, if the problem has a solution without them all; or NIL.
 */
static List *
PartsInTheWay(Hearing *hearing, const List *others, const List *parts)
{
	int count = list_length(parts);
	Reprieve reprieve = {hearing, parts, palloc0(count), true};
	int mark = FleetMark(hearing->problem.fleet);

	HearingSuppose(hearing, others, -1);
	HearingSuppose(hearing, parts, -1);

	bool some_stay = Fits(hearing) && Spare(&reprieve, 0, count);
	List *in_the_way = AppendCondemned(NIL, &reprieve, 0, count);

	HearingSuppose(hearing, in_the_way, 1);
	HearingSuppose(hearing, others, 1);
	FleetUndo(hearing->problem.fleet, mark);
	return some_stay ? in_the_way : NIL;
}

List *
HearingShrink(Hearing *hearing, const List *units)
{
	List *victims = list_copy(units);

	foreach_ptr (Unit, unit, units)
	{
		List *parts = UnitParts(hearing->asker, unit);

		if (parts == NIL)
			continue;

		List *others = list_delete_ptr(list_copy(victims), unit);
		List *in_the_way = PartsInTheWay(hearing, others, parts);
		List *fewer = list_concat_unique_ptr(others, in_the_way);

		if (in_the_way && MayGo(hearing, fewer))
			victims = fewer;
	}
	return victims;
}

static bool
BeatsBest(const Hearing *hearing, const List *units, const Harm *harm)
{
	int order = hearing->best ? HarmCompare(harm, &hearing->best_harm) : -1;

	return order < 0 || (order == 0 && VictimsCompare(units, hearing->best) < 0);
}

void
HearingConsider(Hearing *hearing, const List *units)
{
	Harm harm = HarmOfUnits(units);

	if (units == NIL || !BeatsBest(hearing, units, &harm))
		return;
	hearing->best = list_copy(units);
	hearing->best_harm = harm;
}

/* What the targets up to one of them could free. */
typedef struct Reach
{
	double all[MOST_SHORT];
	double rate[MOST_SHORT]; /* for one instance */
} Reach;

typedef struct Enumeration
{
	Hearing *hearing;
	const Target *targets;
	const Shortage *shortage;
	Reach *reach;
	List *chosen;
	bool is_hasty;
	int64 steps_left;
} Enumeration;

/* Units that overlap are nested. */
static bool
OverlapsChosen(const Enumeration *enumeration, const Unit *unit)
{
	foreach_ptr (Unit, other, enumeration->chosen)
		if (list_member_ptr(other->instances, linitial(unit->instances)) ||
		    list_member_ptr(unit->instances, linitial(other->instances)))
			return true;
	return false;
}

/* Whether a set could beat the best, and meet the shortage, with more of the targets before "end". */
static bool
IsWorthExtending(const Enumeration *enumeration, const Harm *harm, const double *freed, int end)
{
	const Hearing *hearing = enumeration->hearing;
	bool ties = hearing->best && RankCompare(harm->top, hearing->best_harm.top) == 0;
	int64 more = ties ? hearing->best_harm.instances - harm->instances : PG_INT32_MAX;

	if (end == 0 || more <= 0)
		return false;

	const Reach *reach = &enumeration->reach[end - 1];

	for (int r = 0; r < enumeration->shortage->count; r++)
		if (freed[r] + Min(reach->all[r], reach->rate[r] * (double) more) < enumeration->shortage->amounts[r])
			return false;
	return true;
}

/*
 * Adds each of the targets before "end" in turn to the chosen ones. A set's last target is chosen first, so
 * the sets come in the order of their top rank.
 */
static bool
Extend(Enumeration *enumeration, Harm so_far, const double *freed_so_far, int end)
{
	Hearing *hearing = enumeration->hearing;

	check_stack_depth();
	for (int i = 0; i < end; i++)
	{
		const Target *target = &enumeration->targets[i];
		Harm harm = HarmAdd(so_far, target->harm);
		double freed[MOST_SHORT];
		bool goes_on = true;

		if (hearing->best && RankCompare(harm.top, hearing->best_harm.top) > 0)
			break;
		if (enumeration->steps_left-- == 0)
			return false;
		if (OverlapsChosen(enumeration, target->unit) || !UnitIsSparable(enumeration->chosen, target->unit))
			continue;
		for (int r = 0; r < MOST_SHORT; r++)
			freed[r] = freed_so_far[r] + target->frees[r];
		enumeration->chosen = lappend(enumeration->chosen, target->unit);
		if (!ShortageIsMet(enumeration->shortage, freed))
			goes_on = !IsWorthExtending(enumeration, &harm, freed, i) || Extend(enumeration, harm, freed, i);
		else if (!BeatsBest(hearing, enumeration->chosen, &harm))
			goes_on = true;
		else if (HearingAllows(hearing, enumeration->chosen))
			HearingConsider(hearing, enumeration->chosen);
		else
			goes_on = !enumeration->is_hasty && (!IsWorthExtending(enumeration, &harm, freed, i) ||
			                                     Extend(enumeration, harm, freed, i));
		enumeration->chosen = list_delete_last(enumeration->chosen);
		if (!goes_on)
			return false;
	}
	return true;
}

bool
HearingEnumerate(Hearing *hearing, const Target *targets, int count, const Shortage *shortage, bool is_hasty)
{
	Enumeration enumeration = {.hearing = hearing,
	                           .targets = targets,
	                           .shortage = shortage,
	                           .reach = palloc(sizeof(Reach) * count),
	                           .is_hasty = is_hasty,
	                           .steps_left = count <= EXHAUSTIVE_UNITS ? PG_INT64_MAX : MOST_STEPS};
	Reach reach = {0};

	for (int i = 0; i < count; i++)
	{
		for (int r = 0; r < shortage->count; r++)
		{
			reach.all[r] += targets[i].frees[r];
			reach.rate[r] = Max(reach.rate[r], targets[i].frees[r] / (double) targets[i].harm.instances);
		}
		enumeration.reach[i] = reach;
	}

	bool is_complete = Extend(&enumeration, (Harm){0}, (double[MOST_SHORT]){0}, count);

	pfree(enumeration.reach);
	return is_complete;
}
