/*
 * groups.c
 *	  The table sched_placement_groups, whose rows are also the groups' guards.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "engine/breaches.h"
#include "engine/own_groups.h"
#include "store/copy/copy.h"
#include "store/groups.h"
#include "store/jobs.h"
#include "store/access/locks.h"
#include "store/placements.h"
#include "store/shared_groups.h"
#include "store/access/restore.h"
#include "store/copy/backlog.h"
#include "utils/memutils.h"

enum
{
	GROUP_NAME,
	GROUP_POLICY,
	GROUP_TOPOLOGY,
	GROUP_STRICT,
	GROUP_MAX_PER_DOMAIN,
	GROUP_MAX_SKEW
};

Table groups_table = {"sched_placement_groups", "tttbii", {"sched_placement_groups_pkey"}};

static int32
LimitOf(const Row *row, int column)
{
	return row->nulls[column] ? 1 : DatumGetInt32(row->values[column]);
}

PlacementGroup *
GroupFromRow(const Row *row)
{
	PlacementGroup *group = palloc0(sizeof(PlacementGroup));

	group->name = group->label = RowText(row, GROUP_NAME);
	NameCheck(group->name, "placement group");
	group->policy = KeywordParse(RowText(row, GROUP_POLICY), group_policy_names, "policy");
	group->topology = RowText(row, GROUP_TOPOLOGY);
	group->guard = row->tid;
	group->strict = DatumGetBool(row->values[GROUP_STRICT]);
	group->max_per_domain = LimitOf(row, GROUP_MAX_PER_DOMAIN);
	group->max_skew = LimitOf(row, GROUP_MAX_SKEW);
	GroupCheckRule(group);
	return group;
}

void
GroupToRow(const PlacementGroup *group, Row *row)
{
	RowClear(row);
	RowSetText(row, GROUP_NAME, group->name);
	RowSetText(row, GROUP_POLICY, group_policy_names[group->policy]);
	RowSetText(row, GROUP_TOPOLOGY, group->topology);
	RowSet(row, GROUP_STRICT, BoolGetDatum(group->strict));
	RowSet(row, GROUP_MAX_PER_DOMAIN, Int32GetDatum(group->max_per_domain));
	RowSet(row, GROUP_MAX_SKEW, Int32GetDatum(group->max_skew));
}

Table *
GroupGuardTable(const char *name)
{
	return IsOwnGroupName(name) ? &shared_groups_table : &groups_table;
}

PlacementGroup *
GroupLookUp(Table *table, const char *name, Snapshot snapshot)
{
	RowScan scan;

	ScanName(&scan, table, 0, GROUP_NAME, snapshot, name);
	if (!ScanNext(&scan))
		return NULL;

	PlacementGroup *group = GroupFromRow(&scan.row);

	ScanEnd(&scan);
	return group;
}

PlacementGroup *
GroupRequire(Table *table, const char *name, Snapshot snapshot)
{
	PlacementGroup *group = GroupLookUp(table, name, snapshot);

	if (!group)
		GroupRaiseUnknown(name);
	return group;
}

static PlacementGroup *
GroupOfRequest(const Request *request, const char *name, Snapshot snapshot)
{
	foreach_ptr (PlacementGroup, own, request->own_groups)
		if (strcmp(own->name, name) == 0)
		{
			PlacementGroup *group = memcpy(palloc(sizeof(PlacementGroup)), own, sizeof(PlacementGroup));

			SharedGroupResolve(group, snapshot);
			return group;
		}
	return GroupRequire(&groups_table, name, snapshot);
}

List *
GroupsRead(const Request *request, Snapshot snapshot)
{
	List *groups = NIL;

	GroupsCheckCount(list_length(request->group_names));
	foreach_ptr (char, name, request->group_names)
		groups = lappend(groups, GroupOfRequest(request, name, snapshot));
	return groups;
}

RowState
GroupTryGuard(const PlacementGroup *group)
{
	Table *table = GroupGuardTable(group->name);
	ItemPointerData planned = group->guard;
	Row row;

	/* Once a transaction is enough, and keeps a bulk insert from piling up versions. */
	if (RowFetchOwn(table, &planned, &row))
		return ROW_AVAILABLE;

	RowState state = group->strict ? RowTryLock(table, &planned, &row) : RowPeek(table, &planned);

	if (state != ROW_AVAILABLE)
		return state;
	if (!group->strict)
		return RowShareByName(table, group->name, &row) && ItemPointerEquals(&row.tid, &planned)
		           ? ROW_AVAILABLE
		           : ROW_STALE;

	/* At once, since a rival can wait for a row that is being replaced but only poll one that is locked. */
	RowReplace(table, &row);
	return ROW_AVAILABLE;
}

List *
GroupMembers(Fleet *fleet, const char *group)
{
	const Holders *holders = FleetHolders(fleet, FleetKey(fleet, KEY_GROUP, group));
	List *members = NIL;

	for (int i = 0; i < holders->count; i++)
		foreach_ptr (Placement, placement,
		             PlacementsOnHost(fleet->hosts[holders->slots[i]].name, FleetSnapshot(fleet)))
			if (NamesContain(placement->groups, group))
				members = lappend(members, placement);
	return members;
}

static List *
BreachesWithout(Fleet *fleet, const PlacementGroup *group, PlacementState state)
{
	int mark = FleetMark(fleet);

	/*
	 * A convoy's member from a lost host has no old end, and goes if the convoy turns back. One that is
	 * stopping has left its convoy, and stays where it is until it goes.
	 */
	foreach_ptr (Placement, member, GroupMembers(fleet, group->name))
		if (member->state == state || (state == PLACEMENT_ARRIVING && member->convoy != 0) ||
		    (member->state == PLACEMENT_STOPPING && group->policy == GROUP_TOGETHER))
			PlacementTry(fleet, member, -1);

	List *breaches = GroupBreaches(fleet, group);

	FleetUndo(fleet, mark);
	return breaches;
}

