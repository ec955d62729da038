/*
 * worker.h
 *	  The background worker, which runs the cycle of one database.
 */
#ifndef SCHEDPG_WORKER_H
#define SCHEDPG_WORKER_H

/* Defines the cycle's settings and, if the library is being preloaded, has workers return after a restart. */
extern void WorkerInit(void);

#endif
