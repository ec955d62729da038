/*
 * devices.h
 *	  Resources that come in pieces, and which pieces an instance gets.
 *
 * There is one rule. An amount that one of the host's devices can hold comes from one device, which it may
 * share. A larger amount takes whole idle devices. A disabled device plays no part.
 */
#ifndef SCHEDPG_DEVICES_H
#define SCHEDPG_DEVICES_H

#include "engine/decision.h"
#include "engine/fleet/pools.h"

#define DEVICES_MAX_COUNT 1024 /* of one host */

typedef struct Device
{
	const Key *key;
	const Key *resource;
	int64 capacity;
	bool enabled;
	Traits traits;
} Device;

/* A varlena, in byte order of name. */
typedef struct Devices
{
	int32 vl_len_;
	int32 count;
	Device items[FLEXIBLE_ARRAY_MEMBER];
} Devices;

/* What an instance has of one device. */
typedef struct DeviceShare
{
	const char *name;
	int64 amount;
} DeviceShare;

typedef struct DeviceRoom
{
	const Key *key;
	int64 capacity;
	int64 free;
} DeviceRoom;

/* The enabled devices that supply one resource on one host, in order of name. */
typedef struct DeviceSet
{
	int count;
	int64 largest; /* capacity */
	int64 free;
	DeviceRoom items[DEVICES_MAX_COUNT];
} DeviceSet;

#define DeviceIsIdle(device) ((device)->free == (device)->capacity)
#define DeviceSetShares(set, amount) ((amount) <= (set)->largest)

/* Gives the host its devices, and adds the enabled ones to its allocatable. Sorts the list of Device. */
extern void HostSetDevices(Fleet *fleet, Host *host, List *items);

extern const Device *DeviceFind(const Devices *devices, const char *name); /* NULL if there is none */

extern Amount DevicesDisabledCapacity(const Devices *devices, const char *resource);

/* How much of what a host's instances have of the resource comes from pools. */
extern int64 TallyDrawn(const Tally *tally, const Key *resource);

/* False if the host has no device for the resource, not even a disabled one. */
extern bool DeviceSetLoad(DeviceSet *set, const Fleet *fleet, int slot, const Key *resource);
extern bool DeviceSetLoadSome(DeviceSet *set, const Fleet *fleet, int slot, const Key *resource,
                              bool with_disabled);
extern bool DeviceSetIsEven(const DeviceSet *set);                /* its devices are of one size */
extern int64 DeviceSetReach(const DeviceSet *set);                /* no larger amount fits */
extern int64 DeviceSetFits(const DeviceSet *set, int64 amount);   /* how many times */
extern int64 DeviceSetUsable(const DeviceSet *set, int64 amount); /* what is free where the amount could go */

/* Marks the devices as taken, and appends a DeviceShare for each to *shares unless that is NULL. */
extern bool DeviceSetTakeWhole(DeviceSet *set, int64 amount, List **shares);

/* Appends the usual choice for the amount. Where the room is lacking, the emptiest devices are overbooked. */
extern List *DeviceSetTake(DeviceSet *set, int64 amount, List *shares);

/* Equal for two devices that requests with that much detail cannot tell apart, except by their room. */
extern uint64 DeviceLikeness(const Key *key, Traits traits, DeviceDetail detail);

extern void DeviceSharesSort(List *shares);

/* Replaces the shares of an instance whose amounts change in place. The host's tally must leave it out. */
extern bool DevicesResize(Fleet *fleet, int slot, const Resources *before, const Resources *after,
                          List **shares, Verdict *verdict);

/* Shortcuts for the predicate. The last is exact for a request without parts and pools, and only for that. */
extern void DevicesNarrowFleet(Decision *decision, void *state, uint64 *hosts);
extern uint64 DevicesNarrowBlock(Decision *decision, void *state, int block, uint64 hosts);
extern bool DevicesSuffice(Decision *decision, int slot, Verdict *verdict);

#endif
