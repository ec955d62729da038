/*
 * reach.c
 *	  Keeping the work on each host in agreement with the pools that reach it.
 *
 * Two things must hold. Work draws only on pools that reach its host. And where a pool reaches, all use
 * of its resource comes from a pool or a device, or the pool would promise what is already taken.
 *
 * A host's guard is replaced before its work is checked. So a claim that was planned on the old reach has
 * either committed, and is seen, or must plan again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/json.h"
#include "base/mistakes.h"
#include "base/names.h"
#include "engine/fleet/attributes.h"
#include "engine/kept.h"
#include "miscadmin.h"
#include "store/hosts.h"
#include "store/jobs.h"
#include "store/placements.h"
#include "store/reach.h"
#include "store/reach_lock.h"
#include "store/totals.h"
#include "utils/memutils.h"

int64
DrawnFromPools(const List *placements, const char *resource)
{
	int64 drawn = 0;

	foreach_ptr (Placement, placement, placements)
		foreach_ptr (Share, share, placement->shares)
			if (share->pool && strcmp(share->resource, resource) == 0)
				drawn += share->amount;
	return drawn;
}

/* How much of the resource the placement has from neither a pool nor a device. */
static int64
Unserved(const Placement *placement, const Devices *devices, const char *resource)
{
	int64 amount = (int64) ResourcesGet(placement->resources, resource);

	foreach_ptr (Share, share, PlacementShares(placement, devices))
		if (amount > 0 && (share->pool || share->device) && strcmp(share->resource, resource) == 0)
			amount -= share->amount;
	return Max(amount, 0);
}

static void
CheckDeparture(const Placement *placement, const Pool *pool, bool host_leaves)
{
	const char *name = pool->key->name;

	foreach_ptr (Share, share, placement->shares)
		if (NameEquals(share->pool, name) && strcmp(share->resource, pool->resource->name) == 0)
			ereport(
			    ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
			    host_leaves
			        ? errmsg("host \"%s\" cannot leave the reach of pool \"%s\"", placement->host, name)
			        : errmsg("pool \"%s\" is in use", name),
			    errdetail("Instance %d of job \"%s\" on host \"%s\" draws on it.", placement->instance,
			              placement->job, placement->host),
			    host_leaves
			        ? errhint("Drain the host before changing its attribute \"%s\".", pool->topology)
			        : errhint("Set enabled to false, and release what draws on it. Until then it must keep "
			                  "its name and its resource, and reach that host."));
}

static void
CheckArrival(const Placement *placement, const Devices *devices, const Pool *pool)
{
	const char *resource = pool->resource->name;
	int64 amount = Unserved(placement, devices, resource);

	if (amount > 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("pool \"%s\" would reach host \"%s\", which has \"%s\" in use on no pool",
		               pool->key->name, placement->host, resource),
		        errdetail("Instance %d of job \"%s\" has %s=%s.", placement->instance, placement->job,
		                  resource, AmountToText(resource, amount)),
		        errhint("Release that work, make the change, and adopt it again with force."));
}

/* "gone" are the pools that have ceased to reach the host, and "come" those that have begun to. */
static void
CheckWork(const char *host, const List *gone, const List *come, bool host_has_changed)
{
	List *placements = LatestPlacementsOnHost(host);

	if (placements == NIL)
		return;

	const Fleet *alone = HostLoadAlone(host, SnapshotSelf);
	int slot = FleetFind(alone, host);

	foreach_ptr (Placement, placement, placements)
	{
		CHECK_FOR_INTERRUPTS();
		foreach_ptr (Pool, pool, gone)
			CheckDeparture(placement, pool, host_has_changed);
		foreach_ptr (Pool, pool, come)
			CheckArrival(placement, slot == NO_SLOT ? NULL : alone->hosts[slot].devices, pool);
	}
}

/* The pool of that name and resource, or NULL. */
static const Pool *
Namesake(const Pools *pools, const Pool *pool)
{
	const Pool *found = pools ? NameMapGet(pools->by_name, pool->key->name) : NULL;

	return found && strcmp(found->resource->name, pool->resource->name) == 0 ? found : NULL;
}

/* Those of the first pools that the others do not have with the same reach. */
static Pools *
Difference(const List *pools, const Pools *others)
{
	List *rest = NIL;

	foreach_ptr (Pool, pool, pools)
	{
		const Pool *other = Namesake(others, pool);

		if (!other || !NameEquals(other->topology, pool->topology) ||
		    !NameEquals(other->domain, pool->domain))
			rest = lappend(rest, pool);
	}
	return PoolsCreate(rest);
}

/* What a statement has done to the pools. Each may be NULL. */
typedef struct PoolChange
{
	const Pools *departed;
	const Pools *arrived;
	const Pools *latest;
} PoolChange;

