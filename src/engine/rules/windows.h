/*
 * windows.h
 *	  The predicate that keeps work off hosts for a period of the calendar.
 */
#ifndef SCHEDPG_WINDOWS_H
#define SCHEDPG_WINDOWS_H

#include "engine/decision.h"

/* A row of sched_windows. */
typedef struct Window
{
	const char *name;
	TimestampTz notice_at; /* from then on it turns away work of unknown length */
	TimestampTz begins_at;
	TimestampTz ends_at; /* the first moment after it */
	List *hosts;         /* names; NIL for any */
	const Rule *rule;    /* NULL for any; it reads only what a host is */
	const char *queue;   /* whose work it lets in, or NULL */
} Window;

/*
 * Whether the window keeps work of that queue off its hosts at "now". The work is expected to end at
 * "ends_at", which may be NEVER.
 */
extern bool WindowTurnsAway(const Window *window, const char *queue, TimestampTz now, TimestampTz ends_at);

/* Whether its notice has begun, and it is not yet over. */
#define WindowHasGivenNotice(window, now) WindowTurnsAway(window, NULL, now, NEVER)

/* Adds the window's hosts to a bitmap. */
extern void WindowAddHosts(Fleet *fleet, const Window *window, uint64 *hosts);

/* The first end of a window after that time, or NEVER. Nothing else opens a host again. */
extern TimestampTz WindowsNextEnd(const Fleet *fleet, TimestampTz after);

/* When a window next begins or ceases to turn the request away, or NEVER. */
extern TimestampTz WindowsNextTurn(const Fleet *fleet, const Request *request);

/* Spells out which windows turn the request away. */
extern void WindowsAddToKey(StringInfo key, const Fleet *fleet, const Request *request);

extern void *WindowsPrepare(Decision *decision);
extern void WindowsNarrowFleet(Decision *decision, void *state, uint64 *hosts);
extern bool WindowsAdmit(Decision *decision, void *state, int slot, Verdict *verdict);

#endif
