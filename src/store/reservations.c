/*
 * reservations.c
 *	  The stored reservations, and the jobs whose reservation has timed out.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "catalog/pg_type.h"
#include "queue/quota.h"
#include "store/copy/residents.h"
#include "store/jobs.h"
#include "store/access/locks.h"
#include "store/placements.h"
#include "store/reservations.h"
#include "store/supposed.h"
#include "utils/timestamp.h"

enum
{
	RESERVATION_ARRIVAL,
	RESERVATION_JOB,
	RESERVATION_GANG,
	RESERVATION_SINCE,
	RESERVATION_STARTS_AT,
	RESERVATION_HOSTS,
	RESERVATION_TIMED_OUT_AT
};

static Table reservations_table = {"sched_reservation_rows",
                                   "lttzzTz",
                                   {"sched_reservation_rows_pkey"},
                                   {{"first_predicted", 'z'},
                                    {"is_promise", 'b'},
                                    {"room_hosts", 'I'},
                                    {"room_keys", 'T'},
                                    {"room_amounts", 'L'}}};

#define RESERVATION_FIRST_PREDICTED (reservations_table.added[0].column)
#define RESERVATION_IS_PROMISE (reservations_table.added[1].column)
#define RESERVATION_ROOM_HOSTS (reservations_table.added[2].column)
#define RESERVATION_ROOM_KEYS (reservations_table.added[3].column)
#define RESERVATION_ROOM_AMOUNTS (reservations_table.added[4].column)

/* The entries of a row's rooms. A key is the letter of its KeyKind, and then the name: for a pool,
 * resource=pool. */
typedef struct RoomEntries
{
	List *hosts;
	List *keys;
	ArrayBuildState *amounts;
} RoomEntries;

static void
ReadEntries(const List *rooms, const Row *row)
{
	List *hosts = RowIntegers(row, RESERVATION_ROOM_HOSTS);
	List *keys = RowNamesInOrder(row, RESERVATION_ROOM_KEYS);
	Datum *amounts;
	int count;

	deconstruct_array(DatumGetArrayTypeP(row->values[RESERVATION_ROOM_AMOUNTS]), INT8OID, sizeof(int64),
	                  FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &amounts, NULL, &count);
	for (int i = 0; i < Min(count, Min(list_length(hosts), list_length(keys))); i++)
	{
		int host = list_nth_int(hosts, i);
		const char *key = list_nth(keys, i);
		int64 amount = DatumGetInt64(amounts[i]);

		if (host < 0 || host >= list_length(rooms) || key[0] == '\0' || amount < 0)
			continue;

		ReservedRoom *room = list_nth(rooms, host);
		Placement *needed = &room->needed;

		if (key[0] == KEY_POOL)
		{
			const char *sign = strchr(key, '=');

			if (sign)
				ReservedRoomAddPool(room, &(Share){.resource = pnstrdup(key + 1, sign - key - 1),
				                                   .amount = amount,
				                                   .pool = sign + 1});
			continue;
		}
		needed->exclusive = false;
		if (key[0] == KEY_DEVICE)
			needed->devices =
			    lappend(needed->devices, memcpy(palloc(sizeof(DeviceShare)), &(DeviceShare){key + 1, amount},
			                                    sizeof(DeviceShare)));
		else
			needed->resources =
			    ResourcesOverride(needed->resources, ResourcesBuild(&(ResourceItem){key + 1, amount}, 1));
	}
}

/* A row of 0.1.0 has no entries, and so takes its hosts whole. */
static List *
RoomsFromRow(const Row *row)
{
	List *rooms = NIL;

	foreach_ptr (char, host, RowNamesInOrder(row, RESERVATION_HOSTS))
	{
		ReservedRoom *room = palloc0(sizeof(ReservedRoom));

		room->needed = (Placement){.host = host, .resources = ResourcesEmpty(), .exclusive = true};
		rooms = lappend(rooms, room);
	}
	if (RESERVATION_ROOM_AMOUNTS != NO_COLUMN && !row->nulls[RESERVATION_ROOM_AMOUNTS])
		ReadEntries(rooms, row);
	return rooms;
}

static int
CompareArrivals(const ListCell *left, const ListCell *right)
{
	const Reservation *a = &((StoredReservation *) lfirst(left))->reservation;
	const Reservation *b = &((StoredReservation *) lfirst(right))->reservation;
	int order = (a->arrival > b->arrival) - (a->arrival < b->arrival);

	return order != 0 ? order : (a->since > b->since) - (a->since < b->since);
}

