/*
 * quota.h
 *	  The limits that a job is under, and whether more fits within one.
 */
#ifndef SCHEDPG_QUEUE_QUOTA_H
#define SCHEDPG_QUEUE_QUOTA_H

#include "queue/tree.h"

/* One limit on what the jobs below a queue hold: all of them, one user's, or one group's. */
typedef struct Allowance
{
	const Queue *queue;
	const char *holder;   /* "", "user NAME" or "group NAME"; with the path, it identifies the allowance */
	const Resources *max; /* NULL for no limit */
	int max_jobs;         /* 0 for no limit */
} Allowance;

/* A job counts from its first placed instance. */
typedef struct QuotaUse
{
	const Resources *resources;
	int64 jobs;
} QuotaUse;

extern bool SettingsHaveQuota(const QueueSettings *settings);

/* From the root downwards, which is the order in which to lock them. */
extern List *QueueAllowances(const Queue *queue, const Identity *who);

/* How many more instances fit, at most PG_INT32_MAX. "starts" is for a job that has none yet. */
extern int AllowanceRoom(const Allowance *allowance, QuotaUse used, const Resources *each, bool starts);

/* Why "more" does not fit, with the queue and the figures, or NULL if it does. */
extern char *AllowanceRefusal(const Allowance *allowance, QuotaUse used, QuotaUse more);
extern char *AllowanceName(const Allowance *allowance);

/* The largest fraction that the queue uses of its guarantee, or else of its nearest max or of the fleet. */
extern double QueueShare(const Queue *queue, const Resources *used, const Resources *capacity);

#endif