/*
 * How a strict group's rule is broken. Open moves count only if it is broken both when they are all confirmed
 * and when they are all reverted.
 */
static List *
Breaches(Fleet *fleet, const PlacementGroup *group)
{
	if (!group->strict || !GroupBreaches(fleet, group) || !BreachesWithout(fleet, group, PLACEMENT_LEAVING))
		return NIL;
	return BreachesWithout(fleet, group, PLACEMENT_ARRIVING);
}

/* Whether a member was forced past the balance, or its host has changed its domain since. */
static bool
HasStray(Fleet *fleet, const PlacementGroup *group)
{
	foreach_ptr (Placement, member, GroupMembers(fleet, group->name))
	{
		const char *standing = GroupStanding(fleet, group, FleetRequire(fleet, member->host));

		if (!standing || !NamesContain(member->balanced_in, standing))
			return true;
	}
	return false;
}

/* The breaches worth reporting. A balance that only releases or new domains have upset is not one. */
static List *
Faults(Fleet *fleet, const PlacementGroup *group)
{
	List *breaches = Breaches(fleet, group);

	return breaches && group->policy == GROUP_BALANCED && !HasStray(fleet, group) ? NIL : breaches;
}

static bool
AsksNoMoreBalance(const PlacementGroup *before, const PlacementGroup *after)
{
	return before->strict && before->policy == GROUP_BALANCED && after->policy == GROUP_BALANCED &&
	       NameEquals(before->topology, after->topology) && after->max_skew >= before->max_skew;
}

static void
RefuseToRemove(const char *group, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION), errmsg("placement group \"%s\" is in use", group),
	        errdetail_internal("%s", detail), errhint("Release its jobs before removing or renaming it."));
}

static void
CheckUnused(Fleet *fleet, const char *name)
{
	const Holders *holders = FleetHolders(fleet, FleetKey(fleet, KEY_GROUP, name));

	if (holders->count > 0)
		RefuseToRemove(name, psprintf("It has members on %d of the hosts.", holders->count));

	const char *job = BacklogJoiner(BacklogOf(fleet), name);

	if (job)
		RefuseToRemove(name, psprintf("Job \"%s\" is waiting to join it.", job));
}

/*
 * Pushes the latest snapshot and returns its fleet. The group's row is locked, so no member is being added,
 * and all committed members count at any isolation level.
 */
static Fleet *
AcquireLatest(void)
{
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	return CopyAcquire(GetActiveSnapshot());
}

static void
ReleaseLatest(Fleet *fleet)
{
	CopyRelease(fleet);
	PopActiveSnapshot();
}

void
GroupCheckChange(const PlacementGroup *before, const PlacementGroup *after)
{
	if (SessionIsReplica())
		return;

	Fleet *fleet = AcquireLatest();

	if (!after || strcmp(before->name, after->name) != 0)
		CheckUnused(fleet, before->name);
	else if (!AsksNoMoreBalance(before, after))
	{
		List *breaches = Breaches(fleet, after);

		if (breaches && !Faults(fleet, before))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("members of placement group \"%s\" would break its new rule", after->name),
			        errdetail("With it, %s.", (char *) linitial(breaches)),
			        errhint("Move or release members first."));
	}
	ReleaseLatest(fleet);
}

void
VisitGroups(Fleet *fleet, GroupVisitor visit, void *arg)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	RowScan scan;

	for (ScanIndex(&scan, &groups_table, 0, FleetSnapshot(fleet), 0, NULL); ScanNext(&scan);)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		visit(fleet, GroupFromRow(&scan.row), arg);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

static void
VisitToRemove(Fleet *fleet, const PlacementGroup *group, void *arg)
{
	CheckUnused(fleet, group->name);
}

void
GroupsCheckTruncate(void)
{
	if (SessionIsReplica())
		return;

	Fleet *fleet = AcquireLatest();

	VisitGroups(fleet, VisitToRemove, NULL);
	ReleaseLatest(fleet);
}

typedef struct Reporter
{
	FindingReporter report;
	void *arg;
} Reporter;

static void
VisitToAudit(Fleet *fleet, const PlacementGroup *group, void *arg)
{
	const Reporter *reporter = arg;

	foreach_ptr (char, fault, Faults(fleet, group))
		reporter->report("group",
		                 group->scope == SCOPE_ALL
		                     ? group->name
		                     : psprintf("%s of %s %s", group->label, GroupScopeName(group), group->holder),
		                 fault, reporter->arg);
}

void
VisitOwnGroups(Fleet *fleet, GroupVisitor visit, void *arg)
{
	ByteMap *seen = ByteMapCreate(CurrentMemoryContext);
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	RowScan scan;

	for (ScanAll(&scan, &jobs_table, FleetSnapshot(fleet)); ScanNext(&scan);)
	{
		if (!JobRowHasOptions(&scan.row))
			continue;

		MemoryContext caller = MemoryContextSwitchTo(scratch);

		foreach_ptr (PlacementGroup, group, JobRequest(JobFromRow(&scan.row))->own_groups)
			if (!NameMapGet(seen, group->name))
			{
				NameMapEnter(seen, group->name)->value = seen;
				visit(fleet, group, arg);
			}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

void
GroupsAudit(Fleet *fleet, FindingReporter report, void *arg)
{
	VisitGroups(fleet, VisitToAudit, &(Reporter){report, arg});
	VisitOwnGroups(fleet, VisitToAudit, &(Reporter){report, arg});
}
