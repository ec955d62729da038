/*
 * reserved.c
 *	  The predicate that keeps later work out of the room that is reserved for a waiting job.
 *
 * Work may use a reserved host if it will end before the job starts, or if it would fit there beside the job
 * and beside all that stays until then. That is the rule of EASY backfilling, host by host.
 */
#include "postgres.h"

#include "base/names.h"
#include "engine/fleet/topology.h"
#include "engine/rules/assignment.h"
#include "engine/rules/reserved.h"
#include "engine/rules/room.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* The hosts on which a fellow member of a strict group may keep a reserved job from its own. */
typedef struct Ban
{
	const Reservation *reservation;
	uint64 *hosts;
} Ban;

/* The reservations that hold one request off, and all their hosts. */
typedef struct HeldOff
{
	List *reservations;
	uint64 *hosts;
	List *bans; /* Ban */

	/* The pools are as they will be when the reservations start. The last to take from one is noted. */
	bool is_at_peak;
	const Reservation *pool_taker;
} HeldOff;

/* Whether the amounts would fit beside the room, if the host had nothing else. Pools are judged apart. */
static bool
FitsBeside(const Fleet *fleet, const Host *host, const ReservedRoom *room, const Resources *amounts)
{
	for (int i = 0; i < amounts->count; i++)
	{
		const char *name = ResourceName(amounts, i);
		Amount needed = ResourcesGet(room->needed.resources, name);

		if (needed > 0 && needed + ResourceAmount(amounts, i) > ResourcesGet(host->allocatable, name) &&
		    !PoolsOfResource(fleet, name))
			return false;
	}
	return !room->needed.exclusive;
}

/* Work that the job cannot run beside will have left when it starts, whenever that is. */
static bool
LeavesInTime(const Fleet *fleet, const Host *host, const Reservation *reservation, const ReservedRoom *room,
             const Placement *placement)
{
	if (reservation->is_promise)
		return placement->state == PLACEMENT_STOPPING && placement->deadline <= reservation->starts_at;
	return (placement->ends_at != NEVER && placement->ends_at <= reservation->starts_at) ||
	       !FitsBeside(fleet, host, room, placement->resources);
}

/* Replaces a tally that has an allocation of its own. */
static void
Accumulate(Tally **sum, const Tally *change, int sign)
{
	Tally *before = *sum;

	*sum = TallyCombine(before, change, sign);
	pfree(before);
}

#define IsRoom(key) ((key)->kind == KEY_RESOURCE || (key)->kind == KEY_DEVICE || (key)->kind == KEY_DRAWN)

/* The name of a KEY_LEAVING is the number of the reservation, and then the kind and name of what leaves. */
const Key *
ReservedLeavingKey(Fleet *fleet, const Reservation *reservation, const Key *leaving)
{
	char *name = psprintf("%d%c%s", reservation->number, leaving->kind, leaving->name);
	const Key *key = FleetKey(fleet, KEY_LEAVING, name);

	pfree(name);
	return key;
}

Tally *
ReservedNoteLeaving(Fleet *fleet, const Placement *placement, Tally *tally)
{
	int count = tally->count;
	List *rooms = ReservedRoomsOn(fleet, fleet->reservations, placement->slot);

	foreach_ptr (ReservedRoom, room, rooms)
	{
		const Reservation *reservation = room->reservation;

		if (!LeavesInTime(fleet, &fleet->hosts[placement->slot], reservation, room, placement))
			continue;

		Tally *notes = TallyCreate(count);

		for (const TallyEntry *entry = tally->entries; entry < tally->entries + count; entry++)
			if (IsRoom(entry->key))
				TallyAdd(notes, ReservedLeavingKey(fleet, reservation, entry->key), entry->amount);
		Accumulate(&tally, notes, 1);
		pfree(notes);
	}
	list_free(rooms);

	Tally *of_pools = placement->shares ? ReservedPoolsLeaving(fleet, placement, tally) : NULL;

	if (of_pools)
		Accumulate(&tally, of_pools, 1);
	return tally;
}

/* Reads the host's placements only when it has changed. */
static const Tally *
StoredLeaving(Fleet *fleet, const Reservation *reservation, ReservedRoom *room, int slot)
{
	Host *host = &fleet->hosts[slot];

	if (room->leaving && room->version == host->version &&
	    memcmp(&room->row, &host->row, sizeof(ItemPointerData)) == 0)
		return room->leaving;

	List *leaving = NIL;

	foreach_ptr (Placement, placement, reservation->placements_on(fleet, host->name))
		if (LeavesInTime(fleet, host, reservation, room, placement))
			leaving = lappend(leaving, placement);

	Tally *sum = PlacementsTally(fleet, leaving);
	Tally *stale = room->leaving;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(room));

	room->leaving = TallyCombine(NULL, sum, 1);
	room->version = host->version;
	room->row = host->row;
	MemoryContextSwitchTo(caller);
	if (stale)
		pfree(stale);
	return room->leaving;
}

