/*
 * resource_sum.c
 *	  Sums over many jobs or hosts, which may have more names and larger amounts than one value can.
 */
#include "postgres.h"

#include "base/resource_sum.h"

/* Most sums have a few names, and there is one for every queue. */
#define MOST_WITHOUT_MAP 16

/* Far above anything that is shown, and low enough that adding two cannot overflow. */
#define SUM_MAX ((Amount) 1 << 125)

ResourceSum *
ResourceSumCreate(void)
{
	ResourceSum *sum = palloc0(sizeof(ResourceSum));

	sum->context = CurrentMemoryContext;
	return sum;
}

/* NULL if the name is not listed. */
static ResourceItem *
FindItem(const ResourceSum *sum, const char *name)
{
	ListCell *cell;

	if (sum->by_name)
		return NameMapGet(sum->by_name, name);
	foreach (cell, sum->items)
		if (strcmp(((ResourceItem *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

Amount
ResourceSumGet(const ResourceSum *sum, const char *name)
{
	const ResourceItem *item = FindItem(sum, name);

	return item ? item->amount : 0;
}

static ResourceItem *
AddName(ResourceSum *sum, const char *name)
{
	MemoryContext caller = MemoryContextSwitchTo(sum->context);
	ResourceItem *item = palloc(sizeof(ResourceItem));
	int unmapped = sum->by_name ? list_length(sum->items) : 0;

	*item = (ResourceItem){pstrdup(name), 0};
	sum->items = lappend(sum->items, item);
	if (!sum->by_name && list_length(sum->items) > MOST_WITHOUT_MAP)
		sum->by_name = ByteMapCreate(sum->context);
	for (int i = unmapped; sum->by_name && i < list_length(sum->items); i++)
	{
		ResourceItem *each = list_nth(sum->items, i);

		NameMapEnter(sum->by_name, each->name)->value = each;
	}
	MemoryContextSwitchTo(caller);
	return item;
}

Amount
ResourceSumAddOne(ResourceSum *sum, const char *name, Amount amount)
{
	ResourceItem *item = FindItem(sum, name);

	if (!item)
		item = AddName(sum, name);
	item->amount = Min(item->amount + amount, SUM_MAX);
	return item->amount;
}

void
ResourceSumAdd(ResourceSum *sum, const Resources *more)
{
	for (int i = 0; i < more->count; i++)
		if (ResourceAmount(more, i) > 0)
			ResourceSumAddOne(sum, ResourceName(more, i), ResourceAmount(more, i));
}

void
ResourceSumMerge(ResourceSum *sum, const ResourceSum *more)
{
	ListCell *cell;

	foreach (cell, more->items)
		ResourceSumAddOne(sum, ((ResourceItem *) lfirst(cell))->name,
		                  ((ResourceItem *) lfirst(cell))->amount);
}

static bool
IsPreferred(const ResourceItem *item, const Resources *const *preferred)
{
	return (preferred[0] && ResourcesFind(preferred[0], item->name) >= 0) ||
	       (preferred[1] && ResourcesFind(preferred[1], item->name) >= 0);
}

static int
CompareToShow(const void *left, const void *right, void *preferred)
{
	const ResourceItem *a = left;
	const ResourceItem *b = right;
	int order = IsPreferred(b, preferred) - IsPreferred(a, preferred);

	if (order == 0)
		order = (b->amount > a->amount) - (b->amount < a->amount);
	return order != 0 ? order : strcmp(a->name, b->name);
}

Resources *
ResourceSumShow(const ResourceSum *sum, const Resources *first, const Resources *second)
{
	const Resources *preferred[] = {first, second};
	int count = list_length(sum->items);
	ResourceItem *items = palloc(sizeof(ResourceItem) * count);

	for (int i = 0; i < count; i++)
	{
		items[i] = *(ResourceItem *) list_nth(sum->items, i);
		items[i].amount = Min(items[i].amount, AMOUNT_MAX);
	}
	if (count > RESOURCES_MAX_COUNT)
		qsort_arg(items, count, sizeof(ResourceItem), CompareToShow, preferred);

	Resources *shown = ResourcesBuild(items, Min(count, RESOURCES_MAX_COUNT));

	pfree(items);
	return shown;
}
