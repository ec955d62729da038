/*
 * mend.h
 *	  Mending one breach at a time, by steps that each lower the damage.
 */
#ifndef SCHEDPG_REBALANCE_MEND_H
#define SCHEDPG_REBALANCE_MEND_H

#include "rebalance/damage.h"

typedef struct Mending
{
	Draft *draft;
	Survey *survey;
	List *marks;  /* of the draft, before each step that it has */
	int64 effort; /* hosts that may still be tested in vain */
	MemoryContext scratch;
} Mending;

/* mend.c */
extern Mending *MendingCreate(Draft *draft);

#define MayGoOn(mending) (DraftMovesLeft((mending)->draft) > 0 && (mending)->effort > 0)

/* Mends as much of it as can be. */
extern void Mend(Mending *mending, Breach *breach);

/* The same for the misfits among some Movers, largest first. */
extern void MendMisfits(Mending *mending, const List *movers);

/* Keeps the shifts since the mark as a step if they have lowered the damage, and otherwise undoes them. */
extern bool KeepIfBetter(Mending *mending, int mark, const Damage *before);
extern void MendingUndo(Mending *mending, int mark);

/* culprits.c. The hosts whose work could lessen an overbooking or a group's excess, likeliest first. */
extern List *HostsToRelieve(Survey *survey, const Breach *breach);

/* The Movers on those hosts that could, with the one first whose move would mend most. */
extern List *Culprits(Survey *survey, const Breach *breach, const List *hosts);
extern bool IsCulprit(Survey *survey, const Breach *breach,
                      const Mover *mover); /* of one of its BreachesOf */

/* Judges the Movers, and returns the misfits that are still to be moved, largest first. */
extern List *MisfitsByBulk(Survey *survey, const List *movers);

/* A host for each domain in which a "together" group could gather, fullest first. */
extern List *GatheringPlaces(Survey *survey, const Breach *breach, int *fullest_count);

/*
 * If the member is in a domain that should have fewer, this clears the hosts where it would be of no help and
 * returns true. With "only_best" it also clears those where it would help less than it could.
 */
extern bool NarrowToHelpful(Survey *survey, const Breach *breach, const Mover *mover, bool only_best,
                            uint64 *hosts);

#endif
