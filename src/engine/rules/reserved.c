/*
 * reserved.c
 *	  The predicate that keeps other work off the hosts reserved for a waiting job.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/rules/reserved.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

bool
ReservationLetsIn(const Fleet *fleet, const Request *request)
{
	const Reservation *reservation = fleet->reservation;

	return !reservation || NameEquals(request->job, reservation->job) ||
	       (request->gang && NameEquals(request->gang, reservation->gang)) ||
	       (request->duration && TimeAfter(fleet->now, request->duration) <= reservation->starts_at);
}

static void
LookUpHosts(Reservation *reservation, const Fleet *fleet)
{
	Size size = sizeof(uint64) * BlockOf(fleet->capacity);
	ListCell *cell;

	if (!reservation->words)
		reservation->words = MemoryContextAlloc(GetMemoryChunkContext(reservation), size);
	memset(reservation->words, 0, size);
	foreach (cell, reservation->hosts)
	{
		int slot = FleetFind(fleet, lfirst(cell));

		if (slot != NO_SLOT)
			BitAssign(reservation->words, slot, true);
	}
	reservation->words_age = fleet->changes->length;
}

const uint64 *
ReservedHosts(const Fleet *fleet)
{
	Reservation *reservation = fleet->reservation;

	if (!reservation->words || reservation->words_age != fleet->changes->length)
		LookUpHosts(reservation, fleet);
	return reservation->words;
}

void *
ReservedPrepare(Decision *decision)
{
	if (ReservationLetsIn(decision->fleet, decision->request))
		return NULL;
	ReservedHosts(decision->fleet);
	return decision->fleet->reservation;
}

void
ReservedNarrowFleet(Decision *decision, void *state, uint64 *hosts)
{
	for (int block = 0; block < FleetBlocks(decision->fleet); block++)
		hosts[block] &= ~((const Reservation *) state)->words[block];
}

bool
ReservedAdmits(Decision *decision, void *state, int slot, Verdict *verdict)
{
	const Reservation *reservation = state;

	return !BitIsSet(reservation->words, slot) ||
	       Reject(verdict, "is reserved for job \"%s\"", reservation->job);
}
