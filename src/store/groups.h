/*
 * groups.h
 *	  The table sched_placement_groups. A group's own row is its guard: whoever adds a member to a strict
 *	  group replaces the row, and whoever adds one to a soft group shares a lock on it.
 */
#ifndef SCHEDPG_STORE_GROUPS_H
#define SCHEDPG_STORE_GROUPS_H

#include "engine/rules/groups.h"
#include "store/access/locks.h"
#include "store/findings.h"
#include "store/access/tables.h"

extern Table groups_table;

/* That table, or the one of shared_groups.h. */
extern Table *GroupGuardTable(const char *name);

/* Where the table has no such row, the first gives NULL and the second raises 42704. */
extern PlacementGroup *GroupLookUp(Table *table, const char *name, Snapshot snapshot);
extern PlacementGroup *GroupRequire(Table *table, const char *name, Snapshot snapshot);

/* The PlacementGroup of each of the request's group_names. Raises 42704 for one that does not exist. */
extern List *GroupsRead(const Request *request, Snapshot snapshot);

/* The placements that are in the group. */
extern List *GroupMembers(Fleet *fleet, const char *group);

/* Raises unless the row makes sense. */
extern PlacementGroup *GroupFromRow(const Row *row);
extern void GroupToRow(const PlacementGroup *group, Row *row);

/* Guards the group as it was read, for a plan that adds members. It does not wait for a rival. */
extern RowState GroupTryGuard(const PlacementGroup *group);

/* After a group has been changed or, where "after" is NULL, deleted. */
extern void GroupCheckChange(const PlacementGroup *before, const PlacementGroup *after);
extern void GroupsCheckTruncate(void);

/*
 * Both call back once for each group, in a context that is then reset. The first has the table's in order of
 * name, and the second those that jobs have by their options, in no order.
 */
typedef void (*GroupVisitor)(Fleet *fleet, const PlacementGroup *group, void *arg);

extern void VisitGroups(Fleet *fleet, GroupVisitor visit, void *arg);
extern void VisitOwnGroups(Fleet *fleet, GroupVisitor visit, void *arg);

extern void GroupsAudit(Fleet *fleet, FindingReporter report, void *arg);

#endif
