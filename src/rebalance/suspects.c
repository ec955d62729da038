/*
 * suspects.c
 *	  Finding the hosts that have misfits, without judging every instance.
 *
 * What is disabled shows in the tallies. A job's rules do not, so the jobs are scanned and put into classes
 * by their stored bytes. A class is held against all hosts at once, and the placements are scanned only if
 * some class rules out many hosts that have work.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/fleet/documents.h"
#include "engine/rules/pieces.h"
#include "engine/rules/windows.h"
#include "miscadmin.h"
#include "rebalance/misfits.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

/* Judging one instance costs about as much as holding its class against so many blocks of hosts. */
#define BLOCKS_PER_JUDGEMENT 32

/* And as much as scanning so many placements. */
#define PLACEMENTS_PER_JUDGEMENT 20

typedef struct Closing
{
	int host;
	int32 instances;
	TimestampTz at; /* when it closes; NEVER where only a device or a pool is disabled */
	bool is_suspect;
} Closing;

/* Jobs that the same hosts and devices suit. */
typedef struct JobClass
{
	bool is_known;
	List *rules; /* those that read "server", and so divide the class further */

	int64 instances; /* seen so far */
	bool is_judged_whole;
	uint64 *unsuitable; /* the hosts with work that it rules out, or NULL if they need no scan */
	bool has_parts;
	bool parts_read_host;
} JobClass;

typedef struct RuleScan
{
	Draft *draft;
	Fleet *fleet;
	MemoryContext context;
	MemoryContext scratch;
	StringInfoData key;
	uint64 *in_use;         /* the hosts with work that may be relieved */
	JobClass everyone;      /* for the rules of the configuration */
	ByteMap *classes;       /* JobClass */
	ByteMap *doubted;       /* the same by the name of a job, where the placements have to be seen; or NULL */
	ByteMap *suitable;      /* the shares of parts that have been found to suit */
	uint64 *judged_by_host; /* the hosts on which all instances are suspects */
	int64 judgements_left;  /* until scanning the placements is cheaper */
	ByteMap *ids;
	bool *has_suspects; /* by host */
} RuleScan;

static int
SlotOfGlance(const Fleet *fleet, const PlacementGlance *glance)
{
	char name[NAME_MAX_BYTES + 1];
	Size length = Min(VARSIZE_ANY_EXHDR(glance->host), NAME_MAX_BYTES);

	memcpy(name, VARDATA_ANY(glance->host), length);
	name[length] = '\0';
	return FleetFind(fleet, name);
}

static void
Suspect(Closing *closing, TimestampTz at)
{
	closing->is_suspect = true;
	closing->at = Min(closing->at, at);
}

static void
SuspectByWindows(Draft *draft, Closing *closings)
{
	Fleet *fleet = DraftFleet(draft);

	foreach_ptr (Window, window, fleet->config->windows)
	{
		if (!WindowHasGivenNotice(window, fleet->now))
			continue;

		uint64 *hosts = palloc0(sizeof(uint64) * FleetBlocks(fleet));

		CHECK_FOR_INTERRUPTS();
		WindowAddHosts(fleet, window, hosts);
		for (int block = 0; block < FleetBlocks(fleet); block++)
			foreach_bit (bit, hosts[block] & fleet->present[block])
				Suspect(&closings[draft->by_slot[block * BLOCK_HOSTS + bit]],
				        Max(window->begins_at, fleet->now));
		pfree(hosts);
	}
}

static bool
UsesDisabledSource(const Fleet *fleet, int slot)
{
	const Tally *tally = fleet->usage->tallies[slot];
	const Devices *devices = fleet->hosts[slot].devices;

	for (int i = 0; devices && i < devices->count; i++)
		if (!devices->items[i].enabled && HostUsed(fleet, slot, devices->items[i].key) > 0)
			return true;
	for (int i = 0; tally && fleet->config->pools && i < tally->count; i++)
	{
		const Key *key = tally->entries[i].key;
		const Pool *pool = key->kind == KEY_POOL ? PoolOfKey(fleet, key->id) : NULL;

		if (pool && !pool->enabled && !pool->sticky)
			return true;
	}
	return false;
}

