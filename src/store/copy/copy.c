/*
 * copy.c
 *	  The backend's copy of the fleet, kept equal to the caller's snapshot.
 *
 * docs/internals.md has the argument that it is exact. Any doubt ends in reading everything again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "engine/fleet/attributes.h"
#include "engine/fleet/derived.h"
#include "store/copy/changes.h"
#include "store/config.h"
#include "store/copy/copy.h"
#include "store/copy/kept.h"
#include "store/hosts.h"
#include "store/reservations.h"
#include "store/access/statements.h"
#include "store/shapes.h"
#include "store/totals.h"
#include "store/supposed.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/* Looking one host up costs about as much as reading so many in a scan. */
#define HOSTS_PER_LOOKUP 16
/* Of the names that a section has yet to update. One that is not being used is then dropped. */
#define MOST_CHANGED_BYTES (512 * 1024)

#define GARBAGE_ALLOWANCE ((Size) 1024 * 1024)

typedef struct LoadedSection
{
	const Section *section;
	MemoryContext context;
	void *value;
	StringInfoData changed; /* names that it has yet to update, each with its terminator */
} LoadedSection;

typedef struct Copy
{
	MemoryContext context;
	Fleet *fleet;
	List *sections;
	uint64 sections_loaded;
	Snapshot snapshot; /* while it is in use */
	Size loaded_bytes;
} Copy;

typedef struct HostSet
{
	ByteMap *listed;
	List *names;
} HostSet;

typedef struct CatchUp
{
	Copy *copy;
	HostSet hosts; /* to read again */
	HostSet attributes;
	bool all_attributes;
	Change *totals; /* yet to be replayed */
	int totals_count;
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
	copy->fleet->job_restarts = StoredJobRestarts;
	AttributesTrim(copy->fleet);
	copy->loaded_bytes = MemoryContextMemAllocated(context, false);
	MemoryContextSetParent(context, parent);
	return copy;
}

static void
DropSection(Copy *copy, LoadedSection *loaded)
{
	copy->sections = list_delete_ptr(copy->sections, loaded);
	MemoryContextDelete(loaded->context);
}

static void
ForgetSection(Copy *copy, const char *name)
{
	for (int i = list_length(copy->sections) - 1; i >= 0; i--)
		if (strcmp(((LoadedSection *) list_nth(copy->sections, i))->section->name, name) == 0)
			DropSection(copy, list_nth(copy->sections, i));
}

/* Notes the name in the sections that follow this kind of change. Their next reader does the update. */
static void
NoteInSections(Copy *copy, const Change *change)
{
	for (int i = list_length(copy->sections) - 1; i >= 0; i--)
	{
		LoadedSection *loaded = list_nth(copy->sections, i);

		if (loaded->section->follows != change->kind)
			continue;
		appendBinaryStringInfo(&loaded->changed, change->name, (int) strlen(change->name) + 1);
		if (loaded->changed.len > MOST_CHANGED_BYTES)
			DropSection(copy, loaded);
	}
}

static void
ListHost(HostSet *set, const char *name)
{
	if (!set->listed)
		set->listed = ByteMapCreate(CurrentMemoryContext);

	ByteMapEntry *entry = NameMapEnter(set->listed, name);

	if (!entry->value)
		set->names = lappend(set->names, entry->value = unconstify(char *, entry->key.data));
}

static bool
ScanIsCheaper(const HostSet *set, const Fleet *fleet)
{
	return list_length(set->names) > fleet->capacity / HOSTS_PER_LOOKUP + BLOCK_HOSTS;
}

static void
ReplayTotals(CatchUp *catch_up)
{
	Change *changes = catch_up->totals;
	const char *names[MOST_PREFETCHED_HOSTS];

	for (int i = 0; i < catch_up->totals_count; i++)
		names[i] = changes[i].name;
	FleetPrefetch(catch_up->copy->fleet, names, catch_up->totals_count);
	for (int i = 0; i < catch_up->totals_count; i++)
	{
		TotalsReplay(catch_up->copy->fleet, &changes[i]);
		pfree(changes[i].details.data);
	}
	catch_up->totals_count = 0;
}

