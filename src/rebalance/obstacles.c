/*
 * obstacles.c
 *	  The instances that keep a waiting one from a host.
 *
 * Suspects are lifted in a promising order until the claim's tests admit the request. Then each that can be
 * spared is put back. So the order decides only how few are found, and never whether they suffice.
 */
#include "postgres.h"

#include "base/names.h"
#include "common/hashfn.h"
#include "engine/fleet/pools.h"
#include "engine/fleet/topology.h"
#include "engine/rules/groups.h"
#include "miscadmin.h"
#include "rebalance/obstacles.h"
#include "utils/memutils.h"

/* Of the instances that draw on a pool from other hosts, about so many are looked at. */
#define MOST_POOL_USERS 64

/* Passing over so many hosts counts as looking at one instance. */
#define HOSTS_PER_LOOK 1024

typedef struct Suspect
{
	Mover *mover;
	int position;
	bool is_lifted;
	double bulk;
	int moves;          /* 0 until MovesOf is asked */
	const char *device; /* the first that it has on the host, or "" */
	int sharers;        /* how many suspects have that device */
} Suspect;

typedef struct Inquiry
{
	Draft *draft;
	const Request *request;
	int host;
	uint32 variant;
	double need[DRAFT_MAX_RESOURCES];
	List *suspects;
	int64 looked_at;
	MemoryContext scratch; /* for one test */
} Inquiry;

double
Handicap(uint32 variant, int choice)
{
	return variant == 0 ? 1 : 1 + murmurhash32(murmurhash32(variant) + choice) / (double) PG_UINT32_MAX;
}

static bool
IsAdmitted(const Inquiry *inquiry)
{
	Draft *draft = inquiry->draft;
	const DraftHost *host = &draft->hosts[inquiry->host];

	if (!SizeFits(draft, inquiry->need, host->free))
		return false;

	Fleet *fleet = DraftFleet(draft);
	MemoryContext caller = MemoryContextSwitchTo(inquiry->scratch);
	bool is_admitted = DecisionAdmits(DecisionCreateUnranked(fleet, inquiry->request), host->slot);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(inquiry->scratch);
	return is_admitted;
}

bool
SharesBalance(const Request *request, const Mover *mover)
{
	foreach_ptr (PlacementGroup, group, request->groups)
		if (group->strict && group->policy == GROUP_BALANCED &&
		    NamesContain(mover->placement->groups, group->name))
			return true;
	return false;
}

static bool
IsSuspected(const Inquiry *inquiry, const Mover *mover)
{
	foreach_ptr (Suspect, suspect, mover->at == inquiry->host ? NIL : inquiry->suspects)
		if (suspect->mover == mover)
			return true;
	return false;
}

static void
AddSuspect(Inquiry *inquiry, Mover *mover)
{
	Draft *draft = inquiry->draft;

	CHECK_FOR_INTERRUPTS();
	inquiry->looked_at++;

	/* A move within a balance would be judged beside members that are not there yet. */
	if (mover->note || SharesBalance(inquiry->request, mover) || IsSuspected(inquiry, mover) ||
	    !MoverMayMove(draft, mover))
		return;

	Suspect *suspect = palloc(sizeof(Suspect));
	const List *devices = mover->at == inquiry->host ? MoverPlacement(mover)->devices : NIL;

	*suspect = (Suspect){.mover = mover,
	                     .position = list_length(inquiry->suspects),
	                     .bulk = MoverShare(draft, mover),
	                     .device = devices ? ((DeviceShare *) linitial(devices))->name : ""};
	inquiry->suspects = lappend(inquiry->suspects, suspect);
}

/* The members of the request's "apart" groups on the other hosts of the same domain. */
static void
AddPeers(Inquiry *inquiry, const PlacementGroup *group)
{
	Draft *draft = inquiry->draft;
	const Key *key = FleetKey(DraftFleet(draft), KEY_GROUP, group->name);
	const Topology *topology = TopologyGet(DraftFleet(draft), group->topology);
	int domain = DomainOf(topology, draft->hosts[inquiry->host].slot);
	List *hosts = NIL;

	foreach_int (host, DraftHostsHolding(draft, key))
		if (host != inquiry->host && DomainOf(topology, draft->hosts[host].slot) == domain)
			hosts = lappend_int(hosts, host);
	foreach_int (host, hosts)
		foreach_ptr (Mover, mover, DraftMoversOn(draft, host))
			if (MoverIsIn(mover, key))
				AddSuspect(inquiry, mover);
}

static bool
DrawsOn(const Mover *mover, const Pool *pool)
{
	foreach_ptr (Share, share, MoverPlacement(mover)->shares)
		if (NameEquals(share->pool, pool->key->name))
			return true;
	return false;
}

