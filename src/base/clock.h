/*
 * clock.h
 *	  The one clock by which work is scheduled.
 */
#ifndef SCHEDPG_BASE_CLOCK_H
#define SCHEDPG_BASE_CLOCK_H

#include "datatype/timestamp.h"

#define NEVER DT_NOEND

/* The time that a forecast has reached, which the clock then tells; or NEVER. */
extern TimestampTz supposed_time;

extern void ClockInit(void); /* defines schedpg.clock */
extern TimestampTz ClockNow(void);

/* NEVER for an interval of NULL. */
extern TimestampTz TimeAfter(TimestampTz start, const Interval *interval);

/* NULL for a text that is not an interval. */
extern const Interval *IntervalFromText(const char *text);
extern int IntervalSign(const Interval *interval);

/* With months of 30 days, and infinity for NULL. */
extern double IntervalSeconds(const Interval *interval);

/* Raises for an interval that is negative, or could reach past the last timestamp. "what" names it. */
extern void IntervalCheck(const Interval *interval, const char *what);

#endif