static List *
PoolsLost(const Fleet *fleet, int slot, const PoolChange *change)
{
	List *lost = NIL;

	foreach_ptr (ResourcePools, departed, change->departed ? change->departed->resources : NIL)
		foreach_ptr (Pool, pool, PoolsInReach(fleet, slot, departed))
		{
			const Pool *successor = Namesake(change->latest, pool);

			if (!successor || !PoolReachesHost(fleet, successor, slot))
				lost = lappend(lost, pool);
		}
	return lost;
}

/* One pool for each resource of which the host has none but new ones. */
static List *
FirstPools(const Fleet *fleet, int slot, const PoolChange *change)
{
	List *first = NIL;

	foreach_ptr (ResourcePools, arrived, change->arrived && change->latest ? change->arrived->resources : NIL)
	{
		const List *near = PoolsInReach(fleet, slot, arrived);
		const ResourcePools *all = NameMapGet(change->latest->by_resource, arrived->resource->name);

		if (near != NIL && all && list_length(PoolsInReach(fleet, slot, all)) <= list_length(near))
			first = lappend(first, linitial(near));
	}
	return first;
}

static void
CheckHostOfChange(Fleet *fleet, int slot, const PoolChange *change)
{
	const Host *host = &fleet->hosts[slot];
	List *lost = PoolsLost(fleet, slot, change);
	List *first = FirstPools(fleet, slot, change);
	bool is_affected = lost != NIL;

	/* Short of force, only a host that has some of its own can have work that uses it on no pool. */
	foreach_ptr (Pool, pool, first)
		is_affected |= ResourcesGet(host->allocatable, pool->resource->name) > 0 ||
		               HostUsed(fleet, slot, FleetKey(fleet, KEY_RESOURCE, pool->resource->name)) > 0;
	if (!is_affected)
		return;
	TotalsTouch(host->name);
	CheckWork(host->name, lost, first, false);
}

static Fleet *
LatestFleet(void)
{
	CommandCounterIncrement();

	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	Fleet *fleet = HostsLoad(CurrentMemoryContext, snapshot);

	UnregisterSnapshot(snapshot);
	return fleet;
}

/* What a waiting instance keeps is on no host, so only its pool's name and resource have to last. */
static void
CheckKept(const PoolChange *change)
{
	foreach_ptr (Job, job, change->departed ? JobsThatKeep(SnapshotSelf) : NIL)
		foreach_ptr (Share, share, KeptShares(job->kept))
		{
			const Pool *pool = NameMapGet(change->departed->by_name, share->pool);

			if (pool && !Namesake(change->latest, pool))
				ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
				        errmsg("pool \"%s\" is in use", share->pool),
				        errdetail("Instance %d of job \"%s\" keeps a share of it while it waits.",
				                  share->instance, job->name),
				        errhint("Release the job first."));
		}
}

static bool
IsAlike(const char *one, const char *other)
{
	return pg_strcasecmp(TrimBlanks(one), TrimBlanks(other)) == 0;
}

/* The attribute by which the pool would reach the host, but for letter case and blanks; or NULL. */
static const JsonMember *
NearMiss(const Jsonb *attributes, const Pool *pool)
{
	JsonbValue object = JsonOf(attributes);

	foreach_ptr (JsonMember, member, JsonMembers(&object))
		if (IsAlike(member->key, pool->topology) && IsAlike(JsonToText(&member->value), pool->domain))
			return member;
	return NULL;
}

/* A pool that misses its hosts limits nothing, and nobody would notice. Each takes a pass over the hosts. */
static void
WarnOfNearMisses(const Fleet *fleet, const Pools *arrived, MemoryContext scratch)
{
	const int most_checked = 8;

	for (int i = 0; arrived && i < Min(list_length(arrived->all), most_checked); i++)
	{
		const Pool *pool = list_nth(arrived->all, i);
		bool is_settled = !pool->topology;

		for (int rank = 0; !is_settled && rank < fleet->count; rank++)
			is_settled = PoolReachesHost(fleet, pool, fleet->by_name[rank]);
		for (int rank = 0; !is_settled && rank < fleet->count; rank++)
		{
			MemoryContext caller = MemoryContextSwitchTo(scratch);
			const char *host = fleet->hosts[fleet->by_name[rank]].name;
			const Jsonb *attributes = HostAttributes(fleet, fleet->by_name[rank]);
			const JsonMember *miss = attributes ? NearMiss(attributes, pool) : NULL;

			is_settled = miss != NULL;
			if (miss && MistakeIsNew(MISTAKE_MISSPELT_REACH))
				ereport(WARNING, errmsg("pool \"%s\" reaches no host", pool->key->name),
				        errdetail("It needs \"%s\" to be \"%s\", and host \"%s\" has \"%s\" as \"%s\".",
				                  pool->topology, pool->domain, host, miss->key, JsonToText(&miss->value)),
				        errhint("Letter case and blanks count."));
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
			CHECK_FOR_INTERRUPTS();
		}
	}
}

