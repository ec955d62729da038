/*
 * copy.c
 *	  The backend's copy of the fleet, kept equal to the caller's snapshot.
 *
 * docs/internals.md has the argument that it is exact. Any doubt ends in reading everything again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "engine/fleet/derived.h"
#include "store/copy/changes.h"
#include "store/config.h"
#include "store/copy/copy.h"
#include "store/hosts.h"
#include "store/reservations.h"
#include "store/access/statements.h"
#include "store/totals.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/* Looking one host up costs about as much as reading so many in a scan. */
#define HOSTS_PER_LOOKUP 16
#define GARBAGE_ALLOWANCE ((Size) 1024 * 1024)

typedef struct LoadedSection
{
	const Section *section;
	MemoryContext context;
	void *value;
} LoadedSection;

typedef struct Copy
{
	MemoryContext context;
	Fleet *fleet;
	List *sections;
	Snapshot snapshot; /* while it is in use */
	Size loaded_bytes;
} Copy;

typedef struct CatchUp
{
	Copy *copy;
	ByteMap *listed;
	List *hosts; /* to read again */
	int changes;
	bool gave_up;
} CatchUp;

bool fleet_copy_enabled = true;

static Copy *kept;
static bool kept_is_exact;
static uint64 kept_epoch;
static Position positions[2]; /* the first is the copy's */

/* The first of the copies in use, kept or private, and who acquired it. */
static const Copy *outermost;
static SubTransactionId user;

static bool depends_on_log;
static CopyStatistics statistics;

static Copy *
Load(MemoryContext parent, Snapshot snapshot)
{
	/* A child of the caller's context until it is whole, so that an error leaves nothing. */
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg fleet", ALLOCSET_DEFAULT_MINSIZE,
	                          ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE / 8);
	Copy *copy = MemoryContextAllocZero(context, sizeof(Copy));

	copy->context = context;
	copy->fleet = HostsLoad(context, snapshot);
	copy->fleet->store = copy;
	copy->loaded_bytes = MemoryContextMemAllocated(context, false);
	MemoryContextSetParent(context, parent);
	return copy;
}

static void
ForgetSection(Copy *copy, const char *name)
{
	ListCell *cell;

	foreach (cell, copy->sections)
	{
		LoadedSection *loaded = lfirst(cell);

		if (strcmp(loaded->section->name, name) == 0)
		{
			copy->sections = foreach_delete_current(copy->sections, cell);
			MemoryContextDelete(loaded->context);
		}
	}
}

static void
ListHost(CatchUp *catch_up, const char *name)
{
	if (!catch_up->listed)
		catch_up->listed = ByteMapCreate(CurrentMemoryContext);

	ByteMapEntry *entry = NameMapEnter(catch_up->listed, name);

	if (!entry->value)
		catch_up->hosts = lappend(catch_up->hosts, entry->value = unconstify(char *, entry->key.data));
}

static void
TakeIn(Change *change, void *arg)
{
	CatchUp *catch_up = arg;

	if (catch_up->gave_up)
		return;

	Fleet *fleet = catch_up->copy->fleet;

	if (change->kind == CHANGE_TOTALS)
		TotalsReplay(fleet, change);
	else if (change->kind == CHANGE_HOST)
		ListHost(catch_up, change->name);
	else if (change->kind == CHANGE_SECTION)
		ForgetSection(catch_up->copy, change->name);
	else
		catch_up->gave_up = true;
	if (++catch_up->changes > 2 * fleet->capacity + 1000 ||
	    list_length(catch_up->hosts) > fleet->capacity / HOSTS_PER_LOOKUP + BLOCK_HOSTS)
		catch_up->gave_up = true;
}

static void
Refresh(Snapshot snapshot)
{
	uint64 epoch = TablesEpoch();
	CatchUp catch_up = {.copy = kept, .gave_up = !kept_is_exact || epoch != kept_epoch};
	Position swapped = positions[0];
	ListCell *cell;

	/* No decision is reading the copy, and an exact one has nothing on trial. */
	Assert(!outermost);
	Assert(!kept_is_exact || kept->fleet->usage->trials == NIL);

	kept_is_exact = false;
	positions[0] = positions[1];
	positions[1] = swapped;
	PositionSet(&positions[0], snapshot);
	ChangesReadOwn(snapshot, TakeIn, &catch_up);
	LogRead(&positions[1], &positions[0], snapshot, TakeIn, &catch_up, &catch_up.gave_up);

	/* Last, since what is read here is the truth whatever was replayed. */
	foreach (cell, catch_up.hosts)
		catch_up.gave_up = catch_up.gave_up || !HostReread(kept->fleet, lfirst(cell), snapshot);

	/* Values that no host has any more are shared all the same, and only a reload drops them. */
	if (catch_up.changes > 0 && !catch_up.gave_up)
		catch_up.gave_up =
		    MemoryContextMemAllocated(kept->context, false) > 3 * kept->loaded_bytes + GARBAGE_ALLOWANCE;

	if (catch_up.gave_up || TablesEpoch() != epoch)
	{
		if (kept)
			MemoryContextDelete(kept->context);
		kept = NULL;
		kept = Load(TopMemoryContext, snapshot);
		kept_epoch = epoch;
		statistics.reloads++;
		if (!TablesAreTracked(snapshot))
			return;
	}
	else
		statistics.catch_ups += catch_up.changes > 0;
	kept_is_exact = true;
}

