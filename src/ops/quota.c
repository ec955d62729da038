/*
 * quota.c
 *	  Holding claims to their queues' quotas, and auditing the accounts.
 */
#include "postgres.h"

#include "base/errors.h"
#include "base/names.h"
#include "miscadmin.h"
#include "ops/queues.h"
#include "verbs/verbs.h"
#include "store/placements.h"
#include "store/queues.h"
#include "store/queues_usage.h"
#include "utils/timestamp.h"

/* How far the tightest account lets a claim go. */
typedef struct Shortfall
{
	const Account *account; /* NULL if all of the claim fits */
	int allowed;
} Shortfall;

/* A resize or a move stands in for what has been charged already, and is all or nothing. */
static bool
AddsInstances(const Claim *claim)
{
	return claim->replaced == NIL && !claim->moving;
}

static const Resources *
ChargedBefore(const Claim *claim)
{
	return claim->moving ? claim->moving->resources : PlacementsCharge(claim->replaced);
}

/* Which overrides apply depends on the hosts, so until there is a plan an overridden resource counts as 0. */
const Resources *
QuotaLeastCost(const Request *request)
{
	const Resources *least = request->resources;
	ListCell *cell;

	foreach (cell, request->overrides)
		least = ResourcesOverride(least, ResourcesTimes(((Override *) lfirst(cell))->replacements, 0));
	return least;
}

/* What the first instances of the claim add. */
static QuotaUse
AddedUse(const Claim *claim, const List *costs, int count)
{
	const Resources *sum = ResourcesCopy(ResourcesEmpty());

	for (int i = 0; i < Min(count, list_length(costs)); i++)
		ResourcesAccumulate(&sum, list_nth(costs, i));
	if (costs == NIL)
		sum = ResourcesTimes(QuotaLeastCost(claim->request), count);
	return (QuotaUse){ResourcesSubtract(sum, ChargedBefore(claim)), claim->job->placed == 0};
}

static bool
Fits(const Account *account, QuotaUse more)
{
	return AllowanceRoom(account->allowance, account->used, more.resources, more.jobs > 0) > 0;
}

static int
Allowed(const Claim *claim, const List *costs, const Account *account)
{
	if (!AddsInstances(claim))
		return Fits(account, AddedUse(claim, costs, claim->most)) ? claim->most : 0;
	if (costs == NIL)
		return AllowanceRoom(account->allowance, account->used, QuotaLeastCost(claim->request),
		                     claim->job->placed == 0);

	QuotaUse more = {ResourcesCopy(ResourcesEmpty()), claim->job->placed == 0};
	ListCell *cell;

	foreach (cell, costs)
	{
		CHECK_FOR_INTERRUPTS();
		ResourcesAccumulate(&more.resources, lfirst(cell));
		if (!Fits(account, more))
			return foreach_current_index(cell);
	}
	return claim->most;
}

/* Of two accounts that are equally tight, the one nearer the job is named. */
static Shortfall
FindShortfall(const Claim *claim, const List *accounts, const List *costs)
{
	Shortfall shortfall = {NULL, claim->most - 1};
	ListCell *cell;

	foreach (cell, claim->forced ? NIL : accounts)
	{
		int allowed = Allowed(claim, costs, lfirst(cell));

		if (allowed <= shortfall.allowed)
			shortfall = (Shortfall){lfirst(cell), allowed};
	}
	return shortfall;
}

static bool
IsUnder(Job *job, const Allowance *allowance)
{
	ListCell *cell;

	foreach (cell, job ? JobAllowances(job) : NIL)
		if (strcmp(((const Allowance *) lfirst(cell))->key, allowance->key) == 0)
			return true;
	return false;
}

/* Returns whether it ended any. */
static bool
EndLapsedHoldsUnder(const Allowance *allowance, const Job *spared)
{
	Snapshot snapshot = SnapshotPushFresh();
	bool ended = false;
	ListCell *cell;

	foreach (cell, JobsWithLapsedHolds(GetCurrentTimestamp(), snapshot))
		if (strcmp(lfirst(cell), spared->name) != 0 && IsUnder(JobRead(lfirst(cell), snapshot), allowance))
			ended |= EndLapsedHolds(lfirst(cell), true) != NIL;
	PopActiveSnapshot();
	return ended;
}

static Refusal
RefusalOfQuota(const Claim *claim, const List *costs, Shortfall shortfall)
{
	const Account *account = shortfall.account;
	int wanted = shortfall.allowed < claim->least ? claim->least : claim->most;

	const char *figures = AllowanceRefusal(account->allowance, account->used, AddedUse(claim, costs, wanted));

	return (Refusal){ERRCODE_SCHED_OVER_QUOTA,
	                 psprintf("job \"%s\" is over quota: %s", claim->job->name, figures),
	                 psprintf("%c%s.", pg_ascii_toupper(*figures), figures + 1),
	                 "Release other work under that limit, or raise it."};
}

/*
 * A move that takes no more has nothing to ask of its queue, so a drain does not wait for one. But if it is
 * to be finished with a refund, the accounts must be locked before the hosts.
 */
static bool
IsFree(const Claim *claim)
{
	if (!claim->moving || claim->request->overrides != NIL)
		return false;
	return ResourcesFitIn(claim->request->resources, claim->moving->resources) &&
	       (!claim->changes_old_end || ResourcesFitIn(claim->moving->resources, claim->request->resources));
}

static bool
ReleasesCouldHelp(const Claim *claim, const List *costs, Shortfall shortfall)
{
	Account unused = {shortfall.account->allowance, QuotaUseNone()};

	return Allowed(claim, costs, &unused) >= Max(claim->least, shortfall.allowed + 1);
}

