/*
 * parking.c
 *	  Which parked jobs are worth another try: those for which a host that has come free has room.
 *
 * A job is parked when it does not fit, and could not come to fit by more being placed. That stays true until
 * a host loses work or changes, the configuration changes, a window ends, or the reservation lets go of a
 * host. Room in a pool serves many hosts, so it wakes every job that asks for a resource of pools.
 */
#include "postgres.h"

#include "cycle/line.h"
#include "engine/rules/reserved.h"
#include "engine/rules/windows.h"
#include "port/pg_bitutils.h"

/* Past the first, the offers are merged into their maximum. Past the second, every parked job is woken. */
#define MOST_OFFERS 32
#define MOST_MERGED_OFFERS 256

Footprint
LineRoomOn(const Line *line, const uint64 *hosts)
{
	Fleet *fleet = line->view->fleet;
	Footprint most = FootprintUnbounded();

	for (int i = 0; i < line->backlog->resource_count; i++)
	{
		const ResourceColumn *column = ResourceColumnGet(fleet, line->backlog->resources[i]);

		if (PoolsOfResource(fleet, line->backlog->resources[i]))
			continue;
		most.amounts[i] = 0;
		for (int block = 0; block < FleetBlocks(fleet); block++)
			if (!hosts)
				most.amounts[i] = Max(most.amounts[i], column->most_free[block]);
			else
				foreach_bit (bit, hosts[block])
					most.amounts[i] = Max(most.amounts[i], column->free[block * BLOCK_HOSTS + bit]);
	}
	return most;
}

/* A reservation may keep the fellow members of its job's placement groups from any host. */
static const uint64 *
HostsHeldBy(const Fleet *fleet, Reservation *reservation)
{
	return reservation->groups ? fleet->present : ReservedHosts(fleet, reservation);
}

static void
AddOffer(Sieve *sieve, Footprint offer)
{
	Footprint *last = &sieve->offers[MOST_OFFERS - 1];

	if (sieve->offer_count < MOST_OFFERS)
		sieve->offers[sieve->offer_count++] = offer;
	else
		for (int i = 0; i < (int) lengthof(offer.amounts); i++)
			last->amounts[i] = Max(last->amounts[i], offer.amounts[i]);
}

/*
 * A host that reservations hold offers what is free to work that will end in time, and less to the rest. A
 * resource of pools has no column, and rules no job out.
 */
static void
OfferHost(Line *line, ResourceColumn *const *columns, int slot, const List *held_by, double seconds)
{
	Fleet *fleet = line->view->fleet;
	Footprint offer = FootprintUnbounded();

	for (int i = 0; i < line->backlog->resource_count; i++)
		if (columns[i])
			offer.amounts[i] = columns[i]->free[slot];
	if (held_by && BitIsSet(line->backlog->reserved, slot))
	{
		Tally *peak = ReservedPeak(fleet, held_by, slot);
		Footprint beside = offer;

		for (int i = 0; peak && i < line->backlog->resource_count; i++)
			if (columns[i])
				beside.amounts[i] = (double) ReservedFree(fleet, slot, peak, columns[i]->key);
		if (peak)
			AddOffer(&line->sieve, beside);
		offer.amounts[FOOTPRINT_EXTRA] = seconds;
	}
	AddOffer(&line->sieve, offer);
}

void
LineMeasureOffers(Line *line)
{
	Fleet *fleet = line->view->fleet;
	Sieve *sieve = &line->sieve;
	ResourceColumn *columns[BACKLOG_RESOURCES];
	double seconds;
	const List *held_by = LineHeldBy(line, &seconds);
	int count = 0;

	if (!sieve->offers)
		sieve->offers = MemoryContextAlloc(line->context, sizeof(Footprint) * MOST_OFFERS);
	sieve->offer_count = 0;
	for (int i = 0; i < line->backlog->resource_count; i++)
		columns[i] = PoolsOfResource(fleet, line->backlog->resources[i])
		                 ? NULL
		                 : ResourceColumnGet(fleet, line->backlog->resources[i]);

	/* A job that a reservation held off may have come before it since. */
	foreach_ptr (Reservation, reservation, ReservationsOfHosts(fleet))
		if (bms_is_member(reservation->number, line->precedes))
			AddOffer(sieve, LineRoomOn(line, HostsHeldBy(fleet, reservation)));
	for (int block = 0; block < FleetBlocks(fleet) && !sieve->takes_parked; block++)
		foreach_bit (bit, (line->backlog->offered[block] | fleet->freed[block]) & fleet->enabled[block])
		{
			OfferHost(line, columns, block * BLOCK_HOSTS + bit, held_by, seconds);
			sieve->takes_parked = ++count > MOST_MERGED_OFFERS;
		}
}

