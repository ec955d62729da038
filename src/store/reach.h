/*
 * reach.h
 *	  Keeping the work on each host in agreement with the pools that reach it.
 */
#ifndef SCHEDPG_REACH_H
#define SCHEDPG_REACH_H

#include "engine/placement.h"
#include "store/findings.h"
#include "store/pools.h"

/* After a statement has replaced the first list of Pool by the second. Returns whether work already draws on
 * one that it has added, as when a lost pool is put back. */
extern bool ReachCheckPools(List *before, List *after);
extern void ReachCheckTruncate(void);

/* For an update of a host. Either of its attributes may be NULL. */
extern bool ReachDiffers(const Jsonb *before, const Jsonb *after);
extern void ReachCheckHost(const char *host, const Jsonb *before);

/* How much of the resource a list of placements has from pools. */
extern int64 DrawnFromPools(const List *placements, const char *resource);

extern void ReachAudit(const Fleet *fleet, const Placement *placement, FindingReporter report, void *arg);

#endif
