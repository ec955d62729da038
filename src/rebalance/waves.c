/*
 * waves.c
 *	  Turning a draft into waves of moves, each of which fits while all its old ends are held.
 *
 * The draft is taken off the fleet, and its moves are made one by one as sched_move would make them.
 * So whatever a goal has supposed, a schedule has only moves that a claim accepts.
 */
#include "postgres.h"

#include "engine/rules/groups.h"
#include "miscadmin.h"
#include "rebalance/draft.h"
#include "store/groups.h"
#include "store/jobs.h"
#include "utils/memutils.h"

/* What the wave in hand has seen of a host or a group. */
typedef struct InWave
{
	int32 pass;
	int32 moves;
	double *awaited; /* of a host: the room of the moves that wait to come to it */
	bool is_waiting; /* of a soft group: some member's move waits */
} InWave;

/* A move of the draft. */
typedef struct Pending
{
	Mover *mover;
	double *size;      /* at its new end */
	List *hosts;       /* InWave: of the old end and of the new one */
	List *groups;      /* InWave: of those that limit a wave */
	List *soft_groups; /* InWave */
	Placement *to;
	int32 wave; /* 0 until it has one */
} Pending;

typedef struct Scheduling
{
	Draft *draft;
	Fleet *fleet;
	bool overtakes;  /* a move may go ahead of one that has to wait */
	bool is_stalled; /* nothing is open and all moves wait, so the next is made as well as it can be */
	ByteMap *hosts;  /* InWave, by name */
	ByteMap *groups;
	int32 wave;
	int32 pass; /* through the moves that wait; a wave that stalls takes two */
	List *open; /* OpenMove */
	List *made; /* Pending, in order of wave */
	TrialCompaction compaction;
} Scheduling;

static void
ChargeMove(View *view, Job *job, const Placement *from, const Placement *to, int sign)
{
	BudgetsCharge(MoveBudgets(view, job),
	              (Charge){.each = to->resources, .credit = from->resources, .instances = sign});
}

Placement *
TryMove(View *view, Job *job, const Request *request, const Placement *from, const char *host)
{
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg decision", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Request aimed = *request;
	Ask ask = {.request = &aimed,
	           .least = 1,
	           .most = 1,
	           .budgets = MoveBudgets(view, job),
	           .credit = from->resources};
	Problem problem = ViewProblem(view, &ask, 1);
	Placement *to = NULL;

	aimed.target = host;

	bool fits = ProblemSolve(&problem);

	*view->in_hand = NULL;
	MemoryContextSwitchTo(caller);
	if (fits)
	{
		PlacementCopy(to = palloc(sizeof(Placement)), linitial(ask.placements));
		to->ends_at = from->ends_at;
		PlacementTry(view->fleet, to, 1);
		ChargeMove(view, job, from, to, 1);
	}
	MemoryContextDelete(scratch);
	DerivedTrimBetweenSteps(view->fleet);
	return to;
}

static InWave *
InWaveOf(ByteMap *map, const char *name)
{
	ByteMapEntry *entry = NameMapEnter(map, name);

	if (!entry->value)
		entry->value = palloc0(sizeof(InWave));
	return entry->value;
}

static Pending
PendingOf(Scheduling *scheduling, const char *from, const char *to, const List *groups)
{
	Pending pending = {.hosts =
	                       list_make2(InWaveOf(scheduling->hosts, from), InWaveOf(scheduling->hosts, to))};

	foreach_ptr (PlacementGroup, group, groups)
	{
		InWave *seen = InWaveOf(scheduling->groups, group->name);

		if (GroupLimitsWaves(group))
			pending.groups = lappend(pending.groups, seen);
		if (!group->strict)
			pending.soft_groups = lappend(pending.soft_groups, seen);
	}
	return pending;
}

static InWave *
Current(const Scheduling *scheduling, InWave *seen)
{
	if (seen->pass != scheduling->pass)
	{
		if (seen->awaited)
			pfree(seen->awaited);
		*seen = (InWave){.pass = scheduling->pass};
	}
	return seen;
}

static bool
AllAreBelow(const Scheduling *scheduling, const List *all, int32 limit)
{
	foreach_ptr (InWave, seen, all)
		if (Current(scheduling, seen)->moves >= limit)
			return false;
	return true;
}

static void
CountInWave(const Scheduling *scheduling, const Pending *pending)
{
	foreach_ptr (InWave, host, pending->hosts)
		Current(scheduling, host)->moves++;
	foreach_ptr (InWave, group, pending->groups)
		Current(scheduling, group)->moves++;
}

