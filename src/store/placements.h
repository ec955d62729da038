/*
 * placements.h
 *	  The stored placements. Writing one here leaves its host's totals to the caller.
 */
#ifndef SCHEDPG_PLACEMENTS_H
#define SCHEDPG_PLACEMENTS_H

#include "engine/placement.h"
#include "planner/job.h"
#include "store/access/tables.h"

extern Table placements_table;

/* Whether the database has the tables and columns that came after 0.1.0. The second raises 55000 if not. */
extern bool DatabaseIsUpdated(void);
extern void RequireUpdatedDatabase(void);

/* Lists of Placement. Those of a job are in order of instance and then of id; 0 means every instance. */
extern List *PlacementsOfJob(const char *job, int32 instance, Snapshot snapshot);
extern List *PlacementsOnHost(const char *host, Snapshot snapshot);
extern List *JobPlacements(const Job *job, int32 instance); /* under a fresh snapshot */

/*
 * With all that has been committed, at any isolation level. SnapshotSelf will not do: a report replaces a
 * placement without its host's guard, and a scan could then see both versions or neither.
 */
extern List *LatestPlacementsOnHost(const char *host);

/* All of those in turn, in constant memory. What the visitor allocates is freed with its placement. */
extern void JobVisitPlacements(const Job *job, void (*visit)(const Placement *placement, void *arg),
                               void *arg);

extern List *PlacementsArriving(Snapshot snapshot); /* the new ends of all open moves */
extern List *PlacementsOfConvoy(int64 convoy, Snapshot snapshot);
extern List *PlacementsOfConvoys(Snapshot snapshot);
extern List *PlacementsLapsed(TimestampTz now, Snapshot snapshot);
extern List *JobsWithLapsedHolds(TimestampTz now, Snapshot snapshot); /* sorted names */
extern List *JobsPastDeadlines(TimestampTz now, Snapshot snapshot);   /* likewise */
extern List *PlacementsThatEnd(const char *host, Snapshot snapshot);  /* those with a duration */

/* All that end before *horizon, which is set so that there are "count" or more, or else to NEVER. */
extern List *PlacementsEndingFirst(int count, Snapshot snapshot, TimestampTz *horizon);
extern TimestampTz NextLapse(TimestampTz now, Snapshot snapshot);
extern TimestampTz NextDeadline(TimestampTz now, Snapshot snapshot);
extern Placement *PlacementRead(int64 id, Snapshot snapshot); /* NULL if it has gone */
extern Placement *PlacementFromRow(const Row *row);

/* What a pass over all placements needs of each. It points into the row, and is far cheaper to make. */
typedef struct PlacementGlance
{
	int64 id;
	const text *job;
	const text *host;
	const struct varlena *shares; /* as they are stored, or NULL */
} PlacementGlance;

extern PlacementGlance PlacementRowGlance(const Row *row);

/* Inserts the placement and gives it its id, or replaces it if it has one. */
extern void PlacementStore(Placement *placement);
extern void PlacementRemove(Placement *placement);

/* For placements and the arrival of jobs. */
extern int64 NextId(void);

#endif
