/*
 * draft.c
 *	  Setting up a draft, shifting instances in it, and undoing that.
 */
#include "postgres.h"

#include "engine/fleet/pools.h"
#include "engine/rules/assignment.h"
#include "miscadmin.h"
#include "rebalance/draft.h"
#include "store/placements.h"
#include "utils/memutils.h"

/* Where an instance was before a shift. */
typedef struct Shift
{
	Mover *mover;
	int at;
	Placement *arrival;
	int64 turn;
} Shift;

typedef struct ResourceUse
{
	const Key *key;
	int hosts;
} ResourceUse;

static int
CompareNames(const ListCell *a, const ListCell *b)
{
	return strcmp(((ResourceUse *) lfirst(a))->key->name, ((ResourceUse *) lfirst(b))->key->name);
}

static int
CompareUses(const ListCell *a, const ListCell *b)
{
	int order = ((ResourceUse *) lfirst(b))->hosts - ((ResourceUse *) lfirst(a))->hosts;

	return order != 0 ? order : CompareNames(a, b);
}

static void
ChooseResources(Draft *draft, const Fleet *fleet)
{
	ResourceUse *by_id = palloc0(sizeof(ResourceUse) * (fleet->key_index->count + 1));
	List *uses = NIL;

	for (int slot = 0; slot < fleet->slots; slot++)
	{
		const Tally *tally = fleet->usage->tallies[slot];

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; tally && i < tally->count; i++)
		{
			const Key *key = tally->entries[i].key;

			if (key->kind != KEY_RESOURCE || by_id[key->id].hosts++ > 0 || PoolsOfResource(fleet, key->name))
				continue;
			by_id[key->id].key = key;
			uses = lappend(uses, &by_id[key->id]);
		}
	}
	list_sort(uses, CompareUses);
	uses = list_truncate(uses, DRAFT_MAX_RESOURCES);
	list_sort(uses, CompareNames);
	foreach_ptr (ResourceUse, use, uses)
		draft->resources[draft->resource_count++] = use->key;
	pfree(by_id);
}

void
DraftMeasure(const Draft *draft, const Resources *amounts, double *size)
{
	for (int i = 0; i < draft->resource_count; i++)
		size[i] = (double) ResourcesGet(amounts, draft->resources[i]->name);
}

void
DraftMeasureHost(const Draft *draft, const Fleet *fleet, int host, double *free)
{
	const DraftHost *measured = &draft->hosts[host];

	for (int i = 0; i < draft->resource_count; i++)
	{
		int64 used = HostUsed(fleet, measured->slot, draft->resources[i]);
		double unused = measured->capacity[i] - (double) used;

		/* Rounding both terms could hide room that a claim would find. */
		if (measured->capacity[i] >= (double) MOST_EXACT_AMOUNT)
			unused =
			    (double) (ResourcesGet(fleet->hosts[measured->slot].allocatable, draft->resources[i]->name) -
			              used);

		/* What runs on a disabled device takes nothing from the others. */
		if (fleet->hosts[measured->slot].devices)
		{
			int64 on_devices = HostFreeOf(fleet, measured->slot, draft->resources[i]);

			unused = on_devices > 0 ? (double) on_devices : Min(unused, 0);
		}
		free[i] = unused;
	}
}

static void
Refresh(Draft *draft, int host)
{
	DraftMeasureHost(draft, draft->view->fleet, host, draft->hosts[host].free);
	draft->hosts[host].instances = HostInstances(draft->view->fleet, draft->hosts[host].slot);
}

