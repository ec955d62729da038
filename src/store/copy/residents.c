/*
 * residents.c
 *	  What the copy keeps of the running jobs, once a preemption has wanted them.
 */
#include "postgres.h"

#include "store/attachments.h"
#include "store/copy/backlog.h"
#include "store/copy/residents.h"
#include "store/placements.h"
#include "utils/memutils.h"

static Placement *
ReadPlacement(const Fleet *fleet, int64 id)
{
	return PlacementRead(id, FleetSnapshot(fleet));
}

static void *
LoadResidents(Fleet *fleet, Snapshot snapshot)
{
	Residents *residents = ResidentsCreate((ResidentReaders){ReadPlacement, AttachedRowsNeedHosts});
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	RowScan scan;

	for (ScanAll(&scan, &jobs_table, snapshot); ScanNext(&scan);)
	{
		if (JobRowPlaced(&scan.row) == 0)
			continue;

		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const Job *job = JobFromRow(&scan.row);

		ResidentsPut(residents, job, PlacementsOfJob(job->name, 0, snapshot));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	ResidentsOrder(residents);
	return residents;
}

static bool
UpdateResidents(void *value, const char *name, Snapshot snapshot)
{
	Residents *residents = value;
	const Job *job = JobRead(name, snapshot);
	const List *placements = job && job->placed > 0 ? PlacementsOfJob(name, 0, snapshot) : NIL;

	/* An error in the last update may have left a job half there. */
	if (residents->is_changing)
		return false;
	residents->is_changing = true;
	residents->version +=
	    placements || NameMapGet(residents->by_name, name) || NameMapGet(residents->leavers_by_job, name);
	ResidentsRemove(residents, name);
	if (placements)
		ResidentsPut(residents, job, placements);
	residents->is_changing = false;
	return residents->removed <= GARBAGE_NAMES + 4 * residents->count;
}

static const Section residents_section = {
    .name = JOBS_SECTION, .load = LoadResidents, .follows = CHANGE_CHARGED, .update = UpdateResidents};

Residents *
ResidentsOf(Fleet *fleet)
{
	return SectionGet(fleet, &residents_section);
}

Residents *
ResidentsAtHand(const Fleet *fleet)
{
	return SectionAtHand(fleet, &residents_section);
}
