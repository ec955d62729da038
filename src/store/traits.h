/*
 * traits.h
 *	  The table sched_device_traits: reading it, and keeping it in agreement with the devices.
 */
#ifndef SCHEDPG_STORE_TRAITS_H
#define SCHEDPG_STORE_TRAITS_H

#include "base/mistakes.h"
#include "engine/fleet/pools.h"
#include "store/access/tables.h"
#include "store/findings.h"

enum
{
	TRAITS_HOST,
	TRAITS_DEVICE,
	TRAITS_TAGS
};

extern Table traits_table;

/* Checks and reads a column of tags, and the attributes that follow it. "what" has them, as in "pool". */
extern Traits TraitsFromRow(Fleet *keys, const Row *row, int tags_column, const char *what);

/* Those of one host's devices, or for NULL of every host's. The map is NULL if there are none. */
extern ByteMap *TraitsRead(Fleet *keys, const char *host, Snapshot snapshot);

/* Looks up the device that the first two columns of the row name. */
extern Traits TraitsOf(ByteMap *traits, const Row *row);

extern void TraitsWarn(const Traits *traits, Subject subject);

/* After traits have been written, with their host's guard locked. */
extern void TraitsCheckDevice(const char *host, const char *device);

/*
 * Gives a device's traits its new names, or deletes them if "new_host" is NULL. With both devices NULL, it
 * does so for all the host's.
 */
extern void TraitsFollow(const char *host, const char *device, const char *new_host, const char *new_device);
extern void TraitsRemoveAll(void);

extern void TraitsAudit(const Fleet *fleet, FindingReporter report, void *arg);

#endif