static void
NumberHosts(Draft *draft, Fleet *fleet)
{
	Size row = (Size) draft->resource_count;
	double *capacity = palloc(sizeof(double) * (row * fleet->count + 1));
	double *free = palloc(sizeof(double) * (row * fleet->count + 1));

	FleetRank(fleet);
	draft->host_count = fleet->count;
	draft->hosts = palloc(sizeof(DraftHost) * (fleet->count + 1));
	draft->by_slot = fleet->ranks;
	for (int host = 0; host < fleet->count; host++)
	{
		int slot = fleet->by_name[host];

		CHECK_FOR_INTERRUPTS();
		draft->hosts[host] = (DraftHost){.name = fleet->hosts[slot].name,
		                                 .slot = slot,
		                                 .is_listed = !draft->asked->names_hosts,
		                                 .capacity = capacity + row * host,
		                                 .free = free + row * host};
		DraftMeasure(draft, fleet->hosts[slot].allocatable, draft->hosts[host].capacity);
		Refresh(draft, host);
	}
	foreach_ptr (char, name, draft->asked->hosts)
		draft->hosts[draft->by_slot[FleetRequire(fleet, name)]].is_listed = true;
	foreach_ptr (OpenMove, move, draft->open_moves)
	{
		draft->hosts[draft->by_slot[FleetRequire(fleet, move->from->host)]].open_moves++;
		draft->hosts[draft->by_slot[FleetRequire(fleet, move->to->host)]].open_moves++;
	}
}

void
TryFinishMove(Fleet *fleet, const OpenMove *move, int sign)
{
	Placement *settled = PlacementInState(move->to, StateAtRest(move->to));

	PlacementTry(fleet, move->from, -sign);
	PlacementTry(fleet, sign > 0 ? move->to : settled, -1);
	PlacementTry(fleet, sign > 0 ? settled : move->to, 1);
	pfree(settled);
}

static void
FinishOpenMoves(Draft *draft, Fleet *fleet)
{
	foreach_ptr (Placement, to, PlacementsArriving(FleetSnapshot(fleet)))
	{
		OpenMove *move = palloc(sizeof(OpenMove));

		CHECK_FOR_INTERRUPTS();
		*move = (OpenMove){linitial(PlacementsOfJob(to->job, to->instance, FleetSnapshot(fleet))), to};
		TryFinishMove(fleet, move, 1);
		FleetCompactTrials(fleet, &draft->compaction);
		draft->open_moves = lappend(draft->open_moves, move);
	}
}

Draft *
DraftCreate(View *view, const Rebalancing *asked, ByteMap *faulty_jobs)
{
	Draft *draft = palloc(sizeof(Draft));

	*draft = (Draft){.asked = asked,
	                 .view = view,
	                 .context = CurrentMemoryContext,
	                 .jobs = ByteMapCreate(CurrentMemoryContext),
	                 .faulty_jobs = faulty_jobs,
	                 .shift_room = 1,
	                 .shifts = palloc(sizeof(Shift))};
	draft->decision_context =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg decision", ALLOCSET_DEFAULT_SIZES);
	FinishOpenMoves(draft, view->fleet);
	ChooseResources(draft, view->fleet);
	NumberHosts(draft, view->fleet);
	DraftBarHosts(draft);
	return draft;
}

Fleet *
DraftFleet(Draft *draft)
{
	DraftEndJudging(draft);
	return draft->view->fleet;
}

int64
DraftInstances(const Draft *draft)
{
	int64 instances = 0;

	for (int host = 0; host < draft->host_count; host++)
		instances += draft->hosts[host].instances;
	return instances;
}

List *
DraftHostsHolding(Draft *draft, const Key *key)
{
	const Fleet *fleet = DraftFleet(draft);
	const Holders *holders = FleetHolders(fleet, key);
	List *hosts = NIL;

	/* Only the total of a pool is kept. */
	for (int host = 0; key->kind == KEY_POOL && host < draft->host_count; host++)
		if (HostUsed(fleet, draft->hosts[host].slot, key) > 0)
			hosts = lappend_int(hosts, host);
	for (int i = 0; key->kind != KEY_POOL && i < holders->count; i++)
		hosts = lappend_int(hosts, draft->by_slot[holders->slots[i]]);
	list_sort(hosts, list_int_cmp);
	return hosts;
}

bool
HostIsInService(const Draft *draft, int host)
{
	const Fleet *fleet = draft->view->fleet;

	return BitIsSet(fleet->enabled, draft->hosts[host].slot) && HostIsAlive(fleet, draft->hosts[host].slot);
}

bool
HostTakesWork(const Draft *draft, int host)
{
	return !draft->hosts[host].is_closed && !draft->hosts[host].is_barred && HostIsInService(draft, host);
}

