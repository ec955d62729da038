/*
 * reservation.c
 *	  A reservation as a value: its rooms, whom it holds off, and the index that finds it among a fleet's.
 */
#include "postgres.h"

#include "base/names.h"
#include "common/hashfn.h"
#include "engine/rules/reserved.h"
#include "miscadmin.h"
#include "utils/memutils.h"

typedef struct ReservationIndex
{
	ByteMap *rooms_by_host; /* a List of ReservedRoom */
	ByteMap *by_job;
	ByteMap *by_gang;  /* the one that Prevailing picks */
	ByteMap *by_queue; /* a List of Reservation */
	List *of_hosts;
	bool has_promises;
} ReservationIndex;

#define IndexOf(reservations) (((const Reservation *) linitial(reservations))->index)

static List *
AddDeviceShare(List *shares, const DeviceShare *added)
{
	foreach_ptr (DeviceShare, share, shares)
		if (strcmp(share->name, added->name) == 0)
		{
			share->amount += added->amount;
			return shares;
		}

	DeviceShare *share = palloc(sizeof(DeviceShare));

	*share = (DeviceShare){pstrdup(added->name), added->amount};
	return lappend(shares, share);
}

void
ReservedRoomAddPool(ReservedRoom *room, const Share *added)
{
	foreach_ptr (Share, share, room->needed.shares)
		if (strcmp(share->pool, added->pool) == 0)
		{
			share->amount += added->amount;
			return;
		}
	room->needed.shares =
	    lappend(room->needed.shares, ShareCreate((Share){.resource = pstrdup(added->resource),
	                                                     .amount = added->amount,
	                                                     .pool = pstrdup(added->pool)}));
}

static int
CompareRooms(const ListCell *a, const ListCell *b)
{
	return strcmp(((ReservedRoom *) lfirst(a))->needed.host, ((ReservedRoom *) lfirst(b))->needed.host);
}

List *
ReservedRoomsOf(const List *placements)
{
	ByteMap *by_host = ByteMapCreate(CurrentMemoryContext);
	List *rooms = NIL;

	foreach_ptr (Placement, placement, placements)
	{
		ByteMapEntry *entry = NameMapEnter(by_host, placement->host);
		ReservedRoom *room = entry->value;

		CHECK_FOR_INTERRUPTS();
		if (!room)
		{
			room = entry->value = palloc0(sizeof(ReservedRoom));
			room->needed = (Placement){.host = pstrdup(placement->host), .resources = ResourcesEmpty()};
			rooms = lappend(rooms, room);
		}
		room->needed.resources = ResourcesAdd(room->needed.resources, placement->resources);
		room->needed.exclusive |= placement->exclusive;
		foreach_ptr (DeviceShare, share, placement->devices)
			room->needed.devices = AddDeviceShare(room->needed.devices, share);
		foreach_ptr (Share, share, placement->shares)
			if (share->pool && share->amount > share->credit)
				ReservedRoomAddPool(room, &(Share){.resource = share->resource,
				                                   .amount = share->amount - share->credit,
				                                   .pool = share->pool});
	}
	list_sort(rooms, CompareRooms);
	return rooms;
}

/* Of two for one job or gang, either of which may be NULL: the first promise, or else the last reservation.
 */
static Reservation *
Prevailing(Reservation *a, Reservation *b)
{
	if (!a || !b)
		return a ? a : b;

	Reservation *first = a->number < b->number ? a : b;

	return first->is_promise ? first : first == a ? b : a;
}

/* Lists the reservation under the queue, and under each one above it. */
static void
IndexByQueue(ReservationIndex *index, Reservation *reservation, const char *path)
{
	for (Size length = strlen(path); length > 0; length--)
	{
		if (path[length] != '\0' && path[length] != '.')
			continue;

		ByteMapEntry *entry = ByteMapEnter(index->by_queue, path, length);

		if (!entry->value || llast((List *) entry->value) != reservation)
			entry->value = lappend(entry->value, reservation);
	}
}

void
ReservationsIndex(const List *reservations)
{
	if (reservations == NIL)
		return;

	ReservationIndex *index = palloc(sizeof(ReservationIndex));
	int number = 0;

	*index = (ReservationIndex){.rooms_by_host = ByteMapCreate(CurrentMemoryContext),
	                            .by_job = ByteMapCreate(CurrentMemoryContext),
	                            .by_gang = ByteMapCreate(CurrentMemoryContext),
	                            .by_queue = ByteMapCreate(CurrentMemoryContext)};
	foreach_ptr (Reservation, reservation, reservations)
	{
		reservation->number = number++;
		reservation->index = index;
		index->has_promises |= reservation->is_promise;
		NameMapEnter(index->by_job, reservation->job)->value = reservation;
		if (reservation->gang)
		{
			ByteMapEntry *entry = NameMapEnter(index->by_gang, reservation->gang);

			entry->value = Prevailing(entry->value, reservation);
		}
		foreach_ptr (char, path, reservation->queues)
			IndexByQueue(index, reservation, path);
		if (reservation->rooms)
			index->of_hosts = lappend(index->of_hosts, reservation);
		foreach_ptr (ReservedRoom, room, reservation->rooms)
		{
			ByteMapEntry *entry = NameMapEnter(index->rooms_by_host, room->needed.host);

			room->reservation = reservation;
			entry->value = lappend(entry->value, room);
		}
	}
}

