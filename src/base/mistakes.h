/*
 * mistakes.h
 *	  Warnings of input that is valid, and almost surely not what was meant.
 */
#ifndef SCHEDPG_MISTAKES_H
#define SCHEDPG_MISTAKES_H

#include "base/resources.h"
#include "nodes/pg_list.h"

typedef enum Mistake
{
	MISTAKE_FEW_BYTES,
	MISTAKE_PADDED_HOST,
	MISTAKE_PADDED_TAG,
	MISTAKE_UNUSED_RESERVE,
	MISTAKE_UNUSED_RATIO,
	MISTAKE_UNROUTED_ADOPTION,
	MISTAKE_HIDDEN_ATTRIBUTE,
	MISTAKE_MISSPELT_REACH,
	MISTAKE_FITS_NOWHERE,
	MISTAKE_KINDS
} Mistake;

/* Whose input it is: "what" completes a message, as in "capacity of host", and "name" may be NULL. */
typedef struct Subject
{
	const char *what;
	const char *name;
} Subject;

/* No instance needs less memory or disk than this, and no host has less than that. */
#define FEW_BYTES_FOR_INSTANCE (INT64CONST(1) << 20)
#define FEW_BYTES_FOR_HOST (INT64CONST(1) << 24)

/* Whether to warn. Each kind is reported once in a client's statement, however many rows repeat it. */
extern bool MistakeIsNew(Mistake kind);

extern void WarnOfFewBytes(const Resources *map, int64 least, Subject subject);
extern void WarnOfPaddedHost(const char *name);
extern void WarnOfPaddedTags(const List *tags, Subject subject);

#endif
