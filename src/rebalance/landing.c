/*
 * landing.c
 *	  Choosing a host for one instance.
 */
#include "postgres.h"

#include <math.h>

#include "rebalance/relocation.h"

/* Above any cost that amounts can give. */
#define LAST_RESORT 1e9

bool
Land(Relocation *relocation, Mover *mover, int host)
{
	if (host == mover->home)
		return TransitReturn(relocation, mover);
	if (!TransitHasRoom(relocation, mover, host) || !TransitAdmits(relocation, mover, host))
		return false;
	TransitShift(relocation, mover, host);
	return true;
}

double
SkewChange(const Relocation *relocation, int host, const double *size, int sign)
{
	const DraftHost *changed = &relocation->draft->hosts[host];
	double sums[2] = {0};
	double squares[2] = {0};
	int count = 0;

	for (int i = 0; i < relocation->draft->resource_count; i++)
		if (changed->capacity[i] > 0)
		{
			double before = relocation->weights[i] * changed->free[i];
			double after = before - sign * relocation->weights[i] * size[i];

			sums[0] += before;
			sums[1] += after;
			squares[0] += before * before;
			squares[1] += after * after;
			count++;
		}
	return sqrt(Max(count * squares[1] - sums[1] * sums[1], 0)) -
	       sqrt(Max(count * squares[0] - sums[0] * sums[0], 0));
}

/* Room is of most use where the resources are free in proportion. Among equals, the fullest host is best. */
static double
LandingCost(void *arg, const Mover *mover, int host)
{
	const Relocation *relocation = arg;
	const Draft *draft = relocation->draft;
	const DraftHost *target = &draft->hosts[host];

	if (host == mover->home || !MoverMayFit(draft, mover, host))
		return INFINITY;

	bool harms = mover->must_leave && MoveWorsensSoftGroup(draft->decision, target->slot);

	return SkewChange(relocation, host, mover->size, 1) + 0.02 * Bulk(relocation, target->free) +
	       LAST_RESORT * (relocation->is_last_resort[host] + 2 * harms);
}

bool
LandInFreeRoom(Relocation *relocation, Mover *mover)
{
	Shortlist *list = TransitShortlist(relocation, mover, ON_ANYTHING, LandingCost, relocation);

	for (int host; (host = ShortlistNext(list)) != NOWHERE;)
		if (Land(relocation, mover, host))
			return true;
	return false;
}

/* What the host lacks for the instance, blurred so that the search does not go round in circles. */
static double
Shortage(void *arg, const Mover *mover, int host)
{
	Relocation *relocation = arg;
	const Draft *draft = relocation->draft;
	const DraftHost *target = &draft->hosts[host];
	double lack = 0.01;

	if (!SizeFits(draft, mover->size, target->capacity) || (host == mover->home && IsEvacuee(mover)))
		return INFINITY;
	for (int i = 0; i < draft->resource_count; i++)
		lack += relocation->weights[i] * Max(mover->size[i] - target->free[i], 0);
	return lack * (1 + 0.5 * pg_prng_double(&relocation->noise));
}

Shortlist *
ShortlistByShortage(Relocation *relocation, Mover *mover)
{
	return TransitShortlist(relocation, mover, ON_HOST | ON_SERVICE, Shortage, relocation);
}

static bool
HasSoftPeerOn(const Decision *decision, int slot)
{
	foreach_ptr (PlacementGroup, group, decision->request->groups)
		if (!group->strict && KeepsHostsApart(group) &&
		    HostUsed(decision->fleet, slot, FleetKey(decision->fleet, KEY_GROUP, group->name)) > 0)
			return true;
	return false;
}

bool
CouldMakeWay(Relocation *relocation, Mover *mover, int host)
{
	Draft *draft = relocation->draft;
	Decision *decision = MoverDecision(draft, mover);
	int slot = draft->hosts[host].slot;

	if (host == mover->home)
		return true;
	relocation->effort += 200;
	return DraftAllows(draft, mover, host) && GroupsAdmitDomains(decision, slot) &&
	       (mover->must_leave || HasSoftPeerOn(decision, slot) || !MoveWorsensSoftGroup(decision, slot));
}

bool
HasSomewhereToLand(Relocation *relocation, Mover *mover)
{
	Shortlist *list = ShortlistByShortage(relocation, mover);
	int host;

	do
		host = ShortlistNext(list);
	while (host != NOWHERE && (host == mover->home || !CouldMakeWay(relocation, mover, host)));
	return host != NOWHERE;
}
