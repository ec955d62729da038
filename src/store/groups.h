/*
 * groups.h
 *	  The table sched_placement_groups. A group's own row is its guard: whoever adds a member to a strict
 *	  group replaces the row, and whoever adds one to a soft group shares a lock on it.
 */
#ifndef SCHEDPG_STORE_GROUPS_H
#define SCHEDPG_STORE_GROUPS_H

#include "engine/rules/groups.h"
#include "store/findings.h"
#include "store/access/tables.h"

extern Table groups_table;

/* As of the active snapshot; NULL if there is no such group. */
extern PlacementGroup *GroupRead(const char *name);

/* Raises unless the row makes sense. */
extern PlacementGroup *GroupFromRow(const Row *row);

/*
 * Guards the groups that a plan adds members to, before its hosts are locked. The names are sorted and
 * distinct, and the active snapshot is the plan's. False means that a group has changed or is changing, so
 * the plan is void; with "wait", the change has then ended, and one that a kept snapshot cannot see raises
 * 40001.
 */
extern bool GroupsGuard(const List *names, bool wait);

/* After a group has been changed or, where "after" is NULL, deleted. */
extern void GroupCheckChange(const PlacementGroup *before, const PlacementGroup *after);
extern void GroupsCheckTruncate(void);

extern void GroupsAudit(Fleet *fleet, FindingReporter report, void *arg);

#endif
