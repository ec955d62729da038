/*
 * copy.h
 *	  The backend's copy of the fleet, kept equal to the caller's snapshot.
 */
#ifndef SCHEDPG_COPY_H
#define SCHEDPG_COPY_H

#include "engine/fleet/fleet.h"
#include "store/access/tables.h"
#include "store/copy/changes.h"

/*
 * Something that is read whole from tables when first wanted, and kept until they change. Those tables are
 * given to sched_track(table, name); code that writes them directly calls SectionChanged.
 */
typedef struct Section
{
	const char *name;
	void *(*load)(Fleet *fleet, Snapshot snapshot); /* into the current memory context */

	/*
	 * A large section may follow single rows in place of being read again. "update" is called for each name
	 * that a change of the kind "follows" has noted, and returns false to have the section read again after
	 * all.
	 */
	ChangeKind follows;
	bool (*update)(void *value, const char *name, Snapshot snapshot);
} Section;

typedef struct CopyStatistics
{
	int64 reloads;
	int64 catch_ups;
	int64 bytes;
} CopyStatistics;

extern bool fleet_copy_enabled;

extern void CopyInit(void);

/*
 * The fleet as of the snapshot, which stays the active one until the fleet is released. Changes on trial are
 * undone at release. What points into the fleet lasts until the next is acquired or the caller's memory
 * context goes. An error needs no clean-up.
 */
extern Fleet *CopyAcquire(Snapshot snapshot);
extern Fleet *CopyAcquireFresh(void); /* see SnapshotPushFresh */
extern void CopyRelease(Fleet *fleet);
extern Snapshot FleetSnapshot(const Fleet *fleet);
extern bool CopyIsInUse(void);

/* For a forecast: a fleet that is read anew and may be changed for good, with a snapshot of its own. */
extern Fleet *CopyAcquirePrivate(Snapshot snapshot);
extern void CopyNoteSupposedJob(Fleet *fleet, const char *job);
extern void CopyRereadReservations(Fleet *fleet);

/* Raises if a fleet is in use: a claim whose plugin changed what it had planned on would never finish. */
extern void CopyCheckWrite(Relation relation);

/* Whether acquiring the fleet is likely to cost less than reading it whole. */
extern bool CopyIsAtHand(Snapshot snapshot);

extern void *SectionGet(Fleet *fleet, const Section *section);
extern void *SectionAtHand(const Fleet *fleet, const Section *section); /* NULL if that would read rows */
extern void SectionChanged(const Section *section);
extern uint64 SectionsLoaded(const Fleet *fleet); /* grows whenever one is read anew */

extern CopyStatistics CopyStatisticsGet(void);

#endif
