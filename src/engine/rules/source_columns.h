/*
 * source_columns.h
 *	  Columns over the hosts that tell how much room their devices and pools have for a part.
 */
#ifndef SCHEDPG_ENGINE_RULES_SOURCE_COLUMNS_H
#define SCHEDPG_ENGINE_RULES_SOURCE_COLUMNS_H

#include "engine/rules/pieces.h"

/* Of each host's devices for one resource, those that a part's tags allow. */
typedef struct DeviceColumn
{
	Derived derived;
	const Key *resource;
	Part filter;
	uint64 *supplied; /* the hosts that have a device for the resource, allowed or not */
	double *reach;    /* no larger amount fits */
	double *on_one;   /* this much surely fits */
} DeviceColumn;

extern DeviceColumn *DeviceColumnGet(Fleet *fleet, const Key *resource, const Part *part);
extern Bitmap *PlainCapacityBitmap(Fleet *fleet, const Key *resource); /* of HostHasPlainCapacity */

/*
 * Both return a List of Bitmap, one for each kind of reach, and mean the hosts that are in any of them. The
 * first are those that have the amount free in a pool that the part's tags and names allow. The second are
 * those that any of the pools reaches.
 */
extern List *PoolRoomBitmaps(Fleet *fleet, const ResourcePools *pools, const Part *part, int64 amount);
extern List *PoolReachBitmaps(Fleet *fleet, const ResourcePools *pools);

/* The Topology of each of those that has one. */
extern List *PoolBitmapTopologies(const List *bitmaps);

#endif
