/*
 * allocation.h
 *	  The steps of the priorities least-allocated and most-allocated.
 */
#ifndef SCHEDPG_ALLOCATION_H
#define SCHEDPG_ALLOCATION_H

#include "engine/decision.h"

extern void *PrepareSpreading(Decision *decision);
extern void *PreparePacking(Decision *decision);
extern double ScoreAllocation(Decision *decision, void *state, int slot);
extern bool ScoreAllocationOfBlock(Decision *decision, void *state, int block, double *scores);
extern bool BoundAllocation(Decision *decision, void *state, int first, int count, double *bounds);

#endif
