/*
 * reserved.h
 *	  Reservations (reservation.c), and the predicate that keeps later work out of their room (reserved.c).
 */
#ifndef SCHEDPG_RESERVED_H
#define SCHEDPG_RESERVED_H

#include "engine/fleet/pools.h"
#include "engine/placement.h"

/* What a reservation needs of one host. */
typedef struct ReservedRoom
{
	/* The sum of its job's instances there. "exclusive" stands for the whole host, and each share for a pool.
	 */
	Placement needed;

	struct Reservation *reservation; /* set by ReservationsIndex */

	/* The stored work that will have left the host by the start, as of that version of the host. */
	Tally *leaving;
	int64 version;
	ItemPointerData row;
} ReservedRoom;

typedef struct Reservation
{
	const char *job;
	const char *gang; /* whose other jobs it is for too */
	int64 arrival;    /* tells the job from a later one of the same name */
	TimestampTz since;
	TimestampTz starts_at;       /* work that ends by then is let in, unless this is a promise */
	TimestampTz first_predicted; /* the start that was predicted first, or NEVER */
	bool is_promise;             /* others are being stopped to make the room */
	List *rooms;                 /* ReservedRoom, in order of host; NIL if the job waits for quota */

	/* The store sets these for the reservations of a fleet. */
	int number;          /* its place in Fleet.reservations */
	List *jobs;          /* the Job, and those of its gang that wait with it */
	List *groups;        /* the names of their placement groups */
	List *queues;        /* the paths of their queues */
	TimestampTz ends_at; /* when they will have ended, or NEVER */
	List *(*placements_on)(const Fleet *fleet, const char *host); /* at least those that may leave in time */
	List *(*ending_first)(const Fleet *fleet, int count);
	ByteMap *of_pools;              /* the int64 that it needs of each, or NULL for none */
	struct ReservationIndex *index; /* shared by all the fleet's reservations */

	/* Looked up on demand, in the reservation's own memory context. */
	uint64 *hosts;
	uint64 hosts_age; /* the length of the fleet's journal by then */
	MemoryContext leaving_context;
	ByteMap *leaving_pools; /* the int64 that each will have got back by the start */
	uint64 leaving_age;     /* Usage.stored_changes by then */
} Reservation;

/* The rooms that planned placements need, which are copied. */
extern List *ReservedRoomsOf(const List *placements);
extern void ReservedRoomAddPool(ReservedRoom *room, const Share *added);

/* Whether the job of the first will be there when that of the second starts. */
extern bool ReservationOverlaps(const Reservation *earlier, const Reservation *later);

/* Numbers a fleet's reservations, and indexes them. Any list of some of them keeps this order. */
extern void ReservationsIndex(const List *reservations);

/* The fleet's reservation or promise for the job or, if "gang" is not NULL, for that gang. NULL if none. */
extern Reservation *ReservationFind(const Fleet *fleet, const char *job, const char *gang);
#define ReservationOf(fleet, job) ReservationFind(fleet, (job)->name, (job)->gang)
extern Reservation *PromiseFind(const Fleet *fleet, const char *job, const char *gang); /* only a promise */
extern bool FleetHasPromises(const Fleet *fleet);

/* Changes when what the reservation holds off does. */
extern uint64 ReservationHash(const Reservation *reservation);

extern const uint64 *ReservedHosts(const Fleet *fleet, Reservation *reservation);

/* Those of the fleet's reservations that have hosts. The others, which may be many, hold only quota. */
extern const List *ReservationsOfHosts(const Fleet *fleet);

/* Those that have a job in that queue, or in one below it. */
extern const List *ReservationsUnder(const Fleet *fleet, const char *queue);

/* The rooms that some of the fleet's reservations have on the host, in a new list. */
extern List *ReservedRoomsOn(const Fleet *fleet, const List *reservations, int slot);

/* Whether the request comes after the reservation, and would still be running at its start. */
extern bool ReservationHoldsOff(const Fleet *fleet, const Reservation *reservation, const Request *request);

/* The reservations of hosts that hold the request off. */
extern List *ReservationsAgainst(const Fleet *fleet, const Request *request);

/* The most that is in use on the host, now or as one of those reservations starts. NULL if it is all taken.
 */
extern Tally *ReservedPeak(Fleet *fleet, const List *reservations, int slot);

/* What the host would have free of a resource at such a peak. */
extern int64 ReservedFree(Fleet *fleet, int slot, Tally *peak, const Key *resource);

/* Adds to the tally of a placement on trial what tells the reservations that it will leave in time. */
extern Tally *ReservedNoteLeaving(Fleet *fleet, const Placement *placement, Tally *tally);
extern const Key *ReservedLeavingKey(Fleet *fleet, const Reservation *reservation, const Key *leaving);

/* The peak that the decision's request has to fit on top of, or NULL if it is the host's own tally. */
extern Tally *ReservedPeakBeside(Decision *decision, int slot);

/* Whether a reservation on the host holds the decision's request off. */
extern bool ReservedAgainst(const Decision *decision, int slot);

extern void *ReservedPrepare(Decision *decision);
extern uint64 ReservedNarrowBlock(Decision *decision, void *state, int block, uint64 hosts);
extern bool ReservedAdmits(Decision *decision, void *state, int slot, Verdict *verdict);

/* The pool's use as the decision must take it: now or, beside a host's peak, as the reservations start. */
extern int64 ReservedPoolUsed(Decision *decision, const Pool *pool, bool at_peak);

/* reserved_pools.c */
extern bool ReservationHasPoolsOf(const Reservation *reservation, const Resources *amounts);

/* What ReservedNoteLeaving adds for the placement's pools, or NULL. */
extern Tally *ReservedPoolsLeaving(Fleet *fleet, const Placement *placement, const Tally *tally);
extern void ReservationSumPools(Reservation *reservation);

/* How much more of the pool than now is in use as one of those reservations starts. If any is, it blames one.
 */
extern int64 ReservedOfPool(Fleet *fleet, const List *reservations, const Pool *pool,
                            const Reservation **blamed);

#endif