void
LineMeasure(Line *line)
{
	line->measured_at = line->placed;
	if (line->view->fleet->plain)
	{
		line->sieve.takes_parked = true;
		return;
	}
	line->sieve.ceiling = LineRoomOn(line, NULL);
	LineMeasureOffers(line);
}

/* When the reservations change, the hosts of the last ones come free. */
static void
NoteReservations(Backlog *backlog, Fleet *fleet)
{
	uint64 hash = 0;

	foreach_ptr (Reservation, reservation, fleet->reservations)
		hash += ReservationHash(reservation);
	for (int block = 0; hash != backlog->reservations_hash && block < FleetBlocks(fleet); block++)
	{
		fleet->freed[block] |= backlog->reserved[block];
		backlog->reserved[block] = 0;
	}
	fleet->usage->has_freed_pools |= hash != backlog->reservations_hash;
	backlog->reservations_hash = hash;
	foreach_ptr (Reservation, reservation, fleet->reservations)
	{
		const uint64 *hosts = HostsHeldBy(fleet, reservation);
		PendingJob *target = BacklogFind(backlog, reservation->job);

		for (int block = 0; block < FleetBlocks(fleet); block++)
			backlog->reserved[block] |= hosts[block];

		/* The offers leave out the room that is reserved for it. */
		if (target && target->is_parked)
		{
			target->is_parked = false;
			BacklogTouch(target);
		}
	}
}

/* The hosts of a window come free at its end, and also if the clock is set back. */
static void
NoteWindows(Backlog *backlog, Fleet *fleet)
{
	bool any = false;
	dlist_iter each;

	foreach_ptr (Window, window, fleet->config->windows)
		if (window->ends_at > backlog->seen_at &&
		    (window->ends_at <= fleet->now || fleet->now < backlog->seen_at))
		{
			WindowAddHosts(fleet, window, fleet->freed);
			any = true;
		}
	backlog->seen_at = fleet->now;
	if (any)
		dlist_foreach(each, &backlog->rotation)
		{
			PendingJob *job = dlist_container(PendingJob, in_rotation, each.cur);

			job->hopeless_in = 0;
			BacklogTouch(job);
		}
}

static bool
AsksForPools(const Fleet *fleet, const PendingJob *job)
{
	for (int i = 0; job->each && i < job->each->count; i++)
		if (PoolsOfResource(fleet, ResourceName(job->each, i)))
			return true;
	return false;
}

static void
NotePools(Backlog *backlog, Fleet *fleet)
{
	dlist_iter each;

	if (fleet->config->pools && fleet->usage->has_freed_pools)
		dlist_foreach(each, &backlog->rotation)
		{
			PendingJob *job = dlist_container(PendingJob, in_rotation, each.cur);

			if (job->is_parked && AsksForPools(fleet, job))
			{
				job->is_parked = false;
				BacklogTouch(job);
			}
		}
	fleet->usage->has_freed_pools = false;
}

void
LineNoteChanges(Line *line)
{
	Backlog *backlog = line->backlog;
	Fleet *fleet = line->view->fleet;

	if (backlog->config_generation != fleet->config->generation)
		memcpy(fleet->freed, fleet->present, sizeof(uint64) * FleetBlocks(fleet));
	backlog->config_generation = fleet->config->generation;
	NoteWindows(backlog, fleet);
	NoteReservations(backlog, fleet);

	/*
	 * What a plan took is free again unless the fleet shows it as taken, and it is simpler to offer it
	 * anyway.
	 */
	for (int block = 0; block < FleetBlocks(fleet); block++)
	{
		backlog->offered[block] |= backlog->taken[block];
		fleet->usage->has_freed_pools |= backlog->taken[block] != 0;
		backlog->taken[block] = 0;
	}
	NotePools(backlog, fleet);
}

bool
LineTakeFreed(Line *line)
{
	Fleet *fleet = line->view->fleet;
	uint64 any = 0;

	for (int block = 0; block < FleetBlocks(fleet); block++)
	{
		any |= fleet->freed[block];
		line->backlog->offered[block] |= fleet->freed[block];
		fleet->freed[block] = 0;
	}
	return any != 0;
}

void
LineEndOffers(Line *line)
{
	memset(line->backlog->offered, 0, sizeof(uint64) * FleetBlocks(line->view->fleet));
}
