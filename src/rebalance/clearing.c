/*
 * clearing.c
 *	  Making room for a waiting job's step, on the hosts that are cheapest to clear.
 *
 * The step's instances take free room while there is any. Then, one at a time, each takes the host with the
 * fewest obstacles, and those are relocated. Each instance occupies its room at once, so that nothing is
 * moved into it.
 *
 * Finding a host's obstacles means reading its instances. So hosts are examined in the order of a guess,
 * which goes by their totals.
 */
#include "postgres.h"

#include <math.h>

#include "base/names.h"
#include "engine/fleet/topology.h"
#include "miscadmin.h"
#include "rebalance/clearing.h"
#include "rebalance/obstacles.h"
#include "rebalance/relocate.h"
#include "rebalance/relocation.h"
#include "utils/memutils.h"

/* Unless one move will do, the hosts that are compared for the first instance, and for each next. */
#define FIRST_HOSTS 48
#define MORE_HOSTS 3

/* Domains that are tried for a step that stays together. */
#define MOST_SITES 16

/* How often a gang is tried again, with the job that found no room put first. */
#define MOST_REORDERINGS 3

/* Relocation counts its effort in finer units. */
#define RELOCATION_EFFORT_PER_INSTANCE 2000

/* A host or a domain that might be cleared. */
typedef struct Offer
{
	int host;
	double guess;
	bool is_reserved;
	double handicap;
	int tried_moves; /* that it took when it was tried */
	Obstacles obstacles;
} Offer;

typedef struct Attempt
{
	Clearing *clearing;
	Draft *draft;
	const uint64 *site;
	List *occupants; /* the Placements of the step so far */
	List *stuck;     /* the Movers that have been given a note */

	/* For the request in hand. */
	const Request *request;
	Offer *offers; /* in order of their guesses; NULL until some host must be cleared */
	int offer_count;
	int examined;
	int breadth; /* how many are to be examined before any is taken */
	List *open;  /* the examined ones that can be cleared */
} Attempt;

/* The moves that make room, if the host's instances are all alike. Infinite if it is too small. */
static double
GuessMoves(const Draft *draft, const double *need, int host)
{
	const DraftHost *guessed = &draft->hosts[host];
	double share = 0;

	if (!SizeFits(draft, need, guessed->capacity))
		return INFINITY;
	for (int i = 0; i < draft->resource_count; i++)
		if (need[i] > Max(guessed->free[i], 0))
			share = Max(share, (need[i] - guessed->free[i]) / (guessed->capacity[i] - guessed->free[i]));
	return share * guessed->instances;
}

static int
CompareGuesses(const void *left, const void *right)
{
	const Offer *a = left;
	const Offer *b = right;

	if (a->guess != b->guess)
		return a->guess < b->guess ? -1 : 1;
	return a->host - b->host;
}

static uint64 *
EligibleHosts(Draft *draft, const Request *request, const uint64 *among, bool *is_exclusive)
{
	Fleet *fleet = DraftFleet(draft);
	Decision *decision = DecisionCreateUnranked(fleet, request);
	uint64 *hosts = DecisionEligibleHosts(decision, true);

	for (int block = 0; block < FleetBlocks(fleet); block++)
		hosts[block] &= among[block];
	*is_exclusive = decision->exclusive;
	return hosts;
}

/* The hosts that might be cleared for the request, in order of their guesses. Returns how many. */
static int
ListOffers(const Clearing *clearing, const Request *request, const uint64 *site, Offer *offers)
{
	Draft *draft = clearing->draft;
	bool is_exclusive;
	uint64 *eligible = EligibleHosts(draft, request, site, &is_exclusive);
	double need[DRAFT_MAX_RESOURCES];
	int count = 0;

	DraftMeasure(draft, RequestLeastNeed(request), need);
	for (int host = 0; host < draft->host_count; host++)
	{
		const DraftHost *offered = &draft->hosts[host];
		double guess = offered->is_listed && BitIsSet(eligible, offered->slot) ? GuessMoves(draft, need, host)
		                                                                       : INFINITY;
		bool is_reserved = clearing->reserved && BitIsSet(clearing->reserved, offered->slot);

		if (isinf(guess))
			continue;

		/* A reserved host is to be examined before others that look as good. */
		guess = ceil(Max(is_exclusive ? offered->instances : guess, 1)) - (is_reserved ? 1 : 1 / (2 + guess));
		offers[count++] = (Offer){.host = host,
		                          .guess = guess,
		                          .is_reserved = is_reserved,
		                          .handicap = Handicap(clearing->variant, host)};
	}
	qsort(offers, count, sizeof(Offer), CompareGuesses);
	pfree(eligible);
	return count;
}

