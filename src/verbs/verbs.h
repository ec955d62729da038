/*
 * verbs.h
 *	  What can be done to a job.
 *
 * Unless it takes a name, a function wants the job locked, stores it, and leaves the row of an attached table
 * to its caller (JobShowHost).
 */
#ifndef SCHEDPG_VERBS_H
#define SCHEDPG_VERBS_H

#include "ops/claim.h"

/* The arguments of sched_submit. */
typedef enum SubmitArgument
{
	SUBMIT_JOB,
	SUBMIT_REQUEST,
	SUBMIT_COUNT = SUBMIT_REQUEST + REQUEST_ARGUMENTS,
	SUBMIT_MIN_COUNT,
	SUBMIT_MODE,
	SUBMIT_PRIORITY,
	SUBMIT_QUEUE,
	SUBMIT_OWNER,
	SUBMIT_OWNER_GROUPS,
	SUBMIT_GANG,
	SUBMIT_GANG_SIZE,
	SUBMIT_DURATION,
	SUBMIT_HOLD,
	SUBMIT_FORCE,
	SUBMIT_ARGUMENTS
} SubmitArgument;

/* arguments.c */
extern Job *JobFromArguments(const NullableDatum *arguments);
extern void SubmitArgumentsFromJson(const Jsonb *object, NullableDatum *arguments);
extern void CheckRightToSubmit(const NullableDatum *arguments);
extern void CheckRightToChange(const Job *job);
extern void CheckInstanceCount(int32 count);

/* Whether two jobs were asked for alike, leaving resources, counts and mode aside. */
extern bool JobsAgree(const Job *a, const Job *b);

/* submit.c. Both return the job's placements. The second is for a name that the caller has reserved. */
extern List *Submit(Job *job);
extern List *SubmitNew(Job *job);

/* Numbers and stores placements that have been claimed for pending instances. The caller stores the job. */
extern void StoreInstances(Job *job, List *placements);

/* release.c */
extern Job *JobLockWithRow(const char *name, bool wait); /* first its row, if it is of an attached table */
extern List *JobPlacements(const Job *job, int32 instance);
extern void JobShowHost(const Job *job);
extern int InstanceCount(const List *placements);

/* Removes whole instances. They leave the job's count too, unless they are to be pending again. */
extern void ReleaseInstances(Job *job, const List *placements, bool stay_pending);
extern int ReleaseJob(Job *job);
extern List *LapsedAmong(const List *placements, TimestampTz now);
extern List *EndLapsedHolds(const char *name, bool wait); /* returns what it removed */

/* resize.c. NULL and 0 keep the amounts and the count. */
extern void Resize(Job *job, const Resources *resources, int32 count);

/* move.c. An instance of 0 means all. */
typedef struct Move
{
	int32 instance;
	const char *host;
	List *exclude_hosts;
	const Resources *resources;
	Refusal refusal;
	bool stays_open; /* no MoveFinish follows, so the old host need not be locked with the new */
} Move;

extern Placement *MoveStart(Job *job, Move *move); /* the new end, or NULL with the refusal */
extern void Confirm(Job *job, int32 instance);
extern void Revert(Job *job, int32 instance);
extern void MoveFinish(Job *job, int32 instance, PlacementState kept_end); /* keeps a hold as it is */

/* drain.c */
typedef void (*DrainReporter)(const char *job, int32 instance, const char *to_host, const char *reason,
                              void *arg);

extern void Drain(const char *host, bool lost, DrainReporter report, void *arg);

#endif
