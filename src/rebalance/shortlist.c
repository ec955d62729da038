/*
 * shortlist.c
 *	  The hosts that an instance might go to, cheapest first.
 *
 * A large fleet is gone through in stretches, and each step of a search begins with another one. So the order
 * holds only within a stretch, and finding a host does not take longer as the fleet grows.
 */
#include "postgres.h"

#include <math.h>

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "rebalance/relocation.h"

#define STRETCH_HOSTS 1024

struct Shortlist
{
	Relocation *relocation;
	const Mover *mover;
	HostCost price;
	void *arg;
	uint64 *slots;
	int stretches_left;
	int stretch;
	binaryheap *heap; /* of places in the stretch */
	double prices[STRETCH_HOSTS];
};

static int
ComparePrices(Datum left, Datum right, void *prices)
{
	double a = ((double *) prices)[DatumGetInt32(left)];
	double b = ((double *) prices)[DatumGetInt32(right)];

	return a != b ? (a < b) - (a > b) : DatumGetInt32(right) - DatumGetInt32(left);
}

#define StretchCount(draft) (((draft)->host_count + STRETCH_HOSTS - 1) / STRETCH_HOSTS)

Shortlist *
ShortlistBegin(Relocation *relocation, Mover *mover, int depends, HostCost price, void *arg)
{
	Decision *decision = TransitDecision(relocation, mover);
	Size bytes = sizeof(uint64) * FleetBlocks(decision->fleet);
	Shortlist *list = palloc(sizeof(Shortlist));

	list->relocation = relocation;
	list->mover = mover;
	list->price = price;
	list->arg = arg;
	list->slots = memcpy(palloc(bytes), decision->fleet->present, bytes);
	list->stretches_left = StretchCount(relocation->draft);
	list->stretch = (int) (relocation->step % list->stretches_left);
	list->heap = binaryheap_allocate(STRETCH_HOSTS, ComparePrices, list->prices);
	DecisionNarrowRepeatably(decision, depends, list->slots);
	return list;
}

static void
PriceNextStretch(Shortlist *list)
{
	const Draft *draft = list->relocation->draft;

	list->stretch = (list->stretch + 1) % StretchCount(draft);
	list->stretches_left--;

	int first = list->stretch * STRETCH_HOSTS;
	int count = Min(STRETCH_HOSTS, draft->host_count - first);

	for (int i = 0; i < count; i++)
	{
		const DraftHost *host = &draft->hosts[first + i];

		if (host->is_closed || !BitIsSet(list->slots, host->slot))
			continue;
		list->prices[i] = list->price(list->arg, list->mover, first + i);
		if (!isinf(list->prices[i]))
			binaryheap_add_unordered(list->heap, Int32GetDatum(i));
	}
	list->relocation->effort += 6 * count + (20 + 2 * draft->resource_count) * list->heap->bh_size;
	binaryheap_build(list->heap);
}

int
ShortlistNext(Shortlist *list)
{
	CHECK_FOR_INTERRUPTS();
	while (binaryheap_empty(list->heap) && list->stretches_left > 0)
		PriceNextStretch(list);
	if (binaryheap_empty(list->heap))
		return NOWHERE;
	list->relocation->effort += 60;
	return list->stretch * STRETCH_HOSTS + DatumGetInt32(binaryheap_remove_first(list->heap));
}
