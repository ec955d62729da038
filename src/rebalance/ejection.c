/*
 * ejection.c
 *	  Giving an instance the place of others, which then have to wait for a host.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "rebalance/relocation.h"

/* Ejections are worked out on so many of the hosts that lack least. */
#define EJECTION_HOSTS 12

/* Amounts do not show which devices are in the way, so up to so many more instances are ejected on trial. */
#define MOST_DEVICE_EJECTIONS 8

/* A push for the sake of a push seldom works, so an instance tries it only once in so many failures. */
#define DEEPER_EVERY 3

typedef struct Ejection
{
	int host;
	double cost;
	List *movers;
} Ejection;

static double
EjectionCost(const Relocation *relocation, const Mover *mover)
{
	return Difficulty(relocation, mover) + (mover->at == mover->home ? relocation->push_cost : 0);
}

static bool
IsSpared(const Relocation *relocation, const Mover *mover)
{
	return relocation->spares_last_move && mover->placement->id == relocation->draft->newest->id &&
	       HasMovedBefore(mover->placement);
}

/* The instances on the host that may be ejected now. */
List *
Ejectable(Relocation *relocation, int host)
{
	Draft *draft = relocation->draft;
	const DraftHost *target = &draft->hosts[host];
	List *movers = NIL;

	if (PushesLeft(relocation, host) > 0)
	{
		relocation->effort += target->knows_residents ? 0 : (int64) 2000 * target->instances;
		foreach_ptr (Mover, mover, DraftResidents(draft, host))
			if (mover->at == host && !IsEvacuee(mover) && MoverMayMove(draft, mover) &&
			    !IsSpared(relocation, mover) &&
			    !(mover->transit && mover->transit->stays_until > relocation->step))
				movers = lappend(movers, mover);
	}
	foreach_ptr (Mover, mover, target->arrivals)
		if (TransitMayLift(relocation, mover) && mover->transit->stays_until <= relocation->step)
			movers = lappend(movers, mover);
	relocation->effort += 200 + 40 * list_length(movers);
	return movers;
}

/* The state of working out one ejection. */
typedef struct Ejecting
{
	Relocation *relocation;
	List *others;  /* that can still be ejected */
	double *costs; /* of those */
	int moves_left;
	double free[DRAFT_MAX_RESOURCES];
	Ejection *ejection;
} Ejecting;

static void
Count(Ejecting *ejecting, const Mover *mover, int sign)
{
	for (int i = 0; i < ejecting->relocation->draft->resource_count; i++)
		ejecting->free[i] += sign * mover->size[i];
	ejecting->moves_left -= mover->at == mover->home ? sign : 0;
	ejecting->ejection->cost += sign * EjectionCost(ejecting->relocation, mover);
}

/*
 * Ejects the instance that does most for its cost: as a member of the group if there is one, and otherwise
 * towards room of that size.
 */
static bool
EjectOne(Ejecting *ejecting, const Key *group, const double *size)
{
	Relocation *relocation = ejecting->relocation;
	int short_of[DRAFT_MAX_RESOURCES];
	int short_count = 0;
	int best = -1;
	double best_worth = 0;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; !group && i < relocation->draft->resource_count; i++)
		if (size[i] > ejecting->free[i] && size[i] > 0)
			short_of[short_count++] = i;
	foreach_ptr (Mover, other, ejecting->others)
	{
		int place = foreach_current_index(other);
		double gain = group && MoverIsIn(other, group);

		for (const int *i = short_of; i < short_of + short_count; i++)
			gain += relocation->weights[*i] * Min(other->size[*i], size[*i] - ejecting->free[*i]);
		if (gain > best_worth * ejecting->costs[place] && (ejecting->moves_left > 0 || other->arrival))
		{
			best = place;
			best_worth = gain / ejecting->costs[place];
		}
	}
	relocation->effort += 50 + (int64) (8 + 2 * short_count) * list_length(ejecting->others);
	if (best < 0)
		return false;
	ejecting->ejection->movers = lappend(ejecting->ejection->movers, list_nth(ejecting->others, best));
	Count(ejecting, list_nth(ejecting->others, best), 1);
	ejecting->costs[best] = ejecting->costs[list_length(ejecting->others) - 1];
	lfirst(list_nth_cell(ejecting->others, best)) = llast(ejecting->others);
	ejecting->others = list_delete_last(ejecting->others);
	return true;
}

/* Ejects the members of the instance's groups that the host would have too many of. */
static bool
EjectPeers(Ejecting *ejecting, const Mover *mover)
{
	const Draft *draft = ejecting->relocation->draft;
	Fleet *fleet = draft->view->fleet;
	int host = ejecting->ejection->host;

	foreach_ptr (PlacementGroup, group, mover->request->groups)
	{
		if (!KeepsHostsApart(group) || (!group->strict && (mover->must_leave || host == mover->home)))
			continue;

		/* While it is judged, the fleet has the instance at its home. */
		const Key *key = FleetKey(fleet, KEY_GROUP, group->name);
		int64 members = HostUsed(fleet, draft->hosts[host].slot, key) + (host != mover->home);

		/* A soft group is no worse for as many as the instance leaves. */
		int64 most = Max(group->max_per_domain,
		                 group->strict ? 0 : HostUsed(fleet, draft->hosts[mover->home].slot, key));

		foreach_ptr (Mover, ejected, ejecting->ejection->movers)
			members -= MoverIsIn(ejected, key);
		for (; members > most; members--)
			if (!EjectOne(ejecting, key, NULL))
				return false;
	}
	return true;
}

