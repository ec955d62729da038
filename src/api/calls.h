/*
 * calls.h
 *	  Arguments in and rows out, for the SQL-callable functions.
 */
#ifndef SCHEDPG_CALLS_H
#define SCHEDPG_CALLS_H

#include "commands/trigger.h"
#include "store/access/tables.h"

/* Every function that writes starts with this. "verb" names it in messages. */
extern void VerbBegin(const char *verb);

/* NULL, or the default, where the argument is not given. */
extern char *OptionalText(FunctionCallInfo fcinfo, int argument);
extern int32 OptionalInteger(FunctionCallInfo fcinfo, int argument, int32 otherwise);
extern bool OptionalFlag(FunctionCallInfo fcinfo, int argument);
extern const Interval *OptionalInterval(FunctionCallInfo fcinfo, int argument,
                                        const char *what); /* not negative */

/* "what" names the argument in the message. */
extern char *RequiredText(FunctionCallInfo fcinfo, int argument, const char *what);
extern void CheckAtLeast(int64 value, int least, const char *what);

/* For a function that returns a set: call ResultsBegin, add the rows, and return 0. */
extern void ResultsBegin(FunctionCallInfo fcinfo);
extern void ResultsAdd(FunctionCallInfo fcinfo, Row *row);

/* For one that returns a single row. */
extern Datum ResultRow(FunctionCallInfo fcinfo, Row *row);

extern TriggerData *TriggerCall(FunctionCallInfo fcinfo);

/* NULL where the event has no such row. */
extern HeapTuple TriggerOldRow(const TriggerData *trigger);
extern HeapTuple TriggerNewRow(const TriggerData *trigger);

/* Row triggers run when all rows have been written, so what holds for a host need be checked only once. */
extern bool IsFirstInStatement(FunctionCallInfo fcinfo, const char *host, const char *resource);

#endif
