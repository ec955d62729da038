/*
 * sieve.h
 *	  Settling a condition for a block of hosts at once, as far as comparing digests can.
 *
 * Most conditions join a few comparisons, each of a "term" that reads only the host with a value that does
 * not read it. A term's digests can be kept, and then serve whatever value it is compared with.
 */
#ifndef SCHEDPG_CONDITION_SIEVE_H
#define SCHEDPG_CONDITION_SIEVE_H

#include "base/vector.h"
#include "condition/condition.h"
#include "lib/stringinfo.h"

/* Where a subexpression lies in its condition. It lies there in every compilation of the same source. */
typedef struct Term
{
	int first;
	int length;
} Term;

/*
 * A term's values on one block. Values of one type with different digests differ, and numbers are in the
 * order of their digests. A host in none of the four bitmaps has a value that no comparison accepts.
 */
typedef struct DigestBlock
{
	uint64 numbers;
	uint64 strings;
	uint64 booleans;
	uint64 undigested; /* such as arrays */
	uint64 exact;      /* two exact digests are equal only if their values are */
	int32 digests[BLOCK_HOSTS];
} DigestBlock;

/* The term as a condition of its own, which shares memory with the whole. */
extern Condition *TermOf(const Condition *condition, Term term);

/* Adds bytes that are equal only for equal terms. */
extern void TermAddToKey(StringInfo key, const Condition *term);

/* Evaluates the term on one host of the block. It may leave garbage in the current memory context. */
extern void TermDigest(const Condition *term, const ConditionInput *input, DigestBlock *block, int bit);

typedef struct Sieve Sieve;

/* Gives the term's digests by block, or NULL to do without. They must be current when a block is sifted. */
typedef const DigestBlock *(*DigestFinder)(void *arg, Term term);

/*
 * "input" has no host. Returns NULL if nothing could be settled. Only the sieve goes into "context", and
 * garbage into the current one.
 */
extern Sieve *SieveCreate(const Condition *condition, const ConditionInput *input, DigestFinder find,
                          void *arg, MemoryContext context);

/* The hosts on which the condition may be true. It surely is on those of them that are in *proven. */
extern uint64 SieveBlock(const Sieve *sieve, int block, uint64 *proven);

#endif
