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

/* What an update changes, of the columns that we read. */
typedef enum HostUpdate
{
	UPDATE_OF_NOTHING,
	UPDATE_OF_ATTRIBUTES,
	UPDATE_OF_GUARDED
} HostUpdate;

extern Table hosts_table;

extern Fleet *HostsLoad(MemoryContext context, Snapshot snapshot);

/* A fleet of that host alone, or of none, in the current memory context. It has no configuration. */
extern Fleet *HostLoadAlone(const char *name, Snapshot snapshot);

/* NULL if there is no such host. */
extern const Jsonb *HostAttributesRead(const char *name, Snapshot snapshot);

/* Returns false if the fleet has to be loaded afresh instead. */
extern bool HostReread(Fleet *fleet, const char *name, Snapshot snapshot);

/* Of that host, or for NULL of all. Hosts that the fleet lacks are passed over. */
extern void HostRereadAttributes(Fleet *fleet, const char *name, Snapshot snapshot);

/*
 * Attributes have no guard, so a transaction that keeps its snapshot must ask whether an update has committed
 * since: one of an attribute that the fleet watches or, where no fleet is at hand, any.
 */
extern bool HostIsOutdated(const Fleet *fleet, int slot);
extern bool HostRowIsOutdated(const char *name);

/* An insert or a delete, for which one tuple is NULL, changes all. */
extern HostUpdate HostUpdateOf(Relation relation, HeapTuple before, HeapTuple after);

/* Whether the write adds or renames a host, or changes what it has of its own. "old" is NULL for an insert.
 */
extern bool HostSupplyDiffers(const Row *row, const Row *old);

/* Raises unless the row is one that can be loaded. */
extern void HostCheck(const Row *row);

/* Warns of likely mistakes in a checked row. "old" is the row that it replaces, or NULL. */
extern void HostWarn(const Row *row, const Row *old);
extern const char *HostColumnThatLists(const Row *row, const char *resource); /* NULL if none does */
extern void HostDisable(const char *name);

#endif
