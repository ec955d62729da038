/*
 * events.h
 *	  The record of cycles and of what they did.
 */
#ifndef SCHEDPG_EVENTS_H
#define SCHEDPG_EVENTS_H

#include "datatype/timestamp.h"
#include "engine/placement.h"
#include "store/access/tables.h"

typedef enum Action
{
	ACTION_PLACED,
	ACTION_EXPIRED,
	ACTION_RESERVED,
	ACTION_UNRESERVED,
	ACTION_TIMED_OUT,
	ACTION_LOST,
	ACTION_PREEMPTED
} Action;

typedef struct Event
{
	Action action;
	int32 instance; /* 0 for none */
	const char *job;
	const char *host;
	const Placement *placement; /* if it is new, and so gets its number only when it is stored */
} Event;

#define EventInstance(event) ((event)->placement ? (event)->placement->instance : (event)->instance)

typedef struct CycleRecord
{
	TimestampTz started_at;
	TimestampTz ended_at;
	const char *policy;
	double distribution; /* 0 for none */
	int64 placed;
	int64 pending;
} CycleRecord;

extern int event_history;

/*
 * Cycles take turns until their transactions end, which is what puts ids in commit order. Raises 40001 if one
 * has committed that the transaction's snapshot cannot see.
 */
extern void CycleLock(void);

extern List *EventAppend(List *events, Event event);

/* Sets four columns from "first" on: action, job, instance and host. */
extern void EventToRow(const Event *event, Row *row, int first);

extern int64 EventsStore(const List *events); /* returns the last id, or 0 for none */
extern void CyclesStore(const List *records);

#endif
