/*
 * equivalence.h
 *	  Equivalence classes: requests that every predicate treats alike.
 *
 * What is found out for one request of a class holds for the others, on the same fleet.
 */
#ifndef SCHEDPG_ENGINE_EQUIVALENCE_H
#define SCHEDPG_ENGINE_EQUIVALENCE_H

#include "engine/decision.h"

/*
 * Spells out all that a predicate can read of the request, so that equal keys mean the same class. Returns
 * what the verdicts may depend on (Dependence).
 */
extern int EquivalenceKey(StringInfo key, Fleet *fleet, const Request *request);

extern bool RequestRunsPlugins(const Fleet *fleet, const Request *request);

#endif