bool
QuotaAdmits(Claim *claim, ClaimQuota *quota)
{
	Shortfall shortfall;

	if (!claim->job->queue || IsFree(claim))
		return true;
	quota->context = CurrentMemoryContext;
	do
	{
		CHECK_FOR_INTERRUPTS();
		quota->accounts = AccountsLock(JobAllowances(claim->job));
		shortfall = FindShortfall(claim, quota->accounts, quota->costs);
	} while (shortfall.account && ReleasesCouldHelp(claim, quota->costs, shortfall) &&
	         EndLapsedHoldsUnder(shortfall.account->allowance, claim->job));

	if (shortfall.account)
	{
		claim->refusal = RefusalOfQuota(claim, quota->costs, shortfall);
		claim->most = shortfall.allowed;
	}
	quota->costs = NIL;
	return claim->most >= claim->least;
}

bool
QuotaAffords(const Claim *claim, const List *accounts, const Resources *cost)
{
	QuotaUse more = AddedUse(claim, list_make1(ResourcesTimes(cost, claim->least)), 1);
	ListCell *cell;

	foreach (cell, accounts)
		if (!Fits(lfirst(cell), more))
			return false;
	return true;
}

static List *
CostsOf(const List *plan)
{
	List *costs = NIL;
	ListCell *cell;

	foreach (cell, plan)
		costs = lappend(costs, ResourcesCopy(((const Placement *) lfirst(cell))->resources));
	return costs;
}

bool
QuotaCovers(const Claim *claim, ClaimQuota *quota, const List *plan)
{
	if (quota->accounts == NIL || !FindShortfall(claim, quota->accounts, CostsOf(plan)).account)
		return true;

	MemoryContext caller = MemoryContextSwitchTo(quota->context);

	quota->costs = CostsOf(plan);
	MemoryContextSwitchTo(caller);
	return false;
}

static void
Post(const List *accounts, const Resources *before, const Resources *after, int jobs)
{
	ListCell *cell;

	foreach (cell, accounts)
	{
		Account *account = lfirst(cell);
		const Resources *max = account->allowance->max;
		const Resources *sum =
		    ResourcesAdd(ResourcesLimitedBy(account->used.resources, max), ResourcesLimitedBy(after, max));

		account->used.resources = ResourcesLimitedBy(ResourcesSubtract(sum, before), max);
		account->used.jobs += jobs;
		AccountStore(account);
	}
}

void
QuotaCharge(const Claim *claim, const ClaimQuota *quota, const List *plan)
{
	if (quota->accounts == NIL)
		return;

	const Resources *before = ChargedBefore(claim);
	const Resources *after = PlacementsCharge(plan);

	Post(quota->accounts, before, claim->moving ? ResourcesMax(before, after) : after,
	     claim->job->placed == 0);
}

void
QuotaRefund(Job *job, const List *before, const List *after, bool ends)
{
	if (!job->queue || before == NIL)
		return;

	const Resources *charged = PlacementsCharge(before);
	const Resources *kept = PlacementsCharge(after);

	if (ends || ResourcesCompare(charged, kept) != 0)
		Post(AccountsLock(JobAllowances(job)), charged, kept, ends ? -1 : 0);
}

static void
AuditLimit(Audit *audit, const Account *account)
{
	const Allowance *allowance = account->allowance;
	const char *allowed;
	const char *excess = ResourcesExcess(account->used.resources, allowance->max, &allowed);

	if (excess)
		AuditReport(audit, "quota", allowance->path, "%s is limited to %s and uses %s",
		            AllowanceName(allowance), allowed, excess);
	if (allowance->max_jobs > 0 && account->used.jobs > allowance->max_jobs)
		AuditReport(audit, "quota", allowance->path, "%s has a job limit of %d and runs " INT64_FORMAT,
		            AllowanceName(allowance), allowance->max_jobs, account->used.jobs);
}

static void
AuditAccount(Audit *audit, const char *key, QuotaUse stored, QuotaUse actual)
{
	if (stored.jobs != actual.jobs || ResourcesCompare(stored.resources, actual.resources) != 0)
		AuditReport(audit, "total", key,
		            "is charged {%s} for " INT64_FORMAT " jobs, and holds {%s} for " INT64_FORMAT,
		            ResourcesToText(stored.resources), stored.jobs, ResourcesToText(actual.resources),
		            actual.jobs);
}

void
QuotasAudit(Audit *audit)
{
	QueueTree *tree = QueuesOf(audit->fleet);
	ByteMap *unmatched = ByteMapCreate(CurrentMemoryContext);
	List *stored;
	ListCell *cell;

	if (!tree)
		return;

	bool comparable = AccountsRead(GetActiveSnapshot(), &stored);

	foreach (cell, stored)
		NameMapEnter(unmatched, ((const Account *) lfirst(cell))->allowance->key)->value = lfirst(cell);
	foreach (cell, AccountsCompute(tree, GetActiveSnapshot()))
	{
		const Account *actual = lfirst(cell);
		ByteMapEntry *entry = NameMapEnter(unmatched, actual->allowance->key);
		QuotaUse charged = entry->value ? ((Account *) entry->value)->used : QuotaUseNone();

		/* An account that version 0.1.0 wrote also has the resources that are not limited. */
		charged.resources = ResourcesLimitedBy(charged.resources, actual->allowance->max);
		AuditLimit(audit, actual);
		if (comparable)
			AuditAccount(audit, actual->allowance->key, charged, actual->used);
		entry->value = NULL;
	}
	foreach (cell, stored)
	{
		const Account *account = lfirst(cell);

		if (NameMapGet(unmatched, account->allowance->key))
			AuditAccount(audit, account->allowance->key, account->used, QuotaUseNone());
	}
}