/* The emptiest of equals comes first, so that the next plan goes on with the host that this one has begun. */
static int
CompareClosings(const ListCell *left, const ListCell *right)
{
	const Closing *a = lfirst(left);
	const Closing *b = lfirst(right);

	if (a->at != b->at)
		return a->at < b->at ? -1 : 1;
	return a->instances != b->instances ? a->instances - b->instances : a->host - b->host;
}

List *
HostsLeavingService(Draft *draft)
{
	const Fleet *fleet = DraftFleet(draft);
	Closing *closings = palloc(sizeof(Closing) * draft->host_count);
	List *suspects = NIL;
	List *hosts = NIL;

	for (int host = 0; host < draft->host_count; host++)
	{
		int slot = draft->hosts[host].slot;

		CHECK_FOR_INTERRUPTS();
		closings[host] = (Closing){host, draft->hosts[host].instances, NEVER};
		if (!BitIsSet(fleet->enabled, slot))
			Suspect(&closings[host], fleet->now);
		else if (UsesDisabledSource(fleet, slot))
			Suspect(&closings[host], NEVER);
	}
	SuspectByWindows(draft, closings);
	for (int host = 0; host < draft->host_count; host++)
		if (closings[host].is_suspect && closings[host].instances > 0 && MayRelieve(draft, host))
			suspects = lappend(suspects, &closings[host]);
	list_sort(suspects, CompareClosings);
	foreach_ptr (Closing, closing, suspects)
		hosts = lappend_int(hosts, closing->host);
	pfree(closings);
	return hosts;
}

static void
NoteSuspect(RuleScan *scan, int64 id, int slot)
{
	ByteMapEnter(scan->ids, &id, sizeof(id))->value = scan;
	scan->has_suspects[scan->draft->by_slot[slot]] = true;
}

/* The class under the key in hand. */
static JobClass *
ClassOfKey(RuleScan *scan)
{
	ByteMapEntry *entry = ByteMapEnter(scan->classes, scan->key.data, scan->key.len);

	if (!entry->value)
		entry->value = MemoryContextAllocZero(scan->context, sizeof(JobClass));
	return entry->value;
}

static void
NoteRule(RuleScan *scan, JobClass *class, const Rule *rule)
{
	const ConditionReads *reads = ConditionReadsOf(rule->compiled, CONDITION_SERVER);

	if (!reads->whole && !reads->keys)
		return;

	/* The fleet may drop its own copy of a request's rule. */
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	class->rules = lappend(class->rules, RuleCompile(rule->source));
	MemoryContextSwitchTo(caller);
}

static void
FindRules(RuleScan *scan, JobClass *class, const Request *request)
{
	if (request->condition)
		NoteRule(scan, class, RuleOfRequest(scan->fleet, request));
	foreach_ptr (Part, part, request->parts)
		if (part->condition)
			NoteRule(scan, class, RuleOfPart(scan->fleet, part->condition));
	class->is_known = true;
}

static JobClass *
ClassOfRow(RuleScan *scan, const Row *row)
{
	resetStringInfo(&scan->key);
	JobRowAddFilters(&scan->key, row);

	JobClass *class = ClassOfKey(scan);

	if (!class->is_known)
		FindRules(scan, class, &JobFromRow(row)->request);
	if (!class->rules && !scan->everyone.rules && !JobRowHasAttributes(row))
		return class;

	Request server = JobRowServer(row);

	/* No column has this number. */
	appendStringInfoCharMacro(&scan->key, '\0');
	KeyAddText(&scan->key, RequestAttribute(&server, "hypervisor"));
	KeyAddText(&scan->key, RequestAttribute(&server, "resource_type"));
	foreach_ptr (Rule, rule, class->rules)
		RuleKeyAddRequest(&scan->key, rule, &server);
	foreach_ptr (Rule, rule, scan->everyone.rules)
		RuleKeyAddRequest(&scan->key, rule, &server);
	return ClassOfKey(scan);
}