/* It leaves the room of earlier moves, since taking that could make the two wait for each other. */
static bool
HasRoom(const Scheduling *scheduling, const Pending *pending)
{
	const Draft *draft = scheduling->draft;
	const double *awaited = Current(scheduling, lsecond(pending->hosts))->awaited;
	double free[DRAFT_MAX_RESOURCES];

	DraftMeasureHost(draft, scheduling->fleet, pending->mover->at, free);
	for (int i = 0; awaited && i < draft->resource_count; i++)
		free[i] -= awaited[i];
	return SizeFits(draft, pending->size, free);
}

static void
Postpone(const Scheduling *scheduling, const Pending *pending)
{
	InWave *host = Current(scheduling, lsecond(pending->hosts));

	if (!host->awaited)
		host->awaited = palloc0(sizeof(double) * scheduling->draft->resource_count);
	for (int i = 0; i < scheduling->draft->resource_count; i++)
		host->awaited[i] += pending->size[i];
	foreach_ptr (InWave, group, pending->soft_groups)
		Current(scheduling, group)->is_waiting = true;
}

/* Its arrival could leave the member that waits with a move that worsens the group. */
static bool
OvertakesSoftPeer(const Scheduling *scheduling, const Pending *pending)
{
	foreach_ptr (InWave, group, pending->soft_groups)
		if (Current(scheduling, group)->is_waiting)
			return true;
	return false;
}

/* It did not in the draft, but may if it is made before a fellow member has left. */
static bool
WorsensSoftGroup(const Scheduling *scheduling, Mover *mover)
{
	if (mover->must_leave || !MoverHasSoftGroup(scheduling->draft, mover))
		return false;

	Draft *draft = scheduling->draft;
	MemoryContext caller = MemoryContextSwitchTo(draft->decision_context);
	bool worsens = MoveWorsensSoftGroup(DecisionCreateUnranked(scheduling->fleet, mover->request),
	                                    draft->hosts[mover->at].slot);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(draft->decision_context);
	return worsens;
}

/* While old ends are held, a move may get other devices or pools, which a later move was to have. */
static bool
IsAsDrafted(const Scheduling *scheduling, const Pending *pending)
{
	const Devices *devices = scheduling->fleet->hosts[pending->to->slot].devices;

	return SharesEqual(PlacementShares(PlacementInState(pending->to, PLACEMENT_ACTIVE), devices),
	                   PlacementShares(pending->mover->arrival, devices));
}

static bool
JoinWave(Scheduling *scheduling, Pending *pending)
{
	Draft *draft = scheduling->draft;
	Mover *mover = pending->mover;
	int mark = FleetMark(scheduling->fleet);

	if (!AllAreBelow(scheduling, pending->groups, draft->asked->max_per_group) ||
	    !AllAreBelow(scheduling, pending->hosts, draft->asked->max_per_host) ||
	    !HasRoom(scheduling, pending) || OvertakesSoftPeer(scheduling, pending) ||
	    !DestinationAllows(draft, mover, mover->at) ||
	    (!scheduling->is_stalled && WorsensSoftGroup(scheduling, mover)))
		return false;
	pending->to = TryMove(draft->view, mover->job, mover->request, mover->placement, mover->arrival->host);
	if (!pending->to)
		return false;
	if (!scheduling->overtakes && scheduling->open && !IsAsDrafted(scheduling, pending))
	{
		FleetUndo(scheduling->fleet, mark);
		ChargeMove(draft->view, mover->job, mover->placement, pending->to, -1);
		return false;
	}

	OpenMove *move = palloc(sizeof(OpenMove));

	*move = (OpenMove){mover->placement, pending->to};
	pending->wave = scheduling->wave;
	scheduling->is_stalled = false;
	scheduling->open = lappend(scheduling->open, move);
	scheduling->made = lappend(scheduling->made, pending);
	CountInWave(scheduling, pending);
	FleetCompactTrials(scheduling->fleet, &scheduling->compaction);
	return true;
}

static void
FinishMoves(Scheduling *scheduling, const List *moves, int sign)
{
	foreach_ptr (OpenMove, move, moves)
	{
		CHECK_FOR_INTERRUPTS();
		TryFinishMove(scheduling->fleet, move, sign);
		FleetCompactTrials(scheduling->fleet, &scheduling->compaction);
	}
}

static int
CompareTurns(const ListCell *left, const ListCell *right)
{
	const Mover *a = ((Pending *) lfirst(left))->mover;
	const Mover *b = ((Pending *) lfirst(right))->mover;
	int order = (a->turn > b->turn) - (a->turn < b->turn);

	return order != 0 ? order : PlacementsCompare(a->placement, b->placement);
}

