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

static bool
EndsBy(const Request *request, TimestampTz limit)
{
	return request->duration && DatumGetTimestampTz(DirectFunctionCall2(
	                                timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()),
	                                PointerGetDatum(request->duration))) <= limit;
}

bool
ReservationLetsIn(const Reservation *reservation, const Request *request)
{
	return NameEquals(request->job, reservation->job) ||
	       (request->gang && NameEquals(request->gang, reservation->gang)) ||
	       EndsBy(request, reservation->starts_at);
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

void *
ReservedPrepare(Decision *decision)
{
	Reservation *reservation = decision->fleet->reservation;

	if (!reservation || ReservationLetsIn(reservation, decision->request))
		return NULL;
	if (!reservation->words || reservation->words_age != decision->fleet->changes->length)
		LookUpHosts(reservation, decision->fleet);
	return reservation;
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
