/*
 * exchange.c
 *	  Making room by an exchange of instances between two hosts that are short of different resources.
 *
 * Where each host is full of one resource, hardly anything fits anywhere, and an ejected instance is no
 * better off than the one that ejected it. But a small move makes room for a larger one the other way.
 */
#include "postgres.h"

#include <math.h>

#include "rebalance/relocation.h"

/* The limits on the pairs of hosts for one instance, and on the moves between a pair. */
#define MOST_PAIRS 4
#define MOST_EXCHANGED 8

#define LONGEST_PAUSE 16 /* in steps */

typedef struct Pair
{
	Relocation *relocation;
	int host; /* that lacks little for the instance */
	int partner;
} Pair;

/* The best partner has most of what the host lacks. */
static double
PartnerCost(void *arg, const Mover *mover, int partner)
{
	const Pair *pair = arg;
	Relocation *relocation = pair->relocation;
	const double *here = relocation->draft->hosts[pair->host].free;
	const double *there = relocation->draft->hosts[partner].free;

	if (partner == pair->host || relocation->is_last_resort[partner])
		return INFINITY;
	for (int i = 0; i < relocation->draft->resource_count; i++)
		if (mover->size[i] > here[i] + there[i])
			return INFINITY;
	return (SkewChange(relocation, pair->host, there, -1) + SkewChange(relocation, partner, there, 1)) *
	       (1 + pg_prng_double(&relocation->noise));
}

#define OtherOf(pair, one) ((one) == (pair)->host ? (pair)->partner : (pair)->host)

/* The instance whose move to the other host fits, and lessens the skew of the two most. */
static Mover *
BestToExchange(const Pair *pair, const List *movers)
{
	Relocation *relocation = pair->relocation;
	const Draft *draft = relocation->draft;
	Mover *best = NULL;
	double least = 0;

	relocation->effort += (int64) list_length(movers) * (20 + 2 * draft->resource_count);
	foreach_ptr (Mover, mover, movers)
	{
		int target = OtherOf(pair, mover->at);

		if (target == mover->home || !SizeFits(draft, mover->size, draft->hosts[target].free) ||
		    (mover->at == mover->home && PushesLeft(relocation, mover->home) <= 0))
			continue;

		double change = SkewChange(relocation, mover->at, mover->size, -1) +
		                SkewChange(relocation, target, mover->size, 1);

		if (change < least)
		{
			best = mover;
			least = change;
		}
	}
	return best;
}

static bool
LandOnEither(const Pair *pair, Mover *mover)
{
	const Draft *draft = pair->relocation->draft;
	int hosts[] = {pair->host, pair->partner};

	for (int i = 0; i < lengthof(hosts); i++)
		if (hosts[i] != mover->home && SizeFits(draft, mover->size, draft->hosts[hosts[i]].free) &&
		    Land(pair->relocation, mover, hosts[i]))
			return true;
	return false;
}

static bool
Exchange(const Pair *pair, Mover *mover)
{
	Relocation *relocation = pair->relocation;
	int mark = DraftMark(relocation->draft);
	List *movers = list_concat(Ejectable(relocation, pair->host), Ejectable(relocation, pair->partner));
	Mover *next;

	for (int tries = 0; tries < MOST_EXCHANGED && (next = BestToExchange(pair, movers)); tries++)
	{
		movers = list_delete_ptr(movers, next);
		if (TransitMayLift(relocation, next) && Land(relocation, next, OtherOf(pair, next->at)) &&
		    LandOnEither(pair, mover))
			return true;
	}
	if (DraftMark(relocation->draft) > mark)
		TransitUndo(relocation, mark);
	return false;
}

static bool
TryPairs(Relocation *relocation, Mover *mover)
{
	Shortlist *hosts = ShortlistByShortage(relocation, mover);
	Pair pair = {.relocation = relocation};

	for (int pairs = 0; pairs < MOST_PAIRS && (pair.host = ShortlistNext(hosts)) != NOWHERE;)
	{
		if (pair.host == mover->home || !CouldMakeWay(relocation, mover, pair.host))
			continue;
		pairs++;
		pair.partner = ShortlistNext(TransitShortlist(relocation, mover, 0, PartnerCost, &pair));
		if (pair.partner != NOWHERE && Exchange(&pair, mover))
			return true;
	}
	return false;
}

/* In most fleets this seldom works, so each failure in a row makes it pause for a step longer. */
bool
LandByExchange(Relocation *relocation, Mover *mover)
{
	if (relocation->draft->resource_count < 2 || relocation->step < relocation->next_exchange)
		return false;

	bool has_landed = TryPairs(relocation, mover);

	relocation->exchange_pause = has_landed ? 0 : Min(relocation->exchange_pause + 1, LONGEST_PAUSE);
	relocation->next_exchange = relocation->step + relocation->exchange_pause;
	return has_landed;
}
