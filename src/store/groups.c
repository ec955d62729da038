/*
 * groups.c
 *	  The table sched_placement_groups, whose rows are also the groups' guards.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "store/copy/copy.h"
#include "store/groups.h"
#include "store/jobs.h"
#include "store/access/locks.h"
#include "store/placements.h"
#include "store/access/restore.h"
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
LimitOf(const PlacementGroup *group, const Row *row, int column, const char *what, GroupPolicy policy)
{
	int32 limit = row->nulls[column] ? 1 : DatumGetInt32(row->values[column]);

	if (limit < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("%s of placement group \"%s\" must be at least 1, not %d", what, group->name, limit));
	if (limit != 1 && group->policy != policy)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("placement group \"%s\" has a %s, which the policy \"%s\" would ignore", group->name,
		               what, group_policy_names[group->policy]),
		        errhint("It goes with the policy \"%s\".", group_policy_names[policy]));
	return limit;
}

PlacementGroup *
GroupFromRow(const Row *row)
{
	PlacementGroup *group = palloc(sizeof(PlacementGroup));

	group->name = RowText(row, GROUP_NAME);
	NameCheck(group->name, "placement group");
	group->policy = KeywordParse(RowText(row, GROUP_POLICY), group_policy_names, "policy");
	group->topology = RowText(row, GROUP_TOPOLOGY);
	if (group->topology)
		NameCheck(group->topology, "topology");
	group->strict = DatumGetBool(row->values[GROUP_STRICT]);
	group->max_per_domain = LimitOf(group, row, GROUP_MAX_PER_DOMAIN, "max_per_domain", GROUP_APART);
	group->max_skew = LimitOf(group, row, GROUP_MAX_SKEW, "max_skew", GROUP_BALANCED);
	return group;
}

static PlacementGroup *
Read(const char *name, ItemPointer tid)
{
	RowScan scan;

	ScanName(&scan, &groups_table, 0, GROUP_NAME, GetActiveSnapshot(), name);
	if (!ScanNext(&scan))
		return NULL;

	PlacementGroup *group = GroupFromRow(&scan.row);

	*tid = scan.row.tid;
	ScanEnd(&scan);
	return group;
}

PlacementGroup *
GroupRead(const char *name)
{
	return Read(name, &(ItemPointerData){0});
}

static bool
Guard(const char *name, bool wait)
{
	ItemPointerData planned;
	const PlacementGroup *group = Read(name, &planned);
	Row row;

	if (!group)
		GroupRaiseUnknown(name);

	/* Once a transaction is enough, and keeps a bulk insert from piling up versions. */
	if (RowFetchOwn(&groups_table, &planned, &row))
		return true;

	RowState state = group->strict ? RowTryLock(&groups_table, &planned) : RowPeek(&groups_table, &planned);

	if (state == ROW_BUSY && wait)
		RowAwait(&groups_table, &planned);
	else if (state == ROW_STALE && wait)
		RetryOrFail();
	if (state != ROW_AVAILABLE)
		return false;
	if (!group->strict)
		return RowShareByName(&groups_table, name, &row) && ItemPointerEquals(&row.tid, &planned);

	/* At once, since a rival can wait for a row that is being replaced but only poll one that is locked. */
	if (RowLockByName(&groups_table, name, true, &row))
		RowReplace(&groups_table, &row);
	return true;
}

bool
GroupsGuard(const List *names, bool wait)
{
	ListCell *cell;

	foreach (cell, names)
		if (!Guard(lfirst(cell), wait))
			return false;
	return true;
}

/* The members in some state, which is one end of a move. */
static List *
MembersIn(Fleet *fleet, const PlacementGroup *group, PlacementState state)
{
	const Holders *holders = FleetHolders(fleet, FleetKey(fleet, KEY_GROUP, group->name));
	List *members = NIL;
	ListCell *cell;

	for (int i = 0; i < holders->count; i++)
		foreach (cell, PlacementsOnHost(fleet->hosts[holders->slots[i]].name, GetActiveSnapshot()))
			if (((Placement *) lfirst(cell))->state == state &&
			    NamesContain(((Placement *) lfirst(cell))->groups, group->name))
				members = lappend(members, lfirst(cell));
	return members;
}

static List *
BreachesWithout(Fleet *fleet, const PlacementGroup *group, PlacementState state)
{
	int mark = FleetMark(fleet);
	ListCell *cell;

	foreach (cell, MembersIn(fleet, group, state))
		PlanTry(fleet, lfirst(cell), -1);

	List *breaches = GroupBreaches(fleet, group);

	FleetUndo(fleet, mark);
	return breaches;
}

/* A member that is moving is in one place, so a rule is broken only if it is so wherever the moves end. */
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
	const Holders *holders = FleetHolders(fleet, FleetKey(fleet, KEY_GROUP, group->name));
	ListCell *cell;

	for (int i = 0; i < holders->count; i++)
	{
		const char *standing = GroupStanding(fleet, group, holders->slots[i]);

		foreach (cell, PlacementsOnHost(fleet->hosts[holders->slots[i]].name, GetActiveSnapshot()))
		{
			const Placement *placement = lfirst(cell);

			if (NamesContain(placement->groups, group->name) &&
			    (!standing || !NamesContain(placement->balanced_in, standing)))
				return true;
		}
	}
	return false;
}

/* Releases and new domains upset a balance in the ordinary course of things, and break no rule. */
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
	ListCell *cell;

	if (holders->count > 0)
		RefuseToRemove(name, psprintf("It has members on %d of the hosts.", holders->count));
	foreach (cell, JobsPending(GetActiveSnapshot()))
	{
		const Job *job = lfirst(cell);
		const NullableDatum *groups = &job->arguments[ARG_PLACEMENT_GROUPS];

		if (!groups->isnull && NamesContain(NamesFromArray(groups->value, "placement group"), name))
			RefuseToRemove(name, psprintf("Job \"%s\" is waiting to join it.", job->name));
	}
}

/* The row is locked, so no member is on its way, and all that have committed count at any isolation level. */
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

/* Calls back for each group in name order, in a context that is then reset. */
static void
VisitGroups(Fleet *fleet, void (*visit)(Fleet *fleet, const PlacementGroup *group, void *arg), void *arg)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	RowScan scan;

	for (ScanIndex(&scan, &groups_table, 0, GetActiveSnapshot(), 0, NULL); ScanNext(&scan);)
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
	ListCell *cell;

	foreach (cell, Faults(fleet, group))
		reporter->report("group", group->name, lfirst(cell), reporter->arg);
}

void
GroupsAudit(Fleet *fleet, FindingReporter report, void *arg)
{
	VisitGroups(fleet, VisitToAudit, &(Reporter){report, arg});
}
