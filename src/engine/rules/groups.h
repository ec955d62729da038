/*
 * groups.h
 *	  Placement groups: keeping instances together, apart or balanced over domains.
 *
 * Each host counts its members of a group in its tally.
 * A rule must hold however the open moves end (census.h).
 */
#ifndef SCHEDPG_GROUPS_H
#define SCHEDPG_GROUPS_H

#include "engine/decision.h"
#include "engine/rules/census.h"

#define GROUPS_MAX_COUNT 64 /* of one request */

/* Enough for a soft group to outweigh all the priorities of a built-in provider. */
#define SOFT_GROUP_WEIGHT 10

extern void GroupRaiseUnknown(const char *name) __attribute__((noreturn));

extern void GroupsCheckCount(int count);

/* Raises 22023 unless the rule makes sense. */
extern void GroupCheckRule(const PlacementGroup *group);
extern bool GroupRulesEqual(const PlacementGroup *a, const PlacementGroup *b);

/* The Census of each strict group in which a member on one host bears on the others. */
extern List *GroupsOverDomains(const Decision *decision);

/* Whether those groups allow the host's domains. */
extern bool GroupsAdmitDomains(Decision *decision, int slot);

/*
 * A number that rises whenever a new member may have made these groups think better of hosts that do not
 * share all its domains.
 */
extern uint64 GroupsOpenings(const Decision *decision, const List *censuses);

/* How many more instances the groups that limit each host allow on this one. */
extern int64 GroupsRoomOnHost(const Decision *decision, int slot);

/* Whether a strict group ties all further instances to the domain of the first. */
extern bool GroupsAwaitDomain(Decision *decision);

/* Clears the hosts that are in the same domain as this one, for every such group. */
extern void GroupsDropDomain(Decision *decision, int slot, uint64 *hosts);

/* Clears the hosts whose domain could not hold that many instances, each host being judged alone. */
extern void GroupsDropSmallDomains(Decision *decision, int64 instances, uint64 *hosts);

/*
 * Gives the host as much of its domain's room in "apart" groups as fits there, and returns how much that is.
 * The decision is then good for nothing but further calls.
 */
extern int64 GroupsAllot(Decision *decision, int slot, int64 fits);

/* The census of a strict group, which may be out of date; or NULL if the request is in none of that name. */
extern Census *GroupsFind(const Decision *decision, const char *group);

/* The current count of a strict group, or NULL likewise. */
extern Census *GroupsCensus(Decision *decision, const char *group);

/*
 * The most new members that the group's rule allows, where each domain's hosts could hold so many. It
 * lowers each domain's room to the most that could go there.
 */
extern int64 GroupMostToJoin(const Census *census, int64 *room);

/* Names the host's domain in the group, or is NULL if it has none. A changed attribute changes it. */
extern char *GroupStanding(Fleet *fleet, const PlacementGroup *group, int slot);

/* The host's standing in each strict balanced group whose rule one more instance there would keep. */
extern List *GroupsBalancedIn(Decision *decision, int slot);

/* For the request of a move: whether some soft group thinks less of that host than of the one that is left.
 */
extern bool MoveWorsensSoftGroup(Decision *decision, int slot);

/* The steps of the predicate, for strict groups. */
extern void *GroupsPrepareStrict(Decision *decision);
extern void GroupsNarrowFleet(Decision *decision, void *state, uint64 *hosts);
extern bool GroupsAdmit(Decision *decision, void *state, int slot, Verdict *verdict);

/* The steps of the priority, for soft ones. */
extern void *GroupsPrepareSoft(Decision *decision);
extern double GroupsScore(Decision *decision, void *state, int slot);
extern bool GroupsBoundBlocks(Decision *decision, void *state, int first, int count, double *bounds);

/* Such a group needs no census to judge a host, and placing on one host changes nothing for the others. */
static inline bool
GroupLimitsEachHost(const PlacementGroup *group)
{
	return group->policy == GROUP_APART && group->strict && !group->topology;
}

#endif