List *
ReservationsRead(Snapshot snapshot)
{
	List *all = NIL;
	RowScan scan;

	if (IsSupposing(snapshot))
		return SupposedReservations();
	for (ScanAll(&scan, &reservations_table, snapshot); ScanNext(&scan);)
	{
		const Row *row = &scan.row;
		StoredReservation *stored = palloc(sizeof(StoredReservation));

		*stored = (StoredReservation){{.job = RowText(row, RESERVATION_JOB),
		                               .gang = RowText(row, RESERVATION_GANG),
		                               .arrival = DatumGetInt64(row->values[RESERVATION_ARRIVAL]),
		                               .since = DatumGetTimestampTz(row->values[RESERVATION_SINCE]),
		                               .starts_at = DatumGetTimestampTz(row->values[RESERVATION_STARTS_AT]),
		                               .first_predicted = NEVER,
		                               .rooms = RoomsFromRow(row)},
		                              row->tid,
		                              RowTime(row, RESERVATION_TIMED_OUT_AT, NEVER)};
		if (RESERVATION_ROOM_AMOUNTS != NO_COLUMN)
		{
			stored->reservation.first_predicted = RowTime(row, RESERVATION_FIRST_PREDICTED, NEVER);
			stored->reservation.is_promise =
			    !row->nulls[RESERVATION_IS_PROMISE] && DatumGetBool(row->values[RESERVATION_IS_PROMISE]);
		}
		all = lappend(all, stored);
	}

	/* Events follow this order, and that of the rows depends on when they were vacuumed. */
	list_sort(all, CompareArrivals);
	return all;
}

Job *
ReservationJob(const Reservation *reservation, Snapshot snapshot)
{
	Job *job = JobRead(reservation->job, snapshot);

	if (!job || job->arrival != reservation->arrival || job->gated || JobPending(job) == 0)
		return NULL;
	return reservation->is_promise || (JobShortfall(job) > 0 && !JobIsHeldBack(job)) ? job : NULL;
}

int32
ReservedInstances(const Reservation *reservation, const Job *job)
{
	Amount each = ResourcesTotal(JobTotal(job));
	int32 least = Max(JobShortfall(job), 1);
	Amount instances = 0;

	if (!reservation->is_promise || list_length(reservation->jobs) > 1 || job->request.overrides || each == 0)
		return least;
	foreach_ptr (ReservedRoom, room, reservation->rooms)
		instances += room->needed.exclusive ? 1 : ResourcesTotal(room->needed.resources) / each;
	return (int32) Max(Min(instances, JobPending(job)), least);
}

static List *
PlacementsOn(const Fleet *fleet, const char *host)
{
	return PlacementsOnHost(host, FleetSnapshot(fleet));
}

/* Only what is stopping leaves in time for a promise, and a backend that preempts has that in memory. */
static List *
PlacementsBeforePromise(const Fleet *fleet, const char *host)
{
	const Residents *residents = ResidentsAtHand(fleet);

	return residents ? NameMapGet(residents->stopping_by_host, host) : PlacementsOn(fleet, host);
}

static List *
EndingFirst(const Fleet *fleet, int count)
{
	return PlacementsEndingFirst(count, FleetSnapshot(fleet), &(TimestampTz){0});
}

/* Finds the jobs that will start together, and what follows from them. */
static void
ReadJobs(Reservation *reservation, Job *job, Snapshot snapshot)
{
	reservation->jobs = list_make1(job);
	foreach_ptr (Job, mate, job->gang ? JobsOfGang(job->gang, snapshot) : NIL)
		if (mate->arrival != job->arrival && JobShortfall(mate) > 0 && !JobIsHeldBack(mate))
			reservation->jobs = lappend(reservation->jobs, mate);
	reservation->ends_at = reservation->starts_at;
	foreach_ptr (Job, member, reservation->jobs)
	{
		reservation->groups = list_concat(reservation->groups, JobRequest(member)->group_names);
		if (member->queue)
			reservation->queues = lappend(reservation->queues, unconstify(char *, member->queue));
		if (reservation->starts_at != NEVER && reservation->starts_at != DT_NOBEGIN)
			reservation->ends_at =
			    Max(reservation->ends_at, TimeAfter(reservation->starts_at, JobDuration(member)));
		else
			reservation->ends_at = NEVER;
	}
	reservation->groups = NamesSort(reservation->groups);
}

static void *
LoadReservations(Fleet *fleet, Snapshot snapshot)
{
	List *in_force = NIL;

	foreach_ptr (StoredReservation, stored, ReservationsRead(snapshot))
	{
		Reservation *reservation = &stored->reservation;
		Job *job = stored->timed_out_at == NEVER ? ReservationJob(reservation, snapshot) : NULL;

		if (!job)
			continue;
		ReadJobs(reservation, job, snapshot);
		reservation->placements_on = reservation->is_promise ? PlacementsBeforePromise : PlacementsOn;
		reservation->ending_first = EndingFirst;
		ReservationSumPools(reservation);
		in_force = lappend(in_force, reservation);
	}
	ReservationsIndex(in_force);
	return in_force;
}

