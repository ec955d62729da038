/*
 * shares.h
 *	  What each part of an instance has, and where it has it from.
 */
#ifndef SCHEDPG_SHARES_H
#define SCHEDPG_SHARES_H

#include "engine/rules/devices.h"

/* An amount from one device, from one pool or, if it names neither, from the host's plain capacity alone. */
typedef struct Share
{
	int32 part; /* 0 for the request's own resources, which have shares only of devices and pools */
	const char *resource;
	int64 amount;
	const char *device;
	const char *pool;
	int64 credit;   /* how much of it the pool is charged for elsewhere; see kept.h */
	int32 instance; /* only where a job's row stores it */
} Share;

/* These take and give lists of Share. */
extern Share *ShareCreate(Share share);
extern List *SharesCopy(const List *shares); /* with their names */
extern void SharesSort(List *shares);        /* by part, resource and source */
extern bool SharesEqual(const List *a, const List *b);

/* What they have of each device in all: a sorted list of DeviceShare. */
extern List *SharesOfDevices(const List *shares);

/* The reverse, for an instance that has only part 0. "devices" are its host's. */
extern List *SharesFromDevices(const Devices *devices, const List *device_shares);

/*
 * An array of objects, with the columns of sched_parts as their keys. It is NULL for no shares. Only the
 * stored form has the credits.
 */
extern Jsonb *SharesToJsonb(const List *shares, bool is_stored);
extern List *SharesFromJsonb(const Jsonb *json);

#endif
