/*
 * own_groups.h
 *	  The option "groups": placement groups that a request defines for itself.
 *
 * Their rules are stored with the job, in its options. Each is counted under a key that is made from whose it
 * is, so that everything else treats it as it does a row of sched_placement_groups.
 */
#ifndef SCHEDPG_ENGINE_OWN_GROUPS_H
#define SCHEDPG_ENGINE_OWN_GROUPS_H

#include "base/json.h"
#include "engine/request.h"

/* A PlacementGroup for each, in the order given. They have no name until they are bound. */
extern List *OwnGroupsParse(const JsonbValue *option);
extern bool OwnGroupsEqual(const List *a, const List *b);

/* Names the request's own groups by its job, its gang and that owner, and adds them to group_names. */
extern void OwnGroupsBind(Request *request, const char *owner);

/* What its holder is. These words go into the bound name, and so must never change. */
#define GroupScopeName(group)                                                                                \
	((group)->scope == SCOPE_OWNER ? "owner" : (group)->scope == SCOPE_GANG ? "gang" : "job")

/* Whether the name is one that binding makes. */
extern bool IsOwnGroupName(const char *name);

/* Raises 22023 unless a group that a request names has the rule that it is known by. */
extern void OwnGroupCheckRule(const PlacementGroup *group, const PlacementGroup *known);

#endif
