/*
 * kept.c
 *	  The shares that an instance keeps when it leaves its host, to move or to wait again.
 */
#include "postgres.h"

#include "base/names.h"
#include "base/resource_sum.h"
#include "engine/kept.h"
#include "engine/parts.h"
#include "miscadmin.h"

static Kept *
KeptCreate(int32 instance, List *shares)
{
	Kept *kept = palloc(sizeof(Kept));

	*kept = (Kept){instance, shares};
	return kept;
}

Kept *
KeptOf(const Placement *placement, bool (*is_sticky)(const char *pool))
{
	List *shares = NIL;

	foreach_ptr (Share, share, placement->shares)
		if (share->pool && is_sticky(share->pool))
		{
			shares = lappend(shares, ShareCreate(*share));
			((Share *) llast(shares))->credit = share->amount;
		}
	return shares ? KeptCreate(placement->instance, shares) : NULL;
}

Kept *
KeptInPlace(const Placement *placement)
{
	return KeptCreate(placement->instance, placement->shares);
}

Placement *
PlacementLessKept(const Fleet *fleet, Placement *placement)
{
	if (placement->shares == NIL)
		return placement;

	Placement *freed = PlacementInState(placement, placement->state);

	freed->shares = SharesCopy(placement->shares);
	foreach_ptr (Share, share, freed->shares)
	{
		const Pool *pool = share->pool ? PoolFind(fleet, share->pool) : NULL;

		if (pool && pool->sticky)
			share->credit = share->amount;
	}
	return freed;
}

Placement *
PlacementOnceStopped(const Fleet *fleet, Placement *placement)
{
	if (placement->state == PLACEMENT_STOPPING && !OutcomeInterrupts(placement->outcome))
		return placement;

	Placement *freed = PlacementLessKept(fleet, placement);

	/* Only a holder of sticky pools is worth reading the job for. */
	return PlacementCredit(freed) && fleet->job_restarts(fleet, placement->job) ? freed : placement;
}

Fleet *
FleetEmptiedButKept(Fleet *fleet)
{
	Fleet *emptied = FleetEmptied(fleet, false);

	if (!fleet->usage->may_have_kept || !fleet->config->pools)
		return emptied;

	Tally *kept = TallyCreate(list_length(fleet->config->pools->all));

	foreach_ptr (Pool, pool, fleet->config->pools->all)
		if (FleetHolders(fleet, pool->key)->kept > 0)
			kept->entries[kept->count++] = (TallyEntry){pool->key, FleetHolders(fleet, pool->key)->kept};
	FleetChangeKept(emptied, kept);
	pfree(kept);
	return emptied;
}

static Amount
CreditOf(const List *shares, const char *resource)
{
	Amount credit = 0;

	foreach_ptr (Share, share, shares)
		if (share->credit > 0 && strcmp(share->resource, resource) == 0)
			credit += share->credit;
	return credit;
}

Resources *
PlacementCredit(const Placement *placement)
{
	ResourceItem items[RESOURCES_MAX_COUNT];
	int count = 0;

	for (int i = 0; placement->shares && i < placement->resources->count; i++)
	{
		const char *name = ResourceName(placement->resources, i);

		items[count] = (ResourceItem){name, CreditOf(placement->shares, name)};
		count += items[count].amount > 0;
	}
	return count > 0 ? ResourcesBuild(items, count) : NULL;
}

List *
KeptCopy(const List *kept)
{
	List *copies = NIL;

	foreach_ptr (Kept, one, kept)
		copies = lappend(copies, KeptCreate(one->instance, SharesCopy(one->shares)));
	return copies;
}

List *
KeptUncharged(const List *kept)
{
	List *copies = KeptCopy(kept);

	foreach_ptr (Kept, one, copies)
		foreach_ptr (Share, share, one->shares)
			share->credit = 0;
	return copies;
}

static int
CompareInstances(const ListCell *a, const ListCell *b)
{
	return ((Kept *) lfirst(a))->instance - ((Kept *) lfirst(b))->instance;
}

List *
KeptAdd(const List *kept, const List *more)
{
	List *all = list_concat_copy(kept, more);

	list_sort(all, CompareInstances);
	return all;
}

List *
KeptWithout(const List *kept, const List *placements)
{
	Bitmapset *placed = NULL;
	List *rest = NIL;

	foreach_ptr (Placement, placement, placements)
		placed = bms_add_member(placed, placement->instance);
	foreach_ptr (Kept, one, kept)
		if (!bms_is_member(one->instance, placed))
			rest = lappend(rest, one);
	return rest;
}

List *
KeptNumbers(const List *kept)
{
	List *numbers = NIL;

	foreach_ptr (Kept, one, kept)
		numbers = lappend_int(numbers, one->instance);
	return numbers;
}

bool
KeptEqual(const List *a, const List *b)
{
	if (list_length(a) != list_length(b))
		return false;
	foreach_ptr (Kept, left, a)
	{
		const Kept *right = list_nth(b, foreach_current_index(left));

		if (left->instance != right->instance || !SharesEqual(left->shares, right->shares))
			return false;
	}
	return true;
}

/* The most that one part needs of a resource on any host. */
static int64
MostNeeded(const Request *request, int32 part, const char *resource)
{
	const Part *entry = PartOfNumber(request->parts, part);
	Amount most = part == 0 ? ResourcesGet(request->resources, resource) : 0;

	if (entry)
		most = ResourcesGet(entry->resources, resource);
	foreach_ptr (Override, override, part == 0 ? request->overrides : NIL)
		most = Max(most, ResourcesGet(override->replacements, resource));
	return (int64) most;
}

