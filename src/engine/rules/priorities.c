/*
 * priorities.c
 *	  The built-in priorities. The table at the end gives the order in which they are added up.
 */
#include "postgres.h"

#include "engine/rules/allocation.h"
#include "engine/rules/fragmentation.h"
#include "engine/rules/groups.h"
#include "engine/rules/registry.h"

static void *
PrepareAlways(Decision *decision)
{
	return decision;
}

/* Where no shape wants a device, there is nothing to fragment but the hosts themselves. */
static void *
PrepareFragmentation(Decision *decision)
{
	void *packer = FragmentationPrepare(decision);

	return packer ? packer : PreparePacking(decision);
}

static double
ScoreFragmentation(Decision *decision, void *state, int slot)
{
	return decision->device_chooser ? FragmentationScore(decision, state, slot)
	                                : ScoreAllocation(decision, state, slot);
}

static bool
ScoreFragmentationOfBlock(Decision *decision, void *state, int block, double *scores)
{
	return decision->device_chooser ? FragmentationBoundHosts(decision, state, block, scores)
	                                : ScoreAllocationOfBlock(decision, state, block, scores);
}

static bool
BoundFragmentation(Decision *decision, void *state, int first, int count, double *bounds)
{
	return !decision->device_chooser && BoundAllocation(decision, state, first, count, bounds);
}

static void *
PrepareSameProject(Decision *decision)
{
	const char *project = RequestAttribute(decision->request, "project");

	return project ? unconstify(Key *, FleetKey(decision->fleet, KEY_PROJECT, project)) : NULL;
}

static void *
PrepareCreating(Decision *decision)
{
	const Key *held = FleetKey(decision->fleet, KEY_STATE, STATE_HELD);

	return decision->request->held || FleetHolders(decision->fleet, held)->count > 0 ? unconstify(Key *, held)
	                                                                                 : NULL;
}

/*
 * Falls with the host's own count alone, so that placing on one host leaves the others' scores as they are.
 */
static double
ScoreFewer(Decision *decision, void *state, int slot)
{
	return TOP_SCORE / (double) (1 + Max(HostUsed(decision->fleet, slot, state), 0));
}

static double
ScoreCapacity(Decision *decision, void *state, int slot)
{
	double fits = (double) DecisionFits(decision, slot);

	return TOP_SCORE * (fits / (fits + 1));
}

static double
LoadOf(Decision *decision, int slot, const char *resource)
{
	Amount allocatable = ResourcesGet(decision->fleet->hosts[slot].allocatable, resource);
	int64 used = HostUsed(decision->fleet, slot, FleetKey(decision->fleet, KEY_RESOURCE, resource));

	return allocatable > 0 ? (double) used / (double) allocatable : 0;
}

static double
ScoreLowLoad(Decision *decision, void *state, int slot)
{
	double cpu = LoadOf(decision, slot, "cpu");
	double memory = LoadOf(decision, slot, "memory");
	double idle_tenths = 10 * (1 - cpu - memory);

	if (cpu >= 0.5 || memory >= 0.5 || idle_tenths < 1)
		return 0;
	return idle_tenths < 5 ? TOP_SCORE / 2 : TOP_SCORE;
}

const Priority builtin_priorities[] = {
    {"avoid-same-host", "fewer instances of the request's project are better", false, PrepareSameProject,
     NULL, ScoreFewer},
    {"capacity", "room for more such instances is better", false, PrepareAlways, NULL, ScoreCapacity,
     .reads_peers = true},
    {"creating", "fewer unconfirmed holds are better", false, PrepareCreating, NULL, ScoreFewer},
    {"least-allocated", "a larger share left free is better", false, PrepareSpreading, NULL, ScoreAllocation,
     ScoreAllocationOfBlock, BoundAllocation},
    {"least-fragmentation", "taking less device capacity from typical requests is better", false,
     PrepareFragmentation, NULL, ScoreFragmentation, ScoreFragmentationOfBlock, BoundFragmentation},
    {"low-load", "under half of cpu and memory in use is better", false, PrepareAlways, NULL, ScoreLowLoad},
    {"most-allocated", "a smaller share left free is better", false, PreparePacking, NULL, ScoreAllocation,
     ScoreAllocationOfBlock, BoundAllocation},
    {"soft-groups", "keeping the rules of placement groups that are not strict is better", true,
     GroupsPrepareSoft, NULL, GroupsScore, NULL, GroupsBoundBlocks, SOFT_GROUP_WEIGHT},
    {0},
};