static void
ListMoved(Draft *draft, Mover *mover, bool is_moved)
{
	if (is_moved)
	{
		mover->place = list_length(draft->moved);
		draft->moved = lappend(draft->moved, mover);
		return;
	}

	Mover *last = llast(draft->moved);

	last->place = mover->place;
	lfirst(list_nth_cell(draft->moved, last->place)) = last;
	draft->moved = list_delete_last(draft->moved);
}

void
TryMover(Draft *draft, Mover *mover, int sign)
{
	Fleet *fleet = draft->view->fleet;

	if (mover->at != NOWHERE)
		PlacementTry(fleet, MoverPlacement(mover), sign);
	else if (mover->lifted != mover->placement)
	{
		/* The difference between the two is what it keeps. */
		PlacementTry(fleet, sign > 0 ? mover->placement : mover->lifted, 1);
		PlacementTry(fleet, sign > 0 ? mover->lifted : mover->placement, -1);
	}
}

static void
Count(Draft *draft, Mover *mover, int sign)
{
	TryMover(draft, mover, sign);
	if (mover->at == NOWHERE)
		return;

	List **arrivals = &draft->hosts[mover->at].arrivals;

	Refresh(draft, mover->at);
	if (mover->arrival)
		*arrivals = sign > 0 ? lappend(*arrivals, mover) : list_delete_ptr(*arrivals, mover);
}

static void
Put(Draft *draft, const Shift *shift)
{
	Fleet *fleet = DraftFleet(draft);
	Mover *mover = shift->mover;
	MemoryContext caller = MemoryContextSwitchTo(draft->context);

	CHECK_FOR_INTERRUPTS();
	if ((mover->at == mover->home) != (shift->at == mover->home))
		ListMoved(draft, mover, mover->at == mover->home);
	Count(draft, mover, -1);
	mover->at = shift->at;
	mover->arrival = shift->arrival;
	mover->turn = shift->turn;
	Count(draft, mover, 1);
	FleetCompactTrials(fleet, &draft->compaction);
	MemoryContextSwitchTo(caller);
}

/* The instance as it will be on that host once its move is confirmed. */
static Placement *
Arrival(Draft *draft, Mover *mover, int host)
{
	Decision *decision = MoverDecision(draft, mover);
	int slot = draft->hosts[host].slot;
	MemoryContext caller = MemoryContextSwitchTo(draft->decision_context);
	Placement *planned =
	    PlacementInState(PlacementCreate(decision, slot, AssignmentChoose(decision, slot)), PLACEMENT_ACTIVE);
	Placement *arrival = MemoryContextAlloc(draft->context, sizeof(Placement));

	MemoryContextSwitchTo(draft->context);
	PlacementCopy(arrival, planned);
	MemoryContextSwitchTo(caller);
	return arrival;
}

void
DraftShift(Draft *draft, Mover *mover, int host)
{
	Placement *arrival = host != NOWHERE && host != mover->home ? Arrival(draft, mover, host) : NULL;

	if (draft->shift_count == draft->shift_room)
	{
		draft->shift_room *= 2;
		draft->shifts = repalloc_huge(draft->shifts, sizeof(Shift) * draft->shift_room);
	}
	draft->shifts[draft->shift_count++] = (Shift){mover, mover->at, mover->arrival, mover->turn};
	Put(draft, &(Shift){mover, host, arrival, draft->next_turn++});
}

void
DraftOccupy(Draft *draft, Placement *placement, int sign)
{
	Fleet *fleet = DraftFleet(draft);
	MemoryContext caller = MemoryContextSwitchTo(draft->context);

	CHECK_FOR_INTERRUPTS();
	PlacementTry(fleet, placement, sign);
	Refresh(draft, draft->by_slot[placement->slot]);
	FleetCompactTrials(fleet, &draft->compaction);
	MemoryContextSwitchTo(caller);
}

void
DraftUndo(Draft *draft, int mark)
{
	while (draft->shift_count > mark)
		Put(draft, &draft->shifts[--draft->shift_count]);
}

List *
DraftShiftedSince(const Draft *draft, int mark)
{
	List *movers = NIL;

	for (int i = mark; i < draft->shift_count; i++)
		movers = lappend(movers, draft->shifts[i].mover);
	return movers;
}
