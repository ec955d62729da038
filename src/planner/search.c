/*
 * search.c
 *	  The search: depth first, host after host, with a memory of the states that lead nowhere.
 *
 * A state is what the rest of the search can depend on: the position, the instances that are placed, what the
 * current host holds, the pools' use and the groups' counts. It is kept as a 64-bit hash.
 */
#include "postgres.h"

#include "base/names.h"
#include "common/hashfn.h"
#include "engine/rules/assignment.h"
#include "engine/rules/groups.h"
#include "miscadmin.h"
#include "planner/search.h"
#include "utils/memutils.h"

/* In larger problems states hardly ever repeat, and working one out costs more. */
#define MOST_INSTANCES_REMEMBERED 64
#define MOST_STATES (2 * 1024 * 1024)

#define CHOICES_PER_STEP 16

/*
 * Few instances can still have hundreds of parts, with more assignments than any search could try. So even a
 * small problem gets only this many beyond the first of each instance.
 */
#define MOST_OTHER_ASSIGNMENTS 50000

typedef struct State
{
	uint64 hash;
	char status;
} State;

#define SH_PREFIX states
#define SH_ELEMENT_TYPE State
#define SH_KEY_TYPE uint64
#define SH_KEY hash
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* A point at which the search chooses: another instance for this host, or on to the next. */
typedef struct Choice
{
	int position;
	int class;    /* being tried; one past the last for going on */
	int devices;  /* the number of its next AssignmentChoice */
	bool placed;  /* the class has an instance here, on trial */
	int demand;   /* and this is the one that applied */
	uint64 drawn; /* the DrawHash of that instance */
	int mark;
} Choice;

/* The counts of one strict group, as far as the search has changed them. */
typedef struct GroupState
{
	const Census *census;
	uint64 *domains; /* a hash of what each had at the start */
	uint64 *gains;   /* and of what it has gained */
	int *last_host;
} GroupState;

typedef struct Walk
{
	Search *search;
	Choice *choices;
	int depth;
	int64 placed;
	int64 other_assignments; /* of parts, that it has tried */
	bool any_order;          /* the order in which a host is filled can matter */
	int8 *allowed;           /* by position: 0 until the filter has been asked */
	states_hash *visited;    /* NULL if states are not remembered */
	List *groups;            /* GroupState */

	Choice *best;
	int best_depth;
} Walk;

#define ClassAt(walk, number) ((AskClass *) list_nth((walk)->search->classes, number))

/* Domains that the search has left behind are interchangeable if they started alike for every class. */
static void
AddToGroupState(Walk *walk, const AskClass *class, const Census *census)
{
	const Search *search = walk->search;
	GroupState *state = NULL;

	foreach_ptr (GroupState, known, walk->groups)
		if (strcmp(known->census->group->name, census->group->name) == 0)
			state = known;
	if (!state)
	{
		int count = census->topology->count + 1;

		state = palloc(sizeof(GroupState));
		*state = (GroupState){census, palloc0(sizeof(uint64) * count), palloc0(sizeof(uint64) * count),
		                      palloc0(sizeof(int) * count)};
		walk->groups = lappend(walk->groups, state);
	}
	for (int i = 0; i < search->host_count; i++)
	{
		int domain = DomainOf(census->topology, search->slots[i]);

		if (domain == NO_DOMAIN)
			continue;
		state->last_host[domain] = i;
		state->gains[domain] =
		    HashPair(HashPair(census->members[domain], census->staying[domain]),
		             4 * class->number + 2 * CensusCountsDomain(census, domain) + (domain == census->origin));
	}
	for (int domain = 0; domain < census->topology->count; domain++)
	{
		state->domains[domain] += state->gains[domain];
		state->gains[domain] = 0;
	}
}

/* What tells one new member from another, as the group sees it. */
static uint64
MemberHash(const Walk *walk, const Census *census)
{
	int size = (int) sizeof(uint64) * FleetBlocks(walk->search->problem->fleet);

	return HashPair(census->origin,
	                census->eligible ? hash_bytes((const unsigned char *) census->eligible, size) : 0);
}

static uint64
GroupHash(const Walk *walk, GroupState *state, int position)
{
	const Census *census = state->census;
	uint64 hash = 0;

	/* The first pass adds up each domain's gains, and the second hashes and clears them. */
	for (int pass = 0; pass < 2; pass++)
		for (const Choice *choice = walk->choices; choice < walk->choices + walk->depth; choice++)
		{
			int domain = DomainOf(census->topology, walk->search->slots[choice->position]);

			if (!choice->placed || domain == NO_DOMAIN)
				continue;
			if (pass == 0)
			{
				foreach_ptr (Census, own, ClassAt(walk, choice->class)->decision->strict_groups)
					if (own->key == census->key)
						state->gains[domain] += MemberHash(walk, own);
				continue;
			}
			if (state->gains[domain] != 0 && state->last_host[domain] >= position)
				hash += HashPair(domain, state->gains[domain]);
			else if (state->gains[domain] != 0 && census->group->policy != GROUP_APART)
				hash += HashPair(state->domains[domain], state->gains[domain]);
			state->gains[domain] = 0;
		}
	return hash;
}

