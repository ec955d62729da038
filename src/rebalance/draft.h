/*
 * draft.h
 *	  The fleet as a plan of moves would leave it.
 *
 * A goal shifts instances about in a draft. Each shift is on trial in the fleet, and the claim's own
 * predicates judge it. The draft's arrays only say where it is worth asking them. DraftSchedule then turns
 * the draft into waves, and tests every move again as it will be made.
 *
 * Moves that are open count as done. Hosts are numbered in order of name, so that no answer depends on their
 * slots. Any call may drop the fleet's columns, so keep no Topology or Census across one.
 */
#ifndef SCHEDPG_REBALANCE_DRAFT_H
#define SCHEDPG_REBALANCE_DRAFT_H

#include "commit/moves.h"
#include "rebalance/rebalance.h"
#include "store/view.h"

#define NOWHERE (-1)

/* The arrays have the resources that most hosts use. The predicates see to any others. */
#define DRAFT_MAX_RESOURCES 32

/* An instance that runs. */
typedef struct Mover
{
	Placement *placement; /* as it is stored */
	int home;
	int at;             /* its host in the draft, or NOWHERE while it is lifted */
	Placement *arrival; /* on that host, unless it is the home */
	double *size;       /* by the draft's resources, at home */
	int group_count;
	const Key **groups;

	/* A goal may set these. */
	int64 turn;           /* moves are made in this order; each shift takes the next number */
	const char *reason;   /* without one, it moves to make room for others */
	bool must_leave;      /* even if a soft group suffers */
	const uint64 *within; /* the only slots that it may go to, or NULL */
	int32 likely_wave;    /* from 0, by the limits on a wave alone */
	void *note;

	struct Transit *transit; /* see relocation.h */

	/* For movers.c. */
	Flag may_move;
	Job *job;
	Request *request;
	int place;         /* among the draft's moved ones */
	Placement *lifted; /* as much of it as lifting frees */
} Mover;

/* Where the draft has it, unless it is lifted. */
#define MoverPlacement(mover) ((mover)->arrival ? (mover)->arrival : (mover)->placement)

#define HasMovedBefore(placement) ((placement)->placed_at != (placement)->since)

typedef struct DraftHost
{
	const char *name;
	int slot;
	bool is_listed;   /* the caller lets it be relieved */
	bool is_closed;   /* the goal lets nothing come here */
	bool is_barred;   /* nor does the option "destination", whatever the instance */
	int32 instances;  /* in the draft */
	int32 open_moves; /* to it or from it */
	double *capacity;
	double *free; /* in the draft; below zero where it is overbooked */
	bool knows_residents;
	List *residents; /* see DraftResidents */
	List *arrivals;  /* the Movers that the draft has brought here */
} DraftHost;

/* Both ends of a move that had been started before. */
typedef struct OpenMove
{
	Placement *from;
	Placement *to;
} OpenMove;

/* How the condition of an option has fared. */
typedef struct OptionRecord
{
	bool has_held;
	char *fault; /* the first */
} OptionRecord;

typedef struct Draft
{
	const Rebalancing *asked;
	View *view;
	MemoryContext context;

	int resource_count;
	const Key *resources[DRAFT_MAX_RESOURCES]; /* in order of name, and without those of pools */
	int host_count;
	DraftHost *hosts;
	const int32 *by_slot;

	const Placement *newest; /* of the instances that have been read, or NULL */
	List *open_moves;
	List *moved; /* the Movers that are not at home, in no order */
	int64 next_turn;
	struct Relocation *relocation; /* made on demand */

	/* For draft.c and movers.c. */
	ByteMap *jobs;
	struct Shift *shifts;
	int shift_count;
	int shift_room;
	TrialCompaction compaction;
	Mover *judged;
	int judged_mark;
	Decision *decision;
	MemoryContext decision_context;
	ByteMap *faulty_jobs; /* by name; their instances stay */
	OptionRecord movable;
	OptionRecord destination;
} Draft;

/* draft.c */
extern Draft *DraftCreate(View *view, const Rebalancing *asked, ByteMap *faulty_jobs);

/* The fleet as the draft has it. Take back what you put on trial there, before you use the draft again. */
extern Fleet *DraftFleet(Draft *draft);

extern int64 DraftInstances(const Draft *draft);

/* The hosts that have some of a key in the draft, in order. */
extern List *DraftHostsHolding(Draft *draft, const Key *key);

/* Whether the host is enabled and alive, and whether the goal and the options also let work come there. */
extern bool HostIsInService(const Draft *draft, int host);
extern bool HostTakesWork(const Draft *draft, int host);

/* What the fleet has free on a host, by the draft's resources. */
extern void DraftMeasureHost(const Draft *draft, const Fleet *fleet, int host, double *free);
extern void DraftMeasure(const Draft *draft, const Resources *amounts, double *size);