/* What is on the host, on trial or not, and will still be there when the reservation starts. */
static Tally *
Staying(Fleet *fleet, const Reservation *reservation, ReservedRoom *room, int slot)
{
	const Tally *now = fleet->usage->tallies[slot];
	Tally *staying = TallyCombine(now, StoredLeaving(fleet, reservation, room, slot), -1);
	Tally *on_trial = TallyCreate(now ? now->count : 0);

	for (int i = 0; now && i < now->count; i++)
	{
		const Key *key = now->entries[i].key;
		char *rest;

		if (key->kind == KEY_LEAVING && strtol(key->name, &rest, 10) == reservation->number)
			TallyAdd(on_trial, FleetKey(fleet, (KeyKind) rest[0], rest + 1), now->entries[i].amount);
	}
	Accumulate(&staying, on_trial, -1);
	pfree(on_trial);
	return staying;
}

/* Raises each amount of room in the peak to what the other tally has. */
static void
RaisePeak(Tally **peak, const Tally *other)
{
	Tally *excess = TallyCombine(other, *peak, -1);
	int count = 0;

	for (int i = 0; i < excess->count; i++)
		if (IsRoom(excess->entries[i].key) && excess->entries[i].amount > 0)
			excess->entries[count++] = excess->entries[i];
	*excess = (Tally){.count = count};
	Accumulate(peak, excess, 1);
	pfree(excess);
}

bool
ReservationOverlaps(const Reservation *earlier, const Reservation *later)
{
	return earlier == later || earlier->is_promise ||
	       (earlier->starts_at <= later->starts_at &&
	        (earlier->ends_at == NEVER || earlier->ends_at > later->starts_at));
}

static Tally *
PeakOfRooms(Fleet *fleet, const List *rooms, int slot)
{
	Tally *peak = TallyCreate(0);

	if (fleet->usage->tallies[slot])
		Accumulate(&peak, fleet->usage->tallies[slot], 1);
	foreach_ptr (ReservedRoom, room, rooms)
	{
		if (room->needed.exclusive)
			return NULL;

		Tally *then = Staying(fleet, room->reservation, room, slot);

		foreach_ptr (ReservedRoom, other, rooms)
			if (ReservationOverlaps(other->reservation, room->reservation))
			{
				Tally *needed = PlacementTally(fleet, &other->needed);

				Accumulate(&then, needed, 1);
				pfree(needed);
			}
		RaisePeak(&peak, then);
		pfree(then);
	}
	return peak;
}

Tally *
ReservedPeak(Fleet *fleet, const List *reservations, int slot)
{
	List *rooms = ReservedRoomsOn(fleet, reservations, slot);
	Tally *peak = PeakOfRooms(fleet, rooms, slot);

	list_free(rooms);
	return peak;
}

int64
ReservedFree(Fleet *fleet, int slot, Tally *peak, const Key *resource)
{
	Tally *now = fleet->usage->tallies[slot];

	fleet->usage->tallies[slot] = peak;

	int64 free = HostFreeOf(fleet, slot, resource);

	fleet->usage->tallies[slot] = now;
	return free;
}

/* Those are in the job's domains or, for a group that stays together, outside them. */
static Ban *
BanOf(Fleet *fleet, const Reservation *reservation, const PlacementGroup *group)
{
	const Topology *topology = TopologyGet(fleet, group->topology);
	Size size = sizeof(uint64) * FleetBlocks(fleet);
	bool is_together = group->policy == GROUP_TOGETHER;
	Ban *ban = palloc(sizeof(Ban));

	*ban = (Ban){reservation, palloc0(size)};
	if (is_together)
		memcpy(ban->hosts, fleet->present, size);
	foreach_ptr (ReservedRoom, room, reservation->rooms)
	{
		int slot = FleetFind(fleet, room->needed.host);

		if (slot != NO_SLOT && DomainOf(topology, slot) != NO_DOMAIN)
			DomainAssign(ban->hosts, topology, DomainOf(topology, slot), !is_together);
	}
	return ban;
}

/* A member that moves is no newcomer to its group, so it is kept only from the reserved hosts themselves. */
static void
AddBans(HeldOff *held, const Decision *decision, const Reservation *reservation)
{
	foreach_ptr (PlacementGroup, group, decision->request->groups)
	{
		if (!group->strict || !reservation->rooms || !NamesContain(reservation->groups, group->name) ||
		    decision->request->leaving)
			continue;

		Ban *ban = BanOf(decision->fleet, reservation, group);

		held->bans = lappend(held->bans, ban);
		for (int block = 0; block < FleetBlocks(decision->fleet); block++)
			held->hosts[block] |= ban->hosts[block];
	}
}