/* Totals are replayed several at a time, so that their hosts can be fetched from memory together. */
static void
ListTotals(CatchUp *catch_up, const Change *change)
{
	int length = change->details.len;
	Size name_size = strlen(change->name) + 1;
	char *bytes = palloc(length + name_size);

	if (!catch_up->totals)
		catch_up->totals = palloc(sizeof(Change) * MOST_PREFETCHED_HOSTS);
	catch_up->totals[catch_up->totals_count++] =
	    (Change){.kind = CHANGE_TOTALS,
	             .name = memcpy(bytes + length, change->name, name_size),
	             .details = {.data = memcpy(bytes, change->details.data, length), .len = length}};
	if (catch_up->totals_count == MOST_PREFETCHED_HOSTS)
		ReplayTotals(catch_up);
}

/* Applies one change to the copy or notes it for later. It gives up when a reload would be cheaper. */
static void
TakeIn(Change *change, void *arg)
{
	CatchUp *catch_up = arg;

	if (catch_up->gave_up || change->kind == CHANGE_PLACEMENTS)
		return;

	Fleet *fleet = catch_up->copy->fleet;

	if (change->kind == CHANGE_PENDING || change->kind == CHANGE_CHARGED || change->kind == CHANGE_KEPT)
	{
		NoteInSections(catch_up->copy, change);
		return;
	}
	if (change->kind == CHANGE_ATTRIBUTES)
	{
		if (!catch_up->all_attributes)
			ListHost(&catch_up->attributes, change->name);
		catch_up->all_attributes |= *change->name == '\0' || ScanIsCheaper(&catch_up->attributes, fleet);
		return;
	}
	if (change->kind == CHANGE_TOTALS)
		ListTotals(catch_up, change);
	else if (change->kind == CHANGE_HOST)
		ListHost(&catch_up->hosts, change->name);
	else if (change->kind == CHANGE_SECTION)
		ForgetSection(catch_up->copy, change->name);
	else
		catch_up->gave_up = true;
	if (++catch_up->changes > 2 * fleet->capacity + 1000 || ScanIsCheaper(&catch_up->hosts, fleet))
		catch_up->gave_up = true;
}

static void
RereadAttributes(const CatchUp *catch_up, Snapshot snapshot)
{
	if (catch_up->all_attributes)
		HostRereadAttributes(kept->fleet, NULL, snapshot);
	else
		foreach_ptr (char, name, catch_up->attributes.names)
			HostRereadAttributes(kept->fleet, name, snapshot);
	AttributesTrim(kept->fleet);
}

/* Brings the kept copy to the snapshot by replaying changes, or else by loading it again. */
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
	if (catch_up.totals_count > 0 && !catch_up.gave_up)
		ReplayTotals(&catch_up);

	/* Last, since what is read here is the truth whatever was replayed. */
	foreach (cell, catch_up.hosts.names)
		catch_up.gave_up = catch_up.gave_up || !HostReread(kept->fleet, lfirst(cell), snapshot);
	if (!catch_up.gave_up)
		RereadAttributes(&catch_up, snapshot);

	/* Amounts and tags that no host has any more are shared all the same, and only a reload drops them. */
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
		statistics.catch_ups += catch_up.changes > 0 || catch_up.attributes.names != NIL;
	kept_is_exact = true;
}

/* Locks the tables against a rewrite, which would move the rows of totals whose positions the copy keeps. */
static void
HoldTables(void)
{
	TableHold(&hosts_table);
	TableHold(&totals_table);

	/* Locks that are held already bring no news, and not every alteration waits for them. */
	AcceptInvalidationMessages();
}

/* Whether the kept copy may be used. It is busy when a plugin asks a question in the middle of a decision. */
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

/* The fleet as the active snapshot sees it: the kept copy if that may and can serve, or else a private one.
 */
