/*
 * blame.h
 *	  Keeping one job's error, or its slow plugin or trigger, from stopping the cycle for the others.
 */
#ifndef SCHEDPG_BLAME_H
#define SCHEDPG_BLAME_H

#include "store/jobs.h"

#define ERROR_REASON_PREFIX "error: "

/* The users' code that some work for a job calls. Other jobs may share it. */
typedef enum Culprit
{
	CULPRIT_PROVIDER,
	CULPRIT_TABLE /* the attached one */
} Culprit;

/*
 * Runs the work in a subtransaction, which is kept if it returns true. Returns its error as a job's reason,
 * or NULL if there was none. An error that is not the work's fault is raised again.
 */
extern const char *ErrorOf(bool (*work)(void *arg), void *arg);

/*
 * The same for one job, which is backed off if the work runs out of time. The work is not run while the job
 * is backed off, and the result is then the last error. Nor is it run if code that the job shares has timed
 * out in this cycle, and the result is then "".
 */
extern const char *ErrorOfJob(const Job *job, Culprit culprit, bool (*work)(void *arg), void *arg);

/* What ErrorOfJob would return without running the work, or NULL if it would run it. */
extern const char *BackedOffError(const Job *job);

/* Backs the job off if the error that ErrorOf has just returned is a time-out. */
extern void BackOffIfTimedOut(const Job *job, Culprit culprit, const char *error);

/* Ends a cycle, and returns whether any code timed out in it. */
extern bool CulpritsForget(void);

#endif
