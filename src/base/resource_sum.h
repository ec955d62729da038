/*
 * resource_sum.h
 *	  Sums over many jobs or hosts, which may have more names and larger amounts than one value can.
 */
#ifndef SCHEDPG_RESOURCE_SUM_H
#define SCHEDPG_RESOURCE_SUM_H

#include "base/bytemap.h"
#include "base/resources.h"
#include "nodes/pg_list.h"

typedef struct ResourceSum
{
	MemoryContext context;
	List *items;      /* ResourceItem, in the order in which the names came */
	ByteMap *by_name; /* once there are many */
} ResourceSum;

/* It stays in the current memory context as it grows. */
extern ResourceSum *ResourceSumCreate(void);

extern Amount ResourceSumGet(const ResourceSum *sum, const char *name); /* 0 if it is not listed */

/* Returns the new total. The name is listed from then on, even with an amount of zero. */
extern Amount ResourceSumAddOne(ResourceSum *sum, const char *name, Amount amount);
extern void ResourceSumAdd(ResourceSum *sum, const Resources *more); /* leaves zeros out */
extern void ResourceSumMerge(ResourceSum *sum, const ResourceSum *more);

/*
 * As much as one value can show, with amounts cut to AMOUNT_MAX. Of too many names it keeps those of the two
 * maps, which may be NULL, and then the largest amounts.
 */
extern Resources *ResourceSumShow(const ResourceSum *sum, const Resources *first, const Resources *second);

#endif
