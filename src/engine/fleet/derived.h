/*
 * derived.h
 *	  Columns that are computed from the fleet when a request first needs them, and then kept.
 *
 * A column is found by a key that spells out all that it depends on besides the hosts. It follows a journal,
 * so after a change only the changed hosts are computed again.
 */
#ifndef SCHEDPG_DERIVED_H
#define SCHEDPG_DERIVED_H

#include "engine/fleet/fleet.h"
#include "lib/stringinfo.h"

typedef struct Derived Derived;

/* Every step is optional, and may be repeated after an error. */
typedef struct DerivedKind
{
	void (*sync_inputs)(Derived *derived, Fleet *fleet);
	void (*build)(Derived *derived, Fleet *fleet); /* in place of updating every host and block */
	void (*prefetch_host)(Derived *derived, Fleet *fleet, int slot); /* what the next two will read */
	void (*update_host)(Derived *derived, Fleet *fleet, int slot);
	void (*update_block)(Derived *derived, Fleet *fleet, int block);
} DerivedKind;

/* The first member of every column. */
struct Derived
{
	const DerivedKind *kind;
	bool follows_usage;
	bool built;
	uint64 seen;
};

/* Makes a column in the current memory context. */
typedef Derived *(*DerivedConstructor)(Fleet *fleet, const void *arg);

/* Finds or makes the column, and brings it up to date. */
extern void *DerivedGet(Fleet *fleet, const StringInfoData *key, bool follows_usage,
                        DerivedConstructor construct, const void *arg);

/*
 * The same for a column of which each request may bring its own. These are dropped by themselves, so that a
 * stream of them does not cost the others. Only a brief column may point to a brief one.
 */
extern void *DerivedGetBrief(Fleet *fleet, const StringInfoData *key, bool follows_usage,
                             DerivedConstructor construct, const void *arg);

/* Whether the column exists, or this has been asked lately. */
extern bool DerivedIsWantedAgain(Fleet *fleet, const StringInfoData *key, bool follows_usage);

extern void DerivedCatchUp(Fleet *fleet, Derived *derived);

static inline void
DerivedSync(Fleet *fleet, Derived *derived)
{
	const Journal *journal = derived->follows_usage ? &fleet->usage->changes : fleet->changes;

	if (!derived->built || derived->seen != journal->length)
		DerivedCatchUp(fleet, derived);
}

/* Starts a key in a buffer that the next call reuses. */
extern StringInfo DerivedKeyStart(char kind);
extern void DerivedKeyAdd(StringInfo key, const char *name);

/*
 * Both forget columns that have outgrown their allowance, and with them every Decision. The second is for the
 * steps of a cycle, whose jobs take turns and so need more columns at once.
 */
extern void DerivedTrim(Fleet *fleet);
extern void DerivedTrimBetweenSteps(Fleet *fleet);
extern void DerivedForget(Fleet *fleet); /* all of them, whatever their size */

/* Makes room in that allowance for a large column, so that requests which do not use it keep it too. */
extern void DerivedAllow(Fleet *fleet, Size bytes_per_host);

/* Up to this amount, comparing doubles gives the same answer as comparing the integers. */
#define MOST_EXACT_AMOUNT (INT64CONST(1) << 53)

/* Each is the extreme of its block, over the hosts that have the resource. */
typedef struct ResourceColumn
{
	Derived derived;
	const Key *key;
	double *free;
	double *allocatable; /* 1 in place of 0, to divide by */
	double *most_free;
	double *least_free;
	double *most_allocatable;
	double *least_allocatable;
	double *per_most_allocatable; /* the reciprocals, since dividing takes far longer than multiplying */
	double *per_least_allocatable;
	double *reach; /* the most that one instance can get; both NULL until some host has devices for it */
	double *most_reach;
	uint8 *stale;              /* by block, while the column catches up */
	const Resources *last_map; /* neighbours are mostly alike */
	int64 last_amount;
} ResourceColumn;

typedef struct Bitmap
{
	Derived derived;
	uint64 *words;
} Bitmap;

/* The hosts of a block that are in some Bitmap of the list. */
static inline uint64
HostsInAny(const List *bitmaps, int block)
{
	uint64 hosts = 0;

	foreach_ptr (Bitmap, bitmap, bitmaps)
		hosts |= bitmap->words[block];
	return hosts;
}

/* columns.c */
extern void BitmapInit(Bitmap *bitmap, const DerivedKind *kind, const Fleet *fleet);
extern ResourceColumn *ResourceColumnGet(Fleet *fleet, const char *resource);
extern void KeepBlocksWithRoom(uint64 *hosts, const double *most_free, double need, int blocks);
extern uint64 HostsWithRoom(const double *free, double need); /* of one block */
extern Amount FleetCapacity(Fleet *fleet,
                            const char *resource); /* of the enabled hosts and pools; -1 if none lists it */
extern Bitmap *StaticTagBitmap(Fleet *fleet, const char *tag);
extern Bitmap *AttributeAgreesBitmap(Fleet *fleet, const char *attribute,
                                     const char *value); /* or is absent */

#endif
