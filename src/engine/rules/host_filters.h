/*
 * host_filters.h
 *	  The predicates that ask what a host is: enabled, named, tagged, or of the right kind.
 */
#ifndef SCHEDPG_HOST_FILTERS_H
#define SCHEDPG_HOST_FILTERS_H

#include "engine/decision.h"

extern void NarrowToWords(Decision *decision, void *state, uint64 *hosts);

extern void *EnabledPrepare(Decision *decision);
extern bool EnabledAdmits(Decision *decision, void *state, int slot, Verdict *verdict);

extern void *AlivePrepare(Decision *decision);
extern bool AliveAdmits(Decision *decision, void *state, int slot, Verdict *verdict);
extern void *NamedHostsPrepare(Decision *decision);
extern bool NamedHostsAdmit(Decision *decision, void *state, int slot, Verdict *verdict);

extern void *TagsPrepare(Decision *decision);
extern bool TagsReadUse(Decision *decision, void *state);
extern bool TagsAdmit(Decision *decision, void *state, int slot, Verdict *verdict);

extern void *ConditionPrepare(Decision *decision);
extern bool ConditionReadsUse(Decision *decision, void *state);
extern void ConditionNarrowFleet(Decision *decision, void *state, uint64 *hosts);
extern uint64 ConditionSiftBlock(Decision *decision, void *state, int block, uint64 hosts);
extern uint64 ConditionNarrowBlock(Decision *decision, void *state, int block, uint64 hosts);
extern bool ConditionAdmits(Decision *decision, void *state, int slot, Verdict *verdict);

extern void *HypervisorPrepare(Decision *decision);
extern void *ResourceTypePrepare(Decision *decision);
extern bool SameAttributeAdmits(Decision *decision, void *state, int slot, Verdict *verdict);

#endif
