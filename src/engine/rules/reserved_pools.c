/*
 * reserved_pools.c
 *	  The part of a pool that is reserved for a waiting job.
 *
 * The rule is that for hosts, in reserved.c. But what leaves a pool in time may be on any host, and the pool
 * is then short for work on every host that it reaches.
 */
#include "postgres.h"

#include "engine/kept.h"
#include "engine/rules/reserved.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* Ends after so many are not read. Such work counts as staying, which never delays a reserved job. */
#define MOST_ENDS 256

/* What the reservation needs of the pool, on all its hosts. */
static int64
Needed(Reservation *reservation, const Key *pool)
{
	int64 *needed = reservation->of_pools ? NameMapGet(reservation->of_pools, pool->name) : NULL;

	return needed ? *needed : 0;
}

static void
AddTo(ByteMap **sums, MemoryContext context, const char *pool, int64 amount)
{
	if (!*sums)
		*sums = ByteMapCreate(context);

	ByteMapEntry *entry = NameMapEnter(*sums, pool);

	if (!entry->value)
		entry->value = MemoryContextAllocZero(context, sizeof(int64));
	*(int64 *) entry->value += amount;
}

void
ReservationSumPools(Reservation *reservation)
{
	foreach_ptr (ReservedRoom, room, reservation->rooms)
		foreach_ptr (Share, share, room->needed.shares)
			AddTo(&reservation->of_pools, CurrentMemoryContext, share->pool, share->amount);
}

bool
ReservationHasPoolsOf(const Reservation *reservation, const Resources *amounts)
{
	foreach_ptr (ReservedRoom, room, reservation->of_pools ? reservation->rooms : NIL)
		foreach_ptr (Share, share, room->needed.shares)
			if (ResourcesGet(amounts, share->resource) > 0)
				return true;
	return false;
}

/* Work that the job cannot run beside will have left when it starts, whenever that is. */
static bool
IsInTheWay(Reservation *reservation, const Pool *pool, int64 drawn)
{
	return !reservation->is_promise && drawn > pool->capacity - Needed(reservation, pool->key);
}

/* What the placement, of which that is the tally, will have given back to the pool by the start. */
static int64
GivesBack(Reservation *reservation, const Pool *pool, const Placement *placement, const Tally *tally)
{
	int64 drawn = 0;

	for (int i = 0; i < tally->count; i++)
		drawn += tally->entries[i].key == pool->key ? tally->entries[i].amount : 0;
	if (IsInTheWay(reservation, pool, drawn))
		return drawn;
	if (placement->ends_at == NEVER || (reservation->is_promise && placement->state != PLACEMENT_STOPPING))
		return 0;
	return placement->ends_at <= reservation->starts_at ? drawn : 0;
}

Tally *
ReservedPoolsLeaving(Fleet *fleet, const Placement *placement, const Tally *tally)
{
	Tally *notes = NULL;

	foreach_ptr (Reservation, reservation, fleet->reservations)
		for (int i = 0; reservation->of_pools && i < tally->count; i++)
		{
			const Key *key = tally->entries[i].key;
			const Pool *pool =
			    key->kind == KEY_POOL && Needed(reservation, key) > 0 ? PoolFind(fleet, key->name) : NULL;
			int64 amount = pool ? GivesBack(reservation, pool, placement, tally) : 0;

			if (amount == 0)
				continue;
			notes = notes ? notes : TallyCreate(tally->count * list_length(fleet->reservations));
			TallyAdd(notes, ReservedLeavingKey(fleet, reservation, key), amount);
		}
	return notes;
}

static int64
SumGivenBack(Fleet *fleet, Reservation *reservation, const Pool *pool, const List *placements, bool with_ends)
{
	int64 sum = 0;

	foreach_ptr (Placement, placement, placements)
	{
		CHECK_FOR_INTERRUPTS();
		if (placement->shares && (placement->ends_at != NEVER) == with_ends)
			sum += GivesBack(reservation, pool, placement,
			                 PlacementTally(fleet, PlacementAtItsEnd(fleet, placement)));
	}
	return sum;
}

/* What stored work will have given back by the start. The hosts are gone through only if ends are not enough.
 */
static int64
ReadLeaving(Fleet *fleet, Reservation *reservation, const Pool *pool)
{
	int64 leaving = SumGivenBack(fleet, reservation, pool, reservation->ending_first(fleet, MOST_ENDS), true);

	if (!IsInTheWay(reservation, pool, PoolUsed(fleet, pool) - leaving))
		return leaving;
	for (int slot = 0; slot < fleet->slots; slot++)
		if (fleet->hosts[slot].name && IsInTheWay(reservation, pool, HostUsed(fleet, slot, pool->key)))
			leaving += SumGivenBack(fleet, reservation, pool,
			                        reservation->placements_on(fleet, fleet->hosts[slot].name), false);
	return leaving;
}

/* The same, read again only when stored work has changed. */
static int64
Leaving(Fleet *fleet, Reservation *reservation, const Pool *pool)
{
	if (!reservation->leaving_context)
		reservation->leaving_context = AllocSetContextCreate(GetMemoryChunkContext(reservation),
		                                                     "schedpg leaving", ALLOCSET_SMALL_SIZES);
	if (reservation->leaving_age != fleet->usage->stored_changes)
	{
		MemoryContextReset(reservation->leaving_context);
		reservation->leaving_pools = NULL;
		reservation->leaving_age = fleet->usage->stored_changes;
	}
	if (!reservation->leaving_pools || !NameMapGet(reservation->leaving_pools, pool->key->name))
		AddTo(&reservation->leaving_pools, reservation->leaving_context, pool->key->name,
		      ReadLeaving(fleet, reservation, pool));
	return *(int64 *) NameMapGet(reservation->leaving_pools, pool->key->name);
}

int64
ReservedOfPool(Fleet *fleet, const List *reservations, const Pool *pool, const Reservation **blamed)
{
	int64 most = 0;

	foreach_ptr (Reservation, reservation, reservations)
	{
		if (Needed(reservation, pool->key) == 0)
			continue;

		int64 on_trial = FleetHolders(fleet, ReservedLeavingKey(fleet, reservation, pool->key))->total;
		int64 more = -Min(Leaving(fleet, reservation, pool) + on_trial, PoolUsed(fleet, pool));

		foreach_ptr (Reservation, other, reservations)
			if (ReservationOverlaps(other, reservation))
				more += Needed(other, pool->key);
		if (more > most)
		{
			most = more;
			*blamed = reservation;
		}
	}
	return most;
}
