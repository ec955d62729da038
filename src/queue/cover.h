/*
 * cover.h
 *	  Which running work the guarantees cover, and what that lets one job take from another.
 *
 * From the leaves up, a queue with a guarantee first counts what its descendants cover. It then walks its
 * other work, by priority and then oldest first, and covers each piece that still fits.
 */
#ifndef SCHEDPG_QUEUE_COVER_H
#define SCHEDPG_QUEUE_COVER_H

#include "queue/tree.h"

typedef struct Rank
{
	int32 depth; /* of the covering queue below the root, or 0 */
	int32 priority;
} Rank;

static inline int
RankCompare(Rank a, Rank b)
{
	if (a.depth != b.depth)
		return a.depth < b.depth ? -1 : 1;
	return (a.priority > b.priority) - (a.priority < b.priority);
}

/* What is covered whole or not at all: a job's minimum, or one instance above that. */
typedef struct Piece
{
	int32 priority;
	TimestampTz since;
	int64 id;           /* orders those of one time, and is not used twice */
	const void *holder; /* for whoever made the piece */
} Piece;

/* In the order in which guarantees cover them. */
static inline bool
PieceIsBefore(const Piece *a, const Piece *b)
{
	if (a->priority != b->priority)
		return a->priority > b->priority;
	return a->since != b->since ? a->since < b->since : a->id < b->id;
}

/* The pieces of one size in one queue, in order. Once one does not fit, no later one does. */
typedef struct Pile
{
	int number;        /* the piles of one cover are numbered from 0 */
	const char *queue; /* NULL for none */
	const Resources *size;
	int count;
	int room;
	Piece *pieces;
} Pile;

/* The first index in that range whose piece is not before the given one, or "to". */
extern int PileCountBefore(const Pile *pile, int from, int to, const Piece *piece);

typedef struct Cover Cover;

/* The tree is an overlay, or NULL. The piles must not change while the cover is in use. */
extern Cover *CoverCreate(QueueTree *tree, const List *piles);
extern const Queue *CoverQueue(Cover *cover, const Pile *pile); /* NULL where there are no queues */
extern Rank CoverRank(Cover *cover, const Pile *pile, const Piece *piece);

/*
 * Whether the guarantee of the queue has room for all the work below it, less "freed", in each resource that
 * it has in common with "size". There must be one. Some piece below the queue must have been ranked.
 */
extern bool CoverHoldsAll(Cover *cover, const Queue *queue, const Resources *size, const Resources *freed);

/* Where the paths to two queues part. */
extern const Queue *QueueFork(const Queue *a, const Queue *b);

/* A job's priority as the fork sees it, through the offsets and priority fences on the way. */
extern int64 PriorityAtFork(const Queue *queue, const Queue *fork, int32 priority);

#endif