static bool
IsFor(const Reservation *reservation, const char *job, const char *gang)
{
	return NameEquals(job, reservation->job) || (gang && NameEquals(gang, reservation->gang));
}

Reservation *
ReservationFind(const Fleet *fleet, const char *job, const char *gang)
{
	if (fleet->reservations == NIL)
		return NULL;

	const ReservationIndex *index = IndexOf(fleet->reservations);

	return Prevailing(job ? NameMapGet(index->by_job, job) : NULL,
	                  gang ? NameMapGet(index->by_gang, gang) : NULL);
}

bool
FleetHasPromises(const Fleet *fleet)
{
	return fleet->reservations && IndexOf(fleet->reservations)->has_promises;
}

Reservation *
PromiseFind(const Fleet *fleet, const char *job, const char *gang)
{
	Reservation *found = FleetHasPromises(fleet) ? ReservationFind(fleet, job, gang) : NULL;

	return found && found->is_promise ? found : NULL;
}

const List *
ReservationsOfHosts(const Fleet *fleet)
{
	return fleet->reservations ? IndexOf(fleet->reservations)->of_hosts : NIL;
}

const List *
ReservationsUnder(const Fleet *fleet, const char *queue)
{
	return fleet->reservations ? NameMapGet(IndexOf(fleet->reservations)->by_queue, queue) : NIL;
}

bool
ReservationHoldsOff(const Fleet *fleet, const Reservation *reservation, const Request *request)
{
	if (reservation->is_promise)
		return !IsFor(reservation, request->job, request->gang);
	if (bms_is_member(reservation->number, request->precedes) ||
	    IsFor(reservation, request->job, request->gang))
		return false;

	TimestampTz ends_at = RequestEnd(request, fleet->now);

	return (ends_at == NEVER || ends_at > reservation->starts_at) &&
	       !PromiseFind(fleet, request->job, request->gang);
}

List *
ReservationsAgainst(const Fleet *fleet, const Request *request)
{
	List *against = NIL;

	foreach_ptr (Reservation, reservation, ReservationsOfHosts(fleet))
		if (ReservationHoldsOff(fleet, reservation, request))
			against = lappend(against, reservation);
	return against;
}

static uint64
HashOfEntry(const char *name, int64 amount)
{
	return hash_bytes_extended((const unsigned char *) name, (int) strlen(name), amount);
}

uint64
ReservationHash(const Reservation *reservation)
{
	uint64 hash = HashPair(reservation->arrival, reservation->starts_at);

	foreach_ptr (ReservedRoom, room, reservation->rooms)
	{
		const Placement *needed = &room->needed;
		uint64 entries = 0;

		for (int i = 0; !needed->exclusive && i < needed->resources->count; i++)
			entries +=
			    HashOfEntry(ResourceName(needed->resources, i), (int64) ResourceAmount(needed->resources, i));
		foreach_ptr (DeviceShare, share, needed->exclusive ? NIL : needed->devices)
			entries += HashOfEntry(share->name, share->amount);
		foreach_ptr (Share, share, needed->shares)
			entries += HashOfEntry(share->pool, -share->amount);
		hash += HashOfEntry(needed->host, (int64) entries);
	}
	return hash;
}

const uint64 *
ReservedHosts(const Fleet *fleet, Reservation *reservation)
{
	MemoryContext context = GetMemoryChunkContext(reservation);
	Size size = sizeof(uint64) * BlockOf(fleet->capacity);

	if (reservation->hosts && reservation->hosts_age == fleet->changes->length)
		return reservation->hosts;
	if (!reservation->hosts)
		reservation->hosts = MemoryContextAlloc(context, size);
	memset(reservation->hosts, 0, size);
	foreach_ptr (ReservedRoom, room, reservation->rooms)
	{
		int slot = FleetFind(fleet, room->needed.host);

		if (slot != NO_SLOT)
			BitAssign(reservation->hosts, slot, true);
	}
	reservation->hosts_age = fleet->changes->length;
	return reservation->hosts;
}

static int
CompareNumbers(const void *reservation, const void *cell)
{
	return ((const Reservation *) reservation)->number -
	       ((Reservation *) lfirst((const ListCell *) cell))->number;
}

List *
ReservedRoomsOn(const Fleet *fleet, const List *reservations, int slot)
{
	List *rooms = NIL;

	if (reservations == NIL)
		return NIL;

	const List *all = NameMapGet(IndexOf(reservations)->rooms_by_host, fleet->hosts[slot].name);

	foreach_ptr (ReservedRoom, room, all)
		if (bsearch(room->reservation, reservations->elements, list_length(reservations), sizeof(ListCell),
		            CompareNumbers))
			rooms = lappend(rooms, room);
	return rooms;
}
