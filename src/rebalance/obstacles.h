/*
 * obstacles.h
 *	  The instances that keep a waiting one from a host.
 */
#ifndef SCHEDPG_REBALANCE_OBSTACLES_H
#define SCHEDPG_REBALANCE_OBSTACLES_H

#include "rebalance/draft.h"

typedef struct Obstacles
{
	List *movers; /* with all of them gone the host admits the request, and with any one back it does not */
	int least_moves; /* one that the draft has moved already goes elsewhere for nothing */
	int moves;       /* with those that will probably have to make way for them */
	double bulk;     /* their sizes, as shares of their hosts */
} Obstacles;

/*
 * Finds few and small ones, and returns false if no instances that may move would do. It passes over those
 * that have a note, which is how the caller marks the ones that have nowhere to go. *effort is lowered by the
 * instances that it has looked at.
 */
extern bool ObstaclesFind(Draft *draft, const Request *request, int host, uint32 variant, Obstacles *found,
                          int64 *effort);

/*
 * A factor from 1 to 2 by which a choice looks dearer, so that each variant of a search tries other hosts and
 * other obstacles. It is 1 in variant 0.
 */
extern double Handicap(uint32 variant, int choice);

/* Whether the instance is in one of the request's strict "balanced" groups. */
extern bool SharesBalance(const Request *request, const Mover *mover);

#endif