/* Those on other hosts. A move frees nothing of a sticky pool. */
static void
AddPoolUsers(Inquiry *inquiry, const char *resource)
{
	Draft *draft = inquiry->draft;
	Fleet *fleet = DraftFleet(draft);
	const ResourcePools *pools = PoolsOfResource(fleet, resource);
	int most = list_length(inquiry->suspects) + MOST_POOL_USERS;

	foreach_ptr (Pool, pool, pools ? PoolsInReach(fleet, draft->hosts[inquiry->host].slot, pools) : NIL)
	{
		if (pool->sticky || !pool->enabled)
			continue;
		inquiry->looked_at += draft->host_count / BLOCK_HOSTS;
		for (int host = 0; host < draft->host_count && list_length(inquiry->suspects) < most; host++)
			if (host != inquiry->host && HostUsed(fleet, draft->hosts[host].slot, pool->key) > 0)
				foreach_ptr (Mover, mover, DraftMoversOn(draft, host))
					if (DrawsOn(mover, pool))
						AddSuspect(inquiry, mover);
	}
}

static void
AddRemoteSuspects(Inquiry *inquiry)
{
	const Resources *total = RequestTotal(inquiry->request);

	foreach_ptr (PlacementGroup, group, inquiry->request->groups)
		if (group->strict && group->policy == GROUP_APART && group->topology)
			AddPeers(inquiry, group);
	for (int i = 0; i < total->count; i++)
		AddPoolUsers(inquiry, ResourceName(total, i));
}

/* One if some host has room for it. Otherwise at least one other must make way. */
static int
MovesOf(Inquiry *inquiry, Suspect *suspect)
{
	const Draft *draft = inquiry->draft;
	int host = 0;

	if (suspect->moves > 0)
		return suspect->moves;
	CHECK_FOR_INTERRUPTS();
	while (host < draft->host_count &&
	       !(SizeFits(draft, suspect->mover->size, draft->hosts[host].free) && host != inquiry->host &&
	         host != suspect->mover->home && HostTakesWork(draft, host)))
		host++;
	inquiry->looked_at += host / HOSTS_PER_LOOK;
	return suspect->moves = host < draft->host_count ? 1 : 2;
}

/* Those of one device stand together, and the device that the fewest share comes first. */
static int
CompareSuspects(const ListCell *left, const ListCell *right)
{
	const Suspect *a = lfirst(left);
	const Suspect *b = lfirst(right);
	int order = a->sharers != b->sharers ? a->sharers - b->sharers : strcmp(a->device, b->device);

	if (order == 0)
		order = (a->bulk > b->bulk) - (a->bulk < b->bulk);
	return order != 0 ? order : a->position - b->position;
}

/* Returns whether any has a device. */
static bool
SortSuspects(Inquiry *inquiry)
{
	ByteMap *by_device = ByteMapCreate(CurrentMemoryContext);
	bool has_devices = false;

	foreach_ptr (Suspect, suspect, inquiry->suspects)
		if (suspect->device[0])
		{
			ByteMapEntry *entry = NameMapEnter(by_device, suspect->device);

			entry->value = lappend(entry->value, suspect);
			has_devices = true;
		}
	foreach_ptr (Suspect, suspect, inquiry->suspects)
		suspect->sharers = list_length(NameMapGet(by_device, suspect->device));
	list_sort(inquiry->suspects, CompareSuspects);
	return has_devices;
}

/* The suspect that frees the most of what the host lacks, for each move; of equals, the smallest. */
static Suspect *
BestCover(Inquiry *inquiry)
{
	const Draft *draft = inquiry->draft;
	const double *free = draft->hosts[inquiry->host].free;
	Suspect *best = NULL;
	double most = 0;

	inquiry->looked_at += list_length(inquiry->suspects) / BLOCK_HOSTS;
	foreach_ptr (Suspect, suspect, inquiry->suspects)
	{
		double cover = 0;

		for (int i = 0;
		     !suspect->is_lifted && suspect->mover->at == inquiry->host && i < draft->resource_count; i++)
			if (inquiry->need[i] > Max(free[i], 0))
				cover += Min(suspect->mover->size[i] / (inquiry->need[i] - free[i]), 1);
		cover /= Handicap(inquiry->variant, inquiry->draft->host_count + suspect->position);
		if (cover == 0 || cover < most || (cover == most && suspect->bulk >= best->bulk))
			continue;
		cover /= MovesOf(inquiry, suspect);
		if (cover > most || (cover == most && suspect->bulk < best->bulk))
		{
			best = suspect;
			most = cover;
		}
	}
	return best;
}