void *
ReservedPrepare(Decision *decision)
{
	const Fleet *fleet = decision->fleet;
	List *against = ReservationsAgainst(fleet, decision->request);

	if (against == NIL)
		return NULL;

	HeldOff *held = decision->held_off = palloc(sizeof(HeldOff));

	*held = (HeldOff){against, palloc0(sizeof(uint64) * FleetBlocks(fleet))};
	foreach_ptr (Reservation, reservation, against)
	{
		const uint64 *hosts = ReservedHosts(fleet, reservation);

		for (int block = 0; block < FleetBlocks(fleet); block++)
			held->hosts[block] |= hosts[block];
		AddBans(held, decision, reservation);
		if (ReservationHasPoolsOf(reservation, RequestTotal(decision->request)) ||
		    (reservation->of_pools && decision->request->overrides))
			memcpy(held->hosts, fleet->present, sizeof(uint64) * FleetBlocks(fleet));
	}
	return held;
}

bool
ReservedAgainst(const Decision *decision, int slot)
{
	return decision->held_off && BitIsSet(decision->held_off->hosts, slot);
}

/* A fellow member may keep the job from its host, whatever room it leaves. */
static bool
SharesStrictGroup(const Request *request, const Reservation *reservation)
{
	foreach_ptr (PlacementGroup, group, request->groups)
		if (group->strict && group->policy != GROUP_TOGETHER &&
		    NamesContain(reservation->groups, group->name))
			return true;
	return false;
}

/* Whether the request could be on the host with each reserved job, if nothing else were there. */
static bool
SuitsEachRoom(Decision *decision, int slot, const Reservation **blamed)
{
	Fleet *fleet = decision->fleet;
	List *rooms = ReservedRoomsOn(fleet, decision->held_off->reservations, slot);
	bool suits = true;

	foreach_ptr (ReservedRoom, room, rooms)
	{
		*blamed = room->reservation;
		suits = !decision->exclusive && !SharesStrictGroup(decision->request, room->reservation) &&
		        FitsBeside(fleet, &fleet->hosts[slot], room, DecisionDemand(decision, slot)->resources);
		if (!suits)
			break;
	}
	list_free(rooms);
	return suits;
}

/*
 * The host's peak if the request fits on top of it. Otherwise NULL, with the reservation that is to blame.
 * The predicates about room give the answer, while the peak stands in for the host's tally.
 */
static Tally *
PeakWithRoom(Decision *decision, int slot, Verdict *verdict, const Reservation **blamed)
{
	Fleet *fleet = decision->fleet;
	HeldOff *held = decision->held_off;

	held->pool_taker = NULL;
	foreach_ptr (Ban, ban, held->bans)
		if (BitIsSet(ban->hosts, slot))
		{
			*blamed = ban->reservation;
			return NULL;
		}
	if (!SuitsEachRoom(decision, slot, blamed))
		return NULL;

	Tally *peak = ReservedPeak(fleet, decision->held_off->reservations, slot);
	Tally *now = fleet->usage->tallies[slot];
	Verdict quiet = {.wants_fits = verdict->wants_fits, .fits = verdict->fits};

	fleet->usage->tallies[slot] = peak;
	held->is_at_peak = true;

	bool fits = CapacityAdmits(decision, NULL, slot, &quiet) && DevicesAdmit(decision, NULL, slot, &quiet) &&
	            PoolsAdmit(decision, NULL, slot, &quiet);

	held->is_at_peak = false;
	fleet->usage->tallies[slot] = now;
	if (held->pool_taker)
		*blamed = held->pool_taker;
	verdict->fits = quiet.fits;
	if (!fits)
		pfree(peak);
	return fits ? peak : NULL;
}

bool
ReservedAdmits(Decision *decision, void *state, int slot, Verdict *verdict)
{
	const Reservation *blamed = linitial(decision->held_off->reservations);

	if (!ReservedAgainst(decision, slot))
		return true;

	Tally *peak = PeakWithRoom(decision, slot, verdict, &blamed);

	if (!peak && blamed == decision->held_off->pool_taker)
		return Reject(verdict, "needs room in a pool that is reserved for job \"%s\"", blamed->job);
	if (!peak)
		return Reject(verdict, "is reserved for job \"%s\"", blamed->job);
	pfree(peak);
	return true;
}

uint64
ReservedNarrowBlock(Decision *decision, void *state, int block, uint64 hosts)
{
	foreach_bit (bit, hosts & decision->held_off->hosts[block])
		if (!ReservedAdmits(decision, state, block * BLOCK_HOSTS + bit, &(Verdict){0}))
			hosts &= ~BitOf(bit);
	return hosts;
}

/* Only force is placed where it does not fit beside the reservations, and then they play no part. */
Tally *
ReservedPeakBeside(Decision *decision, int slot)
{
	return ReservedAgainst(decision, slot)
	           ? PeakWithRoom(decision, slot, &(Verdict){0}, &(const Reservation *){NULL})
	           : NULL;
}

int64
ReservedPoolUsed(Decision *decision, const Pool *pool, bool at_peak)
{
	HeldOff *held = decision->held_off;
	int64 used = PoolUsed(decision->fleet, pool);

	if (!held || !(at_peak || held->is_at_peak))
		return used;
	return used + ReservedOfPool(decision->fleet, held->reservations, pool, &held->pool_taker);
}
