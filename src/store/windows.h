/*
 * windows.h
 *	  The table sched_windows.
 */
#ifndef SCHEDPG_STORE_WINDOWS_H
#define SCHEDPG_STORE_WINDOWS_H

#include "store/access/tables.h"

/* Each Window, in order of their beginnings. */
extern List *WindowsRead(Snapshot snapshot);

/* When a window next gives notice, begins or ends; or NEVER. */
extern TimestampTz NextWindowChange(TimestampTz now, Snapshot snapshot);

/* Raises unless a new row can be loaded, and warns of a host that does not exist. */
extern void WindowCheckRow(Relation relation, HeapTuple tuple);

#endif
