/*
 * outcomes.h
 *	  On which hosts a condition holds, found out no further than somebody asks.
 */
#ifndef SCHEDPG_OUTCOMES_H
#define SCHEDPG_OUTCOMES_H

#include "engine/fleet/documents.h"

typedef struct Outcomes
{
	Bitmap possible; /* the hosts on which it is not known to be false */
	uint64 *proven;  /* those on which it is known to be true */
	uint64 *sifted;  /* a bit for each block */
	const Rule *rule;
	Request request;     /* its attributes are the whole "server" of the request that came first */
	struct Sieve *sieve; /* or NULL */
	List *terms;         /* the columns that the sieve reads */
} Outcomes;

/* Of the request's own condition. This evaluates nothing. */
extern Outcomes *OutcomesGet(Fleet *fleet, const Request *request);

/* Those of a block's hosts that the sieve lets through, and those on which the condition is true. */
extern uint64 OutcomesSift(Outcomes *outcomes, Fleet *fleet, int block, uint64 hosts);
extern uint64 OutcomesSettle(Outcomes *outcomes, Fleet *fleet, int block, uint64 hosts);

/* All the hosts on which the rule is true. Only a brief column may keep what the second gives. */
extern Bitmap *RuleBitmap(Fleet *fleet, const Rule *rule, const Request *request);
extern Bitmap *RuleBitmapOfRequest(Fleet *fleet, const Rule *rule, const Request *request);

#endif
