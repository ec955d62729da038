/*
 * devices.h
 *	  The table sched_devices: reading it, and keeping it in agreement with hosts and placements.
 */
#ifndef SCHEDPG_STORE_DEVICES_H
#define SCHEDPG_STORE_DEVICES_H

#include "engine/rules/devices.h"
#include "store/findings.h"
#include "store/access/tables.h"

enum
{
	DEVICE_HOST,
	DEVICE_NAME,
	DEVICE_RESOURCE,
	DEVICE_CAPACITY,
	DEVICE_ENABLED
};

extern Table devices_table;

/* Lists of Device. The map has one for each host's name, and is NULL if the table is empty. */
extern ByteMap *DevicesOfAllHosts(Fleet *keys, Snapshot snapshot);
extern List *DevicesOfHost(Fleet *keys, const char *host, Snapshot snapshot);

/*
 * Raises unless the row, taken alone, is one that can be loaded. Returns its resource's name as requests
 * have it.
 */
extern const char *DeviceCheck(const Row *row);

/* After a statement has written devices of the host: guards it against claims, and checks them against it. */
extern void DevicesChanged(const char *host, bool replayed);

/* After a device has left a host or a resource, or has come to one. */
extern void DeviceCheckDeparture(const Row *row, bool was_deleted);
extern void DeviceCheckArrival(const Row *row);
extern void DevicesCheckTruncate(void);

/* After a host has been written. Either name is NULL where the statement has no such row. */
extern void DevicesFollowHost(const char *old_name, const char *new_name, bool replayed);
extern void DevicesRemoveAll(void);

extern void DevicesAudit(Fleet *fleet, FindingReporter report, void *arg);

#endif
