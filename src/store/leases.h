/*
 * leases.h
 *	  The leases that hosts renew with their heartbeats.
 *
 * The fleet copy follows only whether a host is down, so an ordinary heartbeat disturbs nobody.
 */
#ifndef SCHEDPG_STORE_LEASES_H
#define SCHEDPG_STORE_LEASES_H

#include "store/copy/copy.h"

typedef enum Liveness
{
	HOST_IS_DOWN,
	HOST_IS_EVACUATED, /* and still down */
	HOST_IS_UP
} Liveness;

typedef struct Lease
{
	ItemPointerData row;
	const char *host;
	TimestampTz seen_at;
	const Interval *ttl;
	TimestampTz alive_until;
	int64 era;
	Liveness liveness;
} Lease;

/* Hosts could not be heard before this era began, so a lease from another one must begin anew. */
extern int64 LeasesEra(void);

/* These wait for whoever has the lease. A ttl of 0 ends it. */
extern void LeaseRenew(const char *host, const Interval *ttl);
extern void LeaseEnd(const char *host);
extern void LeasesEndAll(void);

/* Stores a lease that has been read, unless it has changed since or is locked. Returns whether it did. */
extern bool LeaseTryStore(Lease *lease);

/* Those that have run out on hosts that are up, and those of another era. */
extern List *LeasesDue(Fleet *fleet);
extern List *LeasesOfDownHosts(Snapshot snapshot);
extern Lease *LeaseRead(const char *host, Snapshot snapshot); /* NULL if it is not watched */

/* How many enabled hosts are watched and have not been evacuated, and how many of those are silent. */
extern int LeasesCount(Fleet *fleet, int *down);

/* For the copy: marks the hosts that are down, or that one if it is. */
extern void LeasesLoadAll(Fleet *fleet, Snapshot snapshot);
extern void LeaseLoad(Fleet *fleet, int slot, Snapshot snapshot);

/* For a write through SQL. Either tuple may be NULL. */
extern void LeaseFollowRow(Relation relation, HeapTuple before, HeapTuple after);

#endif
