/*
 * totals.h
 *	  The row of totals that each host has. It is also the host's guard: every claim on the host, and every
 *	  change to more than its attributes, replaces that row.
 */
#ifndef SCHEDPG_TOTALS_H
#define SCHEDPG_TOTALS_H

#include "engine/fleet/fleet.h"
#include "store/access/locks.h"
#include "store/copy/changes.h"

extern Table totals_table;

typedef struct Totals
{
	const char *host;
	int64 version;
	ItemPointerData row;
	const Tally *tally;
} Totals;

/* For the copy. */
extern void TotalsLoadAll(Fleet *fleet, const int32 *slots, Snapshot snapshot); /* from FleetLayOut */
extern void TotalsLoad(Fleet *fleet, int slot, Snapshot snapshot);
extern void TotalsReplay(Fleet *fleet, Change *change);

/* Tallies take their keys from "keys": the fleet in use, or an empty one from FleetCreate. */
extern Totals TotalsFromRow(Fleet *keys, const Row *row);

/*
 * Waits for the host's latest totals and locks them, first making them from its placements if there are
 * none.
 */
extern Totals TotalsLock(Fleet *keys, const char *host);

/*
 * Locks that version, or for NULL the latest, without waiting. Where that fails, totals->row is the version
 * that was tried, which is invalid if the host has no totals.
 */
extern RowState TotalsTryLock(Fleet *keys, const char *host, const ItemPointerData *version, Totals *totals);

/* Only locks them, and makes none. */
extern void TotalsLockIfAny(const char *host);

/* Makes empty totals for a host that has none. */
extern void TotalsEnsure(const char *host);

/* The row must be locked. */
extern void TotalsReplace(Totals *totals, const Tally *tally);

/*
 * Makes claims that were planned before a change to the host plan again, and has copies read the host again.
 */
extern void TotalsTouch(const char *host);

#endif