static void
SetLifted(const Inquiry *inquiry, Suspect *suspect, bool is_lifted)
{
	const Mover *mover = suspect->mover;

	if (suspect->is_lifted != is_lifted)
		DraftOccupy(inquiry->draft, mover->arrival ? mover->arrival : mover->lifted, is_lifted ? -1 : 1);
	suspect->is_lifted = is_lifted;
}

/* It leaves the draft as it was. Without "covers_first" it goes by the sorted order alone. */
static bool
TryOrder(Inquiry *inquiry, bool covers_first, Obstacles *found)
{
	List *lifted = NIL;

	for (Suspect *best; covers_first && (best = BestCover(inquiry));)
	{
		SetLifted(inquiry, best, true);
		lifted = lappend(lifted, best);
		covers_first = list_length(lifted) < inquiry->draft->asked->max_moves;
	}

	bool is_admitted = IsAdmitted(inquiry);

	foreach_ptr (Suspect, suspect, inquiry->suspects)
		if (!is_admitted && !suspect->is_lifted)
		{
			SetLifted(inquiry, suspect, true);
			lifted = lappend(lifted, suspect);
			is_admitted = IsAdmitted(inquiry);
		}
	*found = (Obstacles){0};
	for (int i = list_length(lifted) - 1; is_admitted && i >= 0; i--)
	{
		Suspect *suspect = list_nth(lifted, i);
		bool is_at_home = suspect->mover->at == suspect->mover->home;

		SetLifted(inquiry, suspect, false);
		if (IsAdmitted(inquiry))
			continue;
		SetLifted(inquiry, suspect, true);
		found->movers = lappend(found->movers, suspect->mover);
		found->least_moves += is_at_home;
		found->moves += MovesOf(inquiry, suspect) - !is_at_home;
		found->bulk += suspect->bulk;
	}
	foreach_ptr (Suspect, suspect, lifted)
		SetLifted(inquiry, suspect, false);
	return is_admitted;
}

/* The amounts do not tell which device to clear, so where there are devices both orders are tried. */
static bool
TryOrders(Inquiry *inquiry, Obstacles *found)
{
	bool has_devices = SortSuspects(inquiry);
	Obstacles by_device;

	if (!TryOrder(inquiry, true, found))
		return false;
	if (has_devices && found->moves > 1 && TryOrder(inquiry, false, &by_device) &&
	    by_device.moves < found->moves)
		*found = by_device;
	return true;
}

/* By a group whose members stay where they are: they hold a balance, or each other. */
static bool
DomainIsClosed(Fleet *fleet, const Request *request, int slot)
{
	Request bound = *request;

	bound.groups = bound.group_names = NIL;
	foreach_ptr (PlacementGroup, group, request->groups)
		if (group->policy == GROUP_BALANCED ||
		    (group->policy == GROUP_TOGETHER &&
		     FleetHolders(fleet, FleetKey(fleet, KEY_GROUP, group->name))->total > 1))
		{
			bound.groups = lappend(bound.groups, group);
			bound.group_names = lappend(bound.group_names, unconstify(char *, group->name));
		}
	return bound.groups && !GroupsAdmitDomains(DecisionCreateUnranked(fleet, &bound), slot);
}

static bool
Inquire(Inquiry *inquiry, Obstacles *found)
{
	Draft *draft = inquiry->draft;
	int slot = draft->hosts[inquiry->host].slot;
	Decision *decision = DecisionCreateUnranked(DraftFleet(draft), inquiry->request);
	bool looks_further = (decision->depends & (ON_PEERS | ON_POOL)) != 0;

	if (DecisionRefuserWithin(decision, ON_HOST | ON_SERVICE | ON_TIME, slot, &(Verdict){0}) ||
	    DomainIsClosed(decision->fleet, inquiry->request, slot))
		return false;
	DraftMeasure(draft, DecisionDemand(decision, slot)->resources, inquiry->need);
	foreach_ptr (Mover, mover, DraftMoversOn(draft, inquiry->host))
		AddSuspect(inquiry, mover);
	if (looks_further)
		AddRemoteSuspects(inquiry);
	return TryOrders(inquiry, found);
}

bool
ObstaclesFind(Draft *draft, const Request *request, int host, uint32 variant, Obstacles *found, int64 *effort)
{
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg obstacles", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Inquiry inquiry = {.draft = draft,
	                   .request = request,
	                   .host = host,
	                   .variant = variant,
	                   .looked_at = 1,
	                   .scratch = AllocSetContextCreate(context, "schedpg decision", ALLOCSET_DEFAULT_SIZES)};
	bool is_found = Inquire(&inquiry, found);

	MemoryContextSwitchTo(caller);
	found->movers = is_found ? list_copy(found->movers) : NIL;
	*effort -= inquiry.looked_at;
	MemoryContextDelete(context);
	return is_found;
}
