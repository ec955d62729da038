/*
 * breaches.h
 *	  What the tallies show to be broken: overbooked capacity, and groups whose rule does not hold.
 *
 * sched_check reports these, and the goal "repair" mends them.
 */
#ifndef SCHEDPG_ENGINE_BREACHES_H
#define SCHEDPG_ENGINE_BREACHES_H

#include "engine/rules/census.h"

/*
 * How much more is in use than there is, or 0. The key is that of one of the host's resources or devices, of
 * a pool, or STATE_EXCLUSIVE. Any other is never overbooked. A pool needs no slot.
 */
extern Amount Overbooking(const Fleet *fleet, int slot, const Key *key);

/* The same in words, or NULL. */
extern char *OverbookingDescribe(const Fleet *fleet, int slot, const Key *key);

/*
 * How far a counted group is from its rule: 0 if that holds. It falls with each member that goes from a
 * domain with too many to one with fewer, or under "together" to the fullest.
 */
extern int64 GroupExcess(const Fleet *fleet, const Census *census);

/* The same in words, sorted. */
extern List *GroupBreaches(Fleet *fleet, const PlacementGroup *group);

#endif
