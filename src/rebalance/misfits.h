/*
 * misfits.h
 *	  Instances that may not stay where they are, whatever else runs there.
 *
 * An instance is a misfit if its host or one of its devices or pools would refuse it today for what that is,
 * or for being out of service. Rules that read what is in use, and users' predicates, which may, bind only at
 * the moment of placing: work that they have let in can itself make them false.
 */
#ifndef SCHEDPG_REBALANCE_MISFITS_H
#define SCHEDPG_REBALANCE_MISFITS_H

#include "rebalance/draft.h"

/* misfits.c. Why the job's instance is a misfit, or NULL. It leaves garbage. */
extern const char *MisfitReason(Fleet *fleet, const Job *job, const Placement *placement);

/* The job's request, with the built-in predicates only, and without its groups. NULL if it has no provider.
 */
extern Decision *MisfitDecision(Fleet *fleet, const Job *job, const TimestampTz *ends_at);

/* Clears the hosts that the request rules out for what they are. */
extern void NarrowToSuitable(Decision *decision, uint64 *hosts);

/* Whether a move could mend anything on the host. */
#define MayRelieve(draft, host)                                                                              \
	((draft)->hosts[host].is_listed && HostIsAlive((draft)->view->fleet, (draft)->hosts[host].slot))

/*
 * suspects.c. The hosts on which something is disabled or closing under its work, by number and with the most
 * pressing first.
 */
extern List *HostsLeavingService(Draft *draft);

/* The hosts of instances whose own rules may no longer hold, in order. *ids gets those of their placements.
 */
extern List *HostsWithBrokenRules(Draft *draft, ByteMap **ids);

#endif
