/*
 * room.h
 *	  The predicates that ask whether a host has room: whole-host, exclusive and capacity.
 */
#ifndef SCHEDPG_ROOM_H
#define SCHEDPG_ROOM_H

#include "engine/rules/devices.h"

extern void *WholeHostPrepare(Decision *decision);
extern bool WholeHostAdmits(Decision *decision, void *state, int slot, Verdict *verdict);
extern uint64 WholeHostSiftBlock(Decision *decision, void *state, int block, uint64 hosts);

extern void *ExclusivePrepare(Decision *decision);
extern void ExclusiveNarrowFleet(Decision *decision, void *state, uint64 *hosts);
extern bool ExclusiveAdmits(Decision *decision, void *state, int slot, Verdict *verdict);

/* Whether the host lists the resource, and has no device for it. */
extern bool HostHasPlainCapacity(const Host *host, const Key *resource);

/*
 * Whether all that an instance takes of a resource that has pools must fit in what the host itself has free.
 * That is so if it has plain capacity of it, or if no pool reaches it.
 */
extern bool HostLimitsResource(const Fleet *fleet, int slot, const Need *need);

extern void *CapacityPrepare(Decision *decision);
extern bool CapacityReadsUse(Decision *decision, void *state);
extern void CapacityNarrowFleet(Decision *decision, void *state, uint64 *hosts);
extern bool CapacityAdmits(Decision *decision, void *state, int slot, Verdict *verdict);
extern uint64 CapacityNarrowBlock(Decision *decision, void *state, int block, uint64 hosts);
extern bool CapacityKeepAdmitted(Decision *decision, void *state, uint64 *hosts, const char **resource);
extern bool DevicesKeepAdmitted(Decision *decision, void *state, uint64 *hosts, const char **resource);

#endif
