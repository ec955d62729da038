/*
 * vector.h
 *	  What the loops over blocks of hosts have in common.
 */
#ifndef SCHEDPG_VECTOR_H
#define SCHEDPG_VECTOR_H

#include "port/pg_bitutils.h"

/* The hosts of a block share one word of every bitmap. */
#define BLOCK_HOSTS 64

/* What one prefetch brings. PG_CACHE_LINE_SIZE is for padding, and errs on the large side. */
#define LINE_BYTES 64

/* An array that starts on a cache line, so that no vector straddles two. It goes only with its context. */
#define PallocLines(size) ((void *) TYPEALIGN(LINE_BYTES, palloc((size) + LINE_BYTES)))
#define PallocLines0(size) ((void *) TYPEALIGN(LINE_BYTES, palloc0((size) + LINE_BYTES)))

#define BlockOf(slot) ((slot) / BLOCK_HOSTS)
#define BitOf(slot) (UINT64CONST(1) << ((slot) & (BLOCK_HOSTS - 1)))
#define BitIsSet(words, slot) (((words)[BlockOf(slot)] & BitOf(slot)) != 0)

static inline void
BitAssign(uint64 *words, int slot, bool value)
{
	words[BlockOf(slot)] = (words[BlockOf(slot)] & ~BitOf(slot)) | (value ? BitOf(slot) : 0);
}

/* Whether so few bits are set that going host by host beats a loop over the whole block. */
static inline bool
IsSparse(uint64 word)
{
	for (int i = 0; i < 3; i++)
		word &= word - 1;
	return word == 0;
}

/* Declares "bit", and runs the body for the position of each bit that is set in the word. */
#define foreach_bit(bit, word)                                                                               \
	for (uint64 bit##_rest = (word), bit##_once = 1; bit##_once; bit##_once = 0)                             \
		for (int(bit); bit##_rest && ((bit) = pg_rightmost_one_pos64(bit##_rest), true);                     \
		     bit##_rest &= bit##_rest - 1)

/* Compiles a static function once for each instruction set; the loader picks what the CPU has. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORIZED
#endif

/*
 * Doubles that are not negative sort as their bits do. Compilers vectorise a maximum of integers, but not one
 * of doubles.
 */
static inline int64
DoubleToBits(double value)
{
	int64 bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static inline double
BitsToDouble(int64 bits)
{
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

#endif