static int
MovesOf(const Offer *offer)
{
	return Max(offer->obstacles.moves, offer->tried_moves);
}

/* A reservation keeps later work out of the room while the moves go on. */
static bool
IsCheaper(const Offer *a, const Offer *b)
{
	if (MovesOf(a) * a->handicap != MovesOf(b) * b->handicap)
		return MovesOf(a) * a->handicap < MovesOf(b) * b->handicap;
	return a->is_reserved != b->is_reserved ? a->is_reserved : a->obstacles.bulk < b->obstacles.bulk;
}

static Offer *
CheapestOpen(const Attempt *attempt)
{
	Offer *cheapest = NULL;

	foreach_ptr (Offer, offer, attempt->open)
		if (!cheapest || IsCheaper(offer, cheapest))
			cheapest = offer;
	return cheapest;
}

/* Whether the step's own instances have filled the host's domain, which no move changes. */
static bool
DomainIsTaken(const Attempt *attempt, int host)
{
	foreach_ptr (PlacementGroup, group, attempt->request->groups)
	{
		if (!group->strict || group->policy != GROUP_APART)
			continue;

		const Topology *topology = TopologyGet(DraftFleet(attempt->draft), group->topology);
		int domain = DomainOf(topology, attempt->draft->hosts[host].slot);
		int members = 0;

		foreach_ptr (Placement, occupant, attempt->occupants)
			members +=
			    DomainOf(topology, occupant->slot) == domain && NamesContain(occupant->groups, group->name);
		if (members >= group->max_per_domain)
			return true;
	}
	return false;
}

static bool
Examine(Attempt *attempt, Offer *offer)
{
	list_free(offer->obstacles.movers);
	offer->obstacles.movers = NIL;
	return !DomainIsTaken(attempt, offer->host) &&
	       ObstaclesFind(attempt->draft, attempt->request, offer->host, attempt->clearing->variant,
	                     &offer->obstacles, &attempt->clearing->effort) &&
	       offer->obstacles.least_moves <= DraftMovesLeft(attempt->draft);
}

/* The cheapest of as many hosts as are to be compared, or NULL if none can be cleared. */
static Offer *
NextOffer(Attempt *attempt)
{
	Offer *cheapest = CheapestOpen(attempt);

	while (attempt->examined < attempt->offer_count && attempt->clearing->effort > 0)
	{
		Offer *offer = &attempt->offers[attempt->examined];

		if (cheapest && (MovesOf(cheapest) <= 1 ||
		                 (attempt->examined >= attempt->breadth && offer->guess + 1 >= MovesOf(cheapest))))
			break;
		attempt->examined++;
		if (!Examine(attempt, offer))
			continue;
		attempt->open = lappend(attempt->open, offer);
		cheapest = !cheapest || IsCheaper(offer, cheapest) ? offer : cheapest;
	}
	return attempt->clearing->effort > 0 ? cheapest : NULL;
}