const Section reservation_section = {"reservation", LoadReservations};

StoredReservation *
ReservationCopy(const StoredReservation *stored)
{
	StoredReservation *copy = memcpy(palloc(sizeof(StoredReservation)), stored, sizeof(StoredReservation));
	List *needed = NIL;

	foreach_ptr (ReservedRoom, room, stored->reservation.rooms)
		needed = lappend(needed, &room->needed);
	copy->reservation.job = pstrdup(stored->reservation.job);
	copy->reservation.gang = stored->reservation.gang ? pstrdup(stored->reservation.gang) : NULL;
	copy->reservation.rooms = ReservedRoomsOf(needed);
	return copy;
}

static void
AddEntry(RoomEntries *entries, int host, KeyKind kind, const char *name, int64 amount)
{
	entries->hosts = lappend_int(entries->hosts, host);
	entries->keys = lappend(entries->keys, psprintf("%c%s", kind, name));
	entries->amounts =
	    accumArrayResult(entries->amounts, Int64GetDatum(amount), false, INT8OID, CurrentMemoryContext);
}

static void
SetRooms(Row *row, const List *rooms)
{
	RoomEntries entries = {0};
	List *hosts = NIL;

	foreach_ptr (ReservedRoom, room, rooms)
	{
		const Resources *resources = room->needed.resources;
		int host = list_length(hosts);

		hosts = lappend(hosts, unconstify(char *, room->needed.host));
		foreach_ptr (Share, share, room->needed.shares)
			AddEntry(&entries, host, KEY_POOL, psprintf("%s=%s", share->resource, share->pool),
			         share->amount);
		if (room->needed.exclusive)
			continue;
		for (int i = 0; i < resources->count; i++)
			AddEntry(&entries, host, KEY_RESOURCE, ResourceName(resources, i),
			         (int64) ResourceAmount(resources, i));
		foreach_ptr (DeviceShare, share, room->needed.devices)
			AddEntry(&entries, host, KEY_DEVICE, share->name, share->amount);
	}
	RowSetNames(row, RESERVATION_HOSTS, hosts);
	if (RESERVATION_ROOM_AMOUNTS == NO_COLUMN || !entries.amounts)
		return;
	RowSetIntegers(row, RESERVATION_ROOM_HOSTS, entries.hosts);
	RowSetNames(row, RESERVATION_ROOM_KEYS, entries.keys);
	RowSet(row, RESERVATION_ROOM_AMOUNTS, makeArrayResult(entries.amounts, CurrentMemoryContext));
}

static bool
PrepareToWrite(StoredReservation *stored)
{
	CommandCounterIncrement();
	if (ItemPointerIsValid(&stored->row) && RowPeek(&reservations_table, &stored->row) == ROW_STALE)
	{
		/* Someone has deleted the row since it was read, and the next cycle will elect anew. */
		RetryOrFail();
		return false;
	}
	SectionChanged(&reservation_section);
	return true;
}

void
ReservationStore(StoredReservation *stored)
{
	const Reservation *reservation = &stored->reservation;
	Row row;

	if (!PrepareToWrite(stored))
		return;
	TableOid(&reservations_table);
	RowClear(&row);
	RowSet(&row, RESERVATION_ARRIVAL, Int64GetDatum(reservation->arrival));
	RowSetText(&row, RESERVATION_JOB, reservation->job);
	RowSetText(&row, RESERVATION_GANG, reservation->gang);
	RowSet(&row, RESERVATION_SINCE, TimestampTzGetDatum(reservation->since));
	RowSet(&row, RESERVATION_STARTS_AT, TimestampTzGetDatum(reservation->starts_at));
	RowSetTime(&row, RESERVATION_TIMED_OUT_AT, stored->timed_out_at, NEVER);
	SetRooms(&row, reservation->rooms);
	if (RESERVATION_ROOM_AMOUNTS != NO_COLUMN)
	{
		RowSetTime(&row, RESERVATION_FIRST_PREDICTED, reservation->first_predicted, NEVER);
		RowSet(&row, RESERVATION_IS_PROMISE, BoolGetDatum(reservation->is_promise));
	}

	/* A promise takes the place of its job's reservation. */
	RowUpsert(&reservations_table, &row);
	stored->row = row.tid;
}

void
ReservationRemove(StoredReservation *stored)
{
	/* A cycle and the verb that opens a gate may both be removing the row. */
	if (PrepareToWrite(stored) && RowTryLock(&reservations_table, &stored->row, NULL) == ROW_AVAILABLE)
		RowDelete(&reservations_table, &stored->row);
}
