/*
 * gather.h
 *	  Drawing a solution into as few domains as will hold it, for soft "together" groups.
 */
#ifndef SCHEDPG_PLANNER_GATHER_H
#define SCHEDPG_PLANNER_GATHER_H

#include "planner/problem.h"

/* The first of the request's soft "together" groups in the order given, or NULL. */
extern const PlacementGroup *RequestGathersBy(const Request *request);

/*
 * Replaces the problem's solution, which is not on trial, by one of as many instances in fewer domains, if it
 * finds one. That takes several solutions, so it is only for those who will use the hosts.
 */
extern void ProblemGather(Problem *problem);

#endif
