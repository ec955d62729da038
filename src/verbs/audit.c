/*
 * audit.c
 *	  Checking that what is stored agrees with itself.
 */
#include "postgres.h"

#include "base/names.h"
#include "commands/dbcommands.h"
#include "utils/lsyscache.h"
#include "engine/breaches.h"
#include "engine/rules/registry.h"
#include "miscadmin.h"
#include "verbs/audit.h"
#include "verbs/verbs.h"
#include "store/access/additions.h"
#include "store/attachments.h"
#include "store/devices.h"
#include "store/groups.h"
#include "store/placements.h"
#include "store/pool_accounts.h"
#include "store/reach.h"
#include "store/totals.h"
#include "store/traits.h"
#include "store/access/triggers.h"
#include "store/jobs.h"
#include "store/worker.h"
#include "utils/memutils.h"

static char *
DescribeAmount(const Key *key, int64 amount)
{
	if (key->kind != KEY_RESOURCE && key->kind != KEY_DEVICE && key->kind != KEY_POOL)
		return psprintf("%lld", (long long) amount);
	return AmountToText(key->name, amount);
}

static void
CompareTotals(Audit *audit, const Totals *stored)
{
	Tally *actual = PlacementsTally(audit->fleet, PlacementsOnHost(stored->host, GetActiveSnapshot()));
	Tally *excess = TallyCombine(stored->tally, actual, -1);

	if (excess->instances != 0)
		AuditReport(audit, "total", stored->host, "counts %d instances, has %d", stored->tally->instances,
		            actual->instances);
	for (int i = 0; i < excess->count; i++)
	{
		const TallyEntry *entry = &excess->entries[i];

		AuditReport(audit, "total", stored->host, "total of %s is %s too %s", entry->key->name,
		            DescribeAmount(entry->key, entry->amount < 0 ? -entry->amount : entry->amount),
		            entry->amount < 0 ? "low" : "high");
	}
}

static void
CheckTotals(Audit *audit, const Row *row)
{
	Totals stored = TotalsFromRow(audit->fleet, row);

	CompareTotals(audit, &stored);
}

static void
CheckOverbooking(Audit *audit, int slot, KeyKind kind, const char *name)
{
	const char *detail = OverbookingDescribe(audit->fleet, slot, FleetKey(audit->fleet, kind, name));

	if (detail)
		audit->report("overbooked", audit->fleet->hosts[slot].name, detail, audit->arg);
}

static void
CheckHost(Audit *audit, int slot)
{
	const Host *host = &audit->fleet->hosts[slot];
	const Resources *used = TallyResources(audit->fleet->usage->tallies[slot]);

	if (!ItemPointerIsValid(&host->row))
		AuditReport(audit, "total", host->name, "has no totals; sched_rebuild makes them");
	for (int i = 0; i < used->count; i++)
		CheckOverbooking(audit, slot, KEY_RESOURCE, ResourceName(used, i));
	CheckOverbooking(audit, slot, KEY_STATE, STATE_EXCLUSIVE);
}

static void
CheckJob(Audit *audit, const Row *row)
{
	const Job *job = JobFromRow(row);
	List *placements = PlacementsOfJob(job->name, 0, GetActiveSnapshot());
	const char *provider = JobRequest(job)->provider;

	if (InstanceCount(placements) != job->placed)
		AuditReport(audit, "job", job->name, "counts %d placed instances, has %d", job->placed,
		            InstanceCount(placements));
	if (StoppingAmong(placements) != job->stopping)
		AuditReport(audit, "job", job->name, "counts %d stopping instances, has %d", job->stopping,
		            StoppingAmong(placements));
	if (provider && !BuiltinProviderFind(provider) && !NameMapGet(audit->fleet->config->providers, provider))
		AuditReport(audit, "job", job->name, "names the provider \"%s\", which does not exist", provider);

	const char *host = PlacementsHost(placements);
	const char *problem = job->attachment ? AttachedRowProblem(job, host, GetActiveSnapshot()) : NULL;

	if (problem)
		AuditReport(audit, "job", job->name, "%s", problem);
}

static void
CheckPlacement(Audit *audit, const Row *row)
{
	const Placement *placement = PlacementFromRow(row);

	if (FleetFind(audit->fleet, placement->host) == NO_SLOT)
		AuditReport(audit, "placement", placement->job, "instance %d is on host \"%s\", which does not exist",
		            placement->instance, placement->host);
	if (!JobRead(placement->job, GetActiveSnapshot()))
		AuditReport(audit, "placement", placement->job, "instance %d belongs to no job", placement->instance);
	ReachAudit(audit->fleet, placement, audit->report, audit->arg);
}

static void
CheckEachRow(Audit *audit, Table *table, void (*check)(Audit *audit, const Row *row), MemoryContext scratch)
{
	RowScan scan;

	for (ScanIndex(&scan, table, 0, GetActiveSnapshot(), 0, NULL); ScanNext(&scan);)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		check(audit, &scan.row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
}

static void
CheckPlugins(Audit *audit)
{
	const Config *config = audit->fleet->config;
	ListCell *cell;

	foreach (cell, config->user_plugins)
	{
		const UserPlugin *plugin = lfirst(cell);
		bool is_predicate = NameMapGet(config->plugins[PLUGIN_PREDICATE], plugin->name) == plugin;
		const char *names[] = {plugin->function, plugin->pre, plugin->reduce};
		const UserSignature *signatures[] = {is_predicate ? &fits_signature : &map_signature, &pre_signature,
		                                     &reduce_signature};

		for (int i = 0; i < (int) lengthof(names); i++)
			if (names[i] && !UserFunctionExists(names[i], signatures[i]))
				AuditReport(audit, "plugin", plugin->name, "calls %s, which does not exist", names[i]);
	}
}

void
AuditAll(Audit *audit)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg audit", ALLOCSET_DEFAULT_SIZES);

	CheckEachRow(audit, &totals_table, CheckTotals, scratch);
	for (int rank = 0; rank < audit->fleet->count; rank++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CheckHost(audit, audit->fleet->by_name[rank]);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	CheckEachRow(audit, &jobs_table, CheckJob, scratch);
	CheckEachRow(audit, &placements_table, CheckPlacement, scratch);
	CheckPlugins(audit);
	if (WorkerIsMissing())
		AuditReport(audit, "worker", get_database_name(MyDatabaseId),
		            "is wanted and not running; sched_start_worker starts it");
	QuotasAudit(audit);
	TriggersAudit(audit->report, audit->arg);
	AdditionsAudit(audit->report, audit->arg);
	DevicesAudit(audit->fleet, audit->report, audit->arg);
	TraitsAudit(audit->fleet, audit->report, audit->arg);
	PoolsAudit(audit->fleet, audit->report, audit->arg);
	PoolAccountsAudit(audit->fleet, GetActiveSnapshot(), audit->report, audit->arg);
	GroupsAudit(audit->fleet, audit->report, audit->arg);
}
