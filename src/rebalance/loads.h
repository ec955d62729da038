/*
 * loads.h
 *	  How unevenly the hosts are used, and where an instance adds least to that.
 *
 * A host's load is the share of a resource that is in use on it. The unevenness is the sum, over the hosts
 * and their resources, of the squared distance of the load from the fleet's. A host counts in proportion to
 * its capacity. The fleet's load then drops out of what a move gains, which depends on its two hosts alone.
 */
#ifndef SCHEDPG_REBALANCE_LOADS_H
#define SCHEDPG_REBALANCE_LOADS_H

#include "rebalance/draft.h"

typedef struct Loads Loads;

/* Measures the draft's hosts that are not closed. The others do not count, and must not be named below. */
extern Loads *LoadsCreate(const Draft *draft);

/* Adds amounts to a host or, with a sign of -1, takes them off. Returns by how much the unevenness rises. */
extern double LoadsChange(Loads *loads, int host, const double *size, int sign);

/* How far the host is above the fleet's load, in the resource where that is most. */
extern double LoadsExcess(const Loads *loads, int host);

/* A move lowers the unevenness by the relief of its old host, less the burden on its new one. */
extern double LoadsRelief(const Loads *loads, int host, const double *size);

/*
 * What the move would gain if it only closed a gap between two loads that is tolerated. That grows with the
 * instance and not with the fleet, so it is a floor under the gain at any scale.
 */
extern double LoadsFloor(const Loads *loads, int host, const double *size);

/* Whether another host is lighter, in any resource for which there is room, by more than that many tolerated
 * gaps. */
extern bool LoadsHaveLighter(const Loads *loads, int host, double gaps);

/* Infinite if the host lacks the room, or would pass the highest load that any host had at the start. */
extern double LoadsBurdenOfSize(const Loads *loads, int host, const double *size);

/* The same for the instance that is being judged, whose size may depend on the host. */
extern double LoadsBurden(const Loads *loads, const Mover *mover, int host);

/* What two instances at home gain by trading hosts; nothing if a host would pass that highest load. */
extern double LoadsGainOfSwap(const Loads *loads, const Mover *a, const Mover *b);

/* No host has a lower burden than this. */
extern double LoadsBoundBurden(const Loads *loads, const double *size);

/* The host with the least burden, and the first by name among equals; NOWHERE if none is below the limit. */
extern int LoadsLightestHost(const Loads *loads, const double *size, double limit);

#endif
