/*
 * shared_groups.h
 *	  The groups of the option "groups" that several jobs can have, and which jobs have them.
 */
#ifndef SCHEDPG_STORE_SHARED_GROUPS_H
#define SCHEDPG_STORE_SHARED_GROUPS_H

#include "planner/job.h"
#include "store/access/tables.h"

/* It has the columns of sched_placement_groups, and its rows are guards in the same way. */
extern Table shared_groups_table;

/* For a new job. Raises 22023 if others have one of its names with another rule, and may wait for them. */
extern void SharedGroupsEnter(const Job *job);

/* For a job that goes, or was not stored after all. A group goes with its last job. */
extern void SharedGroupsLeave(const Job *job);

/* Sets the guard of one of a request's own groups, as of the snapshot. Raises as entering would. */
extern void SharedGroupResolve(PlacementGroup *group, Snapshot snapshot);

#endif