/* Where the planner would put up to so many instances of the request in hand, on those hosts. */
static List *
Plan(Attempt *attempt, const uint64 *hosts, int32 most)
{
	Ask ask = {.request = attempt->request, .least = 1, .most = most};
	Problem problem = {.fleet = DraftFleet(attempt->draft), .asks = &ask, .count = 1, .allowed = hosts};
	MemoryContext scratch =
	    AllocSetContextCreate(CurrentMemoryContext, "schedpg trial", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const List *planned = ProblemSolve(&problem) ? ask.placements : NIL;
	List *placements = NIL;

	MemoryContextSwitchTo(caller);
	foreach_ptr (Placement, placement, planned)
	{
		placements = lappend(placements, palloc(sizeof(Placement)));
		PlacementCopy(llast(placements), placement);
	}
	MemoryContextDelete(scratch);
	return placements;
}

static void
Occupy(Attempt *attempt, const List *placements)
{
	foreach_ptr (Placement, placement, placements)
		DraftOccupy(attempt->draft, placement, 1);
	attempt->occupants = list_concat(attempt->occupants, placements);
}

static void
Vacate(Attempt *attempt, int count)
{
	for (int i = 0; i < count; i++)
	{
		DraftOccupy(attempt->draft, llast(attempt->occupants), -1);
		attempt->occupants = list_delete_last(attempt->occupants);
	}
}

/* One instance on the offer's host, as if its obstacles had gone. */
static List *
PlanInPlaceOf(Attempt *attempt, const Offer *offer)
{
	Draft *draft = attempt->draft;
	int mark = DraftMark(draft);
	uint64 *host = palloc0(sizeof(uint64) * FleetBlocks(draft->view->fleet));

	BitAssign(host, draft->hosts[offer->host].slot, true);
	foreach_ptr (Mover, mover, offer->obstacles.movers)
		DraftShift(draft, mover, NOWHERE);

	List *placements = Plan(attempt, host, 1);

	DraftUndo(draft, mark);
	pfree(host);
	return placements;
}

/* The open hosts of the instance's home domain, if that would have too many members of the group with it. */
static List *
CrowdedHosts(Draft *draft, const Mover *mover, const PlacementGroup *group)
{
	Fleet *fleet = DraftFleet(draft);
	const Topology *topology = TopologyGet(fleet, group->topology);
	const Key *key = FleetKey(fleet, KEY_GROUP, group->name);
	int domain = DomainOf(topology, draft->hosts[mover->home].slot);
	int64 members = DomainOf(topology, draft->hosts[mover->at].slot) != domain;
	List *hosts = NIL;

	for (DraftHost *host = draft->hosts; host < draft->hosts + draft->host_count; host++)
		if (DomainOf(topology, host->slot) == domain)
		{
			members += HostUsed(fleet, host->slot, key);
			hosts = host->is_closed ? hosts : lappend(hosts, host);
		}
	return members > group->max_per_domain ? hosts : NIL;
}

/* A group always lets a member move within its domain, which would leave a peer as much in the way. */
static bool
RelocateAway(Attempt *attempt, const List *movers)
{
	List *closed = NIL;

	foreach_ptr (PlacementGroup, group, attempt->request->groups)
		foreach_ptr (Mover, mover, movers)
			if (group->strict && group->policy == GROUP_APART && group->topology &&
			    NamesContain(mover->placement->groups, group->name))
				closed = list_concat(closed, CrowdedHosts(attempt->draft, mover, group));
	foreach_ptr (DraftHost, host, closed)
		host->is_closed = true;

	bool is_relocated = Relocate(attempt->draft, movers);

	foreach_ptr (DraftHost, host, closed)
		host->is_closed = false;
	return is_relocated;
}

/*
 * The moves for earlier hosts may have taken the room that these obstacles need. So all of them are taken
 * back, and whatever has to leave the step's hosts is relocated in one search.
 */
static bool
RelocateJointly(Attempt *attempt, const Offer *offer)
{
	Draft *draft = attempt->draft;
	int mark = DraftMark(draft);
	Bitmapset *occupied = NULL;
	List *movers = NIL;

	foreach_ptr (Placement, occupant, attempt->occupants)
		occupied = bms_add_member(occupied, draft->by_slot[occupant->slot]);
	foreach_ptr (Mover, mover, offer->obstacles.movers)
		if (mover->at == mover->home)
			movers = lappend(movers, mover);
	foreach_ptr (Mover, mover, list_copy(draft->moved))
	{
		if (bms_is_member(mover->home, occupied))
			movers = lappend(movers, mover);
		DraftShift(draft, mover, mover->home);
	}
	attempt->clearing->effort -= list_length(movers);
	if (RelocateAway(attempt, movers))
		return true;
	DraftUndo(draft, mark);
	return false;
}

/* The one that was lifted first is the largest, and has the least choice. */
static bool
RelocateObstacles(Attempt *attempt, const Offer *offer)
{
	if (attempt->clearing->is_joint && RelocateJointly(attempt, offer))
		return true;

	int64 first_turn = attempt->draft->next_turn;

	for (int i = list_length(offer->obstacles.movers) - 1; i >= 0; i--)
	{
		Mover *mover = list_nth(offer->obstacles.movers, i);
		bool was_pushed_aside = mover->at != mover->home && mover->turn >= first_turn;

		attempt->clearing->obstacles = lappend(attempt->clearing->obstacles, mover);
		if (was_pushed_aside || RelocateAway(attempt, list_make1(mover)))
			continue;
		mover->note = attempt;
		attempt->stuck = lappend(attempt->stuck, mover);
		return false;
	}
	return true;
}

/* Returns false, with the draft as it was, if the offer is worse than it looked. The offer then says so. */
static bool
Take(Attempt *attempt, Offer *offer)
{
	Draft *draft = attempt->draft;
	int expected = MovesOf(offer);
	List *occupant = Examine(attempt, offer) ? PlanInPlaceOf(attempt, offer) : NIL;
	int mark = DraftMark(draft);
	int moved = list_length(draft->moved);
	int64 spent = RelocationOf(draft)->effort;

	if (!occupant)
		attempt->open = list_delete_ptr(attempt->open, offer);
	if (!occupant || MovesOf(offer) > expected)
		return false;
	Occupy(attempt, occupant);
	if (RelocateObstacles(attempt, offer))
	{
		offer->tried_moves = list_length(draft->moved) - moved;
		if (offer->tried_moves <= expected || CheapestOpen(attempt) == offer)
		{
			offer->tried_moves = 0;
			return true;
		}
	}
	attempt->clearing->effort -= (RelocationOf(draft)->effort - spent) / RELOCATION_EFFORT_PER_INSTANCE;
	DraftUndo(draft, mark);
	Vacate(attempt, 1);
	return false;
}

static bool
ClearOneHost(Attempt *attempt)
{
	if (!attempt->offers)
	{
		attempt->offers = palloc(sizeof(Offer) * attempt->draft->host_count);
		attempt->offer_count =
		    ListOffers(attempt->clearing, attempt->request, attempt->site, attempt->offers);
		attempt->examined = 0;
		attempt->breadth = FIRST_HOSTS;
		attempt->open = NIL;
	}
	for (Offer *offer; (offer = NextOffer(attempt));)
		if (Take(attempt, offer))
		{
			attempt->breadth += MORE_HOSTS;
			return true;
		}
	return false;
}

static void
ForgetOffers(Attempt *attempt)
{
	if (attempt->offers)
		pfree(attempt->offers);
	attempt->offers = NULL;
}

static bool
ClearForAsk(Attempt *attempt, const Ask *ask)
{
	int wanted = list_length(attempt->occupants) + ask->least;

	if (attempt->offers && RequestsCompare(attempt->request, ask->request) != 0)
		ForgetOffers(attempt);
	attempt->request = ask->request;
	while (list_length(attempt->occupants) < wanted)
	{
		CHECK_FOR_INTERRUPTS();
		Occupy(attempt, Plan(attempt, attempt->site, wanted - list_length(attempt->occupants)));
		if (list_length(attempt->occupants) == wanted || ClearOneHost(attempt))
			continue;

		/* Under a balance, a domain that was closed may have opened since its hosts were examined. */
		if (!ask->request->groups || attempt->breadth == FIRST_HOSTS)
			return false;
		ForgetOffers(attempt);
	}
	return true;
}

/* Returns the ask that has found no room, or NULL. */
static Ask *
ClearInOrder(Clearing *clearing, const uint64 *site, const List *asks)
{
	Attempt attempt = {.clearing = clearing, .draft = clearing->draft, .site = site};
	int mark = DraftMark(attempt.draft);
	Ask *failed = NULL;

	foreach_ptr (Ask, ask, asks)
		if (!failed && !ClearForAsk(&attempt, ask))
			failed = ask;
	if (failed)
		DraftUndo(attempt.draft, mark);
	Vacate(&attempt, list_length(attempt.occupants));
	ForgetOffers(&attempt);
	foreach_ptr (Mover, mover, attempt.stuck)
		mover->note = NULL;
	return failed;
}

bool
ClearSite(Clearing *clearing, const uint64 *site)
{
	List *asks = NIL;

	for (int i = 0; i < clearing->step->count; i++)
		asks = lappend(asks, &clearing->step->asks[i]);
	for (int reorderings = 0; reorderings <= MOST_REORDERINGS && clearing->effort > 0; reorderings++)
	{
		Ask *failed = ClearInOrder(clearing, site, asks);

		if (!failed || RequestsCompare(failed->request, ((Ask *) linitial(asks))->request) == 0)
			return !failed;
		asks = lcons(failed, list_delete_ptr(asks, failed));
	}
	return false;
}

/* The strict "together" group without members that binds every ask, and has the most domains. */
static const PlacementGroup *
BindingGroup(const Problem *step)
{
	const PlacementGroup *binding = NULL;
	int most_domains = 0;

	foreach_ptr (PlacementGroup, group, step->asks->request->groups)
	{
		bool binds = group->strict && group->policy == GROUP_TOGETHER &&
		             FleetHolders(step->fleet, FleetKey(step->fleet, KEY_GROUP, group->name))->count == 0;

		for (int i = 1; binds && i < step->count; i++)
			binds = NamesContain(step->asks[i].request->group_names, group->name);
		if (binds && TopologyGet(step->fleet, group->topology)->count > most_domains)
		{
			binding = group;
			most_domains = TopologyGet(step->fleet, group->topology)->count;
		}
	}
	return binding;
}

/* What the hosts of one domain offer to the step's largest ask. */
typedef struct DomainRoom
{
	double now;    /* instances that fit as it is */
	double at_all; /* and if it were empty */
} DomainRoom;

double
TimesThatFit(const Draft *draft, const double *need, const double *room)
{
	double times = JOB_MAX_INSTANCES;

	for (int i = 0; i < draft->resource_count; i++)
		if (need[i] > 0)
			times = Min(times, floor(Max(room[i], 0) / need[i]));
	return times;
}

/* An offer for each domain that could hold the step, in order of their guesses. Returns how many. */
static int
ListDomains(Clearing *clearing, const char *attribute, Offer *offers)
{
	Draft *draft = clearing->draft;
	const Ask *largest = clearing->step->asks;
	int host_count = ListOffers(clearing, largest->request, clearing->allowed, offers);
	const Topology *topology = TopologyGet(DraftFleet(draft), attribute);
	DomainRoom *rooms = palloc0(sizeof(DomainRoom) * (topology->count + 1));
	double need[DRAFT_MAX_RESOURCES];
	double wanted = 0;
	int count = 0;

	DraftMeasure(draft, RequestLeastNeed(largest->request), need);
	for (const Ask *ask = largest; ask < largest + clearing->step->count; ask++)
		wanted += RequestsCompare(ask->request, largest->request) == 0 ? ask->least : 0;
	for (int host = 0; host < draft->host_count; host++)
	{
		const DraftHost *counted = &draft->hosts[host];
		int domain = DomainOf(topology, counted->slot);

		if (domain == NO_DOMAIN || !BitIsSet(clearing->allowed, counted->slot))
			continue;
		rooms[domain].now += TimesThatFit(draft, need, counted->free);
		rooms[domain].at_all += TimesThatFit(draft, need, counted->capacity);
	}

	/* Each missing instance is taken to cost as much as the domain's cheapest host, which comes first. */
	for (int i = 0; i < host_count; i++)
	{
		int domain = DomainOf(topology, draft->hosts[offers[i].host].slot);
		DomainRoom *room = domain == NO_DOMAIN ? NULL : &rooms[domain];

		if (!room || room->at_all < wanted)
			continue;
		offers[count++] = (Offer){offers[i].host, (1 + offers[i].guess) * Max(wanted - room->now, 1)};
		room->at_all = 0;
	}
	qsort(offers, count, sizeof(Offer), CompareGuesses);
	pfree(rooms);
	return count;
}

List *
ClearingSites(Clearing *clearing)
{
	Draft *draft = clearing->draft;
	Fleet *fleet = DraftFleet(draft);
	const PlacementGroup *group = BindingGroup(clearing->step);
	List *sites = NIL;

	if (!group)
		return list_make1(unconstify(uint64 *, clearing->allowed));

	Offer *offers = palloc(sizeof(Offer) * (draft->host_count + 1));
	int count = ListDomains(clearing, group->topology, offers);
	const Topology *topology = TopologyGet(fleet, group->topology);

	for (int i = 0; i < Min(count, MOST_SITES); i++)
	{
		uint64 *site = palloc0(sizeof(uint64) * FleetBlocks(fleet));

		DomainAssign(site, topology, DomainOf(topology, draft->hosts[offers[i].host].slot), true);
		for (int block = 0; block < FleetBlocks(fleet); block++)
			site[block] &= clearing->allowed[block];
		sites = lappend(sites, site);
	}
	pfree(offers);
	return sites;
}