/* Devices of one kind are interchangeable, so they count by what they hold and not by name. */
static uint64
HostHash(const Fleet *fleet, int slot, DeviceDetail detail)
{
	const Tally *tally = fleet->usage->tallies[slot];
	uint64 hash = HostInstances(fleet, slot);

	for (int i = 0; tally && i < tally->count; i++)
	{
		const Key *key = tally->entries[i].key;
		const Device *device =
		    key->kind == KEY_DEVICE ? DeviceFind(fleet->hosts[slot].devices, key->name) : NULL;
		uint64 kind = key->id;

		if (device)
			kind = HashPair(HashPair(device->resource->id, 2 * (uint64) device->capacity + device->enabled),
			                DeviceLikeness(key, device->traits, detail));
		hash += HashPair(kind, tally->entries[i].amount);
	}
	return hash;
}

/* The sum of these over any instances depends only on what each pool gives to them all. */
static uint64
DrawHash(const Tally *tally)
{
	uint64 hash = 0;

	for (const TallyEntry *entry = tally->entries; entry < tally->entries + tally->count; entry++)
		if (entry->key->kind == KEY_POOL || entry->key->kind == KEY_TAKEN)
			hash += (HashPair(entry->key->id, KEY_POOL) | 1) * (uint64) entry->amount;
	return hash;
}

/* Remembers the state that the choice starts from. A state that is met again has been searched in vain. */
static bool
IsNewState(Walk *walk, const Choice *next)
{
	const Search *search = walk->search;
	uint64 hash = 0;
	bool found;

	if (!walk->visited)
		return true;
	for (const Choice *choice = walk->choices; choice < walk->choices + walk->depth; choice++)
		hash += choice->placed ? HashPair(choice->class, choice->demand) + choice->drawn : 0;
	hash = HashPair(HashPair(hash, HostHash(search->problem->fleet, search->slots[next->position],
	                                        ClassAt(walk, 0)->decision->device_detail)),
	                HashPair(next->position, next->class));
	foreach_ptr (Tie, tie, search->ties)
		hash = HashPair(hash, tie->placed == 0                               ? -1
		                      : tie->last_host[tie->domain] < next->position ? -2
		                                                                     : tie->domain);
	foreach_ptr (GroupState, state, walk->groups)
		hash = HashPair(hash, GroupHash(walk, state, next->position));
	if (walk->visited->members >= MOST_STATES)
		return !states_lookup(walk->visited, hash);
	states_insert(walk->visited, hash, &found);
	return !found;
}

static bool
TiesAllow(const AskClass *class, int slot)
{
	bool leaves_home = false;

	foreach_ptr (Tie, tie, class->ties)
	{
		int domain = DomainOf(tie->topology, slot);

		if (domain == NO_DOMAIN || (tie->placed > 0 ? domain != tie->domain : !tie->viable[domain]))
			return false;
		leaves_home |= tie->home != NO_DOMAIN && domain != tie->home;
	}
	return leaves_home || !class->model->is_escort;
}

static void
Count(Walk *walk, AskClass *class, int slot, int sign)
{
	walk->placed += sign;
	class->placed += sign;
	if (class->tier != NO_TIER)
		walk->search->tiers[class->tier].placed += sign;
	foreach_ptr (Tie, tie, class->ties)
	{
		tie->placed += sign;
		tie->domain = DomainOf(tie->topology, slot);
	}
}

/* Brings the class's decision up to date, to ask about one more instance. */
static Decision *
DecisionOf(Walk *walk, const AskClass *class)
{
	const Problem *problem = walk->search->problem;

	if (problem->in_hand)
		*problem->in_hand = class->model->request->job;
	class->decision->to_come = (int32) Min(walk->search->instances - walk->placed - 1, PG_INT32_MAX);
	DecisionSync(class->decision);
	return class->decision;
}

