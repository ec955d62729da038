/*
 * quota.h
 *	  The limits that a job is under, and whether more fits within one.
 */
#ifndef SCHEDPG_QUEUE_QUOTA_H
#define SCHEDPG_QUEUE_QUOTA_H

#include "base/resource_sum.h"
#include "engine/fleet/fleet.h"
#include "queue/tree.h"

/* One limit on what the jobs below a queue hold: all of them, one user's, or one group's. */
typedef struct Allowance
{
	const char *path;
	const char *holder;   /* "user NAME" or "group NAME"; NULL for all the jobs */
	const char *key;      /* the path and the holder, which identify it */
	const Resources *max; /* NULL for no limit */
	int max_jobs;         /* 0 for no limit */
} Allowance;

/* A job counts from its first placed instance. */
typedef struct QuotaUse
{
	const Resources *resources;
	int64 jobs;
} QuotaUse;

#define QuotaUseNone() ((QuotaUse){ResourcesEmpty(), 0})

/*
 * The part of a map that counts against a max, which may be NULL. An account keeps only that, so it stays
 * small however many other resources its jobs use.
 */
extern const Resources *ResourcesLimitedBy(const Resources *map, const Resources *max);

/* All the amounts together. It is larger wherever each of them is, which is enough to break a tie. */
extern Amount ResourcesTotal(const Resources *map);

/* Adds to a sum that has an allocation of its own, and keeps it in the memory context that it is in. */
extern void ResourcesAccumulate(const Resources **sum, const Resources *more);

extern bool QueueHasLimit(const Queue *queue); /* on all its jobs together */

/* From the root downwards, which is the order in which to lock them. They outlast the tree. */
extern List *QueueAllowances(const Queue *queue, const Identity *who);
extern Allowance *AllowanceCopy(const Allowance *allowance);

extern char *AllowanceName(const Allowance *allowance);

/* The fraction that an amount is of the queue's guarantee, or else of its nearest max or of the fleet. */
extern double QueueShareOf(const Queue *queue, const char *resource, Amount used, Fleet *fleet);

/* The largest of those fractions. */
extern double QueueShare(const Queue *queue, const ResourceSum *used, Fleet *fleet);

#endif
