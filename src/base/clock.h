/*
 * clock.h
 *	  The one clock by which work is scheduled.
 */
#ifndef SCHEDPG_BASE_CLOCK_H
#define SCHEDPG_BASE_CLOCK_H

#include "datatype/timestamp.h"

#define NEVER DT_NOEND

extern TimestampTz ClockNow(void);

/* NEVER for an interval of NULL. */
extern TimestampTz TimeAfter(TimestampTz start, const Interval *interval);

#endif
