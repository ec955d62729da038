/*
 * cycle.h
 *	  The stored ring of policies that cycles switch among.
 */
#ifndef SCHEDPG_STORE_CYCLE_H
#define SCHEDPG_STORE_CYCLE_H

#include "strategy/switching.h"
#include "store/access/tables.h"

extern Ring RingRead(Snapshot snapshot);
extern void RingReplace(const Ring *ring);

/* Marks that policy's row alone, or none if it has no row. */
extern void RingSetCurrent(Policy policy);

/* For the triggers on sched_policies. The first checks a row and spells its name as we do. */
extern HeapTuple RingCheckRow(Relation relation, HeapTuple tuple);
extern void RingFollowRow(Relation relation, HeapTuple tuple);

#endif
