/*
 * units.h
 *	  The running work that a waiting job may evict, in the units in which it goes.
 *
 * All is as of the fleet's snapshot, and knows nothing of what is on trial. So a plan that starts or evicts
 * anything is written before the next asker is made.
 */
#ifndef SCHEDPG_STRATEGY_UNITS_H
#define SCHEDPG_STRATEGY_UNITS_H

#include "strategy/residents.h"

/*
 * A spare instance, which goes alone, or all the instances of a job or a gang. So units overlap: the whole
 * includes the spare ones. An asker has one Unit for each, so they compare by address.
 */
typedef struct Unit
{
	List *instances;   /* Instance */
	bool is_spare;     /* its job or gang runs on without it */
	Rank rank;         /* the highest among them */
	int64 priorities;  /* their sum */
	TimestampTz since; /* of the oldest; with the id of its placement, which orders those of one time */
	int64 id;
	uint64 visit;
} Unit;

/* So many instances of a waiting job, which start together. */
typedef struct Want
{
	const Job *job;
	int32 count;
} Want;

/* Every subset of so many units is tried. */
#define EXHAUSTIVE_UNITS 12

typedef struct Asker Asker;

/*
 * "wants" has one Want for a job, or one for each member of a gang. "promised" has one for each other job
 * that has been promised room, and so counts as running. The tree may be NULL. ResidentsOf gives the
 * residents.
 */
extern Asker *AskerCreate(Fleet *fleet, QueueTree *tree, Residents *residents, const List *wants,
                          const List *promised);
extern Rank AskerRank(const Asker *asker); /* of its lowest member */

/*
 * At first it leaves out what it could reclaim only by also evicting much work near it. This takes that in,
 * and returns whether there is any. Earlier units must not be used again.
 */
extern bool AskerWiden(Asker *asker);

/* False only if there is no unit at all. It is cheap. */
extern bool AskerHasPrey(Asker *asker);

/* Whether it has met an instance that only time keeps from it. */
extern bool AskerMetMinRuntime(const Asker *asker);

/* The units that it may evict, from the lowest rank, and in a rank spare ones first and then the youngest. */
extern List *UnitsOnHost(Asker *asker, int slot); /* that have an instance there */

/*
 * The same in that queue or below it, or for NULL anywhere. It starts from the weakest pieces, and stops once
 * it has about enough.
 */
extern List *UnitsBelow(Asker *asker, const char *path, int enough, bool *are_all);

/*
 * Those of the units that are not among "gone", each once and in that order. Of more spare ones than their
 * job or gang can spare, it keeps the first.
 */
extern List *UnitsJoin(const List *gone, const List *units);

/*
 * The same, but with all the spare ones while nothing has gone and the units are few. They differ in their
 * hosts and devices, so any of them may be the one that is in the way. The lists above are of this kind too.
 */
extern List *UnitsToChooseFrom(const List *gone, const List *units);

/* Whether the unit's job or gang can spare it as well as those that have gone. True unless it is a spare one.
 */
extern bool UnitIsSparable(const List *gone, const Unit *unit);

/* The instances of a whole job or gang that could each go alone, as units and in that order. */
extern List *UnitParts(Asker *asker, const Unit *unit);

/* The depth of the deepest fork across which the unit is reclaimed, or 0 if it is not. */
extern int UnitForkDepth(Asker *asker, const Unit *unit);

/*
 * Whether these units may go together. No job or gang is left with part of its minimum. For a reclaim, some
 * queue of the asker's below the fork then holds all its work within its guarantee.
 */
extern bool AskerMayEvict(Asker *asker, const List *units);

/* The instances of the units, each once. */
extern List *UnitsInstances(const List *units);

/* It is read when first wanted, and lasts as long as the asker. */
extern Placement *InstancePlacement(Asker *asker, const Instance *instance);

/*
 * The rule or shield that keeps the asker from work that it would otherwise evict, or NULL. It completes "it
 * cannot preempt, as ...". Only the hosts of the bitmap count; NULL is all.
 */
extern const char *AskerObstacle(Asker *asker, const uint64 *hosts);

/* When the job's preemption.delay is over, or NEVER if its options forbid it to evict. */
extern TimestampTz JobMayPreemptAt(QueueTree *tree, const Job *job);

#endif
