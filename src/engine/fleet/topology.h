/*
 * topology.h
 *	  The domains into which a host attribute divides the fleet.
 */
#ifndef SCHEDPG_TOPOLOGY_H
#define SCHEDPG_TOPOLOGY_H

#include "engine/fleet/derived.h"

#define NO_DOMAIN (-1)

/* Some hosts of one block. */
typedef struct Patch
{
	int32 block;
	uint64 hosts;
} Patch;

/* Domains are numbered from 0, in an order on which no answer depends. */
typedef struct Topology
{
	Derived derived;
	const char *attribute; /* NULL: each host is a domain, numbered by its slot */
	int count;
	int live_count; /* of domains with an enabled host */
	uint64 *within; /* the hosts that are in some domain */

	/* The rest is for topology.c. */
	uint64 *enabled;
	int32 *domains; /* by slot */
	ByteMap *numbers;
	List *names;
	const Attributes *last_attributes; /* neighbours are mostly alike */
	int32 last_domain;
	bool index_stale;
	int32 *first_patches; /* by domain, and one more */
	Patch *patches;
	bool *live;
} Topology;

extern const Topology *TopologyGet(Fleet *fleet, const char *attribute);

/* Sets or clears the bits of the domain's hosts. */
extern void DomainAssign(uint64 *hosts, const Topology *topology, int domain, bool value);

/* Of a topology that has an attribute. NO_DOMAIN if no host has had that value. */
extern int DomainFind(const Topology *topology, const char *name);

/* Such as: rack "r1". */
extern char *DomainDescribe(const Topology *topology, const Fleet *fleet, int domain);

static inline int
DomainOf(const Topology *topology, int slot)
{
	return topology->attribute ? topology->domains[slot] : slot;
}

static inline bool
DomainIsLive(const Topology *topology, int domain)
{
	return topology->attribute ? topology->live[domain] : BitIsSet(topology->enabled, domain);
}

static inline int
DomainPatchCount(const Topology *topology, int domain)
{
	return topology->attribute ? topology->first_patches[domain + 1] - topology->first_patches[domain] : 1;
}

static inline Patch
DomainPatch(const Topology *topology, int domain, int i)
{
	return topology->attribute ? topology->patches[topology->first_patches[domain] + i]
	                           : (Patch){BlockOf(domain), BitOf(domain)};
}

#endif
