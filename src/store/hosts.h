/*
 * hosts.h
 *	  The table sched_hosts, and reading it into a fleet.
 */
#ifndef SCHEDPG_HOSTS_H
#define SCHEDPG_HOSTS_H

#include "engine/fleet/fleet.h"
#include "store/access/tables.h"

enum
{
	HOST_NAME,
	HOST_CAPACITY,
	HOST_TAGS,
	HOST_ATTRIBUTES,
	HOST_ENABLED,
	HOST_RESERVED,
	HOST_OVERCOMMIT
};

extern Table hosts_table;

extern Fleet *HostsLoad(MemoryContext context, Snapshot snapshot);

/* A fleet of that host alone, or of none, in the current memory context. It has no configuration. */
extern Fleet *HostLoadAlone(const char *name, Snapshot snapshot);

/* Returns false if the fleet has to be loaded afresh instead. */
extern bool HostReread(Fleet *fleet, const char *name, Snapshot snapshot);

/* Raises unless the row is one that can be loaded. */
extern void HostCheck(const Row *row);

/* Warns of likely mistakes in a checked row. "old" is the row that it replaces, or NULL. */
extern void HostWarn(const Row *row, const Row *old);
extern const char *HostColumnThatLists(const Row *row, const char *resource); /* NULL if none does */
extern void HostDisable(const char *name);

#endif