/* Puts the fleet back as it is stored. Returns the draft's moves in their turns. */
static List *
TakeDraftBack(Scheduling *scheduling)
{
	Draft *draft = scheduling->draft;
	List *moves = NIL;

	foreach_ptr (Mover, mover, draft->moved)
	{
		Pending *pending = palloc(sizeof(Pending));

		CHECK_FOR_INTERRUPTS();
		Assert(mover->arrival != NULL);
		*pending =
		    PendingOf(scheduling, mover->placement->host, mover->arrival->host, mover->request->groups);
		pending->mover = mover;
		pending->size = palloc(sizeof(double) * draft->resource_count);
		DraftMeasure(draft, mover->arrival->resources, pending->size);
		moves = lappend(moves, pending);
		PlacementTry(scheduling->fleet, mover->arrival, -1);
		PlacementTry(scheduling->fleet, mover->placement, 1);
		FleetCompactTrials(scheduling->fleet, &scheduling->compaction);
	}
	FinishMoves(scheduling, draft->open_moves, -1);
	list_sort(moves, CompareTurns);
	return moves;
}

/* The moves that are open already count towards the limits of the first wave. */
static void
JoinOpenMoves(Scheduling *scheduling)
{
	Snapshot snapshot = FleetSnapshot(scheduling->fleet);

	scheduling->open = list_copy(scheduling->draft->open_moves);
	foreach_ptr (OpenMove, move, scheduling->open)
	{
		const List *groups =
		    move->to->groups ? GroupsRead(JobRequest(JobRead(move->to->job, snapshot)), snapshot) : NIL;
		Pending pending = PendingOf(scheduling, move->from->host, move->to->host, groups);

		CHECK_FOR_INTERRUPTS();
		CountInWave(scheduling, &pending);
	}
}

/* Returns whether every move has got a wave. */
static bool
FillWaves(Scheduling *scheduling)
{
	List *waiting = TakeDraftBack(scheduling);

	for (JoinOpenMoves(scheduling); waiting; scheduling->pass++)
	{
		List *later = NIL;

		foreach_ptr (Pending, pending, waiting)
		{
			CHECK_FOR_INTERRUPTS();
			if ((!later || scheduling->overtakes) && JoinWave(scheduling, pending))
				continue;
			later = lappend(later, pending);
			Postpone(scheduling, pending);
		}
		if (scheduling->is_stalled)
			return false;
		scheduling->is_stalled = !scheduling->open;
		scheduling->wave += !scheduling->is_stalled;
		FinishMoves(scheduling, scheduling->open, 1);
		scheduling->open = NIL;
		list_free(waiting);
		waiting = later;
	}
	return true;
}

static PlannedMove *
RowOf(const Pending *pending)
{
	const Placement *from = pending->mover->placement;
	const char *reason = pending->mover->reason;
	PlannedMove *move = palloc(sizeof(PlannedMove));

	*move = (PlannedMove){.wave = pending->wave,
	                      .job = from->job,
	                      .instance = from->instance,
	                      .placement = from->id,
	                      .from = from->host,
	                      .to = pending->mover->arrival->host,
	                      .reason = reason ? reason : "makes room for another move"};
	return move;
}

static List *
Schedule(Draft *draft, bool overtakes)
{
	Fleet *fleet = DraftFleet(draft);
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg waves", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Scheduling scheduling = {.draft = draft,
	                         .fleet = fleet,
	                         .overtakes = overtakes,
	                         .hosts = ByteMapCreate(scratch),
	                         .groups = ByteMapCreate(scratch),
	                         .wave = 1,
	                         .compaction = {.mark = FleetMark(fleet)}};
	bool is_complete = FillWaves(&scheduling);
	List *plan = NIL;

	FleetUndo(fleet, scheduling.compaction.mark);
	foreach_ptr (Pending, made, scheduling.made)
		ChargeMove(draft->view, made->mover->job, made->mover->placement, made->to, -1);
	MemoryContextSwitchTo(caller);
	foreach_ptr (Pending, made, is_complete ? scheduling.made : NIL)
		plan = lappend(plan, RowOf(made));
	MemoryContextDelete(scratch);
	return plan;
}

List *
DraftSchedule(Draft *draft)
{
	if (!draft->moved)
		return NIL;

	/* Overtaking saves waves. It can also take a device or a pool that an earlier move needed. */
	List *plan = Schedule(draft, true);

	return plan ? plan : Schedule(draft, false);
}
