/*
 * pieces.h
 *	  The amounts that an instance needs of devices and pools, and what one host has for each.
 */
#ifndef SCHEDPG_ENGINE_RULES_PIECES_H
#define SCHEDPG_ENGINE_RULES_PIECES_H

#include "base/names.h"
#include "engine/parts.h"
#include "engine/shares.h"

/* The amount of one resource that each copy of a part needs. */
typedef struct Piece
{
	const Part *part; /* with its tags resolved. That of the request's own resources has the number 0 */
	const Rule *rule; /* the part's condition, or NULL */
	const Need *need;
	int64 amount;
	int cluster; /* the same for pieces that share a resource, or whose resources an "align" links */
} Piece;

/* A device or a pool. */
typedef struct Source
{
	const Key *key;
	const Pool *pool; /* NULL for a device */
	Traits traits;
	int64 capacity;
	int64 free;
	uint64 kind; /* equal for two that no piece tells apart, except by their room */
} Source;

/* The enabled sources of one resource for one host: its devices and then its pools, each in order of name. */
typedef struct Stock
{
	Source *sources;
	int count;
	int device_count;
	bool has_devices; /* disabled ones count, for both */
	bool has_pools;
	int64 spare;  /* the most that the devices can give in all */
	int *by_size; /* the devices, largest first; made on demand */
} Stock;

/* One preferred tag outweighs any number of pieces that go to a pool in place of a device. */
#define MERIT_SHIFT 11
#define MeritToPreference(merit) ((int32) (((merit) + (1 << MERIT_SHIFT) - 1) >> MERIT_SHIFT))

/* What a source is to one piece. */
typedef struct SourceOption
{
	bool is_allowed;
	int32 merit;
	uint64 alignment; /* a hash of its value of the attribute "align", or 0 if it is not bound */
	int closed_by;    /* for the search: one more than the step that keeps later copies off it, or 0 */
} SourceOption;

/* A piece on one host. */
typedef struct Lot
{
	const Decision *decision;
	int slot;
	const Piece *piece;
	Stock *stock;
	SourceOption *options; /* by source */
	bool takes_whole;      /* no allowed device can hold the amount, so it takes idle ones or a pool */
	int32 best_merit;      /* of the sources with room */
	Bitmapset **pins;      /* by copy, the sources that it has already; or NULL. See pins.h */
	const Share *lost_pin; /* one whose source is not in the stock */
} Lot;

#define SourceIsIdle(source) ((source)->free == (source)->capacity)
#define SourceServes(source, share)                                                                          \
	NameEquals((source)->pool ? (share)->pool : (share)->device, (source)->key->name)
#define PieceResource(piece) ((piece)->need->column->key->name)

/* Whether each copy takes just its amount from one source, and is not pinned or aligned. */
static inline bool
LotIsLoose(const Lot *lot)
{
	return (!lot->takes_whole || lot->stock->device_count == 0) && !lot->piece->part->align && !lot->pins &&
	       !lot->lost_pin;
}

/* Gives each demand its pieces, cluster by cluster, and the decision what follows from them. */
extern void PiecesPrepare(Decision *decision);

/* For each piece whose condition errs on one of the host's sources, the first such error. */
extern List *PiecesWarnings(Decision *decision, int slot);

/* Whether only a device or a pool will do, and not the host's plain capacity. */
extern bool PartNeedsSource(const Part *part);

/* By its names and tags alone. */
extern bool PartAllowsSource(const Part *part, const Source *source, Verdict *verdict);

/* Why the part's filters rule out the device or pool of a share on that host, or NULL if they do not. */
extern const char *PartObjection(Decision *decision, int slot, const Part *part, const Share *share);

/* The one place that lists a host's devices and pools for a resource, with their room. */
extern Stock *StockLoad(Decision *decision, int slot, const Need *need, bool with_disabled, bool at_peak);

/* The one place that holds them against a part. */
extern void LotInit(Lot *lot, Decision *decision, int slot, const Piece *piece, Stock *stock);

/* No more than this many copies can be served, if each source may serve "most_each" of them. */
extern int64 LotRoom(const Lot *lot, int64 most_each);

/* Why the lot's copies cannot be served, even with no other piece beside them. */
extern char *LotDescribeShortage(const Lot *lot);

#endif
