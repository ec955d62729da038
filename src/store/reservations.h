/*
 * reservations.h
 *	  The stored reservations, and the jobs whose reservation has timed out.
 *
 * A cycle writes these under its lock. Opening a gate removes the promise that the gate has ended.
 */
#ifndef SCHEDPG_RESERVATIONS_H
#define SCHEDPG_RESERVATIONS_H

#include "engine/rules/reserved.h"
#include "planner/job.h"
#include "store/copy/copy.h"

typedef struct StoredReservation
{
	Reservation reservation;
	ItemPointerData row;      /* invalid until it is stored */
	TimestampTz timed_out_at; /* NEVER for one in force */
} StoredReservation;

/* Its value is the list of each Reservation in force whose job still waits. */
extern const Section reservation_section;

extern List *ReservationsRead(Snapshot snapshot);

/* Its job, or NULL if that does not wait for it any more. */
extern Job *ReservationJob(const Reservation *reservation, Snapshot snapshot);

/* How many instances of one of its jobs it has room for. A promise may be for more than the minimum. */
extern int32 ReservedInstances(const Reservation *reservation, const Job *job);

extern StoredReservation *ReservationCopy(const StoredReservation *stored);
extern void ReservationStore(StoredReservation *stored);
extern void ReservationRemove(StoredReservation *stored);

#endif
