/*
 * residents.h
 *	  What the copy keeps of the running jobs, once a preemption has wanted them.
 */
#ifndef SCHEDPG_STORE_COPY_RESIDENTS_H
#define SCHEDPG_STORE_COPY_RESIDENTS_H

#include "store/copy/copy.h"
#include "strategy/residents.h"

/* They last until the fleet is released. */
extern Residents *ResidentsOf(Fleet *fleet);
extern Residents *ResidentsAtHand(const Fleet *fleet); /* NULL if any would have to be read */

#endif