static Fleet *
AcquireAtActiveSnapshot(bool may_share)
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

	if (may_share && KeptCanServe(snapshot))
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
	KeptSync(copy->fleet);
	copy->fleet->now = ClockNow();
	copy->fleet->shapes = ShapesRead(copy->fleet);
	copy->fleet->reservations = SectionGet(copy->fleet, &reservation_section);
	return copy->fleet;
}

Fleet *
CopyAcquire(Snapshot snapshot)
{
	PushActiveSnapshot(snapshot);
	HoldTables();
	return AcquireAtActiveSnapshot(true);
}

Fleet *
CopyAcquirePrivate(Snapshot snapshot)
{
	PushCopiedSnapshot(snapshot);
	HoldTables();
	return AcquireAtActiveSnapshot(false);
}

void
CopyNoteSupposedJob(Fleet *fleet, const char *job)
{
	NoteInSections(fleet->store, &(Change){CHANGE_PENDING, job});
	NoteInSections(fleet->store, &(Change){CHANGE_CHARGED, job});
	NoteInSections(fleet->store, &(Change){CHANGE_KEPT, job});
}

void
CopyRereadReservations(Fleet *fleet)
{
	ForgetSection(fleet->store, reservation_section.name);
	fleet->reservations = SectionGet(fleet, &reservation_section);
}

Fleet *
CopyAcquireFresh(void)
{
	/* First, so that the snapshot sees a rewrite that had to be waited for. */
	HoldTables();
	SnapshotPushFresh();
	return AcquireAtActiveSnapshot(true);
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

/*
 * Updates the section for each changed name, or returns false if it must be loaded again. Updating a name
 * twice does no harm, so after an error the list is simply gone through again.
 */
static bool
UpdateSection(Copy *copy, LoadedSection *loaded)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const char *end = loaded->changed.data + loaded->changed.len;
	bool follows = true;

	for (const char *name = loaded->changed.data; follows && name < end; name += strlen(name) + 1)
	{
		follows = loaded->section->update(loaded->value, name, copy->snapshot);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	resetStringInfo(&loaded->changed);
	return follows;
}

Snapshot
FleetSnapshot(const Fleet *fleet)
{
	return ((const Copy *) fleet->store)->snapshot;
}

/* A section that follows jobs is loaded by a scan, which sees nothing that is only supposed. */
static void *
LoadSection(Fleet *fleet, const Section *section)
{
	Snapshot snapshot = FleetSnapshot(fleet);

	if (!IsSupposing(snapshot) || !section->update)
		return section->load(fleet, snapshot);

	void *value = section->load(fleet, SupposedBasis());

	foreach_ptr (char, job, SupposedJobNames())
		section->update(value, job, snapshot);
	return value;
}

void *
SectionGet(Fleet *fleet, const Section *section)
{
	Copy *copy = fleet->store;

	foreach_ptr (LoadedSection, known, copy->sections)
		if (known->section == section)
		{
			if (known->changed.len == 0 || UpdateSection(copy, known))
				return known->value;
			DropSection(copy, known);
			break;
		}

	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg section", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	LoadedSection *loaded = palloc(sizeof(LoadedSection));

	*loaded = (LoadedSection){section, context, LoadSection(fleet, section)};
	if (section->update)
		initStringInfo(&loaded->changed);
	MemoryContextSwitchTo(copy->context);
	copy->sections = lappend(copy->sections, loaded);
	copy->sections_loaded++;
	MemoryContextSetParent(context, copy->context);
	MemoryContextSwitchTo(caller);
	if (copy == kept && !TablesAreTracked(copy->snapshot))
		kept_is_exact = false;
	return loaded->value;
}

void *
SectionAtHand(const Fleet *fleet, const Section *section)
{
	foreach_ptr (LoadedSection, known, ((const Copy *) fleet->store)->sections)
		if (known->section == section && known->changed.len == 0)
			return known->value;
	return NULL;
}

uint64
SectionsLoaded(const Fleet *fleet)
{
	return ((const Copy *) fleet->store)->sections_loaded;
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