List *
KeptWithin(const List *kept, const Request *request)
{
	List *within = NIL;

	foreach_ptr (Kept, one, kept)
	{
		List *shares = NIL;

		foreach_ptr (Share, share, SharesCopy(one->shares))
		{
			share->amount = Min(share->amount, MostNeeded(request, share->part, share->resource));
			share->credit = Min(share->credit, share->amount);
			if (share->amount > 0)
				shares = lappend(shares, share);
		}
		if (shares)
			within = lappend(within, KeptCreate(one->instance, shares));
	}
	return within;
}

List *
KeptShares(const List *kept)
{
	List *shares = NIL;

	foreach_ptr (Kept, one, kept)
		foreach_ptr (Share, share, one->shares)
			shares = lappend(shares, ShareCreate((Share){share->part, share->resource, share->amount,
			                                             .pool = share->pool, .instance = one->instance}));
	return shares;
}

const Resources *
KeptAmounts(const List *kept)
{
	if (kept == NIL)
		return ResourcesEmpty();

	ResourceSum *sum = ResourceSumCreate();

	foreach_ptr (Kept, one, kept)
		foreach_ptr (Share, share, one->shares)
			ResourceSumAddOne(sum, share->resource, share->amount);
	return ResourceSumShow(sum, NULL, NULL);
}

Resources *
KeptCredit(const List *kept, const Resources *each, int32 instances)
{
	ResourceItem items[RESOURCES_MAX_COUNT];

	for (int i = 0; i < each->count; i++)
	{
		Amount largest = 0;
		Amount total = 0;

		foreach_ptr (Kept, one, kept)
		{
			Amount credit = CreditOf(one->shares, ResourceName(each, i));

			largest = Max(largest, credit);
			total += credit;
		}
		items[i] = (ResourceItem){ResourceName(each, i), Min(total, largest * instances)};
	}
	return ResourcesBuild(items, each->count);
}

Jsonb *
KeptToJsonb(const List *kept)
{
	return SharesToJsonb(KeptShares(kept), true);
}

List *
KeptFromJsonb(const Jsonb *json)
{
	List *kept = NIL;

	foreach_ptr (Share, share, SharesFromJsonb(json))
	{
		if (!share->pool || share->instance < 1)
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			        errmsg("a share that a job keeps lacks its pool or its instance"));
		if (kept == NIL || ((Kept *) llast(kept))->instance != share->instance)
			kept = lappend(kept, KeptCreate(share->instance, NIL));

		Kept *last = llast(kept);

		share->credit = share->amount;
		last->shares = lappend(last->shares, share);
	}
	return kept;
}

/* Instances that keep nothing have no number yet, and so are counted together under 0. */
const Key *
KeptTakenKey(Fleet *fleet, const char *job, int32 instance)
{
	char *name = psprintf("%d/%s", instance, job);
	const Key *key = FleetKey(fleet, KEY_TAKEN, name);

	pfree(name);
	return key;
}

static int64
Taken(Fleet *fleet, const Request *request, int32 instance)
{
	return FleetHolders(fleet, KeptTakenKey(fleet, request->job, instance))->total;
}

static bool
HasItsLike(const List *choices, const Kept *kept)
{
	foreach_ptr (Kept, choice, choices)
		if (SharesEqual(choice->shares, kept->shares))
			return true;
	return false;
}

List *
KeptChoices(Fleet *fleet, const Request *request)
{
	List *choices = NIL;

	if (!RequestChoosesKept(request))
		return list_make1(request->kept ? linitial(request->kept) : NULL);
	foreach_ptr (Kept, one, request->kept)
	{
		CHECK_FOR_INTERRUPTS();
		if (!HasItsLike(choices, one) && Taken(fleet, request, one->instance) == 0)
			choices = lappend(choices, one);
	}
	return Taken(fleet, request, 0) < request->unkept ? lappend(choices, NULL) : choices;
}

/* A copy of the shares with the instance's credits, or NIL if one is from another pool than the instance's.
 */
static List *
OnCredit(const List *shares, const Kept *kept)
{
	List *credited = SharesCopy(shares);

	foreach_ptr (Share, had, kept->shares)
		foreach_ptr (Share, share, had->pool ? credited : NIL)
		{
			if (share->part != had->part || strcmp(share->resource, had->resource) != 0)
				continue;
			if (!NameEquals(share->pool, had->pool))
				return NIL;
			share->credit = Min(had->credit, share->amount);
		}
	return credited;
}

void
KeptResume(Fleet *fleet, const Request *request, Placement *placement)
{
	placement->is_chosen = RequestChoosesKept(request);
	foreach_ptr (Kept, kept, KeptChoices(fleet, request))
	{
		List *shares = kept ? OnCredit(placement->shares, kept) : NIL;

		if (shares)
		{
			placement->shares = shares;
			placement->instance = kept->instance;
			return;
		}
	}
}

void
KeptAddToKey(StringInfo key, const Request *request)
{
	/* Only a move's instance is known apart from its request. */
	KeyAddText(key, request->kept && !request->avoided ? request->job : NULL);
	foreach_ptr (Share, share, request->kept ? ((Kept *) linitial(request->kept))->shares : NIL)
	{
		int64 figures[] = {share->part, share->credit};

		KeyAddText(key, share->device ? share->device : share->pool);
		KeyAddBytes(key, figures, sizeof(figures));
	}
	KeyAddText(key, NULL);
}
