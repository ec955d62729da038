/*
 * liveness.c
 *	  The actions that mark silent hosts as down, and evacuate those that stay down.
 *
 * Both store the very version of a lease that they have read. So neither gets past a heartbeat that has
 * committed, and a heartbeat that comes later waits, and then sees what they did.
 */
#include "postgres.h"

#include "commit/upkeep.h"
#include "cycle/actions.h"
#include "lifecycle/lifecycle.h"
#include "miscadmin.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* A drain waits for the accounts and hosts that it needs. A cycle gives it so long, and else tries later. */
#define PATIENCE_MS 20

/* In the background, between commits. */
#define LEASES_AT_ONCE 256

int evacuate_after = 0;
double evacuate_max_share = 0.3;

typedef struct Evacuating
{
	Lease *lease;
	List *events;
} Evacuating;

void
Watch(Cycle *cycle)
{
	Fleet *fleet = CopyAcquireFresh();
	TimestampTz now = fleet->now;
	List *due = LeasesDue(fleet);
	int count = 0;

	CopyRelease(fleet);
	foreach_ptr (Lease, lease, due)
	{
		bool has_run_out = lease->era == LeasesEra();

		CHECK_FOR_INTERRUPTS();
		if (has_run_out)
			lease->liveness = HOST_IS_DOWN;
		else
			lease->alive_until = TimeAfter(now, lease->ttl);
		lease->era = LeasesEra();
		cycle->result.met_locks |= !CommitLease(lease, has_run_out);

		/* A commit ends the snapshot that keeps the other versions from being vacuumed. */
		if (++count == LEASES_AT_ONCE && CycleIsBackground(cycle))
		{
			CycleLetGo(cycle, 0);
			cycle->result.unfinished = true;
			return;
		}
	}
	CycleLetGo(cycle, 0);
}

/* A gang that is left below its minimum cannot go on, so the rest of it stops and waits again. */
static void
RequeueBrokenGang(const char *gang, const List *stranded)
{
	List *members = LockGangJobs(gang);
	List *struck = NIL;

	foreach_ptr (Job, member, members)
		if (NamesContain(stranded, member->name))
			struck = lappend(struck, member);
	if (members == NIL)
		return;

	View *view = ViewOpen(CopyAcquireFresh());
	SchedPlan *plan = PlanCreate();

	PlanGangFallout(view, plan, members, struck, OUTCOME_REQUEUED);
	ViewClose(view);
	ReleaseCommit(plan);
}

static bool
EvacuateHost(void *arg)
{
	Evacuating *evacuating = arg;
	Lease *lease = evacuating->lease;
	List *stranded = NIL;
	List *gangs = NIL;
	bool is_whole = true;

	if (!CommitLease(lease, false) || !TryLockHostAndWork(lease->host))
		return false;
	foreach_ptr (Drained, drained, Drain(lease->host, DRAIN_DOWN))
	{
		Event event = {
		    .action = ACTION_LOST, .instance = drained->instance, .job = drained->job, .host = lease->host};

		is_whole &= !drained->is_stuck;
		if (drained->is_lost)
			evacuating->events = EventAppend(evacuating->events, event);
		event.action = ACTION_PLACED;
		event.host = drained->to_host;
		if (drained->is_placed)
			evacuating->events = EventAppend(evacuating->events, event);
		if (drained->gang && drained->is_lost && !drained->to_host)
		{
			stranded = lappend(stranded, unconstify(char *, drained->job));
			gangs = lappend(gangs, unconstify(char *, drained->gang));
		}
	}
	foreach_ptr (char, gang, NamesSort(gangs))
		RequeueBrokenGang(gang, stranded);
	if (is_whole)
		lease->liveness = HOST_IS_EVACUATED;
	return CommitLease(lease, false);
}

static bool
HasWorkToEvacuate(const char *host, Snapshot snapshot)
{
	foreach_ptr (Placement, placement, PlacementsOnHost(host, snapshot))
	{
		const Job *job = JobRead(placement->job, snapshot);

		if (job && MayBeEvacuated(job, placement))
			return true;
	}
	return false;
}

/* A host that has been evacuated is due again if a job there gives up its exemption. */
static bool
IsOverdue(const Lease *lease, TimestampTz now, Snapshot snapshot)
{
	return lease && lease->liveness != HOST_IS_UP && lease->era == LeasesEra() &&
	       lease->alive_until <= TimestampTzPlusMilliseconds(now, -(int64) evacuate_after) &&
	       (lease->liveness == HOST_IS_DOWN || HasWorkToEvacuate(lease->host, snapshot));
}

/*
 * The hosts that have been down for long enough. When many are down at once the fault is more likely the
 * network's or ours, and their work is still running: then there are none.
 */
static List *
HostsToEvacuate(void)
{
	Fleet *fleet = CopyAcquireFresh();
	List *hosts = NIL;
	int down = 0;

	foreach_ptr (Lease, lease, LeasesOfDownHosts(FleetSnapshot(fleet)))
		if (IsOverdue(lease, fleet->now, FleetSnapshot(fleet)) && FleetFind(fleet, lease->host) != NO_SLOT)
			hosts = lappend(hosts, unconstify(char *, lease->host));

	int watched = hosts ? LeasesCount(fleet, &down) : 0;

	CopyRelease(fleet);
	return down > 1 && down > evacuate_max_share * watched + 1e-9 ? NIL : NamesSort(hosts);
}

void
Evacuate(Cycle *cycle)
{
	List *hosts = evacuate_after > 0 ? HostsToEvacuate() : NIL;
	MemoryContext scratch =
	    hosts ? AllocSetContextCreate(cycle->context, "schedpg drain", ALLOCSET_DEFAULT_SIZES) : NULL;

	for (int i = 0; i < list_length(hosts) && !cycle->is_stopped; i++)
	{
		MemoryContextSwitchTo(scratch);

		Snapshot snapshot = SnapshotPushFresh();
		Evacuating evacuating = {.lease = LeaseRead(list_nth(hosts, i), snapshot)};
		bool stands = IsOverdue(evacuating.lease, ClockNow(), snapshot) &&
		              AllWithPatience(EvacuateHost, &evacuating, PATIENCE_MS);

		PopActiveSnapshot();
		cycle->result.met_locks |= !stands;
		CycleRecordEvents(cycle, stands ? evacuating.events : NIL);
		MemoryContextReset(scratch);
	}
}
