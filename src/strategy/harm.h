/*
 * harm.h
 *	  The harm that a set of victims suffers, and the least that any set which frees enough could suffer.
 */
#ifndef SCHEDPG_STRATEGY_HARM_H
#define SCHEDPG_STRATEGY_HARM_H

#include "strategy/units.h"

/* What a unit stands to lose. A spare instance loses less than any job, and then the younger loses less. */
typedef struct Seniority
{
	bool is_spare;
	TimestampTz since;
	int64 id;
} Seniority;

/* These are compared in turn. */
typedef struct Harm
{
	Rank top;
	int64 instances;
	int64 priorities;
	Seniority senior; /* the greatest in the top rank */
} Harm;

/* Far more than doubles lose of the amounts. */
#define ROUNDING 1e-9

/* Bounds take no notice of further resources. */
#define MOST_SHORT 4

/* What must be freed. The amounts err on the low side. */
typedef struct Shortage
{
	int count;
	const char *resources[MOST_SHORT];
	double amounts[MOST_SHORT];
} Shortage;

/* What could be evicted, with what that would free of each resource of a shortage. */
typedef struct Target
{
	Harm harm;
	double frees[MOST_SHORT];
	Unit *unit;
} Target;

extern int HarmCompare(const Harm *a, const Harm *b);
extern int HarmCompareStandings(const Harm *a, const Harm *b); /* by rank and seniority alone */
extern Harm HarmOfUnit(const Unit *unit);
extern Harm HarmAdd(Harm a, Harm b);

/* These take units that do not overlap, and at least one. Only equal sets compare as equal. */
extern Harm HarmOfUnits(const List *units);
extern int VictimsCompare(const List *a, const List *b);

extern void ShortageAdd(Shortage *shortage, const char *resource, double need, double free);
extern bool ShortageIsMet(const Shortage *shortage, const double *freed);

/*
 * No set of the targets that meets the shortage suffers less than *bound. Returns false if there is no such
 * set. They are in the order of HarmCompareStandings.
 */
extern bool HarmBound(const Target *targets, int count, const Shortage *shortage, Harm *bound);

#endif
