/*
 * shortlist.c
 *	  The hosts that an instance might go to, cheapest first.
 */
#include "postgres.h"

#include <math.h>

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "rebalance/shortlist.h"

struct Shortlist
{
	const Draft *draft;
	const Mover *mover;
	ShortlistTerms terms;
	uint64 *slots;
	int stretches_left;
	int stretch;
	binaryheap *heap; /* of places in the stretch */
	double prices[FLEXIBLE_ARRAY_MEMBER];
};

static int
ComparePrices(Datum left, Datum right, void *prices)
{
	double a = ((double *) prices)[DatumGetInt32(left)];
	double b = ((double *) prices)[DatumGetInt32(right)];

	return a != b ? (a < b) - (a > b) : DatumGetInt32(right) - DatumGetInt32(left);
}

static int
StretchCount(const Shortlist *list)
{
	return (list->draft->host_count + list->terms.stretch_hosts - 1) / list->terms.stretch_hosts;
}

Shortlist *
ShortlistBegin(Draft *draft, Mover *mover, ShortlistTerms terms)
{
	Decision *decision = MoverDecision(draft, mover);
	Size bytes = sizeof(uint64) * FleetBlocks(decision->fleet);
	Shortlist *list = palloc(offsetof(Shortlist, prices) + sizeof(double) * terms.stretch_hosts);

	list->draft = draft;
	list->mover = mover;
	list->terms = terms;
	list->slots = memcpy(palloc(bytes), decision->fleet->present, bytes);
	list->stretches_left = StretchCount(list);
	list->stretch = (int) (terms.rotation % list->stretches_left);
	list->heap = binaryheap_allocate(terms.stretch_hosts, ComparePrices, list->prices);
	DecisionNarrowRepeatably(decision, terms.depends, list->slots);
	return list;
}

static void
PriceNextStretch(Shortlist *list)
{
	const Draft *draft = list->draft;

	list->stretch = (list->stretch + 1) % StretchCount(list);
	list->stretches_left--;

	int first = list->stretch * list->terms.stretch_hosts;
	int count = Min(list->terms.stretch_hosts, draft->host_count - first);

	for (int i = 0; i < count; i++)
	{
		const DraftHost *host = &draft->hosts[first + i];

		/* Going home is no move, so the option "destination" has no say in it. */
		if (host->is_closed || (host->is_barred && first + i != list->mover->home) ||
		    !BitIsSet(list->slots, host->slot))
			continue;
		list->prices[i] = list->terms.price(list->terms.arg, list->mover, first + i);
		if (!isinf(list->prices[i]))
			binaryheap_add_unordered(list->heap, Int32GetDatum(i));
	}
	*list->terms.effort += 6 * count + (20 + 2 * draft->resource_count) * list->heap->bh_size;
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
	*list->terms.effort += 60;
	return list->stretch * list->terms.stretch_hosts + DatumGetInt32(binaryheap_remove_first(list->heap));
}