/* The instance that the choice stands for, or NULL if the class has no more ways onto the host. */
static Placement *
PlacementOf(Walk *walk, const Choice *choice, int devices)
{
	Problem *problem = walk->search->problem;
	Decision *decision = DecisionOf(walk, ClassAt(walk, choice->class));
	int slot = walk->search->slots[choice->position];
	List *shares;

	if (!AssignmentChoice(decision, slot, devices, &shares, &problem->gave_up))
		return NULL;

	/* Finding a choice passes over all the earlier ones. */
	walk->search->steps_left -= devices / CHOICES_PER_STEP;
	if (devices > 0 && decision->request->parts && ++walk->other_assignments > MOST_OTHER_ASSIGNMENTS)
		walk->search->steps_left = 0;
	return PlacementCreate(decision, slot, shares);
}

static bool
MayTake(Walk *walk, AskClass *class, int position)
{
	Problem *problem = walk->search->problem;
	int slot = walk->search->slots[position];

	if (class->placed == class->most || class->room[position] == 0 || walk->allowed[position] < 0 ||
	    !TiesAllow(class, slot))
		return false;
	walk->search->steps_left--;

	Decision *decision = DecisionOf(walk, class);

	if (!DecisionAdmits(decision, slot) ||
	    !ProblemAffords(problem, class->model, DecisionDemand(decision, slot)->resources, 1))
		return false;
	if (walk->allowed[position] == 0)
		walk->allowed[position] = ProblemAllowsHost(problem, slot) ? 1 : -1;
	return walk->allowed[position] > 0;
}

/* Puts the choice's next instance on trial. Returns false when every class has had its turn. */
static bool
PlaceNext(Walk *walk, Choice *choice)
{
	Search *search = walk->search;
	int slot = search->slots[choice->position];

	for (; choice->class < list_length(search->classes); choice->class ++, choice->devices = 0)
	{
		AskClass *class = ClassAt(walk, choice->class);

		if (choice->devices == 0 && !MayTake(walk, class, choice->position))
			continue;
		MemoryContextReset(search->scratch);
		MemoryContextSwitchTo(search->scratch);

		Placement *placement = PlacementOf(walk, choice, choice->devices++);
		Tally *tally = placement ? PlacementTally(search->problem->fleet, placement) : NULL;

		MemoryContextSwitchTo(search->context);
		if (!placement || !ProblemAffordsPlacement(search->problem, class->model, placement))
			continue;
		choice->placed = true;
		choice->demand = (int) (DecisionDemand(class->decision, slot) - class->decision->demands);
		choice->drawn = DrawHash(tally);
		choice->mark = FleetMark(search->problem->fleet);
		ProblemCharge(search->problem, class->model, PlacementCharge(class->model, placement, 1));
		FleetTry(search->problem->fleet, slot, tally, 1);
		Count(walk, class, slot, 1);
		return true;
	}
	return false;
}

static void
TakeBack(Walk *walk, Choice *choice)
{
	if (!choice->placed)
		return;
	ProblemUndo(walk->search->problem, choice->mark);
	Count(walk, ClassAt(walk, choice->class), walk->search->slots[choice->position], -1);
	choice->placed = false;
}

/*
 * A balance need not hold on the way, only at the end. It does if the group would admit each new member as
 * the last to come.
 */
static bool
KeepsBalance(Walk *walk, const Choice *choice)
{
	Fleet *fleet = walk->search->problem->fleet;
	Decision *decision = ClassAt(walk, choice->class)->decision;
	int slot = walk->search->slots[choice->position];
	int mark = FleetMark(fleet);

	MemoryContextReset(walk->search->scratch);
	MemoryContextSwitchTo(walk->search->scratch);

	Tally *tally = PlacementTally(fleet, PlacementCreate(decision, slot, NIL));

	MemoryContextSwitchTo(walk->search->context);
	FleetTry(fleet, slot, tally, -1);
	decision->to_come = 0;

	bool keeps = !DecisionRefuserWithin(decision, ON_PEERS, slot, &(Verdict){0});

	FleetUndo(fleet, mark);
	walk->search->steps_left--;
	return keeps;
}

static bool
IsSolution(Walk *walk)
{
	if (!BoundsAllowRest(walk->search, walk->search->host_count))
		return false;
	for (const Choice *choice = walk->choices; choice < walk->choices + walk->depth; choice++)
	{
		bool repeats = choice > walk->choices && choice[-1].placed && choice[-1].class == choice->class;

		if (choice->placed && !repeats && ClassAt(walk, choice->class)->is_balanced &&
		    !KeepsBalance(walk, choice))
			return false;
	}
	return true;
}

static void
KeepSolution(Walk *walk)
{
	for (int tier = 0; tier < walk->search->tier_count; tier++)
		walk->search->tiers[tier].best = walk->search->tiers[tier].placed;
	memcpy(walk->best, walk->choices, sizeof(Choice) * walk->depth);
	walk->best_depth = walk->depth;
}

