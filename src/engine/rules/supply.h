/*
 * supply.h
 *	  The shortcuts over blocks of hosts for requests with parts or pools.
 */
#ifndef SCHEDPG_ENGINE_RULES_SUPPLY_H
#define SCHEDPG_ENGINE_RULES_SUPPLY_H

#include "engine/decision.h"

/* Gets the columns for the decision's needs and pieces. */
extern void SuppliesPrepare(Decision *decision);

/* Adds what the parts prefer to a block's preferences. Returns the hosts for which the columns cannot tell.
 */
extern uint64 PartsAddPreferences(const Decision *decision, int block, uint64 hosts, int32 *preferences);

/* Steps of the predicates "devices" and "pools". The first two are for a decision that is not simple. */
extern uint64 PartsNarrowBlock(Decision *decision, int block, uint64 hosts);
extern bool PartsKeepAdmitted(Decision *decision, uint64 *hosts, const char **resource);
extern uint64 PoolsNarrowBlock(Decision *decision, void *state, int block, uint64 hosts);
extern bool PoolsKeepAdmitted(Decision *decision, void *state, uint64 *hosts, const char **resource);

#endif
