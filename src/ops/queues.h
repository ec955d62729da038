/*
 * queues.h
 *	  Giving a job its queue, and holding it to the quotas there.
 */
#ifndef SCHEDPG_OPS_QUEUES_H
#define SCHEDPG_OPS_QUEUES_H

#include "verbs/audit.h"
#include "ops/claim.h"
#include "store/queues_accounts.h"

/*
 * routing.c. JobRoute sets the new job's queue, or raises SP004. It returns the queues to create, which
 * are given to QueuesStoreDynamic if the job is stored.
 */
extern List *JobRoute(Job *job);

/* The limits that a job is under, in lock order. Unless they are known, the fleet must not be in use. */
extern List *JobAllowances(Job *job);
extern void JobFindAllowances(Job *job, QueueTree *overlay); /* under QueuesLockToUse */

/* quota.c. What ClaimRun keeps between its attempts. */
typedef struct ClaimQuota
{
	MemoryContext context;
	List *accounts;
	List *costs; /* of each instance, in a plan that turned out to need too much */
} ClaimQuota;

/* What an instance costs at least, on any host. */
extern const Resources *QuotaLeastCost(const Request *request);

/*
 * Locks the accounts, and lowers claim->most to what they allow. False, with the refusal, if that is too
 * few.
 */
extern bool QuotaAdmits(Claim *claim, ClaimQuota *quota);

/* Whether the accounts have room for the claim's fewest instances, at that cost each. */
extern bool QuotaAffords(const Claim *claim, const List *accounts, const Resources *cost);

/* A plan that is not covered must be given up; the next QuotaAdmits goes by what it would have cost. */
extern bool QuotaCovers(const Claim *claim, ClaimQuota *quota, const List *plan);
extern void QuotaCharge(const Claim *claim, const ClaimQuota *quota, const List *plan);

/* Call it before the hosts are locked. "ends" says that the job is left without placed instances. */
extern void QuotaRefund(Job *job, const List *before, const List *after, bool ends);

extern void QuotasAudit(Audit *audit);

#endif
