/*
 * past_use.h
 *	  What a queue has used of a resource over time, with older use counting for less.
 */
#ifndef SCHEDPG_QUEUE_PAST_USE_H
#define SCHEDPG_QUEUE_PAST_USE_H

#include <math.h>

#include "base/clock.h"

/* Both amounts are in the unit of Amount. */
typedef struct PastUse
{
	const char *queue;
	const char *resource;
	TimestampTz sampled_at;
	double average; /* up to then */
	double held;    /* from then on */
} PastUse;

/* In each half-life the average goes half of the way to what is held. So steady use needs no new sample. */
static inline double
PastUseAt(const PastUse *use, const Interval *half_life, TimestampTz time)
{
	double seconds = Max((double) time - (double) use->sampled_at, 0) / USECS_PER_SEC;

	return use->held + (use->average - use->held) * exp2(-seconds / IntervalSeconds(half_life));
}

#endif