/* Mostly a few hosts have changed. Returns false if they have too much work to suspect all of it. */
static bool
SuspectWholeHosts(RuleScan *scan, const uint64 *hosts)
{
	int64 left = scan->judgements_left;

	for (int block = 0; block < FleetBlocks(scan->fleet) && left >= 0; block++)
		foreach_bit (bit, hosts[block] & ~scan->judged_by_host[block])
			left -= HostInstances(scan->fleet, block * BLOCK_HOSTS + bit);
	if (left < 0)
		return false;
	for (int block = 0; block < FleetBlocks(scan->fleet); block++)
		scan->judged_by_host[block] |= hosts[block];
	scan->judgements_left = left;
	return true;
}

static void
JudgeClass(RuleScan *scan, JobClass *class, const Job *job)
{
	int blocks = FleetBlocks(scan->fleet);
	Decision *decision = MisfitDecision(scan->fleet, job, NULL);
	Size size = sizeof(uint64) * blocks;
	uint64 *hosts = memcpy(palloc(size), scan->in_use, size);

	class->is_judged_whole = true;
	if (!decision)
		return;
	NarrowToSuitable(decision, hosts);
	for (int block = 0; block < blocks; block++)
		hosts[block] = scan->in_use[block] & ~hosts[block];
	if (!SuspectWholeHosts(scan, hosts))
		class->unsuitable = memcpy(MemoryContextAlloc(scan->context, size), hosts, size);
	foreach_ptr (Part, part, decision->request->parts)
	{
		class->has_parts |= PartNeedsSource(part) || part->tags[STRATEGY_EXCLUDE] || part->align;
		class->parts_read_host |= part->condition != NULL;
	}
}

static void
JudgeInstances(RuleScan *scan, const Job *job)
{
	foreach_ptr (Placement, placement, PlacementsOfJob(job->name, 0, FleetSnapshot(scan->fleet)))
	{
		int slot = FleetFind(scan->fleet, placement->host);

		if (slot != NO_SLOT && BitIsSet(scan->in_use, slot) && MisfitReason(scan->fleet, job, placement))
			NoteSuspect(scan, placement->id, slot);
	}
}

static void
VisitJob(RuleScan *scan, const Row *row)
{
	if (JobRowPlaced(row) == 0)
		return;

	JobClass *class = ClassOfRow(scan, row);

	class->instances += JobRowPlaced(row);
	if (!class->is_judged_whole)
	{
		if (class->instances * BLOCKS_PER_JUDGEMENT <= FleetBlocks(scan->fleet))
			JudgeInstances(scan, JobFromRow(row));
		else
			JudgeClass(scan, class, JobFromRow(row));
		DerivedTrimBetweenSteps(scan->fleet);
	}
	if (!class->unsuitable && !class->has_parts)
		return;

	const text *name = JobRowName(row);

	if (!scan->doubted)
		scan->doubted = ByteMapCreate(scan->context);
	ByteMapEnter(scan->doubted, VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name))->value = class;
}

