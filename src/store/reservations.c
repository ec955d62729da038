/*
 * reservations.c
 *	  The stored reservation, and the jobs whose reservation has timed out.
 */
#include "postgres.h"

#include "access/xact.h"
#include "base/names.h"
#include "engine/placement.h"
#include "store/jobs.h"
#include "store/access/locks.h"
#include "store/reservations.h"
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

static Table reservations_table = {"sched_reservation_rows", "lttzzTz", {"sched_reservation_rows_pkey"}};

List *
ReservationsRead(Snapshot snapshot)
{
	List *all = NIL;
	RowScan scan;

	for (ScanAll(&scan, &reservations_table, snapshot); ScanNext(&scan);)
	{
		const Row *row = &scan.row;
		StoredReservation *stored = palloc(sizeof(StoredReservation));

		*stored = (StoredReservation){{.job = RowText(row, RESERVATION_JOB),
		                               .gang = RowText(row, RESERVATION_GANG),
		                               .arrival = DatumGetInt64(row->values[RESERVATION_ARRIVAL]),
		                               .since = DatumGetTimestampTz(row->values[RESERVATION_SINCE]),
		                               .starts_at = DatumGetTimestampTz(row->values[RESERVATION_STARTS_AT]),
		                               .hosts = RowNamesInOrder(row, RESERVATION_HOSTS)},
		                              row->tid,
		                              NEVER};
		if (!row->nulls[RESERVATION_TIMED_OUT_AT])
			stored->timed_out_at = DatumGetTimestampTz(row->values[RESERVATION_TIMED_OUT_AT]);
		all = lappend(all, stored);
	}
	return all;
}

static void *
LoadReservation(Fleet *fleet, Snapshot snapshot)
{
	ListCell *cell;

	foreach (cell, ReservationsRead(snapshot))
	{
		StoredReservation *stored = lfirst(cell);
		const Job *job = stored->timed_out_at == NEVER ? JobRead(stored->reservation.job, snapshot) : NULL;

		if (job && job->arrival == stored->reservation.arrival)
			return &stored->reservation;
	}
	return NULL;
}

const Section reservation_section = {"reservation", LoadReservation};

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
	RowClear(&row);
	row.tid = stored->row;
	RowSet(&row, RESERVATION_ARRIVAL, Int64GetDatum(reservation->arrival));
	RowSetText(&row, RESERVATION_JOB, reservation->job);
	RowSetText(&row, RESERVATION_GANG, reservation->gang);
	RowSet(&row, RESERVATION_SINCE, TimestampTzGetDatum(reservation->since));
	RowSet(&row, RESERVATION_STARTS_AT, TimestampTzGetDatum(reservation->starts_at));
	RowSetNames(&row, RESERVATION_HOSTS, reservation->hosts);
	if (stored->timed_out_at != NEVER)
		RowSet(&row, RESERVATION_TIMED_OUT_AT, TimestampTzGetDatum(stored->timed_out_at));
	if (ItemPointerIsValid(&stored->row))
		RowReplace(&reservations_table, &row);
	else
		RowInsert(&reservations_table, &row);
	stored->row = row.tid;
}

void
ReservationRemove(StoredReservation *stored)
{
	if (PrepareToWrite(stored))
		RowDelete(&reservations_table, &stored->row);
}
