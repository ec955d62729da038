/*
 * audit_quotas.c
 *	  Checking the accounts against the jobs, and the jobs against their limits.
 */
#include "postgres.h"

#include "store/copy/copy.h"
#include "store/queues.h"
#include "store/queues_accounts.h"
#include "verbs/audit.h"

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
