/*
 * verbs.h
 *	  What can be done to a job. Each verb makes a plan, and has it committed.
 *
 * Unless it takes a name, a function wants the job locked, and leaves it up to date.
 */
#ifndef SCHEDPG_VERBS_VERBS_H
#define SCHEDPG_VERBS_VERBS_H

#include "commit/claim.h"
#include "engine/explain.h"

/* arguments.c. The arguments are indexed by Argument. */
extern Job *JobFromArguments(const NullableDatum *arguments);
extern NullableDatum *ArgumentsCreate(const char *job); /* all the others are null */
extern void ArgumentsFromJson(const Jsonb *object, NullableDatum *arguments);
extern void CheckRightToSubmit(const NullableDatum *arguments);
extern void CheckRightToChange(const Job *job);
extern void CheckInstanceCount(int32 count);

/* submit.c. Both return the job's placements. The second is for a name that the caller has locked. */
extern List *Submit(Job *job);
extern List *SubmitNew(Job *job);

/* start.c. Starts a new job, which is the last, along with any others of its gang. Returns its placements. */
extern List *Start(List *jobs);

/* Adds so many placed instances to a job, or raises. */
extern void StartMore(Job *job, int32 count);

/* release.c. These count the placed instances that they end. An instance of 0 means the whole job. */
extern int Release(Job *job, int32 instance);
extern void ReleaseCommit(const SchedPlan *plan); /* commits a plan that ends instances */

/* resize.c. NULL and 0 keep the amounts and the count. */
extern void Resize(Job *job, const Resources *resources, int32 count);

/* move.c. An instance of 0 means all. */
typedef struct Move
{
	int32 instance;
	const char *host;
	List *exclude_hosts;
	const Resources *resources;
	bool finishes; /* frees the old end at once */
} Move;

extern void MoveStart(Job *job, Move move);
extern void MoveFinish(Job *job, int32 instance, PlacementState kept_end); /* keeps a hold as it is */
extern void Confirm(Job *job, int32 instance);
extern void Revert(Job *job, int32 instance);

/* The request for another host for the instance. "resources" may be NULL, for those that it has. */
extern Request *MoveRequest(const Job *job, const Placement *from, const Resources *resources);

/* Makes "to", which was planned with that request, the other end of "from". Only "from" may be stored yet. */
extern void PlanMove(SchedPlan *plan, Job *job, const List *ends, Placement *to, bool finishes);

/* Ends an instance's move at one end. Returns the placement that is left. */
extern Placement *PlanSettle(SchedPlan *plan, Job *job, const List *ends, PlacementState kept_end);

/* convoy.c. "own" is a job that the caller holds, and may be NULL. */
extern void ConvoyFinishIfArrived(int64 convoy, Job *own);
extern void ConvoyRevert(int64 convoy, Job *own);
extern List *ConvoysAdd(List *convoys, const Placement *placement); /* a list of distinct int64 */

/* explain_job.c. The verdicts on a pending job's next instance, or on a move of a placed job's first. */
extern void ExplainJob(View *view, Job *job, void (*emit)(const Explanation *explanation, void *arg),
                       void *arg);

/* drain.c */
typedef struct Drained
{
	const char *job;
	int32 instance;
	const char *to_host;
	const char *reason;
	int64 convoy; /* that it was already moving with */
} Drained;

extern List *Drain(const char *host, bool lost);

#endif
