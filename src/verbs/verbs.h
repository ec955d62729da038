/*
 * verbs.h
 *	  What can be done to a job. Each verb makes a plan, and has it committed.
 *
 * Unless it takes a name, a function wants the job locked, and leaves it up to date.
 */
#ifndef SCHEDPG_VERBS_VERBS_H
#define SCHEDPG_VERBS_VERBS_H

#include "engine/explain.h"
#include "lifecycle/lifecycle.h"

/* arguments.c. The arguments are indexed by Argument. */
extern Job *JobFromArguments(const NullableDatum *arguments);
extern NullableDatum *ArgumentsCreate(const char *job); /* all the others are null */
extern void ArgumentsFromJson(const Jsonb *object, NullableDatum *arguments);
extern void CheckRightToSubmit(const NullableDatum *arguments);
extern void CheckRightToOptions(const Jsonb *options);
extern void CheckRightToAttributes(const Jsonb *attributes);
extern bool CallerOwns(const Job *job);
extern void CheckRightToChange(const Job *job);
extern void CheckInstanceCount(int32 count);

/* submit.c. Both return the job's placements. The second is for a name that the caller has locked. */
extern List *Submit(Job *job);
extern List *SubmitNew(Job *job);

/* start.c. Starts a new job, which is the last, along with any others of its gang. Returns its placements. */
extern List *Start(List *jobs);

/* Adds so many placed instances to a job, or raises. */
extern void StartMore(Job *job, int32 count);

/* release.c. Counts the placed instances that it ends. An instance of 0 means the whole job. */
extern int Release(Job *job, int32 instance);

/* resize.c. NULL and 0 keep the amounts and the count. */
extern void Resize(Job *job, const Resources *resources, int32 count);

/* For an attached row: gives it those amounts where it is or, if it may migrate, opens a move. */
extern void ResizeOrMigrate(Job *job, JobSizing size);

/* move.c. An instance of 0 means all. */
typedef struct Move
{
	int32 instance;
	const char *host;
	List *exclude_hosts;
	JobSizing size; /* with no resources, it keeps its own. Only an attached row's parts can change */
	bool finishes;  /* frees the old end at once */
} Move;

extern void MoveStart(Job *job, Move move);
extern void MoveFinish(Job *job, int32 instance, PlacementState kept_end); /* keeps a hold as it is */
extern void CheckNotLapsed(const Job *job, const List *placements);
extern void Confirm(Job *job, int32 instance);
extern void Revert(Job *job, int32 instance);

/* report.c. It locks the job itself, and checks the caller's rights. */
extern bool Report(int64 id, const char *status_name, const char *detail);

/* alter.c. What is null stays as it is. */
typedef struct JobChanges
{
	NullableDatum priority;
	const char *queue;
	const Interval *duration;
	const Interval *time_limit;
	const Interval *renew_hold;
	Flag gated;
	const Jsonb *options;
} JobChanges;

extern void Alter(Job *job, const JobChanges *changes);

/* Stops all the instances of the jobs, so that they wait again, and counts them. */
extern int Requeue(const List *jobs);

/* explain_job.c. The verdicts on a pending job's next instance, or on a move of a placed job's first. */
extern void ExplainJob(View *view, Job *job, void (*emit)(const Explanation *explanation, void *arg),
                       void *arg);

#endif
