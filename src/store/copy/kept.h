/*
 * kept.h
 *	  What waiting instances keep of pools, which no host's totals have.
 */
#ifndef SCHEDPG_COPY_KEPT_H
#define SCHEDPG_COPY_KEPT_H

#include "store/copy/copy.h"

/* Brings that part of each pool's use to the fleet's snapshot. */
extern void KeptSync(Fleet *fleet);

/* The jobs that keep any. */
extern List *KeptJobs(Fleet *fleet);

/* It changes with what they keep and with their queues, unless the section is loaded anew. */
extern uint64 KeptVersion(Fleet *fleet);

/* For Fleet.job_restarts. */
extern bool StoredJobRestarts(const Fleet *fleet, const char *name);

#endif
