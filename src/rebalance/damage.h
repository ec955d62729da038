/*
 * damage.h
 *	  The breaches of a draft, and the one measure of how broken it is.
 *
 * The measure has a sum for each severity, and the first sum that differs decides. A move that a claim
 * accepts makes no misfit and overbooks nothing. So only the sums for groups can ever rise.
 */
#ifndef SCHEDPG_REBALANCE_DAMAGE_H
#define SCHEDPG_REBALANCE_DAMAGE_H

#include "engine/rules/census.h"
#include "rebalance/draft.h"

typedef enum Severity
{
	MISFIT,       /* counts them; see misfits.h */
	OVERBOOKED,   /* by Overbooking */
	STRICT_GROUP, /* by GroupExcess, as is the next */
	SOFT_GROUP,
	SEVERITIES
} Severity;

typedef struct Damage
{
	Amount sums[SEVERITIES];
} Damage;

/* Something that is broken, or a group that moves could break. */
typedef struct Breach
{
	Severity severity;
	Amount size;      /* as of the last update */
	Amount tolerated; /* so much of it is not the plan's to mend */
	const char *reason;

	Mover *misfit;
	const Key *key; /* of what is overbooked, or of the group */
	int host;       /* that is overbooked, or NOWHERE */
	const PlacementGroup *group;
	uint64 *eligible; /* under "balanced": the hosts that some member could use; made on demand */
	int anchor; /* under "together": a host in whose domain it is gathered, or NOWHERE for the fullest */
	uint64 visit;
} Breach;

typedef struct Survey
{
	Draft *draft;
	Damage damage;
	List *breaches;      /* all that are known */
	List *overbooked;    /* those of that severity: by host, and then the pools */
	List **overbookings; /* the same, by the hosts whose work has a part in them */
	ByteMap *groups;     /* Breach, by name */
	bool has_own_groups;
	uint64 visit;
	MemoryContext scratch;
} Survey;

/* It knows all that is overbooked. Misfits and groups cost more to find, and are added as they are wanted. */
extern Survey *SurveyCreate(Draft *draft);

/* The groups that are broken and have members on hosts that may be relieved, in order of name. */
extern List *SurveyGroups(Survey *survey);

/* NULL unless the instance is a misfit that may be moved. The first judges it, if that has not been done. */
extern Breach *SurveyMisfit(Survey *survey, Mover *mover);
extern Breach *KnownMisfit(const Mover *mover);

/* A new list of all the breaches that moving the instance could change. */
extern List *BreachesOf(Survey *survey, Mover *mover);

/* To call for the Movers that have been shifted, or after a change to the breach itself. */
extern void SurveyUpdate(Survey *survey, const List *movers);
extern void BreachUpdate(Survey *survey, Breach *breach);
extern void BreachTolerate(Survey *survey, Breach *breach);

#define IsBroken(breach) ((breach)->size > (breach)->tolerated)

/* The group as the draft has it. It is good until the next call on the draft. */
extern Census *BreachCensus(Survey *survey, const Breach *breach);

/* Compares the sums of the severities before "end". */
extern int DamageCompare(const Damage *a, const Damage *b, Severity end);

#endif
