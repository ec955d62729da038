/*
 * fragmentation.h
 *	  The priority least-fragmentation: place work where it takes least from the work that will follow.
 */
#ifndef SCHEDPG_FRAGMENTATION_H
#define SCHEDPG_FRAGMENTATION_H

#include "engine/decision.h"

/* NULL if no shape wants a device. */
extern void *FragmentationPrepare(Decision *decision);
extern double FragmentationScore(Decision *decision, void *state, int slot);

/* Each host's score if that has been worked out, and otherwise a bound on it. */
extern bool FragmentationBoundHosts(Decision *decision, void *state, int block, double *scores);

#endif
