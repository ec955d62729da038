/*
 * supposed.h
 *	  Changes to work that are only supposed, and that one snapshot sees as if they had been written.
 *
 * That lets a forecast play the cycle's own actions. The readers of jobs, placements, gangs and reservations
 * pass what is stored through here. Scans of whole tables do not.
 */
#ifndef SCHEDPG_STORE_SUPPOSED_H
#define SCHEDPG_STORE_SUPPOSED_H

#include "engine/placement.h"
#include "planner/job.h"
#include "store/reservations.h"

/* The snapshot that sees the changes, or NULL. */
extern Snapshot supposing_snapshot;

#define IsSupposing(snapshot) unlikely((snapshot) == supposing_snapshot)

/*
 * Calls "work" while changes are supposed under the fleet's snapshot, and then forgets them. The fleet must
 * be a private one that was acquired as of "stored".
 */
extern void Suppose(const Fleet *fleet, Snapshot stored, void (*work)(void *arg), void *arg);

/* These copy what they keep. A job must be a stored one, and a placement with an id of 0 is given one. */
extern void SupposeJob(const Job *job, bool is_done);
extern void SupposePlacement(Placement *placement);
extern void SupposeRemoved(const Placement *placement);
extern void SupposeReservation(const StoredReservation *stored, bool has_ended);

/* When a placement is next expected to end, or NEVER. The second returns all that are by that time. */
extern TimestampTz SupposedNextEnd(void);
extern List *SupposedDue(TimestampTz time);

/* How many rows have been read or changed so far: a measure of effort that repeats. */
extern int64 SupposedEffort(void);

/* For the readers. Each takes what is stored. */
extern Job *SupposedJob(Job *stored); /* NULL if it has ended */
extern List *SupposedOfJob(const List *stored, const char *job, int32 instance);
extern List *SupposedOnHost(const List *stored, const char *host);
extern Placement *SupposedPlacement(Placement *stored, int64 id);
extern List *SupposedEndingFirst(int count, TimestampTz *horizon);
extern int SupposedDoneCount(const char *gang);
extern List *SupposedReservations(void);

/* For whoever scans: the snapshot without the changes, and the names of the jobs that they touch. */
extern Snapshot SupposedBasis(void);
extern const List *SupposedJobNames(void);

#endif
