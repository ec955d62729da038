/*
 * moves.h
 *	  Moves, of one instance and of a convoy.
 */
#ifndef SCHEDPG_COMMIT_MOVES_H
#define SCHEDPG_COMMIT_MOVES_H

#include "commit/commit.h"

/* moves.c. The state of a placement that is not moving. */
extern PlacementState StateAtRest(const Placement *placement);

/* Whether an instance that has only this placement could be moved, and is not a hold. */
#define PlacementIsAtRest(placement) ((placement)->state == PLACEMENT_ACTIVE && (placement)->convoy == 0)

/* Whether a move at the same size may take more of a quota. Only an override can make it do so. */
#define MoveIsCharged(job) ((job)->request.overrides != NIL)

/* The request for another host for the instance. "resources" may be NULL, for those that it has. */
extern Request *MoveRequest(const Job *job, const Placement *from, const Resources *resources);

/* Makes "to", which was planned with that request, the other end of "from". Only "from" may be stored yet. */
extern void PlanMove(SchedPlan *plan, Job *job, const List *ends, Placement *to, bool finishes);

/* Ends an instance's move at one end. Returns the placement that is left. */
extern Placement *PlanSettle(SchedPlan *plan, Job *job, const List *ends, PlacementState kept_end);

/* convoy.c. A list of convoys has distinct int64s. */
extern List *ConvoysAdd(List *convoys, const Placement *placement);

/* Adds those that the plan takes a member from, for which the rest may have been waiting. */
extern List *ConvoysAddLeft(List *convoys, const SchedPlan *plan);

/* Whether each of a convoy's placements is confirmed. */
extern bool ConvoyHasArrived(const List *members);

/* Takes the job's instances out of the convoy, at one end or the other. "placements" are all the job's. */
extern void PlanDisband(SchedPlan *plan, Job *job, const List *placements, int64 convoy,
                        PlacementState kept_end);

/* "own" are the jobs that the caller holds, which are kept current. */
extern void ConvoyFinishIfArrived(int64 convoy, const List *own);
extern void ConvoyRevert(int64 convoy, const List *own);

/* Commits a plan that may end members of convoys, and finishes those that waited only for them. */
extern void ReleaseCommit(SchedPlan *plan);

#endif
