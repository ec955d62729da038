/*
 * clock.c
 *	  The one clock by which work is scheduled.
 *
 * Holds, durations and reservations all read it. Time-outs of locks and the worker's naps are about the
 * machine and not about the work, so they read the system's clock themselves.
 */
#include "postgres.h"

#include "base/clock.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

TimestampTz
ClockNow(void)
{
	return GetCurrentTimestamp();
}

TimestampTz
TimeAfter(TimestampTz start, const Interval *interval)
{
	if (!interval)
		return NEVER;
	return DatumGetTimestampTz(
	    DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(start), PointerGetDatum(interval)));
}