#define MoveBudgets(view, job) (MoveIsCharged(job) ? ViewBudgetsOfJob(view, job) : NIL)

/*
 * The instance may go to a host that admits it, or home, or NOWHERE. Nothing asks whether its home has room.
 * While it is lifted it keeps its shares of sticky pools, as it does wherever it goes.
 */
extern void DraftShift(Draft *draft, Mover *mover, int host);

/* Puts a placement on its host or, with a sign of -1, takes it off. It is no shift: the caller undoes it. */
extern void DraftOccupy(Draft *draft, Placement *placement, int sign);

/* Undoes the shifts since a mark, and restores their turns. */
#define DraftMark(draft) ((draft)->shift_count)
extern void DraftUndo(Draft *draft, int mark);

/* The Movers that have been shifted since the mark, in turn and with repeats. */
extern List *DraftShiftedSince(const Draft *draft, int mark);

#define DraftMovesLeft(draft) ((draft)->asked->max_moves - list_length((draft)->moved))

/* Puts the instance on trial where the draft has it or, with a sign of -1, takes it off. */
extern void TryMover(Draft *draft, Mover *mover, int sign);

/* Puts an open move on trial as done or, with a sign of -1, as open again. */
extern void TryFinishMove(Fleet *fleet, const OpenMove *move, int sign);

/* movers.c. The Movers whose home the host is, wherever they are now, by job and instance. Read on demand. */
extern List *DraftResidents(Draft *draft, int host);

/* A new list of those that the draft has on the host. */
extern List *DraftMoversOn(Draft *draft, int host);

/* Whether it is active and the option "movable" lets it go. What follows is only for such an instance. */
extern bool MoverMayMove(Draft *draft, Mover *mover);

/* Its job and its resolved MoveRequest, read on demand. These work for any instance. */
extern Job *MoverJob(Draft *draft, Mover *mover);
extern const Request *MoverRequest(Draft *draft, Mover *mover);
extern bool MoverHasSoftGroup(Draft *draft, Mover *mover);

/* How much of its home it takes, summed over the resources. */
extern double MoverShare(const Draft *draft, const Mover *mover);

/*
 * The instance's request for another host, held against the draft with the instance back at home. It lasts
 * until the draft changes, its fleet is asked for, or another instance is judged.
 */
extern Decision *MoverDecision(Draft *draft, Mover *mover);
extern void DraftEndJudging(Draft *draft);

/* Whether the instance may go there: by the claim's tests, the caller's options and its soft groups. */
extern bool DraftAdmits(Draft *draft, Mover *mover, int host);

/* The same, leaving aside all that moving other instances could change. */
extern bool DraftAllows(Draft *draft, Mover *mover, int host);

/* The first host that allows it in that sense, or NOWHERE. */
extern int DraftFirstAllowed(Draft *draft, Mover *mover);

/* By the option "destination" alone. */
extern bool DestinationAllows(Draft *draft, Mover *mover, int host);

/* Sets is_barred, if that option asks about nothing but the host. */
extern void DraftBarHosts(Draft *draft);

static inline int
ResidentsAtHome(const Draft *draft, int host)
{
	return draft->hosts[host].instances - list_length(draft->hosts[host].arrivals);
}

static inline bool
SizeFits(const Draft *draft, const double *size, const double *free)
{
	for (int i = 0; i < draft->resource_count; i++)
		if (size[i] > free[i] && size[i] > 0)
			return false;
	return true;
}

/* By the arrays. An override may give the instance another size there. Its request must have been read. */
static inline bool
MoverMayFit(const Draft *draft, const Mover *mover, int host)
{
	return mover->request->overrides || SizeFits(draft, mover->size, draft->hosts[host].free);
}

static inline bool
MoverIsIn(const Mover *mover, const Key *group)
{
	for (int i = 0; i < mover->group_count; i++)
		if (mover->groups[i] == group)
			return true;
	return false;
}

static inline bool
MoversShareGroup(const Mover *a, const Mover *b)
{
	for (int i = 0; i < a->group_count; i++)
		if (MoverIsIn(b, a->groups[i]))
			return true;
	return false;
}

/* The members of the other policies stand in for each other, so they must not all be away at once. */
#define GroupLimitsWaves(group) ((group)->policy != GROUP_TOGETHER)

/*
 * waves.c. The draft's moves as a list of PlannedMove, or NIL if some of them can never be made. No instance
 * may be lifted. Moves that could be made one by one in their turns always get a schedule. The draft stays as
 * it is.
 */
extern List *DraftSchedule(Draft *draft);

/*
 * Plans one move as sched_move does, and leaves it on trial. The request is the MoveRequest, resolved.
 * Returns the new end, or NULL if it is refused.
 */
extern Placement *TryMove(View *view, Job *job, const Request *request, const Placement *from,
                          const char *host);

#endif
