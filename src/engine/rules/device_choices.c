/*
 * device_choices.c
 *	  The different ways in which a host's devices can serve an instance, for the search to try.
 */
#include "postgres.h"

#include "engine/rules/device_choices.h"
#include "engine/rules/reserved.h"

#define MOST_CHOICES 256

typedef struct Choices
{
	List *all;
	bool cut_short;
} Choices;

static void
AddChoice(Choices *choices, List *shares)
{
	if (list_length(choices->all) < MOST_CHOICES)
		choices->all = lappend(choices->all, shares);
	else
		choices->cut_short = true;
}

static List *
WithShare(const List *shares, const PooledDevice *device, int64 amount)
{
	DeviceShare *share = palloc(sizeof(DeviceShare));

	*share = (DeviceShare){.name = pstrdup(device->key->name), .amount = amount};
	return lappend(list_copy(shares), share);
}

/* Fullest first, which is the usual choice. Devices that are alike end up next to each other, by name. */
static int
CompareRoom(const void *left, const void *right)
{
	const PooledDevice *a = left;
	const PooledDevice *b = right;

	if (a->free != b->free)
		return a->free < b->free ? -1 : 1;
	if (a->capacity != b->capacity)
		return a->capacity > b->capacity ? -1 : 1;
	return strcmp(a->key->name, b->key->name);
}

static bool
AreAlike(const PooledDevice *a, const PooledDevice *b)
{
	return a->free == b->free && a->capacity == b->capacity;
}

/* Extends "shares" in every way that covers what is missing with idle devices below "end", largest first. */
static void
ChooseWhole(Choices *choices, const DevicePool *pool, int end, int64 missing, List *shares)
{
	int64 idle = 0;

	if (missing <= 0)
	{
		AddChoice(choices, shares);
		return;
	}
	for (int i = 0; i < end; i++)
		idle += DeviceIsIdle(&pool->items[i]) ? pool->items[i].capacity : 0;
	for (int i = end - 1; i >= 0 && idle >= missing && !choices->cut_short; i--)
	{
		const PooledDevice *device = &pool->items[i];

		if (!DeviceIsIdle(device))
			continue;
		if (i == end - 1 || !AreAlike(device, device + 1))
			ChooseWhole(choices, pool, i, missing - device->capacity,
			            WithShare(shares, device, device->capacity));
		idle -= device->capacity;
	}
}

static void
ChooseShared(Choices *choices, const DevicePool *pool, int64 amount, const List *shares)
{
	for (const PooledDevice *device = pool->items; device < pool->items + pool->count; device++)
		if (device->free >= amount && (device == pool->items || !AreAlike(device, device - 1)))
			AddChoice(choices, WithShare(shares, device, amount));
}

List *
DeviceChoices(Decision *decision, int slot, bool *cut_short)
{
	const Demand *demand = DecisionDemand(decision, slot);
	List *so_far = list_make1(NIL);
	DevicePool pool;

	for (const Need *need = demand->needs; need < demand->needs + demand->count; need++)
	{
		Choices choices = {0};

		if (!ReservedPoolLoad(&pool, decision, slot, need->column->key))
			continue;
		qsort(pool.items, pool.count, sizeof(PooledDevice), CompareRoom);
		foreach_ptr (List, shares, so_far)
			if (PoolShares(&pool, need->amount))
				ChooseShared(&choices, &pool, need->amount, shares);
			else
				ChooseWhole(&choices, &pool, pool.count, need->amount, shares);
		so_far = choices.all;
		*cut_short |= choices.cut_short;
	}
	foreach_ptr (List, shares, so_far)
		DeviceSharesSort(shares);
	return so_far;
}

bool
DeviceChoicesAreEven(Decision *decision, int slot)
{
	const Demand *demand = DecisionDemand(decision, slot);
	DevicePool pool;

	for (const Need *need = demand->needs; need < demand->needs + demand->count; need++)
		if (need->column->reach && PoolLoad(&pool, decision->fleet, slot, need->column->key) &&
		    !PoolShares(&pool, need->amount) && !PoolIsEven(&pool))
			return false;
	return true;
}
