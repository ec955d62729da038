/*
 * reserved.h
 *	  The predicate that keeps other work off the hosts reserved for a waiting job.
 */
#ifndef SCHEDPG_RESERVED_H
#define SCHEDPG_RESERVED_H

#include "datatype/timestamp.h"
#include "engine/decision.h"

typedef struct Reservation
{
	const char *job;
	const char *gang; /* whose other jobs may use the hosts too */
	int64 arrival;    /* tells the job from a later one of the same name */
	TimestampTz since;
	TimestampTz starts_at; /* work that ends by then is let in */
	List *hosts;           /* names, oldest first */

	uint64 *words;    /* those hosts, in the reservation's own memory context */
	uint64 words_age; /* the length of the fleet's journal when they were looked up */
} Reservation;

/* Whether there is no reservation, or the request is its target's, or will end in time. */
extern bool ReservationLetsIn(const Fleet *fleet, const Request *request);

/* The hosts of the reservation, of which there must be one. */
extern const uint64 *ReservedHosts(const Fleet *fleet);

extern void *ReservedPrepare(Decision *decision);
extern void ReservedNarrowFleet(Decision *decision, void *state, uint64 *hosts);
extern bool ReservedAdmits(Decision *decision, void *state, int slot, Verdict *verdict);

#endif
