/*
 * cycle.h
 *	  What is stored about how cycles run: the ring of policies, and whether a worker is wanted.
 */
#ifndef SCHEDPG_STORE_CYCLE_H
#define SCHEDPG_STORE_CYCLE_H

#include "batch/switching.h"
#include "store/tables.h"

extern Ring RingRead(Snapshot snapshot);
extern void RingReplace(const Ring *ring);

/* Marks that policy's row alone, or none if it has no row. */
extern void RingSetCurrent(Policy policy);

/* For the triggers on sched_policies. The first checks a row and spells its name as we do. */
extern HeapTuple RingCheckRow(Relation relation, HeapTuple tuple);
extern void RingFollowRow(Relation relation, HeapTuple tuple);

/* Held to the end of the transaction by whoever changes the setting, and by a worker about to leave. */
extern void WorkerSettingLock(void);

/* POLICY_NONE where no worker is wanted, or the extension is not installed. */
extern Policy WorkerSettingRead(void);
extern void WorkerSettingWrite(Policy policy);

#endif
