/*
 * kept.h
 *	  The shares that an instance keeps when it leaves its host, to move or to wait again.
 *
 * Those are its shares of sticky pools. They stay charged to the old end of the move, or to the job. So the
 * instance's next placement has them on credit, until a plan makes it their holder. That holds for quotas as
 * it does for the pools.
 */
#ifndef SCHEDPG_KEPT_H
#define SCHEDPG_KEPT_H

#include "engine/placement.h"

typedef struct Kept
{
	int32 instance;
	List *shares; /* Share; each has as credit what is charged for it already */
} Kept;

/* The placement's shares of sticky pools, or NULL if it has none. */
extern Kept *KeptOf(const Placement *placement, bool (*is_sticky)(const char *pool));

/* All its shares, for an instance that is taken off its host and put back. */
extern Kept *KeptInPlace(const Placement *placement);

/* The placement as far as it is freed when its instance goes on, which leaves its sticky pools charged. */
extern Placement *PlacementLessKept(const Fleet *fleet, Placement *placement);

/* The same when it is stopped or lost. All of it is freed if its instance then ends for good. */
extern Placement *PlacementOnceStopped(const Fleet *fleet, Placement *placement);

/* The same at its expected end, when only an instance that is stopping can wait again. */
static inline Placement *
PlacementAtItsEnd(const Fleet *fleet, Placement *placement)
{
	return placement->state == PLACEMENT_STOPPING ? PlacementOnceStopped(fleet, placement) : placement;
}

/* FleetEmptied, but with what waiting instances keep, since no end of running work frees that. */
extern Fleet *FleetEmptiedButKept(Fleet *fleet);

/* What the placement has on credit of each resource, or NULL if nothing. */
extern Resources *PlacementCredit(const Placement *placement);

/* The rest take lists of Kept, in order of instance. None changes the list that it is given. */
extern List *KeptCopy(const List *kept);
extern List *KeptAdd(const List *kept, const List *more);
extern List *KeptWithout(const List *kept, const List *placements);
extern List *KeptNumbers(const List *kept);
extern bool KeptEqual(const List *a, const List *b);

/* For another job, which has yet to be charged. */
extern List *KeptUncharged(const List *kept);

/* Gives up what is more than the request needs. */
extern List *KeptWithin(const List *kept, const Request *request);

/* All the shares in one list, each with its instance. */
extern List *KeptShares(const List *kept);

/* What they come to, which is what their job's quotas are charged. */
extern const Resources *KeptAmounts(const List *kept);

/* The most that so many of the instances can have on credit together, of the resources that "each" names. */
extern Resources *KeptCredit(const List *kept, const Resources *each, int32 instances);

/* As stored, which is NULL for none. */
extern Jsonb *KeptToJsonb(const List *kept);
extern List *KeptFromJsonb(const Jsonb *json);

/* The key under which a trial counts a placement, so that no other takes the same instance. */
extern const Key *KeptTakenKey(Fleet *fleet, const char *job, int32 instance);

/*
 * The instances that the request could place next, beside those on trial: one for each set of pools. The last
 * is NULL if it could place one that keeps nothing.
 */
extern List *KeptChoices(Fleet *fleet, const Request *request);

/* Has a new placement go on from the instance whose pools it has, if there is one. */
extern void KeptResume(Fleet *fleet, const Request *request, Placement *placement);

extern void KeptAddToKey(StringInfo key, const Request *request);

#endif
