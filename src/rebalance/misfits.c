/*
 * misfits.c
 *	  Judging whether one instance may stay where it is.
 */
#include "postgres.h"

#include "base/json.h"
#include "base/names.h"
#include "engine/fleet/documents.h"
#include "engine/rules/pieces.h"
#include "engine/rules/registry.h"
#include "rebalance/misfits.h"

Decision *
MisfitDecision(Fleet *fleet, const Job *job, const TimestampTz *ends_at)
{
	Request *request = JobRequest(job);

	if (request->provider && !ProviderFind(fleet->config, request->provider))
		return NULL;
	request->group_names = request->kept = NIL;
	request->ends_at = ends_at;
	request->is_staying = true;
	return DecisionCreateBuiltin(fleet, request);
}

/*
 * One dynamic tag that follows usage makes the whole predicate "tags" do so. The request's other tags must
 * hold all the same.
 */
static const List *
TagsBesideUsage(const Decision *decision)
{
	const Selection *selection = decision->selection;

	return selection && selection->admitted.derived.follows_usage ? selection->tags : NIL;
}

/* The hosts of a block that the tag would let in under some usage. */
static uint64
TagSuits(const TagHolders *tag, int block)
{
	uint64 surely = 0;
	uint64 possibly = 0;

	foreach_ptr (Bitmap, bitmap, tag->bitmaps)
	{
		surely |= bitmap->derived.follows_usage ? 0 : bitmap->words[block];
		possibly |= bitmap->derived.follows_usage ? PG_UINT64_MAX : bitmap->words[block];
	}
	return (tag->strategies & (1 << STRATEGY_REQUIRE) ? possibly : PG_UINT64_MAX) &
	       (tag->strategies & (1 << STRATEGY_EXCLUDE) ? ~surely : PG_UINT64_MAX);
}

void
NarrowToSuitable(Decision *decision, uint64 *hosts)
{
	DecisionNarrow(decision, ON_HOST, hosts);
	for (int block = 0; block < FleetBlocks(decision->fleet); block++)
	{
		hosts[block] = DecisionNarrowBlock(decision, ON_HOST, block, hosts[block]);
		foreach_ptr (TagHolders, tag, TagsBesideUsage(decision))
			hosts[block] &= TagSuits(tag, block);
	}
}

static const char *
FaultOfHost(Decision *decision, int slot)
{
	Verdict verdict = {.wants_reason = true};

	if (DecisionRefuserWithin(decision, ON_HOST | ON_SERVICE | ON_TIME, slot, &verdict))
		return verdict.reason;
	foreach_ptr (TagHolders, tag, TagsBesideUsage(decision))
		if (!(TagSuits(tag, BlockOf(slot)) & BitOf(slot)))
			return psprintf("is ruled out by the tag \"%s\"", tag->tag);
	return NULL;
}

static const char *
ShareTitle(const Share *share, const char *host)
{
	if (share->pool)
		return psprintf("pool \"%s\"", share->pool);
	return share->device ? psprintf("device \"%s\" of host \"%s\"", share->device, host)
	                     : psprintf("the plain capacity of host \"%s\"", host);
}

/* The part that the share serves, without a condition that reads what is in use. It is empty for part 0. */
static Part
PartOfShare(const Decision *decision, const Share *share)
{
	Part found = {0};

	foreach_ptr (Part, part, decision->request->parts)
		if (part->number <= share->part)
			found = *part;
	if (found.condition && RuleOfPart(decision->fleet, found.condition)->reads_usage)
		found.condition = NULL;
	return found;
}

static const char *
FaultOfShares(Decision *decision, int slot, const Placement *placement)
{
	const Fleet *fleet = decision->fleet;
	const char *alignment = NULL;
	int32 aligned_part = 0; /* shares are in order of part */

	foreach_ptr (Share, share, PlacementShares(placement, fleet->hosts[slot].devices))
	{
		const Pool *pool = share->pool ? PoolFind(fleet, share->pool) : NULL;
		const Device *device = share->device ? DeviceFind(fleet->hosts[slot].devices, share->device) : NULL;

		/* A share of a sticky pool follows its instance, so no move can mend it. */
		if (pool && pool->sticky)
			continue;
		if ((pool && !pool->enabled) || (device && !device->enabled))
			return psprintf("%s is disabled", ShareTitle(share, placement->host));

		Part part = PartOfShare(decision, share);
		const char *fault = PartObjection(decision, slot, &part, share);
		const Jsonb *attributes = pool ? pool->traits.attributes : device ? device->traits.attributes : NULL;
		JsonbValue value;

		if (!fault && part.align && JsonGet(attributes, part.align, &value))
		{
			if (aligned_part == share->part && !NameEquals(alignment, JsonToText(&value)))
				fault = psprintf("is not aligned by \"%s\"", part.align);
			alignment = JsonToText(&value);
			aligned_part = share->part;
		}
		if (fault)
			return psprintf("%s %s, for part %d", ShareTitle(share, placement->host), fault, share->part);
	}
	return NULL;
}

const char *
MisfitReason(Fleet *fleet, const Job *job, const Placement *placement)
{
	int slot = FleetRequire(fleet, placement->host);
	Decision *decision = MisfitDecision(fleet, job, &placement->ends_at);

	if (!decision)
		return NULL;

	const char *fault = FaultOfHost(decision, slot);

	return fault ? psprintf("host \"%s\" %s", placement->host, fault)
	             : FaultOfShares(decision, slot, placement);
}
