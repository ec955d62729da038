/*
 * worker.h
 *	  Whether a database wants a worker, and whether one may run there.
 */
#ifndef SCHEDPG_STORE_WORKER_H
#define SCHEDPG_STORE_WORKER_H

#include "strategy/policies.h"

/* Held to the end of the transaction by whoever changes the setting, and by a worker about to leave. */
extern void WorkerSettingLock(void);
extern void WorkerSettingWrite(Policy policy); /* POLICY_NONE if no worker is wanted */

/* Why no worker may run here, as a sentence, or NULL. Without a database, it answers for the server. */
extern const char *WorkerObstacle(void);

/* What a worker should be running. POLICY_NONE where none is wanted or none may run. */
extern Policy WorkerPolicy(void);

/* Whether one should be running, and is not. */
extern bool WorkerIsMissing(void);

#endif