/* Looks for a solution that gives each tier what it wants, and keeps the first. */
static bool
RunRound(Walk *walk)
{
	Search *search = walk->search;
	int past_classes = list_length(search->classes);
	bool found = false;

	if (search->host_count == 0 || !BoundsAllowRound(search))
		return false;
	if (walk->visited)
		states_reset(walk->visited);
	walk->choices[walk->depth++] = (Choice){0};
	while (walk->depth > 0)
	{
		Choice *choice = &walk->choices[walk->depth - 1];

		CHECK_FOR_INTERRUPTS();
		TakeBack(walk, choice);
		search->problem->gave_up |= !found && search->steps_left <= 0;
		if (found || search->steps_left <= 0 || choice->class > past_classes)
		{
			walk->depth--;
			continue;
		}
		search->steps_left--;

		/* Where order does not matter, a host takes its classes in one order only. */
		Choice next = {.position = choice->position};

		if (PlaceNext(walk, choice))
			next.class = walk->any_order ? 0 : choice->class;
		else
		{
			choice->class ++;
			next.position++;
		}
		if (next.position == search->host_count || walk->placed == search->instances)
		{
			found = IsSolution(walk);
			if (found)
				KeepSolution(walk);
		}
		else if ((choice->placed || BoundsAllowRest(search, next.position)) && IsNewState(walk, &next))
			walk->choices[walk->depth++] = next;
	}
	return found;
}

/* The next ask of the class to get an instance: each gets its least before any gets more. */
static Ask *
AskToServe(const AskClass *class, int *cursor)
{
	for (;; ++*cursor)
	{
		int count = list_length(class->asks);
		Ask *ask = list_nth(class->asks, *cursor % count);

		if (list_length(ask->placements) < (*cursor < count ? ask->least : ask->most))
			return ask;
	}
}

/* Makes the best solution's choices again, this time as placements in the caller's memory. */
static void
Deliver(Walk *walk)
{
	Problem *problem = walk->search->problem;
	int *cursors = palloc0(sizeof(int) * list_length(walk->search->classes));
	int mark = FleetMark(problem->fleet);

	for (int i = 0; i < problem->count; i++)
		problem->asks[i].placements = NIL;
	for (const Choice *choice = walk->best; choice < walk->best + walk->best_depth; choice++)
	{
		if (!choice->placed)
			continue;

		Ask *ask = AskToServe(ClassAt(walk, choice->class), &cursors[choice->class]);
		Placement *placement = palloc(sizeof(Placement));

		CHECK_FOR_INTERRUPTS();
		PlacementCopy(placement, PlacementOf(walk, choice, choice->devices - 1));
		placement->job = ask->request->job;
		PlacementTry(problem->fleet, placement, 1);
		ask->placements = lappend(ask->placements, placement);
		walk->placed++;
	}
	FleetUndo(problem->fleet, mark);
}

static Walk
WalkCreate(Search *search)
{
	Size size = sizeof(Choice) * (search->instances + search->host_count + 1);
	Walk walk = {.search = search,
	             .choices = palloc_extended(size, MCXT_ALLOC_HUGE),
	             .best = palloc_extended(size, MCXT_ALLOC_HUGE),
	             .allowed = palloc0(search->host_count + 1),
	             .any_order = (search->problem->depends & ON_USE) != 0};

	if (search->instances > MOST_INSTANCES_REMEMBERED)
		return walk;
	walk.visited = states_create(CurrentMemoryContext, 256, NULL);
	foreach_ptr (AskClass, class, search->classes)
		foreach_ptr (Census, census, class->decision->strict_groups)
			if (!NamesContain(class->decision->tied_groups, census->group->name))
				AddToGroupState(&walk, class, GroupsCensus(class->decision, census->group->name));
	return walk;
}

bool
SearchRun(Search *search, bool solved)
{
	if (!SearchSurvey(search))
	{
		search->problem->gave_up = true;
		return solved;
	}

	MemoryContext caller = MemoryContextSwitchTo(search->context);
	Walk walk = WalkCreate(search);

	foreach_ptr (AskClass, class, search->classes)
		foreach_ptr (Ask, ask, class->asks)
			if (class->tier != NO_TIER)
				search->tiers[class->tier].best += list_length(ask->placements);
	solved = solved || RunRound(&walk);

	/* Each tier gets as many as it can, and keeps them while the lower ones try. */
	for (Tier *tier = search->tiers; solved && tier < search->tiers + search->tier_count; tier++)
	{
		do
			tier->wanted = tier->best + 1;
		while (tier->wanted <= tier->most && RunRound(&walk));
		tier->wanted = tier->best;
	}
	MemoryContextSwitchTo(caller);
	if (walk.best_depth > 0)
		Deliver(&walk);
	return solved;
}
