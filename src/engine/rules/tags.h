/*
 * tags.h
 *	  Which hosts a request's tags let in, and how much it prefers each.
 */
#ifndef SCHEDPG_TAGS_H
#define SCHEDPG_TAGS_H

#include "engine/fleet/outcomes.h"

/* The hosts that have a tag, statically or by a rule. */
typedef struct TagHolders
{
	const char *tag;
	int strategies; /* a bit for each Strategy */
	List *bitmaps;
} TagHolders;

typedef struct Selection
{
	Bitmap admitted;
	List *tags;               /* TagHolders, in order of tag */
	int32 *preferences;       /* by slot; NULL where no tag is preferred or avoided */
	int32 *block_preferences; /* the highest among the admitted */
} Selection;

extern const char *TagResolve(const Config *config, const char *name_or_id);
extern TagHolders *TagHoldersGet(Fleet *fleet, const Request *request, const char *tag);
extern uint64 HoldersInBlock(const TagHolders *holders, int block);
extern bool TagIsHeld(const TagHolders *holders, int slot);

/* NULL where no tag has a strategy. */
extern Selection *SelectionGet(Fleet *fleet, const Request *request);

#endif
