/*
 * reservations.h
 *	  The stored reservation, and the jobs whose reservation has timed out.
 *
 * Only a cycle writes these, under its lock.
 */
#ifndef SCHEDPG_RESERVATIONS_H
#define SCHEDPG_RESERVATIONS_H

#include "engine/rules/reserved.h"
#include "store/copy/copy.h"

typedef struct StoredReservation
{
	Reservation reservation;
	ItemPointerData row;      /* invalid until it is stored */
	TimestampTz timed_out_at; /* NEVER for the one in force */
} StoredReservation;

/* Its value is the Reservation in force, or NULL if there is none or its job has gone. */
extern const Section reservation_section;

extern List *ReservationsRead(Snapshot snapshot);
extern void ReservationStore(StoredReservation *stored);
extern void ReservationRemove(StoredReservation *stored);

#endif
