/*
 * reach_lock.h
 *	  Making writes to pools and writes to hosts take turns, where together they decide what reaches a host.
 */
#ifndef SCHEDPG_REACH_LOCK_H
#define SCHEDPG_REACH_LOCK_H

#include "store/pools.h"

/* After a statement has added, removed or re-pointed those pools, and before it reads the hosts. */
extern void ReachLock(const Pools *changed);

/* Whether a write of a host's row must call ReachAwaitPools. "old" is NULL for an insert. */
extern bool ReachDependsOn(const Row *row, const Row *old);

/* After a statement has written its hosts, and before it reads the pools. */
extern void ReachAwaitPools(void);

#endif
