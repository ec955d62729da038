/*
 * clock.c
 *	  The one clock by which work is scheduled.
 *
 * Holds, durations and reservations all read it. Time-outs of locks and the worker's naps are about the
 * machine and not about the work, so they read the system's clock themselves.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/clock.h"
#include "base/compat.h"
#include "base/typed_text.h"
#include "utils/float.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#define LONGEST_WAIT (INT64CONST(1000) * 366 * USECS_PER_DAY)

TimestampTz supposed_time = NEVER;

static char *clock_setting;
static bool clock_is_parsed;
static TimestampTz clock_time; /* NEVER for real time */

static TimestampTz
ParseClock(const char *setting)
{
	if (!setting || *SkipBlanks(setting) == '\0')
		return NEVER;

	TimestampTz time = DatumGetTimestampTz(DirectFunctionCall3(
	    timestamptz_in, CStringGetDatum(setting), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));

	if (TIMESTAMP_NOT_FINITE(time))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("\"schedpg.clock\" must be a finite time, not \"%s\"", setting));
	return time;
}

/*
 * Keeps the time as it was understood, since a later time zone would read it otherwise. An error would end a
 * process that is only reading the configuration file, so that value is parsed at its first use.
 */
static bool
CheckClock(char **value, void **extra, GucSource source)
{
	if (source < PGC_S_INTERACTIVE || !IsTransactionState())
		return true;

	TimestampTz time = ParseClock(*value);

	*extra = guc_malloc(LOG, sizeof(time));
	if (*extra)
		*(TimestampTz *) *extra = time;
	return *extra != NULL;
}

static void
AssignClock(const char *value, void *extra)
{
	clock_is_parsed = extra != NULL;
	if (extra)
		clock_time = *(TimestampTz *) extra;
}

void
ClockInit(void)
{
	DefineCustomStringVariable("schedpg.clock", "Replaces the current time in all that schedpg does.",
	                           "Empty means real time.", &clock_setting, "", PGC_SUSET, 0, CheckClock,
	                           AssignClock, NULL);
}

TimestampTz
ClockNow(void)
{
	if (supposed_time != NEVER)
		return supposed_time;
	if (!clock_is_parsed)
		clock_time = ParseClock(clock_setting);
	clock_is_parsed = true;
	return clock_time == NEVER ? GetCurrentTimestamp() : clock_time;
}

TimestampTz
TimeAfter(TimestampTz start, const Interval *interval)
{
	if (!interval)
		return NEVER;
	return DatumGetTimestampTz(
	    DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(start), PointerGetDatum(interval)));
}

const Interval *
IntervalFromText(const char *text)
{
	MemoryContext context = CurrentMemoryContext;
	const Interval *volatile interval = NULL;

	/* Parsing holds nothing that an error would leave behind, so this needs no subtransaction. */
	PG_TRY();
	{
		interval = DatumGetIntervalP(DirectFunctionCall3(interval_in, CStringGetDatum(text),
		                                                 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
	}
	PG_END_TRY();
	return interval;
}

int
IntervalSign(const Interval *interval)
{
	return DatumGetInt32(
	    DirectFunctionCall2(interval_cmp, PointerGetDatum(interval), PointerGetDatum(&(Interval){0})));
}

double
IntervalSeconds(const Interval *interval)
{
	if (!interval)
		return get_float8_infinity();
	return (double) interval->time / USECS_PER_SEC +
	       ((double) interval->month * DAYS_PER_MONTH + interval->day) * SECS_PER_DAY;
}

void
IntervalCheck(const Interval *interval, const char *what)
{
	TimestampTz now = ClockNow();

	/* This refuses, now and not in some later cycle, an interval that could reach past the last timestamp. */
	TimeAfter(now + LONGEST_WAIT, interval);
	if (TimeAfter(now, interval) < now)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("\"%s\" cannot be negative", what));
}
