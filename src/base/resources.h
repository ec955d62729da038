/*
 * resources.h
 *	  Exact amounts, and the map from resource name to amount behind the type sched_resources.
 */
#ifndef SCHEDPG_RESOURCES_H
#define SCHEDPG_RESOURCES_H

#include "base/compat.h"
#include "lib/stringinfo.h"
#include "utils/jsonb.h"
#include "utils/numeric.h"

/* Thousandths of a unit. */
typedef int128 Amount;

#define AMOUNT_UNIT 1000

/* 10^24 units. */
#define AMOUNT_MAX ((Amount) INT64CONST(1000000000000) * INT64CONST(1000000000000) * AMOUNT_UNIT)

/* The most that one host may offer and one instance may need: 8 Pi, whose thousandths fit an int64. */
#define AMOUNT_HOST_MAX ((INT64CONST(1) << 53) * AMOUNT_UNIT)

#define RESOURCES_MAX_COUNT 256
#define RESOURCE_NAME_MAX_BYTES 200
#define RESOURCES_TEXT_MAX_BYTES (1024 * 1024)

/* This layout is stored on disk. */
typedef struct ResourceEntry
{
	uint64 low; /* the amount, in 96 bits */
	uint32 high;
	uint16 name_offset; /* from the end of the entries */
	uint16 name_length;
} ResourceEntry;

/*
 * Entries are in byte order of name, and the names follow them, each with its terminator. An amount of zero
 * is kept, since a quota tells it from an absent one, but compares equal to an absent one.
 */
typedef struct Resources
{
	int32 vl_len_;
	int32 count;
	ResourceEntry entries[FLEXIBLE_ARRAY_MEMBER];
} Resources;

/* One entry of a map under construction. */
typedef struct ResourceItem
{
	const char *name;
	Amount amount;
} ResourceItem;

#define DatumGetResources(datum) ((Resources *) PG_DETOAST_DATUM(datum))
#define PG_GETARG_RESOURCES(n) DatumGetResources(PG_GETARG_DATUM(n))

static inline const char *
ResourceName(const Resources *map, int i)
{
	return (const char *) &map->entries[map->count] + map->entries[i].name_offset;
}

static inline Amount
ResourceAmount(const Resources *map, int i)
{
	return ((Amount) map->entries[i].high << 64) | map->entries[i].low;
}

/* amount.c. The resource's name decides whether the amount counts bytes, and appears in errors. */
extern bool ResourceCountsBytes(const char *resource);
extern Amount AmountParse(const char *resource, const char *text);
extern Amount AmountFromNumeric(const char *resource, Numeric value);
extern Numeric AmountToNumeric(Amount amount); /* with no trailing zeros */
extern char *AmountToText(const char *resource, Amount amount);
extern Amount AmountScale(const char *resource, Amount amount, Numeric factor); /* rounds down */
extern void AmountAppend(StringInfo out, const char *resource, Amount amount);
extern void AmountCheck(const char *resource, Amount amount); /* in range, and whole if bytes */
extern void AmountCheckFactor(Numeric factor);                /* finite and not negative */

/* resources.c. No function changes its arguments. */
extern const Resources *ResourcesEmpty(void);
extern char *ResourceNameNormalize(const char *name);             /* trims, folds case, or raises */
extern Resources *ResourcesBuild(ResourceItem *items, int count); /* sorts items; names must be normal */
extern Resources *ResourcesCopy(const Resources *map);
extern void ResourcesCheckCount(int count);
extern int ResourcesFind(const Resources *map, const char *name); /* -1 if absent */
extern Amount ResourcesGet(const Resources *map, const char *name);
extern Resources *ResourcesAdd(const Resources *a, const Resources *b);
extern Resources *ResourcesSubtract(const Resources *a, const Resources *b); /* a's names; stops at 0 */
extern Resources *ResourcesMax(const Resources *a, const Resources *b);
extern Resources *ResourcesOverride(const Resources *base, const Resources *replacements);
extern Resources *ResourcesTimes(const Resources *map, int64 factor);
extern int ResourcesCompare(const Resources *a, const Resources *b);
extern bool ResourcesFitIn(const Resources *need, const Resources *room);

/* Raises 22003 for an amount past AMOUNT_HOST_MAX. "what" completes the message, as in "a request". */
extern void ResourcesCheckHostRange(const Resources *map, const char *what);

/* resources_io.c */
extern Resources *ResourcesParse(const char *text);
extern char *ResourcesToText(const Resources *map);
extern Resources *ResourcesFromJson(const JsonbValue *value); /* an object, or a string in either form */
extern Jsonb *ResourcesToJsonb(const Resources *map);

#endif
