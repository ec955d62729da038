/*
 * assignment.h
 *	  Which of a host's devices and pools serve each part of an instance.
 *
 * One search answers every question about that: whether there is a way, which is best, and what others there
 * are. An assignment is a list of Share, and is NIL for an instance that needs no device or pool.
 */
#ifndef SCHEDPG_ENGINE_RULES_ASSIGNMENT_H
#define SCHEDPG_ENGINE_RULES_ASSIGNMENT_H

#include "engine/rules/pieces.h"

/*
 * Up to this size of a cluster, an assignment is found whenever there is one. Past it the search may give up,
 * and counts that in Usage.give_ups.
 */
#define EXHAUSTIVE_AMOUNTS 8
#define EXHAUSTIVE_SOURCES 8

/* Without parts and pools each resource stands alone, and counting tells how often it fits. */
#define DecisionIsSimple(decision) ((decision)->request->parts == NIL && !(decision)->uses_pools)

/*
 * The best assignment: the most preferred, then the one with the fewest pools, and then that of the fullest
 * sources. Where there is none, as may be under force, the emptiest sources are overbooked.
 */
extern List *AssignmentChoose(Decision *decision, int slot);

/* What the best one adds to the preference of the host. */
extern int32 AssignmentPreference(Decision *decision, int slot);

/*
 * Numbers the assignments that leave different room behind, from 0, and finds that one. Returns false past
 * the last, and then sets *cut_short if there are more than it will count.
 */
extern bool AssignmentChoice(Decision *decision, int slot, int number, List **shares, bool *cut_short);

/* Whether every one of those leaves the host room for as many more like instances as any other. */
extern bool AssignmentsAreEven(Decision *decision, int slot);

/* The predicate "devices" judges the clusters that no pool reaches the host for, and "pools" the others. */
extern void *DevicesPrepare(Decision *decision);
extern bool DevicesAdmit(Decision *decision, void *state, int slot, Verdict *verdict);
extern void *PoolsPrepare(Decision *decision);
extern bool PoolsAdmit(Decision *decision, void *state, int slot, Verdict *verdict);
extern bool PartsReadUse(Decision *decision, void *state);

#endif
