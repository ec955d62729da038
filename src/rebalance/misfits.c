/*
 * misfits.c
 *	  Judging whether one instance may stay where it is.
 */
#include "postgres.h"

#include "engine/rules/pins.h"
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
	return share->pool ? psprintf("pool \"%s\"", share->pool)
	                   : psprintf("device \"%s\" of host \"%s\"", share->device, host);
}

/* A share of a sticky pool follows its instance, so no move can mend it. */
static bool
StaysBehind(const Fleet *fleet, const Share *share)
{
	const Pool *pool = share->pool ? PoolFind(fleet, share->pool) : NULL;

	return share->device || (pool && !pool->sticky);
}

static bool
IsEnabled(const Fleet *fleet, int slot, const Share *share)
{
	const Device *device = share->device ? DeviceFind(fleet->hosts[slot].devices, share->device) : NULL;

	return share->pool ? PoolFind(fleet, share->pool)->enabled : device && device->enabled;
}

/* What the share's device or pool is to its part today. */
static SourceOption
OptionOfShare(Decision *decision, int slot, const Share *share)
{
	const Demand *demand = DecisionDemand(decision, slot);

	for (int i = 0; i < demand->piece_count; i++)
	{
		Piece piece = demand->pieces[i];
		Lot lot;

		if (!PinsPiece(share, &piece))
			continue;
		if (piece.rule && piece.rule->reads_usage)
			piece.rule = NULL;
		LotInit(&lot, decision, slot, &piece, StockLoad(decision, slot, piece.need, true, false));
		for (int source = 0; source < lot.stock->count; source++)
			if (PinsSource(share, &lot.stock->sources[source]))
				return lot.options[source];
	}
	return (SourceOption){.is_allowed = true};
}

static const char *
FaultOfShares(Decision *decision, int slot, const Placement *placement)
{
	const Fleet *fleet = decision->fleet;
	int32 part = 0;
	uint64 alignment = 0;

	foreach_ptr (Share, share, PlacementShares(placement, fleet->hosts[slot].devices))
	{
		if (!StaysBehind(fleet, share))
			continue;
		if (!IsEnabled(fleet, slot, share))
			return psprintf("%s is disabled", ShareTitle(share, placement->host));
		if (share->part == 0)
			continue;

		SourceOption option = OptionOfShare(decision, slot, share);

		/* Shares are in order of part. */
		if (share->part != part || alignment == 0)
			alignment = option.alignment;
		part = share->part;
		if (!option.is_allowed || (option.alignment != 0 && option.alignment != alignment))
			return psprintf("%s no longer suits part %d", ShareTitle(share, placement->host), part);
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

	return fault ? psprintf("host \"%s\" %s", placement->host, fault) : FaultOfShares(decision, slot, placement);
}
