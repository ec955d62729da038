/*
 * layout.h
 *	  Putting loaded hosts in order.
 */
#ifndef SCHEDPG_LAYOUT_H
#define SCHEDPG_LAYOUT_H

#include "engine/fleet/fleet.h"

/* The hosts' indexes in byte order of name. */
extern int32 *LayoutByName(Host *hosts, int count);

/* A slot for each host, such that neighbours are alike, and among those that are the same in name order. */
extern int32 *LayoutSlots(const Host *hosts, const int32 *by_name, int count);

#endif