/* The copy knows where each host's totals lie, which a rewrite must not change under a claim. */
static void
HoldTables(void)
{
	TableHold(&hosts_table);
	TableHold(&totals_table);

	/* Locks that are held already bring no news, and not every alteration waits for them. */
	AcceptInvalidationMessages();
}

/* A plugin that asks a question of its own finds the kept copy in use. */
static bool
KeptCanServe(Snapshot snapshot)
{
	return fleet_copy_enabled && !outermost && !StatementIsUnreported(snapshot);
}

bool
CopyIsAtHand(Snapshot snapshot)
{
	return kept_is_exact && KeptCanServe(snapshot);
}

static Fleet *
AcquireAtActiveSnapshot(void)
{
	Snapshot snapshot = GetActiveSnapshot();
	Copy *copy;

	/* A position describes only a snapshot of this kind. */
	Assert(IsMVCCSnapshot(snapshot));

	if (IsolationIsSerializable() && !depends_on_log)
	{
		LogDependOn(snapshot);
		depends_on_log = true;
	}

	if (KeptCanServe(snapshot))
	{
		Refresh(snapshot);
		copy = kept;
	}
	else
		copy = Load(CurrentMemoryContext, snapshot);
	if (!outermost)
	{
		outermost = copy;
		user = GetCurrentSubTransactionId();
	}
	copy->snapshot = snapshot;
	copy->fleet->plain = !fleet_copy_enabled;
	FleetRank(copy->fleet);
	DerivedTrim(copy->fleet);
	copy->fleet->config = SectionGet(copy->fleet, &config_section);
	copy->fleet->reservation = SectionGet(copy->fleet, &reservation_section);
	return copy->fleet;
}

Fleet *
CopyAcquire(Snapshot snapshot)
{
	PushActiveSnapshot(snapshot);
	HoldTables();
	return AcquireAtActiveSnapshot();
}

Fleet *
CopyAcquireFresh(void)
{
	/* First, so that the snapshot sees a rewrite that had to be waited for. */
	HoldTables();
	SnapshotPushFresh();
	return AcquireAtActiveSnapshot();
}

void
CopyRelease(Fleet *fleet)
{
	Copy *copy = fleet->store;

	Assert(CopyIsInUse());
	Assert(GetActiveSnapshot() == copy->snapshot);

	FleetUndo(fleet, 0);
	PopActiveSnapshot();
	if (copy == outermost)
		outermost = NULL;
}

bool
CopyIsInUse(void)
{
	return outermost != NULL;
}

void
CopyCheckWrite(Relation relation)
{
	PreventInsideRowWrite("change", RelationGetRelationName(relation));
	if (CopyIsInUse())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot change \"%s\" inside a plugin", RelationGetRelationName(relation)),
		        errdetail("The decision that called the plugin relies on that table."));
}

void *
SectionGet(Fleet *fleet, const Section *section)
{
	Copy *copy = fleet->store;
	ListCell *cell;

	foreach (cell, copy->sections)
		if (((LoadedSection *) lfirst(cell))->section == section)
			return ((LoadedSection *) lfirst(cell))->value;

	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg section", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	LoadedSection *loaded = palloc(sizeof(LoadedSection));

	*loaded = (LoadedSection){section, context, section->load(fleet, copy->snapshot)};
	MemoryContextSwitchTo(copy->context);
	copy->sections = lappend(copy->sections, loaded);
	MemoryContextSetParent(context, copy->context);
	MemoryContextSwitchTo(caller);
	if (copy == kept && !TablesAreTracked(copy->snapshot))
		kept_is_exact = false;
	return loaded->value;
}

void
SectionChanged(const Section *section)
{
	ChangeNote(CHANGE_SECTION, section->name, NULL);
}

CopyStatistics
CopyStatisticsGet(void)
{
	statistics.bytes = kept ? (int64) MemoryContextMemAllocated(kept->context, true) : 0;
	return statistics;
}

static void
AbandonUse(void)
{
	/* Changes on trial live in memory that the error has taken. */
	if (outermost && outermost == kept && kept->fleet->usage->trials != NIL)
		kept_is_exact = false;
	outermost = NULL;
}

static void
AtTransactionEvent(XactEvent event, void *arg)
{
	AbandonUse();
	depends_on_log = false;
}

static void
AtSubtransactionEvent(SubXactEvent event, SubTransactionId subtransaction, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && user >= subtransaction)
		AbandonUse();
}

void
CopyInit(void)
{
	RegisterXactCallback(AtTransactionEvent, NULL);
	RegisterSubXactCallback(AtSubtransactionEvent, NULL);
}
