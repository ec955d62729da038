/*
 * plan.h
 *	  Giving instances their hosts, on trial.
 */
#ifndef SCHEDPG_PLAN_H
#define SCHEDPG_PLAN_H

#include "datatype/timestamp.h"
#include "engine/rules/devices.h"

#define NEVER DT_NOEND

typedef enum PlacementState
{
	PLACEMENT_ACTIVE,
	PLACEMENT_HELD,
	PLACEMENT_LEAVING,
	PLACEMENT_ARRIVING
} PlacementState;

extern const char *const placement_state_names[];

/* It carries all that it adds to its host's totals, so that exactly that is given back. */
typedef struct Placement
{
	int64 id; /* 0 until it is stored */
	ItemPointerData row;
	const char *job;
	int32 instance;
	const char *host;
	int slot;      /* in the fleet that it was planned on */
	List *devices; /* DeviceShare */
	const Resources *resources;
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
} Placement;

/* Whether a host that fits may be used. */
typedef struct HostFilter
{
	bool (*allows)(void *arg, int slot);
	void *arg;
} HostFilter;

/* Why an instance cannot have its host. */
typedef struct Objection
{
	const char *predicate; /* NULL if there is none */
	const char *reason;
} Objection;

extern Tally *PlacementTally(Fleet *keys, const Placement *placement);
extern Tally *PlacementsTally(Fleet *keys, const List *placements);
extern List *PlacementDeviceNames(const Placement *placement);

/* Copies all but the name of the job into the current memory context. */
extern void PlacementCopy(Placement *copy, const Placement *placement);

/* Adds a placement to its host on trial or, with a sign of -1, takes it off. Sets its slot. */
extern void PlanTry(Fleet *fleet, Placement *placement, int sign);

/* Puts an instance on the host without asking whether it fits. Call DecisionSync before asking again. */
extern Placement *PlanOn(Decision *decision, int slot);

/*
 * Places up to "most" instances, each on the best host. If they must stay together, that is in the first
 * domain that takes them all, or else in the one that takes most. The filter may be NULL.
 */
extern List *PlanInstances(Decision *decision, int most, const HostFilter *filter);

/*
 * Gives a placement the decision's amounts where it is. Returns NULL, with the objection, if it cannot grow.
 */
extern Placement *PlanResize(Decision *decision, Placement *before, bool checks_filters,
                             Objection *objection);

/* What keeps the request from the placement's host, leaving room and the placement itself aside. */
extern Objection PlanFilterObjection(Fleet *fleet, const Request *request, Placement *placement);

#endif
