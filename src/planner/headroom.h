/*
 * headroom.h
 *	  How many instances of one request the hosts could hold, found without placing any.
 */
#ifndef SCHEDPG_PLANNER_HEADROOM_H
#define SCHEDPG_PLANNER_HEADROOM_H

#include "engine/decision.h"

/* No more instances than this can ever be on the host. It may be UNBOUNDED. */
extern int64 HeadroomOn(Decision *decision, int slot);

/* True only if the hosts cannot hold that many. "allowed" is a bitmap, or NULL for all. */
extern bool HeadroomFallsShort(Decision *decision, const uint64 *allowed, int32 instances);

/* True only if that many can be placed. */
extern bool HeadroomSuffices(Decision *decision, int32 instances);

/*
 * If fewer instances fit than that, puts all that do on trial, and returns how many. Returns -1, with nothing
 * done, if they may fit or only placing them one by one would tell.
 */
extern int32 HeadroomFill(Decision *decision, int32 instances);

#endif