/* A cheap set of instances whose going makes room, or NULL if none costs less than "limit". */
static Ejection *
PlanEjection(Relocation *relocation, const Mover *mover, int host, double limit)
{
	const Draft *draft = relocation->draft;
	Ejecting ejecting = {.relocation = relocation,
	                     .others = Ejectable(relocation, host),
	                     .moves_left = PushesLeft(relocation, host),
	                     .ejection = palloc0(sizeof(Ejection))};
	Ejection *ejection = ejecting.ejection;

	ejection->host = host;
	memcpy(ejecting.free, draft->hosts[host].free, sizeof(double) * draft->resource_count);
	ejecting.costs = palloc(sizeof(double) * list_length(ejecting.others));
	foreach_ptr (Mover, other, ejecting.others)
		ejecting.costs[foreach_current_index(other)] = EjectionCost(relocation, other);
	relocation->effort += (int64) draft->resource_count * list_length(ejecting.others);
	if (!EjectPeers(&ejecting, mover))
		return NULL;

	int peers = list_length(ejection->movers);

	while (!SizeFits(draft, mover->size, ejecting.free))
		if (ejection->cost > limit || !EjectOne(&ejecting, NULL, mover->size))
			return NULL;

	/* The later ones may have made an earlier one needless. */
	for (int i = list_length(ejection->movers) - 2; i >= peers; i--)
	{
		Count(&ejecting, list_nth(ejection->movers, i), -1);
		if (SizeFits(draft, mover->size, ejecting.free))
			ejection->movers = list_delete_nth_cell(ejection->movers, i);
		else
			Count(&ejecting, list_nth(ejection->movers, i), 1);
	}
	return ejection;
}

static Mover *
CheapestOnDevices(Relocation *relocation, int host)
{
	Mover *cheapest = NULL;
	double least = INFINITY;

	foreach_ptr (Mover, other, Ejectable(relocation, host))
	{
		double cost = EjectionCost(relocation, other) * (1 + pg_prng_double(&relocation->noise));

		if (MoverPlacement(other)->devices && cost < least)
		{
			cheapest = other;
			least = cost;
		}
	}
	return cheapest;
}

static bool
TryEjection(Relocation *relocation, Mover *mover, Ejection *ejection)
{
	int mark = DraftMark(relocation->draft);

	/* Where a pushed instance needs the room of residents, they have to move before it does. */
	foreach_ptr (Mover, other, ejection->movers)
		if (other->arrival || TransitHasRoom(relocation, mover, ejection->host) ||
		    !LandInFreeRoom(relocation, other))
			TransitShift(relocation, other, NOWHERE);
	for (int more = 0; !Land(relocation, mover, ejection->host); more++)
	{
		Mover *other = mover->placement->devices && more < MOST_DEVICE_EJECTIONS
		                   ? CheapestOnDevices(relocation, ejection->host)
		                   : NULL;

		if (!other)
		{
			TransitUndo(relocation, mark);
			return false;
		}
		TransitShift(relocation, other, NOWHERE);
		ejection->movers = lappend(ejection->movers, other);
	}
	return true;
}

static int
CompareEjections(const ListCell *left, const ListCell *right)
{
	const Ejection *a = lfirst(left);
	const Ejection *b = lfirst(right);

	return a->cost != b->cost ? (a->cost > b->cost) - (a->cost < b->cost) : a->host - b->host;
}

bool
LandByEjecting(Relocation *relocation, Mover *mover, List **ejected)
{
	Shortlist *list = ShortlistByShortage(relocation, mover);
	List *ejections = NIL;
	double least = INFINITY;
	bool goes_deeper = mover->transit->failures % DEEPER_EVERY == 0;

	for (int host, tried = 0; tried < EJECTION_HOSTS && (host = ShortlistNext(list)) != NOWHERE;)
	{
		if (!(goes_deeper || TransitHasRoom(relocation, mover, host)) ||
		    !CouldMakeWay(relocation, mover, host))
			continue;

		Ejection *ejection = PlanEjection(relocation, mover, host, goes_deeper ? INFINITY : 2 * least);

		/* With no amount and no peer in the way, something else has refused the instance. */
		if (ejection && !ejection->movers && !mover->placement->devices)
			continue;
		tried++;
		if (!ejection)
			continue;
		if (!ejection->movers)
			ejection->cost = Difficulty(relocation, mover) * (0.5 + pg_prng_double(&relocation->noise));
		ejections = lappend(ejections, ejection);
		least = Min(least, ejection->cost);
	}
	list_sort(ejections, CompareEjections);
	foreach_ptr (Ejection, ejection, ejections)
		if (TryEjection(relocation, mover, ejection))
		{
			foreach_ptr (Mover, other, ejection->movers)
				if (other->at == NOWHERE)
					*ejected = lappend(*ejected, other);
			return true;
		}
	return false;
}
