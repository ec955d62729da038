/*
 * census.h
 *	  How many members of a placement group each domain has, at most and at least.
 *
 * A move between domains may be confirmed or reverted, so its member counts towards the most of both domains
 * and the least of neither. A move out of a drained domain is taken to succeed: otherwise no domain that
 * takes part in a drain could get a second member before the first is confirmed.
 */
#ifndef SCHEDPG_CENSUS_H
#define SCHEDPG_CENSUS_H

#include "engine/config.h"
#include "engine/fleet/topology.h"

typedef struct Census
{
	const PlacementGroup *group;
	const Key *key;
	const Topology *topology;
	int leaving; /* the host of a member that is left out because its move is being planned, or NO_SLOT */
	const uint64 *eligible; /* the hosts that make a domain count, or NULL for the enabled ones */
	int live_count;         /* of domains that count */
	bool follows_moves;     /* if not, each end of a move is a member */

	uint64 seen;     /* the length of the journal when this was counted */
	int origin;      /* the domain of "leaving", or NO_DOMAIN */
	int32 *members;  /* by domain, at most */
	int32 *staying;  /* and at least */
	int32 *occupied; /* the domains that may have some */
	int occupied_count;
	int32 total;
	int32 most;
	bool has_moves;
	bool has_open_moves;
	int32 *counted;  /* by slot; NULL until it is counted a second time */
	uint64 openings; /* rises whenever "apart" or "balanced" may have more room in some domain */

	/* Over the domains that count. */
	int32 fewest;
	int32 next_fewest; /* the fewest once one such domain is left out; PG_INT32_MAX if it is the only one */
	int low_count;     /* of domains with no more than that */
	int32 most_live;
	int32 origin_falls_behind; /* the count that the origin would newly be too far behind, or 0 */
} Census;

/* It is empty until it is counted. */
extern Census *CensusCreate(Fleet *fleet, const PlacementGroup *group);
extern void CensusRestrict(Census *census, const Fleet *fleet, const uint64 *eligible);
extern bool CensusCountsDomain(const Census *census, int domain);
extern void CensusCount(Census *census, const Fleet *fleet);

/* Has the same result, and costs little where only a few members have joined since. */
extern void CensusUpdate(Census *census, const Fleet *fleet);

/* The name of the KEY_MOVE under which a host counts the group's members that are arriving from another. */
extern char *MoveName(const char *group, const char *from);

/* The fewest in the live domains other than one in which that many are staying. */
static inline int32
CensusFewestBeside(const Census *census, int32 staying)
{
	return staying == census->fewest ? census->next_fewest : census->fewest;
}

#endif