/* Hosts that have equal devices share them, so most shares of a class have been seen before. */
static bool
PartsSuit(RuleScan *scan, const JobClass *class, const Row *row, const PlacementGlance *glance, int slot)
{
	const Host *host = &scan->fleet->hosts[slot];
	const void *setting[] = {class, class->parts_read_host ? (const void *) host : host->devices};

	resetStringInfo(&scan->key);
	KeyAddBytes(&scan->key, setting, sizeof(setting));
	KeyAddBytes(&scan->key, VARDATA_ANY(glance->shares), (int) VARSIZE_ANY_EXHDR(glance->shares));
	if (ByteMapGet(scan->suitable, scan->key.data, scan->key.len))
		return true;

	const Placement *placement = PlacementFromRow(row);
	const Job *job = JobRead(placement->job, FleetSnapshot(scan->fleet));
	bool suits = !MisfitReason(scan->fleet, job, placement);

	if (suits)
		ByteMapEnter(scan->suitable, scan->key.data, scan->key.len)->value = scan;
	DerivedTrimBetweenSteps(scan->fleet);
	return suits;
}

static void
VisitPlacement(RuleScan *scan, const Row *row)
{
	PlacementGlance glance = PlacementRowGlance(row);
	const JobClass *class = ByteMapGet(scan->doubted, VARDATA_ANY(glance.job), VARSIZE_ANY_EXHDR(glance.job));
	int slot = class ? SlotOfGlance(scan->fleet, &glance) : NO_SLOT;

	if (slot == NO_SLOT || !BitIsSet(scan->in_use, slot))
		return;
	if ((class->unsuitable && BitIsSet(class->unsuitable, slot)) ||
	    (class->has_parts && glance.shares && !PartsSuit(scan, class, row, &glance, slot)))
		NoteSuspect(scan, glance.id, slot);
}

static void
VisitRows(RuleScan *scan, Table *table, void (*visit)(RuleScan *scan, const Row *row))
{
	RowScan rows;

	for (ScanAll(&rows, table, FleetSnapshot(scan->fleet)); ScanNext(&rows);)
	{
		MemoryContextSwitchTo(scan->scratch);
		visit(scan, &rows.row);
		MemoryContextSwitchTo(scan->context);
		MemoryContextReset(scan->scratch);
	}
}

List *
HostsWithBrokenRules(Draft *draft, ByteMap **ids)
{
	Fleet *fleet = DraftFleet(draft);
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg rules", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	RuleScan scan = {.draft = draft,
	                 .fleet = fleet,
	                 .context = context,
	                 .in_use = palloc0(sizeof(uint64) * FleetBlocks(fleet)),
	                 .judged_by_host = palloc0(sizeof(uint64) * FleetBlocks(fleet)),
	                 .judgements_left = DraftInstances(draft) / PLACEMENTS_PER_JUDGEMENT,
	                 .classes = ByteMapCreate(context),
	                 .suitable = ByteMapCreate(context),
	                 .ids = *ids = ByteMapCreate(caller),
	                 .has_suspects = palloc0(sizeof(bool) * draft->host_count)};
	List *hosts = NIL;

	scan.scratch = AllocSetContextCreate(context, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&scan.key);
	for (int host = 0; host < draft->host_count; host++)
		BitAssign(scan.in_use, draft->hosts[host].slot,
		          MayRelieve(draft, host) &&
		              (draft->hosts[host].instances > 0 || draft->hosts[host].residents));
	foreach_ptr (DynamicTag, tag, fleet->config->dynamic_tags)
		NoteRule(&scan, &scan.everyone, tag->rule);
	foreach_ptr (TagPolicy, policy, fleet->config->policies)
		NoteRule(&scan, &scan.everyone, policy->rule);
	VisitRows(&scan, &jobs_table, VisitJob);
	if (scan.doubted)
		VisitRows(&scan, &placements_table, VisitPlacement);
	MemoryContextSwitchTo(caller);
	for (int host = 0; host < draft->host_count; host++)
	{
		int slot = draft->hosts[host].slot;

		foreach_ptr (Mover, mover, BitIsSet(scan.judged_by_host, slot) ? DraftResidents(draft, host) : NIL)
			NoteSuspect(&scan, mover->placement->id, slot);
		if (scan.has_suspects[host])
			hosts = lappend_int(hosts, host);
	}
	MemoryContextDelete(context);
	return hosts;
}
