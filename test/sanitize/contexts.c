/*
 * contexts.c
 *	  Lets AddressSanitizer see inside the memory contexts that schedpg creates.
 *
 * A context carves small chunks out of large blocks, and an overrun from one chunk into the next goes
 * unnoticed. A chunk that is large for the context's blocks gets a malloc() of its own instead. With blocks
 * this small, nearly every chunk is large. The linker's --wrap sends our calls here.
 */
#include "postgres.h"

#include "utils/memutils.h"

#define FIRST_BLOCK_BYTES 1024

/* Any less, and version 15 would mistake its smallest chunks for large ones. */
#define BLOCK_BYTES 144

extern __typeof__(AllocSetContextCreateInternal) __real_AllocSetContextCreateInternal;
extern __typeof__(AllocSetContextCreateInternal) __wrap_AllocSetContextCreateInternal;

MemoryContext
__wrap_AllocSetContextCreateInternal(MemoryContext parent, const char *name, Size minimum, Size initial,
                                     Size maximum)
{
	return __real_AllocSetContextCreateInternal(parent, name, FIRST_BLOCK_BYTES, BLOCK_BYTES, BLOCK_BYTES);
}
