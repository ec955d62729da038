/*
 * placement.h
 *	  An instance on a host, and putting one there on trial.
 */
#ifndef SCHEDPG_PLACEMENT_H
#define SCHEDPG_PLACEMENT_H

#include "datatype/timestamp.h"
#include "engine/shares.h"

typedef enum PlacementState
{
	PLACEMENT_ACTIVE,
	PLACEMENT_HELD,
	PLACEMENT_LEAVING,
	PLACEMENT_ARRIVING,
	PLACEMENT_STOPPING
} PlacementState;

extern const char *const placement_state_names[];

/* Why a placement, or one period of its history, has ended. */
typedef enum Outcome
{
	OUTCOME_MOVED,
	OUTCOME_CHANGED,
	OUTCOME_RELEASED,
	OUTCOME_EXPIRED,
	OUTCOME_VOID, /* writes no history: its row was never stored, or its successor will */

	/* The instance ends for good, and its number is not used again. */
	OUTCOME_DONE,
	OUTCOME_FAILED,
	OUTCOME_TIMED_OUT,

	/* The instance waits again, unless its job is not to be restarted. */
	OUTCOME_INTERRUPTED,
	OUTCOME_LOST,
	OUTCOME_REQUEUED,
	OUTCOME_PREEMPTED
} Outcome;

#define OutcomeEndsWork(outcome) ((outcome) >= OUTCOME_DONE)
#define OutcomeInterrupts(outcome) ((outcome) >= OUTCOME_INTERRUPTED)

extern const char *const outcome_names[];

/* It carries all that it adds to its host's totals, so that exactly that is given back. */
typedef struct Placement
{
	int64 id; /* 0 until it is stored */
	ItemPointerData row;
	const char *job;
	int32 instance;
	const char *host;
	int slot;      /* in the fleet that it was planned on */
	List *devices; /* DeviceShare: what all its parts have of each */
	List *shares;  /* Share, sorted. NIL if it has no parts and no pools, since "devices" then says all */
	const Resources *resources; /* the request's own, and those of all its parts */
	PlacementState state;
	TimestampTz placed_at;
	TimestampTz held_until;
	TimestampTz ends_at;
	List *groups;
	const char *project;
	bool exclusive;
	const char *condition; /* of an instance on devices, for its shape */
	const char *from;      /* while it is arriving: the host that it leaves */
	List *balanced_in;     /* what GroupsBalancedIn said when it was placed */
	int64 convoy;          /* of an arriving end: the same for all that move as a whole; or 0 */
	bool has_arrived;      /* it is confirmed, and waits for the rest of its convoy */

	TimestampTz since;      /* when the instance was placed, before any move; NEVER until it is stored */
	TimestampTz started_at; /* as its agent has reported, or NEVER */
	TimestampTz deadline;   /* its time limit or, while it is stopping, the end of its grace */
	TimestampTz began_at;   /* of its open period of history */
	int32 period;           /* how many it has had before that */

	/* While it is stopping, and when a plan removes it. */
	Outcome outcome;
	const char *detail;

	/* Not stored. A placement that takes room holds only if its host's guard is still at this version. */
	bool takes_room;
	ItemPointerData guard;
	bool is_chosen; /* among several waiting instances, some of which keep shares */
} Placement;

/* What is stopping keeps its room for all of its grace. */
#define HoldHasLapsed(placement, now)                                                                        \
	((placement)->held_until <= (now) && (placement)->state != PLACEMENT_STOPPING)

/* Why an instance cannot have its host. */
typedef struct Objection
{
	const char *predicate; /* NULL if there is none */
	const char *reason;
	const char *resource;
} Objection;

extern Tally *PlacementTally(Fleet *keys, const Placement *placement);
extern Tally *PlacementsTally(Fleet *keys, const List *placements);
extern List *PlacementDeviceNames(const Placement *placement);

/* Sets both "shares" and "devices" from a whole list of Share, which it sorts and keeps. */
extern void PlacementSetShares(Placement *placement, List *shares);

/* That whole list again. "devices" are those of its host. */
extern List *PlacementShares(const Placement *placement, const Devices *devices);

/* By job, and then by instance. */
extern int PlacementsCompare(const Placement *a, const Placement *b);
extern void PlacementsSort(List *placements);

/* Both ends of a move are one instance. */
extern int InstanceCount(const List *placements);
extern int StoppingAmong(const List *placements);

/* The one or two placements of the instance at *next. Steps past the instance. */
extern List *NextInstance(const List *placements, int *next);

/* What the instance at *next counts for, which for a move is its larger end. Steps past the instance. */
extern const Resources *NextInstanceAmounts(const List *placements, int *next);

/* The host on which the first of the instances runs, as far as has been confirmed; or NULL. */
extern const char *PlacementsHost(const List *placements);

/* A copy that shares all that the placement points to. Only an arriving end keeps its credit. */
extern Placement *PlacementInState(const Placement *placement, PlacementState state);
extern Placement *PlacementWithOutcome(const Placement *placement, Outcome outcome, const char *detail);

/* Copies all but the name of the job into the current memory context. */
extern void PlacementCopy(Placement *copy, const Placement *placement);

/* Adds a placement to its host on trial or, with a sign of -1, takes it off. Sets its slot. */
extern void PlacementTry(Fleet *fleet, Placement *placement, int sign);

/*
 * An instance with that assignment (Share) on the host. Nothing asks whether it fits, and it is not on
 * trial.
 */
extern Placement *PlacementCreate(Decision *decision, int slot, List *shares);

/* The request's condition, if it is part of the placement's shape. */
extern const char *ShapeCondition(const Placement *placement, const Request *request);

/*
 * resize.c. Gives a placement the decision's amounts where it is, on trial. Returns NULL, with the objection,
 * if it cannot grow.
 */
extern Placement *PlacementResize(Decision *decision, Placement *before, bool checks_filters,
                                  Objection *objection);

/* What keeps the request from the placement's host, leaving room and the placement itself aside. */
extern Objection PlacementObjection(Fleet *fleet, const Request *request, Placement *placement);

#endif
