/*
 * traits.h
 *	  The table sched_device_traits: reading it, and keeping it in agreement with the devices.
 */
#ifndef SCHEDPG_STORE_TRAITS_H
#define SCHEDPG_STORE_TRAITS_H

#include "engine/fleet/pools.h"
#include "store/access/tables.h"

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

#endif
