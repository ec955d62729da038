/*
 * asker.h
 *	  What the rules and shields say of one waiting job and one running instance.
 *
 * A rival is running work that has a lesser claim than the asker: a lower priority in its own queue, or no
 * cover where the asker has some. Prey is a rival that no rule of the queues keeps from it.
 */
#ifndef SCHEDPG_STRATEGY_ASKER_H
#define SCHEDPG_STRATEGY_ASKER_H

#include "strategy/units.h"

/* What keeps an instance from being evicted. */
typedef enum Bar
{
	BAR_NONE,
	BAR_CLAIM, /* it is no rival */
	BAR_DISABLED,
	BAR_FENCE,
	BAR_PRIORITY,
	BAR_RETURNING,
	BAR_GUARANTEE,
	BAR_OWN,
	BAR_OPTION,
	BAR_HOST_COLUMN,
	BAR_MOVING,
	BAR_MIN_RUNTIME
} Bar;

/* Claims fall along a pile, so its rivals and its prey are each all the pieces from some piece on. */
typedef struct Prospect
{
	const Piece *first_rival; /* NULL for none */
	const Piece *first_prey;
	const Piece *last_resort; /* becomes the first prey with AskerWiden */
	bool exceeds_guarantee;   /* to reclaim from it, the asker must also evict nearer work */
} Prospect;

struct Asker
{
	MemoryContext context;
	Fleet *fleet;
	Residents *residents;
	const List *wants;
	List *members; /* one for each queue that the wants are in */
	Rank rank;
	bool is_growing;     /* it wants more than its minimum, for which it may only reclaim */
	bool is_returning;   /* it has run before */
	Cover *cover;        /* without it */
	Cover *cover_after;  /* with it */
	Prospect *prospects; /* by pile */
	bool has_rivals;
	bool met_min_runtime;
	bool has_prey;
	ByteMap *units;
	ByteMap *placements;
	ByteMap *needs_host; /* by attachment */
};

static inline bool
LodgerIsPrey(const Asker *asker, const Lodger *lodger)
{
	const Piece *first = asker->prospects[lodger->pile->number].first_prey;

	return first && !PieceIsBefore(&lodger->piece, first);
}

static inline bool
LodgerIsRival(const Asker *asker, const Lodger *lodger)
{
	const Piece *first = asker->prospects[lodger->pile->number].first_rival;

	return first && !PieceIsBefore(&lodger->piece, first);
}

extern bool InstanceIsPrey(const Asker *asker, const Instance *instance);
extern Bar InstanceBar(Asker *asker, const Instance *instance);
extern const char *InstanceBarText(Asker *asker, const Instance *instance); /* NULL for none worth telling */

extern int AskerForkDepth(const Asker *asker, const Pile *pile); /* as UnitForkDepth */

/* Whether each reclaim among these evictions leaves a queue of the asker's within its guarantee. */
extern bool AskerEndsWithinGuarantee(Asker *asker, const List *instances);

#endif