/* Returns whether some host has work that draws on a pool that has arrived. */
static bool
CheckChange(const PoolChange *change)
{
	Fleet *fleet = LatestFleet();
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (int rank = 0; rank < fleet->count; rank++)
	{
		CHECK_FOR_INTERRUPTS();
		CheckHostOfChange(fleet, fleet->by_name[rank], change);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	WarnOfNearMisses(fleet, change->arrived, scratch);
	MemoryContextDelete(scratch);
	CheckKept(change);
	foreach_ptr (Pool, pool, change->arrived ? change->arrived->all : NIL)
		if (FleetHolders(fleet, FleetKey(fleet, KEY_POOL, pool->key->name))->total != 0)
			return true;
	return false;
}

bool
ReachCheckPools(List *before, List *after)
{
	/* First, since indexing pools is slow if they have very many topologies. */
	if (after != NIL)
		PoolsCheckTopologies();

	PoolChange change = {Difference(before, PoolsCreate(after)), Difference(after, PoolsCreate(before))};

	if (!change.departed && !change.arrived)
		return false;
	ReachLock(PoolsCreate(list_concat_copy(change.departed ? change.departed->all : NIL,
	                                       change.arrived ? change.arrived->all : NIL)));
	change.latest = PoolsRead(FleetCreate(CurrentMemoryContext), SnapshotSelf);
	if (change.arrived)
		PoolsCheckLimits(change.latest);
	return CheckChange(&change);
}

void
ReachCheckTruncate(void)
{
	PoolChange change = {PoolsRead(FleetCreate(CurrentMemoryContext), SnapshotSelf)};

	if (!change.departed)
		return;
	ReachLock(change.departed);
	CheckChange(&change);
}

/* The pools that reach a host with the first attributes, and not one with the second. */
static List *
ReachingOnly(const Jsonb *attributes, const Jsonb *others, const List *topologies)
{
	List *pools = NIL;

	foreach_ptr (char, topology, topologies)
	{
		JsonbValue value;
		const char *domain = JsonGet(attributes, topology, &value) ? JsonToText(&value) : NULL;

		if (domain && !(JsonGet(others, topology, &value) && strcmp(domain, JsonToText(&value)) == 0))
			pools = list_concat(pools, PoolsOfDomain(topology, domain));
	}
	return pools;
}

bool
ReachDiffers(const Jsonb *before, const Jsonb *after)
{
	List *topologies = PoolTopologies(SnapshotSelf);

	return ReachingOnly(before, after, topologies) != NIL || ReachingOnly(after, before, topologies) != NIL;
}

void
ReachCheckHost(const char *host, const Jsonb *before)
{
	const Jsonb *after = HostAttributesRead(host, SnapshotSelf);
	List *topologies = PoolTopologies(SnapshotSelf);

	/* The same statement may have gone on to delete it. */
	if (!after)
		return;
	TotalsTouch(host);
	CheckWork(host, ReachingOnly(before, after, topologies), ReachingOnly(after, before, topologies), true);
}

/* What is wrong with a share of a pool, or NULL. */
static const char *
FaultOfShare(const Fleet *fleet, int slot, const Share *share)
{
	const Pool *pool = PoolFind(fleet, share->pool);

	if (!pool)
		return "does not exist";
	if (strcmp(pool->resource->name, share->resource) != 0)
		return psprintf("does not supply \"%s\"", share->resource);
	return PoolReachesHost(fleet, pool, slot)
	           ? NULL
	           : psprintf("does not reach host \"%s\"", fleet->hosts[slot].name);
}

void
ReachAudit(const Fleet *fleet, const Placement *placement, FindingReporter report, void *arg)
{
	int slot = FleetFind(fleet, placement->host);

	if (slot == NO_SLOT)
		return;
	foreach_ptr (Share, share, placement->shares)
	{
		const char *fault = share->pool ? FaultOfShare(fleet, slot, share) : NULL;

		if (fault)
			report("pool", share->pool,
			       psprintf("%s, yet instance %d of job \"%s\" draws on it", fault, placement->instance,
			                placement->job),
			       arg);
	}
	for (int i = 0; i < placement->resources->count; i++)
	{
		const char *resource = ResourceName(placement->resources, i);
		const ResourcePools *pools = PoolsOfResource(fleet, resource);
		const List *near = pools ? PoolsInReach(fleet, slot, pools) : NIL;
		int64 amount = near != NIL ? Unserved(placement, fleet->hosts[slot].devices, resource) : 0;

		if (amount > 0)
			report("pool", ((const Pool *) linitial(near))->key->name,
			       psprintf("reaches host \"%s\", where instance %d of job \"%s\" has %s=%s on no pool",
			                placement->host, placement->instance, placement->job, resource,
			                AmountToText(resource, amount)),
			       arg);
	}
}
