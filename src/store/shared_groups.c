/*
 * shared_groups.c
 *	  The groups of the option "groups" that several jobs can have, and which jobs have them.
 *
 * Each job that has a group has a row of its own, so that jobs come and go without waiting for each other.
 * One that enters takes a foreign key's lock on the group's row, which keeps the row from being deleted. The
 * last two to leave may each count on the other, so a group's row without jobs means nothing.
 */
#include "postgres.h"

#include "access/xact.h"
#include "engine/own_groups.h"
#include "miscadmin.h"
#include "store/placements.h"
#include "store/groups.h"
#include "store/shared_groups.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

/* A new group looks at this many others for rows without jobs, so that those cannot pile up. */
#define GROUPS_SWEPT 2

enum
{
	MEMBER_GROUP,
	MEMBER_JOB
};

Table shared_groups_table = {"sched_group_rows", "tttbii", {"sched_group_rows_pkey"}};
static Table members_table = {"sched_group_job_rows", "tt", {"sched_group_job_rows_pkey"}};

/* A name has to keep its rule, and a gang's strict group needs a guard. A job's has the job's own row. */
static bool
NeedsRow(const PlacementGroup *group)
{
	return group->scope == SCOPE_OWNER || (group->scope == SCOPE_GANG && group->strict);
}

static bool
HasJobs(const char *group, Snapshot snapshot)
{
	RowScan scan;

	ScanName(&scan, &members_table, 0, MEMBER_GROUP, snapshot, group);
	if (!ScanNext(&scan))
		return false;
	ScanEnd(&scan);
	return true;
}

/* Deletes that version of the group's row, unless some job has the group or is entering it. */
static void
DeleteIfUnused(const char *group, ItemPointerData version, bool wait)
{
	if (HasJobs(group, SnapshotSelf) ||
	    RowLockToDelete(&shared_groups_table, &version, wait) != ROW_AVAILABLE ||
	    HasJobs(group, SnapshotSelf))
		return;
	RowDelete(&shared_groups_table, &version);
	CommandCounterIncrement();
}

/* Names are digests, so those that follow a new one are a fair sample. */
static void
SweepAfter(const char *name)
{
	ScanKeyData key;
	RowScan scan;
	int swept = 0;

	ScanKeyInit(&key, 1, BTGreaterStrategyNumber, F_TEXT_GT, CStringGetTextDatum(name));
	for (ScanIndex(&scan, &shared_groups_table, 0, SnapshotSelf, 1, &key); ScanNext(&scan);)
	{
		DeleteIfUnused(RowText(&scan.row, 0), scan.row.tid, false);
		if (++swept == GROUPS_SWEPT)
		{
			ScanEnd(&scan);
			break;
		}
	}
}

/* Returns false if another transaction was first. */
static bool
Create(void *arg)
{
	const PlacementGroup *group = arg;
	Row row;

	if (RowLockOrReserve(&shared_groups_table, group->name, &row))
		return false;
	GroupToRow(group, &row);
	RowInsert(&shared_groups_table, &row);
	NameUnlock(&shared_groups_table, group->name, ExclusiveLock);
	return true;
}

/* Returns whether the group now has a row with its rule, which will last until this transaction ends. */
static bool
TryToKeep(PlacementGroup *group)
{
	const PlacementGroup *known = GroupLookUp(&shared_groups_table, group->name, SnapshotSelf);

	if (!known)
	{
		/* Whoever comes second must not keep the lock, with which it would hold up claims. */
		if (!AllOrNothing(Create, group))
			return false;
		SweepAfter(group->name);
		return true;
	}
	if (!GroupRulesEqual(group, known))
	{
		if (HasJobs(group->name, SnapshotSelf))
			OwnGroupCheckRule(group, known);
		DeleteIfUnused(group->name, known->guard, true);
		return false;
	}
	if (!RowKeepByName(&shared_groups_table, group->name))
	{
		RetryOrFail();
		return false;
	}

	/* It may have been made anew before the lock was taken. */
	known = GroupLookUp(&shared_groups_table, group->name, SnapshotSelf);
	return known && GroupRulesEqual(group, known);
}

static int
CompareNames(const ListCell *a, const ListCell *b)
{
	return strcmp(((PlacementGroup *) lfirst(a))->name, ((PlacementGroup *) lfirst(b))->name);
}

/* In the order of locks. */
static List *
GroupsWithRows(const Job *job)
{
	List *groups = NIL;

	foreach_ptr (PlacementGroup, group, job->request.own_groups ? JobRequest(job)->own_groups : NIL)
		if (NeedsRow(group))
			groups = lappend(groups, group);
	list_sort(groups, CompareNames);
	return groups;
}

void
SharedGroupsEnter(const Job *job)
{
	Row row;

	foreach_ptr (PlacementGroup, group, GroupsWithRows(job))
	{
		while (!TryToKeep(group))
			CHECK_FOR_INTERRUPTS();
		RowClear(&row);
		RowSetText(&row, MEMBER_GROUP, group->name);
		RowSetText(&row, MEMBER_JOB, job->name);
		RowInsert(&members_table, &row);
		CommandCounterIncrement();
	}
}

void
SharedGroupsLeave(const Job *job)
{
	foreach_ptr (PlacementGroup, group, GroupsWithRows(job))
	{
		ScanKeyData keys[2];
		RowScan scan;

		KeyText(&keys[0], MEMBER_GROUP, group->name);
		KeyText(&keys[1], MEMBER_JOB, job->name);
		for (ScanIndex(&scan, &members_table, 0, SnapshotSelf, 2, keys); ScanNext(&scan);)
			RowDelete(&members_table, &scan.row.tid);
		CommandCounterIncrement();

		const PlacementGroup *known = GroupLookUp(&shared_groups_table, group->name, SnapshotSelf);

		if (known)
			DeleteIfUnused(group->name, known->guard, false);
	}
}

void
SharedGroupResolve(PlacementGroup *group, Snapshot snapshot)
{
	if (!TableExists(&shared_groups_table))
		RequireUpdatedDatabase();

	const PlacementGroup *known =
	    NeedsRow(group) ? GroupLookUp(&shared_groups_table, group->name, snapshot) : NULL;

	if (known && !GroupRulesEqual(group, known) && HasJobs(group->name, snapshot))
		OwnGroupCheckRule(group, known);

	/* A soft one has nothing to guard, since its rule stays while a job has it. */
	if (known && group->strict)
		group->guard = known->guard;
}
